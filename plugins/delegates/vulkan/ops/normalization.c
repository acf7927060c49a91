/* Softmax and the normalisations. Scales and biases are epilogues. */
#include "ops.h"

static void lower_softmax(const gpu_call *call) {
    int32_t axis = gpu_node_axis(call);
    uint32_t axes =
        gpu_axes_from(axis, ge_node_version(call->node) < 13 ? call->in[0].rank : axis + 1);
    call->out[0] = gpu_reduce(call->builder, call->variant, call->in[0], axes, 0);
}

static gpu_view standardize(const gpu_call *call, uint32_t kind, gpu_view x, int32_t first_axis) {
    return gpu_reduce(call->builder, kind, x, gpu_axes_from(first_axis, x.rank),
                      (float)ge_node_float(call->node, "epsilon"));
}

static void lower_layer(const gpu_call *call) {
    gpu_view y = standardize(call, call->variant, call->in[0], gpu_node_axis(call));
    call->out[0] = GPU_APPLY(call->builder, call->in[2].buffer ? GPU_MULTIPLY_ADD : GPU_MULTIPLY, y,
                             call->in[1], call->in[2]);
}

/* InstanceNormalization has a group for each channel. */
static void lower_group(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    int64_t groups = call->variant ? ge_node_int(call->node, "num_groups") : call->in[0].shape[1];
    gpu_view y =
        standardize(call, GPU_REDUCE_STANDARDIZE, gpu_split_axis(call->in[0], 1, groups), 2);
    gpu_view operands[3] = {y};
    for (int32_t i = 1; i < 3; i++) {
        operands[i] = gpu_split_axis(gpu_along_axis(builder, call->in[i], 2, y.rank), 0, groups);
    }
    y = gpu_apply(builder, GPU_MULTIPLY_ADD, operands);
    /* In the input's layout, which the groups have broken up. */
    call->out[0] = gpu_add_tensor(builder, call->in[0], gpu_order_like(call->in[0]), true);
    gpu_copy(builder, gpu_split_axis(call->out[0], 1, groups), y);
}

static void lower_batch(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view x = call->in[0], by_channel[5];
    for (int32_t i = 1; i < 5; i++) {
        by_channel[i] = gpu_along_axis(builder, call->in[i], 1, x.rank);
    }
    x = GPU_APPLY(builder, GPU_SUBTRACT, x, by_channel[3]);
    x = GPU_APPLY(builder, GPU_STANDARDIZE, x, by_channel[4],
                  gpu_number(builder, ge_node_float(call->node, "epsilon")));
    call->out[0] = GPU_APPLY(builder, GPU_MULTIPLY_ADD, x, by_channel[1], by_channel[2]);
}

static const char *refuse_batch(const ge_node *node) {
    return ge_node_int(node, "training_mode") ? "it is in training mode"
           : !ge_node_int(node, "spatial")    ? "it is not spatial"
                                              : NULL;
}

static void lower_norm(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view x = call->in[0];
    bool is_square = ge_node_int(call->node, "p") == 2;
    gpu_view norm = is_square ? gpu_apply_number(builder, GPU_POWER, x, 2)
                              : GPU_APPLY(builder, GPU_ABSOLUTE, x);
    norm = gpu_reduce(builder, GPU_REDUCE_SUM, norm, UINT32_C(1) << gpu_node_axis(call), 0);
    norm = gpu_check_finite(builder, norm);
    norm = is_square ? GPU_APPLY(builder, GPU_SQUARE_ROOT, norm) : norm;
    /* A line of zeros stays as it is. */
    norm = GPU_APPLY(builder, GPU_SELECT, norm, norm, gpu_number(builder, 1));
    call->out[0] = GPU_APPLY(builder, GPU_DIVIDE, x, norm);
}

const gpu_op gpu_normalization_ops[] = {
    {"Softmax", lower_softmax, .variant = GPU_REDUCE_SOFTMAX},
    {"LogSoftmax", lower_softmax, .variant = GPU_REDUCE_LOG_SOFTMAX},
    {"LayerNormalization", lower_layer, .variant = GPU_REDUCE_STANDARDIZE},
    {"RMSNormalization", lower_layer, .variant = GPU_REDUCE_RMS},
    {"InstanceNormalization", lower_group, .variant = false},
    {"GroupNormalization", lower_group, .variant = true},
    {"BatchNormalization", lower_batch, .refuse = refuse_batch},
    {"LpNormalization", .lower = lower_norm},
    {0},
};
