/* Linear and cubic taps, and their weighted sum over any number of axes. */
#include "interpolate.h"

#include "element.h"

#include <gengine/kit/shape.h>

enum { TOGETHER = 4 };

double ops_cubic_weight(double distance, double a) {
    double x = fabs(distance);
    if (x <= 1) {
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    }
    return x < 2 ? a * (((x - 5) * x + 8) * x - 4) : 0;
}

void ops_sampler_init(ops_sampler *sampler, const ge_tensor *tensor, int32_t rank,
                      int64_t first_plane, int64_t planes) {
    sampler->tensor = tensor;
    sampler->first_plane = first_plane;
    sampler->planes = ge_min(planes, OPS_PLANES);
    sampler->plane_size = ge_count_axes(tensor, tensor->rank - rank, tensor->rank);
    sampler->rank = rank;
    sampler->takes_maximum = false;
    sampler->pending = sampler->results = 0;
}

/* `count` planes go side by side, so that their sums do not wait for each other. */
static inline __attribute__((always_inline)) void read_planes(ops_sampler *s, int64_t first,
                                                              int count, bool is_float, bool adds) {
    const int64_t size = s->plane_size, start = (s->first_plane + first) * size;
    const float *floats = s->tensor->data;
    for (int32_t result = 0, tap = 0; result < s->results; result++) {
        double totals[TOGETHER];
        _Pragma("GCC unroll 4") for (int k = 0; k < count; k++) {
            totals[k] = s->values[first + k][result];
        }
        for (; tap < s->ends[result]; tap++) {
            _Pragma("GCC unroll 4") for (int k = 0; k < count; k++) {
                int64_t at = start + k * size + s->offsets[tap];
                double term = s->weights[tap] * (is_float ? floats[at] : ops_load(s->tensor, at));
                totals[k] = adds ? totals[k] + term : term > totals[k] ? term : totals[k];
            }
        }
        _Pragma("GCC unroll 4") for (int k = 0; k < count; k++) {
            s->values[first + k][result] = totals[k];
        }
    }
}

static void read_pending(ops_sampler *sampler) {
    bool is_float = sampler->tensor->type == GE_FLOAT32, adds = !sampler->takes_maximum;
    for (int64_t plane = 0, count; plane < sampler->planes; plane += count) {
        count = is_float && plane + TOGETHER <= sampler->planes ? TOGETHER : 1;
        if (count == TOGETHER && adds) {
            read_planes(sampler, plane, TOGETHER, true, true);
        } else if (count == TOGETHER) {
            read_planes(sampler, plane, TOGETHER, true, false);
        } else {
            read_planes(sampler, plane, 1, is_float, adds);
        }
    }
    memset(sampler->ends, 0, (size_t)sampler->results * sizeof *sampler->ends);
    sampler->pending = 0;
}

/* Lists the taps of the last two axes, or of the only one. `slice` counts over the axes before. */
static void list_taps(ops_sampler *sampler, const ops_taps *taps, int64_t slice, double weight) {
    static const ops_taps single = {.count = 1, .weight = {1}};
    const int64_t *end = sampler->tensor->shape + sampler->tensor->rank;
    const ops_taps *across = &taps[sampler->rank - 1],
                   *down = sampler->rank > 1 ? across - 1 : &single;
    if (sampler->pending + down->count * across->count > OPS_PENDING_TAPS) {
        read_pending(sampler);
    }
    int32_t pending = sampler->pending;
    for (int32_t i = 0; i < down->count; i++) {
        int64_t row = ((sampler->rank > 1 ? slice * end[-2] : 0) + down->index[i]) * end[-1];
        for (int32_t k = 0; k < across->count; k++, pending++) {
            sampler->offsets[pending] = row + across->index[k];
            sampler->weights[pending] = weight * down->weight[i] * across->weight[k];
        }
    }
    sampler->ends[sampler->results - 1] = sampler->pending = pending;
}

static void list_slices(ops_sampler *sampler, const ops_taps *taps, int32_t axis, int64_t slice,
                        double weight) {
    if (axis + 2 >= sampler->rank) {
        list_taps(sampler, taps, slice, weight);
        return;
    }
    int64_t size = sampler->tensor->shape[sampler->tensor->rank - sampler->rank + axis];
    for (int32_t i = 0; i < taps[axis].count; i++) {
        list_slices(sampler, taps, axis + 1, slice * size + taps[axis].index[i],
                    weight * taps[axis].weight[i]);
    }
}

void ops_sampler_add(ops_sampler *sampler, const ops_taps *taps, double weight) {
    list_slices(sampler, taps, 0, 0, weight);
}

void ops_sampler_finish(ops_sampler *sampler) {
    read_pending(sampler);
    sampler->results = 0;
}

void ops_sampler_store(ops_sampler *sampler, const ge_tensor *target, int64_t first, int64_t step) {
    int32_t count = sampler->results;
    ops_sampler_finish(sampler);
    for (int64_t plane = 0; plane < sampler->planes; plane++) {
        ops_convert(target->type, ops_at(target, first + plane * step), 1, GE_FLOAT64,
                    sampler->values[plane], 1, count);
    }
}
