/* Lowers RFFT2D, and the operators that make its complex result real again. */
#include "converters.h"

static ge_value *transform(tflite_op *op, ge_value *x, int64_t axis, bool is_real) {
    ge_graph *graph = op->graph;
    ge_value *length = tflite_gather(graph, tflite_ints(op, 1), axis + 1, 0);
    return ge_emit(graph, "DFT", GE_INPUTS(x, length, ge_emit_scalar(graph, GE_INT64, &axis)),
                   GE_ATTRIBUTES(GE_INT("onesided", is_real)));
}

/* TensorFlow writes a one-dimensional transform as a two-dimensional one of a single row. */
static void lower_rfft(tflite_op *op) {
    ge_graph *graph = op->graph;
    int64_t lengths[TFLITE_MAX_INTS];
    ge_value *x = transform(
        op, GE_EMIT(graph, "Unsqueeze", tflite_raw(op, 0), GE_EMIT_INTS(graph, -1)), -2, true);
    if (tflite_known_ints(op, 1, lengths) == 2 && lengths[0] == 1) {
        FINISH(op, "Slice", x, GE_EMIT_INTS(graph, 0), GE_EMIT_INTS(graph, 1),
               GE_EMIT_INTS(graph, -3));
    } else {
        FINISH(op, "Identity", transform(op, x, -3, false));
    }
}

static void lower_complex_abs(tflite_op *op) {
    tflite_finish(op, "ReduceL2", GE_INPUTS(tflite_raw(op, 0), GE_EMIT_INTS(op->graph, -1)),
                  GE_ATTRIBUTES(GE_INT("keepdims", 0)));
}

static void lower_part(tflite_op *op) {
    int64_t part = strcmp(op->converter->name, "IMAG") == 0;
    tflite_finish(op, "Gather",
                  GE_INPUTS(tflite_raw(op, 0), ge_emit_scalar(op->graph, GE_INT64, &part)),
                  GE_ATTRIBUTES(GE_INT("axis", -1)));
}

const tflite_converter tflite_fft[] = {
    {"COMPLEX_ABS", 1, TFLITE_COMPLEX, lower_complex_abs, NULL},
    {"IMAG", 1, TFLITE_COMPLEX, lower_part, NULL},
    {"REAL", 1, TFLITE_COMPLEX, lower_part, NULL},
    {"RFFT2D", 2, TFLITE_COMPLEX, lower_rfft, NULL},
    {0},
};
