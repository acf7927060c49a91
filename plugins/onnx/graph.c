/* Imports ONNX graphs: their initializers, inputs, nodes and outputs. */
#include "import.h"

#include <stdio.h>

/* From this IR version on, an input that has an initializer may be given another value. */
enum { IR_WITH_DEFAULTS = 4 };
/* For a model that imports no opset of ONNX's own; ONNX Runtime takes its latest too. */
enum { IMPLIED_OPSET = 27 };

ge_status onnx_node_fail(const onnx_node *node, const char *format, ...) {
    char problem[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    const char *label = node->name ? node->name : proto_string(node->message, NODE_OUTPUT);
    return ge_graph_fail(node->message.graph, GE_INVALID, "%s '%s': %s", node->op, label, problem);
}

const ge_node *onnx_emit_into(ge_graph *graph, const char *op, const char *name, ge_value *input,
                              ge_value *const *outputs, int32_t output_count) {
    ge_node_spec spec = {.size = sizeof spec,
                         .op = op,
                         .name = name,
                         .inputs = &input,
                         .input_count = 1,
                         .outputs = outputs,
                         .output_count = output_count};
    return ge_graph_add_node(graph, &spec);
}

ge_value *onnx_placeholder(ge_graph *graph, const char *what) {
    return ge_emit(graph, what, NULL, 0, GE_NO_ATTRIBUTES);
}

const char *onnx_domain(proto_bytes message, uint32_t field) {
    const char *domain = proto_string(message, field);
    return strcmp(domain, "ai.onnx") == 0 ? "" : domain;
}

void onnx_read_opsets(onnx_context *context, proto_bytes message, uint32_t field) {
    FOR_EACH(opset, message, field) {
        onnx_put_bytes(&context->opsets, onnx_domain(opset, OPSET_DOMAIN), opset);
    }
}

static ge_status read_opset(const onnx_scope *scope, onnx_node *node, const char *domain) {
    proto_bytes opset = onnx_get_bytes(scope->graph, &scope->context->opsets, domain);
    int64_t implied = *domain || scope->model->ir_version < 3 ? 1 : IMPLIED_OPSET;
    int64_t version = opset.at ? proto_int(opset, OPSET_VERSION, 0) : implied;
    if (version < 1 || version > INT32_MAX) {
        return onnx_node_fail(node, "the model imports no valid opset for its domain");
    }
    node->opset = (int32_t)version;
    return GE_OK;
}

/* Omitted operands at the end are not counted, unless it `keeps_trailing`. */
static ge_value **read_operands(onnx_scope *scope, proto_bytes node, uint32_t field,
                                bool keeps_trailing, int32_t *count) {
    ge_value **values =
        ge_graph_allocate(scope->graph, (size_t)proto_count(node, field) + 1, sizeof *values);
    int32_t position = 0;
    *count = 0;
    FOR_EACH(name, node, field) {
        values[position++] = onnx_operand(scope, proto_text(name));
        *count = values[position - 1] || keeps_trailing ? position : *count;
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
    const char *missing = onnx_read_attributes(scope, node, &spec);
    spec.op = missing ? missing : spec.op; /* an op that no plugin has: a placeholder */
    ge_graph_add_node(scope->graph, &spec);
    return ge_graph_status(scope->graph);
}

typedef ge_status lowering(onnx_scope *scope, const onnx_node *node);

static lowering *find_lowering(const char *op) {
    if (strcmp(op, "If") == 0) {
        return onnx_lower_if;
    }
    if (strcmp(op, "ai.onnx.preview.FlexAttention") == 0) {
        return onnx_lower_flex_attention;
    }
    if (strcmp(op, "Loop") == 0) {
        return onnx_lower_loop;
    }
    if (strcmp(op, "SequenceMap") == 0) {
        return onnx_lower_sequence_map;
    }
    return strcmp(op, "Scan") == 0 ? onnx_lower_scan : add_plain_node;
}

static ge_status import_node(onnx_scope *scope, proto_bytes message) {
    const char *domain = onnx_domain(message, NODE_DOMAIN);
    const char *name = proto_string(message, NODE_NAME);
    onnx_node node = {.message = message,
                      .op = ge_graph_format(scope->graph, "%s%s%s", domain, *domain ? "." : "",
                                            proto_string(message, NODE_OP)),
                      .name = *name ? name : NULL};
    proto_bytes function = onnx_find_function(scope->model, message);
    lowering *lower = find_lowering(node.op);
    bool keeps_trailing = lower != add_plain_node || strcmp(node.op, "Split") == 0;
    node.inputs = read_operands(scope, message, NODE_INPUT, false, &node.input_count);
    node.outputs = read_operands(scope, message, NODE_OUTPUT, keeps_trailing, &node.output_count);
    GE_TRY(ge_graph_status(scope->graph));
    if (function.at) {
        return onnx_inline_function(scope, &node, function);
    }
    GE_TRY(read_opset(scope, &node, domain));
    /* Errors in what a Scan or a SequenceMap becomes name it. Those in its body name their own
     * node. */
    const char *origin = lower == onnx_lower_scan || lower == onnx_lower_sequence_map
                             ? ge_graph_format(scope->graph, "%s '%s'", node.op, name)
                             : NULL;
    const char *outer = ge_graph_set_origin(scope->graph, origin && !*name ? "Scan" : origin);
    ge_status status = lower(scope, &node);
    ge_graph_set_origin(scope->graph, outer);
    return status;
}

static void declare_outputs(onnx_scope *scope, proto_bytes node) {
    FOR_EACH(output, node, NODE_OUTPUT) {
        const char *name = proto_text(output);
        if (*name && ge_map_get(&scope->initializers, name)) {
            onnx_lookup(scope, name); /* so that onnx_define reports the clash */
        }
        if (*name) {
            onnx_define(scope, name, ge_graph_add_value(scope->graph, name));
        }
    }
}

/* Every output is declared first, since some exporters do not sort their nodes. */
ge_status onnx_import_nodes(onnx_scope *scope, proto_bytes message, uint32_t field) {
    FOR_EACH(node, message, field) {
        if (!onnx_is_constant_node(node)) {
            declare_outputs(scope, node);
        }
    }
    FOR_EACH(node, message, field) {
        if (!onnx_is_constant_node(node)) {
            GE_TRY(import_node(scope, node));
        }
    }
    return ge_graph_status(scope->graph);
}

/* Binds the names of a subgraph's inputs, and returns how many it needs. If it lists more than are
 * passed, the last inputs that have initializers take their values from those. */
static int32_t define_parameters(onnx_scope *scope, proto_bytes message, ge_value *const *inputs,
                                 int32_t input_count) {
    int32_t spare = input_count; /* operands for inputs that have initializers */
    FOR_EACH(info, message, GRAPH_INPUT) {
        spare -= !ge_map_get(&scope->initializers, proto_string(info, INFO_NAME));
    }
    int32_t count = 0;
    FOR_EACH(info, message, GRAPH_INPUT) {
        const char *name = proto_string(info, INFO_NAME);
        bool is_passed = !ge_map_get(&scope->initializers, name) || spare-- > 0;
        if (is_passed && count++ < input_count) {
            onnx_define(scope, name, inputs[count - 1]);
        }
    }
    return count;
}

ge_value **onnx_import_subgraph(onnx_scope *scope, const onnx_node *owner, const char *attribute,
                                ge_value *const *inputs, int32_t input_count,
                                int32_t output_count) {
    proto_bytes message = onnx_graph_attribute(scope, owner, attribute);
    scope->outer = onnx_find_attribute(scope->parent, owner->message, attribute).scope;
    scope->context = scope->outer->context;
    if (scope->outer != scope->parent) {
        onnx_charge_expansion(scope->model, owner, message);
    }
    onnx_list_initializers(scope, message);
    int32_t count = define_parameters(scope, message, inputs, input_count);
    int32_t outputs_stated = proto_count(message, GRAPH_OUTPUT);
    if (count != input_count || outputs_stated != output_count) {
        onnx_node_fail(owner, "its subgraph has %d inputs and %d outputs, but needs %d and %d",
                       count, outputs_stated, input_count, output_count);
        return NULL;
    }
    onnx_import_nodes(scope, message, GRAPH_NODE);
    ge_value **outputs = ge_graph_allocate(scope->graph, (size_t)output_count + 1, sizeof *outputs);
    count = 0;
    FOR_EACH(info, message, GRAPH_OUTPUT) {
        outputs[count++] = onnx_lookup(scope, proto_string(info, INFO_NAME));
    }
    return ge_graph_status(scope->graph) == GE_OK ? outputs : NULL;
}

static ge_value *add_required_input(onnx_scope *scope, proto_bytes info) {
    const char *missing;
    ge_port port = onnx_port(info, &missing);
    if (!proto_child(info, INFO_TYPE).size) {
        ge_graph_fail(scope->graph, GE_INVALID, "the input '%s' has no type", port.name);
    }
    return missing ? onnx_placeholder(scope->graph, missing)
                   : ge_graph_add_input(scope->graph, &port);
}

/* A declared shape that the initializer contradicts is stale, and the initializer's counts. */
static ge_value *add_optional_input(onnx_scope *scope, proto_bytes info) {
    ge_port port = onnx_port(info, NULL);
    ge_value *initial = onnx_read_initializer(scope, port.name);
    if (!ge_value_is_constant(initial)) {
        return initial;
    }
    const ge_tensor *stored = ge_value_tensor(initial);
    bool fits = port.tensor.rank < 0 || port.tensor.rank == stored->rank;
    for (int32_t i = 0; fits && i < port.tensor.rank; i++) {
        fits = port.tensor.shape[i] < 0 || port.tensor.shape[i] == stored->shape[i];
    }
    if (!fits) {
        port = (ge_port){.size = sizeof port, .name = port.name, .tensor = *stored};
    }
    port.tensor.type = stored->type;
    return ge_graph_add_optional_input(scope->graph, &port, initial);
}

/* An input without a type may have it in value_info. */
static void import_inputs(onnx_scope *scope, proto_bytes message) {
    ge_map infos = {0};
    FOR_EACH(input, message, GRAPH_INPUT) {
        const char *name = proto_string(input, INFO_NAME);
        if (ge_map_get(&scope->initializers, name)) {
            continue;
        }
        if (!proto_has(input, INFO_TYPE) && infos.count == 0) {
            FOR_EACH(info, message, GRAPH_VALUE_INFO) {
                onnx_put_bytes(&infos, proto_string(info, INFO_NAME), info);
            }
        }
        proto_bytes info = onnx_get_bytes(scope->graph, &infos, name);
        onnx_define(
            scope, name,
            add_required_input(scope, info.at && !proto_has(input, INFO_TYPE) ? info : input));
    }
    FOR_EACH(input, message, GRAPH_INPUT) {
        const char *name = proto_string(input, INFO_NAME);
        if (scope->model->ir_version >= IR_WITH_DEFAULTS &&
            ge_map_get(&scope->initializers, name)) {
            onnx_define(scope, name, add_optional_input(scope, input));
        }
    }
}

ge_status onnx_import_main_graph(onnx_scope *scope, proto_bytes message) {
    onnx_list_initializers(scope, message);
    import_inputs(scope, message);
    GE_TRY(onnx_import_nodes(scope, message, GRAPH_NODE));
    FOR_EACH(info, message, GRAPH_OUTPUT) {
        ge_port port = {.size = sizeof port, .name = proto_string(info, INFO_NAME)};
        ge_graph_add_output(scope->graph, onnx_lookup(scope, port.name), &port);
    }
    return ge_graph_status(scope->graph);
}
