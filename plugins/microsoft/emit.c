/* The small pieces of graph that several expansions emit. */
#include "microsoft.h"

enum { RECENT_OPSET = 24 };

static bool is_half(ge_type type) {
    return type == GE_FLOAT16 || type == GE_BFLOAT16;
}

ge_value *ms_widen(ge_graph *graph, ge_value *x) {
    return is_half(ms_type(x)) ? ge_emit_cast(graph, x, GE_FLOAT32) : x;
}

ge_value *ms_wide_input(ge_graph *graph, const ge_node *node, int32_t input) {
    return ms_widen(graph, ge_node_input(node, input));
}

/* Unlike a Cast, ops.Narrow costs nothing if the next node computes in float32 too. */
ge_value *ms_narrow(ge_graph *graph, ge_value *x, ge_type type) {
    if (ms_type(x) == type || type == GE_TYPE_UNKNOWN) {
        return x;
    }
    bool is_widened = is_half(type) && ms_type(x) == GE_FLOAT32;
    return ge_emit(graph, is_widened ? "ops.Narrow" : "Cast", GE_INPUTS(x),
                   GE_ATTRIBUTES(GE_INT("to", type)));
}

ge_status ms_replace(ge_graph *graph, const ge_node *node, int32_t output, ge_value *y) {
    ge_value *old = ge_node_output(node, output);
    ge_graph_replace(graph, old, ms_narrow(graph, y, ms_type(old)));
    return ge_graph_status(graph);
}

ge_status ms_expand_halves(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    if (!is_half(ms_type(ge_node_output(node, 0)))) {
        return GE_OK;
    }
    int32_t count = ge_node_input_count(node);
    ge_value **operands = ge_graph_allocate(graph, count, sizeof *operands);
    for (int32_t i = 0; operands && i < count; i++) {
        operands[i] = ms_wide_input(graph, node, i);
    }
    return ms_replace(graph, node, 0,
                      ge_node_output(ge_emit_like(graph, node, operands, count), 0));
}

ge_value *ms_number(ge_graph *graph, float number) {
    return ge_emit_scalar(graph, GE_FLOAT32, &number);
}

ge_value *ms_add(ge_graph *graph, ge_value *x, ge_value *term) {
    return term ? GE_EMIT(graph, "Add", x, term) : x;
}

ge_value *ms_scale(ge_graph *graph, ge_value *x, double factor) {
    if (factor == 1) {
        return x;
    }
    ge_value *wide = ge_emit_scalar(graph, GE_FLOAT64, &factor);
    return GE_EMIT(graph, "Mul", x, ge_emit_cast(graph, wide, ms_type(x)));
}

ge_value *ms_length(ge_graph *graph, ge_value *x, int64_t axis) {
    int64_t known =
        ge_dimension(ge_value_tensor(x), (int32_t)(axis < 0 ? axis + ms_rank(x) : axis));
    if (known >= 0) {
        return GE_EMIT_INTS(graph, known);
    }
    return ge_emit_dimensions(graph, x, axis, axis == -1 ? GE_MAX_RANK : axis + 1);
}

ge_value *ms_positions(ge_graph *graph, ge_value *x, int64_t axis) {
    ge_value *count = GE_EMIT(graph, "Squeeze", ms_length(graph, x, axis));
    return GE_EMIT(graph, "Range", ge_emit_scalar(graph, GE_INT64, &(int64_t){0}), count,
                   ge_emit_scalar(graph, GE_INT64, &(int64_t){1}));
}

ge_value *ms_prefix(ge_graph *graph, ge_value *x, int64_t axis, ge_value *end) {
    return GE_EMIT(graph, "Slice", x, GE_EMIT_INTS(graph, 0), end, GE_EMIT_INTS(graph, axis));
}

ge_value *ms_concat(ge_graph *graph, int64_t axis, ge_value *first, ge_value *second) {
    return ge_emit(graph, "Concat", GE_INPUTS(first, second), GE_ATTRIBUTES(GE_INT("axis", axis)));
}

ge_value *ms_emit_recent(ge_graph *graph, const char *op, ge_value *const *inputs,
                         int32_t input_count, const ge_attribute *attributes,
                         int32_t attribute_count) {
    ge_node_spec spec = {sizeof spec, op, RECENT_OPSET, NULL,           inputs, input_count,
                         NULL,        1,  attributes,   attribute_count};
    return ge_node_output(ge_graph_add_node(graph, &spec), 0);
}

const ge_attribute *ms_select_attributes(ge_graph *graph, const ge_node *node,
                                         bool (*keeps)(const char *name), int32_t *count) {
    int32_t stated;
    const ge_attribute *all = ge_node_attributes(node, &stated);
    ge_attribute *kept = ge_graph_allocate(graph, stated + 1, sizeof *kept);
    *count = 0;
    for (int32_t i = 0; kept && i < stated; i++) {
        if (keeps(all[i].name)) {
            kept[(*count)++] = all[i];
        }
    }
    return kept;
}

ge_value *ms_rms_norm(ge_graph *graph, ge_value *x, ge_value *scale, int64_t axis, double epsilon) {
    return ms_emit_recent(graph, "RMSNormalization", GE_INPUTS(x, scale),
                          GE_ATTRIBUTES(GE_INT("axis", axis), GE_FLOAT("epsilon", epsilon)));
}

ge_value *ms_integer_product(ge_graph *graph, ge_value *const operands[4], ge_value *scale,
                             ge_value *bias) {
    ge_value *sums = ge_emit(graph, "MatMulInteger", operands, 4, GE_NO_ATTRIBUTES);
    return ms_add(graph, GE_EMIT(graph, "Mul", ge_emit_cast(graph, sums, GE_FLOAT32), scale), bias);
}
