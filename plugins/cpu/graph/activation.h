/* Recognises an activation in a graph, and carries it in the attributes of a private op. */
#ifndef CPU_GRAPH_ACTIVATION_H
#define CPU_GRAPH_ACTIVATION_H

#include "kernels/epilogue.h"
#include "patterns.h"

/* For the op's schema, and for GE_ATTRIBUTES(...). */
#define CPU_ACTIVATION_SCHEMA "activation:int=0 activation_alpha:float=0 activation_beta:float=0"
#define CPU_ACTIVATION_ATTRIBUTES(value)                                                           \
    GE_INT("activation", (value).kind), GE_FLOAT("activation_alpha", (value).alpha),               \
        GE_FLOAT("activation_beta", (value).beta)

static inline cpu_activation cpu_node_activation(const ge_node *node) {
    return (cpu_activation){.kind = (cpu_activation_kind)ge_node_int(node, "activation"),
                            .alpha = (float)ge_node_float(node, "activation_alpha"),
                            .beta = (float)ge_node_float(node, "activation_beta")};
}

/* If nothing reads the float32 value `x` but one activation, spelled as one node or as several,
 * describes that and returns its result. Otherwise returns NULL and sets the identity.
 * It never finds CPU_PRELU, whose slopes depend on the layout. */
ge_value *cpu_match_activation(const ge_value *x, cpu_activation *activation);
/* What this one node does to its first input, whoever else reads that; else the identity. */
cpu_activation cpu_activation_of_node(const ge_node *node);

#endif
