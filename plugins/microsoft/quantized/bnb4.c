/* MatMulBnb4: a product with the 4-bit floats of bitsandbytes. The nodes that decode them fold, so
 * the layer runs as a float one. */
#include "microsoft.h"

enum { IN_A, IN_B, IN_MAXIMA };
enum { FP4, NF4, CODES = 16 };

/* NF4's are quantiles of the normal distribution, from the QLoRA paper. */
static const float meanings[][CODES] = {
    [FP4] = {0, 1.0F / 192, 2.0F / 3, 1, 1.0F / 3, 0.5F, 1.0F / 6, 0.25F, -0.0F, -1.0F / 192,
             -2.0F / 3, -1, -1.0F / 3, -0.5F, -1.0F / 6, -0.25F},
    [NF4] = {-1, -0.6961928F, -0.52507305F, -0.39491749F, -0.28444138F, -0.18477343F, -0.091050036F,
             0, 0.0795803F, 0.1609302F, 0.2461123F, 0.33791524F, 0.44070983F, 0.562617F,
             0.72295684F, 1}};

static ge_status infer(ge_call *call) {
    int64_t depth, columns, block_size, kind = ge_node_int(call->node, "quant_type");
    GE_TRY(ge_read_count(call, "K", 1, &depth));
    GE_TRY(ge_read_count(call, "N", 1, &columns));
    GE_TRY(ge_read_count(call, "block_size", 16, &block_size));
    if ((kind != FP4 && kind != NF4) || block_size % 2) {
        return ge_call_fail(call, "quant_type must be 0 or 1, and block_size even");
    }
    GE_TRY(ge_check_shape(call, call->in[IN_B], "B", GE_COUNTED(ge_ceil_div(depth * columns, 2))));
    return ge_check_count(call, call->in[IN_MAXIMA], "absmax",
                          ge_ceil_div(depth * columns, block_size));
}

/* The two numbers that each byte stands for. The high half comes first. */
static ge_value *emit_pairs(ge_graph *graph, const float *meaning) {
    ge_tensor pairs = {.type = GE_FLOAT32, .rank = 2, .shape = {UINT8_MAX + 1, 2}};
    ge_value *constant = ge_graph_new_constant(graph, NULL, &pairs);
    for (int byte = 0; constant && byte <= UINT8_MAX; byte++) {
        ((float(*)[2])pairs.data)[byte][0] = meaning[byte / CODES];
        ((float(*)[2])pairs.data)[byte][1] = meaning[byte % CODES];
    }
    return constant;
}

static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    int64_t depth = ge_node_int(node, "K"), columns = ge_node_int(node, "N");
    int64_t block_size = ge_node_int(node, "block_size"), count = depth * columns;
    int64_t padding = (ge_round_up(count, block_size) - count) / 2;
    ge_value *b = GE_EMIT(graph, "Pad", ge_node_input(node, IN_B), GE_EMIT_INTS(graph, 0, padding));
    b = ge_emit_cast(graph, b, GE_INT32);
    b = GE_EMIT(graph, "Gather", emit_pairs(graph, meanings[ge_node_int(node, "quant_type")]), b);
    b = GE_EMIT(graph, "Reshape", b, GE_EMIT_INTS(graph, -1, block_size));
    ge_value *maxima = ms_wide_input(graph, node, IN_MAXIMA);
    b = GE_EMIT(graph, "Mul", b, GE_EMIT(graph, "Reshape", maxima, GE_EMIT_INTS(graph, -1, 1)));
    b = GE_EMIT(graph, "Reshape", b, GE_EMIT_INTS(graph, -1));
    b = ms_prefix(graph, b, 0, GE_EMIT_INTS(graph, count));
    b = GE_EMIT(graph, "Reshape", b, GE_EMIT_INTS(graph, columns, depth));
    b = ge_node_int(node, "transB") ? GE_EMIT(graph, "Transpose", b) : b;
    return ms_replace(graph, node, 0,
                      GE_EMIT(graph, "MatMul", ms_wide_input(graph, node, IN_A), b));
}

static const ge_op ops[] = {
    MS_OP("MatMulBnb4", "A:T B:uint8 absmax:T", "Y:T", MS_FLOATS,
          "K:int N:int block_size:int quant_type:int transB:int=1 training_mode?:int",
          "A times weights in FP4 or NF4, with a scale for each block.",
          .flags = GE_OP_INFERS_UNRANKED, .infer = infer, .expand = expand),
};

const ms_family ms_bnb4_family = {ops, GE_COUNT_OF(ops)};
