/* What the simplifying rewrites leave of a graph, and that its result stays the same. */
#include "../graphs.h"

/* clang-format off */
#define CONSTANTS                                                                                  \
    NUMBER(zero, 0) NUMBER(one, 1) LIST(first, "0") LIST(second, "1") LIST(last, "-1")             \
    LIST(far, "9223372036854775807") LIST(before, "-99") LIST(pair, "2, 3")                        \
    LIST(zeros, "0, 0, 0, 0, 0, 0") LIST(ones, "1, 1, 1") LIST(shift, "1, 0, 0, -1, 0, 0")         \
    "unit: {type: float32, value: 1}"
/* clang-format on */

/* Gives `b` and `s`, the first two dimensions of r = Relu(x), as lists of one. */
#define DIMENSIONS                                                                                 \
    "{op: Relu, in: x, out: r}, {op: Shape, in: r, out: shape},"                                   \
    "{op: Gather, in: [shape, zero], out: b0}, {op: Unsqueeze, in: [b0, first], out: b},"          \
    "{op: Gather, in: [shape, one], out: s0}, {op: Unsqueeze, in: [s0, first], out: s},"

#define LOG_SOFTMAX(axis_of_maximum, axis_of_sum)                                                  \
    "{op: ReduceMax, in: [x, " axis_of_maximum "], out: m}, {op: Sub, in: [x, m], out: s},"        \
    "{op: Exp, in: s, out: e}, {op: ReduceSum, in: [e, " axis_of_sum "], out: t},"                 \
    "{op: Log, in: t, out: l}, {op: Sub, in: [s, l], out: y}"

/* The input is float32 x[batch, steps, 6]. */
static const struct {
    const char *nodes, *left;
} cases[] = {
    {"{op: Identity, in: x, out: t}, {op: Dropout, in: t, out: y}", ""},
    {"{op: Mul, in: [unit, x], out: t}, {op: Div, in: [t, unit], out: y}", ""},
    {"{op: Div, in: [unit, x], out: y}", "Div"},
    {"{op: Expand, in: [x, ones], out: t}, {op: Tile, in: [t, ones], out: y}", ""},
    {"{op: Concat, in: x, axis: 0, out: t}, {op: Pad, in: [t, zeros], out: y}", ""},
    {"{op: Pad, in: [x, shift], out: y}", "Pad"},
    {"{op: Slice, in: [x, first, far], out: y}", ""},
    {"{op: Slice, in: [x, last, before, last, last], out: y}", "Slice"},
    {"{op: Cast, in: x, to: float64, out: t}, {op: Cast, in: t, to: float32, out: y}", ""},
    {"{op: Cast, in: x, to: int64, out: t}, {op: Cast, in: t, to: float32, out: y}", "Cast Cast"},
    {"{op: Cast, in: x, to: float16, out: t}, {op: Cast, in: t, to: float32, out: y}", "Cast Cast"},
    {"{op: Cast, in: x, to: string, out: t}, {op: Cast, in: t, to: float32, out: y}", "Cast Cast"},
    {"{op: Transpose, in: x, perm: [1, 2, 0], out: t}, {op: Transpose, in: t, perm: [2, 0, 1], "
     "out: y}",
     ""},
    {"{op: Transpose, in: x, perm: [1, 2, 0], out: t}, {op: Transpose, in: t, out: y}",
     "Transpose"},
    {"{op: Unsqueeze, in: [x, second], out: t}, {op: Squeeze, in: [t, second], out: y}", ""},
    {"{op: Unsqueeze, in: [x, last], out: t}, {op: Unsqueeze, in: [t, second], out: y}", "Reshape"},
    {DIMENSIONS
     "{op: Concat, in: [b, s, pair], axis: 0, out: t}, {op: Reshape, in: [r, t], out: y}",
     "Relu Reshape"},
    {DIMENSIONS
     "{op: Concat, in: [b, pair, s], axis: 0, out: t}, {op: Reshape, in: [r, t], out: y}",
     "Relu Reshape"},
    {DIMENSIONS
     "{op: Concat, in: [b, s, last], axis: 0, out: t}, {op: Reshape, in: [r, t], out: y}",
     "Relu"},
    {DIMENSIONS "{op: Concat, in: [s, b], axis: 0, out: y}", "Shape Shape Concat"},
    {DIMENSIONS "{op: Slice, in: [shape, last, far], out: y}", ""},
    {DIMENSIONS "{op: Cast, in: shape, to: int32, out: t}, {op: Gather, in: [t, one], out: y}",
     "Shape Squeeze Cast"},
    {"{op: Transpose, in: x, out: t}, {op: Shape, in: t, out: y}", "Shape Shape Concat"},
};

Test(rewrites, leave_only_the_nodes_that_matter) {
    ge_engine *engine = ops_engine();
    ge_tensor x = test_gaussian(1, 3, SHAPE(4, 5, 6));
    for (size_t i = 0; i < GE_COUNT_OF(cases); i++) {
        const char *text = graph_text(FLOATS(x, "batch, steps, 6"), CONSTANTS, cases[i].nodes);
        assert_rewritten(engine, text, cases[i].left, &x, 0);
    }
}

Test(rewrites, fuse_a_log_softmax_along_one_axis) {
    ge_tensor x = test_gaussian(1, 3, SHAPE(4, 5, 6));
    assert_rewritten(ops_engine(),
                     graph_text(FLOATS(x, "4, 5, 6"), CONSTANTS, LOG_SOFTMAX("second", "second")),
                     "LogSoftmax", &x, 1e-5);
    assert_rewritten(ops_engine(),
                     graph_text(FLOATS(x, "4, 5, 6"), CONSTANTS, LOG_SOFTMAX("second", "last")),
                     "ReduceMax Sub Exp ReduceSum Log Sub", &x, 0);
}

Test(rewrites, keep_a_reshape_that_may_fail) {
    const char *text = graph_text(FLOATS(x, "n") FLOATS(z, "m"), "",
                                  "{op: Shape, in: z, out: t}, {op: Reshape, in: [x, t], out: y}");
    cr_assert_str_eq(ops_of(test_model(ops_engine(), text, 0)), "Shape Reshape");
}

Test(rewrites, compute_float16_in_float32_and_round_once) {
    const char *text = graph_text("x: {type: float16, shape: [1, 2]}", "",
                                  "{op: Transpose, in: x, out: t}, {op: Mul, in: [t, t], out: u},"
                                  "{op: Transpose, in: u, out: v}, {op: Sqrt, in: v, out: y}");
    ge_model *model = test_model(ops_engine(), text, 0);
    cr_assert_str_eq(ops_of(model), "Transpose Cast Mul Transpose Sqrt ops.Narrow");
    /* 2 and 1024, whose square is beyond float16. */
    ge_tensor x = test_tensor(GE_FLOAT16, SHAPE(1, 2), (uint16_t[]){0x4000, 0x6400});
    test_assert_close(test_run(test_session(model), &x, 1), &x, 0);
}
