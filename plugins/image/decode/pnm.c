/* Decodes Netpbm's PBM, PGM and PPM files, which are bare samples after a few numbers.
 * libnetpbm reports errors through one global jump buffer, so threads cannot share it. */
#include "decoder.h"

typedef struct header {
    bool is_text, is_bitmap;
    int channels;
    int64_t maximum;
} header;

static int peek(const image_decoder *self) {
    return self->offset < self->size ? self->bytes[self->offset] : 0;
}

/* Skips spaces and comments, and reads up to `digits` digits. Gives -1 if there is no number. */
static int64_t read_number(image_decoder *self, int digits) {
    for (bool in_comment = false; peek(self); self->offset++) {
        in_comment = peek(self) == '#' || (in_comment && !strchr("\r\n", peek(self)));
        if (!in_comment && !strchr(" \t\r\n\v\f", peek(self))) {
            break;
        }
    }
    int64_t value = -1;
    for (; digits > 0 && peek(self) >= '0' && peek(self) <= '9'; digits--, self->offset++) {
        value = (value < 0 ? 0 : 10 * value) + peek(self) - '0';
    }
    return value;
}

/* Sample `index` of the `count` in a row, or -1 if the file has none. */
static int64_t read_sample(image_decoder *self, const header *file, int64_t index, int64_t count) {
    if (file->is_text) {
        return read_number(self, file->is_bitmap ? 1 : 18);
    }
    size_t size = file->maximum > UINT8_MAX ? 2 : 1;
    if (self->offset + size > self->size) {
        return -1;
    }
    const uint8_t *bytes = self->bytes + self->offset;
    if (file->is_bitmap) {
        self->offset += index % 8 == 7 || index == count - 1;
        return *bytes >> (7 - index % 8) & 1;
    }
    self->offset += size;
    return size == 2 ? bytes[0] << 8 | bytes[1] : bytes[0];
}

static ge_status read_row(image_decoder *self, const header *file, int64_t y) {
    int64_t count = self->width * file->channels;
    if (!file->is_text && file->maximum == UINT8_MAX) {
        return image_read(self, self->row, count) == (size_t)count
                   ? image_store(self, layout_of(file->channels, false), self->row,
                                 whole_row(self, y))
                   : image_fail(self, IMAGE_TRUNCATED);
    }
    uint16_t *row = self->row;
    for (int64_t i = 0; i < count; i++) {
        int64_t sample = read_sample(self, file, i, count);
        if (sample < 0 || sample > file->maximum) {
            return image_fail(self, sample < 0 ? IMAGE_TRUNCATED " or corrupt"
                                               : "a sample is above the stated maximum");
        }
        sample = file->is_bitmap ? !sample : sample;
        row[i] = (uint16_t)((sample * UINT16_MAX + file->maximum / 2) / file->maximum);
    }
    return image_store(self, layout_of(file->channels, true), row, whole_row(self, y));
}

ge_status image_decode_pnm(image_decoder *self) {
    int kind = self->bytes[1] - '1';
    header file = {
        .is_text = kind < 3, .is_bitmap = kind % 3 == 0, .channels = kind % 3 == 2 ? 3 : 1};
    self->offset = 2;
    int64_t width = read_number(self, 18);
    int64_t height = read_number(self, 18);
    file.maximum = file.is_bitmap ? 1 : read_number(self, 18);
    if (width < 0 || height < 0 || file.maximum < 1 || file.maximum > UINT16_MAX) {
        return image_fail(self, "its header is truncated or corrupt");
    }
    /* One space ends the header. Windows makes two of a line end, which the size gives away. */
    size_t row_bytes = file.is_bitmap ? ((size_t)width + 7) / 8
                                      : (size_t)width * file.channels * (1 + (file.maximum > 255));
    bool has_two = image_has_magic(self, self->offset, "\r\n") &&
                   self->size - self->offset - 2 == row_bytes * (size_t)height;
    self->offset += file.is_text ? 0 : 1 + has_two;
    ge_status status = image_allocate(self, width, height);
    for (int64_t y = 0; status == GE_OK && y < height; y++) {
        status = read_row(self, &file, y);
    }
    return status;
}
