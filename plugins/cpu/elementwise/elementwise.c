/* cpu.Elementwise: carries fused elementwise ops in attributes, and runs them block by block. */
#include "elementwise.h"
#include "loops/view.h"

#include <gengine/kit/broadcast.h>

enum {
    OPERAND_COUNT = FUSED_MAX_INPUTS + FUSED_MAX_STEPS,
    /* The few blocks that are live at once fit the first-level cache. */
    BLOCK_FLOATS = 1024,
    /* From this length on, a call for each row is quicker than broadcasting a scalar over it. */
    LONG_ROW = 48,
    STEP_CODES = 4,
    STEP_NUMBERS = 2
};

ge_value *cpu_fused_emit(ge_graph *graph, const cpu_fused *fused) {
    int64_t codes[FUSED_MAX_STEPS][STEP_CODES];
    float numbers[FUSED_MAX_STEPS][STEP_NUMBERS];
    for (int32_t i = 0; i < fused->step_count; i++) {
        const cpu_step *step = &fused->steps[i];
        codes[i][0] = step->operation;
        codes[i][1] = step->activation.kind;
        codes[i][2] = step->operands[0];
        codes[i][3] = step->operands[1];
        numbers[i][0] = step->activation.alpha;
        numbers[i][1] = step->activation.beta;
    }
    return ge_emit(graph, "cpu.Elementwise", fused->inputs, fused->input_count,
                   GE_ATTRIBUTES(GE_INTS("codes", fused->step_count * STEP_CODES, codes),
                                 GE_FLOATS("numbers", fused->step_count * STEP_NUMBERS, numbers)));
}

void cpu_fused_read(const ge_node *node, cpu_fused *fused) {
    const int64_t *codes = ge_node_ints(node, "codes", &fused->step_count);
    const float *numbers = ge_node_attribute(node, "numbers")->pointer;
    fused->step_count /= STEP_CODES;
    for (int32_t i = 0; i < fused->step_count; i++, codes += STEP_CODES, numbers += STEP_NUMBERS) {
        fused->steps[i] = (cpu_step){(cpu_operation)codes[0],
                                     {(cpu_activation_kind)codes[1], numbers[0], numbers[1], NULL},
                                     {(int32_t)codes[2], (int32_t)codes[3]}};
    }
    fused->input_count = ge_node_input_count(node);
    for (int32_t i = 0; i < fused->input_count; i++) {
        fused->inputs[i] = ge_node_input(node, i);
    }
}

typedef struct program {
    const cpu_kernels *kernels;
    int32_t step_count, buffer_count;
    int8_t buffers[FUSED_MAX_STEPS]; /* where each step but the last puts its block */
    cpu_step steps[];
} program;

typedef struct input {
    cpu_view view;
    bool is_scalar; /* within one block */
    int32_t buffer; /* to broadcast it into; -1 if it can be read where it is */
} input;

/* The result is matrices of `rows` by `columns`. A block is whole rows, or a piece of one. */
typedef struct plan {
    int32_t batch_axes;
    int64_t shape[GE_MAX_RANK];
    int64_t rows, columns, row_step, column_step, row_blocks, column_blocks;
    int64_t blocks, tasks, buffer_floats;
    input inputs[];
} plan;

static ge_status infer(ge_call *call) {
    call->out[0]->rank = 0;
    for (int32_t i = 0; i < call->in_count; i++) {
        GE_TRY(ge_broadcast(call, call->out[0], call->in[i]));
    }
    return GE_OK;
}

/* Gives each step the first buffer whose block no later step reads. */
static void assign_buffers(program *self) {
    int32_t last_reader[OPERAND_COUNT] = {0}, busy_until[FUSED_MAX_STEPS] = {0};
    for (int32_t i = 0; i < self->step_count; i++) {
        last_reader[self->steps[i].operands[0]] = last_reader[self->steps[i].operands[1]] = i;
    }
    for (int32_t i = 0; i < self->step_count - 1; i++) {
        int8_t buffer = 0;
        while (busy_until[buffer] > i) {
            buffer++;
        }
        busy_until[buffer] = last_reader[FUSED_MAX_INPUTS + i];
        self->buffers[i] = buffer;
        self->buffer_count = (int32_t)ge_max(self->buffer_count, buffer + 1);
    }
}

static ge_status create(ge_call *call) {
    cpu_fused fused;
    cpu_fused_read(call->node, &fused);
    size_t step_bytes = (size_t)fused.step_count * sizeof(cpu_step);
    program *self = ge_call_allocate(call, sizeof *self + step_bytes);
    if (!self) {
        return GE_NO_MEMORY;
    }
    self->kernels = cpu_kernels_of(call);
    self->step_count = fused.step_count;
    memcpy(self->steps, fused.steps, step_bytes);
    assign_buffers(self);
    call->state = self;
    return GE_OK;
}

/* Merges neighbouring axes that every input either has or lacks, and keeps at least two. */
static void merge_axes(const ge_call *call, plan *p) {
    const ge_tensor *y = call->out[0];
    ge_tensor merged[FUSED_MAX_INPUTS + 1] = {0}, *result = &merged[call->in_count];
    uint32_t previous = 0;
    for (int32_t axis = 0; axis < y->rank; axis++) {
        uint32_t present = 1U << call->in_count;
        for (int32_t i = 0; i < call->in_count; i++) {
            int32_t own = axis - (y->rank - call->in[i]->rank);
            present |= (uint32_t)(own >= 0 && call->in[i]->shape[own] != 1) << i;
        }
        for (int32_t i = 0; i <= call->in_count && y->shape[axis] != 1; i++) {
            if (present != previous) {
                merged[i].shape[merged[i].rank++] = 1;
            }
            merged[i].shape[merged[i].rank - 1] *= present >> i & 1 ? y->shape[axis] : 1;
        }
        previous = y->shape[axis] != 1 ? present : previous;
    }
    int32_t rank = (int32_t)ge_max(result->rank, 2);
    for (int32_t i = 0; i < call->in_count; i++) {
        p->inputs[i].view = cpu_view_of(&merged[i], NULL, rank);
    }
    memcpy(p->shape, cpu_view_of(result, NULL, rank).shape, sizeof p->shape);
    p->batch_axes = rank - 2;
    p->rows = p->shape[rank - 2];
    p->columns = p->shape[rank - 1];
}

/* Returns the number of buffers, which start with those of the steps. */
static int32_t choose_blocks(const ge_call *call, plan *p) {
    p->column_step = ge_min(p->columns, BLOCK_FLOATS);
    p->row_step = ge_min(p->rows, BLOCK_FLOATS / p->column_step);
    for (int32_t i = 0; i < call->in_count; i++) {
        const int64_t *strides = p->inputs[i].view.strides + p->batch_axes;
        p->row_step =
            strides[0] != 0 && strides[1] == 0 && p->columns >= LONG_ROW ? 1 : p->row_step;
    }
    int32_t buffers = ((const program *)call->state)->buffer_count;
    for (int32_t i = 0; i < call->in_count; i++) {
        const int64_t *strides = p->inputs[i].view.strides + p->batch_axes;
        bool is_uneven = p->row_step > 1 && (strides[0] == 0) != (strides[1] == 0);
        p->inputs[i].buffer = is_uneven ? buffers++ : -1;
        p->inputs[i].is_scalar = !is_uneven && strides[1] == 0 && p->columns > 1;
    }
    p->row_blocks = ge_ceil_div(p->rows, p->row_step);
    p->column_blocks = ge_ceil_div(p->columns, p->column_step);
    p->blocks =
        ge_tensor_count(call->out[0]) / (p->rows * p->columns) * p->row_blocks * p->column_blocks;
    p->buffer_floats = ge_round_up(p->row_step * p->column_step, CPU_LINE_FLOATS);
    return buffers;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const program *self = call->state;
    plan *p = ge_call_allocate(call, sizeof *p + (size_t)call->in_count * sizeof(input));
    if (!p) {
        return GE_NO_MEMORY;
    }
    call->prepared = p;
    merge_axes(call, p);
    int32_t buffers = choose_blocks(call, p);
    setup->task_scratch_bytes = cpu_float_bytes((double)(buffers * p->buffer_floats));
    int64_t count = ge_tensor_count(call->out[0]);
    setup->flops = (double)count * self->step_count;
    for (int32_t i = 0; i < self->step_count; i++) {
        const cpu_step *step = &self->steps[i];
        bool is_slow = step->activation.kind >= CPU_SIGMOID || step->operation >= CPU_EXP;
        setup->cost_ns += 10 + (is_slow ? 0.5 : 0.1) * (double)count;
    }
    p->tasks = cpu_short_task_count(call, setup->cost_ns);
    /* Only the last step writes, and only to the place that it reads. */
    for (int32_t i = 0; i < call->in_count; i++) {
        if (ge_tensor_count(call->in[i]) == count) {
            ge_call_alias(call, GE_ALIAS_IN_PLACE, i, 0, 0);
        }
    }
    return GE_OK;
}

/* Repeats one row, or one scalar for each row, over a block. */
static void broadcast(const float *from, bool is_row, int64_t rows, int64_t columns, float *to) {
    for (int64_t row = 0; row < rows; row++, to += columns) {
        if (is_row) {
            memcpy(to, from, (size_t)columns * sizeof *to);
        }
        for (int64_t j = 0; !is_row && j < columns; j++) {
            to[j] = from[row];
        }
    }
}

static void run_steps(const program *self, cpu_operand operands[OPERAND_COUNT], int64_t count,
                      float *buffers, int64_t buffer_floats, float *result) {
    const cpu_elementwise_kernels *elementwise = self->kernels->elementwise;
    for (int32_t i = 0; i < self->step_count; i++) {
        const cpu_step *step = &self->steps[i];
        cpu_operand a = operands[step->operands[0]], b = operands[step->operands[1]];
        float *out =
            i == self->step_count - 1 ? result : buffers + self->buffers[i] * buffer_floats;
        if (step->activation.kind == CPU_IDENTITY) {
            elementwise->apply[step->operation](count, a, b, out);
        } else {
            if (a.is_scalar) {
                broadcast(a.data, false, 1, count, out);
            }
            self->kernels->activation->activate(&step->activation, 1, count,
                                                a.is_scalar ? out : a.data, count, out, count);
        }
        operands[FUSED_MAX_INPUTS + i] = cpu_array(out);
    }
}

static void run_blocks(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    const plan *p = context;
    cpu_operand operands[OPERAND_COUNT];
    const float *broadcast_from[FUSED_MAX_INPUTS] = {0};
    for (int64_t block = first; block < end; block++) {
        int64_t row_block = block / p->column_blocks,
                column = block % p->column_blocks * p->column_step;
        int64_t matrix = row_block / p->row_blocks, row = row_block % p->row_blocks * p->row_step;
        int64_t rows = ge_min(p->row_step, p->rows - row);
        for (int32_t i = 0; i < call->in_count; i++) {
            const input *in = &p->inputs[i];
            const int64_t *strides = in->view.strides + p->batch_axes;
            const float *from = call->in[i]->data;
            from += row * strides[0] + column * strides[1];
            from += matrix ? cpu_view_offset(&in->view, p->shape, p->batch_axes, matrix) : 0;
            operands[i] = (cpu_operand){from, in->is_scalar};
            if (in->buffer >= 0) {
                float *buffer = (float *)scratch + in->buffer * p->buffer_floats;
                bool is_row = strides[0] == 0;
                if (broadcast_from[i] != from) {
                    broadcast(from, is_row, is_row ? p->row_step : rows, p->columns, buffer);
                }
                broadcast_from[i] = from;
                operands[i].data = buffer;
            }
        }
        run_steps(call->state, operands, rows * ge_min(p->column_step, p->columns - column),
                  scratch, p->buffer_floats,
                  (float *)call->out[0]->data + (matrix * p->rows + row) * p->columns + column);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    ge_parallel_ranges(call, p->blocks, 1, p->tasks, run_blocks, p);
    return GE_OK;
}

const ge_op cpu_elementwise_op = {
    .inputs = "inputs*:T",
    .outputs = "Y:T",
    .types = "T:float32",
    .attributes = "codes:ints numbers:floats",
    .summary = "Several elementwise ops in one pass over memory.",
    .infer = infer,
    .kernel = {.create = create, .prepare = prepare, .run = run},
};
