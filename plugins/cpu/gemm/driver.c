/* The grids and factors that product.h declares. */
#include "driver.h"

/* With fewer, a thread would wait for weights that it uses too little. */
enum { FEWEST_OWN_TILES = 8 };
/* A chunk of fewer rows would wait for the weights to arrive. */
enum { ENOUGH_ROWS = 192 };

ge_status cpu_check_depth(const ge_call *call, int64_t length, int64_t depth) {
    if (length >= 0 && depth >= 0 && length != depth) {
        return ge_call_fail(call, "rows of %lld elements cannot multiply a matrix of %lld rows",
                            (long long)length, (long long)depth);
    }
    return GE_OK;
}

double cpu_product_cost(const cpu_gemm_kernels *gemm, int64_t rows, int64_t columns,
                        int64_t depth) {
    /* Fewer rows than a tile wait for the weights to arrive. */
    double work = (double)ge_max(rows, gemm->tile_rows) * (double)columns * (double)(depth + 8);
    return 30 + 2 * work / gemm->flops_per_ns;
}

cpu_grid cpu_grid_of(const ge_call *call, const cpu_gemm_kernels *gemm, int64_t rows,
                     int64_t columns, int64_t wanted) {
    int64_t panels = ge_ceil_div(columns, gemm->panel);
    int64_t tiles = ge_ceil_div(rows, gemm->tile_rows);
    /* Each patch reads all of one operand, which had best be the smaller. But a thread that can
     * have enough rows of its own finds them in its cache, from one layer to the next. */
    int64_t down = rows > columns ? wanted : ge_ceil_div(wanted, panels);
    down = ge_max(down, ge_min(ge_min(wanted, call->threads), tiles / FEWEST_OWN_TILES));
    down = ge_min(down, tiles);
    int64_t across = ge_min(ge_ceil_div(wanted, down), panels);
    return (cpu_grid){rows, columns, gemm->tile_rows, gemm->panel, down, across, down * across};
}

cpu_patch cpu_grid_patch(const cpu_grid *grid, int64_t index) {
    ge_range rows = ge_split(grid->rows, grid->tile_rows, grid->down, index / grid->across);
    ge_range columns = ge_split(grid->columns, grid->panel, grid->across, index % grid->across);
    return (cpu_patch){rows.first, rows.end - rows.first, columns.first,
                       columns.end - columns.first};
}

static void multiply(const cpu_kernels *kernels, const cpu_gemm *gemm, float *sparse_scratch) {
    if (sparse_scratch) {
        kernels->sparse->multiply(gemm, sparse_scratch);
    } else {
        kernels->gemm->multiply(gemm);
    }
}

static cpu_gemm part_of(const cpu_gemm *whole, ge_range rows, ge_range columns) {
    cpu_gemm part = *whole;
    part.rows = rows.end - rows.first;
    part.columns = columns.end - columns.first;
    if (whole->row_offsets) {
        part.row_offsets += rows.first;
    } else {
        part.a += rows.first * whole->a_stride;
    }
    part.b += columns.first * whole->depth;
    part.c += rows.first * whole->c_stride + columns.first;
    part.epilogue = cpu_epilogue_at(&whole->epilogue, rows.first, columns.first);
    return part;
}

void cpu_multiply_in_stretches(const ge_call *call, const cpu_kernels *kernels,
                               const cpu_gemm *whole, float *sparse_scratch) {
    const cpu_gemm_kernels *gemm = kernels->gemm;
    double products =
        (double)whole->rows * (double)ge_max(whole->columns, gemm->lanes) * (double)whole->depth;
    if (products <= CPU_STRETCH_PRODUCTS) {
        multiply(kernels, whole, sparse_scratch);
        return;
    }
    int64_t results = ge_ceil_div(CPU_STRETCH_PRODUCTS, whole->depth);
    int64_t width =
        ge_round_up(ge_min(ge_ceil_div(results, ENOUGH_ROWS), whole->columns), gemm->panel);
    int64_t height = ge_round_up(ge_ceil_div(results, width), gemm->tile_rows);
    for (int64_t i = 0; i < whole->rows; i += height) {
        for (int64_t j = 0; j < whole->columns && !ge_call_cancelled(call); j += width) {
            cpu_gemm part = part_of(whole, (ge_range){i, ge_min(i + height, whole->rows)},
                                    (ge_range){j, ge_min(j + width, whole->columns)});
            multiply(kernels, &part, sparse_scratch);
        }
    }
}

cpu_factor cpu_factor_of(const cpu_view *view) {
    const int64_t *shape = view->shape + view->rank - 2, *strides = view->strides + view->rank - 2;
    return (cpu_factor){.depth = shape[0],
                        .columns = shape[1],
                        .depth_stride = strides[0],
                        .column_stride = strides[1]};
}

static bool is_dense_column(const cpu_factor *factor) {
    return factor->columns == 1 && factor->depth_stride == 1;
}

bool cpu_factor_needs_packing(const cpu_factor *factor, int64_t rows) {
    bool has_lines = factor->depth_stride == 1 || factor->column_stride == 1;
    return !(rows == 1 && has_lines && factor->depth > 0) && !is_dense_column(factor);
}

size_t cpu_factor_packed_bytes(const cpu_kernels *kernels, const cpu_factor *factor) {
    int64_t width = cpu_packed_count(kernels->gemm, 1, factor->columns);
    return cpu_float_bytes((double)factor->depth * (double)width);
}

void cpu_factor_pack(const cpu_kernels *kernels, const cpu_factor *factor) {
    if (factor->packed) {
        kernels->gemm->pack(factor->depth, factor->columns, factor->data, factor->depth_stride,
                            factor->column_stride, factor->packed);
    }
}

void cpu_factor_multiply(const ge_call *call, const cpu_factor *factor, int64_t rows,
                         const float *a, int64_t a_stride, float *c, int64_t c_stride) {
    const cpu_kernels *kernels = cpu_kernels_of(call);
    const cpu_reduce_kernels *lines = kernels->reduce;
    int64_t depth = factor->depth, columns = factor->columns;
    if (factor->packed) {
        cpu_gemm whole = {rows,     columns,        depth, a,
                          a_stride, factor->packed, c,     .c_stride = c_stride};
        cpu_multiply_in_stretches(call, kernels, &whole, NULL);
    } else if (is_dense_column(factor)) {
        lines->weigh_rows(rows, depth, a, a_stride, factor->data, c);
    } else if (factor->depth_stride == 1) {
        lines->weigh_rows(columns, depth, factor->data, factor->column_stride, a, c);
    } else {
        lines->weigh_columns(depth, columns, factor->data, factor->depth_stride, a, c);
    }
}
