/* IEEE 754 half precision, in portable C. */
#ifndef GENGINE_KIT_FLOAT16_H
#define GENGINE_KIT_FLOAT16_H

#include <math.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

typedef union ge_float_bits {
    uint32_t bits;
    float real;
} ge_float_bits;

/* This and ge_float16_from_float only select between 32-bit values, so that a loop over them
 * vectorises. GCC needs -fno-trapping-math for that. */
static inline float ge_float16_to_float(uint16_t half) {
    uint32_t magnitude = half & 0x7fffU, sign = (half & 0x8000U) << 16;
    ge_float_bits subnormal = {.real = (float)(int32_t)magnitude * 0x1p-24F};
    uint32_t normal = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000U : 0x38000000U);
    return (ge_float_bits){(magnitude < 0x400 ? subnormal.bits : normal) | sign}.real;
}

/* Rounds to nearest, with ties to even. */
static inline uint16_t ge_float16_from_float(float value) {
    uint32_t bits = (ge_float_bits){.real = value}.bits;
    int32_t magnitude = (int32_t)(bits & 0x7fffffff);
    /* The last place of 0.5 is that of a subnormal half, so the addition does the rounding. */
    uint32_t subnormal = (ge_float_bits){.real = fabsf(value) + 0.5F}.bits & 0xffff;
    uint32_t normal = ((uint32_t)magnitude - 0x38000000U + 0xfff + (bits >> 13 & 1)) >> 13;
    uint32_t finite = magnitude < 0x38800000 ? subnormal : normal;
    uint32_t not_finite = magnitude > 0x7f800000 ? 0x7e00 : 0x7c00;
    uint32_t half = (magnitude < 0x47800000 ? finite : not_finite) | (bits >> 16 & 0x8000);
    return (uint16_t)half; /* narrowed last, which gives shorter vector code */
}

/* The same from a double, which would round twice by way of a float. */
static inline uint16_t ge_float16_from_double(double value) {
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    uint16_t sign = (uint16_t)(bits >> 48) & 0x8000;
    int exponent = (int)(bits >> 52 & 0x7ff) - 1023;
    uint64_t fraction = bits & ((UINT64_C(1) << 52) - 1);
    if (exponent > 15) {
        return sign | (exponent == 1024 && fraction ? 0x7e00 : 0x7c00);
    }
    if (exponent < -25) {
        return sign;
    }
    int shift = exponent < -14 ? 28 - exponent : 42;
    fraction |= UINT64_C(1) << 52;
    fraction += (UINT64_C(1) << (shift - 1)) - 1 + (fraction >> shift & 1);
    /* The leading 1 adds one to the exponent field, and a carry from rounding another. */
    uint64_t field = exponent < -14 ? 0 : (uint64_t)(exponent + 14) << 10;
    return sign | (uint16_t)(field + (fraction >> shift));
}

/* Widens float16 or bfloat16 elements, which need not be aligned. */
static inline void ge_widen_halves(bool is_bfloat16, int64_t count, const void *halves,
                                   float *floats) {
    for (int64_t i = 0; i < count; i++) {
        uint16_t half;
        memcpy(&half, (const char *)halves + 2 * i, sizeof half);
        floats[i] =
            is_bfloat16 ? (ge_float_bits){(uint32_t)half << 16}.real : ge_float16_to_float(half);
    }
}

#endif
