/* What is folded into a Conv or a Gemm and what is not, and that the result stays the same. */
#include "../graphs.h"

#define TENSOR(name, shape, values)                                                                \
#name ": {type: float32, shape: [" shape "], value: [" values "]}, "
/* clang-format off */
#define CONSTANTS                                                                                  \
    TENSOR(w, "2, 2, 1, 2", "1, -2, 3, 0.5, 4, 1, -1, 2") TENSOR(m, "2, 2", "1, 2, -3, 4")         \
    TENSOR(b, "2", "0.5, 3") TENSOR(channels, "2, 1, 1", "2, -0.25") TENSOR(zero, "1", "0")        \
    TENSOR(deep, "1, 1, 1, 1, 1", "2") TENSOR(rows, "4, 2", "1, 2, 3, 4, 5, 6, 7, 8")              \
    LIST(around, "0, 0, 1, 0, 0, 0, 2, 1") LIST(batch, "1, 0, 0, 0, 0, 0, 0, 0")                   \
    LIST(crop, "0, 0, -1, 0, 0, 0, 0, 0") "one: {type: float32, value: 1}"
/* clang-format on */

#define CONV "{op: Conv, in: [x, w, b], pads: [0, 1, 0, 0], out: c},"
#define GEMM(more) "{op: Flatten, in: x, axis: 3, out: f}, {op: Gemm, out: c, " more "},"
#define NORMALIZE "{op: BatchNormalization, in: [c, b, b, b, b], out: y}"
#define PAD(operands, more)                                                                        \
    "{op: Pad, in: [x, " operands ", out: p}, {op: Conv, in: [p, w], out: y" more "}"

static const struct {
    const char *nodes, *left;
} cases[] = {
    {CONV NORMALIZE, "Conv"},
    {"{op: ConvTranspose, in: [x, w], out: c}," NORMALIZE, "ConvTranspose"},
    {CONV "{op: Mul, in: [channels, c], out: t}, {op: Add, in: [t, channels], out: y}", "Conv"},
    {CONV "{op: Div, in: [c, channels], out: t}, {op: Sub, in: [t, one], out: y}", "Conv"},
    {CONV "{op: Sub, in: [channels, c], out: y}", "Conv Sub"},
    {CONV "{op: Div, in: [c, zero], out: y}", "Conv Div"},
    {CONV "{op: Add, in: [c, b], out: y}", "Conv Add"},
    {CONV "{op: Mul, in: [c, deep], out: y}", "Conv Mul"},
    {CONV "{op: Mul, in: [c, channels], out: t}, {op: Add, in: [t, c], out: y}", "Conv Mul Add"},
    {GEMM("in: [f, m, b]") NORMALIZE, "Flatten Gemm"},
    {GEMM("in: [f, m], transB: 1, alpha: 2") "{op: Mul, in: [c, b], out: y}", "Flatten Gemm"},
    {GEMM("in: [f, m, b], beta: 2") "{op: Add, in: [c, b], out: y}", "Flatten Gemm Add"},
    {GEMM("in: [f, m, rows]") "{op: Mul, in: [c, b], out: y}", "Flatten Gemm Mul"},
    {PAD("around]", ", pads: [1, 0, 0, 1], strides: [2, 1]"), "Conv"},
    {PAD("around, one]", ""), "Pad Conv"},
    {PAD("around], mode: edge", ""), "Pad Conv"},
    {PAD("around]", ", auto_pad: SAME_UPPER, strides: [2, 2]"), "Pad Conv"},
    {PAD("batch]", ""), "Pad Conv"},
    {PAD("crop]", ""), "Pad Conv"},
};

Test(weight_folding, leaves_only_what_the_weights_cannot_hold) {
    ge_engine *engine = ops_engine();
    ge_tensor x = test_gaussian(1, 3, SHAPE(1, 2, 2, 2));
    for (size_t i = 0; i < GE_COUNT_OF(cases); i++) {
        const char *text = graph_text(FLOATS(x, "n, 2, 2, 2"), CONSTANTS, cases[i].nodes);
        assert_rewritten(engine, text, cases[i].left, &x, 1e-6);
    }
}
