// Functions with the results of C's. Vulkan leaves its own undefined at NaN, at infinities and
// outside their domains, and promises few digits for some. Subnormal operands count as zero.
//
// None has a loop, which could keep a driver from unrolling the epilogue's.

#define ZERO vec4(0)
#define ONE vec4(1)
#define INFINITY vec4(uintBitsToFloat(0x7F800000))
#define NAN vec4(uintBitsToFloat(0x7FC00000))
#define SMALLEST vec4(1.17549435e-38)

bvec4 both(bvec4 a, bvec4 b) { return mix(bvec4(false), b, a); }
bvec4 either(bvec4 a, bvec4 b) { return mix(b, bvec4(true), a); }

uvec4 magnitude_bits(vec4 x) { return floatBitsToUint(x) & 0x7FFFFFFFu; }
vec4 magnitude(vec4 x) { return uintBitsToFloat(magnitude_bits(x)); }
bvec4 is_nan(vec4 x) { return greaterThan(magnitude_bits(x), uvec4(0x7F800000)); }
bvec4 is_finite(vec4 x) { return lessThan(magnitude_bits(x), uvec4(0x7F800000)); }
vec4 if_finite(vec4 x, vec4 result) { return mix(x, result, is_finite(x)); }

vec4 with_sign(vec4 x, vec4 signed) {
    return uintBitsToFloat(magnitude_bits(x) | (floatBitsToUint(signed) & 0x80000000u));
}

vec4 without_negative_zero(vec4 x) {
    return uintBitsToFloat(mix(floatBitsToUint(x), uvec4(0), equal(magnitude_bits(x), uvec4(0))));
}

vec4 round_to_even(vec4 x) { return if_finite(x, with_sign(roundEven(x), x)); }

// NaN if either is.
vec4 maximum(vec4 a, vec4 b) { return mix(b, a, either(greaterThan(a, b), is_nan(a))); }
vec4 minimum(vec4 a, vec4 b) { return mix(b, a, either(lessThan(a, b), is_nan(a))); }

// Within the 2.5 ulp that Vulkan promises for divisors up to 2^126.
vec4 quotient(vec4 a, vec4 b) {
    vec4 scale = mix(ONE, vec4(0.25), greaterThan(abs(b), vec4(8.5e37)));
    precise vec4 q = (a * scale) / (b * scale);
    q = mix(a * with_sign(ONE, b), q, is_finite(a));
    q = mix(q, a * with_sign(INFINITY, b), lessThan(abs(b), SMALLEST));
    return mix(a * mix(with_sign(ZERO, b), b, is_nan(b)), q, is_finite(b));
}

vec4 reciprocal(vec4 x) { return quotient(ONE, x); }

vec4 upper_bits(vec4 x) { return uintBitsToFloat(floatBitsToUint(x) & 0xFFFFF000u); }

// Corrected by its remainder, so that 6 / 3 is 2 and a tie in QuantizeLinear stays one. The
// products of numbers of 12 bits are exact, where fma() need not be fused.
vec4 divide(vec4 a, vec4 b) {
    vec4 q = quotient(a, b);
    precise vec4 q1 = upper_bits(q), q2 = q - q1, b1 = upper_bits(b), b2 = b - b1;
    precise vec4 remainder = a - q1 * b1 - q1 * b2 - q2 * b1 - q2 * b2;
    precise vec4 corrected = q + remainder / b;
    bvec4 in_range = both(greaterThan(min(abs(a), abs(q)), vec4(1e-25)),
                          lessThan(abs(b), vec4(8.5e37)));
    return mix(q, corrected, both(in_range, both(is_finite(q), is_finite(corrected))));
}

vec4 square_root(vec4 x) {
    vec4 root = mix(if_finite(x, sqrt(abs(x))), with_sign(ZERO, x), lessThan(abs(x), SMALLEST));
    return mix(root, NAN, lessThanEqual(x, -SMALLEST));
}

vec4 exponential(vec4 x) {
    vec4 y = mix(exp(clamp(x, -88.0, 88.7228)), INFINITY, greaterThan(x, vec4(88.72283)));
    return mix(mix(y, ZERO, lessThan(x, vec4(-87.33654))), x, is_nan(x));
}

vec4 expm1(vec4 x) {
    vec4 tail = 1.0 / 24 + x * (1.0 / 120 + x * (1.0 / 720 + x * (1.0 / 5040 + x / 40320)));
    vec4 series = x * (1.0 + x * (0.5 + x * (1.0 / 6 + x * tail)));
    return mix(exponential(x) - 1.0, series, lessThan(abs(x), vec4(0.5)));
}

// By the series of atanh, on a mantissa from sqrt(1/2) to sqrt(2).
vec4 logarithm(vec4 x) {
    ivec4 exponent = (floatBitsToInt(x) - floatBitsToInt(0.70710678)) >> 23;
    vec4 mantissa = intBitsToFloat(floatBitsToInt(x) - (exponent << 23));
    vec4 s = (mantissa - 1.0) / (mantissa + 1.0), t = s * s;
    vec4 series = s * (2.0 + t * (2.0 / 3 + t * (2.0 / 5 + t * (2.0 / 7 + t * (2.0 / 9)))));
    vec4 y = if_finite(x, vec4(exponent) * 0.693147181 + series);
    return mix(mix(y, -INFINITY, lessThan(x, SMALLEST)), NAN, lessThanEqual(x, -SMALLEST));
}

// The factor undoes the rounding of 1 + x.
vec4 log1p(vec4 x) {
    precise vec4 sum = 1.0 + x, rounded = sum - 1.0;
    vec4 factor = mix(ONE, x / rounded, lessThan(abs(x), ONE));
    return mix(logarithm(sum) * factor, x, lessThan(abs(x), vec4(1e-7)));
}

vec4 if_bit(ivec4 bits, int bit, vec4 x) { return mix(x, ONE, equal(bits & bit, ivec4(0))); }

vec4 power(vec4 base, vec4 exponent) {
    bvec4 is_whole = equal(exponent, if_finite(exponent, floor(exponent)));
    bvec4 is_odd = both(is_finite(exponent), equal(fract(exponent * 0.5), vec4(0.5)));
    vec4 y = mix(exponential(exponent * logarithm(magnitude(base))), ONE, equal(abs(base), ONE));
    // Small whole exponents go by squaring, which is exact where the result fits.
    ivec4 bits = ivec4(clamp(exponent, 0.0, 15.0));
    vec4 first = magnitude(base), second = first * first, fourth = second * second;
    vec4 product = if_bit(bits, 1, first) * if_bit(bits, 2, second) * if_bit(bits, 4, fourth) *
                   if_bit(bits, 8, fourth * fourth);
    y = mix(y, product, both(is_whole, lessThan(abs(exponent - 7.5), vec4(8))));
    y = mix(y, with_sign(y, base), is_odd);
    bvec4 is_complex = both(both(lessThan(base, ZERO), is_finite(base)), not(is_whole));
    return mix(y, NAN, is_complex);
}

vec4 hyperbolic_tangent(vec4 x) {
    vec4 t = expm1(2.0 * minimum(magnitude(x), vec4(10)));
    return mix(with_sign(mix(t / (t + 2.0), ONE, greaterThan(abs(x), vec4(9))), x), x, is_nan(x));
}

vec4 sigmoid(vec4 x) {
    vec4 e = exponential(-magnitude(x));
    return mix(mix(ONE, e, lessThan(x, ZERO)) / (1.0 + e), x, is_nan(x));
}

// erfc(|x|). The polynomial is a least-squares fit of erfc(x) exp(x^2) / t, for x up to 11.
vec4 erfc_of_magnitude(vec4 x) {
    vec4 t = 1.0 / (1.0 + 0.5 * min(abs(x), 11.0));
    vec4 sum = 0.442686629 + t * (-0.700695911 + t * (0.455506125 + t * (-0.136010194 +
               t * 0.0148856997)));
    sum = 0.282063911 + t * (0.282883616 + t * (0.23827959 + t * (0.227979091 +
          t * (-0.107578566 + t * sum))));
    return sum * t * exponential(-x * x);
}

vec4 erf(vec4 x) {
    vec4 t = x * x;
    vec4 tail = 1.0 / 10 - t * (1.0 / 42 - t * (1.0 / 216 - t * (1.0 / 1320)));
    vec4 series = 1.12837917 * x * (1.0 - t * (1.0 / 3 - t * tail));
    return mix(with_sign(1.0 - erfc_of_magnitude(x), x), series, lessThan(t, vec4(0.25)));
}

vec4 normal_distribution(vec4 x) {
    vec4 tail = 0.5 * erfc_of_magnitude(x * 0.707106781);
    return mix(1.0 - tail, tail, lessThan(x, ZERO));
}

// For |x| up to 4096. Pi / 2 is in three parts, of which two are short enough for exact products.
vec4 sine(vec4 x, vec4 quarter_turns) {
    vec4 turns = roundEven(x * 0.636619772);
    precise vec4 r = x - turns * 1.5703125 - turns * 4.83751296997e-4 - turns * 7.54978995489e-8;
    vec4 t = r * r;
    vec4 odd = r * (1.0 - t * (1.0 / 6 - t * (1.0 / 120 - t * (1.0 / 5040 - t / 362880))));
    vec4 even = 1.0 - t * (0.5 - t * (1.0 / 24 - t * (1.0 / 720 - t / 40320)));
    ivec4 quadrant = ivec4(turns + quarter_turns);
    vec4 y = mix(even, odd, equal(quadrant & 1, ivec4(0)));
    y = mix(-y, y, equal(quadrant & 2, ivec4(0)));
    return mix(y, x, both(equal(x, ZERO), equal(quarter_turns, ZERO)));
}

// By arithmetic, since a conversion may round towards zero.
vec4 round_to_float16(vec4 x) {
    uvec4 exponent = floatBitsToUint(clamp(abs(x), 6.10351563e-5, 65536.0)) & 0x7F800000u;
    vec4 step = uintBitsToFloat(exponent) * (1.0 / 1024);
    vec4 inverse = uintBitsToFloat(0x7F000000u - floatBitsToUint(step));
    vec4 y = roundEven(abs(x) * inverse) * step;
    y = mix(y, INFINITY, greaterThan(y, vec4(65504)));
    return if_finite(x, with_sign(y, x));
}
