/* cpu.ConvTransposeFixup: recomputes the phases that came out as NaN, without their zero taps. */
#include "conv_transpose.h"
#include "graph/activation.h"

#include <math.h>

/* The weights are [rows of taps, columns of taps, channels, filters of a group]. */
enum { IN_PHASES, IN_IMAGE, IN_WEIGHTS, IN_BIAS };

typedef struct fixup {
    cpu_polyphase polyphase;
    cpu_activation activation;
    int64_t groups, channels, filters; /* the last two of each group */
    int64_t input[2], output[2];
    int64_t pixels, tasks;
} fixup;

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[IN_IMAGE], *y = call->out[0], *w = call->in[IN_WEIGHTS];
    int64_t groups = ge_node_int(call->node, "group");
    fixup plan = {.polyphase = cpu_polyphase_of(call),
                  .activation = cpu_node_activation(call->node),
                  .groups = groups,
                  .channels = w->shape[2] / groups,
                  .filters = w->shape[3],
                  .input = {x->rank == 4 ? x->shape[1] : 1, x->shape[x->rank - 2]},
                  .output = {y->rank == 4 ? y->shape[1] : 1, y->shape[y->rank - 2]},
                  .pixels = ge_count_axes(y, 0, y->rank - 1)};
    setup->cost_ns = 20 + (double)(plan.pixels * groups);
    setup->task_scratch_bytes = cpu_float_bytes(2.0 * (double)plan.filters);
    plan.tasks = cpu_short_task_count(call, setup->cost_ns);
    ge_call_alias(call, GE_ALIAS_IN_PLACE, IN_PHASES, 0, 0);
    return ge_call_keep(call, &plan, sizeof plan);
}

/* Adds a phase's real taps to `sums`, which has room for twice the filters: the rest is scratch. */
static void add_taps(const ge_call *call, int64_t pixel, int64_t group, int64_t phase,
                     float *sums) {
    const fixup *plan = call->prepared;
    const int64_t *strides = plan->polyphase.factors, *kernel = call->in[IN_WEIGHTS]->shape;
    int64_t row = pixel / plan->output[ACROSS], top = row / plan->output[DOWN] * plan->input[DOWN];
    int64_t channels = plan->groups * plan->channels, first = group * plan->channels;
    const float *image = call->in[IN_IMAGE]->data, *weights = call->in[IN_WEIGHTS]->data;
    for (int64_t i = phase / strides[ACROSS]; i < kernel[DOWN]; i += strides[DOWN]) {
        for (int64_t j = phase % strides[ACROSS]; j < kernel[ACROSS]; j += strides[ACROSS]) {
            int64_t y = row % plan->output[DOWN] - i / strides[DOWN];
            int64_t x = pixel % plan->output[ACROSS] - j / strides[ACROSS];
            if (y < 0 || y >= plan->input[DOWN] || x < 0 || x >= plan->input[ACROSS]) {
                continue;
            }
            const float *tap =
                weights + ((i * kernel[ACROSS] + j) * channels + first) * plan->filters;
            cpu_kernels_of(call)->reduce->dot_columns(
                plan->channels, plan->filters, tap, plan->filters,
                image + ((top + y) * plan->input[ACROSS] + x) * channels + first,
                sums + plan->filters);
            for (int64_t f = 0; f < plan->filters; f++) {
                sums[f] += sums[plan->filters + f];
            }
        }
    }
}

static void recompute_group(const ge_call *call, int64_t pixel, int64_t group, float *y,
                            float *sums) {
    const fixup *plan = call->prepared;
    const float *bias = cpu_optional_data(call->in[IN_BIAS]);
    int64_t filters = plan->filters, first = group * filters;
    for (int64_t phase = 0; phase < cpu_phase_count(&plan->polyphase); phase++) {
        for (int64_t f = 0; f < filters; f++) {
            sums[f] = bias ? bias[first + f] : 0;
        }
        add_taps(call, pixel, group, phase, sums);
        cpu_kernels_of(call)->activation->activate(&plan->activation, 1, filters, sums, 0, sums, 0);
        for (int64_t f = 0; f < filters; f++) {
            y[cpu_phase_channel(&plan->polyphase, filters, first + f, phase)] = sums[f];
        }
    }
}

/* The last phase has every zero tap of any phase, so it is enough to test a group's last one. */
static void fix_pixels(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    const fixup *plan = context;
    int64_t width = plan->filters * cpu_phase_count(&plan->polyphase);
    for (int64_t pixel = first; pixel < end; pixel++) {
        float *y = (float *)call->out[0]->data + pixel * plan->groups * width;
        for (int64_t group = 0; group < plan->groups; group++) {
            if (isnan(y[(group + 1) * width - 1]) && !ge_call_cancelled(call)) {
                recompute_group(call, pixel, group, y, scratch);
            }
        }
    }
}

static ge_status run(ge_call *call) {
    const fixup *plan = call->prepared;
    if (call->out[0]->data != call->in[IN_PHASES]->data) {
        memcpy(call->out[0]->data, call->in[IN_PHASES]->data, ge_tensor_bytes(call->out[0]));
    }
    ge_parallel_ranges(call, plan->pixels, 1, plan->tasks, fix_pixels, plan);
    return GE_OK;
}

const ge_op cpu_conv_transpose_fixup_op = {
    .inputs = "phases:T X:T W:T B?:T",
    .outputs = "Y:T",
    .types = "T:float32",
    .attributes = "polyphase:ints group:int " CPU_ACTIVATION_SCHEMA,
    .summary = "Keeps a NaN or an infinity to the phases of a ConvTranspose that read it.",
    .kernel = {.prepare = prepare, .run = run},
};
