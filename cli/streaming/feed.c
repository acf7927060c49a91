/* Drives a stream. The main thread takes, which is where it computes. It pushes too, unless the
 * supply can keep it waiting: then a second thread does. */
#include "streaming.h"

#include <signal.h>

bool fail_at_frame(ge_error *error, int64_t number) {
    return fail(error, "frame %" PRId64 ": %s", number, error->message);
}

bool feed_open(feed *self, ge_session *session, ge_error *error) {
    /* A reader that has gone then shows as a failed write, and the files are finished first. */
    signal(SIGPIPE, SIG_IGN);
    self->session = session;
    self->settings.size = sizeof self->settings;
    self->settings.flags |= self->supply.cancel ? GE_STREAM_WAIT : 0;
    if (ge_stream_create(session, &self->settings, &self->stream, error) != GE_OK) {
        return false;
    }
    self->capacity = ge_stream_room(self->stream) + 2; /* and one in the hands of each side */
    return true;
}

static void push_next(feed *self) {
    const frame_supply *supply = &self->supply;
    int64_t number = atomic_load_explicit(&self->pushed, memory_order_relaxed);
    bool ended = false;
    if (supply->read(supply->user, number, &ended, &self->supply_error) && !ended &&
        ge_stream_push(self->stream, supply->inputs, &self->supply_error) == GE_OK) {
        atomic_store_explicit(&self->pushed, number + 1, memory_order_relaxed);
    } else {
        self->has_ended = true;
        ge_stream_close(self->stream);
    }
}

static void *push_all(void *user) {
    feed *self = user;
    while (!self->has_ended) {
        push_next(self);
    }
    return NULL;
}

static bool handle_frame(feed *self, const ge_frame *frame, const ge_error *failure,
                         ge_error *error) {
    self->dropped = frame->dropped;
    if (!self->handle(self->settings.user, frame, failure, error)) {
        return false;
    }
    self->handled++;
    bool has_more = atomic_load_explicit(&self->pushed, memory_order_relaxed) > frame->number + 1;
    if (self->lines && !printer_commit(self->lines, has_more, error)) {
        return false;
    }
    progress_show(&self->supply.meter, self->handled);
    return true;
}

static bool take_all(feed *self, ge_error *error) {
    bool is_independent = self->settings.flags & GE_STREAM_INDEPENDENT;
    /* After a signal nothing more is handled, so the output is a clean prefix. */
    for (;;) {
        while (!self->supply.cancel && !self->has_ended && ge_stream_room(self->stream) > 0) {
            push_next(self);
        }
        const ge_frame *frame = NULL;
        ge_error failure;
        ge_status status = ge_stream_take(self->stream, &frame, &failure);
        if (status != GE_OK && !(frame && is_independent)) {
            *error = failure;
            return false;
        }
        if (!frame || interrupt_signal()) {
            return true;
        }
        if (!handle_frame(self, frame, status == GE_OK ? NULL : &failure, error)) {
            return false;
        }
    }
}

static void stop_reader(feed *self, pthread_t reader) {
    ge_session_cancel(self->session);
    self->supply.cancel(self->supply.user);
    /* A push that waits for room ends once a take has reported the cancellation. */
    const ge_frame *frame = NULL;
    do {
        ge_stream_take(self->stream, &frame, NULL);
    } while (frame);
    pthread_join(reader, NULL);
}

bool feed_run(feed *self, ge_error *error) {
    pthread_t reader = {0};
    int cause = self->supply.cancel ? pthread_create(&reader, NULL, push_all, self) : 0;
    if (cause) {
        return fail(error, "cannot start a thread: %s", strerror(cause));
    }
    progress_show(&self->supply.meter, 0);
    bool done = take_all(self, error);
    progress_erase();
    if (self->supply.cancel) {
        stop_reader(self, reader);
    }
    if (interrupt_signal()) {
        return fail(error, "cancelled");
    }
    if (done && self->supply_error.status != GE_OK) {
        *error = self->supply_error;
        return false;
    }
    return done;
}

void feed_close(feed *self) {
    ge_stream_destroy(self->stream);
    self->stream = NULL;
}
