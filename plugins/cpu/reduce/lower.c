/* Turns reductions that have no kernel of their own into ones that have. */
#include "reduce.h"

#include <float.h>

static ge_value *emit_reduction(ge_graph *graph, const char *op, ge_value *x, uint32_t axes,
                                bool keeps) {
    int64_t list[GE_MAX_RANK];
    int32_t count = 0;
    for (; axes; axes &= axes - 1) {
        list[count++] = __builtin_ctz(axes);
    }
    return ge_emit(graph, op, GE_INPUTS(x, ge_emit_ints(graph, count, list)),
                   GE_ATTRIBUTES(GE_INT("keepdims", keeps)));
}

/* 0 unless they are known, and the input is float32. */
static uint32_t axes_of(const ge_node *node) {
    const ge_value *x = ge_node_input(node, 0), *list = ge_node_input(node, 1);
    const int64_t *stated = ge_value_is_constant(list) ? ge_value_data(list) : NULL;
    return cpu_is_float(x) ? cpu_reduced_axes(node, cpu_rank(x), stated) : 0;
}

/* The maximum that keeps the exponentials in range must itself be finite. */
ge_status cpu_lower_log_sum_exp(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    uint32_t axes = axes_of(node);
    if (!axes) {
        return GE_OK;
    }
    ge_value *top = GE_EMIT(graph, "Clip", emit_reduction(graph, "ReduceMax", x, axes, true),
                            ge_emit_scalar(graph, GE_FLOAT32, &(float){-FLT_MAX}),
                            ge_emit_scalar(graph, GE_FLOAT32, &(float){FLT_MAX}));
    ge_value *y = GE_EMIT(graph, "Exp", GE_EMIT(graph, "Sub", x, top));
    y = GE_EMIT(graph, "Log", emit_reduction(graph, "ReduceSum", y, axes, true));
    y = GE_EMIT(graph, "Add", y, top);
    if (!ge_node_int(node, "keepdims")) {
        y = emit_reduction(graph, "ReduceMax", y, axes, false); /* of one element */
    }
    ge_graph_replace(graph, ge_node_output(node, 0), y);
    return ge_graph_status(graph);
}

/* An extreme over axes that lie apart is taken over their first run, and then over the rest. */
ge_status cpu_split_reduction(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    uint32_t axes = axes_of(node), rest = axes & (axes + (axes & -axes));
    bool keeps = ge_node_int(node, "keepdims");
    if (rest) {
        ge_value *y =
            emit_reduction(graph, ge_node_op(node), ge_node_input(node, 0), axes ^ rest, keeps);
        rest >>= keeps ? 0 : __builtin_popcount(axes ^ rest);
        ge_graph_replace(graph, ge_node_output(node, 0),
                         emit_reduction(graph, ge_node_op(node), y, rest, keeps));
    }
    return ge_graph_status(graph);
}
