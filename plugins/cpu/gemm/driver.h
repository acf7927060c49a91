/* Cuts matrix products into tasks, and multiplies by a matrix that is known only at run time. */
#ifndef CPU_GEMM_DRIVER_H
#define CPU_GEMM_DRIVER_H

#include "loops/tasks.h"
#include "loops/view.h"

/* The result of a product, cut into nearly equal patches of whole tiles and whole panels. */
typedef struct cpu_grid {
    int64_t rows, columns, tile_rows, panel;
    int64_t down, across, patches;
} cpu_grid;

typedef struct cpu_patch {
    int64_t row, rows, column, columns;
} cpu_patch;

/* Fails if rows of this length cannot multiply a matrix of this depth. */
ge_status cpu_check_depth(const ge_call *call, int64_t length, int64_t depth);
/* A rough time for the product on one thread. */
double cpu_product_cost(const cpu_gemm_kernels *gemm, int64_t rows, int64_t columns, int64_t depth);
/* About `wanted` patches, for a result that is not empty. */
cpu_grid cpu_grid_of(const ge_call *call, const cpu_gemm_kernels *gemm, int64_t rows,
                     int64_t columns, int64_t wanted);
cpu_patch cpu_grid_patch(const cpu_grid *grid, int64_t index);

/* Runs a GEMM without repeats in chunks, and polls for cancellation before each. With
 * `sparse_scratch` it is the sparse GEMM, and else the dense one. */
void cpu_multiply_in_stretches(const ge_call *call, const cpu_kernels *kernels,
                               const cpu_gemm *whole, float *sparse_scratch);

/* The right-hand matrix of a product: its element (k, j) is at k * depth_stride + j *
 * column_stride. */
typedef struct cpu_factor {
    const void *data;
    int64_t depth, columns, depth_stride, column_stride;
    float *packed; /* NULL leaves it as it is, which cpu_factor_needs_packing must allow */
} cpu_factor;

/* The last two axes of a view, without data. */
cpu_factor cpu_factor_of(const cpu_view *view);
/* Packing does not pay for a single row, or for a single column. */
bool cpu_factor_needs_packing(const cpu_factor *factor, int64_t rows);
size_t cpu_factor_packed_bytes(const cpu_kernels *kernels, const cpu_factor *factor);
void cpu_factor_pack(const cpu_kernels *kernels, const cpu_factor *factor);
/* c = a factor. Where the factor is one column that is not packed, c must be dense. */
void cpu_factor_multiply(const ge_call *call, const cpu_factor *factor, int64_t rows,
                         const float *a, int64_t a_stride, float *c, int64_t c_stride);

#endif
