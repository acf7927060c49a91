/* Lowers the activations, and Softmax. */
#include "converters.h"

#include <float.h>

/* The rest of ActivationType. */
enum { NONE, ELU = 4, LEAKY_RELU, ABS, SOFTSIGN = 8, SOFTPLUS, SELU = 11, HARD_SWISH };
enum { HARD_SIGMOID = 13, THRESHOLD_RELU, LINEAR, HARD_TANH, SIGN, SWISH, GELU, FAST_GELU };

static void finish_with_alpha(mindspore_op *op, const char *onnx, float alpha) {
    mindspore_finish(op, onnx, GE_INPUTS(mindspore_input(op, 0)),
                     GE_ATTRIBUTES(GE_FLOAT("alpha", alpha)));
}

/* A bound at the end of float32's range is none, and need not fit an integer type. */
static ge_value *bound(mindspore_op *op, float value) {
    return value <= -FLT_MAX || value >= FLT_MAX ? NULL : mindspore_number(op, value);
}

static void clip(mindspore_op *op, float lower, float upper) {
    FINISH(op, "Clip", mindspore_input(op, 0), bound(op, lower), bound(op, upper));
}

/* x * Sigmoid(factor * x) */
static void swish(mindspore_op *op, float factor) {
    ge_graph *graph = op->graph;
    ge_value *x = mindspore_input(op, 0);
    ge_value *scaled = factor == 1 ? x : GE_EMIT(graph, "Mul", x, mindspore_number(op, factor));
    FINISH(op, "Mul", x, GE_EMIT(graph, "Sigmoid", scaled));
}

static void lower_activation(mindspore_op *op) {
    enum { KIND, ALPHA, LOWEST, HIGHEST, IS_APPROXIMATE };
    static const char *const plain[] = {[NONE] = "Identity",
                                        [MINDSPORE_RELU] = "Relu",
                                        [MINDSPORE_SIGMOID] = "Sigmoid",
                                        [ABS] = "Abs",
                                        [SOFTSIGN] = "Softsign",
                                        [SOFTPLUS] = "Softplus",
                                        [MINDSPORE_TANH] = "Tanh",
                                        [SELU] = "Selu",
                                        [HARD_SWISH] = "HardSwish",
                                        [LINEAR] = "Identity",
                                        [SIGN] = "Sign"};
    uint8_t kind = (uint8_t)mindspore_byte(op, KIND);
    float lowest = mindspore_float(op, LOWEST, 0);
    if (kind < GE_COUNT_OF(plain) && plain[kind]) {
        FINISH(op, plain[kind], mindspore_input(op, 0));
    } else if (kind == ELU || kind == LEAKY_RELU || kind == THRESHOLD_RELU) {
        const char *onnx = kind == ELU          ? "Elu"
                           : kind == LEAKY_RELU ? "LeakyRelu"
                                                : "ThresholdedRelu";
        finish_with_alpha(op, onnx, mindspore_float(op, ALPHA, 0));
    } else if (kind == HARD_SIGMOID) {
        finish_with_alpha(op, "HardSigmoid", 1.0F / 6);
    } else if (kind == MINDSPORE_RELU6 || kind == MINDSPORE_RELU1) {
        clip(op, kind == MINDSPORE_RELU6 ? 0 : -1, kind == MINDSPORE_RELU6 ? 6 : 1);
    } else if (kind == HARD_TANH) { /* FLT_MIN, the least positive float, stands for no bound */
        clip(op, lowest == FLT_MIN ? -FLT_MAX : lowest, mindspore_float(op, HIGHEST, 0));
    } else if (kind == SWISH || kind == FAST_GELU) {
        swish(op, kind == SWISH ? 1 : 1.702F);
    } else if (kind == GELU) {
        const char *form = mindspore_byte(op, IS_APPROXIMATE) ? "tanh" : "none";
        mindspore_finish(op, "Gelu", GE_INPUTS(mindspore_input(op, 0)),
                         GE_ATTRIBUTES(GE_TEXT("approximate", form)));
    } else {
        mindspore_note_missing(op, ge_graph_format(op->graph, "the type %d", kind));
    }
}

static void lower_with_alpha(mindspore_op *op) {
    finish_with_alpha(op, op->converter->onnx, mindspore_float(op, 0, 0));
}

/* Inputs replace the attributes. */
static void lower_clip(mindspore_op *op) {
    enum { HIGHEST, LOWEST };
    ge_value *bounds[2];
    for (int32_t i = 0; i < 2; i++) {
        bounds[i] = i + 1 < op->in_count ? GE_EMIT(op->graph, "Squeeze", mindspore_input(op, i + 1))
                                         : bound(op, mindspore_float(op, i ? HIGHEST : LOWEST, 0));
    }
    FINISH(op, "Clip", mindspore_input(op, 0), bounds[0], bounds[1]);
}

/* Whether it has several slopes along one axis, as ONNX's [C, 1, 1], which the converter leaves as
 * they are when it moves the channels. TFLite's [1, 1, C] broadcast as they stand. */
static bool lists_channels(const ge_tensor *slopes) {
    int64_t count = ge_tensor_count(slopes);
    for (int32_t axis = 0; axis < slopes->rank && count > 1; axis++) {
        if (slopes->shape[axis] == count) {
            return axis == 0 || axis < slopes->rank - 1;
        }
    }
    return false;
}

static void lower_prelu(mindspore_op *op) {
    ge_graph *graph = op->graph;
    ge_value *x = mindspore_input(op, 0);
    ge_value *slopes = mindspore_input(op, 1);
    if (lists_channels(&op->in[1]->stated)) {
        slopes = GE_EMIT(graph, "Reshape", slopes, GE_EMIT_INTS(graph, -1));
        slopes = op->in[0]->is_channels_first ? mindspore_align(graph, slopes, x, 1) : slopes;
    }
    FINISH(op, "PRelu", x, slopes);
}

static void lower_glu(mindspore_op *op) {
    const ge_node *halves = ge_emit_node(
        op->graph, "Split", 2, GE_INPUTS(mindspore_input(op, 0)),
        GE_ATTRIBUTES(GE_INT("axis", mindspore_long(op, 0, -1)), GE_INT("num_outputs", 2)));
    FINISH(op, "Mul", ge_node_output(halves, 0),
           GE_EMIT(op->graph, "Sigmoid", ge_node_output(halves, 1)));
}

static void lower_softmax(mindspore_op *op) {
    mindspore_list axes = mindspore_ints_attribute(op, 0);
    if (axes.count > 1) {
        mindspore_note_missing(op, "several axes");
    }
    mindspore_finish(op, "Softmax", GE_INPUTS(mindspore_input(op, 0)),
                     GE_ATTRIBUTES(GE_INT("axis", axes.count ? axes.items[0] : -1)));
}

static void lower_log_softmax(mindspore_op *op) {
    mindspore_finish(op, "LogSoftmax", GE_INPUTS(mindspore_input(op, 0)),
                     GE_ATTRIBUTES(GE_INT("axis", mindspore_long(op, 0, 0))));
}

const mindspore_converter mindspore_activations[] = {
    {"Activation", 1, 0, lower_activation, NULL},
    {"Clip", 1, 0, lower_clip, NULL},
    {"Elu", 1, 0, lower_with_alpha, "Elu"},
    {"GLU", 1, 0, lower_glu, NULL},
    {"LeakyRelu", 1, 0, lower_with_alpha, "LeakyRelu"},
    {"LogSoftmax", 1, 0, lower_log_softmax, NULL},
    {"PReLUFusion", 2, 0, lower_prelu, NULL},
    {"Softmax", 1, 0, lower_softmax, NULL},
    {0},
};
