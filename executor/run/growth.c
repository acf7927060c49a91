/* Tensors that get longer at their end, in place where they can: caches and gengine.Append's lists.
 */
#include "step.h"

/* Whether the first operand is an input of its subgraph that nothing else there reads, in a model
 * with state. Such an input is a state, as a rule. */
static bool is_replaced_state(const ge_thread *thread, const ge_call *call) {
    const ge_plan *plan = thread->frame->plan;
    int32_t slot = plan->operand_slots[thread->step->inputs];
    const ge_storage *storage = &plan->storages[slot < 0 ? GE_LOCAL : plan->slot_storages[slot]];
    return call->node->graph->module->has_state && storage->kind == GE_STORAGE_INPUT &&
           storage->reads == 1;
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
        block = is_replaced_state(thread, call)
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

/* A model's caches all outgrow their blocks in the same call, so each lets go of its old one now.
 */
void ge_growth_finish(ge_thread *thread, const ge_call *call) {
    ge_call_frame *frame = thread->frame;
    int32_t operand = thread->step->inputs;
    ge_block *block = ge_operand_owner(frame, operand, false).block;
    if (block && call->in[0]->data != call->out[0]->data && is_replaced_state(thread, call)) {
        atomic_store_explicit(&block->is_outgrown, true, memory_order_relaxed);
        const ge_plan *plan = frame->plan;
        ge_storage_release(thread,
                           &frame->storages[plan->slot_storages[plan->operand_slots[operand]]]);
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
