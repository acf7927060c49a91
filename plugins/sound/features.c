/* sound.STFT, Spectrogram, LogMel and MFCC: one chain of steps, which each leaves at its stage. A
 * vector's worth of frames goes through all of them while it is in the cache. */
#include "filters.h"
#include "framing.h"
#include "sound.h"

#include <float.h>
#include <gengine/kit/match.h>
#include <gengine/kit/parallel.h>
#include <gengine/kit/shape.h>
#include <math.h>

typedef struct chain {
    const sound_kernels *kernels;
    sound_settings settings;
    sound_transform transform;
    const float *window;
    const sound_filter *mel_filters, *cepstral_filters;
    sound_logarithm logarithm;
    float range;    /* top_db in the logarithm's unit, or 0 */
    int64_t width;  /* the floats of a frame's result */
    int64_t levels; /* the bands, and the energy */
} chain;

/* With a clamp, the frames' levels wait for the peak to be known. */
typedef struct job {
    sound_signal signal;
    float *floors; /* for each frame: first its peak, and then the least that it may have */
    float *levels;
} job;

/* The parts of a task's scratch memory. */
typedef struct task_memory {
    char *work, *levels;
    float *staged;
} task_memory;

static task_memory divide_scratch(const chain *self, char *scratch) {
    size_t level_bytes = (self->levels + 1) * SOUND_VECTOR_BYTES;
    char *levels = scratch + ge_max(self->transform.work_bytes, level_bytes);
    return (task_memory){scratch, levels, (float *)(levels + level_bytes)};
}

static void write_frames(const chain *self, const void *vectors, float *to, int64_t width,
                         int64_t first, int64_t count) {
    float *rows[SOUND_MOST_LANES];
    sound_point_rows(rows, to, width, first, count);
    self->kernels->scatter(vectors, width, rows);
}

/* Returns the vectors of the last stage, or the levels if the cepstra are still to come. */
static const void *analyse(const chain *self, const float *const *frames, task_memory memory) {
    const sound_kernels *kernels = self->kernels;
    const sound_settings *settings = &self->settings;
    sound_conditioning conditioning = settings->conditioning;
    bool conditions = conditioning.removes_dc || conditioning.preemphasis || settings->has_energy;
    int64_t span = settings->framing.span;
    char *energy =
        memory.levels + (self->levels - settings->has_energy) * kernels->lanes * sizeof(float);
    kernels->load(&self->transform, frames, span, conditions ? NULL : self->window, memory.work);
    if (conditions) {
        kernels->condition(&self->transform, conditioning, span, self->window, memory.work, energy);
        kernels->scale(energy, 1, NULL, (float)(settings->gain * settings->gain));
    }
    kernels->transform(&self->transform, memory.work);
    if (settings->stage >= SOUND_MAGNITUDES) {
        kernels->magnitudes(memory.work, settings->fft_length / 2 + 1, settings->power == 2);
    }
    if (settings->stage < SOUND_BANDS) {
        return memory.work;
    }
    kernels->filter(self->mel_filters, settings->bands, memory.work, memory.levels);
    if (settings->log != SOUND_LOG_NONE) {
        kernels->logarithm(memory.levels, self->levels, self->logarithm);
    }
    return memory.levels;
}

static void finish(const ge_call *call, const void *vectors, task_memory memory, int64_t first,
                   int64_t count) {
    const chain *self = call->state;
    if (self->cepstral_filters) {
        self->kernels->filter(self->cepstral_filters, self->width, vectors, memory.work);
        vectors = memory.work;
    }
    write_frames(self, vectors, call->out[0]->data, self->width, first, count);
}

static void analyse_blocks(const ge_call *call, const void *context, int64_t first_block,
                           int64_t end, void *scratch) {
    const chain *self = call->state;
    const job *work = context;
    task_memory memory = divide_scratch(self, scratch);
    int64_t lanes = self->kernels->lanes, total = work->signal.rows * work->signal.frames;
    for (int64_t first = first_block * lanes; first < end * lanes; first += lanes) {
        int64_t count = ge_min(lanes, total - first);
        const float *frames[SOUND_MOST_LANES];
        sound_find_frames(&work->signal, first, count, memory.staged, frames);
        const void *vectors = analyse(self, frames, memory);
        if (self->range > 0) {
            self->kernels->find_peaks(vectors, self->settings.bands, work->floors + first);
            write_frames(self, vectors, work->levels, self->levels, first, count);
        } else {
            finish(call, vectors, memory, first, count);
        }
    }
}

static void clamp_blocks(const ge_call *call, const void *context, int64_t first_block, int64_t end,
                         void *scratch) {
    const chain *self = call->state;
    const job *work = context;
    task_memory memory = divide_scratch(self, scratch);
    int64_t lanes = self->kernels->lanes, total = work->signal.rows * work->signal.frames;
    for (int64_t first = first_block * lanes; first < end * lanes; first += lanes) {
        int64_t count = ge_min(lanes, total - first);
        float *rows[SOUND_MOST_LANES], floors[SOUND_MOST_LANES];
        sound_point_rows(rows, work->levels, self->levels, first, count);
        for (int64_t lane = 0; lane < lanes; lane++) {
            floors[lane] = work->floors[first + ge_min(lane, count - 1)];
        }
        self->kernels->gather((const float *const *)rows, self->levels, memory.levels);
        self->kernels->clamp(memory.levels, self->settings.bands, floors);
        finish(call, memory.levels, memory, first, count);
    }
}

/* A recording is clamped below its peak, and a stream below its peak so far. */
static void find_floors(const ge_call *call, const job *work, int64_t row) {
    const chain *self = call->state;
    const float *kept = sound_kept(&work->signal, row);
    float *next = sound_next_kept(&work->signal, row);
    float *floors = work->floors + row * work->signal.frames, peak = kept ? *kept : -FLT_MAX;
    for (int64_t i = 0; i < work->signal.frames; i++) {
        peak = floors[i] > peak && floors[i] < INFINITY ? floors[i] : peak;
        floors[i] = peak - self->range;
    }
    for (int64_t i = 0; !call->in[1] && i < work->signal.frames; i++) {
        floors[i] = peak - self->range;
    }
    if (next) {
        *next = peak;
    }
}

static double finish_ns(const chain *self) {
    return 20 + (double)self->levels * (self->cepstral_filters ? 0.4 * (double)self->width : 3);
}

static ge_status run(ge_call *call) {
    const chain *self = call->state;
    job work = {sound_open_signal(call, &self->settings.framing), call->scratch,
                call->out[0]->data};
    int64_t total = work.signal.rows * work.signal.frames;
    int64_t blocks = ge_ceil_div(total, self->kernels->lanes);
    if (self->range > 0 && self->cepstral_filters) {
        work.levels = work.floors + total + SOUND_MOST_LANES;
    }
    ge_parallel_items(call, blocks, self->transform.cost_ns + finish_ns(self), true, analyse_blocks,
                      &work);
    if (self->range > 0) {
        GE_FOR_ROWS(call, row, work.signal.rows, work.signal.frames) {
            find_floors(call, &work, row);
        }
        ge_parallel_items(call, blocks, finish_ns(self), true, clamp_blocks, &work);
    }
    sound_write_memory(call, &work.signal);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const chain *self = call->state;
    sound_signal signal = sound_open_signal(call, &self->settings.framing);
    int64_t total = ge_multiply_dimensions(signal.rows, signal.frames);
    if (self->range > 0) {
        int64_t each = 1 + (self->cepstral_filters ? self->levels : 0);
        int64_t floats = ge_min(ge_multiply_dimensions(total, each), INT64_MAX / 8);
        setup->scratch_bytes = (floats + SOUND_MOST_LANES) * sizeof(float);
    }
    setup->task_scratch_bytes =
        self->transform.work_bytes +
        (2 * (self->levels + 1) + self->settings.framing.span) * SOUND_VECTOR_BYTES;
    setup->cost_ns = 100 + (double)ge_ceil_div(total, self->kernels->lanes) *
                               (self->transform.cost_ns + finish_ns(self));
    return GE_OK;
}

static ge_status read_settings(const ge_call *call, sound_settings *settings, int64_t *width) {
    sound_stage stage = ge_node_is(call->node, "sound.MFCC")          ? SOUND_CEPSTRA
                        : ge_node_is(call->node, "sound.LogMel")      ? SOUND_BANDS
                        : ge_node_is(call->node, "sound.Spectrogram") ? SOUND_MAGNITUDES
                                                                      : SOUND_SPECTRA;
    GE_TRY(sound_read_settings(call, stage, settings));
    settings->framing.kept = stage >= SOUND_BANDS && settings->top_db > 0;
    *width = stage == SOUND_CEPSTRA ? settings->coefficients
             : stage == SOUND_BANDS ? settings->bands
                                    : settings->fft_length / 2 + 1;
    return GE_OK;
}

static void choose_logarithm(chain *self) {
    const sound_settings *settings = &self->settings;
    /* Whisper's is (log10(x) + 4) / 4. */
    static const double factors[] = {1, M_LOG10E, 10 * M_LOG10E, M_LOG10E / 4, 1};
    double factor = factors[settings->log];
    self->logarithm = (sound_logarithm){(float)settings->floor, (float)settings->offset,
                                        (float)factor, settings->log == SOUND_LOG_WHISPER ? 1 : 0};
    /* Above 0 whenever top_db is, since the memory then has room for the peak. */
    double range = fmax(settings->top_db / 10 * M_LN10 * factor, FLT_MIN);
    self->range = settings->framing.kept ? (float)range : 0;
}

static ge_status create(ge_call *call) {
    chain *self = ge_call_allocate(call, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    sound_settings *settings = &self->settings;
    self->kernels = call->state;
    call->state = self;
    GE_TRY(read_settings(call, settings, &self->width));
    self->width *= settings->stage == SOUND_SPECTRA ? 2 : 1;
    GE_TRY(sound_plan_transform(call, self->kernels, SOUND_REAL, settings->fft_length,
                                &self->transform));
    self->window = sound_make_window(call, settings, settings->gain);
    if (settings->stage >= SOUND_BANDS) {
        self->levels = settings->bands + settings->has_energy;
        self->mel_filters = sound_make_mel_filters(call, settings);
        GE_TRY(self->mel_filters ? GE_OK : GE_NO_MEMORY);
        choose_logarithm(self);
    }
    if (settings->stage == SOUND_CEPSTRA) {
        self->cepstral_filters = sound_make_cepstral_filters(call, settings);
        GE_TRY(self->cepstral_filters ? GE_OK : GE_NO_MEMORY);
    }
    return self->window ? GE_OK : GE_NO_MEMORY;
}

static ge_status infer(ge_call *call) {
    sound_settings settings;
    int64_t width;
    GE_TRY(read_settings(call, &settings, &width));
    return sound_infer_frames(call, &settings.framing, width, settings.stage == SOUND_SPECTRA);
}

#define FEATURES_OP(NAME, OUTPUT, ATTRIBUTES, SUMMARY)                                             \
    {                                                                                              \
        .name = (NAME), .inputs = SOUND_INPUTS, .outputs = OUTPUT ":float32" SOUND_NEXT_MEMORY,    \
        .attributes = (ATTRIBUTES), .summary = (SUMMARY), .infer = infer,                          \
        .kernel = {.create = create, .prepare = prepare, .run = run},                              \
    }

const ge_op sound_stft_op =
    FEATURES_OP("sound.STFT", "spectra", SOUND_STFT_ATTRIBUTES,
                "The short-time Fourier transform of [..., samples], as [..., frames, bins, 2].");
const ge_op sound_spectrogram_op =
    FEATURES_OP("sound.Spectrogram", "magnitudes", SOUND_SPECTROGRAM_ATTRIBUTES,
                "The magnitude or power of each frame's spectrum, as [..., frames, bins].");
const ge_op sound_log_mel_op =
    FEATURES_OP("sound.LogMel", "features", SOUND_MEL_ATTRIBUTES,
                "The logarithm of each frame's mel bands, as [..., frames, bands].");
const ge_op sound_mfcc_op =
    FEATURES_OP("sound.MFCC", "features", SOUND_MFCC_ATTRIBUTES,
                "Mel-frequency cepstral coefficients, as [..., frames, coefficients].");
