/* IEEE 754 half precision, in portable C. */
#ifndef GENGINE_KIT_FLOAT16_H
#define GENGINE_KIT_FLOAT16_H

#include <stdint.h>
#include <string.h>

static inline float ge_float16_to_float(uint16_t half) {
    uint32_t magnitude = half & 0x7fffU;
    uint32_t bits = (magnitude << 13) + (magnitude >= 0x7c00 ? 0x70000000U : 0x38000000U);
    float value = (float)magnitude * 0x1p-24F;
    if (magnitude >= 0x400) {
        memcpy(&value, &bits, sizeof value);
    }
    return half & 0x8000 ? -value : value;
}

/* Rounds once, to nearest with ties to even. */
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

#endif
