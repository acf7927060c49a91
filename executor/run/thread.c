/* What a thread tells its run: failures, and events for the observer. */
#include "map.h"

void ge_thread_raise(ge_thread *thread, const ge_error *error, const ge_row_cursor *scope) {
    ge_executor *executor = thread->executor;
    if (scope) {
        ge_map_run *map = scope->map;
        ge_spin_lock(&map->is_locked);
        if (scope->row < atomic_load_explicit(&map->failed_row, memory_order_relaxed)) {
            atomic_store_explicit(&map->failed_row, scope->row, memory_order_relaxed);
            map->error = *error;
        }
        ge_spin_unlock(&map->is_locked);
        return;
    }
    unsigned running = 0;
    /* Relaxed: the error is read after the run, whose end orders everything. */
    if (atomic_compare_exchange_strong_explicit(&executor->run->stop, &running, GE_STOP_FAILED,
                                                memory_order_relaxed, memory_order_relaxed)) {
        *executor->error = *error;
    }
}

void ge_thread_fail(ge_thread *thread, ge_status status, const ge_call_frame *frame) {
    const ge_row_cursor *scope = frame ? frame->scope : NULL;
    thread->error.status = status;
    for (int32_t position = 0; frame; frame = frame->caller.frame) {
        ge_continuation caller = frame->caller;
        ge_call_site site = {
            frame->plan->graph, caller.frame ? caller.frame->plan->steps[caller.step].node : NULL,
            frame->tail_call, frame->depth, frame->cursor ? frame->cursor->row : 0};
        if (!ge_error_add_call(&thread->error, site, position++)) {
            break;
        }
    }
    ge_thread_raise(thread, &thread->error, scope);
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
