/* Framing, with its paddings and its memory, and sound.Frames, which does nothing else. */
#include "framing.h"
#include "sound.h"

#include <gengine/kit/parallel.h>
#include <gengine/kit/shape.h>

int64_t sound_left_padding(const sound_framing *framing) {
    switch (framing->padding) {
    case SOUND_PAD_CAUSAL:
        return framing->span - framing->hop;
    case SOUND_PAD_ZEROS:
    case SOUND_PAD_REFLECT:
        return framing->span / 2;
    case SOUND_PAD_SYMMETRIC:
        return framing->span / 2 - framing->hop / 2;
    default:
        return 0;
    }
}

/* The samples between two frames. The memory holds as many from before the next frame, so that its
 * length can tell of samples that are yet to be skipped. */
static int64_t gap_of(const sound_framing *framing) {
    return ge_max(framing->hop - framing->span, 0);
}

static int64_t count_fitting(int64_t samples, int64_t span, int64_t hop) {
    return samples < span ? 0 : (samples - span) / hop + 1;
}

static int64_t count_whole_frames(const sound_framing *framing, int64_t samples) {
    int64_t span = framing->span, hop = framing->hop, left = sound_left_padding(framing);
    switch (framing->padding) {
    case SOUND_PAD_END:
        return ge_ceil_div(samples, hop);
    case SOUND_PAD_ZEROS:
    case SOUND_PAD_REFLECT:
        return samples ? count_fitting(samples + 2 * left, span, hop) - framing->drops_last : 0;
    case SOUND_PAD_SYMMETRIC:
        return (samples + hop / 2) / hop;
    default:
        return count_fitting(samples + left, span, hop);
    }
}

ge_status sound_refuse_memory(const ge_call *call) {
    return ge_call_fail(call,
                        "memory must start as a scalar, and then be this node's next_memory for "
                        "chunks like %s, but has the shape %s",
                        GE_SHAPE_TEXT(call->in[0]), GE_SHAPE_TEXT(call->in[1]));
}

static bool is_start(const ge_tensor *memory) {
    return !memory || memory->rank == 0 || ge_tensor_count(memory) == 0;
}

ge_status sound_measure_memory(const ge_call *call, int32_t batch_rank, int64_t *length) {
    const ge_tensor *memory = call->in[1];
    *length = is_start(memory) ? 0 : GE_UNKNOWN;
    if (!memory) {
        return call->out[1] ? ge_call_fail(call, "next_memory needs a memory, the second operand")
                            : GE_OK;
    }
    if (is_start(memory) || ge_tensor_count(memory) < 0) {
        return GE_OK;
    }
    bool fits = memory->rank == batch_rank + 1;
    for (int32_t axis = 0; fits && axis < batch_rank; axis++) {
        fits = call->in[0]->shape[axis] < 0 || call->in[0]->shape[axis] == memory->shape[axis];
    }
    *length = memory->shape[memory->rank - 1];
    return fits ? GE_OK : sound_refuse_memory(call);
}

ge_status sound_set_batch_shape(const ge_call *call, ge_tensor *output, int32_t batch_rank,
                                int32_t count, const int64_t *sizes) {
    if (output) {
        GE_TRY(ge_set_rank(call, output, batch_rank + count));
        memcpy(output->shape, call->in[0]->shape, batch_rank * sizeof *sizes);
        memcpy(output->shape + batch_rank, sizes, count * sizeof *sizes);
    }
    return GE_OK;
}

static ge_status count_stream_frames(const ge_call *call, const sound_framing *framing,
                                     int64_t samples, int64_t length, int64_t *frames,
                                     int64_t *next_length) {
    int64_t hop = framing->hop, left = sound_left_padding(framing);
    int64_t extra = 1 + framing->kept + gap_of(framing), held = length ? length - extra : left;
    /* The first frame reflects one sample from beyond its end. */
    int64_t needed = framing->span + (framing->padding == SOUND_PAD_REFLECT);
    bool is_causal = framing->padding == SOUND_PAD_CAUSAL;
    if (length > 0 && (held >= needed || held < (is_causal ? left : -gap_of(framing)))) {
        return sound_refuse_memory(call);
    }
    if (samples >= 0 && length >= 0) {
        *frames = count_fitting(held + samples, needed, hop);
        *next_length = extra + held + samples - *frames * hop;
    } else if (samples >= 0 && is_causal && samples % hop == 0) {
        *frames = samples / hop;
    }
    return GE_OK;
}

ge_status sound_infer_frames(const ge_call *call, const sound_framing *framing, int64_t width,
                             bool is_complex) {
    const ge_tensor *x = call->in[0];
    if (x->rank <= 0) {
        return x->rank ? GE_OK : ge_call_fail(call, "samples must have an axis of time");
    }
    int32_t batch_rank = x->rank - 1;
    int64_t samples = x->shape[batch_rank], frames = GE_UNKNOWN, length, next_length = GE_UNKNOWN;
    GE_TRY(sound_check_count(call, "the number of samples", ge_max(samples, 0), 0, INT64_MAX / 4));
    GE_TRY(sound_measure_memory(call, batch_rank, &length));
    if (call->in[1]) {
        GE_TRY(count_stream_frames(call, framing, samples, length, &frames, &next_length));
    } else if (samples >= 0) {
        frames = count_whole_frames(framing, samples);
    }
    GE_TRY(sound_set_batch_shape(call, call->out[1], batch_rank, 1, &next_length));
    return sound_set_batch_shape(call, call->out[0], batch_rank, 2 + is_complex,
                                 (const int64_t[]){frames, width, 2});
}

sound_signal sound_open_signal(const ge_call *call, const sound_framing *framing) {
    const ge_tensor *x = call->in[0], *memory = call->in[1], *next = call->out[1];
    int32_t axis = x->rank - 1;
    return (sound_signal){.framing = framing,
                          .rows = ge_count_axes(x, 0, axis),
                          .frames = call->out[0]->shape[axis],
                          .samples = x->data,
                          .memory = is_start(memory) ? NULL : memory->data,
                          .next_memory = next ? next->data : NULL,
                          .length = x->shape[axis],
                          .memory_length = is_start(memory) ? 0 : memory->shape[axis],
                          .next_length = next ? next->shape[axis] : 0};
}

/* The samples of a row: those of the memory and then the new ones, with padding around them. */
typedef struct sequence {
    const float *held, *samples;
    int64_t held_count, count; /* `count` is of both */
    int64_t origin;            /* where the first frame starts */
    bool is_fresh;             /* whether it starts with the recording */
} sequence;

static sequence open_row(const sound_signal *signal, int64_t row) {
    const sound_framing *framing = signal->framing;
    int64_t left = sound_left_padding(framing), gap = gap_of(framing);
    sequence self = {.samples = signal->length ? signal->samples + row * signal->length : NULL,
                     .is_fresh = true};
    if (signal->memory) {
        const float *memory = signal->memory + row * signal->memory_length;
        int64_t held = signal->memory_length - 1 - framing->kept;
        self.is_fresh = memory[0] != 0 && held >= gap + left;
        /* Padding is made anew, since what it mirrors may have come only now. */
        self.held_count = self.is_fresh ? held - gap - left : held;
        self.held = memory + signal->memory_length - self.held_count;
    }
    self.count = self.held_count + signal->length;
    self.origin = self.is_fresh ? -left : gap;
    return self;
}

static float padding_at(const sequence *row, sound_padding padding, int64_t index) {
    if (padding < SOUND_PAD_REFLECT || row->count == 0) {
        return 0;
    }
    int64_t repeats_edge = padding == SOUND_PAD_SYMMETRIC;
    int64_t period = ge_max(2 * (row->count - 1 + repeats_edge), 1);
    index = index < 0 ? -index - repeats_edge : index;
    index = index < period ? index : index % period;
    index = index < row->count ? index : period - repeats_edge - index;
    return index < row->held_count ? row->held[index] : row->samples[index - row->held_count];
}

static void copy_samples(const sequence *row, sound_padding padding, int64_t first, int64_t count,
                         float *to) {
    for (int64_t i = first, end = first + count, length; i < end; i += length, to += length) {
        if (i < 0 || i >= row->count) {
            length = (i < 0 ? ge_min(end, 0) : end) - i;
            for (int64_t k = 0; k < length; k++) {
                to[k] = padding_at(row, padding, i + k);
            }
        } else if (i < row->held_count) {
            length = ge_min(end, row->held_count) - i;
            memcpy(to, row->held + i, length * sizeof *to);
        } else {
            length = ge_min(end, row->count) - i;
            memcpy(to, row->samples + (i - row->held_count), length * sizeof *to);
        }
    }
}

void sound_find_frames(const sound_signal *signal, int64_t first, int64_t count, float *staged,
                       const float **rows) {
    const sound_framing *framing = signal->framing;
    int64_t row_index = first / signal->frames, frame = first % signal->frames;
    sequence row = open_row(signal, row_index);
    for (int64_t lane = 0; lane < count; lane++, frame++) {
        if (frame == signal->frames) {
            row = open_row(signal, ++row_index);
            frame = 0;
        }
        int64_t start = row.origin + frame * framing->hop;
        if (start >= row.held_count && start + framing->span <= row.count) {
            rows[lane] = row.samples + (start - row.held_count);
        } else {
            copy_samples(&row, framing->padding, start, framing->span, staged);
            rows[lane] = staged;
            staged += framing->span;
        }
    }
    for (int64_t lane = count; lane < SOUND_MOST_LANES; lane++) {
        rows[lane] = rows[count - 1];
    }
}

void sound_write_memory(const ge_call *call, const sound_signal *signal) {
    const sound_framing *framing = signal->framing;
    int64_t count = signal->next_length - 1 - framing->kept;
    GE_FOR_ROWS(call, i, signal->next_memory ? signal->rows : 0, signal->next_length) {
        sequence row = open_row(signal, i);
        float *next = signal->next_memory + i * signal->next_length;
        next[0] = row.is_fresh && signal->frames == 0 ? 1 : 0;
        copy_samples(&row, framing->padding, row.count - count, count, next + 1 + framing->kept);
    }
}

/* ---- sound.Frames ---- */

static ge_status infer(ge_call *call) {
    sound_settings settings;
    GE_TRY(sound_read_settings(call, SOUND_FRAMES, &settings));
    return sound_infer_frames(call, &settings.framing, settings.frame_length, false);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    sound_settings settings;
    GE_TRY(sound_read_settings(call, SOUND_FRAMES, &settings));
    setup->cost_ns = 50 + 0.1 * (double)ge_tensor_count(call->out[0]);
    return ge_call_keep(call, &settings.framing, sizeof settings.framing);
}

static void copy_frames(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    const sound_signal *signal = context;
    const sound_framing *framing = signal->framing;
    for (int64_t i = first; i < end; i++) {
        sequence row = open_row(signal, i / signal->frames);
        copy_samples(&row, framing->padding, row.origin + i % signal->frames * framing->hop,
                     framing->span, (float *)call->out[0]->data + i * framing->span);
    }
}

static ge_status run(ge_call *call) {
    sound_signal signal = sound_open_signal(call, call->prepared);
    ge_parallel_items(call, signal.rows * signal.frames, 10 + 0.1 * (double)signal.framing->span,
                      false, copy_frames, &signal);
    sound_write_memory(call, &signal);
    return GE_OK;
}

const ge_op sound_frames_op = {.name = "sound.Frames",
                               .inputs = SOUND_INPUTS,
                               .outputs = "frames:float32" SOUND_NEXT_MEMORY,
                               .attributes =
                                   "frame_length:int hop:int padding:" SOUND_PADDINGS "=none",
                               .summary = "Cuts [..., samples] into [..., frames, frame_length].",
                               .infer = infer,
                               .kernel = {.prepare = prepare, .run = run}};
