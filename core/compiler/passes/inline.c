/* Replaces a call that has only one possible callee by that callee's nodes. */
#include "passes.h"

static bool returns_literal(const ge_node *node, const ge_branch *branch) {
    const ge_graph *callee = branch->source;
    bool is_found = false;
    for (int32_t i = 0; i < callee->outputs.count; i++) {
        is_found |= ge_constant_is_literal(callee->outputs.items[i].value->constant);
    }
    for (int32_t i = 0; i < branch->argument_count; i++) {
        is_found |= callee->inputs.items[i].value->output_uses > 0 &&
                    ge_constant_is_literal(node->inputs[branch->arguments[i]]->constant);
    }
    return is_found;
}

/* A loop keeps its way out even if its condition is constant, since its types come from there. A
 * branch that returns a literal keeps the others for the same reason. */
static void resolve_choices(ge_rewrite_driver *driver, ge_node *node) {
    ge_dispatch *dispatch = node->dispatch;
    if (dispatch->choices.count == 0 || ge_call_recurses(driver, node)) {
        return;
    }
    int32_t target = ~0;
    while (target < 0) {
        const ge_choice *choice = &dispatch->choices.items[~target];
        const ge_constant *selector = node->inputs[choice->selector]->constant;
        if (!selector || ge_choice_pick(choice, &selector->tensor, &target, NULL) != GE_OK) {
            return;
        }
    }
    if (returns_literal(node, &dispatch->branches.items[target])) {
        return;
    }
    dispatch->branches.items[0] = dispatch->branches.items[target];
    dispatch->branches.count = 1;
    dispatch->choices.count = 0;
    dispatch->was_chosen = true;
}

static bool can_inline(const ge_compiler *compiler, const ge_node *node) {
    const ge_dispatch *dispatch = node->dispatch;
    const ge_graph *callee = dispatch->branches.items[0].source;
    const ge_graph_info *source = &compiler->sources[callee->index];
    return dispatch->choices.count == 0 && dispatch->over == 0 &&
           !ge_call_gives_reals(node, dispatch->branches.items) &&
           !(dispatch->was_chosen ? source->is_recursive : source->always_recurses) &&
           compiler->inlined_nodes + callee->nodes.count < GE_MAX_INLINED_NODES;
}

/* Names get the call's as a prefix, so that two calls of one graph stay apart in reports. */
static bool qualify(const ge_node *call, const char **name) {
    if (*name) {
        *name =
            ge_arena_format(&call->graph->module->arena, "%.200s/%s", ge_node_label(call), *name);
        return *name != NULL;
    }
    return true;
}

static ge_status copy_nodes(ge_node *call, const ge_graph *callee, ge_value **map) {
    const char *origin =
        ge_module_copy_string(call->graph->module, ge_describe_call(call, callee).message);
    bool ok = origin != NULL;
    for (int32_t i = 0; ok && i < callee->nodes.count; i++) {
        ge_node *node = ge_copy_node(call->graph, callee->nodes.items[i], map);
        ok = node && qualify(call, &node->name);
        for (int32_t j = 0; ok && j < node->output_count; j++) {
            ok = !node->outputs[j] || qualify(call, &node->outputs[j]->name);
            ge_ir_note_unused(node->outputs[j]);
        }
        if (ok) {
            node->level = call->level;
            node->inlined_from = origin;
            node->salt = ge_salt_compose(call->salt, node->salt);
        }
    }
    return ok ? GE_OK : ge_module_fail_memory(call->graph->module);
}

static ge_status splice(ge_node *call, ge_value **map) {
    ge_graph *graph = call->graph;
    const ge_branch *branch = &call->dispatch->branches.items[0];
    const ge_graph *callee = branch->source;
    for (int32_t i = 0; i < branch->argument_count; i++) {
        map[callee->inputs.items[i].value->index] = call->inputs[branch->arguments[i]];
    }
    int32_t first_value = graph->values.count;
    GE_TRY(copy_nodes(call, callee, map));
    for (int32_t i = 0; i < call->output_count; i++) {
        ge_value *result = ge_copy_value(graph, callee->outputs.items[i].value, map);
        if (result && ge_constant_is_literal(result->constant)) { /* as if the call had stayed */
            ge_ir_note_unused(result);
            result = ge_settle_literal(result, result->tensor.type);
        }
        if (!result) {
            return graph->module->error.status;
        }
        if (result->index >= first_value && call->outputs[i]->name) {
            result->name = call->outputs[i]->name;
        }
        ge_ir_replace_uses(call->outputs[i], result, INT32_MAX);
    }
    ge_ir_remove_node(call);
    return graph->module->error.status;
}

ge_status ge_inline_call(ge_rewrite_driver *driver, ge_node *node) {
    ge_compiler *compiler = driver->compiler;
    resolve_choices(driver, node);
    if (!can_inline(compiler, node)) {
        return GE_OK;
    }
    const ge_graph *callee = node->dispatch->branches.items[0].source;
    compiler->inlined_nodes += callee->nodes.count + 1;
    driver->budget += (int64_t)GE_REWRITES_PER_NODE * callee->nodes.count;
    driver->has_changed = true;
    ge_arena_reset(&compiler->operands);
    ge_value **map = ge_arena_allocate(&compiler->operands, callee->values.count, sizeof *map);
    return map ? splice(node, map) : ge_module_fail_memory(compiler->module);
}
