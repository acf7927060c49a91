/* Lowers the elementwise operators. */
#include "converters.h"

#include <math.h>

static ge_value *number(tflite_op *op, double value) {
    return tflite_scalar(op->graph, tflite_input_type(op, 0), value);
}

static void clip(tflite_op *op, float lowest, float highest) {
    FINISH(op, "Clip", tflite_input(op, 0), number(op, lowest), number(op, highest));
}

static void lower_relu6(tflite_op *op) {
    clip(op, 0, 6);
}

static void lower_relu_0_to_1(tflite_op *op) {
    clip(op, 0, 1);
}

static void lower_relu_n1_to_1(tflite_op *op) {
    clip(op, -1, 1);
}

static void lower_leaky_relu(tflite_op *op) {
    enum { ALPHA };
    tflite_finish(op, "LeakyRelu", GE_INPUTS(tflite_input(op, 0)),
                  GE_ATTRIBUTES(GE_FLOAT("alpha", tflite_float_option(op, ALPHA))));
}

static double gelu(double x) {
    return x / 2 * erfc(-x * M_SQRT1_2);
}

static double gelu_by_tanh(double x) {
    return x / 2 * (1 + tanh(M_2_SQRTPI * M_SQRT1_2 * (x + 0.044715 * x * x * x)));
}

static void lower_gelu(tflite_op *op) {
    enum { APPROXIMATE };
    bool is_approximate = tflite_byte_option(op, APPROXIMATE);
    if (tflite_is_int16(op)) {
        tflite_lower_to_lut(op, is_approximate ? gelu_by_tanh : gelu, 0);
    } else {
        tflite_finish(op, "Gelu", GE_INPUTS(tflite_input(op, 0)),
                      GE_ATTRIBUTES(GE_TEXT("approximate", is_approximate ? "tanh" : "none")));
    }
}

static void lower_exp(tflite_op *op) {
    if (tflite_is_int16(op)) {
        tflite_lower_to_lut(op, exp, 0);
    } else {
        FINISH(op, "Exp", tflite_input(op, 0));
    }
}

/* A quantised result cannot be NaN, and is at its lowest instead. */
static void lower_log(tflite_op *op) {
    if (tflite_is_int16(op)) {
        tflite_lower_to_lut(op, log, INT16_MIN);
    } else {
        ge_value *x = tflite_input(op, 0);
        FINISH(op, "Log", tflite_is_quantized(op->in[0]) ? GE_EMIT(op->graph, "Relu", x) : x);
    }
}

static double inverse_sqrt(double x) {
    return 1 / sqrt(x);
}

static void lower_rsqrt(tflite_op *op) {
    if (tflite_is_int16(op)) {
        tflite_lower_to_lut(op, inverse_sqrt, INT16_MAX);
    } else {
        FINISH(op, "Reciprocal", GE_EMIT(op->graph, "Sqrt", tflite_input(op, 0)));
    }
}

/* A quantised root is rounded down. */
static void lower_sqrt(tflite_op *op) {
    ge_graph *graph = op->graph;
    if (!tflite_is_quantized(op->out[0])) {
        tflite_lower_directly(op);
        return;
    }
    ge_value *scale = tflite_scale(graph, op->out[0]);
    ge_value *steps = GE_EMIT(graph, "Div", GE_EMIT(graph, "Sqrt", tflite_input(op, 0)), scale);
    FINISH(op, "Mul", GE_EMIT(graph, "Floor", steps), scale);
}

static void lower_square(tflite_op *op) {
    ge_value *x = tflite_input(op, 0);
    FINISH(op, "Mul", x, x);
}

static void lower_squared_difference(tflite_op *op) {
    ge_value *difference = GE_EMIT(op->graph, "Sub", tflite_input(op, 0), tflite_input(op, 1));
    FINISH(op, "Mul", difference, difference);
}

static void lower_comparison(tflite_op *op) {
    FINISH(op, op->converter->onnx, tflite_comparable(op, 0), tflite_comparable(op, 1));
}

static void lower_not_equal(tflite_op *op) {
    FINISH(op, "Not",
           GE_EMIT(op->graph, "Equal", tflite_comparable(op, 0), tflite_comparable(op, 1)));
}

/* A chain of Add nodes, since ONNX's Sum takes no integers. */
static void lower_add_n(tflite_op *op) {
    ge_value *sum = tflite_input(op, 0);
    for (int32_t i = 1; i < op->in_count - 1; i++) {
        sum = GE_EMIT(op->graph, "Add", sum, tflite_input(op, i));
    }
    FINISH(op, "Add", sum, tflite_input(op, op->in_count - 1));
}

static void lower_floor_div(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *a = tflite_input(op, 0);
    ge_value *b = tflite_input(op, 1);
    if (ge_type_is_float(tflite_input_type(op, 0))) {
        /* In float32, 1 / 0.1 would round up to 10. */
        ge_value *quotient = GE_EMIT(graph, "Div", ge_emit_cast(graph, a, GE_FLOAT64),
                                     ge_emit_cast(graph, b, GE_FLOAT64));
        tflite_write_cast(op, 0, GE_EMIT(graph, "Floor", quotient));
        return;
    }
    ge_value *truncated = GE_EMIT(graph, "Div", a, b);
    ge_value *remainder = ge_emit(graph, "Mod", GE_INPUTS(a, b), GE_ATTRIBUTES(GE_INT("fmod", 1)));
    ge_value *is_floor = GE_EMIT(graph, "Equal", remainder, GE_EMIT(graph, "Mod", a, b));
    FINISH(op, "Where", is_floor, truncated, GE_EMIT(graph, "Sub", truncated, number(op, 1)));
}

static void lower_floor_mod(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *a = tflite_input(op, 0);
    ge_value *b = tflite_input(op, 1);
    if (!ge_type_is_float(tflite_input_type(op, 0))) {
        FINISH(op, "Mod", a, b);
        return;
    }
    ge_value *remainder = ge_emit(graph, "Mod", GE_INPUTS(a, b), GE_ATTRIBUTES(GE_INT("fmod", 1)));
    ge_value *signed_remainder = GE_EMIT(graph, "Mul", remainder, GE_EMIT(graph, "Sign", b));
    FINISH(op, "Where", GE_EMIT(graph, "Less", signed_remainder, number(op, 0)),
           GE_EMIT(graph, "Add", remainder, b), remainder);
}

/* The first version of SELECT lets a list of conditions pick whole rows. */
static void lower_select(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *condition = tflite_input(op, 0);
    ge_value *x = tflite_input(op, 1);
    ge_value *added = GE_EMIT(graph, "Range", tflite_rank(graph, condition), tflite_rank(graph, x),
                              tflite_scalar(graph, GE_INT64, 1));
    FINISH(op, "Where", GE_EMIT(graph, "Unsqueeze", condition, added), x, tflite_input(op, 2));
}

static void lower_cast(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_type from = op->in[0]->known.type;
    ge_type to = op->out[0]->known.type;
    ge_value *x = tflite_raw(op, 0);
    if (op->in[0]->is_complex && !op->out[0]->is_complex) {
        x = ge_emit_gather(graph, x, 0, -1);
    }
    if (op->out[0]->is_complex && !op->in[0]->is_complex) {
        x = GE_EMIT(graph, "Unsqueeze", ge_emit_cast(graph, x, to), GE_EMIT_INTS(graph, -1));
        FINISH(op, "Pad", x, GE_EMIT_INTS(graph, 0, 1), NULL, GE_EMIT_INTS(graph, -1));
    } else if (op->out[0]->packed_type) {
        tflite_write_cast(op, 0, tflite_clip_to_packed(op, ge_emit_cast(graph, x, GE_FLOAT32), 0));
    } else if (ge_type_is_float(from) && !ge_type_is_float(to) && to != GE_BOOL &&
               to != GE_UINT64) {
        x = ge_type_size(from) < sizeof(float) ? ge_emit_cast(graph, x, GE_FLOAT32) : x;
        tflite_finish(op, "litert.Cast", GE_INPUTS(x), GE_ATTRIBUTES(GE_INT("to", to)));
    } else {
        tflite_write_cast(op, 0, x);
    }
}

static void lower_bitcast(tflite_op *op) {
    tflite_finish(op, "litert.BitCast", GE_INPUTS(tflite_raw(op, 0)),
                  GE_ATTRIBUTES(GE_INT("to", op->out[0]->known.type)));
}

/* On integers it works bit by bit. */
static void lower_logic(tflite_op *op) {
    const char *prefix = op->in[0]->known.type == GE_BOOL ? "" : "Bitwise";
    FINISH(op, ge_graph_format(op->graph, "%s%s", prefix, op->converter->onnx), tflite_raw(op, 0),
           tflite_raw(op, 1));
}

static void lower_left_shift(tflite_op *op) {
    tflite_finish(op, "BitShift", GE_INPUTS(tflite_raw(op, 0), tflite_raw(op, 1)),
                  GE_ATTRIBUTES(GE_TEXT("direction", "LEFT")));
}

static void lower_right_shift(tflite_op *op) {
    ge_value *most = number(op, ge_type_describe(op->in[0]->known.type)->bits - 1);
    ge_value *count = GE_EMIT(op->graph, "Clip", tflite_raw(op, 1), number(op, 0), most);
    tflite_finish(op, "BitShift", GE_INPUTS(tflite_raw(op, 0), count),
                  GE_ATTRIBUTES(GE_TEXT("direction", "RIGHT")));
}

const tflite_converter tflite_elementwise[] = {
    {"ABS", 1, TFLITE_QDQ, tflite_lower_directly, "Abs"},
    {"ADD", 2, TFLITE_QDQ | TFLITE_FUSED, tflite_lower_directly, "Add"},
    {"ADD_N", 2, TFLITE_QDQ, lower_add_n, NULL},
    {"ATAN2", 2, TFLITE_QDQ, tflite_lower_directly, "Atan2"},
    {"BITCAST", 1, 0, lower_bitcast, NULL},
    {"BITWISE_XOR", 2, 0, tflite_lower_directly, "BitwiseXor"},
    {"CAST", 1, TFLITE_COMPLEX, lower_cast, NULL},
    {"CEIL", 1, TFLITE_QDQ, tflite_lower_directly, "Ceil"},
    {"COS", 1, TFLITE_QDQ, tflite_lower_directly, "Cos"},
    {"DENSIFY", 1, 0, tflite_lower_directly, "Identity"},
    {"DIV", 2, TFLITE_QDQ | TFLITE_FUSED, tflite_lower_directly, "Div"},
    {"ELU", 1, TFLITE_QDQ, tflite_lower_directly, "Elu"},
    {"EQUAL", 2, TFLITE_QDQ, lower_comparison, "Equal"},
    {"EXP", 1, TFLITE_QDQ, lower_exp, NULL},
    {"FLOOR", 1, TFLITE_QDQ, tflite_lower_directly, "Floor"},
    {"FLOOR_DIV", 2, 0, lower_floor_div, NULL},
    {"FLOOR_MOD", 2, 0, lower_floor_mod, NULL},
    {"GELU", 1, TFLITE_QDQ, lower_gelu, NULL},
    {"GREATER", 2, TFLITE_QDQ, lower_comparison, "Greater"},
    {"GREATER_EQUAL", 2, TFLITE_QDQ, lower_comparison, "GreaterOrEqual"},
    {"HARD_SWISH", 1, TFLITE_QDQ, tflite_lower_directly, "HardSwish"},
    {"LEAKY_RELU", 1, TFLITE_QDQ, lower_leaky_relu, NULL},
    {"LESS", 2, TFLITE_QDQ, lower_comparison, "Less"},
    {"LESS_EQUAL", 2, TFLITE_QDQ, lower_comparison, "LessOrEqual"},
    {"LOG", 1, TFLITE_QDQ, lower_log, NULL},
    {"LOGICAL_AND", 2, 0, tflite_lower_directly, "And"},
    {"LOGICAL_NOT", 1, 0, tflite_lower_directly, "Not"},
    {"LOGICAL_OR", 2, 0, tflite_lower_directly, "Or"},
    {"LOGISTIC", 1, TFLITE_QDQ, tflite_lower_directly, "Sigmoid"},
    {"MAXIMUM", 2, TFLITE_QDQ | TFLITE_SAME_SCALE, tflite_lower_directly, "Max"},
    {"MINIMUM", 2, TFLITE_QDQ | TFLITE_SAME_SCALE, tflite_lower_directly, "Min"},
    {"MUL", 2, TFLITE_QDQ | TFLITE_FUSED, tflite_lower_directly, "Mul"},
    {"NEG", 1, 0, tflite_lower_directly, "Neg"},
    {"NOT_EQUAL", 2, TFLITE_QDQ, lower_not_equal, "Equal"},
    {"POW", 2, TFLITE_QDQ, tflite_lower_directly, "Pow"},
    {"PRELU", 2, TFLITE_QDQ, tflite_lower_directly, "PRelu"},
    {"RELU", 1, TFLITE_QDQ, tflite_lower_directly, "Relu"},
    {"RELU6", 1, TFLITE_QDQ, lower_relu6, NULL},
    {"RELU_0_TO_1", 1, TFLITE_QDQ, lower_relu_0_to_1, NULL},
    {"RELU_N1_TO_1", 1, TFLITE_QDQ, lower_relu_n1_to_1, NULL},
    {"RIGHT_SHIFT", 2, 0, lower_right_shift, NULL},
    {"ROUND", 1, TFLITE_QDQ, tflite_lower_directly, "Round"},
    {"RSQRT", 1, TFLITE_QDQ, lower_rsqrt, NULL},
    {"SELECT", 3, 0, lower_select, NULL},
    {"SELECT_V2", 3, 0, tflite_lower_directly, "Where"},
    {"SIGN", 1, TFLITE_QDQ, tflite_lower_directly, "Sign"},
    {"SIN", 1, TFLITE_QDQ, tflite_lower_directly, "Sin"},
    {"SQRT", 1, TFLITE_QDQ, lower_sqrt, "Sqrt"},
    {"SQUARE", 1, TFLITE_QDQ, lower_square, NULL},
    {"SQUARED_DIFFERENCE", 2, TFLITE_QDQ, lower_squared_difference, NULL},
    {"STABLEHLO_ABS", 1, 0, tflite_lower_directly, "Abs"},
    {"STABLEHLO_ADD", 2, 0, tflite_lower_directly, "Add"},
    {"STABLEHLO_AND", 2, 0, lower_logic, "And"},
    {"STABLEHLO_CONVERT", 1, 0, lower_cast, NULL},
    {"STABLEHLO_COSINE", 1, 0, tflite_lower_directly, "Cos"},
    {"STABLEHLO_DIVIDE", 2, 0, tflite_lower_directly, "Div"},
    {"STABLEHLO_EXPONENTIAL", 1, 0, tflite_lower_directly, "Exp"},
    {"STABLEHLO_FLOOR", 1, 0, tflite_lower_directly, "Floor"},
    {"STABLEHLO_LOG", 1, 0, tflite_lower_directly, "Log"},
    {"STABLEHLO_LOGISTIC", 1, 0, tflite_lower_directly, "Sigmoid"},
    {"STABLEHLO_MAXIMUM", 2, 0, tflite_lower_directly, "Max"},
    {"STABLEHLO_MINIMUM", 2, 0, tflite_lower_directly, "Min"},
    {"STABLEHLO_MULTIPLY", 2, 0, tflite_lower_directly, "Mul"},
    {"STABLEHLO_NEGATE", 1, 0, tflite_lower_directly, "Neg"},
    {"STABLEHLO_OR", 2, 0, lower_logic, "Or"},
    {"STABLEHLO_POWER", 2, 0, tflite_lower_directly, "Pow"},
    {"STABLEHLO_RSQRT", 1, 0, lower_rsqrt, NULL},
    {"STABLEHLO_SELECT", 3, 0, tflite_lower_directly, "Where"},
    {"STABLEHLO_SHIFT_LEFT", 2, 0, lower_left_shift, NULL},
    {"STABLEHLO_SUBTRACT", 2, 0, tflite_lower_directly, "Sub"},
    {"STABLEHLO_TANH", 1, 0, tflite_lower_directly, "Tanh"},
    {"SUB", 2, TFLITE_QDQ | TFLITE_FUSED, tflite_lower_directly, "Sub"},
    {"TANH", 1, TFLITE_QDQ, tflite_lower_directly, "Tanh"},
    {0},
};
