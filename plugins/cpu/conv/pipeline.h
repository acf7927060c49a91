/* Runs a channelwise layer, and the convolutions on either side of it, a few rows at a time, so
 * that the wide images between them never leave the cache. */
#ifndef CPU_CONV_PIPELINE_H
#define CPU_CONV_PIPELINE_H

#include "block.h"
#include "direct.h"

/* A task takes one of `bands` of rows and one of `slices` of the channels, in one image. The last
 * layer needs every channel, so with several slices it runs afterwards. */
typedef struct cpu_pipeline {
    const cpu_kernels *kernels;
    int64_t images;
    cpu_direct first;
    cpu_layer middle;
    cpu_dense_layer last;
    int64_t bands, slices;
    int64_t step_rows;             /* of the output, at a time */
    int64_t ring_rows, ring_width; /* of the first layer's results: rows, and floats in a pixel */
    int64_t ring_floats, step_floats;
} cpu_pipeline;

/* For a block with a middle layer, whose layers are resolved. */
ge_status cpu_pipeline_plan(ge_call *call, const cpu_kernels *kernels, const cpu_block_form *form,
                            int64_t images, cpu_pipeline *plan, ge_setup *setup);
/* Each layer's operands hold the block's input and output. `means` may be NULL. */
void cpu_pipeline_run(const ge_call *call, const cpu_pipeline *plan,
                      const cpu_operands operands[CPU_LAYERS], float *means);

#endif
