/* Frames of strings: a line never waits for the next, and no pointer reaches or leaves a file. */
#include "frames.h"

TestSuite(lines, .timeout = PATIENCE);

Test(lines, a_line_comes_as_soon_as_it_ends) {
    const char *path = make_fifo("pipe");
    ge_source *source = open_source(test_engine(1, NULL), path, port_of(GE_STRING, SCALAR));
    int writer = open(path, O_WRONLY);
    static const char *const steps[][2] = {{"a\r", "a"}, {"\nRIFF\n", "RIFF"}, {"\n", ""}};
    ge_error error;
    const ge_tensor *frame = NULL;
    for (size_t i = 0; i < 3; i++) {
        cr_assert_gt(write(writer, steps[i][0], strlen(steps[i][0])), 0);
        ASSERT_OK(ge_source_read(source, &frame, NULL, &error));
        const ge_string *line = frame->data;
        cr_assert_str_eq(test_format("%.*s", (int)line->length, line->text), steps[i][1]);
    }
    close(writer);
    ASSERT_OK(ge_source_read(source, &frame, NULL, &error));
    cr_assert_null(frame);
}

Test(lines, a_sink_refuses_frames_that_its_format_cannot_hold) {
    ge_tensor text = {&(ge_string){"a", 1}, GE_STRING, 0, {0}};
    ge_tensor number = {&(int64_t){1}, GE_INT64, 0, {0}};
    ge_tensor empty = {NULL, GE_SEQUENCE | GE_INT64, 1, {0}};
    const ge_tensor *cases[][2] = {{&text, &number}, {&number, &text}, {&empty, &empty}};
    ge_error error;
    for (size_t i = 0; i < 3; i++) {
        ge_port port = {.size = sizeof port, .tensor = *cases[i][0]};
        ge_sink *sink = NULL;
        ASSERT_OK(ge_sink_create(test_engine(1, NULL), test_temporary_path("out"), &port, NULL,
                                 &sink, &error));
        cr_assert_eq(ge_sink_write(sink, cases[i][1], 0, NULL), GE_INVALID);
        ge_sink_destroy(sink);
    }
}
