/* Lowers the operators that work along axes: reductions, Softmax and the like. */
#include "import.h"

/* TFLite lets an axis be named twice. */
static ge_value *distinct_axes(tflite_op *op) {
    int64_t axes[TFLITE_MAX_ITEMS];
    int32_t stated = tflite_known_items(op, 1, axes);
    if (stated < 0) {
        return tflite_list(op, 1);
    }
    int32_t count = 0;
    for (int32_t i = 0; i < stated; i++) {
        int64_t axis = axes[i] < 0 ? axes[i] + op->in[0]->declared.rank : axes[i];
        axis = axis < 0 ? axes[i] : axis;
        int32_t position = 0;
        while (position < count && axes[position] != axis) {
            position++;
        }
        axes[position] = axis;
        count += position == count;
    }
    return emit_ints(op->graph, count, axes);
}

static void lower_reduction(tflite_op *op) {
    enum { KEEP_DIMENSIONS };
    tflite_finish(op, op->builtin->onnx, OPERANDS(tflite_input(op, 0), distinct_axes(op)),
                  ATTRIBUTES(INT("keepdims", flat_byte(op->options, KEEP_DIMENSIONS) != 0),
                             INT("noop_with_empty_axes", 1)));
}

static void lower_position(tflite_op *op) {
    tflite_write_cast(op, 0,
                      emit(op->graph, op->builtin->onnx, OPERANDS(tflite_stored(op, 0)),
                           ATTRIBUTES(INT("axis", tflite_item(op, 1)), INT("keepdims", 0))));
}

static void lower_cumsum(tflite_op *op) {
    enum { EXCLUSIVE, REVERSE };
    ge_value *axis = APPLY(op->graph, "Squeeze", tflite_list(op, 1));
    tflite_finish(op, "CumSum", OPERANDS(tflite_input(op, 0), axis),
                  ATTRIBUTES(INT("exclusive", flat_byte(op->options, EXCLUSIVE) != 0),
                             INT("reverse", flat_byte(op->options, REVERSE) != 0)));
}

static void lower_softmax(tflite_op *op) {
    enum { BETA };
    float beta = flat_float(op->options, BETA);
    ge_value *x = tflite_input(op, 0);
    if (beta != 1) {
        x = APPLY(op->graph, "Mul", x, tflite_number(op->graph, GE_FLOAT32, beta));
    }
    FINISH(op, "Softmax", x);
}

static void lower_l2_normalization(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *x = tflite_input(op, 0);
    ge_value *norm = APPLY(graph, "ReduceL2", x, LIST(graph, -1));
    FINISH(op, "Div", x, APPLY(graph, "Max", norm, tflite_number(graph, GE_FLOAT32, 1e-6F)));
}

static void lower_top_k(tflite_op *op) {
    const ge_node *top = emit_node(
        op->graph, "TopK", 2, OPERANDS(tflite_stored(op, 0), tflite_list(op, 1)), NO_ATTRIBUTES);
    FINISH(op, "Identity", ge_node_output(top, 0));
    tflite_write_cast(op, 1, ge_node_output(top, 1));
}

const tflite_builtin tflite_reductions[] = {
    {"ARG_MAX", 2, 0, lower_position, "ArgMax"},
    {"ARG_MIN", 2, 0, lower_position, "ArgMin"},
    {"CUMSUM", 2, TFLITE_REAL, lower_cumsum, NULL},
    {"L2_NORMALIZATION", 1, TFLITE_REAL | TFLITE_FUSED, lower_l2_normalization, NULL},
    {"LOG_SOFTMAX", 1, TFLITE_REAL, tflite_lower_directly, "LogSoftmax"},
    {"MEAN", 2, TFLITE_REAL, lower_reduction, "ReduceMean"},
    {"REDUCE_ALL", 2, 0, lower_reduction, "ReduceMin"},
    {"REDUCE_ANY", 2, 0, lower_reduction, "ReduceMax"},
    {"REDUCE_MAX", 2, TFLITE_REAL, lower_reduction, "ReduceMax"},
    {"REDUCE_MIN", 2, TFLITE_REAL, lower_reduction, "ReduceMin"},
    {"REDUCE_PROD", 2, TFLITE_REAL, lower_reduction, "ReduceProd"},
    {"SOFTMAX", 1, TFLITE_REAL, lower_softmax, NULL},
    {"SUM", 2, TFLITE_REAL, lower_reduction, "ReduceSum"},
    {"TOPK_V2", 2, 0, lower_top_k, NULL},
    {0},
};
