/* Sessions: a caller's bindings and state, and running a model with them. */
#include "session.h"
#include "plan/plan.h"
#include "pool/denormals.h"

static bool allocate(ge_session *self, ge_model *model, ge_arena *arena) {
    ge_pool *pool = model->engine->pool;
    bool has_inputs = ge_inputs_init(&self->inputs, model, arena);
    self->bindings = ge_arena_allocate(arena, model->output_count, sizeof(ge_binding));
    ge_ports ports = {.inputs = self->inputs.tensors,
                      .bindings = self->bindings,
                      .outputs = ge_arena_allocate(arena, model->output_count, sizeof(ge_tensor)),
                      .state = ge_arena_allocate(arena, model->state_count, sizeof(ge_state_cell)),
                      .next = ge_arena_allocate(arena, model->state_count, sizeof(ge_state_cell)),
                      .input_count = (int32_t)model->input_count,
                      .output_count = (int32_t)model->output_count,
                      .state_count = (int32_t)model->state_count};
    self->run = (ge_run){.ports = ports,
                         .heap = arena->heap,
                         .pool = pool,
                         .contexts = &self->contexts,
                         .blocks = &self->blocks,
                         .frame = -1};
    return has_inputs && ports.bindings && ports.outputs && ports.state && ports.next &&
           ge_block_pool_init(&self->blocks, arena, ge_pool_threads(pool));
}

ge_status ge_session_create(ge_model *model, ge_session **session, ge_error *error) {
    if (!model || !session) {
        return GE_FAIL(error, GE_INVALID, "ge_session_create needs a model and a result pointer");
    }
    *session = NULL;
    ge_heap *heap = &model->engine->heap;
    ge_arena memory = {.heap = heap};
    ge_session *self = ge_arena_allocate(&memory, 1, sizeof *self);
    if (!self || !allocate(self, model, &memory)) {
        ge_arena_clear(&memory);
        return ge_heap_fail(heap, error);
    }
    self->arena = memory;
    sem_init(&self->wakeup, 0, 0);
    ge_session_contexts_init(&self->contexts, heap);
    ge_session_reset(self);
    *session = self;
    return GE_OK;
}

void ge_session_trim(ge_session *session) {
    if (session) {
        session->has_outputs = false;
        ge_executor_destroy(session->executor);
        session->executor = NULL;
        ge_block_pool_trim(&session->blocks);
    }
}

void ge_session_destroy(ge_session *session) {
    if (session) {
        assert(!session->pipeline);
        for (ge_spinner spinner = {0}; session->cancellers > 0;) {
            ge_spin_or_nap(&spinner);
        }
        ge_session_reset(session);
        ge_session_trim(session);
        assert(session->blocks.in_use == 0);
        ge_session_contexts_clear(&session->contexts);
        sem_destroy(&session->wakeup);
        ge_arena_clear(&session->arena);
    }
}

ge_status ge_session_set_input(ge_session *session, size_t index, const ge_tensor *tensor,
                               ge_error *error) {
    if (!session) {
        return GE_FAIL(error, GE_INVALID, "ge_session_set_input needs a session");
    }
    if (index >= session->inputs.model->input_count) {
        return GE_FAIL(error, GE_INVALID, "there is no input %zu: the model has %zu", index,
                       session->inputs.model->input_count);
    }
    return ge_inputs_set(&session->inputs, index, tensor, error);
}

ge_status ge_session_bind_output(ge_session *session, size_t index, void *data, size_t capacity,
                                 ge_error *error) {
    if (!session) {
        return GE_FAIL(error, GE_INVALID, "ge_session_bind_output needs a session");
    }
    if (index >= session->inputs.model->output_count) {
        return GE_FAIL(error, GE_INVALID, "there is no output %zu: the model has %zu", index,
                       session->inputs.model->output_count);
    }
    const ge_port *port = &session->inputs.model->outputs[index];
    if (data && !ge_is_aligned(data, port->tensor.type)) {
        return GE_FAIL(error, GE_INVALID, "the buffer for output '%s' is not aligned for %s",
                       port->name, ge_type_name(port->tensor.type));
    }
    session->bindings[index] = (ge_binding){data, capacity};
    return GE_OK;
}

/* After a run, whose next values take the place of the state only if it succeeded. */
static void advance_state(ge_session *session, bool has_succeeded) {
    ge_ports *ports = &session->run.ports;
    if (has_succeeded) {
        ge_state_cell *old = ports->state;
        ports->state = ports->next;
        ports->next = old;
        session->run.runs_since_reset++;
    }
    ge_state_cells_clear(&session->blocks, ports->next, ports->state_count);
    /* Only the outputs and the state are left. */
    assert(session->blocks.in_use <= ports->output_count + ports->state_count);
}

ge_status ge_session_run(ge_session *session, ge_error *error) {
    if (!session || session->pipeline) {
        return GE_FAIL(error, GE_INVALID, "ge_session_run needs a session with no open stream");
    }
    session->has_outputs = false;
    if (!session->inputs.program) {
        GE_TRY(ge_inputs_check(&session->inputs, error));
    }
    session->executor = session->executor ? session->executor : ge_executor_create(&session->run);
    if (!session->executor) {
        return ge_heap_fail(session->run.heap, error);
    }
    /* Kernels may scribble on an error and still succeed, which the caller's must not show. */
    ge_error *own = &session->error;
    ge_run_begin(&session->run);
    uint64_t float_mode = ge_flush_denormals();
    ge_status status = ge_executor_run(session->executor, session->inputs.program, own);
    ge_float_mode_set(float_mode);
    status = ge_run_end(&session->run, status, own);
    advance_state(session, status == GE_OK);
    session->has_outputs = status == GE_OK;
    if (status != GE_OK && error) {
        *error = *own;
        error->status = status;
    }
    return status;
}

const ge_tensor *ge_session_output(const ge_session *session, size_t index) {
    bool exists = session && session->has_outputs && index < session->inputs.model->output_count;
    return exists ? &session->run.ports.outputs[index] : NULL;
}

void ge_session_reset(ge_session *session) {
    if (session && session->pipeline) {
        ge_pipeline_reset(session->pipeline);
    } else if (session) {
        ge_state_cells_copy(&session->blocks, session->run.ports.state,
                            session->inputs.model->first_state, session->run.ports.state_count);
        session->run.runs_since_reset = 0;
    }
}

void ge_session_set_seed(ge_session *session, uint64_t seed) {
    if (session && !session->pipeline) {
        session->run.seed = seed;
        session->run.runs_since_reset = 0;
    }
}

const ge_tensor *ge_session_state(const ge_session *session, size_t index) {
    bool exists = session && index < session->inputs.model->state_count;
    return exists ? &session->run.ports.state[index].tensor : NULL;
}

ge_status ge_session_set_state(ge_session *session, size_t index, const ge_tensor *tensor,
                               ge_error *error) {
    if (!session || session->pipeline || !tensor) {
        return GE_FAIL(error, GE_INVALID,
                       "ge_session_set_state needs a tensor, and a session with no open stream");
    }
    const ge_model *model = session->inputs.model;
    if (index >= model->state_count) {
        return GE_FAIL(error, GE_INVALID, "there is no state %zu: the model has %zu", index,
                       model->state_count);
    }
    GE_TRY(ge_port_check(&model->states[index], "state", tensor, error));
    ge_state_cell copy = {.block = NULL};
    copy.block = ge_block_copy(&session->blocks, 0, tensor, &copy.tensor);
    if (!copy.block) {
        return ge_heap_fail(session->run.heap, error);
    }
    ge_state_cells_copy(&session->blocks, &session->run.ports.state[index], &copy, 1);
    ge_block_release(&session->blocks, 0, copy.block);
    return GE_OK;
}

void ge_session_set_timeout(ge_session *session, double seconds) {
    if (session) {
        session->run.timeout = seconds;
    }
}

void ge_session_cancel(ge_session *session) {
    if (session) {
        session->cancellers++;
        atomic_fetch_or(&session->run.stop, GE_STOP_CANCELLED);
        sem_post(&session->wakeup);
        session->cancellers--;
    }
}

void ge_session_listen(ge_session *session, ge_listener listener, void *user) {
    if (session) {
        session->run.listener = listener;
        session->run.listener_user = user;
    }
}

void ge_session_observe(ge_session *session, ge_observer observer, void *user) {
    if (session) {
        session->run.observer = observer;
        session->run.observer_user = user;
    }
}

ge_status ge_model_planned_bytes(ge_model *model, size_t *bytes, ge_error *error) {
    const ge_graph *graph = model->program->graphs.items[0];
    for (int32_t i = 0; i < graph->inputs.count; i++) { /* the states too */
        const ge_graph_port *input = &graph->inputs.items[i];
        if (ge_value_is_used(input->value) && ge_tensor_count(&input->value->tensor) < 0) {
            return GE_FAIL(error, GE_UNSUPPORTED, "the shape of input '%s' is not fixed",
                           input->port.name);
        }
    }
    ge_plan *plan = NULL;
    GE_TRY(ge_plan_create(&model->engine->heap, graph, NULL, ge_pool_threads(model->engine->pool),
                          NULL, &plan, error));
    *bytes = ge_plan_bytes(plan);
    ge_plan_destroy(plan);
    return GE_OK;
}
