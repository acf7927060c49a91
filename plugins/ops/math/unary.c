/* Elementwise functions of one operand: Abs, Sqrt, Exp, Sin and the like. */
#include "elementwise.h"

#include <tgmath.h>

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
FLOAT_LOOPS(LOOP, tanh, tanh(a));
FLOAT_LOOPS(LOOP, erf, erf(a));
LOOP(expm1, double, expm1(a));
LOOP(log1p, double, log1p(a));
LOOP(tan, double, tan(a));
LOOP(asin, double, asin(a));
LOOP(acos, double, acos(a));
LOOP(atan, double, atan(a));
LOOP(sinh, double, sinh(a));
LOOP(cosh, double, cosh(a));
LOOP(asinh, double, asinh(a));
LOOP(acosh, double, acosh(a));
LOOP(atanh, double, atanh(a));

#define UNARY(NAME, SINCE, TYPES, SUMMARY, ...)                                                    \
    OP(NAME, SINCE, "X:T", "Y:T", TYPES, "", SUMMARY, MAP(__VA_ARGS__))
/* Common functions have a loop for float32 too. The rare ones compute in double. */
#define IN_OWN_TYPE(NAME, SINCE, SUMMARY, function, NS)                                            \
    UNARY(NAME, SINCE, "T:float|bfloat16", SUMMARY, FOR_FLOATS(function), .element_ns = (NS))
#define IN_DOUBLE(NAME, SINCE, SUMMARY, function)                                                  \
    UNARY(NAME, SINCE, "T:float|bfloat16", SUMMARY, FOR_TYPE(FLOAT64, function), .element_ns = 15)

static const ge_op ops[] = {
    UNARY("Abs", 1, "T:number|bfloat16", "The absolute value.", FOR_NUMBERS(absolute)),
    UNARY("Neg", 1, "T:float|signed|bfloat16", "-X.", FOR_FLOATS(negative), FOR_SIGNED(negative)),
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
    IN_DOUBLE("Sinh", 9, "The hyperbolic sine.", sinh),
    IN_DOUBLE("Cosh", 9, "The hyperbolic cosine.", cosh),
    IN_DOUBLE("Asinh", 9, "The inverse hyperbolic sine.", asinh),
    IN_DOUBLE("Acosh", 9, "The inverse hyperbolic cosine.", acosh),
    IN_DOUBLE("Atanh", 9, "The inverse hyperbolic tangent.", atanh),
};

const ops_family ops_unary_family = {OPS(ops)};
