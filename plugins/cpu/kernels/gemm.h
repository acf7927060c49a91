/* The float32 GEMM on packed weights, which also serves convolutions as an indirect GEMM. `rows`,
 * `columns` and `depth` are M, N and K.
 *
 * B is packed as panels of `nr` columns, each a row-major matrix of its own; the last is narrower,
 * and padded with zeros to whole vectors. So the columns from `j` on, where `j` is a multiple of
 * `nr`, start at `packed + j * depth`, and can be packed or multiplied alone. The order of each sum
 * depends only on the depth, so any split of rows and columns between threads gives the same bits.
 * Strides and offsets count floats. */
#ifndef CPU_KERNELS_GEMM_H
#define CPU_KERNELS_GEMM_H

#include "epilogue.h"

/* C = epilogue(A B), on one thread. */
typedef struct cpu_gemm {
    int64_t rows, columns, depth;
    const float *a;
    int64_t a_stride;
    const float *b; /* packed; best aligned to 64 */
    float *c;
    int64_t c_stride;
    cpu_epilogue epilogue;
    /* Whether B comes from beyond the core's own caches. If so each panel is fetched during the
     * one before it, and whatever follows B in memory during the last. */
    bool streams;
    const float *upcoming; /* optional: what to fetch in place of that, if B is one panel */
    /* Optional, for convolutions: row i of A starts at a + row_offsets[i] and consists of `runs`
     * pieces of depth / runs floats, at run_offsets from there. */
    const int64_t *row_offsets, *run_offsets;
    int64_t runs;
    /* Optional, if B is one panel: a batch of `repeats` more GEMMs, each with its A and C these
     * steps further on, and its B right after the one before. */
    int64_t repeats, a_step, c_step;
} cpu_gemm;

static inline int64_t cpu_gemm_row_offset(const cpu_gemm *gemm, int64_t row) {
    return gemm->row_offsets ? gemm->row_offsets[row] : row * gemm->a_stride;
}

static inline int64_t cpu_gemm_run_length(const cpu_gemm *gemm) {
    return gemm->runs ? gemm->depth / gemm->runs : gemm->depth;
}

typedef struct cpu_gemm_kernels {
    int64_t lanes;       /* floats in a vector */
    int64_t nr;          /* columns of a register tile, and so of a panel */
    int64_t mr;          /* rows of a register tile */
    double flops_per_ns; /* of a typical core, for cost estimates */
    void (*multiply)(const cpu_gemm *gemm);
    /* Packs the B whose element (k, j) is source[k * depth_stride + j * column_stride]. That is
     * fast if either stride is 1. `source` need not be aligned for float. */
    void (*pack)(int64_t depth, int64_t columns, const void *source, int64_t depth_stride,
                 int64_t column_stride, float *packed);
} cpu_gemm_kernels;

/* The floats in a packed B. */
static inline int64_t cpu_packed_count(const cpu_gemm_kernels *kernels, int64_t depth,
                                       int64_t columns) {
    return depth * ge_round_up(columns, kernels->lanes);
}

/* ---- The sparse GEMM, for an A that is mostly zeros, as it is after a Relu ----
 *
 * It reads the same packed B, and skips each step whose element of A is zero. The other steps come
 * in the dense GEMM's order, so the two give the same numbers, and either may be chosen for any
 * part of any run. That needs a finite B, since zero times infinity is not zero. */

typedef struct cpu_sparse_kernels {
    /* For GEMMs of at most these sizes, of which it reads `rows`, `columns`, `depth` and `runs`.
     * 0 if skipping cannot pay. */
    int64_t (*scratch_floats)(const cpu_gemm *gemm);
    /* Samples A, and takes the quicker GEMM. `scratch` is aligned to 64. */
    void (*multiply)(const cpu_gemm *gemm, float *scratch);
} cpu_sparse_kernels;

/* ---- The narrow GEMM, for so few columns that a panel would be mostly padding ----
 *
 * Its vectors lie along the depth. B is not packed: each of its columns is dense. It takes a
 * convolution's fields, but no repeats. */

typedef struct cpu_narrow_kernels {
    void (*multiply)(const cpu_gemm *gemm);
} cpu_narrow_kernels;

/* ---- The rounded GEMM, which rounds A and B to bfloat16, and sums in float32 ----
 *
 * It takes a convolution's fields, but no repeats. Numbers below 2^-126 count as zeros. */

enum { CPU_LEAST_ROUNDED_DEPTH = 16 };

typedef struct cpu_rounded_kernels {
    bool beats_winograd; /* which is in float32 */
    /* Rounds a packed B in place. Each panel keeps its start, which is aligned to a vector. */
    void (*round_weights)(int64_t depth, int64_t columns, float *packed);
    void (*multiply)(const cpu_gemm *gemm);
} cpu_rounded_kernels;

/* ---- Halved weights ----
 *
 * Many models are trained or stored in 16 bits and published as float32. Their weights can be kept
 * in 16 bits again without any loss, which halves the time of a GEMM of few rows, since that waits
 * for memory. The panels are those of a packed B, all `nr` columns wide, with two weights in the
 * room of each float. */

/* The first takes the float16 values below 128. */
typedef enum cpu_halving { CPU_NOT_HALVED, CPU_AS_FLOAT16, CPU_AS_BFLOAT16 } cpu_halving;

typedef struct cpu_halved_kernels {
    /* Whether the format holds all these floats, which need not be aligned. */
    bool (*fits)(cpu_halving format, int64_t count, const void *source);
    /* ge_widen_halves, for weights that a file has in 16 bits. */
    void (*widen)(bool is_bfloat16, int64_t count, const void *halves, float *floats);
    /* From one panel of a packed B, and back. */
    void (*halve)(cpu_halving format, int64_t depth, int64_t columns, const float *panel,
                  float *halved);
    void (*restore)(cpu_halving format, int64_t depth, int64_t columns, const float *halved,
                    float *panel);
    /* For a few rows, without the optional fields. It gives the dense GEMM's numbers up to a depth
     * of 1024. */
    void (*multiply)(cpu_halving format, const cpu_gemm *gemm);
} cpu_halved_kernels;

#endif
