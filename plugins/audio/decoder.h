/* A sound file in memory, opened by libsndfile at its true length. */
#ifndef AUDIO_DECODER_H
#define AUDIO_DECODER_H

#include <gengine/plugin.h>
#include <sndfile.h>

/* It must not move while it is open. */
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

#endif
