/* Steps that read at positions which a tensor or a table holds. */
#include "kernels.h"

/* The first tap of a table, whose pitch between taps goes into the step. */
static gpu_view first_tap(gpu_builder *builder, gpu_view table, gpu_order order, int64_t *pitch) {
    table = gpu_on_device(builder, table, false);
    *pitch = table.strides[0];
    return gpu_permute(gpu_remove_axis(table, 0), order);
}

gpu_view gpu_gather(gpu_builder *builder, gpu_view data, int64_t length, int64_t pitch,
                    gpu_view positions, const gpu_view *weights, gpu_order order) {
    int64_t count = gpu_count(data), taps = weights ? positions.shape[0] : 0, tap_pitch = 0;
    if (length == 0 || length > GPU_INTEGER_LIMIT || taps > GPU_LOOP_LIMIT) {
        gpu_decline(builder, "it picks %" PRId64 " of %" PRId64 " elements, which is past a limit",
                    ge_max(taps, 1), length);
    }
    gpu_view result = gpu_add_tensor(builder, data, order, data.buffer->is_half);
    positions =
        weights ? first_tap(builder, positions, order, &tap_pitch) : gpu_permute(positions, order);
    gpu_step *step =
        gpu_add_step(builder, GPU_KERNEL_GATHER, gpu_permute(result, order), count % 4 == 0);
    gpu_operand *source = gpu_add_input(builder, step, gpu_permute(data, order), step->has_quads);
    bool has_quads = step->has_quads && tap_pitch % 4 == 0;
    gpu_operand *places = gpu_add_input(builder, step, positions, step->has_quads);
    if (places->access == GPU_ACCESS_QUAD && !has_quads) {
        places->access = GPU_ACCESS_SCATTERED;
    }
    if (weights) {
        gpu_add_input(builder, step, first_tap(builder, *weights, order, &tap_pitch), false)
            ->access = places->access;
    }
    if (source->access != GPU_ACCESS_QUAD || places->access != GPU_ACCESS_SAME || pitch % 4 != 0) {
        source->access = GPU_ACCESS_SCATTERED;
    }
    step->constants[GPU_ID_LENGTH] = (uint32_t)length;
    step->constants[GPU_ID_AXIS_PITCH] = (uint32_t)pitch;
    step->constants[GPU_ID_TAPS] = (uint32_t)taps;
    step->constants[GPU_ID_TAP_PITCH] = (uint32_t)tap_pitch;
    gpu_set_invocations(builder, step, ge_ceil_div(count, 4));
    return result;
}
