/* sound.OverlapAdd and sound.InverseSTFT, which put frames together again.
 *
 * A row of a stream's memory has the unfinished sums, then those of the squared windows if they are
 * needed, and then a 0 more than there are samples of padding left to drop. */
#include "filters.h"
#include "framing.h"
#include "sound.h"

#include <float.h>
#include <gengine/kit/match.h>
#include <gengine/kit/parallel.h>
#include <gengine/kit/shape.h>

enum { PIECE = 2048 }; /* the samples that a task sums at a time */

typedef struct synthesis {
    sound_settings settings;
    bool is_spectral;
    bool is_normalized;
    bool has_envelope; /* whether each sample is divided by the squared windows that it is under */
    int32_t batch_rank;
    int64_t overlap, trimmed; /* `trimmed` is at each end */
    int64_t sums;             /* the floats of a memory's row before the zeros */
} synthesis;

typedef struct synthesis_plan {
    synthesis form;
    int64_t rows, frames, length, dropped, memory_length, next_length;
} synthesis_plan;

typedef struct inverse {
    const sound_kernels *kernels;
    sound_transform transform;
    const float *window, *squares;
} inverse;

static ge_status read_frames_form(const ge_call *call, synthesis *form) {
    const ge_tensor *x = call->in[0];
    sound_framing *framing = &form->settings.framing;
    framing->hop = ge_node_int(call->node, "hop");
    framing->span = ge_dimension(x, x->rank - 1);
    if (framing->span == 0 || (x->rank >= 0 && x->rank < 2)) {
        return ge_call_fail(call, "frames must be [..., frames, frame_length], not %s",
                            GE_SHAPE_TEXT(x));
    }
    form->batch_rank = x->rank - 2;
    return sound_check_count(call, "hop", framing->hop, 1, INT32_MAX);
}

static ge_status read_spectral_form(const ge_call *call, synthesis *form) {
    const ge_tensor *x = call->in[0];
    const sound_settings *settings = &form->settings;
    GE_TRY(sound_read_settings(call, SOUND_SPECTRA, &form->settings));
    sound_padding padding = settings->framing.padding;
    int64_t bins = settings->fft_length / 2 + 1, parts = 2;
    if (x->rank >= 0 && (x->rank < 3 || !ge_unify_dimension(&bins, x->shape[x->rank - 2]) ||
                         !ge_unify_dimension(&parts, x->shape[x->rank - 1]))) {
        return ge_call_fail(call,
                            "spectra must be [..., frames, %" PRId64 ", 2] for fft_length %" PRId64
                            ", not %s",
                            bins, settings->fft_length, GE_SHAPE_TEXT(x));
    }
    if (padding == SOUND_PAD_SYMMETRIC) {
        return ge_call_fail(call, "padding cannot be symmetric");
    }
    form->batch_rank = x->rank - 3;
    form->is_normalized = ge_node_int(call->node, "normalize");
    form->has_envelope =
        form->is_normalized && sound_follows_librosa(settings) && padding != SOUND_PAD_CAUSAL;
    form->trimmed = padding == SOUND_PAD_CAUSAL ? 0 : sound_left_padding(&settings->framing);
    return GE_OK;
}

static ge_status read_form(const ge_call *call, synthesis *form) {
    *form = (synthesis){.is_spectral = ge_node_is(call->node, "sound.InverseSTFT")};
    GE_TRY(form->is_spectral ? read_spectral_form(call, form) : read_frames_form(call, form));
    const sound_framing *framing = &form->settings.framing;
    form->overlap = ge_max(framing->span, framing->hop) - framing->hop;
    form->sums = form->overlap * (1 + form->has_envelope);
    return GE_OK;
}

static int64_t count_dropped(const synthesis *form, int64_t memory_length) {
    return memory_length ? memory_length - form->sums - 1 : form->trimmed;
}

static ge_status infer(ge_call *call) {
    synthesis form;
    GE_TRY(read_form(call, &form));
    if (call->in[0]->rank < 0) {
        return GE_OK;
    }
    const sound_framing *framing = &form.settings.framing;
    int64_t frames = call->in[0]->shape[form.batch_rank], span = framing->span, held;
    int64_t finished = ge_multiply_dimensions(frames, framing->hop);
    GE_TRY(sound_check_count(call, "the number of samples", ge_max(ge_max(finished, span), 0), 0,
                             INT64_MAX / 4));
    GE_TRY(sound_measure_memory(call, form.batch_rank, &held));
    int64_t dropped = form.trimmed == 0 && (held < 0 || span < 0) ? 0 : count_dropped(&form, held);
    if (held > 0 && (dropped < 0 || dropped > form.trimmed)) {
        return sound_refuse_memory(call);
    }
    int64_t length = GE_UNKNOWN, next_length = GE_UNKNOWN;
    if (finished >= 0 && (call->in[1] || framing->padding == SOUND_PAD_CAUSAL)) {
        if (held >= 0 || form.trimmed == 0) {
            length = ge_max(finished - dropped, 0);
            next_length = span < 0 ? GE_UNKNOWN : form.sums + 1 + ge_max(dropped - finished, 0);
        }
    } else if (finished >= 0 && span >= 0) {
        length = frames ? finished - framing->hop + span - 2 * form.trimmed : 0;
    }
    GE_TRY(sound_set_batch_shape(call, call->out[1], form.batch_rank, 1, &next_length));
    return sound_set_batch_shape(call, call->out[0], form.batch_rank, 1, &length);
}

static void invert_blocks(const ge_call *call, const void *context, int64_t first_block,
                          int64_t end, void *scratch) {
    (void)context;
    const inverse *self = call->state;
    const synthesis_plan *plan = call->prepared;
    const sound_kernels *kernels = self->kernels;
    int64_t lanes = kernels->lanes, span = plan->form.settings.framing.span;
    int64_t floats = self->transform.slot_count;
    for (int64_t first = first_block * lanes; first < end * lanes; first += lanes) {
        int64_t count = ge_min(lanes, plan->rows * plan->frames - first);
        float *rows[SOUND_MOST_LANES];
        sound_point_rows(rows, call->in[0]->data, floats, first, count);
        kernels->load(&self->transform, (const float *const *)rows, floats, NULL, scratch);
        kernels->transform(&self->transform, scratch);
        kernels->scale(scratch, span, self->window, 0);
        sound_point_rows(rows, call->scratch, span, first, count);
        kernels->scatter(scratch, span, rows);
    }
}

/* Sums `count` samples from `first` on: what is `held`, and then frames that lie `stride` apart,
 * in their order, so that a stream's sums round as a recording's do. */
static void sum_frames(const ge_call *call, const float *held, const float *frames, int64_t stride,
                       int64_t first, int64_t count, float *to) {
    const synthesis_plan *plan = call->prepared;
    int64_t span = plan->form.settings.framing.span, hop = plan->form.settings.framing.hop;
    int64_t end = first + count, work = 0;
    memset(to, 0, count * sizeof *to);
    if (held && first < plan->form.overlap) {
        memcpy(to, held + first, (ge_min(end, plan->form.overlap) - first) * sizeof *to);
    }
    for (int64_t frame = first < span ? 0 : (first - span) / hop + 1;
         frame < plan->frames && frame * hop < end && !ge_poll(call, &work, count); frame++) {
        int64_t from = ge_max(first, frame * hop);
        ((const inverse *)call->state)
            ->kernels->accumulate(to + (from - first), frames + frame * stride + from - frame * hop,
                                  ge_min(end, frame * hop + span) - from);
    }
}

/* Sums a piece of a row's samples or, after the last of those, of its next memory. */
static void sum_piece(const ge_call *call, int64_t row, int64_t piece) {
    const inverse *self = call->state;
    const synthesis_plan *plan = call->prepared;
    const synthesis *form = &plan->form;
    int64_t span = form->settings.framing.span, overlap = form->overlap;
    const float *frames = form->is_spectral ? call->scratch : call->in[0]->data;
    frames = plan->frames ? frames + row * plan->frames * span : NULL;
    const float *held =
        plan->memory_length ? (const float *)call->in[1]->data + row * plan->memory_length : NULL;
    int64_t offset = piece * PIECE, first, count;
    float envelope[PIECE], *to, *squares = envelope;
    if (offset < plan->length) {
        first = plan->dropped + offset;
        count = ge_min(PIECE, plan->length - offset);
        to = (float *)call->out[0]->data + row * plan->length + offset;
    } else {
        offset -= ge_round_up(plan->length, PIECE);
        first = plan->frames * form->settings.framing.hop + offset;
        count = ge_min(PIECE, overlap - offset);
        to = (float *)call->out[1]->data + row * plan->next_length + offset;
        squares = form->has_envelope ? to + overlap : NULL;
    }
    sum_frames(call, held, frames, span, first, count, to);
    if (form->has_envelope) {
        sum_frames(call, held ? held + overlap : NULL, self->squares, 0, first, count, squares);
        for (int64_t i = 0; squares == envelope && i < count; i++) {
            to[i] /= envelope[i] > FLT_EPSILON * FLT_EPSILON ? envelope[i] : 1;
        }
    }
}

static int64_t count_pieces(const synthesis_plan *plan) {
    return ge_ceil_div(plan->length, PIECE) +
           (plan->next_length ? ge_ceil_div(plan->form.overlap, PIECE) : 0);
}

static void sum_pieces(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)context, (void)scratch;
    int64_t pieces = count_pieces(call->prepared);
    for (int64_t i = first; i < end; i++) {
        sum_piece(call, i / pieces, i % pieces);
    }
}

static double piece_ns(const synthesis_plan *plan) {
    const sound_framing *framing = &plan->form.settings.framing;
    double depth = (double)ge_min(ge_ceil_div(framing->span, framing->hop), plan->frames);
    return 20 + (double)ge_min(PIECE, plan->length + plan->next_length) * (0.3 + 0.1 * depth);
}

static ge_status run(ge_call *call) {
    const inverse *self = call->state;
    const synthesis_plan *plan = call->prepared;
    if (plan->form.is_spectral) {
        ge_parallel_items(call, ge_ceil_div(plan->rows * plan->frames, self->kernels->lanes),
                          self->transform.cost_ns, true, invert_blocks, NULL);
    }
    ge_parallel_items(call, plan->rows * count_pieces(plan), piece_ns(plan), false, sum_pieces,
                      NULL);
    GE_FOR_ROWS(call, row, plan->next_length ? plan->rows : 0, plan->next_length) {
        memset((float *)call->out[1]->data + row * plan->next_length + plan->form.sums, 0,
               (plan->next_length - plan->form.sums) * sizeof(float));
    }
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const inverse *self = call->state;
    synthesis_plan plan;
    GE_TRY(read_form(call, &plan.form));
    int32_t axis = plan.form.batch_rank;
    GE_TRY(sound_measure_memory(call, axis, &plan.memory_length));
    plan.rows = ge_count_axes(call->in[0], 0, axis);
    plan.frames = call->in[0]->shape[axis];
    plan.length = call->out[0]->shape[axis];
    plan.next_length = call->out[1] ? call->out[1]->shape[axis] : 0;
    plan.dropped = count_dropped(&plan.form, plan.memory_length);
    setup->cost_ns = (double)plan.rows * (double)count_pieces(&plan) * piece_ns(&plan);
    if (plan.form.is_spectral) {
        int64_t total = ge_count_axes(call->in[0], 0, axis + 1);
        setup->scratch_bytes = (size_t)total * plan.form.settings.framing.span * sizeof(float);
        setup->task_scratch_bytes = self->transform.work_bytes;
        setup->cost_ns +=
            (double)ge_ceil_div(total, self->kernels->lanes) * self->transform.cost_ns;
    }
    return ge_call_keep(call, &plan, sizeof plan);
}

/* Divides the window by the squares of all that overlap it in the middle of a recording. */
static void normalize_window(const sound_framing *framing, const float *squares, float *window) {
    for (int64_t phase = 0; phase < ge_min(framing->hop, framing->span); phase++) {
        double sum = 0;
        for (int64_t i = phase; i < framing->span; i += framing->hop) {
            sum += squares[i];
        }
        for (int64_t i = phase; i < framing->span; i += framing->hop) {
            window[i] = sum > FLT_EPSILON * FLT_EPSILON ? (float)(window[i] / sum) : 0;
        }
    }
}

static ge_status create(ge_call *call) {
    synthesis form;
    inverse *self = ge_call_allocate(call, sizeof *self);
    GE_TRY(self ? read_form(call, &form) : GE_NO_MEMORY);
    self->kernels = call->state;
    call->state = self;
    if (!form.is_spectral) {
        return GE_OK;
    }
    const sound_settings *settings = &form.settings;
    float *window = sound_make_window(call, settings, 1 / (double)settings->fft_length);
    float *squares = sound_make_window(call, settings, 1);
    if (!window || !squares) {
        return GE_NO_MEMORY;
    }
    for (int64_t i = 0; i < settings->framing.span; i++) {
        squares[i] *= squares[i];
    }
    if (form.is_normalized && !form.has_envelope) {
        normalize_window(&settings->framing, squares, window);
    }
    self->window = window;
    self->squares = squares;
    return sound_plan_transform(call, self->kernels, SOUND_REAL_INVERSE, settings->fft_length,
                                &self->transform);
}

const ge_op sound_overlap_add_op = {
    .name = "sound.OverlapAdd",
    .inputs = "frames:float32 memory?:float32",
    .outputs = "samples:float32" SOUND_NEXT_MEMORY,
    .attributes = "hop:int",
    .summary = "Adds up [..., frames, frame_length], each `hop` later, into [..., samples].",
    .infer = infer,
    .kernel = {.create = create, .prepare = prepare, .run = run}};

const ge_op sound_inverse_stft_op = {
    .name = "sound.InverseSTFT",
    .inputs = "spectra:float32 memory?:float32",
    .outputs = "samples:float32" SOUND_NEXT_MEMORY,
    .attributes = SOUND_CONVENTIONS SOUND_TRANSFORM_ATTRIBUTES " normalize:int=1",
    .summary = "Turns [..., frames, bins, 2] back into [..., samples], by overlap-add.",
    .infer = infer,
    .kernel = {.create = create, .prepare = prepare, .run = run}};
