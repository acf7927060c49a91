/* Creates an executor, and takes it through one run from start to end. */
#include "step.h"

static char *allocate_text(const ge_call *call, size_t bytes) {
    ge_thread *thread = call->reserved;
    bool ends_with_step = thread->step->kind == GE_STEP_DYNAMIC;
    for (int32_t i = 0; i < call->out_count; i++) {
        ends_with_step &= !call->out[i] || !ge_type_has_text(call->node->outputs[i]->tensor.type);
    }
    return ge_run_text_allocate(ends_with_step ? &thread->own_text : &thread->executor->text,
                                bytes);
}

static void free_text(ge_executor *executor) {
    ge_arena_clear(&executor->text.arena);
    for (int32_t i = 0; i < executor->thread_count; i++) {
        ge_arena_clear(&executor->threads[i].own_text.arena);
    }
}

/* With more pairs of inputs and outputs than this, it keeps old outputs rather than check them. */
#define MOST_PAIRS 1024

static bool is_cancelled(const ge_call *call) {
    return ge_run_should_stop(((const ge_thread *)call->reserved)->executor->run);
}

static uint64_t key_of(const ge_call *call) {
    return ((const ge_thread *)call->reserved)->frame->key;
}

static void yield(const ge_call *call, const char *name) {
    const ge_run *run = ((const ge_thread *)call->reserved)->executor->run;
    if (run->listener) {
        run->listener(run->listener_user, name, call->in[0]);
    }
}

ge_executor *ge_executor_create(ge_run *run) {
    ge_arena memory = {.heap = run->heap};
    const ge_ports *ports = &run->ports;
    int32_t threads = ge_pool_threads(run->pool);
    ge_executor *self = ge_arena_aligned(&memory, sizeof *self);
    if (!self) {
        return NULL;
    }
    *self = (ge_executor){
        .run = run, .blocks = run->blocks, .thread_count = threads, .text.arena.heap = run->heap};
    self->results = ge_arena_allocate(&memory, ports->output_count, 2 * sizeof *self->results);
    self->inputs =
        ge_arena_allocate(&memory, ports->input_count + ports->state_count, sizeof *self->inputs);
    self->threads = ge_arena_aligned(&memory, threads * sizeof *self->threads);
    if (!self->results || !self->inputs || !self->threads) {
        ge_arena_clear(&memory);
        return NULL;
    }
    self->old_results = self->results + ports->output_count;
    self->memory = memory;
    pthread_mutex_init(&self->lock, NULL);
    for (int32_t i = 0; i < threads; i++) {
        ge_thread *thread = &self->threads[i];
        thread->context = (ge_call_context){.error = &thread->error,
                                            .parallel_for = ge_thread_parallel_for,
                                            .allocate_output = ge_dynamic_allocate,
                                            .cancelled = is_cancelled,
                                            .allocate_text = allocate_text,
                                            .key = key_of,
                                            .yield = yield};
        thread->executor = self;
        thread->index = i;
        thread->own_text.arena.heap = run->heap;
    }
    return self;
}

static void release_results(ge_executor *self, int32_t thread, ge_block **results) {
    for (int32_t i = 0; i < self->run->ports.output_count; i++) {
        ge_block_release(self->blocks, thread, results[i]);
        results[i] = NULL;
    }
}

void ge_executor_destroy(ge_executor *executor) {
    if (executor) {
        release_results(executor, 0, executor->results);
        ge_plans_reset(executor, NULL);
        pthread_mutex_destroy(&executor->lock);
        free_text(executor);
        ge_arena_clear(&executor->memory);
    }
}

/* Whether an input may lie in one of the last run's outputs. Strings can point anywhere. */
static bool reads_results(const ge_executor *self) {
    const ge_ports *ports = &self->run->ports;
    if ((int64_t)ports->input_count * ports->output_count > MOST_PAIRS) {
        return true;
    }
    for (int32_t i = 0; i < ports->output_count; i++) {
        const ge_block *block = self->results[i];
        for (int32_t j = 0; block && j < ports->input_count; j++) {
            if ((uintptr_t)ports->inputs[j].data - (uintptr_t)block->data < block->capacity ||
                ge_type_has_text(ports->inputs[j].type)) {
                return true;
            }
        }
    }
    return false;
}

static void begin(ge_executor *self, int32_t thread, ge_error *error) {
    const ge_run *run = self->run;
    self->error = error;
    self->run_number++;
    self->drift = NULL;
    self->is_monitored = run->observer || run->deadline_ns || run->yields;
    self->is_fed_back = reads_results(self);
    if (self->is_fed_back) {
        ge_block **empty = self->old_results;
        self->old_results = self->results;
        self->results = empty;
    } else {
        release_results(self, thread, self->results);
    }
}

/* A state that the previous frame has yet to write is planned for as the compiler knows it. */
static void note_state(const ge_ports *ports, const ge_graph *graph) {
    for (int32_t i = 0; i < ports->state_count; i++) {
        ge_state_cell *cell = &ports->state[i];
        int32_t input = ports->input_count + i;
        bool is_there = ge_latch_is_open(&cell->latch) && cell->tensor.type != GE_TYPE_UNKNOWN;
        ports->inputs[input] = is_there ? cell->tensor : graph->inputs.items[input].value->tensor;
    }
}

/* Takes a worker slot if the plan has enough work, and times some of the runs. */
static void start_threaded(ge_thread *thread, ge_plan *plan) {
    ge_executor *self = thread->executor;
    self->drift = plan->drift.untimed == 0 && !self->run->observer ? &plan->drift : NULL;
    plan->drift.untimed -= plan->drift.untimed > 0;
    self->started_ns = self->drift || self->run->observer ? ge_now_ns() : 0;
    self->unshared_ns = 0;
    if (plan->schedule->work_ns >= GE_WORTH_THE_POOL_NS) {
        ge_thread_worker_slot(thread, plan->schedule->work_ns);
    }
}

/* Leaves `*frame` NULL if the interpreter has done the whole run. */
static ge_status prepare_main(ge_thread *thread, const ge_program *program, ge_call_frame **frame) {
    ge_executor *self = thread->executor;
    if (program != self->program && !ge_plans_reset(self, program)) {
        return ge_heap_fail(self->run->heap, &thread->error);
    }
    const ge_graph *graph = program->graphs.items[0];
    note_state(&self->run->ports, graph);
    if (program->flags & GE_MODEL_REFERENCE) {
        return ge_reference_run(thread);
    }
    GE_TRY(ge_call_check(NULL, graph, 0, &thread->error));
    ge_plan *plan = NULL;
    GE_TRY(ge_plans_find(thread, &self->main, graph,
                         &(ge_arguments){.tensors = self->run->ports.inputs}, &plan));
    *frame = ge_call_frame_take(thread, plan);
    if (!*frame) {
        return ge_heap_fail(self->run->heap, &thread->error);
    }
    if (self->thread_count > 1) {
        start_threaded(thread, plan);
    }
    return GE_OK;
}

/* False if the run ended before it had a call frame. */
static bool run_main(ge_thread *thread, const ge_program *program, ge_error *error) {
    begin(thread->executor, thread->index, error);
    ge_call_frame *frame = NULL;
    ge_status status = prepare_main(thread, program, &frame);
    if (status != GE_OK) {
        ge_thread_fail(thread, status, NULL);
    } else if (frame) {
        ge_call_main(thread, frame);
    }
    return frame != NULL;
}

/* The time that the run took, or 0 if it was not timed. */
static int64_t record_time(ge_executor *self) {
    if (!self->drift) {
        return 0;
    }
    int64_t paused = atomic_load_explicit(&self->run->paused_ns, memory_order_relaxed);
    int64_t ns = ge_max(ge_now_ns() - self->started_ns - paused, 1);
    bool was_profiled = atomic_load_explicit(&self->needs_maintenance, memory_order_relaxed);
    if (ge_drift_record(self->drift, ns, was_profiled)) {
        ge_plans_profile_again(self);
    }
    return ns;
}

static ge_status end(ge_executor *self, int32_t thread) {
    assert(self->frames_in_use == 0);
    self->is_forked = false;
    if (self->is_fed_back) {
        release_results(self, thread, self->old_results);
    }
    if (self->text.arena.total > 0) {
        ge_run_text_reset(&self->text);
    }
    unsigned stop = atomic_load_explicit(&self->run->stop, memory_order_relaxed);
    ge_status status = stop & GE_STOP_FAILED ? self->error->status : stop ? GE_CANCELLED : GE_OK;
    if (status == GE_NO_MEMORY || status == GE_LIMIT) { /* the caches may hold all memory */
        ge_plans_reset(self, NULL);
        ge_block_pool_trim(self->blocks);
        free_text(self);
    } else if (self->program &&
               atomic_load_explicit(&self->needs_maintenance, memory_order_relaxed)) {
        ge_plans_maintain(self, 0);
    }
    if (status == GE_OK &&
        atomic_load_explicit(&self->blocks->bytes, memory_order_relaxed) >= GE_WORTH_GIVING_BACK) {
        ge_bursts_track(self);
    }
    return status;
}

ge_status ge_executor_run(ge_executor *executor, const ge_program *program, ge_error *error) {
    ge_thread *caller = &executor->threads[0];
    run_main(caller, program, error);
    if (caller->worker_slot) {
        ge_pool_leave(caller->worker_slot);
        caller->worker_slot = NULL;
    }
    record_time(executor);
    return end(executor, 0);
}

void ge_executor_start(ge_executor *executor, const ge_program *program, ge_worker_slot *slot,
                       ge_error *error) {
    ge_thread *thread = &executor->threads[ge_worker_index(slot)];
    thread->worker_slot = slot;
    if (!run_main(thread, program, error)) {
        ge_executor_finish(executor, thread->index);
    }
}

void ge_executor_finish(ge_executor *executor, int32_t thread) {
    ge_run *run = executor->run;
    int64_t ns = record_time(executor);
    run->overlap->finish(run, end(executor, thread), ns);
}
