/* Layers whose input is mostly zeros, which the tuned kernels skip. */
#include "conv_net.h"

#include <math.h>

/* About a sixth of it is not zero. */
static const char *rectified(test_net *net, const char *x) {
    const char *shift = test_net_constant(net, test_tensor(GE_FLOAT32, SCALAR, (float[]){-1}));
    return test_net_node(net, "Relu", NAMES(test_net_node(net, "Add", NAMES(x, shift), NULL)),
                         NULL);
}

Test(sparse, convolutions_match_the_reference) {
    for (uint64_t seed = 0; seed < 6; seed++, test_release()) {
        test_net net = {.seed = seed};
        int64_t channels = ONE_OF(&net, 48, 70), filters = ONE_OF(&net, 128, 139);
        const char *x = rectified(&net, test_net_input(&net, 1, SHAPE(1, channels, 11, 9)));
        if (seed % 3 == 2) {
            x = rectified(&net, net_conv(&net, x, channels, channels, 3, 1, channels));
        }
        x = net_conv(&net, x, channels, filters, seed % 3 == 1 ? 3 : 1, 1 + (seed % 3 == 1), 1);
        net_check(&net, net_activation(&net, x, filters));
    }
}

Test(sparse, a_dense_layer_after_a_relu_matches_the_reference) {
    test_net net = {0};
    const char *x = test_net_input(&net, 1, SHAPE(40, 4));
    const char *bias =
        test_net_node(&net, "Abs", NAMES(test_net_weights(&net, 2, SHAPE(1100))), NULL);
    x = test_net_node(&net, "Gemm", NAMES(x, test_net_weights(&net, 0.5, SHAPE(4, 1100)), bias),
                      "beta: -1");
    x = test_net_node(&net, "Relu", NAMES(x), NULL);
    x = test_net_node(&net, "MatMul", NAMES(x, test_net_weights(&net, 1, SHAPE(1100, 130))), NULL);
    ASSERT_RAN(net_check(&net, x), "cpu.Dense (", 2);
}

Test(sparse, zero_times_an_infinite_weight_is_still_nan) {
    test_net net = {0};
    ge_tensor weights = test_gaussian(1, 1, SHAPE(128, 64, 1, 1));
    ((float *)weights.data)[77] = INFINITY;
    const char *x = rectified(&net, test_net_input(&net, 1, SHAPE(1, 64, 8, 8)));
    net_check(&net, test_net_node(&net, "Conv", NAMES(x, test_net_constant(&net, weights)), NULL));
}
