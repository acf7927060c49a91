/* The ops of the domain `litert`, which say what no ONNX op can: LiteRT's arithmetic where it
 * decides a result, and operands that ONNX has as attributes. Some become ONNX ops once the
 * compiler knows enough. The domain `tflite` is left to the operators that other plugins define. */
#ifndef GE_TFLITE_LITERT_H
#define GE_TFLITE_LITERT_H

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>
#include <inttypes.h>

/* The families, each ended by an entry without a name. */
extern const ge_op litert_bilinear[], litert_cast[], litert_convolution[], litert_indices[],
    litert_remap[], litert_range[], litert_fixed_point[], litert_hybrid[], litert_nms[];

/* Loops of this fixed length vectorise. */
enum { LITERT_LANES = 16 };
/* The parts into which litert.Interpolate cuts the range of int16. */
enum { LITERT_SEGMENTS = 512 };

/* Works on the items from `first` up to `last`. */
typedef void (*litert_work)(const ge_call *call, int64_t first, int64_t last, void *scratch);

/* Hands `count` items of `item_size` elements each to the threads, in portions that are short
 * enough for a cancelled run to stop soon. */
ge_status litert_share(const ge_call *call, int64_t count, int64_t item_size, litert_work work);
/* Infer: checks the number of an operand's elements, if it is there and that is known. */
ge_status litert_check_count(const ge_call *call, int32_t input, const char *name, int64_t count);
/* Infer: counts a negative axis from the end, and checks it. */
ge_status litert_axis(const ge_call *call, int64_t *axis, int32_t rank);
/* The shape rule of the ops that resize a channels-last image. */
ge_status litert_infer_resize(ge_call *call);

/* The number of elements in the axes from `first` up to `last`. */
static inline int64_t litert_count(const ge_tensor *tensor, int64_t first, int64_t last) {
    int64_t count = 1;
    for (int64_t i = first; i < last; i++) {
        count *= tensor->shape[i];
    }
    return count;
}
/* An element of a tensor of uint8 or of signed integers. */
static inline int64_t litert_load(const ge_tensor *tensor, int64_t index) {
    const void *data = tensor->data;
    return tensor->type == GE_INT64   ? ((const int64_t *)data)[index]
           : tensor->type == GE_INT32 ? ((const int32_t *)data)[index]
           : tensor->type == GE_INT16 ? ((const int16_t *)data)[index]
           : tensor->type == GE_INT8  ? ((const int8_t *)data)[index]
                                      : ((const uint8_t *)data)[index];
}
/* Writes the low bytes of `value`. */
static inline void litert_store(const ge_tensor *tensor, int64_t index, int64_t value) {
    size_t size = ge_type_size(tensor->type);
    if (size == 1) {
        ((uint8_t *)tensor->data)[index] = (uint8_t)value;
    } else if (size == 2) {
        ((uint16_t *)tensor->data)[index] = (uint16_t)value;
    } else if (size == 4) {
        ((uint32_t *)tensor->data)[index] = (uint32_t)value;
    } else {
        ((int64_t *)tensor->data)[index] = value;
    }
}
/* Infer: gives the first output the first input's shape. */
static inline void litert_copy_shape(ge_call *call) {
    call->out[0]->rank = call->in[0]->rank;
    memcpy(call->out[0]->shape, call->in[0]->shape, sizeof call->in[0]->shape);
}

#define LITERT_RESIZE_ATTRIBUTES "align_corners:int=0 half_pixel_centers:int=0"
/* Resize's coordinate_transformation_mode for these two. */
static inline const char *litert_coordinates(bool aligns_corners, bool has_half_pixels) {
    return aligns_corners ? "align_corners" : has_half_pixels ? "half_pixel" : "asymmetric";
}

#endif
