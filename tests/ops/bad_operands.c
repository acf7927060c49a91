/* Operand values that an op refuses with a message, in every way of running it. */
#include "graphs.h"

#define MOST "9223372036854775807"

/* x is a constant int64 [2, 3], and `a` the input. */
static const struct {
    const char *node, *a, *message;
} cases[] = {
    {"Div, in: [x, a]", "[1, 0, 1]", "integer division by zero"},
    {"Div, in: [one, a]", "[0]", "integer division by zero"},
    {"Mod, in: [x, a]", "[0]", "integer division by zero"},
    {"Add, in: [x, a]", "[1, 2]", "the shapes [2, 3] and [2] do not broadcast"},
    {"Clip, in: [x, a]", "[1, 2]", "min must have one element"},
    {"Gather, in: [x, a]", "[0, 2]", "index 2 is out of range for axis 0 of [2, 3]"},
    {"Gather, in: [x, a], axis: 1", "[-4]", "index -4 is out of range for axis 1"},
    {"GatherElements, in: [one, a]", "[" MOST "]", "out of range"},
    {"GatherND, in: [x, a]", "[1, 3]", "index 3 is out of range for axis 1"},
    {"GatherND, in: [x, a]", "[0, 0, 0]", "do not fit data of the shape [2, 3]"},
    {"ScatterElements, in: [one, a, one]", "[1]", "out of range"},
    {"ScatterND, in: [x, a, one]", "[0]", "the shapes [3] and [1] must be the same"},
    {"Reshape, in: [x, a]", "[4, -1]", "the shape [2, 3] cannot be reshaped to [4, -1]"},
    {"Reshape, in: [x, a]", "[5]", "cannot be reshaped"},
    {"Reshape, in: [x, a]", "[-1, -1]", "cannot be reshaped"},
    {"Reshape, in: [x, a]", "[-2, -3]", "cannot be reshaped"},
    {"Reshape, in: [x, a]", "[2, 3, 0]", "cannot be reshaped"},
    {"Reshape, in: [x, a]", "[" MOST ", " MOST ", 6]", "cannot be reshaped"},
    {"Squeeze, in: [x, a]", "[1]", "its size is not 1"},
    {"Unsqueeze, in: [x, a]", "[1, -3]", "axis 1 is named twice"},
    {"Unsqueeze, in: [x, a]", "[0, 1, 2, 3, 4, 5, 6, 7, 8]", "rank 11"},
    {"Expand, in: [x, a]", "[-2, 3]", "negative dimension -2"},
    {"ConstantOfShape, in: a", "[4294967296, 4294967296]", "more elements than the limit"},
    {"Tile, in: [x, a]", "[" MOST ", 1]", "more elements than the limit"},
    {"Tile, in: [x, a]", "[2]", "repeats has 1 values"},
    {"Slice, in: [x, one, one, one, a]", "[0]", "a step must not be 0"},
    {"Slice, in: [x, one, one, a]", "[2]", "axis 2 is out of range for rank 2"},
    {"Slice, in: [x, one, a]", "[1, 1]", "must have the same length"},
    {"Split, in: [x, a]", "[3]", "the parts add up to 3"},
    {"Split, in: [x, a]", "[-1]", "cannot have the size -1"},
    {"Concat, in: [x, a], axis: 0", "[1]", "may differ only at axis 0"},
    {"Pad, in: [x, a]", "[0, -2, 0, -2]", "crop more than axis 1"},
    {"Pad, in: [x, a]", "[0, " MOST ", 0, " MOST "]", "pads cannot hold"},
    {"Pad, in: [x, a], mode: edge", "[-2, 0, 1, 0]", "no element to repeat"},
    {"Range, in: [one, one, a]", "[0]", "delta must not be 0"},
    {"Range, in: [one, a, one]", "[" MOST "]", "more elements than the limit"},
    {"OneHot, in: [x, one, a]", "[1]", "values must be [off, on]"},
    {"ReduceSum, in: [x, a]", "[-3]", "axis -3 is out of range"},
    {"CumSum, in: [x, a]", "[2]", "axis 2 is out of range"},
    {"ReverseSequence, in: [x, a]", "[1, 2, 3]", "the sequence length 3"},
    {"TopK, in: [x, a], out: [t, u]}, {op: Neg, in: t", "[4]", "cannot take 4 elements"},
};

static ge_status load_and_run(ge_engine *engine, const char *text, const char *input,
                              uint32_t flags, ge_error *error) {
    ge_model_options options = {sizeof options, .flags = flags};
    ge_model *model = NULL;
    ge_session *session = NULL;
    ge_tensor *a = NULL;
    ge_status status = ge_model_load_memory(engine, text, strlen(text), &options, &model, error);
    if (status == GE_OK) {
        cr_assert_eq(ge_session_create(model, &session, error), GE_OK);
        if (input) {
            cr_assert_eq(ge_tensor_parse(engine, input, ge_model_input(model, 0), &a, error),
                         GE_OK);
            cr_assert_eq(ge_session_set_input(session, 0, a, error), GE_OK);
        }
        status = ge_session_run(session, error);
    }
    ge_session_destroy(session);
    ge_tensor_destroy(a);
    ge_model_destroy(model);
    return status;
}

Test(bad_operands, give_the_reason_whether_the_operand_is_fed_or_constant) {
    ge_engine *engine = ops_engine();
    const char *constants = LIST(x, "[1, 2, 3], [4, 5, 6]") LIST(one, "1");
    for (size_t i = 0; i < GE_COUNT_OF(cases); i++) {
        const char *nodes = test_format("{op: %s, out: y}", cases[i].node);
        const char *with_a = test_format("%sa: {type: int64, value: %s}", constants, cases[i].a);
        const char *fed = graph_text("a: {type: int64, shape: [n]}", constants, nodes);
        ge_error errors[3] = {0};
        cr_expect_neq(load_and_run(engine, fed, cases[i].a, 0, &errors[0]), GE_OK);
        cr_expect_neq(load_and_run(engine, fed, cases[i].a, GE_MODEL_REFERENCE, &errors[1]), GE_OK);
        cr_expect_neq(load_and_run(engine, graph_text("", with_a, nodes), NULL, 0, &errors[2]),
                      GE_OK);
        for (size_t k = 0; k < GE_COUNT_OF(errors); k++) {
            cr_expect(strstr(errors[k].message, cases[i].message), "%s with %s says '%s'",
                      cases[i].node, cases[i].a, errors[k].message);
        }
    }
}
