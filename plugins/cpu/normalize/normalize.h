/* Normalisations and Softmax, in float32. */
#ifndef CPU_NORMALIZE_NORMALIZE_H
#define CPU_NORMALIZE_NORMALIZE_H

#include "graph/patterns.h"

extern const ge_phases cpu_layer_norm_kernel, cpu_batch_norm_kernel, cpu_unit_norm_kernel,
    cpu_group_norm_kernel, cpu_softmax_kernel;
extern const ge_op cpu_channel_moments_op;
cpu_rewriter cpu_fuse_normalization, cpu_sink_past_normalization;

#endif
