/* Shape inference through a call whose branch follows from shapes, as exporters write for a Squeeze
 * or a batch of one, so that the steps after it need not be dynamic. */
#include "planner.h"

/* These keep a recursion, or calls within calls, from multiplying the work. */
#define DEEPEST 4
#define MOST_NODES 20000

static const ge_branch *known_branch(const ge_plan *plan, const ge_step *call) {
    const ge_dispatch *dispatch = call->node->dispatch;
    for (int32_t i = 0; i < dispatch->choices.count; i++) {
        if (plan->operand_slots[call->inputs + dispatch->choices.items[i].selector] >= 0) {
            return NULL;
        }
    }
    int32_t index = 0;
    bool is_valid =
        ge_node_choose(call->node, &plan->operands[call->inputs], &index, NULL) == GE_OK;
    return is_valid ? &dispatch->branches.items[index] : NULL;
}

static void copy_results(ge_plan *plan, const ge_step *call, const ge_plan *callee) {
    for (int32_t i = 0; i < call->out_count; i++) {
        int32_t slot = plan->operand_slots[call->outputs + i];
        const ge_tensor *result = callee->operands[callee->results + i];
        if (slot >= 0 && ge_tensor_count(result) >= 0) {
            plan->tensors[slot] = *result;
            plan->tensors[slot].data = NULL;
        }
    }
}

/* A callee that cannot be planned is left to the run, which says why. */
void ge_planner_infer_call(ge_planner *self, const ge_step *call) {
    ge_plan *plan = self->plan;
    const ge_branch *branch = ge_step_has_shapes(plan, call) ? NULL : known_branch(plan, call);
    if (!branch || branch->graph->failure || self->inference_depth == DEEPEST ||
        self->nodes_inferred + branch->graph->nodes.count >= MOST_NODES) {
        return;
    }
    ge_plan callee = {.graph = branch->graph, .memory.heap = plan->memory.heap};
    ge_planner inner = {.plan = &callee,
                        .error = self->error,
                        .temporary.heap = plan->memory.heap,
                        .inference_depth = self->inference_depth + 1,
                        .nodes_inferred = self->nodes_inferred + branch->graph->nodes.count + 1};
    const ge_tensor **inputs = ge_planner_temporary(&inner, branch->argument_count, sizeof *inputs);
    for (int32_t i = 0; inputs && i < branch->argument_count; i++) {
        inputs[i] = plan->operands[call->inputs + branch->arguments[i]];
    }
    if (ge_planner_make_steps(&inner, inputs) == GE_OK && !inner.lacks_memory) {
        copy_results(plan, call, &callee);
    }
    self->nodes_inferred = inner.nodes_inferred;
    self->lacks_memory |= inner.lacks_memory;
    ge_arena_clear(&inner.temporary);
    ge_arena_clear(&callee.memory);
}
