/* Declares state, passes it through subgraphs, and lowers the operators on resource variables. */
#include "state.h"

/* Each call and each subgraph repeats the shared states, so they count as items of the file. */
static bool claim(tflite_module *module, int32_t count) {
    ge_flatbuffer_claim(&module->model.file, NULL, 0, (size_t)count);
    return ge_graph_status(module->model.file.graph) == GE_OK;
}

static tflite_tensor *make_holder(ge_graph *graph, const tflite_scope *scope,
                                  const tflite_state *state) {
    if (state->owner == scope) {
        return state->like;
    }
    tflite_tensor *holder = ge_graph_allocate(graph, 1, sizeof *holder);
    if (holder) {
        *holder = (tflite_tensor){.name = state->name, .known.type = state->like->known.type};
    }
    return holder;
}

/* The variable tensors of other subgraphs last no longer than a call. */
static ge_value *declare(ge_graph *graph, tflite_state *state) {
    if (state->owner && !state->owner->is_main) {
        return state->first;
    }
    ge_port port = tflite_port(state->like);
    port.name = state->name;
    state->declared = ge_graph_add_state(graph, &port, state->first);
    return state->declared;
}

void tflite_enter_scope(ge_graph *graph, tflite_scope *scope) {
    tflite_module *module = scope->module;
    bool is_main = scope->is_main;
    if (!is_main && !(tflite_is_stateful(scope) && claim(module, module->state_count))) {
        return;
    }
    scope->holders =
        ge_graph_allocate(graph, (size_t)module->shared_count + 1, sizeof *scope->holders);
    for (tflite_state *state = module->states; state && scope->holders; state = state->next) {
        bool is_held = is_main ? state->like != NULL : state->is_shared;
        tflite_tensor *holder = is_held ? make_holder(graph, scope, state) : NULL;
        if (!holder) {
            continue;
        }
        ge_port port = {.size = sizeof port, .name = state->name, .tensor.rank = GE_UNKNOWN};
        tflite_assign(holder, is_main ? declare(graph, state) : ge_graph_add_input(graph, &port));
        state->holder = is_main ? holder : state->holder;
        if (state->is_shared) {
            scope->holders[state->slot] = holder;
        }
    }
}

void tflite_leave_scope(ge_graph *graph, tflite_scope *scope) {
    if (!scope->holders || ge_graph_status(graph) != GE_OK) {
        return;
    }
    for (const tflite_state *state = scope->module->states; state; state = state->next) {
        if (!scope->is_main && state->is_shared) {
            ge_graph_add_output(graph, scope->holders[state->slot]->value, NULL);
        } else if (scope->is_main && state->declared && state->holder->value != state->declared) {
            ge_graph_set_next(graph, state->declared, state->holder->value);
        }
    }
}

tflite_tensor *tflite_holder(const tflite_op *op, const tflite_state *state) {
    return op->scope->is_main ? state->holder : op->scope->holders[state->slot];
}

static void append_holders(const tflite_op *op, tflite_tensor ***tensors, int32_t *count) {
    size_t more = (size_t)op->scope->module->shared_count;
    tflite_tensor **all = ge_graph_allocate(op->graph, *count + more + 1, sizeof *all);
    if (all) {
        memcpy(all, *tensors, *count * sizeof *all);
        memcpy(all + *count, op->scope->holders, more * sizeof *all);
        *tensors = all;
        *count += (int32_t)more;
    }
}

/* LiteRT resets the variable tensors of a subgraph each time that an operator calls it. */
int32_t tflite_pass_state(tflite_op *op, int first, int last) {
    tflite_module *module = op->scope->module;
    if (!tflite_is_stateful(tflite_callee(op, first))) {
        return 0;
    }
    for (int field = first; field <= last && claim(module, module->state_count); field++) {
        const tflite_scope *callee = tflite_callee(op, field);
        for (const tflite_state *state = module->states; state; state = state->next) {
            if (state->owner == callee) {
                tflite_holder(op, state)->value = ge_graph_share_constant(op->graph, state->first);
            }
        }
    }
    append_holders(op, &op->in, &op->in_count);
    append_holders(op, &op->out, &op->out_count);
    return ge_graph_status(op->graph) == GE_OK ? module->shared_count : 0;
}

static ge_value *handle_of(ge_graph *graph, const tflite_state *state) {
    return tflite_scalar(graph, GE_INT32, state->number);
}

void tflite_lower_handle(tflite_op *op) {
    tflite_write(op, 0, 1, "Identity", GE_INPUTS(handle_of(op->graph, op->state)),
                 GE_NO_ATTRIBUTES);
}

/* Fails or notes what is missing, unless the operator can read or assign `value`. */
static bool check_access(tflite_op *op, const tflite_tensor *value) {
    if (op->state && op->state->like->known.type != value->known.type) {
        tflite_fail(
            op, ge_graph_format(op->graph, "the variable '%s' has another type", op->state->name));
    } else if (!op->state && !op->in[0]->is_resource) {
        tflite_note_missing(op, "a number for a handle");
    } else {
        return op->state || claim(op->scope->module, op->scope->module->state_count);
    }
    return false;
}

ge_value *tflite_names(tflite_op *op, const tflite_state *state) {
    ge_value *handle =
        ge_emit_reshape(op->graph, tflite_raw(op, 0), ge_emit_ints(op->graph, 0, NULL));
    return GE_EMIT(op->graph, "Equal", handle, handle_of(op->graph, state));
}

/* The same for a variable that is to have the type of `value`; NULL if it cannot be named. */
static ge_value *names(tflite_op *op, const tflite_state *state, const tflite_tensor *value) {
    bool fits = state->escapes && state->like && state->like->known.type == value->known.type;
    return fits ? tflite_names(op, state) : NULL;
}

static void write_if_assigned(tflite_op *op, ge_value *value, ge_value *is_assigned,
                              const char *variable) {
    const char *message = ge_graph_format(op->graph, "nothing has been assigned to %s", variable);
    tflite_write(op, 0, 1, "litert.Assert", GE_INPUTS(value, is_assigned),
                 GE_ATTRIBUTES(GE_TEXT("message", message)));
}

static void read_argument(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *value = NULL;
    ge_value *is_assigned = tflite_scalar(graph, GE_BOOL, false);
    for (const tflite_state *state = op->scope->module->states; state; state = state->next) {
        ge_value *is_named = names(op, state, op->out[0]);
        if (is_named) {
            ge_value *held = tflite_holder(op, state)->value;
            ge_value *flag =
                state->is_assigned ? tflite_holder(op, state->is_assigned)->value : is_named;
            value = value ? tflite_choose(graph, is_named, held, value) : held;
            is_assigned = tflite_choose(graph, is_named, flag, is_assigned);
        }
    }
    if (!value) {
        tflite_fail(op, "no variable of its type is passed to it");
    }
    write_if_assigned(op, value, is_assigned, "its variable");
}

static void lower_read(tflite_op *op) {
    const tflite_state *state = op->state;
    if (!check_access(op, op->out[0])) {
        return;
    }
    if (!state) {
        read_argument(op);
    } else if (state->is_assigned) {
        write_if_assigned(op, tflite_holder(op, state)->value,
                          tflite_holder(op, state->is_assigned)->value,
                          ge_graph_format(op->graph, "the variable '%s'", state->name));
    } else {
        tflite_write(op, 0, 1, "Identity", GE_INPUTS(tflite_holder(op, state)->value),
                     GE_NO_ATTRIBUTES);
    }
}

/* With a `condition`, only if that holds. */
static void assign(tflite_op *op, const tflite_state *state, ge_value *value, ge_value *condition) {
    for (; state; state = state->is_assigned) {
        tflite_tensor *holder = tflite_holder(op, state);
        holder->value =
            condition ? tflite_choose(op->graph, condition, value, holder->value) : value;
        value = state->is_assigned ? tflite_scalar(op->graph, GE_BOOL, true) : NULL;
    }
}

static void lower_assign(tflite_op *op) {
    if (!check_access(op, op->in[1])) {
        return;
    }
    if (op->state) {
        assign(op, op->state, tflite_raw(op, 1), NULL);
        return;
    }
    for (const tflite_state *state = op->scope->module->states; state; state = state->next) {
        ge_value *is_named = names(op, state, op->in[1]);
        if (is_named) {
            assign(op, state, tflite_raw(op, 1), is_named);
        }
    }
}

const tflite_converter tflite_variables[] = {
    {"ASSIGN_VARIABLE", 2, TFLITE_EFFECT, lower_assign, NULL},
    {"READ_VARIABLE", 1, 0, lower_read, NULL},
    {"VAR_HANDLE", 0, 0, tflite_lower_handle, NULL},
    {0},
};
