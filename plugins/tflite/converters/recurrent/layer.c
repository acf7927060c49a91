/* Runs the step of a recurrent layer along time, in one direction or in both. */
#include "recurrent.h"

bool tflite_require(tflite_op *op, int32_t first, int32_t last) {
    for (int32_t i = first; i <= last; i++) {
        if (!tflite_operand(op, i)) {
            tflite_fail(op, ge_graph_format(op->graph, "it lacks input %d", i));
            return false;
        }
    }
    return true;
}

static ge_value *swap_axes(const tflite_layer *layer, ge_value *value) {
    return layer->is_time_major
               ? value
               : ge_emit_transpose(layer->op->graph, value, 3, (int64_t[]){1, 0, 2});
}

static ge_value *reverse_time(const tflite_layer *layer, ge_value *value) {
    ge_graph *graph = layer->op->graph;
    return layer->is_backward ? GE_EMIT(graph, "Slice", value, GE_EMIT_INTS(graph, -1),
                                        GE_EMIT_INTS(graph, INT64_MIN), GE_EMIT_INTS(graph, 0),
                                        GE_EMIT_INTS(graph, -1))
                              : value;
}

ge_value *tflite_sequence(const tflite_layer *layer, int32_t index) {
    ge_graph *graph = layer->op->graph;
    ge_value *x = tflite_raw(layer->op, index);
    return layer->is_one_step ? GE_EMIT(graph, "Unsqueeze", x, GE_EMIT_INTS(graph, 0))
                              : reverse_time(layer, swap_axes(layer, x));
}

ge_value *tflite_round_if_hybrid(const tflite_layer *layer, ge_graph *graph, ge_value *value) {
    return layer->is_hybrid ? tflite_fake_quantize(graph, value, 1, layer->is_asymmetric) : value;
}

ge_value *tflite_input_sums(const tflite_layer *layer, int32_t index, ge_value *weights) {
    ge_graph *graph = layer->op->graph;
    ge_value *x = tflite_round_if_hybrid(layer, graph, tflite_sequence(layer, index));
    return GE_EMIT(graph, "MatMul", x, GE_EMIT(graph, "Transpose", weights));
}

ge_value *tflite_size(ge_graph *graph, ge_value *value, int64_t axis) {
    return GE_EMIT(graph, "Gather", GE_EMIT(graph, "Shape", value), GE_EMIT_INTS(graph, axis));
}

ge_value *tflite_read_state(tflite_op *op, int32_t index, ge_value *batch, ge_value *width) {
    ge_graph *graph = op->graph;
    ge_value *shape = ge_emit_concat(graph, batch, width);
    ge_value *rows = ge_emit_reshape(graph, tflite_raw(op, index),
                                     ge_emit_concat(graph, GE_EMIT_INTS(graph, -1), width));
    return ge_emit_reshape(graph, GE_EMIT(graph, "Expand", rows, shape), shape);
}

void tflite_write_state(tflite_op *op, int32_t index, ge_value *value) {
    if (op->in[index]->is_variable) {
        tflite_assign(op->in[index], value);
    }
}

ge_value *tflite_pass(tflite_layer *layer, const char *name, ge_value *outer) {
    if (!outer) {
        return NULL;
    }
    ge_port port = {.size = sizeof port, .name = name, .tensor.rank = GE_UNKNOWN};
    layer->outer[layer->count] = outer;
    layer->inner[layer->count] = ge_graph_add_input(layer->step, &port);
    return layer->inner[layer->count++];
}

bool tflite_begin_step(tflite_layer *layer, ge_value *sums, ge_value *const *widths,
                       int32_t state_count) {
    ge_graph *graph = layer->op->graph;
    ge_value *batch = tflite_size(graph, sums, 1);
    layer->step = ge_graph_add_subgraph(graph, "step");
    layer->state_count = state_count;
    for (int32_t i = 0; layer->step && i < state_count; i++) {
        tflite_pass(layer, i == 0 ? "output" : "cell",
                    tflite_read_state(layer->op, layer->states + i, batch, widths[i]));
    }
    return layer->step && tflite_pass(layer, "sums", sums);
}

/* Calls the step on `sums` in place of those of all steps, and replaces the states in `values`. */
static void call_step(const tflite_layer *layer, ge_graph *graph, ge_value **values,
                      ge_value *sums) {
    ge_value *inputs[TFLITE_MAX_STEP_INPUTS];
    memcpy(inputs, values, layer->count * sizeof *inputs);
    inputs[layer->state_count] = sums;
    const ge_node *call = ge_emit_node(graph, "Call", layer->state_count, inputs, layer->count,
                                       GE_ATTRIBUTES(GE_GRAPH("graph", layer->step)));
    for (int32_t i = 0; i < layer->state_count; i++) {
        values[i] = ge_node_output(call, i);
    }
}

/* What the loop carries after the inputs of the step. */
enum { LOOP_TIME, LOOP_ROWS, LOOP_LENGTH, LOOP_COUNT };

static ge_graph *build_condition(const tflite_layer *layer) {
    ge_graph *graph = ge_graph_add_subgraph(layer->step, "has_more_steps");
    ge_value **values = tflite_add_inputs(graph, layer->count + LOOP_COUNT);
    if (values) {
        ge_value **loop = values + layer->count;
        ge_graph_add_output(graph, GE_EMIT(graph, "Less", loop[LOOP_TIME], loop[LOOP_LENGTH]),
                            NULL);
    }
    return graph;
}

static ge_graph *build_body(const tflite_layer *layer) {
    ge_graph *graph = ge_graph_add_subgraph(layer->step, "next_step");
    ge_value **values = tflite_add_inputs(graph, layer->count + LOOP_COUNT);
    if (values) {
        ge_value **loop = values + layer->count;
        call_step(layer, graph, values,
                  GE_EMIT(graph, "Gather", values[layer->state_count], loop[LOOP_TIME]));
        loop[LOOP_TIME] = GE_EMIT(graph, "Add", loop[LOOP_TIME], tflite_scalar(graph, GE_INT64, 1));
        loop[LOOP_ROWS] = GE_EMIT(graph, "gengine.Append", loop[LOOP_ROWS], values[0]);
        tflite_add_outputs(graph, values, layer->count + LOOP_COUNT);
    }
    return graph;
}

/* The next two take the step's inputs, and give the last states and then all outputs. */
static ge_graph *build_loop(const tflite_layer *layer) {
    ge_graph *graph = ge_graph_add_subgraph(layer->step, "all_steps");
    ge_value **inputs = tflite_add_inputs(graph, layer->count);
    if (!inputs) {
        return NULL;
    }
    ge_value *values[TFLITE_MAX_STEP_INPUTS + LOOP_COUNT];
    memcpy(values, inputs, layer->count * sizeof *values);
    ge_value **loop = values + layer->count;
    ge_value *lengths = GE_EMIT(graph, "Shape", values[layer->state_count]);
    ge_value *row = GE_EMIT(graph, "Shape", values[0]);
    ge_type type = layer->op->in[layer->states]->known.type;
    loop[LOOP_TIME] = tflite_scalar(graph, GE_INT64, 0);
    loop[LOOP_ROWS] = GE_EMIT(graph, "Expand", tflite_scalar(graph, type, 0),
                              ge_emit_concat(graph, GE_EMIT_INTS(graph, 0), row));
    loop[LOOP_LENGTH] = ge_emit_gather(graph, lengths, 0, 0);
    ge_graph *condition = build_condition(layer);
    int32_t count = layer->count + LOOP_COUNT;
    const ge_node *node = ge_emit_node(
        graph, "While", count, values, count,
        GE_ATTRIBUTES(GE_GRAPH("cond", condition), GE_GRAPH("body", build_body(layer))));
    tflite_add_outputs(graph, tflite_node_outputs(graph, node, 0), layer->state_count);
    /* This tells the compiler how many rows there are. */
    ge_value *shape = ge_emit_concat(graph, tflite_size(graph, values[layer->state_count], 0), row);
    ge_graph_add_output(
        graph, ge_emit_reshape(graph, ge_node_output(node, layer->count + LOOP_ROWS), shape), NULL);
    return graph;
}

static ge_graph *build_single_step(const tflite_layer *layer) {
    ge_graph *graph = ge_graph_add_subgraph(layer->step, "one_step");
    ge_value **values = tflite_add_inputs(graph, layer->count);
    if (values) {
        ge_value *time = GE_EMIT_INTS(graph, 0);
        call_step(layer, graph, values,
                  GE_EMIT(graph, "Squeeze", values[layer->state_count], time));
        values[layer->state_count] = GE_EMIT(graph, "Unsqueeze", values[0], time);
        tflite_add_outputs(graph, values, layer->state_count + 1);
    }
    return graph;
}

static ge_value *bind(const tflite_layer *layer, ge_graph *callee) {
    return ge_emit(layer->op->graph, "Partial", layer->outer, layer->count,
                   GE_ATTRIBUTES(GE_GRAPH("graph", callee)));
}

/* A model for a stream takes one step in each run, and needs no loop. The shape in the file is only
 * a hint of that, so the compiler has the last word. */
static ge_value *choose_steps(const tflite_layer *layer) {
    ge_graph *graph = layer->op->graph;
    if (layer->is_one_step) {
        return bind(layer, build_single_step(layer));
    }
    ge_value *loop = bind(layer, build_loop(layer));
    if (ge_dimension(&layer->op->in[layer->sequence]->hint, !layer->is_time_major) != 1) {
        return loop;
    }
    ge_value *length = tflite_size(graph, layer->outer[layer->state_count], 0);
    ge_value *is_single = GE_EMIT(graph, "Equal", length, GE_EMIT_INTS(graph, 1));
    return GE_EMIT(graph, "Switch", is_single, bind(layer, build_single_step(layer)), loop);
}

ge_value *tflite_scan(tflite_layer *layer, ge_value *const *next) {
    ge_graph *graph = layer->op->graph;
    tflite_add_outputs(layer->step, next, layer->state_count);
    const ge_node *call = ge_emit_node(graph, "Call", layer->state_count + 1,
                                       GE_INPUTS(choose_steps(layer)), GE_NO_ATTRIBUTES);
    for (int32_t i = 0; i < layer->state_count; i++) {
        tflite_write_state(layer->op, layer->states + i, ge_node_output(call, i));
    }
    return layer->is_one_step
               ? ge_node_output(call, 0)
               : swap_axes(layer, reverse_time(layer, ge_node_output(call, layer->state_count)));
}

/* A builder gives NULL after a failure, and for what it notes as missing. */
static void write_output(tflite_op *op, int32_t index, ge_value *value) {
    if (value) {
        tflite_write(op, index, 1, "Identity", GE_INPUTS(value), GE_NO_ATTRIBUTES);
    }
}

void tflite_lower_layer(tflite_layer *layer, tflite_layer_builder build) {
    write_output(layer->op, 0, build(layer));
}

void tflite_lower_bidirectional(tflite_layer *forward, tflite_layer backward, bool merges,
                                tflite_layer_builder build) {
    tflite_op *op = forward->op;
    backward.op = op;
    backward.is_backward = true;
    backward.is_time_major = forward->is_time_major;
    backward.is_asymmetric = forward->is_asymmetric;
    forward->auxiliary = tflite_operand(op, forward->auxiliary) ? forward->auxiliary : 0;
    if (!forward->auxiliary_weights) {
        backward.sequence = forward->auxiliary;
        forward->auxiliary = 0;
    }
    backward.auxiliary = forward->auxiliary;
    ge_value *first = build(forward);
    ge_value *second = first ? build(&backward) : NULL;
    if (second && merges) {
        tflite_write(op, 0, 1, "Concat", GE_INPUTS(first, second),
                     GE_ATTRIBUTES(GE_INT("axis", 2)));
    } else if (second) {
        write_output(op, 0, first);
        write_output(op, 1, second);
    }
}
