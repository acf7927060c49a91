/* Frames: making and pooling them, and giving their stores memory. */
#include "state.h"

#include <string.h>

/* An arena up to this size is part of its frame, and needs no block. */
#define INNER_ARENA_BYTES 2048

static size_t reserve(size_t *total, size_t count, size_t item_size, size_t alignment) {
    size_t start = (*total + alignment - 1) / alignment * alignment;
    *total = start + count * item_size;
    return start;
}

static bool has_inner_arena(const ge_plan *plan) {
    return plan->stores[GE_ARENA].bytes <= INNER_ARENA_BYTES;
}

static void point(ge_frame *frame, int32_t index, char *data) {
    const ge_store *store = &frame->plan->stores[index];
    frame->holdings[index].data = data;
    for (int32_t i = 0; i < store->member_count; i++) {
        frame->tensors[store->members[i].slot].data = data + store->members[i].offset;
    }
}

/* The plan holds arrays of these lengths, so the sizes cannot overflow. */
static ge_frame *create(ge_executor *executor, ge_plan *plan) {
    size_t total = sizeof(ge_frame);
    size_t job_count = plan->schedule && plan->step_count > 1 ? (size_t)plan->step_count : 0;
    size_t arena_bytes = has_inner_arena(plan) ? plan->stores[GE_ARENA].bytes : 0;
    size_t holdings = reserve(&total, plan->store_count, sizeof(ge_holding), 8);
    size_t operands = reserve(&total, plan->operand_count, sizeof(ge_tensor *), 8);
    size_t tensors = reserve(&total, plan->slot_count, sizeof(ge_tensor), 8);
    size_t jobs = reserve(&total, job_count, sizeof(ge_strand_job), 8);
    size_t local = reserve(&total, plan->stores[GE_LOCAL].bytes, 1, 16);
    size_t arena = reserve(&total, arena_bytes, 1, GE_ALIGNMENT);
    char *memory = ge_heap_allocate(executor->run->heap, total);
    if (!memory) {
        return NULL;
    }
    ge_frame *frame = (ge_frame *)memory;
    *frame = (ge_frame){
        .plan = plan,
        .executor = executor,
        .tensors = memcpy(memory + tensors, plan->tensors, plan->slot_count * sizeof(ge_tensor)),
        .operands = (ge_tensor **)(memory + operands),
        .holdings = memset(memory + holdings, 0, plan->store_count * sizeof(ge_holding)),
        .jobs = (ge_strand_job *)(memory + jobs),
        .bytes = total};
    for (int32_t i = 0; i < plan->operand_count; i++) {
        int32_t slot = plan->operand_slots[i];
        frame->operands[i] = slot < 0 ? (ge_tensor *)plan->operands[i] : &frame->tensors[slot];
    }
    point(frame, GE_LOCAL, memory + local);
    if (has_inner_arena(plan)) {
        point(frame, GE_ARENA, memory + arena);
    }
    return frame;
}

ge_frame *ge_frame_take(ge_thread *thread, ge_plan *plan) {
    ge_executor *executor = thread->executor;
    if (atomic_load_explicit(&plan->last_run, memory_order_relaxed) != executor->run_number) {
        atomic_store_explicit(&plan->last_run, executor->run_number, memory_order_relaxed);
    }
    ge_frame *frame = ge_shelves_take(plan->frames, GE_SHELF_SPACING, executor->thread_count,
                                      thread->index, executor->stock.is_shared);
    return frame ? frame : create(executor, plan);
}

void ge_frames_destroy(ge_executor *executor, ge_plan *plan) {
    for (int32_t i = 0; i < executor->thread_count; i++) {
        for (ge_frame *frame;
             (frame = ge_shelf_take(&plan->frames[i * GE_SHELF_SPACING], false));) {
            ge_heap_free(executor->run->heap, frame, frame->bytes);
        }
    }
}

static void let_go(ge_thread *thread, ge_holding *holding) {
    if (holding->keeper.block) {
        ge_block_release(&thread->executor->stock, thread->index, holding->keeper.block);
        holding->keeper.block = NULL;
    }
}

void ge_frame_hold(ge_thread *thread, ge_frame *frame, int32_t store, char *data,
                   ge_keeper keeper) {
    ge_holding *holding = &frame->holdings[store];
    let_go(thread, holding);
    holding->keeper = keeper;
    if (store != GE_ARENA || holding->data != data) {
        point(frame, store, data);
    }
}

static ge_status hold_new_block(ge_thread *thread, ge_frame *frame, int32_t store, size_t bytes) {
    ge_block *block = ge_block_take(&thread->executor->stock, thread->index, bytes);
    if (!block) {
        return ge_heap_fail(thread->executor->run->heap, &thread->error);
    }
    ge_frame_hold(thread, frame, store, block->data, (ge_keeper){block, GE_LIFE_FRAME});
    return GE_OK;
}

ge_status ge_frame_allocate(ge_thread *thread, ge_frame *frame, int32_t store, size_t bytes) {
    int32_t output = frame->plan->stores[store].output;
    if (!frame->caller.frame && output >= 0) {
        const ge_binding *binding = &thread->executor->ports.bindings[output];
        if (binding->data && bytes <= binding->capacity) {
            ge_frame_hold(thread, frame, store, binding->data, (ge_keeper){NULL, GE_LIFE_FRAME});
            return GE_OK;
        }
    }
    return hold_new_block(thread, frame, store, bytes);
}

ge_status ge_frame_open(ge_thread *thread, ge_frame *frame) {
    const ge_plan *plan = frame->plan;
    if (!has_inner_arena(plan) && !frame->holdings[GE_ARENA].keeper.block) {
        GE_TRY(hold_new_block(thread, frame, GE_ARENA, plan->stores[GE_ARENA].bytes));
    }
    for (int32_t i = GE_FIXED_STORES; i < plan->store_count; i++) {
        const ge_store *store = &plan->stores[i];
        if (store->kind == GE_STORE_ESCAPING) {
            GE_TRY(ge_frame_allocate(thread, frame, i, store->bytes));
        } else if (store->kind == GE_STORE_LATE) {
            atomic_init(&frame->holdings[i].reads_left, store->reads);
        }
    }
    return GE_OK;
}

void ge_frame_close_turn(ge_thread *thread, ge_frame *frame) {
    for (int32_t i = GE_FIXED_STORES; i < frame->plan->store_count; i++) {
        if (frame->plan->stores[i].kind != GE_STORE_INPUT) {
            let_go(thread, &frame->holdings[i]);
        }
    }
}

/* Blocks go back in the reverse of the order in which they were taken, so that the next frame gets
 * the same ones. */
void ge_frame_release(ge_thread *thread, ge_frame *frame) {
    for (int32_t i = frame->plan->store_count - 1; i >= GE_ARENA; i--) {
        let_go(thread, &frame->holdings[i]);
    }
    ge_shelf_put(&frame->plan->frames[thread->index * GE_SHELF_SPACING], &frame->shelved,
                 thread->executor->stock.is_shared);
}

ge_keeper ge_frame_keeper(const ge_frame *frame, int32_t operand, bool is_done) {
    int32_t slot = frame->plan->operand_slots[operand];
    if (slot < 0) {
        return (ge_keeper){NULL, GE_LIFE_RUN};
    }
    int32_t store = frame->plan->slot_stores[slot];
    if (store < GE_FIXED_STORES ||
        (!is_done && frame->plan->stores[store].kind == GE_STORE_ESCAPING)) {
        return (ge_keeper){NULL, GE_LIFE_FRAME};
    }
    return frame->holdings[store].keeper;
}

ge_status ge_frame_assign(ge_thread *thread, ge_frame *frame, int32_t slot, const ge_tensor *tensor,
                          ge_keeper keeper, ge_life life) {
    int32_t store = frame->plan->slot_stores[slot];
    ge_tensor *target = &frame->tensors[slot];
    if (store == GE_LOCAL) {
        ge_copy_small(target->data, tensor->data, frame->plan->local_bytes[slot]);
        return GE_OK;
    }
    *target = *tensor;
    if (keeper.block || keeper.life >= life) {
        keeper.block = keeper.block ? ge_block_retain(keeper.block) : NULL;
        keeper.life = keeper.life == GE_LIFE_RUN && !keeper.block ? GE_LIFE_RUN : GE_LIFE_CALLER;
        ge_frame_hold(thread, frame, store, tensor->data, keeper);
        return GE_OK;
    }
    size_t bytes = ge_tensor_bytes(tensor);
    GE_TRY(ge_frame_allocate(thread, frame, store, bytes));
    memcpy(target->data, tensor->data, bytes);
    return GE_OK;
}

/* The last reader acquires the others' reads before the memory is used again. */
void ge_frame_finish_reads(ge_thread *thread, ge_frame *frame, const ge_step *step) {
    const ge_plan *plan = frame->plan;
    for (int32_t i = step->inputs; i < step->inputs + step->in_count; i++) {
        int32_t store =
            plan->operand_slots[i] < 0 ? GE_LOCAL : plan->slot_stores[plan->operand_slots[i]];
        ge_holding *holding = &frame->holdings[store];
        if (plan->stores[store].kind == GE_STORE_LATE &&
            atomic_fetch_sub_explicit(&holding->reads_left, 1, memory_order_acq_rel) == 1) {
            let_go(thread, holding);
        }
    }
}
