/* cpu.BlockedMatMul: float rows times constant weights of few bits, which stay packed.
 *
 *   y = activation(x ((w - zeros) * scales) + bias + residual)
 *
 * `w` has K by N elements, or with `transposed` N by K. With `packed` it is MatMulNBits's B, whose
 * zero points default to the middle of their range. Each `block_size` elements along K have a scale
 * and a zero point, at column * column_stride + block * block_stride. `rounds` allows the rounding
 * of x to 8 bits. */
#ifndef CPU_BLOCKED_BLOCKED_H
#define CPU_BLOCKED_BLOCKED_H

#include "graph/patterns.h"
#include "kernels/table.h"

enum { BLOCKED_X, BLOCKED_W, BLOCKED_SCALES, BLOCKED_ZEROS, BLOCKED_BIAS, BLOCKED_RESIDUAL };

/* For create: packs the call's constants into memory of the call. */
ge_status cpu_blocked_pack(ge_call *call, cpu_blocked_weights *weights);

extern const ge_op cpu_blocked_op;
cpu_rewriter cpu_lower_matmul_nbits, cpu_lower_dequantized_weights, cpu_fuse_blocked_epilogue;

#endif
