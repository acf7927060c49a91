/* Folds lines that are too long to do without a look at cancellation, or whose sums leave the range
 * of float32. */
#ifndef CPU_REDUCE_REDUCE_H
#define CPU_REDUCE_REDUCE_H

#include "kernels/table.h"
#include "sequence/common.h"

enum { CPU_FOLDED_COLUMNS = 64 };

/* A smaller sum of squares, or mean of them, may lack terms that were flushed to zero. */
#define CPU_LEAST_SQUARES 1e-24F

/* Folds each of up to CPU_FOLDED_COLUMNS columns. Mostly as fast as the microkernels. */
void cpu_fold_widely(const ge_call *call, cpu_fold fold, int64_t rows, int64_t columns,
                     const float *x, int64_t stride, double *totals);

#endif
