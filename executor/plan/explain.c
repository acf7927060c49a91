/* Gathers what a run knows when an optimised step fails, for the debug graph to explain it. */
#include "kernel/debug_graph.h"
#include "plan.h"

/* Leaves out the data, which another thread may be releasing. */
static void note_shape(ge_tensor *known, const ge_value *value, const ge_tensor *tensor) {
    if (value && tensor) {
        known[value->index].type = tensor->type;
        known[value->index].rank = tensor->rank;
        memcpy(known[value->index].shape, tensor->shape, sizeof tensor->shape);
    }
}

/* Only the steps that lead to the failed one are sure to have run. */
static void note_ancestors(const ge_plan *plan, const ge_step *failed,
                           const ge_tensor *const *operands, ge_tensor *known) {
    for (int64_t s = failed - plan->steps; s >= 0; s--) {
        const ge_step *step = &plan->steps[s];
        if (!step->node) {
            continue;
        }
        bool leads_there = step == failed;
        for (int32_t i = 0; i < step->out_count; i++) {
            const ge_value *output = step->node->outputs[i];
            leads_there |= output && known[output->index].type != GE_TYPE_UNKNOWN;
        }
        for (int32_t i = 0; leads_there && i < step->in_count; i++) {
            note_shape(known, step->node->inputs[i], operands[step->inputs + i]);
        }
    }
}

void ge_plan_explain(const ge_plan *plan, const ge_step *failed, const ge_tensor *const *operands,
                     const ge_tensor *inputs, bool has_data, ge_error *error) {
    const ge_graph *graph = plan->graph;
    const ge_node *node = failed->node;
    if (!(node->is_optimized || node->region) || !graph->debug_graph ||
        (error->status != GE_INVALID && error->status != GE_LIMIT)) {
        return;
    }
    ge_tensor *known = ge_heap_zeroed(plan->memory.heap, graph->values.count, sizeof *known);
    if (!known) {
        return;
    }
    note_ancestors(plan, failed, operands, known);
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        const ge_value *value = graph->inputs.items[i].value;
        note_shape(known, value, &inputs[i]);
        if (has_data && ge_tensor_bytes(&inputs[i]) <= GE_DEBUG_GRAPH_BYTES) {
            known[value->index].data = inputs[i].data;
        }
    }
    for (int32_t i = 0; i < failed->in_count; i++) {
        if (node->inputs[i] && ge_may_hold_indices(operands[failed->inputs + i])) {
            known[node->inputs[i]->index].data = operands[failed->inputs + i]->data;
        }
    }
    ge_debug_graph_explain(node, known, error);
    ge_heap_free(plan->memory.heap, known, graph->values.count * sizeof *known);
}
