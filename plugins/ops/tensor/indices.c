/* Checks the indices of the Gather and Scatter ops, and turns them into positions. */
#include "indices.h"

enum { LANES = 16 };

/* Without a branch for each, so that it vectorises. Only an index from -length up to length has
 * neither of the two sums negative. */
static bool all_fit(const ge_call *call, const ge_tensor *indices, int64_t count, int64_t length) {
    uint64_t signs = 0;
    GE_FOR_ROWS(call, group, count / LANES, LANES) {
        const int64_t *lanes = (const int64_t *)indices->data + group * LANES;
        _Pragma("GCC unroll 8") for (int i = 0; i < LANES; i++) {
            signs |= ((uint64_t)lanes[i] + length) | (length - 1 - (uint64_t)lanes[i]);
        }
    }
    return signs >> 63 == 0;
}

ge_status ops_check_indices(const ge_call *call, int32_t first_axis, int64_t depth) {
    const ge_tensor *indices = call->in[1];
    int64_t tuples = ge_tensor_count(indices) / ge_max(depth, 1), checked = 0;
    if (depth == 1 && indices->type == GE_INT64 &&
        all_fit(call, indices, tuples, call->in[0]->shape[first_axis])) {
        checked = tuples - tuples % LANES;
    }
    for (int32_t k = 0; k < depth; k++) {
        int64_t length = call->in[0]->shape[first_axis + k];
        GE_FOR_ELEMENTS(call, tuple, tuples - checked) {
            int64_t i = (checked + tuple) * depth + k;
            if ((uint64_t)ops_load_index(indices, i, length) >= (uint64_t)length) {
                return ge_call_fail(call, "index %" PRId64 " is out of range for axis %d of %s",
                                    ops_load_int(indices, i), first_axis + k,
                                    GE_SHAPE_TEXT(call->in[0]));
            }
        }
    }
    return tuples > GE_POLL_INTERVAL ? ops_check_cancelled(call) : GE_OK;
}

ge_status ops_check_elements_shape(const ge_call *call) {
    const ge_tensor *x = call->in[0];
    const ge_tensor *indices = call->in[1];
    int32_t axis;
    GE_TRY(ge_check_node_axis(call, &axis));
    bool fits = indices->rank == x->rank;
    for (int32_t i = 0; fits && i < x->rank; i++) {
        fits = i == axis || x->shape[i] < 0 || indices->shape[i] <= x->shape[i];
    }
    return fits ? GE_OK
                : ge_call_fail(call, "indices of the shape %s do not fit data of the shape %s",
                               GE_SHAPE_TEXT(indices), GE_SHAPE_TEXT(x));
}

void ops_elements_iterator(const ge_call *call, int32_t axis, ops_iterator *iterator) {
    ops_iterator_init(iterator, call->in[1]);
    ge_broadcast_strides(call->in[0], iterator->rank, iterator->strides[1]);
    iterator->strides[1][axis] = 0;
    ops_iterator_coalesce(iterator);
}

ge_status ops_nd_slices_shape(const ge_call *call, int64_t batch_rank, ge_tensor *slices) {
    const ge_tensor *x = call->in[0];
    const ge_tensor *indices = call->in[1];
    int32_t last = indices->rank - 1;
    bool fits = batch_rank >= 0 && batch_rank <= last && batch_rank <= x->rank &&
                indices->shape[last] <= x->rank - batch_rank;
    ge_copy_shape(slices, indices);
    for (int32_t i = 0; fits && i < batch_rank; i++) {
        fits = ge_unify_dimension(&slices->shape[i], x->shape[i]);
    }
    if (!fits) {
        return ge_call_fail(call, "indices of the shape %s do not fit data of the shape %s",
                            GE_SHAPE_TEXT(indices), GE_SHAPE_TEXT(x));
    }
    int64_t addressed = batch_rank + indices->shape[last];
    ge_tensor leading = *slices;
    GE_TRY(ge_set_rank(call, slices,
                       indices->shape[last] < 0 ? GE_UNKNOWN : last + x->rank - addressed));
    for (int32_t i = 0; i < slices->rank; i++) {
        slices->shape[i] = i < last ? leading.shape[i] : x->shape[addressed + i - last];
    }
    return GE_OK;
}

int64_t ops_nd_slice_position(const ge_call *call, int32_t first_axis, int64_t batch,
                              int64_t slice) {
    const ge_tensor *indices = call->in[1];
    int64_t depth = indices->shape[indices->rank - 1];
    for (int64_t k = 0; k < depth; k++) {
        int64_t length = call->in[0]->shape[first_axis + k];
        batch = batch * length + ops_load_index(indices, slice * depth + k, length);
    }
    return batch;
}
