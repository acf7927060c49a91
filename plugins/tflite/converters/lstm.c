/* Lowers the sequence LSTM to a loop. ONNX's LSTM cannot replace it, since that has no projection,
 * no normalisation and no clipping of the cell, which every Keras model asks for. */
#include "converters.h"

enum { GATE_INPUT, GATE_FORGET, GATE_CELL, GATE_OUTPUT, GATE_COUNT };

/* The operator's inputs. Weights come in fours, by gate; the cell gate has no peephole. */
enum {
    SEQUENCE = 0,
    WEIGHTS = 1,
    RECURRENT_WEIGHTS = 5,
    PEEPHOLES = 9,
    BIASES = 12,
    PROJECTION = 16,
    PROJECTION_BIAS = 17,
    OUTPUT_STATE = 18,
    CELL_STATE = 19,
    NORMS = 20,
    INPUT_COUNT = 24
};
enum {
    OPTION_CELL_CLIP = 1,
    OPTION_PROJECTION_CLIP,
    OPTION_TIME_MAJOR,
    OPTION_ASYMMETRIC,
    OPTION_DIAGONAL
};

/* The loop's state. What the body needs from outside follows it, and is handed on unchanged. */
enum { STATE_STEP, STATE_OUTPUT, STATE_CELL, STATE_ROWS, STATE_LENGTH, STATE_COUNT };
enum { MAX_PARAMETERS = STATE_COUNT + INPUT_COUNT };

typedef struct lstm {
    tflite_op *op;
    ge_graph *body;
    int32_t first_gate; /* without an input gate, the forget gate serves for both */
    bool is_normalized, is_hybrid;
    ge_value *outer[MAX_PARAMETERS], *inner[MAX_PARAMETERS];
    int32_t count;
} lstm;

static ge_value *add_input(ge_graph *graph, const char *name) {
    ge_port port = {.size = sizeof port, .name = name, .tensor.rank = GE_UNKNOWN};
    return ge_graph_add_input(graph, &port);
}

/* Passes a value into the body. NULL stays NULL. */
static ge_value *pass(lstm *self, const char *name, ge_value *outer) {
    if (!outer) {
        return NULL;
    }
    self->outer[self->count] = outer;
    self->inner[self->count] = add_input(self->body, name);
    return self->inner[self->count++];
}

static ge_value *pass_input(lstm *self, int32_t index) {
    const tflite_tensor *tensor = tflite_operand(self->op, index);
    return tensor ? pass(self, tensor->name, tflite_input(self->op, index)) : NULL;
}

static ge_value *stack_gates(const lstm *self, int32_t first_input) {
    ge_value *parts[GATE_COUNT];
    for (int32_t gate = self->first_gate; gate < GATE_COUNT; gate++) {
        parts[gate] = tflite_input(self->op, first_input + gate);
    }
    return ge_emit(self->op->graph, "Concat", parts + self->first_gate,
                   GATE_COUNT - self->first_gate, GE_ATTRIBUTES(GE_INT("axis", 0)));
}

/* A variable starts each run as zeros, with the size that `axis` of the recurrent weights has. */
static ge_value *initial_state(tflite_op *op, int32_t index, ge_value *batch, int64_t axis) {
    ge_graph *graph = op->graph;
    ge_value *size = GE_EMIT(
        graph, "Gather", GE_EMIT(graph, "Shape", tflite_raw(op, RECURRENT_WEIGHTS + GATE_OUTPUT)),
        GE_EMIT_INTS(graph, axis));
    ge_value *shape = tflite_concat(graph, batch, size);
    tflite_tensor *state = tflite_operand(op, index);
    if (state && (state->value || !state->is_variable)) {
        return GE_EMIT(graph, "Reshape", tflite_input(op, index), shape);
    }
    return GE_EMIT(graph, "ConstantOfShape", shape);
}

/* In a hybrid LSTM, what is multiplied by weights is first rounded to 8 bits. */
static ge_value *gemm_input(const lstm *self, ge_graph *graph, ge_value *value) {
    bool is_asymmetric = tflite_byte_option(self->op, OPTION_ASYMMETRIC);
    return self->is_hybrid ? tflite_fake_quantize(graph, value, 1, is_asymmetric) : value;
}

static ge_value *clip(const lstm *self, ge_value *value, int field) {
    float bound = tflite_float_option(self->op, field);
    return bound > 0
               ? GE_EMIT(self->body, "Clip", value, tflite_scalar(self->body, GE_FLOAT32, -bound),
                         tflite_scalar(self->body, GE_FLOAT32, bound))
               : value;
}

static ge_value *compute_gate(lstm *self, const ge_node *sums, int32_t gate, ge_value *cell) {
    ge_graph *body = self->body;
    ge_value *sum = ge_node_output(sums, gate - self->first_gate);
    ge_value *peephole =
        gate == GATE_CELL ? NULL : pass_input(self, PEEPHOLES + gate - (gate == GATE_OUTPUT));
    if (peephole) {
        sum = GE_EMIT(body, "Add", sum, GE_EMIT(body, "Mul", cell, peephole));
    }
    if (self->is_normalized) {
        ge_value *scale = pass_input(self, NORMS + gate);
        sum = ge_emit(body, "LayerNormalization",
                      GE_INPUTS(sum, scale, pass_input(self, BIASES + gate)),
                      GE_ATTRIBUTES(GE_FLOAT("epsilon", 1e-8)));
    }
    return gate == GATE_CELL ? tflite_activate(self->op, body, sum) : GE_EMIT(body, "Sigmoid", sum);
}

/* `input_gates` is the input's contribution to the gates, for every step. */
static void build_body(lstm *self, ge_value *input_gates) {
    ge_graph *body = self->body;
    ge_value *const *state = self->inner;
    int32_t gates = GATE_COUNT - self->first_gate;
    ge_value *sum =
        GE_EMIT(body, "Gather", pass(self, "input_gates", input_gates), state[STATE_STEP]);
    ge_value *recurrent = pass(self, "recurrent_weights", stack_gates(self, RECURRENT_WEIGHTS));
    sum = ge_emit(body, "Gemm",
                  GE_INPUTS(gemm_input(self, body, state[STATE_OUTPUT]), recurrent, sum),
                  GE_ATTRIBUTES(GE_INT("transB", 1)));
    const ge_node *sums =
        ge_emit_node(body, "Split", gates, GE_INPUTS(sum),
                     GE_ATTRIBUTES(GE_INT("axis", 1), GE_INT("num_outputs", gates)));
    ge_value *cell = state[STATE_CELL];
    ge_value *forget = compute_gate(self, sums, GATE_FORGET, cell);
    ge_value *input = self->first_gate == GATE_INPUT
                          ? compute_gate(self, sums, GATE_INPUT, cell)
                          : GE_EMIT(body, "Sub", tflite_scalar(body, GE_FLOAT32, 1), forget);
    ge_value *update = GE_EMIT(body, "Mul", input, compute_gate(self, sums, GATE_CELL, cell));
    cell = clip(self, GE_EMIT(body, "Add", GE_EMIT(body, "Mul", forget, cell), update),
                OPTION_CELL_CLIP);
    ge_value *output_gate = compute_gate(self, sums, GATE_OUTPUT, cell);
    ge_value *output = GE_EMIT(body, "Mul", output_gate, tflite_activate(self->op, body, cell));
    ge_value *projection = pass_input(self, PROJECTION);
    if (projection) {
        output = ge_emit(body, "Gemm",
                         GE_INPUTS(gemm_input(self, body, output), projection,
                                   pass_input(self, PROJECTION_BIAS)),
                         GE_ATTRIBUTES(GE_INT("transB", 1)));
        output = clip(self, output, OPTION_PROJECTION_CLIP);
    }
    ge_value *next[] = {GE_EMIT(body, "Add", state[STATE_STEP], tflite_scalar(body, GE_INT64, 1)),
                        output, cell, GE_EMIT(body, "gengine.Append", state[STATE_ROWS], output)};
    for (int32_t i = 0; i < self->count; i++) {
        ge_graph_add_output(body, i < STATE_LENGTH ? next[i] : state[i], NULL);
    }
}

static ge_graph *build_condition(const lstm *self) {
    ge_graph *graph = ge_graph_add_subgraph(self->body, "lstm_cond");
    if (!graph) {
        return NULL;
    }
    ge_value *state[MAX_PARAMETERS] = {0};
    for (int32_t i = 0; i < self->count; i++) {
        state[i] = add_input(graph, ge_value_name(self->inner[i]));
    }
    ge_graph_add_output(graph, GE_EMIT(graph, "Less", state[STATE_STEP], state[STATE_LENGTH]),
                        NULL);
    return graph;
}

static void pass_initial_state(lstm *self, ge_value *sequence) {
    ge_graph *graph = self->op->graph;
    ge_value *shape = GE_EMIT(graph, "Shape", sequence);
    ge_value *batch = GE_EMIT(graph, "Gather", shape, GE_EMIT_INTS(graph, 1));
    ge_value *output = initial_state(self->op, OUTPUT_STATE, batch, 1);
    ge_value *no_rows =
        tflite_concat(graph, GE_EMIT_INTS(graph, 0), GE_EMIT(graph, "Shape", output));
    pass(self, "step", tflite_scalar(graph, GE_INT64, 0));
    pass(self, "output", output);
    pass(self, "cell", initial_state(self->op, CELL_STATE, batch, 0));
    pass(self, "outputs", GE_EMIT(graph, "ConstantOfShape", no_rows));
    pass(self, "length", tflite_gather(graph, shape, 0, 0));
}

/* The operator leaves its last state in its variables, for any that reads them later. */
static void store_state(tflite_op *op, int32_t index, ge_value *value) {
    tflite_tensor *state = tflite_operand(op, index);
    if (state && state->is_variable && state->known.type == GE_FLOAT32) {
        state->value = value;
    }
}

static void lower_lstm(tflite_op *op) {
    static const int64_t swap[] = {1, 0, 2};
    ge_graph *graph = op->graph;
    if (tflite_byte_option(op, OPTION_DIAGONAL)) {
        tflite_note_missing(op, "diagonal recurrent weights");
        return;
    }
    lstm self = {.op = op,
                 .body = ge_graph_add_subgraph(graph, "lstm_step"),
                 .first_gate = tflite_operand(op, WEIGHTS + GATE_INPUT) ? GATE_INPUT : GATE_FORGET,
                 .is_normalized = tflite_operand(op, NORMS + GATE_FORGET) != NULL};
    if (!self.body) {
        return;
    }
    for (int32_t i = WEIGHTS; i <= PROJECTION; i++) {
        self.is_hybrid |= tflite_is_hybrid(op, SEQUENCE, i);
    }
    bool is_time_major = tflite_byte_option(op, OPTION_TIME_MAJOR);
    ge_value *x =
        is_time_major ? tflite_input(op, SEQUENCE) : tflite_permuted(op, SEQUENCE, 3, swap);
    ge_value *input_gates = GE_EMIT(graph, "MatMul", gemm_input(&self, graph, x),
                                    GE_EMIT(graph, "Transpose", stack_gates(&self, WEIGHTS)));
    input_gates = self.is_normalized
                      ? input_gates
                      : GE_EMIT(graph, "Add", input_gates, stack_gates(&self, BIASES));
    pass_initial_state(&self, x);
    build_body(&self, input_gates);
    const ge_node *loop = ge_emit_node(
        graph, "While", self.count, self.outer, self.count,
        GE_ATTRIBUTES(GE_GRAPH("cond", build_condition(&self)), GE_GRAPH("body", self.body)));
    store_state(op, OUTPUT_STATE, ge_node_output(loop, STATE_OUTPUT));
    store_state(op, CELL_STATE, ge_node_output(loop, STATE_CELL));
    op->activation = 0; /* it was the cell's */
    ge_attribute order = GE_INTS("perm", 3, swap);
    tflite_finish(op, is_time_major ? "Identity" : "Transpose",
                  GE_INPUTS(ge_node_output(loop, STATE_ROWS)), &order, !is_time_major);
}

const tflite_converter tflite_lstm[] = {
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", 1, TFLITE_QDQ | TFLITE_FUSED, lower_lstm, NULL},
    {0},
};
