/* Transposes matrices of bytes and of 16-bit elements, pixels of three channels, and two rows. */
#include "kernels/simd/vector.h"

typedef uint8_t line __attribute__((vector_size(16), aligned(1), may_alias));

#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (line){__VA_ARGS__})
#endif
#define ZIP_BYTES(i) (i), (i) + 16, (i) + 1, (i) + 17
#define ZIP_SHORTS(i) (i), (i) + 1, (i) + 16, (i) + 17
#define ZIP_WORDS(i) (i), (i) + 1, (i) + 2, (i) + 3, (i) + 16, (i) + 17, (i) + 18, (i) + 19
#define ZIP(HOW, a, b, i) SHUFFLE(a, b, HOW(i), HOW((i) + 2), HOW((i) + 4), HOW((i) + 6))

VEC_INLINE void transpose_square(int size, const char *in, int64_t in_step, char *out,
                                 int64_t out_step) {
    const int side = 16 / size;
    line rows[16], zipped[16];
    UNROLL for (int i = 0; i < side; i++) {
        rows[i] = *(const line *)(in + i * in_step);
    }
    UNROLL for (int width = side; width > 1; width /= 2) {
        UNROLL for (int i = 0; i < side / 2; i++) {
            line a = rows[i], b = rows[i + side / 2];
            zipped[2 * i] = size == 1 ? ZIP(ZIP_BYTES, a, b, 0) : ZIP(ZIP_SHORTS, a, b, 0);
            zipped[2 * i + 1] = size == 1 ? ZIP(ZIP_BYTES, a, b, 8) : ZIP(ZIP_SHORTS, a, b, 8);
        }
        UNROLL for (int i = 0; i < side; i++) {
            rows[i] = zipped[i];
        }
    }
    UNROLL for (int i = 0; i < side; i++) {
        *(line *)(out + i * out_step) = rows[i];
    }
}

/* The last square steps back to fit. */
VEC_INLINE void transpose_squares(int size, const cpu_shuffle *job) {
    const int64_t side = 16 / size, in_step = job->in_stride * size,
                  out_step = job->out_stride * size;
    const int64_t rows = job->rows, columns = job->columns;
    for (int64_t column = 0; column < columns; column += side) {
        for (int64_t row = 0; row < rows; row += side) {
            int64_t i = ge_min(row, rows - side), j = ge_min(column, columns - side);
            transpose_square(size, (const char *)job->in + i * in_step + j * size, in_step,
                             (char *)job->out + j * out_step + i * size, out_step);
        }
    }
}

enum { PIXELS = 32 };

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* Between planes and pixels of three channels, in loops that the compiler turns into shuffles. */
#define THREE_CHANNELS(T)                                                                          \
    static void split_##T(const T *restrict in, T *restrict a, T *restrict b, T *restrict c) {     \
        for (int i = 0; i < PIXELS; i++) {                                                         \
            a[i] = in[3 * i];                                                                      \
            b[i] = in[3 * i + 1];                                                                  \
            c[i] = in[3 * i + 2];                                                                  \
        }                                                                                          \
    }                                                                                              \
    static void join_##T(T *restrict out, const T *restrict a, const T *restrict b,                \
                         const T *restrict c) {                                                    \
        for (int i = 0; i < PIXELS; i++) {                                                         \
            out[3 * i] = a[i];                                                                     \
            out[3 * i + 1] = b[i];                                                                 \
            out[3 * i + 2] = c[i];                                                                 \
        }                                                                                          \
    }                                                                                              \
    static void shuffle_##T(const cpu_shuffle *job) {                                              \
        int64_t count = ge_max(job->rows, job->columns);                                           \
        for (int64_t first = 0; first < count; first += PIXELS) {                                  \
            int64_t i = ge_min(first, count - PIXELS);                                             \
            const T *in = job->in;                                                                 \
            T *out = job->out;                                                                     \
            if (job->columns == 3) {                                                               \
                split_##T(in + 3 * i, out + i, out + i + job->out_stride,                          \
                          out + i + 2 * job->out_stride);                                          \
            } else {                                                                               \
                join_##T(out + 3 * i, in + i, in + i + job->in_stride,                             \
                         in + i + 2 * job->in_stride);                                             \
            }                                                                                      \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
THREE_CHANNELS(uint8_t)
THREE_CHANNELS(uint16_t)
THREE_CHANNELS(uint32_t)

/* Interleaves two rows of 32-bit elements, as a channel shuffle does. */
static void zip_rows(const cpu_shuffle *job) {
    enum { STEP = 8 };
    const uint32_t *in = job->in, *next = in + job->in_stride;
    for (int64_t first = 0, count = job->columns; first < count; first += STEP) {
        int64_t i = ge_min(first, count - STEP);
        uint32_t *out = (uint32_t *)job->out + 2 * i;
        UNROLL for (int k = 0; k < STEP; k += 4) {
            line a = *(const line *)(in + i + k), b = *(const line *)(next + i + k);
            *(line *)(out + 2 * k) = SHUFFLE(a, b, ZIP_WORDS(0), ZIP_WORDS(4));
            *(line *)(out + 2 * k + 4) = SHUFFLE(a, b, ZIP_WORDS(8), ZIP_WORDS(12));
        }
    }
}

static bool transpose(const cpu_shuffle *job) {
    bool splits = job->columns == 3 && job->in_stride == 3 && job->rows >= PIXELS;
    bool joins = job->rows == 3 && job->out_stride == 3 && job->columns >= PIXELS;
    int64_t side = ge_min(job->rows, job->columns);
    if (splits || joins) {
        (job->size == 1   ? shuffle_uint8_t
         : job->size == 2 ? shuffle_uint16_t
                          : shuffle_uint32_t)(job);
    } else if (job->size == 4 && job->rows == 2 && job->out_stride == 2 && job->columns >= 8) {
        zip_rows(job);
    } else if (job->size == 1 && side >= 16) {
        transpose_squares(1, job);
    } else if (job->size == 2 && side >= 8) {
        transpose_squares(2, job);
    } else {
        return false;
    }
    return true;
}

const cpu_shuffle_kernels CPU_GROUP(shuffle) = {transpose};
