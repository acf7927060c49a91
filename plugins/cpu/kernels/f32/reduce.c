/* Reduces the rows or the columns of a matrix. */
#include "kernels/simd/vector_math.h"

enum {
    /* Independent sums, which hide the latency of an addition. */
    ACCUMULATORS = 4,
    SHORT_ROW = 4,
    /* Longer sums go in blocks, so that their error hardly grows with their length. */
    BLOCK_VECTORS = 256,
    BLOCK_FLOATS = BLOCK_VECTORS * VEC_LANES
};

/* Two more kinds of cpu_reduction: a dot product, and a quicker maximum that skips NaNs. */
enum { DOT = CPU_REDUCE_MIN + 1, MAX_SKIPPING_NAN };

VEC_INLINE bool is_sum(int op) {
    return op == CPU_REDUCE_SUM || op == CPU_REDUCE_SQUARES || op == DOT;
}

VEC_INLINE vec identity_of(int op) {
    return vec_set(is_sum(op) ? 0 : op == CPU_REDUCE_MIN ? INFINITY : -INFINITY);
}

VEC_INLINE vec combine(int op, vec a, vec b) {
    switch (op) {
    case MAX_SKIPPING_NAN:
        return vec_at_least(a, b);
    case CPU_REDUCE_MAX:
        return vec_max(a, b);
    case CPU_REDUCE_MIN:
        return vec_min(a, b);
    default:
        return a + b;
    }
}

VEC_INLINE vec accumulate(int op, vec so_far, vec x, vec weight) {
    if (op == CPU_REDUCE_SQUARES || op == DOT) {
        return vec_fma(x, op == DOT ? weight : x, so_far);
    }
    return combine(op, so_far, x);
}

/* The last `count` floats of a row, and `filler` in the other lanes. */
VEC_INLINE vec load_filled(const float *x, int64_t count, vec filler) {
    static const float lane_numbers[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
    vec_mask inside = vec_less(vec_load(lane_numbers), vec_set((float)count));
    return vec_select(inside, vec_load_tail(x, vec_tail_of((int)count)), filler);
}

VEC_INLINE vec reduce_block(int op, int64_t count, const float *x, const float *weights) {
    vec start = identity_of(op), parts[ACCUMULATORS] = {start, start, start, start};
    int64_t i = 0;
    for (; i + ACCUMULATORS * VEC_LANES <= count; i += ACCUMULATORS * VEC_LANES) {
        UNROLL for (int c = 0; c < ACCUMULATORS; c++) {
            int64_t at = i + c * VEC_LANES;
            parts[c] = accumulate(op, parts[c], vec_load(x + at), vec_load(weights + at));
        }
    }
    for (; i + VEC_LANES <= count; i += VEC_LANES) {
        parts[0] = accumulate(op, parts[0], vec_load(x + i), vec_load(weights + i));
    }
    if (i < count) {
        parts[1] = accumulate(op, parts[1], load_filled(x + i, count - i, start),
                              load_filled(weights + i, count - i, start));
    }
    return combine(op, combine(op, parts[0], parts[1]), combine(op, parts[2], parts[3]));
}

/* Only a DOT uses `weights`; for the others, pass `x` again. */
VEC_INLINE float reduce_row(int op, int64_t count, const float *x, const float *weights) {
    if (!is_sum(op)) {
        vec lanes = reduce_block(op, count, x, x);
        return op == CPU_REDUCE_MIN ? -vec_largest(-lanes) : vec_largest(lanes);
    }
    double sum = 0;
    for (int64_t i = 0; i < count; i += BLOCK_FLOATS) {
        sum += vec_sum(reduce_block(op, ge_min(BLOCK_FLOATS, count - i), x + i, weights + i));
    }
    return (float)sum;
}

/* Reduces `vectors` vectors' worth of columns, of which the last has only the lanes `tail`. */
VEC_INLINE void reduce_strip(int op, int64_t rows, int vectors, vec_tail tail, const float *x,
                             int64_t stride, const float *weights, vec *totals) {
    UNROLL for (int v = 0; v < vectors; v++) {
        totals[v] = identity_of(op);
    }
    for (int64_t first = 0; first < rows; first += BLOCK_VECTORS) {
        vec start = identity_of(op), parts[ACCUMULATORS] = {start, start, start, start};
        for (int64_t row = first; row < ge_min(first + BLOCK_VECTORS, rows); row++) {
            vec weight = op == DOT ? vec_set(weights[row]) : start;
            UNROLL for (int v = 0; v < vectors; v++) {
                vec item = vec_load_part(x + row * stride + v * VEC_LANES, vectors == 1, tail);
                parts[v] = accumulate(op, parts[v], item, weight);
            }
        }
        UNROLL for (int v = 0; v < vectors; v++) {
            totals[v] = combine(op, totals[v], parts[v]);
        }
    }
}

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

/* Such as the power of complex numbers. A vector for each row would be mostly empty. */
VEC_INLINE void add_short_rows(int op, int64_t rows, int64_t columns, const float *x, float *out) {
    for (int64_t row = 0; row < rows; row++, x += columns) {
        float sum = 0;
        for (int64_t j = 0; j < columns; j++) {
            sum += op == CPU_REDUCE_SQUARES ? x[j] * x[j] : x[j];
        }
        out[row] = sum;
    }
}

static void reduce_rows(cpu_reduction op, int64_t rows, int64_t columns, const float *x,
                        float *out) {
    if (columns <= SHORT_ROW && is_sum(op)) {
        add_short_rows(op, rows, columns, x, out);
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

static void dot_columns(int64_t rows, int64_t columns, const float *x, int64_t stride,
                        const float *weights, float *out) {
    reduce_columns_as(DOT, rows, columns, x, stride, weights, out);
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

/* Turns each vector into 2^((x - top) slope), and returns their sum. */
VEC_INLINE vec exp_group(vec *x, int count, float top, float slope) {
    UNROLL for (int i = 0; i < count; i++) {
        x[i] = vec_keep(vec_at_least((x[i] - top) * slope, vec_set(VEC_ZERO_POWER)));
    }
    vec_group_exp2(x, count);
    vec sum = x[0];
    UNROLL for (int i = 1; i < count; i++) {
        sum += x[i];
    }
    return sum;
}

VEC_INLINE float exp_block(int64_t count, const float *x, float top, float slope, float *out) {
    vec lanes = vec_zero(), group[VEC_GROUP];
    int64_t i = 0;
    for (; i + VEC_GROUP * VEC_LANES <= count; i += VEC_GROUP * VEC_LANES) {
        UNROLL for (int v = 0; v < VEC_GROUP; v++) {
            group[v] = vec_load(x + i + v * VEC_LANES);
        }
        lanes += exp_group(group, VEC_GROUP, top, slope);
        UNROLL for (int v = 0; v < VEC_GROUP; v++) {
            vec_store(out + i + v * VEC_LANES, group[v]);
        }
    }
    for (; i < count; i += VEC_LANES) {
        group[0] = load_filled(x + i, ge_min(count - i, VEC_LANES), vec_set(-INFINITY));
        lanes += exp_group(group, 1, top, slope);
        vec_store_tail(out + i, group[0], vec_tail_within(count - i));
    }
    return vec_sum(lanes);
}

/* A NaN that the maximum skips still reaches the sum. */
static float exponentiate(int64_t count, const float *x, float scale, float *largest, float *out) {
    float own = reduce_row(MAX_SKIPPING_NAN, count, x, x);
    float top = *largest = own < *largest ? *largest : own;
    double sum = 0;
    for (int64_t i = 0; i < count; i += BLOCK_FLOATS) {
        sum +=
            exp_block(ge_min(BLOCK_FLOATS, count - i), x + i, top, scale * (float)M_LOG2E, out + i);
    }
    return (float)sum;
}

static void softmax_columns(int64_t rows, int64_t columns, const float *x, int64_t stride,
                            bool logarithm, float *out) {
    VEC_FOR_EACH(j, columns, {
        /* The largest element's 1 is left out of the sum, where it would swallow small terms. */
        vec top, ones = vec_set(-1), rest = vec_zero();
        reduce_strip(MAX_SKIPPING_NAN, rows, 1, partial ? tail : vec_tail_of(VEC_LANES), x + j,
                     stride, NULL, &top);
        for (int64_t row = 0, at = j; row < rows; row++, at += stride) {
            vec shifted = vec_load_part(x + at, partial, tail) - top,
                power = vec_exp_negative(shifted);
            vec_store_part(out + at, logarithm ? shifted : power, partial, tail);
            vec one = vec_select(vec_equal(shifted, vec_zero()), power, vec_zero());
            ones += one;
            rest += power - one;
        }
        rest += ones;
        vec factor = 1 / (rest + 1), offset = vec_zero();
        if (logarithm) {
            factor = vec_set(1);
            offset = -vec_log1p(rest);
        }
        for (int64_t row = 0, at = j; row < rows; row++, at += stride) {
            vec item = vec_load_part(out + at, partial, tail);
            vec_store_part(out + at, vec_fma(item, factor, offset), partial, tail);
        }
    });
}

const cpu_reduce_kernels CPU_GROUP(reduce) = {.reduce_rows = reduce_rows,
                                              .reduce_columns = reduce_columns,
                                              .dot_rows = dot_rows,
                                              .dot_columns = dot_columns,
                                              .are_finite = are_finite,
                                              .moments = moments,
                                              .deviate_columns = deviate_columns,
                                              .exponentiate = exponentiate,
                                              .softmax_columns = softmax_columns};
