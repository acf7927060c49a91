/* Turns an ONNX op's result into a node's output: activation, quantisation and layout. */
#include "converters.h"

#include <math.h>

const char *mindspore_describe(const mindspore_op *op) {
    const char *name = *op->node->name || !op->out_count ? op->node->name : op->out[0]->name;
    return ge_graph_format(op->graph, "%s '%s'", op->node->primitive, name);
}

void mindspore_fail(mindspore_op *op, const char *problem) {
    ge_graph_fail(op->graph, GE_INVALID, "%s: %s", mindspore_describe(op), problem);
}

void mindspore_note_missing(mindspore_op *op, const char *what) {
    ge_graph_note_missing(
        op->graph, ge_graph_format(op->graph, "mindspore.%s with %s", op->node->primitive, what));
    op->written = op->out_count;
}

static bool is_quantized(const mindspore_op *op, int32_t index) {
    return !op->is_raw && index < op->out_count && mindspore_is_quantized(op->out[index]);
}

/* The value of the next output. A node may leave out the last ones. */
static ge_value *next_output(mindspore_op *op) {
    return op->written < op->out_count ? op->out[op->written++]->value
                                       : ge_graph_add_value(op->graph, NULL);
}

ge_value *mindspore_emit_newer(ge_graph *graph, const char *onnx, ge_value *x,
                               const ge_attribute *attribute) {
    ge_node_spec node = ge_layer_node(onnx, &x, 1, NULL, 1, attribute, attribute != NULL);
    node.opset = 29;
    return ge_node_output(ge_graph_add_node(graph, &node), 0);
}

/* Neither MindSpore Lite nor LiteRT applies a fused Tanh. */
static ge_step activation_step(mindspore_op *op) {
    int32_t kind = op->activation == MINDSPORE_TANH ? 0 : op->activation;
    if (kind == 0 || kind == MINDSPORE_SIGMOID) {
        return (ge_step){.op = kind ? "Sigmoid" : NULL, .operand_count = 1};
    }
    if (kind != MINDSPORE_RELU && kind != MINDSPORE_RELU6 && kind != MINDSPORE_RELU1) {
        mindspore_note_missing(op, ge_graph_format(op->graph, "the fused activation %d", kind));
        return (ge_step){0};
    }
    float lower = kind == MINDSPORE_RELU1 ? -1 : 0;
    float upper = kind == MINDSPORE_RELU1 ? 1 : kind == MINDSPORE_RELU6 ? 6 : INFINITY;
    ge_port port = mindspore_port(op->out[0]);
    if (is_quantized(op, 0) && ge_saturation_clamps(&port, lower, upper)) {
        return (ge_step){0};
    }
    if (kind == MINDSPORE_RELU) {
        return (ge_step){.op = "Relu", .operand_count = 1};
    }
    return (ge_step){.op = "Clip",
                     .operands = {NULL, mindspore_number(op, lower), mindspore_number(op, upper)},
                     .operand_count = 3};
}

/* A node that computes on integers gives real numbers, which need a scale to be stored again. */
static void check_scale(mindspore_op *op) {
    const mindspore_tensor *output = op->out[op->written];
    ge_type type = output->stated.type;
    if (!op->is_raw && mindspore_is_quantized(op->in[0]) && op->in[0]->stated.type == type &&
        (type == GE_INT8 || type == GE_INT16) && !mindspore_is_quantized(output)) {
        mindspore_fail(op, ge_graph_format(op->graph, "the file has no scale for its output '%s'",
                                           output->name));
    }
}

void mindspore_finish(mindspore_op *op, const char *onnx, ge_value *const *inputs,
                      int32_t input_count, const ge_attribute *attributes,
                      int32_t attribute_count) {
    ge_epilogue epilogue = {.activation = activation_step(op), .image_rank = op->image_rank};
    if (op->written >= op->out_count) {
        return;
    }
    if (is_quantized(op, op->written)) {
        epilogue.scaling = mindspore_scaling(op->graph, op->out[op->written]);
    } else if (op->in_count > 0) {
        check_scale(op);
    }
    ge_value *output = next_output(op);
    ge_node_spec node =
        ge_layer_node(onnx, inputs, input_count, &output, 1, attributes, attribute_count);
    ge_emit_layer(op->graph, node, &epilogue);
}

void mindspore_write(mindspore_op *op, int32_t count, const char *onnx, ge_value *const *inputs,
                     int32_t input_count, const ge_attribute *attributes, int32_t attribute_count) {
    bool quantizes = is_quantized(op, op->written);
    ge_value **outputs = ge_graph_allocate(op->graph, (size_t)count + 1, sizeof *outputs);
    for (int32_t i = 0; outputs && i < count; i++) {
        outputs[i] = quantizes ? ge_graph_add_value(op->graph, NULL) : next_output(op);
    }
    ge_node_spec node =
        ge_layer_node(onnx, inputs, input_count, outputs, count, attributes, attribute_count);
    ge_graph_add_node(op->graph, &node);
    for (int32_t i = 0; quantizes && outputs && i < count; i++) {
        FINISH(op, "Identity", outputs[i]);
    }
}

void mindspore_write_int32(mindspore_op *op, ge_value *value) {
    op->is_raw = true;
    mindspore_finish(op, "Cast", GE_INPUTS(value), GE_ATTRIBUTES(GE_INT("to", GE_INT32)));
}

void mindspore_lower_directly(mindspore_op *op) {
    mindspore_finish(op, op->converter->onnx, mindspore_inputs(op), op->converter->required,
                     GE_NO_ATTRIBUTES);
}
