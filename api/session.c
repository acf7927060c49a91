/* Sessions: checking and keeping a caller's bindings, and running a model with them. */
#include "base/tensor.h"
#include "objects.h"
#include "plan/plan.h"
#include "pool/denormals.h"
#include "reference.h"

struct ge_session {
    ge_model *model;
    ge_run run;
    const ge_program *program; /* for these inputs; NULL until they have been checked together */
    ge_tensor *inputs;
    bool *is_set;
    ge_binding *bindings;
    ge_tensor *outputs;
    bool has_outputs;
    ge_executor *executor; /* made by the first run after creation or a trim */
    /* The interpreter's results of this run and the last, which may be this run's inputs. */
    ge_tensor *results, *old_results;
    ge_arena arena; /* holds the session itself too */
    ge_error error; /* the run's own, copied to the caller's on failure */
};

static void free_results(ge_session *session, ge_tensor *results) {
    for (size_t i = 0; results && i < session->model->output_count; i++) {
        ge_heap_free(session->run.heap, results[i].data, ge_tensor_bytes(&results[i]));
        results[i].data = NULL;
    }
}

ge_status ge_session_create(ge_model *model, ge_session **session, ge_error *error) {
    if (!model || !session) {
        return GE_FAIL(error, GE_INVALID, "ge_session_create needs a model and a result pointer");
    }
    *session = NULL;
    ge_heap *heap = &model->engine->heap;
    ge_arena memory = {.heap = heap};
    ge_session *self = ge_arena_allocate(&memory, 1, sizeof *self);
    if (!self) {
        return ge_heap_fail(heap, error);
    }
    *self = (ge_session){.model = model, .run.heap = heap, .arena = memory};
    ge_session_contexts_init(&self->run.contexts, heap);
    ge_arena *arena = &self->arena;
    self->inputs = ge_arena_allocate(arena, model->input_count, sizeof(ge_tensor));
    self->is_set = ge_arena_allocate(arena, model->input_count, sizeof(bool));
    self->bindings = ge_arena_allocate(arena, model->output_count, sizeof(ge_binding));
    self->outputs = ge_arena_allocate(arena, model->output_count, sizeof(ge_tensor));
    self->results = ge_arena_allocate(arena, model->output_count, sizeof(ge_tensor));
    self->old_results = ge_arena_allocate(arena, model->output_count, sizeof(ge_tensor));
    if (!self->inputs || !self->is_set || !self->bindings || !self->outputs || !self->results ||
        !self->old_results) {
        ge_session_destroy(self);
        return ge_heap_fail(heap, error);
    }
    *session = self;
    return GE_OK;
}

void ge_session_trim(ge_session *session) {
    if (session) {
        session->has_outputs = false;
        free_results(session, session->results);
        ge_executor_destroy(session->executor);
        session->executor = NULL;
    }
}

void ge_session_destroy(ge_session *session) {
    if (session) {
        ge_session_trim(session);
        ge_session_contexts_clear(&session->run.contexts);
        ge_arena_clear(&session->arena);
    }
}

/* The model's own port shows an optional input with the shape of its default. */
static const ge_port *declared_input(const ge_session *session, size_t index) {
    return &session->model->program->graphs.items[0]->inputs.items[index].port;
}

static ge_status check_shape(const ge_port *port, const ge_tensor *tensor, ge_error *error) {
    ge_status status = ge_tensor_check(tensor, error);
    if (status != GE_OK) {
        ge_error_prepend(error, "input '%s': ", port->name);
        return status;
    }
    if (tensor->type != port->tensor.type || !ge_tensor_shapes_agree(tensor, &port->tensor)) {
        return GE_FAIL(error, GE_INVALID, "input '%s' must be %s, but is %s", port->name,
                       ge_tensor_text(&port->tensor).text, ge_tensor_text(tensor).text);
    }
    return GE_OK;
}

static bool is_aligned(const void *data, ge_type type) {
    return ((uintptr_t)data & (ge_type_size(type) - 1)) == 0;
}

ge_status ge_session_set_input(ge_session *session, size_t index, const ge_tensor *tensor,
                               ge_error *error) {
    if (!session) {
        return GE_FAIL(error, GE_INVALID, "ge_session_set_input needs a session");
    }
    if (index >= session->model->input_count) {
        return GE_FAIL(error, GE_INVALID, "there is no input %zu: the model has %zu", index,
                       session->model->input_count);
    }
    if (!tensor) {
        session->is_set[index] = false;
        session->program = NULL;
        return GE_OK;
    }
    const ge_port *port = declared_input(session, index);
    bool is_same = session->is_set[index] && ge_tensor_same_shape(&session->inputs[index], tensor);
    if (!is_same) {
        GE_TRY(check_shape(port, tensor, error));
    }
    if (!tensor->data && ge_tensor_count(tensor) > 0) {
        return GE_FAIL(error, GE_INVALID, "input '%s' has no data", port->name);
    }
    if (!is_aligned(tensor->data, tensor->type)) {
        return GE_FAIL(error, GE_INVALID, "the data of input '%s' is not aligned for %s",
                       port->name, ge_type_name(tensor->type));
    }
    if (!is_same) {
        session->inputs[index] = *tensor;
        session->is_set[index] = true;
        session->program = NULL;
    }
    /* Kernels may pass the data of an empty tensor to memcpy, which forbids NULL. */
    session->inputs[index].data = tensor->data ? tensor->data : session;
    return GE_OK;
}

ge_status ge_session_bind_output(ge_session *session, size_t index, void *data, size_t capacity,
                                 ge_error *error) {
    if (!session) {
        return GE_FAIL(error, GE_INVALID, "ge_session_bind_output needs a session");
    }
    if (index >= session->model->output_count) {
        return GE_FAIL(error, GE_INVALID, "there is no output %zu: the model has %zu", index,
                       session->model->output_count);
    }
    const ge_port *port = &session->model->outputs[index];
    if (data && !is_aligned(data, port->tensor.type)) {
        return GE_FAIL(error, GE_INVALID, "the buffer for output '%s' is not aligned for %s",
                       port->name, ge_type_name(port->tensor.type));
    }
    session->bindings[index] = (ge_binding){data, capacity};
    return GE_OK;
}

/* Compares one named dimension with the first of its name. */
static ge_status check_dimension(const ge_session *session, size_t input, int32_t axis,
                                 ge_error *error) {
    const ge_port *ports = session->model->inputs;
    const char *name = ports[input].dimension_names[axis];
    for (size_t i = 0; i <= input; i++) {
        for (int32_t j = 0; j < ports[i].tensor.rank; j++) {
            if (!ports[i].dimension_names[j] || strcmp(ports[i].dimension_names[j], name) != 0) {
                continue;
            }
            int64_t first = session->inputs[i].shape[j];
            int64_t size = session->inputs[input].shape[axis];
            if (first == size) {
                return GE_OK;
            }
            return GE_FAIL(error, GE_INVALID,
                           "dimension '%s' is %" PRId64 " in input '%s', but %" PRId64
                           " in input '%s'",
                           name, first, ports[i].name, size, ports[input].name);
        }
    }
    return GE_OK;
}

static ge_status choose_program(ge_session *session, const ge_program **program, ge_error *error) {
    ge_model *model = session->model;
    *program = model->program;
    for (size_t i = 0; model->has_frozen_defaults && i < model->input_count; i++) {
        if (session->is_set[i] && model->inputs[i].tensor.data) {
            return ge_model_general_program(model, program, error);
        }
    }
    return GE_OK;
}

/* Fills in defaults, checks the inputs together and picks the program for them. */
static ge_status check_inputs(ge_session *session, ge_error *error) {
    const ge_model *model = session->model;
    const ge_program *program = NULL;
    GE_TRY(choose_program(session, &program, error));
    for (size_t i = 0; i < model->input_count; i++) {
        const ge_port *port = &model->inputs[i];
        if (!session->is_set[i] && !port->tensor.data) {
            return GE_FAIL(error, GE_INVALID, "input '%s' is not set; it must be %s", port->name,
                           ge_tensor_text(&port->tensor).text);
        }
        if (!session->is_set[i]) { /* the general program has its own, aligned defaults */
            session->inputs[i] =
                program == model->program
                    ? port->tensor
                    : program->graphs.items[0]->inputs.items[i].default_value->tensor;
        }
        for (int32_t axis = 0; model->binds_dimension_names && axis < port->tensor.rank; axis++) {
            if (port->dimension_names[axis]) {
                GE_TRY(check_dimension(session, i, axis, error));
            }
        }
    }
    session->program = program;
    return GE_OK;
}

static ge_status interpret(ge_session *session, ge_error *error) {
    ge_tensor *results = session->old_results;
    session->old_results = session->results;
    session->results = results;
    size_t count = session->model->output_count;
    ge_status status =
        ge_reference_run(&session->run, session->program, session->inputs, results, error);
    free_results(session, session->old_results);
    if (status != GE_OK) {
        memset(results, 0, count * sizeof *results);
        return status;
    }
    for (size_t i = 0; i < count; i++) {
        const ge_binding *binding = &session->bindings[i];
        session->outputs[i] = results[i];
        if (binding->data) {
            GE_TRY(ge_binding_check(binding, session->program->graphs.items[0], (int32_t)i,
                                    &results[i], error));
            session->outputs[i].data =
                memcpy(binding->data, results[i].data, ge_tensor_bytes(&results[i]));
        }
    }
    return GE_OK;
}

static ge_status execute(ge_session *session, ge_error *error) {
    if (!session->executor) {
        ge_ports ports = {session->inputs, session->bindings, session->outputs,
                          (int32_t)session->model->input_count,
                          (int32_t)session->model->output_count};
        session->executor = ge_executor_create(&session->run, session->model->engine->pool, ports);
    }
    return session->executor ? ge_executor_run(session->executor, session->program, error)
                             : ge_heap_fail(session->run.heap, error);
}

ge_status ge_session_run(ge_session *session, ge_error *error) {
    if (!session) {
        return GE_FAIL(error, GE_INVALID, "ge_session_run needs a session");
    }
    session->has_outputs = false;
    if (!session->program) {
        GE_TRY(check_inputs(session, error));
    }
    /* Kernels may scribble on an error and still succeed, which the caller's must not show. */
    ge_error *own = &session->error;
    ge_run_begin(&session->run);
    uint64_t float_mode = ge_flush_denormals();
    ge_status status = session->program->flags & GE_MODEL_REFERENCE ? interpret(session, own)
                                                                    : execute(session, own);
    ge_float_mode_set(float_mode);
    status = ge_run_end(&session->run, status, own);
    session->has_outputs = status == GE_OK;
    if (status != GE_OK && error) {
        *error = *own;
        error->status = status;
    }
    return status;
}

const ge_tensor *ge_session_output(const ge_session *session, size_t index) {
    bool exists = session && session->has_outputs && index < session->model->output_count;
    return exists ? &session->outputs[index] : NULL;
}

void ge_session_set_timeout(ge_session *session, double seconds) {
    if (session) {
        session->run.timeout = seconds;
    }
}

void ge_session_cancel(ge_session *session) {
    if (session) {
        atomic_fetch_or_explicit(&session->run.stop, GE_STOP_CANCELLED, memory_order_relaxed);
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
    for (int32_t i = 0; i < graph->inputs.count; i++) {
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
