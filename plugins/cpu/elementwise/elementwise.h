/* Fused elementwise ops. cpu.Elementwise is a short program of float32 steps over broadcast inputs,
 * run block by block so that only its last result goes to memory. */
#ifndef CPU_ELEMENTWISE_ELEMENTWISE_H
#define CPU_ELEMENTWISE_ELEMENTWISE_H

#include "graph/patterns.h"
#include "loops/tasks.h"

enum { FUSED_MAX_INPUTS = 12, FUSED_MAX_STEPS = 24 };

/* An operand is an input, or FUSED_MAX_INPUTS plus an earlier step. A step of one operand has it
 * twice. */
typedef struct cpu_step {
    cpu_operation operation;
    cpu_activation activation; /* done in place of the operation, unless it is the identity */
    int32_t operands[2];
} cpu_step;

typedef struct cpu_fused {
    ge_value *inputs[FUSED_MAX_INPUTS];
    cpu_step steps[FUSED_MAX_STEPS];
    int32_t input_count, step_count;
} cpu_fused;

/* To and from a node, which keeps the steps in its attributes. */
ge_value *cpu_fused_emit(ge_graph *graph, const cpu_fused *fused);
void cpu_fused_read(const ge_node *node, cpu_fused *fused);

extern const ge_op cpu_elementwise_op;
cpu_rewriter cpu_lower_activation, cpu_lower_elementwise, cpu_fuse_elementwise, cpu_complete_phase;

#endif
