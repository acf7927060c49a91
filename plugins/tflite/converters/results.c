/* Turns an ONNX op's result into an operator's output: activation, quantisation and layout. */
#include "converters.h"

#include <math.h>

/* ActivationFunctionType */
enum { ACTIVATION_NONE, ACTIVATION_RELU, ACTIVATION_RELU1, ACTIVATION_RELU6, ACTIVATION_TANH };
/* TensorType */
enum { TYPE_INT32 = 2, TYPE_INT64 = 4 };

/* A node that is still to be added. Only the last one of a chain gets the output's name. */
typedef struct step {
    const char *onnx;
    ge_value *operands[3]; /* the first is the result of the step before */
    int32_t operand_count;
    ge_attribute attribute; /* if it has a name */
} step;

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
    ge_node_spec spec = {.size = sizeof spec,
                         .op = onnx,
                         .opset = strchr(onnx, '.') ? 1 : 0,
                         .inputs = inputs,
                         .input_count = input_count,
                         .outputs = outputs,
                         .output_count = count,
                         .attributes = attributes,
                         .attribute_count = attribute_count};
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

/* Whether saturation alone does the fused clamp, as in the ranges that TensorFlow chooses. */
static bool saturation_clamps(const tflite_op *op) {
    ge_port port = tflite_port(op->out[0]);
    if (!is_quantized(op) || op->out[0]->scales.count > 1 || port.scale <= 0 ||
        ge_type_size(port.tensor.type) != 1 || op->activation < 0 ||
        op->activation > ACTIVATION_RELU6) {
        return false;
    }
    double lowest = (port.tensor.type == GE_INT8 ? INT8_MIN : 0) - (double)port.zero_point;
    return lower_bound(op->activation) / port.scale < lowest + 0.5 &&
           upper_bound(op->activation) / port.scale > lowest + UINT8_MAX - 0.5;
}

static step activation_step(tflite_op *op, ge_graph *graph) {
    ge_type type = is_quantized(op) ? GE_FLOAT32 : op->out[0]->known.type;
    if (op->activation == ACTIVATION_RELU1 || op->activation == ACTIVATION_RELU6) {
        ge_value *lower = tflite_scalar(graph, type, lower_bound(op->activation));
        ge_value *upper = tflite_scalar(graph, type, upper_bound(op->activation));
        return (step){.onnx = "Clip", .operands = {NULL, lower, upper}, .operand_count = 3};
    }
    if (op->activation != ACTIVATION_RELU && op->activation != ACTIVATION_TANH) {
        tflite_note_missing(op, ge_graph_format(graph, "activation %d", op->activation));
    }
    return (step){.onnx = op->activation == ACTIVATION_RELU ? "Relu" : "Tanh", .operand_count = 1};
}

ge_value *tflite_activate(tflite_op *op, ge_graph *graph, ge_value *value) {
    if (op->activation == ACTIVATION_NONE) {
        return value;
    }
    step only = activation_step(op, graph);
    only.operands[0] = value;
    return ge_emit(graph, only.onnx, only.operands, only.operand_count, GE_NO_ATTRIBUTES);
}

static step quantization_step(tflite_op *op) {
    tflite_tensor *output = op->out[0];
    step result = {
        .onnx = "QuantizeLinear",
        .operands = {NULL, tflite_scale(op->graph, output), tflite_zero_point(op->graph, output)},
        .operand_count = 3};
    if (output->scales.count > 1) {
        result.attribute = GE_INT("axis", output->quantized_axis);
        if (op->image_rank) {
            tflite_note_missing(op, "an output that is quantised along an axis");
        }
    }
    return result;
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
    step steps[3];
    int32_t count = 0;
    int64_t channels_last[] = {0, 2, 3, 4, 1};
    bool is_ignored = op->activation > ACTIVATION_RELU6 && !op->allows_tanh;
    if (op->activation != ACTIVATION_NONE && !is_ignored && !saturation_clamps(op)) {
        steps[count++] = activation_step(op, op->graph);
    }
    if (is_quantized(op)) {
        steps[count++] = quantization_step(op);
    }
    if (op->image_rank) {
        channels_last[op->image_rank - 1] = 1;
        steps[count++] =
            (step){"Transpose", {NULL}, 1, GE_INTS("perm", op->image_rank, channels_last)};
    }
    for (int32_t i = 0; i < count; i++) {
        steps[i].operands[0] =
            ge_emit(op->graph, onnx, inputs, input_count, attributes, attribute_count);
        onnx = steps[i].onnx;
        inputs = steps[i].operands;
        input_count = steps[i].operand_count;
        attributes = &steps[i].attribute;
        attribute_count = steps[i].attribute.name != NULL;
    }
    tflite_write(op, 0, 1, onnx, inputs, input_count, attributes, attribute_count);
}

void tflite_lower_directly(tflite_op *op) {
    tflite_finish(op, op->converter->onnx, tflite_inputs(op), op->in_count, GE_NO_ATTRIBUTES);
}
