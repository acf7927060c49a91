/* Stops a run and reports its events, whichever way it is executed. */
#include "run.h"

#define LONGEST_TICK 10000000 /* ns by which the coarse clock, which is far cheaper, may lag */
#define LONGEST_TIMEOUT 1e9   /* seconds; longer ones would overflow the deadline */

void ge_run_begin(ge_run *run) {
    bool expires = run->timeout > 0 && run->timeout < LONGEST_TIMEOUT;
    run->deadline_ns = expires ? ge_now_ns() + (int64_t)(run->timeout * 1e9) : 0;
    run->is_watched = expires || run->session_stop;
    atomic_store_explicit(&run->paused_ns, 0, memory_order_relaxed);
}

static bool has_expired(const ge_run *run) {
    int64_t end = run->deadline_ns + atomic_load_explicit(&run->paused_ns, memory_order_relaxed);
    return ge_clock_ns(CLOCK_MONOTONIC_COARSE) + LONGEST_TICK >= end && ge_now_ns() >= end;
}

bool ge_run_check(ge_run *run) {
    unsigned stop =
        run->session_stop ? atomic_load_explicit(run->session_stop, memory_order_relaxed) : 0;
    stop |= run->deadline_ns && has_expired(run) ? GE_STOP_TIMED_OUT : 0;
    if (stop) {
        atomic_fetch_or_explicit(&run->stop, stop, memory_order_relaxed);
    }
    return stop != 0;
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
    event->frame = run->frame;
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
