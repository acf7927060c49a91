/* Runs one rewriter: canonicalises the nodes that it adds, then checks and commits what it
 * proposes. */
#include "passes.h"

/* An expansion may use ops that are expanded in turn. */
enum { DEEPEST_EDIT = 32, PRIORITY_OF_TUNED_KERNELS = 100 };

typedef struct proposal {
    ge_value *from, *to;
} proposal;

typedef struct ge_edit {
    ge_rewrite_driver *driver;
    ge_node *root;
    const ge_rewrite *rewrite;
    ge_type_set hidden_types;
    int32_t depth;
    int32_t first_node, first_value; /* of those that it added */
    GE_LIST(proposal) proposals;
    uint64_t
        random_count; /* of the random nodes that it added, so that each gets a salt of its own */
    bool is_early;    /* it used a value that inference has yet to reach, and may try again later */
} ge_edit;

bool ge_node_has_override(const ge_rewrite_driver *driver, const ge_node *node) {
    const ge_op_entry *entry = node->schema->entry;
    return driver->stage >= GE_STAGE_QUANTIZED && entry && entry->kernels.count > 0 &&
           entry->kernels.items[0]->priority > PRIORITY_OF_TUNED_KERNELS;
}

bool ge_edit_hides(const ge_node *node) {
    const ge_edit *edit = node->graph->edit;
    return node != edit->root && node->index < edit->first_node &&
           (!node->is_visited || ge_node_has_types(node, edit->hidden_types) ||
            ge_node_has_override(edit->driver, node));
}

/* A node that the rewriter added may have been expanded, which replaces its outputs. */
static ge_value *current(ge_value *value) {
    while (value && value->replacement && !ge_value_is_used(value)) {
        value = value->replacement;
    }
    return value;
}

static ge_status check_operand(ge_edit *edit, const ge_value *value) {
    ge_module *module = edit->driver->compiler->module;
    if (value->graph != edit->root->graph ||
        !(value->producer || value->constant || value->is_input)) {
        return ge_module_fail(module, GE_FAILED, "rewrite '%s' uses a value that nothing produces",
                              edit->rewrite->name);
    }
    if (!ge_value_is_typed(value)) {
        edit->is_early = true;
        return ge_module_fail(module, GE_FAILED, "rewrite '%s' uses a value of no known type",
                              edit->rewrite->name);
    }
    return GE_OK;
}

static ge_status place(ge_edit *edit, ge_node *node) {
    if (node->schema->builtin != GE_BUILTIN_NONE && node->schema->builtin != GE_BUILTIN_APPEND) {
        return ge_node_fail(node, GE_FAILED, "rewrite '%s' may not add control flow",
                            edit->rewrite->name);
    }
    node->inlined_from = edit->root->inlined_from;
    node->original = ge_node_original(edit->root);
    edit->random_count += (node->schema->op.flags & GE_OP_RANDOM) != 0;
    node->salt = edit->root->salt;
    node->salt.offset += ge_mix(edit->random_count);
    node->is_optimized = edit->root->is_optimized || edit->rewrite->stage >= GE_STAGE_SIMPLIFY;
    node->level = edit->root->level;
    node->refusal = edit->root->refusal;
    for (int32_t i = 0; i < node->input_count; i++) {
        ge_value *input = node->inputs[i];
        if (input && input->replacement) {
            ge_ir_set_input(node, i, NULL);
            input = current(input);
            ge_ir_set_input(node, i, input);
        }
        if (input) {
            GE_TRY(check_operand(edit, input));
        }
        if (input && input->producer && input->producer->level > node->level) {
            node->level = input->producer->level;
        }
    }
    return node->graph->module->error.status;
}

const ge_node *ge_edit_add_node(ge_graph *graph, const ge_node_spec *spec) {
    ge_edit *edit = graph->edit;
    ge_node *node = ge_ir_add_node(graph, spec);
    bool ok =
        node && place(edit, node) == GE_OK && ge_canonicalize_node(edit->driver, node) == GE_OK;
    return ok ? node : NULL;
}

void ge_edit_replace(ge_graph *graph, const ge_value *old_value, ge_value *new_value) {
    ge_edit *edit = graph->edit;
    if (graph->module->error.status != GE_OK || (edit && !old_value)) {
        return;
    }
    if (!edit || !new_value || old_value->graph != graph) {
        ge_module_fail(graph->module, GE_FAILED,
                       "ge_graph_replace needs a rewriter, and two values of its graph");
    } else if (!GE_PUSH(graph->module->scratch, &edit->proposals,
                        (proposal){(ge_value *)old_value, current(new_value)})) {
        ge_module_fail_memory(graph->module);
    }
}

static ge_status check_proposal(ge_edit *edit, const proposal *change) {
    const ge_tensor *old = &change->from->tensor;
    const ge_tensor *new = &change->to->tensor;
    GE_TRY(check_operand(edit, change->to));
    if (change->from->producer != edit->root) {
        GE_TRY(check_operand(edit, change->from));
    }
    if ((old->type != GE_TYPE_UNKNOWN && old->type != new->type) ||
        !ge_tensor_shapes_agree(old, new)) {
        return ge_node_fail(edit->root, GE_FAILED, "rewrite '%s' would replace %s by %s",
                            edit->rewrite->name, ge_tensor_text(old).text,
                            ge_tensor_text(new).text);
    }
    return GE_OK;
}

static ge_status commit(ge_edit *edit, bool *applied) {
    for (int32_t i = 0; i < edit->proposals.count; i++) {
        GE_TRY(check_proposal(edit, &edit->proposals.items[i]));
    }
    for (int32_t i = 0; i < edit->proposals.count; i++) {
        ge_value *from = edit->proposals.items[i].from;
        ge_value *to = edit->proposals.items[i].to;
        bool is_possible = false;
        if (from != to && to->replacement != from) {
            GE_TRY(
                ge_update_levels(edit->driver->compiler, from, to, edit->first_node, &is_possible));
        }
        if (!is_possible) {
            continue;
        }
        if (to->index >= edit->first_value && to->producer && ge_value_is_typed(from)) {
            ge_refine_value(to, &from->tensor);
        }
        *applied = *applied || ge_value_is_used(from) || !from->replacement;
        to->debug_value = to->debug_value ? to->debug_value : from->debug_value;
        ge_ir_replace_uses(from, to, edit->first_node);
    }
    return edit->root->graph->module->error.status;
}

/* Nodes that have no name of their own go by the root's in errors and reports. */
static void finish_edit(const ge_edit *edit, bool applied) {
    ge_graph *graph = edit->root->graph;
    for (int32_t i = graph->nodes.count; i-- > edit->first_node;) {
        ge_node *node = graph->nodes.items[i];
        if (!applied && !node->removed) {
            ge_ir_remove_node(node);
        } else if (ge_node_label(node) == node->schema->op.name &&
                   ge_node_label(edit->root) != edit->root->schema->op.name) {
            node->name = ge_node_label(edit->root);
        }
    }
    for (int32_t i = edit->first_value; i < graph->values.count; i++) {
        ge_ir_note_unused(graph->values.items[i]);
    }
}

/* The nodes of an expansion are not the user's, so its failure names the node that is. */
static ge_status explain_failure(const ge_edit *edit, ge_status status) {
    ge_compiler *compiler = edit->driver->compiler;
    ge_error *error = &compiler->module->error;
    if (error->status == GE_OK && status == GE_NO_MEMORY) {
        return ge_module_fail_memory(compiler->module);
    }
    if (error->status == GE_OK) {
        return ge_node_fail(edit->root, status, "rewrite '%s' failed", edit->rewrite->name);
    }
    if (error->status == GE_NO_MEMORY) {
        return GE_NO_MEMORY;
    }
    if (edit->rewrite->stage == GE_STAGE_LOWER) {
        compiler->can_defer = error->status == GE_INVALID;
        ge_error name = ge_describe_node(ge_node_original(edit->root));
        if (!strstr(error->message, name.message)) {
            ge_error_append(error, " (in %s)", name.message);
        }
        return error->status;
    }
    if (!edit->is_early) {
        ge_log(&compiler->module->registry->logger, GE_LOG_WARNING, "rewrite '%s' dropped: %s",
               edit->rewrite->name, error->message);
    }
    error->status = GE_OK;
    compiler->can_defer = false;
    return GE_OK;
}

ge_status ge_edit_apply(ge_rewrite_driver *driver, ge_node *node, const ge_rewrite *rewrite,
                        ge_type_set hidden_types, bool *applied) {
    ge_graph *graph = driver->graph;
    ge_module *module = graph->module;
    ge_edit *outer = graph->edit;
    ge_edit edit = {.driver = driver,
                    .root = node,
                    .rewrite = rewrite,
                    .hidden_types = hidden_types,
                    .depth = outer ? outer->depth + 1 : 0,
                    .first_node = graph->nodes.count,
                    .first_value = graph->values.count};
    *applied = false;
    if (ge_node_has_types(node, hidden_types)) {
        return GE_OK;
    }
    if (edit.depth == DEEPEST_EDIT) {
        return ge_node_fail(node, GE_LIMIT, "its expansion does not end");
    }
    module->location = node->location;
    module->scratch = &driver->compiler->scratch;
    graph->edit = &edit;
    ge_status status = rewrite->apply(graph, node, rewrite->data);
    status = module->error.status != GE_OK ? module->error.status : status;
    status = status == GE_OK ? commit(&edit, applied) : status;
    graph->edit = outer;
    finish_edit(&edit, *applied);
    if (!outer) {
        ge_arena_reset(module->scratch);
        module->scratch = NULL;
        ge_ir_remove_unused(graph);
    }
    driver->has_changed = driver->has_changed || *applied;
    return status == GE_OK ? module->error.status : explain_failure(&edit, status);
}
