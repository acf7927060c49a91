/* Runs a channelwise layer, and the convolutions on either side of it, a few rows at a time, so
 * that the wide images between them never leave the cache. */
#ifndef CPU_CONV_PIPELINE_H
#define CPU_CONV_PIPELINE_H

#include "block.h"
#include "direct.h"

/* A task takes one part of the rows and one part of the channels, in one image. The last layer
 * needs every channel, so if the channels are split it runs afterwards. */
typedef struct cpu_pipeline {
    const cpu_kernels *kernels;
    int64_t images;
    cpu_direct first;
    cpu_layer middle;
    cpu_direct_tasks last;
    int64_t row_parts, channel_parts;
    int64_t step_rows; /* of the output, at a time */
    /* The first layer writes to a ring buffer of this many rows, with this many floats a pixel. */
    int64_t ring_rows, ring_width;
    int64_t ring_floats, step_floats;
} cpu_pipeline;

/* For a block with a middle layer, whose layers are resolved. */
ge_status cpu_pipeline_plan(ge_call *call, const cpu_kernels *kernels,
                            const cpu_block_params *params, int64_t images, cpu_pipeline *plan,
                            ge_setup *setup);
/* Each layer's arguments hold the block's input and output. `means` may be NULL. */
void cpu_pipeline_run(const ge_call *call, const cpu_pipeline *plan,
                      const cpu_layer_args args[CPU_LAYERS], float *means);

#endif
