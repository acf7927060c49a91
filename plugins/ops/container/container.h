/* What the ops on sequences and optionals share. */
#ifndef GE_OPS_CONTAINER_CONTAINER_H
#define GE_OPS_CONTAINER_CONTAINER_H

#include "primitives/op.h"

#include <gengine/kit/container.h>

/* Makes the first output a container of that many words, or of an unknown number. */
static inline ge_status ops_set_container(const ge_call *call, ge_type type, int64_t words) {
    *call->out[0] = (ge_tensor){NULL, type, 1, {words < 0 ? GE_UNKNOWN : words}};
    return GE_OK;
}

/* -- parts.c -- */

ge_status ops_infer_split_to_sequence(ge_call *call);
ge_status ops_run_split_to_sequence(ge_call *call);
ge_status ops_infer_concat_from_sequence(ge_call *call);
ge_status ops_run_concat_from_sequence(ge_call *call);

/* -- known_items.c: rewrites for a container whose items are values of the graph -- */

ge_status ops_pick_known_item(ge_graph *graph, const ge_node *node, const void *data);
ge_status ops_slice_known_part(ge_graph *graph, const ge_node *node, const void *data);
ge_status ops_count_known_items(ge_graph *graph, const ge_node *node, const void *data);
ge_status ops_extend_known_items(ge_graph *graph, const ge_node *node, const void *data);
ge_status ops_join_known_items(ge_graph *graph, const ge_node *node, const void *data);

#endif
