/* Graphs that both delegates must run. */
#include "delegates.h"

#include <float.h>
#include <math.h>
#include <sys/mman.h>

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

const char *add_number(test_net *net, float value) {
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

const char *round_trip(test_net *net, const char *x, ge_type type, float scale, uint8_t zero) {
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

void assert_within_a_step(test_net *net, const char *y, ge_type type, float step, uint8_t zero,
                          const char *delegate) {
    test_net_output(net, round_trip(net, y, type, step, zero));
    ge_engine *engine = test_engine(1, NULL);
    ge_session *got = run_delegated(net, engine, delegate, GE_MODEL_STRICT_DELEGATE);
    ge_session *want = run_delegated(net, engine, NULL, GE_MODEL_REFERENCE);
    for (int64_t i = 0; i < ge_tensor_count(ge_session_output(want, 0)); i++) {
        double a = test_element(ge_session_output(got, 0), i);
        double b = test_element(ge_session_output(want, 0), i);
        if (!(fabs(a - b) <= 1.01 * step)) {
            cr_log_error("element %lld is off by %g steps", (long long)i, (a - b) / step);
            test_net_assert_close(net, got, want, 0); /* fails, and shows the net */
        }
    }
    test_release();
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
        assert_within_a_step(&net, y, activations, step, is_softmax ? 0 : 100, delegate);
    }
}

/* Every product is the largest that two bytes have, and 40,000 of them do not fit 32 bits. */
void check_long_byte_sum(const char *delegate) {
    test_net net = {0};
    const char *x = test_net_input(&net, 1, SHAPE(1, 40000, 1, 1));
    ge_tensor w = test_tensor(GE_UINT8, SHAPE(1, 40000, 1, 1), NULL);
    memset(w.data, 255, 40000);
    for (int i = 0; i < 40000; i++) {
        ((float *)net.inputs[0].data)[i] = 255;
    }
    const char *weights = test_net_node(
        &net, "DequantizeLinear", NAMES(test_net_constant(&net, w), add_number(&net, 1)), NULL);
    x = test_net_node(&net, "Conv", NAMES(round_trip(&net, x, GE_UINT8, 1, 0), weights), NULL);
    assert_within_a_step(&net, x, GE_UINT8, 2e7F, 0, delegate);
}

/* ---- Each op on its own ---- */

typedef enum operand { NO_OPERAND, INPUT, CONSTANT, FILTERS, DEPTHWISE, MATRIX, BOUNDS } operand;

static const struct single_op {
    const char *op, *attributes;
    operand second;
    bool is_for_nnapi;
} single_ops[] = {
    {"Conv", "pads: [1, 0, 1, 2]", FILTERS, true},
    {"Conv", "auto_pad: SAME_UPPER", DEPTHWISE, true},
    {"MatMul", NULL, MATRIX, false},
    {"MaxPool", "kernel_shape: [1, 1], strides: [2, 2]", NO_OPERAND, true},
    {"MaxPool", "kernel_shape: [2, 2], ceil_mode: 1, strides: [2, 2]", NO_OPERAND, true},
    {"MaxPool", "kernel_shape: [5, 5]", NO_OPERAND, true},
    {"GlobalMaxPool", NULL, NO_OPERAND, true},
    {"AveragePool", "kernel_shape: [2, 2]", NO_OPERAND, true},
    {"AveragePool", "kernel_shape: [5, 5], pads: [1, 1, 1, 1]", NO_OPERAND, true},
    {"AveragePool", "kernel_shape: [3, 3], pads: [1, 1, 1, 1], count_include_pad: 1", NO_OPERAND,
     true},
    {"GlobalAveragePool", NULL, NO_OPERAND, true},
    {"Add", NULL, INPUT, true},
    {"Add", NULL, CONSTANT, true},
    {"Sub", NULL, INPUT, false},
    {"Mul", NULL, INPUT, false},
    {"Mul", NULL, CONSTANT, false},
    {"Div", NULL, INPUT, false},
    {"Div", NULL, CONSTANT, false},
    {"Relu", NULL, NO_OPERAND, true},
    {"Clip", NULL, BOUNDS, true},
    {"Sigmoid", NULL, NO_OPERAND, false},
    {"HardSigmoid", NULL, NO_OPERAND, false},
    {"HardSwish", NULL, NO_OPERAND, false},
    {"LeakyRelu", "alpha: 0", NO_OPERAND, false},
    {"LeakyRelu", "alpha: 3", NO_OPERAND, false},
    {"Elu", NULL, NO_OPERAND, false},
    {"Softmax", NULL, NO_OPERAND, true},
    {"Softmax", "axis: 1", NO_OPERAND, true}};

#define SINGLE_OPS_END (single_ops + sizeof single_ops / sizeof single_ops[0])

static bool takes(const char *delegate, const struct single_op *op) {
    return op->is_for_nnapi || strcmp(delegate, "xnnpack") == 0;
}

/* `x` has the shape [1, channels, 6, 7]. A `step` above 0 quantises a second input. */
static const char *add_single_op(test_net *net, const struct single_op *op, const char *x,
                                 int64_t channels, float step) {
    const char *second = NULL;
    const char *third = NULL;
    const char *attributes = op->attributes;
    if (op->second == INPUT) {
        second = test_net_input(net, step > 0 ? 50.0 * step : 1, SHAPE(1, channels, 6, 7));
        second = step > 0 ? round_trip(net, second, GE_UINT8, step, 77) : second;
    } else if (op->second == CONSTANT) {
        second = test_net_weights(net, 1, SHAPE(7));
    } else if (op->second == MATRIX) {
        second = test_net_weights(net, 1, SHAPE(7, 5));
    } else if (op->second == BOUNDS) {
        second = add_number(net, 0);
        third = add_number(net, 6);
    } else if (op->second != NO_OPERAND) {
        bool is_depthwise = op->second == DEPTHWISE;
        second = test_net_weights(net, 1, SHAPE(channels, is_depthwise ? 1 : channels, 3, 3));
        third = test_net_weights(net, 1, SHAPE(channels));
        attributes = test_format("%s, group: %d", attributes, is_depthwise ? (int)channels : 1);
    }
    return test_net_node(net, op->op, NAMES(x, second, third), attributes);
}

/* ---- Extreme values ---- */

/* Each element has its own tolerance, so that a huge one hides nothing. */
static void assert_as_on_cpu(const test_net *net, ge_engine *engine, const char *delegate) {
    ge_session *got = run_delegated(net, engine, delegate, GE_MODEL_STRICT_DELEGATE);
    ge_session *want = run_delegated(net, engine, NULL, 0);
    for (int64_t i = 0; i < ge_tensor_count(ge_session_output(want, 0)); i++) {
        double a = test_element(ge_session_output(got, 0), i);
        double b = test_element(ge_session_output(want, 0), i);
        if (isfinite(b) ? !(fabs(a - b) <= 1e-4 * (1 + fabs(b))) : isnan(b) ? !isnan(a) : a != b) {
            cr_log_error("element %lld is %g, and %g on the CPU", (long long)i, a, b);
            test_net_assert_close(net, got, want, 0); /* fails, and shows the net */
        }
    }
}

/* Puts `a` into the first input, and `b` into the place where it meets the next operand. */
static void check_extreme_pair(const struct single_op *op, float a, float b, bool has_relu,
                               ge_engine *engine, const char *delegate) {
    test_net net = {0};
    const char *y = add_single_op(&net, op, test_net_input(&net, 1, SHAPE(1, 3, 6, 7)), 3, 0);
    ((float *)net.inputs[0].data)[10] = a;
    if (op->second == NO_OPERAND || op->second == BOUNDS) {
        ((float *)net.inputs[0].data)[11] = b;
    } else if (op->second == INPUT) {
        ((float *)net.inputs[1].data)[10] = b;
    } else {
        ((float *)net.items[0].constant.data)[3] = b;
    }
    test_net_output(&net, has_relu ? test_net_node(&net, "Relu", NAMES(y), NULL) : y);
    assert_as_on_cpu(&net, engine, delegate);
}

/* Ordinary values grow, through layers that do not overflow, until a Relu hides inf - inf. */
static void check_late_overflow(int layers, ge_engine *engine, const char *delegate) {
    test_net net = {0};
    const char *x = test_net_input(&net, 1, SHAPE(1, 4, 3, 3));
    for (int i = 0; i < layers; i++) {
        x = test_net_node(&net, "Conv", NAMES(x, test_net_weights(&net, 1e5, SHAPE(4, 4, 1, 1))),
                          NULL);
        x = i % 3 == 2 ? test_net_node(&net, "Relu", NAMES(x), NULL) : x;
    }
    test_net_output(&net, test_net_node(&net, "Clip",
                                        NAMES(x, add_number(&net, -1), add_number(&net, 1)), NULL));
    assert_as_on_cpu(&net, engine, delegate);
}

void check_extreme_values(const char *delegate) {
    static const float pairs[][2] = {{NAN, 1},
                                     {1, NAN},
                                     {INFINITY, 1},
                                     {-INFINITY, 1},
                                     {1, INFINITY},
                                     {1, 0},
                                     {0, 0},
                                     {INFINITY, 0},
                                     {0, -INFINITY},
                                     {INFINITY, INFINITY},
                                     {INFINITY, -INFINITY},
                                     {-INFINITY, -INFINITY},
                                     {FLT_MAX, FLT_MAX},
                                     {-FLT_MAX, 2},
                                     {FLT_MAX, -FLT_MAX},
                                     {1e30F, 1e30F},
                                     {-1e30F, 1},
                                     {1e9F, 1},
                                     {-1e9F, 1},
                                     {1e-40F, 1e-40F}};
    for (const struct single_op *op = single_ops; op < SINGLE_OPS_END; op++) {
        ge_engine *engine = test_engine(1, NULL);
        for (size_t i = 0; takes(delegate, op) && i < 2 * sizeof pairs / sizeof pairs[0]; i++) {
            check_extreme_pair(op, pairs[i / 2][0], pairs[i / 2][1], i % 2, engine, delegate);
        }
        test_release();
    }
    for (int layers = 6; layers <= 12; layers++) {
        check_late_overflow(layers, test_engine(1, NULL), delegate);
        test_release();
    }
}

/* ---- Guard pages ---- */

/* Room for `bytes` that ends where a page ends, or else starts where one starts. The pages before
 * and after cannot be touched. */
static void *guarded(size_t index, size_t bytes, bool at_end) {
    static char *pages;
    size_t span = 16 * (size_t)sysconf(_SC_PAGESIZE);
    pages = pages ? pages : mmap(NULL, 7 * span, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    char *room = pages + (2 * index + 1) * span;
    cr_assert(bytes <= span && mprotect(room, span, PROT_READ | PROT_WRITE) == 0);
    return at_end ? room + span - bytes : room;
}

static size_t byte_count(const ge_tensor *tensor) {
    return (size_t)ge_tensor_count(tensor) * ge_type_size(tensor->type);
}

static void run_guarded(const test_net *net, ge_engine *engine, const char *delegate) {
    ge_session *session = run_delegated(net, engine, delegate, GE_MODEL_STRICT_DELEGATE);
    const ge_tensor *first = ge_session_output(session, 0);
    ge_tensor want = test_tensor(first->type, first->rank, first->shape, first->data);
    for (int at_end = 0; at_end <= 1; at_end++) {
        ge_tensor inputs[2];
        for (size_t i = 0; i < net->input_count; i++) {
            inputs[i] = net->inputs[i];
            inputs[i].data = guarded(i, byte_count(&inputs[i]), at_end);
            memcpy(inputs[i].data, net->inputs[i].data, byte_count(&inputs[i]));
        }
        void *output = guarded(2, byte_count(&want), at_end);
        cr_assert_eq(ge_session_bind_output(session, 0, output, byte_count(&want), NULL), GE_OK);
        cr_assert_eq(test_run(session, inputs, net->input_count)->data, output);
        test_assert_close(ge_session_output(session, 0), &want, 0);
    }
}

/* With channels last at both ends nothing is rearranged, so the library may get the buffers. */
static void check_guarded_op(const struct single_op *op, int64_t channels, bool is_last,
                             ge_type type, ge_engine *engine, const char *delegate) {
    test_net net = {0};
    const char *x = is_last ? test_net_input(&net, 1, SHAPE(1, 6, 7, channels))
                            : test_net_input(&net, 1, SHAPE(1, channels, 6, 7));
    const char *step = add_number(&net, 0.05F);
    const char *zero = test_net_constant(&net, test_tensor(type, SCALAR, NULL));
    net.inputs[0].type = type; /* any bytes will do */
    x = type == GE_FLOAT32 ? x
                           : test_net_node(&net, "DequantizeLinear", NAMES(x, step, zero), NULL);
    x = is_last ? test_net_node(&net, "Transpose", NAMES(x), "perm: [0, 3, 1, 2]") : x;
    x = add_single_op(&net, op, x, channels, type == GE_FLOAT32 ? 0 : 0.05F);
    x = type == GE_FLOAT32 ? x : test_net_node(&net, "QuantizeLinear", NAMES(x, step, zero), NULL);
    test_net_output(&net,
                    is_last ? test_net_node(&net, "Transpose", NAMES(x), "perm: [0, 2, 3, 1]") : x);
    run_guarded(&net, engine, delegate);
}

void check_guarded_buffers(const char *delegate) {
    static const ge_type types[] = {GE_FLOAT32, GE_UINT8, GE_INT8};
    static const int64_t channels[] = {1, 3, 17};
    for (const struct single_op *op = single_ops; op < SINGLE_OPS_END; op++) {
        ge_engine *engine = test_engine(1, NULL);
        for (int i = 0; takes(delegate, op) && i < 18; i++) {
            check_guarded_op(op, channels[i % 3], i / 3 % 2, types[i / 6], engine, delegate);
        }
        test_release();
    }
}

/* ---- Scales ---- */

static float random_scale(uint64_t *state, int spread) {
    return ldexpf((float)pick(state, 100, 199), pick(state, -spread, spread) - 12);
}

static uint8_t random_zero(uint64_t *state) {
    static const uint8_t edges[] = {0, 128, 255};
    return pick(state, 0, 1) ? edges[pick(state, 0, 2)] : (uint8_t)pick(state, 0, 255);
}

static void check_scaled_op(const struct single_op *op, uint64_t seed, const char *delegate) {
    uint64_t *state = &(uint64_t){seed};
    test_net net = {.seed = seed};
    int spread = pick(state, 0, 2) * 7 + 1;
    ge_type type = pick(state, 0, 1) ? GE_INT8 : GE_UINT8;
    float step = random_scale(state, spread);
    uint8_t zero = random_zero(state);
    const char *y = test_net_input(&net, 60.0 * step, SHAPE(1, 6, 6, 7));
    memcpy(net.inputs[0].data, (float[]){NAN, INFINITY, -INFINITY}, 3 * sizeof(float));
    y = round_trip(&net, y, type, step, zero);
    if (op->second == FILTERS || op->second == DEPTHWISE) {
        bool is_depthwise = op->second == DEPTHWISE;
        const char *w = quantized_weights(&net, pick(state, 0, 1) ? GE_INT8 : GE_UINT8,
                                          pick(state, 0, 1), is_depthwise ? 1 : 6);
        y = test_net_node(&net, "Conv", NAMES(y, w),
                          test_format("%s, group: %d", op->attributes, is_depthwise ? 6 : 1));
    } else {
        y = add_single_op(&net, op, y, 6, random_scale(state, spread));
    }
    y = pick(state, 0, 2) ? y : test_net_node(&net, "Relu", NAMES(y), NULL);
    if (strcmp(op->op, "Softmax") == 0) {
        step = 1.0F / 256;
        zero = 0;
    } else if (pick(state, 0, 2)) {
        step *= ldexpf(random_scale(state, spread < 8 ? spread : 8), 5);
        zero = random_zero(state);
    }
    assert_within_a_step(&net, y, type, step, zero, delegate);
}

void check_random_scales(const char *delegate) {
    uint64_t seed = 0;
    for (const struct single_op *op = single_ops; op < SINGLE_OPS_END; op++) {
        for (int i = 0; takes(delegate, op) && i < 8; i++) {
            check_scaled_op(op, ++seed, delegate);
        }
    }
}
