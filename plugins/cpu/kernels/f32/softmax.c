/* The exponentials of a softmax, along the rows or the columns of a matrix. */
#include "reduction.h"

/* A longer row hides its own latencies. */
enum { GROUPED_COLUMNS = 64 * VEC_LANES };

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

/* A vector of each of VEC_GROUP rows, where `count` columns are left. */
VEC_INLINE void load_group(const float *x, int64_t stride, int64_t count, bool partial,
                           vec *group) {
    UNROLL for (int r = 0; r < VEC_GROUP; r++) {
        group[r] = partial ? load_filled(x + r * stride, count, vec_set(-INFINITY))
                           : vec_load(x + r * stride);
    }
}

/* The rows go side by side, so that none waits for its own maximum or its own sum. */
VEC_INLINE void exponentiate_group(int64_t count, const float *x, int64_t stride, float slope,
                                   float *largest, float *sums, float *out) {
    vec tops[VEC_GROUP], lanes[VEC_GROUP], group[VEC_GROUP];
    UNROLL for (int r = 0; r < VEC_GROUP; r++) {
        tops[r] = vec_set(-INFINITY);
        lanes[r] = vec_zero();
    }
    VEC_FOR_EACH(j, count, {
        (void)tail;
        load_group(x + j, stride, count - j, partial, group);
        UNROLL for (int r = 0; r < VEC_GROUP; r++) {
            tops[r] = combine(MAX_SKIPPING_NAN, tops[r], group[r]);
        }
    });
    UNROLL for (int r = 0; r < VEC_GROUP; r++) {
        largest[r] = vec_largest(tops[r]);
    }
    VEC_FOR_EACH(j, count, {
        load_group(x + j, stride, count - j, partial, group);
        UNROLL for (int r = 0; r < VEC_GROUP; r++) {
            group[r] =
                vec_keep(vec_at_least((group[r] - largest[r]) * slope, vec_set(VEC_ZERO_POWER)));
        }
        vec_group_exp2(group, VEC_GROUP);
        UNROLL for (int r = 0; r < VEC_GROUP; r++) {
            lanes[r] += group[r];
            vec_store_part(out + r * stride + j, group[r], partial, tail);
        }
    });
    UNROLL for (int r = 0; r < VEC_GROUP; r++) {
        sums[r] = vec_sum(lanes[r]);
    }
}

static void exponentiate_rows(int64_t rows, int64_t count, const float *x, int64_t stride,
                              float scale, float *largest, float *sums, float *out) {
    _Static_assert(CPU_SOFTMAX_ROWS % VEC_GROUP == 0, "its callers cut no group");
    int64_t row = 0;
    for (; row + VEC_GROUP <= rows && count <= GROUPED_COLUMNS; row += VEC_GROUP) {
        exponentiate_group(count, x + row * stride, stride, scale * (float)M_LOG2E, largest + row,
                           sums + row, out + row * stride);
    }
    for (; row < rows; row++) {
        largest[row] = -INFINITY;
        sums[row] = exponentiate(count, x + row * stride, scale, largest + row, out + row * stride);
    }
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

const cpu_softmax_kernels CPU_GROUP(softmax) = {exponentiate, exponentiate_rows, softmax_columns};
