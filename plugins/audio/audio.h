/* What the parts of the `audio` plugin share. Sound passes from an input through a decoder and a
 * converter into a tensor, whether that is a whole file's or one frame's. */
#ifndef GE_AUDIO_AUDIO_H
#define GE_AUDIO_AUDIO_H

#include <gengine/kit/shape.h>
#include <sndfile.h>
#include <soxr.h>

/* A dimension up to this size is more likely meant for channels than for time. */
enum { AUDIO_USUAL_CHANNELS = 8 };

/* One that is not known counts as float32. */
static inline bool audio_takes_type(ge_type type) {
    return !type || ge_type_is_float(type) || type == GE_INT16;
}

/* -- input.c -- */

/* How far ahead of the decoder a pipe can be looked at. */
enum { AUDIO_LOOKAHEAD = 65536 };

/* The bytes of a file in memory, a source's file or a source's pipe. It has a graph or an io, and
 * failures go to that. */
typedef struct audio_input {
    ge_graph *graph;
    ge_io *io;
    ge_status status; /* of the first failure */
    bool is_pipe;
    bool keeps_start;           /* a pipe's first bytes stay, to be parsed again */
    int64_t size;               /* INT64_MAX until a pipe has ended */
    const unsigned char *bytes; /* the whole file, or of a pipe those from `start` to `end` */
    int64_t start, end;         /* a source's file will next be read at `end` */
    int64_t capacity;
} audio_input;

audio_input audio_input_of_memory(ge_graph *graph, const void *bytes, size_t size);
audio_input audio_input_of_io(ge_io *io);
GE_PRINTF(3, 4)
ge_status audio_fail(audio_input *self, ge_status status, const char *format, ...);
/* Zeroed memory that the host frees, or NULL after recording the failure. */
void *audio_allocate(audio_input *self, size_t bytes);
/* Waits for `count` bytes at `offset`, and returns how many of those there are. */
int64_t audio_input_wait(audio_input *self, int64_t offset, int64_t count);
/* Copies up to `count` bytes that need no waiting for, and returns how many. */
int64_t audio_input_copy(audio_input *self, int64_t offset, void *to, int64_t count);

/* -- decoder.c -- */

/* An input as libsndfile sees it. It must not move while it is open. */
typedef struct audio_view {
    audio_input *input;
    sf_count_t base, position; /* the position counts from the base */
    sf_count_t claimed_size;   /* what libsndfile is told */
    bool hides_end;            /* seeking to it fails */
    sf_count_t patience;       /* the most bytes that a read waits for */
    sf_count_t missed;         /* where the first read that came short would have ended, or 0 */
    bool ran_dry;              /* a read gave nothing */
    bool is_opening;
    SNDFILE *file;
    SF_INFO info;
} audio_view;

/* Sound at its true length. It must not move while it is open. */
typedef struct audio_decoder {
    audio_input input;
    audio_view view;
    int64_t frames; /* in all; GE_UNKNOWN if a pipe does not tell */
    int64_t done;
    bool may_go_on; /* a pipe may have more than `frames`, which is found out on reaching them */
} audio_decoder;

/* `input` is set, and the rest zeroed. Close it even after a failure. */
ge_status audio_decoder_open(audio_decoder *self);
/* Reads the next `frames`, interleaved and from -1 to 1. `*got` is less only at the end. */
ge_status audio_decoder_read(audio_decoder *self, double *samples, int64_t frames, int64_t *got);
void audio_decoder_close(audio_decoder *self);

/* -- layout.c -- */

/* Sample `channel` of `frame` is element frame * frame_stride + channel * channel_stride. */
typedef struct audio_layout {
    ge_tensor tensor;
    int64_t frames, channels;
    int64_t frame_stride, channel_stride;
} audio_layout;

/* Gives `frames` and `channels` a shape that agrees with `wanted`, and returns whether it can. */
bool audio_layout_fit(audio_layout *self, const ge_tensor *wanted, int64_t frames,
                      int64_t channels);
/* Samples go from -1 to 1. */
void audio_layout_store(const audio_layout *self, int64_t frame, const double *samples,
                        int64_t frames);
void audio_layout_load(const audio_layout *self, int64_t frame, double *samples, int64_t frames);
/* Rounds and clips a sample from -1 to 1. */
int16_t audio_to_int16(double sample);

/* -- converter.c -- */

/* Mixes and resamples what a decoder gives. It must not move while it is open. */
typedef struct audio_converter {
    audio_decoder decoder;
    ge_type type;
    int64_t rate;
    soxr_t resampler;
    double *block;
    int64_t done;  /* frames that were given out */
    bool is_spent; /* the decoder has ended */
} audio_converter;

/* Close it even after a failure. */
ge_status audio_converter_open(audio_converter *self, audio_input input, const ge_port *port);
/* The frames that it gives in all, or GE_UNKNOWN. */
int64_t audio_converter_length(const audio_converter *self);
/* Fills the layout's tensor, which has the same channels each time. `*got` is less than its frames
 * only at the end. */
ge_status audio_converter_read(audio_converter *self, const audio_layout *layout, int64_t *got);
void audio_converter_close(audio_converter *self);

/* -- whole.c, source.c and sink.c: the callbacks of a tensor reader and a frame format -- */

ge_status audio_read_whole(ge_graph *graph, const void *bytes, size_t size, const ge_port *port);
ge_status audio_open_source(ge_io *io, const ge_port *port, ge_source_info *info);
ge_status audio_read_frame(ge_io *io, void *data, int64_t *padding, bool *ended);
void audio_close_source(ge_io *io);
ge_status audio_open_sink(ge_io *io, const ge_port *port, const ge_source_info *source);
ge_status audio_write_frame(ge_io *io, const ge_tensor *frame, int64_t padding);

#endif
