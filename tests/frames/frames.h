/* What the tests of sources and sinks share. A read that waits for too much fails by a timeout. */
#ifndef GE_TESTS_FRAMES_FRAMES_H
#define GE_TESTS_FRAMES_FRAMES_H

#include "support.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

enum { PATIENCE = 120, WAV_HEADER_BYTES = 44 };

/* Mono, 16 bits at 8000 Hz, with the lengths that a recorder writes to a pipe. */
#define WAV_HEADER                                                                                 \
    "RIFF\x24\0\0\x80WAVEfmt \x10\0\0\0\1\0\1\0\x40\x1f\0\0\x80\x3e\0\0\2\0\x10\0data\0\0\0\x80"
/* A literal and its length, as two arguments. */
#define BYTES(literal) literal, sizeof(literal) - 1

static inline ge_port port_of(ge_type type, int32_t rank, const int64_t *shape) {
    ge_port port = {.size = sizeof port, .tensor = {.type = type, .rank = rank}};
    for (int32_t axis = 0; axis < rank; axis++) {
        port.tensor.shape[axis] = shape[axis];
    }
    return port;
}

static inline void need_plugins(void) {
    if (access(TEST_PLUGIN_DIR "/audio.so", F_OK) != 0 ||
        access(TEST_PLUGIN_DIR "/video.so", F_OK) != 0) {
        cr_skip_test("the audio or the video plugin was left out of the build");
    }
}

static inline void destroy_source(void *source) {
    ge_source_destroy(source);
}

static inline ge_source *open_source(ge_engine *engine, const char *path, ge_port port) {
    ge_error error;
    ge_source *source = NULL;
    ASSERT_OK(ge_source_create(engine, path, &port, &source, &error));
    test_defer(destroy_source, source);
    return source;
}

static inline char *make_fifo(const char *name) {
    char *path = test_temporary_path(name);
    cr_assert_eq(mkfifo(path, 0600), 0);
    return path;
}

static inline void assert_file(const char *path, const void *want, size_t size) {
    char got[512];
    int file = open(path, O_RDONLY);
    cr_assert_geq(file, 0);
    cr_assert_eq(read(file, got, sizeof got), (ssize_t)size);
    cr_assert_arr_eq(got, want, size);
    close(file);
}

#endif
