/* ConvTranspose by polyphase decomposition, also known as sub-pixel convolution.
 *
 * With stride s, the outputs of a ConvTranspose fall into s phases along each axis, and each phase
 * is an ordinary convolution by every s-th tap. One convolution computes all phases as channels,
 * and cpu.DepthToSpace moves them to their pixels.
 *
 * Where the stride does not divide the kernel, some phases have a tap fewer, and the convolution
 * has a zero in its place. Zero times a NaN or an infinity would spoil outputs that the pixel does
 * not reach, so cpu.ConvTransposeFixup computes those again. */
#ifndef CPU_CONV_TRANSPOSE_CONV_TRANSPOSE_H
#define CPU_CONV_TRANSPOSE_CONV_TRANSPOSE_H

#include "conv/block.h"

enum { DOWN, ACROSS };

/* Every field is an int64_t, so that an attribute can hold it. */
typedef struct cpu_polyphase {
    int64_t factors[2], before[2], after[2]; /* the strides, and what is cropped */
    int64_t phases_inside;                   /* the channel order is CRD, rather than DCR */
} cpu_polyphase;

static inline ge_attribute cpu_polyphase_attribute(const cpu_polyphase *s) {
    return GE_INTS("polyphase", sizeof *s / sizeof(int64_t), s);
}

static inline cpu_polyphase cpu_polyphase_of(const ge_call *call) {
    return *(const cpu_polyphase *)ge_node_attribute(call->node, "polyphase")->pointer;
}

static inline int64_t cpu_phase_count(const cpu_polyphase *s) {
    return s->factors[DOWN] * s->factors[ACROSS];
}

/* The channel that holds one phase of one of the ConvTranspose's `filters`. */
static inline int64_t cpu_phase_channel(const cpu_polyphase *s, int64_t filters, int64_t filter,
                                        int64_t phase) {
    return s->phases_inside ? filter * cpu_phase_count(s) + phase : phase * filters + filter;
}

extern const ge_op cpu_depth_to_space_op, cpu_conv_transpose_fixup_op;
cpu_rewriter cpu_lower_conv_transpose, cpu_expand_conv_transpose, cpu_lower_depth_to_space;

#endif
