/* Reads a file's bytes, reports its failures, and allocates the upright output within limits. */
#include "decoder.h"

#include <stdio.h>
#include <stdlib.h>

enum { MAX_PIXELS = 1 << 27, MAX_SIDE = 1000000 };

ge_status image_refuse(image_decoder *self, ge_status status, const char *format, ...) {
    if (self->status == GE_OK) {
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(self->message, sizeof self->message, format, arguments);
        va_end(arguments);
        self->status = status;
    }
    return self->status;
}

ge_status image_fail(image_decoder *self, const char *format, ...) {
    char reason[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(reason, sizeof reason, format, arguments);
    va_end(arguments);
    return image_refuse(self, GE_INVALID, "cannot decode the %s: %s", self->format_name, reason);
}

bool image_has_magic(const image_decoder *self, size_t offset, const char *magic) {
    size_t length = strlen(magic);
    return self->size >= offset + length && memcmp(self->bytes + offset, magic, length) == 0;
}

size_t image_read(image_decoder *self, void *bytes, size_t size) {
    if (self->offset >= self->size) {
        return 0;
    }
    size_t count = size < self->size - self->offset ? size : self->size - self->offset;
    memcpy(bytes, self->bytes + self->offset, count);
    self->offset += count;
    return count;
}

static ge_status check_size(image_decoder *self, int64_t width, int64_t height) {
    if (width <= 0 || height <= 0) {
        return image_fail(self, "it claims %" PRId64 " x %" PRId64 " pixels", width, height);
    }
    bool is_too_long = width > MAX_SIDE || height > MAX_SIDE;
    if (is_too_long || width * height > MAX_PIXELS) {
        return image_refuse(
            self, GE_LIMIT,
            "the picture has %" PRId64 " x %" PRId64 " pixels, and the limit is %d%s", width,
            height, is_too_long ? MAX_SIDE : MAX_PIXELS, is_too_long ? " on a side" : "");
    }
    return GE_OK;
}

ge_status image_allocate(image_decoder *self, int64_t width, int64_t height) {
    /* By EXIF orientation: whether the file's rows are the upright image's columns, and whether
     * its x and its y run backwards there. */
    static const struct {
        bool transposes, reverses_x, reverses_y;
    } orientations[] = {{0, 0, 0}, {0, 1, 0}, {0, 1, 1}, {0, 0, 1},
                        {1, 0, 0}, {1, 0, 1}, {1, 1, 1}, {1, 1, 0}};
    GE_TRY(check_size(self, width, height));
    int which = self->orientation >= 1 && self->orientation <= 8 ? self->orientation - 1 : 0;
    bool transposes = orientations[which].transposes;
    int64_t channels = output_channels(&self->options);
    int64_t shape[] = {transposes ? width : height, transposes ? height : width, channels};
    self->width = width;
    self->height = height;
    self->x_stride = transposes ? shape[1] * channels : channels;
    self->y_stride = transposes ? channels : shape[1] * channels;
    if (orientations[which].reverses_x) {
        self->origin += (width - 1) * self->x_stride;
        self->x_stride = -self->x_stride;
    }
    if (orientations[which].reverses_y) {
        self->origin += (height - 1) * self->y_stride;
        self->y_stride = -self->y_stride;
    }
    GE_TRY(self->allocate(self, shape));
    self->row = calloc(width, sizeof(uint16_t[4]));
    return self->row ? GE_OK : GE_NO_MEMORY;
}
