/* Reads .wav files, PCM and float, as samples from -1 to 1 in the shape that an input wants. */
#include "number.h"
#include "tensor.h"
#include "tensors.h"

#include <math.h>
#include <string.h>

enum { FORMAT_PCM = 1, FORMAT_FLOAT = 3, FORMAT_EXTENSIBLE = 0xfffe };

typedef struct sound {
    const unsigned char *samples;
    int64_t frames, channels;
    size_t sample_size;
    bool is_float;
} sound;

typedef enum arrangement { MIXED, CHANNELS_FIRST, CHANNELS_LAST } arrangement;

bool ge_wav_recognize(const ge_mapping *file) {
    const char *bytes = file->bytes;
    return file->size >= 12 && memcmp(bytes, "RIFF", 4) == 0 && memcmp(bytes + 8, "WAVE", 4) == 0;
}

static ge_status parse_format(ge_module *module, const unsigned char *chunk, size_t size,
                              sound *self) {
    if (size < 16) {
        return ge_module_fail(module, GE_INVALID, "the .wav file's format chunk is too short");
    }
    unsigned format = (unsigned)ge_little_endian(chunk, 2);
    if (format == FORMAT_EXTENSIBLE && size >= 26) {
        format = (unsigned)ge_little_endian(chunk + 24, 2);
    }
    unsigned bits = (unsigned)ge_little_endian(chunk + 14, 2);
    self->channels = (int64_t)ge_little_endian(chunk + 2, 2);
    self->sample_size = (bits + 7) / 8;
    self->is_float = format == FORMAT_FLOAT;
    if (self->is_float ? bits != 32 && bits != 64 : format != FORMAT_PCM || bits < 8 || bits > 32) {
        return ge_module_fail(module, GE_UNSUPPORTED,
                              "the .wav encoding %u with %u bits is not supported; save PCM of 8 "
                              "to 32 bits, or floats",
                              format, bits);
    }
    if (self->channels == 0 ||
        ge_little_endian(chunk + 12, 2) != self->channels * self->sample_size) {
        return ge_module_fail(module, GE_INVALID, "the .wav frame size does not fit its channels");
    }
    return GE_OK;
}

static ge_status parse(ge_module *module, const ge_mapping *file, sound *self) {
    const unsigned char *bytes = file->bytes;
    if (!ge_wav_recognize(file)) {
        return ge_module_fail(module, GE_INVALID, "this is no .wav file: it lacks the header");
    }
    for (size_t offset = 12; offset + 8 <= file->size;) {
        const unsigned char *chunk = bytes + offset;
        size_t size = (size_t)ge_little_endian(chunk + 4, 4);
        size_t left = file->size - offset - 8;
        bool is_data = memcmp(chunk, "data", 4) == 0;
        /* A program that writes to a pipe cannot know the length, and states a huge one. */
        if (size > left && !(is_data && size >= 0x7fff0000)) {
            return ge_module_fail(module, GE_INVALID, "the .wav file is truncated");
        }
        if (is_data && self->channels > 0) {
            self->samples = chunk + 8;
            self->frames = (int64_t)((size < left ? size : left) / self->sample_size);
            self->frames /= self->channels;
            return GE_OK;
        }
        if (is_data) {
            break;
        }
        if (memcmp(chunk, "fmt ", 4) == 0) {
            GE_TRY(parse_format(module, chunk + 8, size, self));
        }
        offset += 8 + size + size % 2;
    }
    return ge_module_fail(module, GE_INVALID, "the .wav file lacks a format and then data");
}

static double sample_at(const sound *self, int64_t frame, int64_t channel) {
    size_t size = self->sample_size;
    const unsigned char *at = self->samples + (frame * self->channels + channel) * size;
    if (self->is_float) {
        return ge_number_load(size == 4 ? GE_FLOAT32 : GE_FLOAT64, at).real;
    }
    uint32_t bits = (uint32_t)ge_little_endian(at, size) << (32 - 8 * size);
    /* Only 8-bit samples are unsigned. */
    return (int32_t)(size == 1 ? bits ^ 0x80000000U : bits) * 0x1p-31;
}

static void lay_out(const sound *self, int32_t time, ge_tensor *tensor) {
    for (int32_t axis = 0; axis < tensor->rank; axis++) {
        tensor->shape[axis] = axis == time ? self->frames : 1;
    }
}

/* Tries the frames on each axis from the last, with the channels on each other one of that
 * fixed size: one that varies is most likely the batch. A rank that is not known counts as the
 * least that holds the sound. */
static arrangement arrange(const sound *self, const ge_tensor *wanted, ge_tensor *tensor) {
    tensor->rank = wanted->rank >= 0 ? wanted->rank : self->channels > 1 ? 2 : 1;
    for (int32_t time = tensor->rank - 1; time >= 0 && self->channels > 1; time--) {
        for (int32_t across = 0; across < tensor->rank; across++) {
            lay_out(self, time, tensor);
            tensor->shape[across] = self->channels;
            if (time != across && (wanted->rank < 0 || wanted->shape[across] >= 0) &&
                ge_tensor_shapes_agree(tensor, wanted)) {
                return across < time ? CHANNELS_FIRST : CHANNELS_LAST;
            }
        }
    }
    for (int32_t time = tensor->rank - 1; time >= 0; time--) {
        lay_out(self, time, tensor);
        if (ge_tensor_shapes_agree(tensor, wanted)) {
            return MIXED;
        }
    }
    tensor->rank = 1;
    tensor->shape[0] = self->frames;
    return MIXED;
}

static void store(const ge_tensor *tensor, int64_t index, double sample) {
    if (tensor->type == GE_INT16) {
        ((int16_t *)tensor->data)[index] = (int16_t)fmax(-32768, fmin(32767, rint(sample * 32768)));
    } else {
        char *element = (char *)tensor->data + index * ge_type_size(tensor->type);
        ge_number_store((ge_number){.real = sample}, tensor->type, element);
    }
}

ge_constant *ge_wav_read(ge_module *module, const ge_mapping *file, const ge_tensor *wanted) {
    sound self = {0};
    if (parse(module, file, &self) != GE_OK) {
        return NULL;
    }
    ge_tensor tensor = {.type = wanted->type ? wanted->type : GE_FLOAT32};
    if (!ge_type_is_float(tensor.type) && tensor.type != GE_INT16) {
        ge_module_fail(module, GE_INVALID, "sound can be read as floats or int16, but %s is wanted",
                       ge_type_name(tensor.type));
        return NULL;
    }
    arrangement order = arrange(&self, wanted, &tensor);
    ge_constant *result = ge_constant_create(module, &tensor, false);
    for (int64_t frame = 0; result && frame < self.frames; frame++) {
        double sum = 0;
        for (int64_t channel = 0; channel < self.channels; channel++) {
            double sample = sample_at(&self, frame, channel);
            sum += sample;
            if (order == CHANNELS_FIRST) {
                store(&result->tensor, channel * self.frames + frame, sample);
            } else if (order == CHANNELS_LAST) {
                store(&result->tensor, frame * self.channels + channel, sample);
            }
        }
        if (order == MIXED) {
            store(&result->tensor, frame, sum / (double)self.channels);
        }
    }
    return result;
}
