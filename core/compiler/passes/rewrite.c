/* The rewrite driver: walks a graph in dataflow order until nothing changes. It canonicalises each
 * node (infers, expands and folds it), and then offers it to the rewrites. */
#include "kernel/debug_graph.h"
#include "passes.h"

/* Nodes that a rewrite adds are offered at once, so a round carries a change through the whole
 * graph. More rounds are for rewrites that only a later change makes possible. */
enum { MAX_ITERATIONS = 8 };

typedef GE_LIST(ge_node *) node_stack;

static ge_status offer(ge_rewrite_driver *driver, ge_node *node, int32_t first_stage,
                       int32_t last_stage, bool *applied) {
    const ge_op_entry *entry = node->schema->entry;
    for (int32_t i = 0; entry && !*applied && i < entry->rewrites.count; i++) {
        const ge_rewrite *rewrite = entry->rewrites.items[i];
        if (rewrite->stage >= first_stage && rewrite->stage <= last_stage) {
            GE_TRY(
                ge_edit_apply(driver, node, rewrite, ge_plugin_of(rewrite)->newer_types, applied));
        }
    }
    return GE_OK;
}

static ge_status check_typed(const ge_node *node) {
    for (int32_t i = 0; i < node->output_count; i++) {
        if (node->outputs[i] && !ge_value_is_typed(node->outputs[i])) {
            return ge_node_fail(node, GE_INVALID, "nothing gives output %d a type", i + 1);
        }
    }
    return GE_OK;
}

static ge_status canonicalize_call(ge_rewrite_driver *driver, ge_node *node) {
    if (!driver->specialization) {
        return GE_OK;
    }
    GE_TRY(ge_check_call(driver->compiler, node));
    if (driver->compiler->optimizes) {
        GE_TRY(ge_inline_call(driver, node));
    }
    return node->removed ? GE_OK : ge_specialize_call(driver, node);
}

ge_status ge_canonicalize_node(ge_rewrite_driver *driver, ge_node *node) {
    if (node->inferred || node->region || !ge_node_is_ready(node)) {
        return GE_OK;
    }
    GE_TRY(ge_type_literals(node));
    bool is_new = !node->is_visited;
    node->inferred = node->is_visited = true;
    if (node->dispatch) {
        return canonicalize_call(driver, node);
    }
    GE_TRY(ge_infer_node(driver, node));
    const ge_op *op = &node->schema->op;
    bool is_replaced = false;
    if (op->expand) {
        ge_rewrite expansion = {op->name, op->name, GE_STAGE_LOWER, op->expand, op->data};
        GE_TRY(
            ge_edit_apply(driver, node, &expansion, ge_plugin_of(op)->newer_types, &is_replaced));
    }
    GE_TRY(offer(driver, node, GE_STAGE_LOWER, GE_STAGE_SIMPLIFY - 1, &is_replaced));
    if (is_replaced) {
        return GE_OK;
    }
    GE_TRY(check_typed(node));
    if (!driver->compiler->optimizes) {
        return GE_OK;
    }
    GE_TRY(ge_fold_node(driver, node));
    return is_new && !node->removed && !node->is_optimized ? ge_debug_graph_add(node) : GE_OK;
}

static ge_status visit(ge_rewrite_driver *driver, ge_node *node) {
    GE_TRY(ge_canonicalize_node(driver, node));
    ge_ir_remove_unused(driver->graph);
    if (node->removed || !node->is_visited || node->dispatch || node->region ||
        !driver->compiler->optimizes || driver->budget <= 0) {
        return driver->graph->module->error.status;
    }
    bool applied = false;
    GE_TRY(offer(driver, node, GE_STAGE_SIMPLIFY, GE_STAGE_QUANTIZED - 1, &applied));
    if (driver->stage >= GE_STAGE_QUANTIZED && !ge_node_has_override(driver, node)) {
        GE_TRY(offer(driver, node, driver->stage, driver->stage, &applied));
    }
    if (applied && --driver->budget == 0) {
        ge_log(&driver->graph->module->registry->logger, GE_LOG_WARNING,
               "the rewrites of stage %d do not come to rest, and were stopped at %s '%s'",
               driver->stage, node->schema->op.name, ge_node_label(node));
    }
    return GE_OK;
}

/* Visits a node, and then the nodes that this adds, each before the next one's. */
static ge_status visit_with_new_nodes(ge_rewrite_driver *driver, ge_node *node, node_stack *stack) {
    ge_graph *graph = driver->graph;
    for (;;) {
        int32_t first_new = graph->nodes.count;
        if (!node->removed) {
            GE_TRY(visit(driver, node));
        }
        for (int32_t i = graph->nodes.count; i-- > first_new;) {
            if (!GE_PUSH(&driver->compiler->arena, stack, graph->nodes.items[i])) {
                return ge_module_fail_memory(graph->module);
            }
        }
        if (stack->count == 0) {
            return GE_OK;
        }
        node = stack->items[--stack->count];
    }
}

static bool is_fully_typed(const ge_graph *graph) {
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        if (!graph->nodes.items[i]->is_visited) {
            return false;
        }
    }
    return true;
}

/* Whether a graph that had `count` nodes has just those still, and so needs no sorting. */
static bool is_intact(const ge_graph *graph, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        if (graph->nodes.items[i]->removed) {
            return false;
        }
    }
    return graph->nodes.count == count;
}

static void start(ge_rewrite_driver *driver) {
    ge_graph *graph = driver->graph;
    driver->budget = (int64_t)GE_REWRITES_PER_NODE * (graph->nodes.count + 100);
    for (int32_t i = 0; driver->compiler->optimizes && i < graph->nodes.count; i++) {
        ge_node *node = graph->nodes.items[i];
        node->inferred = node->inferred && !(node->schema->op.flags & GE_OP_FOLDS_LATE);
        for (int32_t j = 0; j < node->output_count; j++) {
            ge_ir_note_unused(node->outputs[j]);
        }
    }
    ge_ir_remove_unused(graph);
}

ge_status ge_rewrite_graph(ge_rewrite_driver *driver) {
    ge_graph *graph = driver->graph;
    node_stack stack = {0};
    start(driver);
    for (int32_t round = 0;; round++) {
        driver->has_changed = false;
        int32_t count = graph->nodes.count;
        for (int32_t i = 0; i < count; i++) {
            GE_TRY(visit_with_new_nodes(driver, graph->nodes.items[i], &stack));
        }
        if (driver->stage >= GE_STAGE_QUANTIZED && !driver->has_changed &&
            is_intact(graph, count)) {
            return graph->module->error.status;
        }
        GE_TRY(ge_graph_sort(graph));
        if (!driver->compiler->optimizes || !is_fully_typed(graph)) {
            return GE_OK;
        }
        if (driver->has_changed || driver->specialization) {
            GE_TRY(ge_run_cse(driver));
            GE_TRY(ge_graph_sort(graph));
        }
        if (!driver->has_changed || round == MAX_ITERATIONS) {
            return GE_OK;
        }
    }
}

ge_status ge_defer_failure(ge_compiler *compiler, ge_graph *graph) {
    ge_module *module = compiler->module;
    if (module->error.status == GE_OK || !compiler->can_defer) {
        return module->error.status;
    }
    compiler->can_defer = false;
    module->error.status = GE_OK;
    graph->failure = ge_module_copy_string(module, module->error.message);
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        if (!graph->nodes.items[i]->removed) {
            ge_ir_remove_node(graph->nodes.items[i]);
        }
    }
    while (graph->outputs.count > 0) {
        graph->outputs.items[--graph->outputs.count].value->output_uses--;
    }
    graph->unused.count = 0;
    return ge_graph_sort(graph);
}
