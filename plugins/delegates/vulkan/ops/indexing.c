/* The ops that pick elements by their indices. */
#include "ops.h"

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

static void lower_gather_elements(const gpu_call *call) {
    gpu_view x = gpu_on_device(call->builder, call->in[0], false), data = x;
    int32_t axis = gpu_node_axis(call);
    memcpy(data.shape, call->in[1].shape, sizeof data.shape);
    data.strides[axis] = 0;
    call->out[0] = gpu_gather(call->builder, data, x.shape[axis], x.strides[axis], call->in[1],
                              NULL, gpu_order_like(call->in[1]));
}

const gpu_op gpu_gather_ops[] = {
    {"Gather", .lower = lower_gather},
    {"GatherElements", .lower = lower_gather_elements},
    {0},
};
