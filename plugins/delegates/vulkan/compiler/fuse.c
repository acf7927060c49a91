/* Makes elementwise steps the epilogues of the steps that compute their operands.
 *
 * A group grows from one step through the elementwise steps that read its results, each at the
 * index at which it was computed. It is cut after the last step at which no earlier result is still
 * needed elsewhere, so x * Sigmoid(x) joins as a whole. The group takes the place of that step,
 * where all of its operands are ready. */
#include "passes.h"

typedef struct member {
    gpu_step *step;
    gpu_buffer *result;
    uint8_t result_register;
    int32_t reads; /* by later members */
} member;

typedef struct group {
    gpu_step step;
    member members[GPU_INSTRUCTIONS + 1];
    int32_t count;
} group;

/* Whether it goes through all of its buffer, in order. */
static bool is_whole(const gpu_operand *operand) {
    const gpu_view *view = &operand->view;
    return view->offset == 0 && gpu_count(*view) == view->buffer->count &&
           (view->rank == 0 || (view->rank == 1 && view->strides[0] == 1));
}

static bool can_stay_in_registers(const gpu_operand *output) {
    const gpu_buffer *buffer = output->view.buffer;
    return buffer->range.space == GPU_POOL && buffer->writes == 1 && is_whole(output);
}

static member *find_member(group *self, const gpu_buffer *result) {
    for (int32_t i = 0; i < self->count; i++) {
        if (self->members[i].result == result) {
            return &self->members[i];
        }
    }
    return NULL;
}

static bool reads_group(group *self, const gpu_step *step) {
    bool reads = false;
    for (int32_t i = 1; i < step->operand_count; i++) {
        reads = reads || find_member(self, step->operands[i].view.buffer);
    }
    return reads;
}

/* The register that holds an input of a new member, or -1 if it cannot have one. */
static int32_t take_input(group *self, const gpu_operand *input) {
    gpu_step *step = &self->step;
    member *producer = find_member(self, input->view.buffer);
    if (producer) {
        producer->reads++;
        return is_whole(input) ? producer->result_register : -1;
    }
    if (step->operand_count == GPU_OPERANDS) {
        return -1;
    }
    step->operands[step->operand_count] =
        (gpu_operand){input->view, gpu_access_of(input->view, step->has_quads)};
    return step->operand_count++;
}

static uint8_t last_result(const gpu_step *step) {
    return step->instruction_count ? GPU_REGISTER_RESULTS + step->instruction_count - 1 : 0;
}

/* Leaves the group in any state if it fails. */
static bool absorb(group *self, gpu_step *next) {
    gpu_step *step = &self->step;
    if (next->kernel != GPU_KERNEL_MAP || !can_stay_in_registers(&step->operands[0]) ||
        gpu_count(next->operands[0].view) != gpu_count(step->operands[0].view) ||
        step->instruction_count + next->instruction_count > GPU_INSTRUCTIONS) {
        return false;
    }
    int32_t registers[GPU_REGISTER_RESULTS + GPU_INSTRUCTIONS] = {0};
    bool fits = true;
    for (int32_t i = 1; i < next->operand_count; i++) {
        registers[i] = take_input(self, &next->operands[i]);
        fits = fits && registers[i] >= 0;
    }
    for (int32_t i = 0; i < next->immediate_count; i++) {
        float number;
        memcpy(&number, &next->constants[GPU_ID_IMMEDIATES + i], sizeof number);
        registers[GPU_REGISTER_IMMEDIATES + i] = gpu_add_immediate(step, number);
        fits = fits && registers[GPU_REGISTER_IMMEDIATES + i] > 0;
    }
    for (int32_t i = 0; i < next->instruction_count; i++) {
        gpu_instruction instruction = next->instructions[i];
        for (int32_t k = 0; k < 3; k++) {
            instruction.registers[k] = (uint8_t)registers[instruction.registers[k]];
        }
        step->instructions[step->instruction_count++] = instruction;
        registers[GPU_REGISTER_RESULTS + i] = last_result(step);
    }
    gpu_view output = next->operands[0].view;
    step->operands[0] = (gpu_operand){output, gpu_access_of(output, step->has_quads)};
    self->members[self->count++] = (member){next, output.buffer, last_result(step), 0};
    return fits;
}

static bool has_one_result(const group *self) {
    bool are_spent = true;
    for (int32_t i = 0; i + 1 < self->count; i++) {
        are_spent = are_spent && self->members[i].reads == self->members[i].result->reads;
    }
    return are_spent;
}

static void fuse_from(gpu_step *first) {
    group self = {*first, {{first, first->operands[0].view.buffer, last_result(first), 0}}, 1};
    gpu_step fused = *first;
    int32_t count = 1;
    for (gpu_step *next = first->next; next; next = next->next) {
        if (next->is_absorbed || !reads_group(&self, next)) {
            continue;
        }
        if (!absorb(&self, next)) {
            break;
        }
        if (has_one_result(&self)) {
            fused = self.step;
            count = self.count;
        }
    }
    for (int32_t i = 0; i + 1 < count; i++) {
        self.members[i].step->is_absorbed = true;
    }
    gpu_step *last = self.members[count - 1].step;
    fused.next = last->next;
    *last = fused;
}

void gpu_fuse(gpu_builder *builder) {
    for (gpu_step **link = &builder->steps; *link;) {
        gpu_step *step = *link;
        if (!step->is_absorbed) {
            fuse_from(step);
        }
        if (step->is_absorbed) {
            *link = step->next;
        } else {
            link = &step->next;
        }
    }
}
