/* The ops of the domain com.microsoft that ONNX Runtime's quantiser writes beside QLinearConv. Each
 * is a float op between DequantizeLinear and QuantizeLinear, which later rewrites fuse again. */
#include "primitives/op.h"

#define PREFIX "com.microsoft.QLinear"

/* A quantised tensor takes three operands: the integers, their scale and their zero point. */
enum { SCALE = 1, ZERO, PARTS };

static ge_value *dequantize(ge_graph *graph, const ge_node *node, int32_t first, int64_t axis) {
    return ge_emit(graph, "DequantizeLinear",
                   GE_INPUTS(ge_node_input(node, first), ge_node_input(node, first + SCALE),
                             ge_node_input(node, first + ZERO)),
                   GE_ATTRIBUTES(GE_INT("axis", axis)));
}

/* Makes `y` the node's result. Without a zero point it has the type of the operand `like`. */
static ge_status quantize(ge_graph *graph, const ge_node *node, ge_value *y, int32_t scale,
                          int32_t like) {
    ge_value *zero = ge_node_input(node, scale + 1);
    if (ge_node_input(node, scale)) {
        ge_type type = ge_value_tensor(ge_node_input(node, like))->type;
        zero = zero ? zero : ops_emit_number(graph, type, 0);
        y = GE_EMIT(graph, "QuantizeLinear", y, ge_node_input(node, scale), zero);
    }
    ge_graph_replace(graph, ge_node_output(node, 0), y);
    return ge_graph_status(graph);
}

/* Emits the op whose name follows PREFIX in the node's, with the node's attributes. */
static ge_value *emit_float_op(ge_graph *graph, const ge_node *node, ge_value *const *inputs,
                               int32_t input_count) {
    int32_t stated;
    const ge_attribute *all = ge_node_attributes(node, &stated);
    ge_attribute *kept = ge_graph_allocate(graph, stated + 1, sizeof *kept);
    int64_t opset = ge_node_int(node, "opset");
    ge_node_spec spec = {.size = sizeof spec,
                         .op = ge_node_op(node) + strlen(PREFIX),
                         .opset = opset > 0 && opset < 13 ? 11 : 13,
                         .inputs = inputs,
                         .input_count = input_count,
                         .output_count = 1,
                         .attributes = kept};
    for (int32_t i = 0; kept && i < stated; i++) {
        if (strcmp(all[i].name, "opset") != 0 && strcmp(all[i].name, "channels_last") != 0) {
            kept[spec.attribute_count++] = all[i];
        }
    }
    if (kept && ge_node_attribute(node, "opset") && spec.attribute_count == 0) {
        kept[spec.attribute_count++] = GE_INT("axis", -1);
    }
    return ge_node_output(ge_graph_add_node(graph, &spec), 0);
}

/* Moves the last axis to the second place, or back. Einsum does that without knowing the rank. */
static ge_value *move_channels(ge_graph *graph, ge_value *x, bool to_front) {
    return ge_emit(graph, "Einsum", GE_INPUTS(x),
                   GE_ATTRIBUTES(GE_TEXT("equation", to_front ? "n...c->nc..." : "nc...->n...c")));
}

static ge_status expand_unary(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    bool is_last = ge_node_int(node, "channels_last");
    ge_value *x = dequantize(graph, node, 0, 1);
    ge_value *y =
        emit_float_op(graph, node, GE_INPUTS(is_last ? move_channels(graph, x, true) : x));
    return quantize(graph, node, is_last ? move_channels(graph, y, false) : y, PARTS, 0);
}

static ge_status expand_binary(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *a = dequantize(graph, node, 0, 1), *b = dequantize(graph, node, PARTS, 1);
    return quantize(graph, node, emit_float_op(graph, node, GE_INPUTS(a, b)), 2 * PARTS, 0);
}

static ge_status expand_concat(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    int32_t count = (ge_node_input_count(node) - 2) / PARTS;
    if (2 + count * PARTS != ge_node_input_count(node)) {
        return ge_graph_fail(graph, GE_INVALID, "each input needs a scale and a zero point");
    }
    ge_value **parts = ge_graph_allocate(graph, count, sizeof *parts);
    for (int32_t i = 0; parts && i < count; i++) {
        parts[i] = dequantize(graph, node, 2 + i * PARTS, 1);
    }
    return quantize(graph, node, emit_float_op(graph, node, parts, count), 0, 2);
}

/* The bias is added to the sums of the integers, so it has their scale. */
static ge_status expand_gemm(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *bias = ge_node_input(node, 2 * PARTS);
    int64_t is_transposed = ge_node_int(node, "transB");
    if (bias) {
        ge_value *scale =
            GE_EMIT(graph, "Mul", ge_node_input(node, SCALE), ge_node_input(node, PARTS + SCALE));
        bias = ge_emit(graph, "DequantizeLinear", GE_INPUTS(bias, scale),
                       GE_ATTRIBUTES(GE_INT("axis", -1)));
    }
    double alpha = ge_node_float(node, "alpha");
    ge_value *a = dequantize(graph, node, 0, 1),
             *b = dequantize(graph, node, PARTS, !is_transposed);
    ge_value *y = ge_emit(graph, "Gemm", GE_INPUTS(a, b, bias),
                          GE_ATTRIBUTES(GE_INT("transA", ge_node_int(node, "transA")),
                                        GE_INT("transB", is_transposed), GE_FLOAT("alpha", alpha),
                                        GE_FLOAT("beta", alpha)));
    return quantize(graph, node, y, 2 * PARTS + 1, 0);
}

#define TYPES "T:int8|uint8"
#define RESULT "Y_scale:float32 Y_zero_point?:T"
#define UNARY(NAME, ATTRIBUTE_LIST)                                                                \
    OP(PREFIX NAME, 1, "X:T X_scale:float32 X_zero_point?:T " RESULT, "Y:T", TYPES,                \
       ATTRIBUTE_LIST, NAME " on quantised tensors.", .expand = expand_unary)
#define BINARY(NAME)                                                                               \
    OP(PREFIX NAME, 1,                                                                             \
       "A:T A_scale:float32 A_zero_point?:T B:T B_scale:float32 B_zero_point?:T " RESULT, "Y:T",   \
       TYPES, "", NAME " on quantised tensors.", .expand = expand_binary)

static const ge_op ops[] = {
    BINARY("Add"),
    BINARY("Mul"),
    UNARY("AveragePool", "kernel_shape:ints auto_pad?:string ceil_mode?:int count_include_pad?:int "
                         "pads?:ints strides?:ints channels_last:int=0"),
    UNARY("GlobalAveragePool", "channels_last:int=0"),
    UNARY("LeakyRelu", "alpha:float=0.01"),
    UNARY("Sigmoid", ""),
    UNARY("Softmax", "opset:int axis:int=-1"),
    OP(PREFIX "Concat", 1, "Y_scale:float32 Y_zero_point:T inputs*:int8|uint8|float32", "Y:T",
       TYPES, "axis:int", "Concat of quantised tensors, each followed by its scale and zero point.",
       .expand = expand_concat),
    OP("com.microsoft.QGemm", 1,
       "A:T a_scale:float32 a_zero_point:T B:U b_scale:float32 b_zero_point:U C?:int32 "
       "y_scale?:float32 y_zero_point?:int8|uint8",
       "Y:int8|uint8|float32", TYPES " U:int8|uint8", "alpha:float=1 transA:int=0 transB:int=0",
       "Gemm on quantised tensors. Without y_scale it gives float32.", .expand = expand_gemm),
};

const ops_family ops_ort_contrib_family = {OPS(ops)};
