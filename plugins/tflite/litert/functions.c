/* The sigmoid, tanh and inverse root in fixed point, with the bits that LiteRT gets from gemmlowp.
 * "Qn" is a number with n integer bits, and with all the rest of its int16 or int32 as fraction. */
#include "litert.h"

#include <math.h>

enum { ONE = INT16_MAX, Q2_ONE = 1 << 13 };

static int32_t saturate(int32_t value) {
    return (int32_t)ge_clamp(value, INT16_MIN, INT16_MAX);
}

static int32_t quantize(double value, int integer_bits) {
    return (int32_t)lround(ldexp(value, 15 - integer_bits));
}

/* The product has the integer bits of both factors together. */
static int32_t times(int32_t a, int32_t b) {
    return (a * b + (1 << 14)) >> 15;
}

static int32_t halve(int32_t value, int bits) {
    return (int32_t)litert_shift_right(value, bits);
}

/* For a Q0 from -1/4 to just below 0, by the Taylor series around -1/8. */
static int32_t exp_near_zero(int32_t argument) {
    int32_t at_centre = quantize(exp(-0.125), 0);
    int32_t x = argument + quantize(0.125, 0);
    int32_t square = times(x, x);
    int32_t sum = halve(times(square, square), 2) + times(square, x);
    sum = halve(times(sum, quantize(1.0 / 3, 0)) + square, 1);
    return saturate(at_centre + times(at_centre, x + sum));
}

/* exp(-i) for each index i above 0. Each bit of the whole quarters in i adds a factor. */
static void tabulate_exp(int16_t *table, int integer_bits) {
    int32_t quarter = 1 << (13 - integer_bits);
    for (int32_t i = 1; i <= quarter; i++) {
        table[i] = (int16_t)exp_near_zero(-i * (1 << integer_bits));
    }
    for (int32_t bit = quarter; bit < LITERT_ACTIVATION_ENTRIES - 1; bit *= 2) {
        int32_t factor = quantize(exp(-0.25 * bit / quarter), 0);
        for (int32_t i = 1; i <= bit; i++) {
            table[bit + i] = (int16_t)times(table[i], factor);
        }
    }
}

/* 2 / (1 + x) as Q2, for a Q0, by three steps of Newton's method. */
static int32_t reciprocal(int32_t x) {
    int32_t half = (x + ONE + 1) / 2;
    int32_t result = quantize(48.0 / 17, 2) + times(half, quantize(-32.0 / 17, 2));
    for (int i = 0; i < 3; i++) {
        result += 4 * times(result, Q2_ONE - times(half, result));
    }
    return result;
}

void litert_tabulate_sigmoid(int16_t *table) {
    tabulate_exp(table, 3);
    table[0] = 1 << 14;
    for (int32_t i = 1; i < LITERT_ACTIVATION_ENTRIES; i++) {
        table[i] = (int16_t)saturate(2 * reciprocal(table[i]));
    }
}

void litert_tabulate_tanh(int16_t *table, int integer_bits) {
    tabulate_exp(table, integer_bits + 1);
    table[0] = 0;
    for (int32_t i = 1; i < LITERT_ACTIVATION_ENTRIES; i++) {
        table[i] = (int16_t)saturate(4 * (reciprocal(table[i]) - Q2_ONE));
    }
}

static int64_t wide_times(int64_t a, int64_t b) {
    return (a * b + (1 << 30)) >> 31;
}

/* Five steps of Newton's method in Q3, on the value scaled by a power of 4 to 28 or 29 bits. */
litert_multiplier litert_inverse_root(int64_t value) {
    enum { Q3_ONE = 1 << 28 };
    if (value <= 1) {
        return (litert_multiplier){INT32_MAX, 0, 0};
    }
    int64_t right = 11;
    for (; value >= 2 * Q3_ONE; value /= 4) {
        right++;
    }
    for (; value < Q3_ONE / 2; value *= 4) {
        right--;
    }
    int64_t half = litert_shift_right(value >> 1, 1);
    int64_t x = Q3_ONE;
    for (int i = 0; i < 5; i++) {
        int64_t cube = ge_min(64 * wide_times(wide_times(x, x), x), INT32_MAX);
        x = 8 * (wide_times(Q3_ONE + Q3_ONE / 2, x) - wide_times(half, cube));
    }
    x = wide_times(x, llround(ldexp(sqrt(0.5), 31)));
    return (litert_multiplier){x << ge_max(-right, 0), 0, ge_max(right, 0)};
}
