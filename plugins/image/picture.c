/* A picture's bytes, failures and limits, and where its pixels go in the upright output. */
#include "picture.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_PIXELS = 1 << 27, MAX_SIDE = 1000000 };

ge_status picture_fail(picture *self, const char *format, ...) {
    if (self->status == GE_OK) {
        char reason[256];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(reason, sizeof reason, format, arguments);
        va_end(arguments);
        self->status =
            ge_call_fail(self->call, "cannot decode the %s: %s", self->format_name, reason);
    }
    return self->status;
}

bool picture_has_mark(const picture *self, size_t offset, const char *mark) {
    size_t length = strlen(mark);
    return self->size >= offset + length && memcmp(self->bytes + offset, mark, length) == 0;
}

size_t picture_read(picture *self, void *bytes, size_t size) {
    if (self->offset >= self->size) {
        return 0;
    }
    size_t count = size < self->size - self->offset ? size : self->size - self->offset;
    memcpy(bytes, self->bytes + self->offset, count);
    self->offset += count;
    return count;
}

static ge_status check_size(picture *self, int64_t width, int64_t height) {
    if (width <= 0 || height <= 0) {
        return picture_fail(self, "it claims %" PRId64 " x %" PRId64 " pixels", width, height);
    }
    bool is_too_long = width > MAX_SIDE || height > MAX_SIDE;
    if (is_too_long || width * height > MAX_PIXELS) {
        ge_call_fail(
            self->call, "the picture has %" PRId64 " x %" PRId64 " pixels, and the limit is %d%s",
            width, height, is_too_long ? MAX_SIDE : MAX_PIXELS, is_too_long ? " on a side" : "");
        return GE_LIMIT;
    }
    return GE_OK;
}

ge_status picture_allocate(picture *self, int64_t width, int64_t height) {
    /* By EXIF orientation: whether the file's rows are the upright picture's columns, and whether
     * its x and its y run backwards there. */
    static const struct {
        bool transposes, reverses_x, reverses_y;
    } turns[] = {{0, 0, 0}, {0, 1, 0}, {0, 1, 1}, {0, 0, 1},
                 {1, 0, 0}, {1, 0, 1}, {1, 1, 1}, {1, 1, 0}};
    ge_status status = check_size(self, width, height);
    if (status != GE_OK) {
        return status;
    }
    int turn = self->orientation >= 1 && self->orientation <= 8 ? self->orientation - 1 : 0;
    bool transposes = turns[turn].transposes;
    int64_t channels = output_channels(&self->style);
    int64_t shape[] = {transposes ? width : height, transposes ? height : width, channels};
    self->width = width;
    self->height = height;
    self->x_stride = transposes ? shape[1] * channels : channels;
    self->y_stride = transposes ? channels : shape[1] * channels;
    if (turns[turn].reverses_x) {
        self->origin += (width - 1) * self->x_stride;
        self->x_stride = -self->x_stride;
    }
    if (turns[turn].reverses_y) {
        self->origin += (height - 1) * self->y_stride;
        self->y_stride = -self->y_stride;
    }
    status = ge_call_allocate_output(self->call, 0, 3, shape);
    self->row = status == GE_OK ? calloc(width, sizeof(uint16_t[4])) : NULL;
    return status == GE_OK && !self->row ? GE_NO_MEMORY : status;
}
