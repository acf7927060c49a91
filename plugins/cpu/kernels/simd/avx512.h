/* The vector layer on AVX-512; vector.h describes it. */
#ifndef CPU_KERNELS_SIMD_AVX512_H
#define CPU_KERNELS_SIMD_AVX512_H

#include <immintrin.h>

#define CPU_GROUP(name) cpu_##name##_avx512
#define VEC_LANES 16
#define VEC_REGISTERS 32

typedef __m512 vec;
typedef __m512d vec_double;
typedef __mmask16 vec_mask;
typedef __mmask16 vec_tail;

VEC_INLINE vec vec_set(float x) {
    return _mm512_set1_ps(x);
}
VEC_INLINE vec vec_load(const float *p) {
    return _mm512_loadu_ps(p);
}
VEC_INLINE void vec_store(float *p, vec v) {
    _mm512_storeu_ps(p, v);
}
VEC_INLINE vec_tail vec_tail_of(int count) {
    return (vec_tail)((1U << count) - 1);
}
VEC_INLINE vec vec_load_tail(const float *p, vec_tail tail) {
    return _mm512_maskz_loadu_ps(tail, p);
}
VEC_INLINE void vec_store_tail(float *p, vec v, vec_tail tail) {
    _mm512_mask_storeu_ps(p, tail, v);
}
VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return _mm512_fmadd_ps(a, b, c);
}
VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
    return _mm512_fnmadd_ps(a, b, c);
}
VEC_INLINE vec_mask vec_less(vec a, vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_LT_OQ);
}
VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    return _mm512_cmp_ps_mask(a, b, _CMP_EQ_OQ);
}
VEC_INLINE vec vec_select(vec_mask mask, vec if_true, vec if_false) {
    return _mm512_mask_blend_ps(mask, if_false, if_true);
}
VEC_INLINE vec vec_at_least(vec x, vec low) {
    /* With a NaN in either, the instruction gives its second operand. */
    return _mm512_max_ps(low, x);
}
VEC_INLINE vec vec_at_most(vec x, vec high) {
    return _mm512_min_ps(high, x);
}
VEC_INLINE vec vec_min(vec a, vec b) {
    return _mm512_mask_min_ps(a, vec_equal(a, a), a, b);
}
VEC_INLINE vec vec_max(vec a, vec b) {
    return _mm512_mask_max_ps(a, vec_equal(a, a), a, b);
}
VEC_INLINE vec vec_sqrt(vec x) {
    return _mm512_sqrt_ps(x);
}
VEC_INLINE vec vec_round(vec x) {
    return _mm512_roundscale_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
VEC_INLINE unsigned vec_nonzero_bits(vec x) {
    return _mm512_cmp_ps_mask(x, _mm512_setzero_ps(), _CMP_NEQ_UQ);
}
VEC_INLINE float vec_sum(vec x) {
    return _mm512_reduce_add_ps(x);
}
VEC_INLINE void vec_zip(vec a, vec b, vec *low, vec *high) {
    __m512i first = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    *low = _mm512_permutex2var_ps(a, first, b);
    *high = _mm512_permutex2var_ps(a, _mm512_add_epi32(first, _mm512_set1_epi32(8)), b);
}
VEC_INLINE vec vec_evens(vec a, vec b) {
    return _mm512_permutex2var_ps(
        a, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), b);
}
VEC_INLINE vec_double vec_fma_doubles(vec_double a, vec_double b, vec_double c) {
    return _mm512_fmadd_pd(a, b, c);
}

#endif
