/* Walks a graph in dataflow order, inferring, lowering, folding and rewriting as it goes. */
#include "kernel/debug_graph.h"
#include "passes.h"

/* Nodes that a rewrite adds are offered at once, so a round carries a change through the whole
 * graph. More rounds are for rewrites that only a later change makes possible. */
enum { MOST_ROUNDS = 8 };

typedef GE_LIST(ge_node *) node_stack;

static ge_status offer(ge_sweep *sweep, ge_node *node, int32_t first_stage, int32_t last_stage,
                       bool *applied) {
    const ge_family *family = node->schema->family;
    for (int32_t i = 0; family && !*applied && i < family->rewrites.count; i++) {
        const ge_rewrite *rewrite = family->rewrites.items[i];
        if (rewrite->stage >= first_stage && rewrite->stage <= last_stage) {
            GE_TRY(ge_edit_apply(sweep, node, rewrite, applied));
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

static ge_status settle_call(ge_sweep *sweep, ge_node *node) {
    if (!sweep->instance) {
        return GE_OK;
    }
    GE_TRY(ge_check_call(sweep->compiler, node));
    if (sweep->compiler->optimizes) {
        GE_TRY(ge_inline_call(sweep, node));
    }
    return node->removed ? GE_OK : ge_specialize_call(sweep, node);
}

ge_status ge_settle_node(ge_sweep *sweep, ge_node *node) {
    if (node->inferred || node->region || !ge_node_is_ready(node)) {
        return GE_OK;
    }
    bool is_new = !node->is_visited;
    node->inferred = node->is_visited = true;
    if (node->dispatch) {
        return settle_call(sweep, node);
    }
    GE_TRY(ge_infer_node(sweep, node));
    const ge_op *op = &node->schema->op;
    bool is_replaced = false;
    if (op->expand) {
        ge_rewrite expansion = {op->name, op->name, GE_STAGE_LOWER, op->expand, op->data};
        GE_TRY(ge_edit_apply(sweep, node, &expansion, &is_replaced));
    }
    GE_TRY(offer(sweep, node, GE_STAGE_LOWER, GE_STAGE_SIMPLIFY - 1, &is_replaced));
    if (is_replaced) {
        return GE_OK;
    }
    GE_TRY(check_typed(node));
    if (!sweep->compiler->optimizes) {
        return GE_OK;
    }
    GE_TRY(ge_fold_node(sweep, node));
    return is_new && !node->removed && !node->is_optimized ? ge_outline_add(node) : GE_OK;
}

static ge_status visit(ge_sweep *sweep, ge_node *node) {
    GE_TRY(ge_settle_node(sweep, node));
    ge_ir_collect(sweep->graph);
    if (node->removed || !node->is_visited || node->dispatch || node->region ||
        !sweep->compiler->optimizes || sweep->budget <= 0) {
        return sweep->graph->module->error.status;
    }
    bool applied = false;
    GE_TRY(offer(sweep, node, GE_STAGE_SIMPLIFY, GE_STAGE_QUANTIZED - 1, &applied));
    if (sweep->stage >= GE_STAGE_QUANTIZED && !ge_node_is_reserved(sweep, node)) {
        GE_TRY(offer(sweep, node, sweep->stage, sweep->stage, &applied));
    }
    if (applied && --sweep->budget == 0) {
        ge_log(&sweep->graph->module->registry->logger, GE_LOG_WARNING,
               "the rewrites of stage %d do not come to rest, and were stopped at %s '%s'",
               sweep->stage, node->schema->op.name, ge_node_label(node));
    }
    return GE_OK;
}

/* Visits a node, and then the nodes that this adds, each before the next one's. */
static ge_status visit_with_offspring(ge_sweep *sweep, ge_node *node, node_stack *stack) {
    ge_graph *graph = sweep->graph;
    for (;;) {
        int32_t first_new = graph->nodes.count;
        if (!node->removed) {
            GE_TRY(visit(sweep, node));
        }
        for (int32_t i = graph->nodes.count; i-- > first_new;) {
            if (!GE_PUSH(&sweep->compiler->arena, stack, graph->nodes.items[i])) {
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
static bool is_whole(const ge_graph *graph, int32_t count) {
    for (int32_t i = 0; i < count; i++) {
        if (graph->nodes.items[i]->removed) {
            return false;
        }
    }
    return graph->nodes.count == count;
}

static void start(ge_sweep *sweep) {
    ge_graph *graph = sweep->graph;
    sweep->budget = (int64_t)GE_REWRITES_PER_NODE * (graph->nodes.count + 100);
    for (int32_t i = 0; sweep->compiler->optimizes && i < graph->nodes.count; i++) {
        ge_node *node = graph->nodes.items[i];
        node->inferred = node->inferred && !(node->schema->op.flags & GE_OP_FOLDS_LATE);
        for (int32_t j = 0; j < node->output_count; j++) {
            ge_ir_orphan(node->outputs[j]);
        }
    }
    ge_ir_collect(graph);
}

ge_status ge_sweep_graph(ge_sweep *sweep) {
    ge_graph *graph = sweep->graph;
    node_stack stack = {0};
    start(sweep);
    for (int32_t round = 0;; round++) {
        sweep->has_changed = false;
        int32_t count = graph->nodes.count;
        for (int32_t i = 0; i < count; i++) {
            GE_TRY(visit_with_offspring(sweep, graph->nodes.items[i], &stack));
        }
        if (sweep->stage >= GE_STAGE_QUANTIZED && !sweep->has_changed && is_whole(graph, count)) {
            return graph->module->error.status;
        }
        GE_TRY(ge_graph_sort(graph));
        if (!sweep->compiler->optimizes || !is_fully_typed(graph)) {
            return GE_OK;
        }
        if (sweep->has_changed || sweep->instance) {
            GE_TRY(ge_merge_duplicates(sweep));
            GE_TRY(ge_graph_sort(graph));
        }
        if (!sweep->has_changed || round == MOST_ROUNDS) {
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
    graph->failure = ge_module_keep(module, module->error.message);
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        if (!graph->nodes.items[i]->removed) {
            ge_ir_remove_node(graph->nodes.items[i]);
        }
    }
    while (graph->outputs.count > 0) {
        graph->outputs.items[--graph->outputs.count].value->output_uses--;
    }
    graph->orphans.count = 0;
    return ge_graph_sort(graph);
}
