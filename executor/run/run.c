/* Stops a run, reports its events and checks its bound outputs, whichever way it is executed. */
#include "run.h"

#include "base/tensor.h"

#define LONGEST_TICK 10000000 /* ns by which the coarse clock, which is far cheaper, may lag */
#define LONGEST_TIMEOUT 1e9   /* seconds; longer ones would overflow the deadline */

void ge_run_begin(ge_run *run) {
    bool expires = run->timeout > 0 && run->timeout < LONGEST_TIMEOUT;
    run->deadline_ns = expires ? ge_now_ns() + (int64_t)(run->timeout * 1e9) : 0;
}

bool ge_run_has_expired(ge_run *run) {
    if (ge_clock_ns(CLOCK_MONOTONIC_COARSE) + LONGEST_TICK < run->deadline_ns ||
        ge_now_ns() < run->deadline_ns) {
        return false;
    }
    atomic_fetch_or_explicit(&run->stop, GE_STOP_TIMED_OUT, memory_order_relaxed);
    return true;
}

ge_status ge_run_end(ge_run *run, ge_status status, ge_error *error) {
    if (!atomic_load_explicit(&run->stop, memory_order_relaxed)) {
        return status;
    }
    unsigned stop = atomic_exchange_explicit(&run->stop, 0, memory_order_relaxed);
    if (stop & GE_STOP_FAILED) {
        return status;
    }
    if (stop & GE_STOP_CANCELLED) {
        return GE_FAIL(error, GE_CANCELLED, "the run was cancelled");
    }
    return GE_FAIL(error, GE_TIMED_OUT, "the run timed out after %g s", run->timeout);
}

void ge_run_report(const ge_run *run, ge_event *event, const ge_node *node, const char **names) {
    event->size = sizeof *event;
    if (node) {
        event->graph = node->graph->name ? node->graph->name : "main";
        event->node = ge_node_label(node);
        event->op = node->schema->op.name;
        event->node_id = (uint64_t)node->graph->index << 32 | (uint32_t)node->index;
    }
    if (node && names) {
        for (int32_t i = 0; i < node->output_count; i++) {
            names[i] = node->outputs[i] ? node->outputs[i]->name : NULL;
        }
        event->output_count = (size_t)node->output_count;
        event->output_names = names;
    }
    run->observer(run->observer_user, event);
}

ge_status ge_binding_check(const ge_binding *binding, const ge_graph *graph, int32_t output,
                           const ge_tensor *result, ge_error *error) {
    size_t bytes = ge_tensor_bytes(result);
    if (bytes > binding->capacity) {
        return GE_FAIL(error, GE_INVALID,
                       "output '%s' is %s and needs %zu bytes, but its buffer has %zu",
                       graph->outputs.items[output].port.name, ge_tensor_text(result).text, bytes,
                       binding->capacity);
    }
    return GE_OK;
}
