/* Finds the short cuts that a plan's calls can take. */
#include "base/tensor.h"
#include "planner.h"

static void link_branch(ge_planner *self, const ge_step *step, const ge_branch *branch,
                        ge_link *link) {
    const ge_plan *plan = self->plan;
    link->is_fixed = true;
    link->reuses_frame = branch->graph == plan->graph && step->node->dispatch->is_tail;
    for (int32_t i = 0; i < branch->argument_count; i++) {
        int32_t slot = plan->operand_slots[step->inputs + branch->arguments[i]];
        size_t offset = 0;
        if (slot >= 0) {
            link->is_fixed &= ge_tensor_count(&plan->tensors[slot]) >= 0;
            /* Inputs are the first buffers, and those before the i-th are replaced by then. */
            link->reuses_frame &= slot == i || ge_planner_root(self, slot, &offset)->parent > i;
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

/* Whether a turn can leave every store where it is. */
static bool has_lasting_stores(const ge_plan *plan) {
    for (int32_t i = GE_FIXED_STORES; i < plan->store_count; i++) {
        if (plan->stores[i].kind != GE_STORE_INPUT) {
            return false;
        }
    }
    return true;
}

static const ge_turn *find_turn(ge_planner *self, const ge_step *step, const ge_detail *detail,
                                bool goes_on_if) {
    const ge_plan *plan = self->plan;
    const ge_branch *branch = &step->node->dispatch->branches.items[detail->targets[goes_on_if]];
    if (!detail->links[detail->targets[goes_on_if]].reuses_frame || !has_lasting_stores(plan)) {
        return NULL;
    }
    ge_turn *turn =
        ge_planner_keep(self, 1, sizeof *turn + branch->argument_count * sizeof(ge_move));
    if (!turn || !find_local(self, plan->operand_slots[detail->condition], &turn->condition)) {
        return NULL;
    }
    turn->goes_on_if = goes_on_if;
    for (int32_t i = 0; i < branch->argument_count; i++) {
        int32_t operand = step->inputs + branch->arguments[i];
        int32_t slot = plan->operand_slots[operand];
        if (slot == i || !plan->operands[operand]) {
            continue;
        }
        ge_move *move = &turn->moves[turn->move_count++];
        if (!find_local(self, slot, &move->from) || !find_local(self, i, &move->to) ||
            !ge_tensor_same_shape(&plan->tensors[slot], &plan->tensors[i])) {
            return NULL;
        }
        move->bytes = plan->local_bytes[i];
    }
    return turn;
}

void ge_planner_link(ge_planner *self, int32_t step) {
    ge_plan *plan = self->plan;
    const ge_step *call = &plan->steps[step];
    const ge_dispatch *dispatch = call->node->dispatch;
    ge_detail *detail = &plan->details[step];
    detail->condition = -1;
    detail->links = ge_planner_keep(self, dispatch->branches.count, sizeof *detail->links);
    if (!detail->links) {
        return;
    }
    for (int32_t i = 0; i < dispatch->branches.count; i++) {
        link_branch(self, call, &dispatch->branches.items[i], &detail->links[i]);
    }
    const ge_choice *choice = dispatch->choices.items;
    if (dispatch->choices.count != 1 || !choice->is_switch ||
        ge_tensor_count(plan->operands[call->inputs + choice->selector]) != 1) {
        return;
    }
    detail->condition = call->inputs + choice->selector;
    detail->targets[true] = choice->targets[0];
    detail->targets[false] = choice->targets[1];
    if (dispatch->is_tail) {
        plan->turn = find_turn(self, call, detail, true);
        plan->turn = plan->turn ? plan->turn : find_turn(self, call, detail, false);
    }
}
