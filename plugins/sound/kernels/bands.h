/* The steps around the transform that lead from frames to features. Part of table.h. */
#ifndef SOUND_KERNELS_BANDS_H
#define SOUND_KERNELS_BANDS_H

#include "lanes.h"

#include <math.h>

KERNEL void condition(const sound_transform *plan, sound_conditioning conditioning, int64_t count,
                      const float *window, void *work, void *energy) {
    vector *x = work, sum = broadcast(0), squares = broadcast(0);
    const int32_t *slots = plan->slots;
    for (int64_t i = 0; conditioning.removes_dc && i < count; i++) {
        sum += x[slots[i]];
    }
    vector mean = sum / (float)count, before = x[slots[0]] - mean;
    for (int64_t i = 0; i < count; i++) {
        vector sample = x[slots[i]] - mean;
        squares += sample * sample;
        x[slots[i]] = (sample - before * conditioning.preemphasis) * window[i];
        before = sample;
    }
    *(vector *)energy = squares;
}

KERNEL void magnitudes(void *work, int64_t count, bool is_squared) {
    vector *x = work;
    for (int64_t i = 0; i < count; i++) {
        vector power = x[2 * i] * x[2 * i] + x[2 * i + 1] * x[2 * i + 1];
        x[i] = is_squared ? power : square_root(power);
    }
}

KERNEL void filter(const sound_filter *filters, int64_t count, const void *from, void *to) {
    for (int64_t band = 0; band < count; band++) {
        const vector *x = (const vector *)from + filters[band].first;
        const float *weights = filters[band].weights;
        vector sum = broadcast(0), other_sum = broadcast(0);
        int64_t i = 0;
        for (; i + 2 <= filters[band].count; i += 2) {
            sum += x[i] * weights[i];
            other_sum += x[i + 1] * weights[i + 1];
        }
        if (i < filters[band].count) {
            sum += x[i] * weights[i];
        }
        ((vector *)to)[band] = sum + other_sum;
    }
}

/* For a normal number above 0. With a mantissa m near 1, ln(m) is 2 atanh((m - 1) / (m + 1)). */
INLINE vector natural_logarithm(vector x) {
    const int32_t root_of_half = 0x3f3504f3, mantissa_bits = 0x7fffff;
    integers offset = ((integers)x & INT32_MAX) - root_of_half;
    vector mantissa = (vector)((offset & mantissa_bits) + root_of_half);
    vector s = (mantissa - 1) / (mantissa + 1), q = s * s;
    vector series = 2 + q * (2.0f / 3 + q * (2.0f / 5 + q * (2.0f / 7 + q * (2.0f / 9))));
    vector result = __builtin_convertvector(offset >> 23, vector) * (float)M_LN2 + s * series;
    return choose(x < INFINITY, result, x);
}

KERNEL void logarithm(void *work, int64_t count, sound_logarithm form) {
    vector *x = work;
    for (int64_t i = 0; i < count; i++) {
        vector positive = raise_to(x[i], broadcast(form.floor)) + form.offset;
        x[i] = natural_logarithm(positive) * form.factor + form.bias;
    }
}

KERNEL void find_peaks(const void *work, int64_t count, float *peaks) {
    const vector *x = work;
    vector peak = broadcast(-INFINITY);
    for (int64_t i = 0; i < count; i++) {
        peak = raise_to(peak, x[i]);
    }
    store_vector(peaks, peak);
}

KERNEL void clamp(void *work, int64_t count, const float *floors) {
    vector *x = work, least = load_vector(floors);
    for (int64_t i = 0; i < count; i++) {
        x[i] = raise_to(x[i], least);
    }
}

#endif
