/* Small graphs for the tests of ops, and what the compiler makes of them. */
#ifndef GE_TESTS_OPS_GRAPHS_H
#define GE_TESTS_OPS_GRAPHS_H

#include "objects.h"
#include "support.h"

#include <dlfcn.h>
#include <gengine/kit/base.h>

/* Items of the `inputs` and `constants` of a graph file. */
#define FLOATS(name, shape) #name ": {type: float32, shape: [" shape "]}, "
#define LIST(name, items) #name ": {type: int64, value: [" items "]}, "
#define NUMBER(name, value) #name ": {type: int64, value: " #value "}, "

/* The arguments are the insides of flow collections. The output is `y`. */
static inline char *graph_text(const char *inputs, const char *constants, const char *nodes) {
    return test_format("gengine: 1\ninputs: {%s}\nconstants: {%s}\nnodes: [%s]\noutputs: [y]\n",
                       inputs, constants, nodes);
}

static inline const ge_graph *main_graph(const ge_model *model) {
    return model->program->graphs.items[0];
}

/* The ops that are left after compiling, with spaces between them. */
static inline const char *ops_of(const ge_model *model) {
    const ge_graph *graph = main_graph(model);
    const char *text = "";
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        text = test_format("%s%s%s", text, i ? " " : "", graph->nodes.items[i]->schema->op.name);
    }
    return text;
}

/* An engine with only the `ops` plugin, so that no other's rewrites take part. */
static inline ge_engine *ops_engine(void) {
    void *library = dlopen(TEST_PLUGIN_DIR "/ops.so", RTLD_NOW);
    cr_assert(library, "%s", dlerror());
    const ge_plugin *plugins[] = {*(const ge_plugin **)dlsym(library, "ge_plugin_entry"), NULL};
    ge_engine_options options = {sizeof options, .threads = 1, .skip_bundled = true,
                                 .plugins = plugins};
    ge_engine *engine = NULL;
    ge_error error;
    ASSERT_OK(ge_engine_create(&options, &engine, &error));
    test_defer((void (*)(void *))ge_engine_destroy, engine);
    return engine;
}

/* Asserts that the graph compiles to the ops `left`, and still gives the reference's result. */
static inline void assert_rewritten(ge_engine *engine, const char *text, const char *left,
                                    const ge_tensor *x, double tolerance) {
    ge_model *model = test_model(engine, text, 0);
    cr_expect_str_eq(ops_of(model), left, "%s leaves '%s'", text, ops_of(model));
    ge_session *reference = test_session(test_model(engine, text, GE_MODEL_REFERENCE));
    test_assert_close(test_run(test_session(model), x, 1), test_run(reference, x, 1), tolerance);
}

#endif
