/* Steps whose shapes are known only when they run. Each is inferred and prepared again when its
 * operands change, and leaves the rest of the plan as it is. */
#include "base/tensor.h"
#include "state.h"

#include <string.h>

/* A larger `!` operand is not remembered, so its step is prepared at every run. */
#define MOST_REMEMBERED_BYTES 1024

ge_status ge_slot_check(const ge_plan *plan, int32_t slot, const ge_tensor *tensor,
                        ge_error *error) {
    if (ge_tensor_shapes_agree(&plan->tensors[slot], tensor)) {
        return GE_OK;
    }
    return GE_FAIL(error, GE_INVALID, "a result is %s, but was inferred to be %s",
                   ge_tensor_text(tensor).text, ge_tensor_text(&plan->tensors[slot]).text);
}

void ge_memos_destroy(ge_heap *heap, ge_plan *plan) {
    for (int32_t s = 0; s < plan->step_count; s++) {
        for (ge_memo *memo; (memo = ge_shelf_take(&plan->details[s].memos, false));) {
            ge_arena_clear(&memo->arena);
            ge_heap_free(heap, memo, sizeof *memo);
        }
    }
}

static bool still_holds(const ge_memo *memo, const ge_call *call, const int32_t *slots) {
    for (int32_t i = 0; memo->is_valid && i < call->in_count; i++) {
        const ge_tensor *old = &memo->inputs[i];
        if (slots[i] >= 0 &&
            (!ge_tensor_same_shape(old, call->in[i]) ||
             (old->data && memcmp(old->data, call->in[i]->data, ge_tensor_bytes(old)) != 0))) {
            return false;
        }
    }
    return memo->is_valid;
}

/* False if memory ran out. */
static bool remember_inputs(ge_memo *memo, const ge_call *call, const int32_t *slots,
                            bool *is_complete) {
    memo->inputs = ge_arena_allocate(&memo->arena, call->in_count, sizeof *memo->inputs);
    for (int32_t i = 0; memo->inputs && i < call->in_count; i++) {
        if (slots[i] < 0) {
            continue;
        }
        ge_tensor *copy = &memo->inputs[i];
        *copy = *call->in[i];
        copy->data = NULL;
        if (!ge_node_reads_value(call->node, i)) {
            continue;
        }
        if (ge_tensor_bytes(copy) > MOST_REMEMBERED_BYTES) {
            *is_complete = false;
            continue;
        }
        copy->data = ge_arena_copy(&memo->arena, call->in[i]->data, ge_tensor_bytes(copy), 1);
        if (!copy->data) {
            return false;
        }
    }
    return memo->inputs != NULL;
}

static ge_status renew(ge_thread *thread, ge_memo *memo, const ge_call *call,
                       const int32_t *slots) {
    const ge_node *node = call->node;
    memo->is_valid = false;
    ge_arena_reset(&memo->arena);
    bool is_complete = true;
    memo->outputs = ge_arena_allocate(&memo->arena, node->output_slots, sizeof *memo->outputs);
    ge_tensor *shapes = ge_arena_allocate(&memo->arena, node->output_count, sizeof *shapes);
    if (!memo->outputs || !shapes || !remember_inputs(memo, call, slots, &is_complete)) {
        return ge_heap_fail(memo->arena.heap, &thread->error);
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        memo->outputs[i] = call->out[i] ? &shapes[i] : NULL;
    }
    GE_TRY(ge_node_infer(node, call->in, memo->outputs, &thread->error));
    GE_TRY(ge_node_prepare(node, call->in, memo->outputs, call->threads,
                           &thread->executor->run->contexts, &memo->arena, &memo->prepared,
                           &thread->error));
    memo->is_valid = is_complete;
    return GE_OK;
}

ge_status ge_dynamic_allocate(ge_call *call, int32_t output) {
    ge_thread *thread = call->reserved;
    ge_frame *frame = thread->frame;
    int32_t slot = frame->plan->operand_slots[thread->step->outputs + output];
    ge_status status = ge_slot_check(frame->plan, slot, call->out[output], &thread->error);
    if (status != GE_OK) {
        ge_tensor planned = frame->plan->tensors[slot];
        planned.data = call->out[output]->data;
        *call->out[output] = planned;
        return status;
    }
    return thread->step->kind != GE_STEP_DYNAMIC
               ? GE_OK
               : ge_frame_allocate(thread, frame, frame->plan->slot_stores[slot],
                                   ge_tensor_bytes(call->out[output]));
}

/* A step whose one output is a view of memory that outlasts it has nothing to do. */
static bool share_view(ge_thread *thread, const ge_memo *memo, const ge_call *call) {
    const ge_alias_request *overlap = memo->prepared.aliases.items;
    if (call->out_count != 1 || !overlap || overlap->kind != GE_ALIAS_VIEW) {
        return false;
    }
    ge_frame *frame = thread->frame;
    int32_t slot = frame->plan->operand_slots[thread->step->outputs];
    ge_keeper keeper = ge_frame_keeper(frame, thread->step->inputs + overlap->input, false);
    ge_tensor view = *memo->outputs[0];
    view.data = (char *)call->in[overlap->input]->data + overlap->offset;
    return (keeper.block || keeper.life > GE_LIFE_FRAME) &&
           (uintptr_t)view.data % ge_type_size(view.type) == 0 &&
           ge_slot_check(frame->plan, slot, &view, NULL) == GE_OK &&
           ge_frame_assign(thread, frame, slot, &view, keeper, GE_LIFE_CALLER) == GE_OK;
}

static ge_status run_with_scratch(ge_thread *thread, const ge_memo *memo, ge_call *call) {
    const ge_setup *setup = &memo->prepared.setup;
    ge_stock *stock = &thread->executor->stock;
    size_t own_bytes = ge_size_align(setup->scratch_bytes, GE_ALIGNMENT);
    size_t bytes = own_bytes;
    for (int32_t i = 0; setup->task_scratch_bytes > 0 && i < call->threads; i++) {
        bytes = ge_size_add(bytes, ge_size_align(setup->task_scratch_bytes, GE_ALIGNMENT));
    }
    ge_block *block = bytes > 0 ? ge_block_take(stock, thread->index, bytes) : NULL;
    if (bytes > 0 && !block) {
        return GE_NO_MEMORY;
    }
    call->state = memo->prepared.state;
    call->prepared = memo->prepared.data;
    call->scratch = block ? block->data : call->scratch;
    thread->task_scratch = (char *)call->scratch + own_bytes;
    thread->memo = memo;
    ge_status status = setup->run(call);
    thread->memo = NULL;
    ge_block_release(stock, thread->index, block);
    return status;
}

static ge_status run_prepared(ge_thread *thread, const ge_memo *memo, ge_call *call) {
    if (share_view(thread, memo, call)) {
        return GE_OK;
    }
    for (int32_t i = 0; i < call->out_count; i++) {
        if (call->out[i]) {
            *call->out[i] = *memo->outputs[i];
            GE_TRY(ge_tensor_count(call->out[i]) < 0 ? GE_OK : ge_dynamic_allocate(call, i));
        }
    }
    GE_TRY(memo->prepared.is_empty ? GE_OK : run_with_scratch(thread, memo, call));
    for (int32_t i = 0; i < call->out_count; i++) {
        if (call->out[i] && !call->out[i]->data) {
            return GE_FAIL(&thread->error, GE_FAILED,
                           "neither the shape rule nor the kernel gave output %d a shape", i + 1);
        }
    }
    return GE_OK;
}

ge_status ge_dynamic_run(ge_thread *thread, ge_call *call, ge_detail *detail) {
    ge_plan *plan = thread->frame->plan;
    const ge_stock *stock = &thread->executor->stock;
    ge_shelf *shelf = &plan->details[thread->step - plan->steps].memos;
    ge_memo *memo = ge_shelf_take(shelf, stock->is_shared);
    if (!memo) {
        memo = ge_heap_zeroed(stock->heap, 1, sizeof *memo);
        if (!memo) {
            return ge_heap_fail(stock->heap, &thread->error);
        }
        memo->arena.heap = stock->heap;
    }
    const int32_t *slots = &plan->operand_slots[thread->step->inputs];
    ge_status status = still_holds(memo, call, slots) ? GE_OK : renew(thread, memo, call, slots);
    if (status == GE_OK) {
        detail->kernel = memo->prepared.setup.variant;
        detail->flops = memo->prepared.setup.flops;
        status = run_prepared(thread, memo, call);
        status = status == GE_OK ? GE_OK : ge_node_failed(call->node, status, &thread->error);
    }
    ge_shelf_put(shelf, &memo->shelved, stock->is_shared);
    return status;
}

/* Other holders of the list see only its old rows, so a new one can go behind them at any time. */
ge_status ge_append_run(ge_thread *thread, ge_call *call) {
    ge_frame *frame = thread->frame;
    GE_TRY(ge_node_infer(call->node, call->in, call->out, &thread->error));
    int32_t slot = frame->plan->operand_slots[thread->step->outputs];
    GE_TRY(ge_slot_check(frame->plan, slot, call->out[0], &thread->error));
    size_t held = ge_tensor_bytes(call->in[0]);
    size_t added = ge_tensor_bytes(call->in[1]);
    char *rows = call->in[0]->data;
    ge_block *block = ge_frame_keeper(frame, thread->step->inputs, false).block;
    if (block && ge_block_extend(block, rows + held, added)) {
        ge_block_retain(block);
    } else {
        ge_stock *stock = &thread->executor->stock;
        block = ge_block_take(stock, thread->index, held + held / 2 + added);
        if (!block) {
            return ge_node_failed(call->node, GE_NO_MEMORY, &thread->error);
        }
        atomic_init(&block->used, held + added);
        rows = memcpy(block->data, rows, held);
    }
    memcpy(rows + held, call->in[1]->data, added);
    ge_frame_hold(thread, frame, frame->plan->slot_stores[slot], rows,
                  (ge_keeper){block, GE_LIFE_FRAME});
    return GE_OK;
}
