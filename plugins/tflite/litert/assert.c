/* Fails a run unless a condition holds, as LiteRT does when it reads an unassigned variable. */
#include "litert.h"

static ge_status infer(ge_call *call) {
    ge_copy_shape(call->out[0], call->in[0]);
    return ge_check_count(call, call->in[1], "the condition", 1);
}

static ge_status run(ge_call *call) {
    if (!*(const bool *)call->in[1]->data) {
        return ge_call_fail(call, "%s", ge_node_string(call->node, "message"));
    }
    memcpy(call->out[0]->data, call->in[0]->data, ge_tensor_bytes(call->in[0]));
    return GE_OK;
}

static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_value *condition = ge_node_input(node, 1);
    bool is_known =
        ge_value_is_constant(condition) && ge_tensor_count(ge_value_tensor(condition)) == 1;
    const bool *holds = is_known ? ge_value_data(condition) : NULL;
    if (holds && *holds) {
        ge_graph_replace(graph, ge_node_output(node, 0), ge_node_input(node, 0));
    }
    return GE_OK;
}

const ge_op litert_assert[] = {
    {.name = "litert.Assert",
     .inputs = "x:T condition:bool",
     .outputs = "y:T",
     .types = "T:all",
     .attributes = "message:string",
     .summary =
         "Gives `x`, or fails with the message if `x` has elements and the condition is false.",
     .infer = infer,
     .kernel = {.run = run},
     .expand = expand},
    {0},
};
