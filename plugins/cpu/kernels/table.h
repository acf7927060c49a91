/* The table of microkernels, which is all that an operator knows of the CPU.
 *
 * Microkernels come in groups. Each file of f32/, q8/, matrix/ and typed/ defines one group, and is
 * compiled once for each instruction set: f32/gemm.c gives cpu_gemm_generic, cpu_gemm_avx2 and so
 * on. table.c fills the table with the best of each that the CPU's features allow. */
#ifndef CPU_KERNELS_TABLE_H
#define CPU_KERNELS_TABLE_H

#include "blocked.h"
#include "channelwise.h"
#include "decode.h"
#include "detect.h"
#include "elementwise.h"
#include "gemm.h"
#include "quantized.h"
#include "reduce.h"
#include "typed.h"
#include "winograd.h"

typedef struct cpu_transpose_kernels {
    /* `rows` and `columns` are those of `in`. Strides count floats, and every bit is kept. */
    void (*transpose)(int64_t rows, int64_t columns, const float *in, int64_t in_stride, float *out,
                      int64_t out_stride);
} cpu_transpose_kernels;

typedef struct cpu_kernels {
    uint64_t features; /* that it was chosen for */
    const cpu_activation_kernels *activation;
    const cpu_elementwise_kernels *elementwise;
    const cpu_reduce_kernels *reduce;
    const cpu_softmax_kernels *softmax;
    const cpu_decode_kernels *decode;
    const cpu_search_kernels *search;
    const cpu_transpose_kernels *transpose;
    const cpu_shuffle_kernels
        *shuffle; /* NULL in plain C, where the reference kernels do as well */
    const cpu_convert_kernels *convert; /* the same */
    const cpu_wide_kernels *wide;
    const cpu_planar_kernels *planar;
    const cpu_sample_kernels *sample;
    const cpu_narrow_kernels *narrow;
    const cpu_gemm_kernels *gemm;
    /* These five work on gemm's packed weights, so they must agree with its `lanes` and `nr`. */
    const cpu_sparse_kernels *sparse;
    const cpu_halved_kernels *halved;
    const cpu_rounded_kernels *rounded; /* NULL without instructions for bfloat16 */
    const cpu_winograd_kernels *winograd;
    const cpu_channelwise_kernels *channelwise;
    const cpu_blocked_kernels *blocked;
    const cpu_qelementwise_kernels *qelementwise;
    const cpu_qgemm_kernels *qgemm;
    /* These three must agree with qgemm in the same way. */
    const cpu_qsplit_kernels *qsplit; /* NULL except on x86 */
    const cpu_qburst_kernels *qburst; /* the same */
    const cpu_qwinograd_kernels *qwinograd;
} cpu_kernels;

/* The table for a CPU with these features. */
cpu_kernels cpu_kernels_for(ge_cpu_features features);
/* This machine's table under a value of GENGINE_ISA, which may be NULL or empty; NULL for a value
 * that is not valid. The table lasts for good. Any thread may call this. */
const cpu_kernels *cpu_select_kernels(const char *isa);

/* The table is every op's and kernel's `data`, and so is `call->state` unless `create` replaces
 * that. A kernel that does must keep the table in its own state. */
static inline const cpu_kernels *cpu_kernels_of(const ge_call *call) {
    return call->state;
}

#endif
