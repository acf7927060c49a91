/* Lowers the LSTMs. ONNX's LSTM cannot replace them, since that has no projection, no normalisation
 * and no clipping of the cell, which every Keras model asks for. */
#include "recurrent.h"

/* The inputs of the operators of one direction. */
enum { WEIGHTS = 1, STATES = 18, NORMS = 20 };
/* The inputs of the step. */
enum { STEP_OUTPUT, STEP_CELL, STEP_SUMS };

ge_value *tflite_stack_gates(const tflite_lstm_layer *lstm, int32_t first, int32_t end) {
    tflite_op *op = lstm->layer->op;
    bool is_float = op->in[0]->known.type == GE_FLOAT32;
    ge_value *parts[GATE_COUNT];
    for (int32_t gate = lstm->first_gate; gate < end; gate++) {
        parts[gate] = is_float ? tflite_input(op, first + gate) : tflite_raw(op, first + gate);
    }
    return ge_emit(op->graph, "Concat", parts + lstm->first_gate, end - lstm->first_gate,
                   GE_ATTRIBUTES(GE_INT("axis", 0)));
}

bool tflite_begin_lstm_step(const tflite_lstm_layer *lstm, ge_value *sums) {
    tflite_layer *layer = lstm->layer;
    ge_graph *graph = layer->op->graph;
    ge_value *recurrent = tflite_raw(layer->op, layer->weights + LSTM_RECURRENT + GATE_OUTPUT);
    ge_value *output_width = tflite_size(graph, recurrent, 1);
    return tflite_begin_step(layer, sums,
                             GE_INPUTS(output_width, tflite_size(graph, recurrent, 0)));
}

static ge_value *pass_input(tflite_layer *layer, int32_t index) {
    const tflite_tensor *tensor = tflite_operand(layer->op, index);
    return tensor ? tflite_pass(layer, tensor->name, tflite_input(layer->op, index)) : NULL;
}

static ge_value *clip(const tflite_layer *layer, ge_value *value, int field) {
    ge_graph *step = layer->step;
    float bound = tflite_float_option(layer->op, field);
    if (!(bound > 0)) {
        return value;
    }
    ge_value *lower = tflite_scalar(step, GE_FLOAT32, -bound);
    return GE_EMIT(step, "Clip", value, lower, tflite_scalar(step, GE_FLOAT32, bound));
}

static ge_value *compute_gate(const tflite_lstm_layer *lstm, const ge_node *sums, int32_t gate,
                              ge_value *cell) {
    tflite_layer *layer = lstm->layer;
    ge_graph *step = layer->step;
    ge_value *sum = ge_node_output(sums, gate - lstm->first_gate);
    ge_value *peephole = gate == GATE_CELL ? NULL : pass_input(layer, tflite_peephole(lstm, gate));
    if (peephole) {
        sum = GE_EMIT(step, "Add", sum, GE_EMIT(step, "Mul", cell, peephole));
    }
    if (lstm->norms) {
        ge_value *scale = pass_input(layer, lstm->norms + gate);
        sum = ge_emit(step, "LayerNormalization",
                      GE_INPUTS(sum, scale, pass_input(layer, layer->weights + LSTM_BIASES + gate)),
                      GE_ATTRIBUTES(GE_FLOAT("epsilon", 1e-8)));
    }
    return gate == GATE_CELL ? tflite_activate(layer->op, step, sum)
                             : GE_EMIT(step, "Sigmoid", sum);
}

static ge_value *multiply(tflite_layer *layer, ge_value *x, ge_value *weights, ge_value *addend) {
    return ge_emit(layer->step, "Gemm",
                   GE_INPUTS(tflite_round_if_hybrid(layer, layer->step, x), weights, addend),
                   GE_ATTRIBUTES(GE_INT("transB", 1)));
}

static const ge_node *split_gates(ge_graph *graph, ge_value *sums, int32_t count) {
    return ge_emit_node(graph, "Split", count, GE_INPUTS(sums),
                        GE_ATTRIBUTES(GE_INT("axis", 1), GE_INT("num_outputs", count)));
}

static ge_value *scan_floats(const tflite_lstm_layer *lstm) {
    tflite_layer *layer = lstm->layer;
    ge_graph *step = layer->step;
    ge_value *recurrent =
        tflite_pass(layer, "recurrent_weights",
                    tflite_stack_gates(lstm, layer->weights + LSTM_RECURRENT, GATE_COUNT));
    const ge_node *sums = split_gates(
        step, multiply(layer, layer->inner[STEP_OUTPUT], recurrent, layer->inner[STEP_SUMS]),
        GATE_COUNT - lstm->first_gate);
    ge_value *cell = layer->inner[STEP_CELL];
    ge_value *forget = compute_gate(lstm, sums, GATE_FORGET, cell);
    ge_value *input = lstm->first_gate == GATE_INPUT
                          ? compute_gate(lstm, sums, GATE_INPUT, cell)
                          : GE_EMIT(step, "Sub", tflite_scalar(step, GE_FLOAT32, 1), forget);
    ge_value *update = GE_EMIT(step, "Mul", input, compute_gate(lstm, sums, GATE_CELL, cell));
    cell = clip(layer, GE_EMIT(step, "Add", GE_EMIT(step, "Mul", forget, cell), update),
                LSTM_CELL_CLIP);
    ge_value *output_gate = compute_gate(lstm, sums, GATE_OUTPUT, cell);
    ge_value *output = GE_EMIT(step, "Mul", output_gate, tflite_activate(layer->op, step, cell));
    ge_value *projection = pass_input(layer, layer->weights + LSTM_PROJECTION);
    if (projection) {
        ge_value *bias = pass_input(layer, layer->weights + LSTM_PROJECTION_BIAS);
        output = clip(layer, multiply(layer, output, projection, bias), LSTM_PROJECTION_CLIP);
    }
    return tflite_scan(layer, (ge_value *[]){output, cell});
}

static ge_value *build_float_lstm(const tflite_lstm_layer *lstm) {
    tflite_layer *layer = lstm->layer;
    tflite_op *op = layer->op;
    for (int32_t i = 0; i <= LSTM_PROJECTION; i++) {
        layer->is_hybrid |= tflite_is_hybrid(op, 0, layer->weights + i);
    }
    ge_value *sums = tflite_input_sums(layer, layer->sequence,
                                       tflite_stack_gates(lstm, layer->weights, GATE_COUNT));
    if (!lstm->norms) {
        sums = GE_EMIT(op->graph, "Add", sums,
                       tflite_stack_gates(lstm, layer->weights + LSTM_BIASES, GATE_COUNT));
    }
    if (layer->auxiliary) {
        for (int32_t gate = 0; gate < GATE_COUNT; gate++) {
            tflite_is_hybrid(op, 0, layer->auxiliary_weights + gate);
        }
        ge_value *more = tflite_stack_gates(lstm, layer->auxiliary_weights, GATE_COUNT);
        sums = GE_EMIT(op->graph, "Add", sums, tflite_input_sums(layer, layer->auxiliary, more));
    }
    return tflite_begin_lstm_step(lstm, sums) ? scan_floats(lstm) : NULL;
}

static ge_value *build_lstm(tflite_layer *layer) {
    tflite_op *op = layer->op;
    bool has_one_direction = layer->states == STATES;
    tflite_lstm_layer lstm = {
        .layer = layer,
        .first_gate = tflite_operand(op, layer->weights + GATE_INPUT) ? GATE_INPUT : GATE_FORGET,
        .norms = has_one_direction && tflite_operand(op, NORMS + GATE_FORGET) ? NORMS : 0};
    const int32_t fours[] = {layer->weights, layer->weights + LSTM_RECURRENT,
                             layer->weights + LSTM_BIASES, lstm.norms,
                             layer->auxiliary ? layer->auxiliary_weights : 0};
    for (size_t i = 0; i < GE_COUNT_OF(fours); i++) {
        if (fours[i] && !tflite_require(op, fours[i] + lstm.first_gate, fours[i] + GATE_OUTPUT)) {
            return NULL;
        }
    }
    if (!tflite_require(op, layer->states, layer->states + 1)) {
        return NULL;
    }
    if (op->in[0]->known.type == GE_FLOAT32) {
        return build_float_lstm(&lstm);
    }
    if (op->in[0]->known.type == GE_INT8 && has_one_direction) {
        return tflite_build_integer_lstm(&lstm);
    }
    tflite_note_missing(op, "an input of this type");
    return NULL;
}

static ge_value *write_real(tflite_op *op, int32_t index, ge_value *value) {
    tflite_tensor *output = op->out[index];
    if (tflite_is_quantized(output)) {
        tflite_write(
            op, index, 1, "QuantizeLinear",
            GE_INPUTS(value, tflite_scale(op->graph, output), tflite_zero_point(op->graph, output)),
            GE_NO_ATTRIBUTES);
        return GE_EMIT(op->graph, "DequantizeLinear", output->value, output->scale,
                       output->zero_point);
    }
    tflite_write(op, index, 1, "Identity", GE_INPUTS(value), GE_NO_ATTRIBUTES);
    return output->value;
}

/* The basic kernel has one matrix for the input and the last output, and gives what it computes on
 * the way as outputs too. */
static void lower_basic_lstm(tflite_op *op) {
    enum { INPUT, LAST_OUTPUT, MATRIX, BIAS, LAST_CELL };
    enum { OUTPUT, CELL, JOINED, SUMS };
    enum { INPUT_GATE, UPDATE, FORGET_GATE, OUTPUT_GATE };
    ge_graph *graph = op->graph;
    if (!tflite_require(op, INPUT, LAST_CELL) || op->out_count <= SUMS) {
        tflite_fail(op, "it lacks an output");
        return;
    }
    ge_value *x = tflite_input(op, INPUT);
    x = write_real(op, JOINED,
                   ge_emit(graph, "Concat", GE_INPUTS(x, tflite_input(op, LAST_OUTPUT)),
                           GE_ATTRIBUTES(GE_INT("axis", 1))));
    ge_value *bias = tflite_raw(op, BIAS);
    ge_value *bias_scale = tflite_scale(graph, op->in[BIAS]);
    bias = bias_scale ? GE_EMIT(graph, "DequantizeLinear", bias, bias_scale) : bias;
    ge_value *sums = ge_emit(graph, "Gemm", GE_INPUTS(x, tflite_input(op, MATRIX), bias),
                             GE_ATTRIBUTES(GE_INT("transB", 1)));
    const ge_node *parts = split_gates(graph, write_real(op, SUMS, sums), GATE_COUNT);
    ge_value *gates[GATE_COUNT];
    for (int32_t i = 0; i < GATE_COUNT; i++) {
        gates[i] = GE_EMIT(graph, i == UPDATE ? "Tanh" : "Sigmoid", ge_node_output(parts, i));
    }
    ge_value *kept = GE_EMIT(graph, "Mul", gates[FORGET_GATE], tflite_input(op, LAST_CELL));
    ge_value *added = GE_EMIT(graph, "Mul", gates[INPUT_GATE], gates[UPDATE]);
    ge_value *cell = write_real(op, CELL, GE_EMIT(graph, "Add", kept, added));
    write_real(op, OUTPUT, GE_EMIT(graph, "Mul", gates[OUTPUT_GATE], GE_EMIT(graph, "Tanh", cell)));
    tflite_write_state(op, LAST_OUTPUT, op->out[OUTPUT]->value);
    tflite_write_state(op, LAST_CELL, op->out[CELL]->value);
}

static void lower_lstm(tflite_op *op) {
    enum { IS_BASIC = 3, IS_ASYMMETRIC };
    if (tflite_byte_option(op, IS_BASIC)) {
        lower_basic_lstm(op);
        return;
    }
    tflite_layer layer = {.op = op,
                          .weights = WEIGHTS,
                          .states = STATES,
                          .is_one_step = op->in[0]->hint.rank != 3,
                          .is_time_major = true,
                          .is_asymmetric = tflite_byte_option(op, IS_ASYMMETRIC)};
    tflite_lower_layer(&layer, build_lstm);
}

static void lower_sequence_lstm(tflite_op *op) {
    enum { TIME_MAJOR = 3, IS_ASYMMETRIC, IS_DIAGONAL };
    if (tflite_byte_option(op, IS_DIAGONAL)) {
        tflite_note_missing(op, "diagonal recurrent weights");
        return;
    }
    tflite_layer layer = {.op = op,
                          .weights = WEIGHTS,
                          .states = STATES,
                          .is_time_major = tflite_byte_option(op, TIME_MAJOR),
                          .is_asymmetric = tflite_byte_option(op, IS_ASYMMETRIC)};
    tflite_lower_layer(&layer, build_lstm);
}

static void lower_bidirectional_lstm(tflite_op *op) {
    enum { MERGES = 3, TIME_MAJOR, IS_ASYMMETRIC };
    tflite_layer forward = {.op = op,
                            .weights = WEIGHTS,
                            .states = 35,
                            .auxiliary = 39,
                            .auxiliary_weights = tflite_operand(op, 40 + GATE_FORGET) ? 40 : 0,
                            .is_time_major = ge_flatbuffer_scalar(op->options, TIME_MAJOR, 1, true),
                            .is_asymmetric = tflite_byte_option(op, IS_ASYMMETRIC)};
    tflite_layer backward = {
        .weights = WEIGHTS + LSTM_OPERANDS, .states = 37, .auxiliary_weights = 44};
    tflite_lower_bidirectional(&forward, backward, tflite_byte_option(op, MERGES), build_lstm);
}

const tflite_converter tflite_lstm[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", 1, TFLITE_QDQ | TFLITE_FUSED, lower_bidirectional_lstm, NULL},
    {"LSTM", 1, TFLITE_QDQ | TFLITE_FUSED, lower_lstm, NULL},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 1, TFLITE_QDQ | TFLITE_FUSED, lower_sequence_lstm, NULL},
    {0},
};
