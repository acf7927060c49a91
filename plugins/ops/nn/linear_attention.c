/* LinearAttention: each token updates a state matrix, which one call hands to the next. */
#include "primitives/op.h"

enum { IN_QUERY, IN_KEY, IN_VALUE, IN_STATE, IN_DECAY, IN_BETA };
/* The position of an update_rule among the schema's choices is a set of these bits. */
enum { GATED = 1, DELTA = 2 };

typedef struct attention_plan {
    int64_t batch, tokens;
    int64_t query_heads, key_heads, state_heads, output_heads;
    int64_t key_size, value_size;
} attention_plan;

static ge_status read_plan(const ge_call *call, attention_plan *plan) {
    const ge_tensor *query = call->in[IN_QUERY];
    int64_t stated;
    *plan = (attention_plan){.batch = ge_dimension(query, 0), .tokens = ge_dimension(query, 1)};
    GE_TRY(ge_read_count(call, "q_num_heads", 1, &plan->query_heads));
    GE_TRY(ge_read_count(call, "kv_num_heads", 1, &plan->key_heads));
    GE_TRY(ge_read_count(call, "v_num_heads", 0, &stated));
    plan->state_heads = stated ? stated : plan->key_heads;
    plan->output_heads = stated ? stated : plan->query_heads;
    if (plan->output_heads % plan->key_heads || (stated && plan->query_heads != plan->key_heads)) {
        return ge_call_fail(call, "only one of q_num_heads and v_num_heads may differ from "
                                  "kv_num_heads, and must be a multiple of it");
    }
    GE_TRY(ops_head_size(call, query, plan->query_heads, &plan->key_size));
    return ops_head_size(call, call->in[IN_VALUE], plan->state_heads, &plan->value_size);
}

/* A gate is there exactly if the update_rule has `rule`. Its last axis is `narrow` or `wide`. */
static ge_status check_gate(const ge_call *call, const attention_plan *plan, int input, int rule,
                            int64_t narrow, int64_t wide) {
    const char *name = input == IN_DECAY ? "decay" : "beta";
    if (!call->in[input] != !(ge_node_int(call->node, "update_rule") & rule)) {
        return ge_call_fail(call, "the update_rule %s %s %s",
                            ge_node_string(call->node, "update_rule"),
                            call->in[input] ? "takes no" : "needs", name);
    }
    int64_t width = ge_dimension(call->in[input], 2) == narrow ? narrow : wide;
    return ops_check_shape(call, call->in[input], name,
                           GE_COUNTED(plan->batch, plan->tokens, width));
}

static ge_status infer(ge_call *call) {
    const ge_tensor *const *in = call->in;
    attention_plan plan;
    GE_TRY(read_plan(call, &plan));
    int64_t heads = plan.state_heads;
    int64_t state[] = {plan.batch, heads, plan.key_size, plan.value_size};
    GE_TRY(ops_check_rank(call, in[IN_QUERY], "query", 3));
    GE_TRY(ops_check_shape(call, in[IN_KEY], "key",
                           GE_COUNTED(plan.batch, plan.tokens,
                                      ge_multiply_dimensions(plan.key_heads, plan.key_size))));
    GE_TRY(ops_check_shape(call, in[IN_VALUE], "value",
                           GE_COUNTED(plan.batch, plan.tokens, GE_UNKNOWN)));
    GE_TRY(ops_check_shape(call, in[IN_STATE], "past_state", 4, state));
    GE_TRY(check_gate(call, &plan, IN_DECAY, GATED, heads,
                      ge_multiply_dimensions(heads, plan.key_size)));
    GE_TRY(check_gate(call, &plan, IN_BETA, DELTA, 1, heads));
    ge_set_shape(call->out[0],
                 GE_COUNTED(plan.batch, plan.tokens,
                            ge_multiply_dimensions(plan.output_heads, plan.value_size)));
    ge_set_shape(call->out[1], 4, state);
    ge_set_shape(call->out[2],
                 GE_COUNTED(plan.batch, plan.tokens, heads, plan.key_size, plan.value_size));
    for (int32_t i = 1; i < call->out_count; i++) {
        if (call->out[i]) {
            call->out[i]->type = in[in[IN_STATE] ? IN_STATE : IN_QUERY]->type;
        }
    }
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    attention_plan plan;
    GE_TRY(read_plan(call, &plan));
    setup->task_scratch_bytes =
        ops_double_bytes(ge_multiply_dimensions(plan.key_size + 2, plan.value_size));
    return ge_call_keep(call, &plan, sizeof plan);
}

/* Sets `result` to the state's transpose times the head of `source` that has this number. */
static void multiply_state(const ge_call *call, const double *state, const ge_tensor *source,
                           int64_t head, double *result) {
    const attention_plan *plan = call->prepared;
    ops_clear(call, result, (int64_t)ops_double_bytes(plan->value_size));
    GE_FOR_ROWS(call, row, plan->key_size, plan->value_size) {
        double factor = ops_load(source, head * plan->key_size + row);
        GE_FOR_ELEMENTS(call, i, plan->value_size) {
            result[i] += factor * state[row * plan->value_size + i];
        }
    }
}

/* `step` indexes [batch, tokens, state heads]. Two vectors of scratch follow `state`. */
static void update_state(const ge_call *call, int64_t step, double *state) {
    const attention_plan *plan = call->prepared;
    const ge_tensor *decay = call->in[IN_DECAY];
    const ge_tensor *beta = call->in[IN_BETA];
    int64_t width = plan->value_size;
    int64_t key = step / (plan->state_heads / plan->key_heads);
    double *update = state + plan->key_size * width;
    double *retrieved = update + width;
    GE_FOR_ROWS(call, row, decay ? plan->key_size : 0, width) {
        bool by_head = decay->shape[2] == plan->state_heads;
        double factor = exp(ops_load(decay, by_head ? step : step * plan->key_size + row));
        GE_FOR_ELEMENTS(call, i, width) {
            state[row * width + i] *= factor;
        }
    }
    ops_load_n(call, call->in[IN_VALUE], step * width, 1, width, update);
    if (beta) {
        double rate = ops_load(beta, beta->shape[2] == 1 ? step / plan->state_heads : step);
        multiply_state(call, state, call->in[IN_KEY], key, retrieved);
        GE_FOR_ELEMENTS(call, i, width) {
            update[i] = rate * (update[i] - retrieved[i]);
        }
    }
    GE_FOR_ROWS(call, row, plan->key_size, plan->value_size) {
        double factor = ops_load(call->in[IN_KEY], key * plan->key_size + row);
        GE_FOR_ELEMENTS(call, i, width) {
            state[row * width + i] += factor * update[i];
        }
    }
}

static void run_head(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const attention_plan *plan = call->prepared;
    int64_t heads = plan->state_heads;
    int64_t size = plan->key_size * plan->value_size;
    int64_t group_size = plan->output_heads / heads;
    double scale = ge_node_float(call->node, "scale");
    double *state = scratch;
    double *output_head = state + size;
    scale = scale != 0 ? scale : 1 / sqrt((double)plan->key_size);
    ops_load_n(call, call->in[IN_STATE], index * size, 1, size, state);
    for (int64_t token = 0; token < plan->tokens && !ge_call_cancelled(call); token++) {
        int64_t step = (index / heads * plan->tokens + token) * heads + index % heads;
        update_state(call, step, state);
        ops_store_n(call, call->out[2], step * size, 1, size, state);
        GE_FOR_ROWS(call, member, group_size, size) {
            int64_t output = step * group_size + member;
            multiply_state(call, state, call->in[IN_QUERY],
                           output / (plan->output_heads / plan->query_heads), output_head);
            GE_FOR_ELEMENTS(call, i, plan->value_size) {
                ops_store(call->out[0], output * plan->value_size + i, scale * output_head[i]);
            }
        }
    }
    ops_store_n(call, call->out[1], index * size, 1, size, state);
}

static ge_status run(ge_call *call) {
    const attention_plan *plan = call->prepared;
    ge_parallel_for(call, plan->batch * plan->state_heads, run_head, call);
    return GE_OK;
}

static const ge_op ops[] = {
    OP("LinearAttention", 27, "query:T key:T value:T past_state?:S decay?:T beta?:T",
       "output:T present_state:S states?:S", "T:float|bfloat16 S:float|bfloat16",
       "chunk_size:int=64 kv_num_heads:int q_num_heads:int v_num_heads:int=0 "
       "scale:float=0 update_rule:linear|gated|delta|gated_delta=gated_delta",
       "Attention through a state matrix that each token updates.", .flags = GE_OP_INFERS_UNRANKED,
       .infer = infer, .kernel = {.run = run, .prepare = prepare}),
};

const ops_family ops_linear_attention_family = {OPS(ops)};
