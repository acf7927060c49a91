/* The phases of a ConvTranspose, which conv_transpose.c computes as the channels of one
 * convolution.
 *
 * Where the stride does not divide the kernel, some phases have a tap fewer, and the convolution
 * has a zero in its place. Zero times a NaN or an infinity would spoil outputs that the pixel does
 * not reach, so cpu.MendPhases computes those again. */
#ifndef CPU_CONV_TRANSPOSE_CONV_TRANSPOSE_H
#define CPU_CONV_TRANSPOSE_CONV_TRANSPOSE_H

#include "conv/block.h"

enum { DOWN, ACROSS };

/* Every field is an int64_t, so that an attribute can hold it. */
typedef struct cpu_spreading {
    int64_t factors[2], before[2], after[2]; /* the last two are cut off the result */
    int64_t phases_inside;                   /* a channel's phases are neighbours */
} cpu_spreading;

static inline ge_attribute cpu_spreading_attribute(const cpu_spreading *s) {
    return GE_INTS("spreading", sizeof *s / sizeof(int64_t), s);
}

static inline cpu_spreading cpu_spreading_of(const ge_call *call) {
    return *(const cpu_spreading *)ge_node_attribute(call->node, "spreading")->pointer;
}

static inline int64_t cpu_phase_count(const cpu_spreading *s) {
    return s->factors[DOWN] * s->factors[ACROSS];
}

/* The channel that holds one phase of one of the ConvTranspose's `filters`. */
static inline int64_t cpu_phase_channel(const cpu_spreading *s, int64_t filters, int64_t filter,
                                        int64_t phase) {
    return s->phases_inside ? filter * cpu_phase_count(s) + phase : phase * filters + filter;
}

/* Adds the block that computes the phases of a ConvTranspose node, and returns them, mended. */
ge_value *cpu_emit_phases(ge_graph *graph, const ge_node *node, const cpu_block *block,
                          const cpu_spreading *s);

extern const ge_op cpu_depth_to_space_op, cpu_conv_transpose_fixup_op;
cpu_rewriter cpu_lower_conv_transpose, cpu_lower_depth_to_space;

#endif
