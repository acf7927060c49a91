/* What the parts of the `audio` plugin share. */
#ifndef GE_AUDIO_AUDIO_H
#define GE_AUDIO_AUDIO_H

#include <gengine/kit/base.h>
#include <sndfile.h>

/* A sound file in memory, opened by libsndfile at its true length. It must not move while it is
 * open. */
typedef struct audio_decoder {
    const unsigned char *bytes;
    sf_count_t size, position;
    sf_count_t claimed_size; /* what libsndfile is told */
    bool hides_end;          /* seeking to it fails */
    SNDFILE *file;
    SF_INFO info;
} audio_decoder;

/* Failures go to `graph`. Close it even after one. */
ge_status audio_decoder_open(audio_decoder *self, ge_graph *graph, const void *bytes, size_t size);
/* Reads the next `frames` of info.frames, interleaved and from -1 to 1. */
ge_status audio_decoder_read(audio_decoder *self, ge_graph *graph, double *samples, int64_t frames);
/* After the last frame: fails if the file goes on with sound that libsndfile does not reach. */
ge_status audio_decoder_finish(const audio_decoder *self, ge_graph *graph);
void audio_decoder_close(audio_decoder *self);

/* Makes all of the sound the graph's output, in the port's type, layout and sample rate. */
ge_status audio_add_samples(ge_graph *graph, audio_decoder *decoder, const ge_port *port);

#endif
