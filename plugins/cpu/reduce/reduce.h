/* Reductions and global pools, in float32. */
#ifndef CPU_REDUCE_REDUCE_H
#define CPU_REDUCE_REDUCE_H

#include "graph/patterns.h"
#include "loops/tasks.h"

enum { CPU_WIDE_COLUMNS = 64 };

/* A smaller sum of squares, or mean of them, may lack terms that were flushed to zero. */
#define CPU_MIN_SQUARES 1e-24F

/* Reduces each of up to CPU_WIDE_COLUMNS columns to a float64 total. It is for columns so long that
 * it must poll for cancellation, or whose sums may leave the range of float32. It is mostly as fast
 * as the microkernels. */
void cpu_reduce_wide(const ge_call *call, cpu_reduction kind, int64_t rows, int64_t columns,
                     const float *x, int64_t stride, double *totals);

extern const ge_op cpu_global_pool_op;
extern const ge_phases cpu_reduce_kernel, cpu_scan_kernel, cpu_search_kernel;
cpu_rewriter cpu_lower_global_pool, cpu_lower_spatial_reduction, cpu_lower_log_sum_exp,
    cpu_split_reduction;

#endif
