/* Finds the fast paths that a plan's calls can take: inline caches, and a loop's back edge. */
#include "base/tensor.h"
#include "planner.h"

static void init_cache(ge_planner *self, const ge_step *step, const ge_branch *branch,
                       ge_inline_cache *cache) {
    const ge_plan *plan = self->plan;
    cache->has_fixed_shapes = true;
    cache->reuses_frame = branch->graph == plan->graph && step->node->dispatch->is_tail;
    for (int32_t i = 0; i < branch->argument_count; i++) {
        int32_t slot = plan->operand_slots[step->inputs + branch->arguments[i]];
        size_t offset = 0;
        if (slot >= 0) {
            cache->has_fixed_shapes &= ge_tensor_count(&plan->tensors[slot]) >= 0;
            /* Inputs are the first buffers, and those before the i-th are replaced by then. */
            cache->reuses_frame &= slot == i || ge_planner_root(self, slot, &offset)->parent > i;
        }
    }
}

static bool find_local(ge_planner *self, int32_t slot, size_t *offset) {
    if (slot < 0 || self->plan->local_bytes[slot] == 0) {
        return false;
    }
    size_t inside = 0;
    *offset = ge_planner_root(self, slot, &inside)->offset;
    *offset += inside;
    return true;
}

/* Whether an iteration can leave every storage where it is. */
static bool has_fixed_storages(const ge_plan *plan) {
    for (int32_t i = GE_FIXED_STORAGES; i < plan->storage_count; i++) {
        if (plan->storages[i].kind != GE_STORAGE_INPUT) {
            return false;
        }
    }
    return true;
}

static const ge_back_edge *find_back_edge(ge_planner *self, const ge_step *step,
                                          const ge_step_cold *cold, bool taken_if) {
    const ge_plan *plan = self->plan;
    const ge_branch *branch = &step->node->dispatch->branches.items[cold->targets[taken_if]];
    if (!cold->caches[cold->targets[taken_if]].reuses_frame || !has_fixed_storages(plan)) {
        return NULL;
    }
    ge_back_edge *back_edge =
        ge_planner_allocate(self, 1, sizeof *back_edge + branch->argument_count * sizeof(ge_move));
    if (!back_edge ||
        !find_local(self, plan->operand_slots[cold->condition], &back_edge->condition)) {
        return NULL;
    }
    back_edge->taken_if = taken_if;
    for (int32_t i = 0; i < branch->argument_count; i++) {
        int32_t operand = step->inputs + branch->arguments[i];
        int32_t slot = plan->operand_slots[operand];
        if (slot == i || !plan->operands[operand]) {
            continue;
        }
        ge_move *move = &back_edge->moves[back_edge->move_count++];
        if (!find_local(self, slot, &move->from) || !find_local(self, i, &move->to) ||
            !ge_tensor_same_shape(&plan->tensors[slot], &plan->tensors[i])) {
            return NULL;
        }
        move->bytes = plan->local_bytes[i];
    }
    return back_edge;
}

void ge_planner_find_fast_paths(ge_planner *self, int32_t step) {
    ge_plan *plan = self->plan;
    const ge_step *call = &plan->steps[step];
    const ge_dispatch *dispatch = call->node->dispatch;
    ge_step_cold *cold = &plan->cold[step];
    cold->condition = -1;
    cold->caches = ge_planner_allocate(self, dispatch->branches.count, sizeof *cold->caches);
    if (!cold->caches) {
        return;
    }
    for (int32_t i = 0; i < dispatch->branches.count; i++) {
        init_cache(self, call, &dispatch->branches.items[i], &cold->caches[i]);
    }
    const ge_choice *choice = dispatch->choices.items;
    if (dispatch->choices.count != 1 || !choice->is_switch ||
        ge_tensor_count(plan->operands[call->inputs + choice->selector]) != 1) {
        return;
    }
    cold->condition = call->inputs + choice->selector;
    cold->targets[true] = choice->targets[0];
    cold->targets[false] = choice->targets[1];
    /* A back edge would leave the call frame's key as it is, and random ops would repeat. */
    if (dispatch->is_tail && !plan->graph->module->has_random_ops) {
        plan->back_edge = find_back_edge(self, call, cold, true);
        plan->back_edge =
            plan->back_edge ? plan->back_edge : find_back_edge(self, call, cold, false);
    }
}
