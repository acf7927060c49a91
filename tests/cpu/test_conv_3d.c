/* Convolutions and pools with three spatial axes, which run as those of images. */
#include "conv_net.h"

static const char *any_window(test_net *net, const int64_t *kernel, bool is_pool) {
    const char *text = test_format("kernel_shape: [%d, %d, %d], strides: [%d, %d, 1]",
                                   (int)kernel[0], (int)kernel[1], (int)kernel[2],
                                   (int)ONE_OF(net, 1, 2, 3), (int)ONE_OF(net, 1, 2));
    if (net_between(net, 0, 3) == 0) {
        return test_format("%s, auto_pad: SAME_%s", text, ONE_OF(net, 0, 1) ? "UPPER" : "LOWER");
    }
    text = test_format("%s, dilations: [%d, 1, 2], pads: [%d, 0, 0, %d, %d, 0]", text,
                       (int)ONE_OF(net, 1, 2), (int)net_between(net, 0, kernel[0] - 1),
                       (int)net_between(net, 0, kernel[0] - 1), (int)kernel[1] - 1);
    return is_pool ? test_format("%s, ceil_mode: %d", text, (int)ONE_OF(net, 0, 1)) : text;
}

Test(conv_3d, match_the_reference_on_tuned_kernels) {
    static const char *const ops[] = {"Conv", "MaxPool", "AveragePool"};
    for (uint64_t seed = 0; seed < 36; seed++, test_release()) {
        test_net net = {.seed = seed, .unknown_axes = seed % 2};
        int64_t groups = ONE_OF(&net, 1, 2, 6),
                kernel[] = {ONE_OF(&net, 1, 2, 3), ONE_OF(&net, 1, 3), 3};
        const char *op = ops[seed % 3], *window = any_window(&net, kernel, seed % 3);
        const char *x = test_net_input(&net, 1, SHAPE(2, 6, 6, 5, 7));
        if (seed % 3 == 0) {
            const char *w =
                test_net_weights(&net, 1, SHAPE(12, 6 / groups, kernel[0], kernel[1], 3));
            x = test_net_node(&net, op, NAMES(x, w, test_net_weights(&net, 1, SHAPE(12))),
                              test_format("%s, group: %d", window, (int)groups));
        } else {
            bool counts_padding = seed % 3 == 2 && ONE_OF(&net, 0, 1);
            x = test_net_node(
                &net, op, NAMES(x),
                test_format("%s%s", window, counts_padding ? ", count_include_pad: 1" : ""));
        }
        const char *pool = ONE_OF(&net, 0, 1) ? "GlobalMaxPool" : "GlobalAveragePool";
        test_net_output(&net, test_net_node(&net, pool, NAMES(x), NULL));
        const char *trace = net_check(&net, x);
        ASSERT_RAN(trace, test_format("\n%s (", op), 0);
        ASSERT_RAN(trace, pool, 0);
    }
}
