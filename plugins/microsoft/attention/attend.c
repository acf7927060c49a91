/* Spells out scaled dot-product attention. Query heads that share their keys get an axis of their
 * own, along which the keys and values are broadcast and so never repeated in memory. */
#include "attention.h"

ge_value *ms_view_heads(ge_graph *graph, ge_value *x, int64_t heads) {
    return GE_EMIT(graph, "Reshape", x, GE_EMIT_INTS(graph, 0, 0, heads, -1));
}

ge_value *ms_split_heads(ge_graph *graph, ge_value *x, int64_t heads) {
    return ge_emit_transpose(graph, ms_view_heads(graph, x, heads), GE_COUNTED(0, 2, 1, 3));
}

ge_value *ms_join_heads(ge_graph *graph, ge_value *x) {
    return GE_EMIT(graph, "Reshape", x, GE_EMIT_INTS(graph, 0, 0, -1));
}

static bool is_grouped(const ms_attention *a) {
    return a->groups != a->heads;
}

/* Gives a tensor of rank 4 the extra axis, with a length of 1. A Transpose stays after it, where
 * the fused kernel can absorb it. */
static ge_value *add_members(ge_graph *graph, const ms_attention *a, ge_value *x) {
    const ge_node *transpose = ge_produced_by(x, "Transpose");
    int32_t count = 0;
    const int64_t *order = ge_node_ints(transpose, "perm", &count);
    if (!is_grouped(a)) {
        return x;
    }
    if (count != 4 || order[3] != 3 || (order[0] | order[1] | order[2]) < 0) {
        return GE_EMIT(graph, "Unsqueeze", x, GE_EMIT_INTS(graph, 2));
    }
    x = GE_EMIT(graph, "Unsqueeze", ge_node_input(transpose, 0), GE_EMIT_INTS(graph, 3));
    return ge_emit_transpose(graph, x, GE_COUNTED(order[0], order[1], 3, order[2], 4));
}

/* The same for one whose second axis is that of the query heads, or is broadcast. */
static ge_value *split_groups(ge_graph *graph, const ms_attention *a, ge_value *x) {
    if (!is_grouped(a) || (ms_rank(x) == 4 && ge_value_tensor(x)->shape[1] == 1)) {
        return add_members(graph, a, x);
    }
    x = add_members(graph, a, GE_EMIT(graph, "Expand", x, GE_EMIT_INTS(graph, 1, a->heads, 1, 1)));
    return GE_EMIT(graph, "Reshape", x,
                   GE_EMIT_INTS(graph, 0, a->groups, a->heads / a->groups, 0, 0));
}

static ge_value *join_groups(ge_graph *graph, const ms_attention *a, ge_value *x) {
    if (!is_grouped(a)) {
        return x;
    }
    x = GE_EMIT(graph, "Reshape", x, GE_EMIT_INTS(graph, 0, a->heads, 1, 0, 0));
    return GE_EMIT(graph, "Squeeze", x, GE_EMIT_INTS(graph, 2));
}

static ge_value *compute_scores(ge_graph *graph, const ge_node *node, const ms_attention *a) {
    ge_value *queries, *keys = add_members(graph, a, a->keys);
    if (is_grouped(a)) {
        queries = GE_EMIT(graph, "Reshape", a->queries,
                          GE_EMIT_INTS(graph, 0, 0, a->groups, a->heads / a->groups, -1));
        queries = ge_emit_transpose(graph, queries, GE_COUNTED(0, 2, 3, 1, 4));
        keys = ge_emit_transpose(graph, keys, GE_COUNTED(0, 1, 2, 4, 3));
    } else {
        queries = ms_split_heads(graph, a->queries, a->heads);
        keys = ge_emit_transpose(graph, keys, GE_COUNTED(0, 1, 3, 2));
    }
    ge_value *scores = GE_EMIT(graph, "MatMul", queries, keys);
    double scale = ge_node_float(node, "scale"), cap = ge_node_float(node, "softcap");
    if (scale != 0) {
        scores = ms_scale(graph, scores, scale);
    } else {
        ge_value *size = ge_emit_cast(graph, ms_length(graph, queries, -1), GE_FLOAT32);
        scores = GE_EMIT(graph, "Div", scores, GE_EMIT(graph, "Sqrt", size));
    }
    if (cap > 0) {
        scores = ms_scale(graph, GE_EMIT(graph, "Tanh", ms_scale(graph, scores, 1 / cap)), cap);
    }
    ge_value *addend = a->mask ? ms_add(graph, a->mask, a->bias) : a->bias;
    return addend ? ms_add(graph, scores, split_groups(graph, a, addend)) : scores;
}

/* With the sink's score subtracted from all, the sink is one more column of zeros. */
static ge_value *softmax_with_sinks(ge_graph *graph, const ms_attention *a, ge_value *scores) {
    ge_value *sinks = GE_EMIT(graph, "Reshape", a->sinks, GE_EMIT_INTS(graph, 1, -1, 1, 1));
    scores = GE_EMIT(graph, "Sub", scores, split_groups(graph, a, sinks));
    ge_value *last = GE_EMIT_INTS(graph, -1);
    scores = GE_EMIT(graph, "Pad", scores, GE_EMIT_INTS(graph, 0, 1), NULL, last);
    return ms_prefix(graph, GE_EMIT(graph, "Softmax", scores), -1, last);
}

ge_value *ms_attend(ge_graph *graph, const ge_node *node, ms_attention *a) {
    ge_value *scores = compute_scores(graph, node, a);
    ge_value *weights =
        a->sinks ? softmax_with_sinks(graph, a, scores) : GE_EMIT(graph, "Softmax", scores);
    a->scores = join_groups(graph, a, scores);
    a->weights = join_groups(graph, a, weights);
    ge_value *y = GE_EMIT(graph, "MatMul", weights, add_members(graph, a, a->values));
    y = is_grouped(a) ? ge_emit_transpose(graph, y, GE_COUNTED(0, 3, 1, 2, 4))
                      : ge_emit_transpose(graph, y, GE_COUNTED(0, 2, 1, 3));
    /* Stating the shape refuses a bias of more rows, and lets a residual sum fuse after it. */
    ge_value *rows = ge_emit_dimensions(graph, a->queries, 0, 2);
    ge_value *width = ms_scale(graph, ms_length(graph, a->values, 3), (double)a->heads);
    return ge_emit(graph, "Reshape", GE_INPUTS(y, ms_concat(graph, 0, rows, width)),
                   GE_ATTRIBUTES(GE_INT("allowzero", 1)));
}
