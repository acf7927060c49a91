/* Spells While out as three graphs, in Partial, Switch and Call:
 *
 *   test(state) = cond(state) ? iteration(state) : done(state)
 *   iteration(state) = test(body(state))
 *   done(state) = state
 *
 * Captured values follow the state, and go round the loop unchanged.
 */
#include "compile.h"

typedef struct loop_graph {
    ge_graph *graph;
    ge_value **state;
} loop_graph;

static ge_status begin_graph(const ge_node *loop, const char *role, loop_graph *self) {
    ge_module *module = loop->graph->module;
    const char *name = ge_arena_format(&module->arena, "%.200s.%s", ge_node_label(loop), role);
    self->graph = name ? ge_ir_add_graph(module, name) : NULL;
    self->state = ge_arena_allocate(&module->arena, loop->input_count, sizeof *self->state);
    if (!self->graph || !self->state) {
        return ge_module_fail_memory(module);
    }
    self->graph->is_loop = true;
    const ge_graph *body = ge_ir_attribute(loop, "body")->pointer;
    for (int32_t i = 0; i < loop->input_count; i++) {
        bool is_state = i < loop->output_count && i < body->inputs.count;
        const ge_value *named = is_state ? body->inputs.items[i].value : loop->inputs[i];
        ge_port port = {.name = named->name, .tensor.rank = GE_UNKNOWN};
        self->state[i] = ge_ir_add_input(self->graph, &port, NULL);
    }
    return module->error.status;
}

/* Returns the node's outputs, or NULL after a failure. */
static ge_value **add(ge_graph *graph, const ge_node *loop, const char *op, const ge_graph *callee,
                      ge_value *const *inputs, int32_t input_count, int32_t output_count) {
    ge_attribute attribute = {.name = "graph", .kind = GE_ATTRIBUTE_GRAPH, .pointer = callee};
    ge_node_spec spec = {.op = op,
                         .name = ge_node_label(loop),
                         .inputs = inputs,
                         .input_count = inputs ? input_count : 0,
                         .output_count = output_count,
                         .attributes = &attribute,
                         .attribute_count = callee != NULL};
    ge_node *node = ge_ir_add_node(graph, &spec);
    return node ? node->outputs : NULL;
}

/* Calls `callee` on the state and on `captures` of the values after it, from `first` on. */
static ge_value **call_with(const loop_graph *self, const ge_node *loop, const ge_graph *callee,
                            int32_t first, int32_t captures, int32_t output_count) {
    int32_t count = loop->output_count;
    ge_value **arguments =
        ge_arena_copy(&self->graph->arena, self->state, count + captures, sizeof *arguments);
    if (!arguments) {
        ge_module_fail_memory(self->graph->module);
        return NULL;
    }
    memcpy(arguments + count, self->state + count + first, captures * sizeof *arguments);
    return add(self->graph, loop, "Call", callee, arguments, count + captures, output_count);
}

static ge_status end_graph(const loop_graph *self, ge_value *const *results, int32_t count) {
    for (int32_t i = 0; results && i < count; i++) {
        ge_ir_add_output(self->graph, results[i], NULL);
    }
    return self->graph->module->error.status;
}

static ge_status check_counts(const ge_node *loop, const ge_graph *cond, const ge_graph *body) {
    uint64_t of_cond = (uint64_t)ge_ir_attribute(loop, "cond_captures")->integer;
    uint64_t of_body = (uint64_t)ge_ir_attribute(loop, "body_captures")->integer;
    if (of_cond > (uint64_t)loop->input_count || of_body > loop->input_count - of_cond) {
        return ge_node_fail(loop, GE_INVALID, "captures more than its %d inputs",
                            loop->input_count);
    }
    int32_t count = loop->input_count - (int32_t)(of_cond + of_body);
    if (loop->output_count != count) {
        return ge_node_fail(loop, GE_INVALID, "has %d inputs and %d outputs, and needs as many",
                            count, loop->output_count);
    }
    if (cond->outputs.count != 1) {
        return ge_node_fail(loop, GE_INVALID, "its cond '%s' has %d outputs, and needs one bool",
                            cond->name, cond->outputs.count);
    }
    if (body->outputs.count != count) {
        return ge_node_fail(loop, GE_INVALID,
                            "its body '%s' has %d outputs, and needs one for each of the %d inputs",
                            body->name, body->outputs.count, count);
    }
    return GE_OK;
}

static ge_status replace_by_call(ge_node *node, const ge_graph *callee) {
    node->schema = ge_registry_find_op(node->graph->module->registry, "Call", GE_DEFAULT_OPSET);
    node->attribute_count = 0;
    ge_attribute attribute = {.name = "graph", .kind = GE_ATTRIBUTE_GRAPH, .pointer = callee};
    return ge_ir_set_attributes(node, &attribute, 1);
}

ge_status ge_lower_while(ge_node *node) {
    const ge_graph *cond = ge_ir_attribute(node, "cond")->pointer;
    const ge_graph *body = ge_ir_attribute(node, "body")->pointer;
    GE_TRY(check_counts(node, cond, body));
    node->graph->module->location = node->location;
    loop_graph test;
    loop_graph iteration;
    loop_graph done;
    GE_TRY(begin_graph(node, "test", &test));
    GE_TRY(begin_graph(node, "iteration", &iteration));
    GE_TRY(begin_graph(node, "done", &done));
    int32_t count = node->output_count;
    int32_t all = node->input_count;
    int32_t of_cond = (int32_t)ge_ir_attribute(node, "cond_captures")->integer;
    ge_value **again = call_with(&test, node, cond, 0, of_cond, 1);
    ge_value **go_on = add(test.graph, node, "Partial", iteration.graph, test.state, all, 1);
    ge_value **leave = add(test.graph, node, "Partial", done.graph, test.state, all, 1);
    ge_value **next = call_with(&iteration, node, body, of_cond, all - count - of_cond, count);
    if (!next || !again || !go_on || !leave) {
        return node->graph->module->error.status;
    }
    ge_value **chosen =
        add(test.graph, node, "Switch", NULL, (ge_value *[]){*again, *go_on, *leave}, 3, 1);
    GE_TRY(end_graph(&test, add(test.graph, node, "Call", NULL, chosen, 1, count), count));
    memcpy(iteration.state, next, count * sizeof *next);
    GE_TRY(end_graph(&iteration,
                     add(iteration.graph, node, "Call", test.graph, iteration.state, all, count),
                     count));
    GE_TRY(end_graph(&done, done.state, count));
    return replace_by_call(node, test.graph);
}
