/* Matches scalars, scalings and lists of axes. */
#include "patterns.h"

bool cpu_match_scalar(const ge_value *value, int32_t rank, float *number) {
    const float *data =
        cpu_rank(value) <= ge_max(rank, 0) ? ge_match_scalar(value, GE_FLOAT32) : NULL;
    if (data) {
        *number = *data;
    }
    return data;
}

ge_value *cpu_match_scaling(const ge_node *node, float *factor) {
    bool divides = ge_node_is(node, "Div");
    for (int side = 0; side < (divides ? 1 : ge_node_is(node, "Mul") ? 2 : 0); side++) {
        ge_value *x = ge_node_input(node, side);
        if (cpu_match_scalar(ge_node_input(node, !side), cpu_rank(x), factor)) {
            *factor = divides ? 1 / *factor : *factor;
            return x;
        }
    }
    return NULL;
}

int32_t cpu_read_axes(const ge_node *node, int32_t operand, int32_t rank, int64_t *axes) {
    int32_t count;
    const void *items = ge_node_ints(node, "axes", &count);
    const ge_value *list = ge_node_input(node, operand);
    bool is_narrow = list && ge_value_tensor(list)->type == GE_INT32;
    if (list) {
        items = ge_value_is_constant(list) ? ge_value_data(list) : NULL;
        count = items ? (int32_t)ge_min(ge_tensor_count(ge_value_tensor(list)), INT32_MAX) : -1;
    }
    for (int32_t i = 0; i < count; i++) {
        int64_t axis = is_narrow ? ((const int32_t *)items)[i] : ((const int64_t *)items)[i];
        if (count > rank || axis < -rank || axis >= rank) {
            return -1;
        }
        axes[i] = axis < 0 ? axis + rank : axis;
    }
    return count;
}

uint32_t cpu_reduced_axes(const ge_node *node, int32_t rank, const int64_t *axes) {
    int32_t stated = 0;
    const int64_t *attribute = ge_node_ints(node, "axes", &stated);
    const ge_value *operand = ge_node_input(node, 1);
    int64_t count = operand ? ge_tensor_count(ge_value_tensor(operand)) : stated;
    axes = operand ? axes : attribute;
    if (rank < 1 || (count != 0 && !axes)) {
        return 0;
    }
    uint32_t bits = count == 0 && !ge_node_int(node, "noop_with_empty_axes") ? (1U << rank) - 1 : 0;
    for (int64_t i = 0; i < count; i++) {
        if (axes[i] < -rank || axes[i] >= rank) {
            return 0;
        }
        bits |= 1U << (axes[i] < 0 ? axes[i] + rank : axes[i]);
    }
    return bits;
}
