/* What a thread tells its run: failures, and events for the observer. */
#include "executor.h"

void ge_thread_fail(ge_thread *thread, ge_status status, const ge_call_frame *frame) {
    ge_executor *executor = thread->executor;
    unsigned running = 0;
    /* Relaxed: the error is read after the run, whose end orders everything. */
    if (!atomic_compare_exchange_strong_explicit(&executor->run->stop, &running, GE_STOP_FAILED,
                                                 memory_order_relaxed, memory_order_relaxed)) {
        return;
    }
    *executor->error = thread->error;
    executor->error->status = status;
    for (int32_t position = 0; frame; frame = frame->caller.frame) {
        ge_continuation caller = frame->caller;
        ge_call_site site = {frame->plan->graph,
                             caller.frame ? caller.frame->plan->steps[caller.step].node : NULL,
                             frame->tail_call, frame->depth};
        if (!ge_error_add_call(executor->error, site, position++)) {
            break;
        }
    }
}

void ge_thread_report(ge_executor *executor, ge_event *event, const ge_node *node,
                      const char **names) {
    ge_thread *thread = &executor->threads[event->worker];
    /* In a stream the thread may have been busy with another frame. */
    bool was_idle = event->kind != GE_EVENT_NODE && !executor->run->overlap;
    int64_t since = ge_max(thread->busy_until_ns, executor->started_ns);
    if (was_idle && event->start_ns > since) {
        ge_event wait = {.kind = GE_EVENT_WAIT,
                         .worker = event->worker,
                         .start_ns = since,
                         .end_ns = event->start_ns};
        ge_run_report(executor->run, &wait, NULL, NULL);
    }
    ge_run_report(executor->run, event, node, names);
    thread->busy_until_ns = event->end_ns;
}
