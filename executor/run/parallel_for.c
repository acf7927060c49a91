/* Runs a kernel's ge_parallel_for on the pool, if it has enough work. */
#include "step.h"

/* A loop with less work than this is over before another core has seen it. */
#define WORTH_SHARING_NS 2500.0F

typedef struct kernel_loop {
    ge_loop loop;
    ge_task task;
    ge_run *run;
    char *scratch;
    size_t scratch_stride;
    /* For a loop that is timed or observed. */
    const ge_thread *owner;
    const char *kernel;
    _Atomic int64_t work_ns; /* relaxed: it is read after the join */
} kernel_loop;

ge_worker_slot *ge_thread_worker_slot(ge_thread *thread, float cost_ns) {
    ge_executor *executor = thread->executor;
    ge_overlap *overlap = executor->run->overlap;
    if (overlap && (overlap->group == 0 ||
                    atomic_load_explicit(&overlap->is_saturated, memory_order_relaxed))) {
        return NULL;
    }
    if (!thread->worker_slot && (executor->unshared_ns += cost_ns) >= GE_WORTH_THE_POOL_NS) {
        executor->unshared_ns = 0;
        thread->worker_slot = ge_pool_enter(executor->run->pool, overlap ? overlap->group : 0);
        if (overlap) {
            overlap->caller_slot = thread->worker_slot;
        }
    }
    return thread->worker_slot;
}

static void run_indices(ge_loop *loop, int64_t first, int64_t end, int32_t thread) {
    const kernel_loop *self = (const kernel_loop *)loop;
    char *scratch = self->scratch + (size_t)thread * self->scratch_stride;
    for (int64_t i = first; i < end && !ge_run_should_stop(self->run); i++) {
        self->task(loop->context, i, scratch);
    }
}

static void run_timed_indices(ge_loop *loop, int64_t first, int64_t end, int32_t thread) {
    kernel_loop *self = (kernel_loop *)loop;
    ge_event event = {
        .kind = GE_EVENT_HELP, .worker = thread, .start_ns = ge_now_ns(), .kernel = self->kernel};
    run_indices(loop, first, end, thread);
    event.end_ns = ge_now_ns();
    atomic_fetch_add_explicit(&self->work_ns, event.end_ns - event.start_ns, memory_order_relaxed);
    if (self->run->observer && thread != self->owner->index) {
        ge_thread_report(self->owner->executor, &event, self->owner->step->node, NULL);
    }
}

/* A dynamic step's sizes change, so only what its kernel declares can be trusted. */
static float loop_cost(const ge_thread *thread) {
    const ge_plan *plan = thread->frame->plan;
    if (thread->setup) {
        double declared = thread->setup->cost_ns;
        return declared > 0 && declared < 1e12 ? (float)declared : GE_UNKNOWN_COST_NS;
    }
    return ge_cost_get(&plan->schedule->costs[thread->step - plan->steps].loop_ns);
}

static void run_loop(ge_thread *thread, ge_loop *loop) {
    float cost_ns = loop_cost(thread);
    ge_worker_slot *worker_slot =
        cost_ns >= WORTH_SHARING_NS ? ge_thread_worker_slot(thread, cost_ns) : NULL;
    if (worker_slot) {
        ge_worker_run_loop(worker_slot, loop, (int64_t)cost_ns);
    } else {
        loop->run(loop, 0, loop->count, thread->index);
    }
}

static void run_timed_loop(ge_thread *thread, kernel_loop *self) {
    const ge_plan *plan = thread->frame->plan;
    self->loop.run = run_timed_indices;
    self->owner = thread;
    self->kernel =
        thread->setup ? thread->setup->variant : plan->cold[thread->step - plan->steps].kernel;
    int64_t start = ge_now_ns();
    run_loop(thread, &self->loop);
    thread->loops.elapsed_ns += ge_now_ns() - start;
    thread->loops.work_ns += atomic_load_explicit(&self->work_ns, memory_order_relaxed);
    thread->loops.count++;
}

void ge_thread_parallel_for(const ge_call *call, int64_t count, ge_task task, void *context) {
    ge_thread *thread = call->reserved;
    const ge_call_frame *frame = thread->frame;
    alignas(GE_ALIGNMENT)
        kernel_loop self = {.loop = {run_indices, count, context},
                            .task = task,
                            .run = thread->executor->run,
                            .scratch = frame->storages[GE_ARENA].data + frame->plan->task_scratch,
                            .scratch_stride = frame->plan->task_scratch_stride};
    if (thread->setup) {
        self.scratch = thread->task_scratch;
        self.scratch_stride = ge_size_align(thread->setup->task_scratch_bytes, GE_ALIGNMENT);
    }
    if (count <= 1 || !frame->plan->schedule) {
        run_indices(&self.loop, 0, count, thread->index);
    } else if (frame->profile || self.run->observer) {
        run_timed_loop(thread, &self);
    } else {
        run_loop(thread, &self.loop);
    }
}
