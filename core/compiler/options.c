/* Applies to a module what the caller's options ask: fixed shapes, and other outputs. */
#include "compile.h"

static bool parse_shape(const char *text, ge_tensor *shape) {
    for (shape->rank = 0; *text; shape->rank++) {
        size_t digits = strspn(text, "0123456789");
        if (digits == 0 || digits > 15 || shape->rank == GE_MAX_RANK) {
            return false;
        }
        shape->shape[shape->rank] = 0;
        for (; digits > 0; digits--) {
            shape->shape[shape->rank] = shape->shape[shape->rank] * 10 + (*text++ - '0');
        }
        text += *text == 'x' && text[1];
    }
    return true;
}

static ge_status fix_shape(ge_graph *graph, const char *request) {
    ge_error *error = &graph->module->error;
    char *name = ge_arena_string(&graph->module->arena, request);
    if (!name) {
        return ge_module_fail_memory(graph->module);
    }
    char *equals = strrchr(name, '=');
    ge_tensor shape = {0};
    if (!equals || !parse_shape(equals + 1, &shape)) {
        return GE_FAIL(error, GE_INVALID, "the shape '%s' is not like INPUT=1x3x224x224", request);
    }
    *equals = '\0';
    ge_graph_port *input = ge_graph_find_input(graph, name);
    if (!input) {
        return GE_INVALID;
    }
    shape.type = input->port.tensor.type;
    GE_TRY(ge_tensor_check_bounds(&shape, error));
    if (!ge_tensor_shapes_agree(&shape, &input->port.tensor)) {
        return GE_FAIL(error, GE_INVALID, "input '%s' is %s, and cannot be fixed as %s", name,
                       ge_tensor_text(&input->port.tensor).text, ge_tensor_text(&shape).text);
    }
    if (input->default_value && !ge_tensor_shapes_agree(&shape, &input->default_value->tensor)) {
        ge_constant_release(graph->module, input->default_value);
        input->default_value = NULL;
    }
    input->port.tensor = shape;
    return GE_OK;
}

static void count_next_values(const ge_graph *graph, int32_t change) {
    for (int32_t i = 0; i < graph->states.count; i++) {
        graph->states.items[i].next.value->output_uses += change;
    }
}

static ge_status add_every_output(ge_graph *graph) {
    count_next_values(graph, -1); /* the caller does not see those outputs */
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        const ge_node *node = graph->nodes.items[i];
        for (int32_t j = 0; j < node->output_count; j++) {
            ge_value *value = node->outputs[j];
            if (value && value->name && value->output_uses == 0 && !ge_value_is_partial(value)) {
                ge_ir_add_output(graph, value, NULL);
            }
        }
    }
    count_next_values(graph, 1);
    return graph->module->error.status;
}

static ge_status add_output(ge_graph *graph, const char *name) {
    ge_suggestion suggestion = {.word = name};
    for (int32_t i = 0; i < graph->values.count; i++) {
        ge_value *value = graph->values.items[i];
        if (!value->name || ge_value_is_partial(value)) {
            continue;
        }
        if (strcmp(value->name, name) == 0) {
            ge_ir_add_output(graph, value, NULL);
            return graph->module->error.status;
        }
        ge_suggest(&suggestion, value->name);
    }
    ge_error_write(&graph->module->error, GE_INVALID, NULL, "the main graph has no tensor '%s'",
                   name);
    ge_error_suggest(&graph->module->error, &suggestion);
    return GE_INVALID;
}

/* A declared output keeps its name and scale. `declared` has those that the graph had. */
static ge_status choose_output(ge_graph *graph, const ge_graph_port *declared, int32_t count,
                               const char *name) {
    for (int32_t i = 0; i < count; i++) {
        if (declared[i].port.name && strcmp(declared[i].port.name, name) == 0) {
            ge_ir_add_output(graph, declared[i].value, &declared[i].port);
            return graph->module->error.status;
        }
    }
    return add_output(graph, name);
}

ge_status ge_module_choose_outputs(ge_module *module, const char *const *names) {
    GE_TRY(module->error.status);
    if (!names || !*names) {
        return GE_OK;
    }
    ge_graph *graph = module->graphs.items[0];
    const ge_graph_port *declared = graph->outputs.items;
    int32_t count = graph->outputs.count;
    memset(&graph->outputs, 0, sizeof graph->outputs);
    for (; *names; names++) {
        GE_TRY(choose_output(graph, declared, count, *names));
    }
    for (int32_t i = 0; i < count; i++) {
        declared[i].value->output_uses--;
    }
    module->has_dead_code = true;
    return GE_OK;
}

ge_status ge_module_apply_options(ge_module *module, const ge_model_options *options) {
    ge_graph *graph = module->graphs.items[0];
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        ge_graph_port *input = &graph->inputs.items[i];
        if (input->port.tensor.type == GE_TYPE_UNKNOWN) {
            input->port.tensor.type = input->default_value->tensor.type;
        }
    }
    for (const char *const *at = options->shapes; at && *at; at++) {
        GE_TRY(fix_shape(graph, *at));
    }
    for (const char *const *at = options->extra_outputs; at && *at; at++) {
        GE_TRY(strcmp(*at, "*") == 0 ? add_every_output(graph) : add_output(graph, *at));
    }
    return GE_OK;
}
