/* Hoists a Gather or a Slice of rows above the layers that treat each row alone. A classifier that
 * reads one token, or a language model that wants the last, then skips most of its last layer. */
#include "gemm.h"

/* A Gather of one constant index, or a Slice of one axis. */
typedef struct selection {
    ge_graph *graph;
    const ge_node *node;
    bool is_slice;
    bool is_at_end; /* it takes the first or the last row, which even a broadcast operand has */
} selection;

/* Keeps the axis, even if the node itself drops it. */
static ge_value *emit_selection(const selection *s, ge_value *x, int64_t axis) {
    ge_value *first = ge_node_input(s->node, 1);
    if (s->is_slice) {
        return GE_EMIT(s->graph, "Slice", x, first, ge_node_input(s->node, 2),
                       ge_emit_ints(s->graph, 1, &axis), ge_node_input(s->node, 4));
    }
    ge_value *indices = cpu_emit_with_list(s->graph, "Reshape", first, GE_COUNTED(1));
    return ge_emit(s->graph, "Gather", GE_INPUTS(x, indices), GE_ATTRIBUTES(GE_INT("axis", axis)));
}

/* Selects from an operand that is broadcast to `size` along an axis, which counts from the end.
 * False if it is not known whether the operand has that size or 1. */
static bool select_operand(const selection *s, ge_value **operand, int32_t from_end, int64_t size) {
    int32_t axis = cpu_rank(*operand) + from_end;
    if (!*operand || axis < 0 || ge_value_tensor(*operand)->shape[axis] == 1) {
        return !*operand || cpu_rank(*operand) >= 0;
    }
    if (!s->is_at_end && !ge_same_dimension(ge_value_tensor(*operand)->shape[axis], size)) {
        return false;
    }
    *operand = emit_selection(s, *operand, axis);
    return true;
}

static bool share_axes(const ge_value *x, const ge_tensor *y, int32_t count) {
    bool same = cpu_rank(x) >= count;
    for (int32_t axis = 0; same && axis < count; axis++) {
        same = ge_same_dimension(ge_value_tensor(x)->shape[axis], y->shape[axis]);
    }
    return same;
}

/* Each of the next three changes the operands of the node that makes y, so that it makes only the
 * selected rows. */

static bool hoist_past_reshape(const selection *s, const ge_tensor *y, int32_t axis,
                               ge_value **operands) {
    /* A 0 copies the input's dimension. */
    int64_t shape[GE_MAX_RANK] = {0};
    for (int32_t i = axis + 1; i < y->rank; i++) {
        shape[i] = y->shape[i];
        if (shape[i] <= 0) {
            return false;
        }
    }
    if (!share_axes(operands[0], y, axis + 1)) {
        return false;
    }
    operands[0] = emit_selection(s, operands[0], axis);
    operands[1] = ge_emit_ints(s->graph, y->rank, shape);
    return true;
}

static bool hoist_past_attention(const selection *s, const ge_node *node, int32_t axis,
                                 ge_value **operands) {
    const ge_tensor *y = ge_value_tensor(ge_node_output(node, 0));
    int32_t rank = 0, query_rank = 0;
    const int64_t *order = ge_node_ints(node, "y_order", &rank);
    int64_t query_axis = ge_node_ints(node, "q_order", &query_rank)[query_rank - 2];
    if (order[axis] != rank - 2 || ge_node_int(node, "causal") ||
        !ge_same_dimension(ge_value_tensor(operands[0])->shape[query_axis], y->shape[axis])) {
        return false;
    }
    operands[0] = emit_selection(s, operands[0], query_axis);
    return select_operand(s, &operands[3], -2, y->shape[axis]) &&
           select_operand(s, &operands[4], -2, y->shape[axis]);
}

static bool hoist(const selection *s, const ge_node *node, int32_t axis, ge_value **operands) {
    const ge_tensor *y = ge_value_tensor(ge_node_output(node, 0));
    int32_t from_end = axis - y->rank;
    if (ge_node_is(node, "Reshape")) {
        return hoist_past_reshape(s, y, axis, operands);
    }
    if (ge_node_is(node, "cpu.Attention")) {
        return hoist_past_attention(s, node, axis, operands);
    }
    if (ge_node_is(node, "cpu.Dense")) {
        return from_end < -1 && cpu_rank(operands[DENSE_X]) == y->rank &&
               share_axes(operands[DENSE_X], y, y->rank - 1) &&
               select_operand(s, &operands[DENSE_X], from_end, y->shape[axis]) &&
               select_operand(s, &operands[DENSE_RESIDUAL], from_end, y->shape[axis]);
    }
    int64_t normalized = ge_node_int(node, "axis");
    bool normalizes =
        ge_node_is(node, "LayerNormalization") || ge_node_is(node, "RMSNormalization");
    bool passes = normalizes ? (normalized < 0 ? from_end : axis) < normalized
                             : ge_node_is(node, "Add") || ge_node_is(node, "Mul");
    for (int32_t i = 0; passes && i < ge_node_input_count(node); i++) {
        passes = select_operand(s, &operands[i], from_end, y->shape[axis]);
    }
    return passes;
}

static const int64_t *match_index(const ge_value *value) {
    return cpu_rank(value) <= 1 ? ge_match_scalar(value, GE_INT64) : NULL;
}

static bool gathers_an_end(const ge_node *node) {
    const int64_t *index = match_index(ge_node_input(node, 1));
    return ge_node_is(node, "Gather") && index && (*index == 0 || *index == -1);
}

/* The axis that the node selects from, or -1 if it is no such selection. */
static int32_t selected_axis(const selection *s) {
    int32_t rank = cpu_rank(ge_node_input(s->node, 0));
    const int64_t *stated = match_index(ge_node_input(s->node, 3));
    if (rank < 2 || !match_index(ge_node_input(s->node, 1)) || (s->is_slice && !stated)) {
        return -1;
    }
    int64_t axis = s->is_slice ? *stated : ge_node_int(s->node, "axis");
    return (int32_t)(axis < 0 ? axis + rank : axis);
}

ge_status cpu_hoist_slice(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    selection s = {graph, node, ge_node_is(node, "Slice"), gathers_an_end(node)};
    const ge_value *y = ge_node_input(node, 0);
    const ge_node *producer = ge_value_producer(y);
    int32_t axis = selected_axis(&s), count = ge_node_input_count(producer);
    if (axis < 0 || !cpu_is_float(y) || !ge_sole_reader(y) || ge_node_output_count(producer) != 1 ||
        count > DENSE_OPERANDS || ge_value_tensor(y)->shape[axis] == 1) {
        return GE_OK;
    }
    ge_value *operands[DENSE_OPERANDS];
    for (int32_t i = 0; i < DENSE_OPERANDS; i++) {
        operands[i] = ge_node_input(producer, i);
    }
    if (!hoist(&s, producer, axis, operands)) {
        return GE_OK;
    }
    ge_value *rows = ge_node_is(producer, "Reshape")
                         ? ge_emit(graph, "Reshape", operands, 2, GE_NO_ATTRIBUTES)
                         : ge_node_output(ge_emit_like(graph, producer, operands, count), 0);
    if (cpu_rank(ge_node_input(node, 1)) == 0 && !s.is_slice) {
        rows = cpu_emit_with_list(graph, "Squeeze", rows, GE_COUNTED(axis));
    }
    ge_graph_replace(graph, ge_node_output(node, 0), rows);
    return GE_OK;
}
