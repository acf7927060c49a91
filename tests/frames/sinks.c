/* Sinks: what they leave behind when a stream fails, a disk fills up or a pipe stalls. */
#include "frames.h"

#include <signal.h>
#include <sys/resource.h>

TestSuite(sinks, .init = need_plugins, .timeout = PATIENCE);

static const char *const names[] = {"out.raw", "out.wav", "out.y4m"};

/* A frame of 300 elements that the format of `names[kind]` takes. */
static ge_tensor frame_for(size_t kind) {
    return kind == 1 ? test_tensor(GE_INT16, SHAPE(300), NULL)
                     : test_tensor(GE_UINT8, SHAPE(10, 10, 3), NULL);
}

static ge_sink *open_sink(const char *path, const ge_tensor *frame) {
    ge_error error;
    ge_sink *sink = NULL;
    ge_port port = {.size = sizeof port, .tensor = *frame, .sample_rate = 8000};
    ASSERT_OK(ge_sink_create(test_engine(1, NULL), path, &port, NULL, &sink, &error));
    return sink;
}

static int64_t size_of(const char *path) {
    struct stat facts;
    return stat(path, &facts) == 0 ? facts.st_size : -1;
}

Test(sinks, one_that_gets_no_frame_leaves_no_trace_unless_it_is_closed) {
    static const int64_t empty_sizes[] = {0, WAV_HEADER_BYTES, 57};
    ge_error error;
    for (size_t kind = 0; kind < 3; kind++) {
        const char *path = test_temporary_path(names[kind]);
        ge_tensor frame = frame_for(kind);
        ge_sink_destroy(open_sink(path, &frame));
        cr_assert_eq(size_of(path), -1);

        test_write_file(names[kind], BYTES("older"));
        ge_sink *sink = open_sink(path, &frame);
        ge_tensor unfit = test_tensor(GE_INT64, SHAPE(2), NULL);
        cr_assert(kind == 0 || ge_sink_write(sink, &unfit, 0, NULL) == GE_INVALID);
        ge_sink_destroy(sink);
        assert_file(path, BYTES("older"));

        sink = open_sink(path, &frame);
        ASSERT_OK(ge_sink_close(sink, &error));
        ge_sink_destroy(sink);
        cr_assert_eq(size_of(path), empty_sizes[kind]);
    }
}

Test(sinks, a_wav_is_whole_after_each_frame_and_drops_the_padding) {
    ge_error error;
    const char *path = test_temporary_path("out.wav");
    ge_tensor frame = test_tensor(GE_INT16, SHAPE(2), "abcd");
    ge_sink *sink = open_sink(path, &frame);
    char want[] = WAV_HEADER "abcdab";
    for (int padding = 0; padding < 2; padding++) {
        ASSERT_OK(ge_sink_write(sink, &frame, padding, &error));
        uint32_t size = 4 + 2 * padding;
        memcpy(want + 4, &(uint32_t){size + 36}, 4);
        memcpy(want + 40, &size, 4);
        assert_file(path, want, WAV_HEADER_BYTES + size);
    }
    ge_sink_destroy(sink);
}

Test(sinks, a_full_disk_leaves_whole_frames) {
    static const int64_t sizes[] = {900, WAV_HEADER_BYTES + 600, 57 + 3 * 306};
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    for (size_t kind = 0; kind < 3; kind++) {
        const char *path = test_temporary_path(names[kind]);
        ge_tensor frame = frame_for(kind);
        ge_sink *sink = open_sink(path, &frame);
        ge_error error = {0};
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){1001, before.rlim_max});
        for (int i = 0; i < 10; i++) {
            ge_sink_write(sink, &frame, 0, &error);
        }
        setrlimit(RLIMIT_FSIZE, &before);
        cr_assert_eq(error.status, GE_IO);
        ASSERT_CONTAINS(error.message, names[kind]);
        cr_assert_eq(ge_sink_close(sink, NULL), GE_IO);
        ge_sink_destroy(sink);
        cr_assert_eq(size_of(path), sizes[kind]);
        const ge_source_info *info = NULL;
        ge_port port = {.size = sizeof port, .tensor = frame};
        ASSERT_OK(ge_source_describe(open_source(test_engine(1, NULL), path, port), &info, &error));
        cr_assert_eq(info->frames, kind == 1 ? 1 : 3);
    }
}

Test(sinks, each_frame_reaches_a_pipe_at_once_until_its_reader_leaves) {
    static const ssize_t sizes[] = {300, WAV_HEADER_BYTES + 600, 57 + 306};
    signal(SIGPIPE, SIG_IGN);
    ge_error error;
    for (size_t kind = 0; kind < 3; kind++) {
        const char *path = make_fifo(names[kind]);
        ge_tensor frame = frame_for(kind);
        ge_sink *sink = open_sink(path, &frame);
        int reader = open(path, O_RDONLY | O_NONBLOCK);
        ASSERT_OK(ge_sink_write(sink, &frame, 0, &error));
        char bytes[1000];
        cr_assert_eq(read(reader, bytes, sizeof bytes), sizes[kind]);
        cr_assert(kind != 1 || memcmp(bytes + 36, BYTES("data\xff\xff\xff\xff")) == 0);
        close(reader);
        cr_assert_eq(ge_sink_write(sink, &frame, 0, &error), GE_CANCELLED);
        ge_sink_destroy(sink);
    }
}

static void *cancel_soon(void *sink) {
    usleep(30000);
    ge_sink_cancel(sink);
    return NULL;
}

Test(sinks, the_wait_for_a_reader_or_for_room_can_be_cancelled) {
    ge_tensor frame = test_tensor(GE_UINT8, SHAPE(4 << 20), NULL);
    for (int has_reader = 0; has_reader < 2; has_reader++) {
        const char *path = make_fifo(has_reader ? "stalled" : "unread");
        int reader = open(has_reader ? path : "/dev/null", O_RDONLY | O_NONBLOCK);
        ge_sink *sink = open_sink(path, &frame);
        pthread_t thread;
        cr_assert_eq(pthread_create(&thread, NULL, cancel_soon, sink), 0);
        cr_assert_eq(ge_sink_write(sink, &frame, 0, NULL), GE_CANCELLED);
        pthread_join(thread, NULL);
        ge_sink_destroy(sink);
        close(reader);
        cr_assert_eq(size_of(path), 0);
    }
}

Test(sinks, what_cannot_be_written_fails_before_any_frame) {
    static const struct {
        const char *name, *message;
    } cases[] = {{"in", "this is the source"},  {"none/out", "No such file"},
                 {"out.wav", "--sample-rate"},  {"out.flac", "written as .wav"},
                 {"out.y4m", "not int16[2]"},   {"out.npy", "written as .raw"},
                 {"out.mp4", "written as .raw"}};
    ge_error error;
    ge_engine *engine = test_engine(1, NULL);
    ge_port port = port_of(GE_INT16, SHAPE(2));
    ge_source *source = open_source(engine, test_write_file("in", BYTES("1234")), port);
    ASSERT_OK(ge_source_describe(source, NULL, &error));
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        ge_sink *sink = NULL;
        const char *path = test_temporary_path(cases[i].name);
        cr_assert_neq(ge_sink_create(engine, path, &port, source, &sink, &error), GE_OK);
        ASSERT_CONTAINS(error.message, cases[i].message);
        cr_assert_eq(size_of(path), i == 0 ? 4 : -1);
    }
}

Test(sinks, frames_must_keep_their_size_or_channels) {
    ge_tensor others[] = {test_tensor(GE_INT16, SHAPE(2, 150), NULL),
                          test_tensor(GE_UINT8, SHAPE(5, 20, 3), NULL)};
    ge_error error;
    for (size_t kind = 1; kind < 3; kind++) {
        ge_tensor frame = frame_for(kind);
        ge_sink *sink = open_sink(test_temporary_path(names[kind]), &frame);
        ASSERT_OK(ge_sink_write(sink, &frame, 0, &error));
        cr_assert_eq(ge_sink_write(sink, &others[kind - 1], 0, &error), GE_INVALID);
        ASSERT_CONTAINS(error.message, "change from");
        ge_sink_destroy(sink);
    }
}
