/* Mixes, resamples and lays out sound as an input wants it, a block at a time. */
#include "audio.h"

#include <gengine/kit/float16.h>
#include <math.h>
#include <soxr.h>

enum { BLOCK_SAMPLES = 16384, MAX_RATIO = 1000 };

/* Sample `channel` of `frame` is element frame * frame_stride + channel * channel_stride. */
typedef struct destination {
    ge_tensor tensor;
    int64_t frames, channels;
    int64_t frame_stride, channel_stride;
    int64_t stored; /* frames so far */
} destination;

/* Sets the shape, with the frames on the axis `time` and the channels on `across`, which may be -1.
 * Returns whether that agrees with `wanted`. */
static bool try_layout(destination *self, const ge_tensor *wanted, int32_t time, int32_t across) {
    bool agrees = true;
    for (int32_t axis = 0; axis < self->tensor.rank; axis++) {
        int64_t size = axis == time ? self->frames : axis == across ? self->channels : 1;
        /* A dimension that varies is most likely the batch, and no place for channels. */
        bool is_free = wanted->rank < 0 || (wanted->shape[axis] < 0 && axis != across);
        agrees = agrees && (is_free || wanted->shape[axis] == size);
        self->tensor.shape[axis] = size;
    }
    self->frame_stride = across > time ? self->channels : 1;
    self->channel_stride = across > time ? 1 : self->frames;
    return agrees;
}

/* Tries the frames on each axis from the last, first with the channels kept and then mixed. A rank
 * that is not known counts as the least that holds the sound. */
static void choose_layout(destination *self, const ge_tensor *wanted) {
    self->tensor.rank = wanted->rank >= 0 ? wanted->rank : self->channels > 1 ? 2 : 1;
    for (int32_t time = self->tensor.rank - 1; time >= 0 && self->channels > 1; time--) {
        for (int32_t across = 0; across < self->tensor.rank; across++) {
            if (time != across && try_layout(self, wanted, time, across)) {
                return;
            }
        }
    }
    self->channels = 1;
    for (int32_t time = self->tensor.rank - 1; time >= 0; time--) {
        if (try_layout(self, wanted, time, -1)) {
            return;
        }
    }
    self->tensor.rank = 1;
    try_layout(self, &(ge_tensor){.rank = GE_UNKNOWN}, 0, -1);
}

static void store(const ge_tensor *tensor, int64_t index, double sample) {
    if (tensor->type == GE_FLOAT32) {
        ((float *)tensor->data)[index] = (float)sample;
    } else if (tensor->type == GE_FLOAT64) {
        ((double *)tensor->data)[index] = sample;
    } else if (tensor->type == GE_FLOAT16) {
        ((uint16_t *)tensor->data)[index] = ge_float16_from_double(sample);
    } else {
        ((int16_t *)tensor->data)[index] = (int16_t)fmax(-32768, fmin(32767, rint(sample * 32768)));
    }
}

static void append(destination *self, const double *samples, int64_t frames) {
    for (int64_t i = 0; i < frames && self->stored < self->frames; i++, self->stored++) {
        for (int64_t channel = 0; channel < self->channels; channel++) {
            store(&self->tensor, self->stored * self->frame_stride + channel * self->channel_stride,
                  samples[i * self->channels + channel]);
        }
    }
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

/* Resamples a block into the destination. NULL `samples` drains the resampler. */
static soxr_error_t resample(soxr_t resampler, const double *samples, size_t frames, double *buffer,
                             destination *self) {
    soxr_error_t failure = NULL;
    for (size_t made = 1; !failure && (samples ? frames > 0 : made > 0);) {
        size_t used = 0;
        failure = soxr_process(resampler, samples, frames, &used, buffer,
                               BLOCK_SAMPLES / (size_t)self->channels, &made);
        append(self, buffer, (int64_t)made);
        samples = samples ? samples + used * (size_t)self->channels : NULL;
        frames -= used;
    }
    return failure;
}

/* `resampler` may be NULL. */
static ge_status fill(ge_graph *graph, audio_decoder *decoder, soxr_t resampler,
                      destination *self) {
    double *block = ge_graph_allocate(graph, BLOCK_SAMPLES, 2 * sizeof *block);
    int64_t step = BLOCK_SAMPLES / decoder->info.channels;
    soxr_error_t failure = NULL;
    for (int64_t left = decoder->info.frames; left > 0 && !failure; left -= step) {
        int64_t frames = ge_min(left, step);
        if (!block || audio_decoder_read(decoder, graph, block, frames) != GE_OK) {
            return ge_graph_status(graph);
        }
        if (self->channels < decoder->info.channels) {
            downmix(block, frames, decoder->info.channels);
        }
        if (!resampler) {
            append(self, block, frames);
            continue;
        }
        failure = resample(resampler, block, (size_t)frames, block + BLOCK_SAMPLES, self);
        if (!failure && left == frames) {
            failure = resample(resampler, NULL, 0, block + BLOCK_SAMPLES, self);
        }
    }
    /* soxr finds its length in floating point, so at a tie it may be one short of ours. */
    while (!failure && self->stored < self->frames) {
        append(self, memset(block, 0, BLOCK_SAMPLES * sizeof *block), 1);
    }
    return failure ? ge_graph_fail(graph, GE_FAILED, "cannot resample: %s", failure) : GE_OK;
}

static ge_status fill_at_rate(ge_graph *graph, audio_decoder *decoder, int64_t rate,
                              destination *self) {
    if (rate == decoder->info.samplerate) {
        return fill(graph, decoder, NULL, self);
    }
    soxr_error_t failure = NULL;
    soxr_io_spec_t doubles = soxr_io_spec(SOXR_FLOAT64_I, SOXR_FLOAT64_I);
    soxr_quality_spec_t quality = soxr_quality_spec(SOXR_HQ, 0);
    soxr_t resampler = soxr_create(decoder->info.samplerate, (double)rate, (unsigned)self->channels,
                                   &failure, &doubles, &quality, NULL);
    ge_status status = resampler ? fill(graph, decoder, resampler, self)
                                 : ge_graph_fail(graph, GE_FAILED, "cannot resample: %s", failure);
    soxr_delete(resampler);
    return status;
}

ge_status audio_add_samples(ge_graph *graph, audio_decoder *decoder, const ge_port *port) {
    ge_type type = port->tensor.type ? port->tensor.type : GE_FLOAT32;
    if (!ge_type_is_float(type) && type != GE_INT16) {
        return ge_graph_fail(graph, GE_INVALID,
                             "sound can be read as floats or int16, but %s is wanted",
                             ge_type_name(type));
    }
    int64_t from = decoder->info.samplerate;
    int64_t to = port->sample_rate > 0 ? port->sample_rate : from;
    if (to > from * MAX_RATIO || from > to * MAX_RATIO) {
        return ge_graph_fail(graph, GE_LIMIT,
                             "resampling from %lld to %lld Hz is past the limit of %d times",
                             (long long)from, (long long)to, MAX_RATIO);
    }
    double frames = floor((double)decoder->info.frames * (double)to / (double)from + 0.5);
    destination self = {.tensor.type = type,
                        .frames = to == from ? decoder->info.frames : (int64_t)fmin(frames, 0x1p62),
                        .channels = decoder->info.channels};
    choose_layout(&self, &port->tensor);
    ge_value *constant = ge_graph_new_constant(graph, "sound", &self.tensor);
    if (constant && fill_at_rate(graph, decoder, to, &self) == GE_OK) {
        ge_graph_add_output(graph, constant, NULL);
    }
    return ge_graph_status(graph);
}
