/* Choosing a model's outputs leaves out all that only the others need. */
#include "inside.h"

static const char two_branches[] =
    "gengine: 1\ninputs: {x: {type: float32, shape: [2]}, c: {type: bool, shape: []}}\nnodes:\n"
    "- {op: Neg, in: x, out: minus}\n- {op: RandomNormalLike, in: minus, out: noise}\n"
    "- {op: If, in: c, out: [kept, dropped],\n"
    "   then: {nodes: [{op: Abs, in: x, out: a}, {op: Exp, in: minus, out: b}], outputs: [a, b]},\n"
    "   else: {nodes: [{op: Relu, in: x, out: a}, {op: Sin, in: x, out: b}], outputs: [a, b]}}\n"
    "outputs: [dropped, noise, {name: y, value: kept}]\n";

static void note_op(void *ops, const ge_event *event) {
    ge_error_append(ops, "%s;", event->kind == GE_EVENT_NODE ? event->op : "");
}

static ge_status load(const char *const *outputs, uint32_t flags, ge_model **model,
                      ge_error *error) {
    ge_model_options options = {.flags = flags, .outputs = outputs};
    return try_load(plain_engine(1, NULL), two_branches, options, model, error);
}

Test(outputs, that_are_not_chosen_are_not_computed) {
    const uint32_t modes[] = {0, GE_MODEL_NO_OPTIMIZE, GE_MODEL_REFERENCE};
    for (size_t i = 0; i < GE_COUNT_OF(modes); i++) {
        ge_model *model = NULL;
        ge_error error, ops = {0};
        ASSERT_OK(load((const char *[]){"y", NULL}, modes[i], &model, &error));
        cr_assert_eq(ge_model_output_count(model), 1);
        ge_session *session = test_session(model);
        ge_session_observe(session, note_op, &ops);
        ge_tensor inputs[] = {test_tensor(GE_FLOAT32, SHAPE(2), (float[]){-3, 4}),
                              test_tensor(GE_BOOL, SCALAR, &(bool){true})};
        cr_assert_eq(test_element(test_run(session, inputs, 2), 0), 3);
        cr_assert_str_eq(ops.message, "Abs;");
    }
}

Test(outputs, may_be_any_values_in_any_order) {
    ge_model *model = NULL;
    ge_error error;
    ASSERT_OK(load((const char *[]){"y", "minus", "dropped", NULL}, 0, &model, &error));
    cr_assert(ge_model_find_output(model, "y") == 0 && ge_model_find_output(model, "minus") == 1 &&
              ge_model_find_output(model, "dropped") == 2 && ge_model_output_count(model) == 3);
    cr_assert_eq(load((const char *[]){"minos", NULL}, 0, &model, &error), GE_INVALID);
    ASSERT_CONTAINS(error.message, "no tensor 'minos'; did you mean 'minus'?");
}
