/* Lowers nodes to steps. Each file has a family of ops, and a table of them. */
#ifndef GE_VULKAN_OPS_OPS_H
#define GE_VULKAN_OPS_OPS_H

#include "vulkan/compiler/kernels.h"

#include <gengine/kit/match.h>

/* A node to lower, at known shapes. */
typedef struct gpu_call {
    gpu_builder *builder;
    const ge_node *node;
    uint32_t variant;
    /* At least GPU_LEAST_OPERANDS of each. One that the node leaves out has no buffer. */
    const gpu_view *in;
    gpu_view *out; /* each starts as its shape; the first is not empty, unless another is not */
    int32_t in_count, out_count;
} gpu_call;

enum { GPU_LEAST_OPERANDS = 8 };

typedef struct gpu_op {
    const char *name;
    void (*lower)(const gpu_call *call);
    uint32_t variant;
    int32_t extra_outputs; /* those after the first that it can compute */
    /* Why it cannot take the node at any shapes, or NULL. Optional. */
    const char *(*refuse)(const ge_node *node);
} gpu_op;

/* Each ends with a row without a name. */
extern const gpu_op gpu_attention_ops[], gpu_convolution_ops[], gpu_elementwise_ops[],
    gpu_indexing_ops[], gpu_movement_ops[], gpu_normalization_ops[], gpu_matmul_ops[],
    gpu_reduction_ops[], gpu_resize_ops[];

/* -- table.c -- */

/* NULL if the delegate lacks the op. */
const gpu_op *gpu_find_op(const ge_node *node);

/* -- operands.c -- */

static inline ge_type gpu_input_type(const ge_node *node, int32_t index) {
    return ge_value_tensor(ge_node_input(node, index))->type;
}
static inline ge_type gpu_output_type(const ge_node *node) {
    return ge_value_tensor(ge_node_output(node, 0))->type;
}
/* Whether an input is left out, or known before the run. */
bool gpu_is_known(const ge_value *value);

typedef struct gpu_list {
    int32_t count;
    int64_t items[2 * GE_MAX_RANK];
} gpu_list;

/* The integers of an attribute or, without that, of an input that is known. */
gpu_list gpu_read_list(const gpu_call *call, const char *attribute, int32_t input);
/* The position of an axis that may count from the end. */
static inline int32_t gpu_axis(int64_t axis, int32_t rank) {
    return (int32_t)(axis < 0 ? axis + rank : axis);
}
/* Of the `axis` attribute, in the first input. */
static inline int32_t gpu_node_axis(const gpu_call *call) {
    return gpu_axis(ge_node_int(call->node, "axis"), call->in[0].rank);
}
/* The mask of the axes from `first` on. */
static inline uint32_t gpu_axes_from(int32_t first, int32_t rank) {
    return (UINT32_C(1) << rank) - (UINT32_C(1) << first);
}
/* A list, as a view that broadcasts along this axis of `rank`. */
gpu_view gpu_along_axis(gpu_builder *builder, gpu_view list, int32_t axis, int32_t rank);
/* A result of this type. One that is an integer leaves the run to the CPU if it would wrap around
 * there, or is not exact here. */
gpu_view gpu_check_type(gpu_builder *builder, gpu_view x, ge_type type);
/* The range of an integer type, within what a float holds exactly. */
double gpu_lowest(ge_type type);
double gpu_highest(ge_type type);

/* -- elementwise.c -- */

/* Whether it is a DequantizeLinear that the host computes, from any type, as it packs weights. */
bool gpu_dequantizes_constants(const ge_node *node);
const char *gpu_refuse_integers(const ge_node *node);

/* -- movement.c -- */

gpu_view gpu_concatenate(gpu_builder *builder, const gpu_view *parts, int32_t count, int32_t axis);
/* Adds a constant at the end of an axis, up to this size. */
gpu_view gpu_extend(gpu_builder *builder, gpu_view x, int32_t axis, int64_t size, double filler);

/* -- reduction.c -- */

gpu_view gpu_mean(gpu_builder *builder, gpu_view x, uint32_t axes);

/* -- indexing.c -- */

/* Along an axis, at the positions of a table [size], or [taps, size] with weights. */
gpu_view gpu_resample(gpu_builder *builder, gpu_view x, int32_t axis, gpu_view positions,
                      const gpu_view *weights);
/* Picks along `count` axes from `first` on, at row-major positions in them. The positions' axes
 * start as those of `x` do, after the taps if there are weights. */
gpu_view gpu_gather_points(gpu_builder *builder, gpu_view x, int32_t first, int32_t count,
                           gpu_view positions, const gpu_view *weights);

#endif
