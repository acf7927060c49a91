/* The vector operations of warp_tiles.h for AVX2. */
#include "unroll.h"
#include "warp.h"

#ifdef __x86_64__
#include <gengine/kit/cpu.h>
#include <immintrin.h>

#define TARGET GE_TARGET_AVX2
#define INLINE TARGET ALWAYS_INLINE
#define LANES 8
#define PICKS_QUICKLY true
#define WARP_TILES warp_tiles_avx2
#define FIRST_PIXELS ((vec_double){0, 1, 4, 5})
#define SECOND_PIXELS ((vec_double){2, 3, 6, 7})

typedef float vec __attribute__((vector_size(32)));
typedef uint32_t vec_bits __attribute__((vector_size(32)));
typedef double vec_double __attribute__((vector_size(32)));

INLINE vec vec_fma(vec a, vec b, vec c) {
    return _mm256_fmadd_ps(a, b, c);
}
INLINE vec_double double_fma(vec_double a, vec_double b, vec_double c) {
    return _mm256_fmadd_pd(a, b, c);
}
INLINE vec vec_clamp(vec x, vec low, vec high) {
    return _mm256_min_ps(_mm256_max_ps(x, low), high);
}
INLINE vec_double double_clamp(vec_double x, vec_double low, vec_double high) {
    return _mm256_min_pd(_mm256_max_pd(x, low), high);
}

INLINE void vec_unzip(vec_double a, vec_double b, vec_bits words[2]) {
    words[0] = (vec_bits)_mm256_shuffle_ps((vec)a, (vec)b, 0x88);
    words[1] = (vec_bits)_mm256_shuffle_ps((vec)a, (vec)b, 0xdd);
}

INLINE __m256i broadcast(const uint8_t *bytes) {
    int64_t value;
    memcpy(&value, bytes, sizeof value);
    return _mm256_set1_epi64x(value);
}

/* Broadcasts and blends beat the gather instruction on AMD's CPUs, and need no shuffle port. */
INLINE vec_double gather_half(const uint8_t *base, const uint32_t *offsets) {
    __m256i low =
        _mm256_blend_epi32(broadcast(base + offsets[0]), broadcast(base + offsets[1]), 0x0c);
    __m256i high =
        _mm256_blend_epi32(broadcast(base + offsets[4]), broadcast(base + offsets[5]), 0xc0);
    return (vec_double)_mm256_blend_epi32(low, high, 0xf0);
}

INLINE void vec_gather(const uint8_t *base, const uint32_t *offsets, vec_bits words[2]) {
    vec_unzip(gather_half(base, offsets), gather_half(base, offsets + 2), words);
}

INLINE vec vec_pick(const float *window, vec_bits indexes) {
    return _mm256_permutevar8x32_ps(_mm256_loadu_ps(window), (__m256i)indexes);
}

INLINE vec vec_load_bytes(const uint8_t *bytes) {
    return _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(_mm_loadu_si64(bytes)));
}

INLINE vec vec_byte(vec_bits words, int index) {
    vec_bits picks = (vec_bits){0, 4, 8, 12, 0, 4, 8, 12} + (0x80808000U + index);
    vec_bits bytes = index == 0   ? words & 0xff
                     : index == 3 ? words >> 24
                                  : (vec_bits)_mm256_shuffle_epi8((__m256i)words, (__m256i)picks);
    return _mm256_cvtepi32_ps((__m256i)bytes);
}

INLINE void store_halves(float *low, float *high, vec x) {
    _mm_storeu_ps(low, _mm256_castps256_ps128(x));
    _mm_storeu_ps(high, _mm256_extractf128_ps(x, 1));
}

/* Each channel is permuted so that its lanes stand where one of the three vectors needs them. */
INLINE void store_three(float *out, const vec planes[3]) {
    vec r = _mm256_permutevar8x32_ps(planes[0], _mm256_setr_epi32(0, 3, 6, 1, 4, 7, 2, 5));
    vec g = _mm256_permutevar8x32_ps(planes[1], _mm256_setr_epi32(5, 0, 3, 6, 1, 4, 7, 2));
    vec b = _mm256_permutevar8x32_ps(planes[2], _mm256_setr_epi32(2, 5, 0, 3, 6, 1, 4, 7));
    _mm256_storeu_ps(out, _mm256_blend_ps(_mm256_blend_ps(r, g, 0x92), b, 0x24));
    _mm256_storeu_ps(out + 8, _mm256_blend_ps(_mm256_blend_ps(r, g, 0x24), b, 0x49));
    _mm256_storeu_ps(out + 16, _mm256_blend_ps(_mm256_blend_ps(r, g, 0x49), b, 0x92));
}

INLINE void vec_store_pixels(float *out, int64_t step, const vec *planes, int channels) {
    if (channels == 3) {
        store_three(out, planes);
        return;
    }
    vec low = _mm256_unpacklo_ps(planes[0], planes[1]);
    vec high = _mm256_unpackhi_ps(planes[0], planes[1]);
    if (channels == 2) {
        store_halves(out, out + 8, low);
        store_halves(out + 4, out + 12, high);
        return;
    }
    vec other_low = _mm256_unpacklo_ps(planes[2], planes[3]);
    vec other_high = _mm256_unpackhi_ps(planes[2], planes[3]);
    store_halves(out, out + 4 * step, _mm256_shuffle_ps(low, other_low, 0x44));
    store_halves(out + step, out + 5 * step, _mm256_shuffle_ps(low, other_low, 0xee));
    store_halves(out + 2 * step, out + 6 * step, _mm256_shuffle_ps(high, other_high, 0x44));
    store_halves(out + 3 * step, out + 7 * step, _mm256_shuffle_ps(high, other_high, 0xee));
}

INLINE void vec_store_bytes(uint8_t *out, vec_bits words) {
    __m256i bytes = _mm256_shuffle_epi8((__m256i)words, _mm256_set1_epi32(0x0c080400));
    _mm_storeu_si64(
        out, _mm_unpacklo_epi32(_mm256_castsi256_si128(bytes), _mm256_extracti128_si256(bytes, 1)));
}

#include "warp_tiles.h"
#endif
