/* Strided views, through which a kernel reads a tensor as if it were transposed or broadcast. */
#ifndef CPU_LOOPS_VIEW_H
#define CPU_LOOPS_VIEW_H

#include <gengine/kit/shape.h>

/* Strides count elements, and are 0 where the size is 1. */
typedef struct cpu_view {
    int32_t rank;
    int64_t shape[GE_MAX_RANK], strides[GE_MAX_RANK];
} cpu_view;

/* Leading axes of size 1 bring it up to `rank`. `order` is Transpose's `perm`, or NULL. A NULL
 * tensor is a scalar. */
static inline cpu_view cpu_view_of(const ge_tensor *tensor, const int64_t *order, int32_t rank) {
    cpu_view view = {.rank = rank};
    int32_t own_rank = tensor ? tensor->rank : 0, padding = rank - own_rank;
    for (int32_t axis = 0; axis < rank; axis++) {
        view.shape[axis] = 1;
    }
    for (int32_t axis = 0; axis < own_rank; axis++) {
        int32_t from = order ? (int32_t)order[axis] : axis;
        view.shape[padding + axis] = tensor->shape[from];
        view.strides[padding + axis] =
            tensor->shape[from] == 1 ? 0 : ge_count_axes(tensor, from + 1, own_rank);
    }
    return view;
}

/* Where item `index` of the first `axes` axes of `shape` starts in the view. */
static inline int64_t cpu_view_offset(const cpu_view *view, const int64_t *shape, int32_t axes,
                                      int64_t index) {
    int64_t offset = 0;
    for (int32_t axis = axes - 1; axis >= 0 && index > 0; axis--) {
        offset += index % shape[axis] * view->strides[axis];
        index /= shape[axis];
    }
    return offset;
}

#endif
