/* The narrow GEMM: dot products of a few rows of A with one column of B at a time. */
#include "kernels/simd/vector.h"

extern const cpu_activation_kernels CPU_GROUP(activation);

/* Each needs a general register. */
enum { ROWS = VEC_LANES < 8 ? 4 : 8 };

VEC_INLINE void dot_rows(const cpu_gemm *g, const float *const a[ROWS], const float *b, vec *sums) {
    int64_t runs = ge_max(g->runs, 1), length = g->depth / runs;
    UNROLL for (int r = 0; r < ROWS; r++) {
        sums[r] = vec_zero();
    }
    for (int64_t run = 0; run < runs; run++, b += length) {
        int64_t start = g->runs ? g->run_offsets[run] : 0;
        VEC_FOR_EACH(k, length, {
            vec weights = vec_load_part(b + k, partial, tail);
            int64_t at = start + k;
            OPAQUE(at);
            UNROLL for (int r = 0; r < ROWS; r++) {
                sums[r] = vec_fma(vec_load_part(a[r] + at, partial, tail), weights, sums[r]);
            }
        });
    }
}

/* A last tile with fewer rows repeats its last one. */
static void multiply_tile(const cpu_gemm *g, int64_t row, int64_t column) {
    int64_t rows = ge_min(g->rows - row, ROWS);
    const float *a[ROWS];
    vec square[VEC_LANES] = {0};
    UNROLL for (int r = 0; r < ROWS; r++) {
        a[r] = g->a + cpu_gemm_row_offset(g, row + ge_min(r, rows - 1));
    }
    dot_rows(g, a, g->b + column * g->depth, square);
    vec_transpose(square);
    UNROLL for (int width = VEC_LANES / 2; width > 0; width /= 2) {
        UNROLL for (int i = 0; i < width; i++) {
            square[i] += square[i + width];
        }
    }
    cpu_epilogue e = cpu_epilogue_at(&g->epilogue, row, column);
    vec sums = square[0] + (e.bias ? *e.bias : 0);
    for (int64_t r = 0; r < rows; r++) {
        g->c[(row + r) * g->c_stride + column] =
            e.residual ? sums[r] + e.residual[r * e.residual_stride] : sums[r];
    }
}

static void multiply(const cpu_gemm *g) {
    for (int64_t row = 0; row < g->rows; row += ROWS) {
        for (int64_t column = 0; column < g->columns; column++) {
            multiply_tile(g, row, column);
        }
    }
    if (g->epilogue.activation.kind != CPU_IDENTITY) {
        CPU_GROUP(activation)
            .activate(&g->epilogue.activation, g->rows, g->columns, g->c, g->c_stride, g->c,
                      g->c_stride);
    }
}

const cpu_narrow_kernels CPU_GROUP(narrow) = {multiply};
