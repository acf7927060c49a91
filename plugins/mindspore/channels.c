/* The op mindspore.MoveChannels. Where the converter lacks a tensor's rank, it transposes it as if
 * that were 4, and MindSpore Lite adapts in the run. This op waits for the inferred rank. */
#include "converters/converters.h"

static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    int32_t rank = ge_value_tensor(x)->rank < 0 ? 4 : ge_value_tensor(x)->rank;
    bool moves_first = strcmp(ge_node_string(node, "to"), "first") == 0;
    int64_t order[GE_MAX_RANK] = {0};
    for (int32_t i = 1; i < rank; i++) {
        order[i] = 1 + (moves_first ? i + rank - 3 : i) % (rank - 1);
    }
    ge_graph_replace(graph, ge_node_output(node, 0),
                     rank < ge_node_int(node, "least_rank")
                         ? GE_EMIT(graph, "Identity", x)
                         : ge_emit_transpose(graph, x, rank, order));
    return GE_OK;
}

/* The shape is inferred after the expansion. */
static ge_status infer_nothing(ge_call *call) {
    (void)call;
    return GE_OK;
}

const ge_op mindspore_move_channels = {
    .name = "mindspore.MoveChannels",
    .inputs = "x:T",
    .outputs = "y:T",
    .types = "T:all",
    .attributes = "to:first|last least_rank:int=3",
    .summary = "Moves the last axis to axis 1 or back, from `least_rank` on. An unknown rank is 4.",
    .infer = infer_nothing,
    .expand = expand};
