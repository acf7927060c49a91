/* Cuts sound into frames of as many samples as an input holds. */
#include "audio.h"

typedef struct sound_source {
    audio_converter converter;
    audio_layout layout;
} sound_source;

/* Keeps the channels if a dimension has their number. Otherwise their mean fills the frame, unless
 * the frame looks as if it were for some other number of channels. */
static bool choose_layout(audio_layout *layout, const ge_tensor *frame, int64_t channels) {
    int64_t count = ge_tensor_count(frame);
    if ((count % channels == 0 && audio_layout_fit(layout, frame, count / channels, channels)) ||
        audio_layout_fit(layout, frame, count, 1)) {
        return true;
    }
    for (int32_t axis = 0; axis < frame->rank; axis++) {
        if (frame->shape[axis] > 1 && frame->shape[axis] <= AUDIO_USUAL_CHANNELS) {
            return false;
        }
    }
    return audio_layout_fit(layout, &(ge_tensor){.rank = GE_UNKNOWN}, count, 1);
}

ge_status audio_open_source(ge_io *io, const ge_port *port, ge_source_info *info) {
    ge_tensor *frame = &info->frame;
    /* A first dimension that varies is the batch, if the others have room for the samples. */
    if (frame->rank > 1 && frame->shape[0] < 0 &&
        ge_count_axes(frame, 1, frame->rank) > AUDIO_USUAL_CHANNELS) {
        frame->shape[0] = 1;
    }
    /* The converter refuses the other types, which no shape would help. */
    if (ge_tensor_count(frame) <= 0 && audio_takes_type(frame->type)) {
        return ge_io_fail(io, GE_INVALID,
                          "%s does not say how many samples make a frame; fix its length with "
                          "--shape, as in --shape NAME=1x512",
                          ge_tensor_text(&port->tensor).text);
    }
    sound_source *self = io->state = ge_io_allocate(io, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    GE_TRY(audio_converter_open(&self->converter, audio_input_of_io(io), port));
    int channels = self->converter.decoder.view.info.channels;
    frame->type = self->layout.tensor.type = self->converter.type;
    if (!choose_layout(&self->layout, frame, channels)) {
        return ge_io_fail(io, GE_INVALID, "the sound has %d channel%s, which %s has no place for",
                          channels, channels == 1 ? "" : "s", ge_tensor_text(frame).text);
    }
    info->sample_rate = info->frame_rate[0] = self->converter.rate;
    info->samples = info->frame_rate[1] = self->layout.frames;
    info->channels = self->layout.channels;
    if (info->is_file) {
        info->frames = ge_ceil_div(audio_converter_length(&self->converter), info->samples);
    }
    return GE_OK;
}

ge_status audio_read_frame(ge_io *io, void *data, int64_t *padding, bool *ended) {
    static const double silence[1024]; /* libsndfile's most channels */
    sound_source *self = io->state;
    self->layout.tensor.data = data;
    int64_t got = 0;
    GE_TRY(audio_converter_read(&self->converter, &self->layout, &got));
    *ended = got == 0;
    *padding = self->layout.frames - got;
    for (int64_t frame = got; !*ended && frame < self->layout.frames; frame++) {
        audio_layout_store(&self->layout, frame, silence, 1);
    }
    return GE_OK;
}

void audio_close_source(ge_io *io) {
    if (io->state) {
        audio_converter_close(&((sound_source *)io->state)->converter);
    }
}
