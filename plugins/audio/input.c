/* Gives the decoder bytes by their offset: from memory, from a file, or from a window on a pipe. */
#include "audio.h"

#include <stdio.h>

enum {
    HISTORY = 4096, /* a decoder may step back a little */
    FIRST_CAPACITY = 2 * AUDIO_LOOKAHEAD,
    MAX_HEADER = 32 << 20
};

audio_input audio_input_of_memory(ge_graph *graph, const void *bytes, size_t size) {
    return (audio_input){.graph = graph, .size = (int64_t)size, .bytes = bytes};
}

audio_input audio_input_of_io(ge_io *io) {
    bool is_pipe = io->length < 0;
    return (audio_input){.io = io, .is_pipe = is_pipe, .size = is_pipe ? INT64_MAX : io->length};
}

static ge_status note(audio_input *self, ge_status status) {
    return self->status = self->status != GE_OK ? self->status : status;
}

ge_status audio_fail(audio_input *self, ge_status status, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    return note(self, self->io ? ge_io_fail(self->io, status, "%s", message)
                               : ge_graph_fail(self->graph, status, "%s", message));
}

void *audio_allocate(audio_input *self, size_t bytes) {
    void *memory =
        self->io ? ge_io_allocate(self->io, bytes) : ge_graph_allocate(self->graph, 1, bytes);
    note(self, memory ? GE_OK : GE_NO_MEMORY);
    return memory;
}

/* For a window that is full. It drops what lies well before `offset`, or else grows. */
static void make_room(audio_input *self, int64_t offset) {
    int64_t start = self->keeps_start ? 0 : ge_clamp(offset - HISTORY, self->start, self->end);
    unsigned char *window = (unsigned char *)self->bytes;
    if (start == self->start) {
        if (self->capacity >= MAX_HEADER) {
            audio_fail(self, GE_LIMIT, "the header is past the limit of 32 MiB for a pipe");
            return;
        }
        self->capacity = ge_max(2 * self->capacity, FIRST_CAPACITY);
        window = audio_allocate(self, (size_t)self->capacity);
    }
    if (window && self->end > start) {
        memmove(window, self->bytes + (start - self->start), (size_t)(self->end - start));
    }
    self->bytes = window ? window : self->bytes;
    self->start = start;
}

int64_t audio_input_wait(audio_input *self, int64_t offset, int64_t count) {
    while (self->size == INT64_MAX && self->status == GE_OK && self->end - offset < count) {
        int64_t held = self->end - self->start;
        if (held == self->capacity) {
            make_room(self, offset);
            continue;
        }
        size_t got = 0;
        note(self, ge_io_read(self->io, (unsigned char *)self->bytes + held, 1,
                              (size_t)(self->capacity - held), &got));
        self->end += (int64_t)got;
        self->size = got > 0 ? self->size : self->end;
    }
    return ge_clamp((self->is_pipe ? self->end : self->size) - offset, 0, count);
}

int64_t audio_input_copy(audio_input *self, int64_t offset, void *to, int64_t count) {
    count = ge_min(count, (self->is_pipe ? self->end : self->size) - offset);
    if (count <= 0 || offset < self->start) {
        return 0;
    }
    if (self->bytes) {
        memcpy(to, self->bytes + (offset - self->start), (size_t)count);
        return count;
    }
    if (offset != self->end) {
        ge_io_seek(self->io, offset);
    }
    size_t got = 0;
    note(self, ge_io_read(self->io, to, (size_t)count, (size_t)count, &got));
    self->end = offset + (int64_t)got;
    return (int64_t)got;
}
