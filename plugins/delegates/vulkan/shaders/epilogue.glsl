// The elementwise instructions that follow a shader's own work. They are specialisation constants,
// so the driver compiles them to straight code.
#include "operands.glsl"
#include "functions.glsl"

vec4 check(vec4 x, vec4 lowest, vec4 highest) {
    leave_to_cpu_if(!all(both(lessThanEqual(lowest, x), lessThanEqual(x, highest))));
    return x;
}

CONSTANT(LOW_OPCODES, GPU_ID_OPCODES);
CONSTANT(HIGH_OPCODES, GPU_ID_OPCODES + 1);

// The first test drops the cases that no instruction has, even before the loop is unrolled.
#define CASE(OPCODE, RESULT)                                                                       \
    if (((OPCODE < 32 ? LOW_OPCODES : HIGH_OPCODES) & 1u << OPCODE % 32) != 0) {                   \
        if (opcode == OPCODE) {                                                                    \
            y = RESULT;                                                                            \
        }                                                                                          \
    }

vec4 apply(uint opcode, vec4 a, vec4 b, vec4 c) {
    vec4 y = a;
    CASE(GPU_ADD, a + b)
    CASE(GPU_SUBTRACT, a - b)
    CASE(GPU_MULTIPLY, a * b)
    CASE(GPU_DIVIDE, divide(a, b))
    CASE(GPU_MINIMUM, minimum(a, b))
    CASE(GPU_MAXIMUM, maximum(a, b))
    CASE(GPU_POWER, power(a, b))
    CASE(GPU_MULTIPLY_ADD, a * b + c)
    CASE(GPU_CLAMP, minimum(c, maximum(b, a)))
    CASE(GPU_SELECT, mix(b, c, equal(a, ZERO)))
    CASE(GPU_EQUAL, vec4(equal(a, b)))
    CASE(GPU_LESS, vec4(lessThan(a, b)))
    CASE(GPU_LESS_OR_EQUAL, vec4(lessThanEqual(a, b)))
    CASE(GPU_IS_NAN, vec4(is_nan(a)))
    CASE(GPU_ABSOLUTE, magnitude(a))
    CASE(GPU_SIGN, mix(a, with_sign(ONE, a), greaterThan(abs(a), ZERO)))
    CASE(GPU_FLOOR, if_finite(a, with_sign(floor(a), a)))
    CASE(GPU_CEILING, if_finite(a, with_sign(ceil(a), a)))
    CASE(GPU_ROUND, round_to_even(a))
    CASE(GPU_TRUNCATE, if_finite(a, trunc(a)))
    CASE(GPU_SQUARE_ROOT, square_root(a))
    CASE(GPU_EXP, exponential(a))
    CASE(GPU_EXPM1, expm1(a))
    CASE(GPU_LOG, logarithm(a))
    CASE(GPU_LOG1P, log1p(a))
    CASE(GPU_TANH, hyperbolic_tangent(a))
    CASE(GPU_SIGMOID, sigmoid(a))
    CASE(GPU_ERF, erf(a))
    CASE(GPU_GELU, a * normal_distribution(a))
    CASE(GPU_GELU_TANH, a * sigmoid(1.59576912 * (a + 0.044715 * a * a * a)))
    CASE(GPU_SOFTPLUS, maximum(ZERO, a) + log1p(exponential(-magnitude(a))))
    CASE(GPU_PRELU, mix(a, a * b, lessThan(a, ZERO)))
    CASE(GPU_ELU, mix(a, b * expm1(a * c), lessThan(a, ZERO)))
    CASE(GPU_STANDARDIZE, a * reciprocal(square_root(b + c)))
    CASE(GPU_QUANTIZE, round_to_even(divide(a, b)) + c)
    CASE(GPU_ROUND_TO_FLOAT16, round_to_float16(a))
    CASE(GPU_SINE, sine(a, b))
    CASE(GPU_CHECK, check(a, b, c))
    CASE(GPU_CHECK_INTEGER, without_negative_zero(check(a, b, c)))
    return y;
}

#define EACH_OF_12(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11)
#define EACH_OF_16(DO) EACH_OF_12(DO) DO(12) DO(13) DO(14) DO(15)

#define DECLARE_IMMEDIATE(I) CONSTANT(IMMEDIATE##I, GPU_ID_IMMEDIATES + I);
#define DECLARE_INSTRUCTION(I) CONSTANT(INSTRUCTION##I, GPU_ID_INSTRUCTIONS + I);
EACH_OF_12(DECLARE_IMMEDIATE)
EACH_OF_16(DECLARE_INSTRUCTION)

CONSTANT(INSTRUCTION_COUNT, GPU_ID_INSTRUCTION_COUNT);
CONSTANT(FETCHED, GPU_ID_FETCHED);

#define SET_IMMEDIATE(I)                                                                           \
    registers[GPU_REGISTER_IMMEDIATES + I] = vec4(uintBitsToFloat(IMMEDIATE##I));
#define SET_INSTRUCTION(I) instructions[I] = INSTRUCTION##I;
// An input that no instruction reads has an index map of another meaning, or none.
#define FETCH(N) if (((FETCHED >> N) & 1) != 0) { registers[N] = fetch##N(index, count, 0); }

// Finishes and stores the results of `count` successive indices, from 1 to 4.
void finish(uint index, uint count, vec4 x) {
    vec4 registers[GPU_REGISTER_RESULTS + GPU_INSTRUCTIONS];
    uint instructions[GPU_INSTRUCTIONS];
    // Unused components must pass the checks that the used ones pass.
    x.y = count > 1 ? x.y : x.x;
    x.z = count > 2 ? x.z : x.y;
    x.w = count > 3 ? x.w : x.z;
    registers[0] = x;
    FETCH(1) FETCH(2) FETCH(3) FETCH(4) FETCH(5) FETCH(6)
    EACH_OF_12(SET_IMMEDIATE)
    EACH_OF_16(SET_INSTRUCTION)
    // A loop, since a driver inlines all of `apply` at each call before it drops the other cases.
    [[unroll]] for (uint i = 0; i < INSTRUCTION_COUNT; i++) {
        uvec4 field = (uvec4(instructions[i]) >> uvec4(0, 8, 16, 24)) & 255;
        x = apply(field.x, registers[field.y], registers[field.z], registers[field.w]);
        registers[GPU_REGISTER_RESULTS + i] = x;
    }
    store(index, count, x);
}
