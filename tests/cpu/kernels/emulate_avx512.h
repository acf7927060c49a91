/* AVX-512's intrinsics on SIMDe, so that a machine with only AVX2 can check that path's numbers.
 *
 * A build with -DCPU_EMULATE_AVX512 includes it in place of immintrin.h. It supplies what SIMDe
 * lacks, and replaces what SIMDe does inexactly: a masked access touches only its own lanes, and a
 * fused multiply-add rounds once. */
#ifndef CPU_TESTS_EMULATE_AVX512_H
#define CPU_TESTS_EMULATE_AVX512_H

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <immintrin.h>
#include <simde/x86/avx512.h>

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
