/* Conv, ConvTranspose, DeformConv, ConvInteger and QLinearConv.
 *
 * One kernel serves them all, as an implicit GEMM. For GEMM_LANES outputs at a time, it gathers
 * what a tap of the window sees in each input channel, and multiplies that by each filter. Only the
 * gathering differs. */
#include "primitives/gemm.h"
#include "primitives/interpolate.h"
#include "primitives/iterator.h"
#include "window.h"

enum { DEFORM_OFFSET = 2, DEFORM_MASK = 4 };

typedef struct conv_plan {
    ge_window window;
    int64_t groups;
    int64_t channels, filters; /* of one group */
    int64_t taps;
    /* A transposed convolution's outputs fall into phases: those of one phase lie `stride` apart,
     * and the same taps reach them. Other convolutions have one phase. A tile is GEMM_LANES outputs
     * of one phase. */
    int64_t phases[GE_WINDOW_MAX_RANK], phase_shape[GE_WINDOW_MAX_RANK];
    int64_t phase_count, phase_size;
} conv_plan;

/* The outputs that one task computes, for each filter of a group. */
typedef struct tile {
    int64_t image, group;
    int32_t lanes;
    int64_t position[GEMM_LANES]; /* in an output plane */
    int64_t coordinates[GEMM_LANES][GE_WINDOW_MAX_RANK];
} tile;

static int32_t spatial_rank(const ge_call *call, const ge_tensor *w) {
    int32_t stated;
    ge_node_ints(call->node, "kernel_shape", &stated);
    int32_t rank = call->in[0]->rank >= 0 ? call->in[0]->rank : w->rank;
    if (rank >= 0) {
        return rank > 2 ? rank - 2 : 0;
    }
    return stated ? stated : GE_UNKNOWN;
}

static ge_status resolve_window(const ge_call *call, const ge_tensor *w, ge_window *window) {
    int32_t rank = spatial_rank(call, w);
    int64_t input[GE_WINDOW_MAX_RANK];
    int64_t kernel[GE_WINDOW_MAX_RANK];
    if (w->rank >= 0 && w->rank != rank + 2) {
        return ops_window_status(call, "the input and the weights need one rank, of 3 or more", w);
    }
    for (int32_t axis = 0; axis < GE_WINDOW_MAX_RANK; axis++) {
        input[axis] = ge_dimension(call->in[0], axis + 2);
        kernel[axis] = ge_dimension(w, axis + 2);
    }
    const char *reason = ops_variant(call) == GEMM_TRANSPOSED
                             ? ge_window_resolve_transposed(window, call->node, rank, input, kernel)
                             : ge_window_resolve(window, call->node, rank, input, kernel);
    return ops_window_status(call, reason, w);
}

static ge_status count_filters(const ge_call *call, const ge_tensor *w, int64_t *filters) {
    int64_t groups;
    GE_TRY(ge_read_count(call, "group", 1, &groups));
    int64_t whole = ge_dimension(w, 0);
    int64_t grouped = ge_multiply_dimensions(ge_dimension(w, 1), groups);
    bool transposed = ops_variant(call) == GEMM_TRANSPOSED;
    int64_t channels = transposed ? whole : grouped;
    *filters = transposed ? grouped : whole;
    if (whole > 0 && whole % groups) {
        return ge_call_fail(call, "weights of shape %s do not divide into %" PRId64 " groups",
                            GE_SHAPE_TEXT(w), groups);
    }
    if (!ge_unify_dimension(&channels, ge_dimension(call->in[0], 1))) {
        return ge_call_fail(call,
                            "weights of shape %s with group %" PRId64 " take %" PRId64
                            " channels, but the input has the shape %s",
                            GE_SHAPE_TEXT(w), groups, channels, GE_SHAPE_TEXT(call->in[0]));
    }
    return GE_OK;
}

static ge_status check_per_filter(const ge_call *call, const ge_tensor *operand, const char *name,
                                  int64_t filters) {
    int64_t count = operand ? ge_tensor_count(operand) : 1;
    return count < 0 || count == 1 ? GE_OK
                                   : ops_check_shape(call, operand, name, GE_COUNTED(filters));
}

static ge_status check_quantization(const ge_call *call, const ops_gemm_operands *in,
                                    int64_t filters) {
    GE_TRY(ge_check_scalar(call, in->a_scale, "x_scale"));
    GE_TRY(ge_check_scalar(call, in->a_zero, "x_zero_point"));
    GE_TRY(ge_check_scalar(call, in->y_scale, "y_scale"));
    GE_TRY(ge_check_scalar(call, in->y_zero, "y_zero_point"));
    GE_TRY(check_per_filter(call, in->b_scale, "w_scale", filters));
    return check_per_filter(call, in->b_zero, "w_zero_point", filters);
}

static ge_status check_deformation(const ge_call *call, const ge_window *window) {
    int64_t points;
    GE_TRY(ge_read_count(call, "offset_group", 1, &points));
    int64_t channels = ge_dimension(call->in[0], 1);
    if (channels > 0 && channels % points) {
        return ops_window_status(call, "offset_group must divide the channels", NULL);
    }
    for (int32_t axis = 0; axis < window->rank; axis++) {
        points = ge_multiply_dimensions(points, window->kernel[axis]);
    }
    ge_tensor wanted = *call->out[0];
    wanted.shape[1] = points;
    GE_TRY(ops_check_shape(call, call->in[DEFORM_MASK], "mask", wanted.rank, wanted.shape));
    wanted.shape[1] = ge_multiply_dimensions(points, window->rank);
    return ops_check_shape(call, call->in[DEFORM_OFFSET], "offset", wanted.rank, wanted.shape);
}

static ge_status infer(ge_call *call) {
    ops_gemm_operands in = ops_find_gemm_operands(call);
    ge_tensor *y = call->out[0];
    ge_window window = {0};
    int64_t filters;
    if (spatial_rank(call, in.b) < 0) {
        return GE_OK;
    }
    GE_TRY(resolve_window(call, in.b, &window));
    GE_TRY(count_filters(call, in.b, &filters));
    GE_TRY(ops_check_shape(call, in.bias, "the bias", GE_COUNTED(filters)));
    GE_TRY(check_quantization(call, &in, filters));
    y->rank = window.rank + 2;
    y->shape[0] = ge_dimension(in.a, 0);
    y->shape[1] = filters;
    memcpy(y->shape + 2, window.output, window.rank * sizeof *y->shape);
    return ops_variant(call) == GEMM_DEFORMED ? check_deformation(call, &window) : GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    ops_gemm_operands in = ops_find_gemm_operands(call);
    const ge_tensor *y = call->out[0];
    bool transposed = ops_variant(call) == GEMM_TRANSPOSED;
    conv_plan plan = {.groups = ge_node_int(call->node, "group"),
                      .taps = ge_count_axes(in.b, 2, in.b->rank),
                      .phase_count = 1,
                      .phase_size = 1};
    GE_TRY(resolve_window(call, in.b, &plan.window));
    plan.channels = in.a->shape[1] / plan.groups;
    plan.filters = y->shape[1] / plan.groups;
    for (int32_t axis = 0; axis < plan.window.rank; axis++) {
        int64_t size = plan.window.output[axis];
        plan.phases[axis] = transposed ? ge_min(plan.window.stride[axis], size) : 1;
        plan.phase_shape[axis] = ge_ceil_div(size, plan.phases[axis]);
        plan.phase_count *= plan.phases[axis];
        plan.phase_size *= plan.phase_shape[axis];
    }
    setup->task_scratch_bytes = ops_double_bytes((plan.channels + plan.filters) * GEMM_LANES);
    setup->flops = 2.0 * (double)ge_tensor_count(in.b) * (double)y->shape[0] *
                   (double)ge_count_axes(transposed ? in.a : y, 2, y->rank);
    setup->cost_ns = 200 + setup->flops / 4;
    return ge_call_keep(call, &plan, sizeof plan);
}

static void locate_tile(const conv_plan *plan, int64_t index, tile *part) {
    const ge_window *window = &plan->window;
    int64_t tiles = ge_ceil_div(plan->phase_size, GEMM_LANES);
    int64_t first = index % tiles * GEMM_LANES;
    int64_t phase[GE_WINDOW_MAX_RANK];
    ops_unravel(index / tiles % plan->phase_count, window->rank, plan->phases, phase);
    part->group = index / tiles / plan->phase_count % plan->groups;
    part->image = index / tiles / plan->phase_count / plan->groups;
    part->lanes = 0;
    for (int64_t i = first; i < ge_min(first + GEMM_LANES, plan->phase_size); i++) {
        int64_t *coordinates = part->coordinates[part->lanes];
        int64_t position = 0;
        bool inside = true;
        ops_unravel(i, window->rank, plan->phase_shape, coordinates);
        for (int32_t axis = 0; axis < window->rank; axis++) {
            coordinates[axis] = coordinates[axis] * plan->phases[axis] + phase[axis];
            inside &= coordinates[axis] < window->output[axis];
            position = position * window->output[axis] + coordinates[axis];
        }
        part->position[part->lanes] = position;
        part->lanes += inside;
    }
}

/* Fills a row of lanes for each channel. False if the tap sees nothing but padding. */
static bool gather(const ge_call *call, const tile *part, const int64_t *tap, double *rows) {
    const conv_plan *plan = call->prepared;
    const ge_tensor *x = call->in[0];
    int64_t plane = ge_count_axes(x, 2, x->rank);
    int64_t first = (part->image * plan->groups + part->group) * plan->channels * plane;
    bool transposed = ops_variant(call) == GEMM_TRANSPOSED;
    double zero = ops_load_or(ops_find_gemm_operands(call).a_zero, 0, 0);
    bool any = false;
    for (int32_t lane = 0; lane < part->lanes; lane++) {
        int64_t source = ops_tap_position(&plan->window, transposed, part->coordinates[lane], tap);
        any |= source >= 0;
        GE_FOR_ROWS(call, channel, plan->channels, GEMM_LANES) {
            rows[channel * GEMM_LANES + lane] =
                source < 0 ? 0 : ops_load(x, first + channel * plane + source) - zero;
        }
    }
    return any;
}

static void gather_deformed(const ge_call *call, const tile *part, int64_t tap_number,
                            const int64_t *tap, double *rows) {
    const conv_plan *plan = call->prepared;
    const ge_window *window = &plan->window;
    const ge_tensor *x = call->in[0];
    int64_t sharing = x->shape[1] / ge_node_int(call->node, "offset_group");
    ops_sampler sampler;
    /* The channels that share their offsets are sampled together. */
    for (int64_t channel = 0; channel < plan->channels && !ge_call_cancelled(call);
         channel += sampler.planes) {
        int64_t plane = (part->image * plan->groups + part->group) * plan->channels + channel;
        int64_t point = plane / sharing * plan->taps + tap_number;
        ops_sampler_init(&sampler, x, window->rank, plane,
                         ge_min(plan->channels - channel, sharing - plane % sharing));
        for (int32_t lane = 0; lane < part->lanes; lane++) {
            ops_taps taps[GE_WINDOW_MAX_RANK];
            for (int32_t axis = 0; axis < window->rank; axis++) {
                int64_t at = part->coordinates[lane][axis] * window->stride[axis] +
                             tap[axis] * window->dilation[axis] - window->before[axis];
                double offset = ops_load(call->in[DEFORM_OFFSET],
                                         (point * window->rank + axis) * plan->phase_size +
                                             part->position[lane]);
                ops_linear_taps(&taps[axis], (double)at + offset, window->input[axis]);
            }
            ops_sampler_next(&sampler, 0);
            ops_sampler_add(&sampler, taps,
                            ops_load_or(call->in[DEFORM_MASK],
                                        point * plan->phase_size + part->position[lane], 1));
        }
        ops_sampler_finish(&sampler);
        for (int64_t k = 0; k < sampler.planes; k++) {
            memcpy(rows + (channel + k) * GEMM_LANES, sampler.values[k],
                   part->lanes * sizeof *rows);
        }
    }
}

static void store_tile(const ge_call *call, const ops_gemm_operands *in, const tile *part,
                       const double *sums) {
    const conv_plan *plan = call->prepared;
    const ge_tensor *y = call->out[0];
    int64_t plane = ge_count_axes(y, 2, y->rank);
    GE_FOR_ROWS(call, i, plan->filters, GEMM_LANES) {
        int64_t filter = part->group * plan->filters + i;
        double bias = ops_load_or(in->bias, filter, 0);
        for (int32_t lane = 0; lane < part->lanes; lane++) {
            double sum = sums[i * GEMM_LANES + lane] + bias;
            ops_store(y, (part->image * y->shape[1] + filter) * plane + part->position[lane],
                      in->y_scale ? ops_requantize(in, sum, 0, filter) : sum);
        }
    }
}

static void convolve_tile(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const conv_plan *plan = call->prepared;
    ops_gemm_operands in = ops_find_gemm_operands(call);
    bool transposed = ops_variant(call) == GEMM_TRANSPOSED;
    int64_t channel_step = transposed ? plan->filters * plan->taps : plan->taps;
    int64_t filter_step = transposed ? plan->taps : plan->channels * plan->taps;
    double *sums = scratch;
    double *rows = sums + plan->filters * GEMM_LANES;
    tile part;
    locate_tile(plan, index, &part);
    ops_clear(call, scratch,
              (int64_t)ops_double_bytes((plan->channels + plan->filters) * GEMM_LANES));
    int64_t weights = part.group * plan->channels * plan->filters * plan->taps;
    for (int64_t tap = 0; plan->channels && tap < plan->taps && !ge_call_cancelled(call); tap++) {
        int64_t coordinates[GE_WINDOW_MAX_RANK];
        ops_unravel(tap, plan->window.rank, plan->window.kernel, coordinates);
        if (ops_variant(call) == GEMM_DEFORMED) {
            gather_deformed(call, &part, tap, coordinates, rows);
        } else if (!gather(call, &part, coordinates, rows)) {
            continue;
        }
        GE_FOR_ROWS(call, i, plan->filters, 4 * plan->channels) {
            double zero = ops_load_or(in.b_zero, part.group * plan->filters + i, 0);
            ops_accumulate(call, sums + i * GEMM_LANES, in.b, weights + i * filter_step + tap,
                           channel_step, zero, plan->channels, rows);
        }
    }
    store_tile(call, &in, &part, sums);
}

static ge_status run(ge_call *call) {
    const conv_plan *plan = call->prepared;
    int64_t tiles = plan->phase_count * ge_ceil_div(plan->phase_size, GEMM_LANES);
    ge_parallel_for(call, call->in[0]->shape[0] * plan->groups * tiles, convolve_tile, call);
    return GE_OK;
}

#define GEOMETRY "dilations?:ints group:int=1 kernel_shape?:ints pads?:ints strides?:ints"
#define PADDED_GEOMETRY "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID=NOTSET " GEOMETRY
#define CONVOLUTION(KIND)                                                                          \
    .flags = GE_OP_INFERS_UNRANKED, .infer = infer, .kernel = {.run = run, .prepare = prepare},    \
    .data = VARIANT(KIND)

static const ge_op ops[] = {
    OP("Conv", 1, "X:T W:T B?:T", "Y:T", "T:float|bfloat16", PADDED_GEOMETRY,
       "Correlates a channels-first input with each filter.", CONVOLUTION(GEMM_PLAIN)),
    OP("ConvTranspose", 1, "X:T W:T B?:T", "Y:T", "T:float|bfloat16",
       PADDED_GEOMETRY " output_padding?:ints output_shape?:ints",
       "Spreads each input element over a window of the output.", CONVOLUTION(GEMM_TRANSPOSED)),
    OP("DeformConv", 19, "X:T W:T offset:T B?:T mask?:T", "Y:T", "T:float|bfloat16",
       GEOMETRY " offset_group:int=1",
       "A convolution whose taps are moved by offsets and weighted by a mask.",
       CONVOLUTION(GEMM_DEFORMED)),
    OP("ConvInteger", 10, "x:A w:B x_zero_point?:A w_zero_point?:B", "y:int32", INTEGER_GEMM_TYPES,
       PADDED_GEOMETRY, "A convolution of 8-bit integers, less their zero points, with exact sums.",
       CONVOLUTION(GEMM_INTEGER)),
    OP("QLinearConv", 10,
       "x:A x_scale:S x_zero_point:A w:B w_scale:S w_zero_point:B y_scale:S "
       "y_zero_point:Y B?:int32",
       "y:Y", INTEGER_GEMM_TYPES " Y:int8|uint8 S:float32", PADDED_GEOMETRY,
       "A convolution with quantised operands and a quantised result.",
       CONVOLUTION(GEMM_QUANTIZED)),
};

const ops_family ops_conv_family = {OPS(ops)};
