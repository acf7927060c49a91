/* Comparisons, logic, operations on bits, and Where. */
#include "elementwise.h"

static uint64_t shift_bits(uint64_t bits, uint64_t places, bool right) {
    return places >= 64 ? 0 : right ? bits >> places : bits << places;
}

/* Without SSE4, a comparison of doubles vectorises only if its result starts as a double that the
 * compiler cannot foresee. p is 0. */
#define COMPARISON_LOOPS(NAME, test)                                                               \
    PREDICATE_LOOP(NAME##_float32, float, test);                                                   \
    PREDICATE_LOOP(NAME##_float64, double, (int32_t)((test) ? 1 - p : p));                         \
    PREDICATE_LOOP(NAME##_uint8, uint8_t, test);                                                   \
    PREDICATE_LOOP(NAME##_int32, int32_t, test)
#define ORDER_LOOPS(NAME, test)                                                                    \
    COMPARISON_LOOPS(NAME, test);                                                                  \
    PREDICATE_LOOP(NAME##_int64, int64_t, test);                                                   \
    PREDICATE_LOOP(NAME##_uint64, uint64_t, test)
#define FOR_ORDERED(NAME) FOR_NUMBERS(NAME), FOR_TYPE(UINT8, NAME##_uint8)

COMPARISON_LOOPS(equal, a == b);
PREDICATE_LOOP(equal_int64, uint64_t, ((uint32_t)(a ^ b) | (uint32_t)((a ^ b) >> 32)) == 0);
ORDER_LOOPS(less, a < b);
ORDER_LOOPS(less_equal, a <= b);
ORDER_LOOPS(greater, a > b);
ORDER_LOOPS(greater_equal, a >= b);
FLOAT_LOOPS(PREDICATE_LOOP, is_nan, isnan(a) != 0);
FLOAT_LOOPS(PREDICATE_LOOP, is_infinite,
            ((a == INFINITY) & (p != 0)) | ((a == -INFINITY) & (q != 0)));

LOOP(logical_and, uint8_t, (a != 0) & (b != 0));
LOOP(logical_or, uint8_t, (a | b) != 0);
LOOP(logical_xor, uint8_t, (a != 0) ^ (b != 0));
LOOP(logical_not, uint8_t, a == 0);
WRAPPING_LOOPS(bit_and, (a & b));
WRAPPING_LOOPS(bit_or, a | b);
WRAPPING_LOOPS(bit_xor, a ^ b);
WRAPPING_LOOPS(bit_not, ~a);
LOOP(shift_int64, int64_t, (p && a < 0) ? ~shift_bits(~a, b, true) : shift_bits(a, b, p));
LOOP(shift_uint8, uint8_t, shift_bits(a, b, p));
LOOP(shift_uint64, uint64_t, shift_bits(a, b, p));

/* By masks, since a branch on data is mispredicted. */
MIXED_LOOP(where_32, uint32_t, uint8_t, uint32_t, c ^ ((b ^ c) & (0 - (uint32_t)(a != 0))));
MIXED_LOOP(where_64, uint64_t, uint8_t, uint64_t, c ^ ((b ^ c) & (0 - (uint64_t)(a != 0))));
LOOP(where_8, uint8_t, a ? b : c);

static ge_string string_operand(const ops_loop_operands *lanes, int operand, int64_t index) {
    ge_string string;
    const char *data = lanes->data[operand];
    memcpy(&string, data + (lanes->advance[operand] ? index : 0) * sizeof string, sizeof string);
    return string;
}

static void equal_strings(void *result, const ops_loop_operands *lanes, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        ((uint8_t *)result)[i] =
            ops_compare_strings(string_operand(lanes, 0, i), string_operand(lanes, 1, i)) == 0;
    }
}

static void where_strings(void *result, const ops_loop_operands *lanes, int64_t count) {
    const uint8_t *conditions = lanes->data[0];
    for (int64_t i = 0; i < count; i++) {
        bool holds = conditions[lanes->advance[0] ? i : 0];
        ((ge_string *)result)[i] = string_operand(lanes, holds ? 1 : 2, i);
    }
}

#define COMPARISON(NAME, SINCE, TYPES, SUMMARY, ...)                                               \
    OP(NAME, SINCE, "A:T B:T", "C:bool", TYPES, "", SUMMARY, MAP(__VA_ARGS__))
#define LOGIC(NAME, SUMMARY, FUNCTION)                                                             \
    OLD_BINARY(NAME, "C:bool", "T:bool"),                                                          \
        COMPARISON(NAME, 7, "T:bool", SUMMARY, FOR_TYPE(BOOL, FUNCTION))
#define BITWISE(NAME, INPUTS, SUMMARY, FUNCTION)                                                   \
    OP(NAME, 18, INPUTS, "C:T", "T:integer", "", SUMMARY, MAP(FOR_WRAPPING(FUNCTION)))

static const ge_op ops[] = {
    OLD_BINARY("Equal", "C:bool", "T:any"),
    OLD_BINARY("Less", "C:bool", "T:number|bfloat16"),
    OLD_BINARY("Greater", "C:bool", "T:number|bfloat16"),
    COMPARISON("Equal", 7, "T:all", "A == B.", FOR_FLOATS(equal), FOR_WRAPPING(equal),
               .loops[LOOP_STRING].array = equal_strings),
    COMPARISON("Less", 7, "T:number|bfloat16", "A < B.", FOR_ORDERED(less)),
    COMPARISON("Greater", 7, "T:number|bfloat16", "A > B.", FOR_ORDERED(greater)),
    COMPARISON("LessOrEqual", 12, "T:number|bfloat16", "A <= B.", FOR_ORDERED(less_equal)),
    COMPARISON("GreaterOrEqual", 12, "T:number|bfloat16", "A >= B.", FOR_ORDERED(greater_equal)),
    OP("IsNaN", 9, "X:float|narrow", "Y:bool", "", "", "Whether X is NaN.",
       MAP(FOR_FLOATS(is_nan))),
    OP("IsInf", 10, "X:float|narrow", "Y:bool", "", "detect_negative:int=1 detect_positive:int=1",
       "Whether X is infinite.",
       MAP(FOR_FLOATS(is_infinite), .parameters = {"detect_positive", "detect_negative"})),
    LOGIC("And", "Whether both are true.", logical_and),
    LOGIC("Or", "Whether either is true.", logical_or),
    LOGIC("Xor", "Whether exactly one is true.", logical_xor),
    OP("Not", 1, "X:bool", "Y:bool", "", "", "Whether X is false.",
       MAP(FOR_TYPE(BOOL, logical_not))),
    BITWISE("BitwiseAnd", "A:T B:T", "The bits that are set in both.", bit_and),
    BITWISE("BitwiseOr", "A:T B:T", "The bits that are set in either.", bit_or),
    BITWISE("BitwiseXor", "A:T B:T", "The bits that are set in exactly one.", bit_xor),
    BITWISE("BitwiseNot", "X:T", "Inverts each bit.", bit_not),
    OP("BitShift", 11, "X:T Y:T", "Z:T", "T:integer", "direction:LEFT|RIGHT",
       "Shifts X by Y bits. A count out of range shifts all of them out.",
       MAP(FOR_TYPE(INT64, shift_int64), FOR_TYPE(UINT64, shift_uint64),
           FOR_TYPE(UINT8, shift_uint8), .parameters = {"direction"})),
    OP("Where", 9, "condition:bool X:T Y:T", "output:T", "T:all", "",
       "X where the condition holds, and Y elsewhere.",
       MAP(FOR_TYPE(FLOAT32, where_32), FOR_TYPE(INT32, where_32), FOR_TYPE(FLOAT64, where_64),
           FOR_TYPE(INT64, where_64), FOR_TYPE(UINT64, where_64), FOR_TYPE(BOOL, where_8),
           FOR_TYPE(UINT8, where_8), FOR_TYPE(INT8, where_8),
           .loops[LOOP_STRING].array = where_strings, .has_condition = true)),
};

const ops_family ops_logic_family = {OPS(ops)};
