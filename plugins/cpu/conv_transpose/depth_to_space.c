/* cpu.DepthToSpace: moves the phases of a channels-last image from its channels to its pixels. */
#include "conv_transpose.h"

static ge_status infer(ge_call *call) {
    cpu_polyphase s = cpu_polyphase_of(call);
    ge_tensor *y = call->out[0];
    *y = *call->in[0];
    for (int32_t axis = 1, i = y->rank == 3; axis < y->rank - 1; axis++, i++) {
        int64_t size = y->shape[axis] * s.factors[i] - s.before[i] - s.after[i];
        if (y->shape[axis] >= 0 && size < 0) {
            return ge_call_fail(call, "the padding is larger than the output");
        }
        y->shape[axis] = y->shape[axis] < 0 ? GE_UNKNOWN : size;
    }
    y->shape[y->rank - 1] /= cpu_phase_count(&s);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    setup->cost_ns = 20 + (double)ge_tensor_count(call->out[0]) / 4;
    return GE_OK;
}

/* In the order DCR, a pixel's phases along a row stay side by side, and so move as one run. */
static inline __attribute__((always_inline)) void
copy_runs(const float *in, int64_t stride, int64_t run, int64_t count, float *out) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(out + i * run, in + i * stride, run * sizeof *out);
    }
}

static void move_runs(const cpu_polyphase *s, int64_t width, int64_t channels, const float *in,
                      float *out) {
    int64_t stride = cpu_phase_count(s) * channels, run = s->factors[ACROSS] * channels;
    int64_t skipped = s->before[ACROSS] % s->factors[ACROSS] * channels;
    int64_t head = ge_min(run - skipped, width * channels), rest = width * channels - head;
    in += s->before[ACROSS] / s->factors[ACROSS] * stride;
    memcpy(out, in + skipped, head * sizeof *out);
    in += stride;
    out += head;
    /* A segmenter's last layer has one or two channels: too few to pay for a call of memcpy. */
    if (run == 2) {
        copy_runs(in, stride, 2, rest / run, out);
    } else if (run == 4) {
        copy_runs(in, stride, 4, rest / run, out);
    } else {
        copy_runs(in, stride, run, rest / run, out);
    }
    if (rest % run > 0) {
        memcpy(out + rest / run * run, in + rest / run * stride, rest % run * sizeof *out);
    }
}

static void gather_phases(const cpu_polyphase *s, int64_t width, int64_t channels, const float *in,
                          float *out) {
    int64_t phases = cpu_phase_count(s);
    int64_t phase = s->before[ACROSS] % s->factors[ACROSS];
    in += s->before[ACROSS] / s->factors[ACROSS] * phases * channels;
    for (int64_t x = 0; x < width; x++, out += channels) {
        for (int64_t c = 0; c < channels; c++) {
            out[c] = in[c * phases + phase];
        }
        if (++phase == s->factors[ACROSS]) {
            phase = 0;
            in += phases * channels;
        }
    }
}

static void move_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    (void)scratch;
    const ge_tensor *x = call->in[0], *y = call->out[0];
    cpu_polyphase s = *(const cpu_polyphase *)context;
    int64_t height = y->rank == 4 ? y->shape[1] : 1, in_height = y->rank == 4 ? x->shape[1] : 1;
    int64_t width = y->shape[y->rank - 2], channels = y->shape[y->rank - 1];
    int64_t in_row = x->shape[x->rank - 2] * x->shape[x->rank - 1];
    for (int64_t row = first; row < end && !ge_call_cancelled(call); row++) {
        int64_t at = row % height + s.before[DOWN];
        int64_t phase = at % s.factors[DOWN] * s.factors[ACROSS];
        const float *in = (const float *)x->data + phase * (s.phases_inside ? 1 : channels) +
                          (row / height * in_height + at / s.factors[DOWN]) * in_row;
        float *out = (float *)y->data + row * width * channels;
        (s.phases_inside ? gather_phases : move_runs)(&s, width, channels, in, out);
    }
}

static ge_status run(ge_call *call) {
    const ge_tensor *y = call->out[0];
    cpu_polyphase s = cpu_polyphase_of(call);
    int64_t tasks = cpu_task_count(call->threads, (double)ge_tensor_count(y) / 4);
    ge_parallel_ranges(call, ge_count_axes(y, 0, y->rank - 2), 1, tasks, move_rows, &s);
    return GE_OK;
}

const ge_op cpu_depth_to_space_op = {
    .inputs = "X:T",
    .outputs = "Y:T",
    .types = "T:float32",
    .attributes = "polyphase:ints",
    .summary = "Spreads channels over a channels-last image, and crops.",
    .infer = infer,
    .kernel = {.prepare = prepare, .run = run},
};
