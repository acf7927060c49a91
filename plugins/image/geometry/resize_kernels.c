/* The vector kernels of image.Resize: in the compiler's own vectors for any CPU, and for AVX2. */
#include "resize.h"

#include "unroll.h"

#include <gengine/kit/cpu.h>

/* Counts the blocks of `length` elements. The last overlaps the one before, to end with them. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_BLOCKS(i, length, block)                                                               \
    for (int64_t i = 0; i < (length);                                                              \
         i = i + (block) == (length) ? (length) : ge_min(i + (block), (length) - (block)))
/* NOLINTEND(bugprone-macro-parentheses) */

typedef uint8_t byte_vector __attribute__((vector_size(16)));
typedef uint32_t word_vector __attribute__((vector_size(16)));
typedef int32_t int_vector __attribute__((vector_size(16)));
typedef float float_vector __attribute__((vector_size(16)));

/* ---- Transposition ---- */

/* Interleaves the first or the second halves of two vectors, in elements of 1 or 4 bytes. */
ALWAYS_INLINE byte_vector zip(byte_vector a, byte_vector b, int size, bool second) {
    if (size == 1) {
        return second ? SHUFFLE(byte_vector, a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14,
                                30, 15, 31)
                      : SHUFFLE(byte_vector, a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22,
                                7, 23);
    }
    word_vector x = (word_vector)a, y = (word_vector)b;
    return (byte_vector)(second ? SHUFFLE(word_vector, x, y, 2, 6, 3, 7)
                                : SHUFFLE(word_vector, x, y, 0, 4, 1, 5));
}

/* A square whose rows are vectors. The strides count bytes. */
ALWAYS_INLINE void transpose_square(const char *in, int64_t in_stride, char *out,
                                    int64_t out_stride, int size) {
    const int side = 16 / size, rounds = size == 1 ? 4 : 2;
    byte_vector rows[16], zipped[16];
    UNROLL for (int i = 0; i < side; i++) {
        memcpy(&rows[i], in + i * in_stride, sizeof *rows);
    }
    UNROLL for (int round = 0; round < rounds; round++) {
        UNROLL for (int i = 0; i < side; i++) {
            zipped[i] = zip(rows[i / 2], rows[i / 2 + side / 2], size, i % 2);
        }
        UNROLL for (int i = 0; i < side; i++) {
            rows[i] = zipped[i];
        }
    }
    UNROLL for (int i = 0; i < side; i++) {
        memcpy(out + i * out_stride, &rows[i], sizeof *rows);
    }
}

ALWAYS_INLINE void transpose(int64_t rows, int64_t columns, const char *in, int64_t in_stride,
                             char *out, int64_t out_stride, int size) {
    const int side = 16 / size;
    if (rows < side || columns < side) {
        for (int64_t y = 0; y < rows; y++) {
            for (int64_t x = 0; x < columns; x++) {
                memcpy(out + (x * out_stride + y) * size, in + (y * in_stride + x) * size, size);
            }
        }
        return;
    }
    FOR_BLOCKS(y, rows, side) {
        FOR_BLOCKS(x, columns, side) {
            transpose_square(in + (y * in_stride + x) * size, in_stride * size,
                             out + (x * out_stride + y) * size, out_stride * size, size);
        }
    }
}

static void transpose_bytes(int64_t rows, int64_t columns, const void *in, int64_t in_stride,
                            void *out, int64_t out_stride) {
    transpose(rows, columns, in, in_stride, out, out_stride, 1);
}

static void transpose_floats(int64_t rows, int64_t columns, const void *in, int64_t in_stride,
                             void *out, int64_t out_stride) {
    transpose(rows, columns, in, in_stride, out, out_stride, sizeof(float));
}

/* ---- Sums for any CPU ---- */

/* Each of four vectors of sums takes one byte of every word, so no lane has to move. */
static void sum_bytes(const void *lines, int64_t length, const resize_weight *weights, int64_t taps,
                      void *out) {
    FOR_BLOCKS(i, length, 16) {
        word_vector sums[4] = {0}, words, result = {0};
        for (int64_t k = 0; k < taps; k++) {
            memcpy(&words, (const uint8_t *)lines + k * length + i, sizeof words);
            UNROLL for (int byte = 0; byte < 4; byte++) {
                sums[byte] += (words >> 8 * byte & 0xff) * (uint32_t)weights[k].fixed;
            }
        }
        UNROLL for (int byte = 0; byte < 4; byte++) {
            int_vector sum =
                (int_vector)(sums[byte] + (1 << (RESIZE_PRECISION - 1))) >> RESIZE_PRECISION;
            result |= (word_vector)(((sum & (sum > 0)) | (sum > 0xff)) & 0xff) << 8 * byte;
        }
        memcpy((uint8_t *)out + i, &result, sizeof result);
    }
}

static void sum_floats(const void *lines, int64_t length, const resize_weight *weights,
                       int64_t taps, void *out) {
    FOR_BLOCKS(i, length, RESIZE_BLOCK) {
        float_vector sums[RESIZE_BLOCK / 4] = {0}, values;
        for (int64_t k = 0; k < taps; k++) {
            UNROLL for (int v = 0; v < RESIZE_BLOCK / 4; v++) {
                memcpy(&values, (const float *)lines + k * length + i + 4 * v, sizeof values);
                sums[v] += values * weights[k].real;
            }
        }
        UNROLL for (int v = 0; v < RESIZE_BLOCK / 4; v++) {
            values = sums[v];
            memcpy((float *)out + i + 4 * v, &values, sizeof values);
        }
    }
}

const resize_kernels resize_portable[2] = {{sum_bytes, NULL, transpose_bytes},
                                           {sum_floats, NULL, transpose_floats}};

/* ---- Sums for AVX2 ---- */

#ifdef __x86_64__
#include <immintrin.h>

/* A weight has too many bits for one multiplication, so it is split as high * 65536 + low. Two
 * taps become their two `low` of 16 bits, and then their two `high` of 8 bits, twice. No two
 * neighbouring weights of any filter come to 2, so a sum of two `high` products cannot saturate. */
static void pack_pairs(resize_weight *weights, int64_t count) {
    for (int64_t k = 0; k < count; k += 2) {
        int16_t low[2];
        int8_t high[4];
        for (int i = 0; i < 2; i++) {
            low[i] = (int16_t)weights[k + i].fixed;
            high[i] = high[i + 2] = (int8_t)((weights[k + i].fixed - low[i]) / 65536);
        }
        memcpy(&weights[k], low, sizeof low);
        memcpy(&weights[k + 1], high, sizeof high);
    }
}

GE_TARGET_AVX2 ALWAYS_INLINE void add_pair(const uint8_t *first, const uint8_t *second,
                                           const resize_weight *pair, __m256i lows[4],
                                           __m256i highs[2]) {
    __m256i a = _mm256_loadu_si256((const void *)first);
    __m256i b = _mm256_loadu_si256((const void *)second);
    __m256i low = _mm256_set1_epi32(pair[0].fixed), high = _mm256_set1_epi32(pair[1].fixed);
    UNROLL for (int half = 0; half < 2; half++) {
        __m256i both = half ? _mm256_unpackhi_epi8(a, b) : _mm256_unpacklo_epi8(a, b);
        highs[half] = _mm256_add_epi16(highs[half], _mm256_maddubs_epi16(both, high));
        UNROLL for (int i = 0; i < 2; i++) {
            __m256i wide = i ? _mm256_unpackhi_epi8(both, _mm256_setzero_si256())
                             : _mm256_unpacklo_epi8(both, _mm256_setzero_si256());
            lows[2 * half + i] = _mm256_add_epi32(lows[2 * half + i], _mm256_madd_epi16(wide, low));
        }
    }
}

GE_TARGET_AVX2 static void sum_bytes_avx2(const void *lines, int64_t length,
                                          const resize_weight *weights, int64_t taps, void *out) {
    FOR_BLOCKS(i, length, RESIZE_BLOCK) {
        const __m256i half = _mm256_set1_epi16(1 << (RESIZE_PRECISION - 16 - 1));
        __m256i lows[4] = {0}, highs[2] = {half, half};
        const uint8_t *column = (const uint8_t *)lines + i;
        int64_t k = 0;
        for (; k + 1 < taps; k += 2) {
            add_pair(column + k * length, column + (k + 1) * length, weights + k, lows, highs);
        }
        if (k < taps) { /* its partner has the weight 0 */
            add_pair(column + k * length, column + k * length, weights + k, lows, highs);
        }
        UNROLL for (int v = 0; v < 2; v++) {
            __m256i carries = _mm256_packs_epi32(_mm256_srai_epi32(lows[2 * v], 16),
                                                 _mm256_srai_epi32(lows[2 * v + 1], 16));
            highs[v] =
                _mm256_srai_epi16(_mm256_add_epi16(highs[v], carries), RESIZE_PRECISION - 16);
        }
        _mm256_storeu_si256((void *)((uint8_t *)out + i), _mm256_packus_epi16(highs[0], highs[1]));
    }
}

GE_TARGET_AVX2 static void sum_floats_avx2(const void *lines, int64_t length,
                                           const resize_weight *weights, int64_t taps, void *out) {
    FOR_BLOCKS(i, length, RESIZE_BLOCK) {
        __m256 sums[RESIZE_BLOCK / 8] = {0};
        for (int64_t k = 0; k < taps; k++) {
            const float *line = (const float *)lines + k * length + i;
            UNROLL for (int v = 0; v < RESIZE_BLOCK / 8; v++) {
                sums[v] = _mm256_fmadd_ps(_mm256_loadu_ps(line + 8 * v),
                                          _mm256_set1_ps(weights[k].real), sums[v]);
            }
        }
        UNROLL for (int v = 0; v < RESIZE_BLOCK / 8; v++) {
            _mm256_storeu_ps((float *)out + i + 8 * v, sums[v]);
        }
    }
}

const resize_kernels resize_avx2[2] = {{sum_bytes_avx2, pack_pairs, transpose_bytes},
                                       {sum_floats_avx2, NULL, transpose_floats}};
#endif
