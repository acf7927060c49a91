/* The matrix product of gemm.h for an A that is mostly zeros, as it is after a Relu.
 *
 * It reads the same packed B, and skips each step whose factor from A is zero. The other steps come
 * in the dense product's order, so the two give the same numbers, and either may be chosen for any
 * part of any run. That needs a finite B, since zero times infinity is not zero. */
#ifndef CPU_KERNELS_SPARSE_H
#define CPU_KERNELS_SPARSE_H

#include "gemm.h"

typedef struct cpu_sparse_kernels {
    /* For products of at most these sizes, of which it reads `rows`, `columns`, `depth` and `runs`.
     * 0 if skipping cannot pay. */
    int64_t (*scratch_floats)(const cpu_gemm *gemm);
    /* Samples A, and takes the quicker product. `scratch` is aligned to 64. */
    void (*multiply)(const cpu_gemm *gemm, float *scratch);
} cpu_sparse_kernels;

CPU_DECLARE_TABLES(cpu_sparse_kernels, cpu_sparse);

#endif
