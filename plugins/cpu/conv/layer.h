/* One convolution or pool on a channels-last image, and what its implementations share. */
#ifndef CPU_CONV_LAYER_H
#define CPU_CONV_LAYER_H

#include "graph/patterns.h"
#include "loops/tasks.h"

typedef enum cpu_padding {
    CPU_PADS_EXPLICIT,
    CPU_PADS_EXPLICIT_CEIL,
    CPU_PADS_SAME_UPPER,
    CPU_PADS_SAME_LOWER
} cpu_padding;

/* Every field is an int64_t, so that an attribute can hold it. An image with one spatial axis is a
 * single row. Sizes and automatic padding hold only once the layer is resolved. */
typedef struct cpu_layer {
    int64_t kind;                      /* a cpu_layer_kind */
    int64_t padding;                   /* a cpu_padding */
    cpu_axis down, across;             /* the height and the width */
    int64_t channels, filters, groups; /* a pool takes any number of channels */
} cpu_layer;

/* Reads the window of a Conv, whose weights have the spatial sizes `kernel`, or of a pool. False
 * if it is not one that these kernels take. */
bool cpu_layer_read(cpu_layer *layer, const ge_node *node, int32_t axes, const int64_t *kernel);
/* Fits the layer to an input whose sizes may be unknown, or says why it does not fit. */
ge_status cpu_layer_resolve(const ge_call *call, cpu_layer *layer, int64_t height, int64_t width,
                            int64_t channels);

static inline bool cpu_layer_is_pointwise(const cpu_layer *layer) {
    return layer->kind == CPU_CONV && cpu_axis_is_pointwise(&layer->down) &&
           cpu_axis_is_pointwise(&layer->across);
}
static inline int64_t cpu_layer_taps(const cpu_layer *layer) {
    return layer->down.kernel * layer->across.kernel;
}
/* The length of each sum, which is K of the GEMM. */
static inline int64_t cpu_layer_depth(const cpu_layer *layer) {
    return cpu_layer_taps(layer) * (layer->kind == CPU_CONV ? layer->channels / layer->groups : 1);
}
static inline int64_t cpu_layer_pixels(const cpu_layer *layer) {
    return layer->down.output * layer->across.output;
}
/* These two are for one image. */
static inline int64_t cpu_layer_input_floats(const cpu_layer *layer) {
    return layer->down.input * layer->across.input * layer->channels;
}
static inline double cpu_layer_flops(const cpu_layer *layer) {
    return 2.0 * (double)cpu_layer_pixels(layer) * (double)cpu_layer_depth(layer) *
           (double)layer->filters;
}

/* The operands of one layer in one run. */
typedef struct cpu_layer_args {
    const float *in, *weights;
    bool is_rounded;   /* the weights are those of the rounded GEMM */
    bool skips_zeros;  /* may use the sparse GEMM: the weights are finite */
    const float *gate; /* NULL, or a factor for each input channel of each image */
    float *out;
    int64_t out_stride;
    cpu_epilogue epilogue; /* the stride of its residual is also that one's channels */
} cpu_layer_args;

#endif
