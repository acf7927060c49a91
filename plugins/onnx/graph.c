/* Imports ONNX graphs: their initializers, inputs, nodes and outputs. */
#include "import.h"

#include <stdio.h>

/* From this IR version on, an input that has an initializer may be given another value. */
enum { IR_WITH_DEFAULTS = 4 };

ge_status onnx_node_fail(const onnx_node *node, const char *format, ...) {
    char problem[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    const char *label = node->name ? node->name : onnx_string(node->message, NODE_OUTPUT);
    return ge_graph_fail(node->message.graph, GE_INVALID, "%s '%s': %s", node->op, label, problem);
}

void onnx_copy(ge_graph *graph, ge_value *value, ge_value *output) {
    ge_node_spec spec = {.size = sizeof spec,
                         .op = "Identity",
                         .inputs = &value,
                         .input_count = 1,
                         .outputs = &output,
                         .output_count = 1};
    ge_graph_add_node(graph, &spec);
}

const char *onnx_domain(onnx_bytes message, uint32_t field) {
    const char *domain = onnx_string(message, field);
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

void onnx_read_opsets(onnx_context *context, onnx_bytes message, uint32_t field) {
    FOR_EACH(opset, message, field) {
        onnx_table_put_bytes(&context->opsets, onnx_domain(opset, OPSET_DOMAIN), opset);
    }
}

static ge_status read_opset(const onnx_scope *scope, onnx_node *node, const char *domain) {
    onnx_bytes opset = onnx_table_bytes(scope->graph, &scope->context->opsets, domain);
    bool is_implied = !opset.at && (*domain || scope->model->ir_version < 3);
    int64_t version = onnx_number(opset, OPSET_VERSION, is_implied);
    if (version < 1 || version > INT32_MAX) {
        return onnx_node_fail(node, "the model imports no valid opset for its domain");
    }
    node->opset = (int32_t)version;
    return GE_OK;
}

/* Operands that are left out at the end do not count, unless they `all_count`. */
static ge_value **read_operands(onnx_scope *scope, onnx_bytes node, uint32_t field, bool all_count,
                                int32_t *count) {
    ge_value **values =
        ge_graph_allocate(scope->graph, (size_t)onnx_count(node, field) + 1, sizeof *values);
    int32_t position = 0;
    *count = 0;
    FOR_EACH(name, node, field) {
        values[position++] = onnx_operand(scope, onnx_text(name));
        *count = values[position - 1] || all_count ? position : *count;
    }
    for (int32_t i = 0; field == NODE_OUTPUT && i < *count; i++) {
        values[i] = values[i] ? values[i] : ge_graph_add_value(scope->graph, NULL);
    }
    return values;
}

static ge_status add_plain_node(onnx_scope *scope, const onnx_node *node) {
    ge_node_spec spec = {.size = sizeof spec,
                         .op = node->op,
                         .opset = node->opset,
                         .name = node->name,
                         .inputs = node->inputs,
                         .input_count = node->input_count,
                         .outputs = node->outputs,
                         .output_count = node->output_count};
    if (onnx_read_attributes(scope, node, &spec)) {
        ge_graph_add_node(scope->graph, &spec);
    }
    return ge_graph_status(scope->graph);
}

typedef ge_status lowering(onnx_scope *scope, const onnx_node *node);

static lowering *find_lowering(const char *op) {
    if (strcmp(op, "If") == 0) {
        return onnx_lower_if;
    }
    if (strcmp(op, "Loop") == 0) {
        return onnx_lower_loop;
    }
    return strcmp(op, "Scan") == 0 ? onnx_lower_scan : add_plain_node;
}

static ge_status import_node(onnx_scope *scope, onnx_bytes message) {
    const char *domain = onnx_domain(message, NODE_DOMAIN);
    const char *name = onnx_string(message, NODE_NAME);
    onnx_node node = {
        .message = message,
        .op = onnx_join(scope->graph, domain, *domain ? "." : "", onnx_string(message, NODE_OP)),
        .name = *name ? name : NULL};
    onnx_bytes function = onnx_find_function(scope->model, message);
    lowering *lower = find_lowering(node.op);
    bool all_count = lower != add_plain_node || strcmp(node.op, "Split") == 0;
    node.inputs = read_operands(scope, message, NODE_INPUT, false, &node.input_count);
    node.outputs = read_operands(scope, message, NODE_OUTPUT, all_count, &node.output_count);
    TRY(ge_graph_status(scope->graph));
    if (function.at) {
        return onnx_inline_function(scope, &node, function);
    }
    TRY(read_opset(scope, &node, domain));
    return lower(scope, &node);
}

static bool is_constant_node(onnx_bytes node) {
    return strcmp(onnx_string(node, NODE_OP), "Constant") == 0 && !*onnx_domain(node, NODE_DOMAIN);
}

/* Every output is declared first, since some exporters do not sort their nodes. */
ge_status onnx_import_nodes(onnx_scope *scope, onnx_bytes message, uint32_t field) {
    FOR_EACH(node, message, field) {
        bool is_constant = is_constant_node(node);
        FOR_EACH(output, node, NODE_OUTPUT) {
            const char *name = onnx_text(output);
            if (*name) {
                onnx_define(scope, name,
                            is_constant ? onnx_constant_node(scope, name, node)
                                        : ge_graph_add_value(scope->graph, name));
            }
        }
    }
    FOR_EACH(node, message, field) {
        if (!is_constant_node(node)) {
            TRY(import_node(scope, node));
        }
    }
    return ge_graph_status(scope->graph);
}

/* Leaves out those whose names inputs have taken. */
static void import_initializers(onnx_scope *scope, onnx_bytes message) {
    FOR_EACH(tensor, message, GRAPH_INITIALIZER) {
        const char *name = onnx_string(tensor, TENSOR_NAME);
        if (!onnx_table_find(&scope->values, name)) {
            onnx_define(scope, name, onnx_constant(scope, name, tensor));
        }
    }
    FOR_EACH(sparse, message, GRAPH_SPARSE_INITIALIZER) {
        const char *name = onnx_string(onnx_child(sparse, SPARSE_VALUES), TENSOR_NAME);
        onnx_define(scope, name, onnx_sparse_constant(scope, name, sparse));
    }
}

static onnx_table index_initializers(onnx_bytes message) {
    onnx_table initializers = {0};
    FOR_EACH(tensor, message, GRAPH_INITIALIZER) {
        const char *name = onnx_string(tensor, TENSOR_NAME);
        if (onnx_table_find(&initializers, name)) {
            ge_graph_fail(message.graph, GE_INVALID, "the initializer '%s' is defined twice", name);
        }
        onnx_table_put_bytes(&initializers, name, tensor);
    }
    return initializers;
}

ge_value **onnx_import_subgraph(onnx_scope *scope, const onnx_node *owner, onnx_bytes message,
                                ge_value *const *inputs, int32_t input_count,
                                int32_t output_count) {
    onnx_table initializers = index_initializers(message);
    int32_t count = 0;
    FOR_EACH(info, message, GRAPH_INPUT) {
        const char *name = onnx_port(info).name;
        if (count < input_count) {
            onnx_define(scope, name, inputs[count++]);
        } else if (!onnx_table_find(&initializers, name)) {
            count++;
        }
    }
    int32_t outputs_stated = onnx_count(message, GRAPH_OUTPUT);
    if (count != input_count || outputs_stated != output_count) {
        onnx_node_fail(owner, "its subgraph has %d inputs and %d outputs, but needs %d and %d",
                       count, outputs_stated, input_count, output_count);
        return NULL;
    }
    import_initializers(scope, message);
    onnx_import_nodes(scope, message, GRAPH_NODE);
    ge_value **outputs = ge_graph_allocate(scope->graph, (size_t)output_count + 1, sizeof *outputs);
    count = 0;
    FOR_EACH(info, message, GRAPH_OUTPUT) {
        outputs[count++] = onnx_lookup(scope, onnx_string(info, INFO_NAME));
    }
    return ge_graph_status(scope->graph) == GE_OK ? outputs : NULL;
}

static void import_inputs(onnx_scope *scope, onnx_bytes message, const onnx_table *initializers,
                          bool optional) {
    FOR_EACH(info, message, GRAPH_INPUT) {
        ge_port port = onnx_port(info);
        onnx_bytes fallback = onnx_table_bytes(scope->graph, initializers, port.name);
        bool in_file;
        if ((fallback.at != NULL) != optional) {
            continue;
        }
        if (!onnx_child(info, INFO_TYPE).size && !optional) {
            ge_graph_fail(scope->graph, GE_INVALID, "the input '%s' has no type", port.name);
        }
        if (optional) {
            memset(port.dimension_names, 0, sizeof port.dimension_names);
            if (!onnx_read_tensor(scope->model, fallback, &port.tensor, &in_file)) {
                continue;
            }
        }
        onnx_define(scope, port.name, ge_graph_add_input(scope->graph, &port));
    }
}

ge_status onnx_import_main_graph(onnx_scope *scope, onnx_bytes message) {
    onnx_table initializers = index_initializers(message);
    import_inputs(scope, message, &initializers, false);
    if (scope->model->ir_version >= IR_WITH_DEFAULTS) {
        import_inputs(scope, message, &initializers, true);
    }
    import_initializers(scope, message);
    TRY(onnx_import_nodes(scope, message, GRAPH_NODE));
    FOR_EACH(info, message, GRAPH_OUTPUT) {
        ge_port port = onnx_port(info);
        ge_graph_add_output(scope->graph, onnx_lookup(scope, port.name), &port);
    }
    return ge_graph_status(scope->graph);
}
