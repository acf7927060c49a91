/* Lowers state to inputs and outputs, which each call passes on, up to the main graph.
 *
 * Graphs that call each other are a loop, and share one list of states. It has their own, and a
 * copy of a callee's list for each of their calls that leaves the loop. Each of them takes that
 * whole list after its inputs, and gives it back after its outputs. */
#include "compile.h"

/* The new inputs of all graphs together. */
#define MOST_INPUTS (20 * GE_MAX_STATES)

typedef struct listed_state {
    ge_graph_port declared;
    const char *name;      /* "call/name" */
    const char *long_name; /* "call/graph/name", in case two have one name */
} listed_state;

typedef GE_LIST(listed_state) state_list;

typedef struct span {
    int32_t first, count;
} span;

/* Where a call's copy of a component's states starts, in the list of its own graph. */
typedef struct copy {
    const ge_node *call;
    int32_t first;
} copy;

typedef struct lowering {
    ge_module *module;
    ge_arena *arena;
    const ge_graph_info *sources;
    state_list *lists; /* by component */
    int32_t *starts;   /* by graph: where its states are in its component's list */
    copy *copies;      /* by component: the latest */
    span **spans;      /* by graph: for each branch of each call, the states that it takes */
    int64_t inputs;
} lowering;

static state_list *list_of(const lowering *self, const ge_graph *graph) {
    return &self->lists[self->sources[graph->index].component];
}

static void *allocate(lowering *self, size_t count, size_t item_size) {
    void *memory = ge_arena_allocate(self->arena, count, item_size);
    if (!memory) {
        ge_module_fail_memory(self->module);
    }
    return memory;
}

static ge_status add_work(lowering *self, const ge_graph *graph, int32_t inputs) {
    self->inputs += inputs;
    return self->inputs <= MOST_INPUTS
               ? GE_OK
               : GE_FAIL_AT(&self->module->error, GE_LIMIT, &graph->location,
                            "states are passed to subgraphs more often than the limit of %d",
                            MOST_INPUTS);
}

static const char *join(lowering *self, const char *prefix, const char *name) {
    return prefix ? ge_arena_format(self->arena, "%.200s/%.800s", prefix, name) : name;
}

static ge_status add_to_list(lowering *self, state_list *list, listed_state state) {
    if (list->count == GE_MAX_STATES) {
        return GE_FAIL_AT(&self->module->error, GE_LIMIT, &state.declared.location,
                          "with a copy for each call, there are more states than the limit of %d",
                          GE_MAX_STATES);
    }
    return state.name && state.long_name && GE_PUSH(self->arena, list, state)
               ? GE_OK
               : ge_module_fail_memory(self->module);
}

static ge_status fail_under_map(const ge_node *map, const state_list *list) {
    return ge_node_fail(map, GE_INVALID,
                        "state '%s' cannot be under a Map, whose rows run in no order; pass it as "
                        "an operand, or use While",
                        list->items[0].name);
}

/* Branches to one component share a copy. One that stays in the loop gets a count of -1. */
static ge_status list_call(lowering *self, const ge_node *call, span *spans) {
    state_list *list = list_of(self, call->graph);
    const char *prefix = call->graph->is_loop ? NULL : ge_node_label(call);
    const ge_branch *branches = call->dispatch->branches.items;
    for (int32_t i = 0; i < call->dispatch->branches.count; i++) {
        const state_list *inner = list_of(self, branches[i].source);
        if (call->dispatch->over > 0 && inner != list && inner->count > 0) {
            return fail_under_map(call, inner);
        }
        copy *latest = &self->copies[inner - self->lists];
        bool is_new = latest->call != call;
        *latest = is_new ? (copy){call, list->count} : *latest;
        spans[i] = inner == list ? (span){0, -1} : (span){latest->first, inner->count};
        for (int32_t k = 0; is_new && k < spans[i].count; k++) {
            const listed_state *state = &inner->items[k];
            GE_TRY(add_to_list(self, list,
                               (listed_state){state->declared, join(self, prefix, state->name),
                                              join(self, prefix, state->long_name)}));
        }
    }
    return GE_OK;
}

static int32_t count_branches(const ge_node *node) {
    return node->dispatch ? node->dispatch->branches.count : 0;
}

static ge_status list_graph(lowering *self, const ge_graph *graph) {
    state_list *list = list_of(self, graph);
    self->starts[graph->index] = list->count;
    for (int32_t i = 0; i < graph->states.count; i++) {
        const ge_graph_port *state = &graph->states.items[i].current;
        const char *name = state->port.name;
        GE_TRY(add_to_list(
            self, list,
            (listed_state){*state, name, join(self, graph->index ? graph->name : NULL, name)}));
    }
    size_t branches = 0;
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        branches += (size_t)count_branches(graph->nodes.items[i]);
    }
    span *spans = self->spans[graph->index] = allocate(self, branches, sizeof *spans);
    for (int32_t i = 0; spans && i < graph->nodes.count; i++) {
        const ge_node *node = graph->nodes.items[i];
        GE_TRY(node->dispatch ? list_call(self, node, spans) : GE_OK);
        spans += count_branches(node);
    }
    GE_TRY(self->module->error.status);
    return add_work(self, graph, list->count - self->starts[graph->index]);
}

/* Appends the call's inputs from `first` on to a branch's arguments. */
static ge_status add_arguments(ge_graph *graph, ge_branch *branch, span inputs) {
    int32_t *arguments =
        ge_arena_allocate(&graph->arena, branch->argument_count + inputs.count, sizeof *arguments);
    if (!arguments) {
        return ge_module_fail_memory(graph->module);
    }
    for (int32_t i = 0; i < branch->argument_count; i++) {
        arguments[i] = branch->arguments[i];
    }
    for (int32_t i = 0; i < inputs.count; i++) {
        arguments[branch->argument_count++] = inputs.first + i;
    }
    branch->arguments = arguments;
    return GE_OK;
}

/* A call like `model`, on `inputs` and then `states`, whose results replace those. */
static ge_node *add_call(ge_graph *graph, const ge_node *model, ge_value *const *inputs,
                         int32_t input_count, ge_value **states, int32_t state_count) {
    ge_node *call = ge_ir_add_like(graph, model, NULL, input_count + state_count, NULL,
                                   model->output_count + state_count);
    for (int32_t i = 0; call && i < call->input_count; i++) {
        ge_ir_set_input(call, i, i < input_count ? inputs[i] : states[i - input_count]);
    }
    for (int32_t i = 0; call && i < call->output_count; i++) {
        bool is_kept = i < model->output_count && graph == model->graph;
        ge_value *result = is_kept ? model->outputs[i] : ge_ir_add_value(graph, NULL);
        if (!result) {
            return NULL;
        }
        result->producer = call;
        call->outputs[i] = result;
        if (i >= model->output_count) {
            states[i - model->output_count] = result;
        }
    }
    return call;
}

/* Makes a wrapper call the graph that it wraps, with `values` and the states in `own`. */
static ge_status call_wrapped(ge_graph *wrapper, const ge_node *call, const ge_branch *branch,
                              ge_value **values, span own) {
    ge_node *inner = add_call(wrapper, call, values, branch->argument_count,
                              values + branch->argument_count + own.first, own.count);
    ge_dispatch *dispatch = ge_arena_allocate(&wrapper->arena, 1, sizeof *dispatch);
    if (!inner || !dispatch ||
        !GE_PUSH(&wrapper->arena, &dispatch->branches, (ge_branch){.source = branch->source})) {
        return ge_module_fail_memory(wrapper->module);
    }
    inner->name = ge_node_label(call); /* its own results have no names to go by */
    inner->dispatch = dispatch;
    for (int32_t i = 0; i < call->output_count; i++) {
        ge_ir_add_output(wrapper, inner->outputs[i], NULL);
    }
    return add_arguments(wrapper, dispatch->branches.items, (span){0, inner->input_count});
}

static ge_value *add_state_input(ge_graph *graph, const listed_state *state) {
    ge_port port = state->declared.port;
    port.name = state->name;
    graph->module->location = state->declared.location;
    return ge_ir_add_input(graph, &port, NULL);
}

/* Gives a branch a callee that takes the states in `all`, and passes `own` to the old one. */
static ge_status wrap(lowering *self, const ge_node *call, ge_branch *branch, span own, span all) {
    const ge_graph *callee = branch->source;
    int32_t count = all.count;
    int32_t argument_count = branch->argument_count;
    GE_TRY(add_work(self, callee, argument_count + count));
    /* A loop's way out is copied, so that an empty list that it returns can still take a type. */
    bool is_copy = callee->nodes.count == 0 && own.count == 0;
    ge_graph *wrapper = ge_ir_add_graph(self->module, callee->name);
    ge_value **values = allocate(self, argument_count + count, sizeof *values);
    ge_value **map = allocate(self, is_copy ? callee->values.count : 0, sizeof *map);
    if (!wrapper || !values || !map) {
        return self->module->error.status;
    }
    for (int32_t i = 0; i < argument_count; i++) {
        const ge_graph_port *input = is_copy ? &callee->inputs.items[i] : NULL;
        values[i] = ge_ir_add_input(
            wrapper, input ? &input->port : &(ge_port){.tensor.rank = GE_UNKNOWN}, NULL);
        if (input) {
            map[input->value->index] = values[i];
        }
    }
    for (int32_t i = 0; i < count; i++) {
        values[argument_count + i] =
            add_state_input(wrapper, &list_of(self, call->graph)->items[all.first + i]);
    }
    wrapper->state_count = count;
    self->module->location = call->location;
    GE_TRY(is_copy ? ge_copy_body(wrapper, callee, map)
                   : call_wrapped(wrapper, call, branch, values, own));
    for (int32_t i = 0; i < count; i++) {
        ge_ir_add_output(wrapper, values[argument_count + i], NULL);
    }
    branch->source = wrapper;
    return self->module->error.status;
}

/* Passes the states in `all` through a call, and leaves their new values in `states`. */
static ge_status thread_call(lowering *self, ge_node *call, const span *spans, span all,
                             ge_value **states) {
    ge_graph *graph = call->graph;
    self->module->location = call->location;
    for (int32_t i = 0; i < count_branches(call); i++) {
        ge_branch *branch = &call->dispatch->branches.items[i];
        if (spans[i].count >= 0 && spans[i].count < all.count) {
            span own = {spans[i].count ? spans[i].first - all.first : 0, spans[i].count};
            GE_TRY(wrap(self, call, branch, own, all));
        } else if (i > 0) { /* the first was counted with the graph */
            GE_TRY(add_work(self, graph, all.count));
        }
        GE_TRY(add_arguments(graph, branch, (span){call->input_count, all.count}));
    }
    ge_node *longer =
        add_call(graph, call, call->inputs, call->input_count, states + all.first, all.count);
    if (longer) {
        longer->dispatch = call->dispatch;
        ge_ir_remove_node(call);
        graph->nodes.items[call->index] = longer; /* so that the order stays as it was written */
        graph->nodes.count--;
    }
    return self->module->error.status;
}

static bool is_tail_call(const ge_node *call) {
    const ge_graph *graph = call->graph;
    bool is_tail = call->output_count == graph->outputs.count;
    for (int32_t i = 0; is_tail && i < call->output_count; i++) {
        const ge_value *result = call->outputs[i];
        is_tail = result == graph->outputs.items[i].value && result->uses.count == 0 &&
                  result->output_uses == 1;
    }
    return is_tail;
}

/* The call that goes on with the loop comes last, to pass on what all the others have changed. */
static ge_status thread_calls(lowering *self, ge_graph *graph, ge_value **states) {
    const state_list *list = list_of(self, graph);
    ge_node *tail_call = NULL;
    const span *tail_spans = NULL;
    const span *spans = self->spans[graph->index];
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        ge_node *node = graph->nodes.items[i];
        bool recurses = false;
        span all = {0};
        for (int32_t k = 0; k < count_branches(node); k++) {
            recurses |= spans[k].count < 0;
            all.first = all.count > 0 ? all.first : spans[k].first;
            if (spans[k].count > 0) {
                all.count = (int32_t)ge_max(all.count, spans[k].first + spans[k].count - all.first);
            }
        }
        if (recurses && node->dispatch->over > 0) {
            return fail_under_map(node, list);
        }
        if (recurses && (tail_call || !is_tail_call(node))) {
            return ge_node_fail(node, GE_INVALID,
                                "state '%s' cannot be under a recursion that is not a tail call, "
                                "for it would need a copy at each depth; pass it as an argument",
                                list->items[0].name);
        }
        if (recurses) {
            tail_call = node;
            tail_spans = spans;
        } else if (all.count > 0) {
            GE_TRY(thread_call(self, node, spans, all, states));
        }
        spans += count_branches(node);
    }
    return tail_call ? thread_call(self, tail_call, tail_spans, (span){0, list->count}, states)
                     : GE_OK;
}

/* Makes an input of each listed state, and puts its next value, for now, in `states`. */
static ge_status add_inputs(lowering *self, ge_graph *graph, ge_value **states) {
    const state_list *list = list_of(self, graph);
    for (int32_t i = 0; i < list->count; i++) {
        int32_t own = i - self->starts[graph->index];
        if (own >= 0 && own < graph->states.count) {
            states[i] = graph->states.items[own].next.value;
            ge_graph_port input = list->items[i].declared;
            input.default_value = NULL;
            if (!GE_PUSH(&graph->arena, &graph->inputs, input)) {
                return ge_module_fail_memory(self->module);
            }
        } else {
            states[i] = add_state_input(graph, &list->items[i]);
        }
    }
    return self->module->error.status;
}

static ge_status thread_graph(lowering *self, ge_graph *graph) {
    int32_t count = list_of(self, graph)->count;
    ge_value **states = allocate(self, count, sizeof *states);
    if (!states || count == 0) {
        return self->module->error.status;
    }
    GE_TRY(self->sources[graph->index].is_recursive ? add_work(self, graph, count) : GE_OK);
    GE_TRY(add_inputs(self, graph, states));
    GE_TRY(thread_calls(self, graph, states));
    for (int32_t i = 0; i < count; i++) {
        ge_ir_add_output(graph, states[i], NULL);
    }
    for (int32_t i = 0; i < graph->states.count; i++) {
        graph->states.items[i].next.value->output_uses--;
    }
    graph->state_count = count;
    graph->unused.count = 0;
    return ge_graph_sort(graph);
}

/* Gives the main graph's new inputs their first values, and names that differ. */
static ge_status finish_main(lowering *self, ge_graph *graph) {
    const state_list *list = list_of(self, graph);
    ge_map holders = {0}; /* the state that has a name, or `self` if several do */
    ge_map taken = {0};
    bool has_memory = true;
    for (int32_t i = 0; has_memory && i < list->count; i++) {
        const char *name = list->items[i].name;
        has_memory = ge_map_put(&holders, self->arena, name,
                                ge_map_get(&holders, name) ? (void *)self : &list->items[i]);
    }
    for (int32_t i = 0; has_memory && i < list->count; i++) {
        const listed_state *state = &list->items[i];
        const char *name =
            ge_map_get(&holders, state->name) == state ? state->name : state->long_name;
        while (name && ge_map_get(&taken, name)) {
            name = ge_arena_format(self->arena, "%s_%d", name, i);
        }
        has_memory = name && ge_map_put(&taken, self->arena, name, self);
        ge_graph_port *input = &graph->inputs.items[graph->inputs.count - list->count + i];
        input->port.name = ge_module_copy_string(self->module, name);
        graph->outputs.items[graph->outputs.count - list->count + i].port.name = input->port.name;
        input->default_value = state->declared.default_value;
        input->default_value->references++;
        has_memory = has_memory && ge_constant_align(self->module, input->default_value);
    }
    return has_memory ? self->module->error.status : ge_module_fail_memory(self->module);
}

ge_status ge_lower_state(ge_compiler *compiler) {
    ge_module *module = compiler->module;
    GE_TRY(ge_find_recursion(compiler));
    int32_t count = module->graphs.count;
    lowering self = {.module = module, .arena = &compiler->arena, .sources = compiler->sources};
    self.lists = allocate(&self, count, sizeof *self.lists);
    self.starts = allocate(&self, count, sizeof *self.starts);
    self.copies = allocate(&self, count, sizeof *self.copies);
    self.spans = allocate(&self, count, sizeof *self.spans);
    if (!self.lists || !self.starts || !self.copies || !self.spans) {
        return module->error.status;
    }
    for (int32_t i = 0; i < count; i++) {
        GE_TRY(list_graph(&self, module->graphs.items[compiler->callees_first[i]]));
    }
    for (int32_t i = 0; i < count; i++) {
        GE_TRY(thread_graph(&self, module->graphs.items[i]));
    }
    return finish_main(&self, module->graphs.items[0]);
}
