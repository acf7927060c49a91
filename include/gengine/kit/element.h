/* Reads elements of any type, and converts the narrow floats. */
#ifndef GENGINE_KIT_ELEMENT_H
#define GENGINE_KIT_ELEMENT_H

#include "base.h"
#include "float16.h"

/* ---- bfloat16 and the floats of 8, 6 and 4 bits, in portable C ---- */

static inline float ge_bfloat16_to_float(uint16_t bits) {
    return (ge_float_bits){(uint32_t)bits << 16}.real;
}

/* Rounds to nearest, with ties to even. */
static inline uint16_t ge_bfloat16_from_float(float value) {
    uint32_t bits = (ge_float_bits){.real = value}.bits;
    bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return (uint16_t)((is_nan ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

typedef struct ge_float_format {
    uint16_t sign;     /* its bit; 0 if there is none */
    uint16_t largest;  /* the code of the largest finite value */
    uint16_t infinity; /* 0 if there is none */
    uint16_t nan; /* the sign bit where that stands for NaN and not for -0; 0 if there is none */
    uint8_t fraction_bits, bias;
} ge_float_format;

/* Of a narrow float type. */
static inline ge_float_format ge_narrow_format(ge_type type) {
    static const ge_float_format formats[GE_TYPE_LIMIT - GE_BFLOAT16] = {
        {0x8000, 0x7f7f, 0x7f80, 0x7fc0, 7, 127},
        [GE_FLOAT8_E4M3FN - GE_BFLOAT16] = {0x80, 0x7e, 0, 0x7f, 3, 7},
        [GE_FLOAT8_E4M3FNUZ - GE_BFLOAT16] = {0x80, 0x7f, 0, 0x80, 3, 8},
        [GE_FLOAT8_E5M2 - GE_BFLOAT16] = {0x80, 0x7b, 0x7c, 0x7e, 2, 15},
        [GE_FLOAT8_E5M2FNUZ - GE_BFLOAT16] = {0x80, 0x7f, 0, 0x80, 2, 16},
        [GE_FLOAT4_E2M1FN - GE_BFLOAT16] = {0x08, 0x07, 0, 0, 1, 1},
        [GE_FLOAT8_E8M0FNU - GE_BFLOAT16] = {0, 0xfe, 0, 0xff, 0, 127},
        [GE_FLOAT6_E2M3FN - GE_BFLOAT16] = {0x20, 0x1f, 0, 0, 3, 1},
        [GE_FLOAT6_E3M2FN - GE_BFLOAT16] = {0x20, 0x1f, 0, 0, 2, 3}};
    return formats[type - GE_BFLOAT16];
}

/* The value of a narrow float's bits, which is exact. */
GE_OUT_OF_LINE float ge_narrow_to_float(ge_type type, uint16_t bits) {
    ge_float_format format = ge_narrow_format(type);
    if (!format.sign) { /* a power of two, with no zero and no subnormals */
        return bits == format.nan ? NAN : ldexpf(1, bits - format.bias);
    }
    int code = bits & (format.sign - 1), field = code >> format.fraction_bits;
    int normal = field > 0 ? field : 1;
    float magnitude = ldexpf((float)(code - ((normal - 1) << format.fraction_bits)),
                             normal - format.bias - format.fraction_bits);
    if (code > format.largest || (format.nan == format.sign && bits == format.nan)) {
        magnitude = code == format.infinity && code > 0 ? INFINITY : NAN;
    }
    return bits & format.sign ? -magnitude : magnitude;
}

/* Rounds to nearest, with ties to even; a power of two takes the larger at a tie. What is too
 * large, an infinity too, becomes the largest value with `saturate` or if the type has no NaN, and
 * else an infinity or NaN. In a type without NaN, NaN becomes -0. */
GE_OUT_OF_LINE uint16_t ge_narrow_from_double(ge_type type, double value, bool saturate) {
    ge_float_format format = ge_narrow_format(type);
    uint16_t sign = signbit(value) ? format.sign : 0;
    if (isnan(value) || (!format.sign && value <= 0 && !(saturate && value == 0))) {
        return format.nan ? format.nan | sign : format.sign;
    }
    int field = value == 0 ? 0 : isinf(value) ? 2048 : ilogb(value) + format.bias;
    int least = format.sign ? 1 : 0;
    field = field > least ? field : least;
    double steps = nearbyint(ldexp(fabs(value), format.bias + format.fraction_bits - field));
    double code = fmax((field - 1) * (1 << format.fraction_bits) + steps, 0);
    if (code > format.largest) {
        bool is_finite = saturate || !format.nan;
        return sign | (is_finite ? format.largest : format.infinity ? format.infinity : format.nan);
    }
    return code == 0 && format.nan == format.sign ? 0 : sign | (uint16_t)code;
}

/* ---- Loading ---- */

/* The bits of an element, which need not be aligned, on a little-endian CPU. Each copy has a
 * constant size, so that it compiles to one load. */
static inline uint64_t ge_load_bits(ge_type type, const void *element) {
    size_t size = ge_type_size(type);
    uint64_t bits = 0;
    if (size == 8) {
        memcpy(&bits, element, 8);
    } else if (size == 4) {
        memcpy(&bits, element, 4);
    } else if (size == 2) {
        memcpy(&bits, element, 2);
    } else if (size == 1) {
        memcpy(&bits, element, 1);
    }
    return bits;
}

/* An integer or a bool. A uint64 keeps its bits. */
static inline int64_t ge_load_integer(ge_type type, const void *element) {
    uint64_t sign = ge_type_is_signed(type) ? UINT64_C(1) << (8 * ge_type_size(type) - 1) : 0;
    return (int64_t)((ge_load_bits(type, element) ^ sign) - sign);
}

/* An element of a float type. */
static inline double ge_load_float(ge_type type, const void *element) {
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = {ge_load_bits(type, element)};
    if (type == GE_FLOAT16) {
        return ge_float16_to_float((uint16_t)value.bits);
    }
    if (ge_type_is_narrow(type)) {
        return ge_narrow_to_float(type, (uint16_t)value.bits);
    }
    return type == GE_FLOAT32 ? value.narrow : value.wide;
}

#endif
