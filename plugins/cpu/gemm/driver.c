/* Cuts GEMMs into tiles and chunks, and calls the microkernels on them. */
#include "driver.h"

/* A thread needs this many groups of `mr` rows to repay the loading of the weights. */
enum { MIN_OWN_GROUPS = 8 };
/* A chunk of fewer rows would be bound by the loading of the weights. */
enum { ENOUGH_ROWS = 192 };

ge_status cpu_check_depth(const ge_call *call, int64_t length, int64_t depth) {
    if (length >= 0 && depth >= 0 && length != depth) {
        return ge_call_fail(call, "rows of %lld elements cannot multiply a matrix of %lld rows",
                            (long long)length, (long long)depth);
    }
    return GE_OK;
}

double cpu_gemm_cost(const cpu_gemm_kernels *gemm, int64_t rows, int64_t columns, int64_t depth) {
    /* Fewer rows than `mr` are no faster, since loading the weights takes the time. */
    double work = (double)ge_max(rows, gemm->mr) * (double)columns * (double)(depth + 8);
    return 30 + 2 * work / gemm->flops_per_ns;
}

cpu_grid cpu_grid_of(const ge_call *call, const cpu_gemm_kernels *gemm, int64_t rows,
                     int64_t columns, int64_t wanted) {
    int64_t panels = ge_ceil_div(columns, gemm->nr);
    int64_t row_groups = ge_ceil_div(rows, gemm->mr);
    /* Each tile reads all of one operand, which had best be the smaller. But a thread that can
     * have enough rows of its own finds them in its cache, from one layer to the next. */
    int64_t down = rows > columns ? wanted : ge_ceil_div(wanted, panels);
    down = ge_max(down, ge_min(ge_min(wanted, call->threads), row_groups / MIN_OWN_GROUPS));
    down = ge_min(down, row_groups);
    int64_t across = ge_min(ge_ceil_div(wanted, down), panels);
    return (cpu_grid){rows, columns, gemm->mr, gemm->nr, down, across, down * across};
}

cpu_gemm_tile cpu_grid_tile(const cpu_grid *grid, int64_t index) {
    ge_range rows = ge_split(grid->rows, grid->mr, grid->down, index / grid->across);
    ge_range columns = ge_split(grid->columns, grid->nr, grid->across, index % grid->across);
    return (cpu_gemm_tile){rows.first, rows.end - rows.first, columns.first,
                           columns.end - columns.first};
}

static void multiply(const cpu_kernels *kernels, cpu_gemm_kind kind, const cpu_gemm *gemm,
                     float *scratch) {
    if (kind == CPU_SPARSE) {
        kernels->sparse->multiply(gemm, scratch);
    } else if (kind == CPU_NARROW) {
        kernels->narrow->multiply(gemm);
    } else if (kind == CPU_ROUNDED) {
        kernels->rounded->multiply(gemm);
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

void cpu_gemm_in_chunks(const ge_call *call, const cpu_kernels *kernels, cpu_gemm_kind kind,
                        const cpu_gemm *whole, float *scratch) {
    const cpu_gemm_kernels *gemm = kernels->gemm;
    double macs =
        (double)whole->rows * (double)ge_max(whole->columns, gemm->lanes) * (double)whole->depth;
    if (macs <= CPU_CHUNK_MACS) {
        multiply(kernels, kind, whole, scratch);
        return;
    }
    int64_t results = ge_ceil_div(CPU_CHUNK_MACS, whole->depth);
    int64_t width =
        ge_round_up(ge_min(ge_ceil_div(results, ENOUGH_ROWS), whole->columns), gemm->nr);
    int64_t height = ge_round_up(ge_ceil_div(results, width), gemm->mr);
    for (int64_t i = 0; i < whole->rows; i += height) {
        for (int64_t j = 0; j < whole->columns && !ge_call_cancelled(call); j += width) {
            cpu_gemm part = part_of(whole, (ge_range){i, ge_min(i + height, whole->rows)},
                                    (ge_range){j, ge_min(j + width, whole->columns)});
            multiply(kernels, kind, &part, scratch);
        }
    }
}

cpu_rhs cpu_rhs_of(const cpu_view *view) {
    const int64_t *shape = view->shape + view->rank - 2, *strides = view->strides + view->rank - 2;
    return (cpu_rhs){.depth = shape[0],
                     .columns = shape[1],
                     .depth_stride = strides[0],
                     .column_stride = strides[1]};
}

cpu_rhs cpu_rhs_of_matrix(const ge_tensor *matrix, bool is_transposed) {
    cpu_view view = cpu_view_of(matrix, is_transposed ? (const int64_t[]){1, 0} : NULL, 2);
    cpu_rhs rhs = cpu_rhs_of(&view);
    rhs.data = matrix->data;
    rhs.halves = matrix->type == GE_FLOAT32 ? GE_TYPE_UNKNOWN : matrix->type;
    return rhs;
}

static bool is_dense_column(const cpu_rhs *rhs) {
    return rhs->columns == 1 && rhs->depth_stride == 1;
}

bool cpu_rhs_needs_packing(const cpu_rhs *rhs, int64_t rows) {
    bool is_contiguous = rhs->depth_stride == 1 || rhs->column_stride == 1;
    return !(rows == 1 && is_contiguous && rhs->depth > 0) && !is_dense_column(rhs);
}

size_t cpu_rhs_packed_bytes(const cpu_kernels *kernels, const cpu_rhs *rhs) {
    int64_t width = cpu_packed_count(kernels->gemm, 1, rhs->columns);
    return cpu_float_bytes((double)rhs->depth * (double)width);
}

void cpu_rhs_pack(const cpu_kernels *kernels, const cpu_rhs *rhs) {
    if (rhs->packed) {
        kernels->gemm->pack(rhs->depth, rhs->columns, rhs->data, rhs->depth_stride,
                            rhs->column_stride, rhs->packed);
    }
}

void cpu_rhs_multiply(const ge_call *call, const cpu_rhs *rhs, int64_t rows, const float *a,
                      int64_t a_stride, float *c, int64_t c_stride) {
    const cpu_kernels *kernels = cpu_kernels_of(call);
    const cpu_reduce_kernels *reduce = kernels->reduce;
    int64_t depth = rhs->depth, columns = rhs->columns;
    if (rhs->packed) {
        cpu_gemm whole = {rows, columns, depth, a, a_stride, rhs->packed, c, .c_stride = c_stride};
        cpu_gemm_in_chunks(call, kernels, CPU_DENSE, &whole, NULL);
    } else if (is_dense_column(rhs)) {
        reduce->dot_rows(rows, depth, a, a_stride, rhs->data, c);
    } else if (rhs->depth_stride == 1) {
        reduce->dot_rows(columns, depth, rhs->data, rhs->column_stride, a, c);
    } else {
        reduce->dot_columns(depth, columns, rhs->data, rhs->depth_stride, a, c);
    }
}
