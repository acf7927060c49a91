/* Mixes and resamples sound as an input wants it, a block at a time. */
#include "audio.h"

#include <math.h>

enum {
    BLOCK_SAMPLES = 16384,
    MAX_RATIO = 1000,
    /* The resampler does not tell how much more it needs, so a pipe feeds it in small steps. */
    PIPE_STEPS_A_SECOND = 1000
};

ge_status audio_converter_open(audio_converter *self, audio_input input, const ge_port *port) {
    *self = (audio_converter){.decoder.input = input,
                              .type = port->tensor.type ? port->tensor.type : GE_FLOAT32};
    audio_input *own = &self->decoder.input;
    if (!audio_takes_type(self->type)) {
        return audio_fail(own, GE_INVALID, "sound can be read as floats or int16, but %s is wanted",
                          ge_type_name(self->type));
    }
    GE_TRY(audio_decoder_open(&self->decoder));
    int64_t from = self->decoder.view.info.samplerate;
    self->rate = port->sample_rate > 0 ? port->sample_rate : from;
    if (self->rate > from * MAX_RATIO || from > self->rate * MAX_RATIO) {
        return audio_fail(own, GE_LIMIT,
                          "resampling from %lld to %lld Hz is past the limit of %d times",
                          (long long)from, (long long)self->rate, MAX_RATIO);
    }
    self->block = audio_allocate(own, BLOCK_SAMPLES * sizeof *self->block);
    return own->status;
}

int64_t audio_converter_length(const audio_converter *self) {
    int64_t frames = self->decoder.frames;
    int64_t from = self->decoder.view.info.samplerate;
    return frames < 0 || from == self->rate
               ? frames
               : (int64_t)fmin(floor((double)frames * (double)self->rate / (double)from + 0.5),
                               0x1p62);
}

static void downmix(double *samples, int64_t frames, int64_t channels) {
    for (int64_t frame = 0; frame < frames; frame++) {
        double sum = 0;
        for (int64_t channel = 0; channel < channels; channel++) {
            sum += samples[frame * channels + channel];
        }
        samples[frame] = sum / (double)channels;
    }
}

/* Puts up to `frames` of `channels` in the block, at the decoder's rate. */
static ge_status decode(audio_converter *self, int64_t channels, int64_t frames, int64_t *got) {
    int64_t given = self->decoder.view.info.channels;
    frames = ge_min(frames, BLOCK_SAMPLES / given);
    GE_TRY(audio_decoder_read(&self->decoder, self->block, frames, got));
    self->is_spent = *got < frames;
    if (channels < given) {
        downmix(self->block, *got, given);
    }
    return GE_OK;
}

static ge_status check_resampler(audio_converter *self, soxr_error_t failure) {
    return failure ? audio_fail(&self->decoder.input, GE_FAILED, "cannot resample: %s", failure)
                   : GE_OK;
}

/* The same at the converter's rate. It may give none before the end. */
static ge_status resample(audio_converter *self, int64_t channels, int64_t frames, int64_t *got) {
    int64_t from = self->decoder.view.info.samplerate;
    soxr_error_t failure = NULL;
    if (!self->resampler) {
        soxr_io_spec_t doubles = soxr_io_spec(SOXR_FLOAT64_I, SOXR_FLOAT64_I);
        soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
        self->resampler = soxr_create((double)from, (double)self->rate, (unsigned)channels,
                                      &failure, &doubles, &quality, NULL);
        GE_TRY(check_resampler(self, failure));
    }
    frames = ge_min(frames, BLOCK_SAMPLES / channels);
    size_t made = 0;
    /* NULL drains it. */
    GE_TRY(check_resampler(self, soxr_process(self->resampler, self->is_spent ? NULL : self->block,
                                              0, NULL, self->block, (size_t)frames, &made)));
    *got = (int64_t)made;
    if (made > 0) {
        return GE_OK;
    }
    if (self->is_spent) {
        /* soxr finds its length in floating point, so at a tie it may be one short of ours. */
        memset(self->block, 0, (size_t)channels * sizeof *self->block);
        *got = 1;
        return GE_OK;
    }
    int64_t step =
        self->decoder.input.is_pipe ? from / PIPE_STEPS_A_SECOND : frames * from / self->rate;
    int64_t fed = 0;
    GE_TRY(decode(self, channels, step + 1, &fed));
    return check_resampler(
        self, soxr_process(self->resampler, self->block, (size_t)fed, NULL, self->block, 0, NULL));
}

ge_status audio_converter_read(audio_converter *self, const audio_layout *layout, int64_t *got) {
    bool resamples = self->rate != self->decoder.view.info.samplerate;
    for (*got = 0; *got < layout->frames;) {
        int64_t wanted = layout->frames - *got;
        if (self->is_spent) {
            wanted = ge_min(wanted, audio_converter_length(self) - self->done);
        }
        if (wanted <= 0) {
            break;
        }
        int64_t made = 0;
        GE_TRY((resamples ? resample : decode)(self, layout->channels, wanted, &made));
        audio_layout_store(layout, *got, self->block, made);
        *got += made;
        self->done += made;
    }
    return GE_OK;
}

void audio_converter_close(audio_converter *self) {
    soxr_delete(self->resampler);
    audio_decoder_close(&self->decoder);
}
