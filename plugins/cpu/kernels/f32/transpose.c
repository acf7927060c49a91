/* Transposes a matrix in squares of vectors. */
#include "kernels/simd/vector.h"

VEC_INLINE void transpose_square(bool ragged, int64_t rows, int64_t columns, const float *in,
                                 int64_t in_stride, float *out, int64_t out_stride) {
    vec square[VEC_LANES];
    vec_tail across = vec_tail_within(columns), down = vec_tail_within(rows);
    UNROLL for (int i = 0; i < VEC_LANES; i++, in += in_stride) {
        OPAQUE(in);
        square[i] = !ragged || i < rows ? vec_load_part(in, ragged, across) : vec_zero();
    }
    vec_transpose(square);
    UNROLL for (int j = 0; j < VEC_LANES; j++, out += out_stride) {
        OPAQUE(out);
        if (!ragged || j < columns) {
            vec_store_part(out, square[j], ragged, down);
        }
    }
}

/* With only a few rows, each store would hold only a few lanes. */
static void interleave(int64_t rows, int64_t columns, const float *in, int64_t in_stride,
                       float *out, int64_t out_stride) {
    for (int64_t i = 0; i < rows; i++) {
        for (int64_t j = 0; j < columns; j++) {
            memcpy(out + j * out_stride + i, in + i * in_stride + j, sizeof *out);
        }
    }
}

static void transpose(int64_t rows, int64_t columns, const float *in, int64_t in_stride, float *out,
                      int64_t out_stride) {
    if (rows < VEC_LANES && VEC_LANES < 16) {
        interleave(rows, columns, in, in_stride, out, out_stride);
        return;
    }
    for (int64_t column = 0; column < columns; column += VEC_LANES) {
        for (int64_t row = 0; row < rows; row += VEC_LANES) {
            /* The last square steps back to fit, if it can. */
            int64_t i = ge_max(ge_min(row, rows - VEC_LANES), 0);
            int64_t j = ge_max(ge_min(column, columns - VEC_LANES), 0);
            const float *from = in + i * in_stride + j;
            float *to = out + j * out_stride + i;
            if (rows >= VEC_LANES && columns >= VEC_LANES) {
                transpose_square(false, rows, columns, from, in_stride, to, out_stride);
            } else {
                transpose_square(true, rows, columns, from, in_stride, to, out_stride);
            }
        }
    }
}

const cpu_transpose_kernels CPU_GROUP(transpose) = {.transpose = transpose};
