/* CausalConvWithState: a depthwise convolution that hands its history from one call to the next. */
#include "primitives/op.h"

enum { IN_WEIGHTS = 1, IN_BIAS, IN_HISTORY };

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int64_t channels = ge_dimension(x, 1);
    int64_t taps = ge_dimension(call->in[IN_WEIGHTS], 2);
    int64_t dilation;
    GE_TRY(ge_read_count(call, "dilation", 1, &dilation));
    GE_TRY(ops_check_rank(call, x, "input", 3));
    GE_TRY(ops_check_shape(call, call->in[IN_WEIGHTS], "weight",
                           GE_COUNTED(channels, 1, taps ? taps : 1)));
    GE_TRY(ops_check_shape(call, call->in[IN_BIAS], "bias", GE_COUNTED(channels)));
    int64_t state[] = {x->shape[0], channels,
                       taps < 0 ? GE_UNKNOWN : ge_multiply_dimensions(taps - 1, dilation)};
    ge_copy_shape(call->out[0], x);
    ge_set_shape(call->out[1], 3, state);
    return ops_check_shape(call, call->in[IN_HISTORY], "past_state", 3, state);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    setup->task_scratch_bytes =
        ops_double_bytes(call->out[1]->shape[2]) + ops_double_bytes(call->in[0]->shape[2]);
    return GE_OK;
}

static void convolve_channel(void *context, int64_t line, void *scratch) {
    const ge_call *call = context;
    int64_t channel = line % call->in[0]->shape[1];
    int64_t length = call->in[0]->shape[2];
    int64_t history = call->out[1]->shape[2];
    int64_t taps = call->in[IN_WEIGHTS]->shape[2];
    int64_t dilation = ge_node_int(call->node, "dilation");
    bool is_silu = ge_node_int(call->node, "activation");
    double *samples = scratch;
    ops_load_n(call, call->in[IN_HISTORY], line * history, 1, history, samples);
    ops_load_n(call, call->in[0], line * length, 1, length, samples + history);
    for (int64_t time = 0; time < length && !ge_call_cancelled(call); time++) {
        double sum = ops_load_or(call->in[IN_BIAS], channel, 0);
        GE_FOR_ELEMENTS(call, tap, taps) {
            sum += ops_load(call->in[IN_WEIGHTS], channel * taps + tap) *
                   samples[time + tap * dilation];
        }
        ops_store(call->out[0], line * length + time, is_silu ? sum / (1 + exp(-sum)) : sum);
    }
    ops_store_n(call, call->out[1], line * history, 1, history, samples + length);
}

static ge_status run(ge_call *call) {
    ge_parallel_for(call, ge_count_axes(call->in[0], 0, 2), convolve_channel, call);
    return GE_OK;
}

static const ge_op ops[] = {
    OP("CausalConvWithState", 27, "input:T weight:T bias?:T past_state?:T",
       "output:T present_state:T", "T:float|bfloat16",
       "activation:none|silu|swish=none dilation:int=1",
       "A depthwise convolution over past samples, which it hands to the next call.",
       .infer = infer, .kernel = {.run = run, .prepare = prepare}),
};

const ops_family ops_causal_conv_family = {OPS(ops)};
