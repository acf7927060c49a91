/* The direct convolution: an indirect GEMM, whose rows are read in place from the image. */
#ifndef CPU_CONV_DIRECT_H
#define CPU_CONV_DIRECT_H

#include "layer.h"

/* A layer's plan for one shape. */
typedef struct cpu_direct {
    const cpu_kernels *kernels;
    cpu_layer layer;
    bool planar;        /* the input is channels-first */
    bool is_narrow;     /* as cpu_direct_is_narrow says */
    bool streams;       /* as in cpu_gemm */
    bool gates_weights; /* scales the weights by the gate, as they are fewer than the inputs */
    int64_t chunk_rows; /* of the output, in one GEMM */
    /* A layer with padding reads a padded copy of each chunk's rows, and others the input. */
    bool padded;
    int64_t width, plane; /* of what it reads: pixels in a row, and in a plane */
    int64_t tap_rows;     /* and rows from one row of taps to the next */
    int64_t runs;         /* this and the offsets as in cpu_gemm */
    int64_t *row_offsets, *run_offsets;
    int64_t scratch_floats, sparse_floats; /* the sparse GEMM's floats are the first part */
} cpu_direct;

/* Whether a layer has so few filters that the narrow GEMM is quicker. */
bool cpu_direct_is_narrow(const cpu_kernels *kernels, const cpu_layer *layer);
int64_t cpu_direct_packed_count(const cpu_kernels *kernels, const cpu_layer *layer);
/* Packs ONNX's weights, which need not be aligned, on the call's threads. */
void cpu_direct_pack(const ge_call *call, const cpu_kernels *kernels, const cpu_layer *layer,
                     bool planar, const void *weights, float *packed);
/* Whether a layer without a gate should take the rounded GEMM, and the rounding of packed weights.
 */
bool cpu_direct_rounds(const ge_call *call, const cpu_kernels *kernels, const cpu_layer *layer);
void cpu_direct_round(const cpu_kernels *kernels, const cpu_layer *layer, float *packed);

/* The size of the packed weights; 0 for an absent layer. */
int64_t cpu_direct_weight_bytes(const cpu_direct *plan);
/* Completes a plan whose first three fields are set. */
ge_status cpu_direct_plan(ge_call *call, cpu_direct *plan, bool gated);
/* Computes some rows and filters of one image. The filters start at a whole panel of their group.
 * `out` and the epilogue belong to the first of those rows and filters. */
void cpu_direct_run(const ge_call *call, const cpu_direct *plan, const cpu_layer_args *args,
                    ge_range rows, ge_range filters, float *scratch);

/* ---- Whole images, spread over the threads ---- */

/* A task takes one part of the rows and one part of the filters, in one image. */
typedef struct cpu_direct_tasks {
    cpu_direct direct;
    int64_t images, row_parts, filter_parts;
} cpu_direct_tasks;

/* Completes a plan that has `images` and the first three fields of `direct`, and adds its task
 * scratch and cost to `setup`. */
ge_status cpu_direct_tasks_plan(ge_call *call, cpu_direct_tasks *plan, bool gated, ge_setup *setup);
void cpu_direct_tasks_run(const ge_call *call, const cpu_direct_tasks *plan,
                          const cpu_layer_args *args);

/* A rough time for one image on one thread. */
double cpu_layer_cost_ns(const cpu_kernels *kernels, const cpu_layer *layer);

#endif
