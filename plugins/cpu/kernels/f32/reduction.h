/* The loops that the reductions, the softmax and the searches share. */
#ifndef CPU_KERNELS_F32_REDUCTION_H
#define CPU_KERNELS_F32_REDUCTION_H

#include "kernels/simd/vector_math.h"

enum {
    /* Independent sums, which hide the latency of an addition. */
    ACCUMULATORS = 4,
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

/* Loads up to VEC_LANES dense rows of up to as many columns, so that a vector holds a column. */
VEC_INLINE void load_transposed(int64_t rows, int64_t columns, const float *x,
                                vec square[VEC_LANES]) {
    vec_tail tail = vec_tail_of((int)columns);
    UNROLL for (int i = 0; i < VEC_LANES; i++) {
        square[i] = vec_load_tail(x + ge_min(i, rows - 1) * columns, tail);
    }
    vec_transpose(square);
}

#endif
