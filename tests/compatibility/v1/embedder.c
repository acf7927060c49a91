/* A program as written for the first release. It prints what four models make of [1, -2]. */
#include <gengine/gengine.h>

#include <stdio.h>
#include <stdlib.h>

static ge_error error;

static void must(ge_status status) {
    if (status != GE_OK) {
        fprintf(stderr, "%s\n", error.message);
        exit(1);
    }
}

static void print_op(void *user, const ge_event *event) {
    if (event->kind == GE_EVENT_NODE) {
        fprintf(user, "%s ", event->op);
    }
}

static void run(ge_model *model) {
    ge_tensor x = {(float[]){1, -2}, GE_FLOAT32, 1, {2}};
    float y[2];
    ge_session *session = NULL;
    must(ge_session_create(model, &session, &error));
    must(ge_session_set_input(session, (size_t)ge_model_find_input(model, "x"), &x, &error));
    must(ge_session_bind_output(session, 0, y, sizeof y, &error));
    ge_session_observe(session, print_op, stdout);
    must(ge_session_run(session, &error));
    printf("%s %g %g\n", ge_type_name(ge_model_output(model, 0)->tensor.type), y[0], y[1]);
    ge_session_destroy(session);
    ge_model_destroy(model);
}

static ge_model *build(ge_engine *engine, const char *op, const char *delegate) {
    ge_builder *builder = NULL;
    must(ge_builder_create(engine, 0, &builder, &error));
    ge_builder_add_input(builder, "x", &(ge_tensor){NULL, GE_FLOAT32, 1, {2}});
    ge_builder_add_node(builder, op, (const char *[]){"x", NULL}, (const char *[]){"y", NULL},
                        NULL);
    ge_builder_add_output(builder, "y");
    ge_model_options options = {sizeof options, .delegates = (const char *[]){delegate, NULL}};
    ge_model *model = NULL;
    must(ge_model_build(builder, &options, &model, &error));
    ge_builder_destroy(builder);
    return model;
}

int main(void) {
    ge_engine_options options = {sizeof options, .plugin_dirs = (const char *[]){".", NULL}};
    ge_engine *engine = NULL;
    must(ge_engine_create(&options, &engine, &error));
    ge_model *imported = NULL;
    must(ge_model_load_memory(engine, "triple", 6, NULL, &imported, &error));
    run(imported);
    run(build(engine, "Neg", NULL));
    run(build(engine, "Sign", NULL));
    run(build(engine, "Sign", "kept"));
    ge_engine_destroy(engine);
    return 0;
}
