/* The steps that ops are made of, one kind for each shader. They take and give views, and choose
 * the layout of their results themselves. */
#ifndef GE_VULKAN_COMPILER_KERNELS_H
#define GE_VULKAN_COMPILER_KERNELS_H

#include "builder.h"

#include <gengine/kit/window.h>

/* -- map.c -- */

/* Applies one instruction to operands that broadcast. Fusion joins such steps later. */
#define GPU_APPLY(builder, opcode, ...) gpu_apply(builder, opcode, (const gpu_view[3]){__VA_ARGS__})
gpu_view gpu_apply(gpu_builder *builder, uint8_t opcode, const gpu_view operands[3]);
/* The same with a number as the second operand. */
gpu_view gpu_apply_number(gpu_builder *builder, uint8_t opcode, gpu_view x, double number);
/* The same with two, for GPU_CLAMP, GPU_CHECK and GPU_MULTIPLY_ADD. */
gpu_view gpu_apply_numbers(gpu_builder *builder, uint8_t opcode, gpu_view x, double b, double c);
/* `x`, or else a run on the CPU if an element is not finite. */
gpu_view gpu_check_finite(gpu_builder *builder, gpu_view x);
/* Whether float16 is as good for it as what it has. */
bool gpu_suits_half(gpu_view view);

/* `from` may broadcast. */
void gpu_copy(gpu_builder *builder, gpu_view to, gpu_view from);
/* These two copy only if they must. */
gpu_view gpu_reshape(gpu_builder *builder, gpu_view view, gpu_view like);
gpu_view gpu_make_last_axis_dense(gpu_builder *builder, gpu_view view);

/* The order for a result with the shape of `x`. */
gpu_order gpu_order_like(gpu_view x);
/* The same for one of another shape, in which an axis of one element may have grown. */
gpu_order gpu_order_for(gpu_view x, gpu_view shape);

/* -- gather.c -- */

/* data[positions] along an axis of `length` and `pitch`, which `data` no longer has. Both have the
 * result's shape. With `weights`, they and the positions have an axis before those, along which the
 * products are added. */
gpu_view gpu_gather(gpu_builder *builder, gpu_view data, int64_t length, int64_t pitch,
                    gpu_view positions, const gpu_view *weights, gpu_order order);

/* -- reduce.c -- */

/* A GPU_REDUCE kind along the axes in the mask. A reduction keeps them, with one element each. */
gpu_view gpu_reduce(gpu_builder *builder, uint32_t kind, gpu_view x, uint32_t axes, float epsilon);
/* The positions of the greatest elements along the last axis, in order. It compares all pairs. */
gpu_view gpu_find_greatest(gpu_builder *builder, gpu_view x, int64_t count);

/* -- window.c -- */

/* Sets a step's window and its first input: `x`, as [leading axes, spatial axes, channels]. */
void gpu_set_window(gpu_builder *builder, gpu_step *step, gpu_view x, const ge_window *window,
                    bool is_transposed);
/* The shape [images, window's outputs, channels]. */
gpu_view gpu_window_result(int64_t images, const ge_window *window, int64_t channels);
/* A GPU_WINDOW kind on [images, spatial axes, channels], with weights [taps, channels] or none. */
gpu_view gpu_slide(gpu_builder *builder, uint32_t kind, gpu_view x, const gpu_view *weights,
                   const ge_window *window, bool is_transposed);

/* -- product.c -- */

/* [batch axes, rows, depth] times [batch axes, depth, columns], where the batch axes broadcast. */
gpu_view gpu_multiply(gpu_builder *builder, gpu_view a, gpu_view b);
/* [images, spatial axes, channels] with weights [groups, taps, a group's channels and filters]. */
gpu_view gpu_convolve(gpu_builder *builder, gpu_view x, gpu_view weights, const ge_window *window,
                      bool is_transposed);

#endif
