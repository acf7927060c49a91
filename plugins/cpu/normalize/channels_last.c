/* Instance normalisation of a channels-last image. cpu.ChannelMoments measures each channel, and
 * elementwise nodes do the rest, so that they fuse with those that follow:
 *
 *   y = ((x * SHRINK - coarse) - fine) * factor
 *
 * The mean has two terms, since one float may be too coarse. */
#include "layout/layout.h"
#include "normalize.h"
#include "reduce/reduce.h"

#include <float.h>

/* With it the difference cannot overflow, and the factor is never denormal. */
#define SHRINK 0.25F

enum { COARSE, FINE, FACTOR, OUTPUTS };
/* A block stays in the cache for its second pass. */
enum { BLOCK_PIXELS = 128, BLOCK_CHANNELS = 256 };

typedef struct moments {
    double mean, squares; /* the sum of the squared deviations */
} moments;

typedef struct plan {
    int64_t images, pixels, channels, blocks, tasks; /* `blocks` of pixels in each image */
    float epsilon;
} plan;

static ge_status infer(ge_call *call) {
    for (int i = 0; i < OUTPUTS; i++) {
        *call->out[i] = *call->in[0];
        for (int32_t axis = 1; axis < call->in[0]->rank - 1; axis++) {
            call->out[i]->shape[axis] = 1;
        }
    }
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    plan p = {.images = x->shape[0],
              .pixels = ge_count_axes(x, 1, x->rank - 1),
              .channels = x->shape[x->rank - 1],
              .epsilon = (float)ge_node_float(call->node, "epsilon")};
    p.blocks = ge_ceil_div(p.pixels, BLOCK_PIXELS);
    setup->flops = 4.0 * (double)ge_tensor_count(x);
    setup->cost_ns = 20 + setup->flops / 32;
    setup->scratch_bytes = (size_t)(p.images * p.blocks * p.channels) * sizeof(moments);
    p.tasks = cpu_short_task_count(call, setup->cost_ns);
    return ge_call_keep(call, &p, sizeof p);
}

static int64_t pixels_of(const plan *p, int64_t block) {
    return ge_min(BLOCK_PIXELS, p->pixels - block % p->blocks * BLOCK_PIXELS);
}

static moments measure_in_float64(int64_t count, const float *x, int64_t stride) {
    moments found = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        found.mean += x[i * stride];
    }
    found.mean /= (double)count;
    for (int64_t i = 0; i < count; i++) {
        found.squares += (x[i * stride] - found.mean) * (x[i * stride] - found.mean);
    }
    return found;
}

static void measure_block(const ge_call *call, int64_t pixels, int64_t channels, const float *x,
                          moments *found) {
    const plan *p = call->prepared;
    const cpu_reduce_kernels *reduce = cpu_kernels_of(call)->reduce;
    float centres[BLOCK_CHANNELS], sums[BLOCK_CHANNELS], squares[BLOCK_CHANNELS];
    double share = 1 / (double)pixels;
    reduce->reduce_columns(CPU_REDUCE_SUM, pixels, channels, x, p->channels, centres);
    for (int64_t c = 0; c < channels; c++) {
        centres[c] *= (float)share;
    }
    reduce->deviate_columns(pixels, channels, x, p->channels, centres, sums, squares);
    for (int64_t c = 0; c < channels; c++) {
        double fine = sums[c] * share;
        found[c] = (moments){centres[c] + fine, squares[c] - sums[c] * fine};
        /* A variance below the square of the centre's rounding error is mostly noise. */
        double padded = found[c].squares * share + p->epsilon;
        if (!(squares[c] <= FLT_MAX && padded >= CPU_MIN_SQUARES && padded >= fine * fine)) {
            found[c] = measure_in_float64(pixels, x + c, p->channels);
        }
    }
}

static void measure_blocks(const ge_call *call, const void *context, int64_t first, int64_t end,
                           void *scratch) {
    (void)scratch;
    const plan *p = context;
    for (int64_t block = first; block < end; block++) {
        int64_t pixel = block / p->blocks * p->pixels + block % p->blocks * BLOCK_PIXELS;
        for (int64_t c = 0; c < p->channels; c += BLOCK_CHANNELS) {
            measure_block(call, pixels_of(p, block), ge_min(BLOCK_CHANNELS, p->channels - c),
                          (const float *)call->in[0]->data + pixel * p->channels + c,
                          (moments *)call->scratch + block * p->channels + c);
        }
    }
}

/* Joins an image's blocks into the first, as Chan, Golub and LeVeque do. */
static void join_blocks(const plan *p, moments *all) {
    for (int64_t block = 1; block < p->blocks; block++) {
        const moments *part = all + block * p->channels;
        double done = (double)(block * BLOCK_PIXELS), count = (double)pixels_of(p, block);
        double share = count / (done + count);
        for (int64_t c = 0; c < p->channels; c++) {
            double gap = part[c].mean - all[c].mean;
            all[c].mean += gap * share;
            all[c].squares += part[c].squares + gap * gap * done * share;
        }
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    float *coarse = call->out[COARSE]->data, *fine = call->out[FINE]->data;
    float *factor = call->out[FACTOR]->data;
    ge_parallel_ranges(call, p->images * p->blocks, 1, p->tasks, measure_blocks, p);
    for (int64_t image = 0, i = 0; image < p->images && !ge_call_cancelled(call); image++) {
        moments *all = (moments *)call->scratch + image * p->blocks * p->channels;
        join_blocks(p, all);
        for (int64_t c = 0; c < p->channels; c++, i++) {
            moments found = p->pixels ? all[c] : (moments){0, 0};
            double variance = fmax(found.squares, 0) / (double)p->pixels;
            coarse[i] = (float)(found.mean * SHRINK);
            fine[i] = (float)(found.mean * SHRINK - coarse[i]);
            factor[i] = (float)(1 / (SHRINK * sqrt(variance + p->epsilon)));
        }
    }
    return GE_OK;
}

/* Whether the node is an instance normalisation. A LayerNormalization along a sequence is one. */
static bool normalizes_channels(const ge_node *node, const ge_tensor *image) {
    bool is_instance = ge_node_is(node, "InstanceNormalization");
    int64_t axis = is_instance ? 2 : ge_node_int(node, "axis");
    bool fits = (axis == 2 || axis == 2 - image->rank) && ge_node_output_count(node) == 1;
    for (int32_t i = 1; fits && i < ge_node_input_count(node); i++) {
        const ge_value *operand = ge_node_input(node, i);
        int64_t count = cpu_is_float(operand) ? ge_tensor_count(ge_value_tensor(operand)) : 0;
        fits = count > 0 && count == (is_instance ? image->shape[image->rank - 1] : 1);
    }
    return fits;
}

ge_status cpu_sink_past_normalization(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = cpu_channels_last_source(ge_node_input(node, 0));
    if (!cpu_is_float(x) || cpu_rank(x) < 3 || !cpu_is_channels_last(x) ||
        !normalizes_channels(node, ge_value_tensor(x))) {
        return GE_OK;
    }
    const ge_node *measured =
        ge_emit_node(graph, "cpu.ChannelMoments", OUTPUTS, GE_INPUTS(x),
                     GE_ATTRIBUTES(GE_FLOAT("epsilon", ge_node_float(node, "epsilon"))));
    ge_value *y = GE_EMIT(graph, "Mul", x, ge_emit_scalar(graph, GE_FLOAT32, &(float){SHRINK}));
    y = GE_EMIT(graph, "Sub", y, ge_node_output(measured, COARSE));
    y = GE_EMIT(graph, "Sub", y, ge_node_output(measured, FINE));
    y = GE_EMIT(graph, "Mul", y, ge_node_output(measured, FACTOR));
    float scale = 0;
    if (!cpu_match_scalar(ge_node_input(node, 1), cpu_rank(x), &scale) || scale != 1) {
        y = GE_EMIT(graph, "Mul", y, ge_node_input(node, 1));
    }
    y = ge_node_input(node, 2) ? GE_EMIT(graph, "Add", y, ge_node_input(node, 2)) : y;
    ge_graph_replace(graph, ge_node_output(node, 0), cpu_to_channels_first(graph, y, cpu_rank(x)));
    return ge_graph_status(graph);
}

const ge_op cpu_channel_moments_op = {
    .inputs = "X:T",
    .outputs = "coarse:T fine:T factor:T",
    .types = "T:float32",
    .attributes = "epsilon:float",
    .summary = "What standardises each channel of a channels-last image.",
    .infer = infer,
    .kernel = {.prepare = prepare, .run = run},
};
