/* Turns DynamicQuantizeLSTM into an integer GEMM of all its inputs, and cpu.IntegerLSTM, for each
 * direction. That op takes the gates' terms from the inputs through time, and quantises the hidden
 * states of each step with one scale. */
#include "weights.h"

#include <gengine/kit/operand.h>

/* The weights are where weights.c looks for them. */
enum { IN_TERMS, IN_R_SCALE, IN_R = CPU_IN_W, IN_R_ZERO = CPU_IN_W_ZERO, IN_HIDDEN, IN_CELL };
enum { INPUT, OUTPUT, FORGET, CANDIDATE, GATES };

typedef struct layer {
    const cpu_kernels *kernels;
    cpu_qweights weights;
    int64_t size;
    bool is_reversed;
} layer;

/* The scratch of a run. */
typedef struct room {
    float *hidden, *cells, *gates, *scales;
    uint8_t *bytes, *packed, *words;
} room;

static ge_status infer(ge_call *call) {
    const int64_t *shape = call->in[IN_TERMS]->shape, size = call->in[IN_R]->shape[0];
    for (int i = 0; i < 2; i++) {
        GE_TRY(ge_check_shape(call, call->in[IN_HIDDEN + i], "an initial state",
                              GE_COUNTED(shape[1], size)));
        ge_set_shape(call->out[1 + i], GE_COUNTED(1, shape[1], size));
    }
    ge_set_shape(call->out[0], GE_COUNTED(shape[0], 1, shape[1], size));
    return GE_OK;
}

static ge_status create(ge_call *call) {
    layer *self = ge_call_allocate(call, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    const int64_t size = call->in[IN_R]->shape[0];
    const cpu_filter_shape shape = {.groups = 1,
                                    .channels = size,
                                    .filters = GATES * size,
                                    .height = 1,
                                    .width = 1,
                                    .filter_stride = 1,
                                    .channel_stride = GATES * size,
                                    .is_one_row = true};
    const ge_tensor *in[CPU_IN_COUNT] = {[CPU_IN_X] = call->in[IN_TERMS],
                                         [IN_R] = call->in[IN_R],
                                         [IN_R_ZERO] = call->in[IN_R_ZERO]};
    *self = (layer){cpu_kernels_of(call), .size = size,
                    .is_reversed = ge_node_int(call->node, "reverse")};
    GE_TRY(cpu_qweights_pack(call, self->kernels, in, &shape, &self->weights));
    ge_call_release_input(call, IN_R);
    call->state = self;
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const layer *self = call->state;
    const int64_t batch = call->in[IN_TERMS]->shape[1];
    setup->flops = 2.0 * (double)ge_tensor_count(call->in[IN_TERMS]) * (double)self->size;
    setup->cost_ns = 100 + setup->flops / 100;
    setup->scratch_bytes =
        cpu_float_bytes((2.0 * (double)batch + 2 * GATES + 1) * (double)self->size +
                        (double)(self->weights.words + self->weights.step_count) + CPU_QPACK_SLACK);
    return GE_OK;
}

static room lay_out(const ge_call *call) {
    const layer *self = call->state;
    const int64_t states = call->in[IN_TERMS]->shape[1] * self->size;
    room r = {.hidden = call->scratch};
    r.cells = r.hidden + states;
    r.gates = r.cells + states;
    r.scales = r.gates + GATES * self->size;
    r.bytes = (uint8_t *)(r.scales + GATES * self->size);
    r.words = r.bytes + 4 * self->size;
    r.packed = r.words + 4 * self->weights.step_count;
    return r;
}

/* Sets the gates to `terms` plus the product of the quantised state and the weights. */
static void project(const layer *self, const room *r, const float *terms, uint8_t zero) {
    const cpu_qweights *weights = &self->weights;
    const bool is_signed = weights->layout == CPU_QUADS && weights->qgemm->packs_quads_signed;
    weights->qgemm->pack_input[weights->layout](
        &(cpu_qpack){r->bytes, .lines = 1, .line_bytes = self->size, .target = r->packed});
    for (int64_t i = 0; i < weights->step_count; i++) {
        memcpy(r->words + 4 * i, r->packed + 4 * weights->step_words[i], 4);
    }
    const cpu_qfloats floats = {r->gates, .scales = r->scales, .epilogue.residual = terms};
    const cpu_qgemv job = {.layout = weights->layout,
                           .is_narrow = weights->is_narrow,
                           .is_modest = weights->burst,
                           .input = r->words,
                           .input_zero = zero - (is_signed ? 128 : 0),
                           .floats = &floats,
                           .output = r->gates};
    weights->qgemm->multiply_row(&job, weights->panels, weights->panel_count);
}

static void update(const layer *self, float *gates, float *cells, float *hidden) {
    const cpu_elementwise_kernels *elementwise = self->kernels->elementwise;
    const cpu_activation_kernels *activation = self->kernels->activation;
    const cpu_activation sigmoid = {.kind = CPU_SIGMOID}, tangent = {.kind = CPU_TANH};
    const int64_t size = self->size;
    float *candidate = gates + CANDIDATE * size;
    activation->activate(&sigmoid, 1, CANDIDATE * size, gates, 0, gates, 0);
    activation->activate(&tangent, 1, size, candidate, 0, candidate, 0);
    elementwise->apply[CPU_MULTIPLY](size, cpu_array(cells), cpu_array(gates + FORGET * size),
                                     cells);
    elementwise->apply[CPU_MULTIPLY](size, cpu_array(candidate), cpu_array(gates), candidate);
    elementwise->apply[CPU_ADD](size, cpu_array(cells), cpu_array(candidate), cells);
    activation->activate(&tangent, 1, size, cells, 0, hidden, 0);
    elementwise->apply[CPU_MULTIPLY](size, cpu_array(hidden), cpu_array(gates + OUTPUT * size),
                                     hidden);
}

static void advance(const ge_call *call, const room *r, int64_t time) {
    const layer *self = call->state;
    const cpu_qelementwise_kernels *kernels = self->kernels->qelementwise;
    const ge_tensor *terms = call->in[IN_TERMS], *scales = call->in[IN_R_SCALE];
    const int64_t batch = terms->shape[1], size = self->size;
    float range[2];
    uint8_t zero;
    kernels->min_max(r->hidden, batch * size, range);
    const float scale = cpu_dynamic_scale(kernels, range, &zero);
    self->kernels->elementwise->apply[CPU_MULTIPLY](
        GATES * size, (cpu_operand){scales->data, ge_tensor_count(scales) == 1}, cpu_scalar(&scale),
        r->scales);
    GE_FOR_ROWS(call, item, batch, size * size / 16) {
        const int64_t row = time * batch + item;
        float *hidden = r->hidden + item * size;
        kernels->quantize(hidden, size, scale, cpu_format_of(GE_UINT8, &zero), r->bytes);
        project(self, r, (const float *)terms->data + row * GATES * size, zero);
        update(self, r->gates, r->cells + item * size, hidden);
        memcpy((float *)call->out[0]->data + row * size, hidden, size * sizeof *hidden);
    }
}

/* Without steps the final states are zeros, as in the reference kernel. */
static ge_status run(ge_call *call) {
    const layer *self = call->state;
    const room r = lay_out(call);
    const int64_t steps = call->in[IN_TERMS]->shape[0];
    const size_t bytes = ge_tensor_bytes(call->out[1]);
    for (int i = 0; i < 2; i++) {
        const void *initial = steps > 0 ? cpu_optional_data(call->in[IN_HIDDEN + i]) : NULL;
        float *state = i ? r.cells : r.hidden;
        initial ? memcpy(state, initial, bytes) : memset(state, 0, bytes);
    }
    for (int64_t step = 0; step < steps && !ge_call_cancelled(call); step++) {
        advance(call, &r, self->is_reversed ? steps - 1 - step : step);
    }
    memcpy(call->out[1]->data, r.hidden, bytes);
    memcpy(call->out[2]->data, r.cells, bytes);
    return GE_OK;
}

const ge_op cpu_qlstm_op = {
    .inputs = "terms:T R_scale:T R:Q R_zero:Q initial_h?:T initial_c?:T",
    .outputs = "Y:T Y_h:T Y_c:T",
    .types = "T:float32 Q:int8|uint8",
    .attributes = "reverse:int",
    .infer = infer,
    .kernel = {.create = create, .prepare = prepare, .run = run},
};

/* ---- The rewrite ---- */

/* The operands of DynamicQuantizeLSTM. */
enum { X, W, R, B, LENGTHS, HIDDEN, CELL, PEEPHOLES, W_SCALE, W_ZERO, R_SCALE, R_ZERO, OPERANDS };

static ge_value *emit_item(ge_graph *graph, ge_value *whole, int64_t index) {
    return whole ? GE_EMIT(graph, "Gather", whole, ge_emit_scalar(graph, GE_INT64, &index)) : NULL;
}

/* NULL unless the weights are constants. */
static const ge_node *emit_direction(ge_graph *graph, const ge_node *node, const ge_node *quantized,
                                     int64_t direction, bool is_reversed) {
    ge_value *own[OPERANDS] = {0};
    for (int i = W; i < OPERANDS; i++) {
        own[i] = emit_item(graph, ge_node_input(node, i), direction);
    }
    if (!ge_value_is_constant(own[R]) || !ge_value_is_constant(own[R_ZERO]) ||
        ge_tensor_count(ge_value_tensor(own[R])) < 1 ||
        ge_tensor_count(ge_value_tensor(own[R])) > INT32_MAX) {
        return NULL;
    }
    ge_value *terms = GE_EMIT(graph, "MatMulInteger", ge_node_output(quantized, 0), own[W],
                              ge_node_output(quantized, 2), own[W_ZERO]);
    ge_value *scales = GE_EMIT(graph, "Mul", ge_node_output(quantized, 1), own[W_SCALE]);
    terms = GE_EMIT(graph, "Mul", ge_emit_cast(graph, terms, GE_FLOAT32), scales);
    if (own[B]) {
        ge_value *both = cpu_emit_with_list(graph, "Reshape", own[B], GE_COUNTED(2, -1));
        ge_value *first = emit_item(graph, both, 0);
        terms =
            GE_EMIT(graph, "Add", terms, GE_EMIT(graph, "Add", first, emit_item(graph, both, 1)));
    }
    return ge_emit_node(graph, "cpu.IntegerLSTM", 3,
                        GE_INPUTS(terms, own[R_SCALE], own[R], own[R_ZERO], own[HIDDEN], own[CELL]),
                        GE_ATTRIBUTES(GE_INT("reverse", is_reversed)));
}

ge_status cpu_lower_dynamic_lstm(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    enum { REVERSE = 1, BIDIRECTIONAL };
    const int64_t direction = ge_node_int(node, "direction");
    const int count = direction == BIDIRECTIONAL ? 2 : 1;
    if (ge_node_input(node, LENGTHS) || ge_node_input(node, PEEPHOLES) ||
        ge_node_attribute(node, "clip") || ge_node_int(node, "input_forget") ||
        cpu_rank(ge_node_input(node, X)) != 3) {
        return GE_OK;
    }
    const ge_node *quantized = ge_emit_node(graph, "DynamicQuantizeLinear", 3,
                                            GE_INPUTS(ge_node_input(node, X)), GE_NO_ATTRIBUTES);
    const ge_node *passes[2] = {0};
    for (int i = 0; i < count; i++) {
        passes[i] = emit_direction(graph, node, quantized, i, i == 1 || direction == REVERSE);
    }
    for (int i = 0; passes[0] && passes[count - 1] && i < 3; i++) {
        ge_value *parts[] = {ge_node_output(passes[0], i), ge_node_output(passes[1], i)};
        if (ge_node_output(node, i)) {
            ge_graph_replace(
                graph, ge_node_output(node, i),
                ge_emit(graph, "Concat", parts, count, GE_ATTRIBUTES(GE_INT("axis", i == 0))));
        }
    }
    return GE_OK;
}
