/* Finds where each row or column of a matrix has its first maximum or minimum, or its first NaN. */
#include "reduction.h"

/* The best so far of some columns. Places are floats, which count exactly up to 2^24. */
typedef struct leader {
    vec value, place;
} leader;

/* With a `sign` of -1, the least wins. */
VEC_INLINE void challenge(leader *best, vec x, vec sign, vec place) {
    vec value = x * sign, top = vec_max(best->value, value);
    vec moved = vec_select(vec_equal(top, best->value), best->place, place);
    best->place = vec_select(vec_equal(best->value, best->value), moved, best->place);
    best->value = top;
}

VEC_INLINE void store_places(vec places, int64_t count, int64_t *out) {
    vec_int whole = vec_to_int(places);
    for (int64_t i = 0; i < ge_min(count, VEC_LANES); i++) {
        out[i] = whole[i];
    }
}

static void search_columns(bool takes_least, int64_t rows, int64_t columns, const float *x,
                           int64_t stride, int64_t *out) {
    const vec sign = vec_set(takes_least ? -1 : 1);
    for (int64_t j = 0; j < columns; j += ACCUMULATORS * VEC_LANES) {
        leader best[ACCUMULATORS];
        vec_tail tails[ACCUMULATORS];
        UNROLL for (int v = 0; v < ACCUMULATORS; v++) {
            best[v] = (leader){vec_set(-INFINITY), vec_zero()};
            tails[v] = vec_tail_within(columns - j - v * VEC_LANES);
        }
        for (int64_t row = 0; row < rows; row++) {
            UNROLL for (int v = 0; v < ACCUMULATORS; v++) {
                challenge(&best[v], vec_load_tail(x + row * stride + j + v * VEC_LANES, tails[v]),
                          sign, vec_set((float)row));
            }
        }
        UNROLL for (int v = 0; v < ACCUMULATORS; v++) {
            store_places(best[v].place, columns - j - v * VEC_LANES, out + j + v * VEC_LANES);
        }
    }
}

static int64_t search_row(bool takes_least, int64_t count, const float *x) {
    vec best = vec_set(takes_least ? reduce_row(CPU_REDUCE_MIN, count, x, x)
                                   : reduce_row(CPU_REDUCE_MAX, count, x, x));
    for (int64_t i = 0;; i += VEC_LANES) {
        vec item = i + VEC_LANES <= count ? vec_load(x + i) : load_filled(x + i, count - i, best);
        vec is_best = vec_select(vec_equal(item, best), vec_set(1), vec_zero());
        unsigned found = vec_nonzero_bits(vec_select(vec_equal(item, item), is_best, item));
        if (found) {
            return i + __builtin_ctz(found);
        }
    }
}

static void search_rows(bool takes_least, int64_t rows, int64_t columns, const float *x,
                        int64_t *out) {
    for (int64_t row = 0; row < rows && columns > VEC_LANES; row++) {
        out[row] = search_row(takes_least, columns, x + row * columns);
    }
    for (int64_t row = 0; row < rows && columns <= VEC_LANES; row += VEC_LANES) {
        vec square[VEC_LANES];
        leader best = {vec_set(-INFINITY), vec_zero()};
        load_transposed(rows - row, columns, x + row * columns, square);
        for (int j = 0; j < columns; j++) {
            challenge(&best, square[j], vec_set(takes_least ? -1 : 1), vec_set((float)j));
        }
        store_places(best.place, rows - row, out + row);
    }
}

const cpu_search_kernels CPU_GROUP(search) = {search_rows, search_columns};
