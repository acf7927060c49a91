/* Checks the structure of a module as it was read. Types and shapes are the compiler's to check. */
#include "node.h"

static const char *name_of(const ge_value *value) {
    return value->name ? value->name : "?";
}

static ge_status fail_undefined(const ge_value *value) {
    const ge_graph *graph = value->graph;
    ge_suggestion suggestion = {.word = name_of(value)};
    for (int32_t i = 0; i < graph->values.count; i++) {
        if (ge_value_is_defined(graph->values.items[i])) {
            ge_suggest(&suggestion, graph->values.items[i]->name);
        }
    }
    ge_error *error = &graph->module->error;
    ge_error_write(error, GE_INVALID, &value->location,
                   "undefined value '%s': no input, constant or node of graph '%s' gives it",
                   name_of(value), graph->name);
    ge_error_suggest(error, &suggestion);
    return GE_INVALID;
}

bool ge_value_is_partial(const ge_value *value) {
    ge_builtin builtin = value->producer ? value->producer->schema->builtin : GE_BUILTIN_NONE;
    return builtin == GE_BUILTIN_PARTIAL || builtin == GE_BUILTIN_SWITCH ||
           builtin == GE_BUILTIN_CASE;
}

static bool takes_partial(const ge_node *node, int32_t slot) {
    switch (node->schema->builtin) {
    case GE_BUILTIN_SWITCH:
    case GE_BUILTIN_CASE:
        return slot > 0;
    case GE_BUILTIN_CALL:
        return slot == 0 && !ge_ir_attribute(node, "graph");
    default:
        return false;
    }
}

static ge_status check_partials(const ge_node *node) {
    if (node->schema->builtin == GE_BUILTIN_IF) {
        return ge_node_fail(node, GE_INVALID, "an importer must add Partial, Switch and Call");
    }
    if (takes_partial(node, 0) && !node->inputs[0]) {
        return ge_node_fail(node, GE_INVALID, "needs a 'graph', or a partial as its first input");
    }
    for (int32_t i = 0; i < node->input_count; i++) {
        const ge_value *input = node->inputs[i];
        if (input && ge_value_is_partial(input) != takes_partial(node, i)) {
            return ge_node_fail(node, GE_INVALID, "input %d, '%s', %s", i + 1, name_of(input),
                                takes_partial(node, i)
                                    ? "is a tensor, where a Partial, Switch or Case is needed"
                                    : "is a partial, where a tensor is needed; Call it first");
        }
    }
    return GE_OK;
}

static ge_status check_result(const ge_graph_port *result, const char *role, const char *name) {
    return ge_value_is_partial(result->value)
               ? GE_FAIL_AT(&result->value->graph->module->error, GE_INVALID, &result->location,
                            "%s '%s' is a partial, where a tensor is needed; Call it first", role,
                            name)
               : GE_OK;
}

static ge_status verify_graph(ge_graph *graph) {
    for (int32_t i = 0; i < graph->values.count; i++) {
        const ge_value *value = graph->values.items[i];
        if (ge_value_is_used(value) && !ge_value_is_defined(value)) {
            return fail_undefined(value);
        }
    }
    GE_TRY(ge_graph_sort(graph));
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        GE_TRY(check_partials(graph->nodes.items[i]));
    }
    for (int32_t i = 0; i < graph->outputs.count; i++) {
        const ge_graph_port *output = &graph->outputs.items[i];
        GE_TRY(check_result(output, "output", output->port.name));
    }
    for (int32_t i = 0; i < graph->states.count; i++) {
        const ge_state *state = &graph->states.items[i];
        GE_TRY(check_result(&state->next, "the next value of", state->current.port.name));
    }
    return GE_OK;
}

static ge_status verify_main(const ge_graph *graph) {
    ge_error *error = &graph->module->error;
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        const ge_graph_port *input = &graph->inputs.items[i];
        if (input->port.tensor.type == GE_TYPE_UNKNOWN && !input->default_value) {
            return GE_FAIL_AT(error, GE_INVALID, &input->location,
                              "input '%s' of the main graph needs a type", input->port.name);
        }
    }
    if (graph->outputs.count == 0) {
        const ge_location *place =
            graph->location.file ? &graph->location : &graph->module->location;
        return GE_FAIL_AT(error, GE_INVALID, place, "the main graph has no outputs");
    }
    return GE_OK;
}

/* Whether there is one. If the importer has already noted something missing, they all join that. */
static bool find_placeholders(ge_module *module) {
    bool found = false;
    for (int32_t i = 0; i < module->graphs.count; i++) {
        const ge_graph *graph = module->graphs.items[i];
        for (int32_t k = 0; k < graph->nodes.count; k++) {
            const ge_node *node = graph->nodes.items[k];
            bool is_placeholder = node->schema->builtin == GE_BUILTIN_MISSING;
            if (is_placeholder && module->missing.count > 0) {
                ge_module_note_missing(module, node->name);
            }
            found |= is_placeholder;
        }
    }
    return found;
}

ge_status ge_module_verify(ge_module *module) {
    GE_TRY(module->error.status);
    bool has_placeholders = find_placeholders(module);
    for (int32_t i = 0; i < module->graphs.count && module->missing.count == 0; i++) {
        GE_TRY(verify_graph(module->graphs.items[i]));
    }
    if ((has_placeholders || module->has_dead_code) && module->missing.count == 0) {
        GE_TRY(ge_module_prune(module));
    }
    if (module->missing.count > 0) {
        return ge_module_fail_missing(module);
    }
    return verify_main(module->graphs.items[0]);
}
