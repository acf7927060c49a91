/* AVX-512's intrinsics on SIMDe, so that a machine with only AVX2 can check that path's numbers.
 *
 * With --enable-avx512-emulation the build passes it to -include. It supplies what SIMDe lacks, and
 * replaces what SIMDe does inexactly: a masked access touches only its own lanes, and a fused
 * multiply-add rounds once. */
#ifndef CPU_TESTS_EMULATE_AVX512_H
#define CPU_TESTS_EMULATE_AVX512_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <immintrin.h>
#include <simde/x86/avx512.h>

#include "emulate_matrix.h"

#include <math.h>
#include <string.h>

/* Not inlined, which keeps unrolled kernels quick to compile. */
#define EMULATED static __attribute__((noinline, unused))

EMULATED void emulated_copy(void *to, const void *from, uint64_t mask, size_t lane_size) {
    for (size_t at = 0; mask; mask >>= 1, at += lane_size) {
        if (mask & 1) {
            memcpy((char *)to + at, (const char *)from + at, lane_size);
        }
    }
}

#define EMULATED_LOAD(type, mask, address, lane_size)                                              \
    __extension__({                                                                                \
        type loaded = {0};                                                                         \
        emulated_copy(&loaded, address, mask, lane_size);                                          \
        loaded;                                                                                    \
    })
#define EMULATED_STORE(type, address, mask, value, lane_size)                                      \
    emulated_copy(address, (type[]){value}, mask, lane_size)

EMULATED __m512 emulated_fma(__m512 a, __m512 b, __m512 c) {
    for (int i = 0; i < 16; i++) {
        c[i] = __builtin_fmaf(a[i], b[i], c[i]);
    }
    return c;
}

EMULATED __m512 emulated_scale(__m512 x, __m512 power) {
    for (int i = 0; i < 16; i++) {
        x[i] = (float)(x[i] * exp2(floor((double)power[i])));
    }
    return x;
}

EMULATED float emulated_sum(__m512 x) {
    for (int width = 8; width > 0; width /= 2) {
        for (int i = 0; i < width; i++) {
            x[i] += x[i + width];
        }
    }
    return x[0];
}

EMULATED __m512i emulated_widen(const void *bytes, size_t lane_size) {
    __m512i wide = {0};
    for (size_t i = 0; i < sizeof wide / lane_size; i++) {
        ((char *)&wide)[i * lane_size] = ((const char *)bytes)[i];
    }
    return wide;
}

EMULATED __m512i emulated_round(__m512 x) {
    __m256 halves[2];
    __m512i whole;
    memcpy(halves, &x, sizeof x);
    memcpy(&whole, (__m256i[]){_mm256_cvtps_epi32(halves[0]), _mm256_cvtps_epi32(halves[1])},
           sizeof whole);
    return whole;
}

#undef _mm512_cvtepu8_epi16
#define _mm512_cvtepu8_epi16(x) emulated_widen((__m256i[]){x}, 2)
#undef _mm512_cvtepu8_epi32
#define _mm512_cvtepu8_epi32(x) emulated_widen((__m128i[]){x}, 4)
#undef _mm512_cvtps_epi32
#define _mm512_cvtps_epi32(x) emulated_round(x)
#undef _mm512_maskz_loadu_epi8
#define _mm512_maskz_loadu_epi8(mask, address) EMULATED_LOAD(__m512i, mask, address, 1)
#undef _mm512_mask_storeu_epi8
#define _mm512_mask_storeu_epi8(address, mask, value)                                              \
    EMULATED_STORE(__m512i, address, mask, value, 1)
#undef _mm512_madd_epi16
#define _mm512_madd_epi16(a, b) simde_mm512_madd_epi16(a, b)
#undef _mm512_maskz_loadu_ps
#define _mm512_maskz_loadu_ps(mask, address) EMULATED_LOAD(__m512, mask, address, 4)
#undef _mm512_mask_storeu_ps
#define _mm512_mask_storeu_ps(address, mask, value) EMULATED_STORE(__m512, address, mask, value, 4)
#undef _mm512_fmadd_ps
#define _mm512_fmadd_ps(a, b, c) emulated_fma(a, b, c)
#undef _mm512_fnmadd_ps
#define _mm512_fnmadd_ps(a, b, c) emulated_fma(-(a), b, c)
#undef _mm512_scalef_ps
#define _mm512_scalef_ps(x, power) emulated_scale(x, power)
#undef _mm512_reduce_add_ps
#define _mm512_reduce_add_ps(x) emulated_sum(x)

#endif
