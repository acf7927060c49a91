/* GroupQueryAttention: the attention of a language model, with its cache and its rotation. */
#include "attention.h"

enum { IN_PAST_KEY = MS_PARTS, IN_PAST_VALUE, IN_LAST_KEYS, IN_TOTAL, IN_COSINES, IN_SINES };
enum { IN_POSITIONS = IN_SINES + 1, IN_BIAS, IN_SINKS, IN_KEY_SCALE, IN_VALUE_SCALE };
enum { IN_QUERY_NORM = IN_VALUE_SCALE + 1, IN_KEY_NORM, IN_COUNTS };
enum { OUT_SCORES = 3 };
enum { NO_SCORES, BEFORE_SOFTMAX, AFTER_SOFTMAX };

static bool is_sliding(const ge_node *node) {
    return ge_node_int(node, "sliding_window_cache");
}

static const char *find_fault(const ge_call *call, int64_t heads, int64_t groups) {
    const ge_tensor *const *in = call->in;
    const ge_node *node = call->node;
    int64_t window = ge_node_int(node, "local_window_size"), stage = ge_node_int(node, "qk_output");
    if (in[IN_KEY_SCALE] || in[IN_VALUE_SCALE]) {
        return "a quantised cache is not supported";
    }
    if (is_sliding(node) &&
        (window <= 0 || !in[IN_PAST_KEY] || in[IN_BIAS] || call->out[OUT_SCORES])) {
        return "a sliding cache needs a window and a past, and has no attention_bias or output_qk";
    }
    if (heads % groups) {
        return "num_heads must be a multiple of kv_num_heads";
    }
    if (!in[MS_KEYS] != !in[MS_VALUES] || !in[IN_PAST_KEY] != !in[IN_PAST_VALUE]) {
        return "keys and values need each other, as do those of the past";
    }
    if (ge_node_int(node, "do_rotary") && !(in[IN_COSINES] && in[IN_SINES])) {
        return "do_rotary needs cos_cache and sin_cache";
    }
    if (window == 0 || (window > 0 && !ge_node_int(node, "causal"))) {
        return "a local window must be causal, and may not be empty";
    }
    return call->out[OUT_SCORES] && stage != BEFORE_SOFTMAX && stage != AFTER_SOFTMAX
               ? "output_qk needs a qk_output of 1 or 2"
               : NULL;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[MS_QUERIES];
    int64_t heads, groups, batch = ge_dimension(x, 0);
    GE_TRY(ge_read_count(call, "num_heads", 1, &heads));
    GE_TRY(ge_read_count(call, "kv_num_heads", 1, &groups));
    const char *fault = find_fault(call, heads, groups);
    if (fault) {
        return ge_call_fail(call, "%s", fault);
    }
    for (int part = 0; part < MS_PARTS; part++) {
        GE_TRY(ge_check_shape(call, call->in[part], "a query, a key or a value",
                              GE_COUNTED(batch, GE_UNKNOWN, GE_UNKNOWN)));
    }
    return ge_check_shape(call, call->in[IN_SINKS], "head_sink", GE_COUNTED(heads));
}

static int64_t head_count(const ge_node *node, int part) {
    return ge_node_int(node, part == MS_QUERIES ? "num_heads" : "kv_num_heads");
}

/* Gives each part as [batch, tokens, heads * size]. */
static void unpack(ge_graph *graph, const ge_node *node, ge_value *parts[MS_PARTS]) {
    for (int part = 0; part < MS_PARTS; part++) {
        parts[part] = ms_wide_input(graph, node, part);
    }
    if (parts[MS_KEYS]) {
        return;
    }
    int64_t heads = head_count(node, MS_QUERIES), groups = head_count(node, MS_KEYS);
    ge_value *packed = ms_view_heads(graph, parts[MS_QUERIES], heads + 2 * groups);
    const ge_node *split = ge_emit_node(
        graph, "Split", MS_PARTS, GE_INPUTS(packed, GE_EMIT_INTS(graph, heads, groups, groups)),
        GE_ATTRIBUTES(GE_INT("axis", 2)));
    for (int part = 0; part < MS_PARTS; part++) {
        parts[part] = ms_join_heads(graph, ge_node_output(split, part));
    }
}

static ge_value *normalize_heads(ge_graph *graph, const ge_node *node, int part, ge_value *x) {
    ge_value *gamma = ms_wide_input(graph, node, IN_QUERY_NORM + part);
    if (!gamma) {
        return x;
    }
    const char *own = part == MS_QUERIES ? "q_norm_epsilon" : "k_norm_epsilon";
    double epsilon = ge_node_float(node, ge_node_attribute(node, own) ? own : "qk_norm_epsilon");
    x = ms_view_heads(graph, x, head_count(node, part));
    return ms_join_heads(graph, ms_rms_norm(graph, x, gamma, -1, epsilon));
}

/* Where the sequences stand. The sizes are lists of one item. */
typedef struct places {
    ge_value *tokens, *total, *keys; /* the queries, the longest sequence, and the mask's columns */
    ge_value *positions, *origins, *mask;
} places;

static places locate(ge_graph *graph, const ge_node *node) {
    ge_value *total = ge_emit_cast(graph, ge_node_input(node, IN_TOTAL), GE_INT64);
    places at = {.total = GE_EMIT(graph, "Reshape", total, GE_EMIT_INTS(graph, 1))};
    at.tokens = ms_length(graph, ge_node_input(node, MS_QUERIES), 1);
    ge_value *capacity =
        is_sliding(node) ? ms_length(graph, ge_node_input(node, IN_PAST_KEY), 2) : NULL;
    at.keys = capacity ? ms_add(graph, capacity, at.tokens) : at.total;
    const ge_node *found =
        ge_emit_node(graph, MS_LOCATE, 3,
                     GE_INPUTS(ge_node_input(node, IN_LAST_KEYS), at.total, at.tokens,
                               ge_node_input(node, IN_COUNTS), capacity),
                     GE_ATTRIBUTES(GE_INT("causal", ge_node_int(node, "causal")),
                                   GE_INT("window", ge_node_int(node, "local_window_size"))));
    at.positions = ge_node_output(found, 0);
    at.origins = ge_node_output(found, 1);
    at.mask = ge_node_output(found, 2);
    return at;
}

static ge_value *rotary_positions(ge_graph *graph, const ge_node *node, const places *at) {
    ge_value *stated = ge_node_input(node, IN_POSITIONS), *one = GE_EMIT_INTS(graph, 1);
    if (!stated) { /* padding may lie beyond the table of angles */
        return GE_EMIT(graph, "Min", at->positions, GE_EMIT(graph, "Sub", at->total, one));
    }
    if (ge_node_input(node, IN_COUNTS)) {
        return stated;
    }
    /* Of a first prompt's positions only the first counts, and the others follow it. */
    ge_value *first = ms_prefix(graph, ms_prefix(graph, stated, 0, one), 1, one);
    ge_value *counted = ms_add(graph, first, at->positions);
    return GE_EMIT(graph, "Where", GE_EMIT(graph, "Equal", at->tokens, at->total), counted, stated);
}

static void rotate(ge_graph *graph, const ge_node *node, const places *at,
                   ge_value *parts[MS_PARTS]) {
    int64_t pairs = ge_dimension(ge_value_tensor(ge_node_input(node, IN_COSINES)), 1);
    ms_rotation rotation = {.positions = rotary_positions(graph, node, at),
                            .size = ge_multiply_dimensions(2, ge_max(pairs, 0)),
                            .is_interleaved = ge_node_int(node, "rotary_interleaved")};
    rotation.cosines = ms_wide_input(graph, node, IN_COSINES);
    rotation.sines = ms_wide_input(graph, node, IN_SINES);
    parts[MS_QUERIES] =
        ms_rotate(graph, &rotation, parts[MS_QUERIES], head_count(node, MS_QUERIES));
    /* There may be no new keys. */
    rotation.positions =
        ms_prefix(graph, rotation.positions, 1, ms_length(graph, parts[MS_KEYS], 1));
    parts[MS_KEYS] = ms_rotate(graph, &rotation, parts[MS_KEYS], head_count(node, MS_KEYS));
}

/* What a Transpose has made a cache of, if that has its tokens first. */
static ge_value *tokens_first(const ge_value *cache) {
    const ge_node *transpose = ge_produced_by(cache, "Transpose");
    int32_t count = 0;
    const int64_t *order = ge_node_ints(transpose, "perm", &count);
    bool fits = count == 4 && memcmp(order, (const int64_t[]){1, 2, 0, 3}, 4 * sizeof *order) == 0;
    return fits && ms_rank(ge_node_input(transpose, 0)) == 4 ? ge_node_input(transpose, 0) : NULL;
}

/* Makes the cache an output, and returns the rows that the mask covers. */
static ge_value *extend_cache(ge_graph *graph, const ge_node *node, const places *at, int part,
                              ge_value *fresh) {
    ge_value *past = ge_node_input(node, IN_PAST_KEY + part - MS_KEYS);
    fresh = ms_view_heads(graph, fresh, head_count(node, part));
    fresh = ms_narrow(graph, fresh, ms_type(ge_node_input(node, MS_QUERIES)));
    ge_value *operands[] = {fresh, at->keys, at->positions, at->origins, past};
    if (tokens_first(past) && !is_sliding(node)) {
        operands[4] = tokens_first(past);
        ge_value *rows = ge_emit(graph, MS_TOKEN_CACHE, operands, 5, GE_NO_ATTRIBUTES);
        ms_replace(graph, node, part, ge_emit_transpose(graph, rows, GE_COUNTED(1, 2, 0, 3)));
        rows = ms_widen(graph, ms_prefix(graph, rows, 0, at->keys));
        return ge_emit_transpose(graph, rows, GE_COUNTED(1, 2, 0, 3));
    }
    ge_value *all = ge_emit(graph, MS_CACHE, operands, 5, GE_ATTRIBUTES(GE_INT("evicts", 0)));
    ge_value *present = all;
    if (is_sliding(node)) { /* the first queries may still see what the last ones evict */
        operands[1] = ms_length(graph, past, 2);
        present = ge_emit(graph, MS_CACHE, operands, 5, GE_ATTRIBUTES(GE_INT("evicts", 1)));
    }
    ms_replace(graph, node, part, present);
    return ms_widen(graph, ms_prefix(graph, all, 2, at->keys));
}

static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *parts[MS_PARTS];
    places at = locate(graph, node);
    unpack(graph, node, parts);
    for (int part = MS_QUERIES; part <= MS_KEYS; part++) {
        parts[part] = normalize_heads(graph, node, part, parts[part]);
    }
    if (ge_node_int(node, "do_rotary")) {
        rotate(graph, node, &at, parts);
    }
    ms_attention a = {.queries = parts[MS_QUERIES],
                      .heads = head_count(node, MS_QUERIES),
                      .groups = head_count(node, MS_KEYS),
                      .mask = at.mask,
                      .bias = ms_wide_input(graph, node, IN_BIAS)};
    a.bias = a.bias ? ms_prefix(graph, a.bias, 3, at.total) : NULL;
    a.keys = extend_cache(graph, node, &at, MS_KEYS, parts[MS_KEYS]);
    a.values = extend_cache(graph, node, &at, MS_VALUES, parts[MS_VALUES]);
    a.sinks = ms_wide_input(graph, node, IN_SINKS);
    a.sinks = !a.sinks && ge_node_int(node, "smooth_softmax") == 1 ? ms_number(graph, 0) : a.sinks;
    ms_replace(graph, node, 0, ms_attend(graph, node, &a));
    if (ge_node_int(node, "qk_output") != BEFORE_SOFTMAX) {
        return ms_replace(graph, node, OUT_SCORES, a.weights);
    }
    ge_value *is_hidden = GE_EMIT(graph, "IsInf", at.mask);
    return ms_replace(graph, node, OUT_SCORES,
                      GE_EMIT(graph, "Where", is_hidden, ms_number(graph, 0), a.scores));
}

static const ge_op ops[] = {
    MS_OP("GroupQueryAttention",
          "query:T key?:T value?:T past_key?:T past_value?:T seqlens_k:int32 "
          "total_sequence_length:int32 cos_cache?:T sin_cache?:T position_ids?:int64 "
          "attention_bias?:T head_sink?:T k_scale?:float32 v_scale?:float32 q_norm_weight?:T "
          "k_norm_weight?:T query_seqlens?:int32",
          "output:T present_key?:T present_value?:T output_qk?:T", MS_FLOATS,
          "num_heads:int kv_num_heads:int scale?:float softcap?:float causal:int=1 "
          "local_window_size:int=-1 do_rotary:int=0 rotary_interleaved:int=0 smooth_softmax:int=-1 "
          "qk_output:int=0 qk_norm_epsilon:float=1e-6 q_norm_epsilon?:float k_norm_epsilon?:float "
          "k_quant_type:string==NONE v_quant_type:string==NONE "
          "kv_cache_bit_width?:int sliding_window_cache:int=0",
          "Causal attention with grouped heads, rotary positions and a cache of several lengths.",
          .flags = GE_OP_INFERS_UNRANKED, .infer = infer, .expand = expand),
};

const ms_family ms_group_query_family = {ops, GE_COUNT_OF(ops)};
