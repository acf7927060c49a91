/* Decodes BMP files with stb_image.
 *
 * stb_image reads zeros past a file's end, misreads some of the seven kinds of header, and cannot
 * be stopped. So it gets bands of rows that are known to be there, each under a header of one
 * kind. It does not know run-length coding, which is expanded here. */
#include "decoder.h"

#include <stdlib.h>

#define STB_IMAGE_IMPLEMENTATION
#define STB_IMAGE_STATIC
#define STBI_ONLY_BMP
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#pragma GCC diagnostic ignored "-Wunused-function" /* it declares those of every format */
#include <stb/stb_image.h>

enum { FILE_HEADER = 14, CORE_HEADER = 12, INFO_HEADER = 40, OS2_HEADER = 64, V4_HEADER = 108 };
enum { PLAIN, RLE_8, RLE_4, MASKED, ALPHA_MASKED = 6 };
enum { MASKS_AT = FILE_HEADER + INFO_HEADER, PALETTE_AT = FILE_HEADER + V4_HEADER };
enum { BAND_BYTES = 1 << 18 };

typedef struct bitmap {
    int64_t width, height;
    bool is_top_down;
    uint32_t bits, compression;
    uint32_t masks[4]; /* red, green, blue and alpha */
    size_t start, row_bytes;
} bitmap;

/* A little-endian field, or 0 beyond the file's end. */
static uint32_t field(const image_decoder *self, size_t offset, size_t size) {
    uint32_t value = 0;
    for (size_t i = size; offset + size <= self->size && i-- > 0;) {
        value = value << 8 | self->bytes[offset + i];
    }
    return value;
}

static void set_field(uint8_t *bytes, uint32_t value) {
    for (int i = 0; i < 4; i++) {
        bytes[i] = (uint8_t)(value >> 8 * i);
    }
}

static void read_palette(image_decoder *self, const bitmap *file, uint32_t header_size) {
    size_t entry_size = header_size == CORE_HEADER ? 3 : 4;
    size_t first = FILE_HEADER + header_size;
    size_t count = (file->start - first) / entry_size;
    self->palette_size = (int)ge_min((int64_t)count, 256);
    for (int i = 0; i < self->palette_size; i++) {
        const uint8_t *colour = self->bytes + first + i * entry_size;
        memcpy(self->palette[i], (uint8_t[]){colour[2], colour[1], colour[0], UINT8_MAX}, 4);
    }
}

static void read_masks(const image_decoder *self, bitmap *file, uint32_t header_size) {
    static const uint32_t usual[2][4] = {{0x7C00, 0x3E0, 0x1F},
                                         {0xFF0000, 0xFF00, 0xFF, 0xFF000000}};
    bool has_alpha = header_size >= INFO_HEADER + 16 || file->compression == ALPHA_MASKED;
    for (int i = 0; i < 4; i++) {
        uint32_t stated = i < 3 || has_alpha ? field(self, MASKS_AT + 4 * i, 4) : 0;
        file->masks[i] = file->compression == PLAIN ? usual[file->bits == 32][i] : stated;
    }
}

static bool is_supported(const bitmap *file, uint32_t header_size) {
    uint32_t bits = file->bits;
    switch (file->compression) {
    case PLAIN:
        return bits == 1 || bits == 4 || bits == 8 || bits == 16 || bits == 24 || bits == 32;
    case RLE_8:
    case RLE_4:
        return bits == (file->compression == RLE_8 ? 8 : 4);
    case MASKED:
    case ALPHA_MASKED:
        return (bits == 16 || bits == 32) && header_size != OS2_HEADER;
    default:
        return false;
    }
}

static ge_status read_header(image_decoder *self, bitmap *file) {
    uint32_t size = field(self, FILE_HEADER, 4);
    bool is_core = size == CORE_HEADER;
    int64_t height = is_core ? (int32_t)field(self, 20, 2) : (int32_t)field(self, 22, 4);
    *file = (bitmap){.width = (int32_t)field(self, 18, is_core ? 2 : 4),
                     .height = llabs(height),
                     .is_top_down = height < 0,
                     .bits = field(self, is_core ? 24 : 28, 2),
                     .compression = is_core ? PLAIN : field(self, 30, 4),
                     .start = field(self, 10, 4)};
    if ((!is_core && size < INFO_HEADER) || file->start < (size_t)FILE_HEADER + size ||
        file->start > self->size) {
        return image_fail(self, "its header is truncated or corrupt");
    }
    if (!is_supported(file, size)) {
        return image_fail(self, "compression %u with %u bits a pixel is not supported",
                          file->compression, file->bits);
    }
    file->row_bytes = (file->width * file->bits + 31) / 32 * 4;
    if (file->bits <= 8) {
        read_palette(self, file, size);
    } else {
        read_masks(self, file, size);
    }
    return image_allocate(self, file->width, file->height);
}

static ge_status store_row(image_decoder *self, const bitmap *file, const uint8_t *row, int64_t y) {
    sample_layout layout = file->bits <= 8 ? INDEX_8 : file->masks[3] ? RGBA_8 : RGB_8;
    return image_store(self, layout, row,
                       whole_row(self, file->is_top_down ? y : file->height - 1 - y));
}

/* Writes `count` indexes from column `x` on, from bytes that are `step` apart. Encoders let runs
 * reach into the padding of a row, but no further. */
static bool expand_run(image_decoder *self, const bitmap *file, int64_t x, int count,
                       const uint8_t *bytes, int step) {
    for (int i = 0; i < count && x + i < file->width; i++) {
        uint8_t byte = bytes[i * file->bits / 8 * step];
        ((uint8_t *)self->row)[x + i] = file->bits == 8 ? byte : i % 2 ? byte & 0xF : byte >> 4;
    }
    return (size_t)(x + count) * file->bits <= 8 * file->row_bytes;
}

/* Pixels that the codes skip have the palette's first colour. */
static ge_status read_runs(image_decoder *self, const bitmap *file) {
    enum { END_OF_ROW, END_OF_IMAGE, SKIP };
    ge_status status = GE_OK;
    self->offset = file->start;
    for (int64_t x = 0, y = 0, stored = 0; status == GE_OK && y < file->height;) {
        uint8_t code[2] = {0};
        uint8_t operand[256] = {0};
        bool is_whole = image_read(self, code, 2) == 2;
        size_t size = code[1] == SKIP ? 2 : (code[1] * file->bits + 15) / 16 * 2;
        if (!is_whole || (!code[0] && code[1] >= SKIP && image_read(self, operand, size) < size)) {
            return image_fail(self, IMAGE_TRUNCATED);
        }
        if (code[0] || code[1] > SKIP) {
            int count = code[0] ? code[0] : code[1];
            if (!expand_run(self, file, x, count, code[0] ? &code[1] : operand, !code[0])) {
                return image_fail(self, "a run goes past the end of its row");
            }
            x += count;
        } else {
            x = code[1] == SKIP ? x + operand[0] : 0;
            y += code[1] == SKIP ? operand[1] : code[1] == END_OF_ROW ? 1 : file->height;
        }
        for (; status == GE_OK && stored < y && stored < file->height; stored++) {
            status = store_row(self, file, self->row, stored);
            memset(self->row, 0, file->width);
        }
    }
    return status;
}

/* Many programs leave the alpha of every pixel 0, and mean none. */
static bool uses_alpha(const image_decoder *self, const bitmap *file) {
    size_t end = file->start + file->row_bytes * file->height;
    for (size_t at = file->start; file->masks[3] && at < end; at += file->bits / 8) {
        if (field(self, at, file->bits / 8) & file->masks[3]) {
            return true;
        }
    }
    return false;
}

/* Returns the header's size. Its palette is a ramp of greys, so that indexes come out unchanged. */
static size_t write_header(uint8_t *band, const bitmap *file, int64_t rows) {
    uint32_t colours = file->bits <= 8 ? 256 : 0;
    uint32_t compression = file->bits == 16 || file->bits == 32 ? MASKED : PLAIN;
    /* From the pixels' offset on. A negative height keeps the rows in their order. */
    const uint32_t fields[] = {PALETTE_AT + 4 * colours, V4_HEADER,
                               (uint32_t)file->width,    (uint32_t)-rows,
                               1 | file->bits << 16,     compression};
    band[0] = 'B';
    band[1] = 'M';
    for (size_t i = 0; i < GE_COUNT_OF(fields); i++) {
        set_field(band + 10 + 4 * i, fields[i]);
    }
    for (int i = 0; i < 4; i++) {
        set_field(band + MASKS_AT + 4 * i, file->masks[i]);
    }
    for (uint32_t i = 0; i < colours; i++) {
        set_field(band + PALETTE_AT + 4 * i, i * 0x010101);
    }
    return fields[0];
}

static ge_status read_band(image_decoder *self, const bitmap *file, uint8_t *band, int64_t first,
                           int64_t rows) {
    size_t size = write_header(band, file, rows);
    size += image_read(self, band + size, rows * file->row_bytes);
    int channels = file->bits <= 8 ? 1 : file->masks[3] ? 4 : 3;
    int width = 0;
    int height = 0;
    uint8_t *pixels = stbi_load_from_memory(band, (int)size, &width, &height, NULL, channels);
    ge_status status = pixels ? GE_OK : image_fail(self, "%s", stbi_failure_reason());
    for (int64_t y = 0; status == GE_OK && y < rows; y++) {
        status = store_row(self, file, pixels + y * width * channels, first + y);
    }
    stbi_image_free(pixels);
    return status;
}

static ge_status read_bands(image_decoder *self, bitmap *file) {
    /* The last row may lack its padding. */
    size_t needed = file->row_bytes * (file->height - 1) + (file->width * file->bits + 7) / 8;
    if (self->size - file->start < needed) {
        return image_fail(self, IMAGE_TRUNCATED);
    }
    file->masks[3] = uses_alpha(self, file) ? file->masks[3] : 0;
    int64_t rows = BAND_BYTES / (int64_t)file->row_bytes + 1;
    uint8_t *band = calloc(PALETTE_AT + sizeof self->palette + rows * file->row_bytes, 1);
    ge_status status = band ? GE_OK : GE_NO_MEMORY;
    self->offset = file->start;
    for (int64_t y = 0; status == GE_OK && y < file->height; y += rows) {
        status = read_band(self, file, band, y, ge_min(rows, file->height - y));
    }
    free(band);
    return status;
}

ge_status image_decode_bmp(image_decoder *self) {
    bitmap file;
    GE_TRY(read_header(self, &file));
    bool has_runs = file.compression == RLE_8 || file.compression == RLE_4;
    return has_runs ? read_runs(self, &file) : read_bands(self, &file);
}
