/* Finds a model's states, their first values, and the subgraphs that share them. */
#include "state.h"

/* Names are compared in pairs. */
enum { MAX_STATES = 4096 };

static bool is(const tflite_op *op, const char *name) {
    return op->converter->lower && strcmp(op->converter->name, name) == 0;
}

static tflite_state *add_state(tflite_module *module, const char *name) {
    ge_graph *graph = module->model.file.graph;
    if (module->state_count == MAX_STATES) {
        ge_graph_fail(graph, GE_LIMIT, "the model has more than %d variables", MAX_STATES);
    }
    tflite_state *state = ge_graph_allocate(graph, 1, sizeof *state);
    if (!state || ge_graph_status(graph) != GE_OK) {
        return NULL;
    }
    *state = (tflite_state){.name = name, .number = module->state_count++};
    tflite_state **end = &module->states;
    while (*end) {
        end = &(*end)->next;
    }
    return *end = state;
}

static tflite_state *add_flag(tflite_module *module, const char *name) {
    tflite_tensor *like = ge_graph_allocate(module->model.file.graph, 1, sizeof *like);
    tflite_state *flag = like ? add_state(module, name) : NULL;
    if (flag) {
        *like = (tflite_tensor){.name = name, .known.type = GE_BOOL};
        flag->like = like;
    }
    return flag;
}

static tflite_state *find_resource(const tflite_op *op) {
    enum { CONTAINER, SHARED_NAME };
    enum { TABLE_ID };
    bool is_table = is(op, "HASHTABLE");
    const char *container = is_table ? "hash table" : ge_flatbuffer_string(op->options, CONTAINER);
    const char *name = is_table ? ge_graph_format(op->graph, "%d", tflite_int_option(op, TABLE_ID))
                                : ge_flatbuffer_string(op->options, SHARED_NAME);
    tflite_state *state = op->scope->module->states;
    while (state && !(state->container && strcmp(state->name, name) == 0 &&
                      strcmp(state->container, container) == 0)) {
        state = state->next;
    }
    state = state ? state : add_state(op->scope->module, name);
    if (state) {
        state->container = container;
    }
    return state;
}

/* The tensor that an operator reads from a resource variable or assigns to it, if it does. */
static tflite_tensor *accessed_value(const tflite_op *op) {
    if (!tflite_operand(op, 0)) {
        return NULL;
    }
    if (is(op, "READ_VARIABLE")) {
        return op->out_count > 0 ? op->out[0] : NULL;
    }
    return is(op, "ASSIGN_VARIABLE") ? tflite_operand(op, 1) : NULL;
}

static bool takes_handle(const tflite_op *op) {
    return accessed_value(op) || (op->converter->flags & TFLITE_TABLE && tflite_operand(op, 0));
}

static bool makes_handle(const tflite_op *op) {
    return is(op, "VAR_HANDLE") || is(op, "HASHTABLE");
}

static bool is_constant(const tflite_tensor *value) {
    return value && !value->is_missing && !value->is_variable && !value->handle &&
           (value->known.data || ge_tensor_count(&value->known) == 0);
}

static bool fills_table(const tflite_op *op) {
    return is(op, "HASHTABLE_IMPORT") && is_constant(tflite_operand(op, 1)) &&
           is_constant(tflite_operand(op, 2));
}

/* Sets op->state, where an operator of the same subgraph has made the handle. A table keeps what it
 * first imports. */
static void follow_handles(tflite_op *op) {
    op->state = makes_handle(op) ? find_resource(op) : takes_handle(op) ? op->in[0]->handle : NULL;
    if (is(op, "HASHTABLE_IMPORT") && !fills_table(op)) {
        op->state = NULL;
    } else if (op->state && !op->state->keys && fills_table(op)) {
        op->state->keys = op->in[1];
        op->state->values = op->in[2];
    }
    for (int32_t i = 0; i < op->out_count; i++) {
        op->out[i]->handle = makes_handle(op) ? op->state : NULL;
    }
}

/* Turns an initialiser that only assigns or imports constants into first values. */
static bool fold_initializer(tflite_scope *scope) {
    for (int32_t i = 0; i < scope->op_count; i++) {
        tflite_op *op = &scope->ops[i];
        follow_handles(op);
        bool assigns = is(op, "ASSIGN_VARIABLE") && is_constant(accessed_value(op));
        if (!op->state || !(assigns || fills_table(op) || makes_handle(op))) {
            return false;
        }
    }
    for (int32_t i = 0; i < scope->op_count; i++) {
        tflite_op *op = &scope->ops[i];
        if (accessed_value(op)) {
            op->state->like = op->state->constant = accessed_value(op);
        }
    }
    return true;
}

static tflite_scope *find_root(tflite_scope *scope) {
    while (scope->parent) {
        scope->parent = scope->parent->parent ? scope->parent->parent : scope->parent;
        scope = scope->parent;
    }
    return scope;
}

bool tflite_is_stateful(tflite_scope *scope) {
    return find_root(scope)->is_stateful;
}

static void unite(tflite_scope *a, tflite_scope *b) {
    a = find_root(a);
    b = find_root(b);
    if (a != b) {
        b->parent = a;
        a->is_stateful |= b->is_stateful;
    }
}

static void use(tflite_scope *scope, tflite_state *state) {
    find_root(scope)->is_stateful = true;
    if (state) {
        state->is_shared |= !scope->is_main;
    }
}

/* Lists the subgraphs that the options from `first` to `last` name, to be surveyed later. */
static void survey_call(const tflite_op *op, int first, int last) {
    tflite_scope *caller = op->scope;
    for (int field = first; field <= last; field++) {
        tflite_scope *callee = tflite_callee(op, field);
        if (!callee) {
            return;
        }
        unite(caller->is_main ? tflite_callee(op, first) : caller, callee);
        if (!callee->is_listed) {
            callee->is_listed = true;
            callee->next = caller->next;
            caller->next = callee;
        }
    }
}

/* `is_first` says that no resource variable can have been touched yet. */
static void survey_call_once(tflite_op *op, bool is_first) {
    tflite_scope *callee = tflite_callee(op, 0);
    if (!callee) {
        return;
    }
    if (callee->in.count > 0 || callee->out.count > 0) {
        tflite_fail(op, "its subgraph has an input or an output");
        return;
    }
    callee->is_folded = callee->is_folded || (is_first && fold_initializer(callee));
    if (callee->is_folded) {
        return;
    }
    if (!callee->has_run) {
        const char *name = ge_graph_format(op->graph, "subgraph_%d.has_run", callee->index);
        callee->has_run = add_flag(op->scope->module, name);
    }
    op->state = callee->has_run;
    use(op->scope, op->state);
    survey_call(op, 0, 0);
}

static void survey_tensors(tflite_scope *scope, tflite_tensor *const *tensors, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        tflite_tensor *tensor = tensors[i];
        if (!tensor || !tensor->is_variable || tensor->is_surveyed) {
            continue;
        }
        tensor->is_surveyed = true;
        tflite_state *state = add_state(scope->module, tensor->name);
        if (state) {
            state->like = tensor;
            state->owner = scope;
            use(scope, state);
        }
    }
}

static void let_escape(tflite_tensor *const *tensors, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        if (tensors[i] && tensors[i]->handle) {
            tensors[i]->handle->escapes = tensors[i]->handle->is_shared = true;
        }
    }
}

/* Gives whether the operator may touch a resource variable. */
static bool survey_operator(tflite_op *op, bool is_first) {
    tflite_tensor *value = accessed_value(op);
    let_escape(op->in + takes_handle(op), op->in_count - takes_handle(op));
    follow_handles(op);
    survey_tensors(op->scope, op->in, op->in_count);
    survey_tensors(op->scope, op->out, op->out_count);
    if (value) {
        use(op->scope, op->state);
        if (op->state && !op->state->like) {
            op->state->like = value;
        }
    } else if (is(op, "CALL_ONCE")) {
        survey_call_once(op, is_first);
        return op->state != NULL;
    } else if (is(op, "IF") || is(op, "WHILE")) {
        survey_call(op, 0, 1);
    } else if (is(op, "STABLEHLO_CASE")) {
        if (op->branches.count == 0) {
            tflite_fail(op, "it has no branch");
        }
        survey_call(op, 0, op->branches.count - 1);
    } else if (is(op, "STABLEHLO_COMPOSITE")) {
        survey_call(op, 1, 1);
    } else {
        return false;
    }
    return true;
}

static void survey_scope(tflite_scope *scope) {
    ge_graph *graph = scope->module->model.file.graph;
    /* The caller sets a variable that is an input, so it keeps nothing. */
    for (int32_t i = 0; i < scope->in.count; i++) {
        scope->in.tensors[i]->is_surveyed = true;
    }
    bool is_first = scope->is_main;
    for (int32_t i = 0; i < scope->op_count && ge_graph_status(graph) == GE_OK; i++) {
        is_first &= !survey_operator(&scope->ops[i], is_first);
    }
    survey_tensors(scope, scope->out.tensors, scope->out.count);
    let_escape(scope->out.tensors, scope->out.count);
}

/* A variable that is reached only through arguments has the type of the accesses to arguments. */
static void type_escaped_variables(tflite_module *module) {
    tflite_tensor *like = NULL;
    bool types_differ = false;
    for (const tflite_scope *scope = module->main; scope; scope = scope->next) {
        for (int32_t i = 0; i < scope->op_count; i++) {
            tflite_tensor *value = scope->ops[i].state ? NULL : accessed_value(&scope->ops[i]);
            like = like ? like : value;
            types_differ |= value && value->known.type != like->known.type;
        }
    }
    for (tflite_state *state = module->states; state; state = state->next) {
        if (state->escapes && !state->like && !state->keys) {
            state->like = like;
            if (types_differ) {
                ge_graph_note_missing(module->model.file.graph,
                                      "resource variables whose type only a run tells");
            }
        }
    }
}

static bool is_taken(const tflite_module *module, const tflite_state *state) {
    const tflite_state *other = module->states;
    while (other != state && strcmp(other->name, state->name) != 0) {
        other = other->next;
    }
    return other != state;
}

static void name_state(tflite_module *module, tflite_state *state) {
    ge_graph *graph = module->model.file.graph;
    state->name = *state->name ? state->name : "variable";
    if (state->container && *state->container) {
        state->name = ge_graph_format(graph, "%s/%s", state->container, state->name);
    }
    while (is_taken(module, state) && ge_graph_status(graph) == GE_OK) {
        state->name = ge_graph_format(graph, "%s_%d", state->name, state->number);
    }
}

static void complete_state(tflite_module *module, tflite_state *state) {
    ge_graph *graph = module->model.file.graph;
    name_state(module, state);
    state->is_shared &= state->like != NULL;
    if (!state->like) {
        return;
    }
    state->slot = state->is_shared ? module->shared_count++ : -1;
    if (state->constant) {
        tflite_tensor copy = *state->constant; /* its own subgraph may be lowered too */
        state->first = tflite_value(graph, &copy);
        return;
    }
    state->first = tflite_reset_value(graph, state->like);
    if (state->container) {
        state->is_assigned =
            add_flag(module, ge_graph_format(graph, "%s.is_assigned", state->name));
        if (state->is_assigned) {
            state->is_assigned->is_shared = state->is_shared;
        }
    }
}

ge_status tflite_survey_state(tflite_module *module) {
    ge_graph *graph = module->model.file.graph;
    for (tflite_scope *scope = module->main; scope; scope = scope->next) {
        survey_scope(scope);
        GE_TRY(ge_graph_status(graph));
    }
    type_escaped_variables(module);
    for (tflite_state *state = module->states; state; state = state->next) {
        complete_state(module, state);
    }
    return ge_graph_status(graph);
}
