/* cpu.BlockedMatMul: float rows times constant weights of few bits, which stay packed.
 *
 *   y = activation(x ((w - zeros) * scales) + bias + residual)
 *
 * `w` has K by N elements, or with `transposed` N by K. With `packed` it is MatMulNBits's B, whose
 * zero points default to the middle of their range. Each `block_size` elements along K have a scale
 * and a zero point, at column * column_stride + block * block_stride. `rounds` allows the rounding
 * of x to 8 bits.
 *
 * Without a residual, a node may have up to three such products of one x. They differ only in their
 * operands and in N, and only the first has the activation.
 *
 * cpu.BlockedGather has the same weights, with indices for x, and gives those of the N columns. It
 * gives zeros for an index that is out of range. */
#ifndef CPU_BLOCKED_BLOCKED_H
#define CPU_BLOCKED_BLOCKED_H

#include "graph/patterns.h"
#include "kernels/table.h"

enum { BLOCKED_X, BLOCKED_W, BLOCKED_SCALES, BLOCKED_ZEROS, BLOCKED_BIAS, BLOCKED_RESIDUAL };
/* The operands of each further product are this far after those of the one before. */
enum { BLOCKED_STRIDE = BLOCKED_RESIDUAL, BLOCKED_MAX_GEMMS = 3 };

#define BLOCKED_WEIGHTS_SCHEMA                                                                     \
    "K:int N:int bits:int packed:int transposed:int block_size:int column_stride:int "             \
    "block_stride:int "

/* The N of one of the node's products. */
static inline int64_t cpu_blocked_columns(const ge_node *node, int gemm) {
    return ge_node_int(node, gemm == 0 ? "N" : gemm == 1 ? "N2" : "N3");
}

/* For create: packs the constants of one product, or shares what another node has packed. */
ge_status cpu_blocked_pack(ge_call *call, int gemm, cpu_blocked_weights *weights);

extern const ge_op cpu_blocked_op, cpu_blocked_gather_op;
cpu_rewriter cpu_lower_matmul_nbits, cpu_lower_dequantized_weights, cpu_fuse_blocked_epilogue,
    cpu_merge_blocked_siblings;

#endif
