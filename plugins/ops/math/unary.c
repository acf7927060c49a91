/* Mathematical functions of one operand. */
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
#define COMMON(NAME, SINCE, SUMMARY, function, NS)                                                 \
    UNARY(NAME, SINCE, "T:float", SUMMARY, FLOAT_FORMS(function), .element_ns = (NS))
#define RARE(NAME, SINCE, SUMMARY, function)                                                       \
    UNARY(NAME, SINCE, "T:float", SUMMARY, FORM(FLOAT64, function), .element_ns = 15)

static const ge_op ops[] = {
    UNARY("Abs", 1, "T:number", "The absolute value.", NUMBER_FORMS(absolute)),
    UNARY("Neg", 1, "T:float|signed", "-X.", FLOAT_FORMS(negative), SIGNED_FORMS(negative)),
    UNARY("Sign", 9, "T:number", "-1, 0 or 1, by the sign of X.", FLOAT_FORMS(sign)),
    UNARY("Erf", 9, "T:number", "The error function.", FLOAT_FORMS(erf), .element_ns = 10),
    COMMON("Reciprocal", 1, "1 / X.", reciprocal, 0.2F),
    COMMON("Floor", 1, "Rounds down.", floor, 1),
    COMMON("Ceil", 1, "Rounds up.", ceil, 1),
    COMMON("Round", 11, "Rounds to the nearest integer, and ties to the even one.", rint, 1),
    COMMON("Sqrt", 1, "The square root.", sqrt, 0.3F),
    COMMON("Exp", 1, "e to the power of X.", exp, 3),
    COMMON("Log", 1, "The natural logarithm.", log, 3),
    COMMON("Sin", 7, "The sine.", sin, 4),
    COMMON("Cos", 7, "The cosine.", cos, 4),
    COMMON("Tanh", 1, "The hyperbolic tangent.", tanh, 12),
    RARE("Expm1", 29, "Exp(X) - 1, accurate near 0.", expm1),
    RARE("Log1p", 29, "Log(1 + X), accurate near 0.", log1p),
    RARE("Tan", 7, "The tangent.", tan),
    RARE("Asin", 7, "The inverse sine.", asin),
    RARE("Acos", 7, "The inverse cosine.", acos),
    RARE("Atan", 7, "The inverse tangent.", atan),
    RARE("Sinh", 9, "The hyperbolic sine.", sinh),
    RARE("Cosh", 9, "The hyperbolic cosine.", cosh),
    RARE("Asinh", 9, "The inverse hyperbolic sine.", asinh),
    RARE("Acosh", 9, "The inverse hyperbolic cosine.", acosh),
    RARE("Atanh", 9, "The inverse hyperbolic tangent.", atanh),
};

const ops_family ops_unary_family = {OPS(ops)};
