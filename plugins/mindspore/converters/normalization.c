/* Lowers the nodes that scale and normalise. */
#include "converters.h"

#include <math.h>

ge_value *mindspore_align(ge_graph *graph, ge_value *values, ge_value *x, int64_t axis) {
    ge_value *shape = GE_EMIT(graph, "Shape", values);
    ge_value *spanned = GE_EMIT(graph, "Shape", ge_emit_dimensions(graph, x, axis, INT64_MAX));
    ge_value *lacking = GE_EMIT(graph, "Sub", spanned, GE_EMIT(graph, "Shape", shape));
    ge_value *ones = GE_EMIT(graph, "Expand", GE_EMIT_INTS(graph, 1),
                             GE_EMIT(graph, "Max", lacking, GE_EMIT_INTS(graph, 0)));
    return ge_emit_reshape(graph, values, ge_emit_concat(graph, shape, ones));
}

static void lower_scale(mindspore_op *op) {
    enum { AXIS, ACTIVATION };
    ge_graph *graph = op->graph;
    int64_t axis = mindspore_long(op, AXIS, 0);
    ge_value *x = mindspore_input(op, 0);
    ge_value *factors = mindspore_align(graph, mindspore_input(op, 1), x, axis);
    op->activation = mindspore_byte(op, ACTIVATION);
    if (op->in_count > 2) {
        FINISH(op, "Add", GE_EMIT(graph, "Mul", x, factors),
               mindspore_align(graph, mindspore_input(op, 2), x, axis));
    } else {
        FINISH(op, "Mul", x, factors);
    }
}

/* The channels are last, at any rank. FusedBatchNorm has a scale and a bias before the mean. */
static void lower_batch_norm(mindspore_op *op) {
    ge_graph *graph = op->graph;
    int32_t mean = op->converter->required - 2;
    bool is_affine = mean > 1;
    ge_value *epsilon = mindspore_number(op, mindspore_float(op, 0, is_affine ? 1e-4F : 0));
    ge_value *deviation =
        GE_EMIT(graph, "Sqrt", GE_EMIT(graph, "Add", mindspore_input(op, mean + 1), epsilon));
    ge_value *factor = GE_EMIT(
        graph, "Div", is_affine ? mindspore_input(op, 1) : mindspore_number(op, 1), deviation);
    ge_value *shift =
        GE_EMIT(graph, "Sub", is_affine ? mindspore_input(op, 2) : mindspore_number(op, 0),
                GE_EMIT(graph, "Mul", mindspore_input(op, mean), factor));
    FINISH(op, "Add", GE_EMIT(graph, "Mul", mindspore_input(op, 0), factor), shift);
}

static ge_value *flat_input(mindspore_op *op, int32_t index) {
    return GE_EMIT(op->graph, "Reshape", mindspore_input(op, index), GE_EMIT_INTS(op->graph, -1));
}

/* Only at rank 4 does the input's layout count. */
static void lower_instance_norm(mindspore_op *op) {
    ge_graph *graph = op->graph;
    int32_t rank = op->in[0]->is_channels_first ? 0 : op->in[0]->stated.rank;
    ge_attribute epsilon = GE_FLOAT("epsilon", mindspore_float(op, 0, 0));
    ge_value *x = rank == 4 ? mindspore_image(op) : mindspore_input(op, 0);
    ge_value *inputs[] = {x, flat_input(op, 1), flat_input(op, 2)};
    if (rank >= 0) {
        mindspore_finish(op, "InstanceNormalization", inputs, 3, &epsilon, 1);
        return;
    }
    inputs[0] = mindspore_emit_move(graph, x, "first", 4);
    x = ge_emit(graph, "InstanceNormalization", inputs, 3, &epsilon, 1);
    FINISH(op, "Identity", mindspore_emit_move(graph, x, "last", 4));
}

static void lower_group_norm(mindspore_op *op) {
    enum { GROUPS, EPSILON };
    mindspore_finish(op, "GroupNormalization",
                     GE_INPUTS(mindspore_input(op, 0), flat_input(op, 1), flat_input(op, 2)),
                     GE_ATTRIBUTES(GE_INT("num_groups", mindspore_long(op, GROUPS, 0)),
                                   GE_FLOAT("epsilon", mindspore_float(op, EPSILON, 1e-5F))));
}

/* For ONNX's default axis, -1, the converter writes 0, which one row of scales cannot span. */
static void lower_layer_norm(mindspore_op *op) {
    enum { AXIS, EPSILON, SCALE_AXIS = 3 };
    int64_t axis = mindspore_long(op, AXIS, 0);
    bool is_last = !axis && !mindspore_long(op, SCALE_AXIS, 0) && op->in[1]->stated.rank == 1;
    mindspore_finish(
        op, "LayerNormalization",
        GE_INPUTS(mindspore_input(op, 0), mindspore_input(op, 1), mindspore_input(op, 2)),
        GE_ATTRIBUTES(GE_INT("axis", is_last ? -1 : axis),
                      GE_FLOAT("epsilon", mindspore_float(op, EPSILON, 1e-5F))));
}

/* Epsilon is the least sum of squares, and never below 1e-6. */
static void lower_l2_normalize(mindspore_op *op) {
    enum { AXES, EPSILON, ACTIVATION };
    ge_graph *graph = op->graph;
    ge_value *x = mindspore_input(op, 0);
    ge_value *sum = GE_EMIT(graph, "ReduceSumSquare", x,
                            mindspore_emit_list(op, mindspore_ints_attribute(op, AXES)));
    ge_value *least = mindspore_number(op, fmaxf(mindspore_float(op, EPSILON, 0), 1e-6F));
    op->activation = mindspore_byte(op, ACTIVATION);
    FINISH(op, "Div", x, GE_EMIT(graph, "Sqrt", GE_EMIT(graph, "Max", sum, least)));
}

static void lower_lp_normalization(mindspore_op *op) {
    enum { AXIS, P };
    mindspore_finish(op, "LpNormalization", GE_INPUTS(mindspore_input(op, 0)),
                     GE_ATTRIBUTES(GE_INT("axis", mindspore_long(op, AXIS, 0)),
                                   GE_INT("p", mindspore_long(op, P, 2))));
}

/* ONNX divides alpha by the window's size. */
static void lower_lrn(mindspore_op *op) {
    enum { RADIUS, BIAS, ALPHA, BETA };
    int64_t size = 2 * ge_clamp(mindspore_long(op, RADIUS, 0), -1, INT32_MAX) + 1;
    mindspore_finish(op, "LRN", GE_INPUTS(mindspore_image(op)),
                     GE_ATTRIBUTES(GE_INT("size", size),
                                   GE_FLOAT("bias", mindspore_float(op, BIAS, 0)),
                                   GE_FLOAT("alpha", mindspore_float(op, ALPHA, 0) * (float)size),
                                   GE_FLOAT("beta", mindspore_float(op, BETA, 0))));
}

const mindspore_converter mindspore_normalization[] = {
    {"BatchNorm", 3, 0, lower_batch_norm, NULL},
    {"FusedBatchNorm", 5, 0, lower_batch_norm, NULL},
    {"GroupNormFusion", 3, 0, lower_group_norm, NULL},
    {"InstanceNorm", 3, 0, lower_instance_norm, NULL},
    {"L2NormalizeFusion", 1, 0, lower_l2_normalize, NULL},
    {"LayerNormFusion", 2, 0, lower_layer_norm, NULL},
    {"LpNormalization", 1, 0, lower_lp_normalization, NULL},
    {"LRN", 1, 0, lower_lrn, NULL},
    {"ScaleFusion", 2, 0, lower_scale, NULL},
    {0},
};
