/* DFT and STFT: the discrete Fourier transform, of whole signals and of overlapping frames. */
#include "primitives/op.h"

#define FINE_ROOTS 65536

typedef struct complex_number {
    double real, imaginary;
} complex_number;

/* Each transform reads `input_count` elements that lie `step` apart, and writes `output_count`. */
typedef struct dft_plan {
    int64_t length, input_count, output_count, step;
    int64_t signal_length;
    int64_t frames, hop; /* of one signal */
    bool is_inverse, is_hermitian;
    /* Twiddle factors: the first FINE_ROOTS roots of unity, and every FINE_ROOTS-th. A full table
     * would take too long to fill in prepare, which cannot be cancelled. */
    complex_number *roots, *coarse_roots;
} dft_plan;

static complex_number multiply_add(complex_number a, complex_number b, complex_number c) {
    return (complex_number){a.real * b.real - a.imaginary * b.imaginary + c.real,
                            a.real * b.imaginary + a.imaginary * b.real + c.imaginary};
}

static complex_number root_of(const dft_plan *plan, int64_t power) {
    return power < FINE_ROOTS ? plan->roots[power]
                              : multiply_add(plan->coarse_roots[power / FINE_ROOTS],
                                             plan->roots[power % FINE_ROOTS], (complex_number){0});
}

static int64_t smallest_factor(int64_t number) {
    for (int64_t factor = 2; factor <= number / factor; factor++) {
        if (number % factor == 0) {
            return factor;
        }
    }
    return number;
}

/* Stockham's form of Cooley and Tukey's algorithm, a pass for each prime factor of the length.
 * Returns whichever of the two buffers has the result. */
static complex_number *transform_line(const ge_call *call, complex_number *from,
                                      complex_number *to) {
    const dft_plan *plan = call->prepared;
    int64_t length = plan->length;
    int64_t work = 0;
    for (int64_t done = 1; done < length && !ge_poll(call, &work, length);) {
        int64_t radix = smallest_factor(length / done);
        int64_t rest = length / done / radix;
        GE_FOR_ROWS(call, bin, done * radix, radix * rest) {
            const complex_number *parts = from + bin % done * radix * rest;
            ops_copy(call, to + bin * rest, parts, rest * (int64_t)sizeof *to);
            for (int64_t part = 1; part < radix && !ge_poll(call, &work, rest); part++) {
                complex_number root = root_of(plan, part * bin * rest % length);
                GE_FOR_ELEMENTS(call, i, rest) {
                    to[bin * rest + i] =
                        multiply_add(parts[part * rest + i], root, to[bin * rest + i]);
                }
            }
        }
        complex_number *kept = from;
        from = to;
        to = kept;
        done *= radix;
    }
    return from;
}

/* PyTorch gives STFT a real signal without the last axis, and other runtimes take that. */
static bool is_bare_signal(const ge_call *call) {
    return call->in[0]->rank == 2 && ge_node_is(call->node, "STFT");
}

static void transform_frame(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const dft_plan *plan = call->prepared;
    const ge_tensor *x = call->in[0];
    const ge_tensor *y = call->out[0];
    const ge_tensor *window = ge_node_is(call->node, "STFT") ? call->in[2] : NULL;
    int64_t parts = is_bare_signal(call) ? 1 : x->shape[x->rank - 1];
    int64_t outer = index / plan->step;
    int64_t start = outer / plan->frames * plan->signal_length + outer % plan->frames * plan->hop;
    complex_number *line = scratch;
    ops_clear(call, line, plan->length * (int64_t)sizeof *line);
    GE_FOR_ELEMENTS(call, i, plan->input_count) {
        int64_t position = ((start + i) * plan->step + index % plan->step) * parts;
        double weight = ops_load_or(window, i, 1);
        line[i].real = weight * ops_load(x, position);
        line[i].imaginary = parts == 2 ? weight * ops_load(x, position + 1) : 0;
        if (plan->is_hermitian && i > 0) {
            line[plan->length - i] = (complex_number){line[i].real, -line[i].imaginary};
        }
    }
    line = transform_line(call, line, line + plan->length);
    parts = y->shape[y->rank - 1];
    double divisor = plan->is_inverse ? (double)plan->length : 1;
    GE_FOR_ELEMENTS(call, i, plan->output_count) {
        double values[] = {line[i].real / divisor, line[i].imaginary / divisor};
        ops_store_n(call, y,
                    ((outer * plan->output_count + i) * plan->step + index % plan->step) * parts, 1,
                    parts, values);
    }
}

static ge_status run(ge_call *call) {
    const dft_plan *plan = call->prepared;
    const ge_tensor *y = call->out[0];
    ge_parallel_for(call, ge_count_axes(y, 0, y->rank - 1) / plan->output_count, transform_frame,
                    call);
    return GE_OK;
}

static complex_number *list_roots(ge_call *call, const dft_plan *plan, int64_t count,
                                  int64_t step) {
    complex_number *roots = ge_call_allocate(call, count * sizeof *roots);
    for (int64_t i = 0; roots && i < count; i++) {
        double angle =
            (plan->is_inverse ? 2 : -2) * M_PI * (double)(i * step) / (double)plan->length;
        roots[i] = (complex_number){cos(angle), sin(angle)};
    }
    return roots;
}

static ge_status finish_plan(ge_call *call, ge_setup *setup, dft_plan *plan) {
    plan->roots = list_roots(call, plan, ge_min(plan->length, FINE_ROOTS), 1);
    plan->coarse_roots = list_roots(call, plan, ge_ceil_div(plan->length, FINE_ROOTS), FINE_ROOTS);
    if (!plan->roots || !plan->coarse_roots) {
        return GE_NO_MEMORY;
    }
    setup->task_scratch_bytes = 4 * ops_double_bytes(plan->length);
    return ge_call_keep(call, plan, sizeof *plan);
}

static ge_status check_signal(const ge_call *call) {
    const ge_tensor *x = call->in[0];
    int64_t parts = ge_dimension(x, x->rank - 1);
    if (x->rank < 2 || parts == 0 || parts > 2) {
        return ge_call_fail(call, "the shape %s must end in 1 for real or 2 for complex numbers",
                            GE_SHAPE_TEXT(x));
    }
    return GE_OK;
}

static int64_t count_bins(const ge_call *call, const dft_plan *plan) {
    if (plan->is_inverse || !ge_node_int(call->node, "onesided")) {
        return plan->length;
    }
    return plan->length < 0 ? GE_UNKNOWN : plan->length / 2 + 1;
}

/* ---- DFT ---- */

/* `*axis` is negative if it is not known yet. */
static ge_status plan_dft(const ge_call *call, dft_plan *plan, int32_t *axis) {
    const ge_tensor *x = call->in[0];
    const ge_tensor *stated = call->in_count > 2 ? call->in[2] : NULL;
    bool is_inverse = ge_node_int(call->node, "inverse");
    *plan = (dft_plan){.frames = 1,
                       .is_inverse = is_inverse,
                       .is_hermitian = is_inverse && ge_node_int(call->node, "onesided")};
    *axis = GE_UNKNOWN;
    GE_TRY(check_signal(call));
    GE_TRY(ge_check_scalar(call, stated, "axis"));
    if (stated && !stated->data) {
        return GE_OK;
    }
    int64_t fallback = ge_node_attribute(call->node, "axis") ? ge_node_int(call->node, "axis") : -2;
    GE_TRY(ge_check_axis(call, stated ? ops_load_int(stated, 0) : fallback, x->rank, axis));
    int64_t size = x->shape[*axis];
    plan->signal_length = size;
    plan->length = !plan->is_hermitian ? size : size < 0 ? GE_UNKNOWN : 2 * ge_max(size - 1, 0);
    GE_TRY(ops_read_size(call, call->in[1], "dft_length", 1, &plan->length));
    if (*axis == x->rank - 1 || plan->length == 0 || plan->length > INT32_MAX) {
        return ge_call_fail(call, "axis %d of the shape %s cannot be transformed", *axis,
                            GE_SHAPE_TEXT(x));
    }
    plan->input_count = ge_min(size, plan->is_hermitian ? plan->length / 2 + 1 : plan->length);
    plan->output_count = count_bins(call, plan);
    plan->step = ge_count_axes(x, *axis + 1, x->rank - 1);
    return GE_OK;
}

static ge_status infer_dft(ge_call *call) {
    ge_tensor *y = call->out[0];
    dft_plan plan;
    int32_t axis;
    GE_TRY(plan_dft(call, &plan, &axis));
    GE_TRY(ge_set_rank(call, y, call->in[0]->rank));
    if (axis >= 0) {
        ge_copy_shape(y, call->in[0]);
        y->shape[axis] = plan.output_count;
    }
    y->shape[y->rank - 1] = plan.is_hermitian ? 1 : 2;
    return GE_OK;
}

static ge_status prepare_dft(ge_call *call, ge_setup *setup) {
    dft_plan plan;
    int32_t axis;
    GE_TRY(plan_dft(call, &plan, &axis));
    return finish_plan(call, setup, &plan);
}

/* ---- STFT ---- */

static ge_status plan_stft(const ge_call *call, dft_plan *plan) {
    const ge_tensor *x = call->in[0];
    const ge_tensor *window = call->in[2];
    int64_t size = ge_dimension(x, 1);
    *plan = (dft_plan){.length = window ? ge_dimension(window, 0) : size,
                       .step = 1,
                       .signal_length = size,
                       .frames = GE_UNKNOWN};
    if (!is_bare_signal(call)) {
        GE_TRY(ops_check_rank(call, x, "signal", 3));
        GE_TRY(check_signal(call));
    }
    GE_TRY(ops_read_size(call, call->in[1], "frame_step", 1, &plan->hop));
    GE_TRY(ops_read_size(call, call->in[3], "frame_length", 1, &plan->length));
    GE_TRY(ops_check_shape(call, window, "window", GE_COUNTED(plan->length)));
    if (plan->length == 0 || plan->length > INT32_MAX || (size >= 0 && plan->length > size)) {
        return ge_call_fail(call, "a signal of shape %s has no frame of length %" PRId64,
                            GE_SHAPE_TEXT(x), plan->length);
    }
    if (size >= 0 && plan->length > 0 && plan->hop > 0) {
        plan->frames = (size - plan->length) / plan->hop + 1;
    }
    plan->input_count = plan->length;
    plan->output_count = count_bins(call, plan);
    return GE_OK;
}

static ge_status infer_stft(ge_call *call) {
    dft_plan plan;
    GE_TRY(plan_stft(call, &plan));
    ge_set_shape(call->out[0],
                 GE_COUNTED(call->in[0]->shape[0], plan.frames, plan.output_count, 2));
    return GE_OK;
}

static ge_status prepare_stft(ge_call *call, ge_setup *setup) {
    dft_plan plan;
    GE_TRY(plan_stft(call, &plan));
    return finish_plan(call, setup, &plan);
}

#define DFT(SINCE, INPUTS, ATTRIBUTE_LIST)                                                         \
    OP("DFT", SINCE, INPUTS, "output:T", "T:float", ATTRIBUTE_LIST,                                \
       "The discrete Fourier transform along an axis, or its inverse.", .infer = infer_dft,        \
       .kernel = {.run = run, .prepare = prepare_dft})

static const ge_op ops[] = {
    DFT(17, "input:T dft_length?!:int32|int64", "axis:int=1 inverse:int=0 onesided:int=0"),
    DFT(20, "input:T dft_length?!:int32|int64 axis?!:int64", "inverse:int=0 onesided:int=0"),
    OP("STFT", 17, "signal:T frame_step!:I window?:T frame_length?!:I", "output:T",
       "T:float I:int32|int64", "onesided:int=1",
       "The discrete Fourier transform of each windowed frame of a signal.", .infer = infer_stft,
       .kernel = {.run = run, .prepare = prepare_stft}),
};

const ops_family ops_dft_family = {OPS(ops)};
