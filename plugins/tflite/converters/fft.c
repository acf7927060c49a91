/* Lowers RFFT2D, the operators that make its result real again, and the Hadamard transform. */
#include "converters.h"

#include <math.h>

static ge_value *transform(tflite_op *op, ge_value *x, int64_t axis, bool is_real) {
    ge_graph *graph = op->graph;
    ge_value *length = ge_emit_gather(graph, tflite_ints(op, 1), axis + 1, 0);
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

static ge_value *hadamard_matrix(ge_graph *graph, int64_t size, float scale) {
    ge_tensor matrix = {NULL, GE_FLOAT32, 2, {size, size}};
    ge_value *value = ge_graph_new_constant(graph, NULL, &matrix);
    for (int64_t i = 0; value && i < size * size; i++) {
        ((float *)matrix.data)[i] = __builtin_parityll(i / size & i % size) ? -scale : scale;
    }
    return value;
}

/* A large transform is the Kronecker product of small ones, each on some bits of the index. */
static void lower_hadamard(tflite_op *op) {
    enum { LARGEST = 64 };
    ge_graph *graph = op->graph;
    int64_t size = tflite_custom_count(op, "hadamard_size", 0);
    if (size & (size - 1)) {
        tflite_fail(op, "its size is no power of two");
        return;
    }
    int64_t done = ge_min(size, LARGEST);
    ge_value *x = GE_EMIT(graph, "Reshape", tflite_raw(op, 0), GE_EMIT_INTS(graph, -1, done));
    x = GE_EMIT(graph, "MatMul", x, hadamard_matrix(graph, done, 1 / sqrtf((float)size)));
    for (int64_t part; done < size; done *= part) {
        part = ge_min(size / done, LARGEST);
        x = GE_EMIT(graph, "Reshape", x, GE_EMIT_INTS(graph, -1, part, done));
        x = GE_EMIT(graph, "MatMul", hadamard_matrix(graph, part, 1), x);
    }
    FINISH(op, "Identity", ge_emit_reshape(graph, x, GE_EMIT(graph, "Shape", tflite_raw(op, 0))));
}

const tflite_converter tflite_fft[] = {
    {"COMPLEX_ABS", 1, TFLITE_COMPLEX, lower_complex_abs, NULL},
    {"IMAG", 1, TFLITE_COMPLEX, lower_part, NULL},
    {"REAL", 1, TFLITE_COMPLEX, lower_part, NULL},
    {"RFFT2D", 2, TFLITE_COMPLEX, lower_rfft, NULL},
    {"aeq.hadamard_rotation", 1, TFLITE_CUSTOM, lower_hadamard, NULL},
    {0},
};
