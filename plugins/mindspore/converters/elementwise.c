/* Lowers arithmetic, comparisons and logic. */
#include "converters.h"

#include <math.h>

static void fold(mindspore_op *op, const char *onnx) {
    ge_value *x = mindspore_input(op, 0);
    for (int32_t i = 1; i < op->in_count - 1; i++) {
        x = GE_EMIT(op->graph, onnx, x, mindspore_input(op, i));
    }
    if (op->in_count > 1) {
        FINISH(op, onnx, x, mindspore_input(op, op->in_count - 1));
    } else {
        FINISH(op, "Identity", x);
    }
}

static void lower_fold(mindspore_op *op) {
    fold(op, op->converter->onnx);
}

static void lower_eltwise(mindspore_op *op) {
    static const char *const modes[] = {"Mul", "Add", "Max"};
    uint8_t mode = (uint8_t)mindspore_byte(op, 0);
    if (mode < GE_COUNT_OF(modes)) {
        fold(op, modes[mode]);
    } else {
        mindspore_fail(op, "its mode is unknown");
    }
}

/* scale * x + shift, by two attributes from `field` on. */
static ge_value *affine_input(mindspore_op *op, int field) {
    float scale = mindspore_float(op, field, 1);
    float shift = mindspore_float(op, field + 1, 0);
    ge_value *x = mindspore_input(op, 0);
    x = scale == 1 ? x : GE_EMIT(op->graph, "Mul", x, mindspore_number(op, scale));
    return shift == 0 ? x : GE_EMIT(op->graph, "Add", x, mindspore_number(op, shift));
}

static void lower_pow(mindspore_op *op) {
    FINISH(op, "Pow", affine_input(op, 0), mindspore_input(op, 1));
}

static void lower_exp(mindspore_op *op) {
    enum { BASE, SCALE };
    float base = mindspore_float(op, BASE, -1);
    ge_value *x = affine_input(op, SCALE);
    FINISH(op, "Exp",
           base == -1 ? x : GE_EMIT(op->graph, "Mul", x, mindspore_number(op, logf(base))));
}

static void lower_log1p(mindspore_op *op) {
    FINISH(op, "Identity", mindspore_emit_newer(op->graph, "Log1p", mindspore_input(op, 0), NULL));
}

static void lower_square(mindspore_op *op) {
    ge_value *x = mindspore_input(op, 0);
    x = op->converter->required == 2 ? GE_EMIT(op->graph, "Sub", x, mindspore_input(op, 1)) : x;
    FINISH(op, "Mul", x, x);
}

static void lower_rsqrt(mindspore_op *op) {
    FINISH(op, "Reciprocal", GE_EMIT(op->graph, "Sqrt", mindspore_input(op, 0)));
}

/* float64 holds every quotient of int32 well enough. */
static void lower_floor_div(mindspore_op *op) {
    ge_graph *graph = op->graph;
    ge_value *x = mindspore_input(op, 0);
    ge_value *quotient = GE_EMIT(graph, "Div", ge_emit_cast(graph, x, GE_FLOAT64),
                                 ge_emit_cast(graph, mindspore_input(op, 1), GE_FLOAT64));
    FINISH(op, "CastLike", GE_EMIT(graph, "Floor", quotient), x);
}

/* The remainder has the dividend's sign. */
static void lower_mod(mindspore_op *op) {
    mindspore_finish(op, "Mod", mindspore_inputs(op), 2, GE_ATTRIBUTES(GE_INT("fmod", 1)));
}

/* The remainder has the divisor's sign. */
static void lower_floor_mod(mindspore_op *op) {
    ge_graph *graph = op->graph;
    ge_value *divisor = mindspore_input(op, 1);
    ge_value *rest = ge_emit(graph, "Mod", GE_INPUTS(mindspore_input(op, 0), divisor),
                             GE_ATTRIBUTES(GE_INT("fmod", 1)));
    ge_value *signs =
        GE_EMIT(graph, "Mul", GE_EMIT(graph, "Sign", rest), GE_EMIT(graph, "Sign", divisor));
    FINISH(op, "Where", GE_EMIT(graph, "Less", signs, mindspore_number(op, 0)),
           GE_EMIT(graph, "Add", rest, divisor), rest);
}

static void lower_not_equal(mindspore_op *op) {
    FINISH(op, "Not", ge_emit(op->graph, "Equal", mindspore_inputs(op), 2, GE_NO_ATTRIBUTES));
}

static void lower_is_finite(mindspore_op *op) {
    FINISH(op, "Less", GE_EMIT(op->graph, "Abs", mindspore_input(op, 0)),
           mindspore_number(op, INFINITY));
}

/* These take numbers too, and then give 0 or 1 of the same type. */
static void lower_logic(mindspore_op *op) {
    ge_graph *graph = op->graph;
    ge_value *flags[2];
    for (int32_t i = 0; i < op->converter->required; i++) {
        flags[i] = ge_emit_cast(graph, mindspore_input(op, i), GE_BOOL);
    }
    FINISH(op, "CastLike",
           ge_emit(graph, op->converter->onnx, flags, op->converter->required, GE_NO_ATTRIBUTES),
           mindspore_input(op, 0));
}

const mindspore_converter mindspore_elementwise[] = {
    {"Abs", 1, 0, mindspore_lower_directly, "Abs"},
    {"AddFusion", 2, MINDSPORE_FUSED, mindspore_lower_directly, "Add"},
    {"AddN", 1, 0, lower_fold, "Add"},
    {"BiasAdd", 2, 0, mindspore_lower_directly, "Add"},
    {"Ceil", 1, 0, mindspore_lower_directly, "Ceil"},
    {"Cos", 1, 0, mindspore_lower_directly, "Cos"},
    {"DivFusion", 2, MINDSPORE_FUSED, mindspore_lower_directly, "Div"},
    {"Eltwise", 1, 0, lower_eltwise, NULL},
    {"Equal", 2, 0, mindspore_lower_directly, "Equal"},
    {"Erf", 1, 0, mindspore_lower_directly, "Erf"},
    {"ExpFusion", 1, 0, lower_exp, NULL},
    {"Floor", 1, 0, mindspore_lower_directly, "Floor"},
    {"FloorDiv", 2, 0, lower_floor_div, NULL},
    {"FloorMod", 2, 0, lower_floor_mod, NULL},
    {"Greater", 2, 0, mindspore_lower_directly, "Greater"},
    {"GreaterEqual", 2, 0, mindspore_lower_directly, "GreaterOrEqual"},
    {"IsFinite", 1, 0, lower_is_finite, NULL},
    {"Less", 2, 0, mindspore_lower_directly, "Less"},
    {"LessEqual", 2, 0, mindspore_lower_directly, "LessOrEqual"},
    {"Log", 1, 0, mindspore_lower_directly, "Log"},
    {"Log1p", 1, 0, lower_log1p, NULL},
    {"LogicalAnd", 2, 0, lower_logic, "And"},
    {"LogicalNot", 1, 0, lower_logic, "Not"},
    {"LogicalOr", 2, 0, lower_logic, "Or"},
    {"Maximum", 1, 0, lower_fold, "Max"},
    {"Minimum", 1, 0, lower_fold, "Min"},
    {"Mod", 2, 0, lower_mod, NULL},
    {"MulFusion", 2, MINDSPORE_FUSED, mindspore_lower_directly, "Mul"},
    {"Neg", 1, 0, mindspore_lower_directly, "Neg"},
    {"NotEqual", 2, 0, lower_not_equal, NULL},
    {"PowFusion", 2, 0, lower_pow, NULL},
    {"RealDiv", 2, 0, mindspore_lower_directly, "Div"},
    {"Reciprocal", 1, 0, mindspore_lower_directly, "Reciprocal"},
    {"Round", 1, 0, mindspore_lower_directly, "Round"},
    {"Rsqrt", 1, 0, lower_rsqrt, NULL},
    {"Sin", 1, 0, mindspore_lower_directly, "Sin"},
    {"Sqrt", 1, 0, mindspore_lower_directly, "Sqrt"},
    {"Square", 1, 0, lower_square, NULL},
    {"SquaredDifference", 2, 0, lower_square, NULL},
    {"SubFusion", 2, MINDSPORE_FUSED, mindspore_lower_directly, "Sub"},
    {0},
};
