/* Lowers SVDF. Each filter remembers its last few responses to the input and weighs them by age,
 * and each unit sums `rank` filters. */
#include "recurrent.h"

enum { INPUT, FEATURE_WEIGHTS, TIME_WEIGHTS, BIAS, STATE };
enum { OPTION_RANK, OPTION_ACTIVATION, OPTION_ASYMMETRIC };

/* Moves `responses` into the state, and gives that as [batch, filters, memory]. */
static ge_value *remember(tflite_op *op, ge_value *responses) {
    ge_graph *graph = op->graph;
    ge_value *batch = tflite_size(graph, responses, 0);
    ge_value *time_weights = tflite_raw(op, TIME_WEIGHTS);
    ge_value *width = GE_EMIT(graph, "Mul", tflite_size(graph, time_weights, 0),
                              tflite_size(graph, time_weights, 1));
    ge_value *memory =
        ge_emit_reshape(graph, tflite_read_state(op, STATE, batch, width),
                        ge_emit_concat(graph, batch, GE_EMIT(graph, "Shape", time_weights)));
    ge_value *age = GE_EMIT_INTS(graph, 2);
    ge_value *kept = GE_EMIT(graph, "Slice", memory, GE_EMIT_INTS(graph, 1),
                             GE_EMIT_INTS(graph, INT64_MAX), age);
    memory = ge_emit(graph, "Concat", GE_INPUTS(kept, GE_EMIT(graph, "Unsqueeze", responses, age)),
                     GE_ATTRIBUTES(GE_INT("axis", 2)));
    tflite_write_state(op, STATE,
                       ge_emit_reshape(graph, memory, ge_emit_concat(graph, batch, width)));
    return memory;
}

static ge_value *sum_units(tflite_op *op, ge_value *memory, ge_value *time_weights) {
    ge_graph *graph = op->graph;
    ge_value *length = GE_EMIT(graph, "Mul", tflite_size(graph, time_weights, 1),
                               GE_EMIT_INTS(graph, tflite_int_option(op, OPTION_RANK)));
    ge_value *shape = ge_emit_concat(graph, GE_EMIT_INTS(graph, 0, -1), length);
    ge_value *units = GE_EMIT(graph, "Reshape", GE_EMIT(graph, "Mul", memory, time_weights), shape);
    ge_value *sums = ge_emit(graph, "ReduceSum", GE_INPUTS(units, GE_EMIT_INTS(graph, 2)),
                             GE_ATTRIBUTES(GE_INT("keepdims", 0)));
    return op->in[BIAS] ? GE_EMIT(graph, "Add", sums, tflite_raw(op, BIAS)) : sums;
}

/* LiteRT applies no activation here: the output's range does that. */
static void lower_integer_svdf(tflite_op *op) {
    ge_graph *graph = op->graph;
    double scales[STATE + 1];
    for (int32_t i = 0; i <= STATE; i++) {
        scales[i] = i == BIAS ? 1 : tflite_port(op->in[i]).scale;
    }
    ge_port output = tflite_port(op->out[0]);
    if (scales[INPUT] * scales[FEATURE_WEIGHTS] * scales[TIME_WEIGHTS] * scales[STATE] == 0 ||
        output.scale == 0) {
        tflite_fail(op, "an integer tensor has no scale");
    }
    ge_value *sums = GE_EMIT(graph, "MatMulInteger", tflite_raw(op, INPUT),
                             GE_EMIT(graph, "Transpose", tflite_raw(op, FEATURE_WEIGHTS)),
                             tflite_zero_point(graph, op->in[INPUT]));
    ge_value *responses =
        tflite_rescale(graph, sums, scales[INPUT] * scales[FEATURE_WEIGHTS] / scales[STATE],
                       (ge_port){.tensor.type = GE_INT16});
    ge_value *memory = ge_emit_cast(graph, remember(op, responses), GE_INT32);
    sums = sum_units(op, memory, ge_emit_cast(graph, tflite_raw(op, TIME_WEIGHTS), GE_INT32));
    double factor = scales[STATE] * scales[TIME_WEIGHTS] / output.scale;
    tflite_write(op, 0, 1, "Identity", GE_INPUTS(tflite_rescale(graph, sums, factor, output)),
                 GE_NO_ATTRIBUTES);
}

static void lower_float_svdf(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *x = tflite_raw(op, INPUT);
    if (tflite_is_hybrid(op, INPUT, FEATURE_WEIGHTS)) {
        x = tflite_fake_quantize(graph, x, 1, tflite_byte_option(op, OPTION_ASYMMETRIC));
    }
    tflite_is_hybrid(op, INPUT, TIME_WEIGHTS);
    ge_value *responses = ge_emit(graph, "Gemm", GE_INPUTS(x, tflite_input(op, FEATURE_WEIGHTS)),
                                  GE_ATTRIBUTES(GE_INT("transB", 1)));
    ge_value *memory = remember(op, responses);
    op->activation = tflite_byte_option(op, OPTION_ACTIVATION);
    ge_value *sums = sum_units(op, memory, tflite_input(op, TIME_WEIGHTS));
    tflite_write(op, 0, 1, "Identity", GE_INPUTS(tflite_activate(op, graph, sums)),
                 GE_NO_ATTRIBUTES);
}

static void lower_svdf(tflite_op *op) {
    if (!tflite_require(op, STATE, STATE)) {
        return;
    }
    ge_type type = op->in[INPUT]->known.type;
    if (tflite_int_option(op, OPTION_RANK) < 1) {
        tflite_fail(op, "its rank must be positive");
    } else if (type == GE_FLOAT32) {
        lower_float_svdf(op);
    } else if (type == GE_INT8 && op->in[STATE]->known.type == GE_INT16) {
        lower_integer_svdf(op);
    } else {
        tflite_note_missing(op, "integers other than an int8 input and an int16 state");
    }
}

const tflite_converter tflite_svdf[] = {
    {"SVDF", 3, TFLITE_QDQ, lower_svdf, NULL},
    {0},
};
