/* Writes lines to standard output, in batches when they come fast.
 *
 * The main thread may compute for any length of time once it has held a line back, so a thread
 * that otherwise sleeps writes such lines. It also notices a reader that has gone. */
#include "streaming.h"

#include <poll.h>
#include <signal.h>
#include <stdio_ext.h>
#include <sys/eventfd.h>

#define HOLD_MS 5
/* How long a reader may keep the command waiting after a signal to stop. */
#define PATIENCE_MS 250

/* A pipe that has room takes PIPE_BUF bytes whole and at once. So only the poll waits, and
 * giving up there cuts no line of that length short. */
static void write_out(printer *self, const char *bytes, size_t length) {
    if (self->is_terminal && length > 0) {
        flockfile(stderr);
        progress_erase();
    }
    for (size_t done = 0; done < length && !self->failure;) {
        int ready = poll(&(struct pollfd){.fd = STDOUT_FILENO, .events = POLLOUT}, 1, PATIENCE_MS);
        size_t piece = length - done < PIPE_BUF ? length - done : PIPE_BUF;
        ssize_t written = ready > 0 ? write(STDOUT_FILENO, bytes + done, piece) : ready;
        if (written > 0) {
            done += written;
        } else if (written < 0 && errno != EINTR && errno != EAGAIN) {
            self->failure = errno;
        } else if (ready == 0 && interrupt_signal()) {
            self->failure = ECANCELED;
        }
    }
    if (self->is_terminal && length > 0) {
        funlockfile(stderr);
    }
    if (self->failure == EPIPE) {
        interrupt_stop(SIGPIPE);
    }
}

static void write_held(printer *self) {
    write_out(self, self->held, self->held_length);
    self->held_length = 0;
}

static void *watch(void *user) {
    printer *self = user;
    struct pollfd waits[] = {{.fd = self->wake, .events = POLLIN},
                             {.fd = self->flags & PRINTER_WATCHES ? STDOUT_FILENO : -1}};
    for (int timeout = -1; !self->is_closed;) {
        int ready = poll(waits, GE_COUNT_OF(waits), timeout);
        if (ready == 0) {
            pthread_mutex_lock(&self->lock);
            write_held(self);
            self->is_timer_set = false;
            pthread_mutex_unlock(&self->lock);
            timeout = -1;
        } else if (ready > 0 && waits[0].revents) {
            eventfd_read(self->wake, &(eventfd_t){0});
            timeout = HOLD_MS;
        } else if (ready > 0) {
            waits[1].fd = -1;
            if (self->flags & PRINTER_WATCHES) {
                interrupt_stop(SIGPIPE);
            }
        }
    }
    return NULL;
}

bool printer_open(printer *self, unsigned flags, ge_error *error) {
    self->line = check_allocation(open_memstream(&self->text, &self->length));
    __fsetlocking(self->line, FSETLOCKING_BYCALLER);
    self->flags = flags;
    self->is_terminal = isatty(STDOUT_FILENO);
    pthread_mutex_init(&self->lock, NULL);
    self->wake = flags ? eventfd(0, EFD_CLOEXEC) : -1;
    if (!flags) {
        return true;
    }
    int cause = self->wake < 0 ? errno : pthread_create(&self->thread, NULL, watch, self);
    self->has_thread = !cause;
    return !cause || fail(error, "cannot start a thread: %s", strerror(cause));
}

static bool check_written(int failure, ge_error *error) {
    return !failure || fail(error, "cannot write to standard output: %s", strerror(failure));
}

bool printer_commit(printer *self, bool may_wait, ge_error *error) {
    check_allocation(fflush(self->line) == 0 && !ferror(self->line) ? self->text : NULL);
    if (!self->length) {
        return true;
    }
    may_wait = may_wait && (self->flags & PRINTER_BATCHES);
    pthread_mutex_lock(&self->lock);
    if (self->held_length + self->length > sizeof self->held) {
        write_held(self);
    }
    if (self->length > sizeof self->held) {
        write_out(self, self->text, self->length);
    } else {
        memcpy(self->held + self->held_length, self->text, self->length);
        self->held_length += self->length;
    }
    /* The first line after a pause goes out at once, and starts the time in which others wait. */
    if (!may_wait || !self->is_timer_set) {
        write_held(self);
    }
    if (may_wait && !self->is_timer_set) {
        self->is_timer_set = true;
        eventfd_write(self->wake, 1);
    }
    int failure = self->failure;
    pthread_mutex_unlock(&self->lock);
    fseek(self->line, 0, SEEK_SET);
    return check_written(failure, error);
}

bool printer_close(printer *self, ge_error *error) {
    if (!self->line) {
        return true;
    }
    if (self->has_thread) {
        self->is_closed = true;
        eventfd_write(self->wake, 1);
        pthread_join(self->thread, NULL);
    }
    if (self->wake >= 0) {
        close(self->wake);
    }
    write_held(self);
    pthread_mutex_destroy(&self->lock);
    fclose(self->line);
    free(self->text);
    self->line = NULL;
    return check_written(self->failure, error);
}
