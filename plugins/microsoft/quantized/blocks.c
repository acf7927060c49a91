/* Searches for the scale that gives a block the least squared error.
 *
 * The integers reach one further below zero than above. So the scale takes the sign that sends the
 * largest weight there, and the search is for how far: clipping it can be worth the finer steps. */
#include "blocks.h"

#include <gengine/kit/element.h>

enum { TRIES_EACH_WAY = 6 };

typedef struct fit {
    uint16_t scale;
    float error, best_scale; /* the second is by least squares, for the same integers */
    int8_t integers[MS_BLOCK];
} fit;

/* The weights are shares of the largest, which is `unit`, so that no sum can overflow. */
static fit fit_with(const float *shares, float unit, float step, float limit) {
    fit result = {.scale = ge_bfloat16_from_float(step * unit)};
    step = ge_bfloat16_to_float(result.scale) / unit;
    const float factor = step != 0 ? 1 / step : 0, rounder = 0x1.8p23F;
    float products = 0, squares = 0;
    for (int i = 0; i < MS_BLOCK; i++) {
        float whole = shares[i] * factor;
        whole = (whole < -limit      ? -limit
                 : whole > limit - 1 ? limit - 1
                                     : whole) +
                rounder - rounder;
        float error = shares[i] - whole * step;
        result.integers[i] = (int8_t)whole;
        result.error += error * error;
        products += shares[i] * whole;
        squares += whole * whole;
    }
    result.best_scale = squares > 0 ? products / squares : 0;
    return result;
}

uint16_t ms_round_block(const float weights[MS_BLOCK], int bits, uint8_t *packed) {
    const int limit = 1 << (bits - 1);
    float unit = 0, shares[MS_BLOCK];
    for (int i = 0; i < MS_BLOCK; i++) {
        unit = fabsf(weights[i]) > fabsf(unit) ? weights[i] : unit;
    }
    unit = unit != 0 ? unit : 1;
    for (int i = 0; i < MS_BLOCK; i++) {
        shares[i] = weights[i] / unit;
    }
    fit best = {.error = INFINITY};
    for (int i = -TRIES_EACH_WAY; i <= TRIES_EACH_WAY; i++) {
        float reach = (float)limit + (float)i / TRIES_EACH_WAY;
        fit next = fit_with(shares, unit, -1 / reach, (float)limit);
        best = next.error < best.error ? next : best;
    }
    fit last = fit_with(shares, unit, best.best_scale, (float)limit);
    best = last.error < best.error ? last : best;
    memset(packed, 0, (size_t)(MS_BLOCK * bits / 8));
    for (int i = 0; i < MS_BLOCK; i++) {
        packed[i * bits / 8] |= (uint8_t)((best.integers[i] + limit) << i * bits % 8);
    }
    return best.scale;
}
