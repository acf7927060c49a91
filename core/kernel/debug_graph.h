/* Words the failures of optimised nodes in the user's terms.
 *
 * A fused or channels-last node knows neither the user's ops nor their shapes. So the compiler
 * keeps a debug graph, as a native compiler keeps debug information: the nodes that could fail in a
 * run, unoptimised and without weights. After a failure their shape rules are tried on that run's
 * shapes. */
#ifndef GE_CORE_KERNEL_DEBUG_GRAPH_H
#define GE_CORE_KERNEL_DEBUG_GRAPH_H

#include "ir/node.h"

/* The debug graph keeps the data of tensors up to this size, since shapes may follow from them. */
#define GE_DEBUG_GRAPH_BYTES 4096

static inline bool ge_may_hold_indices(const ge_tensor *tensor) {
    return tensor->type == GE_INT32 || tensor->type == GE_INT64;
}

/* Adds an inferred node to its graph's debug graph. Failures go to module->error. */
ge_status ge_debug_graph_add(const ge_node *node);

/* Replaces the error of `failed`, whose graph has a debug graph, by that of the user's node, if one
 * fails too. `known` has what the run knows of each value of that graph, by its index: a shape and
 * perhaps data, or else a type of GE_TYPE_UNKNOWN. Any thread may call it. */
void ge_debug_graph_explain(const ge_node *failed, const ge_tensor *known, ge_error *error);

#endif
