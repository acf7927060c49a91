/* Makes graphs, their values, and their inputs and outputs. */
#include "graph.h"

ge_graph *ge_graph_create(ge_module *module, const char *name) {
    if (module->error.status != GE_OK) {
        return NULL;
    }
    ge_graph *graph = ge_heap_zeroed(module->heap, 1, sizeof *graph);
    if (!graph) {
        ge_module_fail_memory(module);
        return NULL;
    }
    graph->host = module->registry->host;
    graph->module = module;
    graph->arena.heap = module->heap;
    graph->name = name;
    graph->location = module->location;
    return graph;
}

void ge_graph_destroy(ge_graph *graph) {
    if (!graph) {
        return;
    }
    for (int32_t i = 0; i < graph->values.count; i++) {
        ge_constant_release(graph->module, graph->values.items[i]->constant);
    }
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        ge_constant_release(graph->module, graph->inputs.items[i].default_value);
    }
    for (int32_t i = 0; i < graph->states.count; i++) {
        ge_constant_release(graph->module, graph->states.items[i].current.default_value);
    }
    ge_graph_destroy(graph->debug_graph);
    ge_arena_clear(&graph->arena);
    ge_heap_free(graph->module->heap, graph, sizeof *graph);
}

ge_graph *ge_ir_add_graph(ge_module *module, const char *name) {
    if (module->graphs.count >= GE_MAX_GRAPHS) {
        ge_module_fail(module, GE_LIMIT, "more subgraphs than the limit of %d", GE_MAX_GRAPHS);
    }
    ge_graph *graph =
        ge_graph_create(module, ge_module_copy_string(module, name ? name : "subgraph"));
    if (!graph) {
        return NULL;
    }
    graph->index = module->graphs.count;
    if (!GE_PUSH(&module->arena, &module->graphs, graph)) {
        ge_graph_destroy(graph);
        ge_module_fail_memory(module);
        return NULL;
    }
    return graph;
}

ge_value *ge_ir_add_value(ge_graph *graph, const char *name) {
    ge_module *module = graph->module;
    name = ge_module_copy_string(module, name);
    if (module->error.status != GE_OK) {
        return NULL;
    }
    ge_value *value = ge_arena_allocate(&graph->arena, 1, sizeof *value);
    if (!value || !GE_PUSH(&graph->arena, &graph->values, value)) {
        ge_module_fail_memory(module);
        return NULL;
    }
    value->host = module->registry->host;
    value->graph = graph;
    value->name = name;
    value->tensor.rank = GE_UNKNOWN;
    value->index = graph->values.count - 1;
    value->location = module->location;
    return value;
}

void ge_ir_make_constant(ge_value *value, ge_constant *constant) {
    constant->references++;
    value->constant = constant;
    value->tensor = constant->tensor;
    value->tensor.data = NULL;
}

ge_value *ge_ir_add_constant(ge_graph *graph, const char *name, ge_constant *constant) {
    ge_value *value = constant ? ge_ir_add_value(graph, name) : NULL;
    if (value) {
        ge_ir_make_constant(value, constant);
    }
    return value;
}

ge_value *ge_ir_add_tensor(ge_graph *graph, const char *name, const ge_tensor *tensor,
                           bool borrow) {
    ge_constant *constant = ge_constant_create(graph->module, tensor, borrow);
    ge_value *value = ge_ir_add_constant(graph, name, constant);
    ge_constant_release(graph->module, constant);
    return value;
}

ge_port ge_port_read(const ge_port *given) {
    ge_port port = {0};
    size_t size = given->size ? given->size : offsetof(ge_port, sample_rate);
    memcpy(&port, given, size < sizeof port ? size : sizeof port);
    port.size = sizeof port;
    /* An older program's copy of a model's port has our size, and anything after its own end. */
    if (port.sample_rate < 0 || port.sample_rate > GE_MAX_SAMPLE_RATE) {
        port.sample_rate = 0;
    }
    return port;
}

static ge_port keep_port(ge_module *module, const ge_port *given) {
    ge_port port = ge_port_read(given);
    port.name = ge_module_copy_string(module, port.name);
    port.tensor.data = NULL;
    for (int32_t i = 0; i < GE_MAX_RANK; i++) {
        bool exists = i < port.tensor.rank;
        port.dimension_names[i] =
            exists ? ge_module_copy_string(module, port.dimension_names[i]) : NULL;
        if (exists && port.tensor.shape[i] < 0) {
            port.tensor.shape[i] = GE_UNKNOWN;
        }
    }
    return port;
}

static ge_status check_input(ge_module *module, ge_port *port, const ge_constant *default_value) {
    GE_TRY(module->error.status);
    if (ge_tensor_check_bounds(&port->tensor, &module->error) != GE_OK) {
        ge_error_prepend(&module->error, "input '%s': ", port->name);
        ge_error_locate(&module->error, &module->location);
        return module->error.status;
    }
    ge_type type = port->tensor.type;
    if (type != GE_TYPE_UNKNOWN && !ge_type_exists(type)) {
        return ge_module_fail(module, GE_UNSUPPORTED, "input '%s' has the unknown type %d",
                              port->name, (int)type);
    }
    if (ge_type_is_container(type)) { /* a file can only mean the shape of its items */
        *port = (ge_port){port->size, port->name, {NULL, type, 1, {GE_UNKNOWN}}, .scale = 0};
    }
    if (default_value && ((type != GE_TYPE_UNKNOWN && type != default_value->tensor.type) ||
                          !ge_tensor_shapes_agree(&port->tensor, &default_value->tensor))) {
        return ge_module_fail(module, GE_INVALID, "input '%s' is %s, but its default is %s",
                              port->name, ge_tensor_text(&port->tensor).text,
                              ge_tensor_text(&default_value->tensor).text);
    }
    return GE_OK;
}

ge_value *ge_ir_add_input(ge_graph *graph, const ge_port *port, ge_constant *default_value) {
    ge_module *module = graph->module;
    ge_graph_port input = {.port = keep_port(module, port), .location = module->location};
    input.port.name = input.port.name ? input.port.name : "";
    if (check_input(module, &input.port, default_value) != GE_OK) {
        return NULL;
    }
    input.value = ge_ir_add_value(graph, NULL);
    input.default_value = default_value;
    if (!input.value || !GE_PUSH(&graph->arena, &graph->inputs, input)) {
        ge_module_fail_memory(module);
        return NULL;
    }
    if (default_value) {
        default_value->references++;
    }
    input.value->name = *input.port.name ? input.port.name : NULL;
    input.value->tensor = input.port.tensor;
    input.value->is_input = true;
    return input.value;
}

ge_value *ge_ir_add_state(ge_graph *graph, const ge_port *port, ge_constant *first) {
    if (graph->states.count == GE_MAX_STATES) {
        ge_module_fail(graph->module, GE_LIMIT, "more states than the limit of %d", GE_MAX_STATES);
    }
    ge_port open = {.name = port->name,
                    .tensor = {.type = first->tensor.type, .rank = GE_UNKNOWN},
                    .scale = port->scale,
                    .zero_point = port->zero_point};
    ge_value *value = ge_ir_add_input(graph, &open, first);
    if (!value) {
        return NULL;
    }
    ge_graph_port input = graph->inputs.items[graph->inputs.count - 1];
    if (!GE_PUSH(&graph->arena, &graph->states, (ge_state){input, {.value = value}})) {
        ge_module_fail_memory(graph->module);
        return NULL;
    }
    graph->inputs.count--;
    value->output_uses++;
    graph->module->has_state = true;
    return value;
}

ge_graph_port *ge_graph_find_input(ge_graph *graph, const char *name) {
    ge_suggestion suggestion = {.word = name};
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        if (strcmp(graph->inputs.items[i].port.name, name) == 0) {
            return &graph->inputs.items[i];
        }
        ge_suggest(&suggestion, graph->inputs.items[i].port.name);
    }
    ge_error_write(&graph->module->error, GE_INVALID, NULL, "the model has no input '%s'", name);
    ge_error_suggest(&graph->module->error, &suggestion);
    return NULL;
}

void ge_ir_add_output(ge_graph *graph, ge_value *value, const ge_port *port) {
    ge_module *module = graph->module;
    if (!value || value->graph != graph) {
        ge_module_fail(module, GE_INVALID, "output %d of graph '%s' is not one of its values",
                       graph->outputs.count, graph->name);
        return;
    }
    ge_graph_port output = {.value = value, .port.size = sizeof(ge_port)};
    output.location = module->location;
    if (port) {
        output.port = keep_port(module, port);
    }
    if (!output.port.name) {
        output.port.name = value->name ? value->name : "";
    }
    if (module->error.status != GE_OK || !GE_PUSH(&graph->arena, &graph->outputs, output)) {
        ge_module_fail_memory(module);
        return;
    }
    value->output_uses++;
}
