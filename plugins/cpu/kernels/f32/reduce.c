/* Reduces the rows or the columns of a matrix. */
#include "reduction.h"

enum { WIDE_STRIP = 512, WIDE_ROWS = 8 };

VEC_INLINE void reduce_columns_as(int op, int64_t rows, int64_t columns, const float *x,
                                  int64_t stride, const float *weights, float *out) {
    vec totals[ACCUMULATORS];
    int64_t j = 0;
    for (; j + ACCUMULATORS * VEC_LANES <= columns; j += ACCUMULATORS * VEC_LANES) {
        reduce_strip(op, rows, ACCUMULATORS, vec_tail_of(VEC_LANES), x + j, stride, weights,
                     totals);
        UNROLL for (int v = 0; v < ACCUMULATORS; v++) {
            vec_store(out + j + v * VEC_LANES, totals[v]);
        }
    }
    for (; j < columns; j += VEC_LANES) {
        vec_tail tail = vec_tail_within(columns - j);
        reduce_strip(op, rows, 1, tail, x + j, stride, weights, totals);
        vec_store_tail(out + j, totals[0], tail);
    }
}

/* Runs the statement with `op` as the constant `kind`. */
#define REDUCTION_CASE(name, statement)                                                            \
    case name: {                                                                                   \
        const int kind = name;                                                                     \
        statement;                                                                                 \
        break;                                                                                     \
    }
#define SPECIALIZE(op, statement)                                                                  \
    switch (op) {                                                                                  \
        REDUCTION_CASE(CPU_REDUCE_SUM, statement)                                                  \
        REDUCTION_CASE(CPU_REDUCE_SQUARES, statement)                                              \
        REDUCTION_CASE(CPU_REDUCE_MAX, statement)                                                  \
        REDUCTION_CASE(CPU_REDUCE_MIN, statement)                                                  \
    }

/* Such as the channels of pixels. A vector for each row would be mostly empty. */
static void reduce_short_rows(cpu_reduction op, int64_t rows, int64_t columns, const float *x,
                              float *out) {
    for (int64_t row = 0; row < rows; row += VEC_LANES) {
        vec square[VEC_LANES], total = identity_of(op);
        load_transposed(rows - row, columns, x + row * columns, square);
        for (int64_t j = 0; j < columns; j++) {
            SPECIALIZE(op, total = accumulate(kind, total, square[j], total))
        }
        vec_store_tail(out + row, total, vec_tail_within(rows - row));
    }
}

static void reduce_rows(cpu_reduction op, int64_t rows, int64_t columns, const float *x,
                        float *out) {
    if (columns <= VEC_LANES) {
        reduce_short_rows(op, rows, columns, x, out);
        return;
    }
    for (int64_t row = 0; row < rows; row++, x += columns) {
        SPECIALIZE(op, out[row] = reduce_row(kind, columns, x, x))
    }
}

static void reduce_columns(cpu_reduction op, int64_t rows, int64_t columns, const float *x,
                           int64_t stride, float *out) {
    SPECIALIZE(op, reduce_columns_as(kind, rows, columns, x, stride, NULL, out))
}

static void dot_rows(int64_t rows, int64_t columns, const float *x, int64_t stride,
                     const float *weights, float *out) {
    for (int64_t row = 0; row < rows; row++) {
        out[row] = reduce_row(DOT, columns, x + row * stride, weights);
    }
}

VEC_INLINE void add_wide_rows(int rows, const float *x, int64_t stride, const float *weights,
                              vec *parts) {
    vec factors[WIDE_ROWS];
    UNROLL for (int r = 0; r < rows; r++) {
        factors[r] = vec_set(weights[r]);
    }
    for (int v = 0; v < WIDE_STRIP / VEC_LANES; v++) {
        vec sum = parts[v];
        UNROLL for (int r = 0; r < rows; r++) {
            sum = vec_fma(vec_load(x + r * stride + v * VEC_LANES), factors[r], sum);
        }
        parts[v] = sum;
    }
}

/* The sums of reduce_strip, but with the matrix read in the order in which it lies. */
static void dot_wide_strip(int64_t rows, const float *x, int64_t stride, const float *weights,
                           float *out) {
    memset(out, 0, WIDE_STRIP * sizeof *out);
    for (int64_t first = 0; first < rows; first += BLOCK_VECTORS) {
        vec parts[WIDE_STRIP / VEC_LANES] = {0};
        int64_t row = first, end = ge_min(first + BLOCK_VECTORS, rows);
        for (; row + WIDE_ROWS <= end; row += WIDE_ROWS) {
            add_wide_rows(WIDE_ROWS, x + row * stride, stride, weights + row, parts);
        }
        for (; row < end; row++) {
            add_wide_rows(1, x + row * stride, stride, weights + row, parts);
        }
        for (int v = 0; v < WIDE_STRIP / VEC_LANES; v++) {
            vec_store(out + v * VEC_LANES, vec_load(out + v * VEC_LANES) + parts[v]);
        }
    }
}

static void dot_columns(int64_t rows, int64_t columns, const float *x, int64_t stride,
                        const float *weights, float *out) {
    int64_t j = 0;
    for (; j + WIDE_STRIP <= columns; j += WIDE_STRIP) {
        dot_wide_strip(rows, x + j, stride, weights, out + j);
    }
    reduce_columns_as(DOT, rows, columns - j, x + j, stride, weights, out + j);
}

/* A number less itself has no bit set, unless it is an infinity or a NaN. */
static bool are_finite(int64_t rows, int64_t columns, const float *x, int64_t stride) {
    vec_int bits = {0};
    for (int64_t row = 0; row < rows; row++) {
        VEC_FOR_EACH(j, columns, {
            vec item = vec_load_part(x + row * stride + j, partial, tail);
            bits |= (vec_int)(item - item);
        });
    }
    return vec_nonzero_bits((vec)bits) == 0;
}

/* Adds up the differences from `centre` in sums[0], and their squares in sums[1]. */
VEC_INLINE void add_deviations(int64_t count, const float *x, vec centre, double sums[2]) {
    vec plain[ACCUMULATORS] = {0}, squares[ACCUMULATORS] = {0};
    int64_t i = 0;
    for (; i + ACCUMULATORS * VEC_LANES <= count; i += ACCUMULATORS * VEC_LANES) {
        UNROLL for (int c = 0; c < ACCUMULATORS; c++) {
            vec deviation = vec_load(x + i + c * VEC_LANES) - centre;
            plain[c] += deviation;
            squares[c] = vec_fma(deviation, deviation, squares[c]);
        }
    }
    for (; i < count; i += VEC_LANES) {
        vec deviation = load_filled(x + i, ge_min(count - i, VEC_LANES), centre) - centre;
        plain[0] += deviation;
        squares[0] = vec_fma(deviation, deviation, squares[0]);
    }
    sums[0] += vec_sum((plain[0] + plain[1]) + (plain[2] + plain[3]));
    sums[1] += vec_sum((squares[0] + squares[1]) + (squares[2] + squares[3]));
}

/* The second pass also measures the rounding error of the first. */
static float moments(int64_t count, const float *x, float mean[2]) {
    double share = 1.0 / (double)count, sums[2] = {0, 0};
    float coarse = (float)(reduce_row(CPU_REDUCE_SUM, count, x, x) * share);
    for (int64_t i = 0; i < count; i += BLOCK_FLOATS) {
        add_deviations(ge_min(BLOCK_FLOATS, count - i), x + i, vec_set(coarse), sums);
    }
    double fine = sums[0] * share, variance = sums[1] * share - fine * fine;
    mean[0] = coarse;
    mean[1] = (float)fine;
    return variance < 0 ? 0 : (float)variance;
}

static void deviate_columns(int64_t rows, int64_t columns, const float *x, int64_t stride,
                            const float *centres, float *sums, float *squares) {
    VEC_FOR_EACH(j, columns, {
        vec centre = vec_load_part(centres + j, partial, tail), plain[2] = {0}, squared[2] = {0};
        for (int64_t row = 0; row < rows; row += 2) {
            UNROLL for (int c = 0; c < 2; c++) {
                if (row + c < rows) {
                    vec deviation =
                        vec_load_part(x + (row + c) * stride + j, partial, tail) - centre;
                    plain[c] += deviation;
                    squared[c] = vec_fma(deviation, deviation, squared[c]);
                }
            }
        }
        vec_store_part(sums + j, plain[0] + plain[1], partial, tail);
        vec_store_part(squares + j, squared[0] + squared[1], partial, tail);
    });
}

const cpu_reduce_kernels CPU_GROUP(reduce) = {.reduce_rows = reduce_rows,
                                              .reduce_columns = reduce_columns,
                                              .dot_rows = dot_rows,
                                              .dot_columns = dot_columns,
                                              .are_finite = are_finite,
                                              .moments = moments,
                                              .deviate_columns = deviate_columns};
