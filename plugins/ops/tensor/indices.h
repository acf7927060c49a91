/* What the Gather and Scatter ops share. The data is input 0, and the indices are input 1. */
#ifndef GE_OPS_TENSOR_INDICES_H
#define GE_OPS_TENSOR_INDICES_H

#include "primitives/iterator.h"
#include "primitives/op.h"

#define INDEXED_TYPES "T:all I:int32|int64"

/* Element `i` of `indices` as a position along an axis. It is out of range if the index is. */
static inline int64_t ops_load_index(const ge_tensor *indices, int64_t i, int64_t length) {
    int64_t index = indices->type == GE_INT64 ? ((const int64_t *)indices->data)[i]
                                              : ((const int32_t *)indices->data)[i];
    return index < 0 ? index + length : index;
}

/* Fails unless each index fits its axis of the first input. A tuple addresses `depth` axes. */
ge_status ops_check_indices(const ge_call *call, int32_t first_axis, int64_t depth);

/* For GatherElements and ScatterElements. The iterator visits the indices; its operand 1 is the
 * position in the data, with 0 along `axis`. */
ge_status ops_check_elements_shape(const ge_call *call);
void ops_elements_iterator(const ge_call *call, int32_t axis, ops_iterator *iterator);

/* For GatherND and ScatterND: the shape of all the addressed slices, and the position of one. */
ge_status ops_nd_slices_shape(const ge_call *call, int64_t batch_rank, ge_tensor *slices);
int64_t ops_nd_slice_position(const ge_call *call, int32_t first_axis, int64_t batch,
                              int64_t slice);

#endif
