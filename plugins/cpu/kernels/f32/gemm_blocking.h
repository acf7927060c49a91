/* What the dense and the sparse GEMM agree on: the width of a panel, and where sums are cut. */
#ifndef CPU_KERNELS_F32_GEMM_BLOCKING_H
#define CPU_KERNELS_F32_GEMM_BLOCKING_H

#include "kernels/simd/vector.h"

extern const cpu_gemm_kernels CPU_GROUP(gemm);

enum {
    PANEL_VECTORS = VEC_REGISTERS / 8,
    PANEL = PANEL_VECTORS * VEC_LANES,
    /* A panel of this depth leaves most of a second-level cache to A. */
    DEPTH_BLOCK = 1024
};

/* A long K is cut into blocks. Their unit is a run in an indirect GEMM, and else a float. */
static inline int64_t depth_units(const cpu_gemm *g) {
    return g->runs ? g->runs : g->depth;
}

static inline int64_t block_units(const cpu_gemm *g) {
    return g->depth <= DEPTH_BLOCK
               ? depth_units(g)
               : ge_ceil_div(depth_units(g), ge_ceil_div(g->depth, DEPTH_BLOCK));
}

#endif
