/* Tensors that get longer at their end, in place where they can: caches and gengine.Append's lists.
 */
#include "step.h"

/* The storage of an operand, if that is an input of its graph in a model with state, or else
 * GE_LOCAL. Such an input is a state, as a rule. */
static int32_t storage_of_state(const ge_thread *thread, int32_t input) {
    const ge_plan *plan = thread->frame->plan;
    int32_t slot = plan->operand_slots[thread->step->inputs + input];
    int32_t storage =
        slot >= 0 && plan->graph->module->has_state ? plan->slot_storages[slot] : GE_LOCAL;
    return plan->storages[storage].kind == GE_STORAGE_INPUT ? storage : GE_LOCAL;
}

/* A state that is still empty gets no view of its first rows, whose block may be much larger. */
int32_t ge_growth_input(const ge_thread *thread, const ge_call *call,
                        const ge_alias_request *request) {
    if (!request || request->output != 0 || request->offset != 0 || !call->out[0] ||
        call->in[request->input]->type != call->out[0]->type) {
        return -1;
    }
    if (request->input > 0 && storage_of_state(thread, 0) != GE_LOCAL &&
        ge_tensor_count(call->in[0]) == 0 && call->in[0]->type == call->out[0]->type) {
        return 0;
    }
    return request->kind == GE_ALIAS_PART ? request->input : -1;
}

/* The output takes the input's memory if there is room behind it. Other holders of the input never
 * look that far. */
bool ge_growth_place(ge_thread *thread, const ge_call *call, int32_t input) {
    ge_call_frame *frame = thread->frame;
    int32_t slot = frame->plan->operand_slots[thread->step->outputs];
    if (ge_slot_check(frame->plan, slot, call->out[0], NULL) != GE_OK) {
        return false;
    }
    char *data = call->in[input]->data;
    size_t held = ge_tensor_bytes(call->in[input]), bytes = ge_tensor_bytes(call->out[0]);
    int32_t storage = frame->plan->slot_storages[slot];
    ge_block *block = ge_operand_owner(frame, thread->step->inputs + input, false).block;
    if (block && ge_block_extend(block, data + held, bytes - held)) {
        ge_block_retain(block);
    } else {
        block = storage_of_state(thread, input) != GE_LOCAL
                    ? ge_block_take_lasting(thread->executor->blocks, thread->index, bytes)
                    : NULL;
        if (!block) {
            return false;
        }
        data = block->data;
    }
    ge_storage_attach(thread, frame, storage, data, (ge_owner){block, GE_LIVES_IN_CALL});
    return true;
}

/* A model's caches all outgrow their blocks in the same call, so each lets go of its old one now,
 * if nothing else in the call reads it. */
void ge_growth_finish(ge_thread *thread, const ge_call *call, int32_t input) {
    int32_t index = storage_of_state(thread, input);
    ge_live_storage *live = &thread->frame->storages[index];
    if (index != GE_LOCAL && live->owner.block && call->in[input]->data != call->out[0]->data) {
        atomic_store_explicit(&live->owner.block->is_outgrown, true, memory_order_relaxed);
        if (thread->frame->plan->storages[index].reads == 1) {
            ge_storage_release(thread, live);
        }
    }
}

/* Other holders of the list see only its old rows, so a new one can go behind them at any time. */
ge_status ge_append_run(ge_thread *thread, ge_call *call) {
    ge_call_frame *frame = thread->frame;
    GE_TRY(ge_node_infer(call->node, call->in, call->out, &thread->error));
    int32_t slot = frame->plan->operand_slots[thread->step->outputs];
    GE_TRY(ge_slot_check(frame->plan, slot, call->out[0], &thread->error));
    size_t held = ge_tensor_bytes(call->in[0]);
    size_t added = ge_tensor_bytes(call->in[1]);
    char *rows = call->in[0]->data;
    ge_block *block = ge_operand_owner(frame, thread->step->inputs, false).block;
    if (block && ge_block_extend(block, rows + held, added)) {
        ge_block_retain(block);
    } else {
        ge_block_pool *blocks = thread->executor->blocks;
        block = ge_block_take(blocks, thread->index, held + held / 2 + added);
        if (!block) {
            return ge_node_failed(call->node, GE_NO_MEMORY, &thread->error);
        }
        atomic_init(&block->used, held + added);
        rows = memcpy(block->data, rows, held);
    }
    memcpy(rows + held, call->in[1]->data, added);
    ge_storage_attach(thread, frame, frame->plan->slot_storages[slot], rows,
                      (ge_owner){block, GE_LIVES_IN_CALL});
    return GE_OK;
}
