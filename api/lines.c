/* The frames of strings, for sources and sinks: text with a string on each line. */
#include "source.h"

#include <gengine/kit/utf8.h>

/* The text of one frame. It grows to fit the longest so far. */
typedef struct line_buffer {
    char *text;
    size_t length, capacity;
    int64_t lines; /* read so far */
    bool follows_return;
} line_buffer;

static bool append(ge_io *io, const char *text, size_t length) {
    line_buffer *self = io->state;
    if (length > self->capacity - self->length) {
        size_t capacity = 2 * (self->length + length) + GE_CHANNEL_BUFFER;
        char *larger = ge_host_io_allocate(io, capacity);
        if (!larger) {
            return false;
        }
        self->text = self->length ? memcpy(larger, self->text, self->length) : larger;
        self->capacity = capacity;
    }
    if (length > 0) {
        memcpy(self->text + self->length, text, length);
    }
    self->length += length;
    return true;
}

GE_ONCE static ge_status open_sink(ge_io *io, const ge_port *port, const ge_source_info *source) {
    (void)port;
    (void)source;
    io->state = ge_host_io_allocate(io, sizeof(line_buffer));
    return io->state ? GE_OK : GE_NO_MEMORY;
}

/* A dimension that may vary is 1, so that no line waits for the next. */
GE_ONCE static ge_status open_source(ge_io *io, const ge_port *port, ge_source_info *info) {
    info->frame.rank = (int32_t)ge_max(info->frame.rank, 0);
    for (int32_t axis = 0; axis < info->frame.rank; axis++) {
        info->frame.shape[axis] = ge_max(info->frame.shape[axis], 1);
    }
    return open_sink(io, port, info);
}

/* Appends a line without its LF, CRLF or CR. False if there is none left, and on failure. */
static bool read_line(ge_io *io) {
    line_buffer *self = io->state;
    size_t start = self->length;
    char byte = 0;
    for (size_t got = 0; ge_host_io_read(io, &byte, 1, 1, &got) == GE_OK && got;) {
        bool ends_crlf = self->follows_return && byte == '\n';
        self->follows_return = byte == '\r';
        if (byte == '\r' || byte == '\n') {
            if (!ends_crlf) {
                return true;
            }
        } else if (!append(io, &byte, 1) || !byte) { /* what has no lines may have no end either */
            break;
        } else if (!self->lines && self->length == 3 && !memcmp(self->text, "\xEF\xBB\xBF", 3)) {
            self->length = 0;
        }
    }
    return self->length > start;
}

static bool is_text(const char *text, size_t start, size_t end) {
    uint32_t code = 1;
    for (size_t step = 1; start < end && step && code; start += code ? step : 0) {
        step = ge_utf8_decode(text + start, end - start, &code);
    }
    return start == end;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): the type is ge_frame_format's */
static ge_status read_frame(ge_io *io, void *data, int64_t *padding, bool *ended) {
    (void)padding;
    line_buffer *self = io->state;
    ge_string *strings = data;
    int64_t count = ge_tensor_count(&((ge_source *)io)->frame);
    self->length = 0;
    for (int64_t i = 0; i < count; i++) {
        size_t start = self->length;
        if (!read_line(io)) {
            *ended = i == 0;
            return *ended ? GE_OK
                          : ge_channel_fail((ge_channel *)io, GE_INVALID,
                                            "the last frame is cut short, at %" PRId64
                                            " of %" PRId64 " lines",
                                            i, count);
        }
        self->lines++;
        if (!is_text(self->text, start, self->length)) {
            return ge_channel_fail((ge_channel *)io, GE_INVALID,
                                   "line %" PRId64 " is not UTF-8 text", self->lines);
        }
        strings[i].length = self->length - start;
    }
    for (size_t i = 0, start = 0; i < (size_t)count; start += strings[i++].length) {
        strings[i].text = self->text ? self->text + start : NULL;
    }
    return GE_OK;
}

static ge_status write_frame(ge_io *io, const ge_tensor *frame, int64_t padding) {
    (void)padding;
    line_buffer *self = io->state;
    self->length = 0;
    if (frame && frame->type != GE_STRING) {
        return ge_channel_fail((ge_channel *)io, GE_INVALID, "this sink takes strings");
    }
    for (int64_t i = 0, count = frame ? ge_tensor_count(frame) : 0; i < count; i++) {
        ge_string string = ((const ge_string *)frame->data)[i];
        if (count > 1 && string.length &&
            (memchr(string.text, '\n', string.length) ||
             memchr(string.text, '\r', string.length))) {
            return ge_channel_fail(
                (ge_channel *)io, GE_INVALID,
                "string %" PRId64
                " has a line break, so lines cannot keep the strings apart; use .npy or JSON",
                i);
        }
        if (!append(io, string.text, string.length) || !append(io, "\n", 1)) {
            return GE_NO_MEMORY;
        }
    }
    return ge_host_io_write(io, self->text, self->length);
}

const ge_frame_format ge_lines_format = {.name = "lines",
                                         .open_source = open_source,
                                         .read = read_frame,
                                         .open_sink = open_sink,
                                         .write = write_frame};
