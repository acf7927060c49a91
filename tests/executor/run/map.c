/* Map on several threads: rows at once, the lowest row's error, and stopping. */
#include "../fixture.h"

static atomic_int entered;

/* A graph whose Map has the rows 0 to n - 1, each as `row`, and these nodes to make `y`. */
static const char *map_of(const char *nodes) {
    return test_format("nodes:\n"
                       "- {op: Range, in: [0, n, 1], out: rows}\n"
                       "- {op: Map, in: rows, out: stack, graph: {inputs: row, outputs: y,\n"
                       "   nodes: [%s]}}\n"
                       "outputs: [stack]",
                       nodes);
}

#define PROBED "{op: test.Probe, in: row, out: seen}"
#define SIMPLE PROBED ", {expr: 3 * seen, out: y}"
/* Its shape is known only once a row has run. */
#define DYNAMIC PROBED ", {op: test.Filter, in: x, out: some}, {expr: some + seen, out: y}"

static int32_t row_of(const ge_call *call) {
    return *(const int32_t *)call->in[0]->data;
}

static void assert_like_reference(ge_engine *engine, ge_session *session, const char *graph,
                                  int32_t rows) {
    ge_session *want = test_session(model_of(engine, graph, GE_MODEL_REFERENCE));
    set_inputs(want, 1, 50, rows);
    set_inputs(session, 1, 50, rows);
    test_run(session, NULL, 0);
    hook = NULL;
    test_run(want, NULL, 0);
    assert_same_outputs(session, want);
}

static ge_status meet(ge_call *call) {
    entered++;
    return await_count(&entered, 4) ? GE_OK : ge_call_fail(call, "alone");
}

Test(map, rows_run_at_once) {
    ge_engine *engine = logged_engine(4, 0);
    const char *graphs[] = {map_of(SIMPLE), map_of(DYNAMIC)};
    for (size_t i = 0; i < 2; i++) {
        entered = 0;
        hook = meet;
        assert_like_reference(engine, session_of(engine, graphs[i], 50, 4), graphs[i], 4);
    }
}

static ge_status be_last_in_row_0(ge_call *call) {
    if (row_of(call) == 0) {
        await_count(&entered, 2);
        sleep_us(2000);
    }
    entered++;
    return GE_OK;
}

Test(map, rows_that_end_before_the_first_wait_for_its_shape) {
    ge_engine *engine = logged_engine(3, 0);
    hook = be_last_in_row_0;
    assert_like_reference(engine, session_of(engine, map_of(DYNAMIC), 50, 9), map_of(DYNAMIC), 9);
}

Test(map, many_cheap_rows_are_each_done_once) {
    const char *graph = map_of("{expr: row * row + x, out: y}");
    for (int32_t threads = 1; threads <= 4; threads += 3) {
        ge_engine *engine = logged_engine(threads, 0);
        ge_session *session = session_of(engine, graph, 50, 0);
        for (int32_t rows = 0; rows < 5000; rows = 3 * rows + 1) {
            assert_like_reference(engine, session, graph, rows);
        }
    }
}

/* Row 3 fails at once, and row 1 only after that. */
static ge_status fail_out_of_order(ge_call *call) {
    if (row_of(call) == 1 && call->threads > 1) {
        await_count(&entered, 1);
        sleep_us(5000);
    }
    entered += row_of(call) == 3;
    return row_of(call) % 2 ? ge_call_fail(call, "row %d is odd", row_of(call)) : GE_OK;
}

Test(map, of_several_errors_the_lowest_rows_is_reported) {
    const char *graphs[] = {
        map_of(SIMPLE),
        map_of("{op: Expand, in: [row, [2]], out: twice},"
               "{op: Map, in: twice, out: y, graph: {inputs: row, outputs: y, nodes: [" SIMPLE
               "]}}")};
    for (int32_t turn = 0; turn < 6; turn++) {
        ge_engine *engine = logged_engine(turn < 4 ? 1 : 8, 0);
        const char *graph = graphs[turn % 2];
        ge_session *session =
            test_session(model_of(engine, graph, turn < 2 ? GE_MODEL_REFERENCE : 0));
        set_inputs(session, 1, 50, 4);
        entered = 0;
        hook = fail_out_of_order;
        const char *message = run_error(session, GE_INVALID);
        ASSERT_CONTAINS(message, "row 1 is odd; in graph '");
        cr_assert_str_eq(message + strlen(message) - strlen(", for row 1"), ", for row 1");
        hook = NULL;
        assert_like_reference(engine, session, graph, 4);
    }
}

static ge_status fail_in_row_0(ge_call *call) {
    if (row_of(call) > 0) {
        entered++;
        return GE_OK;
    }
    await_count(&entered, 2);
    return ge_call_fail(call, "out of luck");
}

#define ENDLESS                                                                                    \
    PROBED ", {op: While, in: seen, out: y,"                                                       \
           "  cond: {inputs: v, nodes: [{expr: v == v, out: again}], outputs: again},"             \
           "  body: {inputs: v, nodes: [{expr: v + 1, out: w}], outputs: w}}"

Test(map, a_failure_ends_later_rows_that_would_never_end) {
    hook = fail_in_row_0;
    ge_session *session = session_of(logged_engine(3, 0), map_of(ENDLESS), 50, 1000);
    ASSERT_CONTAINS(run_error(session, GE_INVALID), "out of luck");
}

Test(map, a_deadline_ends_every_row) {
    for (int32_t threads = 1; threads <= 3; threads += 2) {
        ge_session *session = session_of(logged_engine(threads, 0), map_of(ENDLESS), 50, 1000);
        ge_session_set_timeout(session, 0.02);
        run_error(session, GE_TIMED_OUT);
    }
}

Test(map, a_shape_that_differs_is_reported_for_the_lowest_row) {
    const char *graph = map_of(PROBED ", {expr: seen / 2, out: half},"
                                      "{op: Range, in: [0, half, 1], out: y}");
    for (int32_t threads = 1; threads <= 6; threads += 5) {
        entered = threads == 1 ? 2 : 0;
        hook = be_last_in_row_0;
        const char *message =
            run_error(session_of(logged_engine(threads, 0), graph, 1, 6), GE_INVALID);
        ASSERT_CONTAINS(message, "result 1 is int32[1], but was int32[0] for row 0");
        ASSERT_CONTAINS(message, "for row 2");
    }
}

Test(map, a_warm_run_allocates_nothing_whatever_its_rows) {
    ge_session *session = session_of(logged_engine(1, 0), map_of(SIMPLE), 50, 0);
    long long before = 0;
    for (int32_t run = 0; run < 40; run++) {
        before = run == 20 ? memory.allocations : before;
        set_inputs(session, 1, 50, run % 20);
        cr_assert_eq(test_run(session, NULL, 0)->shape[0], run % 20);
    }
    cr_assert_eq(memory.allocations, before);
}
