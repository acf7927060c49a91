/* The microkernels that treat each channel of a channels-last image alone: depthwise convolution,
 * pooling and interpolation. Strides count floats. */
#ifndef CPU_KERNELS_CHANNELWISE_H
#define CPU_KERNELS_CHANNELWISE_H

#include "axis.h"
#include "epilogue.h"

typedef enum cpu_layer_kind {
    CPU_NO_LAYER,
    CPU_CONV, /* mixes channels; all later kinds are channelwise */
    CPU_DEPTHWISE,
    CPU_MAXIMUM, /* this and the rest are pools */
    CPU_AVERAGE,
    CPU_AVERAGE_WITH_PADDING /* count_include_pad */
} cpu_layer_kind;

/* A depthwise convolution or a pool. */
typedef struct cpu_channelwise {
    cpu_layer_kind kind;
    cpu_axis down, across; /* the height and the width */
    int64_t channels;
    /* Row `y` of the input is row `y % held_rows` here, so that it can be a ring buffer. */
    const float *in;
    int64_t in_stride, held_rows;
    int64_t out_stride;
    const float *weights; /* a row of channels for each tap */
    int64_t weight_stride;
    const float *bias; /* may be NULL */
    cpu_activation activation;
} cpu_channelwise;

/* A place between the pixel `index` and the next. With a fraction of 0 the next is not read. */
typedef struct cpu_lerp {
    int32_t index;
    float fraction;
} cpu_lerp;

typedef struct cpu_channelwise_kernels {
    /* Convolves or pools the output rows from `first` to `end`; `out` is the first of them. */
    void (*slide)(const cpu_channelwise *layer, int64_t first, int64_t end, float *out);
    /* Each column's sum times `scale`, or with CPU_MAXIMUM its maximum. A mean never overflows. */
    void (*reduce)(cpu_layer_kind kind, int64_t rows, int64_t columns, const float *in,
                   int64_t stride, float scale, float *out);
    /* Multiplies each column of a dense matrix by its factor. */
    void (*scale)(int64_t rows, int64_t columns, const float *in, const float *factors, float *out);
    /* The same for each row, which is whole vectors. */
    void (*scale_rows)(int64_t rows, int64_t columns, const float *in, const float *factors,
                       float *out);
    /* Copies a matrix, and fills each row with zeros up to `width`. */
    void (*widen)(int64_t rows, int64_t columns, const float *in, int64_t in_stride, int64_t width,
                  float *out, int64_t out_stride);
    /* Interpolates a dense row of pixels at each of `count` places. */
    void (*lerp)(int64_t count, const cpu_lerp *places, int64_t channels, const float *in,
                 float *out);
} cpu_channelwise_kernels;

/* ---- The same on channels-first planes, a vector of neighbouring outputs at a time ----
 *
 * They read a padded copy of some rows, in which each row is split into as many phases as the
 * stride is long, so that a tap of neighbouring outputs reads neighbouring floats. */

typedef struct cpu_planar {
    cpu_layer_kind kind; /* CPU_DEPTHWISE, CPU_MAXIMUM or CPU_AVERAGE, which divides by `taps` */
    int64_t rows, width, taps;
    const float *copy;      /* with a vector to spare at its end */
    const int64_t *offsets; /* of each tap of the first output */
    int64_t row_step;       /* in the copy, from one row of output to the next */
    const float *weights;
    float bias;
    float *out;
} cpu_planar;

enum { CPU_SAMPLED_POINTS = 128 };

/* GridSample's linear mode at up to CPU_SAMPLED_POINTS points, in planes of at least 2 by 2. */
typedef struct cpu_sampling {
    int64_t points, planes, height, width;
    const float *grid; /* x and y of each point, where -1 and 1 are the edges */
    bool aligns_corners, extends_border;
    const float *in;
    float *out;
    int64_t out_stride; /* from one plane to the next */
} cpu_sampling;

typedef struct cpu_sample_kernels {
    void (*sample)(const cpu_sampling *job);
} cpu_sample_kernels;

typedef struct cpu_planar_kernels {
    /* Copies, from each of some rows, `count` floats that lie `step` apart. */
    void (*take_every)(int64_t step, int64_t rows, int64_t count, const float *in,
                       int64_t in_stride, float *out, int64_t out_stride);
    void (*slide)(const cpu_planar *layer);
} cpu_planar_kernels;

#endif
