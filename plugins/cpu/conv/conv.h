/* Convolutions and pools in float32, all of which become the op that block.h describes. */
#ifndef CPU_CONV_CONV_H
#define CPU_CONV_CONV_H

#include "graph/patterns.h"

/* From this size on, a maximum is taken down the columns and then along the rows. */
enum { CPU_SEPARATED_KERNEL = 5 };

/* Whether a Conv or a pool is better left channels-first, to cpu_planar_kernel. */
bool cpu_prefers_planar(const ge_node *node);

extern const ge_op cpu_block_op;
extern const ge_phases cpu_planar_kernel;
cpu_rewriter cpu_lower_conv_3d, cpu_lower_pool_3d, cpu_lower_global_pool_3d, cpu_lower_conv,
    cpu_lower_pool, cpu_lower_batch_normalization, cpu_fuse_conv_epilogue, cpu_fuse_conv_padding,
    cpu_fuse_conv_input, cpu_fuse_block, cpu_fuse_concat;

#endif
