/* Types the main graph. Its states start with the shapes of their first values, and it is compiled
 * again with wider ones until they hold for every run. */
#include "specialization.h"

/* A new shape can take a pass to go from each state to the next. Past this, all are unknown. */
enum { MOST_PASSES = 8 };

/* A session checks that dimensions of one name are equal, so they can share a symbol. */
static ge_status share_named_dimensions(ge_compiler *compiler, const ge_graph *graph) {
    ge_map symbols = {0};
    for (int32_t i = 0; graph->binds_dimension_names && i < graph->inputs.count; i++) {
        const ge_graph_port *input = &graph->inputs.items[i];
        for (int32_t axis = 0; axis < input->port.tensor.rank; axis++) {
            const char *name = input->port.dimension_names[axis];
            int64_t *size = &input->value->tensor.shape[axis];
            if (!name || *size >= 0) {
                continue;
            }
            const int64_t *first = ge_map_get(&symbols, name);
            if (first) {
                *size = *first;
            } else if (!ge_map_put(&symbols, &compiler->arena, name, size)) {
                return ge_module_fail_memory(compiler->module);
            }
        }
    }
    return GE_OK;
}

static ge_fact first_fact(const ge_compiler *compiler, const ge_graph *graph, int32_t index) {
    const ge_graph_port *input = &graph->inputs.items[index];
    if (index < graph->inputs.count - graph->state_count) {
        return (ge_fact){input->port.tensor,
                         compiler->options->freeze_defaults ? input->default_value : NULL};
    }
    ge_fact fact = {.tensor = input->default_value->tensor};
    fact.tensor.data = NULL;
    for (int32_t axis = 0; axis < fact.tensor.rank; axis++) { /* an empty state is there to grow */
        fact.tensor.shape[axis] = fact.tensor.shape[axis] ? fact.tensor.shape[axis] : GE_UNKNOWN;
    }
    return fact;
}

static ge_status widen_states(ge_specialization *self, bool *has_changed) {
    const ge_graph *graph = self->graph;
    for (int32_t i = graph->state_count; i > 0; i--) {
        const ge_tensor *next = &graph->outputs.items[graph->outputs.count - i].value->tensor;
        ge_tensor *known = &self->arguments[graph->inputs.count - i].tensor;
        GE_TRY(ge_check_state_type(self->source, graph->inputs.count - i, next->type));
        *has_changed |= ge_widen_shape(known, next);
    }
    bool gives_up = *has_changed && ++self->passes > MOST_PASSES;
    for (int32_t i = graph->state_count; gives_up && i > 0; i--) {
        self->arguments[graph->inputs.count - i].tensor.rank = GE_UNKNOWN;
    }
    return GE_OK;
}

/* Weights can then be freed as soon as they have been folded. */
static void drop_source(const ge_compiler *compiler, ge_specialization *self) {
    if (!compiler->options->keep_source) {
        ge_graph_destroy(self->source);
        compiler->module->graphs.items[0] = self->source = NULL;
    }
}

ge_status ge_specialize_main(ge_compiler *compiler) {
    ge_module *module = compiler->module;
    ge_graph *source = module->graphs.items[0];
    ge_fact *facts = ge_arena_allocate(&compiler->arena, source->inputs.count, sizeof *facts);
    if (!facts) {
        return ge_module_fail_memory(module);
    }
    for (int32_t i = 0; i < source->inputs.count; i++) {
        facts[i] = first_fact(compiler, source, i);
    }
    ge_specialization *self = ge_specialization_create(compiler, source, facts);
    if (!self) {
        return module->error.status;
    }
    for (bool has_changed = true; has_changed;) {
        has_changed = false;
        compiler->inlined_nodes = 0;
        GE_TRY(ge_specialization_copy(compiler, self));
        GE_TRY(share_named_dimensions(compiler, self->graph));
        if (self->graph->state_count == 0) {
            drop_source(compiler, self);
        }
        ge_rewrite_driver driver = {compiler, self->graph, GE_STAGE_SIMPLIFY,
                                    .specialization = self};
        GE_TRY(ge_rewrite_graph(&driver));
        GE_TRY(widen_states(self, &has_changed));
    }
    return ge_link_calls(compiler, self);
}
