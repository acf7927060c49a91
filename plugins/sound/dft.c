/* Kernels for ONNX's DFT and STFT in float32. The ops' shape rules have checked the operands. */
#include "sound.h"

#include <gengine/kit/axis.h>
#include <gengine/kit/element.h>
#include <gengine/kit/parallel.h>

enum {
    /* Beyond this, a signal in each lane no longer fits the cache. */
    LONGEST_IN_LANES = 8192,
    /* Beyond this, planning takes too long for a phase that cannot be cancelled. */
    LONGEST = 1 << 24
};

/* Each of `lines` transforms reads `input_count` numbers that lie `step` apart. */
typedef struct dft_plan {
    int64_t length, lines, step, input_count, output_count;
    int64_t input_parts, output_parts;  /* 1 for real numbers, and 2 for complex ones */
    int64_t signal_length, frames, hop; /* of one signal */
    bool is_stft, is_inverse, is_long;
    sound_transform lanes;
    sound_long_fft whole;
} dft_plan;

static const float *input_of(const ge_call *call, int64_t line) {
    const dft_plan *plan = call->prepared;
    int64_t outer = line / plan->step;
    int64_t start = outer / plan->frames * plan->signal_length + outer % plan->frames * plan->hop;
    return (const float *)call->in[0]->data +
           (start * plan->step + line % plan->step) * plan->input_parts;
}

static float *output_of(const ge_call *call, int64_t line) {
    const dft_plan *plan = call->prepared;
    int64_t first = line / plan->step * plan->output_count * plan->step + line % plan->step;
    return (float *)call->out[0]->data + first * plan->output_parts;
}

static const float *window_of(const ge_call *call) {
    const dft_plan *plan = call->prepared;
    return plan->is_stft && call->in[2] ? call->in[2]->data : NULL;
}

/* Copies one part of a line's numbers, times the window, to floats that lie `stride` apart. */
static void read_part(const ge_call *call, int64_t line, int64_t part, float *to, int64_t stride) {
    const dft_plan *plan = call->prepared;
    const float *from = input_of(call, line), *window = window_of(call);
    int64_t step = plan->step * plan->input_parts, count = plan->input_count;
    if (part >= plan->input_parts) {
        for (int64_t i = 0; i < count; i++) {
            to[i * stride] = 0;
        }
    } else if (window) {
        for (int64_t i = 0; i < count; i++) {
            to[i * stride] = from[i * step + part] * window[i];
        }
    } else {
        for (int64_t i = 0; i < count; i++) {
            to[i * stride] = from[i * step + part];
        }
    }
}

static void write_part(const ge_call *call, int64_t line, int64_t part, const float *from,
                       int64_t stride) {
    const dft_plan *plan = call->prepared;
    float *to = output_of(call, line) + part,
          scale = plan->is_inverse ? 1 / (float)plan->length : 1;
    int64_t step = plan->step * plan->output_parts, count = plan->output_count;
    for (int64_t i = 0; i < count; i++) {
        to[i * step] = from[i * stride] * scale;
    }
}

/* Lines that the kernels cannot read or write where they are pass through `staged`. */
static void transform_lanes(const ge_call *call, int64_t first, int64_t count, void *work) {
    const sound_kernels *kernels = call->state;
    const dft_plan *plan = call->prepared;
    float *staged = (float *)((char *)work + plan->lanes.work_bytes);
    int64_t parts = plan->lanes.direction == SOUND_REAL ? 1 : 2, stride = 2 * plan->length;
    bool reads = plan->step == 1 && parts == plan->input_parts && (parts == 1 || !window_of(call));
    const float *in[SOUND_MOST_LANES];
    float *out[SOUND_MOST_LANES];
    for (int64_t lane = 0; lane < kernels->lanes; lane++) {
        int64_t i = ge_min(lane, count - 1);
        for (int64_t part = 0; !reads && lane < count && part < parts; part++) {
            read_part(call, first + i, part, staged + i * stride + part, parts);
        }
        in[lane] = reads ? input_of(call, first + i) : staged + i * stride;
        out[lane] = plan->step == 1 ? output_of(call, first + i) : staged + i * stride;
    }
    kernels->load(&plan->lanes, in, plan->input_count * parts, reads ? window_of(call) : NULL,
                  work);
    kernels->transform(&plan->lanes, work);
    int64_t floats = plan->output_count * plan->output_parts;
    if (plan->is_inverse && plan->step == 1) {
        kernels->scale(work, floats, NULL, 1 / (float)plan->length);
    }
    kernels->scatter(work, floats, out);
    for (int64_t i = 0; plan->step > 1 && i < count; i++) {
        for (int64_t part = 0; part < plan->output_parts; part++) {
            write_part(call, first + i, part, out[i] + part, plan->output_parts);
        }
    }
}

/* The inverse is the transform with the two parts swapped, before and after. */
static void transform_long(const ge_call *call, int64_t line, float *work) {
    const dft_plan *plan = call->prepared;
    int64_t size = plan->whole.padded, length = plan->length, count = plan->input_count;
    float *real = plan->is_inverse ? work + size : work;
    float *imaginary = plan->is_inverse ? work : work + size;
    read_part(call, line, 0, real, 1);
    read_part(call, line, 1, imaginary, 1);
    memset(real + count, 0, (length - count) * sizeof *work);
    memset(imaginary + count, 0, (length - count) * sizeof *work);
    if (plan->output_parts == 1) {
        imaginary[0] = 0;
        for (int64_t i = 1; i < count; i++) {
            real[length - i] = real[i];
            imaginary[length - i] = 2 * i == length ? 0 : -imaginary[i];
        }
    }
    sound_run_long_fft(call, call->state, &plan->whole, work);
    write_part(call, line, 0, real, 1);
    if (plan->output_parts == 2) {
        write_part(call, line, 1, imaginary, 1);
    }
}

static void transform_range(const ge_call *call, const void *context, int64_t first, int64_t end,
                            void *scratch) {
    (void)context;
    const dft_plan *plan = call->prepared;
    int64_t lanes = ((const sound_kernels *)call->state)->lanes;
    for (int64_t i = first; i < end; i++) {
        if (plan->is_long) {
            transform_long(call, i, scratch);
        } else {
            transform_lanes(call, i * lanes, ge_min(lanes, plan->lines - i * lanes), scratch);
        }
    }
}

static int64_t count_items(const ge_call *call, const dft_plan *plan) {
    return ge_ceil_div(plan->lines,
                       plan->is_long ? 1 : ((const sound_kernels *)call->state)->lanes);
}

static double item_ns(const dft_plan *plan) {
    return plan->is_long ? plan->whole.cost_ns : plan->lanes.cost_ns;
}

static ge_status run(ge_call *call) {
    const dft_plan *plan = call->prepared;
    ge_parallel_items(call, count_items(call, plan), item_ns(plan), true, transform_range, NULL);
    return GE_OK;
}

static ge_status finish_plan(ge_call *call, ge_setup *setup, dft_plan *plan) {
    const ge_tensor *y = call->out[0];
    if (plan->length > LONGEST || ge_tensor_count(call->in[0]) == 0 || ge_tensor_count(y) == 0) {
        return GE_UNSUPPORTED;
    }
    plan->output_parts = y->shape[y->rank - 1];
    plan->lines = ge_tensor_count(y) / plan->output_parts / plan->output_count;
    plan->is_long = plan->length > LONGEST_IN_LANES ||
                    (plan->lines == 1 && sound_count_rows(plan->length) >= 2 * SOUND_MOST_LANES);
    if (plan->is_long) {
        GE_TRY(sound_plan_long_fft(call, call->state, plan->length, &plan->whole));
        setup->task_scratch_bytes = plan->whole.work_bytes;
    } else {
        bool is_real = plan->input_parts == 1 && ge_node_int(call->node, "onesided");
        sound_direction direction = plan->output_parts == 1 ? SOUND_REAL_INVERSE
                                    : plan->is_inverse      ? SOUND_COMPLEX_INVERSE
                                    : is_real               ? SOUND_REAL
                                                            : SOUND_COMPLEX;
        GE_TRY(sound_plan_transform(call, call->state, direction, plan->length, &plan->lanes));
        setup->task_scratch_bytes = plan->lanes.work_bytes + 2 * plan->length * SOUND_VECTOR_BYTES;
    }
    setup->cost_ns = (double)count_items(call, plan) * item_ns(plan);
    return ge_call_keep(call, plan, sizeof *plan);
}

static int64_t operand_or(const ge_call *call, int32_t index, int64_t fallback) {
    const ge_tensor *operand = index < call->in_count ? call->in[index] : NULL;
    return operand ? ge_load_integer(operand->type, operand->data) : fallback;
}

static ge_status prepare_dft(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0], *y = call->out[0];
    const ge_attribute *stated = ge_node_attribute(call->node, "axis");
    int32_t axis;
    GE_TRY(ge_check_axis(call, operand_or(call, 2, stated ? stated->integer : -2), x->rank, &axis));
    bool is_hermitian = y->shape[y->rank - 1] == 1;
    int64_t size = x->shape[axis];
    int64_t length = is_hermitian ? y->shape[axis] : operand_or(call, 1, size);
    dft_plan plan = {.length = length,
                     .step = ge_count_axes(x, axis + 1, x->rank - 1),
                     .input_count = ge_min(size, is_hermitian ? length / 2 + 1 : length),
                     .output_count = y->shape[axis],
                     .input_parts = x->shape[x->rank - 1],
                     .signal_length = size,
                     .frames = 1,
                     .is_inverse = ge_node_int(call->node, "inverse")};
    return finish_plan(call, setup, &plan);
}

static ge_status prepare_stft(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0], *window = call->in[2], *y = call->out[0];
    int64_t length = operand_or(call, 3, window ? window->shape[0] : x->shape[1]);
    dft_plan plan = {.length = length,
                     .step = 1,
                     .input_count = length,
                     .output_count = y->shape[2],
                     .input_parts = x->rank == 2 ? 1 : x->shape[2],
                     .signal_length = x->shape[1],
                     .frames = y->shape[1],
                     .hop = operand_or(call, 1, 1),
                     .is_stft = true};
    return finish_plan(call, setup, &plan);
}

static ge_status create(ge_call *call) {
    return call->in[0]->type == GE_FLOAT32 ? GE_OK : GE_UNSUPPORTED;
}

const ge_phases sound_dft_phases = {.create = create, .prepare = prepare_dft, .run = run};
const ge_phases sound_stft_phases = {.create = create, .prepare = prepare_stft, .run = run};
