/* Lowers If and Loop to Partial, Switch and Call.
 *
 * A loop becomes two subgraphs. The body runs one iteration, and ends in a tail call of either
 * itself or the exit, which returns its arguments. The enclosing graph makes the same choice once,
 * to start. */
#include "import.h"

static const char *subgraph_name(const onnx_node *node, const char *part) {
    return ge_graph_format(node->message.graph, "%s_%s", node->name ? node->name : node->op, part);
}

proto_bytes onnx_graph_attribute(onnx_scope *scope, const onnx_node *node, const char *attribute) {
    proto_bytes body =
        proto_child(onnx_find_attribute(scope, node->message, attribute).message, ATTRIBUTE_GRAPH);
    if (!body.at) {
        onnx_node_fail(node, "it lacks the graph '%s'", attribute);
    }
    return body;
}

/* Binds every input of `callee`: in the enclosing graph, or `from_body` for the next iteration. */
static ge_value *bind_inputs(const onnx_scope *callee, bool from_body) {
    ge_graph *graph = from_body ? callee->graph : callee->parent->graph;
    ge_value **arguments =
        ge_graph_allocate(graph, (size_t)callee->parameter_count + 1, sizeof *arguments);
    int32_t count = 0;
    for (const onnx_parameter *at = callee->first_parameter; arguments && at; at = at->link) {
        arguments[count++] = from_body ? at->next : at->outer;
    }
    return ge_emit(graph, "Partial", arguments, count,
                   GE_ATTRIBUTES(GE_GRAPH("graph", callee->graph)));
}

static ge_value *import_branch(onnx_scope *scope, const onnx_node *node, const char *attribute) {
    onnx_scope branch;
    if (onnx_scope_open(&branch, scope, subgraph_name(node, attribute), false) != GE_OK) {
        return NULL;
    }
    ge_value **outputs =
        onnx_import_subgraph(&branch, node, attribute, NULL, 0, node->output_count);
    for (int32_t i = 0; outputs && i < node->output_count; i++) {
        ge_graph_add_output(branch.graph, outputs[i], NULL);
    }
    return bind_inputs(&branch, false);
}

ge_status onnx_lower_if(onnx_scope *scope, const onnx_node *node) {
    if (node->input_count != 1) {
        return onnx_node_fail(node, "it needs one input, the condition");
    }
    ge_value *if_true = import_branch(scope, node, "then_branch");
    ge_value *if_false = import_branch(scope, node, "else_branch");
    ge_value *chosen = GE_EMIT(scope->graph, "Switch", node->inputs[0], if_true, if_false);
    onnx_emit_into(scope->graph, "Call", node->name, chosen, node->outputs, node->output_count);
    return ge_graph_status(scope->graph);
}

/* A constant of one element and rank 0 or 1. */
static ge_value *emit_element(ge_graph *graph, ge_type type, int32_t rank, int64_t value) {
    ge_tensor tensor = {.data = &value, .type = type, .rank = rank, .shape = {1}};
    return ge_graph_add_constant(graph, NULL, &tensor, false);
}

ge_status onnx_loop_open(onnx_loop *loop, onnx_scope *scope, const onnx_node *node, ge_value *limit,
                         int32_t counter_rank) {
    *loop = (onnx_loop){.node = node, .limit = limit};
    GE_TRY(onnx_scope_open(&loop->body, scope, subgraph_name(node, "iteration"), false));
    loop->counter = onnx_add_parameter(&loop->body, "iteration",
                                       emit_element(scope->graph, GE_INT64, counter_rank, 0));
    loop->results =
        ge_graph_allocate(scope->graph, (size_t)node->output_count + 1, sizeof *loop->results);
    return ge_graph_status(scope->graph);
}

ge_value *onnx_loop_add_state(onnx_loop *loop, ge_value *initial) {
    onnx_parameter *state = onnx_add_parameter(&loop->body, ge_value_name(initial), initial);
    if (!state) {
        return NULL;
    }
    loop->results[loop->result_count++] = state;
    return state->inner;
}

void onnx_loop_add_scan_output(onnx_loop *loop, ge_value *item, const ge_tensor *declared) {
    ge_tensor empty = {.type = declared->type ? declared->type : GE_FLOAT32, .rank = 1};
    for (int32_t i = 0; i < declared->rank && empty.rank < GE_MAX_RANK; i++) {
        empty.shape[empty.rank++] = declared->shape[i] < 0 ? 0 : declared->shape[i];
    }
    ge_value *list =
        onnx_loop_add_state(loop, ge_graph_new_constant(loop->body.parent->graph, "rows", &empty));
    if (list) {
        loop->results[loop->result_count - 1]->next =
            GE_EMIT(loop->body.graph, "gengine.Append", list, item);
    }
}

void onnx_loop_advance(onnx_loop *loop, proto_bytes body, int32_t first, ge_value *const *values) {
    int32_t state_count = loop->result_count;
    int32_t index = -first;
    FOR_EACH(info, body, GRAPH_OUTPUT) {
        if (index >= state_count) {
            ge_port declared = onnx_port(info, NULL);
            onnx_loop_add_scan_output(loop, values[first + index], &declared.tensor);
        } else if (index >= 0) {
            loop->results[index]->next = values[first + index];
        }
        index++;
    }
}

/* Calls the body if `condition` is NULL or holds, and otherwise the exit. */
static const ge_node *emit_dispatch(const onnx_loop *loop, bool from_body, ge_graph *exit_graph,
                                    ge_value *condition, ge_value *const *outputs) {
    ge_graph *graph = from_body ? loop->body.graph : loop->body.parent->graph;
    ge_value *chosen = bind_inputs(&loop->body, from_body);
    ge_value **results = ge_graph_allocate(graph, (size_t)loop->result_count + 1, sizeof *results);
    for (int32_t i = 0; results && i < loop->result_count; i++) {
        results[i] = from_body ? loop->results[i]->next : loop->results[i]->outer;
    }
    if (condition) {
        ge_value *leave = ge_emit(graph, "Partial", results, loop->result_count,
                                  GE_ATTRIBUTES(GE_GRAPH("graph", exit_graph)));
        chosen = GE_EMIT(graph, "Switch", condition, chosen, leave);
    }
    return onnx_emit_into(graph, "Call", loop->node->name, chosen, outputs, loop->result_count);
}

static ge_value *below_limit(ge_graph *graph, ge_value *condition, ge_value *counter,
                             ge_value *limit) {
    ge_value *below = GE_EMIT(graph, "Less", counter, limit);
    return condition ? GE_EMIT(graph, "And", condition, below) : below;
}

static bool counter_is_read(const onnx_loop *loop) {
    for (int32_t i = 0; i < loop->result_count; i++) {
        if (loop->results[i]->next == loop->counter->inner) {
            return true;
        }
    }
    return loop->limit || ge_value_reader(loop->counter->inner, 0);
}

const ge_node *onnx_loop_close(onnx_loop *loop, ge_value *enter, ge_value *repeat,
                               ge_value *const *outputs) {
    ge_graph *body = loop->body.graph;
    onnx_parameter *counter = loop->counter;
    if (counter_is_read(loop)) {
        counter->next = GE_EMIT(body, "Add", counter->inner, emit_element(body, GE_INT64, 0, 1));
    }
    if (loop->limit) {
        enter = below_limit(loop->body.parent->graph, enter, counter->outer, loop->limit);
        repeat = below_limit(body, repeat, counter->next, onnx_capture(&loop->body, loop->limit));
    }
    ge_graph *exit_graph = ge_graph_add_subgraph(body, subgraph_name(loop->node, "exit"));
    for (int32_t i = 0; exit_graph && i < loop->result_count; i++) {
        ge_port port = {.size = sizeof port,
                        .name = ge_value_name(loop->results[i]->inner),
                        .tensor.rank = GE_UNKNOWN};
        ge_graph_add_output(exit_graph, ge_graph_add_input(exit_graph, &port), NULL);
    }
    const ge_node *tail = emit_dispatch(loop, true, exit_graph, repeat, NULL);
    for (int32_t i = 0; i < loop->result_count; i++) {
        ge_graph_add_output(body, ge_node_output(tail, i), NULL);
    }
    return emit_dispatch(loop, false, exit_graph, enter, outputs);
}

/* What a graph declares of its first `count` inputs or outputs. NULL if memory ran out. */
static ge_tensor *declarations(proto_bytes body, uint32_t field, int32_t count) {
    ge_tensor *tensors = ge_graph_allocate(body.graph, (size_t)count, sizeof *tensors);
    int32_t index = 0;
    FOR_EACH(info, body, field) {
        if (tensors && index < count) {
            tensors[index++] = onnx_port(info, NULL).tensor;
        }
    }
    return tensors;
}

/* A body may take an optional and give back what one holds. The loop then carries an optional, and
 * its result is what that holds in the end. */
static void close_loop(onnx_loop *loop, proto_bytes body, const ge_tensor *taken,
                       int32_t state_count, ge_value *enter, ge_value *repeat) {
    const onnx_node *node = loop->node;
    ge_graph *graph = loop->body.parent->graph;
    const ge_tensor *given = declarations(body, GRAPH_OUTPUT, state_count + 1);
    ge_value **outputs = ge_graph_allocate(graph, (size_t)node->output_count + 1, sizeof *outputs);
    for (int32_t i = 0; given && outputs && i < loop->result_count; i++) {
        onnx_parameter *state = loop->results[i];
        outputs[i] = node->outputs[i];
        if (i >= state_count || !(taken[i].type & GE_OPTIONAL)) {
            continue;
        }
        state->outer = GE_EMIT(graph, "Optional", state->outer);
        state->next = GE_EMIT(loop->body.graph, "Optional", state->next);
        if (given[i + 1].type && !(given[i + 1].type & GE_OPTIONAL)) {
            outputs[i] = ge_graph_add_value(graph, NULL);
            onnx_emit_into(graph, "OptionalGetElement", node->name, outputs[i], &node->outputs[i],
                           1);
        }
    }
    onnx_loop_close(loop, enter, repeat, outputs);
}

static bool is_always_true(const ge_value *condition) {
    /* The bound ends a cycle of Identity nodes, which the host reports later. */
    for (int i = 0; i < 8 && ge_produced_by(condition, "Identity"); i++) {
        condition = ge_node_input(ge_value_producer(condition), 0);
    }
    const uint8_t *value = ge_match_scalar(condition, GE_BOOL);
    return value && *value;
}

ge_status onnx_lower_loop(onnx_scope *scope, const onnx_node *node) {
    int32_t state_count = node->input_count > 2 ? node->input_count - 2 : 0;
    ge_value *limit = node->inputs[0];
    ge_value *enter = node->input_count > 1 ? node->inputs[1] : NULL;
    if (state_count > node->output_count) {
        return onnx_node_fail(node, "it carries %d values, but has fewer outputs", state_count);
    }
    proto_bytes body = onnx_graph_attribute(scope, node, "body");
    ge_value **inputs = ge_graph_allocate(scope->graph, (size_t)state_count + 2, sizeof *inputs);
    /* Exporters declare the counter and the condition with rank 0 or 1, and the body relies on it.
     */
    const ge_tensor *declared = declarations(body, GRAPH_INPUT, state_count + 2);
    GE_TRY(ge_graph_status(scope->graph));
    onnx_loop loop;
    GE_TRY(onnx_loop_open(&loop, scope, node, limit, declared[0].rank == 1));
    inputs[0] = loop.counter->inner;
    /* The body only ever runs while the condition holds. */
    inputs[1] = emit_element(loop.body.graph, GE_BOOL, declared[1].rank == 1, true);
    for (int32_t i = 2; i < node->input_count; i++) {
        inputs[i] = onnx_loop_add_state(&loop, node->inputs[i]);
    }
    ge_value **outputs = onnx_import_subgraph(&loop.body, node, "body", inputs, state_count + 2,
                                              node->output_count + 1);
    if (outputs) {
        onnx_loop_advance(&loop, body, 1, outputs);
        close_loop(&loop, body, declared + 2, state_count, is_always_true(enter) ? NULL : enter,
                   limit && is_always_true(outputs[0]) ? NULL : outputs[0]);
    }
    return ge_graph_status(scope->graph);
}
