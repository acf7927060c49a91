/* The filters of image.Resize, and their weights along an axis.
 *
 * Matching Pillow's bits takes its order of floating-point operations: where a filter has a step,
 * the last bit of a position decides whether a pixel counts. */
#include "resize.h"

#include <math.h>

static double sinc(double x) {
    return x == 0 ? 1 : sin(x * M_PI) / (x * M_PI);
}

static const double radii[] = {[RESIZE_BOX] = 0.5,
                               [RESIZE_BILINEAR] = 1,
                               [RESIZE_HAMMING] = 1,
                               [RESIZE_BICUBIC] = 2,
                               [RESIZE_LANCZOS] = 3};

static double evaluate(resize_filter filter, double position) {
    double x = fabs(position);
    if (x >= radii[filter]) {
        return filter == RESIZE_BOX && position == radii[filter];
    }
    switch (filter) {
    case RESIZE_BILINEAR:
        return 1 - x;
    case RESIZE_HAMMING:
        return x == 0 ? 1 : sinc(x) * (0.54F + 0.46F * cos(x * M_PI));
    case RESIZE_BICUBIC: /* Keys' cubic, with a = -0.5 */
        return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : (((x - 5) * x + 8) * x - 4) * -0.5;
    case RESIZE_LANCZOS:
        return sinc(x) * sinc(x / 3);
    default:
        return 1;
    }
}

/* Pillow adds up its steps, and their rounding decides a position between two pixels. */
static void find_nearest(resize_axis *axis) {
    double step = (double)axis->from / (double)axis->to, position = step / 2;
    for (int64_t i = 0; i < axis->to; i++) {
        int64_t pixel = ge_min((int64_t)position, axis->from - 1);
        axis->windows[i] = (ge_range){pixel, pixel + 1};
        position += step;
    }
}

ge_status resize_weigh(ge_call *call, resize_filter filter, bool for_floats, resize_axis *axis) {
    axis->windows = ge_call_allocate(call, (size_t)axis->to * sizeof *axis->windows);
    if (!axis->windows) {
        return GE_NO_MEMORY;
    }
    if (filter == RESIZE_NEAREST) {
        find_nearest(axis);
        return GE_OK;
    }
    /* Antialiasing widens the filter by as much as the picture shrinks. */
    double step = (double)axis->from / (double)axis->to, widening = fmax(step, 1);
    double radius = radii[filter] * widening, narrowing = 1 / widening;
    axis->taps = ge_round_up(ge_min(2 * (int64_t)ceil(radius) + 1, axis->from), 2);
    axis->weights = ge_call_allocate(call, (size_t)(axis->to * axis->taps) * sizeof *axis->weights);
    double *raw = ge_call_allocate(call, (size_t)axis->taps * sizeof *raw);
    if (!axis->weights || !raw) {
        return GE_NO_MEMORY;
    }
    for (int64_t i = 0; i < axis->to; i++) {
        double center = ((double)i + 0.5) * step, total = 0;
        ge_range window = {ge_max((int64_t)(center - radius + 0.5), 0),
                           ge_min((int64_t)(center + radius + 0.5), axis->from)};
        for (int64_t k = 0; k < window.end - window.first; k++) {
            raw[k] = evaluate(filter, ((double)(window.first + k) - center + 0.5) * narrowing);
            total += raw[k];
        }
        for (int64_t k = 0; k < window.end - window.first; k++) {
            double share = total != 0 ? raw[k] / total : 0;
            resize_weight *weight = &axis->weights[i * axis->taps + k];
            if (for_floats) {
                weight->real = (float)share;
            } else {
                weight->fixed = (int32_t)(share * (1 << RESIZE_PRECISION) + copysign(0.5, share));
            }
        }
        axis->windows[i] = window;
    }
    return GE_OK;
}
