/* The channels-last layout passes through the ops between two convolutions. */
#include "conv_net.h"

enum { CHANNELS = 12 };

static const char *first_conv(test_net *net) {
    const char *x = test_net_input(net, 1, SHAPE(2, 6, 5, 7));
    return net_conv(net, x, 6, CHANNELS, 3, 1, 1);
}

/* A Transpose remains only at the input and at the output. */
static void check_passes(test_net *net, const char *x, int64_t channels) {
    const char *trace = net_check(net, net_conv(net, x, channels, 5, 3, 1, 1));
    cr_assert_leq(trace_count(trace, "Transpose"), 2, "%s", trace);
    test_release();
}

#define NET_INTS(net, ...) net_ints(net, SHAPE(__VA_ARGS__))

Test(layout, passes_broadcasts_of_every_shape) {
    static const struct {
        int32_t rank;
        int64_t shape[4];
    } operands[] = {{0, {0}},          {1, {7}},
                    {2, {5, 1}},       {3, {CHANNELS, 1, 1}},
                    {4, {2, 1, 5, 7}}, {4, {1, CHANNELS, 1, 7}}};
    for (size_t i = 0; i < sizeof operands / sizeof operands[0]; i++) {
        test_net net = {.seed = i};
        const char *x = test_net_node(&net, "Softsign", NAMES(first_conv(&net)), NULL);
        const char *other = test_net_weights(&net, 1, operands[i].rank, operands[i].shape);
        x = test_net_node(&net, "PRelu", NAMES(x, other), NULL);
        check_passes(&net, test_net_node(&net, "Sub", NAMES(other, x), NULL), CHANNELS);
    }
}

Test(layout, passes_split_and_concat_along_each_axis) {
    for (int axis = -4; axis < 4; axis++) {
        test_net net = {0};
        const char *along = test_format("axis: %d", axis);
        const char *a = test_net_node(&net, "Split", NAMES(first_conv(&net)),
                                      test_format("%s, num_outputs: 2", along));
        const char *b = test_net_next_output(&net);
        check_passes(&net, test_net_node(&net, "Concat", NAMES(b, a), along), CHANNELS);
    }
}

Test(layout, passes_slices_with_and_without_axes) {
    test_net net = {0};
    const char *x = test_net_node(
        &net, "Slice", NAMES(first_conv(&net), NET_INTS(&net, 0, 2, 1), NET_INTS(&net, 1, 9, 4)),
        NULL);
    x = test_net_node(&net, "Slice",
                      NAMES(x, NET_INTS(&net, 5, 0), NET_INTS(&net, 0, 7), NET_INTS(&net, -1, 1),
                            NET_INTS(&net, -2, 2)),
                      NULL);
    check_passes(&net, x, 4);
    net = (test_net){.opset = 9};
    x = test_net_node(&net, "Slice", NAMES(first_conv(&net)), "starts: [0, 2], ends: [2, 9]");
    check_passes(&net, x, 7);
}

Test(layout, passes_pads_with_and_without_axes) {
    test_net net = {0};
    const char *x = test_net_node(
        &net, "Pad", NAMES(first_conv(&net), NET_INTS(&net, 0, 1, 2, 3, 0, 4, 0, 1)), NULL);
    x = test_net_node(&net, "Pad", NAMES(x, NET_INTS(&net, 1, 2, 0, 3), "", NET_INTS(&net, 3, 2)),
                      "mode: reflect");
    check_passes(&net, x, CHANNELS + 5);
}

Test(layout, passes_reductions_over_any_axes) {
    for (uint32_t bits = 1; bits < 16; bits++) {
        int64_t axes[4];
        int32_t count = 0;
        for (int64_t axis = 0; axis < 4; axis++) {
            axes[count] = axis;
            count += (int32_t)(bits >> axis & 1);
        }
        test_net net = {0};
        const char *x = first_conv(&net), *list = net_ints(&net, count, axes);
        const char *mean = test_net_node(&net, "ReduceMean", NAMES(x, list), NULL);
        check_passes(&net, test_net_node(&net, "Sub", NAMES(x, mean), NULL), CHANNELS);
        net = (test_net){0};
        x = first_conv(&net);
        net_check(&net, test_net_node(&net, "ReduceMax", NAMES(x, net_ints(&net, count, axes)),
                                      "keepdims: 0"));
    }
}

Test(layout, passes_softmax_and_argmax) {
    for (int axis = 0; axis < 4; axis++) {
        test_net net = {0};
        const char *along = test_format("axis: %d", axis);
        check_passes(&net, test_net_node(&net, "Softmax", NAMES(first_conv(&net)), along),
                     CHANNELS);
        net = (test_net){0};
        along = test_format("axis: %d, keepdims: 0", axis);
        net_check(&net, test_net_node(&net, "ArgMax", NAMES(first_conv(&net)), along));
    }
}

Test(layout, passes_batch_normalization) {
    test_net net = {0};
    const char *x = test_net_node(&net, "Relu", NAMES(first_conv(&net)), NULL), *lists[4];
    for (int i = 0; i < 4; i++) {
        lists[i] =
            test_net_node(&net, "Exp", NAMES(test_net_weights(&net, 1, SHAPE(CHANNELS))), NULL);
    }
    x = test_net_node(&net, "BatchNormalization", NAMES(x, lists[0], lists[1], lists[2], lists[3]),
                      NULL);
    check_passes(&net, x, CHANNELS);
}

Test(layout, passes_resizes_of_each_opset) {
    static const int32_t opsets[] = {9, 10, 13, 19};
    for (size_t i = 0; i < sizeof opsets / sizeof opsets[0]; i++) {
        test_net net = {.opset = opsets[i]};
        const char *x = first_conv(&net);
        const char *scales =
            test_net_constant(&net, test_tensor(GE_FLOAT32, SHAPE(4), (float[]){1, 1, 2, 3}));
        x = test_net_node(&net, i ? "Resize" : "Upsample",
                          i < 2 ? NAMES(x, scales) : NAMES(x, "", scales), NULL);
        check_passes(&net, x, CHANNELS);
    }
}

Test(layout, passes_depth_to_space) {
    for (int i = 0; i < 2; i++) {
        test_net net = {0};
        const char *attributes = i ? "blocksize: 2, mode: CRD" : "blocksize: 2";
        check_passes(&net, test_net_node(&net, "DepthToSpace", NAMES(first_conv(&net)), attributes),
                     CHANNELS / 4);
    }
}

Test(layout, passes_a_channel_shuffle) {
    test_net net = {0};
    const char *x = test_net_node(&net, "Reshape",
                                  NAMES(first_conv(&net), NET_INTS(&net, 2, 3, 4, 5, 7)), NULL);
    x = test_net_node(&net, "Transpose", NAMES(x), "perm: [0, 2, 1, 3, 4]");
    x = test_net_node(&net, "Reshape", NAMES(x, NET_INTS(&net, 2, -1, 5, 7)), NULL);
    ASSERT_RAN(net_check(&net, net_conv(&net, x, CHANNELS, 5, 1, 1, 1)), "Transpose", 3);
}

Test(layout, passes_between_images_and_sequences) {
    for (int64_t axis = 2; axis < 4; axis++) {
        test_net net = {.unknown_axes = 1};
        const char *x = test_net_node(
            &net, "Reshape", NAMES(first_conv(&net), NET_INTS(&net, 0, CHANNELS, 35)), NULL);
        x = test_net_node(&net, "Unsqueeze", NAMES(x, NET_INTS(&net, axis)), NULL);
        x = net_conv(&net, x, CHANNELS, CHANNELS, 3, 1, 1);
        x = test_net_node(&net, "Squeeze", NAMES(x, NET_INTS(&net, axis - 4)), NULL);
        x = test_net_node(&net, "Reshape", NAMES(x, NET_INTS(&net, 0, CHANNELS, 7, 5)), NULL);
        check_passes(&net, x, CHANNELS);
    }
}

Test(layout, passes_a_sequence_and_its_residual) {
    test_net net = {.unknown_axes = 5};
    const char *x = test_net_input(&net, 1, SHAPE(1, 9, 20));
    for (int i = 0; i < 3; i++) {
        const char *w = test_net_weights(&net, 0.2, SHAPE(9, 9, 3));
        const char *y = test_net_node(&net, "Conv", NAMES(x, w), "pads: [2, 0]");
        x = test_net_node(&net, "Add", NAMES(x, test_net_node(&net, "Elu", NAMES(y), NULL)), NULL);
    }
    test_net_output(&net, test_net_node(&net, "Shape", NAMES(x), NULL));
    ASSERT_RAN(net_check(&net, x), "Transpose", 2);
}
