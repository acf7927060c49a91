/* Elementwise microkernels and pools on 8-bit tensors, and conversions to and from floats. */
#include "kernels/simd/vector_int8.h"

/* Calls `step` for each vector of bytes, with the position and the bytes that remain. Whole vectors
 * get a constant, so that the code for a tail drops out. */
#define FOR_EACH_VECTOR(count, step, ...)                                                          \
    do {                                                                                           \
        int64_t at = 0;                                                                            \
        for (; at + VEC_BYTES <= (count); at += VEC_BYTES) {                                       \
            step(at, VEC_BYTES, __VA_ARGS__);                                                      \
        }                                                                                          \
        if (at < (count)) {                                                                        \
            step(at, (count)-at, __VA_ARGS__);                                                     \
        }                                                                                          \
    } while (0)

/* Loads bytes as floats, less their zero point. Putting a byte in the lowest bits of the float 2^23
 * saves a conversion. */
VEC_INLINE void load_centered(const uint8_t *x, int64_t count, cpu_byte_format format,
                              vec values[4]) {
    const uint32_t two_to_23 = 0x4b000000;
    uint8_t spare[VEC_BYTES];
    x = vec_readable(x, count, VEC_BYTES, spare);
    UNROLL for (int i = 0; i < 4; i++) {
        values[i] = (vec)(vec_load_bytes(x + i * VEC_LANES) ^ (two_to_23 | format.flip)) -
                    (vec)vec_set_word(two_to_23 | format.zero);
    }
}

VEC_INLINE void binary_vector(int64_t at, int64_t count, const cpu_qbinary *how,
                              const vec_format *format, const uint8_t *a, const uint8_t *b,
                              uint8_t *y) {
    vec first[4], second[4];
    load_centered(a + at, count, how->a, first);
    load_centered(b + at, count, how->b, second);
    UNROLL for (int i = 0; i < 4; i++) {
        if (how->multiplies) {
            first[i] = first[i] * second[i] * how->scales[0];
        } else {
            first[i] = vec_fma(first[i], vec_set(how->scales[0]), second[i] * how->scales[1]);
        }
    }
    vec_store_bytes(y + at, vec_quantize(first, format), count);
}

static void binary(const cpu_qbinary *shared, const uint8_t *a, const uint8_t *b, int64_t count,
                   uint8_t *y) {
    const cpu_qbinary how = *shared;
    const vec_format format = vec_format_of(how.y);
    FOR_EACH_VECTOR(count, binary_vector, &how, &format, a, b, y);
}

VEC_INLINE vec load_floats(const float *x, int64_t remaining) {
    return remaining >= VEC_LANES ? vec_load(x) : vec_load_tail(x, vec_tail_within(remaining));
}

VEC_INLINE void quantize_vector(int64_t at, int64_t count, const float *x, float scale,
                                const vec_format *format, uint8_t *y) {
    const vec bound = vec_set(2 * UINT8_MAX);
    vec values[4];
    UNROLL for (int i = 0; i < 4; i++) {
        vec value =
            load_floats(x + at + ge_min(i * VEC_LANES, count), count - i * VEC_LANES) / scale;
        values[i] = vec_select(vec_less(-bound, value), vec_at_most(value, bound), -bound);
    }
    vec_store_bytes(y + at, vec_quantize(values, format), count);
}

static void quantize(const float *x, int64_t count, float scale, cpu_byte_format format,
                     uint8_t *y) {
    const vec_format vectors = vec_format_of(format);
    FOR_EACH_VECTOR(count, quantize_vector, x, scale, &vectors, y);
}

VEC_INLINE void dequantize_vector(int64_t at, int64_t count, const uint8_t *x, float scale,
                                  cpu_byte_format format, float *y) {
    vec values[4];
    load_centered(x + at, count, format, values);
    UNROLL for (int i = 0; i < 4; i++) {
        int64_t remaining = count - i * VEC_LANES;
        if (remaining >= VEC_LANES) {
            vec_store(y + at + i * VEC_LANES, values[i] * scale);
        } else if (remaining > 0) {
            vec_store_tail(y + at + i * VEC_LANES, values[i] * scale, vec_tail_of((int)remaining));
        }
    }
}

static void dequantize(const uint8_t *x, int64_t count, float scale, cpu_byte_format format,
                       float *y) {
    FOR_EACH_VECTOR(count, dequantize_vector, x, scale, format, y);
}

/* Four vectors have ranges of their own, which hides the latency of a comparison. */
VEC_INLINE void range_vector(int64_t at, int64_t count, const float *x, vec *lowest, vec *highest) {
    UNROLL for (int i = 0; i < 4; i++) {
        vec value = load_floats(x + at + ge_min(i * VEC_LANES, count), count - i * VEC_LANES);
        value = vec_select(vec_equal(value, value), value, vec_zero());
        lowest[i] = vec_at_most(lowest[i], value);
        highest[i] = vec_at_least(highest[i], value);
    }
}

static void min_max(const float *x, int64_t count, float range[2]) {
    vec lowest[4] = {0}, highest[4] = {0};
    FOR_EACH_VECTOR(count, range_vector, x, lowest, highest);
    UNROLL for (int i = 1; i < 4; i++) {
        lowest[0] = vec_at_most(lowest[0], lowest[i]);
        highest[0] = vec_at_least(highest[0], highest[i]);
    }
    range[0] = -vec_largest(-lowest[0]);
    range[1] = vec_largest(highest[0]);
}

VEC_INLINE const uint8_t *tap(const cpu_qpool *window, int64_t row, int64_t column) {
    return window->input + row * window->row_stride + column * window->column_stride;
}

VEC_INLINE void maximum_vector(int64_t at, int64_t count, const cpu_qpool *window) {
    vec_bytes largest = {0};
    for (int64_t row = 0; row < window->rows; row++) {
        for (int64_t column = 0; column < window->columns; column++) {
            uint8_t spare[VEC_BYTES];
            const uint8_t *x = vec_readable(tap(window, row, column) + at, count, VEC_BYTES, spare);
            largest = vec_bytes_max(largest, (vec_bytes)vec_load_words(x) ^ window->x.flip);
        }
    }
    vec_store_bytes(window->output + at, largest ^ window->x.flip, count);
}

static void maximum(const cpu_qpool *window) {
    FOR_EACH_VECTOR(window->channels, maximum_vector, window);
}

VEC_INLINE void average_vector(int64_t at, int64_t count, const cpu_qpool *window,
                               const vec_format *format) {
    vec_word sums[4] = {0};
    for (int64_t row = 0; row < window->rows; row++) {
        for (int64_t column = 0; column < window->columns; column++) {
            uint8_t spare[VEC_BYTES];
            const uint8_t *x = vec_readable(tap(window, row, column) + at, count, VEC_BYTES, spare);
            UNROLL for (int i = 0; i < 4; i++) {
                sums[i] += vec_load_bytes(x + i * VEC_LANES) ^ window->x.flip;
            }
        }
    }
    uint32_t zeros = (uint32_t)(window->rows * window->columns * window->x.zero);
    vec values[4];
    UNROLL for (int i = 0; i < 4; i++) {
        values[i] = vec_from_int((vec_int)(sums[i] - zeros)) * window->scale;
    }
    vec_store_bytes(window->output + at, vec_quantize(values, format), count);
}

static void average(const cpu_qpool *window) {
    const vec_format format = vec_format_of(window->y);
    FOR_EACH_VECTOR(window->channels, average_vector, window, &format);
}

const cpu_qelementwise_kernels CPU_GROUP(qelementwise) = {binary,  quantize, dequantize,
                                                          min_max, maximum,  average};
