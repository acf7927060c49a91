/* A session's state from run to run: what changes it, and what it costs in memory. */
#include "../stream/frames.h"

static int32_t add(ge_session *session, int32_t x, int32_t n, ge_status status) {
    cr_assert_eq(ge_session_set_input(session, 0, &(ge_tensor){&x, GE_INT32, 1, {1}}, NULL), GE_OK);
    cr_assert_eq(ge_session_set_input(session, 1, &(ge_tensor){&n, GE_INT32, 0, {0}}, NULL), GE_OK);
    cr_assert_eq(ge_session_run(session, NULL), status);
    return state_of(session);
}

static ge_status outlast_the_timeout(ge_call *call) {
    while (!ge_call_cancelled(call)) {
        sleep_us(100);
    }
    return GE_OK;
}

Test(state, outlasts_failures_and_trims_until_a_reset) {
    const uint32_t modes[] = {0, GE_MODEL_NO_OPTIMIZE, GE_MODEL_REFERENCE};
    for (size_t i = 0; i < GE_COUNT_OF(modes); i++) {
        ge_model *model = model_of(logged_engine(2, 0), running_total, modes[i]);
        ge_session *session = test_session(model);
        cr_assert_eq(add(session, 2, 0, GE_OK), 2);
        cr_assert_eq(add(test_session(model), 50, 0, GE_OK), 50);
        cr_assert_eq(add(session, 9, FAILING_N, GE_INVALID), 2);
        ge_session_cancel(session);
        cr_assert_eq(add(session, 9, 0, GE_CANCELLED), 2);
        hook = outlast_the_timeout;
        ge_session_set_timeout(session, 0.001);
        cr_assert_eq(add(session, 9, 0, GE_TIMED_OUT), 2);
        hook = NULL;
        ge_session_set_timeout(session, 0);
        ge_session_trim(session);
        cr_assert_eq(add(session, 3, 0, GE_OK), 5);
        ge_session_reset(session);
        cr_assert_eq(test_element(ge_session_output(session, 0), 0), 5);
        cr_assert_eq(add(session, 4, 0, GE_OK), 4);
    }
}

Test(state, is_set_to_a_copy_that_fits) {
    const char *graph = "state: {pair: {type: int32, value: [1, 2], next: swapped}}\n"
                        "nodes: [{op: Neg, in: pair, out: swapped}]\noutputs: [pair]";
    ge_session *session = session_of(logged_engine(1, 0), graph, 0, 0);
    ge_tensor pair = test_tensor(GE_INT32, SHAPE(2), (int32_t[]){7, 8});
    ge_error error;
    ASSERT_OK(ge_session_set_state(session, 0, &pair, &error));
    memset(pair.data, 0, 8);
    ASSERT_OK(ge_session_set_state(session, 0, ge_session_state(session, 0), &error));
    cr_assert(test_element(test_run(session, NULL, 0), 1) == 8 && state_of(session) == -7);
    pair.shape[0] = 1;
    cr_assert_eq(ge_session_set_state(session, 0, &pair, &error), GE_INVALID);
    cr_assert_str_eq(error.message, "state 'pair' must be int32[2], but is int32[1]");
    cr_assert_eq(ge_session_set_state(session, 1, &pair, &error), GE_INVALID);
    cr_assert(!ge_session_state(session, 1) && state_of(session) == -7);
}

Test(state, lies_in_none_of_the_callers_buffers) {
    const char *graph = "state: {last: {type: int32, value: [0], next: x},\n"
                        "        total: {type: int32, value: [0], next: sum}}\n"
                        "nodes: [{op: Add, in: [total, last], out: sum}]\noutputs: [sum]";
    ge_session *session = test_session(model_of(logged_engine(1, 0), graph, 0));
    int32_t sum = 0;
    cr_assert_eq(ge_session_bind_output(session, 0, &sum, sizeof sum, NULL), GE_OK);
    for (int32_t x = 1; x < 5; x++) {
        sum = -100;
        add(session, x, 0, GE_OK);
        cr_assert_eq(sum, x * (x - 1) / 2);
    }
}

static void note_place(void *place, const ge_event *event) {
    if (event->kind == GE_EVENT_NODE) {
        *(const void **)place = event->outputs[0]->data;
    }
}

Test(state, is_replaced_without_a_copy_or_an_allocation) {
    const char *graph = "state: {s: {type: int32, shape: [1000], value: 0, next: t}}\n"
                        "nodes: [{op: test.Mix, in: [s, x], out: t}]\noutputs: [n]";
    ge_session *session = session_of(logged_engine(1, 0), graph, 3, 0);
    const void *place = NULL;
    ge_session_observe(session, note_place, &place);
    long long warm = 0;
    for (int32_t run = 0; run < 100; run++) {
        warm = run <= 2 ? memory.allocations : warm;
        test_run(session, NULL, 0);
        cr_assert_eq(ge_session_state(session, 0)->data, place);
    }
    cr_assert_eq(memory.allocations, warm);
}
