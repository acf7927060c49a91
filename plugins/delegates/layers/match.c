/* Matches a node to a kind of layer, or gives the reason that it is none. */
#include "lowering.h"

#include <math.h>

static const struct {
    const char *op;
    layer_kind kind;
} kinds[] = {
    {"Conv", LAYER_CONVOLUTION},
    {"Gemm", LAYER_DENSE},
    {"MatMul", LAYER_DENSE},
    {"MaxPool", LAYER_MAX_POOL},
    {"GlobalMaxPool", LAYER_MAX_POOL},
    {"AveragePool", LAYER_AVERAGE_POOL},
    {"GlobalAveragePool", LAYER_AVERAGE_POOL},
    {"ReduceMean", LAYER_AVERAGE_POOL},
    {"Add", LAYER_ADD},
    {"Sub", LAYER_SUBTRACT},
    {"Mul", LAYER_MULTIPLY},
    {"Div", LAYER_DIVIDE},
    {"Relu", LAYER_CLAMP},
    {"Clip", LAYER_CLAMP},
    {"HardSigmoid", LAYER_MULTIPLY},
    {"Sigmoid", LAYER_SIGMOID},
    {"HardSwish", LAYER_HARD_SWISH},
    {"LeakyRelu", LAYER_LEAKY_RELU},
    {"Elu", LAYER_ELU},
    {"Softmax", LAYER_SOFTMAX},
};

void layer_read_perm(const ge_node *node, int32_t rank, int32_t *perm) {
    int32_t count;
    const int64_t *stated = ge_node_ints(node, "perm", &count);
    for (int32_t i = 0; i < rank; i++) {
        perm[i] = count == rank ? (int32_t)(stated[i] + rank) % rank : rank - 1 - i;
    }
}

uint32_t layer_mean_axes(const ge_node *node) {
    int32_t rank = ge_value_tensor(ge_node_input(node, 0))->rank;
    if (!ge_node_is(node, "ReduceMean")) {
        return ge_node_attribute(node, "kernel_shape") ? 0 : ((1U << rank) - 1) & ~3U;
    }
    int32_t count;
    const int64_t *axes = ge_node_ints(node, "axes", &count);
    if (ge_node_input(node, 1)) {
        axes = ge_value_data(ge_node_input(node, 1));
        count = (int32_t)ge_tensor_count(ge_value_tensor(ge_node_input(node, 1)));
    }
    uint32_t mask = 0;
    for (int32_t i = 0; axes && i < count; i++) {
        mask |= 1U << (axes[i] + rank) % rank;
    }
    return mask;
}

static const char *match_weights(const ge_node *node) {
    layer_constant weights;
    layer_constant bias;
    if (!layer_read_constant(ge_node_input(node, 1), false, &weights)) {
        return "its weights are not constant";
    }
    if (!ge_node_is(node, "Conv") && weights.stored.rank != 2) {
        return "its weights are not a matrix";
    }
    if (weights.dq.axis >= 0 && weights.dq.axis != layer_filter_axis(node)) {
        return "its weights are quantised along another axis than the filters'";
    }
    if (ge_node_is(node, "Gemm") &&
        (ge_node_int(node, "transA") || ge_node_float(node, "alpha") != 1 ||
         (ge_node_input(node, 2) && ge_node_float(node, "beta") != 1))) {
        return "it has transA, alpha or beta";
    }
    const ge_tensor *row = &bias.stored;
    if (ge_node_input(node, 2) &&
        (!layer_read_constant(ge_node_input(node, 2), false, &bias) ||
         (row->rank > 0 && ge_tensor_count(row) != row->shape[row->rank - 1]))) {
        return "its bias is not a constant vector";
    }
    return NULL;
}

static const char *check_pool(const ge_node *node, const ge_window *window) {
    for (int32_t axis = 0; axis < window->rank; axis++) {
        if (window->dilation[axis] != 1) {
            return "it is a dilated pool";
        }
        if (window->before[axis] >= window->kernel[axis] ||
            window->after[axis] >= window->kernel[axis]) {
            return "a window may hold nothing but padding";
        }
        if (ge_node_int(node, "count_include_pad") && ge_node_int(node, "ceil_mode") &&
            (window->before[axis] != 0 || window->after[axis] != 0)) {
            return "it counts padding and has ceil_mode";
        }
    }
    return ge_node_output(node, 1) ? "it gives indices too" : NULL;
}

/* A 1-D window becomes 2-D. A pool that counts padding becomes a depthwise convolution. */
static const char *match_window(const ge_node *node, const ge_tensor *x, layer *match) {
    bool convolves = match->kind == LAYER_CONVOLUTION;
    const ge_tensor *weights = convolves ? ge_value_tensor(ge_node_input(node, 1)) : NULL;
    ge_window *window = &match->window;
    if (x->rank != 3 && x->rank != 4) {
        return "it has neither one nor two spatial axes";
    }
    const char *fault = ge_window_resolve(window, node, x->rank - 2, x->shape + 2,
                                          weights ? weights->shape + 2 : NULL);
    fault = fault || convolves ? fault : check_pool(node, window);
    if (fault) {
        return fault;
    }
    if (window->rank == 1) {
        ge_window_append_axis(window, 1);
    }
    match->groups = convolves ? ge_node_int(node, "group") : x->shape[1];
    match->in[0].shape[3] = weights ? weights->shape[1] * match->groups : x->shape[1];
    for (int32_t axis = 0; axis < 2; axis++) {
        if (ge_node_int(node, "count_include_pad") &&
            window->before[axis] + window->after[axis] != 0) {
            match->kind = LAYER_CONVOLUTION;
        }
        if (window->input[axis] >= 0) {
            int64_t beyond = (window->output[axis] - 1) * window->stride[axis] +
                             ge_window_extent(window, axis) - window->before[axis] -
                             window->input[axis];
            window->after[axis] = ge_max(beyond, 0);
        }
    }
    return NULL;
}

static const char *match_mean(const ge_node *node, const ge_tensor *x) {
    uint32_t axes = layer_mean_axes(node);
    bool fits =
        (x->rank == 3 || x->rank == 4) && !(axes & 1) && __builtin_popcount(axes) == x->rank - 2;
    return fits ? NULL : "it does not fold exactly the spatial axes of an image";
}

static const char *match_clamp(const ge_node *node, layer *match) {
    float *bounds[] = {&match->low, &match->high};
    match->low = ge_node_is(node, "Relu") ? 0 : -INFINITY;
    for (int i = 0; i < 2; i++) {
        const ge_value *bound = ge_node_input(node, i + 1);
        const float *data = ge_value_data(bound);
        if (bound && !data) {
            return "its bounds are not constant";
        }
        *bounds[i] = data ? *data : *bounds[i];
    }
    return match->low < match->high ? NULL : "its bounds leave no range";
}

static const char *check_tensors(const ge_node *node, int32_t input_count) {
    for (int32_t i = 0; i <= input_count; i++) {
        const ge_value *value = i < input_count ? ge_node_input(node, i) : ge_node_output(node, 0);
        const ge_tensor *tensor = ge_value_tensor(value);
        layer_constant constant;
        if (tensor->type != GE_FLOAT32) {
            return "it is not float32, nor between DequantizeLinear and QuantizeLinear";
        }
        if (tensor->rank < 0 || tensor->rank > LAYER_MAX_RANK) {
            return "its rank is unknown or above 6";
        }
        if (ge_tensor_count(tensor) == 0) {
            return "it has an empty operand";
        }
        if (layer_read_constant(value, false, &constant) &&
            (constant.dq.axis >= 0 || constant.stored.type == GE_INT32)) {
            return "a constant operand is quantised along an axis, or to 32 bits";
        }
    }
    return NULL;
}

const char *layer_match(const ge_node *node, const ge_tensor *x, layer *match) {
    size_t entry = 0;
    while (entry < GE_COUNT_OF(kinds) && !ge_node_is(node, kinds[entry].op)) {
        entry++;
    }
    if (entry == GE_COUNT_OF(kinds)) {
        return "the delegate has no such op";
    }
    layer_kind kind = kinds[entry].kind;
    bool is_binary = kind >= LAYER_ADD && kind <= LAYER_DIVIDE && ge_node_input(node, 1);
    *match = (layer){.kind = kind,
                     .input_count = 1 + is_binary,
                     .groups = 1,
                     .low = -INFINITY,
                     .high = INFINITY,
                     .alpha = (float)ge_node_float(node, "alpha")};
    match->out.rank = ge_value_tensor(ge_node_output(node, 0))->rank;
    const char *reason = check_tensors(node, match->input_count);
    if (!reason && kind <= LAYER_DENSE) {
        reason = match_weights(node);
    }
    if (reason) {
        return reason;
    }
    if (kind == LAYER_CONVOLUTION || ge_node_attribute(node, "kernel_shape")) {
        return match_window(node, x, match);
    }
    if (kind == LAYER_MAX_POOL || kind == LAYER_AVERAGE_POOL) {
        return match_mean(node, x);
    }
    return kind == LAYER_CLAMP ? match_clamp(node, match) : NULL;
}
