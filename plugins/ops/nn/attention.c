/* Attention, which is scaled dot-product attention, and RotaryEmbedding. */
#include "lines.h"
#include "primitives/iterator.h"

/* An operand of shape [batch, heads, tokens, size], or of [batch, tokens, heads * size]. */
typedef struct heads {
    int64_t batch, count, tokens, size;
    bool is_packed;
} heads;

static ge_status split_heads(const ge_call *call, const ge_tensor *x, const char *attribute,
                             heads *result) {
    *result = (heads){ge_dimension(x, 0), ge_dimension(x, 1), ge_dimension(x, 2),
                      ge_dimension(x, 3), x->rank == 3};
    if (x->rank != call->in[0]->rank || (x->rank != 3 && x->rank != 4)) {
        return ge_call_fail(call, "the inputs need one rank, 3 or 4, but one has the shape %s",
                            GE_SHAPE_TEXT(x));
    }
    if (result->is_packed) {
        result->tokens = x->shape[1];
        GE_TRY(ge_read_count(call, attribute, 1, &result->count));
        GE_TRY(ops_head_size(call, x, result->count, &result->size));
    }
    return GE_OK;
}

static int64_t token_position(const heads *x, int64_t item, int64_t head, int64_t token) {
    return x->size * (x->is_packed ? (item * x->tokens + token) * x->count + head
                                   : (item * x->count + head) * x->tokens + token);
}

/* ---- Attention ---- */

enum { IN_QUERY, IN_KEY, IN_VALUE, IN_MASK, IN_PAST_KEY, IN_PAST_VALUE, IN_LENGTHS };
#define PAST(input) ((input) == IN_KEY ? IN_PAST_KEY : IN_PAST_VALUE)
enum { OUT_SCORES = 3 };
enum { SCORES_RAW, SCORES_CAPPED, SCORES_MASKED, SCORES_SOFTMAX };

typedef struct attention_plan {
    heads parts[3]; /* by IN_QUERY, IN_KEY and IN_VALUE */
    int64_t past, total;
    int64_t left, right; /* how far a query sees to each side */
    int64_t output_stage;
    double scale, softcap;
} attention_plan;

static int64_t read_window_size(const ge_call *call, const char *name) {
    const int64_t unbounded = INT64_C(1) << 60;
    int64_t size = ge_node_int(call->node, name);
    return size < 0 ? unbounded : ge_min(size, unbounded);
}

static ge_status read_plan(const ge_call *call, attention_plan *plan) {
    const ge_node *node = call->node;
    const ge_tensor *past = call->in[IN_PAST_KEY];
    *plan = (attention_plan){
        .past = past ? ge_dimension(past, 2) : 0,
        .left = read_window_size(call, "left_window_size"),
        .right = ge_node_int(node, "is_causal") ? 0 : read_window_size(call, "right_window_size"),
        .output_stage = ge_node_int(node, "qk_matmul_output_mode"),
        .softcap = ge_node_float(node, "softcap")};
    for (int i = IN_QUERY; i <= IN_VALUE; i++) {
        GE_TRY(split_heads(call, call->in[i], i ? "kv_num_heads" : "q_num_heads", &plan->parts[i]));
    }
    int64_t current = plan->parts[IN_KEY].tokens;
    plan->total = !plan->past                     ? current
                  : plan->past < 0 || current < 0 ? GE_UNKNOWN
                                                  : plan->past + current;
    plan->scale = ge_node_attribute(node, "scale") ? ge_node_float(node, "scale")
                                                   : 1 / sqrt((double)plan->parts[IN_QUERY].size);
    if (!past != !call->in[IN_PAST_VALUE] || (past && call->in[IN_LENGTHS])) {
        return ge_call_fail(call, "past_key needs past_value, and excludes nonpad_kv_seqlen");
    }
    if (call->out[OUT_SCORES] &&
        (plan->output_stage < SCORES_RAW || plan->output_stage > SCORES_SOFTMAX)) {
        return ge_call_fail(call, "qk_matmul_output_mode must be from 0 to 3");
    }
    return GE_OK;
}

static ge_status check_heads(const ge_call *call, const attention_plan *plan) {
    heads q = plan->parts[IN_QUERY];
    heads k = plan->parts[IN_KEY];
    heads v = plan->parts[IN_VALUE];
    bool fits = ge_unify_dimension(&q.batch, k.batch) && ge_unify_dimension(&q.batch, v.batch) &&
                ge_unify_dimension(&q.size, k.size) && ge_unify_dimension(&k.count, v.count) &&
                ge_unify_dimension(&k.tokens, v.tokens) && k.count != 0 &&
                (q.count < 0 || k.count < 0 || q.count % k.count == 0);
    return fits ? GE_OK
                : ge_call_fail(call, "Q, K and V of the shapes %s, %s and %s do not match",
                               GE_SHAPE_TEXT(call->in[IN_QUERY]), GE_SHAPE_TEXT(call->in[IN_KEY]),
                               GE_SHAPE_TEXT(call->in[IN_VALUE]));
}

/* A mask may cover only the first keys. */
static ge_status check_mask(const ge_call *call, ge_tensor scores) {
    const ge_tensor *mask = call->in[IN_MASK];
    if (mask && mask->rank > 0 && mask->shape[mask->rank - 1] < scores.shape[3]) {
        scores.shape[3] = GE_UNKNOWN;
    }
    return mask ? ge_check_broadcast(call, mask, &scores) : GE_OK;
}

static ge_status infer(ge_call *call) {
    attention_plan plan;
    GE_TRY(read_plan(call, &plan));
    GE_TRY(check_heads(call, &plan));
    const heads *q = &plan.parts[IN_QUERY];
    int64_t size = plan.parts[IN_VALUE].size;
    for (int i = IN_KEY; i <= IN_VALUE; i++) {
        const heads *part = &plan.parts[i];
        GE_TRY(ops_check_shape(call, call->in[PAST(i)], i == IN_KEY ? "past_key" : "past_value",
                               GE_COUNTED(q->batch, part->count, plan.past, part->size)));
        ge_set_shape(call->out[i], GE_COUNTED(q->batch, part->count, plan.total, part->size));
    }
    if (q->is_packed) {
        ge_set_shape(call->out[0],
                     GE_COUNTED(q->batch, q->tokens, ge_multiply_dimensions(q->count, size)));
    } else {
        ge_set_shape(call->out[0], GE_COUNTED(q->batch, q->count, q->tokens, size));
    }
    ge_tensor scores = {.rank = 4, .shape = {q->batch, q->count, q->tokens, plan.total}};
    ge_set_shape(call->out[OUT_SCORES], scores.rank, scores.shape);
    GE_TRY(ops_check_shape(call, call->in[IN_LENGTHS], "nonpad_kv_seqlen", GE_COUNTED(q->batch)));
    return check_mask(call, scores);
}

static int64_t widest_head(const attention_plan *plan) {
    return ge_max(plan->parts[IN_KEY].size, plan->parts[IN_VALUE].size);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    attention_plan plan;
    GE_TRY(read_plan(call, &plan));
    setup->task_scratch_bytes =
        ops_double_bytes(plan.total) + 2 * ops_double_bytes(widest_head(&plan));
    setup->flops = 2.0 * (double)plan.total *
                   (double)(ge_tensor_count(call->in[IN_QUERY]) + ge_tensor_count(call->out[0]));
    setup->cost_ns = 100 + setup->flops;
    return ge_call_keep(call, &plan, sizeof plan);
}

typedef struct query {
    int64_t row, item, token;
    int64_t kv_head;
} query;

/* Reads from the past cache, or else from the K or V of this call. */
static void load_key_or_value(const ge_call *call, int part, const query *at, int64_t token,
                              double *vector) {
    const attention_plan *plan = call->prepared;
    const heads *current = &plan->parts[part];
    heads past = {current->batch, current->count, plan->past, current->size, false};
    bool is_past = token < plan->past;
    ops_load_n(call, call->in[is_past ? PAST(part) : part],
               token_position(is_past ? &past : current, at->item, at->kv_head,
                              is_past ? token : token - plan->past),
               1, current->size, vector);
}

/* What is added to the score of a key: minus infinity hides it. */
static double bias_of(const ge_call *call, const query *at, int64_t key) {
    const attention_plan *plan = call->prepared;
    const heads *q = &plan->parts[IN_QUERY];
    const ge_tensor *lengths = call->in[IN_LENGTHS];
    int64_t length = lengths ? ops_load_int(lengths, at->item) : plan->total;
    int64_t position = at->token + (lengths ? length - q->tokens : plan->past);
    if (key >= length || key < position - plan->left || key > position + plan->right) {
        return -INFINITY;
    }
    const ge_tensor *mask = call->in[IN_MASK];
    if (!mask) {
        return 0;
    }
    int64_t width = mask->rank ? mask->shape[mask->rank - 1] : 1;
    if (width != 1 && key >= width) {
        return -INFINITY;
    }
    int64_t shape[] = {q->batch, q->count, q->tokens, plan->total};
    double value =
        ops_load(mask, ops_broadcast_position(mask, 4, shape, at->row * plan->total + key));
    return mask->type != GE_BOOL ? value : value != 0 ? 0 : -INFINITY;
}

/* Writes the score to qk_matmul_output if that asks for this stage, and returns it. */
static double output_score(const ge_call *call, int stage, int64_t position, double score) {
    if (((const attention_plan *)call->prepared)->output_stage == stage) {
        ops_store_n(call, call->out[OUT_SCORES], position, 1, 1, &score);
    }
    return score;
}

/* Fills `scores`, and tells whether any key is visible. */
static bool score_keys(const ge_call *call, const query *at, const double *query_vector,
                       double *key, double *scores) {
    const attention_plan *plan = call->prepared;
    bool sees_any = false;
    GE_FOR_ROWS(call, token, plan->total, widest_head(plan)) {
        int64_t position = at->row * plan->total + token;
        double score = 0;
        load_key_or_value(call, IN_KEY, at, token, key);
        GE_FOR_ELEMENTS(call, i, plan->parts[IN_KEY].size) {
            score += query_vector[i] * key[i] * plan->scale;
        }
        output_score(call, SCORES_RAW, position, score);
        score =
            output_score(call, SCORES_CAPPED, position,
                         plan->softcap > 0 ? plan->softcap * tanh(score / plan->softcap) : score);
        double bias = bias_of(call, at, token);
        scores[token] =
            output_score(call, SCORES_MASKED, position, bias == -INFINITY ? bias : score + bias);
        sees_any |= bias != -INFINITY;
    }
    return sees_any;
}

static void attend(void *context, int64_t row, void *scratch) {
    const ge_call *call = context;
    const attention_plan *plan = call->prepared;
    heads y = plan->parts[IN_QUERY];
    int64_t head = row / y.tokens % y.count;
    query at = {row, row / y.tokens / y.count, row % y.tokens,
                head / (y.count / plan->parts[IN_KEY].count)};
    double *scores = scratch;
    double *vector = scores + plan->total;
    double *key_or_value = vector + widest_head(plan);
    ops_load_n(call, call->in[IN_QUERY], token_position(&y, at.item, head, at.token), 1, y.size,
               vector);
    bool sees_any = score_keys(call, &at, vector, key_or_value, scores);
    double sum = ops_shift_for_softmax(call, scores, plan->total);
    y.size = plan->parts[IN_VALUE].size;
    ops_clear(call, vector, (int64_t)ops_double_bytes(y.size));
    GE_FOR_ROWS(call, token, plan->total, widest_head(plan)) {
        double weight = output_score(call, SCORES_SOFTMAX, row * plan->total + token,
                                     sees_any ? exp(scores[token]) / sum : 0);
        load_key_or_value(call, IN_VALUE, &at, token, key_or_value);
        GE_FOR_ELEMENTS(call, i, weight != 0 ? y.size : 0) {
            vector[i] += weight * key_or_value[i];
        }
    }
    ops_store_n(call, call->out[0], token_position(&y, at.item, head, at.token), 1, y.size, vector);
}

static void write_present(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const attention_plan *plan = call->prepared;
    int64_t count = plan->parts[IN_KEY].count;
    query at = {.item = index / count, .kv_head = index % count};
    for (int part = IN_KEY; part <= IN_VALUE; part++) {
        int64_t size = plan->parts[part].size;
        GE_FOR_ROWS(call, token, call->out[part] ? plan->total : 0, size) {
            load_key_or_value(call, part, &at, token, scratch);
            ops_store_n(call, call->out[part], (index * plan->total + token) * size, 1, size,
                        scratch);
        }
    }
}

static ge_status run(ge_call *call) {
    const attention_plan *plan = call->prepared;
    const heads *q = &plan->parts[IN_QUERY];
    GE_TRY(ge_check_range(call, call->in[IN_LENGTHS], "nonpad_kv_seqlen", 0, plan->total));
    ge_parallel_for(call, q->batch * plan->parts[IN_KEY].count, write_present, call);
    ge_parallel_for(call, q->batch * q->count * q->tokens, attend, call);
    return GE_OK;
}

/* ---- RotaryEmbedding ---- */

enum { IN_COSINES = 1, IN_SINES, IN_POSITIONS };

static ge_status infer_rotary(ge_call *call) {
    const ge_tensor *positions = call->in[IN_POSITIONS];
    heads x;
    int64_t rotated;
    GE_TRY(split_heads(call, call->in[0], "num_heads", &x));
    GE_TRY(ge_read_count(call, "rotary_embedding_dim", 0, &rotated));
    rotated = rotated ? rotated : x.size;
    if ((rotated > 0 && rotated % 2) || (x.size >= 0 && rotated > x.size)) {
        return ge_call_fail(call, "cannot rotate %" PRId64 " elements in each head of %s", rotated,
                            GE_SHAPE_TEXT(call->in[0]));
    }
    int64_t pairs = rotated < 0 ? GE_UNKNOWN : rotated / 2;
    const ge_tensor *cosines = call->in[IN_COSINES];
    /* One item's angles or positions may serve the whole batch. */
    int64_t batch = ge_dimension(positions ? positions : cosines, 0) == 1 ? 1 : x.batch;
    if (positions) {
        GE_TRY(ops_check_shape(call, positions, "position_ids", GE_COUNTED(batch, x.tokens)));
        GE_TRY(ops_check_shape(call, cosines, "cos_cache", GE_COUNTED(GE_UNKNOWN, pairs)));
    } else {
        GE_TRY(ops_check_shape(call, cosines, "cos_cache", GE_COUNTED(batch, x.tokens, pairs)));
    }
    ge_copy_shape(call->out[0], call->in[0]);
    return ops_check_shape(call, call->in[IN_SINES], "sin_cache", cosines->rank, cosines->shape);
}

static ge_status prepare_rotary(ge_call *call, ge_setup *setup) {
    heads x;
    GE_TRY(split_heads(call, call->in[0], "num_heads", &x));
    setup->task_scratch_bytes = ops_double_bytes(x.size);
    setup->cost_ns = 50 + 5.0 * (double)ge_tensor_count(call->in[0]);
    return ge_call_keep(call, &x, sizeof x);
}

static void rotate_token(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    const heads *x = call->prepared;
    const ge_tensor *positions = call->in[IN_POSITIONS];
    const ge_tensor *cosines = call->in[IN_COSINES];
    bool interleaved = ge_node_int(call->node, "interleaved");
    int64_t pairs = cosines->shape[cosines->rank - 1];
    int64_t row = index % ge_count_axes(positions ? positions : cosines, 0, 2);
    row = positions ? ops_load_int(positions, row) : row;
    double *values = scratch;
    GE_FOR_ROWS(call, head, x->count, x->size) {
        int64_t first = token_position(x, index / x->tokens, head, index % x->tokens);
        ops_load_n(call, call->in[0], first, 1, x->size, values);
        GE_FOR_ELEMENTS(call, pair, pairs) {
            double *real = &values[interleaved ? 2 * pair : pair];
            double *imaginary = real + (interleaved ? 1 : pairs);
            double cosine = ops_load(cosines, row * pairs + pair);
            double sine = ops_load(call->in[IN_SINES], row * pairs + pair);
            double rotated = cosine * *real - sine * *imaginary;
            *imaginary = sine * *real + cosine * *imaginary;
            *real = rotated;
        }
        ops_store_n(call, call->out[0], first, 1, x->size, values);
    }
}

static ge_status run_rotary(ge_call *call) {
    const heads *x = call->prepared;
    GE_TRY(ge_check_range(call, call->in[IN_POSITIONS], "position_ids", 0,
                          call->in[IN_COSINES]->shape[0] - 1));
    ge_parallel_for(call, x->batch * x->tokens, rotate_token, call);
    return GE_OK;
}

static const ge_op ops[] = {
    OP("Attention", 23,
       "Q:T K:T V:U attn_mask?:any|bfloat16 past_key?:T past_value?:U nonpad_kv_seqlen?:int64",
       "Y:T present_key?:T present_value?:U qk_matmul_output?:T",
       "T:float|bfloat16 U:float|bfloat16",
       "is_causal:int=0 kv_num_heads?:int q_num_heads?:int left_window_size:int=-1 "
       "right_window_size:int=-1 qk_matmul_output_mode:int=0 scale?:float "
       "softcap:float=0 softmax_precision?:int",
       "Scaled dot-product attention, with masks, grouped heads and a cache.", .infer = infer,
       .kernel = {.run = run, .prepare = prepare}),
    OP("RotaryEmbedding", 23, "X:T cos_cache:T sin_cache:T position_ids?:int64", "Y:T",
       "T:float|bfloat16", "interleaved:int=0 num_heads?:int rotary_embedding_dim:int=0",
       "Rotates pairs of each head's elements by angles that depend on the position.",
       .infer = infer_rotary, .kernel = {.run = run_rotary, .prepare = prepare_rotary}),
};

const ops_family ops_attention_family = {OPS(ops)};
