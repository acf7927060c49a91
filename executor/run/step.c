/* Runs a range of steps: on a fast path as a rule, and on a slow one if they are dynamic, profiled
 * or monitored. */
#include "step.h"
#include "map.h"

static void fail_step(ge_thread *thread, ge_status status) {
    const ge_call_frame *frame = thread->frame;
    bool is_main = frame->plan->graph->index == 0;
    thread->error.status = status;
    if (thread->step->node) {
        ge_plan_explain(frame->plan, thread->step, (const ge_tensor *const *)frame->operands,
                        is_main ? thread->executor->run->ports.inputs : frame->tensors, is_main,
                        &thread->error);
    }
    ge_thread_fail(thread, status, frame);
}

static inline void set_up_call(ge_thread *thread, const ge_call_frame *frame, char *arena,
                               const ge_step *step, ge_call *call) {
    call->node = step->node;
    call->in = (const ge_tensor *const *)frame->operands + step->inputs;
    call->out = frame->operands + step->outputs;
    call->in_count = step->in_count;
    call->out_count = step->out_count;
    call->state = step->state;
    call->prepared = step->prepared;
    call->scratch = arena + step->scratch;
    thread->step = step;
}

static void record(_Atomic float *cost, double ns, bool is_first) {
    if (is_first || ns < ge_cost_get(cost)) {
        ge_cost_set(cost, ns > 1 ? (float)ns : 1);
    }
}

static void record_costs(const ge_thread *thread, int64_t elapsed_ns) {
    const ge_plan *plan = thread->frame->plan;
    ge_cost *cost = &plan->schedule->costs[thread->step - plan->steps];
    const ge_loop_times *loops = &thread->loops;
    bool is_first = thread->frame->profile == GE_PROFILED_CALLS;
    record(&cost->serial_ns, (double)(elapsed_ns - loops->elapsed_ns), is_first);
    if (loops->count > 0) {
        record(&cost->parallel_ns, (double)loops->work_ns, is_first);
        record(&cost->loop_ns, (double)loops->work_ns / loops->count, is_first);
    }
}

static ge_status report(ge_thread *thread, const ge_call *call, ge_event *event) {
    ge_block_pool *blocks = thread->executor->blocks;
    ge_block *names = ge_block_take(blocks, thread->index, call->out_count * sizeof(char *));
    if (!names) {
        return ge_heap_fail(blocks->heap, &thread->error);
    }
    event->kind = GE_EVENT_NODE;
    event->worker = thread->index;
    event->outputs = (const ge_tensor *const *)call->out;
    ge_thread_report(thread->executor, event, call->node, (const char **)names->data);
    ge_block_release(blocks, thread->index, names);
    return GE_OK;
}

static ge_status run_kernel(ge_thread *thread, ge_call *call, ge_event *event) {
    if (thread->step->kind == GE_STEP_DYNAMIC) {
        return ge_dynamic_run(thread, call, event);
    }
    if (thread->step->kind == GE_STEP_APPEND) {
        return ge_append_run(thread, call);
    }
    ge_status status = thread->step->run(call);
    return status == GE_OK ? GE_OK : ge_node_failed(call->node, status, &thread->error);
}

static ge_status run_timed(ge_thread *thread, ge_call *call) {
    const ge_call_frame *frame = thread->frame;
    ge_run *run = thread->executor->run;
    const ge_step_cold *cold = &frame->plan->cold[thread->step - frame->plan->steps];
    ge_event event = {.kernel = cold->kernel, .flops = cold->flops};
    thread->loops = (ge_loop_times){0};
    int64_t before = ge_now_ns(); /* tells what reading the clock costs */
    event.start_ns = ge_now_ns();
    GE_TRY(run_kernel(thread, call, &event));
    event.end_ns = ge_now_ns();
    if (ge_run_should_stop(run)) {
        return GE_OK;
    }
    if (frame->profile) {
        record_costs(thread, event.end_ns - event.start_ns - ge_min(event.start_ns - before, 100));
    }
    return run->observer ? report(thread, call, &event) : GE_OK;
}

static int32_t state_of(const ge_thread *thread) {
    const ge_plan *plan = thread->frame->plan;
    return plan->cold[thread->step - plan->steps].state;
}

static ge_status move_state(ge_thread *thread) {
    ge_call_frame *frame = thread->frame;
    int32_t operand = thread->step->inputs;
    if (thread->step->kind == GE_STEP_WRITE_STATE) { /* nothing overwrites what escapes */
        return ge_state_deliver(thread, state_of(thread), frame->operands[operand],
                                ge_operand_owner(frame, operand, true).block);
    }
    const ge_state_cell *cell = &thread->executor->run->ports.state[state_of(thread)];
    int32_t slot = frame->plan->operand_slots[operand];
    assert(cell->tensor.type != GE_TYPE_UNKNOWN); /* a failed frame stops the later ones first */
    GE_TRY(ge_slot_check(frame->plan, slot, &cell->tensor, &thread->error));
    return ge_slot_assign(thread, frame, slot, &cell->tensor,
                          (ge_owner){cell->block, GE_LIVES_IN_RUN}, GE_LIVES_IN_RUN);
}

/* Whether a frame of a stream has to wait before this step, or give its thread back. */
static bool must_suspend(ge_thread *thread, ge_run *run) {
    const ge_step *step = thread->step;
    if (step->kind == GE_STEP_READ_STATE || step->is_impure) {
        thread->awaited = step->is_impure ? &run->turn : &run->ports.state[state_of(thread)].latch;
        return !ge_latch_is_open(thread->awaited);
    }
    thread->awaited = NULL;
    return run->yields && thread->index == 0 && step->kind != GE_STEP_WRITE_STATE &&
           atomic_load_explicit(&run->overlap->wants_caller, memory_order_relaxed);
}

/* False at a call, where the run must be suspended, or if it is stopping or the step fails. */
static bool run_slow_path(ge_thread *thread, ge_call *call) {
    ge_run *run = thread->executor->run;
    if ((run->overlap && must_suspend(thread, run)) || ge_run_should_stop(run) ||
        thread->step->kind == GE_STEP_CALL) {
        return false;
    }
    ge_event unused;
    ge_status status = !call->node ? move_state(thread)
                       : thread->frame->profile || run->observer
                           ? run_timed(thread, call)
                           : run_kernel(thread, call, &unused);
    if (thread->step->reads_dynamic) {
        ge_step_finish_reads(thread, thread->frame, thread->step);
    }
    if (status != GE_OK) {
        fail_step(thread, status);
    }
    return status == GE_OK;
}

static bool may_iterate(const ge_call_frame *frame, int32_t first, int32_t end) {
    const ge_plan *plan = frame->plan;
    bool has_next = plan->back_edge || (frame->cursor && frame->cursor->reuses_frame);
    return has_next && first == 0 && end == plan->step_count && !frame->profile &&
           !(plan->schedule &&
             atomic_load_explicit(&plan->schedule->is_parallel, memory_order_relaxed));
}

static inline bool take_back_edge(ge_run *run, const ge_call_frame *frame,
                                  const ge_back_edge *back_edge, char *local) {
    if (ge_call_should_stop(run, frame->scope) ||
        (local[back_edge->condition] != 0) != back_edge->taken_if) {
        return false;
    }
    for (int32_t i = 0; i < back_edge->move_count; i++) {
        const ge_move *move = &back_edge->moves[i];
        ge_copy_small(local + move->to, local + move->from, move->bytes);
    }
    return true;
}

int32_t ge_steps_run(ge_thread *thread, ge_call_frame *frame, int32_t first, int32_t end) {
    const ge_executor *executor = thread->executor;
    ge_run *run = executor->run;
    assert(first >= 0 && first < end && end <= frame->plan->step_count && !thread->setup);
    if (frame->scope && ge_row_is_abandoned(frame->scope)) {
        return end;
    }
    const ge_step *steps = frame->plan->steps;
    bool iterates = may_iterate(frame, first, end);
    const ge_back_edge *back_edge = iterates ? frame->plan->back_edge : NULL;
    char *arena = frame->storages[GE_ARENA].data;
    char *local = frame->storages[GE_LOCAL].data;
    bool is_slow =
        executor->is_monitored || frame->profile || (frame->plan->has_impure_steps && run->overlap);
    ge_call call;
    call.host = frame->plan->graph->host;
    call.threads = executor->thread_count;
    call.reserved = thread;
    call.session = NULL;
    thread->frame = frame;
    thread->error.message[0] = '\0';
    do {
        for (const ge_step *step = steps + first, *last = steps + end; step < last; step++) {
            if (atomic_load_explicit(&run->stop, memory_order_relaxed)) {
                return end;
            }
            set_up_call(thread, frame, arena, step, &call);
            if (__builtin_expect(step->kind == GE_STEP_PLAIN && !is_slow, true)) {
                ge_status status = step->run(&call);
                if (__builtin_expect(status != GE_OK, false)) {
                    fail_step(thread, ge_node_failed(step->node, status, &thread->error));
                    return end;
                }
            } else if (!run_slow_path(thread, &call)) {
                return ge_call_should_stop(run, frame->scope) ? end : (int32_t)(step - steps);
            }
        }
    } while (__builtin_expect(back_edge != NULL, true)
                 ? take_back_edge(run, frame, back_edge, local)
                 : iterates && ge_map_next_row(thread, frame));
    return end;
}
