/* Adds to <gengine/kit/emit.h> what the expansions and rewrites of this plugin often need. */
#ifndef GE_OPS_PRIMITIVES_EMIT_H
#define GE_OPS_PRIMITIVES_EMIT_H

#include "element.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>

/* A constant of rank 0 and any type. */
static inline ge_value *ops_emit_number(ge_graph *graph, ge_type type, double value) {
    uint64_t element = 0;
    ops_convert(type, &element, 1, GE_FLOAT64, &value, 1, 1);
    return ge_emit_scalar(graph, type, &element);
}

/* Proposes `value` in place of the node's first output. For a rewriter to return. */
static inline ge_status ops_replace(ge_graph *graph, const ge_node *node, ge_value *value) {
    ge_graph_replace(graph, ge_node_output(node, 0), value);
    return GE_OK;
}

#endif
