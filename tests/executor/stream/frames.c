/* Pushes and takes frames of one number. */
#include "frames.h"

const char running_total[] = "state: {total: {type: int32, value: [0], next: sum}}\n"
                             "nodes: [{op: Add, in: [total, x], out: sum},\n"
                             "        {op: test.Probe, in: sum, out: seen},\n"
                             "        {op: test.Fail, in: [seen, n], out: y, at: -1}]\n"
                             "outputs: [y]";

ge_stream *open_stream(ge_session *session, ge_stream_options options) {
    options.size = sizeof options;
    ge_stream *stream = NULL;
    ge_error error;
    ASSERT_OK(ge_stream_create(session, &options, &stream, &error));
    return stream;
}

ge_status push_frame(ge_stream *stream, int32_t x, int32_t n, ge_error *error) {
    ge_tensor inputs[] = {{&x, GE_INT32, 1, {1}}, {&n, GE_INT32, 0, {0}}};
    return ge_stream_push(stream, (const ge_tensor *[]){&inputs[0], &inputs[1]}, error);
}

void push_range(ge_stream *stream, int32_t first, int32_t last) {
    ge_error error;
    for (int32_t x = first; x <= last; x++) {
        ASSERT_OK(push_frame(stream, x, 0, &error));
    }
}

const ge_frame *expect_frame(ge_stream *stream, int64_t number, int32_t value) {
    const ge_frame *frame = NULL;
    ge_error error;
    ASSERT_OK(ge_stream_take(stream, &frame, &error));
    cr_assert_not_null(frame);
    cr_assert_eq(frame->number, number, "frame %d", (int)frame->number);
    cr_assert_eq(test_element(frame->outputs, 0), value, "%g", test_element(frame->outputs, 0));
    return frame;
}

void expect_end(ge_stream *stream) {
    const ge_frame *frame = &(ge_frame){0};
    ge_error error;
    ASSERT_OK(ge_stream_take(stream, &frame, &error));
    cr_assert_null(frame);
}

const char *take_error(ge_stream *stream, ge_status status) {
    const ge_frame *frame = NULL;
    ge_error error = {0};
    cr_assert_eq(ge_stream_take(stream, &frame, &error), status, "%s", error.message);
    cr_assert(error.status == status && (!frame || !frame->outputs));
    return test_format("%s", error.message);
}

int32_t state_of(const ge_session *session) {
    return (int32_t)test_element(ge_session_state(session, 0), 0);
}
