/* ConvTranspose in the forms that have no polyphase decomposition here, such as 3-D, dilated, or
 * with weights that vary: a product gives each input's window, and Col2Im adds the windows up. */
#include "conv_transpose.h"

#include <gengine/kit/window.h>

/* The windows may have this many elements for each of the output's, or else this many in all. */
enum { MAX_OVERLAP = 16, MAX_ELEMENTS = 1 << 26 };

/* With a stride of 1 it is a convolution by the weights turned round. */
static ge_value *emit_convolution(ge_graph *graph, const ge_node *node, const ge_window *window) {
    int64_t pads[2 * GE_WINDOW_MAX_RANK], lists[4][GE_WINDOW_MAX_RANK], order[GE_MAX_RANK] = {1, 0};
    int32_t rank = window->rank;
    for (int32_t i = 0; i < rank; i++) {
        int64_t reach = ge_window_extent(window, i) - 1;
        pads[i] = reach - window->before[i];
        pads[rank + i] = window->output[i] - window->input[i] + window->before[i];
        if (window->stride[i] != 1 || pads[i] < 0 || pads[rank + i] < 0) {
            return NULL;
        }
        lists[0][i] = lists[3][i] = -1;
        lists[1][i] = INT64_MIN;
        lists[2][i] = order[2 + i] = 2 + i;
    }
    ge_value *w = GE_EMIT(graph, "Slice", ge_node_input(node, 1),
                          ge_emit_ints(graph, rank, lists[0]), ge_emit_ints(graph, rank, lists[1]),
                          ge_emit_ints(graph, rank, lists[2]), ge_emit_ints(graph, rank, lists[3]));
    return ge_emit(graph, "Conv",
                   GE_INPUTS(ge_node_input(node, 0), ge_emit_transpose(graph, w, rank + 2, order),
                             ge_node_input(node, 2)),
                   GE_ATTRIBUTES(GE_INTS("pads", 2 * rank, pads),
                                 GE_INTS("dilations", rank, window->dilation)));
}

static ge_value *emit_columns(ge_graph *graph, const ge_node *node, const ge_window *window) {
    const ge_tensor *w = ge_value_tensor(ge_node_input(node, 1));
    int64_t pads[2 * GE_WINDOW_MAX_RANK], groups = ge_node_int(node, "group"), pixels = 1;
    int64_t rows = ge_count_axes(w, 1, w->rank), axes[GE_WINDOW_MAX_RANK];
    int32_t rank = window->rank;
    double windows = (double)(rows * groups), outputs = (double)(w->shape[1] * groups);
    for (int32_t i = 0; i < rank; i++) {
        /* The least padding after the output with which it has a window for each input. */
        int64_t span = (window->input[i] - 1) * window->stride[i] + ge_window_extent(window, i);
        int64_t after = span - window->before[i] - window->output[i];
        if (window->before[i] < 0 || after <= -window->stride[i]) {
            return NULL;
        }
        pads[i] = window->before[i];
        pads[rank + i] = ge_max(after, 0);
        pixels *= window->input[i];
        windows *= (double)window->input[i];
        outputs *= (double)window->output[i];
        axes[i] = i + 1;
    }
    if (windows > MAX_OVERLAP * outputs && windows > MAX_ELEMENTS) {
        return NULL;
    }
    int64_t depth = w->shape[0] / groups;
    ge_value *left = cpu_emit_with_list(graph, "Reshape", ge_node_input(node, 1),
                                        GE_COUNTED(groups, depth, rows));
    ge_value *right = cpu_emit_with_list(graph, "Reshape", ge_node_input(node, 0),
                                         GE_COUNTED(0, groups, depth, pixels));
    ge_value *y =
        GE_EMIT(graph, "MatMul", ge_emit_transpose(graph, left, GE_COUNTED(0, 2, 1)), right);
    y = cpu_emit_with_list(graph, "Reshape", y, GE_COUNTED(0, groups * rows, pixels));
    y = ge_emit(graph, "Col2Im",
                GE_INPUTS(y, ge_emit_ints(graph, rank, window->output),
                          ge_emit_ints(graph, rank, window->kernel)),
                GE_ATTRIBUTES(GE_INTS("pads", 2 * rank, pads),
                              GE_INTS("strides", rank, window->stride),
                              GE_INTS("dilations", rank, window->dilation)));
    ge_value *bias = ge_node_input(node, 2);
    return bias ? GE_EMIT(graph, "Add", y, cpu_emit_with_list(graph, "Unsqueeze", bias, rank, axes))
                : y;
}

ge_status cpu_expand_conv_transpose(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_tensor *x = ge_value_tensor(ge_node_input(node, 0));
    const ge_tensor *w = ge_value_tensor(ge_node_input(node, 1));
    ge_window window;
    if (x->type != GE_FLOAT32 || x->rank != w->rank || ge_tensor_count(w) <= 0 ||
        ge_count_axes(x, 1, x->rank) <= 0 ||
        ge_window_resolve_transposed(&window, node, w->rank - 2, x->shape + 2, w->shape + 2)) {
        return GE_OK;
    }
    ge_value *y = ge_node_int(node, "group") == 1 && window.rank <= 3
                      ? emit_convolution(graph, node, &window)
                      : NULL;
    y = y ? y : emit_columns(graph, node, &window);
    if (y) {
        ge_graph_replace(graph, ge_node_output(node, 0), y);
    }
    return ge_graph_status(graph);
}
