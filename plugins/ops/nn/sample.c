/* Interpolation between the elements of a tensor, for the ops that sample at computed places. */
#include "common.h"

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

double ops_sample(const ge_tensor *tensor, int64_t plane, int32_t rank, const int64_t *sizes,
                  const ops_taps *taps) {
    if (rank == 0) {
        return ops_load(tensor, plane);
    }
    double sum = 0;
    for (int32_t i = 0; i < taps->count; i++) {
        int64_t slice = plane * sizes[0] + taps->index[i];
        sum += taps->weight[i] * ops_sample(tensor, slice, rank - 1, sizes + 1, taps + 1);
    }
    return sum;
}
