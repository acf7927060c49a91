/* MatMul and Gemm in float32. Those with constant weights become cpu.Dense, which holds up to three
 * GEMMs of one input:
 *
 *   Y[i] = activation(X W[i] + B[i] + residual)
 *
 * Only a single GEMM may have a residual, which has as many elements as Y and gives it its shape.
 * With `transposed`, each W has one row for each output. */
#ifndef CPU_GEMM_GEMM_H
#define CPU_GEMM_GEMM_H

#include "graph/patterns.h"

enum { DENSE_X, DENSE_WEIGHTS, DENSE_BIAS, DENSE_RESIDUAL };
enum { DENSE_MAX_GEMMS = 3, DENSE_OPERANDS = 2 + 2 * DENSE_MAX_GEMMS };

/* The operand with the weights of a GEMM; its bias is the next. */
static inline int dense_weights(int gemm) {
    return gemm == 0 ? DENSE_WEIGHTS : 2 + 2 * gemm;
}

extern const ge_op cpu_dense_op;
extern const ge_phases cpu_matmul_kernel, cpu_lookup_kernel;
cpu_rewriter cpu_fuse_one_hot, cpu_lower_matmul, cpu_lower_gemm, cpu_fuse_dense_epilogue,
    cpu_hoist_slice, cpu_merge_dense_siblings;
/* Changes nothing, and fails if the setting cpu.precision is not valid. */
cpu_rewriter cpu_check_precision;

#endif
