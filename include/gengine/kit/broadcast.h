/* NumPy's broadcasting, for shape rules and for kernels. */
#ifndef GENGINE_KIT_BROADCAST_H
#define GENGINE_KIT_BROADCAST_H

#include "shape.h"

/* Widens `*dimension` to what it and `other` broadcast to. False if they are known not to. */
static inline bool ge_broadcast_dimension(int64_t *dimension, int64_t other) {
    int64_t own = *dimension;
    if (own == other || own == 1 || other == 1) {
        *dimension = own == 1 ? other : own;
        return true;
    }
    *dimension = own >= 0 ? own : other >= 0 ? other : GE_UNKNOWN; /* an unknown one may be 1 */
    return own < 0 || other < 0;
}

/* Widens the shape of `result`, which may start with rank 0, by that of `operand`. */
GE_OUT_OF_LINE ge_status ge_broadcast(const ge_call *call, ge_tensor *result,
                                      const ge_tensor *operand) {
    ge_tensor wide = {.rank = result->rank > operand->rank ? result->rank : operand->rank};
    for (int32_t back = 1; back <= wide.rank; back++) {
        int64_t *dimension = &wide.shape[wide.rank - back];
        int64_t other = back <= operand->rank ? operand->shape[operand->rank - back] : 1;
        *dimension = back <= result->rank ? result->shape[result->rank - back] : 1;
        if (!ge_broadcast_dimension(dimension, other)) {
            return ge_call_fail(call, "the shapes %s and %s do not broadcast",
                                GE_SHAPE_TEXT(result), GE_SHAPE_TEXT(operand));
        }
    }
    ge_copy_shape(result, &wide);
    return GE_OK;
}

/* Checks that `operand` broadcasts to the shape of `target`. */
GE_OUT_OF_LINE ge_status ge_check_broadcast(const ge_call *call, const ge_tensor *operand,
                                            const ge_tensor *target) {
    bool fits = operand->rank <= target->rank;
    for (int32_t back = 1; fits && back <= operand->rank; back++) {
        int64_t size = operand->shape[operand->rank - back];
        fits = size == 1 || ge_unify_dimension(&size, target->shape[target->rank - back]);
    }
    return fits ? GE_OK
                : ge_call_fail(call, "the shape %s does not broadcast to %s",
                               GE_SHAPE_TEXT(operand), GE_SHAPE_TEXT(target));
}

/* The strides, in elements, with which `operand` is read as a tensor of `rank`: 0 where it is
 * broadcast. */
static inline void ge_broadcast_strides(const ge_tensor *operand, int32_t rank, int64_t *strides) {
    int64_t stride = 1;
    for (int32_t back = 1; back <= rank; back++) {
        int64_t size = back <= operand->rank ? operand->shape[operand->rank - back] : 1;
        strides[rank - back] = size == 1 ? 0 : stride;
        stride *= size;
    }
}

#endif
