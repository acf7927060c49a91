/* The step for gengine.Append, which grows a list in place where it can. */
#include "step.h"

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
