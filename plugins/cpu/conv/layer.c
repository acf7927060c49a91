/* Reads a layer's window from a node, and fits it to an input. */
#include "layer.h"

#include <gengine/kit/window.h>
#include <inttypes.h>

/* Beyond these, padded copies would be absurdly large and their sizes could overflow. */
#define MAX_REACH 8192
#define MAX_IMAGE 0x1p44

static cpu_padding padding_of(const ge_node *node) {
    if (ge_window_pads_same(node)) {
        return ge_window_pads_as(node, "SAME_UPPER") ? CPU_PADS_SAME_UPPER : CPU_PADS_SAME_LOWER;
    }
    bool rounds_up = ge_node_int(node, "ceil_mode") && ge_window_pads_as(node, "NOTSET");
    return rounds_up ? CPU_PADS_EXPLICIT_CEIL : CPU_PADS_EXPLICIT;
}

bool cpu_layer_read(cpu_layer *layer, const ge_node *node, int32_t axes, const int64_t *kernel) {
    ge_window window;
    if (axes < 1 || axes > 2 || ge_window_read(&window, node, axes, NULL, kernel)) {
        return false;
    }
    layer->padding = padding_of(node);
    layer->down = (cpu_axis){.kernel = 1, .stride = 1, .dilation = 1};
    for (int32_t i = 0; i < axes; i++) {
        cpu_axis *axis = i == axes - 1 ? &layer->across : &layer->down;
        *axis = (cpu_axis){.kernel = window.kernel[i],
                           .stride = window.stride[i],
                           .dilation = window.kernel[i] == 1 ? 1 : window.dilation[i],
                           .before = window.before[i],
                           .after = window.after[i]};
        if (axis->kernel < 1 || cpu_axis_span(axis, 2) + axis->before + axis->after > MAX_REACH) {
            return false;
        }
    }
    return true;
}

static bool resolve_axis(const cpu_layer *layer, cpu_axis *axis, int64_t input) {
    cpu_padding padding = (cpu_padding)layer->padding;
    ge_window window = {.rank = 1,
                        .is_pool = layer->kind > CPU_DEPTHWISE,
                        .input = {input},
                        .kernel = {axis->kernel},
                        .stride = {axis->stride},
                        .dilation = {axis->dilation},
                        .before = {axis->before},
                        .after = {axis->after}};
    if (padding >= CPU_PADS_SAME_UPPER) {
        ge_window_fit_same(&window, 0, padding == CPU_PADS_SAME_UPPER);
    } else if (!ge_window_fit_padded(&window, 0, padding == CPU_PADS_EXPLICIT_CEIL)) {
        return false;
    }
    axis->input = input;
    axis->output = window.output[0];
    axis->before = window.before[0];
    axis->after = window.after[0];
    return true;
}

static double padded_size(const cpu_axis *axis) {
    return (double)ge_max(axis->input, 1) + (double)(axis->before + cpu_axis_span(axis, 2)) +
           (double)axis->after;
}

ge_status cpu_layer_resolve(const ge_call *call, cpu_layer *layer, int64_t height, int64_t width,
                            int64_t channels) {
    if (layer->kind > CPU_DEPTHWISE) {
        layer->channels = layer->filters = channels;
    }
    if (channels >= 0 && channels != layer->channels) {
        return ge_call_fail(call,
                            "the weights take %" PRId64 " channels, but the input has %" PRId64,
                            layer->channels, channels);
    }
    if (height > INT32_MAX || width > INT32_MAX) {
        return ge_call_fail(call, "a spatial axis may have at most 2^31 - 1 elements");
    }
    if (!resolve_axis(layer, &layer->down, height) || !resolve_axis(layer, &layer->across, width)) {
        return ge_call_fail(call, "the window is larger than the padded input");
    }
    double floats = padded_size(&layer->down) * padded_size(&layer->across) *
                    (double)ge_max(layer->channels, layer->filters);
    return floats > MAX_IMAGE ? ge_call_fail(call, "the padded image is too large") : GE_OK;
}
