/* The geometry of windows, and the steps of depthwise convolutions and pools. */
#include "kernels.h"

void gpu_set_window(gpu_builder *builder, gpu_step *step, gpu_view x, const ge_window *window,
                    bool is_transposed) {
    x = gpu_on_device(builder, x, false);
    int32_t last = x.rank - 1, first = last - window->rank;
    bool has_quads = x.strides[last] == 1 && x.shape[last] % 4 == 0 && x.offset % 4 == 0;
    for (int32_t axis = 0; axis < last; axis++) {
        has_quads = has_quads && (x.shape[axis] == 1 || x.strides[axis] % 4 == 0);
    }
    ge_window padded = *window;
    while (padded.rank < 3) {
        ge_window_append_axis(&padded, 1);
    }
    uint32_t *constants = step->constants;
    for (int32_t axis = 0; axis < 3; axis++) {
        /* The axes that were added go first, so that the last stays the width. */
        int32_t place = (axis + 3 - window->rank) % 3;
        int64_t span = ge_max(padded.input[axis], padded.output[axis]);
        if (span * padded.stride[axis] + ge_window_extent(&padded, axis) + padded.before[axis] +
                padded.after[axis] >
            INT32_MAX) {
            gpu_decline(builder, "its window reaches beyond 2^31 - 1");
        }
        constants[GPU_ID_INPUT + place] = (uint32_t)padded.input[axis];
        constants[GPU_ID_OUTPUT + place] = (uint32_t)padded.output[axis];
        constants[GPU_ID_KERNEL + place] = (uint32_t)padded.kernel[axis];
        constants[GPU_ID_STRIDE + place] = (uint32_t)padded.stride[axis];
        constants[GPU_ID_DILATION + place] = (uint32_t)padded.dilation[axis];
        constants[GPU_ID_BEFORE + place] = (uint32_t)padded.before[axis];
        constants[GPU_ID_AFTER + place] = (uint32_t)padded.after[axis];
        constants[GPU_ID_PITCH + place] = axis < window->rank ? x.strides[first + axis] : 0;
    }
    constants[GPU_ID_CHANNEL_PITCH] = (uint32_t)x.strides[last];
    constants[GPU_ID_CHANNELS] = (uint32_t)x.shape[last];
    constants[GPU_ID_IS_TRANSPOSED] = is_transposed;
    if (gpu_count(x) == 0) {
        gpu_decline(builder, "an operand is empty");
    }
    x.rank = first;
    gpu_add_input(builder, step, x, false)->access =
        has_quads ? GPU_ACCESS_QUAD : GPU_ACCESS_SCATTERED;
}

gpu_view gpu_window_result(int64_t images, const ge_window *window, int64_t channels) {
    gpu_view shape = gpu_insert_axis(gpu_shaped(window->rank, window->output), 0, images);
    return gpu_insert_axis(shape, shape.rank, channels);
}

gpu_view gpu_slide(gpu_builder *builder, uint32_t kind, gpu_view x, const gpu_view *weights,
                   const ge_window *window, bool is_transposed) {
    x = gpu_make_last_axis_dense(builder, x);
    int64_t channels = x.shape[x.rank - 1], width = window->output[window->rank - 1];
    int64_t taps = gpu_count(gpu_shaped(window->rank, window->kernel));
    if (taps > GPU_LOOP_LIMIT) {
        gpu_decline(builder, "its window has more than %d elements", GPU_LOOP_LIMIT);
    }
    gpu_view result = gpu_add_tensor(builder, gpu_window_result(x.shape[0], window, channels),
                                     gpu_row_major(), weights || x.buffer->is_half);
    gpu_step *step = gpu_add_step(builder, GPU_KERNEL_WINDOW, result, channels % 4 == 0);
    gpu_set_window(builder, step, x, window, is_transposed);
    if (weights) {
        gpu_add_input(builder, step, *weights, step->has_quads);
        builder->flops += 2.0 * (double)taps * (double)gpu_count(result);
    }
    /* Neighbouring pixels share their weights, as long as there are invocations enough. */
    int64_t columns = gpu_count(result) / channels / width * ge_ceil_div(channels, 4), pixels = 1;
    int64_t enough = 2048 * gpu_count_cores(builder->limits);
    while (weights && pixels < 4 && 2 * pixels <= width && columns * width >= 2 * pixels * enough) {
        pixels *= 2;
    }
    step->constants[GPU_ID_KIND] = kind;
    step->constants[GPU_ID_PIXELS] = (uint32_t)pixels;
    gpu_set_invocations(builder, step, columns * ge_ceil_div(width, pixels));
    return result;
}
