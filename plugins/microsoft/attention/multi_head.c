/* Attention and QAttention, which project their input themselves, and MultiHeadAttention. */
#include "attention.h"

/* Where an op has the operands that they share; -1 if it lacks one. */
typedef struct signature {
    int32_t mask, bias, past, past_length;
} signature;

/* The queries, keys and values of this call, as [batch, tokens, width]. */
typedef struct projections {
    ge_value *parts[MS_PARTS];
} projections;

/* ---- What they share ---- */

/* The tokens in the past, if there is one: all of it, unless it is a buffer with room for more. */
static ge_value *past_length(ge_graph *graph, const ge_node *node, const signature *has) {
    ge_value *past = ge_node_input(node, has->past);
    ge_value *stated = ge_node_input(node, has->past_length);
    if (!past || !stated) {
        return past ? ms_length(graph, past, -2) : NULL;
    }
    return GE_EMIT(graph, "Reshape", ge_emit_cast(graph, stated, GE_INT64), GE_EMIT_INTS(graph, 1));
}

/* Puts `fresh` behind the past, and makes that an output. Returns the tokens of both. */
static ge_value *extend_past(ge_graph *graph, const ge_node *node, const signature *has,
                             int32_t output, ge_value *fresh) {
    ge_value *past = ms_wide_input(graph, node, has->past + output - 1);
    if (!past || !ge_node_input(node, has->past_length)) {
        ge_value *all = past ? ms_concat(graph, -2, past, fresh) : fresh;
        ms_replace(graph, node, output, all);
        return all;
    }
    ge_value *length = past_length(graph, node, has);
    ge_value *starts = GE_EMIT(graph, "Expand", length, ms_length(graph, past, 0));
    ge_value *buffer =
        ms_emit_recent(graph, "TensorScatter", GE_INPUTS(past, fresh, starts), GE_NO_ATTRIBUTES);
    ms_replace(graph, node, output, buffer);
    return ms_prefix(graph, buffer, -2, ms_add(graph, length, ms_length(graph, fresh, -2)));
}

/* All but the keys and values. */
static ms_attention start_attention(ge_graph *graph, const ge_node *node, const signature *has,
                                    const projections *x) {
    int64_t heads = ge_node_int(node, "num_heads"), is_causal = ge_node_int(node, "unidirectional");
    ms_attention a = {.queries = x->parts[MS_QUERIES],
                      .heads = heads,
                      .groups = heads,
                      .bias = ms_wide_input(graph, node, has->bias)};
    ge_value *mask = ge_node_input(node, has->mask);
    if (mask || is_causal) {
        a.mask =
            ge_emit(graph, MS_MASK,
                    GE_INPUTS(a.queries, x->parts[MS_KEYS], past_length(graph, node, has), mask),
                    GE_ATTRIBUTES(GE_INT("causal", is_causal),
                                  GE_FLOAT("filter", ge_node_float(node, "mask_filter_value"))));
    }
    return a;
}

/* ---- Attention and QAttention ---- */

enum { IN_INPUT, IN_WEIGHTS, IN_BIAS };
enum { IN_INPUT_SCALE = 3, IN_WEIGHT_SCALE, IN_INPUT_ZERO_POINT = 6, IN_WEIGHT_ZERO_POINT };

static ge_status infer_projected(ge_call *call) {
    const signature *has = call->state;
    const ge_tensor *x = call->in[IN_INPUT], *weights = call->in[IN_WEIGHTS];
    int32_t count;
    ge_node_ints(call->node, "qkv_hidden_sizes", &count);
    int64_t heads, columns = ge_dimension(weights, 1), depth = ge_dimension(weights, 0);
    GE_TRY(ge_read_count(call, "num_heads", 1, &heads));
    GE_TRY(ge_check_shape(call, x, "input", GE_COUNTED(GE_UNKNOWN, GE_UNKNOWN, depth)));
    GE_TRY(ge_check_shape(call, weights, "weights", GE_COUNTED(depth, columns)));
    GE_TRY(ge_check_shape(call, call->in[IN_BIAS], "bias", GE_COUNTED(columns)));
    if (count ? count != MS_PARTS : columns > 0 && columns % MS_PARTS) {
        return ge_call_fail(call, "the weights must divide into queries, keys and values");
    }
    bool is_shared = call->in[has->past] && ge_node_int(call->node, "past_present_share_buffer");
    if (is_shared != (call->in[has->past] && ge_node_input(call->node, has->past_length))) {
        return ge_call_fail(call,
                            "past_present_share_buffer and past_sequence_length need each other");
    }
    return GE_OK;
}

/* The share of an operand that has something for each column of the weights, or one for all. */
static ge_value *columns_of(ge_graph *graph, const ge_node *node, int32_t input, int part) {
    ge_value *all = ms_wide_input(graph, node, input);
    if (!all || ms_rank(all) == 0 || ge_tensor_count(ge_value_tensor(all)) == 1) {
        return all;
    }
    int32_t count;
    const int64_t *sizes = ge_node_ints(node, "qkv_hidden_sizes", &count);
    const ge_node *split = ge_emit_node(
        graph, "Split", MS_PARTS, GE_INPUTS(all, count ? ge_emit_ints(graph, count, sizes) : NULL),
        (ge_attribute[]){GE_INT("axis", -1), GE_INT("num_outputs", MS_PARTS)}, count ? 1 : 2);
    return ge_node_output(split, part);
}

/* Three products need no copy to part them, and `cpu` makes one node of them. */
static ge_value *project(ge_graph *graph, const ge_node *node, int part) {
    ge_value *x = ms_wide_input(graph, node, IN_INPUT);
    ge_value *weights = columns_of(graph, node, IN_WEIGHTS, part);
    ge_value *bias = columns_of(graph, node, IN_BIAS, part);
    if (ge_node_is(node, MS_DOMAIN "Attention")) {
        return ms_add(graph, GE_EMIT(graph, "MatMul", x, weights), bias);
    }
    ge_value *operands[] = {x, weights, ge_node_input(node, IN_INPUT_ZERO_POINT),
                            columns_of(graph, node, IN_WEIGHT_ZERO_POINT, part)};
    ge_value *scale = ms_wide_input(graph, node, IN_INPUT_SCALE);
    scale = GE_EMIT(graph, "Mul", scale, columns_of(graph, node, IN_WEIGHT_SCALE, part));
    return ms_integer_product(graph, operands, scale, bias);
}

/* GPT-NeoX's rotation: pair i of n turns by the token's position times 10000^(-i / n). */
static void rotate(ge_graph *graph, const ge_node *node, const signature *has, projections *x) {
    int64_t heads = ge_node_int(node, "num_heads");
    ms_rotation rotation = {.size = ge_node_int(node, "rotary_embedding_dim")};
    ge_value *head = ms_view_heads(graph, x->parts[MS_QUERIES], heads);
    ge_value *size = rotation.size ? GE_EMIT_INTS(graph, rotation.size) : ms_length(graph, head, 3);
    size = GE_EMIT(graph, "Squeeze", ge_emit_cast(graph, size, GE_FLOAT32));
    ge_value *powers = GE_EMIT(graph, "Range", ms_number(graph, 0), size, ms_number(graph, 2));
    ge_value *periods =
        GE_EMIT(graph, "Pow", ms_number(graph, 1e4F), GE_EMIT(graph, "Div", powers, size));
    ge_value *places = ms_positions(graph, head, 1);
    places = ge_emit_cast(graph, ms_add(graph, places, past_length(graph, node, has)), GE_FLOAT32);
    places = GE_EMIT(graph, "Unsqueeze", places, GE_EMIT_INTS(graph, 0, 2));
    ge_value *angles = GE_EMIT(graph, "Div", places, periods);
    rotation.cosines = GE_EMIT(graph, "Cos", angles);
    rotation.sines = GE_EMIT(graph, "Sin", angles);
    for (int part = MS_QUERIES; part <= MS_KEYS; part++) {
        x->parts[part] = ms_rotate(graph, &rotation, x->parts[part], heads);
    }
}

/* The past and the present are stacks of the keys and the values. */
static void extend_stack(ge_graph *graph, const ge_node *node, const signature *has,
                         ms_attention *a) {
    ge_value *first = GE_EMIT_INTS(graph, 0), *keys = GE_EMIT(graph, "Unsqueeze", a->keys, first);
    ge_value *stack = ms_concat(graph, 0, keys, GE_EMIT(graph, "Unsqueeze", a->values, first));
    stack = extend_past(graph, node, has, 1, stack);
    if (ge_node_input(node, has->past)) {
        const ge_node *split =
            ge_emit_node(graph, "Split", 2, GE_INPUTS(stack, GE_EMIT_INTS(graph, 1, 1)), NULL, 0);
        a->keys = GE_EMIT(graph, "Squeeze", ge_node_output(split, 0), first);
        a->values = GE_EMIT(graph, "Squeeze", ge_node_output(split, 1), first);
    }
}

static ge_status expand_projected(ge_graph *graph, const ge_node *node, const void *has) {
    projections x;
    for (int part = 0; part < MS_PARTS; part++) {
        x.parts[part] = project(graph, node, part);
    }
    if (ge_node_int(node, "do_rotary")) {
        rotate(graph, node, has, &x);
    }
    ms_attention a = start_attention(graph, node, has, &x);
    a.keys = ms_split_heads(graph, x.parts[MS_KEYS], a.heads);
    a.values = ms_split_heads(graph, x.parts[MS_VALUES], a.heads);
    if (ge_node_input(node, ((const signature *)has)->past) || ge_node_output(node, 1)) {
        extend_stack(graph, node, has, &a);
    }
    return ms_replace(graph, node, 0, ms_attend(graph, node, &a));
}

/* ---- MultiHeadAttention ---- */

enum { IN_JOINT_BIAS = MS_PARTS, IN_PAST_KEY = 6, IN_PAST_VALUE, IN_INDIRECTION = 9 };
enum { OUT_SCORES = 3 };

/* The first operand that is packed as [batch, tokens, heads, parts, size], or else MS_PARTS. */
static int packed_part(const ge_node *node) {
    return !ge_node_input(node, MS_KEYS)    ? MS_QUERIES
           : ge_node_input(node, MS_VALUES) ? MS_PARTS
                                            : MS_KEYS;
}

static ge_status infer_multi_head(ge_call *call) {
    const ge_tensor *const *in = call->in;
    int packed = packed_part(call->node);
    int64_t heads, batch = ge_dimension(in[MS_QUERIES], 0), any = GE_UNKNOWN;
    GE_TRY(ge_read_count(call, "num_heads", 1, &heads));
    if (in[IN_INDIRECTION]) {
        return ge_call_fail(call, "cache_indirection is not supported");
    }
    if (!in[IN_PAST_KEY] != !in[IN_PAST_VALUE] || (in[MS_VALUES] && !in[MS_KEYS])) {
        return ge_call_fail(call, "values need keys, and past keys and past values each other");
    }
    for (int part = 0; part < MS_PARTS && in[part]; part++) {
        static const char *const names[] = {"query", "key", "value"};
        int32_t rank = part == packed ? 5 : part > MS_QUERIES && in[MS_KEYS]->rank == 4 ? 4 : 3;
        int64_t shape[] = {batch, rank == 4 ? heads : any, rank == 5 ? heads : any,
                           rank == 5 ? MS_PARTS - packed : any, any};
        GE_TRY(ge_check_shape(call, in[part], names[part], rank, shape));
    }
    return GE_OK;
}

/* Keys and values that are already split into heads stay so, and have had their bias. */
static projections unpack(ge_graph *graph, const ge_node *node) {
    projections x;
    int packed = packed_part(node);
    for (int part = 0; part < MS_PARTS; part++) {
        x.parts[part] = ms_wide_input(graph, node, part < packed ? part : packed);
        if (part >= packed) {
            ge_value *index = GE_EMIT_INTS(graph, part - packed);
            x.parts[part] =
                ms_join_heads(graph, ge_emit(graph, "Gather", GE_INPUTS(x.parts[part], index),
                                             GE_ATTRIBUTES(GE_INT("axis", 3))));
        }
    }
    ge_value *bias = ms_wide_input(graph, node, IN_JOINT_BIAS), *start = GE_EMIT_INTS(graph, 0);
    for (int part = 0; bias && part < MS_PARTS && ms_rank(x.parts[part]) != 4; part++) {
        ge_value *end = part == MS_VALUES
                            ? GE_EMIT_INTS(graph, INT64_MAX)
                            : ms_add(graph, start, ms_length(graph, x.parts[part], 2));
        x.parts[part] = ms_add(graph, x.parts[part], GE_EMIT(graph, "Slice", bias, start, end));
        start = end;
    }
    return x;
}

static ge_status expand_multi_head(ge_graph *graph, const ge_node *node, const void *has) {
    if (packed_part(node) == MS_PARTS && ms_rank(ge_node_input(node, MS_KEYS)) < 0) {
        return ge_graph_fail(graph, GE_UNSUPPORTED, "key needs a rank that is known on loading");
    }
    projections x = unpack(graph, node);
    ms_attention a = start_attention(graph, node, has, &x);
    for (int part = MS_KEYS; part <= MS_VALUES; part++) {
        ge_value *fresh = x.parts[part];
        fresh = ms_rank(x.parts[MS_KEYS]) == 4 ? fresh : ms_split_heads(graph, fresh, a.heads);
        *(part == MS_KEYS ? &a.keys : &a.values) = extend_past(graph, node, has, part, fresh);
    }
    ms_replace(graph, node, 0, ms_attend(graph, node, &a));
    return ms_replace(graph, node, OUT_SCORES, a.scores);
}

#define HEADS "num_heads:int unidirectional:int=0 mask_filter_value:float=-10000 scale?:float"
#define PROJECTED HEADS " do_rotary:int=0 past_present_share_buffer:int=0"

static const ge_op ops[] = {
    MS_OP("Attention",
          "input:T weights:T bias?:T mask_index?:int32 past?:T attention_bias?:T "
          "past_sequence_length?:int32",
          "output:T present?:T", MS_FLOATS,
          PROJECTED " qkv_hidden_sizes?:ints rotary_embedding_dim:int=0",
          "Self-attention, with the projection into queries, keys and values.",
          .flags = GE_OP_INFERS_UNRANKED, .infer = infer_projected, .expand = expand_projected,
          .data = &(const signature){.mask = 3, .past = 4, .bias = 5, .past_length = 6}),
    MS_OP("QAttention",
          "input:A weights:B bias:T input_scale:T weight_scale:T mask_index?:int32 "
          "input_zero_point?:A weight_zero_point?:B past?:T",
          "output:T present?:T", "T:float32|float16 A:int8|uint8 B:int8|uint8", PROJECTED,
          "Attention whose input and weights are quantised.", .flags = GE_OP_INFERS_UNRANKED,
          .infer = infer_projected, .expand = expand_projected,
          .data = &(const signature){.mask = 5, .past = 8, .bias = -1, .past_length = -1}),
    MS_OP("MultiHeadAttention",
          "query:T key?:T value?:T bias?:T key_padding_mask?:int32 attention_bias?:T past_key?:T "
          "past_value?:T past_sequence_length?:int32 cache_indirection?:int32",
          "output:T present_key?:T present_value?:T qk?:T", MS_FLOATS, HEADS,
          "Self-attention or cross-attention, of queries, keys and values that may be packed.",
          .flags = GE_OP_INFERS_UNRANKED, .infer = infer_multi_head, .expand = expand_multi_head,
          .data = &(const signature){.mask = 4, .bias = 5, .past = IN_PAST_KEY, .past_length = 8}),
};

const ms_family ms_multi_head_family = {ops, GE_COUNT_OF(ops)};
