/* Lowers an LSTM of int8, whose gates and cell are int16, to MatMulInteger and litert.LstmCell.
 * Scales are multiplied in float32 where LiteRT does so, since their last bits decide results. */
#include "converters/subgraphs/state.h"
#include "recurrent.h"

#include <math.h>

/* The operator's intermediate tensors give the scale of each gate's sum, and then this one. */
enum { HIDDEN = GATE_COUNT, INTERMEDIATE_COUNT };
enum { GATE_INTEGER_BITS = 3, SCALES_PER_GATE = 4 };

static float scale_of(tflite_op *op, const tflite_tensor *tensor) {
    if (!tensor || tensor->scales.count != 1) {
        tflite_fail(op, "each of its integer tensors needs one scale");
        return 1;
    }
    return tflite_scale_at(tensor, 0);
}

static float input_scale(tflite_op *op, int32_t index) {
    return scale_of(op, tflite_operand(op, index));
}

/* All layers of a model share a table. A negative `tanh_bits` asks for the sigmoid's. */
static ge_value *share_table(const tflite_layer *layer, int tanh_bits) {
    tflite_module *module = layer->op->scope->module;
    ge_value **table = tanh_bits < 0 ? &module->sigmoid : &module->tanh[tanh_bits];
    if (!*table) {
        ge_tensor tensor = {NULL, GE_INT16, 1, {LITERT_ACTIVATION_ENTRIES}};
        *table = ge_graph_new_constant(module->model.file.graph, tanh_bits < 0 ? "sigmoid" : "tanh",
                                       &tensor);
        if (!*table) {
            return NULL;
        }
        if (tanh_bits < 0) {
            litert_tabulate_sigmoid(tensor.data);
        } else {
            litert_tabulate_tanh(tensor.data, tanh_bits);
        }
    }
    return ge_graph_share_constant(layer->step, *table);
}

static bool has_peepholes(const tflite_lstm_layer *lstm) {
    return tflite_operand(lstm->layer->op, tflite_peephole(lstm, GATE_OUTPUT)) != NULL;
}

static void fill_gate_scales(const tflite_lstm_layer *lstm, int32_t gate, int cell_bits,
                             float *scales) {
    const tflite_layer *layer = lstm->layer;
    tflite_op *op = layer->op;
    float sum = lstm->norms ? scale_of(op, op->intermediates[gate]) : 0x1p-12F;
    scales[0] = input_scale(op, layer->weights + gate) * input_scale(op, layer->sequence) / sum;
    scales[1] = input_scale(op, layer->weights + LSTM_RECURRENT + gate) *
                input_scale(op, layer->states) / sum;
    scales[2] =
        has_peepholes(lstm) && gate != GATE_CELL
            ? (float)(ldexp(input_scale(op, tflite_peephole(lstm, gate)), cell_bits - 15) / sum)
            : 0;
    scales[3] = lstm->norms ? input_scale(op, lstm->norms + gate) : 0;
}

/* A clipping option in quantisation steps; 0 for none. */
static int64_t steps_of(tflite_op *op, int field, float scale, float most) {
    float steps = tflite_float_option(op, field) / scale;
    return steps > 0 ? (int64_t)fminf(steps, most) : 0;
}

/* The product of int8 values and weights of [units, features], which the step gets transposed. */
static ge_value *multiply(tflite_layer *layer, ge_value *x, int64_t zero_point, ge_value *weights) {
    ge_value *matrix =
        tflite_pass(layer, "weights", GE_EMIT(layer->op->graph, "Transpose", weights));
    return GE_EMIT(layer->step, "MatMulInteger", x, matrix,
                   tflite_scalar(layer->step, GE_INT8, (double)zero_point));
}

static ge_value *pass_gates(const tflite_lstm_layer *lstm, const char *name, int32_t first,
                            int32_t end) {
    return tflite_pass(lstm->layer, name, tflite_stack_gates(lstm, first, end));
}

static const ge_node *emit_cell(const tflite_lstm_layer *lstm, int cell_bits, int64_t zero_point) {
    enum { OUTPUT, CELL, SUMS };
    tflite_layer *layer = lstm->layer;
    tflite_op *op = layer->op;
    float scales[GATE_COUNT][SCALES_PER_GATE];
    for (int32_t gate = lstm->first_gate; gate < GATE_COUNT; gate++) {
        fill_gate_scales(lstm, gate, cell_bits, scales[gate]);
    }
    ge_value *recurrent =
        multiply(layer, layer->inner[OUTPUT], tflite_port(op->in[layer->states]).zero_point,
                 tflite_stack_gates(lstm, layer->weights + LSTM_RECURRENT, GATE_COUNT));
    ge_value *bias = pass_gates(lstm, "bias", layer->weights + LSTM_BIASES, GATE_COUNT);
    ge_value *peepholes =
        has_peepholes(lstm)
            ? pass_gates(lstm, "peepholes", layer->weights + LSTM_PEEPHOLES, GATE_COUNT - 1)
            : NULL;
    ge_value *norms = lstm->norms ? pass_gates(lstm, "norms", lstm->norms, GATE_COUNT) : NULL;
    ge_value *sigmoid = share_table(layer, -1);
    ge_value *tanh = share_table(layer, GATE_INTEGER_BITS);
    float cell_scale = input_scale(op, layer->states + 1);
    return ge_emit_node(
        layer->step, "litert.LstmCell", 2,
        GE_INPUTS(layer->inner[SUMS], recurrent, layer->inner[CELL], bias, sigmoid, tanh,
                  share_table(layer, cell_bits), peepholes, norms),
        GE_ATTRIBUTES(GE_FLOATS("scales", (GATE_COUNT - lstm->first_gate) * SCALES_PER_GATE,
                                scales[lstm->first_gate]),
                      GE_FLOAT("scale", (float)(0x1p-30 / scale_of(op, op->intermediates[HIDDEN]))),
                      GE_INT("zero_point", zero_point), GE_INT("integer_bits", cell_bits),
                      GE_INT("clip", steps_of(op, LSTM_CELL_CLIP, cell_scale, INT16_MAX))));
}

static ge_value *project(tflite_layer *layer, ge_value *hidden, int64_t zero_point) {
    tflite_op *op = layer->op;
    ge_graph *step = layer->step;
    int32_t weights = layer->weights + LSTM_PROJECTION;
    ge_value *sums = multiply(layer, hidden, zero_point, tflite_raw(op, weights));
    ge_value *bias = tflite_pass(layer, "projection_bias",
                                 tflite_raw(op, layer->weights + LSTM_PROJECTION_BIAS));
    float factor = input_scale(op, weights) * scale_of(op, op->intermediates[HIDDEN]) /
                   input_scale(op, layer->states);
    ge_value *output = tflite_rescale(step, bias ? GE_EMIT(step, "Add", sums, bias) : sums, factor,
                                      tflite_port(op->in[layer->states]));
    double bound = (double)steps_of(op, LSTM_PROJECTION_CLIP, scale_of(op, op->out[0]), INT8_MAX);
    if (bound == 0) {
        return output;
    }
    ge_value *lower = tflite_scalar(step, GE_INT8, -bound);
    return GE_EMIT(step, "Clip", output, lower, tflite_scalar(step, GE_INT8, bound));
}

/* The integer bits of the cell, or -1 unless its scale is a power of two that LiteRT takes. */
static int count_cell_bits(float scale) {
    float bits = 15 + log2f(scale);
    return fabsf(bits - roundf(bits)) < 1e-3F && bits > -0.5F && bits < 6.5F ? (int)lroundf(bits)
                                                                             : -1;
}

ge_value *tflite_build_integer_lstm(const tflite_lstm_layer *lstm) {
    tflite_layer *layer = lstm->layer;
    tflite_op *op = layer->op;
    ge_graph *graph = op->graph;
    if (op->intermediate_count != INTERMEDIATE_COUNT || !op->intermediates[HIDDEN]) {
        tflite_note_missing(op, "integers, and other than five intermediate tensors");
        return NULL;
    }
    int cell_bits = count_cell_bits(input_scale(op, layer->states + 1));
    if (cell_bits < 0) {
        tflite_fail(op, "the scale of its cell must be a power of two from 2^-15 to 2^-9");
        return NULL;
    }
    ge_value *weights =
        GE_EMIT(graph, "Transpose", tflite_stack_gates(lstm, layer->weights, GATE_COUNT));
    ge_value *x = tflite_sequence(layer, layer->sequence);
    ge_value *sums = GE_EMIT(graph, "MatMulInteger", x, weights,
                             tflite_zero_point(graph, op->in[layer->sequence]));
    if (!tflite_begin_lstm_step(lstm, sums)) {
        return NULL;
    }
    /* Before a projection, LiteRT stores the hidden values around the negated zero point. */
    bool projects = tflite_operand(op, layer->weights + LSTM_PROJECTION) != NULL;
    int64_t zero_point =
        ge_clamp(tflite_port(op->intermediates[HIDDEN]).zero_point, INT8_MIN, INT8_MAX);
    zero_point = projects ? ge_min(-zero_point, INT8_MAX) : zero_point;
    const ge_node *cell = emit_cell(lstm, cell_bits, zero_point);
    ge_value *output = ge_node_output(cell, 0);
    output = projects ? project(layer, output, zero_point) : output;
    return tflite_scan(layer, (ge_value *[]){output, ge_node_output(cell, 1)});
}
