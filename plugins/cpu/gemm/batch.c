/* Views MatMul's operands as batches of matrices. */
#include "batch.h"

cpu_batch cpu_batch_of(ge_tensor a, ge_tensor b) {
    if (b.rank == 1) {
        b.shape[b.rank++] = 1;
    }
    if (ge_count_axes(&b, 0, b.rank - 2) == 1) {
        a = (ge_tensor){.rank = 2,
                        .shape = {ge_count_axes(&a, 0, a.rank - 1), a.shape[a.rank - 1]}};
    }
    int32_t rank = (int32_t)ge_max(a.rank, b.rank);
    cpu_batch batch = {cpu_view_of(&a, NULL, rank), cpu_view_of(&b, NULL, rank), .matrices = 1};
    for (int32_t axis = 0; axis < rank - 2; axis++) {
        batch.shape[axis] = ge_max(batch.a.shape[axis], batch.b.shape[axis]);
        batch.matrices *= batch.shape[axis];
    }
    batch.rows = batch.a.shape[rank - 2];
    batch.depth = batch.a.shape[rank - 1];
    batch.columns = batch.b.shape[rank - 1];
    return batch;
}

cpu_batch_tile cpu_batch_tile_at(const cpu_batch *batch, const cpu_grid *grid, int64_t index) {
    int64_t matrix = index / grid->tiles;
    int32_t axes = batch->a.rank - 2;
    cpu_gemm_tile tile = cpu_grid_tile(grid, index % grid->tiles);
    return (cpu_batch_tile){
        .rows = tile.rows,
        .columns = tile.columns,
        .column = tile.column,
        .a = cpu_view_offset(&batch->a, batch->shape, axes, matrix) + tile.row * batch->depth,
        .b = cpu_view_offset(&batch->b, batch->shape, axes, matrix) + tile.column,
        .c = (matrix * batch->rows + tile.row) * batch->columns + tile.column};
}
