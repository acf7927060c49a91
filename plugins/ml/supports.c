/* Computes an SVM's kernel function for a panel of support vectors at a time. */
#include "supports.h"

#include <math.h>

enum { LANES = 4, PARTS = ML_PANEL / LANES };

typedef float floats __attribute__((vector_size(LANES * sizeof(float))));
typedef uint32_t words __attribute__((vector_size(sizeof(floats))));

ge_status ml_pack_supports(ge_call *call, const float *vectors, int64_t count, int64_t features,
                           ml_supports *self) {
    float *panels = ge_call_allocate(call, ge_round_up(count, ML_PANEL) * features * sizeof(float));
    for (int64_t i = 0; panels && i < count; i++) {
        for (int64_t k = 0; k < features; k++) {
            panels[(i / ML_PANEL * features + k) * ML_PANEL + i % ML_PANEL] =
                vectors[i * features + k];
        }
    }
    self->panels = panels;
    self->panel_count = ge_ceil_div(count, ML_PANEL);
    self->features = features;
    return panels ? GE_OK : GE_NO_MEMORY;
}

/* Squared distances, or else dot products. A distance from dot products would lose its digits. */
static inline __attribute__((always_inline)) void
compare_panel(const float *x, const floats *panel, int64_t features, bool is_distance, floats *to) {
    floats sums[PARTS] = {0};
    for (int64_t k = 0; k < features; k++, panel += PARTS) {
#pragma GCC unroll 8
        for (int i = 0; i < PARTS; i++) {
            sums[i] += is_distance ? (x[k] - panel[i]) * (x[k] - panel[i]) : x[k] * panel[i];
        }
    }
    memcpy(to, sums, sizeof sums);
}

/* exp(x) = 2^n exp(r), with r within log(2) / 2, by Taylor's series. It saturates at |x| = 87. */
static floats exponential(floats x) {
    const floats limit = {87, 87, 87, 87};
    const float rounder = 0x1.8p23F;
    words sign = (words)x & 0x80000000, is_large = (words)((floats)((words)x ^ sign) > limit);
    x = (floats)(((words)x & ~is_large) | ((sign | (words)limit) & is_large));
    floats shifted = x * (float)M_LOG2E + rounder, n = shifted - rounder;
    floats r = x - n * 0.693359375F + n * 2.12194440e-4F; /* log(2): an exact part, and the rest */
    floats square = r * r,
           high = 1 / 24.0F + r * (1 / 120.0F) + square * (1 / 720.0F + r * (1 / 5040.0F));
    floats sum = 1 + (r + square * (0.5F + r * (1 / 6.0F) + square * high));
    return sum * (floats)(((words)shifted + 127) << 23);
}

static floats power(floats x, float degree) {
    if (degree == 2 || degree == 3) {
        return degree == 2 ? x * x : x * x * x;
    }
    for (int i = 0; i < LANES; i++) {
        x[i] = powf(x[i], degree);
    }
    return x;
}

void ml_compare_with_supports(const ml_supports *self, const float *x, float *to) {
    floats *values = (floats *)to;
    for (int64_t i = 0; i < self->panel_count; i++) {
        const floats *panel = (const floats *)self->panels + i * self->features * PARTS;
        if (self->kernel == ML_RBF) {
            compare_panel(x, panel, self->features, true, values + i * PARTS);
        } else {
            compare_panel(x, panel, self->features, false, values + i * PARTS);
        }
    }
    for (int64_t i = 0; self->kernel != ML_LINEAR && i < self->panel_count * PARTS; i++) {
        floats scaled = self->gamma * values[i];
        if (self->kernel == ML_POLYNOMIAL) {
            values[i] = power(scaled + self->offset, self->degree);
        } else {
            floats grown =
                exponential(self->kernel == ML_RBF ? -scaled : 2 * (scaled + self->offset));
            values[i] = self->kernel == ML_RBF ? grown : (grown - 1) / (grown + 1);
        }
    }
}
