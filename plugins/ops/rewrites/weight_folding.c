/* Folds the nodes around a Conv, ConvTranspose or Gemm into it: a scale and a shift for each
 * channel after it, and padding with zeros before it. */
#include "primitives/op.h"

#include <gengine/kit/window.h>

/* A node with constant float32 weights, whose result has one reader. */
typedef struct layer {
    const ge_node *node;
    ge_value *weights, *bias;
    int32_t rank; /* of the result, whose axis 1 has the channels */
    int64_t channels;
    int64_t block; /* the number of adjacent weights that belong to one channel */
} layer;

static bool is_float_constant(const ge_value *value) {
    return ge_value_is_constant(value) && ge_value_tensor(value)->type == GE_FLOAT32;
}

/* Whether broadcasting against the layer's result pairs the constant with its channels. */
static bool is_per_channel(const layer *found, const ge_value *value) {
    const ge_tensor *tensor = ge_value_tensor(value);
    if (!is_float_constant(value) || tensor->rank > found->rank) {
        return false;
    }
    int64_t count = ge_tensor_count(tensor);
    return count == 1 || (count == found->channels &&
                          ge_dimension(tensor, tensor->rank - found->rank + 1) == count);
}

static bool find_layer(const ge_value *result, layer *found) {
    const ge_node *node = ge_value_producer(result);
    bool is_gemm = ge_node_is(node, "Gemm");
    bool is_transposed = ge_node_is(node, "ConvTranspose");
    *found = (layer){node, ge_node_input(node, 1), ge_node_input(node, 2), 0, 0, 0};
    if (!(is_gemm || is_transposed || ge_node_is(node, "Conv")) || !ge_sole_reader(result) ||
        !is_float_constant(found->weights) || (found->bias && !is_float_constant(found->bias))) {
        return false;
    }
    const ge_tensor *weights = ge_value_tensor(found->weights);
    int32_t axis = is_transposed || (is_gemm && !ge_node_int(node, "transB"));
    found->rank = weights->rank;
    found->channels = weights->shape[axis];
    found->block = ge_count_axes(weights, axis + 1, weights->rank);
    if (is_gemm && found->bias && !is_per_channel(found, found->bias)) {
        return false;
    }
    return ge_tensor_count(weights) > 0 && (!is_transposed || ge_node_int(node, "group") == 1) &&
           (!is_gemm || ge_node_float(node, "beta") == 1);
}

/* A constant's element for each channel; `absent` for no constant. NULL if memory runs out. */
static double *read_channels(ge_graph *graph, const layer *found, const ge_value *value,
                             double absent) {
    double *values = ge_graph_allocate(graph, found->channels, sizeof *values);
    const float *data = ge_value_data(value);
    if (!values || (value && !data)) {
        return NULL;
    }
    bool is_single = value && ge_tensor_count(ge_value_tensor(value)) == 1;
    for (int64_t i = 0; i < found->channels; i++) {
        values[i] = data ? data[is_single ? 0 : i] : absent;
    }
    return values;
}

static ge_value *scale_weights(ge_graph *graph, const layer *found, const double *scales) {
    ge_tensor scaled = *ge_value_tensor(found->weights);
    int64_t blocks = ge_tensor_count(&scaled) / found->block;
    const float *source = ge_value_data(found->weights);
    ge_value *value = ge_graph_new_constant(graph, ge_value_name(found->weights), &scaled);
    float *target = scaled.data;
    for (int64_t block = 0; source && value && block < blocks; block++) {
        float scale = (float)scales[block % found->channels];
        for (int64_t i = block * found->block; i < (block + 1) * found->block; i++) {
            target[i] = source[i] * scale;
        }
    }
    return source ? value : NULL;
}

/* Replaces `reader`, which computes result * scales + shifts. */
static ge_status fold(ge_graph *graph, const ge_node *reader, const layer *found,
                      const double *scales, const double *shifts) {
    const double *old_bias = read_channels(graph, found, found->bias, 0);
    ge_tensor bias = {.type = GE_FLOAT32, .rank = 1, .shape = {found->channels}};
    ge_value *new_bias = ge_graph_new_constant(graph, NULL, &bias);
    if (!scales || !shifts || !old_bias || !new_bias) {
        return GE_NO_MEMORY;
    }
    bool keeps_weights = true;
    for (int64_t i = 0; i < found->channels; i++) {
        if (!isfinite((float)scales[i])) { /* infinite weights would sum to NaN */
            return GE_OK;
        }
        keeps_weights &= scales[i] == 1;
        ops_store(&bias, i, old_bias[i] * scales[i] + shifts[i]);
    }
    ge_value *weights = keeps_weights ? found->weights : scale_weights(graph, found, scales);
    if (!weights) {
        return GE_NO_MEMORY;
    }
    const ge_node *folded = ge_emit_like(
        graph, found->node, GE_INPUTS(ge_node_input(found->node, 0), weights, new_bias));
    return ops_replace(graph, reader, ge_node_output(folded, 0));
}

static ge_status fold_batch_normalization(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    enum { SCALE, SHIFT, MEAN, VARIANCE, PARAMETERS };
    double *parameters[PARAMETERS];
    layer found;
    if (!find_layer(ge_node_input(node, 0), &found) || ge_node_int(node, "training_mode") ||
        !ge_node_int(node, "spatial") || ge_node_output_count(node) > 1) {
        return GE_OK;
    }
    for (int i = 0; i < PARAMETERS; i++) {
        if (!is_float_constant(ge_node_input(node, i + 1))) {
            return GE_OK;
        }
        parameters[i] = read_channels(graph, &found, ge_node_input(node, i + 1), 0);
        GE_TRY(parameters[i] ? GE_OK : GE_NO_MEMORY);
    }
    double epsilon = ge_node_float(node, "epsilon");
    for (int64_t i = 0; i < found.channels; i++) {
        parameters[SCALE][i] /= sqrt(parameters[VARIANCE][i] + epsilon);
        parameters[SHIFT][i] -= parameters[MEAN][i] * parameters[SCALE][i];
    }
    return fold(graph, node, &found, parameters[SCALE], parameters[SHIFT]);
}

static ge_status fold_arithmetic(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    bool is_sub = ge_node_is(node, "Sub");
    bool is_div = ge_node_is(node, "Div");
    bool is_scale = is_div || ge_node_is(node, "Mul");
    int32_t side = !is_sub && !is_div && ge_value_is_constant(ge_node_input(node, 0));
    const ge_value *constant = ge_node_input(node, !side);
    layer found;
    if (!find_layer(ge_node_input(node, side), &found) || !is_per_channel(&found, constant) ||
        ge_node_int(node, "broadcast")) {
        return GE_OK;
    }
    double *scales = read_channels(graph, &found, is_scale ? constant : NULL, 1);
    double *shifts = read_channels(graph, &found, is_scale ? NULL : constant, 0);
    for (int64_t i = 0; scales && shifts && i < found.channels; i++) {
        scales[i] = is_div ? 1 / scales[i] : scales[i];
        shifts[i] = is_sub ? -shifts[i] : shifts[i];
    }
    return fold(graph, node, &found, scales, shifts);
}

static bool pads_with_zeros(const ge_node *pad) {
    const ge_value *fill = ge_node_input(pad, 2);
    if (!pad || strcmp(ge_node_string(pad, "mode"), "constant") != 0 || ge_node_input(pad, 3) ||
        ge_node_float(pad, "value") != 0) {
        return false;
    }
    const float *value = ge_match_scalar(fill, GE_FLOAT32);
    return !fill || (value && *value == 0);
}

/* Adds the node's widths to those of a convolution, if it widens only spatial axes. */
static bool add_widths(const ge_node *pad, int32_t rank, int64_t *pads) {
    const ge_value *operand = ge_node_input(pad, 1);
    int32_t stated;
    const int64_t *widths = ge_node_ints(pad, "pads", &stated);
    int64_t count = stated;
    if (ge_value_is_constant(operand) && ge_value_tensor(operand)->type == GE_INT64) {
        widths = ge_value_data(operand);
        count = ge_tensor_count(ge_value_tensor(operand));
    }
    bool fits = widths && count == 2 * (rank + 2);
    for (int32_t i = 0; fits && i < count; i++) {
        int32_t axis = i % (rank + 2) - 2;
        int64_t *sum = &pads[i / (rank + 2) * rank + (axis < 0 ? 0 : axis)];
        fits = widths[i] >= 0 && widths[i] <= (axis < 0 ? 0 : INT32_MAX - *sum);
        *sum += fits ? widths[i] : 0;
    }
    return fits;
}

static ge_status fold_padding(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_node *pad = ge_produced_by(ge_node_input(node, 0), "Pad");
    ge_value *weights = ge_node_input(node, 1);
    int32_t rank = ge_value_tensor(weights)->rank - 2;
    ge_window window;
    int64_t pads[2 * GE_WINDOW_MAX_RANK];
    if (!pads_with_zeros(pad) || ge_window_pads_same(node) ||
        ge_window_read(&window, node, rank, NULL, ge_value_tensor(weights)->shape + 2)) {
        return GE_OK;
    }
    memcpy(pads, window.before, rank * sizeof *pads);
    memcpy(pads + rank, window.after, rank * sizeof *pads);
    if (!add_widths(pad, rank, pads)) {
        return GE_OK;
    }
    ge_value *y = ge_emit(
        graph, "Conv", GE_INPUTS(ge_node_input(pad, 0), weights, ge_node_input(node, 2)),
        GE_ATTRIBUTES(GE_INTS("pads", 2 * rank, pads), GE_INTS("strides", rank, window.stride),
                      GE_INTS("dilations", rank, window.dilation),
                      GE_INT("group", ge_node_int(node, "group"))));
    return ops_replace(graph, node, y);
}

static const ge_rewrite rewrites[] = {
    {"fold-batch-normalization", "BatchNormalization", GE_STAGE_SIMPLIFY, fold_batch_normalization,
     NULL},
    {"fold-mul-into-weights", "Mul", GE_STAGE_SIMPLIFY, fold_arithmetic, NULL},
    {"fold-div-into-weights", "Div", GE_STAGE_SIMPLIFY, fold_arithmetic, NULL},
    {"fold-add-into-bias", "Add", GE_STAGE_SIMPLIFY, fold_arithmetic, NULL},
    {"fold-sub-into-bias", "Sub", GE_STAGE_SIMPLIFY, fold_arithmetic, NULL},
    {"fold-pad-into-conv", "Conv", GE_STAGE_SIMPLIFY, fold_padding, NULL},
};

const ops_family ops_weight_folding_family = {REWRITES(rewrites)};
