/* A tensor as strides over a buffer. Transposes, slices and broadcasts change only the view. */
#ifndef GE_VULKAN_COMPILER_VIEW_H
#define GE_VULKAN_COMPILER_VIEW_H

#include <gengine/kit/shape.h>

/* Some ops split an axis in two. */
enum { GPU_MAX_RANK = GE_MAX_RANK + 2 };

typedef struct gpu_buffer gpu_buffer;

typedef struct gpu_view {
    gpu_buffer *buffer; /* NULL for an operand that is left out */
    int64_t offset;     /* in elements, as are the strides */
    int32_t rank;
    int64_t shape[GPU_MAX_RANK], strides[GPU_MAX_RANK];
} gpu_view;

/* Axes, from the outermost to the innermost. */
typedef struct gpu_order {
    int32_t axes[GPU_MAX_RANK];
} gpu_order;

int64_t gpu_count(gpu_view view);
/* The offset of the element with this row-major index. */
int64_t gpu_offset_of(const gpu_view *view, int64_t index);
/* Whether an axis repeats elements. */
bool gpu_is_broadcast(gpu_view view);

gpu_order gpu_row_major(void);
/* The order in which the axes lie in the buffer. */
gpu_order gpu_order_of(gpu_view view);
/* The view of the same shape that fills a buffer, with its axes in this order. */
gpu_view gpu_dense(gpu_view view, gpu_order order);
/* Row-major, and without a buffer. */
gpu_view gpu_shaped(int32_t rank, const int64_t *shape);

gpu_view gpu_permute(gpu_view view, gpu_order order);
gpu_view gpu_move_axis(gpu_view view, int32_t from, int32_t to);
/* Adds an axis along which the elements repeat. */
gpu_view gpu_insert_axis(gpu_view view, int32_t axis, int64_t size);
/* Keeps the first position of the axis. */
gpu_view gpu_remove_axis(gpu_view view, int32_t axis);
/* Makes two axes of one, the first with this size. */
gpu_view gpu_split_axis(gpu_view view, int32_t axis, int64_t size);
gpu_view gpu_slice(gpu_view view, int32_t axis, int64_t start, int64_t count, int64_t step);
/* The shape that both broadcast to. */
gpu_view gpu_common_shape(gpu_view a, gpu_view b);
/* To the shape of `like`, as NumPy does. */
gpu_view gpu_broadcast(gpu_view view, gpu_view like);
/* The same elements in the same order, with the fewest axes. */
gpu_view gpu_coalesce(gpu_view view);
/* Gives it the shape of `like`. False if strides cannot express that. */
bool gpu_try_reshape(gpu_view *view, gpu_view like);

#endif
