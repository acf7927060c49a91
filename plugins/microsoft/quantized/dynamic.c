/* The matrix products of dynamic quantisation, as the ONNX nodes that they were fused from. */
#include "microsoft.h"

static ge_status expand_dynamic(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    enum { IN_A, IN_B, IN_SCALE, IN_ZERO_POINT, IN_BIAS };
    const ge_node *a = ge_emit_node(graph, "DynamicQuantizeLinear", 3,
                                    GE_INPUTS(ge_node_input(node, IN_A)), GE_NO_ATTRIBUTES);
    ge_value *operands[] = {ge_node_output(a, 0), ge_node_input(node, IN_B), ge_node_output(a, 2),
                            ge_node_input(node, IN_ZERO_POINT)};
    ge_value *scale = GE_EMIT(graph, "Mul", ge_node_output(a, 1), ge_node_input(node, IN_SCALE));
    return ms_replace(graph, node, 0,
                      ms_integer_product(graph, operands, scale, ge_node_input(node, IN_BIAS)));
}

static ge_status expand_to_float(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    enum { IN_A, IN_B, IN_A_SCALE, IN_B_SCALE, IN_A_ZERO_POINT, IN_B_ZERO_POINT, IN_BIAS };
    ge_value *operands[] = {ge_node_input(node, IN_A), ge_node_input(node, IN_B),
                            ge_node_input(node, IN_A_ZERO_POINT),
                            ge_node_input(node, IN_B_ZERO_POINT)};
    ge_value *scale = ms_wide_input(graph, node, IN_A_SCALE);
    scale = GE_EMIT(graph, "Mul", scale, ms_wide_input(graph, node, IN_B_SCALE));
    ge_value *bias = ms_wide_input(graph, node, IN_BIAS);
    return ms_replace(graph, node, 0, ms_integer_product(graph, operands, scale, bias));
}

static const ge_op ops[] = {
    MS_OP("DynamicQuantizeMatMul", "A:T B:Q b_scale:T b_zero_point?:Q bias?:T", "Y:T",
          "T:float32 Q:int8|uint8", "",
          "DynamicQuantizeLinear of A, and then MatMulIntegerToFloat.", .expand = expand_dynamic),
    MS_OP("MatMulIntegerToFloat",
          "A:A B:B a_scale:T b_scale:T a_zero_point?:A b_zero_point?:B bias?:T", "Y:T",
          "T:float32|float16 A:int8|uint8 B:int8|uint8", "",
          "MatMulInteger, times both scales, plus the bias.", .expand = expand_to_float),
};

const ms_family ms_dynamic_family = {ops, GE_COUNT_OF(ops)};
