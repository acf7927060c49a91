/* What one step of LiteRT's integer LSTM does after its matrix products, bit for bit. A recurrence
 * would let differences in rounding grow from step to step. */
#include "litert.h"

enum { INPUT_SUMS, RECURRENT_SUMS, CELL, BIAS, SIGMOID, TANH, CELL_TANH, PEEPHOLES, NORMS };
enum { GATE_INPUT, GATE_FORGET, GATE_CELL, GATE_OUTPUT, GATE_COUNT };
/* Each gate has this many `scales`. */
enum { SCALE_INPUT, SCALE_RECURRENT, SCALE_PEEPHOLE, SCALE_NORM, SCALE_COUNT };

typedef struct gate {
    litert_multiplier by[SCALE_COUNT];
    int64_t least_variance;
} gate;

typedef struct cell_plan {
    gate gates[GATE_COUNT];
    int32_t first_gate; /* without an input gate, the forget gate serves for both */
    int64_t size, update_shift, lowest, highest, zero_point;
    litert_multiplier hidden;
} cell_plan;

static ge_status infer(ge_call *call) {
    const ge_tensor *cell = call->in[CELL];
    int32_t count = ge_node_attribute(call->node, "scales")->count;
    if (cell->rank != 2 || (count != 3 * SCALE_COUNT && count != 4 * SCALE_COUNT)) {
        return ge_call_fail(call, "the cell must have rank 2, and 3 or 4 gates 4 scales each");
    }
    int64_t zero_point = ge_node_int(call->node, "zero_point");
    if ((uint64_t)ge_node_int(call->node, "integer_bits") > 6 ||
        (uint64_t)ge_node_int(call->node, "clip") > INT16_MAX ||
        zero_point != (int16_t)zero_point) {
        return ge_call_fail(call,
                            "integer_bits must be from 0 to 6, and clip and zero_point int16");
    }
    int64_t gates = count / SCALE_COUNT;
    int64_t width = ge_multiply_dimensions(cell->shape[1], gates);
    int64_t all = ge_multiply_dimensions(cell->shape[0], width);
    GE_TRY(ge_check_count(call, call->in[INPUT_SUMS], "the input's sums", all));
    GE_TRY(ge_check_count(call, call->in[RECURRENT_SUMS], "the recurrent sums", all));
    GE_TRY(ge_check_count(call, call->in[BIAS], "the biases", width));
    GE_TRY(ge_check_count(call, call->in[NORMS], "the norms", width));
    GE_TRY(ge_check_count(call, call->in[PEEPHOLES], "the peepholes",
                          ge_multiply_dimensions(cell->shape[1], gates - 1)));
    for (int32_t i = SIGMOID; i <= CELL_TANH; i++) {
        GE_TRY(ge_check_count(call, call->in[i], "a table", LITERT_ACTIVATION_ENTRIES));
    }
    ge_copy_shape(call->out[0], cell);
    ge_copy_shape(call->out[1], cell);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_attribute *scales = ge_node_attribute(call->node, "scales");
    int64_t clip = ge_node_int(call->node, "clip");
    cell_plan plan = {.first_gate = GATE_COUNT - scales->count / SCALE_COUNT,
                      .size = call->in[CELL]->shape[1],
                      .update_shift = 15 + ge_node_int(call->node, "integer_bits"),
                      .lowest = clip > 0 ? -clip : INT16_MIN,
                      .highest = clip > 0 ? clip : INT16_MAX,
                      .zero_point = ge_node_int(call->node, "zero_point"),
                      .hidden = litert_quantize_multiplier(ge_node_float(call->node, "scale"))};
    const float *scale = scales->pointer;
    for (int32_t i = plan.first_gate; i < GATE_COUNT; i++, scale += SCALE_COUNT) {
        for (int kind = 0; kind < SCALE_COUNT; kind++) {
            plan.gates[i].by[kind] =
                litert_quantize_multiplier(scale[kind] * (kind == SCALE_NORM ? 4096.0 : 1.0));
        }
        float least = 10000 * scale[SCALE_NORM];
        plan.gates[i].least_variance = least > 1 && least < 0x1p31F ? (int64_t)least : 1;
    }
    setup->task_scratch_bytes = GATE_COUNT * (size_t)plan.size * sizeof(int16_t);
    setup->cost_ns = 50 + 15 * (double)ge_tensor_count(call->in[CELL]);
    return ge_call_keep(call, &plan, sizeof plan);
}

static inline int16_t saturate(int64_t value) {
    return (int16_t)ge_clamp(value, INT16_MIN, INT16_MAX);
}

static inline int32_t sigmoid(const int16_t *table, int32_t x) {
    int32_t sign = x >> 31;
    return table[(x ^ sign) - sign] ^ (sign & INT16_MAX);
}

static inline int32_t hyperbolic_tangent(const int16_t *table, int32_t x) {
    int32_t sign = x >> 31;
    return (table[(x ^ sign) - sign] ^ sign) - sign;
}

/* Values have 10 more fractional bits in between. */
static void normalize(int16_t *x, int64_t size, const int16_t *weights, const int32_t *bias,
                      const gate *self) {
    enum { UNIT = 1 << 10 };
    int64_t sum = 0;
    int64_t squares = 0;
    for (int64_t i = 0; i < size; i++) {
        sum += x[i];
        squares += x[i] * x[i];
    }
    int64_t mean = sum * UNIT / size;
    int64_t variance = (squares * (UNIT * UNIT / size) - mean * mean) / (UNIT * UNIT);
    litert_multiplier inverse = litert_inverse_root(variance < 1 ? self->least_variance : variance);
    for (int64_t i = 0; i < size; i++) {
        int64_t value = litert_multiply(UNIT * x[i] - mean, inverse) * weights[i] + bias[i];
        value = ge_clamp(litert_shift_right(value, 10), INT32_MIN, INT32_MAX);
        x[i] = saturate(litert_multiply(value, self->by[SCALE_NORM]));
    }
}

/* Fills `y` with the argument of a gate's activation, with 3 integer bits. */
static void sum_gate(const ge_call *call, int64_t row, int32_t index, const int16_t *cell,
                     int16_t *restrict y) {
    const cell_plan *plan = call->prepared;
    const gate self = plan->gates[index];
    int64_t size = plan->size;
    int64_t column = (index - plan->first_gate) * size;
    int64_t at = row * (GATE_COUNT - plan->first_gate) * size + column;
    const int32_t *input = (const int32_t *)call->in[INPUT_SUMS]->data + at;
    const int32_t *recurrent = (const int32_t *)call->in[RECURRENT_SUMS]->data + at;
    const int32_t *bias = (const int32_t *)call->in[BIAS]->data + column;
    uint32_t bias_mask = call->in[NORMS] ? 0 : UINT32_MAX;
    for (int64_t i = 0; i < size; i++) {
        int32_t sum = (int32_t)((uint32_t)input[i] + ((uint32_t)bias[i] & bias_mask));
        y[i] = saturate(saturate(litert_multiply(sum, self.by[SCALE_INPUT])) +
                        litert_multiply(recurrent[i], self.by[SCALE_RECURRENT]));
    }
    if (call->in[PEEPHOLES] && index != GATE_CELL) {
        const int16_t *weights = call->in[PEEPHOLES]->data;
        weights += column - (index == GATE_OUTPUT ? size : 0);
        for (int64_t i = 0; i < size; i++) {
            y[i] = saturate(y[i] + litert_multiply(weights[i] * cell[i], self.by[SCALE_PEEPHOLE]));
        }
    }
    if (call->in[NORMS]) {
        normalize(y, size, (const int16_t *)call->in[NORMS]->data + column, bias, &self);
    }
}

static void step_row(const ge_call *call, int64_t row, int16_t *scratch) {
    const cell_plan plan = *(const cell_plan *)call->prepared;
    const int16_t *sigmoids = call->in[SIGMOID]->data;
    const int16_t *tangents = call->in[TANH]->data;
    const int16_t *cell_tangents = call->in[CELL_TANH]->data;
    const int16_t *cell = (const int16_t *)call->in[CELL]->data + row * plan.size;
    int8_t *output = (int8_t *)call->out[0]->data + row * plan.size;
    int16_t *next = (int16_t *)call->out[1]->data + row * plan.size;
    int16_t *gates[GATE_COUNT];
    for (int32_t i = 0; i < GATE_COUNT; i++) {
        gates[i] = scratch + i * plan.size;
    }
    for (int32_t i = plan.first_gate; i < GATE_OUTPUT; i++) {
        sum_gate(call, row, i, cell, gates[i]);
    }
    for (int64_t i = 0; i < plan.size; i++) {
        int64_t forget = sigmoid(sigmoids, gates[GATE_FORGET][i]);
        int64_t input = plan.first_gate == GATE_INPUT ? sigmoid(sigmoids, gates[GATE_INPUT][i])
                                                      : INT16_MAX - forget;
        int64_t update = input * hyperbolic_tangent(tangents, gates[GATE_CELL][i]);
        int64_t sum = litert_shift_right(forget * cell[i], 15) +
                      litert_shift_right(update, plan.update_shift);
        next[i] = (int16_t)ge_clamp(sum, plan.lowest, plan.highest);
    }
    sum_gate(call, row, GATE_OUTPUT, next, gates[GATE_OUTPUT]);
    for (int64_t i = 0; i < plan.size; i++) {
        int64_t product = (int64_t)sigmoid(sigmoids, gates[GATE_OUTPUT][i]) *
                          hyperbolic_tangent(cell_tangents, next[i]);
        int64_t value = litert_multiply(product, plan.hidden) + plan.zero_point;
        output[i] = (int8_t)ge_clamp(value, INT8_MIN, INT8_MAX);
    }
}

static void step_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    (void)context;
    for (int64_t row = first; row < end; row++) {
        step_row(call, row, scratch);
    }
}

static ge_status run(ge_call *call) {
    const ge_tensor *cell = call->in[CELL];
    return litert_parallel(call, cell->shape[0], GATE_COUNT * cell->shape[1], step_rows, NULL);
}

const ge_op litert_lstm_cell[] = {
    {.name = "litert.LstmCell",
     .inputs = "input_sums:int32 recurrent_sums:int32 cell:int16 bias:int32 sigmoid:int16 "
               "tanh:int16 cell_tanh:int16 peepholes?:int16 norms?:int16",
     .outputs = "hidden:int8 next_cell:int16",
     .attributes = "scales:floats scale:float zero_point:int=0 integer_bits:int=4 clip:int=0",
     .summary = "The gates of an integer LSTM. Each has `scales` for its two sums, its peephole "
                "and its norm.",
     .infer = infer,
     .kernel = {.run = run, .prepare = prepare}},
    {0},
};
