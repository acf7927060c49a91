/* Links the specialised graphs into a program, drops unused arguments, and marks tail calls. */
#include "specialization.h"

static ge_status take(ge_compiler *compiler, ge_specialization *specialization) {
    ge_program *program = compiler->program;
    if (specialization->is_taken) {
        return GE_OK;
    }
    if (!GE_PUSH(&program->arena, &program->graphs, specialization->graph)) {
        return ge_module_fail_memory(compiler->module);
    }
    specialization->is_taken = true;
    specialization->graph->index = program->graphs.count - 1;
    return GE_OK;
}

static ge_status take_callees(ge_compiler *compiler, const ge_graph *graph) {
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        const ge_dispatch *dispatch = graph->nodes.items[i]->dispatch;
        for (int32_t j = 0; dispatch && j < dispatch->branches.count; j++) {
            ge_branch *branch = &dispatch->branches.items[j];
            GE_TRY(take(compiler, branch->specialization));
            branch->graph = branch->specialization->graph;
            branch->source = NULL;
            branch->specialization = NULL;
        }
    }
    return GE_OK;
}

/* Unlinks the inputs that no choice and no callee reads, and says whether there were any. */
static bool drop_arguments(ge_node *node, bool *is_needed) {
    const ge_dispatch *dispatch = node->dispatch;
    memset(is_needed, true, (size_t)dispatch->over); /* they say how many rows there are */
    for (int32_t i = 0; i < dispatch->choices.count; i++) {
        is_needed[dispatch->choices.items[i].selector] = true;
    }
    for (int32_t i = 0; i < dispatch->branches.count; i++) {
        const ge_branch *branch = &dispatch->branches.items[i];
        for (int32_t j = 0; j < branch->argument_count; j++) {
            is_needed[branch->arguments[j]] |=
                ge_value_is_used(branch->graph->inputs.items[j].value);
        }
    }
    bool has_changed = false;
    for (int32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] && !is_needed[i]) {
            ge_ir_set_input(node, i, NULL);
            has_changed = true;
        }
    }
    return has_changed;
}

static ge_status drop_graph_arguments(ge_compiler *compiler, ge_graph *graph, bool *has_changed) {
    for (int32_t i = graph->nodes.count; i-- > 0;) {
        ge_node *node = graph->nodes.items[i];
        if (!node->dispatch || node->removed) {
            continue;
        }
        ge_arena_reset(&compiler->operands);
        bool *is_needed = ge_arena_allocate(&compiler->operands, node->input_count, sizeof(bool));
        if (!is_needed) {
            return ge_module_fail_memory(compiler->module);
        }
        *has_changed = drop_arguments(node, is_needed) || *has_changed;
        ge_ir_remove_unused(graph);
    }
    return compiler->module->error.status;
}

static void compact_arguments(const ge_graph *graph) {
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        const ge_dispatch *dispatch = graph->nodes.items[i]->dispatch;
        for (int32_t j = 0; dispatch && j < dispatch->branches.count; j++) {
            ge_branch *branch = &dispatch->branches.items[j];
            int32_t count = 0;
            for (int32_t k = 0; k < branch->argument_count; k++) {
                if (ge_value_is_used(branch->graph->inputs.items[k].value)) {
                    branch->arguments[count++] = branch->arguments[k];
                }
            }
            branch->argument_count = count;
        }
    }
}

static void compact_inputs(ge_graph *graph) {
    int32_t count = 0;
    for (int32_t i = 0; i < graph->inputs.count; i++) {
        ge_graph_port input = graph->inputs.items[i];
        ge_constant_release(graph->module, input.default_value);
        input.default_value = NULL;
        input.value->is_input = ge_value_is_used(input.value);
        if (input.value->is_input) {
            graph->inputs.items[count++] = input;
        }
    }
    graph->inputs.count = count;
}

ge_status ge_link_calls(ge_compiler *compiler, ge_specialization *entry_point) {
    const ge_program *program = compiler->program;
    GE_TRY(take(compiler, entry_point));
    for (int32_t i = 0; i < program->graphs.count; i++) {
        GE_TRY(take_callees(compiler, program->graphs.items[i]));
    }
    for (bool has_changed = program->graphs.count > 1; has_changed;) {
        has_changed = false;
        for (int32_t i = program->graphs.count; i-- > 0;) {
            GE_TRY(drop_graph_arguments(compiler, program->graphs.items[i], &has_changed));
        }
    }
    for (int32_t i = 0; i < program->graphs.count; i++) {
        compact_arguments(program->graphs.items[i]);
    }
    for (int32_t i = 0; i < program->graphs.count; i++) {
        if (i > 0) {
            compact_inputs(program->graphs.items[i]);
        }
        GE_TRY(ge_graph_sort(program->graphs.items[i]));
    }
    return GE_OK;
}

/* Nothing reads a tail call, so it can be the last node, which is where executors look for it. */
void ge_mark_tail_call(ge_graph *graph) {
    ge_node *node = graph->outputs.count > 0 ? graph->outputs.items[0].value->producer : NULL;
    if (graph->outputs.count == 0 && graph->nodes.count > 0) {
        node = graph->nodes.items[graph->nodes.count - 1];
    }
    /* A Map stacks results, and a graph with state hands that on, after its calls have returned. */
    if (!node || !node->dispatch || node->output_count != graph->outputs.count ||
        node->dispatch->over > 0 || graph->state_count > 0) {
        return;
    }
    for (int32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] != graph->outputs.items[i].value || node->outputs[i]->uses.count) {
            return;
        }
    }
    node->dispatch->is_tail = true;
    for (int32_t i = node->index; i < graph->nodes.count; i++) {
        graph->nodes.items[i] = i + 1 < graph->nodes.count ? graph->nodes.items[i + 1] : node;
        graph->nodes.items[i]->index = i;
    }
}
