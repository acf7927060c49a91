/* Engines and models, as an embedder sees them: options, ports and optional inputs. */
#include "inside.h"

static const char two_steps[] =
    "gengine: 1\ninputs: {x: {type: float32, shape: [batch]}}\n"
    "nodes: [{op: Abs, in: x, out: a}, {op: Neg, in: a, out: y}]\noutputs: [y]\n";

Test(model, ports_tell_names_types_and_the_dimensions_that_vary) {
    const ge_model *model = test_model(plain_engine(1, NULL), two_steps, 0);
    cr_assert_eq(ge_model_find_input(model, "x"), 0);
    cr_assert_eq(ge_model_find_output(model, "x"), -1);
    cr_assert_null(ge_model_input(model, 1));
    const ge_port *y = ge_model_output(model, 0);
    cr_assert_str_eq(y->name, "y");
    cr_assert_eq(y->tensor.type, GE_FLOAT32);
    cr_assert_eq(y->tensor.shape[0], GE_UNKNOWN);
    cr_assert_str_eq(y->dimension_names[0], "batch");
}

Test(model, options_fix_shapes_and_add_outputs) {
    ge_model_options options = {.shapes = (const char *[]){"x=7", NULL},
                                .extra_outputs = (const char *[]){"x", "*", NULL}};
    ge_model *model = NULL;
    ge_error error;
    ASSERT_OK(try_load(plain_engine(1, NULL), two_steps, options, &model, &error));
    cr_assert_eq(ge_model_output_count(model), 3);
    cr_assert_eq(ge_model_find_output(model, "a"), 2);
    cr_assert_eq(ge_model_output(model, 0)->tensor.shape[0], 7);
}

Test(model, a_wrong_option_is_named) {
    const struct {
        ge_model_options options;
        const char *message;
    } cases[] = {
        {{.shapes = (const char *[]){"x=7x", NULL}}, "is not like INPUT=1x3x224x224"},
        {{.shapes = (const char *[]){"X=7", NULL}}, "did you mean 'x'?"},
        {{.shapes = (const char *[]){"x=7x2", NULL}}, "cannot be fixed as float32[7, 2]"},
        {{.shapes = (const char *[]){"x=99999999999999", NULL}}, "limit"},
        {{.extra_outputs = (const char *[]){"b", NULL}}, "has no tensor 'b'"},
        {{.settings = (const char *[]){"fast", NULL}}, "is not KEY=VALUE"},
        {{.delegates = (const char *[]){"npu", NULL}}, "no loaded plugin has the delegate 'npu'"},
        {{.flags = GE_MODEL_STRICT_DELEGATE}, "needs a delegate"}};
    ge_engine *engine = plain_engine(1, NULL);
    for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
        ge_model *model = NULL;
        ge_error error;
        cr_assert_neq(try_load(engine, two_steps, cases[i].options, &model, &error), GE_OK);
        ASSERT_CONTAINS(error.message, cases[i].message);
    }
}

Test(model, a_large_default_is_folded_until_a_run_sets_it) {
    const char *ones = "1";
    for (int i = 1; i < 300; i++) {
        ones = test_format("%s, 1", ones);
    }
    const char *yaml = test_format(
        "gengine: 1\ninputs: {x: {type: float32, shape: [2]},\n"
        "                     w: {type: float32, shape: [n], default: [%s]}}\n"
        "nodes: [{op: ReduceSum, in: w, out: s}, {op: Add, in: [x, s], out: y}]\noutputs: [y]\n",
        ones);
    ge_model *model = test_model(plain_engine(1, NULL), yaml, 0);
    ASSERT_OPS(model, "Add");
    assert_maps(model, 1, 2, 301, 302);
    ge_tensor inputs[] = {test_tensor(GE_FLOAT32, SHAPE(2), (float[]){1, 2}),
                          test_tensor(GE_FLOAT32, SHAPE(1), (float[]){5})};
    cr_assert_eq(test_element(test_run(test_session(model), inputs, 2), 1), 7);
    assert_maps(model, 1, 2, 301, 302);
}

Test(engine, options_may_be_older_but_must_not_ask_for_the_unknown) {
    struct {
        ge_engine_options known;
        int64_t later;
    } options = {{.size = offsetof(ge_engine_options, bind), .threads = 3, .bind = "ignored"}, 0};
    ge_engine *engine = NULL;
    ge_error error;
    ASSERT_OK(ge_engine_create(&options.known, &engine, &error));
    cr_assert_eq(ge_engine_threads(engine), 3);
    ge_engine_destroy(engine);

    options.known = (ge_engine_options){.size = sizeof options, .skip_bundled = true};
    ASSERT_OK(ge_engine_create(&options.known, &engine, &error));
    ge_engine_destroy(engine);
    options.later = 1;
    cr_assert_eq(ge_engine_create(&options.known, &engine, &error), GE_UNSUPPORTED);
    options.known.size = 0;
    cr_assert_eq(ge_engine_create(&options.known, &engine, &error), GE_INVALID);
    cr_assert_null(engine);
}

Test(engine, missing_arguments_are_errors) {
    ge_model *model = NULL;
    cr_assert_eq(ge_engine_create(NULL, NULL, NULL), GE_INVALID);
    cr_assert_eq(ge_model_load(NULL, "a.yaml", NULL, &model, NULL), GE_INVALID);
    cr_assert_eq(ge_model_load(plain_engine(1, NULL), NULL, NULL, &model, NULL), GE_INVALID);
    cr_assert_eq(ge_model_input_count(NULL), 0);
    ge_model_destroy(NULL);
    ge_engine_destroy(NULL);
}
