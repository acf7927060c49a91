/* The weights of an 8-bit convolution or matrix product, packed into panels.
 *
 * What a row of input contributes lies in runs of neighbouring elements, each cut into words. A
 * panel has a step for each word. A weight less its zero point may not fit a signed byte; then the
 * word is cut into parts, and the panel repeats its step for those, after all other steps. Such
 * weights are rare, so this is cheaper than correcting each result by the sum of its inputs. The
 * burst GEMM's weights are made modest in the same way. */
#ifndef CPU_QUANTIZED_WEIGHTS_H
#define CPU_QUANTIZED_WEIGHTS_H

#include "quantized.h"

enum {
    CPU_IN_X,
    CPU_IN_X_ZERO,
    CPU_IN_W,
    CPU_IN_W_ZERO,
    CPU_IN_BIAS,
    CPU_IN_SCALES,
    CPU_IN_SHIFTS,
    CPU_IN_RESIDUAL,
    CPU_IN_COUNT
};

/* A matrix product counts as a convolution with one tap. */
typedef struct cpu_filter_shape {
    int64_t groups;
    int64_t channels, filters; /* of one group */
    int64_t height, width;
    int64_t filter_stride, channel_stride; /* in the weights */
    bool has_adjacent_taps;                /* along the width */
    bool is_dense;                         /* without strides and dilations */
    bool is_one_row;                       /* in every run */
} cpu_filter_shape;

static inline bool cpu_is_depthwise(const cpu_filter_shape *shape) {
    return shape->groups > 1 && shape->channels == 1 && shape->filters == 1;
}

/* Whether an output is one pixel, and so the product of a single row and the weights. */
static inline bool cpu_is_one_row(const cpu_filter_shape *shape, const ge_tensor *output) {
    return ge_tensor_count(output) == shape->groups * shape->filters &&
           (shape->groups == 1 || cpu_is_depthwise(shape));
}

typedef struct cpu_qweights {
    const cpu_qgemm_kernels *qgemm;
    const cpu_qsplit_kernels *split;       /* NULL unless the split GEMM is used */
    const cpu_qburst_kernels *burst;       /* NULL unless the burst GEMM is used */
    const cpu_qwinograd_kernels *winograd; /* NULL unless Winograd is used */
    cpu_filter_shape shape;
    cpu_word_layout layout;
    bool is_narrow;   /* pairs that are kept as bytes, and widened before each use */
    int64_t run_taps; /* the taps of one run; a run never spans two lines */
    int64_t run_words, words;
    int64_t panel_count;
    cpu_qpanel *panels;
    /* The word of each step. Panels without repeats share the first `words` entries. */
    int32_t *step_words;
    int64_t step_count, most_steps;
    int64_t bytes;
} cpu_qweights;

/* For create: packs into memory of the call. `in` has the operands up to CPU_IN_SHIFTS. */
ge_status cpu_qweights_pack(ge_call *call, const cpu_kernels *kernels, const ge_tensor *const *in,
                            const cpu_filter_shape *shape, cpu_qweights *packed);

#endif
