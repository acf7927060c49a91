/* The ops of the domain com.microsoft that ONNX Runtime's quantiser writes beside QLinearConv, and
 * their forms with the channels last. Most are a float op between DequantizeLinear and
 * QuantizeLinear, which later rewrites fuse again. */
#include "primitives/op.h"

#define DOMAIN "com.microsoft."
#define PREFIX DOMAIN "QLinear"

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

/* Emits one of ONNX's ops with the node's attributes. */
static ge_value *emit_standard(ge_graph *graph, const ge_node *node, const char *op,
                               ge_value *const *inputs, int32_t input_count) {
    int32_t stated;
    const ge_attribute *all = ge_node_attributes(node, &stated);
    ge_attribute *kept = ge_graph_allocate(graph, stated + 1, sizeof *kept);
    int64_t opset = ge_node_int(node, "opset");
    ge_node_spec spec = {.size = sizeof spec,
                         .op = op,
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

/* The same for the op whose name follows PREFIX in the node's. */
static ge_value *emit_float_op(ge_graph *graph, const ge_node *node, ge_value *const *inputs,
                               int32_t input_count) {
    return emit_standard(graph, node, ge_node_op(node) + strlen(PREFIX), inputs, input_count);
}

/* If the node has its channels last, moves them to the second place, or back. */
static ge_value *move_channels(ge_graph *graph, const ge_node *node, ge_value *x, bool to_front) {
    if (!x || !(ge_node_int(node, "channels_last") || ge_node_is(node, DOMAIN "NhwcMaxPool"))) {
        return x;
    }
    int32_t rank = ge_value_tensor(x)->rank;
    if (rank < 2) { /* Einsum is slower, but needs no rank */
        const char *equation = to_front ? "n...c->nc..." : "nc...->n...c";
        return ge_emit(graph, "Einsum", GE_INPUTS(x), GE_ATTRIBUTES(GE_TEXT("equation", equation)));
    }
    int64_t order[GE_MAX_RANK] = {0};
    for (int32_t axis = 1; axis < rank; axis++) {
        order[axis] = 1 + (axis + (to_front ? rank - 3 : 0)) % (rank - 1);
    }
    return ge_emit(graph, "Transpose", GE_INPUTS(x), GE_ATTRIBUTES(GE_INTS("perm", rank, order)));
}

static ge_status expand_unary(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = move_channels(graph, node, dequantize(graph, node, 0, 1), true);
    ge_value *y = emit_float_op(graph, node, GE_INPUTS(x));
    return quantize(graph, node, move_channels(graph, node, y, false), PARTS, 0);
}

/* For the ops that ONNX has on integers too, but only with the channels first. */
static ge_status expand_layout(ge_graph *graph, const ge_node *node, const void *op) {
    int32_t count = ge_node_input_count(node);
    ge_value **inputs = ge_graph_allocate(graph, count, sizeof *inputs);
    for (int32_t i = 0; inputs && i < count; i++) {
        inputs[i] =
            i ? ge_node_input(node, i) : move_channels(graph, node, ge_node_input(node, 0), true);
    }
    ge_value *y = emit_standard(graph, node, op, inputs, count);
    return ops_replace(graph, node, move_channels(graph, node, y, false));
}

static ge_status expand_where(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = dequantize(graph, node, 1, 1), *y = dequantize(graph, node, 1 + PARTS, 1);
    return quantize(graph, node, GE_EMIT(graph, "Where", ge_node_input(node, 0), x, y),
                    1 + 2 * PARTS, 1);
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
#define WINDOW "auto_pad?:string dilations?:ints pads?:ints strides?:ints "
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
    UNARY("ReduceMean", "axes:ints keepdims:int"),
    UNARY("Sigmoid", ""),
    UNARY("Softmax", "opset:int axis:int=-1"),
    OP(PREFIX "Concat", 1, "Y_scale:float32 Y_zero_point:T inputs*:int8|uint8|float32", "Y:T",
       TYPES, "axis:int", "Concat of quantised tensors, each followed by its scale and zero point.",
       .expand = expand_concat),
    OP(PREFIX "Where", 1,
       "condition:bool X:T x_scale:float32 x_zero_point:T Y:T y_scale:float32 y_zero_point:T "
       "z_scale:float32 z_zero_point:T",
       "Z:T", TYPES, "", "Where on quantised tensors.", .expand = expand_where),
    OP(PREFIX "Conv", 1,
       "x:T x_scale:float32 x_zero_point:T w:U w_scale:float32 w_zero_point:U y_scale:float32 "
       "y_zero_point:V B?:int32",
       "y:V", TYPES " U:int8|uint8 V:int8|uint8",
       WINDOW "kernel_shape?:ints group?:int channels_last:int=0",
       "QLinearConv on images that may have their channels last.", .expand = expand_layout,
       .data = "QLinearConv"),
    OP(DOMAIN "NhwcMaxPool", 1, "x:T", "y:T", TYPES, WINDOW "kernel_shape:ints ceil_mode?:int",
       "MaxPool on quantised images whose channels come last.", .expand = expand_layout,
       .data = "MaxPool"),
    OP(DOMAIN "QGemm", 1,
       "A:T a_scale:float32 a_zero_point:T B:U b_scale:float32 b_zero_point:U C?:int32 "
       "y_scale?:float32 y_zero_point?:int8|uint8",
       "Y:int8|uint8|float32", TYPES " U:int8|uint8", "alpha:float=1 transA:int=0 transB:int=0",
       "Gemm on quantised tensors. Without y_scale it gives float32.", .expand = expand_gemm),
};

const ops_family ops_ort_contrib_family = {OPS(ops)};
