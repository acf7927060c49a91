/* The product that stretches.h declares. */
#include "chunks.h"
#include "kernels/table.h"
#include "loops/tasks.h"

/* Fewer rows would wait for the weights to arrive. */
enum { ENOUGH_ROWS = 192 };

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
