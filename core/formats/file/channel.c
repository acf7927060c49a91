/* Reads and writes the file or pipe of a source or a sink, and waits for it with poll. */
#include "channel.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

/* Nothing signals that a FIFO has gained a reader, so opening it is tried this often. */
enum { RETRY_MS = 10 };

GE_ONCE ge_status ge_channel_create(const ge_registry *registry, const char *path, size_t size,
                                    ge_channel **channel, ge_error *error) {
    ge_arena arena = {.heap = registry->arena.heap};
    ge_channel *self = ge_arena_allocate(&arena, 1, size + strlen(path) + 1);
    *channel = self;
    if (!self) {
        return ge_heap_fail(arena.heap, error);
    }
    char *copy = memcpy((char *)self + size, path, strlen(path));
    self->io = (ge_io){registry->host, registry, copy, GE_UNKNOWN, NULL};
    self->arena = arena;
    self->descriptor = self->waker = -1;
    return GE_OK;
}

GE_ONCE void ge_channel_destroy(ge_channel *self) {
    if (!self) {
        return;
    }
    if (self->close) {
        self->close(&self->io);
    }
    if (self->descriptor >= 0) {
        close(self->descriptor);
    }
    if (self->waker >= 0) {
        close(self->waker);
    }
    ge_arena arena = self->arena;
    ge_arena_clear(&arena);
}

GE_ONCE int ge_channel_open(ge_channel *self, int flags) {
    bool is_standard = strcmp(self->io.path, "-") == 0;
    self->descriptor =
        is_standard ? fcntl(flags == O_RDONLY ? STDIN_FILENO : STDOUT_FILENO, F_DUPFD_CLOEXEC, 3)
                    : open(self->io.path, flags | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0666);
    int number = self->descriptor < 0 ? errno : 0;
    /* Only now, or it would take the number of a standard stream that is closed. */
    if (self->waker < 0) {
        self->waker = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    }
    struct stat facts;
    if (self->waker < 0 || (number == 0 && fstat(self->descriptor, &facts) != 0)) {
        return errno;
    }
    if (number != 0) {
        return number;
    }
    /* A standard stream that is not ours from its first byte on counts as a pipe. */
    if (S_ISREG(facts.st_mode) && lseek(self->descriptor, 0, SEEK_CUR) == 0 &&
        !(fcntl(self->descriptor, F_GETFL) & O_APPEND)) {
        self->io.length = facts.st_size;
    }
    return S_ISDIR(facts.st_mode) ? EISDIR : 0;
}

GE_ONCE void ge_channel_cancel(ge_channel *self) {
    if (self) {
        int saved = errno;
        /* Relaxed: it publishes nothing else. */
        atomic_store_explicit(&self->cancelled, true, memory_order_relaxed);
        eventfd_write(self->waker, 1);
        errno = saved;
    }
}

GE_ONCE ge_status ge_host_io_fail(ge_io *io, ge_status status, const char *format,
                                  va_list arguments) {
    ge_error *error = &((ge_channel *)io)->error;
    if (error->status == GE_OK) {
        ge_error_format(error, status, &(ge_location){.file = io->path}, format, arguments);
    }
    return error->status;
}

GE_ONCE ge_status ge_channel_fail(ge_channel *self, ge_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    status = ge_host_io_fail(&self->io, status, format, arguments);
    va_end(arguments);
    return status;
}

GE_ONCE ge_status ge_channel_fail_system(ge_channel *self, const char *verb, int number) {
    ge_status status = number == EPIPE || number == ECANCELED ? GE_CANCELLED : GE_IO;
    if (self->error.status == GE_OK) {
        ge_error_write(&self->error, status, NULL, "cannot %s '%s': %s", verb, self->io.path,
                       strerror(number));
    }
    return self->error.status;
}

ge_status ge_channel_report(ge_channel *self, ge_status status, ge_error *error) {
    if (status != GE_OK) {
        ge_channel_fail(self, status, "its format's plugin failed");
    }
    if (error && self->error.status != GE_OK) {
        *error = self->error;
    }
    return self->error.status;
}

GE_ONCE void *ge_host_io_allocate(ge_io *io, size_t bytes) {
    ge_channel *self = (ge_channel *)io;
    void *memory = bytes <= PTRDIFF_MAX ? ge_arena_aligned(&self->arena, bytes) : NULL;
    if (!memory && self->error.status == GE_OK) {
        ge_heap_explain(self->arena.heap, &self->error);
    }
    return memory;
}

ge_status ge_channel_wait(ge_channel *self, short events) {
    struct pollfd watched[] = {{self->descriptor, events, 0}, {self->waker, POLLIN, 0}};
    int ready = 0;
    do {
        ready = poll(watched, 2, self->descriptor < 0 ? RETRY_MS : -1);
    } while (ready < 0 && errno == EINTR);
    /* A frame that can be written whole is not torn by a cancel. */
    if (ready < 0 || (watched[1].revents && (events == POLLIN || !watched[0].revents))) {
        ge_channel_fail_system(self, "wait for", ready < 0 ? errno : ECANCELED);
    }
    return self->error.status;
}

/* The poll comes first, since a FIFO that has had no writer yet reads as if it had ended. */
static size_t read_some(ge_channel *self, void *to, size_t most) {
    while (self->error.status == GE_OK && ge_channel_wait(self, POLLIN) == GE_OK) {
        ssize_t got = read(self->descriptor, to, most);
        if (got >= 0) {
            return (size_t)got;
        }
        if (errno != EINTR && errno != EAGAIN) {
            ge_channel_fail_system(self, "read", errno);
        }
    }
    return 0;
}

bool ge_channel_fill(ge_channel *self) {
    if (self->start == self->end) {
        self->start = self->end = 0;
    }
    size_t got = read_some(self, self->buffer + self->end, GE_CHANNEL_BUFFER - self->end);
    self->end += got;
    return got > 0;
}

ge_status ge_host_io_read(ge_io *io, void *to, size_t least, size_t most, size_t *got) {
    ge_channel *self = (ge_channel *)io;
    size_t done = 0;
    for (size_t step = 1; step > 0 && done < most && (done < least || self->start < self->end);
         done += step) {
        if (self->start == self->end && most - done >= GE_CHANNEL_BUFFER) {
            step = read_some(self, (char *)to + done, most - done);
            continue;
        }
        if (self->start == self->end) {
            ge_channel_fill(self);
        }
        step = self->end - self->start < most - done ? self->end - self->start : most - done;
        memcpy((char *)to + done, self->buffer + self->start, step);
        self->start += step;
    }
    *got = done;
    return self->error.status;
}

ge_status ge_host_io_write(ge_io *io, const void *bytes, size_t size) {
    ge_channel *self = (ge_channel *)io;
    bool is_file = io->length >= 0;
    if (self->error.status == GE_OK && !self->is_written) {
        self->is_written = true;
        if (is_file && ftruncate(self->descriptor, 0) != 0) {
            ge_channel_fail_system(self, "write", errno);
        }
    }
    /* Standard output may block, but not for this much once poll has found room. */
    size_t most = !is_file && strcmp(io->path, "-") == 0 ? PIPE_BUF : size;
    for (size_t done = 0; done < size && self->error.status == GE_OK &&
                          (is_file || ge_channel_wait(self, POLLOUT) == GE_OK);) {
        ssize_t put = write(self->descriptor, (const char *)bytes + done,
                            size - done < most ? size - done : most);
        if (put >= 0) {
            done += (size_t)put;
        } else if (errno != EINTR && errno != EAGAIN) {
            ge_channel_fail_system(self, "write", errno);
            if (is_file && ftruncate(self->descriptor, io->length) != 0) {
                ge_error_append(&self->error, "; it ends in part of a frame");
            }
        }
    }
    if (is_file && self->error.status == GE_OK) {
        self->position += (int64_t)size;
        io->length = ge_max(io->length, self->position);
    }
    return self->error.status;
}

void ge_host_io_seek(ge_io *io, int64_t offset) {
    ge_channel *self = (ge_channel *)io;
    self->start = self->end = 0;
    self->position = offset;
    if (lseek(self->descriptor, offset, SEEK_SET) < 0) {
        ge_channel_fail_system(self, "seek in", errno);
    }
}
