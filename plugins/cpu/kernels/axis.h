/* A sliding window along one spatial axis. */
#ifndef CPU_KERNELS_AXIS_H
#define CPU_KERNELS_AXIS_H

#include <gengine/kit/base.h>

/* Tap `k` of output `o` lies at o * stride + k * dilation - before. */
typedef struct cpu_axis {
    int64_t kernel, stride, dilation, before, after;
    int64_t input, output;
    int64_t zero_taps; /* the leading taps that are zero in some filters; see conv_transpose.h */
} cpu_axis;

/* The span of input that `outputs` neighbouring outputs cover. */
static inline int64_t cpu_axis_span(const cpu_axis *axis, int64_t outputs) {
    return (outputs - 1) * axis->stride + (axis->kernel - 1) * axis->dilation + 1;
}

static inline int64_t cpu_axis_start(const cpu_axis *axis, int64_t output) {
    return output * axis->stride - axis->before;
}

/* How far the last window reaches beyond the input. */
static inline int64_t cpu_axis_overhang(const cpu_axis *axis) {
    return cpu_axis_span(axis, axis->output) - axis->before - axis->input;
}

static inline bool cpu_axis_is_padded(const cpu_axis *axis) {
    return axis->before > 0 || cpu_axis_overhang(axis) > 0;
}

/* How many taps of an output's window lie below `limit`. */
static inline int64_t cpu_axis_taps_below(const cpu_axis *axis, int64_t output, int64_t limit) {
    int64_t room = ge_max(limit - cpu_axis_start(axis, output), 0);
    return ge_min(axis->dilation == 1 ? room : ge_ceil_div(room, axis->dilation), axis->kernel);
}

/* Whether each output sees just the input at its own place. */
static inline bool cpu_axis_is_pointwise(const cpu_axis *axis) {
    return axis->kernel == 1 && axis->stride == 1 && axis->before == 0 && axis->after == 0;
}

#endif
