/* Resamples one axis for Resize: finds where each output lies in the input, and interpolates. */
#include "resample.h"

#include "primitives/interpolate.h"

enum { BLOCK = 256, BAND = 32, CHUNK = 4096, MAX_TAPS = 256 };

/* Scales come as float32, and 1 / (1 / 3) is 3 only in that precision. */
static double unscale(const resample_pass *pass, double position) {
    double result = position * pass->along->denominator / pass->along->numerator;
    return pass->in_float32 && fabs(result) < 1 << 22 ? (float)result : result;
}

/* In float32, as in other runtimes, so that the same samples fall on the border and outside it. */
static float locate_in_crop(const resample_pass *pass, float position) {
    float last = (float)(pass->along->input - 1);
    float start = (float)pass->roi_start;
    float end = (float)pass->roi_end;
    if (pass->along->output <= 1) {
        return (start + end) / 2 * last;
    }
    return start * last + position * (end - start) * last / (float)(pass->along->output - 1);
}

/* Where an output lies in the input. */
static double locate(const resample_pass *pass, double position) {
    double input = (double)pass->along->input;
    double output = (double)pass->along->output;
    double centered = unscale(pass, position + 0.5) - 0.5;
    switch (pass->transformation) {
    case HALF_PIXEL_SYMMETRIC:
        return (input - 1) / 2 + unscale(pass, position + 0.5 - output / 2);
    case PYTORCH_HALF_PIXEL:
        return output > 1 ? centered : 0;
    case ALIGN_CORNERS:
        return output > 1 ? position * (input - 1) / (output - 1) : 0;
    case ASYMMETRIC:
        return unscale(pass, position);
    case CROP_AND_RESIZE:
        return locate_in_crop(pass, (float)position);
    case HALF_PIXEL_FOR_NEAREST:
        return unscale(pass, position + 0.5);
    default:
        return centered;
    }
}

static int64_t clamp_index(const resample_pass *pass, int64_t index) {
    return ge_clamp(index, 0, pass->along->input - 1);
}

static int64_t nearest_index(const resample_pass *pass, double at) {
    double rounded = pass->rounding == PREFER_FLOOR  ? ceil(at - 0.5)
                     : pass->rounding == PREFER_CEIL ? floor(at + 0.5)
                     : pass->rounding == FLOOR       ? floor(at)
                                                     : ceil(at);
    return clamp_index(pass, (int64_t)rounded);
}

static double radius_of(const resample_pass *pass) {
    return (pass->mode == CUBIC ? 2 : 1) / pass->sharpness;
}

/* The filter around `at` covers the positions from this one up to `at` plus its radius. */
static int64_t first_tap(const resample_pass *pass, double at) {
    return (int64_t)floor(at - radius_of(pass)) + 1;
}

/* A tap's weight, before the weights are scaled to a sum of 1. */
static double weight_of(const resample_pass *pass, double at, int64_t tap) {
    double distance = ((double)tap - at) * pass->sharpness;
    if (pass->excludes_outside && clamp_index(pass, tap) != tap) {
        return 0;
    }
    return pass->mode == CUBIC ? ops_cubic_weight(distance, pass->cubic_a) : 1 - fabs(distance);
}

/* ---- Any type and mode ---- */

/* Interpolates at `at` in each of `count` lines, which start `step` apart from `first` on. */
static void interpolate(const resample_pass *pass, double at, int64_t first, int64_t step,
                        int64_t count, double *sums) {
    double total = 0, end = at + radius_of(pass);
    memset(sums, 0, count * sizeof *sums);
    for (int64_t tap = first_tap(pass, at), done = 0;
         (double)tap < end && !ge_poll(pass->call, &done, count); tap++) {
        double weight = weight_of(pass, at, tap), values[BLOCK];
        if (weight == 0) {
            continue;
        }
        ops_load_n(pass->call, &pass->source, first + clamp_index(pass, tap) * pass->inner, step,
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
    const resample_pass *pass = context;
    const axis_scale *along = pass->along;
    ge_type type = pass->target.type;
    bool by_inner = pass->inner >= pass->outer;
    int64_t side = by_inner ? pass->inner : pass->outer;
    int64_t start = index % ge_ceil_div(side, BLOCK) * BLOCK;
    int64_t other = index / ge_ceil_div(side, BLOCK);
    int64_t outer = by_inner ? other : start;
    int64_t inner = by_inner ? start : other;
    int64_t count = ge_min(side - start, BLOCK);
    int64_t source = outer * along->input * pass->inner + inner;
    int64_t source_step = by_inner ? 1 : along->input * pass->inner;
    int64_t target_step = by_inner ? 1 : along->output * pass->inner;
    for (int64_t i = 0; i < along->output && !ge_call_cancelled(pass->call); i++) {
        int64_t target = (outer * along->output + i) * pass->inner + inner;
        double at = locate(pass, (double)i);
        bool is_outside =
            pass->transformation == CROP_AND_RESIZE && !(at >= 0 && at <= (double)along->input - 1);
        if (pass->mode == NEAREST && !is_outside) {
            ops_convert(type, ops_at(&pass->target, target), target_step, type,
                        ops_at(&pass->source, source + nearest_index(pass, at) * pass->inner),
                        source_step, count);
            continue;
        }
        double values[BLOCK];
        if (!is_outside) {
            interpolate(pass, at, source, source_step, count, values);
        }
        for (int64_t k = 0; k < count; k++) {
            double value = is_outside ? pass->extrapolation : values[k];
            values[k] = ge_type_is_float(type) ? value : ops_round_saturate(type, value, 0);
        }
        ops_store_n(pass->call, &pass->target, target, target_step, count, values);
    }
}

/* ---- Images in float32, without the conversions ---- */

typedef float quad __attribute__((vector_size(16), aligned(4), may_alias));

typedef struct filter {
    int count;
    int64_t offsets[MAX_TAPS];
    float weights[MAX_TAPS];
} filter;

static void find_filter(const resample_pass *pass, double at, filter *taps) {
    double total = 0, end = at + radius_of(pass), weights[MAX_TAPS];
    taps->count = 0;
    for (int64_t tap = first_tap(pass, at); (double)tap < end; tap++) {
        double weight = weight_of(pass, at, tap);
        if (weight != 0) {
            taps->offsets[taps->count] = clamp_index(pass, tap) * pass->inner;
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
static void filter_tile(void *context, int64_t index, void *scratch) {
    (void)scratch;
    const resample_pass *pass = context;
    int64_t bands = ge_ceil_div(pass->along->output, BAND), inner = pass->inner;
    int64_t first = index % bands * BAND, top = index / bands * BAND;
    int64_t slices = ge_min(pass->outer - top, BAND);
    int64_t source_step = pass->along->input * inner, target_step = pass->along->output * inner;
    int64_t done = 0;
    for (int64_t i = first; i < ge_min(first + BAND, pass->along->output); i++) {
        const float *source = (const float *)pass->source.data + top * source_step;
        float *target = (float *)pass->target.data + top * target_step + i * inner;
        filter taps;
        find_filter(pass, locate(pass, (double)i), &taps);
        int64_t slice = 0;
        for (; inner < 8 && slice + 4 <= slices; slice += 4) {
            for (int64_t k = 0; k < inner; k++) {
                filter_across(&taps, source + slice * source_step + k, source_step,
                              target + slice * target_step + k, target_step);
            }
        }
        for (; slice < slices; slice++) {
            for (int64_t at = 0; at < inner; at += CHUNK) {
                int64_t count = ge_min(inner - at, CHUNK);
                if (ge_poll(pass->call, &done, count * taps.count / 4)) {
                    return;
                }
                filter_along(&taps, source + slice * source_step + at, count,
                             target + slice * target_step + at);
            }
        }
    }
}

void ops_resample(resample_pass *pass) {
    if (pass->source.type == GE_FLOAT32 && pass->mode != NEAREST &&
        pass->transformation != CROP_AND_RESIZE && 2 * radius_of(pass) + 2 <= MAX_TAPS) {
        int64_t tiles = ge_ceil_div(pass->outer, BAND) * ge_ceil_div(pass->along->output, BAND);
        ge_parallel_for(pass->call, tiles, filter_tile, pass);
    } else {
        int64_t blocks = ge_ceil_div(ge_max(pass->outer, pass->inner), BLOCK);
        ge_parallel_for(pass->call, ge_min(pass->outer, pass->inner) * blocks, resize_lines, pass);
    }
}
