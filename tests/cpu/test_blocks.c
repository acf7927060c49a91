/* The fusions of convolutional networks happen where they should, and only there. */
#include "conv_net.h"

static const char *add(test_net *net, const char *a, const char *b) {
    return test_net_node(net, "Add", NAMES(a, b), NULL);
}

/* Expands, filters each channel and, if `gated`, squeezes and excites. */
static const char *bottleneck(test_net *net, const char *x, int64_t channels, int64_t stride,
                              bool gated) {
    int64_t wide = ONE_OF(net, 12, 72, 200);
    const char *y = net_activation(net, net_conv(net, x, channels, wide, 1, 1, 1), wide);
    y = net_conv(net, y, wide, wide, ONE_OF(net, 3, 3, 5, 7), stride, wide);
    y = net_activation(net, y, wide);
    if (gated) {
        const char *gate =
            ONE_OF(net, 0, 1) ? test_net_node(net, "GlobalAveragePool", NAMES(y), NULL)
                              : test_net_node(net, "ReduceMean",
                                              NAMES(y, net_ints(net, 2, (int64_t[]){-1, 2})), NULL);
        gate = net_conv(net, gate, wide, wide, 1, 1, 1);
        y = test_net_node(net, "Mul", NAMES(test_net_node(net, "Sigmoid", NAMES(gate), NULL), y),
                          NULL);
    }
    y = net_conv(net, y, wide, channels, 1, 1, 1);
    return stride == 1 ? add(net, x, y) : y;
}

Test(blocks, an_inverted_bottleneck_is_one_node_or_three_with_a_gate) {
    for (uint64_t seed = 0; seed < 30; seed++, test_release()) {
        test_net net = {.seed = seed, .unknown_axes = seed % 5 == 0};
        int64_t channels = ONE_OF(&net, 8, 24), images = ONE_OF(&net, 1, 1, 2);
        int64_t height = ONE_OF(&net, 1, 7, 14, 41), width = ONE_OF(&net, 3, 7, 16, 30);
        const char *x = test_net_input(&net, 1, SHAPE(images, channels, height, width));
        bool gated = seed % 2;
        const char *trace =
            net_check(&net, bottleneck(&net, x, channels, ONE_OF(&net, 1, 2), gated));
        ASSERT_RAN(trace, "cpu.Block", 1);
        cr_assert_eq(trace_count(trace, "\n") - trace_count(trace, "Transpose"), gated ? 3 : 1,
                     "%s", trace);
    }
}

/* The plugin counts on at most 2 MB of cache. */
Test(blocks, a_bottleneck_whose_weights_outgrow_the_cache_is_split_by_channels) {
    test_net net = {0};
    const char *x = test_net_input(&net, 1, SHAPE(1, 200, 5, 5));
    const char *y = net_conv(&net, x, 200, 1400, 1, 1, 1);
    y = net_conv(&net, net_conv(&net, y, 1400, 1400, 3, 1, 1400), 1400, 200, 1, 1, 1);
    ASSERT_RAN(net_check(&net, add(&net, y, x)), "cpu.Block (by channels)", 1);
}

Test(blocks, a_first_layer_reads_channels_first_and_feeds_its_pool) {
    for (uint64_t seed = 0; seed < 10; seed++, test_release()) {
        test_net net = {.seed = seed, .unknown_axes = seed % 3 ? 0 : 13};
        int64_t channels = ONE_OF(&net, 1, 3), filters = ONE_OF(&net, 8, 64);
        const char *x = test_net_input(&net, 1, SHAPE(1, channels, ONE_OF(&net, 9, 70), 45));
        const char *y = net_conv(&net, x, channels, filters, ONE_OF(&net, 3, 7), 2, 1);
        y = test_net_node(&net, "MaxPool", NAMES(net_activation(&net, y, filters)),
                          seed % 2 ? "kernel_shape: [3, 3], strides: [2, 2], ceil_mode: 1"
                                   : "kernel_shape: [2, 2], strides: [2, 3]");
        const char *trace = net_check(&net, y);
        ASSERT_RAN(trace, "cpu.Block", 1);
        ASSERT_RAN(trace, "\n", 2);
    }
}

Test(blocks, branches_write_into_their_concat) {
    for (uint64_t seed = 0; seed < 6; seed++, test_release()) {
        test_net net = {.seed = seed, .unknown_axes = seed % 2 ? 13 : 0};
        const char *x = test_net_input(&net, 1, SHAPE(2, 24, 13, 15));
        const char *a = net_activation(&net, net_conv(&net, x, 24, 19, 1, 1, 1), 19);
        const char *b = net_activation(&net, net_conv(&net, x, 24, 40, 3, 1, 1), 40);
        const char *c =
            test_net_node(&net, "MaxPool", NAMES(x), "kernel_shape: [3, 3], auto_pad: SAME_UPPER");
        const char *d = add(&net, net_conv(&net, x, 24, 24, 1, 1, 1), x);
        const char *y = test_net_node(&net, "Concat", NAMES(a, b, c, d), "axis: 1");
        ASSERT_RAN(net_check(&net, y), "Concat", 0);
    }
}

Test(blocks, channels_last_padding_joins_a_convolution_if_it_is_zeros_around_the_image) {
    for (int i = 0; i < 6; i++, test_release()) {
        test_net net = {0};
        int64_t channels = 8 + (i / 2 == 1);
        const char *x = test_net_input(&net, 1, SHAPE(1, 9, 9, 8));
        const char *widths = net_ints(&net, SHAPE(0, 0, 1, 0, 0, 2, 3, channels - 8));
        x = test_net_node(&net, "Pad", NAMES(x, widths), i / 2 == 2 ? "mode: edge" : NULL);
        x = test_net_node(&net, "Transpose", NAMES(x), "perm: [0, 3, 1, 2]");
        x = net_conv(&net, x, channels, channels, 3, 2, i % 2 ? channels : 1);
        ASSERT_RAN(net_check(&net, x), "Pad", i >= 2);
    }
}

Test(blocks, a_shortcut_that_gains_channels_of_zeros_needs_no_pad_beside_a_pointwise_layer) {
    for (uint64_t seed = 0; seed < 32; seed++, test_release()) {
        test_net net = {.seed = seed, .unknown_axes = seed % 3 == 0};
        int64_t channels = ONE_OF(&net, 3, 16, 24, 70), added = ONE_OF(&net, 1, 4, 16, 150);
        int64_t before = seed % 8 == 6, kernel = seed % 8 == 7 ? 3 : 1, side = ONE_OF(&net, 2, 19);
        const char *x = test_net_input(&net, 1, SHAPE(2, channels, side, side));
        x = net_conv(&net, x, channels, channels, 3, 1, 1);
        const char *y = seed % 2 ? net_conv(&net, x, channels, channels, 3, 1, channels) : x;
        y = net_conv(&net, y, channels, channels + added, kernel, 1, 1);
        const char *widths = net_ints(&net, SHAPE(0, before, 0, 0, 0, added - before, 0, 0));
        y = add(&net, test_net_node(&net, "Pad", NAMES(x, widths), NULL), y);
        ASSERT_RAN(net_check(&net, net_activation(&net, y, channels + added)), "Pad",
                   seed % 8 >= 6);
    }
}

Test(blocks, a_value_that_is_also_an_output_survives) {
    for (size_t kept = 0; kept < 5; kept++, test_release()) {
        test_net net = {0};
        const char *x = test_net_input(&net, 1, SHAPE(1, 8, 9, 9)), *values[5];
        values[0] = net_conv(&net, x, 8, 20, 1, 1, 1);
        values[1] = test_net_node(&net, "Relu", NAMES(values[0]), NULL);
        values[2] = net_conv(&net, values[1], 20, 20, 3, 1, 20);
        values[3] = net_conv(&net, values[2], 20, 8, 1, 1, 1);
        values[4] = add(&net, values[3], x);
        test_net_output(&net, values[kept]);
        const char *other = net_conv(&net, x, 8, 8, 3, 1, 1);
        net_check(&net, test_net_node(&net, "Concat", NAMES(values[4], other), "axis: 1"));
    }
}

Test(blocks, a_sum_that_broadcasts_is_no_residual) {
    static const int64_t shapes[][4] = {{1, 8, 1, 1}, {1, 1, 6, 6}, {2, 8, 6, 6}, {1, 8, 6, 1}};
    for (size_t i = 0; i < 8; i++, test_release()) {
        test_net net = {.unknown_axes = i % 2 ? 13 : 0};
        const char *y = net_conv(&net, test_net_input(&net, 1, SHAPE(1, 8, 6, 6)), 8, 8, 3, 1, 1);
        net_check(&net, add(&net, y, test_net_input(&net, 1, 4, shapes[i / 2])));
    }
}

Test(blocks, an_empty_batch_gives_an_empty_result) {
    test_net net = {.unknown_axes = 1};
    const char *x = test_net_input(&net, 1, SHAPE(0, 8, 6, 6));
    net_check(&net, bottleneck(&net, x, 8, 1, true));
}

Test(blocks, a_few_filters_for_each_channel_are_a_depthwise_layer) {
    for (int64_t filters = 2; filters <= 5; filters++, test_release()) {
        test_net net = {0};
        const char *x = test_net_input(&net, 1, SHAPE(2, 7, 9, 8));
        x = net_conv(&net, x, 7, 7 * filters, 3, 1, 7);
        ASSERT_RAN(net_check(&net, x), "cpu.Channelwise", filters <= 4);
    }
}
