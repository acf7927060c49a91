/* Elementwise functions of one operand: Abs, Sqrt, Exp, Sin and the like. */
#include "elementwise.h"

#include <tgmath.h>

/* Four times as fast as libm's. Below 1 it is Lambert's continued fraction, cut after ten terms. */
static double hyperbolic_tangent(double x) {
    if (!(fabs(x) < 1)) {
        return copysign(1 - 2 / (exp(2 * fabs(x)) + 1), x);
    }
    double s = x * x;
    double above = (((55 * s + 25740) * s + 2837835) * s + 91891800) * s + 654729075;
    double below = ((((s + 1485) * s + 315315) * s + 18918900) * s + 310134825) * s + 654729075;
    return x * (above / below);
}

/* For float32, a textbook formula in double has digits to spare, unless it cancels near 0. */
#define FORMULA_LOOPS(function, formula)                                                           \
    static double function##_formula(double x) {                                                   \
        return formula;                                                                            \
    }                                                                                              \
    LOOP(function##_float32, float, function##_formula(a));                                        \
    LOOP(function##_float64, double, function(a))
#define ODD(formula) (fabs(x) < 1e-4 ? x : copysign(formula, x))

FLOAT_LOOPS(LOOP, absolute, fabs(a));
SIGNED_LOOPS(LOOP, absolute, a < 0 ? 0 - (uint64_t)a : (uint64_t)a);
LOOP(absolute_uint64, uint64_t, a);
FLOAT_LOOPS(LOOP, negative, -a);
WRAPPING_LOOPS(negative, 0 - a);
FLOAT_LOOPS(LOOP, sign, a > 0 ? 1 : a < 0 ? -1 : a);
FLOAT_LOOPS(LOOP, reciprocal, 1 / a);
FLOAT_LOOPS(LOOP, floor, floor(a));
FLOAT_LOOPS(LOOP, ceil, ceil(a));
FLOAT_LOOPS(LOOP, rint, rint(a));
FLOAT_LOOPS(LOOP, sqrt, sqrt(a));
FLOAT_LOOPS(LOOP, exp, exp(a));
FLOAT_LOOPS(LOOP, log, log(a));
FLOAT_LOOPS(LOOP, sin, sin(a));
FLOAT_LOOPS(LOOP, cos, cos(a));
LOOP(tanh_float32, float, tanh(a));
LOOP(tanh_float64, double, hyperbolic_tangent(a));
FLOAT_LOOPS(LOOP, erf, erf(a));
LOOP(expm1, double, expm1(a));
LOOP(log1p, double, log1p(a));
LOOP(tan, double, tan(a));
LOOP(asin, double, asin(a));
LOOP(acos, double, acos(a));
LOOP(atan, double, atan(a));
FORMULA_LOOPS(sinh, ODD((exp(x) - 1 / exp(x)) / 2));
FORMULA_LOOPS(cosh, (exp(x) + 1 / exp(x)) / 2);
FORMULA_LOOPS(asinh, ODD(log(fabs(x) + sqrt(x * x + 1))));
FORMULA_LOOPS(acosh, x < 1 ? NAN : log(x + sqrt(x * x - 1)));
FORMULA_LOOPS(atanh, ODD(log((1 + x) / (1 - x)) / 2));

#define UNARY(NAME, SINCE, TYPES, SUMMARY, ...)                                                    \
    OP(NAME, SINCE, "X:T", "Y:T", TYPES, "", SUMMARY, MAP(__VA_ARGS__))
/* Common functions have a loop for float32 too. The rare ones compute in double. */
#define IN_OWN_TYPE(NAME, SINCE, SUMMARY, function, NS)                                            \
    UNARY(NAME, SINCE, "T:float|bfloat16", SUMMARY, FOR_FLOATS(function), .element_ns = (NS))
#define IN_DOUBLE(NAME, SINCE, SUMMARY, function)                                                  \
    UNARY(NAME, SINCE, "T:float|bfloat16", SUMMARY, FOR_TYPE(FLOAT64, function), .element_ns = 15)

static const ge_op ops[] = {
    UNARY("Abs", 1, "T:number|bfloat16", "The absolute value.", FOR_NUMBERS(absolute)),
    UNARY("Neg", 1, "T:float|signed|bfloat16", "-X.", FOR_FLOATS(negative), FOR_WRAPPING(negative)),
    UNARY("Sign", 9, "T:number|bfloat16", "-1, 0 or 1, by the sign of X.", FOR_FLOATS(sign)),
    UNARY("Erf", 9, "T:number|bfloat16", "The error function.", FOR_FLOATS(erf), .element_ns = 10),
    IN_OWN_TYPE("Reciprocal", 1, "1 / X.", reciprocal, 0.2F),
    IN_OWN_TYPE("Floor", 1, "Rounds down.", floor, 1),
    IN_OWN_TYPE("Ceil", 1, "Rounds up.", ceil, 1),
    IN_OWN_TYPE("Round", 11, "Rounds to the nearest integer, and ties to the even one.", rint, 1),
    IN_OWN_TYPE("Sqrt", 1, "The square root.", sqrt, 0.3F),
    IN_OWN_TYPE("Exp", 1, "e to the power of X.", exp, 3),
    IN_OWN_TYPE("Log", 1, "The natural logarithm.", log, 3),
    IN_OWN_TYPE("Sin", 7, "The sine.", sin, 4),
    IN_OWN_TYPE("Cos", 7, "The cosine.", cos, 4),
    IN_OWN_TYPE("Tanh", 1, "The hyperbolic tangent.", tanh, 12),
    IN_DOUBLE("Expm1", 29, "Exp(X) - 1, accurate near 0.", expm1),
    IN_DOUBLE("Log1p", 29, "Log(1 + X), accurate near 0.", log1p),
    IN_DOUBLE("Tan", 7, "The tangent.", tan),
    IN_DOUBLE("Asin", 7, "The inverse sine.", asin),
    IN_DOUBLE("Acos", 7, "The inverse cosine.", acos),
    IN_DOUBLE("Atan", 7, "The inverse tangent.", atan),
    IN_OWN_TYPE("Sinh", 9, "The hyperbolic sine.", sinh, 8),
    IN_OWN_TYPE("Cosh", 9, "The hyperbolic cosine.", cosh, 8),
    IN_OWN_TYPE("Asinh", 9, "The inverse hyperbolic sine.", asinh, 8),
    IN_OWN_TYPE("Acosh", 9, "The inverse hyperbolic cosine.", acosh, 8),
    IN_OWN_TYPE("Atanh", 9, "The inverse hyperbolic tangent.", atanh, 8),
};

const ops_family ops_unary_family = {OPS(ops)};
