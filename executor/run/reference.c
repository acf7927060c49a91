/* A run on the sequential interpreter, with its events. */
#include "executor.h"

static bool should_stop(void *executor) {
    return ge_run_should_stop(((ge_executor *)executor)->run);
}

static char *allocate_text(void *executor, size_t bytes) {
    return ge_run_text_allocate(&((ge_executor *)executor)->text, bytes);
}

static ge_status evaluate_observed(const ge_node *node, const ge_tensor *const *in,
                                   ge_tensor *const *out, ge_evaluation *evaluation,
                                   ge_error *error) {
    const char **names = ge_heap_zeroed(evaluation->heap, node->output_count, sizeof *names);
    ge_event event = {
        .kind = GE_EVENT_NODE, .start_ns = ge_now_ns(), .outputs = (const ge_tensor *const *)out};
    ge_status status = names ? ge_node_evaluate(node, in, out, evaluation, error)
                             : ge_heap_fail(evaluation->heap, error);
    if (status == GE_OK) {
        event.end_ns = ge_now_ns();
        event.kernel = evaluation->setup.variant;
        event.flops = evaluation->setup.flops;
        ge_run_report(((ge_executor *)evaluation->user)->run, &event, node, names);
    }
    ge_heap_free(evaluation->heap, names, node->output_count * sizeof *names);
    return status;
}

/* Copies the results to where a planned run would leave them, and frees them. */
static ge_status deliver(ge_thread *thread, const ge_tensor *results, int32_t count) {
    const ge_run *run = thread->executor->run;
    ge_status status = GE_OK;
    for (int32_t i = 0; i < count; i++) {
        int32_t state = i - run->ports.output_count;
        if (status == GE_OK) {
            status = state < 0 ? ge_output_deliver(thread, i, &results[i], NULL)
                               : ge_state_deliver(thread, state, &results[i], NULL);
        }
        ge_heap_free(run->heap, results[i].data, ge_tensor_bytes(&results[i]));
    }
    return status;
}

ge_status ge_reference_run(ge_thread *thread) {
    ge_run *run = thread->executor->run;
    const ge_graph *graph = thread->executor->program->graphs.items[0];
    ge_evaluation evaluation = {.heap = run->heap,
                                .cancelled = should_stop,
                                .allocate_text = allocate_text,
                                .listener = run->listener,
                                .user = thread->executor,
                                .listener_user = run->listener_user,
                                .key = ge_run_key(run),
                                .contexts = run->contexts,
                                .evaluate = run->observer ? evaluate_observed : NULL};
    ge_tensor *results = ge_heap_zeroed(run->heap, graph->outputs.count, sizeof *results);
    if (!results) {
        return ge_heap_fail(run->heap, &thread->error);
    }
    ge_status status = ge_interpret(graph, run->ports.inputs, results, &evaluation, &thread->error);
    status = status == GE_OK ? deliver(thread, results, graph->outputs.count) : status;
    ge_heap_free(run->heap, results, graph->outputs.count * sizeof *results);
    return status;
}
