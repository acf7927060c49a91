/* Helpers that the C tests share. They fail the test on any error that they do not return.
 * Criterion runs each test in a process of its own, which frees what they allocate at its end. */
#ifndef GE_TESTS_SUPPORT_H
#define GE_TESTS_SUPPORT_H

#include <criterion/criterion.h>
#include <gengine/gengine.h>
#include <string.h>

/* test_tensor(GE_FLOAT32, SHAPE(2, 3), (float[]){...}) */
#define SHAPE(...)                                                                                 \
    (int32_t)(sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)), (const int64_t[]) {             \
        __VA_ARGS__                                                                                \
    }
#define SCALAR 0, NULL
#define TEST_PLUGIN_DIR TEST_LIBRARY_DIR "/gengine"

/* These need a ge_error named `error` in scope. */
#define ASSERT_OK(call) cr_assert_eq(call, GE_OK, "%s", error.message)
#define ASSERT_CONTAINS(text, part) cr_assert(strstr(text, part), "'%s' lacks '%s'", text, part)

/* Calls `destroy(object)` when the test ends or at test_release, the last registered first. */
void test_defer(void (*destroy)(void *), void *object);
void test_release(void);

__attribute__((format(printf, 1, 2))) char *test_format(const char *format, ...);
/* A path in the source tree, and one in a temporary folder of this test's own. */
char *test_source_path(const char *relative);
char *test_temporary_path(const char *name);
/* Writes a temporary file and returns its path. */
char *test_write_file(const char *name, const void *bytes, size_t size);

/* A tensor with a copy of `data`, or with zeros for NULL. */
ge_tensor test_tensor(ge_type type, int32_t rank, const int64_t *shape, const void *data);
/* Seeded Gaussian float32 values. */
ge_tensor test_gaussian(uint64_t seed, double sigma, int32_t rank, const int64_t *shape);
uint64_t test_random(uint64_t *state);
double test_element(const ge_tensor *tensor, int64_t index);

/* The same type and shape, and no difference above `tolerance` times the largest wanted value.
 * A NaN passes only where a NaN is wanted. */
void test_assert_close(const ge_tensor *got, const ge_tensor *want, double tolerance);
/* What breaks that rule, or NULL. */
const char *test_difference(const ge_tensor *got, const ge_tensor *want, double tolerance);

/* An engine with the bundled plugins and, unless it is NULL, one more. */
ge_engine *test_engine(int32_t threads, const ge_plugin *plugin);
/* Compiles the text of a graph file. */
ge_model *test_model(ge_engine *engine, const char *yaml, uint32_t flags);
/* The message with which that text is refused. */
const char *test_load_error(ge_engine *engine, const char *yaml);
ge_session *test_session(ge_model *model);
/* Runs with the first `count` inputs set, and returns the first output. */
const ge_tensor *test_run(ge_session *session, const ge_tensor *inputs, size_t count);

#endif
