/* A constant right-hand operand, packed once, and GEMMs by it that are blocked for the cache. */
#ifndef CPU_GEMM_WEIGHTS_H
#define CPU_GEMM_WEIGHTS_H

#include "driver.h"

/* A deep matrix is cut along its depth into slices, each packed as a matrix of its own. */
typedef struct cpu_weights {
    const cpu_gemm_kernels *gemm;
    int64_t depth, columns, slice_depth;
    float *packed;
    const cpu_halved_kernels *halved;
    cpu_halving format;
    const cpu_sparse_kernels *sparse;   /* NULL unless the zeros of A are skipped */
    const cpu_rounded_kernels *rounded; /* NULL unless the weights are rounded to bfloat16 */
} cpu_weights;

/* What is known of A. A source of 16 bits stays so, except for CPU_FOR_ZEROS. */
typedef enum cpu_weights_use {
    CPU_FOR_ANY_ROWS,
    CPU_FOR_FEW_ROWS, /* a dense source is kept in 16 bits, if that loses nothing */
    CPU_FOR_LOOKUP,   /* the same, but it is never rounded */
    CPU_FOR_ZEROS     /* the sparse GEMM is allowed, if all weights are finite */
} cpu_weights_use;

/* Create: packs on all threads, or shares what another node has packed. The source is a part of
 * that input. It is not empty, and its data may be misaligned. */
ge_status cpu_weights_pack(ge_call *call, const cpu_kernels *kernels, int32_t input,
                           const cpu_rhs *source, cpu_weights_use use, cpu_weights *weights);
/* Copies a column of weights that were packed for CPU_FOR_LOOKUP, by way of scratch for one row. */
void cpu_weights_column(const cpu_weights *weights, int64_t column, float *scratch, float *floats);

/* For weights that are known only at run time: all but `packed`, the size of that, and its data. */
cpu_weights cpu_weights_of(const cpu_kernels *kernels, const cpu_rhs *source);
size_t cpu_weights_bytes(const cpu_weights *weights);
void cpu_weights_fill(const ge_call *call, const cpu_rhs *source, cpu_weights *weights,
                      float *packed);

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
