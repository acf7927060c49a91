/* Layer normalisation with the sum or the embedding before it, and group normalisation. */
#include "microsoft.h"

static ge_attribute epsilon_of(const ge_node *node) {
    return GE_FLOAT("epsilon", ge_node_float(node, "epsilon"));
}

static ge_value *emit_layer_norm(ge_graph *graph, const ge_node *node, ge_value *x, ge_value *gamma,
                                 ge_value *beta) {
    return ge_emit(graph, "LayerNormalization", GE_INPUTS(x, gamma, beta),
                   GE_ATTRIBUTES(epsilon_of(node)));
}

/* Statistics are for training. They get nodes of their own, which go if nothing reads them. */
static void replace_inverse_deviation(ge_graph *graph, const ge_node *node, int32_t output,
                                      ge_value *deviations, ge_value *axes) {
    ge_value *squares = GE_EMIT(graph, "Mul", deviations, deviations);
    double epsilon = ge_node_float(node, "epsilon");
    ge_value *margin =
        ge_emit_cast(graph, ge_emit_scalar(graph, GE_FLOAT64, &epsilon), ms_type(deviations));
    ge_value *variance = ms_add(graph, GE_EMIT(graph, "ReduceMean", squares, axes), margin);
    ms_replace(graph, node, output, GE_EMIT(graph, "Reciprocal", GE_EMIT(graph, "Sqrt", variance)));
}

static ge_status expand_simplified(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ms_wide_input(graph, node, 0);
    int64_t axis = ge_node_int(node, "axis"), axes[GE_MAX_RANK];
    GE_TRY(ms_replace(graph, node, 0,
                      ms_rms_norm(graph, x, ms_wide_input(graph, node, 1), axis,
                                  ge_node_float(node, "epsilon"))));
    if (!ge_node_output(node, 1)) {
        return GE_OK;
    }
    int64_t count = axis < 0 ? -ge_max(axis, -GE_MAX_RANK) : ms_rank(x) - axis;
    if (count < 0) {
        return ge_graph_fail(graph, GE_UNSUPPORTED, "inv_std_var needs an input of known rank");
    }
    for (int64_t i = 0; i < count; i++) {
        axes[i] = i - count;
    }
    replace_inverse_deviation(graph, node, 1, x, ge_emit_ints(graph, count, axes));
    return ge_graph_status(graph);
}

/* ---- With a skip connection ---- */

enum { OUT_MEAN = 1, OUT_INVERSE_DEVIATION, OUT_SUM };

static ge_status expand_skip(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    bool is_centred = ge_node_is(node, MS_DOMAIN "SkipLayerNormalization");
    ge_value *terms[] = {ms_wide_input(graph, node, 0), ms_wide_input(graph, node, 1)};
    ge_value *gamma = ms_wide_input(graph, node, 2);
    /* The bias goes to the term that is a matrix product, whose kernel then adds both. */
    bool is_swapped = ge_produced_by(terms[1], "MatMul") && !ge_produced_by(terms[0], "MatMul");
    ge_value *x = ms_add(graph, terms[is_swapped], ms_wide_input(graph, node, is_centred ? 4 : 3));
    x = ms_add(graph, x, terms[!is_swapped]);
    ms_replace(graph, node, OUT_SUM, x);
    if (ge_node_output(node, OUT_MEAN) || ge_node_output(node, OUT_INVERSE_DEVIATION)) {
        ge_value *axes = GE_EMIT_INTS(graph, -1);
        ge_value *mean = ms_scale(graph, GE_EMIT(graph, "ReduceMean", x, axes), is_centred);
        ms_replace(graph, node, OUT_MEAN, mean);
        replace_inverse_deviation(graph, node, OUT_INVERSE_DEVIATION,
                                  GE_EMIT(graph, "Sub", x, mean), axes);
    }
    return ms_replace(graph, node, 0,
                      is_centred
                          ? emit_layer_norm(graph, node, x, gamma, ms_wide_input(graph, node, 3))
                          : ms_rms_norm(graph, x, gamma, -1, ge_node_float(node, "epsilon")));
}

/* ---- With embeddings ---- */

enum { IN_IDS, IN_SEGMENT_IDS, IN_WORDS, IN_PLACES, IN_SEGMENTS, IN_GAMMA, IN_BETA, IN_MASK };
enum { IN_POSITION_IDS = IN_MASK + 1 };
/* How far behind each quantised operand its scale and its zero point are. */
enum { TO_SCALE = 6, TO_ZERO_POINT = 11 };

/* An operand, or the rows of it that `ids` name, as real numbers. */
static ge_value *look_up(ge_graph *graph, const ge_node *node, int32_t input, ge_value *ids) {
    ge_value *rows = ge_node_input(node, input);
    rows = ids ? GE_EMIT(graph, "Gather", rows, ids) : rows;
    if (ge_node_is(node, MS_DOMAIN "EmbedLayerNormalization")) {
        return ms_widen(graph, rows);
    }
    return GE_EMIT(graph, "DequantizeLinear", rows, ge_node_input(node, input + TO_SCALE),
                   ge_node_input(node, input + TO_ZERO_POINT));
}

/* The number of ones in each row of the mask, or zeros if there is none. */
static ge_value *count_tokens(ge_graph *graph, ge_value *mask, ge_value *ids) {
    if (!mask) {
        return GE_EMIT(graph, "Expand", ge_emit_scalar(graph, GE_INT32, &(int32_t){0}),
                       ms_length(graph, ids, 0));
    }
    ge_value *ones = GE_EMIT(graph, "Equal", mask, ge_emit_scalar(graph, GE_INT32, &(int32_t){1}));
    return ge_emit(graph, "ReduceSum",
                   GE_INPUTS(ge_emit_cast(graph, ones, GE_INT32), GE_EMIT_INTS(graph, 1)),
                   GE_ATTRIBUTES(GE_INT("keepdims", 0)));
}

static ge_status infer_embedding(ge_call *call) {
    const ge_tensor *const *in = call->in;
    int64_t batch = ge_dimension(in[IN_IDS], 0), tokens = ge_dimension(in[IN_IDS], 1);
    int64_t width = ge_dimension(in[IN_WORDS], 1);
    GE_TRY(ge_check_shape(call, in[IN_IDS], "input_ids", GE_COUNTED(batch, tokens)));
    GE_TRY(ge_check_shape(call, in[IN_SEGMENT_IDS], "segment_ids", GE_COUNTED(batch, tokens)));
    GE_TRY(ge_check_shape(call, in[IN_MASK], "mask", GE_COUNTED(batch, tokens)));
    for (int i = IN_WORDS; i <= IN_SEGMENTS; i++) {
        GE_TRY(ge_check_shape(call, in[i], "an embedding", GE_COUNTED(GE_UNKNOWN, width)));
    }
    return !in[IN_SEGMENT_IDS] == !in[IN_SEGMENTS]
               ? GE_OK
               : ge_call_fail(call, "segment_ids and segment_embedding need each other");
}

static ge_status expand_embedding(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    bool is_float = ge_node_is(node, MS_DOMAIN "EmbedLayerNormalization");
    ge_value *ids = ge_node_input(node, IN_IDS), *segments = ge_node_input(node, IN_SEGMENT_IDS);
    ge_value *places = is_float ? ge_node_input(node, IN_POSITION_IDS) : NULL;
    places = places ? places : ms_positions(graph, ids, 1);
    ge_value *x = look_up(graph, node, IN_WORDS, ids);
    x = ms_add(graph, x, look_up(graph, node, IN_PLACES, places));
    x = ms_add(graph, x, segments ? look_up(graph, node, IN_SEGMENTS, segments) : NULL);
    ge_value *gamma = look_up(graph, node, IN_GAMMA, NULL);
    ms_replace(graph, node, 1, count_tokens(graph, ge_node_input(node, IN_MASK), ids));
    ms_replace(graph, node, 2, x);
    return ms_replace(graph, node, 0,
                      emit_layer_norm(graph, node, x, gamma, look_up(graph, node, IN_BETA, NULL)));
}

/* ---- Groups ---- */

static ge_status expand_group(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    bool is_last = ge_node_int(node, "channels_last");
    int64_t activation = ge_node_int(node, "activation");
    ge_value *x = ms_wide_input(graph, node, 0), *skip = ms_wide_input(graph, node, 3);
    if (activation < 0 || activation > 1) {
        return ge_graph_fail(graph, GE_INVALID, "activation must be 0 or 1");
    }
    if (skip && (!is_last || ms_rank(skip) < 0)) {
        return ge_graph_fail(graph, GE_UNSUPPORTED, "skip needs channels_last and a known rank");
    }
    if (ms_rank(skip) == 2) {
        skip = GE_EMIT(graph, "Unsqueeze", skip, GE_EMIT_INTS(graph, 1, 2));
    }
    x = ms_add(graph, ms_add(graph, x, ms_wide_input(graph, node, 4)), skip);
    ms_replace(graph, node, 1, x);
    x = is_last ? ge_emit_transpose(graph, x, GE_COUNTED(0, 3, 1, 2)) : x;
    ge_value *gamma = ms_wide_input(graph, node, 1), *beta = ms_wide_input(graph, node, 2);
    x = ge_emit(graph, "GroupNormalization", GE_INPUTS(x, gamma, beta),
                GE_ATTRIBUTES(epsilon_of(node), GE_INT("num_groups", ge_node_int(node, "groups"))));
    x = activation ? GE_EMIT(graph, "Mul", x, GE_EMIT(graph, "Sigmoid", x)) : x;
    return ms_replace(graph, node, 0,
                      is_last ? ge_emit_transpose(graph, x, GE_COUNTED(0, 2, 3, 1)) : x);
}

#define EPSILON "epsilon:float=1e-12"
#define SKIP_OUTPUTS "output:T mean?:float32 inv_std_var?:float32 input_skip_bias_sum?:T"
#define GROUP_TYPES "T:float32|float16 M:float32|float16"
#define GROUP_ATTRIBUTES "groups:int activation:int channels_last:int=1 epsilon:float=1e-5"

static const ge_op ops[] = {
    /* ONNX Runtime writes it into the default domain. */
    {.name = "SimplifiedLayerNormalization",
     .inputs = "X:T scale:V",
     .outputs = "Y:V inv_std_var?:float32",
     .types = MS_REALS " V:float|bfloat16",
     .attributes = "axis:int=-1 epsilon:float=1e-5 stash_type:int=1",
     .summary = "ONNX Runtime's name for RMSNormalization.",
     .expand = expand_simplified},
    MS_OP("SkipLayerNormalization", "input:T skip:T gamma:T beta?:T bias?:T", SKIP_OUTPUTS,
          MS_REALS, EPSILON, "LayerNormalization of input + skip + bias.", .expand = expand_skip),
    MS_OP("SkipSimplifiedLayerNormalization", "input:T skip:T gamma:T bias?:T", SKIP_OUTPUTS,
          MS_REALS, EPSILON, "RMSNormalization of input + skip + bias.", .expand = expand_skip),
    MS_OP("EmbedLayerNormalization",
          "input_ids:int32 segment_ids?:int32 word_embedding:T position_embedding:T "
          "segment_embedding?:T gamma:T beta:T mask?:int32 position_ids?:int32",
          "output:T mask_index?:int32 embedding_sum?:T", MS_REALS, EPSILON " mask_index_type?:int",
          "LayerNormalization of the sum of BERT's embeddings, and the lengths that a mask shows.",
          .infer = infer_embedding, .expand = expand_embedding),
    MS_OP("QEmbedLayerNormalization",
          "input_ids:int32 segment_ids?:int32 word_embedding:Q position_embedding:Q "
          "segment_embedding?:Q gamma:Q beta:Q mask?:int32 word_scale:T position_scale:T "
          "segment_scale?:T gamma_scale:T beta_scale:T word_zero_point:Q position_zero_point:Q "
          "segment_zero_point?:Q gamma_zero_point:Q beta_zero_point:Q",
          "output:T mask_index?:int32", "T:float32 Q:int8|uint8", EPSILON,
          "EmbedLayerNormalization with quantised weights.", .infer = infer_embedding,
          .expand = expand_embedding),
    MS_OP("GroupNorm", "X:T gamma:M beta:M", "Y:T", GROUP_TYPES, GROUP_ATTRIBUTES,
          "GroupNormalization, and then SiLU if activation is 1.", .expand = expand_group),
    MS_OP("SkipGroupNorm", "X:T gamma:M beta:M skip:T bias?:T", "Y:T S?:T", GROUP_TYPES,
          GROUP_ATTRIBUTES, "GroupNorm of S, which is X + skip + bias.", .expand = expand_group),
};

const ms_family ms_normalization_family = {ops, GE_COUNT_OF(ops)};
