/* Call frames: making and pooling them, and giving their storages memory. */
#include "executor.h"

/* An arena up to this size is part of its call frame, and needs no block. The main graph's may be
 * larger, so that a stream of short frames allocates nothing when they first come to overlap. */
#define INNER_ARENA_BYTES 2048
#define MAIN_INNER_ARENA_BYTES 32768
/* The most that several call frames take in one allocation. malloc pads each aligned allocation by
 * up to 128 bytes, which is a seventh of a small call frame. */
#define SLAB_BYTES 65536

static size_t reserve(size_t *total, size_t count, size_t item_size, size_t alignment) {
    size_t start = ge_round_up(*total, alignment);
    *total = start + count * item_size;
    return start;
}

static bool has_inner_arena(const ge_plan *plan) {
    return plan->storages[GE_ARENA].bytes <=
           (plan->graph->index == 0 ? MAIN_INNER_ARENA_BYTES : INNER_ARENA_BYTES);
}

static void set_data(ge_call_frame *frame, int32_t index, char *data) {
    const ge_storage *storage = &frame->plan->storages[index];
    frame->storages[index].data = data;
    for (int32_t i = 0; i < storage->member_count; i++) {
        frame->tensors[storage->members[i].slot].data = data + storage->members[i].offset;
    }
}

/* Where a call frame's arrays start, and its size. */
typedef struct layout {
    size_t storages, operands, tensors, jobs, local, arena, bytes;
} layout;

/* The plan holds arrays of these lengths, so the sizes cannot overflow. */
static layout lay_out(const ge_plan *plan) {
    layout at = {.bytes = sizeof(ge_call_frame)};
    size_t job_count = plan->schedule ? (size_t)plan->step_count : 0;
    size_t arena_bytes = has_inner_arena(plan) ? plan->storages[GE_ARENA].bytes : 0;
    at.storages = reserve(&at.bytes, plan->storage_count, sizeof(ge_live_storage), 8);
    at.operands = reserve(&at.bytes, plan->operand_count, sizeof(ge_tensor *), 8);
    at.tensors = reserve(&at.bytes, plan->slot_count, sizeof(ge_tensor), 8);
    at.jobs = reserve(&at.bytes, job_count, sizeof(ge_task_job), 8);
    at.local = reserve(&at.bytes, plan->storages[GE_LOCAL].bytes, 1, 16);
    at.arena = reserve(&at.bytes, arena_bytes, 1, GE_ALIGNMENT);
    at.bytes = ge_round_up(at.bytes, GE_ALIGNMENT);
    return at;
}

static ge_call_frame *initialize(char *memory, ge_executor *executor, ge_plan *plan,
                                 const layout *at) {
    ge_call_frame *frame = (ge_call_frame *)memory;
    *frame = (ge_call_frame){
        .plan = plan,
        .executor = executor,
        .tensors =
            memcpy(memory + at->tensors, plan->tensors, plan->slot_count * sizeof(ge_tensor)),
        .operands = (ge_tensor **)(memory + at->operands),
        .storages = memset(memory + at->storages, 0, plan->storage_count * sizeof(ge_live_storage)),
        .jobs = (ge_task_job *)(memory + at->jobs)};
    for (int32_t i = 0; i < plan->operand_count; i++) {
        int32_t slot = plan->operand_slots[i];
        frame->operands[i] = slot < 0 ? (ge_tensor *)plan->operands[i] : &frame->tensors[slot];
    }
    set_data(frame, GE_LOCAL, memory + at->local);
    if (has_inner_arena(plan)) {
        set_data(frame, GE_ARENA, memory + at->arena);
    }
    return frame;
}

static void put_back(const ge_thread *thread, ge_call_frame *frame) {
    ge_free_list_push(&frame->plan->frames[thread->index * GE_FREE_LIST_STRIDE], &frame->free_node,
                      thread->executor->is_forked);
}

/* Returns the first call frame of a new slab, and puts the rest on the free list. A slab adds an
 * eighth to what the plan has, so only a recursion gets several at once. */
static ge_call_frame *create_slab(const ge_thread *thread, ge_plan *plan) {
    layout at = lay_out(plan);
    int64_t made = atomic_load_explicit(&plan->frame_count, memory_order_relaxed);
    int64_t count = ge_max(ge_min(made / 8, (int64_t)(SLAB_BYTES / at.bytes)), 1);
    char *memory = ge_heap_allocate(thread->executor->run->heap, count * at.bytes);
    if (!memory) {
        return NULL;
    }
    atomic_fetch_add_explicit(&plan->frame_count, count, memory_order_relaxed);
    for (int64_t i = count - 1; i > 0; i--) {
        put_back(thread, initialize(memory + i * at.bytes, thread->executor, plan, &at));
    }
    ge_call_frame *first = initialize(memory, thread->executor, plan, &at);
    first->slab_bytes = count * at.bytes;
    return first;
}

ge_call_frame *ge_call_frame_take(ge_thread *thread, ge_plan *plan) {
    ge_executor *executor = thread->executor;
    if (atomic_load_explicit(&plan->last_run, memory_order_relaxed) != executor->run_number) {
        atomic_store_explicit(&plan->last_run, executor->run_number, memory_order_relaxed);
    }
    ge_call_frame *frame =
        ge_free_lists_pop(plan->frames, GE_FREE_LIST_STRIDE, executor->thread_count, thread->index,
                          executor->is_forked);
    frame = frame ? frame : create_slab(thread, plan);
    assert(!frame || (frame->plan == plan && !frame->storages[GE_ARENA].owner.block));
    GE_DEBUG_COUNT(&executor->frames_in_use, frame != NULL);
    return frame;
}

void ge_call_frames_destroy(ge_executor *executor, ge_plan *plan) {
    assert(executor->frames_in_use == 0);
    ge_free_list slabs = {0}; /* freed last, since the free lists lead through them */
    for (int32_t i = 0; i < executor->thread_count; i++) {
        for (ge_call_frame *frame;
             (frame = ge_free_list_pop(&plan->frames[i * GE_FREE_LIST_STRIDE], false));) {
            if (frame->slab_bytes > 0) {
                ge_free_list_push(&slabs, &frame->free_node, false);
            }
        }
    }
    for (ge_call_frame *first; (first = ge_free_list_pop(&slabs, false));) {
        ge_heap_free(executor->run->heap, first, first->slab_bytes);
    }
}

void ge_storage_release(ge_thread *thread, ge_live_storage *live) {
    if (live->owner.block) {
        ge_block_release(thread->executor->blocks, thread->index, live->owner.block);
        live->owner.block = NULL;
    }
}

void ge_storage_attach(ge_thread *thread, ge_call_frame *frame, int32_t storage, char *data,
                       ge_owner owner) {
    assert(storage > GE_LOCAL && storage < frame->plan->storage_count);
    ge_live_storage *live = &frame->storages[storage];
    ge_storage_release(thread, live);
    live->owner = owner;
    if (storage != GE_ARENA || live->data != data) {
        set_data(frame, storage, data);
    }
}

static ge_status attach_new_block(ge_thread *thread, ge_call_frame *frame, int32_t storage,
                                  size_t bytes) {
    ge_block *block = ge_block_take(thread->executor->blocks, thread->index, bytes);
    if (!block) {
        return ge_heap_fail(thread->executor->run->heap, &thread->error);
    }
    ge_storage_attach(thread, frame, storage, block->data, (ge_owner){block, GE_LIVES_IN_CALL});
    return GE_OK;
}

ge_status ge_storage_allocate(ge_thread *thread, ge_call_frame *frame, int32_t storage,
                              size_t bytes) {
    int32_t output = frame->plan->storages[storage].output;
    const ge_ports *ports = &thread->executor->run->ports;
    if (!frame->caller.frame && output >= 0 && output < ports->output_count && ports->bindings) {
        const ge_binding *binding = &ports->bindings[output];
        if (binding->data && bytes <= binding->capacity) {
            ge_storage_attach(thread, frame, storage, binding->data,
                              (ge_owner){NULL, GE_LIVES_IN_CALL});
            return GE_OK;
        }
    }
    return attach_new_block(thread, frame, storage, bytes);
}

ge_status ge_call_frame_open(ge_thread *thread, ge_call_frame *frame) {
    const ge_plan *plan = frame->plan;
    if (!has_inner_arena(plan) && !frame->storages[GE_ARENA].owner.block) {
        GE_TRY(attach_new_block(thread, frame, GE_ARENA, plan->storages[GE_ARENA].bytes));
    }
    assert((uintptr_t)frame->storages[GE_ARENA].data % GE_ALIGNMENT == 0);
    for (int32_t i = GE_FIXED_STORAGES; i < plan->storage_count; i++) {
        const ge_storage *storage = &plan->storages[i];
        assert(storage->kind == GE_STORAGE_INPUT || !frame->storages[i].owner.block);
        if (storage->kind == GE_STORAGE_ESCAPING) {
            GE_TRY(ge_storage_allocate(thread, frame, i, storage->bytes));
        } else if (storage->kind == GE_STORAGE_DYNAMIC) {
            atomic_init(&frame->storages[i].reads_left, storage->reads);
        }
    }
    return GE_OK;
}

void ge_call_frame_end_iteration(ge_thread *thread, ge_call_frame *frame) {
    for (int32_t i = GE_FIXED_STORAGES; i < frame->plan->storage_count; i++) {
        if (frame->plan->storages[i].kind != GE_STORAGE_INPUT) {
            ge_storage_release(thread, &frame->storages[i]);
        }
    }
}

/* Blocks go back in the reverse of the order in which they were taken, so that the next call frame
 * gets the same ones. */
void ge_call_frame_release(ge_thread *thread, ge_call_frame *frame) {
    for (int32_t i = frame->plan->storage_count - 1; i >= GE_ARENA; i--) {
        ge_storage_release(thread, &frame->storages[i]);
    }
    GE_DEBUG_COUNT(&thread->executor->frames_in_use, -1);
    put_back(thread, frame);
}

ge_owner ge_operand_owner(const ge_call_frame *frame, int32_t operand, bool is_done) {
    int32_t slot = frame->plan->operand_slots[operand];
    if (slot < 0) {
        return (ge_owner){NULL, GE_LIVES_IN_RUN};
    }
    int32_t storage = frame->plan->slot_storages[slot];
    if (storage < GE_FIXED_STORAGES ||
        (!is_done && frame->plan->storages[storage].kind == GE_STORAGE_ESCAPING)) {
        return (ge_owner){NULL, GE_LIVES_IN_CALL};
    }
    return frame->storages[storage].owner;
}

ge_status ge_slot_assign(ge_thread *thread, ge_call_frame *frame, int32_t slot,
                         const ge_tensor *tensor, ge_owner owner, ge_lifetime lifetime) {
    int32_t storage = frame->plan->slot_storages[slot];
    ge_tensor *target = &frame->tensors[slot];
    if (storage == GE_LOCAL) {
        ge_copy_small(target->data, tensor->data, frame->plan->local_bytes[slot]);
        return GE_OK;
    }
    *target = *tensor;
    if (owner.block || owner.lifetime >= lifetime) {
        owner.block = owner.block ? ge_block_retain(owner.block) : NULL;
        owner.lifetime = owner.lifetime == GE_LIVES_IN_RUN && !owner.block ? GE_LIVES_IN_RUN
                                                                           : GE_LIVES_IN_CALLER;
        ge_storage_attach(thread, frame, storage, tensor->data, owner);
        return GE_OK;
    }
    size_t bytes = ge_tensor_bytes(tensor);
    GE_TRY(ge_storage_allocate(thread, frame, storage, bytes));
    memcpy(target->data, tensor->data, bytes);
    return GE_OK;
}

/* The last reader acquires the others' reads before the memory is used again. */
void ge_step_finish_reads(ge_thread *thread, ge_call_frame *frame, const ge_step *step) {
    const ge_plan *plan = frame->plan;
    for (int32_t i = step->inputs; i < step->inputs + step->in_count; i++) {
        int32_t storage =
            plan->operand_slots[i] < 0 ? GE_LOCAL : plan->slot_storages[plan->operand_slots[i]];
        ge_live_storage *live = &frame->storages[storage];
        assert(plan->storages[storage].kind != GE_STORAGE_DYNAMIC || live->reads_left > 0);
        if (plan->storages[storage].kind == GE_STORAGE_DYNAMIC &&
            atomic_fetch_sub_explicit(&live->reads_left, 1, memory_order_acq_rel) == 1) {
            ge_storage_release(thread, live);
        }
    }
}

ge_status ge_call_frame_deliver(ge_thread *thread, const ge_call_frame *frame) {
    for (int32_t i = 0; i < thread->executor->run->ports.output_count; i++) {
        int32_t operand = frame->plan->results + i;
        GE_TRY(ge_output_deliver(thread, i, frame->operands[operand],
                                 ge_operand_owner(frame, operand, true).block));
    }
    return GE_OK;
}
