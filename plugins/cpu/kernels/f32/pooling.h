/* How a window's taps are combined, in either layout. */
#ifndef CPU_KERNELS_F32_POOLING_H
#define CPU_KERNELS_F32_POOLING_H

#include "kernels/simd/vector.h"

#include <float.h>

VEC_INLINE vec combine(cpu_layer_kind kind, vec sum, vec x, vec weight) {
    return kind == CPU_MAXIMUM ? vec_max(x, sum) : vec_fma(x, weight, sum);
}

/* A mean weighs its terms by a power of two, at most half of its factor. That rounds nothing, and
 * keeps the sum from overflowing. */
VEC_INLINE vec term_weight(float factor) {
    return (vec)((vec_int)vec_set(factor / 2) & 0x7f800000);
}

/* The factor divided by its term_weight, which is from 2 to 4. */
VEC_INLINE vec rest_of(float factor) {
    return (vec)(((vec_int)vec_set(factor) & 0x007fffff) | 0x40000000);
}

/* Rounding must not make an infinity of a mean of the largest floats. */
VEC_INLINE vec scale_mean(vec sum, float factor) {
    vec mean = vec_clamp(sum * rest_of(factor), vec_set(-FLT_MAX), vec_set(FLT_MAX));
    return vec_select(vec_less(vec_abs(sum), vec_set(INFINITY)), mean, sum);
}

VEC_INLINE vec neutral(cpu_layer_kind kind) {
    return vec_set(kind == CPU_MAXIMUM ? -INFINITY : 0);
}

#endif
