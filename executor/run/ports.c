/* Hands a run's results over: outputs to the caller, and states to the next run. */
#include "base/tensor.h"
#include "executor.h"

/* Shares the result's block, or copies it to a new one. Text is always copied, since the run's own
 * ends with it. */
static ge_status keep(ge_thread *thread, const ge_tensor *result, ge_block *block, ge_tensor *kept,
                      ge_block **kept_block) {
    ge_block_pool *blocks = thread->executor->blocks;
    block = ge_type_has_text(result->type) ? NULL : block;
    if (block) {
        *kept = *result;
    }
    *kept_block =
        block ? ge_block_retain(block) : ge_block_copy(blocks, thread->index, result, kept);
    return *kept_block ? GE_OK : ge_heap_fail(blocks->heap, &thread->error);
}

ge_status ge_output_deliver(ge_thread *thread, int32_t output, const ge_tensor *result,
                            ge_block *block) {
    ge_executor *executor = thread->executor;
    const ge_ports *ports = &executor->run->ports;
    const ge_binding *binding = ports->bindings ? &ports->bindings[output] : NULL;
    if (!binding || !binding->data) {
        return keep(thread, result, block, &ports->outputs[output], &executor->results[output]);
    }
    if (ge_tensor_bytes(result) > binding->capacity) {
        return GE_FAIL(&thread->error, GE_INVALID,
                       "output '%s' is %s and needs %zu bytes, but its buffer has %zu",
                       executor->program->graphs.items[0]->outputs.items[output].port.name,
                       ge_tensor_text(result).text, ge_tensor_bytes(result), binding->capacity);
    }
    ge_tensor *kept = &ports->outputs[output];
    *kept = *result;
    if (ge_type_has_text(
            result->type)) { /* the buffer gets the elements, and the text stays ours */
        GE_TRY(keep(thread, result, NULL, kept, &executor->results[output]));
    }
    if (binding->data != kept->data && ge_tensor_bytes(result) > 0) {
        memmove(binding->data, kept->data, ge_tensor_bytes(result));
    }
    kept->data = binding->data;
    return GE_OK;
}

ge_status ge_state_deliver(ge_thread *thread, int32_t state, const ge_tensor *result,
                           ge_block *block) {
    const ge_run *run = thread->executor->run;
    ge_state_cell *cell = &run->ports.next[state];
    assert(!cell->block && !ge_latch_is_open(&cell->latch));
    GE_TRY(keep(thread, result, block, &cell->tensor, &cell->block));
    ge_job *waiting = ge_latch_open(&cell->latch);
    if (waiting) {
        run->overlap->resume(run->overlap, waiting);
    }
    return GE_OK;
}
