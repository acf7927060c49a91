/* Folds lines that are too long to do without a look at cancellation, or whose sums leave the range
 * of float32. */
#ifndef CPU_REDUCE_REDUCE_H
#define CPU_REDUCE_REDUCE_H

#include "graph/patterns.h"
#include "loops/tasks.h"

enum { CPU_FOLDED_COLUMNS = 64 };

/* A smaller sum of squares, or mean of them, may lack terms that were flushed to zero. */
#define CPU_LEAST_SQUARES 1e-24F

/* Folds each of up to CPU_FOLDED_COLUMNS columns. Mostly as fast as the microkernels. */
void cpu_fold_widely(const ge_call *call, cpu_fold fold, int64_t rows, int64_t columns,
                     const float *x, int64_t stride, double *totals);

extern const ge_op cpu_global_pool_op;
extern const ge_phases cpu_reduce_kernel;
cpu_rewriter cpu_lower_global_pool, cpu_lower_spatial_reduction;

#endif
