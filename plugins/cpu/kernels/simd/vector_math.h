/* Transcendental functions on vectors, from minimax fits. Each keeps a NaN, and all but the
 * exponentials give a finite result for every finite argument. The bounds hold for results above
 * 1e-30, and the kernel checks test them. */
#ifndef CPU_KERNELS_SIMD_VECTOR_MATH_H
#define CPU_KERNELS_SIMD_VECTOR_MATH_H

#include "vector.h"

#define VEC_TERMS(c) ((int)GE_COUNT_OF(c))
/* c[0] + c[1] x + c[2] x^2 + ... for an array `c`. */
#define VEC_POLYNOMIAL(x, c) vec_polynomial(x, c, VEC_TERMS(c))

VEC_INLINE vec vec_polynomial(vec x, const float *coefficients, int count) {
    vec sum = vec_set(coefficients[count - 1]);
    UNROLL for (int i = count - 2; i >= 0; i--) {
        sum = vec_fma(sum, x, vec_set(coefficients[i]));
    }
    return sum;
}

/* x 2^n for a whole n. It may be 0 at n = -127, and infinite at n = 128; n must not lie beyond. */
VEC_INLINE vec vec_scale(vec x, vec n) {
#if defined(CPU_ISA_AVX512)
    return _mm512_scalef_ps(x, n);
#else
    /* The sum has the biased exponent in its lowest bits. */
    typedef uint32_t bits __attribute__((vector_size(sizeof(vec))));
    return x * (vec)((bits)(n + (0x1p23F + 127)) << 23);
#endif
}

/* Returns x - n ln 2, and sets n so that this lies near 0. */
VEC_INLINE vec vec_exp_reduce(vec x, vec *n) {
    /* Adding this much rounds to a whole number. */
    const float whole = 0x1.8p23F;
    *n = vec_fma(x, vec_set((float)M_LOG2E), vec_set(whole)) - whole;
    /* ln 2 in two parts, the first so short that its product with n is exact. */
    vec rest = vec_fnma(*n, vec_set(0x1.62e4p-1F), x);
    return vec_fnma(*n, vec_set(0x1.7f7d1cp-20F), rest);
}

/* Returns e^x / 2^n, and sets n so that this lies near 1. */
VEC_INLINE vec vec_exp_parts(vec x, vec *n) {
    static const float fit[] = {
        1, 1, 0.49999994F, 0.166664302F, 0.0416680053F, 0.00837418437F, 0.00138436188F};
    return VEC_POLYNOMIAL(vec_exp_reduce(x, n), fit);
}

/* Relative error below 1.5e-7, over the whole range. */
VEC_INLINE vec vec_exp(vec x) {
    vec n, fraction = vec_exp_parts(vec_clamp(x, vec_set(-105), vec_set(89)), &n);
    vec half = vec_round(n * 0.5F);
    return vec_scale(vec_scale(fraction, half), n - half);
}

/* The same for x <= 0, with fewer steps. It is exactly 0 far out, as a masked softmax needs. */
VEC_INLINE vec vec_exp_negative(vec x) {
#if defined(CPU_ISA_AVX512)
    const float lowest = -105;
#else
    const float lowest = -88;
#endif
    vec n, fraction = vec_exp_parts(vec_at_least(x, vec_set(lowest)), &n);
    return vec_scale(fraction, n);
}

/* e^x - 1 for x <= 0. Relative error below 4e-7. */
VEC_INLINE vec vec_expm1_negative(vec x) {
    static const float series[] = {1,          1.0F / 2,   1.0F / 6,   1.0F / 24,
                                   1.0F / 120, 1.0F / 720, 1.0F / 5040};
    return vec_select(vec_less(x, vec_set(-0.35F)), vec_exp_negative(x) - 1,
                      x * VEC_POLYNOMIAL(x, series));
}

/* ln((1 + s) / (1 - s)) for |s| <= 1/3, by its series. */
VEC_INLINE vec vec_log_ratio(vec s) {
    static const float series[] = {2.0F / 3, 2.0F / 5, 2.0F / 7, 2.0F / 9, 2.0F / 11, 2.0F / 13};
    vec square = s * s;
    return vec_fma(s * square, VEC_POLYNOMIAL(square, series), s + s);
}

/* Relative error below 3e-7 for a normal x. Zero gives -infinity, and a negative x NaN. */
VEC_INLINE vec vec_log(vec x) {
    /* x = fraction 2^n, with the fraction between the square roots of 1/2 and 2. */
    vec_int bits = (vec_int)vec_abs(x), n = (bits - (vec_int)vec_set((float)M_SQRT1_2)) >> 23;
    vec fraction = (vec)(bits - n * (1 << 23));
    vec logarithm = vec_fma(vec_from_int(n), vec_set((float)M_LN2),
                            vec_log_ratio((fraction - 1) / (fraction + 1)));
    vec edge = vec_select(vec_equal(x, vec_zero()), vec_set(-INFINITY), vec_set(NAN));
    logarithm = vec_select(vec_equal(x, vec_set(INFINITY)), x, logarithm);
    return vec_select(vec_less(vec_zero(), x), logarithm, edge);
}

/* ln(1 + x) for x >= 0. Relative error below 4e-7. */
VEC_INLINE vec vec_log1p(vec x) {
    return vec_select(vec_less(x, vec_set(1)), vec_log_ratio(x / (x + 2)), vec_log(x + 1));
}

/* ln(1 + e^x). Relative error below 4e-7. */
VEC_INLINE vec vec_softplus(vec x) {
    vec small = vec_exp_negative(-vec_abs(x));
    return vec_at_least(x, vec_zero()) + vec_log_ratio(small / (small + 2));
}

/* numerator / (1 + e^-x) */
VEC_INLINE vec vec_over_logistic(vec numerator, vec x) {
    vec n, fraction = vec_exp_parts(vec_clamp(-x, vec_set(-32), vec_set(89)), &n);
    return numerator / (vec_scale(fraction, n) + 1);
}

/* Relative error below 4e-7. It never leaves [-1, 1], and reaches both ends. */
VEC_INLINE vec vec_tanh(vec x) {
    static const float above[] = {1, 0.133744776F, 0.00348781422F, 2.0481235e-05F, 1.31775835e-08F};
    static const float below[] = {1, 0.467077911F, 0.0258473996F, 0.00032729251F, 7.70407212e-07F};
    x = vec_clamp(x, vec_set(-10), vec_set(10));
    vec square = x * x;
    vec ratio = x * VEC_POLYNOMIAL(square, above) / VEC_POLYNOMIAL(square, below);
    return vec_clamp(ratio, vec_set(-1), vec_set(1));
}

/* Relative error below 5e-7. It never leaves [-1, 1], and reaches both ends. */
VEC_INLINE vec vec_erf(vec x) {
    static const float above[] = {1.12837911F,    0.191549987F,    0.052875407F,
                                  0.00380814867F, 0.000284687645F, 2.02591332e-06F};
    static const float below[] = {
        1, 0.503089428F, 0.114559494F, 0.0150550641F, 0.001170723F, 3.78318509e-05F};
    x = vec_clamp(x, vec_set(-4.5F), vec_set(4.5F));
    vec square = x * x;
    vec ratio = x * VEC_POLYNOMIAL(square, above) / VEC_POLYNOMIAL(square, below);
    return vec_clamp(ratio, vec_set(-1), vec_set(1));
}

/* sin x, or cos x. The error is below 3e-7, and for |x| < 1 so is the relative error. */
VEC_INLINE vec vec_sine(vec x, bool is_cosine) {
    static const float series[] = {-1.0F / 6,     1.0F / 120,       -1.0F / 5040,
                                   1.0F / 362880, -1.0F / 39916800, 1.0F / 6227020800.0F};
    /* x is `quarters` times pi / 2, an odd number for the cosine, plus at most pi / 2. Pi comes in
     * parts so short that their products are exact, as long as x is not far out. */
    vec_mask is_near = vec_less(vec_abs(x), vec_set(3000));
    vec rest = vec_select(is_near, x, vec_zero());
    vec turns = vec_round(rest * (float)M_1_PI + (is_cosine ? 0.5F : 0));
    vec quarters = 2 * turns - (float)is_cosine;
    rest = vec_fnma(quarters, vec_set(0x1.922p0F), rest);
    rest = vec_fnma(quarters, vec_set(-0x1.2aep-18F), rest);
    rest = vec_fnma(quarters, vec_set(-0x1.de973ep-31F), rest);
    rest = vec_select(vec_equal(quarters, vec_zero()), x, rest); /* which keeps -0 */
    vec square = rest * rest;
    vec y = rest * vec_fma(square, VEC_POLYNOMIAL(square, series), vec_set(1));
    y = vec_select(vec_equal(vec_round(turns * 0.5F), turns * 0.5F), y, -y);
    for (unsigned far = vec_nonzero_bits(vec_select(is_near, vec_zero(), x)); far; far &= far - 1) {
        int lane = __builtin_ctz(far);
        y[lane] = is_cosine ? cosf(x[lane]) : sinf(x[lane]);
    }
    return y;
}

/* The angle of the point (x, y), for coordinates that are not negative and not both 0 or both
 * infinite. Relative error below 3e-7. */
VEC_INLINE vec vec_angle(vec y, vec x) {
    static const float fit[] = {-0.333331525F,  0.199937731F,  -0.142110556F,  0.106660038F,
                                -0.0755221248F, 0.0432118401F, -0.0163679142F, 0.00292068836F};
    vec_mask is_steep = vec_less(x, y);
    vec ratio = vec_select(is_steep, x, y) / vec_select(is_steep, y, x), square = ratio * ratio;
    vec angle = vec_fma(ratio * square, VEC_POLYNOMIAL(square, fit), ratio);
    return vec_select(is_steep, (float)M_PI_2 - angle, angle);
}

VEC_INLINE vec vec_with_sign(vec size, vec of) {
    return (vec)((vec_int)size | ((vec_int)of & INT32_MIN));
}

/* These three have relative errors below 4e-7. */
VEC_INLINE vec vec_atan(vec x) {
    return vec_with_sign(vec_angle(vec_abs(x), vec_set(1)), x);
}

VEC_INLINE vec vec_asin(vec x) {
    return vec_with_sign(vec_angle(vec_abs(x), vec_sqrt((1 - x) * (1 + x))), x);
}

VEC_INLINE vec vec_acos(vec x) {
    vec angle = vec_angle(vec_sqrt((1 - x) * (1 + x)), vec_abs(x));
    return vec_select(vec_less(x, vec_zero()), (float)M_PI - angle, angle);
}

/* The vec_group functions work in place on up to VEC_GROUP vectors at once, to hide latency. */
enum { VEC_GROUP = 4 };

VEC_INLINE void vec_group_polynomial(vec *x, int count, const float *coefficients, int terms) {
    vec sums[VEC_GROUP];
    UNROLL for (int i = 0; i < count; i++) {
        sums[i] = vec_set(coefficients[terms - 1]);
    }
    UNROLL for (int term = terms - 2; term >= 0; term--) {
        UNROLL for (int i = 0; i < count; i++) {
            sums[i] = vec_keep(vec_fma(sums[i], x[i], vec_set(coefficients[term])));
        }
    }
    UNROLL for (int i = 0; i < count; i++) {
        x[i] = sums[i];
    }
}

/* With Pade's (even + odd) / (even - odd) for the exponential, one division serves both fractions.
 * Relative error below 2.5e-7. */
VEC_INLINE void vec_group_sigmoid(vec *x, int count) {
    vec n[VEC_GROUP];
    UNROLL for (int i = 0; i < count; i++) {
        x[i] = vec_keep(vec_exp_reduce(vec_clamp(-x[i], vec_set(-32), vec_set(89)), &n[i]));
    }
    UNROLL for (int i = 0; i < count; i++) {
        vec square = x[i] * x[i], even = vec_fma(square, vec_set(0.1F), vec_set(1));
        vec odd = vec_fma(square, vec_set(1.0F / 120), vec_set(0.5F));
        vec above = vec_fma(x[i], odd, even), below = vec_fnma(x[i], odd, even);
        x[i] = below / (vec_scale(above, n[i]) + below);
    }
}

/* 2^x for x from VEC_ZERO_POWER, where it is exactly 0, to 0. Relative error below 2.5e-7. */
#if defined(CPU_ISA_AVX512)
#define VEC_ZERO_POWER (-200)
#else
#define VEC_ZERO_POWER (-127)
#endif
VEC_INLINE void vec_group_exp2(vec *x, int count) {
    static const float fit[] = {
        1, 0.693147004F, 0.240222424F, 0.0555073358F, 0.00967151299F, 0.00132647273F};
    vec n[VEC_GROUP];
    UNROLL for (int i = 0; i < count; i++) {
        n[i] = vec_round(x[i]);
        x[i] = vec_keep(x[i] - n[i]);
    }
    vec_group_polynomial(x, count, fit, VEC_TERMS(fit));
    UNROLL for (int i = 0; i < count; i++) {
        x[i] = vec_scale(x[i], n[i]);
    }
}

/* x Phi(x) = max(x, 0) - |x| Phi(-|x|), where the logarithm of the normal tail Phi(-|x|) is close
 * to a polynomial. Error below 2e-7 |x|. */
VEC_INLINE void vec_group_gelu(vec *x, int count) {
    static const float log2_tail[] = {-1,
                                      -1.15110636F,
                                      -0.459194094F,
                                      -0.0525492765F,
                                      0.00715328753F,
                                      -0.000214570333F,
                                      -0.000150809865F,
                                      3.13276032e-05F,
                                      -2.1172068e-06F};
    vec sizes[VEC_GROUP], tails[VEC_GROUP];
    UNROLL for (int i = 0; i < count; i++) {
        tails[i] = sizes[i] = vec_at_most(vec_abs(x[i]), vec_set(9));
    }
    vec_group_polynomial(tails, count, log2_tail, VEC_TERMS(log2_tail));
    vec_group_exp2(tails, count);
    UNROLL for (int i = 0; i < count; i++) {
        /* Unlike a maximum, this gives the NaN that the plain formula has at -infinity. */
        x[i] = vec_fnma(sizes[i], tails[i], x[i] - vec_at_most(x[i], vec_zero()));
    }
}

/* x (1 + tanh(sqrt(2 / pi) (x + 0.044715 x^3))) / 2. Error below 2e-7 |x|. */
VEC_INLINE vec vec_gelu_tanh(vec x) {
    const float slope = (float)(M_2_SQRTPI * M_SQRT2);
    return vec_over_logistic(x, x * vec_fma(x * x, vec_set(slope * 0.044715F), vec_set(slope)));
}

#endif
