/* Elementwise steps and copies. */
#include "kernels.h"

#include <float.h>

static bool is_immediate(gpu_view view) {
    return gpu_is_constant(view) && gpu_access_of(gpu_coalesce(view), false) == GPU_ACCESS_SAME;
}

static bool has_own_layout(gpu_view view) {
    return !gpu_is_constant(view) && !gpu_is_broadcast(view);
}

gpu_order gpu_order_like(gpu_view x) {
    return has_own_layout(x) ? gpu_order_of(x) : gpu_row_major();
}

gpu_order gpu_order_for(gpu_view x, gpu_view shape) {
    if (!has_own_layout(x)) {
        return gpu_row_major();
    }
    /* Such an axis has no place in the layout. It goes just outside the next axis that has one. */
    for (int32_t axis = x.rank - 1; axis >= 0; axis--) {
        if (x.shape[axis] == 1) {
            x.strides[axis] = axis + 1 < x.rank ? x.strides[axis + 1] * x.shape[axis + 1] : 0;
        }
    }
    memcpy(x.shape, shape.shape, sizeof x.shape);
    return gpu_order_of(x);
}

bool gpu_suits_half(gpu_view view) {
    return gpu_is_constant(view) ? gpu_is_within(view, GPU_HALF_LIMIT) : view.buffer->is_half;
}

/* The operands have the shape of `to`, and the step goes through their elements in this order. */
static void add_map(gpu_builder *builder, uint8_t opcode, gpu_view to, const gpu_view operands[3],
                    gpu_order order) {
    int64_t count = gpu_count(to);
    if (count == 0) {
        return;
    }
    gpu_step *step = gpu_add_step(builder, GPU_KERNEL_MAP, gpu_permute(to, order), count % 4 == 0);
    gpu_instruction *instruction = &step->instructions[step->instruction_count++];
    instruction->opcode = opcode;
    for (int32_t i = 0; i < 3 && operands[i].buffer && builder->error.status == GE_OK; i++) {
        gpu_view view = gpu_permute(operands[i], order);
        if (is_immediate(view)) {
            gpu_check_exact(builder, view);
            instruction->registers[i] =
                gpu_add_immediate(step, (float)gpu_load(&view.buffer->source, view.offset));
        } else {
            instruction->registers[i] = (uint8_t)step->operand_count;
            gpu_add_input(builder, step, view, step->has_quads);
        }
    }
    gpu_set_invocations(builder, step, ge_ceil_div(count, 4));
}

/* Whether a result that is rounded to float16 may be far from the operands' range, or has to be
 * exact. */
static bool needs_float32(uint8_t opcode) {
    return opcode == GPU_POWER || opcode == GPU_EXP || opcode == GPU_EXPM1 ||
           opcode == GPU_QUANTIZE || opcode == GPU_TRUNCATE || opcode == GPU_CHECK_INTEGER ||
           (opcode >= GPU_EQUAL && opcode <= GPU_IS_NAN);
}

static bool may_be_half(uint8_t opcode, const gpu_view operands[3]) {
    /* A condition and bounds say nothing of the result's range. */
    int32_t first = opcode == GPU_SELECT, end = opcode == GPU_CLAMP || opcode == GPU_CHECK ? 1 : 3;
    bool has_half = false, all_suit = !needs_float32(opcode);
    for (int32_t i = first; i < end && operands[i].buffer; i++) {
        has_half = has_half || operands[i].buffer->is_half;
    }
    for (int32_t i = first; has_half && i < end && operands[i].buffer; i++) {
        all_suit = all_suit && gpu_suits_half(operands[i]);
    }
    return has_half && all_suit;
}

gpu_view gpu_apply(gpu_builder *builder, uint8_t opcode, const gpu_view operands[3]) {
    gpu_view shape = {0}, broadcast[3] = {0};
    for (int32_t i = 0; i < 3 && operands[i].buffer; i++) {
        shape = gpu_common_shape(shape, operands[i]);
    }
    /* The latest operand sets the layout, so that its step can absorb this one. */
    const gpu_view *leader = NULL;
    for (int32_t i = 0; i < 3 && operands[i].buffer; i++) {
        broadcast[i] = gpu_broadcast(operands[i], shape);
        if (has_own_layout(broadcast[i]) &&
            (!leader || broadcast[i].buffer->number > leader->buffer->number)) {
            leader = &broadcast[i];
        }
    }
    gpu_order order = leader ? gpu_order_of(*leader) : gpu_row_major();
    gpu_view result = gpu_add_tensor(builder, shape, order, may_be_half(opcode, operands));
    add_map(builder, opcode, result, broadcast, order);
    return result;
}

gpu_view gpu_apply_number(gpu_builder *builder, uint8_t opcode, gpu_view x, double number) {
    return GPU_APPLY(builder, opcode, x, gpu_number(builder, number));
}

gpu_view gpu_apply_numbers(gpu_builder *builder, uint8_t opcode, gpu_view x, double b, double c) {
    return GPU_APPLY(builder, opcode, x, gpu_number(builder, b), gpu_number(builder, c));
}

gpu_view gpu_check_finite(gpu_builder *builder, gpu_view x) {
    return gpu_apply_numbers(builder, GPU_CHECK, x, -FLT_MAX, FLT_MAX);
}

/* In the order of `from`, the copy can become the store of the step that computes that. */
void gpu_copy(gpu_builder *builder, gpu_view to, gpu_view from) {
    from = gpu_broadcast(from, to);
    bool may_fuse = has_own_layout(from) && from.buffer->range.space == GPU_POOL;
    add_map(builder, GPU_MOVE, to, (gpu_view[3]){from}, gpu_order_of(may_fuse ? from : to));
}

static gpu_view copy_to_row_major(gpu_builder *builder, gpu_view view) {
    if (gpu_is_constant(view) && !gpu_is_broadcast(view)) {
        return gpu_on_device(builder, view, false);
    }
    gpu_view copy = gpu_add_tensor(builder, view, gpu_row_major(), view.buffer->is_half);
    gpu_copy(builder, copy, view);
    return copy;
}

gpu_view gpu_reshape(gpu_builder *builder, gpu_view view, gpu_view like) {
    if (gpu_count(view) == 0 || !gpu_try_reshape(&view, like)) {
        like.buffer = copy_to_row_major(builder, view).buffer;
        view = gpu_dense(like, gpu_row_major());
    }
    return view;
}

gpu_view gpu_make_last_axis_dense(gpu_builder *builder, gpu_view view) {
    /* With few elements on that axis, as a picture's colours, a copy costs more than it saves. */
    int32_t last = view.rank - 1;
    bool gains = has_own_layout(view) && view.strides[last] != 1 && view.shape[last] >= 8;
    return gains ? copy_to_row_major(builder, view) : view;
}
