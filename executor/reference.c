/* A session's run on the sequential interpreter, with its events. */
#include "reference.h"

static bool should_stop(void *run) {
    return ge_run_should_stop(run);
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
        ge_run_report(evaluation->user, &event, node, names);
    }
    ge_heap_free(evaluation->heap, names, node->output_count * sizeof *names);
    return status;
}

ge_status ge_reference_run(ge_run *run, const ge_program *program, const ge_tensor *inputs,
                           ge_tensor *outputs, ge_error *error) {
    ge_evaluation evaluation = {.heap = run->heap,
                                .cancelled = should_stop,
                                .user = run,
                                .contexts = &run->contexts,
                                .evaluate = run->observer ? evaluate_observed : NULL};
    return ge_interpret(program->graphs.items[0], inputs, outputs, &evaluation, error);
}
