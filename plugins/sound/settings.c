/* Reads a node's attributes over the values of its convention. */
#include "settings.h"

#include <float.h>

enum { LONGEST_FRAME = 1 << 24, LONGEST_TRANSFORM = 1 << 17, MOST_BANDS = 2048 };

/* Lengths that follow from others are left to read_lengths. A `high_hz` of 0 is half the rate. */
/* clang-format off */
static const sound_settings conventions[] = {
    [SOUND_LIBROSA] = {
        .fft_length = 2048, .framing.padding = SOUND_PAD_ZEROS, .gain = 1,
        .power = 2, .bands = 128, .is_slaney = true, .has_equal_area = true, .log = SOUND_LOG_DB,
        .floor = 1e-10, .top_db = 80, .coefficients = 20},
    [SOUND_TORCHAUDIO] = {
        .fft_length = 400, .framing.padding = SOUND_PAD_REFLECT, .gain = 1,
        .power = 2, .bands = 128, .log = SOUND_LOG_DB, .floor = 1e-10, .coefficients = 40},
    [SOUND_TENSORFLOW] = {
        .frame_length = 1024, .gain = 1, .power = 1, .bands = 80,
        .low_hz = 80, .high_hz = 7600, .offset = 1e-6, .coefficients = 13},
    [SOUND_TENSORFLOW_OPS] = {
        .gain = 1, .power = 1, .bands = 40, .low_hz = 20, .high_hz = 4000,
        .floor = 1e-12, .coefficients = 13},
    [SOUND_KALDI] = {
        .window = SOUND_POVEY, .gain = 32768, .conditioning = {true, 0.97f},
        .power = 2, .bands = 23, .low_hz = 20, .floor = FLT_EPSILON, .coefficients = 13,
        .lifter = 22, .has_energy = true},
    [SOUND_WHISPER] = {
        .sample_rate = 16000, .fft_length = 400, .framing.padding = SOUND_PAD_REFLECT, .gain = 1,
        .power = 2, .bands = 80, .is_slaney = true, .has_equal_area = true,
        .log = SOUND_LOG_WHISPER, .floor = 1e-10, .top_db = 80, .coefficients = 13},
    [SOUND_MICRO] = {.sample_rate = 16000, .gain = 1, .power = 1, .log = SOUND_LOG_NONE},
};
/* clang-format on */

static int64_t int_or(const ge_call *call, const char *name, int64_t fallback) {
    const ge_attribute *attribute = ge_node_attribute(call->node, name);
    return attribute ? attribute->integer : fallback;
}

static double real_or(const ge_call *call, const char *name, double fallback) {
    const ge_attribute *attribute = ge_node_attribute(call->node, name);
    return attribute ? attribute->real : fallback;
}

ge_status sound_check_count(const ge_call *call, const char *name, int64_t value, int64_t least,
                            int64_t most) {
    if (value < least || value > most) {
        return ge_call_fail(call, "%s must be from %" PRId64 " to %" PRId64 ", not %" PRId64, name,
                            least, most, value);
    }
    return GE_OK;
}

ge_status sound_check_real(const ge_call *call, const char *name, double value, double least,
                           double most) {
    if (!(value >= least && value <= most)) {
        return ge_call_fail(call, "%s must be from %g to %g, not %g", name, least, most, value);
    }
    return GE_OK;
}

static ge_status read_count(const ge_call *call, const char *name, int64_t fallback, int64_t most,
                            int64_t *value) {
    *value = int_or(call, name, fallback);
    return sound_check_count(call, name, *value, 1, most);
}

/* `*value` starts as the convention's. */
static ge_status read_real(const ge_call *call, const char *name, double least, double most,
                           double *value) {
    *value = real_or(call, name, *value);
    return sound_check_real(call, name, *value, least, most);
}

static int64_t usual_hop(const sound_settings *self) {
    switch (self->convention) {
    case SOUND_LIBROSA:
        return self->stage >= SOUND_BANDS ? 512 : self->frame_length / 4;
    case SOUND_TORCHAUDIO:
        return self->frame_length / 2;
    case SOUND_TENSORFLOW:
        return 256;
    case SOUND_WHISPER:
        return 160;
    default:
        return self->sample_rate / 100;
    }
}

/* The libraries' own defaults would silently give the wrong bands for any other sound. */
static ge_status read_rate(const ge_call *call, sound_settings *self) {
    bool is_timed =
        (self->convention == SOUND_KALDI || self->convention == SOUND_TENSORFLOW_OPS) &&
        !(ge_node_attribute(call->node, "frame_length") && ge_node_attribute(call->node, "hop"));
    if (ge_node_attribute(call->node, "sample_rate") || self->sample_rate) {
        return read_count(call, "sample_rate", self->sample_rate, INT32_MAX, &self->sample_rate);
    }
    return is_timed || self->stage >= SOUND_BANDS
               ? ge_call_fail(call, "needs the sample_rate of its samples, such as 16000")
               : GE_OK;
}

static ge_status read_lengths(const ge_call *call, sound_settings *self) {
    int64_t most = self->stage == SOUND_FRAMES ? LONGEST_FRAME : LONGEST_TRANSFORM;
    GE_TRY(read_rate(call, self));
    if (sound_follows_librosa(self)) {
        GE_TRY(read_count(call, "fft_length", self->fft_length, most, &self->fft_length));
        GE_TRY(read_count(call, "frame_length", self->fft_length, most, &self->frame_length));
    } else {
        int64_t timed = self->sample_rate * (self->convention == SOUND_KALDI ? 25 : 30) / 1000;
        int64_t usual = self->frame_length ? self->frame_length : timed, power_of_2 = 1;
        GE_TRY(read_count(call, "frame_length", usual, most, &self->frame_length));
        while (power_of_2 < self->frame_length) {
            power_of_2 *= 2;
        }
        GE_TRY(read_count(call, "fft_length", power_of_2, most, &self->fft_length));
    }
    if (self->frame_length > self->fft_length) {
        return ge_call_fail(call,
                            "frame_length is %" PRId64 ", which is more than fft_length, %" PRId64,
                            self->frame_length, self->fft_length);
    }
    sound_framing *framing = &self->framing;
    framing->span = sound_follows_librosa(self) ? self->fft_length : self->frame_length;
    framing->padding = int_or(call, "padding", framing->padding);
    framing->drops_last = self->convention == SOUND_WHISPER;
    return read_count(call, "hop", ge_max(usual_hop(self), 1), LONGEST_FRAME, &framing->hop);
}

static ge_status read_spectra(const ge_call *call, sound_settings *self) {
    /* tf.signal's periodic windows are symmetric if their length is odd. */
    bool is_symmetric = self->convention == SOUND_KALDI ||
                        (self->convention == SOUND_TENSORFLOW && self->frame_length % 2);
    self->window = int_or(call, "window", self->window);
    self->is_periodic = int_or(call, "periodic", !is_symmetric);
    self->conditioning.removes_dc = int_or(call, "remove_dc", self->conditioning.removes_dc);
    double preemphasis = self->conditioning.preemphasis;
    GE_TRY(read_real(call, "preemphasis", 0, 1, &preemphasis));
    self->conditioning.preemphasis = (float)preemphasis;
    GE_TRY(read_real(call, "gain", 1e-12, 1e12, &self->gain));
    return read_count(call, "power", self->power, 2, &self->power);
}

static ge_status read_bands(const ge_call *call, sound_settings *self) {
    double nyquist = (double)self->sample_rate / 2;
    GE_TRY(read_count(call, "bands", self->bands, MOST_BANDS, &self->bands));
    self->high_hz = real_or(call, "high_hz", self->high_hz);
    self->high_hz += self->high_hz <= 0 ? nyquist : 0;
    self->low_hz = real_or(call, "low_hz", self->low_hz);
    if (!(self->low_hz >= 0 && self->low_hz + 1e-3 < self->high_hz && self->high_hz <= nyquist)) {
        return ge_call_fail(call,
                            "low_hz and high_hz are %g and %g, but must rise from 0 to at most %g, "
                            "which is half of sample_rate",
                            self->low_hz, self->high_hz, nyquist);
    }
    self->is_slaney = int_or(call, "mel_scale", self->is_slaney);
    self->has_equal_area = int_or(call, "equal_area", self->has_equal_area);
    return GE_OK;
}

static ge_status read_logarithm(const ge_call *call, sound_settings *self) {
    /* A clamp belongs to its convention's logarithm. */
    sound_log log = int_or(call, "log", self->log);
    bool is_torch_mfcc = self->convention == SOUND_TORCHAUDIO && self->stage == SOUND_CEPSTRA;
    self->top_db = log != self->log ? 0 : is_torch_mfcc ? 80 : self->top_db;
    self->log = log;
    GE_TRY(read_real(call, "top_db", 0, log == SOUND_LOG_NONE ? 0 : 1000, &self->top_db));
    GE_TRY(read_real(call, "floor", 0, FLT_MAX, &self->floor));
    GE_TRY(read_real(call, "offset", 0, FLT_MAX, &self->offset));
    if (log != SOUND_LOG_NONE && self->floor < FLT_MIN && self->offset < FLT_MIN) {
        return ge_call_fail(call, "floor or offset must be above 0, or silence has no logarithm");
    }
    return GE_OK;
}

ge_status sound_read_settings(const ge_call *call, sound_stage stage, sound_settings *self) {
    sound_convention convention = int_or(call, "convention", SOUND_MICRO);
    *self = conventions[convention];
    self->convention = convention;
    self->stage = stage;
    GE_TRY(read_lengths(call, self));
    if (stage >= SOUND_SPECTRA) {
        GE_TRY(read_spectra(call, self));
    }
    if (stage >= SOUND_BANDS) {
        GE_TRY(read_bands(call, self));
        GE_TRY(read_logarithm(call, self));
    }
    self->has_energy = stage == SOUND_CEPSTRA && int_or(call, "energy", self->has_energy);
    if (stage == SOUND_CEPSTRA) {
        GE_TRY(read_real(call, "lifter", 0, 1e6, &self->lifter));
        GE_TRY(
            read_count(call, "coefficients", self->coefficients, self->bands, &self->coefficients));
    }
    return GE_OK;
}
