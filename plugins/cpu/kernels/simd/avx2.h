/* The vector layer on AVX2 with FMA; vector.h describes it. */
#ifndef CPU_KERNELS_SIMD_AVX2_H
#define CPU_KERNELS_SIMD_AVX2_H

#include <immintrin.h>

#define CPU_GROUP(name) cpu_##name##_avx2
#define VEC_LANES 8
#define VEC_REGISTERS 16

typedef __m256 vec;
typedef __m256d vec_double;
typedef __m256 vec_mask;
typedef __m256i vec_tail;

VEC_INLINE vec vec_set(float x) {
    return _mm256_set1_ps(x);
}
VEC_INLINE vec vec_load(const float *p) {
    return _mm256_loadu_ps(p);
}
VEC_INLINE void vec_store(float *p, vec v) {
    _mm256_storeu_ps(p, v);
}
VEC_INLINE vec_tail vec_tail_of(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}
VEC_INLINE vec vec_load_tail(const float *p, vec_tail tail) {
    return _mm256_maskload_ps(p, tail);
}
VEC_INLINE void vec_store_tail(float *p, vec v, vec_tail tail) {
    /* A masked store is very slow on AMD cores, so a whole vector avoids it. */
    if (_mm256_movemask_ps((vec)tail) == 0xff) {
        _mm256_storeu_ps(p, v);
    } else {
        _mm256_maskstore_ps(p, tail, v);
    }
}
VEC_INLINE vec vec_fma(vec a, vec b, vec c) {
    return _mm256_fmadd_ps(a, b, c);
}
VEC_INLINE vec vec_fnma(vec a, vec b, vec c) {
    return _mm256_fnmadd_ps(a, b, c);
}
VEC_INLINE vec_mask vec_less(vec a, vec b) {
    return _mm256_cmp_ps(a, b, _CMP_LT_OQ);
}
VEC_INLINE vec_mask vec_equal(vec a, vec b) {
    return _mm256_cmp_ps(a, b, _CMP_EQ_OQ);
}
VEC_INLINE vec vec_select(vec_mask mask, vec if_true, vec if_false) {
    return _mm256_blendv_ps(if_false, if_true, mask);
}
VEC_INLINE vec vec_at_least(vec x, vec low) {
    /* With a NaN in either, the instruction gives its second operand. */
    return _mm256_max_ps(low, x);
}
VEC_INLINE vec vec_at_most(vec x, vec high) {
    return _mm256_min_ps(high, x);
}
VEC_INLINE vec vec_min(vec a, vec b) {
    return _mm256_or_ps(_mm256_min_ps(a, b), _mm256_cmp_ps(a, a, _CMP_UNORD_Q));
}
VEC_INLINE vec vec_max(vec a, vec b) {
    return _mm256_or_ps(_mm256_max_ps(a, b), _mm256_cmp_ps(a, a, _CMP_UNORD_Q));
}
VEC_INLINE vec vec_sqrt(vec x) {
    return _mm256_sqrt_ps(x);
}
VEC_INLINE vec vec_round(vec x) {
    return _mm256_round_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}
VEC_INLINE unsigned vec_nonzero_bits(vec x) {
    return (unsigned)_mm256_movemask_ps(_mm256_cmp_ps(x, _mm256_setzero_ps(), _CMP_NEQ_UQ));
}
VEC_INLINE float vec_sum(vec x) {
    __m128 half = _mm256_castps256_ps128(x) + _mm256_extractf128_ps(x, 1);
    half += _mm_movehl_ps(half, half);
    return half[0] + half[1];
}
VEC_INLINE void vec_zip(vec a, vec b, vec *low, vec *high) {
    vec even = _mm256_unpacklo_ps(a, b), odd = _mm256_unpackhi_ps(a, b);
    *low = _mm256_permute2f128_ps(even, odd, 0x20);
    *high = _mm256_permute2f128_ps(even, odd, 0x31);
}
VEC_INLINE vec vec_load_halves(const uint16_t *p) {
    return _mm256_cvtph_ps(_mm_loadu_si128((const __m128i *)p));
}
VEC_INLINE void vec_store_halves(uint16_t *p, vec v) {
    _mm_storeu_si128((__m128i *)p, _mm256_cvtps_ph(v, _MM_FROUND_TO_NEAREST_INT));
}
VEC_INLINE vec vec_evens(vec a, vec b) {
    return (vec)_mm256_permute4x64_pd((vec_double)_mm256_shuffle_ps(a, b, 0x88), 0xd8);
}
VEC_INLINE vec_double vec_fma_doubles(vec_double a, vec_double b, vec_double c) {
    return _mm256_fmadd_pd(a, b, c);
}
/* These two cross the halves of a vector once, where zips would three times. */
VEC_INLINE vec_four vec_sum_four(const vec four[4]) {
    vec pairs[] = {_mm256_unpacklo_ps(four[0], four[1]) + _mm256_unpackhi_ps(four[0], four[1]),
                   _mm256_unpacklo_ps(four[2], four[3]) + _mm256_unpackhi_ps(four[2], four[3])};
    vec sums =
        _mm256_shuffle_ps(pairs[0], pairs[1], 0x44) + _mm256_shuffle_ps(pairs[0], pairs[1], 0xee);
    return _mm256_castps256_ps128(sums) + _mm256_extractf128_ps(sums, 1);
}
VEC_INLINE void vec_transpose(vec rows[VEC_LANES]) {
    vec quads[VEC_LANES];
    UNROLL for (int i = 0; i < VEC_LANES; i += 4) {
        vec pairs[] = {_mm256_unpacklo_ps(rows[i], rows[i + 1]),
                       _mm256_unpackhi_ps(rows[i], rows[i + 1]),
                       _mm256_unpacklo_ps(rows[i + 2], rows[i + 3]),
                       _mm256_unpackhi_ps(rows[i + 2], rows[i + 3])};
        UNROLL for (int k = 0; k < 2; k++) {
            quads[i + 2 * k] = _mm256_shuffle_ps(pairs[k], pairs[k + 2], 0x44);
            quads[i + 2 * k + 1] = _mm256_shuffle_ps(pairs[k], pairs[k + 2], 0xee);
        }
    }
    UNROLL for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_insertf128_ps(quads[i], _mm256_castps256_ps128(quads[i + 4]), 1);
        rows[i + 4] = _mm256_permute2f128_ps(quads[i], quads[i + 4], 0x31);
    }
}

#endif
