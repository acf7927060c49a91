/* The trampoline that moves a thread through tasks, calls, returns and suspensions.
 *
 * A run that is stopping skips its kernels and calls but goes through all the rest, so every call
 * frame ends in the usual way. */
#include "control_flow.h"
#include "map.h"

static ge_continuation start_of(ge_call_frame *frame, int32_t task) {
    return (ge_continuation){frame, frame->plan->schedule->tasks[task].first, task};
}

ge_thread *ge_job_begin(ge_job *job, ge_worker_slot *worker_slot, bool was_stolen) {
    const ge_task_job *self = (ge_task_job *)job;
    ge_executor *executor = self->at.frame->executor;
    ge_thread *thread = &executor->threads[ge_worker_index(worker_slot)];
    assert(self->at.task < 0 || self->pending == 0);
    thread->worker_slot = worker_slot;
    if (self->suspended_ns) {
        atomic_fetch_add_explicit(&executor->run->paused_ns, ge_now_ns() - self->suspended_ns,
                                  memory_order_relaxed);
    }
    if (was_stolen && executor->run->observer) {
        ge_event event = {.kind = GE_EVENT_STEAL, .worker = thread->index, .start_ns = ge_now_ns()};
        event.end_ns = event.start_ns;
        ge_thread_report(executor, &event, NULL, NULL);
    }
    return thread;
}

static void run_job(ge_job *job, ge_worker_slot *worker_slot, bool was_stolen) {
    ge_thread *thread = ge_job_begin(job, worker_slot, was_stolen);
    ge_trampoline(thread, ((ge_task_job *)job)->at);
}

static ge_job *job_for(ge_continuation at, int64_t suspended_ns) {
    ge_task_job *self = &at.frame->jobs[at.task < 0 ? 0 : at.task];
    self->job = (ge_job){.run = run_job};
    self->at = at;
    self->suspended_ns = suspended_ns;
    return &self->job;
}

const ge_run *ge_job_run(const ge_job *job) {
    return ((const ge_task_job *)job)->at.frame->executor->run;
}

/* Leaves the rest to whoever opens the awaited latch, or without one to any thread. Unless it goes
 * on at once, this thread must not touch the run again. */
static ge_continuation suspend(ge_thread *thread, ge_continuation at) {
    const ge_executor *executor = thread->executor;
    ge_overlap *overlap = executor->run->overlap;
    ge_job *job = job_for(at, executor->drift || executor->run->deadline_ns ? ge_now_ns() : 0);
    if (thread->awaited) {
        return ge_latch_wait(thread->awaited, job) ? ge_nowhere : at;
    }
    overlap->resume(overlap, job);
    return ge_nowhere;
}

void ge_thread_push(ge_thread *thread, ge_job *job, float cost_ns, bool in_order) {
    ge_executor *executor = thread->executor;
    if (!executor->is_forked) { /* then no other thread is here to read it */
        executor->is_forked = true;
    }
    if (!executor->blocks->is_shared) { /* likewise */
        executor->blocks->is_shared = true;
    }
    if (thread->worker_slot) {
        ge_worker_push(thread->worker_slot, job, (int64_t)cost_ns, in_order);
    } else { /* a stream's caller has taken over a task that another thread left */
        job->next = NULL;
        executor->run->overlap->resume(executor->run->overlap, job);
    }
}

/* Without calls, the most critical task runs first. With calls, depth first keeps them few. */
static void push(ge_thread *thread, ge_call_frame *frame, int32_t task) {
    ge_thread_push(thread, job_for(start_of(frame, task), 0),
                   frame->plan->schedule->tasks[task].cost_ns, !frame->plan->has_calls);
}

static ge_continuation fork_tasks(ge_thread *thread, ge_call_frame *frame) {
    const ge_schedule *schedule = frame->plan->schedule;
    assert(schedule->task_count > 1 && schedule->root_count > 0 && schedule->sink_count > 0);
    for (int32_t i = 0; i < schedule->task_count; i++) {
        atomic_init(&frame->jobs[i].pending, schedule->tasks[i].predecessor_count);
    }
    atomic_init(&frame->sinks_left, schedule->sink_count);
    for (int32_t i = 1; i < schedule->root_count; i++) {
        push(thread, frame, schedule->roots[i]);
    }
    return start_of(frame, schedule->roots[0]);
}

static int32_t take_profile(ge_schedule *schedule) {
    int32_t left = atomic_load_explicit(&schedule->profiles_left, memory_order_relaxed);
    if (left > 0) {
        left = atomic_fetch_sub_explicit(&schedule->profiles_left, 1, memory_order_relaxed);
    }
    return left > 0 ? left : 0;
}

ge_continuation ge_call_enter(ge_thread *thread, ge_call_frame *frame, ge_status status) {
    ge_schedule *schedule = frame->plan->schedule;
    status = status == GE_OK ? ge_call_frame_open(thread, frame) : status;
    if (status != GE_OK) {
        ge_thread_fail(thread, status, frame);
        frame->profile = 0;
        return (ge_continuation){frame, frame->plan->step_count, -1};
    }
    if (schedule) {
        frame->profile = take_profile(schedule);
        if (atomic_load_explicit(&schedule->is_parallel, memory_order_relaxed) &&
            ge_thread_worker_slot(thread, schedule->gain_ns) &&
            ge_worker_backlog(thread->worker_slot) < GE_ENOUGH_BACKLOG) {
            return fork_tasks(thread, frame);
        }
    }
    return (ge_continuation){frame, 0, -1};
}

/* What a call is about to run. */
typedef struct callee {
    const ge_branch *branch;
    const ge_inline_cache *cache;
    ge_plan *plan;
} callee;

static ge_status choose(ge_thread *thread, ge_continuation at, int32_t depth, callee *chosen) {
    const ge_step *step = &at.frame->plan->steps[at.step];
    ge_tensor *const *operands = at.frame->operands + step->inputs;
    const ge_step_cold *cold = &at.frame->plan->cold[at.step];
    int32_t index = 0;
    if (cold->condition >= 0) {
        index = *(const uint8_t *)at.frame->operands[cold->condition]->data ? cold->targets[true]
                                                                            : cold->targets[false];
    } else if (step->node->dispatch->choices.count > 0) {
        GE_TRY(
            ge_node_choose(step->node, (const ge_tensor *const *)operands, &index, &thread->error));
    }
    const ge_branch *branch = &step->node->dispatch->branches.items[index];
    ge_inline_cache *cache = &cold->caches[index];
    *chosen = (callee){branch, cache, atomic_load_explicit(&cache->plan, memory_order_acquire)};
    if (chosen->plan && cache->has_fixed_shapes && depth <= GE_MAX_CALL_DEPTH) {
        return GE_OK;
    }
    GE_TRY(ge_call_check(step->node, branch->graph, depth, &thread->error));
    ge_arguments arguments = {.operands = operands, .positions = branch->arguments};
    ge_status status = ge_plans_find(thread, cache, branch->graph, &arguments, &chosen->plan);
    if (status != GE_OK) {
        ge_error_add_call(&thread->error,
                          (ge_call_site){.graph = branch->graph, .caller = step->node}, 0);
    }
    return status;
}

static ge_status pass_arguments(ge_thread *thread, ge_continuation at, const ge_branch *branch,
                                ge_call_frame *to, bool is_tail) {
    const ge_call_frame *from = at.frame;
    for (int32_t i = 0; i < branch->argument_count; i++) {
        int32_t operand = from->plan->steps[at.step].inputs + branch->arguments[i];
        const ge_tensor *tensor = from->operands[operand];
        if (!tensor || tensor == &to->tensors[i]) {
            continue;
        }
        if (to->plan->local_bytes[i] > 0) {
            assert(ge_tensor_bytes(tensor) == to->plan->local_bytes[i]);
            ge_copy_small(to->tensors[i].data, tensor->data, to->plan->local_bytes[i]);
        } else {
            GE_TRY(ge_slot_assign(thread, to, i, tensor, ge_operand_owner(from, operand, is_tail),
                                  is_tail ? GE_LIVES_IN_CALLER : GE_LIVES_IN_CALL));
        }
    }
    return GE_OK;
}

/* Makes the call at `at`. Returns the callee's start, or `nowhere` after a failure. */
static ge_continuation call(ge_thread *thread, ge_continuation at, bool is_tail) {
    ge_call_frame *from = at.frame;
    const ge_node *node = from->plan->steps[at.step].node;
    assert(node->dispatch && node->dispatch->is_tail == is_tail);
    int32_t depth = from->depth + !is_tail;
    callee chosen = {0};
    ge_status status = choose(thread, at, depth, &chosen);
    if (status != GE_OK) {
        ge_thread_fail(thread, status, from);
        return ge_nowhere;
    }
    if (chosen.cache->reuses_frame && chosen.plan == from->plan) {
        status = pass_arguments(thread, at, chosen.branch, from, true);
        ge_call_frame_end_iteration(thread, from);
        from->tail_call = node;
        from->key = ge_salt_apply(node->salt, from->key);
        return ge_call_enter(thread, from, status);
    }
    ge_call_frame *to = ge_call_frame_take(thread, chosen.plan);
    if (!to) {
        ge_thread_fail(thread, ge_heap_fail(thread->executor->run->heap, &thread->error), from);
        return ge_nowhere;
    }
    to->caller = is_tail ? from->caller : at;
    to->tail_call = is_tail ? node : NULL;
    to->cursor = is_tail ? from->cursor : NULL;
    to->scope = from->scope;
    to->depth = depth;
    to->key = ge_salt_apply(node->salt, from->key);
    to->called_ns = is_tail ? from->called_ns : from->profile ? ge_now_ns() : 0;
    status = pass_arguments(thread, at, chosen.branch, to, is_tail);
    if (is_tail) {
        ge_call_frame_release(thread, from);
    }
    return ge_call_enter(thread, to, status);
}

static ge_status pass_results(ge_thread *thread, const ge_call_frame *from) {
    ge_call_frame *to = from->caller.frame;
    const ge_step *step = &to->plan->steps[from->caller.step];
    for (int32_t i = 0; i < step->out_count; i++) {
        int32_t slot = to->plan->operand_slots[step->outputs + i];
        int32_t operand = from->plan->results + i;
        if (slot < 0) {
            continue;
        }
        if (to->plan->local_bytes[slot] > 0) {
            ge_copy_small(to->tensors[slot].data, from->operands[operand]->data,
                          to->plan->local_bytes[slot]);
            continue;
        }
        if (ge_slot_check(to->plan, slot, from->operands[operand], &thread->error) != GE_OK) {
            return ge_node_failed(step->node, GE_INVALID, &thread->error);
        }
        GE_TRY(ge_slot_assign(thread, to, slot, from->operands[operand],
                              ge_operand_owner(from, operand, true), GE_LIVES_IN_RUN));
    }
    return GE_OK;
}

ge_continuation ge_call_return(ge_thread *thread, ge_continuation caller, int64_t called_ns) {
    const ge_plan *plan = caller.frame->plan;
    if (called_ns) { /* the latest counts: the outermost of a recursion, the warmest of a loop */
        ge_cost_set(&plan->schedule->costs[caller.step].serial_ns,
                    (float)(ge_now_ns() - called_ns));
    }
    if (plan->steps[caller.step].reads_dynamic) {
        ge_step_finish_reads(thread, caller.frame, &plan->steps[caller.step]);
    }
    caller.step++;
    return caller;
}

/* Once the run is finished the session may be gone. */
static ge_continuation leave(ge_thread *thread, ge_call_frame *frame, bool has_results) {
    if (frame->cursor) {
        return ge_map_end_row(thread, frame, has_results);
    }
    ge_continuation caller = frame->caller;
    ge_status status = !has_results   ? GE_OK
                       : caller.frame ? pass_results(thread, frame)
                                      : ge_call_frame_deliver(thread, frame);
    if (status != GE_OK) {
        ge_thread_fail(thread, status, caller.frame);
    }
    int64_t called_ns = frame->called_ns;
    ge_call_frame_release(thread, frame);
    if (!caller.frame) {
        if (thread->executor->run->overlap) {
            ge_executor_finish(thread->executor, thread->index);
        } else if (thread->executor->is_forked) {
            ge_worker_finish_group(thread->worker_slot);
        }
        return ge_nowhere;
    }
    return ge_call_return(thread, caller, called_ns);
}

static ge_continuation finish_call(ge_thread *thread, ge_call_frame *frame) {
    ge_plan *plan = frame->plan;
    if (frame->profile) {
        ge_schedule_review(plan->schedule);
        atomic_store_explicit(&thread->executor->needs_maintenance, true, memory_order_relaxed);
    }
    bool goes_on = !ge_call_should_stop(thread->executor->run, frame->scope);
    if (!goes_on || !plan->has_tail) {
        return leave(thread, frame, goes_on);
    }
    ge_continuation next = call(thread, (ge_continuation){frame, plan->step_count, -1}, true);
    return next.frame ? next : leave(thread, frame, false);
}

/* Each decrement releases this task's writes, and the last acquires all the others'. A thread that
 * is last at none of them must not touch the call frame or the session again. */
static ge_continuation finish_task(ge_thread *thread, ge_continuation at) {
    ge_call_frame *frame = at.frame;
    const ge_plan_task *task = &frame->plan->schedule->tasks[at.task];
    int32_t count = task->successor_count;
    if (count == 0) {
        assert(frame->sinks_left > 0);
        bool is_last = atomic_fetch_sub_explicit(&frame->sinks_left, 1, memory_order_acq_rel) == 1;
        return is_last ? (ge_continuation){frame, frame->plan->step_count, -1} : ge_nowhere;
    }
    ge_continuation next = ge_nowhere;
    for (int32_t i = 0; i < count; i++) {
        int32_t successor = task->successors[i];
        _Atomic int32_t *pending = &frame->jobs[successor].pending;
        assert(successor > at.task && *pending > 0);
        if (atomic_fetch_sub_explicit(pending, 1, memory_order_acq_rel) > 1) {
            continue;
        }
        if (next.frame) {
            push(thread, frame, successor);
        } else {
            next = start_of(frame, successor);
        }
    }
    return next;
}

void ge_trampoline(ge_thread *thread, ge_continuation at) {
    while (at.frame) {
        const ge_plan *plan = at.frame->plan;
        int32_t end = at.task < 0 ? plan->step_count : plan->schedule->tasks[at.task].end;
        at.step = at.step < end ? ge_steps_run(thread, at.frame, at.step, end) : end;
        if (at.step < end && plan->steps[at.step].kind != GE_STEP_CALL) {
            at = suspend(thread, at);
        } else if (at.step < end && plan->steps[at.step].node->dispatch->over > 0) {
            at = ge_map_start(thread, at);
        } else if (at.step < end) {
            ge_continuation next = call(thread, at, false);
            at = next.frame ? next : (ge_continuation){at.frame, end, at.task};
        } else {
            at = at.task < 0 ? finish_call(thread, at.frame) : finish_task(thread, at);
        }
    }
}

void ge_call_main(ge_thread *thread, ge_call_frame *frame) {
    ge_executor *executor = thread->executor;
    frame->caller = ge_nowhere;
    frame->tail_call = NULL;
    frame->cursor = frame->scope = NULL;
    frame->depth = 0;
    frame->key = ge_run_key(executor->run);
    frame->called_ns = 0;
    ge_status status = GE_OK;
    for (int32_t i = 0; status == GE_OK && i < executor->run->ports.input_count; i++) {
        status = ge_slot_assign(thread, frame, i, &executor->run->ports.inputs[i],
                                (ge_owner){NULL, GE_LIVES_IN_RUN}, GE_LIVES_IN_RUN);
    }
    bool waits = !executor->run->overlap;
    ge_trampoline(thread, ge_call_enter(thread, frame, status));
    if (waits && executor->is_forked) {
        ge_worker_join_group(thread->worker_slot);
        executor->blocks->is_shared = false;
    }
}
