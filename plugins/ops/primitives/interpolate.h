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
void ops_add_tap(ops_taps *taps, double position, int64_t size, double weight);
/* Linear interpolation, with zeros outside the axis. */
ops_taps ops_linear_taps(double position, int64_t size);

/* The most planes that one task samples together. */
#define OPS_PLANES 64

/* Neighbouring planes of a tensor of shape [..., sizes]. */
typedef struct ops_planes {
    const ge_tensor *tensor;
    int64_t first, count;
    int32_t rank;
    const int64_t *sizes;
} ops_planes;

/* Adds `weight` times each plane's sample to its sum. There are `taps` for each axis. */
void ops_sample(const ops_planes *planes, const ops_taps *taps, double weight, double *sums);

#endif
