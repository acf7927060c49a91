/* Runs one node from start to end on the heap, for folding and for the interpreter. */
#include "kernel.h"

typedef struct evaluator {
    ge_call_context context; /* first, so that ge_call.reserved points to both */
    ge_evaluation *evaluation;
    size_t *sizes; /* of each output's allocation */
    size_t total;
} evaluator;

static ge_status check_cap(const evaluator *self, size_t bytes) {
    if (self->evaluation->max_bytes > 0 && bytes > self->evaluation->max_bytes) {
        return GE_FAIL(self->context.error, GE_LIMIT, "too large to evaluate ahead of a run");
    }
    return GE_OK;
}

static ge_status allocate_output(ge_call *call, int32_t index) {
    evaluator *self = call->reserved;
    ge_heap *heap = self->evaluation->heap;
    ge_tensor *output = call->out[index];
    ge_heap_free(heap, output->data, self->sizes[index]);
    output->data = NULL;
    self->sizes[index] = ge_tensor_bytes(output);
    self->total += self->sizes[index];
    GE_TRY(check_cap(self, self->total));
    output->data = ge_heap_allocate(heap, self->sizes[index]);
    return output->data ? GE_OK : GE_NO_MEMORY;
}

static bool cancelled(const ge_call *call) {
    return ge_evaluation_cancelled(((const evaluator *)call->reserved)->evaluation);
}

static ge_status run(evaluator *self, ge_call *call, const ge_prepared *prepared, ge_arena *arena) {
    const ge_setup *setup = &prepared->setup;
    GE_TRY(check_cap(self, setup->scratch_bytes));
    GE_TRY(check_cap(self, setup->task_scratch_bytes));
    call->state = prepared->state;
    call->prepared = prepared->data;
    self->sizes = ge_arena_allocate(arena, call->out_count, sizeof *self->sizes);
    call->scratch = ge_arena_aligned(arena, setup->scratch_bytes);
    self->context.task_scratch = ge_arena_aligned(arena, setup->task_scratch_bytes);
    if (!self->sizes || !call->scratch || !self->context.task_scratch) {
        return GE_NO_MEMORY;
    }
    for (int32_t i = 0; i < call->out_count; i++) {
        if (call->out[i] && ge_tensor_count(call->out[i]) >= 0) {
            GE_TRY(allocate_output(call, i));
        }
    }
    ge_status status = prepared->is_empty ? GE_OK : setup->run(call);
    if (cancelled(call)) {
        return GE_FAIL(self->context.error, GE_CANCELLED, "cancelled");
    }
    return status == GE_OK ? ge_call_check_outputs(call) : status;
}

ge_status ge_node_evaluate(const ge_node *node, const ge_tensor *const *in, ge_tensor *const *out,
                           ge_evaluation *evaluation, ge_error *error) {
    GE_TRY(ge_node_infer(node, in, out, error));
    ge_arena arena = {.heap = evaluation->heap};
    evaluator self = {
        .context = {.error = error, .allocate_output = allocate_output, .cancelled = cancelled},
        .evaluation = evaluation};
    size_t known_bytes = 0;
    for (int32_t i = 0; i < node->output_count; i++) {
        known_bytes += out[i] ? ge_tensor_bytes(out[i]) : 0;
    }
    GE_TRY(check_cap(&self, known_bytes));
    ge_prepared prepared;
    ge_status status =
        ge_node_prepare(node, in, out, 1, evaluation->contexts, &arena, &prepared, error);
    if (status == GE_OK) {
        evaluation->setup = prepared.setup;
        ge_call call = ge_node_call(node, in, out, &self.context);
        status = run(&self, &call, &prepared, &arena);
        status = status == GE_OK ? GE_OK : ge_node_failed(node, status, error);
    }
    for (int32_t i = 0; status != GE_OK && self.sizes && i < node->output_count; i++) {
        if (out[i]) {
            ge_heap_free(evaluation->heap, out[i]->data, self.sizes[i]);
            out[i]->data = NULL;
        }
    }
    ge_arena_clear(&arena);
    return status;
}
