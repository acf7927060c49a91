/* Copies values and nodes from one graph to another. */
#include "call.h"

ge_value *ge_copy_value(ge_graph *graph, const ge_value *value, ge_value **map) {
    if (!value || map[value->index]) {
        return value ? map[value->index] : NULL;
    }
    ge_value *copy = ge_ir_add_value(graph, NULL);
    if (copy) {
        copy->name = value->name;
        copy->location = value->location;
        copy->tensor = value->tensor;
        if (value->constant) {
            ge_ir_make_constant(copy, value->constant);
        }
    }
    map[value->index] = copy;
    return copy;
}

static ge_dispatch *copy_dispatch(ge_arena *arena, const ge_dispatch *original) {
    ge_dispatch *copy = ge_arena_allocate(arena, 1, sizeof *copy);
    if (copy) {
        *copy = (ge_dispatch){.over = original->over, .dequantizes = original->dequantizes};
    }
    for (int32_t i = 0; copy && i < original->branches.count; i++) {
        ge_branch branch = original->branches.items[i];
        branch.arguments =
            ge_arena_copy(arena, branch.arguments, branch.argument_count, sizeof(int32_t));
        copy = branch.arguments && GE_PUSH(arena, &copy->branches, branch) ? copy : NULL;
    }
    for (int32_t i = 0; copy && i < original->choices.count; i++) {
        ge_choice choice = original->choices.items[i];
        choice.targets = ge_arena_copy(arena, choice.targets, choice.target_count, sizeof(int32_t));
        copy = choice.targets && GE_PUSH(arena, &copy->choices, choice) ? copy : NULL;
    }
    return copy;
}

ge_node *ge_copy_node(ge_graph *graph, const ge_node *node, ge_value **map) {
    ge_node *copy = ge_ir_add_like(graph, node, NULL, node->input_count, NULL, node->output_count);
    if (!copy) {
        return NULL;
    }
    copy->original = node->original;
    for (int32_t i = 0; i < node->input_count; i++) {
        ge_ir_set_input(copy, i, ge_copy_value(graph, node->inputs[i], map));
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        copy->outputs[i] = ge_copy_value(graph, node->outputs[i], map);
        if (copy->outputs[i]) {
            copy->outputs[i]->producer = copy;
        }
    }
    if (node->dispatch) {
        copy->dispatch = copy_dispatch(&graph->arena, node->dispatch);
        if (!copy->dispatch) {
            ge_module_fail_memory(graph->module);
        }
    }
    return graph->module->error.status == GE_OK ? copy : NULL;
}

ge_status ge_copy_body(ge_graph *graph, const ge_graph *source, ge_value **map) {
    for (int32_t i = 0; i < source->nodes.count; i++) {
        ge_copy_node(graph, source->nodes.items[i], map);
    }
    for (int32_t i = 0; i < source->outputs.count && graph->module->error.status == GE_OK; i++) {
        const ge_graph_port *output = &source->outputs.items[i];
        ge_ir_add_output(graph, ge_copy_value(graph, output->value, map), &output->port);
    }
    return graph->module->error.status;
}
