/* Convolutions whose ONNX attributes follow from shapes. The shapes that a file stores for its
 * inner tensors may be absent or stale, so these ops wait for the ones that the compiler infers. */
#include "litert.h"

enum { IN_X, IN_WEIGHTS, IN_BIAS, IN_SIZE };

/* Negative unless the input has rank 4 and that dimension is known. */
static int64_t size_of(const ge_node *node, int32_t input, int32_t axis) {
    const ge_tensor *tensor = ge_value_tensor(ge_node_input(node, input));
    return tensor->rank == 4 ? tensor->shape[axis] : GE_UNKNOWN;
}

static ge_value *emit_conv(ge_graph *graph, const ge_node *node, const char *op,
                           const ge_attribute *attributes, int32_t count) {
    return ge_emit(graph, op,
                   GE_INPUTS(ge_node_input(node, IN_X), ge_node_input(node, IN_WEIGHTS),
                             ge_node_input(node, IN_BIAS)),
                   attributes, count);
}

static ge_status expand_conv(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    int64_t channels = size_of(node, IN_X, 1);
    int64_t each = size_of(node, IN_WEIGHTS, 1);
    int64_t groups = each > 0 && channels >= each ? channels / each : ge_node_int(node, "group");
    ge_graph_replace(
        graph, ge_node_output(node, 0),
        emit_conv(graph, node, "Conv",
                  GE_ATTRIBUTES(GE_TEXT("auto_pad", ge_node_string(node, "auto_pad")),
                                *ge_node_attribute(node, "strides"),
                                *ge_node_attribute(node, "dilations"), GE_INT("group", groups))));
    return GE_OK;
}

static bool is_same_padded(const ge_node *node) {
    return strcmp(ge_node_string(node, "auto_pad"), "VALID") != 0;
}

/* The pads and the output padding that give the wanted size, if all sizes are known. */
static bool find_pads(const ge_node *node, const int64_t *strides, int64_t *pads, int64_t *extra) {
    const ge_value *list = ge_node_input(node, IN_SIZE);
    const ge_tensor *stated = ge_value_tensor(list);
    const int64_t *sizes =
        ge_value_is_constant(list) && ge_tensor_count(stated) == 2 ? ge_value_data(list) : NULL;
    for (int i = 0; sizes && i < 2; i++) {
        int64_t input = size_of(node, IN_X, i + 2);
        int64_t kernel = size_of(node, IN_WEIGHTS, i + 2);
        if (ge_min(sizes[i], ge_min(input, kernel)) <= 0 ||
            ge_max(sizes[i], ge_max(input, kernel)) > INT32_MAX) {
            return false;
        }
        int64_t padded = (sizes[i] - 1) / strides[i] * strides[i] + kernel;
        pads[i] = is_same_padded(node) ? ge_max(padded - sizes[i], 0) / 2 : 0;
        int64_t after = (input - 1) * strides[i] + kernel - sizes[i] - pads[i];
        pads[i + 2] = ge_max(after, 0);
        extra[i] = ge_max(-after, 0);
    }
    return sizes;
}

/* For sizes that are known only in the run: computes the largest possible result, and crops it. */
static ge_value *convolve_and_crop(ge_graph *graph, const ge_node *node, const int64_t *strides) {
    ge_value *size = ge_node_input(node, IN_SIZE);
    int64_t most[] = {strides[0] - 1, strides[1] - 1};
    ge_value *whole = emit_conv(
        graph, node, "ConvTranspose",
        GE_ATTRIBUTES(GE_INTS("strides", 2, strides), GE_INTS("output_padding", 2, most)));
    ge_value *zero = GE_EMIT_INTS(graph, 0, 0);
    ge_value *start = zero;
    if (is_same_padded(node)) {
        ge_value *step = ge_emit_ints(graph, 2, strides);
        ge_value *kernel = ge_emit(graph, "Shape", GE_INPUTS(ge_node_input(node, IN_WEIGHTS)),
                                   GE_ATTRIBUTES(GE_INT("start", 2)));
        ge_value *short_by = GE_EMIT(graph, "Mod", GE_EMIT(graph, "Sub", zero, size), step);
        ge_value *total = GE_EMIT(graph, "Add", short_by, GE_EMIT(graph, "Sub", kernel, step));
        start =
            GE_EMIT(graph, "Div", GE_EMIT(graph, "Max", total, zero), GE_EMIT_INTS(graph, 2, 2));
    }
    ge_value *part = GE_EMIT(graph, "Slice", whole, start, GE_EMIT(graph, "Add", start, size),
                             GE_EMIT_INTS(graph, 2, 3));
    /* Slice clamps a size that is too large, and Reshape refuses it. */
    return GE_EMIT(
        graph, "Reshape", part,
        ge_emit(graph, "Concat", GE_INPUTS(zero, size), GE_ATTRIBUTES(GE_INT("axis", 0))));
}

static ge_status expand_transposed(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    int32_t count;
    const int64_t *strides = ge_node_ints(node, "strides", &count);
    if (count != 2 || ge_min(strides[0], strides[1]) < 1 ||
        ge_max(strides[0], strides[1]) > INT32_MAX) {
        return ge_graph_fail(graph, GE_INVALID,
                             "a transposed convolution needs two positive strides");
    }
    int64_t pads[4];
    int64_t extra[2];
    ge_graph_replace(
        graph, ge_node_output(node, 0),
        find_pads(node, strides, pads, extra)
            ? emit_conv(graph, node, "ConvTranspose",
                        GE_ATTRIBUTES(GE_INTS("strides", 2, strides), GE_INTS("pads", 4, pads),
                                      GE_INTS("output_padding", 2, extra)))
            : convolve_and_crop(graph, node, strides));
    return GE_OK;
}

/* The shape is inferred after the expansion into ONNX ops. */
static ge_status infer_nothing(ge_call *call) {
    (void)call;
    return GE_OK;
}

#define WINDOW "auto_pad:SAME_UPPER|VALID=VALID strides:ints"

const ge_op litert_convolution[] = {
    {.name = "litert.Conv",
     .inputs = "X:T W:T B?:T",
     .outputs = "Y:T",
     .types = "T:float",
     .attributes = WINDOW " dilations:ints group:int=1",
     .summary = "Conv with as many groups as the shapes imply, or `group` if they are unknown.",
     .infer = infer_nothing,
     .expand = expand_conv},
    {.name = "litert.ConvTranspose",
     .inputs = "X:T W:T B?:T size:int64",
     .outputs = "Y:T",
     .types = "T:float",
     .attributes = WINDOW,
     .summary = "ConvTranspose with the result's height and width as an operand.",
     .infer = infer_nothing,
     .expand = expand_transposed},
    {0},
};
