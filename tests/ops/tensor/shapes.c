/* Each op of the shape family: the shape that it infers, and the value that it folds to. */
#include "../graphs.h"

typedef struct shape_case {
    const char *node, *constants;
    const char *inferred;         /* for x of the shape [n, 3] */
    const char *shape, *elements; /* for x = [[1, 2, 3], [4, 5, 6]] */
} shape_case;

static const shape_case cases[] = {
    {"Identity, in: x", "", "n 3", "2 3", "1 2 3 4 5 6"},
    {"Shape, in: x", "", "2", "2", "2 3"},
    {"Shape, in: x, start: -1", "", "1", "1", "3"},
    {"Size, in: x", "", "", "", "6"},
    {"Reshape, in: [x, a]", LIST(a, "3, -1"), "3 n", "3 2", "1 2 3 4 5 6"},
    {"Reshape, in: [x, a]", LIST(a, "0, 1, -1"), "n 1 3", "2 1 3", "1 2 3 4 5 6"},
    {"Reshape, in: [x, a]", LIST(a, "-1"), "?", "6", "1 2 3 4 5 6"},
    {"Flatten, in: x, axis: 0", "", "1 ?", "1 6", "1 2 3 4 5 6"},
    {"Flatten, in: x, axis: -1", "", "n 3", "2 3", "1 2 3 4 5 6"},
    {"Transpose, in: x", "", "3 n", "3 2", "1 4 2 5 3 6"},
    {"Unsqueeze, in: [x, a]", LIST(a, "-1, 0"), "1 n 3 1", "1 2 3 1", "1 2 3 4 5 6"},
    {"Unsqueeze, in: [x, a], out: t}, {op: Squeeze, in: [t, b]", LIST(a, "0, 2") LIST(b, "-2"),
     "1 n 3", "1 2 3", "1 2 3 4 5 6"},
    {"Concat, in: [x, x], axis: 1", "", "n 6", "2 6", "1 2 3 1 2 3 4 5 6 4 5 6"},
    {"Concat, in: [x, x], axis: 0", "", "? 3", "4 3", "1 2 3 4 5 6 1 2 3 4 5 6"},
    {"Split, in: [x, a], axis: 1, out: [s, t]}, {op: Identity, in: t", LIST(a, "1, 2"), "n 2",
     "2 2", "2 3 5 6"},
    {"Slice, in: [x, a, b, a, a]", LIST(a, "-1") LIST(b, "0"), "n 2", "2 2", "3 2 6 5"},
    {"Slice, in: [x, a, b]", LIST(a, "0, 2") LIST(b, "9223372036854775807, 9"), "n 1", "2 1",
     "3 6"},
    {"Gather, in: [x, a], axis: 1", LIST(a, "[2, -3]"), "n 1 2", "2 1 2", "3 1 6 4"},
    {"Gather, in: [x, a]", NUMBER(a, 1), "3", "3", "4 5 6"},
    {"Tile, in: [x, a]", LIST(a, "1, 2"), "n 6", "2 6", "1 2 3 1 2 3 4 5 6 4 5 6"},
    {"Expand, in: [x, a]", LIST(a, "2, 1, 1"), "2 n 3", "2 2 3", "1 2 3 4 5 6 1 2 3 4 5 6"},
    {"Pad, in: [x, a]", LIST(a, "0, 1, 0, -2"), "n 2", "2 2", "0 1 0 4"},
    {"Range, in: [a, b, c]", NUMBER(a, 7) NUMBER(b, 0) NUMBER(c, -3), "3", "3", "7 4 1"},
    {"Shape, in: x, end: 1, out: t}, {op: Range, in: [a, t, b]", NUMBER(a, 0) NUMBER(b, 1), "n",
     "2", "0 1"},
    {"Shape, in: x, out: t}, {op: ConstantOfShape, in: t", "", "n 3", "2 3", "0 0 0 0 0 0"},
    {"Constant, value_ints: [8, 9]", "", "2", "2", "8 9"},
};

static ge_model *compile(ge_engine *engine, const shape_case *item, bool folds) {
    const char *x = "x: {type: float32, value: [[1, 2, 3], [4, 5, 6]]}, ";
    const char *constants = test_format("%s%s", folds ? x : "", item->constants);
    const char *nodes = test_format("{op: %s, out: y}", item->node);
    return test_model(engine, graph_text(folds ? "" : FLOATS(x, "n, 3"), constants, nodes), 0);
}

/* With "n" for the symbol `n`, and "?" for any other. */
static const char *shape_text(const ge_tensor *tensor, int64_t n) {
    const char *text = " ";
    for (int32_t i = 0; i < tensor->rank; i++) {
        int64_t size = tensor->shape[i];
        const char *word = size >= 0 ? test_format("%d", (int)size) : size == n ? "n" : "?";
        text = test_format("%s %s", i ? text : "", word);
    }
    return tensor->rank < 0 ? "unranked" : text + 1;
}

Test(shapes, are_inferred_with_their_symbols) {
    ge_engine *engine = ops_engine();
    for (size_t i = 0; i < GE_COUNT_OF(cases); i++) {
        const ge_graph *graph = main_graph(compile(engine, &cases[i], false));
        const char *got = shape_text(&graph->outputs.items[0].value->tensor,
                                     graph->inputs.items[0].value->tensor.shape[0]);
        cr_expect_str_eq(got, cases[i].inferred, "%s infers [%s]", cases[i].node, got);
    }
}

Test(shapes, fold_to_constants) {
    ge_engine *engine = ops_engine();
    for (size_t i = 0; i < GE_COUNT_OF(cases); i++) {
        ge_model *model = compile(engine, &cases[i], true);
        cr_expect_str_eq(ops_of(model), "", "%s leaves %s", cases[i].node, ops_of(model));
        const ge_tensor *y = test_run(test_session(model), NULL, 0);
        const char *got = "";
        for (int64_t k = 0; k < ge_tensor_count(y); k++) {
            got = test_format("%s%s%g", got, k ? " " : "", test_element(y, k));
        }
        cr_expect_str_eq(shape_text(y, 0), cases[i].shape, "%s has the wrong shape", cases[i].node);
        cr_expect_str_eq(got, cases[i].elements, "%s gives %s", cases[i].node, got);
    }
}

Test(shapes, reshape_keeps_the_width_of_an_empty_batch) {
    const char *text =
        graph_text(FLOATS(x, "n, 3, 4"), LIST(a, "0, -1"), "{op: Reshape, in: [x, a], out: y}");
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(0, 3, 4), NULL);
    const ge_tensor *y = test_run(test_session(test_model(ops_engine(), text, 0)), &x, 1);
    cr_assert_str_eq(shape_text(y, 0), "0 12");
}
