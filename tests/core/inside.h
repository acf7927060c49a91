/* Looks into compiled models, for the tests of the core. */
#ifndef GE_TESTS_CORE_INSIDE_H
#define GE_TESTS_CORE_INSIDE_H

#include "objects.h"
#include "support.h"

/* The start of a graph file whose input is two floats. */
#define WITH_X "gengine: 1\ninputs: {x: {type: float32, shape: [2]}}\n"

/* The flags of the three ways to run a model. */
enum { MODE_COUNT = 3 };
extern const uint32_t modes[MODE_COUNT];

/* The ops of a compiled graph in their order, with spaces between them. */
const char *ops_of(const ge_model *model, int32_t graph);
#define ASSERT_OPS(model, ops) cr_assert_str_eq(ops_of(model, 0), ops)

/* An engine with `ops` and the plugin, but not `cpu`, that keeps its warnings. */
ge_engine *plain_engine(int32_t threads, const ge_plugin *plugin);
const char *warnings(void);

/* Loads with options, and returns the status. The model is destroyed with the test. */
ge_status try_load(ge_engine *engine, const char *yaml, ge_model_options options, ge_model **model,
                   ge_error *error);
/* Runs a model of WITH_X, and asserts its first output. */
void assert_maps(ge_model *model, float x0, float x1, float y0, float y1);

#endif
