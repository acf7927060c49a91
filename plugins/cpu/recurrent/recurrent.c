/* Kernels for LSTM, GRU and RNN with the usual activations.
 *
 * The inputs of all steps are multiplied at once. Then each task takes some sequences of one
 * direction through time, which needs no barrier at each step. */
#include "recurrent.h"
#include "gemm/weights.h"

#include <gengine/kit/match.h>
#include <strings.h>

/* A cell's kind is its number of gates. */
enum { RNN = 1, GRU = 3, LSTM = 4 };
enum { IN_X, IN_W, IN_R, IN_BIAS, IN_LENGTHS, IN_HIDDEN, IN_CELL, IN_PEEPHOLES };
enum { FORWARD, REVERSE, BIDIRECTIONAL };
/* A group shrinks until one step is within CPU_CHUNK_MACS, but not below this many sequences, or
 * loading the weights would take most of the time. */
enum { ENOUGH_SEQUENCES = 48 };

typedef struct layer {
    const cpu_kernels *kernels;
    int gates, directions;
    int64_t size;
    bool is_reversed, batch_first, linear_before_reset;
    cpu_weights input_weights; /* of both directions, side by side */
    /* The recurrent weights. A GRU keeps those of its candidate state apart, with their bias, since
     * its reset gate may scale that product. */
    cpu_weights weights[2], candidate_weights[2];
    float *biases, *candidate_biases;
    size_t variable_bytes; /* of the packed weights, if each run must pack them; else 0 */
} layer;

typedef struct plan {
    int64_t steps, batch;
    cpu_grid grid;         /* of the inputs' GEMM */
    int64_t group, groups; /* sequences that go through time together */
    size_t product_bytes;  /* of the inputs' GEMM, which start the scratch */
} plan;

/* A task's sequences. Each array has a row for each. */
typedef struct group {
    const layer *layer;
    int direction;
    int64_t first, count;
    float *hidden, *cell, *gates;
    float *scratch; /* for the GEMMs */
} group;

static bool has_usual_activations(const ge_node *node, int gates) {
    const ge_attribute *names = ge_node_attribute(node, "activations");
    int each = gates == RNN ? 1 : gates - 1;
    for (int32_t i = 0; names && i < names->count; i++) {
        const char *usual = each > 1 && i % each == 0 ? "Sigmoid" : "Tanh";
        if (strcasecmp(((const char *const *)names->pointer)[i], usual) != 0) {
            return false;
        }
    }
    return !ge_node_attribute(node, "clip") && !ge_node_int(node, "input_forget");
}

/* The input weights, and then the two recurrent matrices of each direction. */
enum { MATRICES = 5 };

static cpu_weights *matrix_of(layer *self, int index) {
    return index == 0  ? &self->input_weights
           : index % 2 ? &self->weights[index / 3]
                       : &self->candidate_weights[index / 3];
}

/* It has no columns if the layer lacks that matrix. */
static cpu_rhs source_of(const ge_call *call, const layer *self, int index) {
    const ge_tensor *operand = call->in[index ? IN_R : IN_W];
    int64_t width = self->gates * self->size, joint = self->gates == GRU ? 2 * self->size : width;
    int64_t depth = operand->shape[2],
            first = index / 3 * width + (index && index % 2 == 0) * joint;
    int64_t count = index == 0                      ? self->directions * width
                    : index / 3 >= self->directions ? 0
                    : index % 2                     ? joint
                                                    : width - joint;
    return (cpu_rhs){count && operand->data ? (const float *)operand->data + first * depth : NULL,
                     depth, count, 1, .column_stride = depth};
}

static size_t bias_bytes(const layer *self) {
    return cpu_float_bytes(2.0 * (double)(self->directions * self->gates * self->size));
}

static void sum_biases(const ge_call *call, layer *self, float *memory) {
    int64_t width = self->gates * self->size, joint = self->gates == GRU ? 2 * self->size : width;
    const float *bias = cpu_optional_data(call->in[IN_BIAS]);
    self->biases = memset(memory, 0, bias_bytes(self));
    self->candidate_biases = memory + self->directions * width;
    for (int direction = 0; bias && direction < self->directions; direction++) {
        for (int64_t i = 0, first = direction * width; i < width; i++) {
            self->biases[first + i] = bias[2 * first + i];
            *(i < joint ? &self->biases[first + i]
                        : &self->candidate_biases[direction * self->size + i - joint]) +=
                bias[2 * first + width + i];
        }
    }
}

static ge_status pack_constants(ge_call *call, layer *self) {
    float *biases = ge_call_allocate(call, bias_bytes(self));
    if (!biases) {
        return GE_NO_MEMORY;
    }
    sum_biases(call, self, biases);
    for (int i = 0; i < MATRICES; i++) {
        cpu_rhs source = source_of(call, self, i);
        GE_TRY(source.columns ? cpu_weights_pack(call, self->kernels, i ? IN_R : IN_W, &source,
                                                 CPU_FOR_ANY_ROWS, matrix_of(self, i))
                              : GE_OK);
    }
    ge_call_release_input(call, IN_W);
    ge_call_release_input(call, IN_R);
    return GE_OK;
}

static void pack_variables(const ge_call *call, layer *self, char *memory) {
    sum_biases(call, self, (float *)memory);
    memory += bias_bytes(self);
    for (int i = 0; i < MATRICES; i++) {
        cpu_rhs source = source_of(call, self, i);
        if (source.columns) {
            cpu_weights_fill(call, &source, matrix_of(self, i), (float *)memory);
            memory += cpu_weights_bytes(matrix_of(self, i));
        }
    }
}

static ge_status create(ge_call *call) {
    const ge_node *node = call->node;
    int gates = ge_node_is(node, "LSTM") ? LSTM : ge_node_is(node, "GRU") ? GRU : RNN;
    if (call->in[IN_W]->type != GE_FLOAT32 || !has_usual_activations(node, gates) ||
        ge_node_input(node, IN_PEEPHOLES)) {
        return GE_UNSUPPORTED;
    }
    bool is_constant = true;
    for (int i = IN_W; i <= IN_BIAS; i++) {
        if (ge_node_input(node, i) && ge_tensor_count(call->in[i]) <= 0) {
            return GE_UNSUPPORTED;
        }
        is_constant &= !ge_node_input(node, i) || call->in[i]->data;
    }
    layer *self = ge_call_allocate(call, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    *self = (layer){.kernels = cpu_kernels_of(call),
                    .gates = gates,
                    .directions = (int)call->in[IN_R]->shape[0],
                    .size = call->in[IN_R]->shape[2],
                    .is_reversed = ge_node_int(node, "direction") == REVERSE,
                    .batch_first = ge_node_int(node, "layout"),
                    .linear_before_reset = ge_node_int(node, "linear_before_reset")};
    call->state = self;
    if (is_constant) {
        return pack_constants(call, self);
    }
    self->variable_bytes = bias_bytes(self);
    for (int i = 0; i < MATRICES; i++) {
        cpu_rhs source = source_of(call, self, i);
        *matrix_of(self, i) = cpu_weights_of(self->kernels, &source);
        self->variable_bytes += cpu_weights_bytes(matrix_of(self, i));
    }
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const layer *self = call->state;
    const cpu_gemm_kernels *gemm = self->kernels->gemm;
    const int64_t *shape = call->in[IN_X]->shape;
    plan p = {.steps = shape[self->batch_first], .batch = shape[!self->batch_first]};
    int64_t rows = p.steps * p.batch, columns = self->input_weights.columns;
    double first_cost = cpu_gemm_cost(gemm, rows, columns, shape[2]);
    double loop_cost = (double)p.steps * cpu_gemm_cost(gemm, p.batch, columns, self->size);
    if (rows > 0) {
        p.grid = cpu_grid_of(call, gemm, rows, columns, cpu_short_task_count(call, first_cost));
    }
    int64_t wanted = ge_min(cpu_short_task_count(call, loop_cost), call->threads);
    p.group = ge_round_up(ge_ceil_div(p.batch, ge_ceil_div(wanted, self->directions)), 2);
    double sequence_macs = (double)(self->gates * self->size) * (double)(self->size + 256);
    p.group = ge_min(p.group, ge_max((int64_t)(CPU_CHUNK_MACS / sequence_macs), ENOUGH_SEQUENCES));
    p.groups = ge_ceil_div(p.batch, p.group);
    setup->flops = 2.0 * (double)rows * (double)columns * (double)(shape[2] + self->size);
    setup->cost_ns = first_cost + loop_cost;
    p.product_bytes = cpu_float_bytes((double)rows * (double)columns);
    setup->scratch_bytes = p.product_bytes + self->variable_bytes;
    setup->task_scratch_bytes =
        cpu_float_bytes((double)p.group * (double)((2 + self->gates) * self->size)) +
        cpu_weights_scratch_bytes(&self->input_weights, rows) +
        cpu_weights_scratch_bytes(self->weights, p.group);
    return ge_call_keep(call, &p, sizeof p);
}

static void multiply_inputs(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const layer *self = call->state;
    cpu_gemm_args args = {call->in[IN_X]->data, call->scratch, self->input_weights.columns,
                          .epilogue.bias = self->biases};
    cpu_weights_multiply(&self->input_weights, &args,
                         cpu_grid_tile(&((const plan *)call->prepared)->grid, index), scratch);
}

/* Multiplies a state of the group into its gates, from `column` on. */
static void project(const group *g, const float *state, const cpu_weights *weights, int64_t column,
                    cpu_epilogue epilogue) {
    cpu_gemm_args args = {state, g->gates + column, g->layer->gates * g->layer->size, epilogue};
    cpu_weights_multiply(weights, &args, (cpu_gemm_tile){0, g->count, 0, weights->columns},
                         g->scratch);
}

static void combine(const layer *self, cpu_operation operation, const float *a, const float *b,
                    float *out) {
    self->kernels->elementwise->apply[operation](self->size, cpu_array(a), cpu_array(b), out);
}

static void activate(const layer *self, cpu_activation_kind kind, int gates, const float *x,
                     float *out) {
    self->kernels->activation->activate(&(cpu_activation){.kind = kind}, 1, gates * self->size, x,
                                        0, out, 0);
}

static void update_lstm(const layer *self, float *gates, float *cell, float *hidden) {
    float *input = gates, *output = input + self->size, *forget = output + self->size;
    float *candidate = forget + self->size;
    activate(self, CPU_SIGMOID, 3, gates, gates);
    activate(self, CPU_TANH, 1, candidate, candidate);
    combine(self, CPU_MULTIPLY, cell, forget, cell);
    combine(self, CPU_MULTIPLY, candidate, input, candidate);
    combine(self, CPU_ADD, cell, candidate, cell);
    activate(self, CPU_TANH, 1, cell, hidden);
    combine(self, CPU_MULTIPLY, hidden, output, hidden);
}

static void update_gru(const layer *self, float *gates, const float *from_input, float *hidden) {
    float *update = gates, *reset = update + self->size, *candidate = reset + self->size;
    if (self->linear_before_reset) {
        combine(self, CPU_MULTIPLY, candidate, reset, candidate);
    }
    combine(self, CPU_ADD, candidate, from_input + 2 * self->size, candidate);
    activate(self, CPU_TANH, 1, candidate, candidate);
    combine(self, CPU_SUBTRACT, hidden, candidate, hidden);
    combine(self, CPU_MULTIPLY, hidden, update, hidden);
    combine(self, CPU_ADD, hidden, candidate, hidden);
}

/* Fills the gates of the group, given its inputs times the input weights. */
static void compute_gates(const group *g, const float *from_input, int64_t stride) {
    const layer *self = g->layer;
    int64_t size = self->size;
    cpu_epilogue epilogue = {.residual = from_input, .residual_stride = stride};
    epilogue.activation.kind = self->gates == GRU ? CPU_SIGMOID : CPU_IDENTITY;
    project(g, g->hidden, &self->weights[g->direction], 0, epilogue);
    if (self->gates != GRU) {
        return;
    }
    for (int64_t i = 0; !self->linear_before_reset && i < g->count; i++) {
        combine(self, CPU_MULTIPLY, g->hidden + i * size, g->gates + (i * GRU + 1) * size,
                g->cell + i * size);
    }
    project(g, self->linear_before_reset ? g->hidden : g->cell,
            &self->candidate_weights[g->direction], 2 * size,
            (cpu_epilogue){.bias = self->candidate_biases + g->direction * size});
}

static int64_t length_of(const ge_call *call, int64_t item) {
    const ge_tensor *lengths = call->in[IN_LENGTHS];
    return lengths ? ((const int32_t *)lengths->data)[item] : ((const plan *)call->prepared)->steps;
}

/* A sequence that is not as long as `time` keeps its state, and outputs zeros. */
static void advance(const ge_call *call, const group *g, int64_t time) {
    const layer *self = g->layer;
    const plan *p = call->prepared;
    int64_t size = self->size, width = self->gates * size, columns = self->directions * width;
    int64_t row = self->batch_first ? g->first * p->steps + time : time * p->batch + g->first;
    int64_t stride = self->batch_first ? p->steps * columns : columns;
    const float *from_input = (const float *)call->scratch + row * columns + g->direction * width;
    compute_gates(g, from_input, stride);
    for (int64_t i = 0, item = g->first; i < g->count; i++, item++) {
        float *gates = g->gates + i * width, *hidden = g->hidden + i * size;
        bool is_live = time < length_of(call, item);
        if (is_live && self->gates == LSTM) {
            update_lstm(self, gates, g->cell + i * size, hidden);
        } else if (is_live && self->gates == GRU) {
            update_gru(self, gates, from_input + i * stride, hidden);
        } else if (is_live) {
            activate(self, CPU_TANH, 1, gates, hidden);
        }
        if (call->out[0]) {
            int64_t at = self->batch_first
                             ? (item * p->steps + time) * self->directions + g->direction
                             : (time * self->directions + g->direction) * p->batch + item;
            const float *output = is_live ? hidden : memset(gates, 0, size * sizeof *gates);
            memcpy((float *)call->out[0]->data + at * size, output, size * sizeof *output);
        }
    }
}

/* Copies the group's states from the initial ones, or to the final ones. A sequence whose stated
 * length is 0 starts and ends with zeros. */
static void move_states(const ge_call *call, const group *g, bool is_final) {
    const layer *self = g->layer;
    int64_t batch = ((const plan *)call->prepared)->batch;
    size_t bytes = (size_t)self->size * sizeof(float);
    for (int which = 0; which < (self->gates == LSTM ? 2 : 1); which++) {
        const ge_tensor *tensor = is_final ? call->out[1 + which] : call->in[IN_HIDDEN + which];
        for (int64_t i = 0, item = g->first; tensor && i < g->count; i++, item++) {
            int64_t at = self->batch_first ? item * self->directions + g->direction
                                           : g->direction * batch + item;
            float *inside = (which ? g->cell : g->hidden) + i * self->size;
            float *outside = (float *)tensor->data + at * self->size;
            if (is_final) {
                memcpy(outside, inside, bytes);
            } else if (!call->in[IN_LENGTHS] || length_of(call, item) > 0) {
                memcpy(inside, outside, bytes);
            }
        }
    }
}

static void run_group(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const layer *self = call->state;
    const plan *p = call->prepared;
    group g = {self, (int)(index / p->groups), index % p->groups * p->group, .hidden = scratch};
    g.count = ge_min(p->group, p->batch - g.first);
    g.cell = g.hidden + g.count * self->size;
    g.gates = g.cell + g.count * self->size;
    g.scratch = g.gates + g.count * self->gates * self->size;
    memset(scratch, 0, (size_t)(2 * g.count * self->size) * sizeof(float));
    move_states(call, &g, false);
    for (int64_t step = 0; step < p->steps && !ge_call_cancelled(call); step++) {
        advance(call, &g, self->is_reversed || g.direction ? p->steps - 1 - step : step);
    }
    move_states(call, &g, true);
}

static ge_status run(ge_call *call) {
    const layer *self = call->state;
    const plan *p = call->prepared;
    for (int64_t item = 0; call->in[IN_LENGTHS] && item < p->batch; item++) {
        if (length_of(call, item) < 0 || length_of(call, item) > p->steps) {
            return ge_call_fail(call, "sequence_lens must be from 0 to %lld, but has %lld",
                                (long long)p->steps, (long long)length_of(call, item));
        }
    }
    layer packed = *self;
    ge_call with_weights = *call;
    with_weights.state = &packed;
    if (self->variable_bytes) {
        pack_variables(call, &packed, (char *)call->scratch + p->product_bytes);
    }
    ge_parallel_for(call, p->grid.tiles, multiply_inputs, &with_weights);
    ge_parallel_for(call, self->directions * p->groups, run_group, &with_weights);
    return GE_OK;
}

const ge_phases cpu_recurrent_kernel = {.create = create, .prepare = prepare, .run = run};
