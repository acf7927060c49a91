/* Attention for one query in each head. The keys are cut into runs, which are read in step. */
#include "kernels/simd/vector.h"

enum { STREAMS = VEC_LANES < 8 ? VEC_LANES : 8, ROWS_AHEAD = 2 };

/* Where each stream stands at a step. Those that are past the end repeat the last row. */
VEC_INLINE void find_rows(int64_t count, int64_t run, int64_t step, int64_t rows[STREAMS]) {
    UNROLL for (int s = 0; s < STREAMS; s++) {
        rows[s] = ge_min(s * run + step, count - 1);
    }
}

/* Lane `s` gets the sum of sums[s], or with more lanes than streams a part of it. */
VEC_INLINE vec add_across(vec sums[STREAMS]) {
    UNROLL for (int width = STREAMS / 2; width > 0; width /= 2) {
        UNROLL for (int s = 0; s < width; s++) {
            vec low, high;
            vec_zip(sums[s], sums[s + width], &low, &high);
            sums[s] = low + high;
        }
    }
    return sums[0];
}

VEC_INLINE void prefetch_rows(const float *first, const int64_t rows[STREAMS], int64_t stride,
                              int64_t size) {
    for (int64_t i = 0; i < size; i += CPU_LINE_FLOATS) {
        UNROLL for (int s = 0; s < STREAMS; s++) {
            __builtin_prefetch(first + (rows[s] + ROWS_AHEAD) * stride + i);
        }
    }
}

static void score(const cpu_decode *shared) {
    const cpu_decode job = *shared;
    const int64_t run = ge_ceil_div(job.keys, STREAMS);
    for (int64_t step = 0; step < run; step++) {
        int64_t rows[STREAMS];
        find_rows(job.keys, run, step, rows);
        for (const cpu_decode_head *h = job.heads; h < job.heads + job.head_count; h++) {
            vec sums[STREAMS] = {0};
            if (h == job.heads || h->keys != h[-1].keys) {
                prefetch_rows(h->keys, rows, job.key_stride, job.key_size);
            }
            VEC_FOR_EACH(i, job.key_size, {
                vec query = vec_load_part(h->query + i, partial, tail);
                UNROLL for (int s = 0; s < STREAMS; s++) {
                    vec key = vec_load_part(h->keys + rows[s] * job.key_stride + i, partial, tail);
                    sums[s] = vec_fma(query, key, sums[s]);
                }
            });
            float lanes[VEC_LANES];
            vec_store(lanes, add_across(sums));
            UNROLL for (int s = 0; s < STREAMS; s++) {
                h->scores[rows[s]] =
                    VEC_LANES > STREAMS ? lanes[s] + lanes[VEC_LANES - STREAMS + s] : lanes[s];
            }
        }
    }
}

static void add_values(const cpu_decode *shared) {
    const cpu_decode job = *shared;
    const int64_t run = ge_ceil_div(job.keys, STREAMS);
    for (int64_t step = 0; step < run; step++) {
        int64_t rows[STREAMS];
        find_rows(job.keys, run, step, rows);
        for (const cpu_decode_head *h = job.heads; h < job.heads + job.head_count; h++) {
            const float *values = h->values;
            float *result = h->result;
            vec weights[STREAMS];
            UNROLL for (int s = 0; s < STREAMS; s++) {
                weights[s] = s * run + step < job.keys ? vec_set(h->scores[rows[s]]) : vec_zero();
            }
            if (h == job.heads || values != h[-1].values) {
                prefetch_rows(values, rows, job.value_stride, job.value_size);
            }
            VEC_FOR_EACH(i, job.value_size, {
                vec sum = vec_load_part(result + i, partial, tail);
                UNROLL for (int s = 0; s < STREAMS; s++) {
                    vec value =
                        vec_load_part(values + rows[s] * job.value_stride + i, partial, tail);
                    sum = vec_fma(weights[s], value, sum);
                }
                vec_store_part(result + i, sum, partial, tail);
            });
        }
    }
}

const cpu_decode_kernels CPU_GROUP(decode) = {score, add_values};
