/* The shapes that a picture may have: [height, width], with channels, or as a batch of one. */
#ifndef GE_IMAGE_PICTURE_H
#define GE_IMAGE_PICTURE_H

#include <gengine/kit/shape.h>

/* Each is negative if it is unknown. */
typedef struct picture_shape {
    int64_t height, width, channels;
} picture_shape;

/* Whether what is known of a tensor's shape allows it to be a picture of 1 to 4 channels. */
static inline bool picture_shape_of(const ge_tensor *tensor, picture_shape *shape) {
    int32_t first = tensor->rank == 4;
    *shape = (picture_shape){ge_dimension(tensor, first), ge_dimension(tensor, first + 1),
                             tensor->rank == 2 ? 1 : ge_dimension(tensor, first + 2)};
    bool has_rank = tensor->rank < 0 || tensor->rank == 2 || tensor->rank == 3 ||
                    (tensor->rank == 4 && (tensor->shape[0] < 0 || tensor->shape[0] == 1));
    return has_rank && shape->channels != 0 && shape->channels <= 4;
}

/* The same for the first operand of an op. */
static inline ge_status picture_check_operand(const ge_call *call, picture_shape *shape) {
    return picture_shape_of(call->in[0], shape)
               ? GE_OK
               : ge_call_fail(call, "a picture is [height, width, 1 to 4 channels], not %s",
                              GE_SHAPE_TEXT(call->in[0]));
}

/* ITU-R BT.601, in 16-bit fixed point. */
static inline uint32_t picture_luma(uint32_t red, uint32_t green, uint32_t blue) {
    return (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16;
}

#endif
