/* How a matrix product is divided among workgroups. */
#ifndef GE_VULKAN_COMPILER_TILING_H
#define GE_VULKAN_COMPILER_TILING_H

#include "builder.h"

typedef struct gpu_product_size {
    int64_t batch, rows, columns, depth;
} gpu_product_size;

typedef struct gpu_tiling {
    gpu_kernel kernel;
    int32_t tile_rows, tile_columns, block_rows, block_columns;
    int64_t workgroup_size, workgroups;
    int64_t splits, split_depth; /* with more than one split, a second step adds the sums up */
} gpu_tiling;

gpu_tiling gpu_choose_tiling(const gpu_limits *limits, gpu_product_size size);

#endif
