/* Elementwise arithmetic on operands that broadcast: Add, Div, Pow, Max, Sum and the like. */
#include "elementwise.h"

#include <tgmath.h>

#define BLOCK 4096

/* With a negative exponent, the reciprocal is truncated. */
static int64_t integer_power(int64_t base, int64_t exponent) {
    if (exponent < 0 && base != 1 && base != -1) {
        return 0;
    }
    uint64_t result = 1;
    uint64_t square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square) {
        result *= bits & 1 ? square : 1;
    }
    return (int64_t)result;
}

/* fmod, which is slow. For float32 operands, these steps are exact while the quotient is small. */
static double float_modulo(double a, double b) {
    double quotient = a / b;
    return fabs(quotient) < 0x1p27 && isfinite(b) ? copysign(a - (int32_t)quotient * b, a)
                                                  : fmod(a, b);
}

static double real_remainder(double rest, double b, bool truncates) {
    if (truncates) {
        return rest;
    }
    return rest == 0 ? copysign(0, b) : (rest < 0) != (b < 0) ? rest + b : rest;
}

/* Here and in Div, the lowest integer over -1 would trap. */
static int64_t integer_remainder(int64_t a, int64_t b, bool truncates) {
    int64_t rest = b == -1 ? 0 : a % b;
    return !truncates && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

FLOAT_LOOPS(LOOP, add, a + b);
WRAPPING_LOOPS(add, a + b);
FLOAT_LOOPS(LOOP, subtract, a - b);
WRAPPING_LOOPS(subtract, a - b);
FLOAT_LOOPS(LOOP, multiply, (a * b));
WRAPPING_LOOPS(multiply, (a * b));
FLOAT_LOOPS(LOOP, divide, a / b);
/* Exact in doubles, which unlike integers have a vector division. */
LOOP(divide_int32, int32_t,
     (b == -1 ? 0 - (uint32_t)a : 0) + (uint32_t)(int32_t)((double)(b == -1 ? 0 : a) / b));
LOOP(divide_int64, int64_t, b == -1 ? (int64_t)(0 - (uint64_t)a) : a / b);
LOOP(divide_uint64, uint64_t, a / b);
LOOP(modulo_float32, float, real_remainder(float_modulo(a, b), b, p));
LOOP(modulo_float64, double, real_remainder(fmod(a, b), b, p));
SIGNED_LOOPS(LOOP, modulo, integer_remainder(a, b, p));
LOOP(modulo_uint64, uint64_t, a % b);
FLOAT_LOOPS(LOOP, power, b == 2 ? a * a : b == 3 ? a * a * a : pow(a, b));
LOOP(power_int64, int64_t, integer_power(a, b));
LOOP(angle_float64, double, atan2(a, b));
FLOAT_LOOPS(LOOP, minimum, NAN_OR(a, a < b, b));
SIGNED_LOOPS(LOOP, minimum, a < b ? a : b);
BYTE_LOOPS(LOOP, minimum, a < b ? a : b);
LOOP(minimum_uint64, uint64_t, a < b ? a : b);
FLOAT_LOOPS(LOOP, maximum, NAN_OR(a, a > b, b));
SIGNED_LOOPS(LOOP, maximum, a > b ? a : b);
BYTE_LOOPS(LOOP, maximum, a > b ? a : b);
LOOP(maximum_uint64, uint64_t, a > b ? a : b);

static ge_status run_division(ge_call *call) {
    const ge_tensor *divisor = call->in[1];
    int64_t count = ge_type_is_float(divisor->type) ? 0 : ge_tensor_count(divisor);
    uint8_t is_nonzero[BLOCK];
    GE_FOR_CHUNKS(call, first, end, count, BLOCK) {
        ops_convert(GE_BOOL, is_nonzero, 1, divisor->type, ops_at(divisor, first), 1, end - first);
        if (memchr(is_nonzero, 0, (size_t)(end - first))) {
            return ge_call_fail(call, "integer division by zero");
        }
    }
    GE_TRY(ops_check_cancelled(call));
    return ops_run_map(call);
}

static ge_status prepare_division(ge_call *call, ge_setup *setup) {
    GE_TRY(ops_prepare_map(call, setup));
    const ge_tensor *divisor = call->in[1];
    bool is_fixed_scalar = setup->run && ge_value_is_constant(ge_node_input(call->node, 1));
    bool is_safe =
        ge_type_is_float(divisor->type) || (is_fixed_scalar && ops_load_int(divisor, 0) != 0);
    setup->run = is_safe ? setup->run : run_division;
    return GE_OK;
}

/* Sum, Mean, Min and Max become chains of binary ops. */
static ge_status expand_variadic(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    bool adds = ge_node_is(node, "Sum") || ge_node_is(node, "Mean");
    int64_t count = ge_node_input_count(node);
    if (count == 2 && !adds) {
        return GE_OK;
    }
    ge_value *result = ge_node_input(node, 0);
    for (int32_t i = 1; i < count; i++) {
        result = GE_EMIT(graph, adds ? "Add" : ge_node_op(node), result, ge_node_input(node, i));
    }
    if (ge_node_is(node, "Mean")) {
        ge_type type = ge_value_tensor(ge_node_input(node, 0))->type;
        ge_value *divisor = ops_emit_number(graph, type, (double)count);
        result = GE_EMIT(graph, "Div", result, divisor);
    }
    return ops_replace(graph, node, result);
}

#define BINARY(NAME, SUMMARY, ...)                                                                 \
    OLD_BINARY(NAME, "C:T", "T:number|bfloat16"),                                                  \
        OP(NAME, 7, "A:T B:T", "C:T", "T:number|bfloat16", "", SUMMARY, __VA_ARGS__)
#define DIVISION(...) MAP_WITH(ops_infer_broadcast, prepare_division, ops_run_map, __VA_ARGS__)
#define VARIADIC(NAME, TYPES, SUMMARY, ...)                                                        \
    OP(NAME, 1, "data*:T", "result:T", TYPES, "", SUMMARY, .expand = expand_variadic, __VA_ARGS__)

static const ge_op ops[] = {
    BINARY("Add", "A + B. Integers wrap round.", MAP(FOR_FLOATS(add), FOR_WRAPPING(add))),
    BINARY("Sub", "A - B. Integers wrap round.", MAP(FOR_FLOATS(subtract), FOR_WRAPPING(subtract))),
    BINARY("Mul", "A * B. Integers wrap round.", MAP(FOR_FLOATS(multiply), FOR_WRAPPING(multiply))),
    BINARY("Div", "A / B. An integer quotient is truncated, and an integer B of 0 is an error.",
           DIVISION(FOR_NUMBERS(divide), .element_ns = 0.2F)),
    OP("Mod", 10, "A:T B:T", "C:T", "T:number|bfloat16", "fmod:int=0",
       "The remainder, with B's sign or with `fmod` A's. An integer B of 0 is an error.",
       DIVISION(FOR_FLOATS(modulo), FOR_SIGNED(modulo), FOR_TYPE(UINT64, modulo_uint64),
                .parameters = {"fmod"}, .element_ns = 4)),
    OLD_BINARY("Pow", "C:T", "T:float|bfloat16"),
    OP("Pow", 7, "X:T Y:number|bfloat16", "Z:T", "T:number|bfloat16", "", "X to the power of Y.",
       MAP(FOR_FLOATS(power), FOR_TYPE(INT64, power_int64), .element_ns = 2)),
    OP("Atan2", 1, "y:T x:T", "angle:T", "T:float|bfloat16", "",
       "The angle of the point (x, y), from -pi to pi, as C's `atan2`. ONNX has no such op.",
       MAP(FOR_TYPE(FLOAT64, angle_float64), .element_ns = 15)),
    VARIADIC("Min", "T:number|bfloat16", "The least of the operands, or NaN if one is.",
             MAP(FOR_NUMBERS(minimum), FOR_BYTES(minimum))),
    VARIADIC("Max", "T:number|bfloat16", "The greatest of the operands, or NaN if one is.",
             MAP(FOR_NUMBERS(maximum), FOR_BYTES(maximum))),
    VARIADIC("Sum", "T:number|bfloat16", "The sum of the operands.", .infer = ops_infer_broadcast),
    VARIADIC("Mean", "T:float|bfloat16", "The mean of the operands.", .infer = ops_infer_broadcast),
};

const ops_family ops_arithmetic_family = {OPS(ops)};
