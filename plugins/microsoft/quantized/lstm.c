/* DynamicQuantizeLSTM: an LSTM with 8-bit weights, whose inputs and hidden states are quantised as
 * it runs. As in ONNX Runtime on one thread, all inputs share one scale, and so do the hidden
 * states of one step. */
#include "microsoft.h"

#include <math.h>
#include <strings.h>

enum { IN_X, IN_W, IN_R, IN_BIAS, IN_LENGTHS, IN_HIDDEN, IN_CELL, IN_PEEPHOLES };
enum { IN_W_SCALE = IN_PEEPHOLES + 1, IN_W_ZERO_POINT, IN_R_SCALE, IN_R_ZERO_POINT };
enum { FORWARD, REVERSE, BIDIRECTIONAL };
enum { INPUT, OUTPUT, FORGET, CANDIDATE, GATES };

typedef struct layer {
    int64_t steps, batch, features, hidden, directions;
    float clip;
    bool is_reversed, couples_gates;
} layer;

static int scale_operand(int matrix) {
    return matrix == IN_W ? IN_W_SCALE : IN_R_SCALE;
}

static ge_status read_layer(const ge_call *call, layer *plan) {
    const ge_node *node = call->node;
    const ge_tensor *x = call->in[IN_X];
    *plan = (layer){.steps = ge_dimension(x, 0),
                    .batch = ge_dimension(x, 1),
                    .features = ge_dimension(x, 2),
                    .hidden = ge_dimension(call->in[IN_R], 1),
                    .directions = ge_node_int(node, "direction") == BIDIRECTIONAL ? 2 : 1,
                    .clip = ge_node_attribute(node, "clip") ? (float)ge_node_float(node, "clip")
                                                            : INFINITY,
                    .is_reversed = ge_node_int(node, "direction") == REVERSE,
                    .couples_gates = ge_node_int(node, "input_forget")};
    if (ge_node_attribute(node, "hidden_size")) {
        GE_TRY(ge_read_count(call, "hidden_size", 1, &plan->hidden));
    }
    return plan->clip > 0 ? GE_OK : ge_call_fail(call, "clip must be positive");
}

static ge_status infer(ge_call *call) {
    const ge_tensor *const *in = call->in;
    layer plan;
    GE_TRY(read_layer(call, &plan));
    int64_t directions = plan.directions, gates = ge_multiply_dimensions(GATES, plan.hidden);
    int64_t state[] = {directions, plan.batch, plan.hidden}, columns[] = {directions, gates};
    GE_TRY(ge_check_shape(call, in[IN_X], "X", GE_COUNTED(plan.steps, plan.batch, plan.features)));
    GE_TRY(ge_check_shape(call, in[IN_W], "W", GE_COUNTED(directions, plan.features, gates)));
    GE_TRY(ge_check_shape(call, in[IN_R], "R", GE_COUNTED(directions, plan.hidden, gates)));
    GE_TRY(ge_check_shape(call, in[IN_BIAS], "B",
                          GE_COUNTED(directions, ge_multiply_dimensions(2, gates))));
    GE_TRY(ge_check_shape(call, in[IN_LENGTHS], "sequence_lens", GE_COUNTED(plan.batch)));
    GE_TRY(ge_check_shape(call, in[IN_HIDDEN], "initial_h", 3, state));
    GE_TRY(ge_check_shape(call, in[IN_CELL], "initial_c", 3, state));
    GE_TRY(ge_check_shape(call, in[IN_PEEPHOLES], "P",
                          GE_COUNTED(directions, ge_multiply_dimensions(3, plan.hidden))));
    for (int i = IN_W_SCALE; i <= IN_R_ZERO_POINT; i++) {
        GE_TRY(ge_check_shape(call, in[i], "a scale or a zero point", in[i]->rank == 2 ? 2 : 1,
                              columns));
    }
    ge_set_shape(call->out[0], GE_COUNTED(plan.steps, directions, plan.batch, plan.hidden));
    ge_set_shape(call->out[1], 3, state);
    ge_set_shape(call->out[2], 3, state);
    return GE_OK;
}

/* ---- Unusual activations ---- */

static bool has_usual_activations(const ge_node *node) {
    const ge_attribute *list = ge_node_attribute(node, "activations");
    bool is_usual =
        !list || list->count == (ge_node_int(node, "direction") == BIDIRECTIONAL ? 6 : 3);
    for (int32_t i = 0; is_usual && list && i < list->count; i++) {
        const char *name = ((const char *const *)list->pointer)[i];
        is_usual = strcasecmp(name, i % 3 ? "Tanh" : "Sigmoid") == 0;
    }
    return is_usual;
}

/* The weights as LSTM takes them: float32, with a row for each gate. */
static ge_value *dequantize(ge_graph *graph, const ge_node *node, int matrix) {
    ge_value *parameters[2];
    for (int i = 0; i < 2; i++) {
        ge_value *stored = ge_node_input(node, scale_operand(matrix) + i);
        parameters[i] = GE_EMIT(graph, "Reshape", ge_emit_cast(graph, stored, GE_FLOAT32),
                                GE_EMIT_INTS(graph, 0, -1, 1));
    }
    ge_value *rows = ge_emit_transpose(graph, ge_node_input(node, matrix), GE_COUNTED(0, 2, 1));
    rows = GE_EMIT(graph, "Sub", ge_emit_cast(graph, rows, GE_FLOAT32), parameters[1]);
    return GE_EMIT(graph, "Mul", rows, parameters[0]);
}

/* With other activations the layer is ONNX's LSTM, so that only its weights are rounded. */
static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    if (has_usual_activations(node)) {
        return GE_OK;
    }
    ge_value *operands[IN_PEEPHOLES + 1];
    for (int i = 0; i <= IN_PEEPHOLES; i++) {
        operands[i] = i == IN_W || i == IN_R ? dequantize(graph, node, i) : ge_node_input(node, i);
    }
    int32_t count;
    const ge_attribute *attributes = ge_node_attributes(node, &count);
    const ge_node *lstm =
        ge_emit_node(graph, "LSTM", 3, operands, GE_COUNT_OF(operands), attributes, count);
    for (int32_t i = 0; i < 3; i++) {
        ms_replace(graph, node, i, ge_node_output(lstm, i));
    }
    return ge_graph_status(graph);
}

/* ---- The reference kernel ---- */

typedef struct quantization {
    float scale, zero_point;
} quantization;

/* The work of one direction. `hidden` and `cells` have a row for each sequence. */
typedef struct pass {
    const ge_call *call;
    const layer *plan;
    int64_t direction;
    int64_t *sums;
    float *gates, *hidden, *cells;
} pass;

static ge_status prepare(ge_call *call, ge_setup *setup) {
    layer plan;
    GE_TRY(read_layer(call, &plan));
    double bytes = (double)plan.hidden * (GATES * (sizeof(int64_t) + sizeof(float)) +
                                          2.0 * sizeof(float) * (double)plan.batch);
    setup->task_scratch_bytes = (size_t)fmin(bytes, 0x1p53);
    setup->flops = 2.0 * (double)plan.steps * (double)plan.batch *
                   (double)(ge_tensor_count(call->in[IN_W]) + ge_tensor_count(call->in[IN_R]));
    setup->cost_ns = 100 + setup->flops / 2;
    return ge_call_keep(call, &plan, sizeof plan);
}

/* A NaN becomes 0. */
static int quantize(float x, quantization by) {
    return (int)fminf(fmaxf(rintf(x / by.scale) + by.zero_point, 0), UINT8_MAX);
}

/* As DynamicQuantizeLinear chooses it. */
static quantization measure(const ge_call *call, const float *x, int64_t count) {
    float lowest = 0, highest = 0;
    GE_FOR_ELEMENTS(call, i, count) {
        lowest = x[i] < lowest ? x[i] : lowest;
        highest = x[i] > highest ? x[i] : highest;
    }
    quantization found = {highest == lowest ? 1 : (highest - lowest) / UINT8_MAX, 0};
    return (quantization){found.scale, (float)quantize(-lowest, found)};
}

static int load_weight(const ge_tensor *weights, int64_t at) {
    return weights->type == GE_INT8 ? ((const int8_t *)weights->data)[at]
                                    : ((const uint8_t *)weights->data)[at];
}

/* A scale or a zero point is that of a direction, or of one of its columns. */
static int64_t parameter_position(const pass *p, const ge_tensor *parameter, int64_t column) {
    return parameter->rank == 2 ? p->direction * parameter->shape[1] + column : p->direction;
}

/* Adds the product of `vector` and W or R to the gates. */
static void project(const pass *p, int matrix, const float *vector, quantization by) {
    const ge_tensor *weights = p->call->in[matrix], *scales = p->call->in[scale_operand(matrix)];
    const ge_tensor *zeros = p->call->in[scale_operand(matrix) + 1];
    int64_t depth = weights->shape[1], columns = weights->shape[2], total = 0;
    memset(p->sums, 0, (size_t)columns * sizeof *p->sums);
    GE_FOR_ROWS(p->call, k, depth, columns) {
        int64_t factor = quantize(vector[k], by) - (int)by.zero_point;
        total += factor;
        for (int64_t j = 0; j < columns; j++) {
            p->sums[j] += factor * load_weight(weights, (p->direction * depth + k) * columns + j);
        }
    }
    for (int64_t j = 0; j < columns; j++) {
        int64_t sum = p->sums[j] - total * load_weight(zeros, parameter_position(p, zeros, j));
        float scale = by.scale * ((const float *)scales->data)[parameter_position(p, scales, j)];
        p->gates[j] += (float)sum * scale;
    }
}

static float compute_gate(const pass *p, int gate, int64_t unit, float cell) {
    const ge_tensor *bias = p->call->in[IN_BIAS], *peepholes = p->call->in[IN_PEEPHOLES];
    int64_t size = p->plan->hidden;
    float sum = p->gates[gate * size + unit], clip = p->plan->clip;
    if (peepholes && gate != CANDIDATE) {
        sum += ((const float *)peepholes->data)[(3 * p->direction + gate) * size + unit] * cell;
    }
    if (bias) {
        const float *of_w = (const float *)bias->data + (p->direction * 2 * GATES + gate) * size;
        sum += of_w[unit] + of_w[GATES * size + unit];
    }
    double limited = sum > clip ? clip : sum < -clip ? -clip : sum;
    return (float)(gate == CANDIDATE ? tanh(limited) : 1 / (1 + exp(-limited)));
}

static void update_cells(const pass *p, float *hidden, float *cells) {
    for (int64_t unit = 0; unit < p->plan->hidden; unit++) {
        float input = compute_gate(p, INPUT, unit, cells[unit]);
        float forget =
            p->plan->couples_gates ? 1 - input : compute_gate(p, FORGET, unit, cells[unit]);
        cells[unit] = forget * cells[unit] + input * compute_gate(p, CANDIDATE, unit, 0);
        hidden[unit] = compute_gate(p, OUTPUT, unit, cells[unit]) * tanhf(cells[unit]);
    }
}

static int64_t length_of(const ge_call *call, int64_t item) {
    const ge_tensor *lengths = call->in[IN_LENGTHS];
    return lengths ? ((const int32_t *)lengths->data)[item] : call->in[IN_X]->shape[0];
}

static void store_row(const pass *p, int output, int64_t row, const float *values) {
    if (p->call->out[output]) {
        memcpy((float *)p->call->out[output]->data + row * p->plan->hidden, values,
               (size_t)p->plan->hidden * sizeof *values);
    }
}

static void advance(const pass *p, int64_t item, int64_t step, const quantization by[2]) {
    const layer *plan = p->plan;
    int64_t length = length_of(p->call, item), row = p->direction * plan->batch + item;
    int64_t time = plan->is_reversed || p->direction ? length - 1 - step : step;
    float *hidden = p->hidden + item * plan->hidden, *cells = p->cells + item * plan->hidden;
    if (step >= length) {
        memset(hidden, 0, (size_t)plan->hidden * sizeof *hidden); /* it no longer widens a range */
        return;
    }
    const float *x = p->call->in[IN_X]->data;
    memset(p->gates, 0, (size_t)plan->hidden * GATES * sizeof *p->gates);
    project(p, IN_W, x + (time * plan->batch + item) * plan->features, by[0]);
    project(p, IN_R, hidden, by[1]);
    update_cells(p, hidden, cells);
    store_row(p, 0, time * plan->directions * plan->batch + row, hidden);
    store_row(p, 1, row, hidden);
    store_row(p, 2, row, cells);
}

static void run_direction(void *context, int64_t direction, void *scratch) {
    const ge_call *call = context;
    const layer *plan = call->prepared;
    int64_t size = plan->batch * plan->hidden, steps = 0;
    pass p = {call, plan, direction, .sums = scratch};
    p.gates = (float *)(p.sums + GATES * plan->hidden);
    p.hidden = p.gates + GATES * plan->hidden;
    p.cells = p.hidden + size;
    for (int i = 0; i < 2; i++) {
        const float *initial = call->in[IN_HIDDEN + i] ? call->in[IN_HIDDEN + i]->data : NULL;
        GE_FOR_ELEMENTS(call, j, size) {
            p.hidden[i * size + j] = initial ? initial[direction * size + j] : 0;
        }
    }
    GE_FOR_ELEMENTS(call, item, plan->batch) {
        steps = ge_max(steps, length_of(call, item));
    }
    quantization by[2] = {
        measure(call, call->in[IN_X]->data, steps * plan->batch * plan->features)};
    for (int64_t step = 0; step < steps && !ge_call_cancelled(call); step++) {
        by[1] = measure(call, p.hidden, size);
        GE_FOR_ROWS(call, item, plan->batch, plan->hidden * (plan->hidden + plan->features)) {
            advance(&p, item, step, by);
        }
    }
}

static ge_status run(ge_call *call) {
    const layer *plan = call->prepared;
    GE_TRY(ge_check_range(call, call->in[IN_LENGTHS], "sequence_lens", 0, plan->steps));
    for (int i = 0; i < 3; i++) {
        if (call->out[i] && ge_tensor_count(call->out[i]) > 0) {
            memset(call->out[i]->data, 0, ge_tensor_bytes(call->out[i]));
        }
    }
    ge_parallel_for(call, plan->directions, run_direction, call);
    return GE_OK;
}

static const ge_op ops[] = {
    MS_OP("DynamicQuantizeLSTM",
          "X:T W:Q R:Q B?:T sequence_lens?:int32 initial_h?:T initial_c?:T P?:T W_scale:T "
          "W_zero_point:Q R_scale:T R_zero_point:Q",
          "Y?:T Y_h?:T Y_c?:T", "T:float32 Q:int8|uint8",
          "activation_alpha?:floats activation_beta?:floats activations?:strings clip?:float "
          "direction:forward|reverse|bidirectional=forward hidden_size?:int input_forget:int=0",
          "LSTM with transposed 8-bit weights, which quantises its inputs and states as it runs.",
          .flags = GE_OP_INFERS_UNRANKED, .infer = infer, .expand = expand,
          .kernel = {.prepare = prepare, .run = run}),
};

const ms_family ms_lstm_family = {ops, GE_COUNT_OF(ops)};
