/* Converts between float32 and the other common types. */
#include "kernels/simd/vector.h"

#include <gengine/kit/float16.h>

/* The loops have this fixed count, so that the compiler vectorises them. */
enum { GROUP = 32 };

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-signed-char-misuse) */
/* Defines NAME, which stores `exact` of each x. For a group of which all `fit`, it is `quick`. */
#define CONVERSION(NAME, S, T, fit, quick, exact)                                                  \
    static void NAME##_group(const S *restrict in, T *restrict out) {                              \
        for (int i = 0; i < GROUP; i++) {                                                          \
            const S x = in[i];                                                                     \
            out[i] = (T)(quick);                                                                   \
        }                                                                                          \
    }                                                                                              \
    static void NAME(int64_t count, const void *source, void *target) {                            \
        const S *in = source;                                                                      \
        T *out = target;                                                                           \
        for (; count > 0; count -= GROUP, in += GROUP, out += GROUP) {                             \
            if (count >= GROUP && fit(in)) {                                                       \
                NAME##_group(in, out);                                                             \
                continue;                                                                          \
            }                                                                                      \
            for (int i = 0; i < ge_min(count, GROUP); i++) {                                       \
                const S x = in[i];                                                                 \
                out[i] = (T)(exact);                                                               \
            }                                                                                      \
        }                                                                                          \
    }
#define ALWAYS(in) true
#define PLAIN(NAME, S, T, expression) CONVERSION(NAME, S, T, ALWAYS, expression, expression)
#define TRUNCATION(NAME, T) CONVERSION(NAME, float, T, floats_fit_int32, (int32_t)x, truncated(x))

VEC_INLINE bool floats_fit_int32(const float *x) {
    vec largest = vec_zero();
    UNROLL for (int i = 0; i < GROUP; i += VEC_LANES) {
        largest += vec_abs(vec_load(x + i));
    }
    return !vec_nonzero_bits(
        vec_select(vec_less(largest, vec_set(0x1p31F)), vec_zero(), vec_set(1)));
}

VEC_INLINE bool integers_fit_int32(const int64_t *x) {
    uint64_t high = 0;
    for (int i = 0; i < GROUP; i++) {
        high |= (uint64_t)x[i] + 0x80000000U;
    }
    return high >> 32 == 0;
}

/* Saturates to 64 bits, with NaN as 0. A narrower type then wraps round. */
static __attribute__((noinline)) int64_t truncated(float x) {
    return fabsf(x) < 0x1p63F ? (int64_t)x : x > 0 ? INT64_MAX : x < 0 ? INT64_MIN : 0;
}

PLAIN(from_bool, uint8_t, float, x != 0)
PLAIN(from_uint8, uint8_t, float, x)
PLAIN(from_int8, int8_t, float, x)
PLAIN(from_uint16, uint16_t, float, x)
PLAIN(from_int16, int16_t, float, x)
PLAIN(from_int32, int32_t, float, x)
CONVERSION(from_int64, int64_t, float, integers_fit_int32, (int32_t)x, x)
PLAIN(to_bool, float, uint8_t, x != 0)
TRUNCATION(to_8_bits, uint8_t)
TRUNCATION(to_16_bits, uint16_t)
TRUNCATION(to_int32, uint32_t)
TRUNCATION(to_int64, int64_t)
/* NOLINTEND(bugprone-macro-parentheses,bugprone-signed-char-misuse) */

static void from_float16(int64_t count, const void *source, void *target) {
    const uint16_t *in = source;
    float *out = target;
    int64_t i = 0;
    for (; i + VEC_LANES <= count; i += VEC_LANES) {
        vec_store(out + i, vec_load_halves(in + i));
    }
    for (; i < count; i++) {
        out[i] = ge_float16_to_float(in[i]);
    }
}

static void to_float16(int64_t count, const void *source, void *target) {
    const float *in = source;
    uint16_t *out = target;
    int64_t i = 0;
    for (; i + VEC_LANES <= count; i += VEC_LANES) {
        vec_store_halves(out + i, vec_load(in + i));
    }
    for (; i < count; i++) {
        out[i] = ge_float16_from_float(in[i]);
    }
}

static const struct {
    ge_type type;
    cpu_conversion to_floats, from_floats;
} conversions[] = {{GE_FLOAT16, from_float16, to_float16}, {GE_BOOL, from_bool, to_bool},
                   {GE_UINT8, from_uint8, to_8_bits},      {GE_INT8, from_int8, to_8_bits},
                   {GE_UINT16, from_uint16, to_16_bits},   {GE_INT16, from_int16, to_16_bits},
                   {GE_INT32, from_int32, to_int32},       {GE_INT64, from_int64, to_int64}};

static cpu_conversion find(ge_type from, ge_type to) {
    for (size_t i = 0; i < GE_COUNT_OF(conversions); i++) {
        if (from == conversions[i].type && to == GE_FLOAT32) {
            return conversions[i].to_floats;
        }
        if (from == GE_FLOAT32 && to == conversions[i].type) {
            return conversions[i].from_floats;
        }
    }
    return NULL;
}

static void quantize(int64_t count, const float *x, cpu_operand scale, cpu_operand zero,
                     const float range[2], float *out) {
    const vec lowest = vec_set(range[0]), highest = vec_set(range[1]);
    const vec one_scale = vec_set(*scale.data), one_zero = vec_set(*zero.data);
    VEC_FOR_EACH(i, count, {
        vec item = vec_load_part(x + i, partial, tail) /
                   (scale.is_scalar ? one_scale : vec_load_part(scale.data + i, partial, tail));
        item = vec_round(item) +
               (zero.is_scalar ? one_zero : vec_load_part(zero.data + i, partial, tail));
        item = vec_select(vec_less(lowest, item), vec_at_most(item, highest), lowest);
        vec_store_part(out + i, item, partial, tail);
    });
}

static void sum_columns(int64_t rows, int64_t columns, int64_t stride, const float *restrict x,
                        double *restrict totals, float *restrict out) {
    enum { STEP = 8 };
    for (int64_t row = 0; row < rows; row++, x += stride, out += stride) {
        int64_t j = 0;
        for (; j + STEP <= columns; j += STEP) {
            for (int i = 0; i < STEP; i++) {
                (out + j)[i] = (float)((totals + j)[i] += (x + j)[i]);
            }
        }
        for (; j < columns; j++) {
            out[j] = (float)(totals[j] += x[j]);
        }
    }
}

const cpu_convert_kernels CPU_GROUP(convert) = {find, quantize, sum_columns};
