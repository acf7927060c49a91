/* A stream's queue: its bound, its copies, dropping, and the ways in which it ends. */
#include "frames.h"

static ge_session *total_on(int32_t threads) {
    return test_session(model_of(logged_engine(threads, 0), running_total, 0));
}

Test(queue, is_bounded_and_gives_frames_in_order) {
    ge_session *session = total_on(2);
    ge_stream *stream = open_stream(session, (ge_stream_options){.in_flight = 2, .queue = 3});
    expect_end(stream);
    cr_assert_eq(ge_stream_room(stream), 5);
    push_range(stream, 1, 5);
    ge_error error;
    cr_assert_eq(push_frame(stream, 100, 0, &error), GE_LIMIT);
    ASSERT_CONTAINS(error.message, "the stream is full, with 5 frames");
    expect_frame(stream, 0, 1);
    cr_assert(ge_stream_room(stream) == 1 && state_of(session) == 1);
    push_range(stream, 6, 6);
    ge_stream_close(stream);
    cr_assert_eq(push_frame(stream, 100, 0, NULL), GE_INVALID);
    for (int32_t x = 2; x <= 6; x++) {
        cr_assert_eq(expect_frame(stream, x - 1, x * (x + 1) / 2)->dropped, 0);
    }
    expect_end(stream);
    ge_stream_destroy(stream);
}

Test(queue, copies_a_push_unless_it_borrows_and_falls_back_on_the_session) {
    ge_session *session = total_on(1);
    set_inputs(session, 1, 1, 0);
    for (int borrows = 0; borrows < 2; borrows++) {
        ge_stream *stream =
            open_stream(session, (ge_stream_options){.flags = borrows ? GE_STREAM_BORROW : 0});
        int32_t x = 1;
        const ge_tensor *inputs[] = {&(ge_tensor){&x, GE_INT32, 1, {1}}, NULL};
        cr_assert_eq(ge_stream_push(stream, inputs, NULL), GE_OK);
        x = 10;
        expect_frame(stream, 0, borrows ? 11 : 1);
        ge_stream_destroy(stream);
    }
}

Test(queue, refuses_bad_inputs_and_goes_on) {
    ge_session *session = total_on(2);
    ge_stream *stream = open_stream(session, (ge_stream_options){0});
    push_range(stream, 1, 1);
    ge_error error;
    ge_tensor real = test_tensor(GE_FLOAT32, SHAPE(1), NULL);
    cr_assert_eq(ge_stream_push(stream, (const ge_tensor *[]){&real, NULL}, &error), GE_INVALID);
    ASSERT_CONTAINS(error.message, "frame 1: input 'x' must be int32[?], but is float32[1]");
    cr_assert_eq(ge_stream_push(stream, NULL, &error), GE_INVALID);
    ASSERT_CONTAINS(error.message, "frame 1: input 'x' is not set");
    push_range(stream, 2, 2);
    expect_frame(stream, 0, 1);
    expect_frame(stream, 1, 3);
    ge_stream *second = NULL;
    cr_assert_eq(ge_stream_create(session, NULL, &second, NULL), GE_INVALID);
    cr_assert_eq(ge_session_run(session, NULL), GE_INVALID);
    cr_assert_eq(ge_session_set_state(session, 0, ge_session_state(session, 0), NULL), GE_INVALID);
    ge_stream_destroy(stream);
    ge_stream_options huge = {.size = sizeof huge, .queue = INT32_MAX};
    cr_assert_eq(ge_stream_create(session, &huge, &second, NULL), GE_LIMIT);
}

Test(queue, a_failure_ends_it_after_the_earlier_frames) {
    ge_session *session = total_on(3);
    ge_stream *stream = open_stream(session, (ge_stream_options){0});
    push_range(stream, 1, 2);
    cr_assert_eq(push_frame(stream, 3, FAILING_N, NULL), GE_OK);
    push_range(stream, 4, 6);
    expect_frame(stream, 0, 1);
    expect_frame(stream, 1, 3);
    for (int take = 0; take < 2; take++) {
        const char *message = take_error(stream, GE_INVALID);
        cr_assert(strncmp(message, "frame 2: ", 9) == 0 && strstr(message, "as was asked"));
    }
    cr_assert_eq(push_frame(stream, 7, 0, NULL), GE_INVALID);
    ge_stream_destroy(stream);
    cr_assert_eq(state_of(session), 3);
}

static void note_drop(void *sum, int64_t frame) {
    *(int64_t *)sum += frame;
}

Test(queue, live_drops_the_oldest_waiting_frame_but_not_a_reset) {
    int64_t dropped_sum = 0;
    ge_session *session = total_on(1);
    ge_stream *stream = open_stream(
        session,
        (ge_stream_options){.flags = GE_STREAM_LIVE, .dropped = note_drop, .user = &dropped_sum});
    push_range(stream, 1, 5);
    cr_assert_eq(dropped_sum, 0 + 1 + 2);
    cr_assert_eq(expect_frame(stream, 3, 4)->dropped, 3);
    cr_assert_eq(expect_frame(stream, 4, 9)->dropped, 3);
    ge_session_reset(session);
    push_range(stream, 6, 8);
    cr_assert_eq(expect_frame(stream, 6, 7)->dropped, 4);
    ge_stream_destroy(stream);
    cr_assert_eq(state_of(session), 7);
}

Test(queue, a_reset_that_no_frame_follows_holds_for_the_session) {
    ge_session *session = total_on(2);
    ge_stream *stream = open_stream(session, (ge_stream_options){0});
    push_range(stream, 5, 5);
    ge_session_reset(session);
    expect_frame(stream, 0, 5);
    ge_stream_destroy(stream);
    cr_assert_eq(state_of(session), 0);
}

static ge_status load_frame(void *values, int64_t frame, const ge_tensor **inputs,
                            ge_error *error) {
    inputs[0] = &((const ge_tensor *)values)[frame];
    strcpy(error->message, "no such file");
    return frame == 1 ? GE_IO : GE_OK;
}

Test(queue, independent_frames_start_from_the_session_and_fail_alone) {
    ge_session *session = total_on(2);
    ge_tensor values[] = {test_tensor(GE_INT32, SHAPE(1), (int32_t[]){100}),
                          {0},
                          test_tensor(GE_BOOL, SHAPE(1), NULL),
                          test_tensor(GE_INT32, SHAPE(1), (int32_t[]){7})};
    set_inputs(session, 1, 1, 0);
    cr_assert_eq(ge_session_set_state(session, 0, &values[3], NULL), GE_OK);
    ge_stream *stream = open_stream(
        session,
        (ge_stream_options){.flags = GE_STREAM_INDEPENDENT, .load = load_frame, .user = values});
    for (int32_t i = 0; i < 4; i++) {
        cr_assert_eq(ge_stream_push(stream, NULL, NULL), GE_OK);
    }
    expect_frame(stream, 0, 107);
    cr_assert_str_eq(take_error(stream, GE_IO), "no such file");
    ASSERT_CONTAINS(take_error(stream, GE_INVALID), "input 'x' must be int32");
    expect_frame(stream, 3, 14);
    ge_stream_destroy(stream);
    cr_assert_eq(state_of(session), 7);
}

static void *cancel_soon(void *session) {
    sleep_us(2000);
    ge_session_cancel(session);
    return NULL;
}

Test(queue, a_cancel_ends_a_take_that_waits_and_is_then_spent) {
    for (int32_t threads = 1; threads <= 2; threads++) {
        for (int32_t is_endless = 0; is_endless < 2; is_endless++) {
            ge_session *session = session_of(logged_engine(threads, 0), counting_loop, 1, 3);
            ge_stream *stream = open_stream(session, (ge_stream_options){.flags = GE_STREAM_WAIT});
            for (int32_t i = 0; i < 3 * is_endless; i++) {
                cr_assert_eq(push_frame(stream, 1, -1, NULL), GE_OK);
            }
            pthread_t canceller;
            cr_assert_eq(pthread_create(&canceller, NULL, cancel_soon, session), 0);
            ASSERT_CONTAINS(take_error(stream, GE_CANCELLED), "cancelled");
            pthread_join(canceller, NULL);
            ge_stream_destroy(stream);
            test_run(session, NULL, 0);
        }
    }
}

Test(queue, a_frame_times_out_and_destroy_stops_the_rest) {
    ge_session *session = session_of(logged_engine(3, 0), counting_loop, 1, 3);
    ge_session_set_timeout(session, 0.02);
    ge_stream *stream = open_stream(session, (ge_stream_options){0});
    cr_assert_eq(push_frame(stream, 1, -1, NULL), GE_OK);
    ASSERT_CONTAINS(take_error(stream, GE_TIMED_OUT), "frame 0: the run timed out");
    ge_stream_destroy(stream);
    ge_session_set_timeout(session, 0);
    stream = open_stream(session, (ge_stream_options){0});
    for (int32_t i = 0; i < 4; i++) {
        cr_assert_eq(push_frame(stream, 1, -1, NULL), GE_OK);
    }
    sleep_us(2000);
    ge_stream_destroy(stream);
}

Test(queue, a_push_of_small_inputs_of_one_shape_never_allocates) {
    const char *graph = "gengine: 1\noutputs: [x]\n"
                        "inputs: {x: {type: int32, shape: [1]}, n: {type: int32, shape: []}}";
    ge_stream *stream = open_stream(test_session(test_model(logged_engine(1, 0), graph, 0)),
                                    (ge_stream_options){.queue = 100});
    long long before = memory.allocations;
    push_range(stream, 0, 99);
    cr_assert_eq(memory.allocations, before);
    for (int32_t i = 0; i < 100; i++) {
        expect_frame(stream, i, i);
    }
    ge_stream_destroy(stream);
}

static atomic_bool is_slow;

static ge_status slow_down(ge_call *call) {
    (void)call;
    if (is_slow) {
        sleep_us(50);
    }
    return GE_OK;
}

Test(queue, a_warm_stream_allocates_nothing_even_if_its_frames_come_to_overlap) {
    const char *graph =
        "state: {s: {type: int32, shape: [500], value: 0, next: t}}\n"
        "nodes: [{op: test.Mix, in: [s, x], out: t}, {op: test.Probe, in: t, out: a},\n"
        "        {op: test.Mix, in: a, out: y, length: 2}]\noutputs: [y]";
    hook = slow_down;
    for (int32_t threads = 1; threads <= 3; threads++) {
        ge_stream *stream =
            open_stream(session_of(logged_engine(threads, 0), graph, 1, 0), (ge_stream_options){0});
        long long warm = 0;
        for (int32_t i = 0; i < 2000; i++) {
            const ge_frame *frame = NULL;
            warm = i <= 100 ? memory.allocations : warm;
            is_slow = i > 1800;
            if ((ge_stream_room(stream) == 0 && ge_stream_take(stream, &frame, NULL)) ||
                push_frame(stream, 1, 0, NULL)) {
                cr_assert_fail("frame %d", i);
            }
        }
        ge_stream_destroy(stream);
        cr_assert_eq(memory.allocations, warm);
    }
}
