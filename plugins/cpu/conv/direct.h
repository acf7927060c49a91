/* The direct convolution: a matrix product whose rows are read in place from the image. */
#ifndef CPU_CONV_DIRECT_H
#define CPU_CONV_DIRECT_H

#include "layer.h"

/* A layer's plan for one shape. */
typedef struct cpu_direct {
    const cpu_kernels *kernels;
    cpu_layer layer;
    bool planar; /* the input is channels-first */
    bool streams;
    bool gates_weights; /* since they are fewer than the inputs */
    int64_t chunk_rows; /* of the output, in one product */
    /* A layer with padding reads a padded copy of each chunk's rows, and others the input. */
    bool padded;
    int64_t width, plane; /* of what it reads: pixels in a row, and in a plane */
    int64_t tap_rows;     /* from one row of taps to the next, there */
    int64_t runs;
    int64_t *row_offsets, *run_offsets;
    int64_t scratch_floats, sparse_floats; /* the second is for sparse.h, and the first part */
} cpu_direct;

int64_t cpu_direct_packed_count(const cpu_kernels *kernels, const cpu_layer *layer);
/* Packs ONNX's weights, which need not be aligned, on the call's threads. */
void cpu_direct_pack(const ge_call *call, const cpu_kernels *kernels, const cpu_layer *layer,
                     bool planar, const void *weights, float *packed);

/* Of the packed weights; 0 for an absent layer. */
int64_t cpu_direct_weight_bytes(const cpu_direct *plan);
/* Completes a plan whose first three fields are set. */
ge_status cpu_direct_plan(ge_call *call, cpu_direct *plan, bool gated);
/* Computes some rows and filters of one image. The filters start at a whole panel of their group.
 * `out` and the epilogue belong to the first of those rows and filters. */
void cpu_direct_run(const ge_call *call, const cpu_direct *plan, const cpu_operands *operands,
                    ge_range rows, ge_range filters, float *scratch);

/* ---- Whole images, spread over the threads ---- */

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
