/* For the rewrites that make cpu.Attention: its operands, as seen through the nodes that it reads
 * in place of. */
#ifndef CPU_ATTENTION_OPERANDS_H
#define CPU_ATTENTION_OPERANDS_H

#include "attention.h"

/* A value as seen through Transposes. */
typedef struct operand {
    ge_value *value;
    int32_t rank;
    int64_t order[GE_MAX_RANK];
} operand;

typedef struct attention {
    operand queries, keys, values, result;
    ge_value *condition, *addend;
    bool hides_if_true;
    cpu_zeroed_rows zeroed;
    float scale, fill, cap;
    int64_t repeats;  /* of each head of the keys and values, or 0 */
    ge_value *shapes; /* of the nodes that repeated them, or NULL */
    bool is_causal;
    ge_value *past; /* optional: its first axis has the position of the first query */
} attention;

operand cpu_plain_operand(ge_value *value);
/* The axis of a Transpose's input that becomes this one. */
int64_t cpu_source_axis(const ge_node *transpose, int64_t axis);
/* Looks further through Transposes, and through scalings if there is a `scale` to collect them in.
 */
operand cpu_trace_operand(operand found, float *scale, bool needs_dense_rows);
/* Looks through the nodes that repeat the heads of keys and values, if both have them. */
void cpu_trace_repeats(ge_graph *graph, attention *found);
/* Returns the result in the order of `found->result`. */
ge_value *cpu_emit_attention(ge_graph *graph, const attention *found);

#endif
