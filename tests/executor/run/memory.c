/* What runs do with memory: none after warm-up, no creep, and an error at every limit. */
#include "../fixture.h"

static long long allocations_in(ge_session *session, int32_t runs) {
    long long before = memory.allocations;
    for (int32_t i = 0; i < runs; i++) {
        test_run(session, NULL, 0);
    }
    return memory.allocations - before;
}

Test(memory, a_warm_run_allocates_nothing_on_one_thread) {
    ge_engine *engine = logged_engine(1, 0);
    for (uint64_t seed = 0; seed < 20; seed++) {
        ge_session *session = session_of(engine, random_graph(seed, 30, 1, true), 100, 3);
        cr_assert_gt(allocations_in(session, 3), 0);
        cr_assert_eq(allocations_in(session, 5), 0, "seed %d", (int)seed);
    }
}

Test(memory, nor_on_many_while_costs_are_measured_and_tasks_change) {
    ge_engine *engine = logged_engine(4, 0);
    has_delays = true;
    const char *graphs[] = {counting_loop, deep_recursion, random_graph(1, 60, 1, false)};
    for (size_t i = 0; i < sizeof graphs / sizeof graphs[0]; i++) {
        ge_session *session = session_of(engine, graphs[i], 100, 20);
        allocations_in(session, 1);
        cr_assert_eq(allocations_in(session, 50), 0, "graph %zu", i);
    }
}

Test(memory, known_shapes_may_alternate) {
    ge_session *session = session_of(logged_engine(2, 0), counting_loop, 0, 3);
    for (int32_t round = 0; round < 2; round++) {
        for (int64_t length = 1; length < 100000; length *= 3) {
            set_inputs(session, 1, length, 3);
            cr_assert_eq(allocations_in(session, 1) > 0, round == 0);
        }
    }
}

Test(memory, a_long_loop_takes_no_more_than_a_short_one) {
    ge_session *session = session_of(logged_engine(2, 0), counting_loop, 40, 3);
    allocations_in(session, 1);
    set_inputs(session, 1, 40, 20000);
    cr_assert_eq(allocations_in(session, 1), 0);
}

/* While with a carried value that `step` makes longer at each iteration. */
static const char *growing_loop(const char *first, const char *step) {
    return test_format(
        "nodes: [{op: While, in: [n, %s, x], out: [m, y, z], cond: test, body: body}]\n"
        "outputs: [y]\n"
        "subgraphs:\n"
        "  test: {inputs: [n, rows, x], outputs: [again],\n"
        "         nodes: [{op: Greater, in: [n, zero], out: again}]}\n"
        "  body: {inputs: [n, rows, x], outputs: [m, longer, next],\n"
        "         nodes: [{op: Sub, in: [n, one], out: m},\n"
        "                 {op: test.Mix, in: x, out: next},\n"
        "                 {op: %s, in: [rows, next], out: longer}]}\n",
        first, step);
}

Test(memory, loops_whose_shapes_grow_are_not_planned_at_every_iteration) {
    ge_engine *engine = logged_engine(2, 0);
    const char *graphs[] = {growing_loop("no_rows", "gengine.Append"),
                            growing_loop("x", "test.Join")};
    for (size_t i = 0; i < 2; i++) {
        ge_session *got = session_of(engine, graphs[i], 3, 2000);
        cr_assert_lt(allocations_in(got, 1), 300);
        ge_session *want = test_session(model_of(engine, graphs[i], GE_MODEL_REFERENCE));
        set_inputs(want, 1, 3, 2000);
        run_both(got, want);
        cr_assert_eq(allocations_in(got, 1), 0);
    }
}

static void count_moves(void *moves, const ge_event *event) {
    static const void *place;
    if (event->kind == GE_EVENT_NODE && strcmp(event->op, "gengine.Append") == 0) {
        *(int32_t *)moves += event->outputs[0]->data != place;
        place = event->outputs[0]->data;
    }
}

Test(memory, append_grows_in_place) {
    ge_session *session =
        session_of(logged_engine(1, 0), growing_loop("no_rows", "gengine.Append"), 3, 5000);
    int32_t moves = 0;
    ge_session_observe(session, count_moves, &moves);
    cr_assert_eq(test_run(session, NULL, 0)->shape[0], 5000);
    cr_assert(moves > 0 && moves < 20, "%d", moves);
}

Test(memory, it_is_flat_over_10000_runs_at_random_shapes_and_trim_gives_it_back) {
    const char *graph = "nodes: [{op: Shape, in: x, out: length}, {op: Neg, in: x, out: a},\n"
                        "        {op: Call, graph: twice, in: a, out: y}]\n"
                        "outputs: [y, length]\n"
                        "subgraphs: {twice: {inputs: [a], outputs: [b],\n"
                        "                    nodes: [{op: test.Join, in: [a, a], out: b}]}}";
    ge_session *session = test_session(model_of(logged_engine(2, 0), graph, GE_MODEL_NO_OPTIMIZE));
    long long idle = memory.bytes;
    set_inputs(session, 1, 0, 0);
    ge_tensor x = test_tensor(GE_INT32, SHAPE(1000), NULL);
    uint64_t state = 1;
    long long early_peak = 0;
    for (int32_t run = 0; run < 10000; run++) {
        x.shape[0] = (int64_t)(test_random(&state) % 1000);
        if (ge_session_set_input(session, 0, &x, NULL) || ge_session_run(session, NULL) ||
            ge_session_output(session, 0)->shape[0] != 2 * x.shape[0]) {
            cr_assert_fail("run %d", run);
        }
        early_peak = run < 1000 ? memory.peak : early_peak;
    }
    cr_assert_leq(memory.peak - idle, (early_peak - idle) * 11 / 10);
    ge_session_trim(session);
    cr_assert_eq(memory.bytes, idle);
    cr_assert_null(ge_session_output(session, 0));
    cr_assert_eq(test_run(session, NULL, 0)->shape[0], 2 * x.shape[0]);
}

Test(memory, large_blocks_replace_smaller_ones) {
    ge_session *session =
        session_of(logged_engine(1, 0), "nodes: [{op: Neg, in: x, out: y}]\noutputs: [y]", 0, 0);
    long long idle = memory.bytes;
    ge_tensor x = test_tensor(GE_INT32, SHAPE(1 << 20), NULL);
    for (x.shape[0] = 1 << 18; x.shape[0] <= 1 << 20; x.shape[0] += 1 << 17) {
        test_run(session, &x, 1);
    }
    cr_assert_lt(memory.peak - idle, 5 << 20);
}

static void run_or_stream(ge_session *session, ge_stream *stream, int64_t length, int32_t count) {
    set_inputs(session, 1, length, 0);
    for (int32_t i = 0; i < count; i++) {
        const ge_frame *frame = NULL;
        cr_assert(stream
                      ? !ge_stream_push(stream, NULL, NULL) && !ge_stream_take(stream, &frame, NULL)
                      : !ge_session_run(session, NULL));
    }
}

Test(memory, that_of_a_burst_goes_back_once_inputs_stay_small) {
    const char *graph =
        "nodes: [{op: test.Join, in: [x, x], out: a}, {op: test.Mix, in: a, out: y}]\n"
        "outputs: [y]";
    for (int32_t streams = 0; streams < 2; streams++) {
        ge_session *session = session_of(logged_engine(2, 0), graph, 0, 0);
        ge_stream *stream = NULL;
        cr_assert(!streams || ge_stream_create(session, NULL, &stream, NULL) == GE_OK);
        run_or_stream(session, stream, 100, 8);
        long long small = memory.bytes;
        for (int32_t burst = 0; burst < 2; burst++) {
            run_or_stream(session, stream, 200000, 2);
            run_or_stream(session, stream, 100, 2);
            cr_assert_gt(memory.bytes, small + (3 << 20));
            run_or_stream(session, stream, 100, 100);
            cr_assert_lt(memory.bytes, small + (200 << 10));
        }
        long long warm = memory.allocations;
        run_or_stream(session, stream, 100, 100);
        cr_assert_eq(memory.allocations, warm);
        ge_stream_destroy(stream);
    }
}

Test(memory, and_so_do_the_copies_that_filled_a_queue) {
    ge_session *session = session_of(logged_engine(1, 0), "outputs: [n]", 0, 0);
    ge_stream *stream = NULL;
    cr_assert_eq(ge_stream_create(session, NULL, &stream, NULL), GE_OK);
    run_or_stream(session, stream, 100, 8);
    long long small = memory.bytes;
    ge_tensor large = seeded_values(1, 200000);
    while (ge_stream_room(stream) > 0) {
        cr_assert_eq(ge_stream_push(stream, (const ge_tensor *[]){&large, NULL}, NULL), GE_OK);
    }
    for (const ge_frame *frame = &(ge_frame){0}; frame;) {
        cr_assert_eq(ge_stream_take(stream, &frame, NULL), GE_OK);
    }
    run_or_stream(session, stream, 100, 100);
    cr_assert_lt(memory.bytes, small + (200 << 10));
    ge_stream_destroy(stream);
}

Test(memory, but_what_the_small_runs_use_stays) {
    const char *graph = "nodes: [{op: test.Mix, in: x, out: a, length: 100000},\n"
                        "        {op: test.Mix, in: a, out: y, length: 4}]\noutputs: [y]";
    ge_session *session = session_of(logged_engine(1, 0), graph, 0, 0);
    run_or_stream(session, NULL, 1, 2);
    run_or_stream(session, NULL, 100, 2);
    long long warm = memory.allocations;
    run_or_stream(session, NULL, 1, 20);
    run_or_stream(session, NULL, 100, 1);
    cr_assert_eq(memory.allocations, warm);
}

static void *run_session(void *session) {
    return ge_session_run(session, NULL) == GE_OK ? session : NULL;
}

Test(memory, recursion_100000_deep_works_on_a_small_stack) {
    ge_session *session = session_of(logged_engine(2, 0), deep_recursion, 1, 100000);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 128 << 10);
    pthread_t thread;
    void *result = NULL;
    cr_assert_eq(pthread_create(&thread, &attributes, run_session, session), 0);
    pthread_join(thread, &result);
    cr_assert_not_null(result);
    cr_assert_eq(test_element(ge_session_output(session, 0), 0), 100000);
}

/* The depth limit must be within reach of 1 GB, whatever malloc adds to each allocation. */
Test(memory, a_deep_recursion_takes_few_allocations) {
    for (int32_t threads = 1; threads <= 2; threads++) {
        ge_session *session = session_of(logged_engine(threads, 0), deep_recursion, 1, 20000);
        cr_assert_lt(allocations_in(session, 1), 20000 / 30);
        cr_assert_eq(test_element(ge_session_output(session, 0), 0), 20000);
    }
}

Test(memory, endless_recursion_ends_at_the_memory_limit_and_frees_all) {
    ge_session *session = session_of(logged_engine(2, 8 << 20), deep_recursion, 1, -1);
    const char *message = run_error(session, GE_NO_MEMORY);
    ASSERT_CONTAINS(message, "the memory limit of 8388608 bytes");
    ASSERT_CONTAINS(message, "more calls");
    cr_assert_lt(memory.bytes, 2 << 20);
    set_inputs(session, 1, 1, 1000);
    cr_assert_eq(test_element(test_run(session, NULL, 0), 0), 1000);
}

Test(memory, endless_recursion_ends_at_the_depth_limit) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
    cr_skip_test("a million frames take too much memory under a sanitizer");
#endif
    ge_session *session = session_of(test_engine(1, NULL), deep_recursion, 1, -1);
    ASSERT_CONTAINS(run_error(session, GE_LIMIT), "calls are nested more than 1000000 deep");
}

Test(memory, each_allocation_of_a_run_may_fail) {
    for (int32_t threads = 1; threads <= 3; threads += 2) {
        ge_engine *engine = logged_engine(threads, 0);
        const char *graph = random_graph(7, 24, 1, true);
        ge_session *want = test_session(model_of(engine, graph, GE_MODEL_REFERENCE));
        ge_session *got = session_of(engine, graph, 100, 1);
        set_inputs(want, 1, 100, 1);
        test_run(want, NULL, 0);
        long long idle = memory.bytes;
        long long count = allocations_in(got, 1);
        cr_assert_gt(count, 50);
        for (long long i = 1; i <= count; i++) {
            ge_session_trim(got);
            cr_assert_eq(memory.bytes, idle);
            memory.refuse_at = memory.allocations + i;
            ge_status status = ge_session_run(got, NULL);
            cr_assert_eq(status, memory.allocations >= memory.refuse_at ? GE_NO_MEMORY : GE_OK);
            memory.refuse_at = 0;
            test_run(got, NULL, 0);
            assert_same_outputs(got, want);
        }
    }
}
