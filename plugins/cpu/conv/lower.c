/* Turns ONNX's convolutions and pools into blocks between two Transposes. */
#include "block.h"
#include "conv.h"
#include "layout/layout.h"

enum { FEW_FILTERS = 4 };

static ge_status replace_by_block(ge_graph *graph, const ge_node *node, cpu_block *block) {
    int32_t rank = (int32_t)block->params.rank;
    if (!block->operands[CPU_IMAGE]) {
        block->operands[CPU_IMAGE] = cpu_to_channels_last(graph, ge_node_input(node, 0), rank);
    }
    ge_value *y = ge_node_output(cpu_block_emit(graph, block), 0);
    ge_graph_replace(graph, ge_node_output(node, 0), cpu_to_channels_first(graph, y, rank));
    return ge_graph_status(graph);
}

/* With a small channel multiplier, a depthwise convolution is a plain one of repeated channels. */
static ge_value *repeat_channels(ge_graph *graph, ge_value *image, const cpu_layer *layer) {
    ge_tensor list = {.type = GE_INT64, .rank = 1, .shape = {layer->filters}};
    ge_value *sources = ge_graph_new_constant(graph, NULL, &list);
    for (int64_t i = 0; sources && i < layer->filters; i++) {
        ((int64_t *)list.data)[i] = i / (layer->filters / layer->channels);
    }
    return ge_emit(graph, "Gather", GE_INPUTS(image, sources), GE_ATTRIBUTES(GE_INT("axis", -1)));
}

ge_status cpu_lower_conv(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *weights = ge_node_input(node, 1), *bias = ge_node_input(node, 2);
    const ge_tensor *w = ge_value_tensor(weights);
    cpu_layer layer = {.groups = ge_node_int(node, "group"), .filters = w->shape[0]};
    if (cpu_prefers_planar(node) || !cpu_is_float(weights) || ge_tensor_count(w) <= 0 ||
        layer.groups < 1 || !cpu_layer_read(&layer, node, w->rank - 2, w->shape + 2) ||
        layer.filters % layer.groups ||
        (bias && ge_tensor_count(ge_value_tensor(bias)) != layer.filters)) {
        return GE_OK;
    }
    layer.channels = w->shape[1] * layer.groups;
    const ge_tensor *x = ge_value_tensor(ge_node_input(node, 0));
    ge_value *image = cpu_to_channels_last(graph, ge_node_input(node, 0), w->rank);
    if (layer.groups == layer.channels && layer.groups > 1 && layer.filters > layer.groups &&
        layer.filters <= FEW_FILTERS * layer.groups && x->shape[1] == layer.channels) {
        image = repeat_channels(graph, image, &layer);
        layer.groups = layer.channels = layer.filters;
    }
    bool is_depthwise = layer.groups == layer.channels && layer.groups == layer.filters;
    int index = is_depthwise ? CPU_MIDDLE : CPU_FIRST;
    layer.kind = is_depthwise ? CPU_DEPTHWISE : CPU_CONV;
    if (is_depthwise) {
        weights = cpu_emit_with_list(graph, "Reshape", weights,
                                     GE_COUNTED(layer.filters, cpu_layer_taps(&layer)));
        weights = GE_EMIT(graph, "Transpose", weights);
    }
    cpu_block block = {.params = {.rank = w->rank, .winograd = cpu_allows_winograd(graph)}};
    block.params.layers[index] = layer;
    block.operands[CPU_WEIGHTS + index] = weights;
    block.operands[CPU_BIAS + index] = bias;
    block.operands[CPU_IMAGE] = image;
    return replace_by_block(graph, node, &block);
}

ge_status cpu_lower_pool(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    int32_t axes;
    ge_node_ints(node, "kernel_shape", &axes);
    cpu_block block = {.params = {.rank = axes + 2}};
    cpu_layer *layer = &block.params.layers[CPU_MIDDLE];
    const ge_value *indices = ge_node_output(node, 1);
    if (cpu_prefers_planar(node) || !cpu_is_float(ge_node_input(node, 0)) ||
        !cpu_layer_read(layer, node, axes, NULL) || ge_value_reader(indices, 0) ||
        ge_value_is_output(indices)) {
        return GE_OK;
    }
    layer->kind = ge_node_is(node, "MaxPool")              ? CPU_MAXIMUM
                  : ge_node_int(node, "count_include_pad") ? CPU_AVERAGE_WITH_PADDING
                                                           : CPU_AVERAGE;
    if (layer->kind == CPU_MAXIMUM && layer->down.kernel >= CPU_SEPARATED_KERNEL &&
        layer->across.kernel >= CPU_SEPARATED_KERNEL) {
        const cpu_axis one_tap = {.kernel = 1, .stride = 1, .dilation = 1}, across = layer->across;
        layer->across = one_tap;
        block.operands[CPU_IMAGE] = cpu_to_channels_last(graph, ge_node_input(node, 0), 4);
        block.operands[CPU_IMAGE] = ge_node_output(cpu_block_emit(graph, &block), 0);
        layer->down = one_tap;
        layer->across = across;
    }
    return replace_by_block(graph, node, &block);
}

/* A BatchNormalization that was not folded into a convolution is a depthwise convolution of one
 * tap, and fuses as one. */
ge_status cpu_lower_batch_normalization(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_value *x = cpu_channels_last_source(ge_node_input(node, 0));
    int64_t channels = ge_tensor_count(ge_value_tensor(ge_node_input(node, 1)));
    bool fits = x && cpu_is_float(x) && channels > 0 && ge_node_output_count(node) == 1 &&
                !ge_node_int(node, "training_mode");
    for (int32_t i = 1; fits && i < 5; i++) {
        const ge_value *list = ge_node_input(node, i);
        fits = ge_value_is_constant(list) && cpu_is_float(list) && ge_value_tensor(list)->rank == 1;
    }
    if (!fits) {
        return GE_OK;
    }
    float epsilon = (float)ge_node_float(node, "epsilon");
    ge_value *deviation =
        GE_EMIT(graph, "Add", ge_node_input(node, 4), ge_emit_scalar(graph, GE_FLOAT32, &epsilon));
    deviation = GE_EMIT(graph, "Sqrt", deviation);
    ge_value *factor = GE_EMIT(graph, "Div", ge_node_input(node, 1), deviation);
    ge_value *shift = GE_EMIT(graph, "Mul", ge_node_input(node, 3), factor);
    cpu_axis one_tap = {.kernel = 1, .stride = 1, .dilation = 1};
    cpu_block block = {.params = {.rank = ge_value_tensor(x)->rank}};
    block.params.layers[CPU_MIDDLE] = (cpu_layer){
        CPU_DEPTHWISE, CPU_PADS_EXPLICIT, one_tap, one_tap, channels, channels, channels};
    block.operands[CPU_WEIGHTS + CPU_MIDDLE] = factor;
    block.operands[CPU_BIAS + CPU_MIDDLE] = GE_EMIT(graph, "Sub", ge_node_input(node, 2), shift);
    return replace_by_block(graph, node, &block);
}
