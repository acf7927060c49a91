/* Runs a region on the CPU's kernels, for shapes or values that its delegate declines. */
#include "delegate.h"

static bool is_cancelled(void *call) {
    return ge_call_cancelled(call);
}

static char *allocate_text(void *call, size_t bytes) {
    return ge_call_allocate_text(call, bytes);
}

static ge_status copy_result(ge_call *call, int32_t index, const ge_tensor *result) {
    ge_tensor *output = call->out[index];
    if (ge_tensor_count(output) < 0) {
        GE_TRY(ge_call_allocate_output(call, index, result->rank, result->shape));
    }
    if (!ge_tensor_same_shape(output, result)) {
        return ge_call_fail(call, "the CPU gives %s in place of %s", ge_tensor_text(result).text,
                            ge_tensor_text(output).text);
    }
    memcpy(output->data, result->data, ge_tensor_bytes(result));
    return GE_OK;
}

static ge_status interpret(ge_call *call, const ge_graph *graph, ge_session_contexts *contexts,
                           ge_arena *arena) {
    ge_tensor *inputs = ge_arena_allocate(arena, call->in_count, sizeof *inputs);
    ge_tensor *results = ge_arena_allocate(arena, call->out_count, sizeof *results);
    if (!inputs || !results) {
        return GE_NO_MEMORY;
    }
    for (int32_t i = 0; i < call->in_count; i++) {
        inputs[i] = *call->in[i];
    }
    ge_evaluation evaluation = {arena->heap,
                                .cancelled = is_cancelled,
                                .allocate_text = allocate_text,
                                .user = call,
                                .key = ge_call_context_of(call)->key(call),
                                .contexts = contexts};
    GE_TRY(ge_interpret(graph, inputs, results, &evaluation, ge_call_context_of(call)->error));
    ge_status status = GE_OK;
    for (int32_t i = 0; i < call->out_count; i++) {
        status = status == GE_OK ? copy_result(call, i, &results[i]) : status;
        ge_heap_free(arena->heap, results[i].data, ge_tensor_bytes(&results[i]));
    }
    return status;
}

/* The region as the CPU's kernels compute it, which is compiled when it is first needed. */
static ge_status find_fallback(const ge_call *call, const ge_graph **graph) {
    ge_region *region = call->node->region;
    ge_module *module = region->graph->module;
    pthread_mutex_lock(&module->lock);
    if (!region->fallback) {
        ge_compile_graph(region->graph, region->program->flags, &region->fallback);
    }
    ge_status status = ge_module_status(module, ge_call_context_of(call)->error);
    module->error.status = GE_OK;
    *graph = region->fallback ? region->fallback->graphs.items[0] : NULL;
    pthread_mutex_unlock(&module->lock);
    return status;
}

ge_status ge_fallback_run(ge_call *call, ge_session_contexts *contexts) {
    const ge_graph *graph = NULL;
    GE_TRY(find_fallback(call, &graph));
    ge_arena arena = {.heap = call->node->graph->module->heap};
    ge_status status = interpret(call, graph, contexts, &arena);
    ge_arena_clear(&arena);
    return status;
}

ge_status ge_fallback_prepare(ge_call *call, ge_setup *setup) {
    ge_region *region = call->node->region;
    ge_module *module = region->graph->module;
    ge_error *error = ge_call_context_of(call)->error;
    ge_error_prepend(error, "delegate '%s' cannot take these shapes%s",
                     region->instance->delegate->name, error->message[0] ? ": " : "");
    if (region->program->flags & GE_MODEL_STRICT_DELEGATE) {
        return GE_FAILED;
    }
    ge_log(&module->registry->logger, GE_LOG_WARNING, "%s; %s runs on the CPU instead",
           error->message, call->node->name);
    error->message[0] = '\0';
    const ge_graph *graph = NULL;
    ge_status status = find_fallback(call, &graph);
    ge_call_context_of(call)->prepared->aliases.count = 0;
    *setup = (ge_setup){.variant = "fallback"};
    return status;
}
