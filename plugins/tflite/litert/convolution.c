/* Convolutions whose ONNX attributes follow from shapes. The shapes that a file stores for its
 * inner tensors may be absent or stale, so these ops wait for the ones that the compiler infers. */
#include "litert.h"

enum { IN_X, IN_WEIGHTS, IN_BIAS, IN_SIZE };

/* Negative unless that dimension is known. */
static int64_t size_of(const ge_node *node, int32_t input, int32_t axis) {
    return ge_dimension(ge_value_tensor(ge_node_input(node, input)), axis);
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

enum { MOST_AXES = 3 };

/* The window of a transposed convolution, along `count` axes. */
typedef struct window {
    int32_t count;
    const int64_t *strides, *dilations;
} window;

static ge_value *emit_transposed(ge_graph *graph, const ge_node *node, window self,
                                 const int64_t *pads, const int64_t *extra) {
    return emit_conv(graph, node, "ConvTranspose",
                     GE_ATTRIBUTES(GE_INTS("strides", self.count, self.strides),
                                   GE_INTS("dilations", self.count, self.dilations),
                                   GE_INTS("pads", 2 * self.count, pads),
                                   GE_INTS("output_padding", self.count, extra)));
}

/* The pads and the output padding that give the wanted size, if all sizes are known. */
static bool find_pads(const ge_node *node, window self, int64_t *pads, int64_t *extra) {
    const ge_value *list = ge_node_input(node, IN_SIZE);
    bool is_known =
        ge_value_is_constant(list) && ge_tensor_count(ge_value_tensor(list)) == self.count;
    const int64_t *sizes = is_known ? ge_value_data(list) : NULL;
    for (int i = 0; sizes && i < self.count; i++) {
        int64_t input = size_of(node, IN_X, i + 2);
        int64_t kernel = size_of(node, IN_WEIGHTS, i + 2);
        if (ge_min(sizes[i], ge_min(input, kernel)) <= 0 ||
            ge_max(sizes[i], ge_max(input, kernel)) > INT32_MAX) {
            return false;
        }
        int64_t reach = (kernel - 1) * self.dilations[i] + 1;
        int64_t padded = (sizes[i] - 1) / self.strides[i] * self.strides[i] + reach;
        pads[i] = is_same_padded(node) ? ge_max(padded - sizes[i], 0) / 2 : 0;
        int64_t after = (input - 1) * self.strides[i] + reach - sizes[i] - pads[i];
        pads[i + self.count] = ge_max(after, 0);
        extra[i] = ge_max(-after, 0);
    }
    return sizes;
}

/* For sizes that are known only in the run: computes the largest possible result, and crops it. */
static ge_value *convolve_and_crop(ge_graph *graph, const ge_node *node, window self) {
    static const int64_t zeros[2 * MOST_AXES];
    ge_value *size = ge_node_input(node, IN_SIZE);
    int64_t most[MOST_AXES];
    for (int i = 0; i < self.count; i++) {
        most[i] = self.strides[i] - 1;
    }
    ge_value *whole = emit_transposed(graph, node, self, zeros, most);
    ge_value *zero = ge_emit_ints(graph, self.count, zeros);
    ge_value *start = zero;
    if (is_same_padded(node)) {
        ge_value *kernel = ge_emit(graph, "Shape", GE_INPUTS(ge_node_input(node, IN_WEIGHTS)),
                                   GE_ATTRIBUTES(GE_INT("start", 2)));
        ge_value *span =
            GE_EMIT(graph, "Mul", GE_EMIT(graph, "Sub", kernel, GE_EMIT_INTS(graph, 1)),
                    ge_emit_ints(graph, self.count, self.dilations));
        ge_value *short_by = GE_EMIT(graph, "Mod", GE_EMIT(graph, "Sub", zero, size),
                                     ge_emit_ints(graph, self.count, self.strides));
        ge_value *total =
            GE_EMIT(graph, "Add", short_by,
                    GE_EMIT(graph, "Sub", span, ge_emit_ints(graph, self.count, most)));
        start = GE_EMIT(graph, "Div", GE_EMIT(graph, "Max", total, zero), GE_EMIT_INTS(graph, 2));
    }
    ge_value *part = GE_EMIT(graph, "Slice", whole, start, GE_EMIT(graph, "Add", start, size),
                             ge_emit_ints(graph, self.count, (int64_t[]){2, 3, 4}));
    /* Slice clamps a size that is too large, and Reshape refuses it. */
    return GE_EMIT(graph, "Reshape", part,
                   ge_emit(graph, "Concat", GE_INPUTS(GE_EMIT_INTS(graph, 0, 0), size),
                           GE_ATTRIBUTES(GE_INT("axis", 0))));
}

static ge_status expand_transposed(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    static const int64_t ones[] = {1, 1, 1};
    window self;
    int32_t dilation_count;
    self.strides = ge_node_ints(node, "strides", &self.count);
    self.dilations = ge_node_ints(node, "dilations", &dilation_count);
    self.dilations = dilation_count ? self.dilations : ones;
    bool fits = (self.count == 2 || self.count == MOST_AXES) &&
                (dilation_count == 0 || dilation_count == self.count);
    for (int i = 0; fits && i < self.count; i++) {
        fits = ge_min(self.strides[i], self.dilations[i]) >= 1 &&
               ge_max(self.strides[i], self.dilations[i]) <= INT32_MAX;
    }
    if (!fits) {
        return ge_graph_fail(graph, GE_INVALID,
                             "a transposed convolution needs two or three positive strides, and "
                             "as many dilations");
    }
    int64_t pads[2 * MOST_AXES];
    int64_t extra[MOST_AXES];
    ge_graph_replace(graph, ge_node_output(node, 0),
                     find_pads(node, self, pads, extra)
                         ? emit_transposed(graph, node, self, pads, extra)
                         : convolve_and_crop(graph, node, self));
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
     .attributes = WINDOW " dilations?:ints",
     .summary = "ConvTranspose with the result's spatial sizes as an operand.",
     .infer = infer_nothing,
     .expand = expand_transposed},
    {0},
};
