/* Engines, sessions and graphs for the executor's tests. */
#include "fixture.h"

#include "base/tensor.h"

#include <stdlib.h>
#include <time.h>

memory_log memory;

static void *allocate(void *user, size_t size, size_t alignment) {
    (void)user;
    void *pointer = NULL;
    if (++memory.allocations == memory.refuse_at || posix_memalign(&pointer, alignment, size)) {
        return NULL;
    }
    long long bytes = atomic_fetch_add(&memory.bytes, (long long)size) + (long long)size;
    long long peak = memory.peak;
    while (bytes > peak && !atomic_compare_exchange_weak(&memory.peak, &peak, bytes)) {
    }
    return memset(pointer, 0xcd, size);
}

static void release(void *user, void *pointer, size_t size) {
    (void)user;
    memory.bytes -= (long long)size;
    explicit_bzero(pointer, size);
    free(pointer);
}

static void destroy_engine(void *engine) {
    ge_engine_destroy(engine);
}

ge_engine *logged_engine(int32_t threads, size_t max_memory) {
    ge_engine_options options = {.size = sizeof options,
                                 .threads = threads,
                                 .skip_bundled = true,
                                 .plugin_dirs = (const char *[]){TEST_PLUGIN_DIR, NULL},
                                 .plugins = (const ge_plugin *[]){&ge_plugin_test, NULL},
                                 .max_memory = max_memory,
                                 .allocator = {allocate, release, NULL}};
    ge_engine *engine = NULL;
    ge_error error;
    ASSERT_OK(ge_engine_create(&options, &engine, &error));
    test_defer(destroy_engine, engine);
    return engine;
}

ge_model *model_of(ge_engine *engine, const char *rest, uint32_t flags) {
    return test_model(engine,
                      test_format("gengine: 1\n"
                                  "inputs: {x: {type: int32, shape: [length]}, "
                                  "n: {type: int32, shape: []}}\n"
                                  "constants: {zero: {type: int32, value: 0}, "
                                  "one: {type: int32, value: 1}, "
                                  "no_rows: {type: int32, shape: [0], value: []}}\n%s",
                                  rest),
                      flags);
}

uint64_t seed_count(void) {
    const char *text = getenv("GENGINE_TEST_SEEDS");
    return text ? strtoull(text, NULL, 10) : 12;
}

ge_tensor seeded_values(uint64_t seed, int64_t length) {
    ge_tensor values = test_tensor(GE_INT32, SHAPE(length), NULL);
    for (int64_t i = 0; i < length; i++) {
        ((uint32_t *)values.data)[i] = (uint32_t)test_random(&seed);
    }
    return values;
}

bool is_same_tensor(const ge_tensor *a, const ge_tensor *b) {
    return a && ge_tensor_same_shape(a, b) && memcmp(a->data, b->data, ge_tensor_bytes(b)) == 0;
}

void set_inputs(ge_session *session, uint64_t seed, int64_t length, int32_t n) {
    ge_tensor inputs[] = {seeded_values(seed, length), test_tensor(GE_INT32, SCALAR, &n)};
    ge_error error;
    ASSERT_OK(ge_session_set_input(session, 0, &inputs[0], &error));
    ASSERT_OK(ge_session_set_input(session, 1, &inputs[1], &error));
}

ge_session *session_of(ge_engine *engine, const char *rest, int64_t length, int32_t n) {
    ge_session *session = test_session(model_of(engine, rest, 0));
    set_inputs(session, 1, length, n);
    return session;
}

void assert_same_outputs(const ge_session *got, const ge_session *want) {
    cr_assert_not_null(ge_session_output(want, 0));
    for (size_t i = 0; ge_session_output(want, i); i++) {
        const ge_tensor *b = ge_session_output(want, i);
        if (!is_same_tensor(ge_session_output(got, i), b)) {
            cr_assert_fail("output %zu differs from the reference's %s", i, ge_tensor_text(b).text);
        }
    }
}

void run_both(ge_session *got, ge_session *want) {
    test_run(want, NULL, 0);
    test_run(got, NULL, 0);
    assert_same_outputs(got, want);
}

const char *run_error(ge_session *session, ge_status status) {
    ge_error error = {0};
    ge_status got = ge_session_run(session, &error);
    cr_assert_eq(got, status, "status %d: %s", got, error.message);
    cr_assert_eq(error.status, status);
    cr_assert_null(ge_session_output(session, 0));
    return test_format("%s", error.message);
}

void sleep_us(long microseconds) {
    nanosleep(&(struct timespec){.tv_nsec = microseconds * 1000}, NULL);
}

bool await_count(const atomic_int *counter, int value) {
    for (int i = 0; i < 300000 && *counter < value; i++) {
        sleep_us(100);
    }
    return *counter >= value;
}

#define UNLESS_ZERO(GRAPH, BASE)                                                                   \
    "      - {op: Equal, in: [n, zero], out: stop}\n"                                              \
    "      - {op: Partial, graph: " BASE ", in: [x, n], out: base}\n"                              \
    "      - {op: Partial, graph: " GRAPH ", in: [x, n], out: more}\n"                             \
    "      - {op: Switch, in: [stop, base, more], out: chosen}\n"                                  \
    "      - {op: Call, in: chosen, out: y, name: choice}\n"

/* The main graph calls `test`, which calls `base` once `n` is 0 and else `step`. */
#define RECURSION(BASE, STEP)                                                                      \
    "nodes: [{op: Call, graph: test, in: [x, n], out: y, name: start}]\n"                          \
    "outputs: [y]\n"                                                                               \
    "subgraphs:\n"                                                                                 \
    "  test:\n"                                                                                    \
    "    inputs: [x, n]\n"                                                                         \
    "    outputs: [y]\n"                                                                           \
    "    nodes:\n" UNLESS_ZERO("step", "base") "  base: {inputs: [x, n], " BASE "}\n"              \
                                               "  step:\n"                                         \
                                               "    inputs: [x, n]\n"                              \
                                               "    outputs: [y]\n"                                \
                                               "    nodes:\n"                                      \
                                               "      - {op: Sub, in: [n, one], out: m}\n" STEP

const char counting_loop[] = RECURSION("outputs: [x]", //
                                       "      - {op: test.Mix, in: [x, n], out: a}\n"
                                       "      - {op: Call, graph: test, in: [a, m], out: y}\n");

const char deep_recursion[] =
    RECURSION("outputs: [n]", //
              "      - {op: Call, graph: test, in: [x, m], out: below, name: deeper}\n"
              "      - {op: Add, in: [below, one], out: y}\n");

const char forked_recursion[] =
    RECURSION("nodes: [{op: test.Hook, in: x, out: y, name: leaf}], outputs: [y]",
              "      - {op: test.Mix, in: x, out: a, salt: 1}\n"
              "      - {op: test.Mix, in: x, out: b, salt: 2}\n"
              "      - {op: Call, graph: test, in: [a, m], out: c, name: left}\n"
              "      - {op: Call, graph: test, in: [b, m], out: d, name: right}\n"
              "      - {op: test.Mix, in: [c, d], out: y}\n");
