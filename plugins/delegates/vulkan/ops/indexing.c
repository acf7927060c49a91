/* The ops that pick elements at positions which they are given, or find. */
#include "ops.h"

#include <math.h>

/* Its axis becomes `count` axes with these sizes, along which it repeats. */
static gpu_view replace_axis(gpu_view x, int32_t axis, int32_t count, const int64_t *sizes) {
    x = gpu_remove_axis(x, axis);
    for (int32_t i = 0; i < count; i++) {
        x = gpu_insert_axis(x, axis + i, sizes[i]);
    }
    return x;
}

/* Gives it axes of one element, before those from `first` on and after its last, to broadcast. */
static gpu_view align(gpu_view table, int32_t first, int32_t axis, gpu_view like) {
    for (int32_t i = 0; i < axis; i++) {
        table = gpu_insert_axis(table, first, 1);
    }
    while (table.rank < like.rank) {
        table = gpu_insert_axis(table, table.rank, 1);
    }
    return gpu_broadcast(table, like);
}

gpu_view gpu_resample(gpu_builder *builder, gpu_view x, int32_t axis, gpu_view positions,
                      const gpu_view *weights) {
    x = gpu_on_device(builder, x, false);
    gpu_view data = replace_axis(x, axis, 1, &positions.shape[positions.rank - 1]);
    gpu_view like = weights ? gpu_insert_axis(data, 0, positions.shape[0]) : data;
    gpu_view aligned = weights ? align(*weights, 1, axis, like) : like;
    return gpu_gather(builder, data, x.shape[axis], x.strides[axis],
                      align(positions, weights != NULL, axis, like), weights ? &aligned : NULL,
                      gpu_order_for(x, data));
}

static void lower_gather(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view x = call->in[0], indices = call->in[1];
    int32_t axis = gpu_node_axis(call);
    if (gpu_is_constant(indices) && !gpu_is_constant(x) && gpu_count(indices) == 1) {
        double index = gpu_load(&indices.buffer->source, indices.offset);
        index += index < 0 ? (double)x.shape[axis] : 0;
        if (index >= 0 && index < (double)x.shape[axis]) {
            call->out[0] = replace_axis(gpu_slice(x, axis, (int64_t)index, 1, 1), axis,
                                        indices.rank, indices.shape);
            return;
        }
    }
    x = gpu_on_device(builder, x, false);
    gpu_view data = replace_axis(x, axis, indices.rank, indices.shape);
    call->out[0] =
        gpu_gather(builder, data, x.shape[axis], x.strides[axis], align(indices, 0, axis, data),
                   NULL, indices.rank == 1 ? gpu_order_for(x, data) : gpu_row_major());
}

static gpu_view gather_elements(gpu_builder *builder, gpu_view x, int32_t axis, gpu_view indices) {
    x = gpu_on_device(builder, x, false);
    gpu_view data = x;
    memcpy(data.shape, indices.shape, sizeof data.shape);
    data.strides[axis] = 0;
    return gpu_gather(builder, data, x.shape[axis], x.strides[axis], indices, NULL,
                      gpu_order_like(indices));
}

static void lower_gather_elements(const gpu_call *call) {
    call->out[0] = gather_elements(call->builder, call->in[0], gpu_node_axis(call), call->in[1]);
}

static void lower_top_k(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    int32_t axis = gpu_node_axis(call), last = call->in[0].rank - 1;
    bool takes_least =
        ge_node_attribute(call->node, "largest") && !ge_node_int(call->node, "largest");
    gpu_view keys = gpu_apply_numbers(builder, GPU_CHECK, call->in[0], -INFINITY, INFINITY);
    keys = takes_least ? gpu_apply_number(builder, GPU_MULTIPLY, keys, -1) : keys;
    int64_t count = call->out[call->out[0].buffer ? 0 : 1].shape[axis];
    call->out[1] = gpu_move_axis(gpu_find_greatest(builder, gpu_move_axis(keys, axis, last), count),
                                 last, axis);
    call->out[0] = gather_elements(builder, call->in[0], axis, call->out[1]);
}

/* One coordinate of points, whose last axis has them all. */
static gpu_view coordinate_of(gpu_view points, int32_t index) {
    return gpu_remove_axis(gpu_slice(points, points.rank - 1, index, 1, 1), points.rank - 1);
}

gpu_view gpu_gather_points(gpu_builder *builder, gpu_view x, int32_t first, int32_t count,
                           gpu_view positions, const gpu_view *weights) {
    gpu_view flat = x;
    for (int32_t i = 1; i < count; i++) {
        flat = gpu_remove_axis(flat, first + 1);
        flat.shape[first] *= x.shape[first + i];
    }
    x = gpu_on_device(builder, gpu_reshape(builder, x, flat), false);
    int32_t skipped = first + (weights != NULL);
    gpu_view data = replace_axis(x, first, positions.rank - skipped, positions.shape + skipped);
    gpu_view like = weights ? gpu_insert_axis(data, 0, positions.shape[0]) : data;
    gpu_view aligned = weights ? align(*weights, 0, 0, like) : like;
    return gpu_gather(builder, data, x.shape[first], x.strides[first], align(positions, 0, 0, like),
                      weights ? &aligned : NULL, gpu_row_major());
}

static void lower_gather_nd(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view x = call->in[0], indices = call->in[1], position = gpu_number(builder, 0);
    int32_t first = (int32_t)ge_node_int(call->node, "batch_dims");
    int32_t count = (int32_t)indices.shape[indices.rank - 1];
    if (count == 0) {
        gpu_decline(builder, "an operand is empty");
        return;
    }
    for (int32_t i = 0; i < count; i++) {
        double size = (double)x.shape[first + i];
        gpu_view index =
            gpu_apply_numbers(builder, GPU_CHECK, coordinate_of(indices, i), -size, size - 1);
        index = GPU_APPLY(builder, GPU_MULTIPLY_ADD, gpu_apply_number(builder, GPU_LESS, index, 0),
                          gpu_number(builder, size), index);
        position = GPU_APPLY(builder, GPU_MULTIPLY_ADD, position, gpu_number(builder, size), index);
    }
    call->out[0] = gpu_gather_points(builder, x, first, count, position, NULL);
}

/* Where the points of a GridSample lie along a spatial axis. */
static gpu_view locate_points(const gpu_call *call, int32_t axis) {
    gpu_builder *builder = call->builder;
    double size = (double)call->in[0].shape[2 + axis];
    double margin = strcmp(ge_node_string(call->node, "padding_mode"), "zeros") == 0;
    double span = ge_node_int(call->node, "align_corners") ? size - 1 : size;
    gpu_view at =
        gpu_check_finite(builder, coordinate_of(call->in[1], call->in[0].rank - 3 - axis));
    at.buffer->is_half = false;
    at = gpu_apply_numbers(builder, GPU_MULTIPLY_ADD, at, span / 2, (size - 1) / 2);
    return gpu_apply_numbers(builder, GPU_CLAMP, at, -margin, size - 1 + margin);
}

/* A tap for each corner of the cell that a point lies in. */
static void lower_grid_sample(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view x = call->in[0], position = gpu_number(builder, 0), weight = gpu_number(builder, 1);
    int32_t rank = x.rank - 2;
    for (int32_t axis = 0; axis < rank; axis++) {
        float *sides;
        double size = (double)x.shape[2 + axis];
        gpu_view side = gpu_add_table(builder, gpu_shaped(GE_COUNTED(INT64_C(1) << rank)), &sides);
        for (int32_t corner = 0; sides && corner < 1 << rank; corner++) {
            sides[corner] = (float)(corner >> axis & 1);
        }
        gpu_view at = locate_points(call, axis);
        gpu_view tap = GPU_APPLY(builder, GPU_ADD, GPU_APPLY(builder, GPU_FLOOR, at),
                                 gpu_along_axis(builder, side, 0, x.rank));
        gpu_view inside = gpu_apply_numbers(builder, GPU_CLAMP, tap, 0, size - 1);
        gpu_view share =
            GPU_APPLY(builder, GPU_ABSOLUTE, GPU_APPLY(builder, GPU_SUBTRACT, at, tap));
        share = gpu_apply_numbers(builder, GPU_MULTIPLY_ADD, share, -1, 1);
        share = GPU_APPLY(builder, GPU_MULTIPLY, share, GPU_APPLY(builder, GPU_EQUAL, tap, inside));
        weight = GPU_APPLY(builder, GPU_MULTIPLY, weight, share);
        position =
            GPU_APPLY(builder, GPU_MULTIPLY_ADD, position, gpu_number(builder, size), inside);
    }
    x = gpu_make_last_axis_dense(builder, gpu_move_axis(x, 1, rank + 1));
    call->out[0] =
        gpu_move_axis(gpu_gather_points(builder, x, 1, rank, position, &weight), rank + 1, 1);
}

static const char *refuse_grid_sample(const ge_node *node) {
    return !strstr(ge_node_string(node, "mode"), "linear") ? "it is not linear"
           : strcmp(ge_node_string(node, "padding_mode"), "reflection") == 0
               ? "it reflects"
               : gpu_refuse_integers(node);
}

const gpu_op gpu_indexing_ops[] = {
    {"Gather", .lower = lower_gather},
    {"GatherElements", .lower = lower_gather_elements},
    {"GatherND", .lower = lower_gather_nd},
    {"GridSample", lower_grid_sample, .refuse = refuse_grid_sample},
    {"TopK", lower_top_k, .extra_outputs = 1},
    {0},
};
