/* A constant right-hand operand, packed once, and GEMMs by it that are blocked for the cache. */
#ifndef CPU_GEMM_WEIGHTS_H
#define CPU_GEMM_WEIGHTS_H

#include "driver.h"

/* A deep matrix is cut along its depth into slices, each packed as a matrix of its own. */
typedef struct cpu_weights {
    const cpu_gemm_kernels *gemm;
    int64_t depth, columns, slice_depth;
    int64_t block_rows; /* the rows of A that fit the cache, for one slice */
    float *packed;
    const cpu_halved_kernels *halved;
    cpu_halving format;
    const cpu_sparse_kernels *sparse; /* NULL unless the zeros of A are skipped */
} cpu_weights;

/* Create: packs on all threads. The source is not empty, and its data may be misaligned. With
 * `may_halve` it is dense, and kept in 16 bits if that loses nothing. */
ge_status cpu_weights_pack(ge_call *call, const cpu_kernels *kernels, const cpu_rhs *source,
                           bool may_halve, cpu_weights *weights);

/* Create: allows the sparse GEMM, for an A with many zeros, if all weights prove finite. */
void cpu_weights_expect_zeros(cpu_weights *weights, const cpu_kernels *kernels);

/* c = epilogue(a weights), where the rows of `a` are dense. */
typedef struct cpu_gemm_args {
    const float *a;
    float *c;
    int64_t c_stride;
    cpu_epilogue epilogue;
} cpu_gemm_args;

size_t cpu_weights_scratch_bytes(const cpu_weights *weights, int64_t rows);
/* Computes one tile. `scratch` has the bytes that its rows need. */
void cpu_weights_multiply(const cpu_weights *weights, const cpu_gemm_args *args, cpu_gemm_tile tile,
                          float *scratch);

#endif
