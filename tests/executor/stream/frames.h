/* What the tests of streams share. */
#ifndef GE_TESTS_EXECUTOR_STREAM_FRAMES_H
#define GE_TESTS_EXECUTOR_STREAM_FRAMES_H

#include "../fixture.h"

/* Adds `x` to its state in every frame, and gives that. It fails if `n` is FAILING_N. */
extern const char running_total[];

/* The test destroys it. */
ge_stream *open_stream(ge_session *session, ge_stream_options options);
/* Pushes a frame whose `x` is [x]. */
ge_status push_frame(ge_stream *stream, int32_t x, int32_t n, ge_error *error);
/* Pushes x = first to last, with n = 0. */
void push_range(ge_stream *stream, int32_t first, int32_t last);
/* Asserts the next frame's number, and the first element of its first output. */
const ge_frame *expect_frame(ge_stream *stream, int64_t number, int32_t value);
void expect_end(ge_stream *stream);
/* The message with which the next take fails. */
const char *take_error(ge_stream *stream, ge_status status);
/* The first element of the first state. */
int32_t state_of(const ge_session *session);

#endif
