/* Interpolates between the elements of a tensor, for the ops that sample at computed points. */
#ifndef GE_OPS_PRIMITIVES_INTERPOLATE_H
#define GE_OPS_PRIMITIVES_INTERPOLATE_H

#include <gengine/plugin.h>

/* The elements along one axis that make up a sample. */
typedef struct ops_taps {
    int32_t count;
    int64_t index[4];
    double weight[4];
} ops_taps;

/* Keys's cubic convolution kernel. */
double ops_cubic_weight(double distance, double a);

/* Adds the element at a whole `position`, unless that is outside the axis. */
static inline void ops_add_tap(ops_taps *taps, double position, int64_t size, double weight) {
    if (position >= 0 && position < (double)size) {
        taps->index[taps->count] = (int64_t)position;
        taps->weight[taps->count++] = weight;
    }
}

/* Linear interpolation, with zeros outside the axis. */
static inline void ops_linear_taps(ops_taps *taps, double position, int64_t size) {
    taps->count = 0;
    if (position >= -1 && position < (double)size) {
        double below = position < 0 ? -1 : (double)(int64_t)position;
        ops_add_tap(taps, below, size, 1 - (position - below));
        ops_add_tap(taps, below + 1, size, position - below);
    }
}

/* The most planes and results of one sampler, and the taps that it collects before it reads. */
enum { OPS_PLANES = 32, OPS_RESULTS = 64, OPS_PENDING_TAPS = 512 };

/* Samples neighbouring planes of a tensor of shape [..., sizes], all at the same points. It reads
 * many points of a plane before it goes on to the next, since planes lie far apart. */
typedef struct ops_sampler {
    const ge_tensor *tensor;
    int64_t first_plane, planes, plane_size;
    int32_t rank;
    bool takes_maximum; /* of the weighted taps, in place of their sum */
    int32_t pending, results;
    int32_t ends[OPS_RESULTS]; /* of each result's pending taps */
    int64_t offsets[OPS_PENDING_TAPS];
    double weights[OPS_PENDING_TAPS];
    double values[OPS_PLANES][OPS_RESULTS];
} ops_sampler;

/* The sampler takes up to OPS_PLANES of the `planes`. The last `rank` axes make up a plane. */
void ops_sampler_init(ops_sampler *sampler, const ge_tensor *tensor, int32_t rank,
                      int64_t first_plane, int64_t planes);
/* Starts the next result of each plane from a value. */
static inline void ops_sampler_next(ops_sampler *sampler, double start) {
    for (int64_t plane = 0; plane < sampler->planes; plane++) {
        sampler->values[plane][sampler->results] = start;
    }
    sampler->ends[sampler->results++] = sampler->pending;
}
/* Adds `weight` times a sample to the latest result. There are `taps` for each axis. */
void ops_sampler_add(ops_sampler *sampler, const ops_taps *taps, double weight);
/* Completes `values`, and starts again from the first result. */
void ops_sampler_finish(ops_sampler *sampler);
/* The same, and stores each plane's results side by side, in planes that lie `step` apart. */
void ops_sampler_store(ops_sampler *sampler, const ge_tensor *target, int64_t first, int64_t step);

#endif
