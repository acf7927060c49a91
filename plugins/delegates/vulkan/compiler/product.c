/* The steps of matrix products and convolutions. */
#include "kernels.h"
#include "tiling.h"

typedef struct product {
    gpu_product_size size;
    gpu_view a, b;
    const ge_window *window;
    bool is_transposed;
    gpu_view result; /* its shape */
    int64_t row_pitch, batch_pitch;
} product;

static gpu_view add_product(gpu_builder *builder, const product *self) {
    const gpu_limits *limits = builder->limits;
    int64_t count = gpu_count(self->result);
    if (count > INT32_MAX || self->size.depth > INT32_MAX) {
        gpu_decline(builder, "the product has more than 2^31 - 1 elements");
    }
    if (self->size.depth == 0 || builder->error.status != GE_OK) {
        return gpu_broadcast(gpu_number(builder, 0), self->result);
    }
    gpu_tiling tiling = gpu_choose_tiling(limits, self->size);
    gpu_view sums = gpu_add_tensor(builder, gpu_insert_axis(self->result, 0, tiling.splits),
                                   gpu_row_major(), tiling.splits == 1);
    gpu_step *step = gpu_add_step(builder, tiling.kernel, sums, self->size.columns % 4 == 0);
    gpu_set_window(builder, step, self->a, self->window, self->is_transposed);
    gpu_add_input(builder, step, gpu_on_device(builder, self->b, true), step->has_quads);
    uint32_t *constants = step->constants;
    constants[GPU_ID_COUNT] = (uint32_t)count;
    constants[GPU_ID_ROWS] = (uint32_t)self->size.rows;
    constants[GPU_ID_COLUMNS] = (uint32_t)self->size.columns;
    constants[GPU_ID_ROW_PITCH] = (uint32_t)self->row_pitch;
    constants[GPU_ID_BATCH_PITCH] = (uint32_t)self->batch_pitch;
    constants[GPU_ID_SPLITS] = (uint32_t)tiling.splits;
    constants[GPU_ID_SPLIT_DEPTH] = (uint32_t)tiling.split_depth;
    constants[GPU_ID_TILE_ROWS] = tiling.tile_rows;
    constants[GPU_ID_TILE_COLUMNS] = tiling.tile_columns;
    constants[GPU_ID_BLOCK_ROWS] = tiling.block_rows;
    constants[GPU_ID_BLOCK_COLUMNS] = tiling.block_columns;
    constants[GPU_ID_MATRIX_ROWS] = limits->cooperative.rows;
    constants[GPU_ID_MATRIX_COLUMNS] = limits->cooperative.columns;
    constants[GPU_ID_MATRIX_DEPTH] = limits->cooperative.depth;
    gpu_set_workgroups(builder, step, tiling.workgroup_size, tiling.workgroups);
    builder->flops += 2.0 * (double)count * (double)self->size.depth;
    if (tiling.splits > 1) {
        sums = gpu_reduce(builder, GPU_REDUCE_SUM, sums, 1, 0);
        sums.buffer->is_half = limits->float16;
    }
    return gpu_remove_axis(sums, 0);
}

static gpu_view batch_axes_of(gpu_view matrices) {
    matrices.rank -= 2;
    return matrices;
}

static gpu_view append_matrix(gpu_view batch, int64_t rows, int64_t columns) {
    return gpu_insert_axis(gpu_insert_axis(batch, batch.rank, rows), batch.rank + 1, columns);
}

gpu_view gpu_multiply(gpu_builder *builder, gpu_view a, gpu_view b) {
    int64_t rows = a.shape[a.rank - 2], depth = a.shape[a.rank - 1], columns = b.shape[b.rank - 1];
    gpu_view batch = gpu_common_shape(batch_axes_of(a), batch_axes_of(b));
    product self = {.size = {gpu_count(batch), rows, columns, depth},
                    .window = &(ge_window){0},
                    .result = append_matrix(batch, rows, columns),
                    .row_pitch = columns};
    self.a = gpu_broadcast(gpu_make_last_axis_dense(builder, a), append_matrix(batch, rows, depth));
    self.b =
        gpu_broadcast(gpu_make_last_axis_dense(builder, b), append_matrix(batch, depth, columns));
    /* The last batch axes along which B repeats are just more rows of A. */
    for (int32_t axis = batch.rank - 1;
         axis >= 0 && (self.b.strides[axis] == 0 || batch.shape[axis] == 1); axis--) {
        self.size.batch /= batch.shape[axis];
        self.size.rows *= batch.shape[axis];
        self.b.shape[axis] = 1;
    }
    self.batch_pitch = self.size.rows * columns;
    return add_product(builder, &self);
}

gpu_view gpu_convolve(gpu_builder *builder, gpu_view x, gpu_view weights, const ge_window *window,
                      bool is_transposed) {
    int64_t groups = weights.shape[0], filters = weights.shape[weights.rank - 1];
    int32_t last = x.rank - 1;
    gpu_view result = gpu_window_result(x.shape[0], window, groups * filters);
    x = gpu_split_axis(gpu_make_last_axis_dense(builder, x), last, groups);
    product self = {.size = {groups, gpu_count(result) / (groups * filters), filters,
                             gpu_count(weights) / (groups * filters)},
                    .a = gpu_move_axis(x, last, 0),
                    .b = weights,
                    .window = window,
                    .is_transposed = is_transposed,
                    .result = result,
                    .row_pitch = groups * filters,
                    .batch_pitch = filters};
    return add_product(builder, &self);
}
