/* Turns the short forms of control flow into plain nodes. A body that is written in place is a
 * subgraph with more inputs, for the values that it captures, and an If is four nodes. */
#include "reader.h"

static const ge_body *find_body(const ge_node_reader *node, const char *key) {
    for (int32_t i = 0; i < node->bodies.count; i++) {
        if (strcmp(node->bodies.items[i].key->text, key) == 0) {
            return &node->bodies.items[i];
        }
    }
    return NULL;
}

static int32_t count_declared(const ge_body *body) {
    return body->graph->inputs.count - body->captures.count;
}

static ge_status append(ge_node_reader *node, ge_value_list values) {
    for (int32_t i = 0; i < values.count; i++) {
        GE_TRY(ge_set_node_input(node, node->inputs.count, values.items[i]));
    }
    return GE_OK;
}

static ge_status fail_count(const ge_node_reader *node, const ge_body *body, int32_t given) {
    return GE_TREE_FAIL(node->graph->module, body->key,
                        "%s passes %d operands, but its '%s' lists %d in 'inputs'", node->spec.op,
                        given, body->key->text, count_declared(body));
}

/* A Partial binds a graph's first inputs, so the captured ones move there. */
static ge_status move_captures_first(ge_node_reader *node, const ge_body *body) {
    ge_graph *graph = body->graph;
    const ge_graph_port *before = ge_arena_copy(&node->graph->node_arena, graph->inputs.items,
                                                graph->inputs.count, sizeof *before);
    for (int32_t i = 0; before && i < graph->inputs.count; i++) {
        graph->inputs.items[(i + body->captures.count) % graph->inputs.count] = before[i];
    }
    return before ? GE_OK : ge_module_fail_memory(graph->module);
}

/* Returns its output, or NULL after a failure. */
static ge_value *add(const ge_node_reader *node, const char *op, const ge_graph *callee,
                     ge_value *const *inputs, int32_t count) {
    ge_attribute graph = {.name = "graph", .kind = GE_ATTRIBUTE_GRAPH, .pointer = callee};
    ge_node_spec spec = {.op = op,
                         .inputs = inputs,
                         .input_count = count,
                         .output_count = 1,
                         .attributes = &graph,
                         .attribute_count = callee != NULL};
    const ge_node *added = ge_ir_add_node(node->graph->graph, &spec);
    return added ? added->outputs[0] : NULL;
}

static ge_status spell_out_if(ge_node_reader *node) {
    ge_module *module = node->graph->module;
    const ge_body *branches[] = {find_body(node, "then"), find_body(node, "else")};
    ge_value *operands[3] = {node->inputs.count > 0 ? node->inputs.items[0] : NULL};
    if (!operands[0] || !branches[0] || !branches[1]) {
        return ge_module_fail(module, GE_INVALID,
                              "an If needs its condition in 'in', a 'then' and an 'else'");
    }
    for (int i = 0; i < 2; i++) {
        const ge_body *body = branches[i];
        if (body->captures.count > 0 && node->inputs.count - 1 > count_declared(body)) {
            return fail_count(node, body, node->inputs.count - 1);
        }
        GE_TRY(move_captures_first(node, body));
        operands[i + 1] =
            add(node, "Partial", body->graph, body->captures.items, body->captures.count);
    }
    node->inputs.items[0] = add(node, "Switch", NULL, operands, 3);
    node->spec.op = "Call";
    node->attributes.count = 0;
    return module->error.status;
}

static ge_status bind_loop(ge_node_reader *node) {
    static const char *const keys[][2] = {{"cond", "cond_captures"}, {"body", "body_captures"}};
    int32_t given = node->inputs.count;
    for (int i = 0; i < 2; i++) {
        const ge_body *body = find_body(node, keys[i][0]);
        if (!body || body->captures.count == 0) {
            continue;
        }
        if (given != count_declared(body)) {
            return fail_count(node, body, given);
        }
        GE_TRY(append(node, body->captures));
        ge_attribute count = {keys[i][1], GE_ATTRIBUTE_INT, .integer = body->captures.count};
        if (!GE_PUSH(&node->graph->node_arena, &node->attributes, count)) {
            return ge_module_fail_memory(node->graph->module);
        }
    }
    return GE_OK;
}

static int64_t count_mapped(const ge_node_reader *node) {
    for (int32_t i = 0; i < node->attributes.count; i++) {
        if (strcmp(node->attributes.items[i].name, "over") == 0) {
            return node->attributes.items[i].integer;
        }
    }
    return node->schema->builtin == GE_BUILTIN_MAP;
}

static ge_status bind_call(ge_node_reader *node, const ge_body *body) {
    ge_value_list given = node->inputs;
    if (node->schema->builtin == GE_BUILTIN_NONE) {
        return GE_TREE_FAIL(node->graph->module, body->key,
                            "the '%s' of %s cannot read the values around it", body->key->text,
                            node->spec.op);
    }
    if (given.count > count_declared(body)) {
        return fail_count(node, body, given.count);
    }
    if (count_mapped(node) > given.count) {
        return ge_module_fail(node->graph->module, GE_INVALID,
                              "Map has %d operands, fewer than 'over'", given.count);
    }
    if (node->schema->builtin == GE_BUILTIN_PARTIAL) {
        GE_TRY(move_captures_first(node, body));
        node->inputs = body->captures;
        return append(node, given);
    }
    if (given.count < count_declared(body)) { /* those inputs get their defaults */
        GE_TRY(ge_set_node_input(node, count_declared(body) - 1, NULL));
    }
    return append(node, body->captures);
}

ge_status ge_bind_bodies(ge_node_reader *node) {
    if (node->schema->builtin == GE_BUILTIN_IF) {
        return spell_out_if(node);
    }
    if (node->schema->builtin == GE_BUILTIN_WHILE) {
        return bind_loop(node);
    }
    for (int32_t i = 0; i < node->bodies.count; i++) {
        const ge_body *body = &node->bodies.items[i];
        GE_TRY(body->captures.count > 0 ? bind_call(node, body) : GE_OK);
    }
    return GE_OK;
}
