/* Recognises attention around a Softmax, in the forms that exporters write:
 *
 *   Transpose, scale   Transpose, scale
 *              \       /
 *               MatMul, scale, Tanh, scale, Where(mask), Add(mask), Softmax, Where(IsNaN)  V
 *                                                                                   \       /
 *                                                                               MatMul, Transpose
 */
#include "operands.h"

#include <math.h>

/* If a Where masks `scores` with a scalar, records it and returns the unmasked scores. */
static ge_value *match_selection(ge_value *scores, attention *found) {
    const ge_node *where = ge_fusable_producer(scores, "Where");
    for (int side = 1; where && side <= 2; side++) {
        ge_value *kept = ge_node_input(where, 3 - side);
        if (cpu_match_scalar(ge_node_input(where, side), cpu_rank(kept), &found->fill)) {
            found->condition = ge_node_input(where, 0);
            found->hides_if_true = side == 1;
            return cpu_rank(found->condition) >= 0 ? kept : NULL;
        }
    }
    return scores;
}

/* Returns the value before any scalings, whose factors it multiplies `*scale` by. */
static ge_value *match_scalings(ge_value *scores, float *scale) {
    float factor = 1;
    while (ge_sole_reader(scores) && cpu_match_scaling(ge_value_producer(scores), &factor)) {
        scores = cpu_match_scaling(ge_value_producer(scores), &factor);
        *scale *= factor;
    }
    return scores;
}

/* Matches Q K, its scalings, a soft cap and a Where mask, backwards from the scores without their
 * addend. */
static bool match_qk(ge_value *scores, attention *found) {
    scores = match_selection(scores, found);
    found->scale = 1;
    scores = match_scalings(scores, &found->scale);
    const ge_node *cap = ge_fusable_producer(scores, "Tanh");
    if (cap && found->scale > 0 && isnormal(found->scale)) {
        found->cap = found->scale;
        scores = match_scalings(ge_node_input(cap, 0), &found->scale);
    }
    const ge_node *matmul = ge_fusable_producer(scores, "MatMul");
    if (cpu_rank(ge_node_input(matmul, 0)) < 2 || cpu_rank(ge_node_input(matmul, 1)) < 2) {
        return false;
    }
    found->queries =
        cpu_trace_operand(cpu_plain_operand(ge_node_input(matmul, 0)), &found->scale, true);
    found->keys =
        cpu_trace_operand(cpu_plain_operand(ge_node_input(matmul, 1)), &found->scale, false);
    /* Constant keys are better packed once, as the weights of a dense layer. */
    return found->scale > 0 && isnormal(found->scale) && !ge_value_is_constant(found->keys.value);
}

static bool match_scores(ge_value *scores, attention *found) {
    const ge_node *add = ge_fusable_producer(scores, "Add");
    if (!add) {
        return match_qk(scores, found);
    }
    for (int side = 0; side < 2; side++) {
        *found = (attention){.addend = ge_node_input(add, !side)};
        if (cpu_rank(found->addend) >= 0 && match_qk(ge_node_input(add, side), found)) {
            return true;
        }
    }
    return false;
}

/* Skips a following Where(IsNaN(weights), 0, weights), which zeroes fully masked rows. */
static ge_value *match_nan_guard(ge_value *weights, attention *found) {
    for (int side = 0; side < 2; side++) {
        const ge_node *test = ge_value_reader(weights, side);
        const ge_node *where = ge_fusable_reader(ge_node_output(test, 0), "Where");
        float number = 1;
        if (ge_node_is(test, "IsNaN") && ge_node_input(where, 2) == weights &&
            cpu_match_scalar(ge_node_input(where, 1), cpu_rank(weights), &number) && number == 0 &&
            !ge_value_reader(weights, 2) && !ge_value_is_output(weights)) {
            found->zeroed = CPU_NAN_ROWS;
            return ge_node_output(where, 0);
        }
    }
    return weights;
}

static bool match_result(ge_value *weights, attention *found) {
    weights = match_nan_guard(weights, found);
    const ge_node *matmul = ge_fusable_reader(weights, "MatMul");
    if (ge_node_input(matmul, 0) != weights || cpu_rank(ge_node_input(matmul, 1)) < 2) {
        return false;
    }
    found->values = cpu_trace_operand(cpu_plain_operand(ge_node_input(matmul, 1)), NULL, false);
    found->result = cpu_plain_operand(ge_node_output(matmul, 0));
    int32_t last = found->result.rank - 1;
    const ge_node *transpose = ge_fusable_reader(found->result.value, "Transpose");
    if (transpose && last > 0 && cpu_source_axis(transpose, last) == last) {
        found->result.value = ge_node_output(transpose, 0);
        for (int32_t axis = 0; axis <= last; axis++) {
            found->result.order[axis] = cpu_source_axis(transpose, axis);
        }
    }
    return last > 0 && !ge_value_is_constant(found->values.value);
}

ge_status cpu_fuse_attention(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *scores = ge_node_input(node, 0);
    int64_t axis = ge_node_int(node, "axis");
    attention found = {0};
    if (cpu_is_float(scores) && (axis == -1 || axis == cpu_rank(scores) - 1) &&
        match_scores(scores, &found) && match_result(ge_node_output(node, 0), &found)) {
        cpu_trace_repeats(graph, &found);
        ge_graph_replace(graph, found.result.value, cpu_emit_attention(graph, &found));
    }
    return GE_OK;
}

/* Reshapes `flat` to `shape`, or returns the value that it was flattened from if that has the
 * shape. NULL if neither is possible, because the shape is unknown or empty. */
static ge_value *unflatten(ge_graph *graph, ge_value *flat, const ge_tensor *shape) {
    ge_value *origin = ge_node_input(ge_produced_by(flat, "Reshape"), 0);
    if (origin && ge_same_shape(ge_value_tensor(origin), shape)) {
        return origin;
    }
    if (ge_tensor_count(shape) <= 0) {
        return NULL;
    }
    return cpu_emit_with_list(graph, "Reshape", flat, shape->rank, shape->shape);
}

/* PyTorch transposes keys by flattening them to three axes, swapping two, and unflattening. */
ge_status cpu_fuse_key_transpose(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *transpose = ge_fusable_producer(ge_node_input(node, 0), "Transpose");
    ge_value *flat = ge_node_input(transpose, 0);
    operand keys = cpu_plain_operand(ge_node_output(node, 0));
    int32_t last = keys.rank - 1;
    if (keys.rank != 4 || cpu_rank(flat) != 3 || cpu_source_axis(transpose, 0) != 0 ||
        cpu_source_axis(transpose, 1) != 2) {
        return GE_OK;
    }
    ge_tensor shape = *ge_value_tensor(keys.value);
    const int64_t *sizes = ge_value_tensor(flat)->shape;
    if (!ge_same_dimension(shape.shape[last], sizes[1]) ||
        !ge_same_dimension(shape.shape[last - 1], sizes[2])) {
        return GE_OK;
    }
    memcpy(shape.shape + last - 1, sizes + 1, 2 * sizeof *sizes);
    keys.order[last] = last - 1;
    keys.order[last - 1] = last;
    ge_value *x = unflatten(graph, flat, &shape);
    if (x) {
        ge_graph_replace(graph, keys.value, ge_emit_transpose(graph, x, keys.rank, keys.order));
    }
    return GE_OK;
}
