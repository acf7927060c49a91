/* Turns ConvTranspose into a convolution and a cpu.DepthToSpace, and DepthToSpace into that op. */
#include "conv_transpose.h"
#include "graph/activation.h"
#include "layout/layout.h"

#include <gengine/kit/window.h>

enum { MAX_PHASES = 64 };

static ge_status replace_by_depth_to_space(ge_graph *graph, const ge_value *old_value, ge_value *x,
                                           int32_t rank, const cpu_polyphase *s) {
    ge_value *y =
        ge_emit(graph, "cpu.DepthToSpace", GE_INPUTS(x), GE_ATTRIBUTES(cpu_polyphase_attribute(s)));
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
        size > MAX_PHASES) {
        return GE_OK;
    }
    cpu_polyphase s = {.factors = {size, size}, .phases_inside = mode && strcmp(mode, "CRD") == 0};
    return replace_by_depth_to_space(graph, ge_node_output(node, 0), x, 4, &s);
}

/* Describes the convolution and the phases. Neither depends on the input's size, unless the
 * node states the output's, so a long input stands in for an unknown one. */
static bool split_phases(const ge_node *node, const ge_tensor *w, cpu_layer *layer,
                         cpu_polyphase *s) {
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
                       .zero_taps = window.kernel[i] % stride != 0};
        s->factors[to] = stride;
        s->before[to] = window.before[i];
        s->after[to] = (input[i] + after) * stride - end;
        fits = window.dilation[i] == 1 && window.before[i] >= 0 && stride <= MAX_PHASES &&
               after <= MAX_PHASES;
    }
    return fits;
}

/* Sends each weight to its phase, where the taps run backwards. Taps that remain are 0. */
static void scatter_weights(const ge_tensor *w, const float *from, const cpu_layer *layer,
                            const cpu_polyphase *s, float *to) {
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

static ge_value *repeat_bias(ge_graph *graph, ge_value *bias, const cpu_polyphase *s) {
    int64_t repeats[2] = {1, 1};
    repeats[s->phases_inside] = cpu_phase_count(s);
    bias = cpu_emit_with_list(graph, "Unsqueeze", bias, 1, &s->phases_inside);
    return cpu_emit_with_list(graph, "Tile", bias, 2, repeats);
}

/* Emits the convolution that computes the phases, and the fixup if it has zero taps. */
static ge_value *emit_phases(ge_graph *graph, const ge_node *node, const cpu_block *block,
                             const cpu_polyphase *s) {
    const cpu_layer *layer = &block->params.layers[CPU_FIRST];
    const cpu_activation *activation = &block->activations[CPU_FIRST];
    ge_value *phases = ge_node_output(cpu_block_emit(graph, block), 0);
    ge_value *weights = ge_node_input(node, 1);
    if (!layer->down.zero_taps && !layer->across.zero_taps) {
        return phases;
    }
    if (block->params.rank == 3) {
        weights = cpu_emit_with_list(graph, "Unsqueeze", weights, GE_COUNTED(2));
    }
    weights = ge_emit_transpose(graph, weights, GE_COUNTED(2, 3, 0, 1));
    return ge_emit(graph, "cpu.ConvTransposeFixup",
                   GE_INPUTS(phases, block->operands[CPU_IMAGE], weights, ge_node_input(node, 2)),
                   GE_ATTRIBUTES(cpu_polyphase_attribute(s), GE_INT("group", layer->groups),
                                 CPU_ACTIVATION_ATTRIBUTES(*activation)));
}

ge_status cpu_lower_conv_transpose(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_value *weights = ge_node_input(node, 1);
    ge_value *bias = ge_node_input(node, 2);
    const ge_tensor *w = ge_value_tensor(weights);
    cpu_block block = {.params = {.rank = w->rank, .winograd = cpu_allows_winograd(graph)}};
    cpu_layer *layer = &block.params.layers[CPU_FIRST];
    *layer = (cpu_layer){
        .kind = CPU_CONV, .channels = w->shape[0], .groups = ge_node_int(node, "group")};
    cpu_polyphase s = {.factors = {1, 1}, .phases_inside = layer->groups > 1};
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
    return replace_by_depth_to_space(graph, activated ? activated : y,
                                     emit_phases(graph, node, &block, &s), w->rank, &s);
}
