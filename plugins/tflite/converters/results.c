/* Turns an ONNX op's result into an operator's output: activation, quantisation and layout. */
#include "converters.h"

#include <math.h>

/* ActivationFunctionType */
enum { ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_RELU1, ACTIVATION_RELU6, ACTIVATION_TANH };
/* TensorType */
enum { TYPE_INT32 = 2, TYPE_INT64 = 4 };

const char *tflite_describe(const tflite_op *op) {
    const char *name = op->converter->name;
    return op->out_count > 0 ? ge_graph_format(op->graph, "%s '%s'", name, op->out[0]->name) : name;
}

void tflite_fail(tflite_op *op, const char *problem) {
    ge_graph_fail(op->graph, GE_INVALID, "%s: %s", tflite_describe(op), problem);
}

static ge_value *new_output(tflite_op *op, int32_t index) {
    tflite_tensor *tensor = op->out[index];
    tflite_assign(tensor, ge_graph_add_value(op->graph, tensor->name));
    return tensor->value;
}

void tflite_note_missing(tflite_op *op, const char *what) {
    ge_graph_note_missing(
        op->graph, ge_graph_format(op->graph, "tflite.%s with %s", op->converter->name, what));
    for (int32_t i = 0; i < op->out_count; i++) {
        new_output(op, i);
    }
}

void tflite_write(tflite_op *op, int32_t first, int32_t count, const char *onnx,
                  ge_value *const *inputs, int32_t input_count, const ge_attribute *attributes,
                  int32_t attribute_count) {
    if (first + count > op->out_count) {
        tflite_fail(op, "it lacks an output");
    }
    ge_value **outputs = ge_graph_allocate(op->graph, (size_t)count + 1, sizeof *outputs);
    for (int32_t i = 0; outputs && i < count; i++) {
        outputs[i] = new_output(op, first + i);
    }
    ge_node_spec spec =
        ge_layer_node(onnx, inputs, input_count, outputs, count, attributes, attribute_count);
    ge_graph_add_node(op->graph, &spec);
}

void tflite_write_cast(tflite_op *op, int32_t index, ge_value *value) {
    ge_type type = index < op->out_count ? op->out[index]->known.type : GE_TYPE_UNKNOWN;
    tflite_write(op, index, 1, "Cast", GE_INPUTS(value), GE_ATTRIBUTES(GE_INT("to", type)));
}

void tflite_write_indices(tflite_op *op, ge_value *value) {
    int32_t type = tflite_byte_option(op, 0);
    if (type == TYPE_INT32 || type == TYPE_INT64) {
        op->out[0]->known.type = type == TYPE_INT32 ? GE_INT32 : GE_INT64;
    }
    tflite_write_cast(op, 0, value);
}

static bool is_quantized(const tflite_op *op) {
    return tflite_is_quantized(op->out[0]) && op->converter->flags & TFLITE_QDQ;
}

static float lower_bound(int32_t activation) {
    return activation == ACTIVATION_RELU1 ? -1 : 0;
}

static float upper_bound(int32_t activation) {
    return activation == ACTIVATION_RELU1 ? 1 : activation == ACTIVATION_RELU6 ? 6 : INFINITY;
}

static bool saturation_clamps(const tflite_op *op) {
    ge_port port = tflite_port(op->out[0]);
    return is_quantized(op) && op->out[0]->scales.count == 1 && op->activation >= 0 &&
           op->activation <= ACTIVATION_RELU6 &&
           ge_saturation_clamps(&port, lower_bound(op->activation), upper_bound(op->activation));
}

static ge_step activation_step(tflite_op *op, ge_graph *graph) {
    ge_type type = is_quantized(op) ? GE_FLOAT32 : op->out[0]->known.type;
    if (op->activation == ACTIVATION_RELU1 || op->activation == ACTIVATION_RELU6) {
        ge_value *lower = tflite_scalar(graph, type, lower_bound(op->activation));
        ge_value *upper = tflite_scalar(graph, type, upper_bound(op->activation));
        return (ge_step){.op = "Clip", .operands = {NULL, lower, upper}, .operand_count = 3};
    }
    if (op->activation != ACTIVATION_RELU && op->activation != ACTIVATION_TANH) {
        tflite_note_missing(op, ge_graph_format(graph, "activation %d", op->activation));
    }
    return (ge_step){.op = op->activation == ACTIVATION_RELU ? "Relu" : "Tanh", .operand_count = 1};
}

ge_value *tflite_activate(tflite_op *op, ge_graph *graph, ge_value *value) {
    if (op->activation == ACTIVATION_NONE) {
        return value;
    }
    ge_step only = activation_step(op, graph);
    only.operands[0] = value;
    return ge_emit(graph, only.op, only.operands, only.operand_count, GE_NO_ATTRIBUTES);
}

void tflite_finish(tflite_op *op, const char *onnx, ge_value *const *inputs, int32_t input_count,
                   const ge_attribute *attributes, int32_t attribute_count) {
    ge_type type = op->out[0]->known.type;
    bool is_integer = type == GE_INT8 || type == GE_UINT8 || type == GE_INT16 || type == GE_INT32;
    if (op->converter->flags & TFLITE_QDQ && tflite_input_type(op, 0) == GE_FLOAT32 && is_integer &&
        !is_quantized(op)) {
        tflite_note_missing(op, "an output that is int32 or has no scale");
        return;
    }
    ge_epilogue epilogue = {.image_rank = op->image_rank};
    bool is_ignored = op->activation > ACTIVATION_RELU6 && !op->allows_tanh;
    if (op->activation != ACTIVATION_NONE && !is_ignored && !saturation_clamps(op)) {
        epilogue.activation = activation_step(op, op->graph);
    }
    epilogue.scaling = tflite_scaling(op->graph, is_quantized(op) ? op->out[0] : NULL);
    if (epilogue.scaling.is_per_axis && op->image_rank) {
        tflite_note_missing(op, "an output that is quantised along an axis");
    }
    ge_value *output = new_output(op, 0);
    ge_emit_layer(op->graph,
                  ge_layer_node(onnx, inputs, input_count, &output, 1, attributes, attribute_count),
                  &epilogue);
}

void tflite_lower_directly(tflite_op *op) {
    tflite_finish(op, op->converter->onnx, tflite_inputs(op), op->in_count, GE_NO_ATTRIBUTES);
}
