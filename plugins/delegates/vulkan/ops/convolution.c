/* Convolutions and pools. Their shaders have the channels last, which is a matter of views. */
#include "ops.h"

static gpu_view channels_last(gpu_view x) {
    return gpu_move_axis(x, 1, x.rank - 1);
}

static gpu_view channels_first(gpu_view x) {
    return gpu_move_axis(x, x.rank - 1, 1);
}

static bool resolve_window(const gpu_call *call, const int64_t *kernel, bool is_transposed,
                           ge_window *window) {
    const gpu_view *x = &call->in[0];
    const char *fault =
        is_transposed
            ? ge_window_resolve_transposed(window, call->node, x->rank - 2, x->shape + 2, kernel)
            : ge_window_resolve(window, call->node, x->rank - 2, x->shape + 2, kernel);
    if (fault || window->rank > 3) {
        gpu_decline(call->builder, "%s", fault ? fault : "it has more than 3 spatial axes");
    }
    return !fault && window->rank <= 3;
}

/* Whether each input of a ConvTranspose has a block of outputs to itself, as in most U-Nets. */
static bool spreads_into_blocks(const ge_window *window) {
    bool does = true;
    for (int32_t axis = 0; axis < window->rank; axis++) {
        does = does && window->kernel[axis] == window->stride[axis] &&
               window->dilation[axis] == 1 && window->before[axis] == 0 &&
               window->output[axis] == window->input[axis] * window->stride[axis];
    }
    return does;
}

/* A product for each input, with no taps that miss. `weights` is [channels, filters, taps]. */
static gpu_view spread_into_blocks(const gpu_call *call, gpu_view x, const ge_window *window) {
    gpu_builder *builder = call->builder;
    gpu_view weights = channels_last(call->in[1]), blocks = x;
    int64_t channels = weights.shape[0];
    gpu_view y =
        gpu_multiply(builder, x,
                     gpu_reshape(builder, weights,
                                 gpu_shaped(GE_COUNTED(channels, gpu_count(weights) / channels))));
    blocks.rank--;
    for (int32_t axis = 1; axis < weights.rank; axis++) {
        blocks = gpu_insert_axis(blocks, blocks.rank, weights.shape[axis]);
    }
    y = gpu_reshape(builder, y, blocks);
    if (call->in[2].buffer) {
        y = GPU_APPLY(builder, GPU_ADD, y, call->in[2]);
    }
    for (int32_t axis = 0; axis < window->rank; axis++) {
        y = gpu_move_axis(y, 1 + window->rank + axis, 2 + 2 * axis);
    }
    return gpu_reshape(builder, y, channels_last(call->out[0]));
}

static gpu_view convolve(const gpu_call *call, gpu_view x, const ge_window *window) {
    bool is_transposed = call->variant;
    int64_t groups = ge_node_int(call->node, "group");
    /* To [groups, taps, channels, filters]. */
    gpu_view weights = gpu_split_axis(call->in[1], 0, groups);
    int32_t last = weights.rank - 1;
    weights = gpu_move_axis(gpu_move_axis(weights, is_transposed ? 1 : 2, last), 1, last);
    gpu_view y;
    if (weights.shape[last] == 1 && weights.shape[last - 1] == 1 && groups > 1) {
        weights = gpu_move_axis(weights, 0, last);
        y = gpu_slide(call->builder, GPU_WINDOW_WEIGHTED, x, &weights, window, is_transposed);
    } else {
        y = gpu_convolve(call->builder, x, weights, window, is_transposed);
    }
    return call->in[2].buffer ? GPU_APPLY(call->builder, GPU_ADD, y, call->in[2]) : y;
}

static void lower_convolution(const gpu_call *call) {
    ge_window window;
    if (gpu_count(call->in[0]) == 0) {
        gpu_decline(call->builder, "an operand is empty");
    } else if (resolve_window(call, call->in[1].shape + 2, call->variant, &window)) {
        gpu_view x = channels_last(call->in[0]);
        bool spreads =
            call->variant && ge_node_int(call->node, "group") == 1 && spreads_into_blocks(&window);
        call->out[0] = channels_first(spreads ? spread_into_blocks(call, x, &window)
                                              : convolve(call, x, &window));
    }
}

/* ---- Pools, whose variant is a GPU_WINDOW kind. That of the Lp pools is the sum. ---- */

static gpu_view pool_globally(gpu_builder *builder, uint32_t kind, gpu_view x) {
    uint32_t axes = gpu_axes_from(2, x.rank);
    return kind >= GPU_WINDOW_MEAN
               ? gpu_mean(builder, x, axes)
               : gpu_reduce(builder, kind == GPU_WINDOW_SUM ? GPU_REDUCE_SUM : GPU_REDUCE_MAXIMUM,
                            x, axes, 0);
}

static gpu_view pool(const gpu_call *call, gpu_view x) {
    ge_window window;
    if (!ge_node_attribute(call->node, "kernel_shape")) {
        return pool_globally(call->builder, call->variant, x);
    }
    if (!resolve_window(call, NULL, false, &window)) {
        return x;
    }
    bool is_global = true;
    for (int32_t axis = 0; axis < window.rank; axis++) {
        is_global = is_global && window.kernel[axis] == window.input[axis] &&
                    window.dilation[axis] == 1 && window.before[axis] + window.after[axis] == 0;
    }
    uint32_t kind =
        ge_node_int(call->node, "count_include_pad") ? GPU_WINDOW_PADDED_MEAN : call->variant;
    return is_global ? pool_globally(call->builder, kind, x)
                     : channels_first(
                           gpu_slide(call->builder, kind, channels_last(x), NULL, &window, false));
}

static void lower_pool(const gpu_call *call) {
    /* A window that lies all in the padding gives an integer's lowest value. */
    call->out[0] =
        gpu_check_type(call->builder, pool(call, call->in[0]), gpu_output_type(call->node));
}

static void lower_lp_pool(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    double power = (double)ge_node_int(call->node, "p");
    gpu_view y = GPU_APPLY(builder, GPU_ABSOLUTE, call->in[0]);
    y = gpu_check_finite(builder, pool(call, gpu_apply_number(builder, GPU_POWER, y, power)));
    call->out[0] = gpu_apply_number(builder, GPU_POWER, y, 1 / power);
}

/* The window slides along the channels. */
static void lower_lrn(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    const ge_node *node = call->node;
    gpu_view x = channels_last(call->in[0]);
    int64_t size = ge_node_int(node, "size"), channels = x.shape[x.rank - 1];
    ge_window window = {0};
    ge_window_append_axis(&window, channels);
    window.kernel[0] = size;
    window.before[0] = (size - 1) / 2;
    gpu_view sums = gpu_apply_number(builder, GPU_POWER, x, 2);
    sums = gpu_reshape(builder, sums, gpu_shaped(GE_COUNTED(gpu_count(x) / channels, channels, 1)));
    sums = gpu_slide(builder, GPU_WINDOW_SUM, sums, NULL, &window, false);
    sums = gpu_check_finite(builder, gpu_reshape(builder, sums, x));
    sums =
        gpu_apply_numbers(builder, GPU_MULTIPLY_ADD, sums,
                          ge_node_float(node, "alpha") / (double)size, ge_node_float(node, "bias"));
    sums = gpu_apply_number(builder, GPU_POWER, sums, ge_node_float(node, "beta"));
    call->out[0] = channels_first(GPU_APPLY(builder, GPU_DIVIDE, x, sums));
}

const gpu_op gpu_convolution_ops[] = {
    {"Conv", lower_convolution, .variant = false},
    {"ConvTranspose", lower_convolution, .variant = true},
    {"MaxPool", lower_pool, .variant = GPU_WINDOW_MAXIMUM},
    {"AveragePool", lower_pool, GPU_WINDOW_MEAN, .refuse = gpu_refuse_integers},
    {"LpPool", lower_lp_pool, .variant = GPU_WINDOW_SUM},
    {"GlobalMaxPool", lower_pool, .variant = GPU_WINDOW_MAXIMUM},
    {"GlobalAveragePool", lower_pool, GPU_WINDOW_MEAN, .refuse = gpu_refuse_integers},
    {"GlobalLpPool", lower_lp_pool, .variant = GPU_WINDOW_SUM},
    {"LRN", .lower = lower_lrn},
    {0},
};
