/* The memory for the text of the strings that a run makes, and for working on text. */
#include "executor.h"

char *ge_run_text_allocate(ge_run_text *text, size_t bytes) {
    ge_spin_lock(&text->is_locked);
    char *memory = ge_arena_allocate(&text->arena, bytes, 1);
    text->bytes += bytes;
    ge_spin_unlock(&text->is_locked);
    return memory;
}

char *ge_thread_allocate_text(const ge_call *call, size_t bytes) {
    ge_thread *thread = call->reserved;
    bool ends_with_step = thread->step->kind == GE_STEP_DYNAMIC;
    for (int32_t i = 0; i < call->out_count; i++) {
        ends_with_step &= !call->out[i] || !ge_type_has_text(call->node->outputs[i]->tensor.type);
    }
    return ge_run_text_allocate(ends_with_step ? &thread->own_text : &thread->executor->text,
                                bytes);
}

void ge_executor_free_text(ge_executor *executor) {
    ge_arena_clear(&executor->text.arena);
    for (int32_t i = 0; i < executor->thread_count; i++) {
        ge_arena_clear(&executor->threads[i].own_text.arena);
    }
}

void ge_run_text_reset(ge_run_text *text) {
    if (text->arena.total >= GE_WORTH_GIVING_BACK && text->bytes < text->arena.total / 16) {
        ge_arena_clear(&text->arena);
    } else {
        ge_arena_reset(&text->arena);
    }
    text->bytes = 0;
}
