/* Layers with int8 weights and float activations. TFLite rounds such a layer's input to 8 bits in
 * each run, with a scale for each item of the batch. That moves a classifier's scores by several
 * percent, so the same rounding is done here, on floats. */
#include "import.h"

bool tflite_is_hybrid(tflite_op *op, int32_t input, int32_t weights) {
    const tflite_tensor *tensor = tflite_operand(op, weights);
    if (!tflite_is_quantized(tensor) || op->in[input]->declared.type != GE_FLOAT32) {
        return false;
    }
    /* These weights are signed and have no zero point, though early converters labelled them as
     * uint8. Other operators may read the same tensor as it is, so this one gets a copy. */
    bool is_signed = tensor->declared.type != GE_UINT8;
    ge_value *value = is_signed || !tensor->declared.data ? tflite_stored(op, weights) : NULL;
    tflite_tensor *copy = ge_graph_allocate(op->graph, 1, sizeof *copy);
    if (copy) {
        *copy = *tensor;
        copy->declared.type = is_signed ? tensor->declared.type : GE_INT8;
        copy->value = is_signed || !value ? value : tflite_cast(op->graph, value, GE_INT8);
        copy->zero_points.count = 0;
        copy->zero_point = NULL;
        op->in[weights] = copy;
    }
    return true;
}

ge_value *tflite_round_input(ge_graph *graph, ge_value *x, int32_t axis_count, bool is_asymmetric) {
    return ge_emit(graph, "litert.RoundToBytes", GE_INPUTS(x),
                   GE_ATTRIBUTES(GE_INT("axes", axis_count), GE_INT("asymmetric", is_asymmetric)));
}
