/* Axes, which ops count from the start or, if they are negative, from the end. */
#ifndef GENGINE_KIT_AXIS_H
#define GENGINE_KIT_AXIS_H

#include "shape.h"

/* Checks an axis, which may count from the end, and gives its position. */
GE_OUT_OF_LINE ge_status ge_check_axis(const ge_call *call, int64_t axis, int32_t rank,
                                       int32_t *position) {
    bool fits = axis >= -rank && axis < rank;
    *position = fits ? (int32_t)(axis < 0 ? axis + rank : axis) : 0;
    return fits ? GE_OK
                : ge_call_fail(call, "axis %" PRId64 " is out of range for rank %d", axis, rank);
}

/* Checks the node's `axis` attribute against the rank of its first input. */
static inline ge_status ge_check_node_axis(const ge_call *call, int32_t *position) {
    return ge_check_axis(call, ge_node_int(call->node, "axis"), call->in[0]->rank, position);
}

/* The position of the node's `axis` attribute, once the shape rule has checked it. */
static inline int32_t ge_node_axis(const ge_call *call, int32_t rank) {
    int64_t axis = ge_node_int(call->node, "axis");
    return (int32_t)(axis < 0 ? axis + rank : axis);
}

/* A tensor seen as [outer, length, inner] around one of its axes. */
typedef struct ge_axis_view {
    int64_t outer, length, inner;
} ge_axis_view;

static inline ge_axis_view ge_view_around_axis(const ge_tensor *tensor, int32_t axis) {
    return (ge_axis_view){ge_count_axes(tensor, 0, axis), tensor->shape[axis],
                          ge_count_axes(tensor, axis + 1, tensor->rank)};
}

#endif
