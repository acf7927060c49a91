/* Inlines the functions that an ONNX model defines for itself. */
#include "import.h"

/* What a call takes from the budget besides its function's bytes. */
enum { CALL_COST = 256 };

static const char *function_key(proto_bytes message, uint32_t domain, uint32_t name,
                                uint32_t overload) {
    return ge_graph_format(message.graph, "%s\n%s\n%s", onnx_domain(message, domain),
                           proto_string(message, name), proto_string(message, overload));
}

void onnx_read_functions(onnx_model *model, proto_bytes message) {
    FOR_EACH(function, message, MODEL_FUNCTION) {
        const char *key = function_key(function, FUNCTION_DOMAIN, FUNCTION_NAME, FUNCTION_OVERLOAD);
        onnx_put_bytes(&model->functions, key, function);
    }
}

proto_bytes onnx_find_function(const onnx_model *model, proto_bytes node) {
    const char *key =
        model->functions.count ? function_key(node, NODE_DOMAIN, NODE_OP, NODE_OVERLOAD) : "";
    return onnx_get_bytes(model->main, &model->functions, key);
}

static void bind_attribute(onnx_context *context, proto_bytes stated, onnx_attribute attribute) {
    const char *name = proto_string(stated, ATTRIBUTE_NAME);
    if (attribute.message.at) {
        onnx_put_copy(stated.graph, &context->attributes, name, &attribute, sizeof attribute);
    }
}

static void bind_attributes(onnx_context *context, onnx_scope *scope, proto_bytes node,
                            proto_bytes function) {
    FOR_EACH(default_value, function, FUNCTION_DEFAULT) {
        bind_attribute(context, default_value, (onnx_attribute){default_value, scope});
    }
    FOR_EACH(stated, node, NODE_ATTRIBUTE) {
        bind_attribute(context, stated, onnx_resolve_attribute(scope->parent, stated));
    }
}

ge_status onnx_charge_expansion(onnx_model *model, const onnx_node *node, proto_bytes expanded) {
    size_t cost = expanded.size + CALL_COST;
    if (cost > model->inline_budget) {
        return ge_graph_fail(model->main, GE_LIMIT,
                             "the model's functions expand beyond the limit at %s", node->op);
    }
    model->inline_budget -= cost;
    return GE_OK;
}

ge_status onnx_inline_function(onnx_scope *caller, const onnx_node *node, proto_bytes function) {
    GE_TRY(onnx_charge_expansion(caller->model, node, function));
    if (node->input_count > proto_count(function, FUNCTION_INPUT) ||
        node->output_count > proto_count(function, FUNCTION_OUTPUT)) {
        return onnx_node_fail(node, "it has more inputs or outputs than its function");
    }
    onnx_context context = {.is_call = true};
    onnx_scope scope;
    GE_TRY(onnx_scope_open(&scope, caller, node->op, true));
    scope.context = &context;
    onnx_read_opsets(&context, function, FUNCTION_OPSET);
    bind_attributes(&context, &scope, node->message, function);
    onnx_list_constants(&scope, function, FUNCTION_NODE);
    int32_t index = 0;
    FOR_EACH(name, function, FUNCTION_INPUT) {
        if (index < node->input_count && node->inputs[index]) {
            onnx_define(&scope, proto_text(name), node->inputs[index]);
        } else {
            onnx_put_bytes(&context.omitted, proto_text(name), name);
        }
        index++;
    }
    GE_TRY(onnx_import_nodes(&scope, function, FUNCTION_NODE));
    index = 0;
    FOR_EACH(name, function, FUNCTION_OUTPUT) {
        if (index < node->output_count) {
            ge_value *result = onnx_lookup(&scope, proto_text(name));
            onnx_emit_into(scope.graph, "Identity", NULL, result, &node->outputs[index++], 1);
        }
    }
    return ge_graph_status(scope.graph);
}
