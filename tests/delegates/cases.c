/* Graphs that both delegates must run. */
#include "delegates.h"

static int pick(uint64_t *state, int least, int most) {
    return least + (int)(test_random(state) % (most - least + 1));
}

static void check_random_window(uint64_t seed, const char *delegate) {
    uint64_t *state = &(uint64_t){seed};
    test_net net = {.seed = seed};
    int channels = pick(state, 1, 40);
    int height = pick(state, 1, 4);
    int width = pick(state, 1, 4);
    int64_t shape[] = {pick(state, 1, 2), channels, pick(state, 4, 70), pick(state, 4, 40)};
    const char *x = test_net_input(&net, 1, 4, shape);
    int numbers[6];
    for (int i = 0; i < 6; i++) {
        numbers[i] = i < 2 ? pick(state, 1, 3) : pick(state, 0, (i % 2 ? width : height) - 1);
    }
    const char *window =
        test_format("kernel_shape: [%d, %d], strides: [%d, %d], pads: [%d, %d, %d, %d]", height,
                    width, numbers[0], numbers[1], numbers[2], numbers[3], numbers[4], numbers[5]);
    static const char *const pools[][2] = {{"MaxPool", "ceil_mode: 0"},
                                           {"MaxPool", "ceil_mode: 1"},
                                           {"AveragePool", "ceil_mode: 1"},
                                           {"AveragePool", "count_include_pad: 1"}};
    uint64_t kind = seed % 6;
    if (kind < 4) {
        x = test_net_node(&net, pools[kind][0], NAMES(x),
                          test_format("%s, %s", window, pools[kind][1]));
    } else {
        int groups = kind == 4 ? 1 : channels;
        int filters = groups * pick(state, 1, kind == 4 ? 20 : 2);
        const char *w = test_net_weights(&net, 1, SHAPE(filters, channels / groups, height, width));
        x = test_net_node(&net, "Conv", NAMES(x, w), test_format("%s, group: %d", window, groups));
    }
    test_net_output(&net, seed % 4 ? x : test_net_node(&net, "Relu", NAMES(x), NULL));
    assert_delegated(&net, delegate, 1e-5);
}

void check_random_windows(const char *delegate) {
    for (uint64_t seed = 1; seed <= 60; seed++) {
        check_random_window(seed, delegate);
    }
}

static const char *add_number(test_net *net, float value) {
    return test_net_constant(net, test_tensor(GE_FLOAT32, SCALAR, &value));
}

void add_residual_block(test_net *net, int64_t batch, int64_t size) {
    const char *x = test_net_input(net, 1, SHAPE(batch, 8, size, size + 1));
    const char *w = test_net_weights(net, 0.5, SHAPE(8, 8, 3, 3));
    const char *y = test_net_node(net, "Conv", NAMES(x, w), "pads: [1, 1, 1, 1]");
    y = test_net_node(net, "Clip", NAMES(y, add_number(net, 0), add_number(net, 6)), NULL);
    test_net_output(net, y);
    y = test_net_node(net, "Conv", NAMES(y, w, test_net_weights(net, 1, SHAPE(8))),
                      "auto_pad: SAME_LOWER");
    y = test_net_node(net, "Relu", NAMES(test_net_node(net, "Add", NAMES(x, y), NULL)), NULL);
    test_net_output(net, test_net_node(net, "GlobalAveragePool", NAMES(y), NULL));
}

/* A QuantizeLinear and its DequantizeLinear. `zero` is the zero point as a uint8 has it. */
static const char *round_trip(test_net *net, const char *x, ge_type type, float scale,
                              uint8_t zero) {
    uint8_t stored = type == GE_INT8 ? zero ^ 0x80 : zero;
    const char *step = add_number(net, scale);
    const char *point = test_net_constant(net, test_tensor(type, SCALAR, &stored));
    const char *integers = test_net_node(net, "QuantizeLinear", NAMES(x, step, point), NULL);
    return test_net_node(net, "DequantizeLinear", NAMES(integers, step, point), NULL);
}

static const char *quantized_weights(test_net *net, ge_type type, bool per_channel, int64_t depth) {
    ge_tensor stored = test_tensor(type, SHAPE(6, depth, 3, 3), NULL);
    for (int64_t i = 0; i < ge_tensor_count(&stored); i++) {
        ((uint8_t *)stored.data)[i] = (uint8_t)(i * 89 % 251);
    }
    float scales[] = {0.002F, 0.001F, 0.003F, 0.002F, 0.0005F, 0.001F};
    uint8_t zeros[6] = {type == GE_UINT8 ? 120 : 0};
    int64_t count = 6;
    return test_net_node(
        net, "DequantizeLinear",
        NAMES(test_net_constant(net, stored),
              test_net_constant(net, test_tensor(GE_FLOAT32, per_channel, &count, scales)),
              test_net_constant(net, test_tensor(type, per_channel, &count, zeros))),
        "axis: 0");
}

void check_quantized_ops(const char *delegate, ge_type activations, ge_type weights,
                         bool per_channel) {
    static const struct {
        const char *op, *attributes;
        int64_t depth; /* of its weights */
    } ops[] = {{"Conv", "pads: [0, 1, 2, 0]", 6},
               {"Conv", "group: 6", 1},
               {"Add", NULL, 0},
               {"MaxPool", "kernel_shape: [2, 3]", 0},
               {"AveragePool", "kernel_shape: [3, 2]", 0},
               {"GlobalAveragePool", NULL, 0},
               {"Relu", NULL, 0},
               {"Softmax", "axis: 1", 0}};
    for (size_t i = 0; i < sizeof ops / sizeof ops[0]; i++) {
        test_net net = {.seed = i};
        const char *x =
            round_trip(&net, test_net_input(&net, 1, SHAPE(2, 6, 9, 7)), activations, 0.03F, 100);
        const char *second = NULL;
        const char *bias = ops[i].depth ? test_net_weights(&net, 0.5, SHAPE(6)) : NULL;
        if (bias) {
            second = quantized_weights(&net, weights, per_channel, ops[i].depth);
        } else if (strcmp(ops[i].op, "Add") == 0) {
            second =
                round_trip(&net, test_net_input(&net, 1, SHAPE(6, 1, 7)), activations, 0.02F, 131);
        }
        const char *y = test_net_node(&net, ops[i].op, NAMES(x, second, bias), ops[i].attributes);
        bool is_softmax = strcmp(ops[i].op, "Softmax") == 0;
        float step = is_softmax ? 1.0F / 256 : 0.03F;
        test_net_output(&net, round_trip(&net, y, activations, step, is_softmax ? 0 : 100));
        ge_engine *engine = test_engine(1, NULL);
        const ge_tensor *got =
            ge_session_output(run_delegated(&net, engine, delegate, GE_MODEL_STRICT_DELEGATE), 0);
        const ge_tensor *want =
            ge_session_output(run_delegated(&net, engine, NULL, GE_MODEL_REFERENCE), 0);
        for (int64_t k = 0; k < ge_tensor_count(want); k++) {
            cr_assert_float_eq(test_element(got, k), test_element(want, k), 1.01 * step, "%s",
                               ops[i].op);
        }
        test_release();
    }
}
