/* Offering a graph's nodes to one delegate. */
#ifndef GE_CORE_COMPILER_DELEGATE_PARTITION_H
#define GE_CORE_COMPILER_DELEGATE_PARTITION_H

#include "delegate.h"

typedef GE_LIST(ge_node *) ge_node_list;

/* Whether the host computes this node for the delegate. Accepts NULL. */
static inline bool ge_is_shape_node(const ge_delegate_instance *instance, const ge_node *node) {
    return instance->takes_shapes && node && node->follows_from_shapes;
}

/* partition.c: asks about each node, and replaces those that are taken by regions. */
ge_status ge_partition_graph(ge_compiler *compiler, ge_graph *graph,
                             ge_delegate_instance *instance);
/* Adds to node->refusal. */
ge_status ge_refuse_node(ge_node *node, const ge_delegate_instance *instance, const char *reason);

/* shapes.c: sets node->follows_from_shapes, once that is done for its producers. */
ge_status ge_node_find_shape_arithmetic(ge_compiler *compiler, ge_node *node);

/* outline.c: replaces `members`, which are in dataflow order and have the graph's mark, by
 * one node, unless the delegate fails to prepare them. */
ge_status ge_outline_region(ge_compiler *compiler, ge_delegate_instance *instance,
                            const ge_node_list *members);

#endif
