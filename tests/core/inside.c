/* Looks into compiled models, for the tests of the core. */
#include "inside.h"

#include <sys/stat.h>
#include <unistd.h>

const uint32_t modes[MODE_COUNT] = {0, GE_MODEL_NO_OPTIMIZE, GE_MODEL_REFERENCE};

const char *ops_of(const ge_model *model, int32_t graph) {
    cr_assert_lt(graph, model->program->graphs.count);
    const ge_graph *compiled = model->program->graphs.items[graph];
    const char *text = "";
    for (int32_t i = 0; i < compiled->nodes.count; i++) {
        text = test_format("%s%s%s", text, i ? " " : "", compiled->nodes.items[i]->schema->op.name);
    }
    return text;
}

static ge_error logged;

static void keep_warning(void *user, ge_log_level level, const char *message) {
    (void)user;
    if (level == GE_LOG_WARNING) {
        ge_error_append(&logged, "%s; ", message);
    }
}

const char *warnings(void) {
    return logged.message;
}

static void destroy_engine(void *engine) {
    ge_engine_destroy(engine);
}

static void destroy_model(void *model) {
    ge_model_destroy(model);
}

ge_engine *plain_engine(int32_t threads, const ge_plugin *plugin) {
    const char *folder = test_temporary_path("plugins");
    if (mkdir(folder, 0700) == 0) {
        cr_assert_eq(symlink(TEST_PLUGIN_DIR "/ops.so", test_format("%s/ops.so", folder)), 0);
    }
    ge_engine_options options = {.size = sizeof options,
                                 .threads = threads,
                                 .skip_bundled = true,
                                 .plugin_dirs = (const char *[]){folder, NULL},
                                 .plugins = (const ge_plugin *[]){plugin, NULL},
                                 .log = keep_warning};
    ge_engine *engine = NULL;
    ge_error error;
    ASSERT_OK(ge_engine_create(&options, &engine, &error));
    test_defer(destroy_engine, engine);
    return engine;
}

ge_status try_load(ge_engine *engine, const char *yaml, ge_model_options options, ge_model **model,
                   ge_error *error) {
    options.size = sizeof options;
    ge_status status = ge_model_load_memory(engine, yaml, strlen(yaml), &options, model, error);
    test_defer(destroy_model, *model);
    return status;
}

void assert_maps(ge_model *model, float x0, float x1, float y0, float y1) {
    ge_tensor x = test_tensor(GE_FLOAT32, SHAPE(2), (float[]){x0, x1});
    ge_tensor y = test_tensor(GE_FLOAT32, SHAPE(2), (float[]){y0, y1});
    test_assert_close(test_run(test_session(model), &x, 1), &y, 1e-6);
}
