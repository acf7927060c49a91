/* The GELUs, and the ops that add a bias, as ONNX's Gelu, Sigmoid and Add. */
#include "microsoft.h"

static ge_value *emit_gelu(ge_graph *graph, ge_value *x, const char *approximate) {
    return ge_emit(graph, "Gelu", GE_INPUTS(x), GE_ATTRIBUTES(GE_TEXT("approximate", approximate)));
}

static ge_value *biased_input(ge_graph *graph, const ge_node *node) {
    return ms_add(graph, ge_node_input(node, 0), ge_node_input(node, 1));
}

static ge_status expand_gelu(ge_graph *graph, const ge_node *node, const void *approximate) {
    return ms_replace(graph, node, 0, emit_gelu(graph, biased_input(graph, node), approximate));
}

static ge_status expand_gemm_gelu(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *y = GE_EMIT(graph, "MatMul", ge_node_input(node, 0), ge_node_input(node, 1));
    y = ms_add(graph, y, ge_node_input(node, 2));
    return ms_replace(graph, node, 0, emit_gelu(graph, y, "tanh"));
}

static ge_status expand_quick_gelu(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ms_wide_input(graph, node, 0);
    ge_value *gate = GE_EMIT(graph, "Sigmoid", ms_scale(graph, x, ge_node_float(node, "alpha")));
    return ms_replace(graph, node, 0, GE_EMIT(graph, "Mul", x, gate));
}

static ge_status expand_split_gelu(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *halves =
        ge_emit_node(graph, "Split", 2, GE_INPUTS(biased_input(graph, node)),
                     GE_ATTRIBUTES(GE_INT("axis", -1), GE_INT("num_outputs", 2)));
    ge_value *gate = emit_gelu(graph, ge_node_output(halves, 1), "none");
    return ms_replace(graph, node, 0, GE_EMIT(graph, "Mul", ge_node_output(halves, 0), gate));
}

static ge_status expand_bias_add(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    return ms_replace(graph, node, 0,
                      ms_add(graph, biased_input(graph, node), ge_node_input(node, 2)));
}

static const ge_op ops[] = {
    MS_OP("Gelu", "X:T", "Y:T", MS_REALS, "", "The exact GELU.", .expand = expand_gelu,
          .data = "none"),
    MS_OP("BiasGelu", "A:T B:T", "C:T", MS_REALS, "", "The exact GELU of A + B.",
          .expand = expand_gelu, .data = "none"),
    MS_OP("FastGelu", "X:T bias?:T", "Y:T", MS_REALS, "", "The GELU of X + bias, by way of tanh.",
          .expand = expand_gelu, .data = "tanh"),
    MS_OP("GemmFastGelu", "X:T W:T bias?:T", "Y:T", MS_REALS, "", "FastGelu of X W + bias.",
          .expand = expand_gemm_gelu),
    MS_OP("QuickGelu", "X:T", "Y:T", MS_REALS, "alpha:float=1.702", "X * sigmoid(alpha * X).",
          .expand = expand_quick_gelu),
    MS_OP("BiasSplitGelu", "X:T bias:T", "Y:T", MS_REALS, "",
          "Halves X + bias along the last axis, and multiplies the first half by the GELU of the "
          "second.",
          .expand = expand_split_gelu),
    MS_OP("BiasAdd", "X:T bias:T skip:T", "Y:T", MS_REALS, "", "X + bias + skip.",
          .expand = expand_bias_add),
};

const ms_family ms_activation_family = {ops, GE_COUNT_OF(ops)};
