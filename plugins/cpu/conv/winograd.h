/* Convolution by Winograd's minimal filtering, for kernels with stride 1.
 *
 * A dilated layer's tiles interleave, and each takes every so many pixels. A long kernel along one
 * axis is cut into segments of a variant's taps, of which the last may lack one. The segments of
 * the input count as further channels, so one GEMM at each point adds them up. */
#ifndef CPU_CONV_WINOGRAD_H
#define CPU_CONV_WINOGRAD_H

#include "layer.h"

/* A layer's plan for one shape. */
typedef struct cpu_winograd {
    const cpu_kernels *kernels;
    cpu_layer layer; /* once it is planned, one of its `groups` */
    const cpu_winograd_variant *variant;
    int64_t images, groups, group_floats, segments, depth;
    int64_t tiles_down, tiles_across;
    /* Tiles go in blocks whose transformed input (`points`) stays in the cache. With too few tiles
     * for the threads, they share each block, and take one of `parts` of the filters each. */
    int64_t blocks, block_tiles, parts;
    int64_t tile_stride, point_stride;
    int64_t direct_offset; /* in a task's scratch, of the room for tiles with outliers */
    int64_t units;         /* nearly equal groups of tiles, which blocks do not cut */
} cpu_winograd;

static inline int64_t cpu_winograd_segments(const cpu_winograd_variant *variant,
                                            const cpu_layer *layer) {
    return variant->axes == 2 ? 1 : ge_ceil_div(cpu_layer_taps(layer), variant->taps);
}
/* The length of the sums at each point. */
static inline int64_t cpu_winograd_depth(const cpu_winograd_variant *variant,
                                         const cpu_layer *layer) {
    return cpu_winograd_segments(variant, layer) * layer->channels;
}

/* One of a layer's groups, as a layer of its own. */
static inline cpu_layer cpu_layer_group(cpu_layer layer) {
    layer.channels /= layer.groups;
    layer.filters /= layer.groups;
    layer.groups = 1;
    return layer;
}

/* Of the variants that have a bit in `allowed`, the one that a cost model finds fastest, or NULL if
 * the direct convolution is. */
const cpu_winograd_variant *cpu_winograd_choose(const cpu_kernels *kernels, const cpu_layer *layer,
                                                int64_t images, uint32_t allowed);

/* Each group has an equal share. */
int64_t cpu_winograd_packed_count(const cpu_kernels *kernels, const cpu_winograd_variant *variant,
                                  const cpu_layer *layer);
/* Where the packed weights of a group have what the transforms call `smallest` and `gains`. */
int64_t cpu_winograd_smallest_offset(const cpu_kernels *kernels,
                                     const cpu_winograd_variant *variant, const cpu_layer *layer);
int64_t cpu_winograd_gains_offset(const cpu_kernels *kernels, const cpu_winograd_variant *variant,
                                  const cpu_layer *layer);
/* Transforms and packs ONNX's weights, which need not be aligned, on the call's threads. False if
 * some are too large for that, or not finite. */
bool cpu_winograd_pack(const ge_call *call, const cpu_kernels *kernels,
                       const cpu_winograd_variant *variant, const cpu_layer *layer,
                       const void *weights, float *packed);

/* Completes a plan whose first four fields are set, and declares its scratch and cost. */
void cpu_winograd_plan(const ge_call *call, cpu_winograd *plan, ge_setup *setup);
/* Computes all images, on the call's threads. */
void cpu_winograd_run(const ge_call *call, const cpu_winograd *plan, const cpu_layer_args *args);

/* ---- Outliers ----
 *
 * Each output of a tile gets a rounding error in proportion to the whole tile's input, and a NaN or
 * an infinity reaches them all. So a tile with far larger values than one output's receptive field
 * has is convolved directly. That depends on the tile's values, not on the threads. */

/* Tells for each tile whether it needs the direct convolution, once it has its energies. */
void cpu_find_outliers(const cpu_winograd *plan, const cpu_winograd_tiles *input,
                       const cpu_winograd_tiles *output, const float *image, bool *outliers);

/* Convolves tile `index` with one panel of filters, to which the output and the epilogue of `args`
 * belong. Its weights are as recover_weights gives them. `padded` has room for a tile's input. */
void cpu_convolve_tile(const cpu_winograd *plan, const cpu_winograd_tiles *input,
                       const cpu_winograd_tiles *output, int64_t index, const cpu_layer_args *args,
                       float *padded);

#endif
