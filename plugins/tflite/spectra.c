/* Lowers the Fourier transform, and the operators that make its result real again. */
#include "import.h"

static ge_value *transform(tflite_op *op, ge_value *x, int64_t length, int64_t axis, bool is_real) {
    ge_graph *graph = op->graph;
    return emit(
        graph, "DFT",
        OPERANDS(x, emit_scalar(graph, GE_INT64, &length), emit_scalar(graph, GE_INT64, &axis)),
        ATTRIBUTES(INT("onesided", is_real)));
}

/* Converters write a one-dimensional transform as one of a single row. */
static void lower_rfft(tflite_op *op) {
    int64_t lengths[TFLITE_MAX_ITEMS] = {0};
    tflite_items(op, 1, lengths);
    const ge_tensor *declared = &op->in[0]->declared;
    ge_value *x = APPLY(op->graph, "Unsqueeze", tflite_stored(op, 0), LIST(op->graph, -1));
    x = transform(op, x, lengths[1], -2, true);
    bool is_row = lengths[0] == 1 && declared->rank > 1 && declared->shape[declared->rank - 2] == 1;
    FINISH(op, "Identity", is_row ? x : transform(op, x, lengths[0], -3, false));
}

static void lower_magnitude(tflite_op *op) {
    tflite_finish(op, "ReduceL2", OPERANDS(tflite_stored(op, 0), LIST(op->graph, -1)),
                  ATTRIBUTES(INT("keepdims", 0)));
}

static void take_part(tflite_op *op, int64_t part) {
    tflite_finish(op, "Gather",
                  OPERANDS(tflite_stored(op, 0), emit_scalar(op->graph, GE_INT64, &part)),
                  ATTRIBUTES(INT("axis", -1)));
}

static void lower_real(tflite_op *op) {
    take_part(op, 0);
}

static void lower_imaginary(tflite_op *op) {
    take_part(op, 1);
}

const tflite_builtin tflite_spectra[] = {
    {"COMPLEX_ABS", 1, TFLITE_COMPLEX, lower_magnitude, NULL},
    {"IMAG", 1, TFLITE_COMPLEX, lower_imaginary, NULL},
    {"REAL", 1, TFLITE_COMPLEX, lower_real, NULL},
    {"RFFT2D", 2, TFLITE_COMPLEX, lower_rfft, NULL},
    {0},
};
