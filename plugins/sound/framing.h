/* Cuts recordings, or the chunks of a stream, into frames.
 *
 * An op's first operand is the samples, and its second a stream's memory, whose next value is its
 * second output. A memory that is a scalar or empty starts a stream. Any other has a row for each
 * row of samples: 1 until the first frame and 0 after it, the op's own `kept` floats, and the
 * samples and padding that later frames need. So shapes alone tell how many frames a chunk ends. */
#ifndef SOUND_FRAMING_H
#define SOUND_FRAMING_H

#include "settings.h"

#define SOUND_INPUTS "samples:float32 memory?:float32"
#define SOUND_NEXT_MEMORY " next_memory?:float32"

/* The samples before the recording at which its first frame starts. It may be negative. */
int64_t sound_left_padding(const sound_framing *framing);

/* For shape rules: checks the memory against the first `batch_rank` axes of the first operand, and
 * gives the length of its rows, which is 0 at the start and may be unknown. */
ge_status sound_measure_memory(const ge_call *call, int32_t batch_rank, int64_t *length);
/* Fails for a memory that the node cannot have written. */
ge_status sound_refuse_memory(const ge_call *call);
/* Gives an output, which may be absent, the same first axes and then `count` others. */
ge_status sound_set_batch_shape(const ge_call *call, ge_tensor *output, int32_t batch_rank,
                                int32_t count, const int64_t *sizes);
/* The shape rule of an op that gives `width` numbers for each frame. */
ge_status sound_infer_frames(const ge_call *call, const sound_framing *framing, int64_t width,
                             bool is_complex);

/* The samples and the memory of one run. */
typedef struct sound_signal {
    const sound_framing *framing;
    int64_t rows, frames;          /* `frames` of each row */
    const float *samples, *memory; /* `memory` is NULL at the start */
    float *next_memory;            /* may be NULL */
    int64_t length, memory_length, next_length;
} sound_signal;

/* In prepare only its counts are valid. */
sound_signal sound_open_signal(const ge_call *call, const sound_framing *framing);
/* Points each lane at one of `count` frames, which are numbered through all rows. Those that are
 * not in one piece are copied to `staged`, which has room for a span for each. */
void sound_find_frames(const sound_signal *signal, int64_t first, int64_t count, float *staged,
                       const float **rows);
/* Writes all of the next memory but the op's own floats. */
void sound_write_memory(const ge_call *call, const sound_signal *signal);

/* Those floats of a row, or NULL. */
static inline const float *sound_kept(const sound_signal *signal, int64_t row) {
    return signal->memory ? signal->memory + row * signal->memory_length + 1 : NULL;
}
static inline float *sound_next_kept(const sound_signal *signal, int64_t row) {
    return signal->next_memory ? signal->next_memory + row * signal->next_length + 1 : NULL;
}

#endif
