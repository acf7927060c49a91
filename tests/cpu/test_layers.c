/* Single convolutions, pools, resizes and transposes of random geometry. */
#include "conv_net.h"

#include <math.h>

/* A random window over one or two axes, with an input that it fits. */
typedef struct window {
    int32_t rank;
    int64_t input[4], weights[4];
    const char *attributes;
} window;

static const char *list_of(const char *name, int32_t count, const int64_t *items) {
    const char *text = test_format("%s: [%d", name, (int)items[0]);
    for (int32_t i = 1; i < count; i++) {
        text = test_format("%s, %d", text, (int)items[i]);
    }
    return test_format("%s]", text);
}

static window random_window(test_net *net, int64_t channels, bool dilates) {
    window w = {.rank = (int32_t)ONE_OF(net, 3, 4, 4), .input = {ONE_OF(net, 1, 1, 2), channels}};
    int32_t axes = w.rank - 2;
    int64_t strides[2], dilations[2], pads[4];
    for (int32_t i = 0; i < axes; i++) {
        int64_t kernel = w.weights[2 + i] = ONE_OF(net, 1, 2, 3, 3, 3, 4, 5, 5, 7);
        strides[i] = ONE_OF(net, 1, 1, 1, 2, 2, 3);
        dilations[i] = dilates ? ONE_OF(net, 1, 1, 1, 1, 2, 9) : 1;
        pads[i] = ONE_OF(net, 0, kernel / 2, kernel / 2, kernel - 1);
        pads[axes + i] = ONE_OF(net, 0, kernel / 2, kernel / 2, kernel - 1);
        int64_t least = (kernel - 1) * dilations[i] + 1 - pads[i] - pads[axes + i];
        w.input[2 + i] = (least > 1 ? least : 1) + ONE_OF(net, 0, 1, 4, 9, 18, 31);
    }
    w.attributes =
        test_format("%s, %s, %s, %s", list_of("kernel_shape", axes, w.weights + 2),
                    list_of("strides", axes, strides), list_of("dilations", axes, dilations),
                    ONE_OF(net, 0, 0, 0, 1)
                        ? ONE_OF(net, 0, 1) ? "auto_pad: SAME_UPPER" : "auto_pad: SAME_LOWER"
                        : list_of("pads", 2 * axes, pads));
    net->unknown_axes = (uint32_t)ONE_OF(net, 0, 0, 1, 13);
    return w;
}

static const char *random_conv(test_net *net, int64_t channels, int64_t filters, int64_t groups,
                               bool has_constant_weights) {
    window w = random_window(net, channels * groups, true);
    w.weights[0] = filters * groups;
    w.weights[1] = channels;
    const char *x = test_net_input(net, 1, w.rank, w.input);
    const char *weights = has_constant_weights ? test_net_weights(net, 1, w.rank, w.weights)
                                               : test_net_input(net, 1, w.rank, w.weights);
    net->unknown_axes = has_constant_weights ? net->unknown_axes : 0;
    const char *bias = ONE_OF(net, 0, 1) ? test_net_weights(net, 1, SHAPE(w.weights[0])) : NULL;
    return test_net_node(net, "Conv", NAMES(x, weights, bias),
                         test_format("%s, group: %d", w.attributes, (int)groups));
}

Test(layers, any_convolution_matches_the_reference) {
    for (uint64_t seed = 0; seed < 70; seed++, test_release()) {
        test_net net = {.seed = seed};
        int64_t channels = ONE_OF(&net, 1, 3, 5, 16), filters = ONE_OF(&net, 2, 7, 16, 35, 70);
        int64_t groups = ONE_OF(&net, 1, 1, 1, 3);
        const char *y = random_conv(&net, channels, filters, groups, seed % 8);
        bool is_depthwise = groups > 1 && channels == 1 && filters == 2;
        ASSERT_RAN(net_check(&net, y), is_depthwise ? "cpu.Channelwise" : "cpu.Conv", 1);
    }
}

Test(layers, a_long_sequence_takes_winograd_at_any_kernel_and_dilation) {
    for (uint64_t seed = 0; seed < 24; seed++, test_release()) {
        test_net net = {.seed = seed, .unknown_axes = seed % 2 ? 4 : 0};
        int64_t channels = ONE_OF(&net, 48, 50), length = net_between(&net, 150, 200);
        int64_t taps = ONE_OF(&net, 3, 4, 5, 6, 7, 8, 9, 10, 11, 15);
        const char *x = test_net_input(&net, 1, SHAPE(ONE_OF(&net, 1, 2), channels, length));
        const char *weights =
            test_net_weights(&net, 1, SHAPE(ONE_OF(&net, 48, 61), channels, taps));
        const char *attributes =
            test_format("dilations: [%d], pads: [%d, %d]", (int)ONE_OF(&net, 1, 2, 5),
                        (int)ONE_OF(&net, 0, 3, 40), (int)ONE_OF(&net, 0, 7, 40));
        const char *y = test_net_node(&net, "Conv", NAMES(x, weights), attributes);
        net_check(&net, y);
        FOR_EACH_ISA(isa) {
            const char *trace = trace_of(test_net_run(&net, isa_engine(isa, 1), NULL));
            cr_assert(strcmp(isa, "generic") == 0 || trace_count(trace, "winograd 1-D") == 1, "%s",
                      trace);
        }
    }
}

Test(layers, a_short_sequence_of_a_length_that_was_open_is_convolved_directly) {
    test_net net = {.unknown_axes = 4};
    const char *x = test_net_input(&net, 1, SHAPE(1, 64, 3));
    const char *weights = test_net_weights(&net, 1, SHAPE(64, 64, 3));
    ASSERT_RAN(net_check(&net, test_net_node(&net, "Conv", NAMES(x, weights), NULL)), "direct", 1);
}

/* A layer alone stays channels-first, unless its rows are short. */
static void assert_tuned_layer(test_net *net, const char *y, int *planar) {
    const char *trace = net_check(net, y);
    *planar += trace_count(trace, "cpu.planar");
    cr_assert_gt(trace_count(trace, "cpu.Channelwise") + trace_count(trace, "cpu.planar"), 0, "%s",
                 trace);
}

Test(layers, any_depthwise_convolution_matches_the_reference) {
    int planar = 0;
    for (uint64_t seed = 0; seed < 50; seed++, test_release()) {
        test_net net = {.seed = seed};
        const char *y = random_conv(&net, 1, 1, ONE_OF(&net, 1, 3, 16, 21, 72), seed % 8);
        assert_tuned_layer(&net, y, &planar);
    }
    cr_assert(planar >= 5 && planar <= 45, "%d were planar", planar);
}

Test(layers, any_pool_matches_the_reference) {
    int planar = 0;
    for (uint64_t seed = 0; seed < 50; seed++, test_release()) {
        test_net net = {.seed = seed};
        window w = random_window(&net, ONE_OF(&net, 1, 5, 16, 70), true);
        const char *x = test_net_input(&net, 1, w.rank, w.input);
        ((float *)net.inputs[0].data)[ge_tensor_count(&net.inputs[0]) / 2] = NAN;
        const char *attributes =
            test_format("%s, ceil_mode: %d%s", w.attributes, (int)(seed / 3 % 2),
                        seed % 3 == 2 ? ", count_include_pad: 1" : "");
        const char *y =
            test_net_node(&net, seed % 3 ? "AveragePool" : "MaxPool", NAMES(x), attributes);
        assert_tuned_layer(&net, y, &planar);
    }
    cr_assert(planar >= 5 && planar <= 45, "%d were planar", planar);
}

Test(layers, any_transposed_convolution_matches_the_reference) {
    int tuned = 0;
    for (uint64_t seed = 0; seed < 40; seed++, test_release()) {
        test_net net = {.seed = seed};
        int64_t groups = ONE_OF(&net, 1, 1, 2), filters = ONE_OF(&net, 1, 3, 9);
        window w = random_window(&net, groups * ONE_OF(&net, 1, 6), false);
        w.input[2] += 6;
        w.input[3] += 6;
        w.weights[0] = w.input[1];
        w.weights[1] = filters;
        const char *x = test_net_input(&net, 1, w.rank, w.input);
        const char *weights = test_net_weights(&net, 1, w.rank, w.weights);
        const char *bias = test_net_weights(&net, 1, SHAPE(groups * filters));
        const char *extra = list_of("output_padding", w.rank - 2, (int64_t[]){seed % 4 == 0, 0});
        const char *y =
            test_net_node(&net, "ConvTranspose", NAMES(x, weights, bias),
                          test_format("%s, %s, group: %d", w.attributes, extra, (int)groups));
        y = seed % 2 ? test_net_node(&net, "Relu", NAMES(y), NULL) : y;
        tuned += trace_count(net_check(&net, y), "cpu.Conv (");
    }
    cr_assert_geq(tuned, 36, "only %d took the tuned path", tuned);
}

/* Each variant has a layer that takes it on every ISA that has it. The cost depends on the vector
 * width. */
Test(layers, each_winograd_variant_is_chosen_where_it_pays) {
    static const struct {
        int64_t channels, height, width, kernel_height, kernel_width;
        const char *variant, *variant_on_avx512;
    } cases[] = {{37, 21, 18, 3, 3, "2-D F(4,3)", "2-D F(4,3)"},
                 {130, 2, 21, 3, 3, "2-D F(2,3)", "2-D F(2,3)"},
                 {20, 15, 13, 5, 5, "2-D F(2,5)", "2-D F(2,5)"},
                 {100, 1, 75, 1, 3, "1-D F(4,3)", "1-D F(4,3)"},
                 {70, 43, 2, 5, 1, "1-D F(4,5)", "1-D F(4,5)"},
                 {48, 19, 24, 2, 2, "2-D F(5,2)", "2-D F(5,2)"},
                 {130, 6, 5, 3, 3, "2-D F(2,3)", "direct"},
                 {40, 1, 3, 1, 3, "direct", "direct"}};
    for (size_t i = 0; i < 3 * sizeof cases / sizeof cases[0]; i++, test_release()) {
        test_net net = {.seed = i};
        int64_t channels = cases[i / 3].channels;
        int64_t down = cases[i / 3].kernel_height, across = cases[i / 3].kernel_width;
        const int64_t shape[] = {1, channels, cases[i / 3].height, cases[i / 3].width};
        const char *x = test_net_input(&net, 1, 4, shape);
        const char *w = test_net_weights(&net, 0.1, SHAPE(channels, channels, down, across));
        const char *y = test_net_node(&net, "Conv", NAMES(x, w), "auto_pad: SAME_UPPER");
        y = i % 3 ? test_net_node(&net, "Add", NAMES(y, test_net_input(&net, 1, 4, shape)), NULL)
                  : y;
        net_check(&net, net_activation(&net, y, channels));
        FOR_EACH_ISA(isa) {
            const char *variant =
                strcmp(isa, "avx512") == 0 ? cases[i / 3].variant_on_avx512 : cases[i / 3].variant;
            if (strcmp(isa, "generic") != 0 || strstr(variant, "F(4,3)")) {
                ASSERT_RAN(trace_of(test_net_run(&net, isa_engine(isa, 1), NULL)), variant, 1);
            }
        }
    }
}

Test(layers, a_setting_turns_winograd_off_and_keeps_a_nan_in_its_windows) {
    test_net net = {0};
    const char *x = test_net_input(&net, 1, SHAPE(2, 32, 20, 20));
    ((float *)net.inputs[0].data)[210] = NAN;
    test_net_output(&net, net_conv(&net, x, 32, 32, 3, 1, 1));
    ge_model_options plain = {.size = sizeof plain, .flags = GE_MODEL_REFERENCE};
    ge_model_options off = {.size = sizeof off,
                            .settings = (const char *[]){"cpu.winograd=0", NULL}};
    FOR_EACH_ISA(isa) {
        ge_engine *engine = isa_engine(isa, 1);
        ASSERT_RAN(trace_of(test_net_run(&net, engine, NULL)), "winograd", 1);
        ge_session *direct = test_net_run(&net, engine, &off);
        ASSERT_RAN(trace_of(direct), "winograd", 0);
        test_net_assert_close(&net, direct, test_net_run(&net, engine, &plain), 2e-6);
    }
}

Test(layers, any_resize_matches_the_reference) {
    static const char *const mappings[] = {"half_pixel", "pytorch_half_pixel", "align_corners",
                                           "asymmetric", "tf_half_pixel_for_nn"};
    static const char *const roundings[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                            "ceil"};
    for (uint64_t seed = 0; seed < 40; seed++, test_release()) {
        test_net net = {.seed = seed};
        int64_t channels = ONE_OF(&net, 3, 19);
        const char *x = test_net_input(&net, 1, SHAPE(2, channels, 6, ONE_OF(&net, 2, 10)));
        x = ONE_OF(&net, 0, 1, 1) ? net_conv(&net, x, channels, channels, 1, 1, 1) : x;
        float factors[] = {1, 1, (float)ONE_OF(&net, 1, 2, 3, 8) / 2,
                           (float)ONE_OF(&net, 1, 4) / 2};
        int64_t sizes[] = {2, channels, net_between(&net, 1, 20), ONE_OF(&net, 1, 7, 15)};
        bool by_sizes = ONE_OF(&net, 0, 1);
        const char *scales = test_net_constant(&net, test_tensor(GE_FLOAT32, SHAPE(4), factors));
        const char *y = test_net_node(
            &net, "Resize",
            by_sizes ? NAMES(x, "", "", net_ints(&net, 4, sizes)) : NAMES(x, "", scales),
            test_format("mode: %s, coordinate_transformation_mode: %s, nearest_mode: %s",
                        seed % 8 < 5 ? "nearest" : "linear", mappings[seed % 5],
                        roundings[seed / 10]));
        ASSERT_RAN(net_check(&net, y), "Resize (reference)", 0);
    }
}

Test(layers, any_transpose_of_any_type_matches_the_reference) {
    for (uint64_t seed = 0; seed < 40; seed++, test_release()) {
        test_net net = {.seed = seed};
        int32_t rank = (int32_t)net_between(&net, 2, 5);
        int64_t shape[5], order[5] = {0, 1, 2, 3, 4};
        for (int32_t i = 0; i < rank; i++) {
            shape[i] = i < 2 ? ONE_OF(&net, 1, 3, 17, 70) : ONE_OF(&net, 1, 2, 7);
            int64_t other = net_between(&net, 0, i);
            order[i] = order[other];
            order[other] = i;
        }
        ge_type type = (ge_type)ONE_OF(&net, GE_FLOAT32, GE_INT32, GE_INT8, GE_INT16, GE_INT64);
        const char *x = test_net_node(&net, "Cast", NAMES(test_net_input(&net, 25, rank, shape)),
                                      test_format("to: %s", ge_type_name(type)));
        net_check(&net, test_net_node(&net, "Transpose", NAMES(x), list_of("perm", rank, order)));
    }
}
