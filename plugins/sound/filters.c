/* Windows, mel filter banks and the cosine transform, worked out in double precision. */
#include "filters.h"

#include <math.h>

static double window_at(sound_window window, double angle) {
    double hann = 0.5 - 0.5 * cos(angle);
    switch (window) {
    case SOUND_HANN:
        return hann;
    case SOUND_SQRT_HANN:
        return sqrt(hann);
    case SOUND_HAMMING:
        return 0.54 - 0.46 * cos(angle);
    case SOUND_BLACKMAN:
        return 0.42 - 0.5 * cos(angle) + 0.08 * cos(2 * angle);
    case SOUND_POVEY:
        return pow(hann, 0.85);
    default:
        return 1;
    }
}

float *sound_make_window(ge_call *call, const sound_settings *settings, double factor) {
    int64_t length = settings->frame_length, period = length - !settings->is_periodic;
    float *weights = ge_call_allocate(call, settings->framing.span * sizeof *weights);
    for (int64_t i = 0; weights && i < length; i++) {
        double angle = length == 1 ? M_PI : 2 * M_PI * (double)i / (double)period;
        weights[(settings->framing.span - length) / 2 + i] =
            (float)(factor * window_at(settings->window, angle));
    }
    return weights;
}

/* Slaney's scale has 15 even steps up to 1 kHz, and then 27 for each factor of 6.4. */
static double to_mel(const sound_settings *settings, double hertz) {
    return !settings->is_slaney ? log1p(hertz / 700)
           : hertz < 1000       ? hertz * 15 / 1000
                                : 15 + 27 * log(hertz / 1000) / log(6.4);
}

static double to_hertz(const sound_settings *settings, double mel) {
    return !settings->is_slaney ? 700 * expm1(mel)
           : mel < 15           ? mel * 1000 / 15
                                : 1000 * pow(6.4, (mel - 15) / 27);
}

static double corner_hertz(const sound_settings *settings, int64_t index) {
    double low = to_mel(settings, settings->low_hz), high = to_mel(settings, settings->high_hz);
    return to_hertz(settings, low + (high - low) * (double)index / (double)(settings->bands + 1));
}

/* The axis over which the sides of the triangles are straight. */
static double to_place(const sound_settings *settings, double hertz) {
    return sound_follows_librosa(settings) ? hertz : to_mel(settings, hertz);
}

static sound_filter make_triangle(const sound_settings *settings, int64_t band, float *weights) {
    double bin_hertz = (double)settings->sample_rate / (double)settings->fft_length;
    double low = corner_hertz(settings, band), high = corner_hertz(settings, band + 2);
    double left = to_place(settings, low), right = to_place(settings, high);
    double centre = to_place(settings, corner_hertz(settings, band + 1));
    int64_t first = (int64_t)(low / bin_hertz) + 1;
    int64_t last = ge_min((int64_t)(high / bin_hertz), settings->fft_length / 2);
    if (settings->convention == SOUND_TENSORFLOW_OPS) { /* skips the bin nearest to low_hz too */
        first = ge_max(first, (int64_t)(settings->low_hz / bin_hertz + 1.5));
    }
    for (int64_t bin = first; bin <= last; bin++) {
        double place = to_place(settings, (double)bin * bin_hertz);
        double height = fmin((place - left) / (centre - left), (right - place) / (right - centre));
        *weights++ = (float)(fmax(height, 0) * (settings->has_equal_area ? 2 / (high - low) : 1));
    }
    return (sound_filter){.first = (int32_t)first, .count = (int32_t)ge_max(last - first + 1, 0)};
}

const sound_filter *sound_make_mel_filters(ge_call *call, const sound_settings *settings) {
    sound_filter *filters = ge_call_allocate(call, settings->bands * sizeof *filters);
    /* A bin lies under two triangles at most. */
    float *weights = ge_call_allocate(call, (settings->fft_length + 2) * sizeof *weights);
    if (!filters || !weights) {
        return NULL;
    }
    for (int64_t band = 0; band < settings->bands; band++) {
        filters[band] = make_triangle(settings, band, weights);
        filters[band].weights = weights;
        weights += filters[band].count;
    }
    return filters;
}

const sound_filter *sound_make_cepstral_filters(ge_call *call, const sound_settings *settings) {
    int64_t bands = settings->bands, count = settings->coefficients;
    sound_filter *filters = ge_call_allocate(call, count * sizeof *filters);
    float *weights = ge_call_allocate(call, count * bands * sizeof *weights);
    if (!filters || !weights) {
        return NULL;
    }
    /* TensorFlow's first cosine is not scaled to be orthonormal. librosa's lifter counts from 1. */
    bool is_tensorflow =
        settings->convention == SOUND_TENSORFLOW || settings->convention == SOUND_TENSORFLOW_OPS;
    double lifter = settings->lifter, start = settings->convention == SOUND_LIBROSA;
    for (int64_t k = 0; k < count; k++, weights += bands) {
        double factor = sqrt((k > 0 || is_tensorflow ? 2 : 1) / (double)bands);
        factor *= lifter > 1e-6 ? 1 + lifter / 2 * sin(M_PI * (start + (double)k) / lifter) : 1;
        for (int64_t i = 0; i < bands; i++) {
            weights[i] = (float)(factor * cos(M_PI * (double)(k * (2 * i + 1)) / (2.0 * bands)));
        }
        filters[k] = (sound_filter){0, (int32_t)bands, weights};
    }
    if (settings->has_energy) {
        static const float one = 1;
        filters[0] = (sound_filter){(int32_t)bands, 1, &one};
    }
    return filters;
}
