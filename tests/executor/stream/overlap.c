/* Which parts of a stream's frames run at the same time. A hook holds one frame until another has
 * come as far as it should, so that a stream which does not overlap them fails. */
#include "frames.h"

#include <sys/wait.h>
#include <unistd.h>

static atomic_int reached[3]; /* by a node's id, how many frames have come to it */

static int32_t id_of(const ge_call *call) {
    return (int32_t)ge_node_int(call->node, "id");
}

static int32_t value_of(const ge_call *call) {
    return *(const int32_t *)call->in[0]->data;
}

static ge_status hold_second_stage(ge_call *call) {
    bool is_first_frame = ++reached[id_of(call)] == 1;
    return id_of(call) != 2 || !is_first_frame || await_count(&reached[1], 2) ? GE_OK : GE_FAILED;
}

/* The second stage's state is listed first, and has a node that reads nothing else. */
Test(overlap, a_frame_enters_a_stage_while_the_one_before_is_in_the_next) {
    const char *graph = "state: {b: {type: int32, value: [0], next: second},\n"
                        "        a: {type: int32, value: [0], next: first}}\n"
                        "nodes: [{op: Abs, in: b, out: old},\n"
                        "        {op: Add, in: [a, x], out: p},\n"
                        "        {op: test.Probe, in: p, out: first, id: 1},\n"
                        "        {op: Add, in: [old, first], out: q},\n"
                        "        {op: test.Probe, in: q, out: second, id: 2}]\n"
                        "outputs: [second]";
    hook = hold_second_stage;
    ge_stream *stream =
        open_stream(session_of(logged_engine(2, 0), graph, 1, 0), (ge_stream_options){0});
    push_range(stream, 1, 3);
    expect_frame(stream, 0, 1);
    expect_frame(stream, 1, 1 + 3);
    expect_frame(stream, 2, 1 + 3 + 6);
    ge_stream_destroy(stream);
}

static ge_status meet(ge_call *call) {
    (void)call;
    reached[0]++;
    return await_count(&reached[0], 3) ? GE_OK : GE_FAILED;
}

Test(overlap, the_work_after_a_state_is_written_runs_side_by_side) {
    hook = meet;
    ge_stream *stream =
        open_stream(session_of(logged_engine(3, 0), running_total, 1, 0), (ge_stream_options){0});
    push_range(stream, 1, 3);
    expect_frame(stream, 0, 1);
    expect_frame(stream, 1, 3);
    expect_frame(stream, 2, 6);
    ge_stream_destroy(stream);
}

static ge_status count_in_order(ge_call *call) {
    if (id_of(call) == 0) {
        sleep_us(value_of(call) % 2 ? 500 : 0);
        return GE_OK;
    }
    return ++reached[1] == value_of(call) ? GE_OK : GE_FAILED;
}

Test(overlap, an_impure_node_sees_frames_in_order_and_none_after_a_failure) {
    const char *graph =
        "nodes: [{op: test.Probe, in: x, out: a}, {op: test.Hook, in: a, out: b, id: 1},\n"
        "        {op: test.Probe, in: b, out: c},\n"
        "        {op: test.Fail, in: [c, n], out: y, at: -1}]\n"
        "outputs: [y]";
    hook = count_in_order;
    ge_stream *stream =
        open_stream(session_of(logged_engine(4, 0), graph, 1, 0), (ge_stream_options){.queue = 30});
    push_range(stream, 1, 20);
    cr_assert_eq(push_frame(stream, 21, FAILING_N, NULL), GE_OK);
    push_range(stream, 22, 25);
    for (int32_t i = 0; i < 20; i++) {
        expect_frame(stream, i, i + 1);
    }
    take_error(stream, GE_INVALID);
    ge_stream_destroy(stream);
    cr_assert_eq(reached[1], 21);
}

static ge_status hold_until_the_next_runs(ge_call *call) {
    reached[value_of(call)]++;
    return value_of(call) == 1 || await_count(&reached[1], 1) ? GE_OK : GE_FAILED;
}

Test(overlap, a_take_returns_while_its_own_thread_is_in_an_endless_frame) {
    const char *graph =
        "nodes: [{op: While, in: [n, x], out: [m, y], cond: test, body: body}]\noutputs: [y]\n"
        "subgraphs:\n"
        "  test: {inputs: [n, x], outputs: [again],\n"
        "         nodes: [{op: Greater, in: [n, zero], out: again}]}\n"
        "  body: {inputs: [n, x], outputs: [m, y],\n"
        "         nodes: [{op: test.Probe, in: x, out: y}, {op: Sub, in: [n, one], out: m}]}";
    hook = hold_until_the_next_runs;
    ge_stream *stream =
        open_stream(session_of(logged_engine(2, 0), graph, 1, 0), (ge_stream_options){0});
    cr_assert_eq(push_frame(stream, 0, 1, NULL), GE_OK);
    cr_assert(await_count(&reached[0], 1)); /* so the worker has it */
    cr_assert_eq(push_frame(stream, 1, INT32_MAX, NULL), GE_OK);
    expect_frame(stream, 0, 0);
    ge_stream_destroy(stream);
}

static ge_status load_slowly(void *user, int64_t frame, const ge_tensor **inputs, ge_error *error) {
    (void)user, (void)inputs, (void)error;
    sleep_us(100);
    reached[0] += frame == 201;
    return frame != 200 || await_count(&reached[0], 1) ? GE_OK : GE_FAILED;
}

Test(overlap, frames_that_are_short_but_for_their_loading_still_do) {
    ge_stream *stream = open_stream(
        session_of(logged_engine(2, 0), "outputs: [n]", 1, 0),
        (ge_stream_options){.flags = GE_STREAM_INDEPENDENT, .queue = 300, .load = load_slowly});
    push_range(stream, 0, 210);
    for (int32_t i = 0; i <= 210; i++) {
        expect_frame(stream, i, 0);
    }
    ge_stream_destroy(stream);
}

static void note_frame(void *frames, const ge_event *event) {
    *(atomic_int *)frames |= event->kind == GE_EVENT_NODE ? 1 << (event->frame + 1) : 0;
}

Test(overlap, events_have_the_number_of_their_frame) {
    atomic_int frames = 0;
    ge_session *session = session_of(logged_engine(2, 0), running_total, 1, 0);
    ge_session_observe(session, note_frame, &frames);
    ge_stream *stream = open_stream(session, (ge_stream_options){0});
    push_range(stream, 1, 2);
    expect_frame(stream, 0, 1);
    expect_frame(stream, 1, 3);
    ge_stream_destroy(stream);
    cr_assert_eq(frames, 2 + 4);
    test_run(session, NULL, 0);
    cr_assert_eq(frames, 1 + 2 + 4);
}

/* NULL unless all is right. It asserts nothing, since it runs on other threads and in a child. */
static void *stream_a_total(void *session) {
    ge_stream *stream = NULL;
    bool is_right = ge_stream_create(session, NULL, &stream, NULL) == GE_OK;
    for (int32_t pushed = 0, taken = 0; is_right && taken < 300; taken++) {
        while (pushed < 300 && ge_stream_room(stream) > 0 && !push_frame(stream, 1, 0, NULL)) {
            pushed++;
        }
        const ge_frame *frame = NULL;
        is_right = ge_stream_take(stream, &frame, NULL) == GE_OK && frame &&
                   *(const int32_t *)frame->outputs->data == taken + 1;
    }
    ge_stream_destroy(stream);
    return is_right ? session : NULL;
}

static ge_status take_a_while(ge_call *call) {
    (void)call;
    sleep_us(20);
    return GE_OK;
}

Test(overlap, more_streams_than_threads_share_an_engine) {
    hook = take_a_while;
    ge_model *model = model_of(logged_engine(3, 0), running_total, 0);
    pthread_t threads[6];
    for (size_t i = 0; i < GE_COUNT_OF(threads); i++) {
        cr_assert_eq(pthread_create(&threads[i], NULL, stream_a_total, test_session(model)), 0);
    }
    for (size_t i = 0; i < GE_COUNT_OF(threads); i++) {
        void *result = NULL;
        cr_assert(pthread_join(threads[i], &result) == 0 && result);
    }
}

Test(overlap, a_stream_needs_no_workers_after_fork) {
    ge_session *session = test_session(model_of(logged_engine(3, 0), running_total, 0));
    pid_t child = fork();
    if (child == 0) {
        _exit(!stream_a_total(session));
    }
    int status = -1;
    cr_assert(waitpid(child, &status, 0) == child && status == 0);
}
