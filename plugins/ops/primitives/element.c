/* Converts between element types: directly for common pairs, and otherwise by way of a block of
 * doubles or of 64-bit integers. */
#include "element.h"

#include <gengine/kit/element.h>

#define BLOCK 256
#define LANES 16
/* Of float8_e8m0fnu. As a float32 it is subnormal, and so 0 during a run. */
#define LEAST_POWER 0x1p-127

/* Every type fits one of these exactly. */
typedef union block {
    double reals[BLOCK];
    int64_t integers[BLOCK];
} block;

static int64_t truncate_real(double value) {
    if (fabs(value) < 0x1p63) {
        return (int64_t)value;
    }
    return value > 0 ? INT64_MAX : value < 0 ? INT64_MIN : 0;
}

static uint64_t truncate_unsigned(double value) {
    if (value >= 0x1p63) {
        return value < 0x1p64 ? (uint64_t)value : UINT64_MAX;
    }
    return (uint64_t)truncate_real(value);
}

/* NOLINTBEGIN(bugprone-macro-parentheses,bugprone-signed-char-misuse,bugprone-branch-clone) */
#define WIDEN(TYPE, T, field, expression)                                                          \
    case TYPE:                                                                                     \
        for (int64_t i = 0; i < count; i++) {                                                      \
            T x = ((const T *)source)[i * step];                                                   \
            wide->field[i] = expression;                                                           \
        }                                                                                          \
        break

static void widen(block *wide, ge_type from, const void *source, int64_t step, int64_t count) {
    if (ge_type_describe(from)->size == 1 && from != GE_BOOL && !ge_type_is_float(from)) {
        from = ge_type_is_signed(from) ? GE_INT8 : GE_UINT8;
    }
    switch (from) {
        WIDEN(GE_BFLOAT16, uint16_t, reals, ge_bfloat16_to_float(x));
        WIDEN(GE_FLOAT16, uint16_t, reals, ge_float16_to_float(x));
        WIDEN(GE_FLOAT32, float, reals, x);
        WIDEN(GE_FLOAT64, double, reals, x);
        WIDEN(GE_BOOL, uint8_t, integers, x != 0);
        WIDEN(GE_INT8, int8_t, integers, x);
        WIDEN(GE_UINT8, uint8_t, integers, x);
        WIDEN(GE_INT16, int16_t, integers, x);
        WIDEN(GE_UINT16, uint16_t, integers, x);
        WIDEN(GE_INT32, int32_t, integers, x);
        WIDEN(GE_UINT32, uint32_t, integers, x);
        WIDEN(GE_FLOAT8_E8M0FNU, uint8_t, reals, x == 0xff ? NAN : ldexp(LEAST_POWER, x));
    case GE_UINT64:
        WIDEN(GE_INT64, int64_t, integers, x);
    default:
        for (int64_t i = 0; i < count; i++) {
            wide->reals[i] = ge_narrow_to_float(from, ((const uint8_t *)source)[i * step]);
        }
    }
}

#define NARROW(T, expression)                                                                      \
    for (int64_t i = 0; i < count; i++) {                                                          \
        ((T *)target)[i * step] = (T)(expression);                                                 \
    }

static void narrow_to_integer(ge_type to, void *target, int64_t step, const int64_t *integers,
                              int64_t count) {
    size_t size = ge_type_size(to);
    if (to == GE_BOOL) {
        NARROW(uint8_t, integers[i] != 0)
    } else if (size == 1) {
        int64_t mask = (1 << ge_type_describe(to)->bits) - 1;
        int64_t sign = ge_type_is_signed(to) ? mask / 2 + 1 : 0;
        NARROW(uint8_t, ((integers[i] & mask) ^ sign) - sign)
    } else if (size == 2) {
        NARROW(uint16_t, integers[i])
    } else if (size == 4) {
        NARROW(uint32_t, integers[i])
    } else {
        NARROW(uint64_t, integers[i])
    }
}

static void narrow_reals(ge_type to, void *target, int64_t step, block *wide, int64_t count) {
    if (to == GE_FLOAT32) {
        NARROW(float, wide->reals[i])
    } else if (to == GE_FLOAT64) {
        NARROW(double, wide->reals[i])
    } else if (to == GE_FLOAT16) {
        NARROW(uint16_t, ge_float16_from_double(wide->reals[i]))
    } else if (to == GE_BFLOAT16) {
        NARROW(uint16_t, ge_narrow_from_double(to, wide->reals[i], false))
    } else if (ge_type_is_float(to)) {
        NARROW(uint8_t, ge_narrow_from_double(to, wide->reals[i], false))
    } else if (to == GE_BOOL) {
        NARROW(uint8_t, wide->reals[i] != 0)
    } else if (to == GE_UINT64) {
        NARROW(uint64_t, truncate_unsigned(wide->reals[i]))
    } else if (ge_type_is_narrow(to)) { /* out of range it is 0, as in ONNX's own tests */
        ops_interval range = ops_type_range(to);
        NARROW(int8_t, wide->reals[i] > range.lowest - 1 && wide->reals[i] < range.highest + 1
                           ? wide->reals[i]
                           : 0)
    } else {
        for (int64_t i = 0; i < count; i++) {
            wide->integers[i] = truncate_real(wide->reals[i]);
        }
        narrow_to_integer(to, target, step, wide->integers, count);
    }
}

static void narrow_integers(ge_type to, void *target, int64_t step, block *wide, int64_t count,
                            bool is_uint64) {
    const int64_t *integers = wide->integers;
    if (!ge_type_is_float(to)) {
        narrow_to_integer(to, target, step, integers, count);
    } else if (to == GE_FLOAT32) { /* by way of double it would round twice */
        NARROW(float, is_uint64 ? (float)(uint64_t)integers[i] : (float)integers[i])
    } else {
        for (int64_t i = 0; i < count; i++) {
            int64_t x = wide->integers[i];
            wide->reals[i] = is_uint64 ? (double)(uint64_t)x : (double)x;
        }
        narrow_reals(to, target, step, wide, count);
    }
}

/* Whether the first `count` floats, in whole groups of LANES, can be converted through int32_t. */
static bool fit_int32(const float *values, int64_t count) {
    int32_t beyond[LANES] = {0}, any = 0;
    for (int64_t done = 0; done + LANES <= count; done += LANES) {
        for (int i = 0; i < LANES; i++) {
            beyond[i] |= !(fabsf((values + done)[i]) < 0x1p31F);
        }
    }
    for (int i = 0; i < LANES; i++) {
        any |= beyond[i];
    }
    return !any;
}

#define DIRECTLY(TO, T, FROM, S, expression)                                                       \
    if (to == (TO) && from == (FROM)) {                                                            \
        for (; done + LANES <= count; done += LANES) {                                             \
            INDEPENDENT_ITERATIONS for (int i = 0; i < LANES; i++) {                               \
                S x = ((const S *)source + done)[i];                                               \
                ((T *)target + done)[i] = (T)(expression);                                         \
            }                                                                                      \
        }                                                                                          \
    }

/* Converts all but the last few of a dense array, for the pairs of types that carry bulk data.
 * Returns how many. */
static int64_t convert_directly(ge_type to, void *target, ge_type from, const void *source,
                                int64_t count) {
    int64_t done = 0;
    DIRECTLY(GE_FLOAT32, float, GE_FLOAT32, float, x)
    DIRECTLY(GE_FLOAT32, float, GE_FLOAT16, uint16_t, ge_float16_to_float(x))
    DIRECTLY(GE_FLOAT16, uint16_t, GE_FLOAT32, float, ge_float16_from_float(x))
    DIRECTLY(GE_FLOAT32, float, GE_BFLOAT16, uint16_t, ge_bfloat16_to_float(x))
    DIRECTLY(GE_BFLOAT16, uint16_t, GE_FLOAT32, float, ge_bfloat16_from_float(x))
    DIRECTLY(GE_FLOAT32, float, GE_UINT8, uint8_t, x)
    DIRECTLY(GE_FLOAT32, float, GE_BOOL, uint8_t, x != 0)
    DIRECTLY(GE_FLOAT32, float, GE_INT32, int32_t, x)
    DIRECTLY(GE_FLOAT64, double, GE_FLOAT32, float, x)
    DIRECTLY(GE_FLOAT32, float, GE_FLOAT64, double, x)
    DIRECTLY(GE_INT32, int32_t, GE_UINT8, uint8_t, x)
    DIRECTLY(GE_UINT8, uint8_t, GE_INT32, int32_t, x)
    DIRECTLY(GE_INT32, int32_t, GE_INT8, int8_t, x)
    DIRECTLY(GE_INT8, uint8_t, GE_INT32, int32_t, x)
    DIRECTLY(GE_INT64, int64_t, GE_INT32, int32_t, x)
    DIRECTLY(GE_INT32, uint32_t, GE_INT64, int64_t, x)
    DIRECTLY(GE_FLOAT64, double, GE_FLOAT64, double, x)
    DIRECTLY(GE_BOOL, uint8_t, GE_FLOAT32, float, x != 0)
    DIRECTLY(GE_BOOL, uint8_t, GE_INT32, int32_t, x != 0)
    DIRECTLY(GE_BOOL, uint8_t, GE_INT64, int64_t, ((uint32_t)x | (uint32_t)(x >> 32)) != 0)
    if (from == GE_FLOAT32 && (to == GE_UINT8 || to == GE_INT32) && fit_int32(source, count)) {
        DIRECTLY(GE_UINT8, uint8_t, GE_FLOAT32, float, (int32_t)x)
        DIRECTLY(GE_INT32, int32_t, GE_FLOAT32, float, x)
    }
    return done;
}
/* NOLINTEND(bugprone-macro-parentheses,bugprone-signed-char-misuse,bugprone-branch-clone) */

void ops_convert(ge_type to, void *target, int64_t target_step, ge_type from, const void *source,
                 int64_t source_step, int64_t count) {
    block wide;
    bool is_dense = count >= LANES && target_step == 1 && source_step == 1;
    int64_t done = is_dense ? convert_directly(to, target, from, source, count) : 0;
    for (; done < count; done += BLOCK) {
        int64_t length = ge_min(count - done, BLOCK);
        const char *in = (const char *)source + done * source_step * (int64_t)ge_type_size(from);
        char *out = (char *)target + done * target_step * (int64_t)ge_type_size(to);
        widen(&wide, from, in, source_step, length);
        if (ge_type_is_float(from)) {
            narrow_reals(to, out, target_step, &wide, length);
        } else {
            narrow_integers(to, out, target_step, &wide, length, from == GE_UINT64);
        }
    }
}

void ops_convert_all(const ge_call *call, ge_type to, void *target, int64_t target_step,
                     ge_type from, const void *source, int64_t source_step, int64_t count) {
    GE_FOR_CHUNKS(call, first, end, count, GE_POLL_INTERVAL) {
        ops_convert(to, (char *)target + first * target_step * (int64_t)ge_type_size(to),
                    target_step, from,
                    (const char *)source + first * source_step * (int64_t)ge_type_size(from),
                    source_step, end - first);
    }
}

double ops_load(const ge_tensor *tensor, int64_t index) {
    if (tensor->type == GE_FLOAT32) {
        return ((const float *)tensor->data)[index];
    }
    if (tensor->type == GE_FLOAT64) {
        return ((const double *)tensor->data)[index];
    }
    double value = 0;
    ops_convert(GE_FLOAT64, &value, 1, tensor->type, ops_at(tensor, index), 1, 1);
    return value;
}

int64_t ops_load_int(const ge_tensor *tensor, int64_t index) {
    if (tensor->type == GE_INT64) {
        return ((const int64_t *)tensor->data)[index];
    }
    if (tensor->type == GE_INT32) {
        return ((const int32_t *)tensor->data)[index];
    }
    int64_t value = 0;
    ops_convert(GE_INT64, &value, 1, tensor->type, ops_at(tensor, index), 1, 1);
    return value;
}

void ops_store(const ge_tensor *tensor, int64_t index, double value) {
    if (tensor->type == GE_FLOAT32) {
        ((float *)tensor->data)[index] = (float)value;
    } else {
        ops_convert(tensor->type, ops_at(tensor, index), 1, GE_FLOAT64, &value, 1, 1);
    }
}

void ops_store_int(const ge_tensor *tensor, int64_t index, int64_t value) {
    if (tensor->type == GE_INT64) {
        ((int64_t *)tensor->data)[index] = value;
    } else {
        ops_convert(tensor->type, ops_at(tensor, index), 1, GE_INT64, &value, 1, 1);
    }
}

void ops_type_limit(ge_type type, bool highest, void *element) {
    ge_tensor tensor = {.data = element, .type = type};
    if (ge_type_is_float(type)) {
        ops_store(&tensor, 0, highest ? INFINITY : -INFINITY);
    } else if (ge_type_is_signed(type)) {
        int64_t most = INT64_MAX >> (64 - 8 * ge_type_size(type));
        ops_store_int(&tensor, 0, highest ? most : ~most);
    } else {
        ops_store_int(&tensor, 0, highest ? -1 : 0);
    }
}

size_t ops_double_bytes(int64_t count) {
    const uint64_t most = SIZE_MAX >> 12;
    return (size_t)((uint64_t)count < most ? (uint64_t)count : most) * sizeof(double);
}

void ops_load_n(const ge_call *call, const ge_tensor *tensor, int64_t first, int64_t step,
                int64_t count, double *values) {
    if (count > 0 && tensor) {
        ops_convert_all(call, GE_FLOAT64, values, 1, tensor->type, ops_at(tensor, first), step,
                        count);
    } else {
        ops_clear(call, values, count * (int64_t)sizeof *values);
    }
}

void ops_store_n(const ge_call *call, const ge_tensor *tensor, int64_t first, int64_t step,
                 int64_t count, const double *values) {
    if (count > 0 && tensor) {
        ops_convert_all(call, tensor->type, ops_at(tensor, first), step, GE_FLOAT64, values, 1,
                        count);
    }
}

double ops_load_or(const ge_tensor *tensor, int64_t index, double absent) {
    return tensor ? ops_load(tensor, ge_tensor_count(tensor) == 1 ? 0 : index) : absent;
}

ops_interval ops_type_range(ge_type type) {
    if (ge_type_is_float(type)) {
        ge_float_format format = ge_narrow_format(type);
        double largest = ge_narrow_to_float(type, format.largest);
        return (ops_interval){format.sign ? -largest : LEAST_POWER, largest};
    }
    double half = (double)(UINT64_C(1) << (ge_type_describe(type)->bits - 1));
    double lowest = ge_type_is_signed(type) ? -half : 0;
    return (ops_interval){lowest, type == GE_BOOL ? 1 : lowest + 2 * half - 1};
}

double ops_round_saturate(ge_type type, double value, double zero_point) {
    ops_interval range = ops_type_range(type);
    return ge_type_is_float(type) ? ops_saturate(range, value + zero_point)
                                  : ops_round_into(range, value, zero_point);
}
