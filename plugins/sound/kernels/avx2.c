/* The kernels for AVX2. They serve AVX-512 too: 16 frames would overflow the first-level cache. */
#include "kernels.h"

#ifdef __x86_64__
#include <gengine/kit/cpu.h>
#include <immintrin.h>

#define TABLE sound_avx2_kernels
#define NAME "sound.avx2"
#define TARGET GE_TARGET_AVX2
#define LANES 8

typedef __m256 vector;

TARGET static inline vector load_quads(const float *const *rows, int64_t index) {
    vector low = _mm256_castps128_ps256(_mm_loadu_ps(rows[0] + index));
    return _mm256_insertf128_ps(low, _mm_loadu_ps(rows[4] + index), 1);
}

TARGET static inline void store_quads(float *const *rows, int64_t index, vector quads) {
    _mm_storeu_ps(rows[0] + index, _mm256_castps256_ps128(quads));
    _mm_storeu_ps(rows[4] + index, _mm256_extractf128_ps(quads, 1));
}

TARGET static inline __m256i broadcast_pair(const int16_t *two) {
    int32_t both;
    memcpy(&both, two, sizeof both);
    return _mm256_set1_epi32(both);
}

#define zip_low _mm256_unpacklo_ps
#define zip_high _mm256_unpackhi_ps
#define square_root _mm256_sqrt_ps
#define scale_pairs(x, factor) (pairs) _mm256_mulhrs_epi16((__m256i)(x), _mm256_set1_epi16(factor))
#define weigh_pairs(x, weights) (integers) _mm256_madd_epi16((__m256i)(x), broadcast_pair(weights))

#include "table.h"
#endif
