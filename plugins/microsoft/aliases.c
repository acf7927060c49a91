/* Ops that ONNX Runtime had before ONNX defined them, or defined them for these types. */
#include "microsoft.h"

enum { MOST_OPERANDS = 6 };

typedef struct standard_op {
    const char *name;
    int32_t opset;
} standard_op;

/* Whether ONNX's op has the attribute. The schemas hold the others to what it implies. */
static bool is_standard(const char *name) {
    return strcmp(name, "ndim") != 0 && strcmp(name, "state_window") != 0 &&
           strcmp(name, "channels_last") != 0;
}

static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    const standard_op *op = data;
    ge_value *inputs[MOST_OPERANDS];
    ge_node_spec spec = {.size = sizeof spec,
                         .op = op->name,
                         .opset = op->opset,
                         .inputs = inputs,
                         .input_count = ge_node_input_count(node),
                         .output_count = ge_node_output_count(node)};
    for (int32_t i = 0; i < spec.input_count; i++) {
        inputs[i] = ge_node_input(node, i);
    }
    spec.attributes = ms_select_attributes(graph, node, is_standard, &spec.attribute_count);
    const ge_node *standard = ge_graph_add_node(graph, &spec);
    for (int32_t i = 0; i < spec.output_count; i++) {
        ms_replace(graph, node, i, ge_node_output(standard, i));
    }
    return ge_graph_status(graph);
}

#define ALIAS(NAME, OPSET, INPUTS, OUTPUTS, TYPES, ATTRIBUTE_LIST)                                 \
    MS_OP(NAME, INPUTS, OUTPUTS, TYPES, ATTRIBUTE_LIST, "The same as " NAME ".", .expand = expand, \
          .data = &(const standard_op){NAME, OPSET})

#define QUANTIZED "T:float32|float16 Q:int4|uint4|int8|uint8|int16|uint16"

static const ge_op ops[] = {
    ALIAS("QuantizeLinear", 21, "x:T y_scale:T y_zero_point?:Q", "y:Q", QUANTIZED, "axis?:int"),
    ALIAS("DequantizeLinear", 21, "x:Q x_scale:T x_zero_point?:Q", "y:T", QUANTIZED "|int32",
          "axis?:int"),
    ALIAS("GridSample", 16, "X:T grid:T", "Y:T", "T:float",
          "align_corners?:int mode?:string padding_mode?:string"),
    ALIAS("Trilu", 14, "X:T k?:int64", "Y:T", "T:any", "upper?:int"),
    ALIAS("CausalConvWithState", 27, "input:T weight:T bias?:T past_state?:T",
          "output:T present_state:T", MS_FLOATS,
          "activation?:string dilation?:int ndim:int==1 state_window:int==0 channels_last:int==0"),
    ALIAS("LinearAttention", 27, "query:T key:T value:T past_state?:S decay?:T beta?:T",
          "output:T present_state:S", MS_FLOATS " S:float32|float16|bfloat16",
          "q_num_heads:int kv_num_heads:int chunk_size?:int scale?:float update_rule?:string "
          "state_window:int==0"),
};

const ms_family ms_aliases_family = {ops, GE_COUNT_OF(ops)};
