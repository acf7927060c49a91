/* A direct convolution of whole images, spread over the threads. */
#ifndef CPU_CONV_DENSE_H
#define CPU_CONV_DENSE_H

#include "direct.h"

/* A task takes one of `bands` of rows and one of `parts` of the filters, in one image. */
typedef struct cpu_dense_layer {
    cpu_direct direct;
    int64_t images, bands, parts;
} cpu_dense_layer;

/* Completes a plan that has `images` and the first three fields of `direct`, and adds its task
 * scratch and cost to `setup`. */
ge_status cpu_dense_layer_plan(ge_call *call, cpu_dense_layer *plan, bool gated, ge_setup *setup);
void cpu_dense_layer_run(const ge_call *call, const cpu_dense_layer *plan,
                         const cpu_operands *operands);

/* A rough time for one image on one thread. */
double cpu_layer_cost_ns(const cpu_kernels *kernels, const cpu_layer *layer);

#endif
