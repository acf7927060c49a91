/* The ops of the domain `litert`, for what no ONNX op can express: LiteRT's arithmetic where it
 * decides a result, and operands that ONNX has as attributes. Some become ONNX ops once the
 * compiler knows enough. The domain `tflite` is left to the operators that other plugins define. */
#ifndef GE_TFLITE_LITERT_LITERT_H
#define GE_TFLITE_LITERT_LITERT_H

#include <gengine/kit/axis.h>
#include <gengine/kit/emit.h>
#include <gengine/kit/parallel.h>

/* The families, each ended by an entry without a name. */
extern const ge_op litert_bilinear[], litert_cast[], litert_convolution[], litert_indices[],
    litert_remap[], litert_range[], litert_fixed_point[], litert_hybrid[], litert_nms[];

/* Loops of this fixed length vectorise. */
enum { LITERT_LANES = 16 };
/* The parts into which litert.Interpolate cuts the range of int16. */
enum { LITERT_SEGMENTS = 512 };

/* Infer: fails if the operand is there and is known not to have `count` elements. */
ge_status litert_check_count(const ge_call *call, int32_t input, const char *name, int64_t count);
/* The shape rule of the ops that resize a channels-last image. */
ge_status litert_infer_resize(ge_call *call);

/* Runs `task` on `count` items of `item_size` elements each. A range has about 2^15 elements, or
 * some tens of microseconds of work, so that a cancelled run stops soon. */
static inline ge_status litert_parallel(const ge_call *call, int64_t count, int64_t item_size,
                                        ge_range_task task, const void *context) {
    int64_t parts = ge_ceil_div(count, 1 + (1 << 15) / ge_max(item_size, 1));
    ge_parallel_ranges(call, count, 1, parts, task, context);
    return GE_OK;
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

#define LITERT_RESIZE_ATTRIBUTES "align_corners:int=0 half_pixel_centers:int=0"
/* Resize's coordinate_transformation_mode for these two. */
static inline const char *litert_coordinates(bool aligns_corners, bool has_half_pixels) {
    return aligns_corners ? "align_corners" : has_half_pixels ? "half_pixel" : "asymmetric";
}

#endif
