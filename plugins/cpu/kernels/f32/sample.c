/* Bilinear samples of planes. Each point reads two pairs of neighbouring floats. */
#include "kernels/simd/vector.h"

enum { VECTORS = CPU_SAMPLED_POINTS / VEC_LANES };

/* Along one axis: the first of two neighbours that lie inside, and their weights. */
typedef struct neighbours {
    vec first, weights[2];
} neighbours;

VEC_INLINE neighbours locate(const cpu_sampling *job, vec point, int64_t size) {
    float last = (float)(size - 1), half = (job->aligns_corners ? last : last + 1) / 2;
    vec at = vec_fma(point, vec_set(half), vec_set(last / 2));
    /* Two pixels out, every weight is 0. A NaN goes to the lower end. */
    vec margin = vec_set(job->extends_border ? 0 : 2);
    at = vec_select(vec_less(-margin, at), vec_at_most(at, last + margin), -margin);
    neighbours found = {.first = vec_clamp(vec_floor(at), vec_zero(), vec_set(last - 1))};
    UNROLL for (int i = 0; i < 2; i++) {
        found.weights[i] = vec_at_least(1 - vec_abs(at - (found.first + (float)i)), vec_zero());
    }
    return found;
}

VEC_INLINE void load_pairs(const float *pairs, vec *evens, vec *odds) {
    *evens = vec_evens(vec_load(pairs), vec_load(pairs + VEC_LANES));
    *odds = vec_evens(vec_load(pairs + 1), vec_load(pairs + VEC_LANES + 1));
}

static void sample(const cpu_sampling *shared) {
    const cpu_sampling job = *shared;
    const int64_t vectors = ge_ceil_div(job.points, VEC_LANES);
    float pairs[2][2 * CPU_SAMPLED_POINTS + 1];
    vec weights[VECTORS][2][2];
    vec_int offsets[VECTORS] = {0};
    memset(pairs, 0, sizeof pairs);
    memcpy(pairs[0], job.grid, (size_t)job.points * 2 * sizeof(float));
    for (int64_t v = 0; v < vectors; v++) {
        vec x, y;
        load_pairs(pairs[0] + 2 * v * VEC_LANES, &x, &y);
        neighbours across = locate(&job, x, job.width), down = locate(&job, y, job.height);
        offsets[v] = vec_to_int(down.first) * (int32_t)job.width + vec_to_int(across.first);
        UNROLL for (int i = 0; i < 4; i++) {
            weights[v][i / 2][i % 2] = down.weights[i / 2] * across.weights[i % 2];
        }
    }
    for (int64_t plane = 0; plane < job.planes; plane++) {
        const float *in = job.in + plane * job.height * job.width;
        _Pragma("GCC unroll 4") for (int64_t i = 0; i < job.points; i++) {
            const float *corner = in + ((const int32_t *)offsets)[i];
            memcpy(&pairs[0][2 * i], corner, 2 * sizeof *in);
            memcpy(&pairs[1][2 * i], corner + job.width, 2 * sizeof *in);
        }
        for (int64_t v = 0; v < vectors; v++) {
            vec sum = vec_zero(), taps[2];
            UNROLL for (int i = 0; i < 4; i++) {
                vec weight = weights[v][i / 2][i % 2];
                load_pairs(pairs[i / 2] + 2 * v * VEC_LANES, &taps[0], &taps[1]);
                /* A pixel that has no weight may be no number. */
                sum = vec_select(vec_equal(weight, vec_zero()), sum,
                                 vec_fma(taps[i % 2], weight, sum));
            }
            vec_store_tail(job.out + plane * job.out_stride + v * VEC_LANES, sum,
                           vec_tail_within(job.points - v * VEC_LANES));
        }
    }
}

const cpu_sample_kernels CPU_GROUP(sample) = {sample};
