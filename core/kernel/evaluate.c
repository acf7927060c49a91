/* Runs one node from start to end on the heap, for folding and for the interpreter. */
#include "kernel.h"

typedef struct evaluator {
    ge_call_context context; /* first, so that ge_call.reserved points to both */
    ge_evaluation *evaluation;
    size_t *sizes; /* of each output's allocation */
    size_t total;
    bool gives_text;
    ge_arena arena; /* for what the kernel needs until it has run */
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

/* A node without a kernel yet has a state that lasts for this one run. Its strings may point there,
 * so all of their text is copied afterwards. */
static char *allocate_text(const ge_call *call, size_t bytes) {
    evaluator *self = call->reserved;
    return call->node->phases && self->gives_text
               ? self->evaluation->allocate_text(self->evaluation->user, bytes)
               : ge_arena_allocate(&self->arena, bytes, 1);
}

static ge_status keep_text(evaluator *self, const ge_call *call) {
    for (int32_t i = 0; !call->node->phases && i < call->out_count; i++) {
        size_t bytes = call->out[i] ? ge_strings_bytes(call->out[i]) : 0;
        if (bytes == 0) {
            continue;
        }
        GE_TRY(check_cap(self, bytes));
        char *text = self->evaluation->allocate_text(self->evaluation->user, bytes);
        if (!text) {
            return GE_NO_MEMORY;
        }
        ge_strings_move(call->out[i], text);
    }
    return GE_OK;
}

static uint64_t key(const ge_call *call) {
    return ((const evaluator *)call->reserved)->evaluation->key;
}

static void yield(const ge_call *call, const char *name) {
    const ge_evaluation *evaluation = ((const evaluator *)call->reserved)->evaluation;
    if (evaluation->listener) {
        evaluation->listener(evaluation->listener_user, name, call->in[0]);
    }
}

static ge_status run(evaluator *self, ge_call *call, const ge_prepared *prepared) {
    ge_arena *arena = &self->arena;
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
    GE_TRY(status);
    GE_TRY(ge_call_check_outputs(call));
    return keep_text(self, call);
}

ge_status ge_node_evaluate(const ge_node *node, const ge_tensor *const *in, ge_tensor *const *out,
                           ge_evaluation *evaluation, ge_error *error) {
    GE_TRY(ge_node_infer(node, in, out, error));
    evaluator self = {.context = {.error = error,
                                  .allocate_output = allocate_output,
                                  .cancelled = cancelled,
                                  .allocate_text = allocate_text,
                                  .key = key,
                                  .yield = yield},
                      .evaluation = evaluation,
                      .arena.heap = evaluation->heap};
    size_t known_bytes = 0;
    for (int32_t i = 0; i < node->output_count; i++) {
        known_bytes += out[i] ? ge_tensor_bytes(out[i]) : 0;
        self.gives_text |= out[i] && ge_type_has_text(out[i]->type);
    }
    if (self.gives_text && !evaluation->allocate_text) {
        return GE_FAIL(error, GE_LIMIT, "there is no room for text ahead of a run");
    }
    GE_TRY(check_cap(&self, known_bytes));
    ge_prepared prepared;
    ge_status status =
        ge_node_prepare(node, in, out, 1, evaluation->contexts, &self.arena, &prepared, error);
    if (status == GE_OK) {
        evaluation->setup = prepared.setup;
        ge_call call = ge_node_call(node, in, out, &self.context);
        status = run(&self, &call, &prepared);
        status = status == GE_OK ? GE_OK : ge_node_failed(node, status, error);
    }
    for (int32_t i = 0; status != GE_OK && self.sizes && i < node->output_count; i++) {
        if (out[i]) {
            ge_heap_free(evaluation->heap, out[i]->data, self.sizes[i]);
            out[i]->data = NULL;
        }
    }
    ge_arena_clear(&self.arena);
    return status;
}
