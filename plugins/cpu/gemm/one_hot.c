/* Turns the product of one-hot rows and a table, as JAX writes an embedding, into a Gather:
 *
 *   MatMul(Cast(Equal(index[..., 1], [0, 1, 2, ...])), table)
 */
#include "gemm.h"

#include <math.h>

/* Whether it is the integers 0 to count - 1, along its last axis. */
static bool counts_up(const ge_value *value, int64_t count) {
    const ge_tensor *tensor = ge_value_tensor(value);
    bool is_wide = tensor->type == GE_INT64;
    if (!ge_value_is_constant(value) || !(is_wide || tensor->type == GE_INT32) ||
        tensor->rank < 1 || ge_tensor_count(tensor) != count ||
        tensor->shape[tensor->rank - 1] != count) {
        return false;
    }
    const void *data = ge_value_data(value);
    for (int64_t i = 0; data && i < count; i++) {
        if ((is_wide ? ((const int64_t *)data)[i] : ((const int32_t *)data)[i]) != i) {
            return false;
        }
    }
    return data;
}

/* The table and a row of zeros. NULL unless it is finite, since 0 times infinity is not 0. */
static ge_value *emit_padded_table(ge_graph *graph, const ge_value *table) {
    ge_tensor padded = *ge_value_tensor(table);
    int64_t count = ge_tensor_count(&padded);
    const float *data = ge_value_data(table);
    for (int64_t i = 0; data && i < count; i++) {
        data = isfinite(data[i]) ? data : NULL;
    }
    padded.shape[0]++;
    ge_value *result = data ? ge_graph_new_constant(graph, NULL, &padded) : NULL;
    if (result) {
        memcpy(padded.data, data, (size_t)count * sizeof *data);
        memset((float *)padded.data + count, 0, (size_t)padded.shape[1] * sizeof *data);
    }
    return result;
}

static void emit_lookup(ge_graph *graph, const ge_node *matmul, ge_value *index) {
    const ge_value *table = ge_node_input(matmul, 1);
    ge_value *padded = emit_padded_table(graph, table);
    if (!padded) {
        return;
    }
    index = cpu_emit_with_list(graph, "Squeeze", index, GE_COUNTED(-1));
    index = ge_emit_cast(graph, index, GE_INT64);
    /* An index out of range is clipped to -1 or to the count, and both are the row of zeros. */
    index = GE_EMIT(graph, "Clip", index, ge_emit_scalar(graph, GE_INT64, &(int64_t){-1}),
                    ge_emit_scalar(graph, GE_INT64, ge_value_tensor(table)->shape));
    ge_graph_replace(graph, ge_node_output(matmul, 0), GE_EMIT(graph, "Gather", padded, index));
}

ge_status cpu_fuse_one_hot(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_value *table = ge_node_input(node, 1);
    const ge_node *equal =
        ge_produced_by(ge_node_input(ge_produced_by(ge_node_input(node, 0), "Cast"), 0), "Equal");
    if (!equal || !ge_value_is_constant(table) || !cpu_is_float(table) || cpu_rank(table) != 2) {
        return GE_OK;
    }
    for (int32_t side = 0; side < 2; side++) {
        ge_value *index = ge_node_input(equal, side), *range = ge_node_input(equal, !side);
        int32_t rank = cpu_rank(index);
        if (counts_up(range, ge_value_tensor(table)->shape[0]) && rank >= cpu_rank(range) &&
            ge_value_tensor(index)->shape[rank - 1] == 1) {
            emit_lookup(graph, node, index);
            break;
        }
    }
    return GE_OK;
}
