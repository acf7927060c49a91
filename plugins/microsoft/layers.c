/* Matrix products and convolutions that ONNX Runtime has fused with their neighbours. They
 * are taken apart, and the `cpu` plugin fuses them in its own way. */
#include "microsoft.h"

/* ---- Activations ---- */

/* The activations, with the attributes that FusedConv's activation_params stand for. */
static const struct {
    const char *op, *parameters[2];
} activations[] = {
    {"Relu", {0}},
    {"Sigmoid", {0}},
    {"Tanh", {0}},
    {"Softplus", {0}},
    {"Softsign", {0}},
    {"HardSwish", {0}},
    {"Elu", {"alpha"}},
    {"LeakyRelu", {"alpha"}},
    {"ThresholdedRelu", {"alpha"}},
    {"HardSigmoid", {"alpha", "beta"}},
    {"Selu", {"alpha", "gamma"}},
    {"Clip", {"min", "max"}},
};

/* The last opset in which Clip's limits are attributes. */
enum { OLD_CLIP_OPSET = 10 };

static ge_value *emit_activation(ge_graph *graph, const ge_node *node, ge_value *x) {
    const char *op = ge_node_string(node, "activation");
    if (!op || !*op) {
        return x;
    }
    size_t kind = 0;
    while (strcmp(op, activations[kind].op) != 0) {
        if (++kind == GE_COUNT_OF(activations)) {
            ge_graph_fail(graph, GE_UNSUPPORTED, "the activation '%s' is not supported", op);
            return NULL;
        }
    }
    const ge_attribute *list = ge_node_attribute(node, "activation_params");
    ge_attribute attributes[2];
    ge_node_spec spec = {.size = sizeof spec,
                         .op = op,
                         .opset = strcmp(op, "Clip") == 0 ? OLD_CLIP_OPSET : 0,
                         .inputs = &x,
                         .input_count = 1,
                         .output_count = 1,
                         .attributes = attributes};
    for (int i = 0; i < 2 && activations[kind].parameters[i]; i++) {
        const char *name = activations[kind].parameters[i];
        const ge_attribute *own =
            ge_node_attribute(node, ge_graph_format(graph, "activation_%s", name));
        if (own || (list && i < list->count)) {
            attributes[spec.attribute_count++] =
                GE_FLOAT(name, own ? own->real : ((const float *)list->pointer)[i]);
        }
    }
    return ge_node_output(ge_graph_add_node(graph, &spec), 0);
}

/* ---- Gemm and Conv ---- */

static bool is_of_layer(const char *attribute) {
    return !strstr(attribute, "activation");
}

static ge_status expand_fused(ge_graph *graph, const ge_node *node, const void *plain) {
    int32_t count;
    const ge_attribute *kept = ms_select_attributes(graph, node, is_of_layer, &count);
    ge_value *inputs[] = {ge_node_input(node, 0), ge_node_input(node, 1), ge_node_input(node, 2)};
    ge_value *y = ge_emit(graph, plain, inputs, GE_COUNT_OF(inputs), kept, count);
    y = ms_add(graph, y, ge_node_input(node, 3));
    return ms_replace(graph, node, 0, emit_activation(graph, node, y));
}

/* The weights have their channels last too. */
static ge_status expand_channels_last(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_emit_transpose(graph, ge_node_input(node, 0), GE_COUNTED(0, 3, 1, 2));
    ge_value *weights = ge_emit_transpose(graph, ge_node_input(node, 1), GE_COUNTED(0, 3, 1, 2));
    ge_value *y = ge_emit_with(graph, "Conv", node, GE_INPUTS(x, weights, ge_node_input(node, 2)),
                               GE_NO_ATTRIBUTES);
    return ms_replace(graph, node, 0, ge_emit_transpose(graph, y, GE_COUNTED(0, 2, 3, 1)));
}

/* ---- FusedMatMul ---- */

/* transBatch moves the first axis behind the batch axes, and then trans swaps the last two. */
static ge_value *transposed_operand(ge_graph *graph, const ge_node *node, int32_t input) {
    ge_value *x = ms_wide_input(graph, node, input);
    bool swaps = ge_node_int(node, input ? "transB" : "transA");
    bool rotates = ge_node_int(node, input ? "transBatchB" : "transBatchA");
    int32_t rank = ms_rank(x);
    if (!(swaps || rotates) || rank == 0 || rank == 1) {
        return x;
    }
    if (rank < 0) {
        const char *equation = !rotates ? "...ij->...ji" : swaps ? "i...j->...ji" : "i...j->...ij";
        return ge_emit(graph, "Einsum", GE_INPUTS(x), GE_ATTRIBUTES(GE_TEXT("equation", equation)));
    }
    int64_t order[GE_MAX_RANK];
    for (int32_t axis = 0; axis < rank - 2; axis++) {
        order[axis] = axis + rotates;
    }
    order[rank - 2 + swaps] = rotates ? 0 : rank - 2;
    order[rank - 1 - swaps] = rank - 1;
    return ge_emit_transpose(graph, x, rank, order);
}

static ge_status expand_matmul(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *a = transposed_operand(graph, node, 0), *b = transposed_operand(graph, node, 1);
    ge_value *y = ms_scale(graph, GE_EMIT(graph, "MatMul", a, b), ge_node_float(node, "alpha"));
    return ms_replace(graph, node, 0, y);
}

#define WINDOW "auto_pad?:string dilations?:ints kernel_shape?:ints pads?:ints strides?:ints"
#define SCALED_PRODUCT "alpha:float=1 transA:int=0 transB:int=0"

static const ge_op ops[] = {
    MS_OP("FusedMatMul", "A:T B:T", "Y:T", MS_REALS,
          SCALED_PRODUCT " transBatchA:int=0 transBatchB:int=0",
          "alpha * MatMul, of operands that may be transposed.", .expand = expand_matmul),
    MS_OP("TransposeMatMul", "A:T B:T", "Y:T", MS_REALS, SCALED_PRODUCT,
          "The older name of FusedMatMul.", .expand = expand_matmul),
    MS_OP("FusedGemm", "A:T B:T C?:T", "Y:T", MS_REALS,
          SCALED_PRODUCT " beta:float=1 activation?:string activation_alpha?:float "
                         "activation_beta?:float activation_gamma?:float",
          "Gemm, and then an activation.", .expand = expand_fused, .data = "Gemm"),
    MS_OP("FusedConv", "X:T W:T B?:T Z?:T", "Y:T", MS_REALS,
          WINDOW " group:int=1 activation?:string activation_params?:floats",
          "Conv, plus Z, and then an activation.", .expand = expand_fused, .data = "Conv"),
    MS_OP("NhwcConv", "X:T W:T B?:T", "Y:T", MS_REALS, WINDOW " group:int=1",
          "Conv on images and weights whose channels come last.", .expand = expand_channels_last),
};

const ms_family ms_layers_family = {ops, GE_COUNT_OF(ops)};
