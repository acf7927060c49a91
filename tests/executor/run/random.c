/* Random graphs on many threads, with delays and poisoned memory, against the interpreter. */
#include "../fixture.h"

enum { BOUND_BYTES = 4096 };

/* Inputs change from run to run, so that what an earlier run left in memory is wrong. Later runs
 * follow the tasks that were cut from measured costs. */
static void check_graph(ge_engine *engine, uint64_t seed) {
    const char *graph = random_graph(seed, 10 + seed % 40, 1, seed % 4 != 0);
    ge_session *want = test_session(model_of(engine, graph, GE_MODEL_REFERENCE));
    ge_session *got = test_session(model_of(engine, graph, seed % 3 ? 0 : GE_MODEL_NO_OPTIMIZE));
    if (seed % 2) {
        void *buffer = test_tensor(GE_INT32, SHAPE(BOUND_BYTES / 4), NULL).data;
        cr_assert_eq(ge_session_bind_output(got, 0, buffer, BOUND_BYTES, NULL), GE_OK);
    }
    for (int32_t run = 0; run < 6; run++) {
        int64_t length = run == 4 ? seed % 5 : 40 + seed % 100;
        set_inputs(want, seed + run, length, run % 4);
        set_inputs(got, seed + run, length, run % 4);
        has_delays = false;
        test_run(want, NULL, 0);
        has_delays = true;
        test_run(got, NULL, 0);
        assert_same_outputs(got, want);
    }
}

static void check_graphs(int32_t threads) {
    ge_engine *engine = logged_engine(threads, 0);
    for (uint64_t i = 0; i < seed_count(); i++) {
        uint64_t seed = 100000 * (uint64_t)threads + i;
        cr_log_info("seed %llu", (unsigned long long)seed);
        check_graph(engine, seed);
    }
    test_release();
    cr_assert_eq(memory.bytes, 0);
}

Test(random, graphs_match_the_reference_on_1_thread) {
    check_graphs(1);
}

Test(random, graphs_match_the_reference_on_2_threads) {
    check_graphs(2);
}

Test(random, graphs_match_the_reference_on_3_and_8_threads) {
    check_graphs(3);
    check_graphs(8);
}

Test(random, graphs_match_the_reference_on_32_threads) {
    check_graphs(32);
}
