/* Encodes each step as a dispatch: a shader, its specialisation constants and its bindings. */
#include "passes.h"

static void encode_operand(const gpu_operand *operand, uint32_t *constants) {
    const gpu_view *view = &operand->view;
    constants[GPU_OPERAND_IS_HALF] = view->buffer->is_half;
    constants[GPU_OPERAND_ACCESS] = operand->access;
    constants[GPU_OPERAND_OFFSET] = (uint32_t)view->offset;
    /* A negative stride wraps around, and so does the shader's sum. */
    for (int32_t i = 0, axis = view->rank - 1; axis >= 0; i++, axis--) {
        constants[GPU_OPERAND_SIZES + i] = axis > 0 ? (uint32_t)view->shape[axis] : 0;
        constants[GPU_OPERAND_STRIDES + i] = (uint32_t)view->strides[axis];
    }
}

static gpu_dispatch encode(const gpu_limits *limits, gpu_step *step) {
    uint32_t *constants = step->constants;
    int64_t rows = ge_ceil_div(constants[GPU_ID_WORKGROUPS], limits->workgroup_count[0]);
    gpu_dispatch dispatch = {
        .constants = constants,
        .constant_count = GPU_CONSTANT_COUNT,
        .workgroups = {(uint32_t)ge_ceil_div(constants[GPU_ID_WORKGROUPS], rows), (uint32_t)rows}};
    /* The status word has its binding, and fills those that the step leaves unused. */
    for (int32_t i = 0; i < GPU_BINDINGS; i++) {
        dispatch.bindings[i] = (gpu_range){.space = GPU_OUTPUTS, .bytes = GPU_STATUS_BYTES};
    }
    bool has_halves = false;
    for (int32_t i = 0; i < step->operand_count; i++) {
        const gpu_buffer *buffer = step->operands[i].view.buffer;
        encode_operand(&step->operands[i], &constants[i * GPU_OPERAND_IDS]);
        constants[GPU_ID_FETCHED] |= (uint32_t)(i >= step->own_operands) << i;
        dispatch.bindings[i] = buffer->range;
        has_halves = has_halves || buffer->is_half;
    }
    for (int32_t i = 0; i < step->instruction_count; i++) {
        const uint8_t opcode = step->instructions[i].opcode;
        const uint8_t *registers = step->instructions[i].registers;
        constants[GPU_ID_INSTRUCTIONS + i] =
            opcode | registers[0] << 8 | registers[1] << 16 | registers[2] << 24;
        constants[GPU_ID_OPCODES + opcode / 32] |= UINT32_C(1) << opcode % 32;
    }
    constants[GPU_ID_INSTRUCTION_COUNT] = (uint32_t)step->instruction_count;
    dispatch.shader = gpu_find_shader(step->kernel, has_halves);
    return dispatch;
}

/* The input of a window reaches beyond its index map, and counts whole. */
static int64_t count_bytes(const gpu_step *step) {
    int64_t bytes = 0;
    for (int32_t i = 0; i < step->operand_count; i++) {
        const gpu_view *view = &step->operands[i].view;
        bool has_window = i == 1 && step->constants[GPU_ID_CHANNELS] > 0;
        int64_t count = ge_min(has_window ? INT64_MAX : gpu_count(*view), view->buffer->count);
        bytes += count * (view->buffer->is_half ? 2 : 4);
    }
    return bytes;
}

int64_t gpu_list_dispatches(gpu_builder *builder, gpu_program *program) {
    int64_t bytes = 0;
    int32_t count = 0;
    for (const gpu_step *step = builder->steps; step; step = step->next) {
        count++;
    }
    gpu_dispatch *dispatches = gpu_allocate(builder, count, sizeof *dispatches);
    program->dispatches = dispatches;
    for (gpu_step *step = builder->steps; dispatches && step; step = step->next) {
        dispatches[program->dispatch_count++] = encode(builder->limits, step);
        bytes += count_bytes(step);
    }
    return bytes;
}
