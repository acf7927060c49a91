/* Drives the GEMM microkernels: cuts a GEMM into tiles for the threads, and multiplies by a
 * right-hand operand that is known only at run time. */
#ifndef CPU_GEMM_DRIVER_H
#define CPU_GEMM_DRIVER_H

#include "loops/tasks.h"
#include "loops/view.h"

/* The result of a GEMM, cut into nearly equal tiles at multiples of `mr` rows and `nr` columns. */
typedef struct cpu_grid {
    int64_t rows, columns, mr, nr;
    int64_t down, across, tiles;
} cpu_grid;

typedef struct cpu_gemm_tile {
    int64_t row, rows, column, columns;
} cpu_gemm_tile;

/* Fails if rows of this length cannot multiply a matrix of this depth. */
ge_status cpu_check_depth(const ge_call *call, int64_t length, int64_t depth);
/* A rough time for the GEMM on one thread. */
double cpu_gemm_cost(const cpu_gemm_kernels *gemm, int64_t rows, int64_t columns, int64_t depth);
/* About `wanted` tiles, for a result that is not empty. */
cpu_grid cpu_grid_of(const ge_call *call, const cpu_gemm_kernels *gemm, int64_t rows,
                     int64_t columns, int64_t wanted);
cpu_gemm_tile cpu_grid_tile(const cpu_grid *grid, int64_t index);

/* For GEMMs that lie side by side in a grid, each from a whole panel on: the part of a tile in the
 * first of them, which may have no columns. `tile` is moved on to count from the next. */
static inline cpu_gemm_tile cpu_take_columns(cpu_gemm_tile *tile, int64_t columns, int64_t nr) {
    int64_t first = ge_max(tile->column, 0), end = ge_min(tile->column + tile->columns, columns);
    tile->column -= ge_round_up(columns, nr);
    return (cpu_gemm_tile){tile->row, tile->rows, first, end - first};
}

typedef enum cpu_gemm_kind { CPU_DENSE, CPU_SPARSE, CPU_NARROW, CPU_ROUNDED } cpu_gemm_kind;

/* Whether the model allows bfloat16, and this CPU gains by it for weights of this shape. */
bool cpu_gemm_rounds(const ge_call *call, const cpu_kernels *kernels, int64_t depth,
                     int64_t columns);

/* Runs a GEMM without repeats in chunks, and polls for cancellation before each. `scratch` is for
 * the kinds that need some. */
void cpu_gemm_in_chunks(const ge_call *call, const cpu_kernels *kernels, cpu_gemm_kind kind,
                        const cpu_gemm *whole, float *scratch);

/* The right-hand operand: its element (k, j) is at k * depth_stride + j * column_stride. */
typedef struct cpu_rhs {
    const void *data;
    int64_t depth, columns, depth_stride, column_stride;
    float *packed;  /* NULL leaves it as it is, which cpu_rhs_needs_packing must allow */
    ge_type halves; /* for cpu_weights_pack: the type of data that is not float32, or else 0 */
} cpu_rhs;

/* The last two axes of a view, without data. */
cpu_rhs cpu_rhs_of(const cpu_view *view);
/* A tensor of rank 2, with its data. */
cpu_rhs cpu_rhs_of_matrix(const ge_tensor *matrix, bool is_transposed);
/* Packing does not pay for a single row, or for a single column. */
bool cpu_rhs_needs_packing(const cpu_rhs *rhs, int64_t rows);
size_t cpu_rhs_packed_bytes(const cpu_kernels *kernels, const cpu_rhs *rhs);
void cpu_rhs_pack(const cpu_kernels *kernels, const cpu_rhs *rhs);
/* c = a rhs. Where `rhs` is one column that is not packed, c must be contiguous. */
void cpu_rhs_multiply(const ge_call *call, const cpu_rhs *rhs, int64_t rows, const float *a,
                      int64_t a_stride, float *c, int64_t c_stride);

#endif
