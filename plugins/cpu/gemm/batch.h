/* MatMul's operands as batches of matrices, for the kernels of every type. */
#ifndef CPU_GEMM_BATCH_H
#define CPU_GEMM_BATCH_H

#include "driver.h"

typedef struct cpu_batch {
    cpu_view a, b;
    int64_t shape[GE_MAX_RANK];
    int64_t matrices, rows, columns, depth;
} cpu_batch;

/* Makes matrices of vectors, and one tall matrix of a batch that shares its right-hand side. */
cpu_batch cpu_batch_of(ge_tensor a, ge_tensor b);

/* A tile of one product, with where its operands start, in elements. */
typedef struct cpu_batch_tile {
    int64_t rows, columns, column;
    int64_t a, b, c;
} cpu_batch_tile;

/* Each product is cut by the grid, and `index` counts the tiles of all. */
cpu_batch_tile cpu_batch_tile_at(const cpu_batch *batch, const cpu_grid *grid, int64_t index);

#endif
