/* Where each sample of each channel lies in a tensor, and how it is stored there. */
#include "audio.h"

#include <gengine/kit/float16.h>
#include <math.h>

/* Sets the shape, with the frames on the axis `time` and the channels on `across`, which may be -1.
 * Returns whether that agrees with `wanted`. */
static bool try_axes(audio_layout *self, const ge_tensor *wanted, int32_t time, int32_t across) {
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

/* Tries the frames on each axis from the last. A rank that is not known counts as the least that
 * holds the sound. */
bool audio_layout_fit(audio_layout *self, const ge_tensor *wanted, int64_t frames,
                      int64_t channels) {
    self->frames = frames;
    self->channels = channels;
    self->tensor.rank = wanted->rank >= 0 ? wanted->rank : channels > 1 ? 2 : 1;
    for (int32_t time = self->tensor.rank - 1; time >= 0; time--) {
        if (channels == 1 && try_axes(self, wanted, time, -1)) {
            return true;
        }
        for (int32_t across = 0; channels > 1 && across < self->tensor.rank; across++) {
            if (time != across && try_axes(self, wanted, time, across)) {
                return true;
            }
        }
    }
    return false;
}

int16_t audio_to_int16(double sample) {
    double scaled = sample * 32768;
    return (int16_t)(scaled < 32767 ? lrint(scaled > -32768 ? scaled : -32768) : 32767);
}

static void store(const ge_tensor *tensor, int64_t index, double sample) {
    if (tensor->type == GE_FLOAT32) {
        ((float *)tensor->data)[index] = (float)sample;
    } else if (tensor->type == GE_FLOAT64) {
        ((double *)tensor->data)[index] = sample;
    } else if (tensor->type == GE_FLOAT16) {
        ((uint16_t *)tensor->data)[index] = ge_float16_from_double(sample);
    } else {
        ((int16_t *)tensor->data)[index] = audio_to_int16(sample);
    }
}

static double load(const ge_tensor *tensor, int64_t index) {
    return tensor->type == GE_FLOAT32   ? ((const float *)tensor->data)[index]
           : tensor->type == GE_FLOAT64 ? ((const double *)tensor->data)[index]
           : tensor->type == GE_FLOAT16
               ? ge_float16_to_float(((const uint16_t *)tensor->data)[index])
               : ((const int16_t *)tensor->data)[index] / 32768.0;
}

void audio_layout_store(const audio_layout *self, int64_t frame, const double *samples,
                        int64_t frames) {
    for (int64_t channel = 0; channel < self->channels; channel++) {
        for (int64_t i = 0; i < frames; i++) {
            store(&self->tensor, (frame + i) * self->frame_stride + channel * self->channel_stride,
                  samples[i * self->channels + channel]);
        }
    }
}

void audio_layout_load(const audio_layout *self, int64_t frame, double *samples, int64_t frames) {
    for (int64_t channel = 0; channel < self->channels; channel++) {
        for (int64_t i = 0; i < frames; i++) {
            samples[i * self->channels + channel] = load(
                &self->tensor, (frame + i) * self->frame_stride + channel * self->channel_stride);
        }
    }
}
