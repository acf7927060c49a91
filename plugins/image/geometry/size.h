/* What ops that resample have in common: a picture, and a `size` or an operand `shape`. */
#ifndef GE_IMAGE_SIZE_H
#define GE_IMAGE_SIZE_H

#include <gengine/kit/shape.h>

/* No side of a result is longer, so that pixels along one can be counted in float32. */
#define IMAGE_MAX_SIDE (1 << 24)

/* Infer: a picture may have an axis for a batch in front. */
static inline ge_status image_check_picture(const ge_call *call, const ge_tensor *picture) {
    if (picture->rank >= 0 && picture->rank != 3 && picture->rank != 4) {
        return ge_call_fail(call, "the picture must be [height, width, channels], but is %s",
                            GE_SHAPE_TEXT(picture));
    }
    return GE_OK;
}

/* Infer: sets the height and the width, or GE_UNKNOWN where only a run can tell. `shape` may be
 * the whole shape of a picture, with its channels. */
static inline ge_status image_read_size(const ge_call *call, const ge_tensor *shape,
                                        int64_t size[2]) {
    size[0] = size[1] = GE_UNKNOWN;
    if (!ge_node_attribute(call->node, "size") == !shape) {
        return ge_call_fail(call, "give either 'size: [height, width]' or the operand 'shape'");
    }
    int32_t count = 0;
    const int64_t *values = ge_node_ints(call->node, "size", &count);
    if (!shape && count != 2) {
        return ge_call_fail(call, "'size' must be [height, width], but has %d value%s", count,
                            count == 1 ? "" : "s");
    }
    if (shape) {
        int64_t length = ge_tensor_count(shape);
        if (shape->rank > 1 || (length >= 0 && length != 2 && length != 3)) {
            return ge_call_fail(call, "'shape' must hold a height and a width, but is %s",
                                ge_tensor_text(shape).text);
        }
        values = shape->data;
    }
    for (int i = 0; values && i < 2; i++) {
        size[i] = values[i];
        if (size[i] < 0 || size[i] > IMAGE_MAX_SIDE) {
            return ge_call_fail(call, "the %s is %" PRId64 ", and must be from 0 to %d",
                                i ? "width" : "height", size[i], IMAGE_MAX_SIDE);
        }
    }
    return GE_OK;
}

#endif
