/* The ops of the domain `litert`, for what no ONNX op can express: LiteRT's arithmetic where it
 * decides a result, and operands that ONNX has as attributes. Some become ONNX ops once the
 * compiler knows enough. The domain `tflite` is left to the operators that other plugins define. */
#ifndef GE_TFLITE_LITERT_LITERT_H
#define GE_TFLITE_LITERT_LITERT_H

#include <gengine/kit/axis.h>
#include <gengine/kit/emit.h>
#include <gengine/kit/operand.h>

/* The families, each ended by an entry without a name. */
extern const ge_op litert_bilinear[], litert_cast[], litert_convolution[], litert_indices[],
    litert_remap[], litert_range[], litert_fixed_point[], litert_hybrid[], litert_nms[],
    litert_assert[], litert_lstm_cell[], litert_search[], litert_reduce_window[],
    litert_random_bits[], litert_dilate[];

/* Loops of this fixed length vectorise. */
enum { LITERT_LANES = 16 };
/* The parts into which litert.Interpolate cuts the range of int16. */
enum { LITERT_SEGMENTS = 512 };

/* A table of an activation has its values for the int16 from 0 to 32,768. */
enum { LITERT_ACTIVATION_ENTRIES = 32769 };

/* A factor, as a fraction of 2^31 between two shifts. */
typedef struct litert_multiplier {
    int64_t fraction, left, right;
} litert_multiplier;

litert_multiplier litert_quantize_multiplier(double factor);
/* Divides by a power of two, with ties away from zero. */
static inline int64_t litert_shift_right(int64_t value, int64_t bits) {
    int64_t half = INT64_C(1) << bits >> 1;
    return (value + half - (value < 0 && half > 0)) >> bits;
}
/* The product's ties are rounded up. */
static inline int64_t litert_multiply(int64_t value, litert_multiplier by) {
    value = ge_clamp(value * (INT64_C(1) << by.left), INT32_MIN, INT32_MAX);
    return litert_shift_right((value * by.fraction + (1 << 30)) >> 31, by.right);
}

/* Fill a table with 15 fractional bits, for an argument with 3 or with 0 to 6 integer bits. */
void litert_tabulate_sigmoid(int16_t *table);
void litert_tabulate_tanh(int16_t *table, int integer_bits);
/* One over the root of a positive int32. */
litert_multiplier litert_inverse_root(int64_t value);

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
