/* Steps whose shapes are known only when they run. Each is inferred and prepared again when its
 * operands change, and leaves the rest of the plan as it is. */
#include "base/tensor.h"
#include "step.h"

/* If prepare reads a larger operand, or text, its step is prepared at every run. */
#define MOST_CACHED_BYTES 1024

/* A dynamic step's kernel, prepared for the operands that it last had. */
typedef struct kernel_cache {
    ge_free_node free_node;
    ge_arena arena;
    bool is_valid;
    ge_prepared prepared;
    ge_tensor *inputs;   /* with a copy of the data that prepare reads */
    ge_tensor **outputs; /* as inferred */
} kernel_cache;

void ge_kernel_caches_destroy(ge_heap *heap, ge_plan *plan) {
    for (int32_t s = 0; s < plan->step_count; s++) {
        for (kernel_cache *kernel;
             (kernel = ge_free_list_pop(&plan->cold[s].kernel_caches, false));) {
            ge_arena_clear(&kernel->arena);
            ge_heap_free(heap, kernel, sizeof *kernel);
        }
    }
}

static bool is_cache_hit(const kernel_cache *kernel, const ge_call *call, const int32_t *slots) {
    for (int32_t i = 0; kernel->is_valid && i < call->in_count; i++) {
        const ge_tensor *old = &kernel->inputs[i];
        if (slots[i] >= 0 &&
            (!ge_tensor_same_shape(old, call->in[i]) ||
             (old->data && memcmp(old->data, call->in[i]->data, ge_tensor_bytes(old)) != 0))) {
            return false;
        }
    }
    return kernel->is_valid;
}

/* False if memory ran out. */
static bool cache_inputs(kernel_cache *kernel, const ge_call *call, const int32_t *slots,
                         bool *is_complete) {
    kernel->inputs = ge_arena_allocate(&kernel->arena, call->in_count, sizeof *kernel->inputs);
    for (int32_t i = 0; kernel->inputs && i < call->in_count; i++) {
        if (slots[i] < 0) {
            continue;
        }
        ge_tensor *copy = &kernel->inputs[i];
        *copy = *call->in[i];
        copy->data = NULL;
        if (!ge_node_reads_value(call->node, i)) {
            continue;
        }
        if (ge_tensor_bytes(copy) > MOST_CACHED_BYTES || ge_type_has_text(copy->type)) {
            *is_complete = false;
            continue;
        }
        copy->data = ge_arena_copy(&kernel->arena, call->in[i]->data, ge_tensor_bytes(copy), 1);
        if (!copy->data) {
            return false;
        }
    }
    return kernel->inputs != NULL;
}

static ge_status refill_cache(ge_thread *thread, kernel_cache *kernel, const ge_call *call,
                              const int32_t *slots) {
    const ge_node *node = call->node;
    kernel->is_valid = false;
    ge_arena_reset(&kernel->arena);
    bool is_complete = true;
    ge_operands operands;
    if (!ge_operands_create(&kernel->arena, node, NULL, &operands) ||
        !cache_inputs(kernel, call, slots, &is_complete)) {
        return ge_heap_fail(kernel->arena.heap, &thread->error);
    }
    kernel->outputs = operands.out;
    GE_TRY(ge_node_infer(node, call->in, kernel->outputs, &thread->error));
    GE_TRY(ge_node_prepare(node, call->in, kernel->outputs, call->threads,
                           thread->executor->run->contexts, &kernel->arena, &kernel->prepared,
                           &thread->error));
    kernel->is_valid = is_complete;
    return GE_OK;
}

ge_status ge_slot_check(const ge_plan *plan, int32_t slot, const ge_tensor *tensor,
                        ge_error *error) {
    if (ge_tensor_shapes_agree(&plan->tensors[slot], tensor)) {
        return GE_OK;
    }
    return GE_FAIL(error, GE_INVALID, "a result is %s, but was inferred to be %s",
                   ge_tensor_text(tensor).text, ge_tensor_text(&plan->tensors[slot]).text);
}

ge_status ge_dynamic_allocate(ge_call *call, int32_t output) {
    ge_thread *thread = call->reserved;
    ge_call_frame *frame = thread->frame;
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
               : ge_storage_allocate(thread, frame, frame->plan->slot_storages[slot],
                                     ge_tensor_bytes(call->out[output]));
}

/* A step whose one output is a view of memory that outlasts it has nothing to do. */
static bool share_view(ge_thread *thread, const kernel_cache *kernel, const ge_call *call) {
    const ge_alias_request *request = kernel->prepared.aliases.items;
    if (call->out_count != 1 || !request || request->kind != GE_ALIAS_VIEW) {
        return false;
    }
    ge_call_frame *frame = thread->frame;
    int32_t slot = frame->plan->operand_slots[thread->step->outputs];
    ge_owner owner = ge_operand_owner(frame, thread->step->inputs + request->input, false);
    ge_tensor view = *kernel->outputs[0];
    view.data = (char *)call->in[request->input]->data + request->offset;
    return (owner.block || owner.lifetime > GE_LIVES_IN_CALL) &&
           (uintptr_t)view.data % ge_type_size(view.type) == 0 &&
           ge_slot_check(frame->plan, slot, &view, NULL) == GE_OK &&
           ge_slot_assign(thread, frame, slot, &view, owner, GE_LIVES_IN_CALLER) == GE_OK;
}

static ge_status run_with_scratch(ge_thread *thread, const kernel_cache *kernel, ge_call *call) {
    const ge_setup *setup = &kernel->prepared.setup;
    ge_block_pool *blocks = thread->executor->blocks;
    size_t own_bytes = ge_size_align(setup->scratch_bytes, GE_ALIGNMENT);
    size_t stride = ge_size_align(setup->task_scratch_bytes, GE_ALIGNMENT);
    size_t bytes = ge_size_add_times(own_bytes, stride, call->threads);
    ge_block *block = bytes > 0 ? ge_block_take(blocks, thread->index, bytes) : NULL;
    if (bytes > 0 && !block) {
        return GE_NO_MEMORY;
    }
    call->state = kernel->prepared.state;
    call->prepared = kernel->prepared.data;
    call->scratch = block ? block->data : call->scratch;
    thread->task_scratch = (char *)call->scratch + own_bytes;
    thread->setup = setup;
    ge_status status = setup->run(call);
    thread->setup = NULL;
    if (thread->own_text.bytes > 0) {
        ge_run_text_reset(&thread->own_text);
    }
    ge_block_release(blocks, thread->index, block);
    return status;
}

static ge_status run_prepared(ge_thread *thread, const kernel_cache *kernel, ge_call *call) {
    int32_t grown = ge_growth_input(thread, call, kernel->prepared.aliases.items);
    if (grown < 0 && share_view(thread, kernel, call)) {
        return GE_OK;
    }
    for (int32_t i = 0; i < call->out_count; i++) {
        if (call->out[i]) {
            *call->out[i] = *kernel->outputs[i];
            bool is_known = ge_tensor_count(call->out[i]) >= 0;
            if (is_known && !(i == 0 && grown >= 0 && ge_growth_place(thread, call, grown))) {
                GE_TRY(ge_dynamic_allocate(call, i));
            }
        }
    }
    GE_TRY(kernel->prepared.is_empty ? GE_OK : run_with_scratch(thread, kernel, call));
    if (grown >= 0) {
        ge_growth_finish(thread, call, grown);
    }
    return ge_call_check_outputs(call);
}

ge_status ge_dynamic_run(ge_thread *thread, ge_call *call, ge_event *event) {
    ge_plan *plan = thread->frame->plan;
    const ge_block_pool *blocks = thread->executor->blocks;
    ge_free_list *list = &plan->cold[thread->step - plan->steps].kernel_caches;
    kernel_cache *kernel = ge_free_list_pop(list, thread->executor->is_forked);
    if (!kernel) {
        kernel = ge_heap_zeroed(blocks->heap, 1, sizeof *kernel);
        if (!kernel) {
            return ge_heap_fail(blocks->heap, &thread->error);
        }
        kernel->arena.heap = blocks->heap;
    }
    const int32_t *slots = &plan->operand_slots[thread->step->inputs];
    ge_status status =
        is_cache_hit(kernel, call, slots) ? GE_OK : refill_cache(thread, kernel, call, slots);
    if (status == GE_OK) {
        event->kernel = kernel->prepared.setup.variant;
        event->flops = kernel->prepared.setup.flops;
        status = run_prepared(thread, kernel, call);
        status = status == GE_OK ? GE_OK : ge_node_failed(call->node, status, &thread->error);
    }
    ge_free_list_push(list, &kernel->free_node, thread->executor->is_forked);
    return status;
}
