/* ConvTranspose and DepthToSpace on channels-last images.
 *
 * With stride s, the outputs of a ConvTranspose fall into s phases along each axis, and each phase
 * is an ordinary convolution by every s-th tap. One convolution computes all phases as channels,
 * and a DepthToSpace spreads them out. */
#include "conv_transpose.h"
#include "graph/activation.h"
#include "layout/layout.h"
#include "loops/tasks.h"

#include <gengine/kit/window.h>

enum { MOST_PHASES = 64 };

static ge_status infer(ge_call *call) {
    cpu_spreading s = cpu_spreading_of(call);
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

static int64_t task_count(const ge_call *call) {
    return cpu_task_count(call->threads, (double)ge_tensor_count(call->out[0]) / 4);
}

static void spread_row(const cpu_spreading *s, int64_t width, int64_t channels, const float *in,
                       float *out) {
    int64_t phases = cpu_phase_count(s);
    int64_t phase = s->before[ACROSS] % s->factors[ACROSS];
    in += s->before[ACROSS] / s->factors[ACROSS] * phases * channels;
    for (int64_t x = 0; x < width; x++, out += channels) {
        if (s->phases_inside) {
            for (int64_t c = 0; c < channels; c++) {
                out[c] = in[c * phases + phase];
            }
        } else {
            memcpy(out, in + phase * channels, channels * sizeof *out);
        }
        if (++phase == s->factors[ACROSS]) {
            phase = 0;
            in += phases * channels;
        }
    }
}

static void spread_rows(void *context, int64_t task, void *scratch) {
    (void)scratch;
    const ge_call *call = context;
    const ge_tensor *x = call->in[0], *y = call->out[0];
    cpu_spreading s = cpu_spreading_of(call);
    int64_t height = y->rank == 4 ? y->shape[1] : 1, in_height = y->rank == 4 ? x->shape[1] : 1;
    int64_t width = y->shape[y->rank - 2], channels = y->shape[y->rank - 1];
    int64_t in_row = x->shape[x->rank - 2] * x->shape[x->rank - 1];
    ge_range rows = ge_split(y->shape[0] * height, 1, task_count(call), task);
    for (int64_t row = rows.first; row < rows.end && !ge_call_cancelled(call); row++) {
        int64_t at = row % height + s.before[DOWN];
        int64_t phase = at % s.factors[DOWN] * s.factors[ACROSS];
        const float *in = (const float *)x->data + phase * (s.phases_inside ? 1 : channels) +
                          (row / height * in_height + at / s.factors[DOWN]) * in_row;
        spread_row(&s, width, channels, in, (float *)y->data + row * width * channels);
    }
}

static ge_status run(ge_call *call) {
    ge_parallel_for(call, task_count(call), spread_rows, call);
    return GE_OK;
}

static ge_status replace_by_spreading(ge_graph *graph, const ge_value *old_value, ge_value *x,
                                      int32_t rank, const cpu_spreading *s) {
    ge_value *y =
        ge_emit(graph, "cpu.DepthToSpace", GE_INPUTS(x), GE_ATTRIBUTES(cpu_spreading_attribute(s)));
    ge_graph_replace(graph, old_value, cpu_to_channels_first(graph, y, rank));
    return ge_graph_status(graph);
}

ge_status cpu_lower_depth_to_space(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = cpu_channels_last_source(ge_node_input(node, 0));
    const ge_tensor *image = ge_value_tensor(x);
    const char *mode = ge_node_string(node, "mode");
    int64_t size = ge_node_int(node, "blocksize");
    if (!x || image->type != GE_FLOAT32 || image->rank != 4 || image->shape[3] <= 0 || size < 1 ||
        size > MOST_PHASES) {
        return GE_OK;
    }
    cpu_spreading s = {.factors = {size, size}, .phases_inside = mode && strcmp(mode, "CRD") == 0};
    return replace_by_spreading(graph, ge_node_output(node, 0), x, 4, &s);
}

/* Describes the convolution and the spreading. Neither depends on the input's size, unless the
 * node states the output's, so a long input stands in for an unknown one. */
static bool split_phases(const ge_node *node, const ge_tensor *w, cpu_layer *layer,
                         cpu_spreading *s) {
    const ge_tensor *x = ge_value_tensor(ge_node_input(node, 0));
    int32_t axes = w->rank - 2;
    int64_t input[2];
    for (int32_t i = 0; i < axes; i++) {
        bool is_known = x->rank == w->rank && x->shape[2 + i] >= 0;
        if (!is_known && ge_node_attribute(node, "output_shape")) {
            return false;
        }
        input[i] = is_known ? x->shape[2 + i] : 1 << 16;
    }
    ge_window window;
    bool fits = !ge_window_resolve_transposed(&window, node, axes, input, w->shape + 2);
    layer->down = (cpu_axis){.kernel = 1, .stride = 1, .dilation = 1};
    for (int32_t i = 0, to = 2 - axes; fits && i < axes; i++, to++) {
        int64_t stride = window.stride[i], taps = ge_ceil_div(window.kernel[i], stride);
        int64_t end = window.before[i] + window.output[i];
        int64_t after = ge_max(ge_ceil_div(end, stride) - input[i], taps - 1);
        *(to == DOWN ? &layer->down : &layer->across) =
            (cpu_axis){.kernel = taps,
                       .stride = 1,
                       .dilation = 1,
                       .before = taps - 1,
                       .after = after,
                       .idle = window.kernel[i] % stride != 0};
        s->factors[to] = stride;
        s->before[to] = window.before[i];
        s->after[to] = (input[i] + after) * stride - end;
        fits = window.dilation[i] == 1 && window.before[i] >= 0 && stride <= MOST_PHASES &&
               after <= MOST_PHASES;
    }
    return fits;
}

/* Sends each weight to its phase, where the taps run backwards. Taps that remain are 0. */
static void scatter_weights(const ge_tensor *w, const float *from, const cpu_layer *layer,
                            const cpu_spreading *s, float *to) {
    int64_t width = w->shape[w->rank - 1], height = w->rank == 4 ? w->shape[2] : 1;
    int64_t channels = layer->channels / layer->groups, filters = w->shape[1];
    memset(to, 0, layer->filters * cpu_layer_depth(layer) * sizeof *to);
    for (int64_t tap = 0; tap < height * width; tap++) {
        int64_t y = tap / width, x = tap % width;
        int64_t phase = y % s->factors[DOWN] * s->factors[ACROSS] + x % s->factors[ACROSS];
        int64_t place = cpu_layer_taps(layer) - 1 - y / s->factors[DOWN] * layer->across.kernel -
                        x / s->factors[ACROSS];
        for (int64_t c = 0; c < layer->channels; c++) {
            for (int64_t f = 0, first = c / channels * filters, row = c % channels; f < filters;
                 f++) {
                int64_t filter = cpu_phase_channel(s, filters, first + f, phase);
                to[(filter * channels + row) * cpu_layer_taps(layer) + place] =
                    from[(c * filters + f) * height * width + tap];
            }
        }
    }
}

static ge_value *repeat_bias(ge_graph *graph, ge_value *bias, const cpu_spreading *s) {
    int64_t repeats[2] = {1, 1};
    repeats[s->phases_inside] = cpu_phase_count(s);
    ge_value *axis = ge_emit_ints(graph, 1, &s->phases_inside);
    bias = ge_emit(graph, "Unsqueeze", GE_INPUTS(bias, axis), GE_NO_ATTRIBUTES);
    return ge_emit(graph, "Tile", GE_INPUTS(bias, ge_emit_ints(graph, 2, repeats)),
                   GE_NO_ATTRIBUTES);
}

ge_status cpu_lower_conv_transpose(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_value *weights = ge_node_input(node, 1);
    ge_value *bias = ge_node_input(node, 2);
    const ge_tensor *w = ge_value_tensor(weights);
    cpu_block block = {.form = {.rank = w->rank, .winograd = cpu_allows_winograd(graph)}};
    cpu_layer *layer = &block.form.layers[CPU_FIRST];
    *layer = (cpu_layer){
        .kind = CPU_DENSE, .channels = w->shape[0], .groups = ge_node_int(node, "group")};
    cpu_spreading s = {.factors = {1, 1}, .phases_inside = layer->groups > 1};
    if (!ge_value_is_constant(weights) || w->type != GE_FLOAT32 || w->rank < 3 || w->rank > 4 ||
        ge_tensor_count(w) == 0 || (bias && !ge_value_is_constant(bias)) ||
        !split_phases(node, w, layer, &s)) {
        return GE_OK;
    }
    layer->filters = w->shape[1] * layer->groups * cpu_phase_count(&s);
    ge_tensor packed = {
        .type = GE_FLOAT32, .rank = 2, .shape = {layer->filters, cpu_layer_depth(layer)}};
    const float *numbers = ge_value_data(weights);
    block.operands[CPU_WEIGHTS] = ge_graph_new_constant(graph, NULL, &packed);
    if (!numbers || !block.operands[CPU_WEIGHTS]) {
        return GE_NO_MEMORY;
    }
    scatter_weights(w, numbers, layer, &s, packed.data);
    block.operands[CPU_BIAS] = bias ? repeat_bias(graph, bias, &s) : NULL;
    block.operands[CPU_IMAGE] = cpu_to_channels_last(graph, ge_node_input(node, 0), w->rank);
    const ge_value *y = ge_node_output(node, 0);
    const ge_value *activated = cpu_match_activation(y, &block.activations[CPU_FIRST]);
    return replace_by_spreading(graph, activated ? activated : y,
                                cpu_emit_phases(graph, node, &block, &s), w->rank, &s);
}

const ge_op cpu_depth_to_space_op = {
    .inputs = "X:T",
    .outputs = "Y:T",
    .types = "T:float32",
    .attributes = "spreading:ints",
    .summary = "Spreads channels over a channels-last image, and crops.",
    .infer = infer,
    .kernel = {.prepare = prepare, .run = run},
};
