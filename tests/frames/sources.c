/* Sources: how they tell formats apart, how long they wait, and how a wait is cancelled. */
#include "frames.h"

#include <signal.h>

TestSuite(sources, .init = need_plugins, .timeout = PATIENCE);

static void put(int writer, const void *bytes, size_t size) {
    cr_assert_eq(write(writer, bytes, size), (ssize_t)size);
}

static void assert_next(ge_source *source, const void *want, size_t size, int64_t want_padding) {
    ge_error error;
    const ge_tensor *frame = NULL;
    int64_t padding = -1;
    ASSERT_OK(ge_source_read(source, &frame, &padding, &error));
    cr_assert_eq(frame ? ge_tensor_bytes(frame) : 0, size);
    cr_assert(!frame || memcmp(frame->data, want, size) == 0);
    cr_assert_eq(padding, want_padding);
}

static const char *refusal(ge_source *source, ge_status want) {
    ge_error error;
    const ge_tensor *frame = NULL;
    cr_assert_eq(ge_source_read(source, &frame, NULL, &error), want);
    cr_assert_null(frame);
    cr_assert_eq(ge_source_read(source, &frame, NULL, NULL), want);
    return test_format("%s", error.message);
}

static ge_source *piped(ge_port port, int *writer) {
    static int count;
    const char *path = make_fifo(test_format("pipe%d", count++));
    ge_source *source = open_source(test_engine(1, NULL), path, port);
    *writer = open(path, O_WRONLY);
    return source;
}

Test(sources, a_raw_frame_of_one_byte_comes_at_once) {
    int writer = -1;
    ge_source *source = piped(port_of(GE_BOOL, SCALAR), &writer);
    put(writer, BYTES("\7"));
    assert_next(source, BYTES("\1"), 0);
    put(writer, BYTES("\0"));
    assert_next(source, BYTES("\0"), 0);
    close(writer);
    assert_next(source, NULL, 0, 0);
    assert_next(source, NULL, 0, 0);
}

Test(sources, the_start_of_a_signature_is_not_lost) {
    int writer = -1;
    ge_source *source = piped(port_of(GE_INT16, SCALAR), &writer);
    put(writer, BYTES("YUV4M"));
    close(writer);
    assert_next(source, BYTES("YU"), 0);
    assert_next(source, BYTES("V4"), 0);
    ASSERT_CONTAINS(refusal(source, GE_INVALID), "cut short, at 1 of 2 bytes");
}

Test(sources, sound_waits_only_for_its_own_samples) {
    static const char *const lengths[] = {"\0\0\0\x80", "\0\0\0\0", "\xff\xff\xff\xff", "\n\0\0\0"};
    for (size_t i = 0; i < 4; i++) {
        int writer = -1;
        ge_source *source = piped(port_of(GE_INT16, SHAPE(2)), &writer);
        put(writer, WAV_HEADER, WAV_HEADER_BYTES - 4);
        put(writer, lengths[i], 4);
        put(writer, BYTES("\1\2\3\4"));
        assert_next(source, BYTES("\1\2\3\4"), 0);
        put(writer, BYTES("abcdef"));
        assert_next(source, BYTES("abcd"), 0);
        close(writer);
        assert_next(source, BYTES("ef\0\0"), 1);
        assert_next(source, NULL, 0, 0);
    }
}

Test(sources, video_waits_only_for_its_own_frame) {
    int writer = -1;
    ge_source *source = piped(port_of(GE_UINT8, GE_UNKNOWN, NULL), &writer);
    put(writer, BYTES("YUV4MPEG2 W1 H1 Cmono XCOLORRANGE=FULL\nFRAME\na"));
    assert_next(source, BYTES("aaa"), 0);
    close(writer);
    assert_next(source, NULL, 0, 0);
}

static const ge_source_info *describe(const char *name, const char *bytes, size_t size,
                                      ge_port port) {
    ge_error error;
    const ge_source_info *info = NULL;
    ge_source *source = open_source(test_engine(1, NULL), test_write_file(name, bytes, size), port);
    ASSERT_OK(ge_source_describe(source, &info, &error));
    cr_assert(info->is_file);
    return info;
}

Test(sources, a_file_tells_its_length_and_rates) {
    ge_port port = port_of(GE_FLOAT32, SHAPE(GE_UNKNOWN, 10));
    port.sample_rate = 32000;
    const ge_source_info *info = describe("a", BYTES(WAV_HEADER "\1\0\2\0\3\0"), port);
    cr_assert_str_eq(info->format, "sound");
    cr_assert(info->frames == 2 && info->sample_rate == 32000 && info->frame.shape[0] == 1);
    cr_assert(info->samples == 10 && info->channels == 1);
    cr_assert_eq(info->frame_rate[0], 3200 * info->frame_rate[1]);

    port = port_of(GE_UINT8, SHAPE(GE_UNKNOWN, GE_UNKNOWN, GE_UNKNOWN, 3));
    info = describe("b", BYTES("YUV4MPEG2 W2 H1 F30000:1001 Cmono\nFRAME\nabFRAME\ncd"), port);
    cr_assert_str_eq(info->format, "y4m");
    cr_assert(info->frames == 2 && info->frame_rate[0] == 30000 && info->frame_rate[1] == 1001);
    cr_assert_arr_eq(info->frame.shape, ((int64_t[]){1, 1, 2, 3}), 4 * sizeof(int64_t));
    info = describe("c", BYTES("YUV4MPEG2 W2 H1 F0:0 Cmono\nFRAME Xabcdef\nab"), port);
    cr_assert(info->frames == GE_UNKNOWN && info->frame_rate[0] == 0);

    info = describe("d.raw", BYTES(WAV_HEADER), port_of(GE_INT32, SCALAR));
    cr_assert_str_eq(info->format, "raw");
    cr_assert_eq(info->frames, 11);
}

Test(sources, a_recording_goes_on_past_the_length_that_32_bits_can_state) {
    ge_error error;
    const char *path = test_write_file("long", BYTES(WAV_HEADER));
    cr_assert_eq(truncate(path, WAV_HEADER_BYTES + INT64_C(5000000000)), 0);
    ge_source *source = open_source(test_engine(1, NULL), path, port_of(GE_INT16, SHAPE(500)));
    const ge_source_info *info = NULL;
    ASSERT_OK(ge_source_describe(source, &info, &error));
    cr_assert_eq(info->frames, 5000000);
}

Test(sources, a_known_format_is_never_taken_for_raw_elements) {
    static const struct {
        const char *name, *bytes, *without_plugins, *with_plugins;
    } files[] = {{"a", "RIFFxxxxWAVE", "audio plugin", "floats or int16"},
                 {"b.wav", "1234", "audio plugin", "floats or int16"},
                 {"c", "YUV4MPEG2 W1 H1\n", "video plugin", "uint8[1, 1, 3]"},
                 {"d", "\x93NUMPY..", "tofile", "tofile"},
                 {"e", "\x89PNG", "ffmpeg", "ffmpeg"},
                 {"f.MP4", "1234", "ffmpeg", "ffmpeg"}};
    ge_error error;
    ge_engine *bare = NULL;
    ge_engine_options options = {.size = sizeof options, .threads = 1, .skip_bundled = true};
    ASSERT_OK(ge_engine_create(&options, &bare, &error));
    ge_engine *full = test_engine(1, NULL);
    for (size_t i = 0; i < sizeof files / sizeof *files; i++) {
        const char *path = test_write_file(files[i].name, files[i].bytes, strlen(files[i].bytes));
        ge_port port = port_of(GE_UINT8, SHAPE(4));
        cr_assert_neq(ge_source_describe(open_source(bare, path, port), NULL, &error), GE_OK);
        ASSERT_CONTAINS(error.message, files[i].without_plugins);
        cr_assert_neq(ge_source_describe(open_source(full, path, port), NULL, &error), GE_OK);
        ASSERT_CONTAINS(error.message, files[i].with_plugins);
    }
    test_release();
    ge_engine_destroy(bare);
}

Test(sources, a_length_that_varies_is_an_error_that_names_the_flag) {
    ge_engine *engine = test_engine(1, NULL);
    const char *paths[] = {test_write_file("a", BYTES(WAV_HEADER)),
                           test_write_file("b", BYTES("1"))};
    for (size_t i = 0; i < 4; i++) {
        ge_port port = port_of(GE_FLOAT32, SHAPE(i < 2 ? 1 : GE_UNKNOWN, i < 2 ? GE_UNKNOWN : 2));
        ASSERT_CONTAINS(refusal(open_source(engine, paths[i % 2], port), GE_INVALID), "--shape");
    }
}

Test(sources, what_cannot_be_read_fails_at_once) {
    ge_error error;
    ge_source *source = NULL;
    ge_port port = port_of(GE_INT8, SCALAR);
    ge_engine *engine = test_engine(1, NULL);
    cr_assert_eq(ge_source_create(engine, test_temporary_path("none"), &port, &source, &error),
                 GE_IO);
    ASSERT_CONTAINS(error.message, "No such file");
    cr_assert_eq(ge_source_create(engine, test_temporary_path("."), &port, &source, &error), GE_IO);
    ASSERT_CONTAINS(error.message, "Is a directory");
    close(STDIN_FILENO);
    cr_assert_eq(ge_source_create(engine, "-", &port, &source, &error), GE_IO);
    cr_assert_eq(ge_source_create(engine, "-", NULL, &source, &error), GE_INVALID);
    cr_assert_null(source);
}

static void *cancel_soon(void *source) {
    usleep(10000);
    ge_source_cancel(source);
    return NULL;
}

Test(sources, another_thread_cancels_a_wait_at_any_byte) {
    static const struct {
        const char *bytes;
        size_t size;
        ge_type type;
    } starts[] = {{BYTES(""), GE_INT16},
                  {BYTES("\1"), GE_INT16},
                  {BYTES("RIF"), GE_INT16},
                  {WAV_HEADER, 30, GE_INT16},
                  {BYTES(WAV_HEADER "\1\2"), GE_INT16},
                  {BYTES("fLaC\0\0\0\x22\0\0\0\0\0"), GE_INT16},
                  {BYTES("YUV4MPEG2 W"), GE_UINT8},
                  {BYTES("YUV4MPEG2 W1 H1\nFRAME\na"), GE_UINT8}};
    for (size_t i = 0; i < sizeof starts / sizeof *starts; i++) {
        int writer = -1;
        ge_source *source = piped(port_of(starts[i].type, SHAPE(1, 1, 3)), &writer);
        put(writer, starts[i].bytes, starts[i].size);
        pthread_t thread;
        cr_assert_eq(pthread_create(&thread, NULL, cancel_soon, source), 0);
        refusal(source, GE_CANCELLED);
        pthread_join(thread, NULL);
        close(writer);
    }
}

static ge_source *_Atomic interrupted;

static void on_alarm(int number) {
    (void)number;
    ge_source_cancel(interrupted); /* NOLINT(bugprone-signal-handler): it is safe there */
}

Test(sources, a_signal_handler_cancels_the_wait_for_a_writer) {
    interrupted = open_source(test_engine(1, NULL), make_fifo("pipe"), port_of(GE_INT8, SCALAR));
    signal(SIGALRM, on_alarm);
    ualarm(10000, 0);
    refusal(interrupted, GE_CANCELLED);
}

Test(sources, a_cancel_also_ends_a_source_that_never_waits) {
    const char *path = test_write_file("a", BYTES("123"));
    ge_source *source = open_source(test_engine(1, NULL), path, port_of(GE_INT8, SCALAR));
    assert_next(source, BYTES("1"), 0);
    ge_source_cancel(source);
    refusal(source, GE_CANCELLED);
}
