/* What the Gather and Scatter ops share: the meaning of their indices. */
#ifndef GE_OPS_TENSOR_INDICES_H
#define GE_OPS_TENSOR_INDICES_H

#include "primitives/iterator.h"
#include "primitives/op.h"

#define INDEXED_TYPES "T:any I:int32|int64"

/* Element `i` of `indices` as a position along an axis. It is out of range if the index is. */
static inline int64_t ops_position(const ge_tensor *indices, int64_t i, int64_t length) {
    int64_t index = indices->type == GE_INT64 ? ((const int64_t *)indices->data)[i]
                                              : ((const int32_t *)indices->data)[i];
    return index < 0 ? index + length : index;
}

/* Fails unless each index fits its axis of the first input. They address `depth` axes in turn. */
ge_status ops_check_indices(const ge_call *call, int32_t first_axis, int64_t depth);

/* The Elements ops: checks that the indices fit the data, and starts a walk over the indices whose
 * operand 1 is the position in the data, but for `axis`. */
ge_status ops_check_elements(const ge_call *call);
void ops_walk_elements(const ge_call *call, int32_t axis, ops_walk *walk);

/* The ND ops: the shape of all the slices that the indices address, and the position of one. */
ge_status ops_slices_shape(const ge_call *call, int64_t batch_rank, ge_tensor *slices);
int64_t ops_slice_position(const ge_call *call, int32_t first_axis, int64_t batch, int64_t slice);

#endif
