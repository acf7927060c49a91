/* Compiles subgraphs for their callers. Graphs that call each other start from what the first call
 * passes, and are compiled again with wider facts until those hold for every call. */
#include "specialization.h"

/* Past these numbers of specialisations of a graph, or of passes over one, facts are given up. */
enum { MOST_BY_CONSTANTS = 64, MOST_BY_SHAPES = 256, MOST_BY_LITERALS = 4096, MOST_PASSES = 32 };

bool ge_widen_shape(ge_tensor *known, const ge_tensor *other) {
    bool has_changed = known->rank >= 0 && known->rank != other->rank;
    known->rank = has_changed ? GE_UNKNOWN : known->rank;
    for (int32_t i = 0; i < known->rank; i++) {
        if (known->shape[i] != GE_UNKNOWN &&
            (known->shape[i] < 0 || known->shape[i] != other->shape[i])) {
            known->shape[i] = GE_UNKNOWN;
            has_changed = true;
        }
    }
    return has_changed;
}

ge_status ge_check_state_type(const ge_graph *source, int32_t input, ge_type next) {
    const ge_graph_port *state = &source->inputs.items[input];
    if (input < source->inputs.count - source->state_count || state->port.tensor.type == next) {
        return GE_OK;
    }
    return GE_FAIL_AT(&source->module->error, GE_INVALID, &state->location,
                      "state '%s' is %s, but its next value is %s; give both one type",
                      state->port.name, ge_type_text(state->port.tensor.type).text,
                      ge_type_text(next).text);
}

static ge_status make_stale(ge_compiler *compiler, ge_specialization *specialization) {
    if (!specialization->is_stale &&
        !GE_PUSH(&compiler->arena, &specialization->group->stale, specialization)) {
        return ge_module_fail_memory(compiler->module);
    }
    specialization->is_stale = true;
    return GE_OK;
}

static ge_fact *keep_facts(ge_compiler *compiler, const ge_fact *facts, int32_t count) {
    ge_fact *copy = ge_arena_copy(&compiler->arena, facts, count, sizeof *facts);
    for (int32_t i = 0; copy && i < count; i++) {
        if (copy[i].constant) {
            copy[i].constant->references++;
        }
    }
    return copy;
}

static ge_specialization *add_specialization(ge_compiler *compiler, ge_call_group *group,
                                             ge_graph *source, const ge_fact *facts) {
    ge_arena *arena = &compiler->arena;
    if (compiler->specializations.count == GE_MAX_GRAPHS) {
        ge_module_fail(compiler->module, GE_LIMIT,
                       "the subgraphs need more specialisations than the limit of %d",
                       GE_MAX_GRAPHS);
        return NULL;
    }
    ge_specialization *self = ge_arena_allocate(arena, 1, sizeof *self);
    if (self && GE_PUSH(arena, &compiler->specializations, self)) {
        *self = (ge_specialization){.source = source,
                                    .group = group,
                                    .arguments = keep_facts(compiler, facts, source->inputs.count),
                                    .argument_count = source->inputs.count};
        if (self->arguments && GE_PUSH(arena, &group->members, self) &&
            GE_PUSH(arena, &compiler->sources[source->index].specializations, self) &&
            make_stale(compiler, self) == GE_OK) {
            return self;
        }
    }
    ge_module_fail_memory(compiler->module);
    return NULL;
}

static ge_status copy_source(ge_compiler *compiler, ge_specialization *self, ge_value **map) {
    const ge_graph *source = self->source;
    ge_graph *graph = self->graph;
    for (int32_t i = 0; i < source->inputs.count; i++) {
        const ge_graph_port *input = &source->inputs.items[i];
        ge_value *value = ge_ir_add_input(graph, &input->port, input->default_value);
        GE_TRY(compiler->module->error.status);
        value->tensor.rank = GE_UNKNOWN;
        ge_refine_value(value, &self->arguments[i].tensor);
        ge_constant *constant = self->arguments[i].constant;
        value = constant ? ge_ir_add_constant(graph, value->name, constant) : value;
        bool is_real =
            source->index > 0 && ge_input_takes_reals(source, i, self->arguments[i].tensor.type);
        map[input->value->index] = is_real ? ge_quantize_input(input, value) : value;
    }
    return ge_copy_body(graph, source, map);
}

ge_status ge_specialization_copy(ge_compiler *compiler, ge_specialization *self) {
    ge_module *module = compiler->module;
    const ge_graph *source = self->source;
    module->location = source->location;
    compiler->copied_nodes += source->nodes.count + source->inputs.count + 1;
    if (compiler->copied_nodes > GE_MAX_COPIED_NODES) {
        return ge_module_fail(module, GE_LIMIT,
                              "specialising the subgraphs takes more nodes than the limit of %d",
                              GE_MAX_COPIED_NODES);
    }
    ge_graph_destroy(self->graph);
    self->graph = ge_graph_create(module, source->name);
    ge_arena_reset(&compiler->operands);
    ge_value **map = ge_arena_allocate(&compiler->operands, source->values.count, sizeof *map);
    if (!self->graph || !map) {
        return ge_module_fail_memory(module);
    }
    self->graph->binds_dimension_names = source->binds_dimension_names;
    self->graph->state_count = source->index == 0 ? source->state_count : 0;
    return copy_source(compiler, self, map);
}

static ge_status tell_callers(ge_compiler *compiler, const ge_specialization *self) {
    for (int32_t i = 0; i < self->callers.count; i++) {
        GE_TRY(make_stale(compiler, self->callers.items[i]));
    }
    return GE_OK;
}

/* The type of an empty list, or of a literal that a loop starts from, was only a guess. */
static bool may_change_type(const ge_specialization *self, int32_t result) {
    bool has_literal = false;
    for (int32_t i = 0; i < self->argument_count; i++) {
        has_literal |= ge_constant_is_literal(self->arguments[i].constant);
    }
    return ge_tensor_count(&self->results[result]) == 0 ||
           (has_literal && self->passes < MOST_PASSES);
}

static ge_status keep_results(ge_compiler *compiler, ge_specialization *self) {
    const ge_graph *graph = self->graph;
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        if (!ge_value_is_typed(graph->outputs.items[i].value)) {
            return GE_OK;
        }
    }
    for (int32_t i = self->source->state_count; i > 0; i--) {
        GE_TRY(
            ge_check_state_type(self->source, self->argument_count - i,
                                graph->outputs.items[graph->outputs.count - i].value->tensor.type));
    }
    bool is_first = !self->results;
    if (is_first) {
        self->results =
            ge_arena_allocate(&compiler->arena, graph->outputs.count, sizeof(ge_tensor));
    }
    if (!self->results) {
        return ge_module_fail_memory(compiler->module);
    }
    bool has_changed = is_first;
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        const ge_tensor *result = &graph->outputs.items[i].value->tensor;
        self->has_literal |=
            ge_constant_is_literal(graph->outputs.items[i].value->constant) &&
            compiler->sources[self->source->index].specializations.count < MOST_BY_LITERALS;
        if (is_first) {
            self->results[i] = *result;
        } else if (self->results[i].type != result->type && may_change_type(self, i)) {
            self->results[i].type = result->type;
            has_changed = true;
        } else if (self->results[i].type != result->type) {
            return GE_FAIL_AT(&compiler->module->error, GE_INVALID, &self->source->location,
                              "output %d of graph '%s' is %s in one call and %s in another", i + 1,
                              graph->name, ge_type_text(self->results[i].type).text,
                              ge_type_text(result->type).text);
        }
        has_changed = ge_widen_shape(&self->results[i], result) || has_changed;
    }
    return has_changed ? tell_callers(compiler, self) : GE_OK;
}

static ge_status compile_member(ge_compiler *compiler, ge_specialization *self) {
    self->is_stale = false;
    self->awaited = NULL;
    self->passes++;
    GE_TRY(ge_specialization_copy(compiler, self));
    ge_rewrite_driver driver = {compiler, self->graph, GE_STAGE_SIMPLIFY, .specialization = self};
    ge_status status = ge_rewrite_graph(&driver);
    if (status == GE_OK && self->gives_reals && ge_dequantize_outputs(self->source, self->graph)) {
        status = ge_rewrite_graph(&driver);
    }
    if (status != GE_OK || compiler->module->error.status != GE_OK) {
        self->awaited = NULL;
        return ge_defer_failure(compiler, self->graph);
    }
    return keep_results(compiler, self);
}

/* A graph that never returns still needs types for its results. It gets those of its arguments. */
static ge_status guess_results(ge_compiler *compiler, ge_specialization *self) {
    int32_t count = self->source->outputs.count;
    self->results = ge_arena_allocate(&compiler->arena, count, sizeof(ge_tensor));
    if (!self->results) {
        return ge_module_fail_memory(compiler->module);
    }
    for (int32_t i = 0; i < count; i++) {
        int32_t like = i < count - self->source->state_count ? i : self->argument_count - count + i;
        ge_type type = like < self->argument_count ? self->arguments[like].tensor.type : GE_FLOAT32;
        self->results[i] = (ge_tensor){.type = type, .rank = GE_UNKNOWN};
    }
    return tell_callers(compiler, self);
}

static ge_status compile_group(ge_compiler *compiler, ge_call_group *group) {
    while (group->stale.count > 0) {
        GE_TRY(compile_member(compiler, group->stale.items[--group->stale.count]));
        for (int32_t i = 0; group->stale.count == 0 && i < group->members.count; i++) {
            ge_specialization *awaited = group->members.items[i]->awaited;
            if (awaited && !awaited->results) {
                GE_TRY(guess_results(compiler, awaited));
            }
        }
    }
    return GE_OK;
}

static bool same_types(const ge_fact *a, const ge_fact *b, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        if (a[i].tensor.type != b[i].tensor.type) {
            return false;
        }
    }
    return true;
}

static bool same_facts(const ge_fact *a, const ge_fact *b, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        if (!ge_tensor_same_shape(&a[i].tensor, &b[i].tensor) ||
            !ge_constant_equals(a[i].constant, b[i].constant)) {
            return false;
        }
    }
    return true;
}

/* Literals go last, since types may depend on them. */
static void generalize(ge_fact *facts, int32_t count, bool shapes_too, bool literals_too) {
    for (int32_t i = 0; i < count; i++) {
        bool stays = !literals_too && ge_constant_is_literal(facts[i].constant);
        facts[i].constant = stays ? facts[i].constant : NULL;
        facts[i].tensor.rank = shapes_too ? GE_UNKNOWN : facts[i].tensor.rank;
    }
}

static ge_status widen_arguments(ge_compiler *compiler, ge_specialization *self, ge_fact *facts) {
    if (self->passes > MOST_PASSES + self->callers.count) {
        generalize(facts, self->argument_count, true, true);
    }
    bool has_changed = false;
    for (int32_t i = 0; i < self->argument_count; i++) {
        ge_fact *known = &self->arguments[i];
        if (known->constant && !ge_constant_equals(known->constant, facts[i].constant)) {
            ge_constant_release(compiler->module, known->constant);
            known->constant = NULL;
            has_changed = true;
        }
        has_changed = ge_widen_shape(&known->tensor, &facts[i].tensor) || has_changed;
    }
    return has_changed ? make_stale(compiler, self) : GE_OK;
}

static ge_status join_group(ge_compiler *compiler, ge_specialization *caller, ge_graph *source,
                            ge_fact *facts, bool gives_reals, ge_specialization **found) {
    const ge_graph_info *record = &compiler->sources[source->index];
    ge_specialization *self = NULL;
    for (int32_t i = record->specializations.count; !self && i-- > 0;) {
        ge_specialization *other = record->specializations.items[i];
        if (other->group == caller->group && other->gives_reals == gives_reals &&
            same_types(other->arguments, facts, other->argument_count)) {
            self = other;
        }
    }
    *found = self = self ? self : add_specialization(compiler, caller->group, source, facts);
    if (!self) {
        return compiler->module->error.status;
    }
    self->gives_reals = gives_reals;
    bool is_listed = false;
    for (int32_t i = 0; i < self->callers.count; i++) {
        is_listed = is_listed || self->callers.items[i] == caller;
    }
    if (!is_listed && !GE_PUSH(&compiler->arena, &self->callers, caller)) {
        return ge_module_fail_memory(compiler->module);
    }
    return widen_arguments(compiler, self, facts);
}

ge_specialization *ge_specialization_create(ge_compiler *compiler, ge_graph *source,
                                            const ge_fact *facts) {
    ge_call_group *group = ge_arena_allocate(&compiler->arena, 1, sizeof *group);
    ge_specialization *self = group ? add_specialization(compiler, group, source, facts) : NULL;
    if (self) {
        group->component = compiler->sources[source->index].component;
        self->key = keep_facts(compiler, facts, self->argument_count);
    }
    if (!self || !self->key) {
        ge_module_fail_memory(compiler->module);
        return NULL;
    }
    return self;
}

ge_status ge_specialization_find(ge_compiler *compiler, ge_specialization *caller, ge_graph *source,
                                 ge_fact *facts, bool gives_reals,
                                 ge_specialization **specialization) {
    const ge_graph_info *record = &compiler->sources[source->index];
    if (record->component == caller->group->component) {
        return join_group(compiler, caller, source, facts, gives_reals, specialization);
    }
    if (record->specializations.count >= MOST_BY_CONSTANTS) {
        generalize(facts, source->inputs.count, record->specializations.count >= MOST_BY_SHAPES,
                   record->specializations.count >= MOST_BY_LITERALS);
    }
    for (int32_t i = record->specializations.count; i-- > 0;) {
        const ge_specialization *other = *specialization = record->specializations.items[i];
        if (other->key && other->gives_reals == gives_reals && !other->has_literal &&
            same_facts(other->key, facts, source->inputs.count)) {
            return GE_OK;
        }
    }
    if (compiler->nesting == GE_MAX_GRAPH_NESTING) {
        return GE_FAIL_AT(&compiler->module->error, GE_LIMIT, &source->location,
                          "graph '%s' is nested deeper than the limit of %d", source->name,
                          GE_MAX_GRAPH_NESTING);
    }
    *specialization = ge_specialization_create(compiler, source, facts);
    if (!*specialization) {
        return compiler->module->error.status;
    }
    (*specialization)->gives_reals = gives_reals;
    compiler->nesting++;
    ge_status status = compile_group(compiler, (*specialization)->group);
    compiler->nesting--;
    return status;
}

void ge_release_specializations(ge_compiler *compiler) {
    while (compiler->specializations.count > 0) {
        ge_specialization *self =
            compiler->specializations.items[--compiler->specializations.count];
        for (int32_t i = 0; self->arguments && i < self->argument_count; i++) {
            ge_constant_release(compiler->module, self->arguments[i].constant);
            ge_constant_release(compiler->module, self->key ? self->key[i].constant : NULL);
        }
        if (!self->is_taken) {
            ge_graph_destroy(self->graph);
        }
    }
}
