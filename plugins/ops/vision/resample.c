/* Finds where each output of an axis lies in the input, and interpolates there. */
#include "resample.h"

#include "primitives/interpolate.h"

enum { BLOCK = 256, BAND = 32, RUN = 4096, MOST_TAPS = 256 };

/* Scales come as float32, and 1 / (1 / 3) is 3 only in that precision. */
static double unscale(const pass *work, double position) {
    double result = position * work->along->denominator / work->along->numerator;
    return work->in_float32 && fabs(result) < 1 << 22 ? (float)result : result;
}

/* In float32, as in other runtimes, so that the same samples fall on the border and outside it. */
static float locate_in_crop(const pass *work, float position) {
    float last = (float)(work->along->input - 1);
    float start = (float)work->roi_start;
    float end = (float)work->roi_end;
    if (work->along->output <= 1) {
        return (start + end) / 2 * last;
    }
    return start * last + position * (end - start) * last / (float)(work->along->output - 1);
}

/* Where an output lies in the input. */
static double locate(const pass *work, double position) {
    double input = (double)work->along->input;
    double output = (double)work->along->output;
    double centered = unscale(work, position + 0.5) - 0.5;
    switch (work->transformation) {
    case HALF_PIXEL_SYMMETRIC:
        return (input - 1) / 2 + unscale(work, position + 0.5 - output / 2);
    case PYTORCH_HALF_PIXEL:
        return output > 1 ? centered : 0;
    case ALIGN_CORNERS:
        return output > 1 ? position * (input - 1) / (output - 1) : 0;
    case ASYMMETRIC:
        return unscale(work, position);
    case CROP_AND_RESIZE:
        return locate_in_crop(work, (float)position);
    case HALF_PIXEL_FOR_NEAREST:
        return unscale(work, position + 0.5);
    default:
        return centered;
    }
}

static int64_t clamp_index(const pass *work, int64_t index) {
    return ge_min(ge_max(index, 0), work->along->input - 1);
}

static int64_t nearest_index(const pass *work, double at) {
    double rounded = work->rounding == PREFER_FLOOR  ? ceil(at - 0.5)
                     : work->rounding == PREFER_CEIL ? floor(at + 0.5)
                     : work->rounding == FLOOR       ? floor(at)
                                                     : ceil(at);
    return clamp_index(work, (int64_t)rounded);
}

static double radius_of(const pass *work) {
    return (work->mode == CUBIC ? 2 : 1) / work->sharpness;
}

/* The filter around `at` covers the positions from this one up to `at` plus its radius. */
static int64_t first_tap(const pass *work, double at) {
    return (int64_t)floor(at - radius_of(work)) + 1;
}

/* Before the weights are scaled to a sum of 1. */
static double weight_of(const pass *work, double at, int64_t tap) {
    double distance = ((double)tap - at) * work->sharpness;
    if (work->excludes_outside && clamp_index(work, tap) != tap) {
        return 0;
    }
    return work->mode == CUBIC ? ops_cubic_weight(distance, work->cubic_a) : 1 - fabs(distance);
}

/* ---- Any type and mode ---- */

/* Interpolates at `at` in each of `count` lines, which start `step` apart from `first` on. */
static void interpolate(const pass *work, double at, int64_t first, int64_t step, int64_t count,
                        double *sums) {
    double total = 0, end = at + radius_of(work);
    memset(sums, 0, count * sizeof *sums);
    for (int64_t tap = first_tap(work, at), done = 0;
         (double)tap < end && !ge_poll(work->call, &done, count); tap++) {
        double weight = weight_of(work, at, tap), values[BLOCK];
        if (weight == 0) {
            continue;
        }
        ops_read(work->call, &work->source, first + clamp_index(work, tap) * work->inner, step,
                 count, values);
        for (int64_t i = 0; i < count; i++) {
            sums[i] += weight * values[i];
        }
        total += weight;
    }
    for (int64_t i = 0; total != 0 && i < count; i++) {
        sums[i] /= total;
    }
}

/* A task resizes up to BLOCK lines side by side, along the longer of `outer` and `inner`. */
static void resize_lines(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const pass *work = context;
    const stretch *along = work->along;
    ge_type type = work->target.type;
    bool by_inner = work->inner >= work->outer;
    int64_t side = by_inner ? work->inner : work->outer;
    int64_t start = index % ge_ceil_div(side, BLOCK) * BLOCK;
    int64_t other = index / ge_ceil_div(side, BLOCK);
    int64_t outer = by_inner ? other : start;
    int64_t inner = by_inner ? start : other;
    int64_t count = ge_min(side - start, BLOCK);
    int64_t source = outer * along->input * work->inner + inner;
    int64_t source_step = by_inner ? 1 : along->input * work->inner;
    int64_t target_step = by_inner ? 1 : along->output * work->inner;
    for (int64_t i = 0; i < along->output && !ge_call_cancelled(work->call); i++) {
        int64_t target = (outer * along->output + i) * work->inner + inner;
        double at = locate(work, (double)i);
        bool is_outside =
            work->transformation == CROP_AND_RESIZE && !(at >= 0 && at <= (double)along->input - 1);
        if (work->mode == NEAREST && !is_outside) {
            ops_convert(type, ops_at(&work->target, target), target_step, type,
                        ops_at(&work->source, source + nearest_index(work, at) * work->inner),
                        source_step, count);
            continue;
        }
        double values[BLOCK];
        if (!is_outside) {
            interpolate(work, at, source, source_step, count, values);
        }
        for (int64_t k = 0; k < count; k++) {
            double value = is_outside ? work->extrapolation : values[k];
            values[k] = ge_type_is_float(type) ? value : ops_round_to(type, value, 0);
        }
        ops_write(work->call, &work->target, target, target_step, count, values);
    }
}

/* ---- Pictures in float32, without the conversions ---- */

typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

typedef struct filter {
    int count;
    int64_t offsets[MOST_TAPS];
    float weights[MOST_TAPS];
} filter;

static void find_filter(const pass *work, double at, filter *taps) {
    double total = 0, end = at + radius_of(work), weights[MOST_TAPS];
    taps->count = 0;
    for (int64_t tap = first_tap(work, at); (double)tap < end; tap++) {
        double weight = weight_of(work, at, tap);
        if (weight != 0) {
            taps->offsets[taps->count] = clamp_index(work, tap) * work->inner;
            weights[taps->count++] = weight;
            total += weight;
        }
    }
    for (int i = 0; i < taps->count; i++) {
        taps->weights[i] = (float)(total != 0 ? weights[i] / total : weights[i]);
    }
}

/* Filters `count` neighbouring lines. */
static void filter_along(const filter *taps, const float *source, int64_t count, float *target) {
    int64_t at = 0;
    for (; at + 8 <= count; at += 8) {
        quad low = {0}, high = {0};
        for (int i = 0; i < taps->count; i++) {
            const quad *values = (const quad *)(source + taps->offsets[i] + at);
            low += taps->weights[i] * values[0];
            high += taps->weights[i] * values[1];
        }
        *(quad *)(target + at) = low;
        *(quad *)(target + at + 4) = high;
    }
    for (; at < count; at++) {
        float sum = 0;
        for (int i = 0; i < taps->count; i++) {
            sum += taps->weights[i] * source[taps->offsets[i] + at];
        }
        target[at] = sum;
    }
}

/* Filters four lines that lie steps apart. */
static void filter_across(const filter *taps, const float *source, int64_t source_step,
                          float *target, int64_t target_step) {
    quad sums = {0};
    for (int i = 0; i < taps->count; i++) {
        const float *x = source + taps->offsets[i];
        sums +=
            taps->weights[i] * (quad){x[0], x[source_step], x[2 * source_step], x[3 * source_step]};
    }
    for (int line = 0; line < 4; line++) {
        target[line * target_step] = sums[line];
    }
}

/* A task takes up to BAND outputs of up to BAND slices of `outer`. */
static void filter_patch(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const pass *work = context;
    int64_t bands = ge_ceil_div(work->along->output, BAND), inner = work->inner;
    int64_t first = index % bands * BAND, top = index / bands * BAND;
    int64_t slices = ge_min(work->outer - top, BAND);
    int64_t source_step = work->along->input * inner, target_step = work->along->output * inner;
    int64_t done = 0;
    for (int64_t i = first; i < ge_min(first + BAND, work->along->output); i++) {
        const float *source = (const float *)work->source.data + top * source_step;
        float *target = (float *)work->target.data + top * target_step + i * inner;
        filter taps;
        find_filter(work, locate(work, (double)i), &taps);
        int64_t slice = 0;
        for (; inner < 8 && slice + 4 <= slices; slice += 4) {
            for (int64_t k = 0; k < inner; k++) {
                filter_across(&taps, source + slice * source_step + k, source_step,
                              target + slice * target_step + k, target_step);
            }
        }
        for (; slice < slices; slice++) {
            for (int64_t at = 0; at < inner; at += RUN) {
                int64_t count = ge_min(inner - at, RUN);
                if (ge_poll(work->call, &done, count * taps.count / 4)) {
                    return;
                }
                filter_along(&taps, source + slice * source_step + at, count,
                             target + slice * target_step + at);
            }
        }
    }
}

void ops_resample(pass *work) {
    if (work->source.type == GE_FLOAT32 && work->mode != NEAREST &&
        work->transformation != CROP_AND_RESIZE && 2 * radius_of(work) + 2 <= MOST_TAPS) {
        int64_t patches = ge_ceil_div(work->outer, BAND) * ge_ceil_div(work->along->output, BAND);
        ge_parallel_for(work->call, patches, filter_patch, work);
    } else {
        int64_t blocks = ge_ceil_div(ge_max(work->outer, work->inner), BLOCK);
        ge_parallel_for(work->call, ge_min(work->outer, work->inner) * blocks, resize_lines, work);
    }
}
