// The elementwise instructions that follow a shader's own work. They are specialisation constants,
// so the driver compiles them to straight code.
#include "operands.glsl"
#include "functions.glsl"

vec4 apply(uint opcode, vec4 a, vec4 b, vec4 c) {
    switch (opcode) {
    case GPU_ADD: return a + b;
    case GPU_SUBTRACT: return a - b;
    case GPU_MULTIPLY: return a * b;
    case GPU_DIVIDE: return divide(a, b);
    case GPU_MINIMUM: return minimum(a, b);
    case GPU_MAXIMUM: return maximum(a, b);
    case GPU_POWER: return power(a, b);
    case GPU_MULTIPLY_ADD: return a * b + c;
    case GPU_CLAMP: return minimum(c, maximum(b, a));
    case GPU_SELECT: return mix(b, c, equal(a, ZERO));
    case GPU_EQUAL: return vec4(equal(a, b));
    case GPU_LESS: return vec4(lessThan(a, b));
    case GPU_LESS_OR_EQUAL: return vec4(lessThanEqual(a, b));
    case GPU_IS_NAN: return vec4(is_nan(a));
    case GPU_ABSOLUTE: return magnitude(a);
    case GPU_SIGN: return mix(a, with_sign(ONE, a), greaterThan(abs(a), ZERO));
    case GPU_FLOOR: return if_finite(a, with_sign(floor(a), a));
    case GPU_CEILING: return if_finite(a, with_sign(ceil(a), a));
    case GPU_ROUND: return if_finite(a, with_sign(roundEven(a), a));
    case GPU_TRUNCATE: return if_finite(a, trunc(a));
    case GPU_SQUARE_ROOT: return square_root(a);
    case GPU_EXP: return exponential(a);
    case GPU_EXPM1: return expm1(a);
    case GPU_LOG: return logarithm(a);
    case GPU_LOG1P: return log1p(a);
    case GPU_TANH: return hyperbolic_tangent(a);
    case GPU_SIGMOID: return sigmoid(a);
    case GPU_ERF: return erf(a);
    case GPU_GELU: return a * normal_distribution(a);
    case GPU_GELU_TANH: return a * sigmoid(1.59576912 * (a + 0.044715 * a * a * a));
    case GPU_SOFTPLUS: return maximum(ZERO, a) + log1p(exponential(-magnitude(a)));
    case GPU_PRELU: return mix(a, a * b, lessThan(a, ZERO));
    case GPU_ELU: return mix(a, b * expm1(a * c), lessThan(a, ZERO));
    case GPU_STANDARDIZE: return a * reciprocal(square_root(b + c));
    case GPU_QUANTIZE: a = divide(a, b); return if_finite(a, roundEven(a) + c);
    case GPU_ROUND_TO_FLOAT16: return round_to_float16(a);
    case GPU_CHECK:
        leave_to_cpu_if(!all(both(lessThanEqual(b, a), lessThanEqual(a, c))));
        return without_negative_zero(a);
    default: return a;
    }
}

#define EACH_OF_12(DO) DO(0) DO(1) DO(2) DO(3) DO(4) DO(5) DO(6) DO(7) DO(8) DO(9) DO(10) DO(11)
#define EACH_OF_16(DO) EACH_OF_12(DO) DO(12) DO(13) DO(14) DO(15)

#define DECLARE_IMMEDIATE(I) CONSTANT(IMMEDIATE##I, GPU_ID_IMMEDIATES + I);
#define DECLARE_INSTRUCTION(I) CONSTANT(INSTRUCTION##I, GPU_ID_INSTRUCTIONS + I);
EACH_OF_12(DECLARE_IMMEDIATE)
EACH_OF_16(DECLARE_INSTRUCTION)

#define FETCH(N) registers[N] = fetch##N(index, count, 0);
#define SET_IMMEDIATE(I)                                                                           \
    registers[GPU_REGISTER_IMMEDIATES + I] = vec4(uintBitsToFloat(IMMEDIATE##I));
#define EXECUTE(I)                                                                                 \
    if (INSTRUCTION##I != 0) {                                                                     \
        x = apply(INSTRUCTION##I & 255, registers[(INSTRUCTION##I >> 8) & 255],                    \
                  registers[(INSTRUCTION##I >> 16) & 255], registers[INSTRUCTION##I >> 24]);       \
        registers[GPU_REGISTER_RESULTS + I] = x;                                                   \
    }
// An input that no instruction reads may be unbound, or have an index map of another meaning.
CONSTANT(FETCHED, GPU_ID_FETCHED);
#define FETCH_IF_READ(N) if (((FETCHED >> N) & 1) != 0) { FETCH(N) }

// Finishes and stores the results of `count` successive indices, from 1 to 4.
void finish(uint index, uint count, vec4 x) {
    vec4 registers[GPU_REGISTER_RESULTS + GPU_INSTRUCTIONS];
    // Unused components must pass the checks that the used ones pass.
    [[unroll]] for (uint i = 1; i < 4; i++) {
        x[i] = i < count ? x[i] : x[i - 1];
    }
    registers[0] = x;
    FETCH_IF_READ(1) FETCH_IF_READ(2) FETCH_IF_READ(3)
    FETCH_IF_READ(4) FETCH_IF_READ(5) FETCH_IF_READ(6)
    EACH_OF_12(SET_IMMEDIATE)
    EACH_OF_16(EXECUTE)
    store(index, count, x);
}
