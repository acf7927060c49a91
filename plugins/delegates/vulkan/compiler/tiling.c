/* Chooses the tile and the splits of a matrix product, by a rough model of its time. Large tiles
 * load the least for each multiplication, but a small product needs small ones, or splits of its
 * depth, to occupy the device. */
#include "tiling.h"

#include <math.h>

typedef struct candidate {
    gpu_kernel kernel;
    int32_t tile_rows, tile_columns, block_rows, block_columns;
    double speed; /* an estimate, as a share of the float32 peak */
} candidate;

static const candidate candidates[] = {
    {GPU_KERNEL_COOPERATIVE, 128, 128, 32, 64, 4}, {GPU_KERNEL_COOPERATIVE, 64, 64, 32, 32, 2.5},
    {GPU_KERNEL_COOPERATIVE, 64, 32, 16, 32, 1.5}, {GPU_KERNEL_MATMUL, 128, 128, 8, 8, 0.75},
    {GPU_KERNEL_MATMUL, 128, 64, 8, 8, 0.7},       {GPU_KERNEL_MATMUL, 64, 64, 8, 4, 0.6},
    {GPU_KERNEL_MATMUL, 64, 32, 4, 4, 0.45},       {GPU_KERNEL_MATMUL, 32, 64, 4, 4, 0.45},
    {GPU_KERNEL_MATMUL, 128, 16, 4, 4, 0.35},      {GPU_KERNEL_MATMUL, 8, 64, 2, 4, 0.2},
    {GPU_KERNEL_MATMUL, 128, 4, 2, 4, 0.1},        {GPU_KERNEL_MATMUL, 1, 128, 1, 4, 0.05},
};

/* Times are in the multiplications that one core does meanwhile. */
#define DISPATCH_TIME 8e5
#define PARTIAL_SUM_TIME 160.0 /* to store one and load it again */
/* With fewer invocations than this, a core waits for memory. */
#define BUSY_INVOCATIONS 384.0

static int64_t depth_of_tile(const candidate *tile) {
    return tile->kernel == GPU_KERNEL_COOPERATIVE ? GPU_COOPERATIVE_DEPTH : GPU_TILE_DEPTH;
}

/* The size of its workgroup, or 0 if the device cannot run it. */
static int64_t fit(const gpu_limits *limits, const candidate *tile) {
    int64_t size = tile->tile_rows / tile->block_rows * (tile->tile_columns / tile->block_columns);
    int64_t depth = depth_of_tile(tile);
    int64_t shared_bytes = 4 * depth * (tile->tile_rows + tile->tile_columns);
    /* 64 sums and their operands need more registers than a small GPU gives an invocation. */
    bool suits = limits->kind == GPU_DISCRETE || tile->block_rows * tile->block_columns <= 32;
    if (tile->kernel == GPU_KERNEL_COOPERATIVE) {
        int64_t rows = limits->cooperative.rows, columns = limits->cooperative.columns;
        suits = rows > 0 && tile->block_rows % rows == 0 && tile->block_columns % columns == 0 &&
                depth % limits->cooperative.depth == 0 && columns % 8 == 0 &&
                limits->cooperative.depth % 8 == 0;
        shared_bytes = 2 * tile->tile_rows * (depth + GPU_COOPERATIVE_PADDING) +
                       2 * depth * (tile->tile_columns + GPU_COOPERATIVE_PADDING) +
                       4 * size * rows * columns;
        size *= limits->cooperative.subgroup_size;
    }
    return suits && size <= limits->workgroup_size && shared_bytes <= limits->shared_bytes ? size
                                                                                           : 0;
}

static double estimate(const gpu_limits *limits, const candidate *tile, const gpu_tiling *tiling,
                       gpu_product_size size) {
    int64_t cores = gpu_count_cores(limits);
    double waves = fmax((double)ge_ceil_div(tiling->workgroups, cores),
                        BUSY_INVOCATIONS / (double)tiling->workgroup_size);
    /* Starting and finishing a tile take about as long as two turns of its loop. */
    double time = waves * tile->tile_rows * tile->tile_columns *
                  (double)(tiling->split_depth + 2 * depth_of_tile(tile)) / tile->speed;
    double sums = (double)tiling->splits * (double)(size.batch * size.rows * size.columns);
    return tiling->splits == 1 ? time
           : 4 * sums > (double)ge_min(limits->buffer_range, limits->allocation_bytes)
               ? 1e100
               : time + DISPATCH_TIME + sums * PARTIAL_SUM_TIME / (double)cores;
}

gpu_tiling gpu_choose_tiling(const gpu_limits *limits, gpu_product_size size) {
    gpu_tiling best = {0};
    double least = INFINITY;
    for (const candidate *tile = candidates; tile < candidates + GE_COUNT_OF(candidates); tile++) {
        int64_t workgroup = fit(limits, tile), depth = depth_of_tile(tile);
        int64_t turns = ge_ceil_div(size.depth, depth);
        int64_t tiles = size.batch * ge_ceil_div(size.rows, tile->tile_rows) *
                        ge_ceil_div(size.columns, tile->tile_columns);
        /* A sum of at most 8,192 terms also keeps its rounding error small. */
        int64_t fewest = ge_ceil_div(size.depth, 8192);
        for (int64_t wanted = fewest; workgroup > 0 && wanted <= ge_min(turns, 64 * fewest);
             wanted += ge_ceil_div(wanted, 2)) {
            int64_t split_turns = ge_ceil_div(turns, wanted);
            int64_t splits = ge_ceil_div(turns, split_turns);
            gpu_tiling tiling = {
                tile->kernel,        tile->tile_rows, tile->tile_columns, tile->block_rows,
                tile->block_columns, workgroup,       tiles * splits,     splits,
                split_turns * depth};
            double time = estimate(limits, tile, &tiling, size);
            best = time < least ? tiling : best;
            least = fmin(time, least);
        }
    }
    return best;
}
