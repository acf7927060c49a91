/* For importers of formats whose operators take channels-last images, carry their scales in their
 * tensors, and end in an activation. Such a layer becomes
 *
 *     Transpose, DequantizeLinear, the ONNX op, the activation, QuantizeLinear, Transpose
 *
 * as far as each applies. In this order the compiler cancels the transposes between layers, and
 * matches its integer kernels. */
#ifndef GENGINE_KIT_IMPORT_LAYER_H
#define GENGINE_KIT_IMPORT_LAYER_H

#include "../emit.h"

/* The real numbers that a tensor's integers stand for. Without a scale it is not quantised. */
typedef struct ge_scaling {
    ge_value *scale, *zero_point;
    bool is_per_axis;
    int32_t axis;
} ge_scaling;

/* A node that is still to be added, if it has an op. */
typedef struct ge_step {
    const char *op;
    ge_value *operands[3]; /* the first is the result of the step before */
    int32_t operand_count;
    ge_attribute attribute; /* if it has a name */
} ge_step;

/* What follows a layer's own op. */
typedef struct ge_epilogue {
    ge_step activation;
    ge_scaling scaling;
    int32_t image_rank; /* 3 to 5 if the result has its channels first; otherwise 0 */
} ge_epilogue;

/* ---- Operands ---- */

static inline ge_value *ge_emit_dequantize(ge_graph *graph, ge_value *x, ge_scaling scaling) {
    return scaling.scale
               ? ge_emit(graph, "DequantizeLinear", GE_INPUTS(x, scaling.scale, scaling.zero_point),
                         &GE_INT("axis", scaling.axis), scaling.is_per_axis)
               : x;
}

/* Transposes the stored numbers, and then dequantises them. */
static inline ge_value *ge_emit_permuted(ge_graph *graph, ge_value *x, ge_scaling scaling,
                                         int32_t rank, const int64_t *order) {
    int32_t axis = 0;
    while (axis < rank && order[axis] != scaling.axis) {
        axis++;
    }
    scaling.axis = axis;
    return ge_emit_dequantize(graph, ge_emit_transpose(graph, x, rank, order), scaling);
}

/* An int32 bias is added to the accumulators, so `scale` is the input's times the weights'. */
static inline ge_value *ge_emit_integer_bias(ge_graph *graph, ge_value *bias, ge_value *scale) {
    return ge_emit(graph, "DequantizeLinear", GE_INPUTS(bias, scale),
                   GE_ATTRIBUTES(GE_INT("axis", 0)));
}

/* ---- Results ---- */

/* Whether quantising to the 8 bits of `port` does this clamp too, as in the ranges that TensorFlow
 * chooses. The layer then needs no activation. */
static inline bool ge_saturation_clamps(const ge_port *port, float lower, float upper) {
    double lowest = (port->tensor.type == GE_INT8 ? INT8_MIN : 0) - (double)port->zero_point;
    return port->scale > 0 && ge_type_size(port->tensor.type) == 1 &&
           lower / port->scale < lowest + 0.5 && upper / port->scale > lowest + UINT8_MAX - 0.5;
}

static inline ge_step ge_quantization_step(ge_scaling scaling) {
    return (ge_step){scaling.scale ? "QuantizeLinear" : NULL,
                     {NULL, scaling.scale, scaling.zero_point},
                     3,
                     GE_INT(scaling.is_per_axis ? "axis" : NULL, scaling.axis)};
}

/* A node for ONNX's op, or for version 1 of a plugin's. `outputs` may be NULL. */
static inline ge_node_spec ge_layer_node(const char *op, ge_value *const *inputs,
                                         int32_t input_count, ge_value *const *outputs,
                                         int32_t output_count, const ge_attribute *attributes,
                                         int32_t attribute_count) {
    return (ge_node_spec){.size = sizeof(ge_node_spec),
                          .op = op,
                          .opset = strchr(op, '.') ? 1 : 0,
                          .inputs = inputs,
                          .input_count = input_count,
                          .outputs = outputs,
                          .output_count = output_count,
                          .attributes = attributes,
                          .attribute_count = attribute_count};
}

/* Adds `node`, of one output, and its epilogue. The last node that it adds writes that output. */
static inline void ge_emit_layer(ge_graph *graph, ge_node_spec node, const ge_epilogue *epilogue) {
    int32_t rank = epilogue->image_rank;
    int64_t channels_last[] = {0, 2, 3, 4, 1};
    if (rank) {
        channels_last[rank - 1] = 1;
    }
    ge_step steps[] = {
        epilogue->activation,
        ge_quantization_step(epilogue->scaling),
        {rank ? "Transpose" : NULL, {NULL}, 1, GE_INTS("perm", rank, channels_last)}};
    ge_value *const *outputs = node.outputs;
    for (ge_step *step = steps; step < steps + GE_COUNT_OF(steps); step++) {
        if (step->op) {
            node.outputs = NULL;
            step->operands[0] = ge_node_output(ge_graph_add_node(graph, &node), 0);
            node = ge_layer_node(step->op, step->operands, step->operand_count, outputs, 1,
                                 &step->attribute, step->attribute.name != NULL);
        }
    }
    ge_graph_add_node(graph, &node);
}

#endif
