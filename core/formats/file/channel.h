/* The file or pipe behind a ge_io: reads and writes whose waits can be cancelled. */
#ifndef GE_CORE_FORMATS_FILE_CHANNEL_H
#define GE_CORE_FORMATS_FILE_CHANNEL_H

#include "file.h"
#include "plugin/registry.h"

typedef struct ge_channel {
    ge_io io;
    ge_arena arena;                /* which holds the channel itself */
    const ge_frame_format *format; /* NULL until it is chosen */
    void (*close)(ge_io *);        /* the format's, for this direction; may be NULL */
    int descriptor;                /* -1 until it is open */
    int waker;                     /* an eventfd, which a cancel makes readable for good */
    atomic_bool cancelled;
    bool is_written;       /* until then, a sink's file keeps what it had */
    int64_t position;      /* of the next write */
    unsigned char *buffer; /* what was read ahead lies from `start` to `end` */
    size_t start, end;
    ge_error error; /* the first failure */
} ge_channel;

enum { GE_CHANNEL_BUFFER = 16384 };

/* Makes a zeroed struct of `size` bytes that starts with a channel, which is not open yet. */
ge_status ge_channel_create(const ge_registry *registry, const char *path, size_t size,
                            ge_channel **channel, ge_error *error);
/* Accepts NULL. */
void ge_channel_destroy(ge_channel *self);
/* Opens the path, or for "-" the standard stream. It never waits, and returns an errno or 0. */
int ge_channel_open(ge_channel *self, int flags);
/* Any thread or signal handler may call it. Accepts NULL. */
void ge_channel_cancel(ge_channel *self);
/* Waits until the descriptor is ready for `events`, or for a moment if it is not open. */
ge_status ge_channel_wait(ge_channel *self, short events);
/* Adds at least a byte to the buffer, which must have room. False at the end, and on failure. */
bool ge_channel_fill(ge_channel *self);
/* ge_io_fail, compiled once for the whole library. */
GE_PRINTF(3, 4)
ge_status ge_channel_fail(ge_channel *self, ge_status status, const char *format, ...);
/* Records that the system refused to read or to write. */
ge_status ge_channel_fail_system(ge_channel *self, const char *verb, int number);
/* Takes the status that a format gave, and hands the first failure to the caller. */
ge_status ge_channel_report(ge_channel *self, ge_status status, ge_error *error);

/* For the host table. */
ge_status ge_host_io_fail(ge_io *io, ge_status status, const char *format, va_list arguments);
void *ge_host_io_allocate(ge_io *io, size_t bytes);
ge_status ge_host_io_read(ge_io *io, void *to, size_t least, size_t most, size_t *got);
ge_status ge_host_io_write(ge_io *io, const void *bytes, size_t size);
void ge_host_io_seek(ge_io *io, int64_t offset);

#endif
