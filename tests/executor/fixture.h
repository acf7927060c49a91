/* What the executor's tests share: ops that expose races, and an allocator that keeps count.
 *
 * The ops work on int32 tensors of any shape, and give one dimension:
 *   Mix     hashes its inputs together, to the first's length or to `length`; it may work in place
 *   Half    the first or `second` half of its input, as a view
 *   Join    its inputs in a row, as parts, up to `most` elements
 *   Filter  the elements that are not multiples of 3, so that only a run knows its length
 *   Odd     whether the sum is odd, as a bool
 *   Fail    passes its first input on, and fails if its second is `at`
 *   Hook    calls `hook` and then passes its input on; `id` tells nodes apart
 *   Probe   the same, but not impure */
#ifndef GE_TESTS_EXECUTOR_FIXTURE_H
#define GE_TESTS_EXECUTOR_FIXTURE_H

#include "objects.h"
#include "support.h"

extern const ge_plugin ge_plugin_test;
/* Whether ops stall at random, to shake out schedules. */
extern atomic_bool has_delays;
extern ge_callback hook;

typedef struct memory_log {
    atomic_llong allocations, bytes, peak;
    atomic_llong refuse_at; /* the allocation that fails; 0 for none */
} memory_log;

/* Of the engines from logged_engine, whose allocator also poisons all that it gives and takes. */
extern memory_log memory;
ge_engine *logged_engine(int32_t threads, size_t max_memory);

/* A graph with the int32 inputs `x`, of any length, and `n`, a scalar; and the constants `zero` and
 * `one`. `rest` has its nodes, outputs and subgraphs. */
ge_model *model_of(ge_engine *engine, const char *rest, uint32_t flags);
/* A session of it with `length` seeded values in `x`. */
ge_session *session_of(ge_engine *engine, const char *rest, int64_t length, int32_t n);
void set_inputs(ge_session *session, uint64_t seed, int64_t length, int32_t n);
/* `length` seeded values. */
ge_tensor seeded_values(uint64_t seed, int64_t length);
bool is_same_tensor(const ge_tensor *a, const ge_tensor *b);
void assert_same_outputs(const ge_session *got, const ge_session *want);
/* Runs both, and asserts that they agree. */
void run_both(ge_session *got, ge_session *want);
/* The message with which a run fails. */
const char *run_error(ge_session *session, ge_status status);

void sleep_us(long microseconds);
/* Polls for up to half a minute, and is false if the counter never reached the value. */
bool await_count(const atomic_int *counter, int value);

/* random_graph.c: the `rest` of a graph. Lengths are about `scale` to 100 times `scale`. */
const char *random_graph(uint64_t seed, int32_t nodes, int32_t scale, bool has_control_flow);
/* The same with state in it and in its subgraphs. A run fails if `n` is FAILING_N. */
const char *random_stateful_graph(uint64_t seed, int32_t nodes);
enum { FAILING_N = -1 };
/* GENGINE_TEST_SEEDS asks for a longer search. */
uint64_t seed_count(void);

/* Graphs that several files use. */
extern const char counting_loop[];    /* mixes `x` for `n` iterations; for ever if `n` < 0 */
extern const char deep_recursion[];   /* counts `n` nested calls */
extern const char forked_recursion[]; /* two calls at each of `n` levels, and a Hook at each leaf */

#endif
