/* Writes frames of sound as a WAV file of 16-bit samples, which is valid after each write. */
#include "audio.h"

#include <math.h>
#include <strings.h>

enum { BLOCK_SAMPLES = 8192, MAX_CHANNELS = 1024 };

typedef struct wav_header {
    char riff[4];
    uint32_t riff_size;
    char wave_and_format[8];
    uint32_t format_size;
    uint16_t encoding, channels;
    uint32_t sample_rate, bytes_a_second;
    uint16_t frame_size, bits;
    char data[4];
    uint32_t data_size;
} wav_header;
_Static_assert(sizeof(wav_header) == 44, "it lies in memory as in the file");

typedef struct wav_sink {
    int64_t rate;
    int64_t source_rate, source_channels, source_samples; /* 0 unless the source is sound */
    int64_t channels;                                     /* 0 until the header is written */
    bool has_warned;
    double samples[BLOCK_SAMPLES];
    int16_t encoded[BLOCK_SAMPLES];
} wav_sink;

/* Of two dimensions other than 1, the channels are the one that the source has, or the smaller. */
static bool find_layout(const wav_sink *self, const ge_tensor *frame, audio_layout *layout) {
    int64_t count = ge_tensor_count(frame);
    int64_t channels = self->channels ? self->channels : ge_max(self->source_channels, 1);
    *layout = (audio_layout){.tensor = *frame};
    if (channels > 1 && audio_layout_fit(layout, frame, count / channels, channels)) {
        return true;
    }
    channels = count;
    for (int32_t axis = 0; axis < frame->rank; axis++) {
        channels = frame->shape[axis] > 1 ? ge_min(channels, frame->shape[axis]) : channels;
    }
    channels = channels == count ? 1 : channels;
    const ge_tensor *shape = count > 1 ? frame : &(ge_tensor){.rank = GE_UNKNOWN};
    return channels <= MAX_CHANNELS && audio_layout_fit(layout, shape, count / channels, channels);
}

static ge_status fail_frame(ge_io *io, const ge_tensor *frame) {
    return ge_io_fail(io, GE_INVALID,
                      "a WAV takes floats or int16, as samples or as channels of samples, not %s",
                      ge_tensor_text(frame).text);
}

ge_status audio_open_sink(ge_io *io, const ge_port *port, const ge_source_info *source) {
    const char *suffix = strrchr(io->path, '.');
    if (suffix && strcasecmp(suffix, ".wav") != 0) {
        return ge_io_fail(io, GE_UNSUPPORTED, "sound is written as .wav, not as %s", suffix);
    }
    wav_sink *self = io->state = ge_io_allocate(io, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    self->source_rate = source->sample_rate;
    self->source_channels = source->channels;
    self->source_samples = source->samples;
    self->rate = port->sample_rate > 0 ? port->sample_rate : source->sample_rate;
    if (self->rate <= 0) {
        return ge_io_fail(io, GE_INVALID, "a WAV needs a sample rate; give one with --sample-rate");
    }
    audio_layout layout = {.frames = source->samples};
    if (!audio_takes_type(port->tensor.type) ||
        (ge_tensor_count(&port->tensor) > 0 && !find_layout(self, &port->tensor, &layout))) {
        return fail_frame(io, &port->tensor);
    }
    /* Scores are no sound, and only a file's name can ask for them as such. */
    if (!suffix && layout.frames != source->samples) {
        return GE_UNSUPPORTED;
    }
    /* A graph that gives more or fewer samples than it takes has changed their rate. */
    int64_t scaled = 0;
    if (port->sample_rate <= 0 && source->samples > 0 &&
        !__builtin_mul_overflow(self->rate, layout.frames, &scaled) &&
        scaled % source->samples == 0 && scaled / source->samples <= INT32_MAX) {
        self->rate = scaled / source->samples;
    }
    return GE_OK;
}

/* Lengths that a pipe cannot know, or that 32 bits cannot hold, are all ones. */
static ge_status write_header(ge_io *io, const wav_sink *self) {
    int64_t size =
        io->length < 0 ? UINT32_MAX : ge_max(io->length - (int64_t)sizeof(wav_header), 0);
    bool fits = size <= UINT32_MAX - (int64_t)sizeof(wav_header);
    wav_header header = {.riff = {'R', 'I', 'F', 'F'},
                         .riff_size = fits ? (uint32_t)size + sizeof header - 8 : UINT32_MAX,
                         .wave_and_format = {'W', 'A', 'V', 'E', 'f', 'm', 't', ' '},
                         .format_size = 16,
                         .encoding = 1,
                         .channels = (uint16_t)self->channels,
                         .sample_rate = (uint32_t)self->rate,
                         .bytes_a_second = (uint32_t)(2 * self->channels * self->rate),
                         .frame_size = (uint16_t)(2 * self->channels),
                         .bits = 16,
                         .data = {'d', 'a', 't', 'a'},
                         .data_size = fits ? (uint32_t)size : UINT32_MAX};
    return ge_io_write(io, &header, sizeof header);
}

static ge_status write_block(ge_io *io, wav_sink *self, int64_t count) {
    bool is_spoiled = false;
    for (int64_t i = 0; i < count; i++) {
        double sample = self->samples[i];
        is_spoiled = is_spoiled || !(fabs(sample) <= 1);
        self->encoded[i] = audio_to_int16(isnan(sample) ? 0 : sample);
    }
    if (is_spoiled && !self->has_warned) {
        self->has_warned = true;
        ge_registry_log(io->registry, GE_LOG_WARNING,
                        "%s: samples outside -1 to 1 are clipped, and a NaN is silence", io->path);
    }
    GE_TRY(ge_io_write(io, self->encoded, (size_t)count * sizeof *self->encoded));
    if (io->length >= 0) {
        ge_io_seek(io, 0);
        GE_TRY(write_header(io, self));
        ge_io_seek(io, io->length);
    }
    return GE_OK;
}

ge_status audio_write_frame(ge_io *io, const ge_tensor *frame, int64_t padding) {
    wav_sink *self = io->state;
    audio_layout layout = {.channels =
                               self->channels ? self->channels : ge_max(self->source_channels, 1)};
    if (frame && ge_tensor_count(frame) == 0) {
        return GE_OK;
    }
    if (frame && (!audio_takes_type(frame->type) || !find_layout(self, frame, &layout))) {
        return fail_frame(io, frame);
    }
    if (!self->channels) {
        self->channels = layout.channels;
        GE_TRY(write_header(io, self));
    } else if (layout.channels != self->channels) {
        return ge_io_fail(io, GE_INVALID, "the channels change from %" PRId64 " to %" PRId64,
                          self->channels, layout.channels);
    }
    double scale = self->source_rate > 0 ? (double)self->rate / (double)self->source_rate : 1;
    int64_t frames =
        layout.frames - (int64_t)fmin(rint((double)padding * scale), (double)layout.frames);
    for (int64_t at = 0, step = BLOCK_SAMPLES / self->channels; at < frames; at += step) {
        int64_t count = ge_min(step, frames - at);
        audio_layout_load(&layout, at, self->samples, count);
        GE_TRY(write_block(io, self, count * self->channels));
    }
    return GE_OK;
}
