/* What the lowering of subgraphs and that of calls share.
 *
 * The converter writes control flow in continuation-passing style. A subgraph ends in a tail call,
 * whose one output stands for whatever its callee returns. A loop is a condition and a body that
 * call each other, and what follows the loop is a third subgraph, which returns the results. */
#ifndef GE_MINDSPORE_CONVERTERS_SUBGRAPHS_SCOPE_H
#define GE_MINDSPORE_CONVERTERS_SUBGRAPHS_SCOPE_H

#include "converters/converters.h"

/* A model that is being imported. */
typedef struct mindspore_module {
    mindspore_model model;
    /* By subgraph: one that its tail calls end in, or itself; NULL if they never end. */
    const mindspore_subgraph **exits;
    ge_graph **graphs; /* by subgraph; NULL until it is called */
    int32_t *called;   /* those subgraphs, in the order of their first call */
    int32_t called_count;
} mindspore_module;

/* A subgraph that is being lowered. */
typedef struct mindspore_scope {
    mindspore_module *module;
    const mindspore_subgraph *subgraph;
    const ge_node *tail_call; /* once it is lowered */
} mindspore_scope;

/* -- control_flow.c -- */

/* Sets `exits`. */
ge_status mindspore_find_exits(mindspore_module *module);
/* Emits a call of the first graph if the condition holds, and else of the second. */
ge_value *mindspore_choose(ge_graph *graph, ge_value *condition, ge_graph *if_true,
                           ge_graph *if_false, ge_value *const *inputs, int32_t count);

#endif
