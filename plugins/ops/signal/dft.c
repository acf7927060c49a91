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

static inline complex_number add(complex_number a, complex_number b) {
    return (complex_number){a.real + b.real, a.imaginary + b.imaginary};
}

static inline complex_number subtract(complex_number a, complex_number b) {
    return (complex_number){a.real - b.real, a.imaginary - b.imaginary};
}

static inline complex_number multiply(complex_number a, complex_number b) {
    return (complex_number){a.real * b.real - a.imaginary * b.imaginary,
                            a.real * b.imaginary + a.imaginary * b.real};
}

static inline complex_number root_of(const dft_plan *plan, int64_t power) {
    return power < FINE_ROOTS
               ? plan->roots[power]
               : multiply(plan->coarse_roots[power / FINE_ROOTS], plan->roots[power % FINE_ROOTS]);
}

static int64_t smallest_factor(int64_t number) {
    for (int64_t factor = 2; factor <= number / factor; factor++) {
        if (number % factor == 0) {
            return factor;
        }
    }
    return number;
}

/* A pass reads `done` bins of `radix` parts of `rest` numbers, and joins each bin's parts. */
static void pass_of_any_radix(const ge_call *call, int64_t done, int64_t radix, int64_t rest,
                              const complex_number *from, complex_number *to) {
    const dft_plan *plan = call->prepared;
    int64_t work = 0;
    GE_FOR_ROWS(call, bin, done * radix, radix * rest) {
        const complex_number *parts = from + bin % done * radix * rest;
        complex_number *sums = to + bin * rest;
        ops_copy(call, sums, parts, rest * (int64_t)sizeof *to);
        for (int64_t part = 1, power = 0; part < radix && !ge_poll(call, &work, rest); part++) {
            power += bin * rest;
            power -= power >= plan->length ? plan->length : 0;
            complex_number root = root_of(plan, power);
            GE_FOR_ELEMENTS(call, i, rest) {
                sums[i] = add(multiply(parts[part * rest + i], root), sums[i]);
            }
        }
    }
}

static void pass_of_radix_4(const ge_call *call, int64_t done, int64_t rest,
                            const complex_number *restrict from, complex_number *restrict to) {
    const dft_plan *plan = call->prepared;
    /* The inverse differs in the sign of its quarter turn, which swaps two results. */
    int64_t quarter = done * rest;
    int64_t second = plan->is_inverse ? 3 * quarter : quarter;
    GE_FOR_ROWS(call, bin, done, 4 * rest) {
        const complex_number *parts = from + 4 * bin * rest;
        complex_number *sums = to + bin * rest;
        complex_number roots[] = {root_of(plan, bin * rest), root_of(plan, 2 * bin * rest),
                                  root_of(plan, 3 * bin * rest)};
        GE_FOR_ELEMENTS(call, i, rest) {
            complex_number b = multiply(parts[rest + i], roots[0]);
            complex_number c = multiply(parts[2 * rest + i], roots[1]);
            complex_number d = multiply(parts[3 * rest + i], roots[2]);
            complex_number turned = {b.imaginary - d.imaginary, d.real - b.real};
            sums[i] = add(add(parts[i], c), add(b, d));
            sums[second + i] = add(subtract(parts[i], c), turned);
            sums[2 * quarter + i] = subtract(add(parts[i], c), add(b, d));
            sums[4 * quarter - second + i] = subtract(subtract(parts[i], c), turned);
        }
    }
}

/* Stockham's form of Cooley and Tukey's algorithm, a pass for each factor of the length. The fours
 * come last, where the other passes would be slowest. Returns the buffer that has the result. */
static complex_number *transform_line(const ge_call *call, complex_number *from,
                                      complex_number *to) {
    const dft_plan *plan = call->prepared;
    int64_t length = plan->length;
    int64_t others = length >> (__builtin_ctzll(length) & ~1);
    int64_t work = 0;
    for (int64_t done = 1; done < length && !ge_poll(call, &work, length);) {
        int64_t radix = done < others ? smallest_factor(others / done) : 4;
        if (radix == 4) {
            pass_of_radix_4(call, done, length / done / 4, from, to);
        } else {
            pass_of_any_radix(call, done, radix, length / done / radix, from, to);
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

/* Fills `line` with a frame, and may overwrite `spare`. */
static void load_frame(const ge_call *call, int64_t index, complex_number *line, double *spare) {
    const dft_plan *plan = call->prepared;
    const ge_tensor *x = call->in[0];
    int64_t parts = is_bare_signal(call) ? 1 : x->shape[x->rank - 1];
    int64_t outer = index / plan->step;
    int64_t start = outer / plan->frames * plan->signal_length + outer % plan->frames * plan->hop;
    ops_clear(call, line, plan->length * (int64_t)sizeof *line);
    for (int64_t part = 0; part < parts && plan->input_count > 0; part++) {
        int64_t first = (start * plan->step + index % plan->step) * parts + part;
        ops_convert_all(call, GE_FLOAT64, (double *)line + part, 2, x->type, ops_at(x, first),
                        plan->step * parts, plan->input_count);
    }
    if (ge_node_is(call->node, "STFT") && call->in[2]) {
        ops_load_n(call, call->in[2], 0, 1, plan->length, spare);
        GE_FOR_ELEMENTS(call, i, plan->length) {
            line[i] = (complex_number){line[i].real * spare[i], line[i].imaginary * spare[i]};
        }
    }
    GE_FOR_ELEMENTS(call, i, plan->is_hermitian ? plan->input_count - 1 : 0) {
        line[plan->length - 1 - i] = (complex_number){line[i + 1].real, -line[i + 1].imaginary};
    }
}

static void transform_frame(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const dft_plan *plan = call->prepared;
    const ge_tensor *y = call->out[0];
    complex_number *line = scratch;
    load_frame(call, index, line, (double *)(line + plan->length));
    line = transform_line(call, line, line + plan->length);
    double length = (double)plan->length;
    GE_FOR_ELEMENTS(call, i, plan->is_inverse ? plan->output_count : 0) {
        line[i] = (complex_number){line[i].real / length, line[i].imaginary / length};
    }
    int64_t parts = y->shape[y->rank - 1];
    int64_t first = index / plan->step * plan->output_count * plan->step + index % plan->step;
    for (int64_t part = 0; part < parts; part++) {
        ops_convert_all(call, y->type, ops_at(y, first * parts + part), plan->step * parts,
                        GE_FLOAT64, (double *)line + part, 2, plan->output_count);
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
    OP("DFT", SINCE, INPUTS, "output:T", "T:float|bfloat16", ATTRIBUTE_LIST,                       \
       "The discrete Fourier transform along an axis, or its inverse.", .infer = infer_dft,        \
       .kernel = {.run = run, .prepare = prepare_dft})

static const ge_op ops[] = {
    DFT(17, "input:T dft_length?!:int32|int64", "axis:int=1 inverse:int=0 onesided:int=0"),
    DFT(20, "input:T dft_length?!:int32|int64 axis?!:int64", "inverse:int=0 onesided:int=0"),
    OP("STFT", 17, "signal:T frame_step!:I window?:T frame_length?!:I", "output:T",
       "T:float|bfloat16 I:int32|int64", "onesided:int=1",
       "The discrete Fourier transform of each windowed frame of a signal.", .infer = infer_stft,
       .kernel = {.run = run, .prepare = prepare_stft}),
};

const ops_family ops_dft_family = {OPS(ops)};
