/* Adds to <gengine/kit/window.h> what the convolutions and pools share. */
#ifndef GE_OPS_NN_WINDOW_H
#define GE_OPS_NN_WINDOW_H

#include <gengine/kit/shape.h>
#include <gengine/kit/window.h>

/* Turns a reason from the kit's functions, or NULL, into a status. `weights` may be NULL. */
static inline ge_status ops_window_status(const ge_call *call, const char *reason,
                                          const ge_tensor *weights) {
    if (!reason) {
        return GE_OK;
    }
    return ge_call_fail(call, "%s (the input has the shape %s%s%s)", reason,
                        GE_SHAPE_TEXT(call->in[0]), weights ? " and the weights " : "",
                        weights ? GE_SHAPE_TEXT(weights) : "");
}

/* The position in an input plane that a tap joins to an output, or -1 if there is none. */
static inline int64_t ops_tap_position(const ge_window *window, bool transposed,
                                       const int64_t *output, const int64_t *tap) {
    int64_t position = 0;
    for (int32_t axis = 0; axis < window->rank; axis++) {
        int64_t stride = window->stride[axis];
        int64_t shift = tap[axis] * window->dilation[axis] - window->before[axis];
        int64_t at = output[axis] * stride + shift;
        if (transposed) {
            at = (output[axis] - shift) % stride ? -1 : (output[axis] - shift) / stride;
        }
        if (at < 0 || at >= window->input[axis]) {
            return -1;
        }
        position = position * window->input[axis] + at;
    }
    return position;
}

#endif
