/* Runs that end early: by an error, by cancellation and by a deadline. */
#include "../fixture.h"

static atomic_int entered;

static const char two_hooks[] = "nodes:\n"
                                "- {op: test.Hook, in: x, out: a, id: 1, name: first}\n"
                                "- {op: test.Hook, in: x, out: b, id: 2, name: second}\n"
                                "- {op: test.Mix, in: [a, b], out: y}\n"
                                "outputs: [y]";

static void assert_runs_again(ge_engine *engine, ge_session *session, const char *graph) {
    hook = NULL;
    ge_session_set_timeout(session, 0);
    ge_session *want = test_session(model_of(engine, graph, GE_MODEL_REFERENCE));
    set_inputs(want, 2, 50, 4);
    set_inputs(session, 2, 50, 4);
    run_both(session, want);
}

static ge_status fail(ge_call *call) {
    return ge_call_fail(call, "out of luck");
}

Test(stop, an_error_names_its_node_and_the_calls_that_led_to_it) {
    for (int32_t threads = 0; threads <= 4; threads++) {
        ge_engine *engine = logged_engine(threads ? threads : 1, 0);
        ge_session *session = test_session(model_of(
            engine, forked_recursion, threads ? GE_MODEL_NO_OPTIMIZE : GE_MODEL_REFERENCE));
        set_inputs(session, 1, 10, 2);
        hook = fail;
        const char *message = run_error(session, GE_INVALID);
        ASSERT_CONTAINS(message, "'leaf'");
        ASSERT_CONTAINS(message, "out of luck; in graph 'base', called by 'choice' at ");
        cr_assert(strstr(message, "called by 'left'") || strstr(message, "called by 'right'"));
        assert_runs_again(engine, session, forked_recursion);
    }
}

static ge_status await_stop(ge_call *call) {
    entered++;
    for (int32_t i = 0; i < 300000 && !ge_call_cancelled(call); i++) {
        sleep_us(100);
    }
    return ge_call_fail(call, "gave up");
}

static ge_status fail_in_turn(ge_call *call) {
    if (ge_node_int(call->node, "id") == 1) {
        return await_stop(call);
    }
    await_count(&entered, 1);
    return fail(call);
}

Test(stop, the_first_error_wins_and_stops_other_kernels) {
    ge_engine *engine = logged_engine(2, 0);
    ge_session *session = session_of(engine, two_hooks, 10, 0);
    hook = fail_in_turn;
    const char *message = run_error(session, GE_INVALID);
    ASSERT_CONTAINS(message, "'second'");
    ASSERT_CONTAINS(message, "out of luck");
    assert_runs_again(engine, session, two_hooks);
}

static void *cancel_once_entered(void *session) {
    await_count(&entered, 1);
    sleep_us(2000);
    ge_session_cancel(session);
    return NULL;
}

static void stall_task(void *call, int64_t index, void *scratch) {
    (void)call, (void)index, (void)scratch;
    entered++;
    sleep_us(100);
}

static ge_status loop_for_ever(ge_call *call) {
    ge_parallel_for(call, INT64_C(1) << 40, stall_task, call);
    return GE_OK;
}

/* With a negative `n`, this loop of scalars never leaves its call frame. */
static const char scalar_loop[] =
    "nodes: [{op: While, in: n, out: y, cond: test, body: body}]\n"
    "outputs: [y]\n"
    "subgraphs:\n"
    "  test: {inputs: [n], nodes: [{op: Less, in: [n, zero], out: again}], outputs: [again]}\n"
    "  body: {inputs: [n], nodes: [{op: Mul, in: [n, one], out: m}], outputs: [m]}";

static void check_endless_runs(bool has_deadline) {
    static const struct {
        const char *graph;
        ge_callback hook;
        int32_t n;
    } cases[] = {{counting_loop, NULL, -1},
                 {scalar_loop, NULL, -1},
                 {forked_recursion, NULL, 60},
                 {two_hooks, await_stop, 0},
                 {two_hooks, loop_for_ever, 0}};
    for (int32_t threads = 0; threads <= 3; threads += 1 + threads) {
        ge_engine *engine = logged_engine(threads ? threads : 1, 0);
        for (size_t i = 0; i < sizeof cases / sizeof cases[0]; i++) {
            ge_session *session =
                test_session(model_of(engine, cases[i].graph, threads ? 0 : GE_MODEL_REFERENCE));
            set_inputs(session, 1, 10, cases[i].n);
            hook = cases[i].hook;
            entered = hook == NULL;
            if (has_deadline) {
                ge_session_set_timeout(session, 0.01);
                cr_assert_str_eq(run_error(session, GE_TIMED_OUT),
                                 "the run timed out after 0.01 s");
            } else {
                pthread_t thread;
                cr_assert_eq(pthread_create(&thread, NULL, cancel_once_entered, session), 0);
                cr_assert_str_eq(run_error(session, GE_CANCELLED), "the run was cancelled");
                pthread_join(thread, NULL);
            }
            assert_runs_again(engine, session, cases[i].graph);
        }
    }
}

Test(stop, another_thread_can_cancel_loops_recursion_and_long_kernels) {
    check_endless_runs(false);
}

Test(stop, a_deadline_ends_loops_recursion_and_long_kernels) {
    check_endless_runs(true);
}

Test(stop, cancelling_between_runs_ends_only_the_next) {
    ge_engine *engine = logged_engine(2, 0);
    ge_session *session = session_of(engine, two_hooks, 10, 0);
    ge_session_cancel(session);
    run_error(session, GE_CANCELLED);
    assert_runs_again(engine, session, two_hooks);
}

Test(stop, a_branch_that_cannot_be_planned_fails_only_when_it_is_taken) {
    const char *graph = "nodes:\n"
                        "- {op: Partial, graph: good, in: x, out: p}\n"
                        "- {op: Partial, graph: bad, in: x, out: q}\n"
                        "- {op: Case, in: [n, p, q], out: chosen}\n"
                        "- {op: Call, in: chosen, out: y, name: choice}\n"
                        "outputs: [y]\n"
                        "subgraphs:\n"
                        "  good: {inputs: [x], outputs: [x]}\n"
                        "  bad: {inputs: [x], outputs: [y], nodes: [\n"
                        "    {op: test.Half, in: x, out: half}, {op: Add, in: [x, half], out: y}]}";
    ge_session *session = session_of(logged_engine(2, 0), graph, 8, 1);
    ASSERT_CONTAINS(run_error(session, GE_INVALID), "in graph 'bad', called by 'choice'");
    set_inputs(session, 1, 8, 2);
    ASSERT_CONTAINS(run_error(session, GE_INVALID), "the index of a Case is 2");
    set_inputs(session, 1, 8, 0);
    cr_assert_eq(test_run(session, NULL, 0)->shape[0], 8);
}
