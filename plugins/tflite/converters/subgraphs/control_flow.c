/* Lowers the operators that call subgraphs, and helps converters to make subgraphs of their own. */
#include "state.h"

ge_value **tflite_add_inputs(ge_graph *graph, int32_t count) {
    ge_value **inputs = graph ? ge_graph_allocate(graph, (size_t)count + 1, sizeof *inputs) : NULL;
    for (int32_t i = 0; inputs && i < count; i++) {
        ge_port port = {.size = sizeof port,
                        .name = ge_graph_format(graph, "in_%d", i),
                        .tensor.rank = GE_UNKNOWN};
        inputs[i] = ge_graph_add_input(graph, &port);
    }
    return inputs;
}

ge_value **tflite_node_outputs(ge_graph *graph, const ge_node *node, int32_t spare) {
    int32_t count = ge_node_output_count(node);
    ge_value **values =
        node ? ge_graph_allocate(graph, (size_t)count + spare, sizeof *values) : NULL;
    for (int32_t i = 0; values && i < count; i++) {
        values[i] = ge_node_output(node, i);
    }
    return values;
}

void tflite_add_outputs(ge_graph *graph, ge_value *const *values, int32_t count) {
    for (int32_t i = 0; values && i < count; i++) {
        ge_graph_add_output(graph, values[i], NULL);
    }
}

/* A subgraph of `count` inputs that gives those from `first` on. */
static ge_graph *make_identity(ge_graph *outer, int32_t count, int32_t first) {
    ge_graph *graph = ge_graph_add_subgraph(outer, "identity");
    ge_value **inputs = tflite_add_inputs(graph, count);
    tflite_add_outputs(graph, inputs ? inputs + first : NULL, count - first);
    return graph;
}

static ge_value *bind(ge_graph *graph, ge_graph *callee, ge_value *const *inputs, int32_t count) {
    return ge_emit(graph, "Partial", inputs, count, GE_ATTRIBUTES(GE_GRAPH("graph", callee)));
}

ge_value *tflite_choose(ge_graph *graph, ge_value *condition, ge_value *if_true,
                        ge_value *if_false) {
    ge_graph *identity = make_identity(graph, 1, 0);
    return GE_EMIT(graph, "Call",
                   GE_EMIT(graph, "Switch", condition, bind(graph, identity, &if_true, 1),
                           bind(graph, identity, &if_false, 1)));
}

/* The survey has read every callee, or the import has failed before it gets here. */
static ge_graph *callee(tflite_op *op, int field) {
    return tflite_subgraph(op->model, tflite_callee(op, field)->index);
}

static void call_one_of(tflite_op *op, ge_value *condition, ge_graph *if_true, ge_graph *if_false,
                        ge_value *const *inputs, int32_t count) {
    ge_value *first = bind(op->graph, if_true, inputs, count);
    ge_value *second = bind(op->graph, if_false, inputs, count);
    tflite_write(op, 0, op->out_count, "Call",
                 GE_INPUTS(GE_EMIT(op->graph, "Switch", condition, first, second)),
                 GE_NO_ATTRIBUTES);
}

static void lower_if(tflite_op *op) {
    enum { THEN, ELSE };
    tflite_pass_state(op, THEN, ELSE);
    ge_value **inputs = tflite_inputs(op);
    if (inputs && op->out_count > 0) {
        ge_graph *if_true = callee(op, THEN);
        call_one_of(op, inputs[0], if_true, callee(op, ELSE), inputs + 1, op->in_count - 1);
    }
}

/* An index out of range picks the last branch. */
static void lower_case(tflite_op *op) {
    ge_graph *graph = op->graph;
    int32_t count = op->branches.count;
    tflite_pass_state(op, 0, count - 1);
    ge_value **inputs = tflite_inputs(op);
    ge_value **choices = ge_graph_allocate(graph, (size_t)count + 1, sizeof *choices);
    if (!inputs || !choices || op->out_count == 0) {
        return;
    }
    ge_value *index = ge_emit_cast(graph, inputs[0], GE_UINT32);
    choices[0] = GE_EMIT(graph, "Min", index, tflite_scalar(graph, GE_UINT32, count - 1));
    /* Each branch repeats the operands, so they count as items of the file. */
    ge_flatbuffer_claim(&op->model->file, NULL, 0, (size_t)count * (size_t)op->in_count);
    for (int32_t i = 0; i < count && ge_graph_status(graph) == GE_OK; i++) {
        choices[i + 1] = bind(graph, callee(op, i), inputs + 1, op->in_count - 1);
    }
    tflite_write(op, 0, op->out_count, "Call",
                 GE_INPUTS(ge_emit(graph, "Case", choices, count + 1, GE_NO_ATTRIBUTES)),
                 GE_NO_ATTRIBUTES);
}

/* Calls a loop's condition on `count` values, of which it replaces the last `shared`, the states.
 * Its verdict goes after them. */
static void test(ge_graph *graph, ge_graph *condition, ge_value **values, int32_t count,
                 int32_t shared) {
    if (!values) {
        return;
    }
    const ge_node *call = ge_emit_node(graph, "Call", 1 + shared, values, count,
                                       GE_ATTRIBUTES(GE_GRAPH("graph", condition)));
    for (int32_t i = 0; i < shared; i++) {
        values[count - shared + i] = ge_node_output(call, 1 + i);
    }
    values[count] = ge_node_output(call, 0);
}

/* A condition may assign too, but While's cannot. So it runs before the loop and after each
 * iteration, and the loop carries its verdict. */
static void lower_stateful_while(tflite_op *op, ge_graph *condition, ge_graph *body,
                                 int32_t shared) {
    int32_t count = op->in_count;
    ge_graph *iteration = ge_graph_add_subgraph(op->graph, "body_and_condition");
    ge_value **inputs = tflite_add_inputs(iteration, count + 1);
    tflite_tensor *verdict = ge_graph_allocate(op->graph, 1, sizeof *verdict);
    if (!inputs || !verdict) {
        return;
    }
    const ge_node *call = ge_emit_node(iteration, "Call", count, inputs, count,
                                       GE_ATTRIBUTES(GE_GRAPH("graph", body)));
    ge_value **next = tflite_node_outputs(iteration, call, 1);
    test(iteration, condition, next, count, shared);
    tflite_add_outputs(iteration, next, count + 1);
    /* Both lists have room for one more. */
    ge_value **first = tflite_inputs(op);
    test(op->graph, condition, first, count, shared);
    op->out[op->out_count] = verdict;
    tflite_write(op, 0, ++op->out_count, "While", first, count + 1,
                 GE_ATTRIBUTES(GE_GRAPH("cond", make_identity(op->graph, count + 1, count)),
                               GE_GRAPH("body", iteration)));
}

static void lower_while(tflite_op *op) {
    enum { CONDITION, BODY };
    int32_t shared = tflite_pass_state(op, CONDITION, BODY);
    if (op->out_count == 0) {
        return;
    }
    ge_graph *condition = callee(op, CONDITION);
    ge_graph *body = callee(op, BODY);
    if (shared > 0) {
        lower_stateful_while(op, condition, body, shared);
    } else {
        tflite_write(op, 0, op->out_count, "While", tflite_inputs(op), op->in_count,
                     GE_ATTRIBUTES(GE_GRAPH("cond", condition), GE_GRAPH("body", body)));
    }
}

/* A composite names a fused op, and brings a subgraph that computes the same. */
static void lower_composite(tflite_op *op) {
    enum { DECOMPOSITION = 1 };
    tflite_pass_state(op, DECOMPOSITION, DECOMPOSITION);
    if (op->out_count > 0) {
        tflite_write(op, 0, op->out_count, "Call", tflite_inputs(op), op->in_count,
                     GE_ATTRIBUTES(GE_GRAPH("graph", callee(op, DECOMPOSITION))));
    }
}

static void lower_call_once(tflite_op *op) {
    enum { INITIALIZER };
    if (!op->state || tflite_pass_state(op, INITIALIZER, INITIALIZER) == 0) {
        return;
    }
    tflite_tensor *has_run = tflite_holder(op, op->state);
    ge_graph *skip = make_identity(op->graph, op->in_count, 0);
    call_one_of(op, has_run->value, skip, callee(op, INITIALIZER), tflite_inputs(op), op->in_count);
    has_run->value = tflite_scalar(op->graph, GE_BOOL, true);
}

const tflite_converter tflite_control_flow[] = {
    {"CALL_ONCE", 0, TFLITE_EFFECT, lower_call_once, NULL},
    {"IF", 1, TFLITE_EFFECT, lower_if, NULL},
    {"STABLEHLO_CASE", 1, TFLITE_EFFECT, lower_case, NULL},
    {"STABLEHLO_COMPOSITE", 0, TFLITE_EFFECT, lower_composite, NULL},
    {"WHILE", 0, TFLITE_EFFECT, lower_while, NULL},
    {0},
};
