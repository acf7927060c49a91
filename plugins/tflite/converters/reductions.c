/* Lowers the operators that work along axes: reductions, Softmax and the like. */
#include "converters.h"

#include <float.h>

/* A scalar is its own reduction, whatever the axes say. */
static ge_value *axes_of(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *axes = tflite_ints(op, 1);
    if (op->in[0]->hint.rank > 0) {
        return axes;
    }
    ge_value *most = GE_EMIT(graph, "Mul", tflite_rank(graph, tflite_raw(op, 0)),
                             GE_EMIT_INTS(graph, INT32_MAX));
    return GE_EMIT(graph, "Slice", axes, GE_EMIT_INTS(graph, 0), most);
}

#define REDUCTION(op)                                                                              \
    GE_INPUTS(tflite_input(op, 0), axes_of(op)),                                                   \
        GE_ATTRIBUTES(GE_INT("keepdims", tflite_byte_option(op, 0) != 0),                          \
                      GE_INT("noop_with_empty_axes", 1))

static void lower_reduction(tflite_op *op) {
    tflite_finish(op, op->converter->onnx, REDUCTION(op));
}

/* LiteRT's maximum of no floats is the lowest finite one, where ONNX gives an infinity. */
static void lower_extreme(tflite_op *op) {
    ge_graph *graph = op->graph;
    if (op->in[0]->known.type != GE_FLOAT32 || ge_tensor_count(&op->in[0]->known) > 0) {
        lower_reduction(op);
        return;
    }
    float limit = strcmp(op->converter->onnx, "ReduceMax") == 0 ? -FLT_MAX : FLT_MAX;
    ge_value *has_any = ge_emit_cast(graph, GE_EMIT(graph, "Size", tflite_raw(op, 0)), GE_BOOL);
    FINISH(op, "Where", has_any, ge_emit(graph, op->converter->onnx, REDUCTION(op)),
           tflite_scalar(graph, GE_FLOAT32, limit));
}

/* ONNX's ops need a constant axis, take no bool, and let a NaN win. */
static void lower_arg_extreme(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_type type = op->in[0]->known.type;
    ge_value *x = tflite_raw(op, 0);
    int64_t axes[TFLITE_MAX_INTS];
    if (type != GE_FLOAT32 && type != GE_BOOL && tflite_known_ints(op, 1, axes) == 1) {
        x = ge_emit(graph, op->converter->onnx, GE_INPUTS(x),
                    GE_ATTRIBUTES(GE_INT("axis", axes[0]), GE_INT("keepdims", 0)));
    } else {
        x = ge_type_size(type) == 1 ? ge_emit_cast(graph, x, GE_INT32) : x;
        x = ge_emit(graph, "litert.ArgMax", GE_INPUTS(x, tflite_ints(op, 1)),
                    GE_ATTRIBUTES(GE_INT("largest", strcmp(op->converter->onnx, "ArgMax") == 0)));
    }
    tflite_write_indices(op, x);
}

static void lower_cumsum(tflite_op *op) {
    enum { EXCLUSIVE, REVERSE };
    ge_value *axis = GE_EMIT(op->graph, "Squeeze", tflite_ints(op, 1));
    tflite_finish(op, "CumSum", GE_INPUTS(tflite_input(op, 0), axis),
                  GE_ATTRIBUTES(GE_INT("exclusive", tflite_byte_option(op, EXCLUSIVE) != 0),
                                GE_INT("reverse", tflite_byte_option(op, REVERSE) != 0)));
}

static void lower_softmax(tflite_op *op) {
    enum { BETA };
    float beta = tflite_float_option(op, BETA);
    if (tflite_is_int16(op)) {
        tflite_lower_int16_softmax(op, beta);
        return;
    }
    ge_value *x = tflite_input(op, 0);
    if (beta != 1) {
        x = GE_EMIT(op->graph, "Mul", x, tflite_scalar(op->graph, tflite_input_type(op, 0), beta));
    }
    FINISH(op, "Softmax", x);
}

static void lower_l2_normalization(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *x = tflite_input(op, 0);
    ge_value *norm = GE_EMIT(graph, "ReduceL2", x, GE_EMIT_INTS(graph, -1));
    FINISH(op, "Div", x, GE_EMIT(graph, "Max", norm, tflite_scalar(graph, GE_FLOAT32, 1e-6F)));
}

/* TopK takes a NaN for the greatest value. Negation leaves it there, and so puts it last. */
static void lower_top_k(tflite_op *op) {
    ge_graph *graph = op->graph;
    bool negates = op->in[0]->known.type == GE_FLOAT32;
    ge_value *x = negates ? GE_EMIT(graph, "Neg", tflite_raw(op, 0)) : tflite_raw(op, 0);
    ge_value *count = GE_EMIT(graph, "Max", tflite_ints(op, 1), GE_EMIT_INTS(graph, 0));
    const ge_node *top = ge_emit_node(graph, "TopK", 2, GE_INPUTS(x, count),
                                      GE_ATTRIBUTES(GE_INT("largest", !negates)));
    FINISH(op, negates ? "Neg" : "Identity", ge_node_output(top, 0));
    tflite_write_cast(op, 1, ge_node_output(top, 1));
}

const tflite_converter tflite_reductions[] = {
    {"ARG_MAX", 2, 0, lower_arg_extreme, "ArgMax"},
    {"ARG_MIN", 2, 0, lower_arg_extreme, "ArgMin"},
    {"CUMSUM", 2, TFLITE_QDQ, lower_cumsum, NULL},
    {"L2_NORMALIZATION", 1, TFLITE_QDQ | TFLITE_FUSED, lower_l2_normalization, NULL},
    {"LOG_SOFTMAX", 1, TFLITE_QDQ, tflite_lower_directly, "LogSoftmax"},
    {"MEAN", 2, TFLITE_QDQ, lower_reduction, "ReduceMean"},
    {"REDUCE_ALL", 2, 0, lower_reduction, "ReduceMin"},
    {"REDUCE_ANY", 2, 0, lower_reduction, "ReduceMax"},
    {"REDUCE_MAX", 2, TFLITE_QDQ, lower_extreme, "ReduceMax"},
    {"REDUCE_MIN", 2, TFLITE_QDQ, lower_extreme, "ReduceMin"},
    {"REDUCE_PROD", 2, TFLITE_QDQ, lower_reduction, "ReduceProd"},
    {"SOFTMAX", 1, TFLITE_QDQ, lower_softmax, NULL},
    {"SUM", 2, TFLITE_QDQ, lower_reduction, "ReduceSum"},
    {"TOPK_V2", 2, 0, lower_top_k, NULL},
    {0},
};
