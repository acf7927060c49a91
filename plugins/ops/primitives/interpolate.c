/* Linear and cubic taps, and their weighted sum over any number of axes. */
#include "interpolate.h"

#include "element.h"

double ops_cubic_weight(double distance, double a) {
    double x = fabs(distance);
    if (x <= 1) {
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    }
    return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

void ops_add_tap(ops_taps *taps, double position, int64_t size, double weight) {
    if (position >= 0 && position < (double)size) {
        taps->index[taps->count] = (int64_t)position;
        taps->weight[taps->count++] = weight;
    }
}

ops_taps ops_linear_taps(double position, int64_t size) {
    ops_taps taps = {0};
    double below = floor(position);
    ops_add_tap(&taps, below, size, 1 - (position - below));
    ops_add_tap(&taps, below + 1, size, position - below);
    return taps;
}

/* `position` is the row-major index over the axes before `axis`. `step` is the size of a plane. */
static void add_samples(const ops_planes *planes, int32_t axis, int64_t position, int64_t step,
                        const ops_taps *taps, double weight, double *sums) {
    const ge_tensor *x = planes->tensor;
    for (int32_t i = 0; i < taps[axis].count; i++) {
        int64_t at = position * planes->sizes[axis] + taps[axis].index[i];
        double tap_weight = weight * taps[axis].weight[i];
        if (axis + 1 < planes->rank) {
            add_samples(planes, axis + 1, at, step, taps, tap_weight, sums);
        } else if (x->type == GE_FLOAT32) {
            const float *values = (const float *)x->data + at;
            for (int64_t k = 0; k < planes->count; k++) {
                sums[k] += tap_weight * values[k * step];
            }
        } else {
            for (int64_t k = 0; k < planes->count; k++) {
                sums[k] += tap_weight * ops_load(x, at + k * step);
            }
        }
    }
}

void ops_sample(const ops_planes *planes, const ops_taps *taps, double weight, double *sums) {
    int64_t step = 1;
    for (int32_t axis = 0; axis < planes->rank; axis++) {
        step *= planes->sizes[axis];
    }
    add_samples(planes, 0, planes->first, step, taps, weight, sums);
}
