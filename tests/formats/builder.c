/* Graphs that are built by calls. */
#include "support.h"

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

static void destroy_builder(void *builder) {
    ge_builder_destroy(builder);
}

static void destroy_model(void *model) {
    ge_model_destroy(model);
}

static ge_builder *start(void) {
    ge_builder *builder = NULL;
    ge_error error;
    ASSERT_OK(ge_builder_create(test_engine(1, NULL), 0, &builder, &error));
    test_defer(destroy_builder, builder);
    ge_builder_add_input(builder, "x", &(ge_tensor){NULL, GE_FLOAT32, 1, {GE_UNKNOWN}});
    ge_builder_add_output(builder, "y");
    return builder;
}

static ge_model *build(ge_builder *builder) {
    ge_model *model = NULL;
    ge_error error;
    ASSERT_OK(ge_model_build(builder, NULL, &model, &error));
    test_defer(destroy_model, model);
    return model;
}

static void assert_refused(ge_builder *builder, const char *part) {
    ge_model *model = NULL;
    ge_error error;
    cr_assert_neq(ge_model_build(builder, NULL, &model, &error), GE_OK);
    cr_assert_null(model);
    ASSERT_CONTAINS(error.message, part);
}

Test(builder, makes_subgraphs_constants_defaults_and_attributes) {
    ge_builder *builder = start();
    float top = 5;
    ge_builder_add_constant(builder, "top", &(ge_tensor){.data = &top, .type = GE_FLOAT32});
    top = 0; /* it was copied */
    ge_builder_add_input(builder, "gain", &(ge_tensor){.data = &(float){2}, .type = GE_FLOAT32});
    ge_builder_select(builder, "shape");
    ge_builder_add_input(builder, "v", NULL);
    ge_builder_add_node(builder, "LeakyRelu", NAMES("v"), NAMES("leaky"), "alpha: 0.5, name: a");
    ge_builder_select(builder, NULL);
    ge_builder_add_node(builder, "Mul", NAMES("x", "gain"), NAMES("loud"), NULL);
    ge_builder_add_node(builder, "Call", NAMES("loud"), NAMES("y"), "graph: shape");
    ge_builder_select(builder, "shape");
    ge_builder_add_node(builder, "Clip", NAMES("leaky", "", "top"), NAMES("clipped"), "");
    ge_builder_add_output(builder, "clipped");

    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(3), (float[]){-3, 1, 4});
    ge_tensor want = test_tensor(GE_FLOAT32, SHAPE(3), (float[]){-3, 2, 5});
    test_assert_close(test_run(test_session(build(builder)), &x, 1), &want, 0);
    assert_refused(builder, "built");
}

Test(builder, reports_the_first_mistake) {
    ge_builder *builder = start();
    ge_builder_add_node(builder, "Elu", NAMES("x"), NAMES("y"), "alpha: [");
    ge_builder_add_constant(builder, "later", NULL);
    assert_refused(builder, "the attributes 'alpha: [' of Elu");
}

Test(builder, checks_what_a_graph_file_is_checked_for) {
    ge_builder *builder = start();
    ge_builder_add_node(builder, "Rellu", NAMES("x"), NAMES("y"), NULL);
    assert_refused(builder, "did you mean 'Relu'?");
    assert_refused(start(), "undefined value 'y'");
}

Test(builder, refuses_bad_arguments) {
    ge_tensor one = test_tensor(GE_FLOAT32, SCALAR, NULL);
    ge_builder *builder = start();
    ge_builder_add_constant(builder, "y", &one);
    ge_builder_add_constant(builder, "y", &one);
    assert_refused(builder, "'y' is repeated");

    ge_builder_add_constant(builder = start(), "y", &(ge_tensor){.type = GE_FLOAT32});
    assert_refused(builder, "'y' has no data");
    ge_builder_add_input(builder = start(), "y", &(ge_tensor){.type = GE_FLOAT32, .rank = 11});
    assert_refused(builder, "rank 11");
    ge_builder_add_node(builder = start(), NULL, NULL, NULL, NULL);
    assert_refused(builder, "is NULL");
    ge_builder_add_node(builder = start(), "Relu", NAMES("x"), NAMES("y"), "out: z");
    assert_refused(builder, "'out' is no attribute of Relu");
}
