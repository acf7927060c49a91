/* The recurrent layers: RNN, GRU and LSTM. */
#include "primitives/gemm.h"

#include <strings.h>

/* A variant is the number of gates. */
enum { RNN = 1, GRU = 3, LSTM = 4 };
enum { IN_X, IN_W, IN_R, IN_BIAS, IN_LENGTHS, IN_HIDDEN, IN_CELL, IN_PEEPHOLES };
enum { FORWARD, REVERSE, BIDIRECTIONAL };

typedef enum activation_kind {
    SIGMOID,
    TANH,
    RELU,
    SOFTSIGN,
    SOFTPLUS,
    LEAKY_RELU, /* from here on they take an alpha */
    THRESHOLDED_RELU,
    ELU,
    AFFINE, /* and from here on a beta too */
    SCALED_TANH,
    HARD_SIGMOID
} activation_kind;

typedef struct activation {
    activation_kind kind;
    double alpha, beta;
} activation;

typedef struct layer {
    int64_t steps, batch, features, hidden, directions;
    activation activations[2][3];
    double clip;
    bool batch_first, reversed, couples_gates, linear_before_reset;
} layer;

/* The state of one sequence in one direction. W x and R h are kept apart, each with its bias. */
typedef struct sequence {
    const ge_call *call;
    const layer *plan;
    int64_t direction;
    const activation *activations;
    double *hidden, *cell, *from_input, *from_hidden, *input;
} sequence;

static const struct {
    const char *name;
    double alpha, beta;
} known_activations[] = {
    [SIGMOID] = {"Sigmoid", 0, 0},
    [TANH] = {"Tanh", 0, 0},
    [RELU] = {"Relu", 0, 0},
    [SOFTSIGN] = {"Softsign", 0, 0},
    [SOFTPLUS] = {"Softplus", 0, 0},
    [LEAKY_RELU] = {"LeakyRelu", 0.01, 0},
    [THRESHOLDED_RELU] = {"ThresholdedRelu", 1, 0},
    [ELU] = {"Elu", 1, 0},
    [AFFINE] = {"Affine", 1, 0},
    [SCALED_TANH] = {"ScaledTanh", 1, 1},
    [HARD_SIGMOID] = {"HardSigmoid", 0.2, 0.5},
};

static double activate(const activation *function, double x) {
    switch (function->kind) {
    case SIGMOID:
        return 1 / (1 + exp(-x));
    case TANH:
        return tanh(x);
    case RELU:
        return x < 0 ? 0 : x;
    case SOFTSIGN:
        return x / (1 + fabs(x));
    case SOFTPLUS:
        return fmax(x, 0) + log1p(exp(-fabs(x)));
    case LEAKY_RELU:
        return x < 0 ? function->alpha * x : x;
    case THRESHOLDED_RELU:
        return x <= function->alpha ? 0 : x;
    case ELU:
        return x < 0 ? function->alpha * expm1(x) : x;
    case SCALED_TANH:
        return function->alpha * tanh(function->beta * x);
    default:
        x = function->alpha * x + function->beta;
        return function->kind == AFFINE ? x : x < 0 ? 0 : x > 1 ? 1 : x;
    }
}

/* The lists of alphas and betas have entries only for the functions that take one. */
static double next_parameter(const ge_call *call, const char *name, int32_t *used, double absent) {
    const ge_attribute *list = ge_node_attribute(call->node, name);
    return list && *used < list->count ? ((const float *)list->pointer)[(*used)++] : absent;
}

static ge_status read_activations(const ge_call *call, layer *plan) {
    const ge_attribute *names = ge_node_attribute(call->node, "activations");
    int32_t each = ops_variant(call) == RNN ? 1 : ops_variant(call) - 1;
    int32_t count = each * (int32_t)plan->directions;
    int32_t alphas = 0;
    int32_t betas = 0;
    /* An RNN may state two whatever its direction, as ONNX's default does. */
    if (names && names->count != count && !(each == 1 && names->count == 2)) {
        return ge_call_fail(call, "activations needs %d names, but has %d", count, names->count);
    }
    for (int32_t i = 0; i < count; i++) {
        const char *fallback = each > 1 && i % each == 0 ? "Sigmoid" : "Tanh";
        const char *name = names ? ((const char *const *)names->pointer)[i] : fallback;
        size_t kind = 0;
        while (strcasecmp(name, known_activations[kind].name) != 0) {
            if (++kind == GE_COUNT_OF(known_activations)) {
                return ge_call_fail(call, "there is no activation named '%s'", name);
            }
        }
        activation *function = &plan->activations[i / each][i % each];
        function->kind = (activation_kind)kind;
        if (kind >= LEAKY_RELU) {
            function->alpha =
                next_parameter(call, "activation_alpha", &alphas, known_activations[kind].alpha);
        }
        if (kind >= AFFINE) {
            function->beta =
                next_parameter(call, "activation_beta", &betas, known_activations[kind].beta);
        }
    }
    return GE_OK;
}

static ge_status read_plan(const ge_call *call, layer *plan) {
    const ge_node *node = call->node;
    const ge_tensor *x = call->in[IN_X];
    bool batch_first = ge_node_int(node, "layout");
    *plan =
        (layer){.steps = ge_dimension(x, batch_first),
                .batch = ge_dimension(x, !batch_first),
                .features = ge_dimension(x, 2),
                .hidden = ge_dimension(call->in[IN_R], 2),
                .directions = ge_node_int(node, "direction") == BIDIRECTIONAL ? 2 : 1,
                .clip = ge_node_attribute(node, "clip") ? ge_node_float(node, "clip") : INFINITY,
                .batch_first = batch_first,
                .reversed = ge_node_int(node, "direction") == REVERSE,
                .couples_gates = ge_node_int(node, "input_forget"),
                .linear_before_reset = ge_node_int(node, "linear_before_reset")};
    if (ge_node_attribute(node, "hidden_size")) {
        GE_TRY(ge_read_count(call, "hidden_size", 1, &plan->hidden));
    }
    if (!(plan->clip > 0)) {
        return ge_call_fail(call, "clip must be positive, but is %g", plan->clip);
    }
    return read_activations(call, plan);
}

static ge_status infer(ge_call *call) {
    const ge_tensor *const *in = call->in;
    layer plan;
    GE_TRY(read_plan(call, &plan));
    int64_t directions = plan.directions;
    int64_t hidden = plan.hidden;
    int64_t gates = ge_multiply_dimensions(ops_variant(call), hidden);
    int64_t state[] = {plan.batch_first ? plan.batch : directions,
                       plan.batch_first ? directions : plan.batch, hidden};
    GE_TRY(ops_check_rank(call, in[IN_X], "X", 3));
    GE_TRY(ops_check_shape(call, in[IN_W], "W", GE_COUNTED(directions, gates, plan.features)));
    GE_TRY(ops_check_shape(call, in[IN_R], "R", GE_COUNTED(directions, gates, hidden)));
    GE_TRY(ops_check_shape(call, in[IN_BIAS], "B",
                           GE_COUNTED(directions, ge_multiply_dimensions(2, gates))));
    GE_TRY(ops_check_shape(call, in[IN_LENGTHS], "sequence_lens", GE_COUNTED(plan.batch)));
    GE_TRY(ops_check_shape(call, in[IN_HIDDEN], "initial_h", 3, state));
    if (ops_variant(call) == LSTM) {
        GE_TRY(ops_check_shape(call, in[IN_CELL], "initial_c", 3, state));
        GE_TRY(ops_check_shape(call, in[IN_PEEPHOLES], "P",
                               GE_COUNTED(directions, ge_multiply_dimensions(3, hidden))));
    }
    if (plan.batch_first) {
        ge_set_shape(call->out[0], GE_COUNTED(plan.batch, plan.steps, directions, hidden));
    } else {
        ge_set_shape(call->out[0], GE_COUNTED(plan.steps, directions, plan.batch, hidden));
    }
    ops_set_output_shapes(call, 1, 3, state);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    layer plan;
    GE_TRY(read_plan(call, &plan));
    setup->task_scratch_bytes = ops_double_bytes((2 + 2 * LSTM) * plan.hidden + plan.features);
    setup->flops = 2.0 * (double)plan.steps * (double)plan.batch *
                   (double)(ge_tensor_count(call->in[IN_W]) + ge_tensor_count(call->in[IN_R]));
    setup->cost_ns = 100 + setup->flops;
    return ge_call_keep(call, &plan, sizeof plan);
}

/* Computes `count` gates from `first` on, of W or R times `vector`, plus the bias. */
static void project(const sequence *seq, int matrix, const double *vector, int64_t first,
                    int64_t count) {
    const ge_call *call = seq->call;
    const ge_tensor *weights = call->in[matrix];
    int64_t rows = weights->shape[1];
    int64_t width = weights->shape[2];
    int64_t bias = (2 * seq->direction + (matrix == IN_R)) * rows;
    double *gates = matrix == IN_W ? seq->from_input : seq->from_hidden;
    GE_FOR_ROWS(call, i, count * seq->plan->hidden, width) {
        int64_t row = first * seq->plan->hidden + i;
        gates[row] = ops_load_or(call->in[IN_BIAS], bias + row, 0) +
                     ops_dot(call, weights, (seq->direction * rows + row) * width, vector, width);
    }
}

static double compute_gate(const sequence *seq, int function, int gate, int64_t unit,
                           double extra) {
    int64_t row = gate * seq->plan->hidden + unit;
    double clip = seq->plan->clip;
    double sum = seq->from_input[row] + seq->from_hidden[row] + extra;
    return activate(&seq->activations[function], sum > clip ? clip : sum < -clip ? -clip : sum);
}

static void step_rnn(const sequence *seq) {
    project(seq, IN_R, seq->hidden, 0, RNN);
    for (int64_t unit = 0; unit < seq->plan->hidden; unit++) {
        seq->hidden[unit] = compute_gate(seq, 0, 0, unit, 0);
    }
}

static void step_gru(const sequence *seq) {
    enum { UPDATE, RESET, CANDIDATE };
    const layer *plan = seq->plan;
    project(seq, IN_R, seq->hidden, 0, plan->linear_before_reset ? GRU : CANDIDATE);
    double *reset =
        plan->linear_before_reset ? seq->from_hidden + CANDIDATE * plan->hidden : seq->cell;
    for (int64_t unit = 0; unit < plan->hidden; unit++) {
        reset[unit] = compute_gate(seq, 0, RESET, unit, 0) *
                      (plan->linear_before_reset ? reset : seq->hidden)[unit];
    }
    if (!plan->linear_before_reset) {
        project(seq, IN_R, reset, CANDIDATE, 1);
    }
    for (int64_t unit = 0; unit < plan->hidden; unit++) {
        double update = compute_gate(seq, 0, UPDATE, unit, 0);
        seq->hidden[unit] =
            (1 - update) * compute_gate(seq, 1, CANDIDATE, unit, 0) + update * seq->hidden[unit];
    }
}

static double compute_peephole_gate(const sequence *seq, int gate, int64_t unit) {
    const ge_tensor *peepholes = seq->call->in[IN_PEEPHOLES];
    int64_t position = (3 * seq->direction + gate) * seq->plan->hidden + unit;
    return compute_gate(seq, 0, gate, unit,
                        peepholes ? ops_load(peepholes, position) * seq->cell[unit] : 0);
}

static void step_lstm(const sequence *seq) {
    enum { INPUT, OUTPUT, FORGET, CANDIDATE };
    project(seq, IN_R, seq->hidden, 0, LSTM);
    for (int64_t unit = 0; unit < seq->plan->hidden; unit++) {
        double input = compute_peephole_gate(seq, INPUT, unit);
        double forget =
            seq->plan->couples_gates ? 1 - input : compute_peephole_gate(seq, FORGET, unit);
        seq->cell[unit] =
            forget * seq->cell[unit] + input * compute_gate(seq, 1, CANDIDATE, unit, 0);
        seq->hidden[unit] = compute_peephole_gate(seq, OUTPUT, unit) *
                            activate(&seq->activations[2], seq->cell[unit]);
    }
}

static void advance(const sequence *seq, int64_t item, int64_t time) {
    const layer *plan = seq->plan;
    int gates = ops_variant(seq->call);
    int64_t row = plan->batch_first ? item * plan->steps + time : time * plan->batch + item;
    int64_t output = plan->batch_first
                         ? row * plan->directions + seq->direction
                         : (time * plan->directions + seq->direction) * plan->batch + item;
    ops_load_n(seq->call, seq->call->in[IN_X], row * plan->features, 1, plan->features, seq->input);
    project(seq, IN_W, seq->input, 0, gates);
    (gates == LSTM ? step_lstm : gates == GRU ? step_gru : step_rnn)(seq);
    ops_store_n(seq->call, seq->call->out[0], output * plan->hidden, 1, plan->hidden, seq->hidden);
}

static void run_sequence(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const layer *plan = call->prepared;
    const ge_tensor *lengths = call->in[IN_LENGTHS];
    int64_t size = plan->hidden;
    int64_t item = plan->batch_first ? index / plan->directions : index % plan->batch;
    int64_t direction = plan->batch_first ? index % plan->directions : index / plan->batch;
    int64_t length = lengths ? ops_load_int(lengths, item) : plan->steps;
    int states = ops_variant(call) == LSTM ? 2 : 1;
    double *memory = scratch;
    sequence seq = {.call = call,
                    .plan = plan,
                    .direction = direction,
                    .activations = plan->activations[direction],
                    .hidden = memory,
                    .cell = memory + size,
                    .from_input = memory + 2 * size,
                    .from_hidden = memory + (2 + LSTM) * size,
                    .input = memory + (2 + 2 * LSTM) * size};
    for (int i = 0; i < states; i++) {
        /* A sequence whose stated length is 0 ends in zeros, as in ONNX Runtime. */
        const ge_tensor *initial = lengths && length == 0 ? NULL : call->in[IN_HIDDEN + i];
        ops_load_n(call, initial, index * size, 1, size, memory + i * size);
    }
    for (int64_t step = 0; step < length && !ge_call_cancelled(call); step++) {
        advance(&seq, item, plan->reversed || direction ? length - 1 - step : step);
    }
    for (int i = 0; i < states; i++) {
        ops_store_n(call, call->out[1 + i], index * size, 1, size, memory + i * size);
    }
}

static ge_status run(ge_call *call) {
    const layer *plan = call->prepared;
    GE_TRY(ge_check_range(call, call->in[IN_LENGTHS], "sequence_lens", 0, plan->steps));
    if (call->in[IN_LENGTHS] && call->out[0]) {
        ops_clear(call, call->out[0]->data, (int64_t)ge_tensor_bytes(call->out[0]));
    }
    ge_parallel_for(call, plan->directions * plan->batch, run_sequence, call);
    return GE_OK;
}

#define LAYER_INPUTS "X:T W:T R:T B?:T sequence_lens?:int32 initial_h?:T"
#define LAYER_ATTRIBUTES                                                                           \
    "activation_alpha?:floats activation_beta?:floats activations?:strings clip?:float "           \
    "direction:forward|reverse|bidirectional=forward hidden_size?:int layout:int=0 "               \
    "output_sequence?:int"
#define LAYER(KIND)                                                                                \
    .flags = GE_OP_INFERS_UNRANKED, .infer = infer, .kernel = {.run = run, .prepare = prepare},    \
    .data = VARIANT(KIND)

static const ge_op ops[] = {
    OP("RNN", 1, LAYER_INPUTS, "Y?:T Y_h?:T", "T:float|bfloat16", LAYER_ATTRIBUTES,
       "A recurrent layer without gates.", LAYER(RNN)),
    OP("GRU", 1, LAYER_INPUTS, "Y?:T Y_h?:T", "T:float|bfloat16",
       LAYER_ATTRIBUTES " linear_before_reset:int=0", "A layer of gated recurrent units.",
       LAYER(GRU)),
    OP("LSTM", 1, LAYER_INPUTS " initial_c?:T P?:T", "Y?:T Y_h?:T Y_c?:T", "T:float|bfloat16",
       LAYER_ATTRIBUTES " input_forget:int=0", "A layer of long short-term memory cells.",
       LAYER(LSTM)),
};

const ops_family ops_recurrent_family = {OPS(ops)};
