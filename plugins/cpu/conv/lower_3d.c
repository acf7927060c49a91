/* Turns 3-D convolutions and pools, of [images, channels, depth, height, width], into 2-D ones.
 * Only the number of images may be unknown. */
#include "conv.h"
#include "layout/layout.h"

#include <gengine/kit/window.h>

enum { DEPTH, HEIGHT, WIDTH, AXES };
/* Keeps the list of slices small, and all products of sizes far from overflowing. */
#define MAX_AXIS 4096

static bool is_volume(const ge_value *value) {
    const ge_tensor *tensor = ge_value_tensor(value);
    bool fits = tensor->type == GE_FLOAT32 && tensor->rank == 2 + AXES;
    for (int32_t axis = 1; fits && axis < tensor->rank; axis++) {
        fits = tensor->shape[axis] > 0 && tensor->shape[axis] <= MAX_AXIS;
    }
    return fits;
}

static bool read_window(const ge_node *node, const int64_t *kernel, ge_window *window) {
    const ge_value *x = ge_node_input(node, 0);
    return is_volume(x) && is_volume(ge_node_output(node, 0)) &&
           !ge_window_resolve(window, node, AXES, ge_value_tensor(x)->shape + 2, kernel) &&
           window->kernel[DEPTH] <= MAX_AXIS;
}

/* The node's op on two axes of its window, from `first` on. */
static ge_value *emit_2d(ge_graph *graph, const ge_node *node, const ge_window *window, int first,
                         ge_value *const *inputs, int32_t input_count) {
    const int64_t *before = window->before + first, *after = window->after + first;
    int64_t pads[] = {before[0], before[1], after[0], after[1]};
    ge_attribute attributes[6] = {GE_INTS("kernel_shape", 2, window->kernel + first),
                                  GE_INTS("strides", 2, window->stride + first),
                                  GE_INTS("dilations", 2, window->dilation + first),
                                  GE_INTS("pads", 4, pads)};
    int32_t count = 4;
    if (ge_node_is(node, "Conv")) {
        attributes[count++] = GE_INT("group", ge_node_int(node, "group"));
    } else if (ge_node_int(node, "ceil_mode") && ge_window_pads_as(node, "NOTSET")) {
        attributes[count++] = GE_INT("ceil_mode", 1);
    }
    if (ge_node_int(node, "count_include_pad")) {
        attributes[count++] = GE_INT("count_include_pad", 1);
    }
    return ge_emit(graph, ge_node_op(node), inputs, input_count, attributes, count);
}

/* For each slice of the output, the input's slices under the window become channels of an image. */
static ge_value *stack_slices(ge_graph *graph, ge_value *x, const ge_window *window) {
    int64_t channels = ge_value_tensor(x)->shape[1], taps = window->kernel[DEPTH];
    ge_tensor list = {.type = GE_INT64, .rank = 2, .shape = {window->output[DEPTH], taps}};
    ge_value *slices = ge_graph_new_constant(graph, NULL, &list);
    int64_t zeros = window->input[DEPTH]; /* the slice that stands for all padding */
    for (int64_t i = 0; slices && i < ge_tensor_count(&list); i++) {
        int64_t at = i / taps * window->stride[DEPTH] + i % taps * window->dilation[DEPTH] -
                     window->before[DEPTH];
        ((int64_t *)list.data)[i] = at >= 0 && at < zeros ? at : zeros;
    }
    if (window->before[DEPTH] > 0 || window->after[DEPTH] > 0) {
        ge_value *pads = GE_EMIT_INTS(graph, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0);
        x = GE_EMIT(graph, "Pad", x, pads);
    }
    x = ge_emit(graph, "Gather", GE_INPUTS(x, slices), GE_ATTRIBUTES(GE_INT("axis", 2)));
    x = ge_emit_transpose(graph, x, GE_COUNTED(0, 2, 1, 3, 4, 5));
    return cpu_emit_with_list(
        graph, "Reshape", x,
        GE_COUNTED(-1, channels * taps, window->input[HEIGHT], window->input[WIDTH]));
}

ge_status cpu_lower_conv_3d(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *weights = ge_node_input(node, 1);
    const int64_t *w = ge_value_tensor(weights)->shape;
    ge_window window;
    if (!is_volume(weights) || !read_window(node, w + 2, &window)) {
        return GE_OK;
    }
    const int64_t *y = ge_value_tensor(ge_node_output(node, 0))->shape;
    ge_value *images = stack_slices(graph, ge_node_input(node, 0), &window);
    weights =
        cpu_emit_with_list(graph, "Reshape", weights, GE_COUNTED(-1, w[1] * w[2], w[3], w[4]));
    images =
        emit_2d(graph, node, &window, HEIGHT, GE_INPUTS(images, weights, ge_node_input(node, 2)));
    images = cpu_emit_with_list(graph, "Reshape", cpu_to_channels_last(graph, images, 4),
                                GE_COUNTED(-1, y[2], y[3], y[4], y[1]));
    ge_graph_replace(graph, ge_node_output(node, 0),
                     ge_emit_transpose(graph, images, GE_COUNTED(0, 4, 1, 2, 3)));
    return ge_graph_status(graph);
}

/* A pool is separable: along the depth first, and then within the slices. */
ge_status cpu_lower_pool_3d(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_value *indices = ge_node_output(node, 1);
    ge_window window;
    if (!read_window(node, NULL, &window) || ge_value_reader(indices, 0) ||
        ge_value_is_output(indices)) {
        return GE_OK;
    }
    const int64_t *x = ge_value_tensor(ge_node_input(node, 0))->shape;
    const int64_t *y = ge_value_tensor(ge_node_output(node, 0))->shape;
    ge_window deep = window;
    deep.rank = 1;
    ge_window_append_axis(&deep, 1);
    /* A slice's pixels serve as channels, and then the slices do. */
    ge_value *pooled = cpu_emit_with_list(graph, "Reshape", ge_node_input(node, 0),
                                          GE_COUNTED(-1, x[2], 1, x[3] * x[4]));
    pooled = emit_2d(graph, node, &deep, DEPTH, GE_INPUTS(cpu_to_channels_first(graph, pooled, 4)));
    pooled = cpu_emit_with_list(graph, "Reshape", cpu_to_channels_last(graph, pooled, 4),
                                GE_COUNTED(-1, x[1] * y[2], x[3], x[4]));
    pooled = emit_2d(graph, node, &window, HEIGHT, GE_INPUTS(pooled));
    ge_graph_replace(
        graph, ge_node_output(node, 0),
        cpu_emit_with_list(graph, "Reshape", pooled, GE_COUNTED(-1, y[1], y[2], y[3], y[4])));
    return ge_graph_status(graph);
}

ge_status cpu_lower_global_pool_3d(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const char *reduction = ge_node_is(node, "GlobalMaxPool") ? "ReduceMax" : "ReduceMean";
    if (is_volume(ge_node_input(node, 0))) {
        ge_value *axes = GE_EMIT_INTS(graph, 2, 3, 4);
        ge_graph_replace(graph, ge_node_output(node, 0),
                         GE_EMIT(graph, reduction, ge_node_input(node, 0), axes));
    }
    return ge_graph_status(graph);
}
