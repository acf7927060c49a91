/* Attention for one query in each head. The keys are cut into runs, which are read in step. */
#include "kernels/simd/vector.h"

enum { STREAMS = 4, MOST_MEMBERS = 3 };

/* Some heads that share their keys and values, at one step of all the streams. */
typedef struct tile {
    const cpu_decode_head *heads;
    int64_t size;
    int64_t rows[STREAMS], offsets[STREAMS];
    int live; /* the other streams are past the end, and repeat the last row */
} tile;

VEC_INLINE void score_tile(const tile *t, int members) {
    const float *keys = t->heads->keys;
    vec sums[MOST_MEMBERS][STREAMS];
    UNROLL for (int i = 0; i < members * STREAMS; i++) {
        sums[i / STREAMS][i % STREAMS] = vec_zero();
    }
    for (int64_t i = 0; i < t->size; i += VEC_LANES) {
        vec queries[MOST_MEMBERS];
        UNROLL for (int m = 0; m < members; m++) {
            queries[m] = vec_load(t->heads[m].query + i);
        }
        UNROLL for (int s = 0; s < STREAMS; s++) {
            const vec key = vec_load(keys + t->offsets[s] + i);
            UNROLL for (int m = 0; m < members; m++) {
                sums[m][s] = vec_accumulate(sums[m][s], queries[m], key);
            }
        }
    }
    UNROLL for (int m = 0; m < members; m++) {
        const vec_four totals = vec_sum_four(sums[m]);
        UNROLL for (int s = 0; s < STREAMS; s++) {
            t->heads[m].scores[t->rows[s]] = totals[s];
        }
    }
}

VEC_INLINE void add_tile(const tile *t, int members) {
    const float *values = t->heads->values;
    float *results[MOST_MEMBERS];
    vec weights[MOST_MEMBERS][STREAMS];
    UNROLL for (int m = 0; m < members; m++) {
        UNROLL for (int s = 0; s < STREAMS; s++) {
            weights[m][s] = s < t->live ? vec_set(t->heads[m].scores[t->rows[s]]) : vec_zero();
        }
        results[m] = t->heads[m].result;
    }
    for (int64_t i = 0; i < t->size; i += VEC_LANES) {
        vec sums[MOST_MEMBERS];
        UNROLL for (int m = 0; m < members; m++) {
            sums[m] = vec_load(results[m] + i);
        }
        UNROLL for (int s = 0; s < STREAMS; s++) {
            const vec value = vec_load(values + t->offsets[s] + i);
            UNROLL for (int m = 0; m < members; m++) {
                sums[m] = vec_accumulate(sums[m], weights[m][s], value);
            }
        }
        UNROLL for (int m = 0; m < members; m++) {
            vec_store(results[m] + i, sums[m]);
        }
    }
}

VEC_INLINE void walk(const cpu_decode *shared, bool is_scoring) {
    const cpu_decode job = *shared;
    const int64_t stride = is_scoring ? job.key_stride : job.value_stride;
    /* An odd length keeps the streams in different sets of the cache. */
    const int64_t run = ge_ceil_div(job.keys, STREAMS) | 1;
    tile t = {.size = is_scoring ? job.key_size : job.value_size};
    for (int64_t step = 0; step < ge_min(run, job.keys); step++) {
        t.live = 0;
        UNROLL for (int s = 0; s < STREAMS; s++) {
            t.rows[s] = ge_min(s * run + step, job.keys - 1);
            t.offsets[s] = t.rows[s] * stride;
            t.live += s * run + step < job.keys;
        }
        for (int64_t first = 0, members; first < job.head_count; first += members) {
            t.heads = job.heads + first;
            for (members = 1; members < ge_min(job.head_count - first, MOST_MEMBERS) &&
                              t.heads[members].keys == t.heads->keys &&
                              t.heads[members].values == t.heads->values;) {
                members++;
            }
            UNROLL for (int count = 1; count <= MOST_MEMBERS; count++) {
                if (members == count) {
                    is_scoring ? score_tile(&t, count) : add_tile(&t, count);
                }
            }
        }
    }
}

static void score(const cpu_decode *job) {
    walk(job, true);
}

static void add_values(const cpu_decode *job) {
    walk(job, false);
}

const cpu_decode_kernels CPU_GROUP(decode) = {score, add_values};
