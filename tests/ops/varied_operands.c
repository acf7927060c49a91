/* Each neural-network op with each of its sizes, attributes and operand values changed in turn.
 * That must give the same result on the tuned and the reference path, or an error on both. */
#include "graphs.h"

#include <ctype.h>

/* An input of Gaussian floats, or of zeros of another type, and constant operands. */
#define IN(name, type, shape) #name ": {type: " #type ", shape: [" shape "]}, "
#define VALUE(name, type, value) #name ": {type: " #type ", value: " value "}, "
#define X(shape) FLOATS(x, shape)
#define A(shape) FLOATS(a, shape)
#define B(shape) FLOATS(b, shape)
#define C(shape) FLOATS(c, shape)
#define BYTE_WEIGHTS VALUE(w, int8, "[[[3], [-4]]]") VALUE(z, uint8, "5") VALUE(s, float32, "4")

/* Each number that follows a space or a bracket is changed. */
static const struct {
    const char *node, *inputs, *constants;
} cases[] = {
    {"Conv, in: [x, a, b], group: 2, pads: [1, 0], strides: [2], dilations: [2]",
     X("1, 2, 5") A("2, 1, 2") B("2"), ""},
    {"ConvTranspose, in: [x, a], group: 1, strides: [2], output_shape: [9], output_padding: [1]",
     X("1, 2, 4") A("2, 1, 2"), ""},
    {"DeformConv, in: [x, a, b, ~, c], offset_group: 1",
     X("1, 1, 2, 2") A("1, 1, 1, 1") B("1, 2, 2, 2") C("1, 1, 2, 2"), ""},
    {"QLinearConv, in: [x, s, z, w, s, u, s, z], pads: [1, 1], strides: [2], dilations: [1]",
     IN(x, uint8, "1, 2, 3"), BYTE_WEIGHTS VALUE(u, int8, "[1]")},
    {"MatMulInteger, in: [x, w, z]", IN(x, uint8, "2, 2"),
     VALUE(w, int8, "[[3], [-4]]") VALUE(z, uint8, "[5]")},
    {"MaxPool, in: x, kernel_shape: [2], pads: [1, 1], dilations: [2], ceil_mode: 1",
     IN(x, int8, "1, 2, 4"), ""},
    {"AveragePool, in: x, kernel_shape: [2], pads: [1, 1], strides: [2]", X("1, 2, 4"), ""},
    {"GlobalLpPool, in: x, p: 2", X("1, 2, 4"), ""},
    {"MaxUnpool, in: [x, i, s], kernel_shape: [2]", X("1, 1, 2"),
     LIST(i, "[[0, 3]]") LIST(s, "1, 1, 4")},
    {"Col2Im, in: [x, i, k], strides: [1], pads: [0, 0]", X("1, 2, 3"), LIST(i, "4") LIST(k, "2")},
    {"Gemm, in: [x, a, b], transA: 1", X("3, 2") A("3, 4") B("4"), ""},
    {"MatMul, in: [x, a]", X("2, 1, 3") A("2, 3, 4"), ""},
    {"GroupedMatMul, in: [x, a, i, b]", X("1, 3") A("2, 3, 4") B("2, 4"), LIST(i, "[1]")},
    {"Einsum, in: [x, a], equation: 'ab,...cb->...ac'", X("2, 3") A("2, 4, 3"), ""},
    {"Det, in: x", X("2, 3, 3"), ""},
    {"BatchNormalization, in: [x, a, a, a, v], training_mode: 1", X("2, 1, 3") A("1"),
     VALUE(v, float32, "[2]")},
    {"GroupNormalization, in: [x, a, b], num_groups: 2", X("1, 4, 3") A("4") B("4"), ""},
    {"LayerNormalization, in: [x, a, b], axis: 1", X("2, 4, 3") A("4, 3") B("3"), ""},
    {"LRN, in: x, size: 3", X("1, 4, 2"), ""},
    {"LogSoftmax, in: x, axis: 1", X("2, 3, 2"), ""},
    {"NegativeLogLikelihoodLoss, in: [x, t, a], ignore_index: 0", X("2, 3") A("3"),
     LIST(t, "2, 1")},
    {"Resize, in: [x, ~, s], mode: cubic, antialias: 1, axes: [2]", X("1, 2, 4"),
     VALUE(s, float32, "[2]")},
    {"Resize, in: [x, r, ~, s], coordinate_transformation_mode: tf_crop_and_resize", X("4"),
     VALUE(r, float32, "[0, 1]") LIST(s, "3")},
    {"GridSample, in: [x, g], mode: cubic, padding_mode: reflection", X("1, 2, 3"),
     VALUE(g, float32, "[[[1]]]")},
    {"AffineGrid, in: [x, s]", X("1, 2, 3"), LIST(s, "1, 1, 2, 3")},
    {"RoiAlign, in: [x, r, i], output_height: 2, sampling_ratio: 0", X("1, 2, 3, 3"),
     VALUE(r, float32, "[[0, 0, 2, 2]]") LIST(i, "0")},
    {"MaxRoiPool, in: [x, r], pooled_shape: [2, 1]", X("1, 2, 3, 3"),
     VALUE(r, float32, "[[0, 0, 0, 2, 2]]")},
    {"NonMaxSuppression, in: [x, a, n]", X("1, 3, 4") A("1, 2, 3"), LIST(n, "2")},
    {"LSTM, in: [x, a, b, ~, n], hidden_size: 1", X("2, 1, 3") A("1, 4, 3") B("1, 4, 1"),
     VALUE(n, int32, "[2]")},
    {"Attention, in: [x, a, a, b, ~, ~, n], q_num_heads: 2, kv_num_heads: 1, left_window_size: 1",
     X("1, 2, 4") A("1, 3, 2") B("2, 3"), LIST(n, "2")},
    {"Attention, in: [x, a, b, ~, c, c]",
     X("1, 2, 2, 2") A("1, 1, 3, 2") B("1, 1, 3, 2") C("1, 1, 2, 2"), ""},
    {"RotaryEmbedding, in: [x, a, a, p], num_heads: 2, rotary_embedding_dim: 2",
     X("1, 1, 8") A("3, 1"), LIST(p, "[2]")},
    {"LinearAttention, in: [x, a, a, ~, b, c], q_num_heads: 2, kv_num_heads: 1, v_num_heads: 0",
     X("1, 2, 4") A("1, 2, 2") B("1, 2, 2") C("1, 2, 1"), ""},
    {"CausalConvWithState, in: [x, a, b], dilation: 2", X("1, 2, 3") A("2, 1, 2") B("2"), ""},
    {"DFT, in: [x, n, k], inverse: 1, onesided: 1", X("2, 3, 2"), NUMBER(n, 4) NUMBER(k, 1)},
    {"STFT, in: [x, n, a]", X("1, 6, 1") A("4"), NUMBER(n, 2)},
    {"HannWindow, in: n, periodic: 0", "", NUMBER(n, 4)},
    {"MelWeightMatrix, in: [n, k, r, f, g]", "",
     NUMBER(n, 2) NUMBER(k, 8) NUMBER(r, 90) VALUE(f, float32, "5") VALUE(g, float32, "40")},
    {"QuantizeLinear, in: [x, s], axis: 1, block_size: 2", X("1, 3"),
     VALUE(s, float32, "[[1, 2]]")},
    {"DequantizeLinear, in: [x, s], axis: 0", IN(x, int8, "2, 3"), VALUE(s, float32, "[1, 2]")},
};

/* NULL if the graph does not load or run. */
static const ge_tensor *result_of(ge_engine *engine, const char *text, uint32_t flags) {
    ge_model_options options = {sizeof options, .flags = flags};
    ge_model *model = NULL;
    ge_error error;
    if (ge_model_load_memory(engine, text, strlen(text), &options, &model, &error) != GE_OK) {
        return NULL;
    }
    test_defer((void (*)(void *))ge_model_destroy, model);
    ge_session *session = test_session(model);
    for (size_t i = 0; i < ge_model_input_count(model); i++) {
        ge_tensor x = ge_model_input(model, i)->tensor;
        for (int32_t axis = 0; axis < x.rank; axis++) {
            x.shape[axis] = x.shape[axis] < 0 ? 2 : x.shape[axis];
        }
        x = x.type == GE_FLOAT32 ? test_gaussian(i, 1, x.rank, x.shape)
                                 : test_tensor(x.type, x.rank, x.shape, NULL);
        ASSERT_OK(ge_session_set_input(session, i, &x, &error));
    }
    return ge_session_run(session, &error) == GE_OK ? ge_session_output(session, 0) : NULL;
}

static bool runs_alike(ge_engine *engine, const char *text) {
    const ge_tensor *got = result_of(engine, text, 0),
                    *want = result_of(engine, text, GE_MODEL_REFERENCE);
    const char *difference = got && want ? test_difference(got, want, 1e-4) : NULL;
    cr_expect(!got == !want && !difference, "%s%s", text,
              difference ? difference : "only one path runs");
    return got;
}

Test(varied_operands, give_one_result_or_an_error) {
    static const char *const changes[] = {"0", "1", "7", "-1", "1, 2", "", "9223372036854775807"};
    for (size_t i = 0; i < GE_COUNT_OF(cases); i++) {
        ge_engine *engine = test_engine(1, NULL);
        const char *node = test_format("{op: %s, out: y}", cases[i].node);
        const char *text =
            test_format("opset: 29\n%s", graph_text(cases[i].inputs, cases[i].constants, node));
        cr_expect(runs_alike(engine, text), "%s does not run", text);
        for (const char *at = strstr(text, "inputs"); *at; at++) {
            for (size_t k = 0; isdigit(*at) && strchr(" [", at[-1]) && k < GE_COUNT_OF(changes);
                 k++) {
                const char *rest = at + strspn(at, "0123456789");
                rest += !*changes[k] && *rest == ',';
                runs_alike(engine,
                           test_format("%.*s%s%s", (int)(at - text), text, changes[k], rest));
            }
        }
        test_release();
    }
}
