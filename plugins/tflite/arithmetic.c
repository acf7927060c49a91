/* Lowers the operators that work element by element. */
#include "import.h"

#include <math.h>

static ge_value *number(tflite_op *op, float value) {
    return tflite_number(op->graph, tflite_input_type(op, 0), value);
}

static bool is_float(const tflite_op *op) {
    ge_type type = tflite_input_type(op, 0);
    return type == GE_FLOAT32 || type == GE_FLOAT16 || type == GE_FLOAT64;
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
    tflite_finish(op, "LeakyRelu", OPERANDS(tflite_input(op, 0)),
                  ATTRIBUTES(FLOAT("alpha", flat_float(op->options, ALPHA))));
}

static void lower_gelu(tflite_op *op) {
    enum { APPROXIMATE };
    const char *form = flat_byte(op->options, APPROXIMATE) ? "tanh" : "none";
    tflite_finish(op, "Gelu", OPERANDS(tflite_input(op, 0)),
                  ATTRIBUTES(STRING("approximate", form)));
}

static void lower_rsqrt(tflite_op *op) {
    FINISH(op, "Reciprocal", APPLY(op->graph, "Sqrt", tflite_input(op, 0)));
}

static void lower_square(tflite_op *op) {
    ge_value *x = tflite_input(op, 0);
    FINISH(op, "Mul", x, x);
}

static void lower_squared_difference(tflite_op *op) {
    ge_value *difference = APPLY(op->graph, "Sub", tflite_input(op, 0), tflite_input(op, 1));
    FINISH(op, "Mul", difference, difference);
}

static void lower_not_equal(tflite_op *op) {
    FINISH(op, "Not", APPLY(op->graph, "Equal", tflite_input(op, 0), tflite_input(op, 1)));
}

/* Sum takes no integers. */
static void lower_add_n(tflite_op *op) {
    ge_value *sum = tflite_input(op, 0);
    for (int32_t i = 1; i < op->in_count - 1; i++) {
        sum = APPLY(op->graph, "Add", sum, tflite_input(op, i));
    }
    FINISH(op, "Add", sum, tflite_input(op, op->in_count - 1));
}

static void lower_floor_div(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *a = tflite_input(op, 0);
    ge_value *b = tflite_input(op, 1);
    if (is_float(op)) {
        FINISH(op, "Floor", APPLY(graph, "Div", a, b));
        return;
    }
    ge_value *truncated = APPLY(graph, "Div", a, b);
    ge_value *rest = emit(graph, "Mod", OPERANDS(a, b), ATTRIBUTES(INT("fmod", 1)));
    ge_value *is_floor = APPLY(graph, "Equal", rest, APPLY(graph, "Mod", a, b));
    FINISH(op, "Where", is_floor, truncated, APPLY(graph, "Sub", truncated, number(op, 1)));
}

static void lower_floor_mod(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *a = tflite_input(op, 0);
    ge_value *b = tflite_input(op, 1);
    if (!is_float(op)) {
        FINISH(op, "Mod", a, b);
        return;
    }
    ge_value *rest = emit(graph, "Mod", OPERANDS(a, b), ATTRIBUTES(INT("fmod", 1)));
    ge_value *signed_rest = APPLY(graph, "Mul", rest, APPLY(graph, "Sign", b));
    FINISH(op, "Where", APPLY(graph, "Less", signed_rest, number(op, 0)),
           APPLY(graph, "Add", rest, b), rest);
}

/* The reciprocal tells the sign of a zero. */
static ge_value *is_negative(tflite_op *op, ge_value *value) {
    ge_value *sum = APPLY(op->graph, "Add", value, APPLY(op->graph, "Reciprocal", value));
    return APPLY(op->graph, "Less", sum, number(op, 0));
}

static void lower_atan2(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *y = tflite_input(op, 0);
    ge_value *x = tflite_input(op, 1);
    ge_value *slope = APPLY(graph, "Where", APPLY(graph, "Equal", y, number(op, 0)), y,
                            APPLY(graph, "Div", y, x));
    ge_value *angle = APPLY(graph, "Atan", slope);
    ge_value *half_turn =
        APPLY(graph, "Where", is_negative(op, y), number(op, -M_PI), number(op, M_PI));
    FINISH(op, "Where", is_negative(op, x), APPLY(graph, "Add", angle, half_turn), angle);
}

/* The first version of SELECT lets a list of conditions pick whole rows. */
static void lower_select(tflite_op *op) {
    ge_value *condition = tflite_input(op, 0);
    int32_t rank = op->in[1]->declared.rank;
    if (op->in[0]->declared.rank == 1 && rank > 1) {
        ge_value *axes = emit_ints(op->graph, rank - 1, (int64_t[]){1, 2, 3, 4, 5, 6, 7, 8, 9});
        condition = APPLY(op->graph, "Unsqueeze", condition, axes);
    }
    FINISH(op, "Where", condition, tflite_input(op, 1), tflite_input(op, 2));
}

static void lower_cast(tflite_op *op) {
    tflite_write_cast(op, 0, tflite_stored(op, 0));
}

static void lower_quantize(tflite_op *op) {
    tflite_tensor *output = op->out[0];
    ge_attribute axis = INT("axis", output->quantized_axis);
    tflite_write(op, 0, 1, "QuantizeLinear",
                 OPERANDS(tflite_input(op, 0), tflite_scale(op->graph, output),
                          tflite_zero_point(op->graph, output)),
                 &axis, output->scales.count > 1);
}

static void lower_dequantize(tflite_op *op) {
    tflite_tensor *input = op->in[0];
    if (input->scales.count == 0) {
        lower_cast(op);
        return;
    }
    ge_attribute axis = INT("axis", input->quantized_axis);
    tflite_write(op, 0, 1, "DequantizeLinear",
                 OPERANDS(tflite_stored(op, 0), tflite_scale(op->graph, input),
                          tflite_zero_point(op->graph, input)),
                 &axis, input->scales.count > 1);
}

const tflite_builtin tflite_arithmetic[] = {
    {"ABS", 1, TFLITE_REAL, tflite_lower_directly, "Abs"},
    {"ADD", 2, TFLITE_REAL | TFLITE_FUSED, tflite_lower_directly, "Add"},
    {"ADD_N", 2, TFLITE_REAL, lower_add_n, NULL},
    {"ATAN2", 2, TFLITE_REAL, lower_atan2, NULL},
    {"BITWISE_XOR", 2, 0, tflite_lower_directly, "BitwiseXor"},
    {"CAST", 1, 0, lower_cast, NULL},
    {"CEIL", 1, TFLITE_REAL, tflite_lower_directly, "Ceil"},
    {"COS", 1, TFLITE_REAL, tflite_lower_directly, "Cos"},
    {"DENSIFY", 1, 0, tflite_lower_directly, "Identity"},
    {"DEQUANTIZE", 1, 0, lower_dequantize, NULL},
    {"DIV", 2, TFLITE_REAL | TFLITE_FUSED, tflite_lower_directly, "Div"},
    {"ELU", 1, TFLITE_REAL, tflite_lower_directly, "Elu"},
    {"EQUAL", 2, TFLITE_REAL, tflite_lower_directly, "Equal"},
    {"EXP", 1, TFLITE_REAL, tflite_lower_directly, "Exp"},
    {"FLOOR", 1, TFLITE_REAL, tflite_lower_directly, "Floor"},
    {"FLOOR_DIV", 2, TFLITE_REAL, lower_floor_div, NULL},
    {"FLOOR_MOD", 2, TFLITE_REAL, lower_floor_mod, NULL},
    {"GELU", 1, TFLITE_REAL, lower_gelu, NULL},
    {"GREATER", 2, TFLITE_REAL, tflite_lower_directly, "Greater"},
    {"GREATER_EQUAL", 2, TFLITE_REAL, tflite_lower_directly, "GreaterOrEqual"},
    {"HARD_SWISH", 1, TFLITE_REAL, tflite_lower_directly, "HardSwish"},
    {"LEAKY_RELU", 1, TFLITE_REAL, lower_leaky_relu, NULL},
    {"LESS", 2, TFLITE_REAL, tflite_lower_directly, "Less"},
    {"LESS_EQUAL", 2, TFLITE_REAL, tflite_lower_directly, "LessOrEqual"},
    {"LOG", 1, TFLITE_REAL, tflite_lower_directly, "Log"},
    {"LOGICAL_AND", 2, 0, tflite_lower_directly, "And"},
    {"LOGICAL_NOT", 1, 0, tflite_lower_directly, "Not"},
    {"LOGICAL_OR", 2, 0, tflite_lower_directly, "Or"},
    {"LOGISTIC", 1, TFLITE_REAL, tflite_lower_directly, "Sigmoid"},
    {"MAXIMUM", 2, TFLITE_REAL, tflite_lower_directly, "Max"},
    {"MINIMUM", 2, TFLITE_REAL, tflite_lower_directly, "Min"},
    {"MUL", 2, TFLITE_REAL | TFLITE_FUSED, tflite_lower_directly, "Mul"},
    {"NEG", 1, TFLITE_REAL, tflite_lower_directly, "Neg"},
    {"NOT_EQUAL", 2, TFLITE_REAL, lower_not_equal, NULL},
    {"POW", 2, TFLITE_REAL, tflite_lower_directly, "Pow"},
    {"PRELU", 2, TFLITE_REAL, tflite_lower_directly, "PRelu"},
    {"QUANTIZE", 1, TFLITE_REAL, lower_quantize, NULL},
    {"RELU", 1, TFLITE_REAL, tflite_lower_directly, "Relu"},
    {"RELU6", 1, TFLITE_REAL, lower_relu6, NULL},
    {"RELU_0_TO_1", 1, TFLITE_REAL, lower_relu_0_to_1, NULL},
    {"RELU_N1_TO_1", 1, TFLITE_REAL, lower_relu_n1_to_1, NULL},
    {"ROUND", 1, TFLITE_REAL, tflite_lower_directly, "Round"},
    {"RSQRT", 1, TFLITE_REAL, lower_rsqrt, NULL},
    {"SELECT", 3, 0, lower_select, NULL},
    {"SELECT_V2", 3, 0, tflite_lower_directly, "Where"},
    {"SIGN", 1, TFLITE_REAL, tflite_lower_directly, "Sign"},
    {"SIN", 1, TFLITE_REAL, tflite_lower_directly, "Sin"},
    {"SQRT", 1, TFLITE_REAL, tflite_lower_directly, "Sqrt"},
    {"SQUARE", 1, TFLITE_REAL, lower_square, NULL},
    {"SQUARED_DIFFERENCE", 2, TFLITE_REAL, lower_squared_difference, NULL},
    {"SUB", 2, TFLITE_REAL | TFLITE_FUSED, tflite_lower_directly, "Sub"},
    {"TANH", 1, TFLITE_REAL, tflite_lower_directly, "Tanh"},
    {0},
};
