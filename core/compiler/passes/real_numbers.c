/* Lets a call pass real numbers to a quantised graph and get real numbers back, by compiling the
 * callee with a QuantizeLinear at each such input and a DequantizeLinear at each such output. */
#include "base/number.h"
#include "passes.h"

static bool is_integer(ge_type type) {
    return type != GE_TYPE_UNKNOWN && type != GE_BOOL && !ge_type_is_float(type);
}

bool ge_input_takes_reals(const ge_graph *callee, int32_t input, ge_type given) {
    const ge_graph_port *declared = &callee->inputs.items[input];
    return given == GE_FLOAT32 && is_integer(declared->port.tensor.type) &&
           input < callee->inputs.count - callee->state_count &&
           ge_input_quantization(declared).scale != 0;
}

bool ge_call_gives_reals(const ge_node *node, const ge_branch *branch) {
    bool gives_reals = node->dispatch->dequantizes;
    for (int32_t i = 0; !gives_reals && i < branch->argument_count; i++) {
        gives_reals = ge_input_takes_reals(branch->source, i,
                                           node->inputs[branch->arguments[i]]->tensor.type);
    }
    return gives_reals;
}

/* `type` is that of the integers. */
static ge_value *convert(const char *op, ge_value *value, const ge_graph_port *port,
                         ge_quantization quantization, ge_type type) {
    ge_graph *graph = value->graph;
    graph->module->location = port->location;
    uint64_t zero_point = 0;
    if (!ge_number_store(ge_number_load(GE_INT64, &quantization.zero_point), type, &zero_point)) {
        ge_module_fail(graph->module, GE_INVALID, "'%s' is %s, which cannot hold its zero point",
                       port->port.name, ge_type_name(type));
    }
    float scale = (float)quantization.scale;
    ge_value *inputs[] = {
        value, ge_ir_add_tensor(graph, NULL, &(ge_tensor){&scale, GE_FLOAT32, 0, {0}}, false),
        ge_ir_add_tensor(graph, NULL, &(ge_tensor){&zero_point, type, 0, {0}}, false)};
    ge_node_spec spec = {
        .op = op, .name = port->port.name, .inputs = inputs, .input_count = 3, .output_count = 1};
    const ge_node *node = ge_ir_add_node(graph, &spec);
    return node ? node->outputs[0] : NULL;
}

ge_value *ge_quantize_input(const ge_graph_port *input, ge_value *real) {
    return real ? convert("QuantizeLinear", real, input, ge_input_quantization(input),
                          input->port.tensor.type)
                : NULL;
}

bool ge_dequantize_outputs(const ge_graph *source, ge_graph *graph) {
    int32_t count = graph->nodes.count;
    for (int32_t i = 0; i < source->outputs.count - source->state_count; i++) {
        const ge_graph_port *declared = &source->outputs.items[i];
        ge_graph_port *output = &graph->outputs.items[i];
        ge_quantization quantization = ge_output_quantization(declared);
        ge_type type = output->value->tensor.type;
        if (quantization.scale != 0 && is_integer(type)) {
            ge_ir_set_output(
                output, convert("DequantizeLinear", output->value, declared, quantization, type));
        }
    }
    return graph->nodes.count > count;
}
