/* Layers with int8 weights and float activations. TFLite rounds such a layer's input to 8 bits in
 * each run, with a scale for each item of the batch. That moves a classifier's scores by several
 * percent, so the same rounding is done here, on floats. */
#include "import.h"

#include <float.h>

bool tflite_is_hybrid(tflite_op *op, int32_t input, int32_t weights) {
    tflite_tensor *tensor = tflite_operand(op, weights);
    if (!tensor || tensor->scales.count == 0 || op->in[input]->declared.type != GE_FLOAT32) {
        return false;
    }
    /* Early converters labelled these signed weights as uint8. */
    if (tensor->declared.type == GE_UINT8 && !tensor->value) {
        tensor->declared.type = GE_INT8;
        tensor->zero_points.count = 0;
    }
    return true;
}

/* One of `count` equal steps. It is never 0, so that it can divide. */
static ge_value *step_of(ge_graph *graph, ge_value *range, float count) {
    ge_value *step = APPLY(graph, "Div", range, tflite_number(graph, GE_FLOAT32, count));
    return APPLY(graph, "Max", step, tflite_number(graph, GE_FLOAT32, FLT_MIN));
}

static ge_value *in_steps(ge_graph *graph, ge_value *value, ge_value *step) {
    return APPLY(graph, "Round", APPLY(graph, "Div", value, step));
}

ge_value *tflite_round_input(ge_graph *graph, ge_value *x, int32_t axis_count, bool is_asymmetric) {
    ge_value *axes = emit_ints(graph, axis_count, (int64_t[]){-1, -2, -3});
    if (!is_asymmetric) {
        ge_value *largest = APPLY(graph, "ReduceMax", APPLY(graph, "Abs", x), axes);
        ge_value *step = step_of(graph, largest, INT8_MAX);
        return APPLY(graph, "Mul", in_steps(graph, x, step), step);
    }
    ge_value *zero = tflite_number(graph, GE_FLOAT32, 0);
    ge_value *lowest = APPLY(graph, "Min", APPLY(graph, "ReduceMin", x, axes), zero);
    ge_value *highest = APPLY(graph, "Max", APPLY(graph, "ReduceMax", x, axes), zero);
    ge_value *step = step_of(graph, APPLY(graph, "Sub", highest, lowest), UINT8_MAX);
    ge_value *most = APPLY(graph, "Add", in_steps(graph, lowest, step),
                           tflite_number(graph, GE_FLOAT32, UINT8_MAX));
    return APPLY(graph, "Mul", APPLY(graph, "Min", in_steps(graph, x, step), most), step);
}
