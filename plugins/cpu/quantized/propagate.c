/* Makes the ops that only move elements work on bytes, so that DequantizeLinear and QuantizeLinear
 * come to stand next to the ops that compute. */
#include "match.h"

/* Rearrangers keep the number of elements, and selectors may change it. */
static const char *const rearrangers[] = {"Transpose", "Reshape",      "Flatten",      "Squeeze",
                                          "Unsqueeze", "DepthToSpace", "SpaceToDepth", "Concat"};
static const char *const selectors[] = {"Slice", "Split", "Gather", "Pad"};

static ge_value **copy_inputs(ge_graph *graph, const ge_node *node, int32_t count) {
    ge_value **inputs = ge_graph_allocate(graph, count, sizeof *inputs);
    for (int32_t i = 0; inputs && i < count; i++) {
        inputs[i] = ge_node_input(node, i);
    }
    return inputs;
}

/* The same conversion of another value. */
static ge_value *convert_like(ge_graph *graph, const ge_node *model, ge_value *value) {
    return ge_node_output(
        ge_emit_like(graph, model,
                     GE_INPUTS(value, ge_node_input(model, 1), ge_node_input(model, 2))),
        0);
}

ge_status cpu_sink_dequantize(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    cpu_quantized x;
    if (!cpu_match_dequantized(ge_node_input(node, 0), &x) || ge_node_is(node, "Concat") ||
        !(ge_node_is_any(node, rearrangers, GE_COUNT_OF(rearrangers)) ||
          ge_node_is_any(node, selectors, GE_COUNT_OF(selectors)))) {
        return GE_OK;
    }
    bool pads = ge_node_is(node, "Pad");
    float filler = 0;
    if (pads && ge_node_input(node, 2) &&
        (!cpu_match_scalar(ge_node_input(node, 2), GE_MAX_RANK, &filler) || filler != 0)) {
        return GE_OK;
    }
    int32_t count = (int32_t)ge_max(ge_node_input_count(node), pads ? 3 : 1);
    ge_value **inputs = copy_inputs(graph, node, count);
    if (!inputs) {
        return GE_NO_MEMORY;
    }
    inputs[0] = x.bytes;
    if (pads) {
        inputs[2] = x.zero_point;
    }
    const ge_node *dequantize = ge_value_producer(ge_node_input(node, 0));
    const ge_node *moved = ge_emit_like(graph, node, inputs, count);
    for (int32_t i = 0; i < ge_node_output_count(node); i++) {
        if (ge_node_output(node, i)) {
            ge_graph_replace(graph, ge_node_output(node, i),
                             convert_like(graph, dequantize, ge_node_output(moved, i)));
        }
    }
    return GE_OK;
}

ge_status cpu_hoist_quantize(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *mover = ge_fusable_producer(ge_node_input(node, 0), NULL);
    cpu_quantized y;
    if (!ge_node_is_any(mover, rearrangers, GE_COUNT_OF(rearrangers)) ||
        !cpu_match_quantize(node, &y)) {
        return GE_OK;
    }
    int32_t count = ge_node_input_count(mover);
    ge_value **inputs = copy_inputs(graph, mover, count);
    if (!inputs) {
        return GE_NO_MEMORY;
    }
    for (int32_t i = 0; i < (ge_node_is(mover, "Concat") ? count : 1); i++) {
        inputs[i] = convert_like(graph, node, inputs[i]);
    }
    ge_graph_replace(graph, y.bytes, ge_node_output(ge_emit_like(graph, mover, inputs, count), 0));
    return GE_OK;
}

ge_status cpu_cancel_dq_q(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    cpu_quantized x, y;
    if (cpu_match_dequantized(ge_node_input(node, 0), &x) && cpu_match_quantize(node, &y) &&
        x.scale == y.scale && memcmp(&x.format, &y.format, sizeof x.format) == 0) {
        ge_graph_replace(graph, y.bytes, x.bytes);
    }
    return GE_OK;
}
