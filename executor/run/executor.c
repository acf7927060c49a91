/* Creates a session's executor, and takes it through one run from start to end. */
#include "step.h"

/* With more pairs of inputs and outputs than this, it keeps old outputs rather than check them. */
#define MOST_PAIRS 1024

static bool is_cancelled(const ge_call *call) {
    return ge_run_should_stop(((const ge_thread *)call->reserved)->executor->run);
}

ge_executor *ge_executor_create(ge_run *run, ge_pool *pool, ge_ports ports) {
    ge_arena memory = {.heap = run->heap};
    int32_t threads = ge_pool_threads(pool);
    ge_executor *self = ge_arena_aligned(&memory, sizeof *self);
    if (!self) {
        return NULL;
    }
    *self = (ge_executor){.run = run, .pool = pool, .ports = ports, .thread_count = threads};
    self->results = ge_arena_allocate(&memory, ports.output_count, 2 * sizeof *self->results);
    self->threads = ge_arena_aligned(&memory, threads * sizeof *self->threads);
    if (!self->results || !self->threads || !ge_block_pool_init(&self->blocks, &memory, threads)) {
        ge_arena_clear(&memory);
        return NULL;
    }
    self->old_results = self->results + ports.output_count;
    self->memory = memory;
    pthread_mutex_init(&self->lock, NULL);
    for (int32_t i = 0; i < threads; i++) {
        ge_thread *thread = &self->threads[i];
        thread->context = (ge_call_context){.error = &thread->error,
                                            .parallel_for = ge_thread_parallel_for,
                                            .allocate_output = ge_dynamic_allocate,
                                            .cancelled = is_cancelled};
        thread->executor = self;
        thread->index = i;
    }
    return self;
}

static void release_results(ge_executor *self, ge_block **results) {
    for (int32_t i = 0; i < self->ports.output_count; i++) {
        ge_block_release(&self->blocks, 0, results[i]);
        results[i] = NULL;
    }
}

void ge_executor_destroy(ge_executor *executor) {
    if (executor) {
        release_results(executor, executor->results);
        assert(executor->blocks.in_use == 0);
        ge_plans_reset(executor, NULL);
        ge_block_pool_trim(&executor->blocks);
        pthread_mutex_destroy(&executor->lock);
        ge_arena_clear(&executor->memory);
    }
}

/* Whether an input may lie in one of the last run's outputs. */
static bool reads_results(const ge_executor *self) {
    int32_t input_count = self->ports.input_count;
    if ((int64_t)input_count * self->ports.output_count > MOST_PAIRS) {
        return true;
    }
    for (int32_t i = 0; i < self->ports.output_count; i++) {
        const ge_block *block = self->results[i];
        for (int32_t j = 0; block && j < input_count; j++) {
            if ((uintptr_t)self->ports.inputs[j].data - (uintptr_t)block->data < block->capacity) {
                return true;
            }
        }
    }
    return false;
}

/* Runs the main graph, with the pool if it has enough work, and times some of the runs. */
static void run_threaded(ge_executor *self, ge_call_frame *frame) {
    ge_thread *caller = &self->threads[0];
    ge_drift *drift = &frame->plan->drift;
    bool is_timed = drift->untimed == 0 && !self->run->observer;
    drift->untimed -= drift->untimed > 0;
    self->started_ns = is_timed || self->run->observer ? ge_now_ns() : 0;
    self->unshared_ns = 0;
    if (frame->plan->schedule->work_ns >= GE_WORTH_THE_POOL_NS) {
        caller->worker_slot = ge_pool_enter(self->pool);
    }
    ge_call_main(caller, frame);
    if (caller->worker_slot) {
        ge_pool_leave(caller->worker_slot);
        caller->worker_slot = NULL;
    }
    bool was_profiled = atomic_load_explicit(&self->needs_maintenance, memory_order_relaxed);
    if (is_timed && ge_drift_record(drift, ge_now_ns() - self->started_ns, was_profiled)) {
        ge_plans_profile_again(self);
    }
}

static ge_status run_main(ge_executor *self, const ge_program *program) {
    ge_thread *caller = &self->threads[0];
    if (program != self->program && !ge_plans_reset(self, program)) {
        return ge_heap_fail(self->run->heap, &caller->error);
    }
    const ge_graph *graph = program->graphs.items[0];
    GE_TRY(ge_call_check(NULL, graph, 0, &caller->error));
    ge_plan *plan = NULL;
    GE_TRY(ge_plans_find(caller, &self->main, graph, &(ge_arguments){.tensors = self->ports.inputs},
                         &plan));
    ge_call_frame *frame = ge_call_frame_take(caller, plan);
    if (!frame) {
        return ge_heap_fail(self->run->heap, &caller->error);
    }
    if (self->thread_count > 1) {
        run_threaded(self, frame);
    } else {
        ge_call_main(caller, frame);
    }
    return GE_OK;
}

ge_status ge_executor_run(ge_executor *executor, const ge_program *program, ge_error *error) {
    ge_run *run = executor->run;
    executor->error = error;
    executor->run_number++;
    executor->is_monitored = run->observer || run->deadline_ns;
    bool is_fed_back = reads_results(executor);
    if (is_fed_back) {
        ge_block **empty = executor->old_results;
        executor->old_results = executor->results;
        executor->results = empty;
    } else {
        release_results(executor, executor->results);
        assert(executor->blocks.in_use == 0);
    }
    ge_status status = run_main(executor, program);
    if (status != GE_OK) {
        ge_thread_fail(&executor->threads[0], status, NULL);
    }
    if (is_fed_back) {
        release_results(executor, executor->old_results);
    }
    assert(executor->frames_in_use == 0 && !executor->blocks.is_shared);
    assert(executor->blocks.in_use <= executor->ports.output_count); /* only outputs are left */
    unsigned stop = atomic_load_explicit(&run->stop, memory_order_relaxed);
    status = stop & GE_STOP_FAILED ? error->status : stop ? GE_CANCELLED : GE_OK;
    if (status == GE_NO_MEMORY || status == GE_LIMIT) { /* the caches may hold all memory */
        ge_plans_reset(executor, NULL);
        ge_block_pool_trim(&executor->blocks);
    } else if (executor->program &&
               atomic_load_explicit(&executor->needs_maintenance, memory_order_relaxed)) {
        ge_plans_maintain(executor);
    }
    return status;
}
