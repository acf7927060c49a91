/* Decodes PNG files with libpng, of every colour type and depth. Alpha and gamma are ignored. */
#include "picture.h"

#include <png.h>
#include <string.h>

typedef struct decoder {
    picture *picture;
    png_structp png;
    png_infop info;
    size_t offset;
    uint8_t *row;
} decoder;

static void on_error(png_structp png, const char *message) {
    picture *target = png_get_error_ptr(png);
    target->status = ge_call_fail(target->call, "cannot decode the PNG: %s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, const char *message) {
    (void)png;
    (void)message;
}

static void on_read(png_structp png, uint8_t *bytes, size_t size) {
    decoder *self = png_get_io_ptr(png);
    if (size > self->picture->size - self->offset) {
        png_error(png, "the file is truncated");
    }
    memcpy(bytes, self->picture->bytes + self->offset, size);
    self->offset += size;
}

/* Reads the rows of one pass of an interlaced file, or with `pass` -1 those of a plain one. */
static ge_status read_pass(decoder *self, int pass, int64_t height) {
    int64_t first = pass < 0 ? 0 : PNG_PASS_START_COL(pass);
    int64_t step = pass < 0 ? 1 : PNG_PASS_COL_OFFSET(pass);
    int64_t y = pass < 0 ? 0 : PNG_PASS_START_ROW(pass);
    for (; y < height && first < self->picture->width;
         y += pass < 0 ? 1 : PNG_PASS_ROW_OFFSET(pass)) {
        if (ge_call_cancelled(self->picture->call)) {
            return GE_CANCELLED;
        }
        png_read_row(self->png, self->row, NULL);
        picture_store(self->picture, y, self->row, first, step);
    }
    return GE_OK;
}

static ge_status decode(decoder *self) {
    png_structp png = self->png;
    png_set_read_fn(png, self, on_read);
    /* Skips text and colour profiles, which may expand to any size. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, self->info);
    int64_t height = png_get_image_height(png, self->info);
    ge_status status =
        picture_allocate(self->picture, png_get_image_width(png, self->info), height);
    if (status != GE_OK) {
        return status;
    }
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    png_set_gray_to_rgb(png);
    png_read_update_info(png, self->info);
    self->row = png_malloc(png, png_get_rowbytes(png, self->info));
    if (png_get_interlace_type(png, self->info) == PNG_INTERLACE_NONE) {
        return read_pass(self, -1, height);
    }
    for (int pass = 0; status == GE_OK && pass < PNG_INTERLACE_ADAM7_PASSES; pass++) {
        status = read_pass(self, pass, height);
    }
    return status;
}

static ge_status decode_or_return(decoder *self) {
    if (setjmp(png_jmpbuf(self->png)) != 0) {
        return self->picture->status;
    }
    return decode(self);
}

ge_status picture_decode_png(picture *self) {
    decoder state = {.picture = self};
    state.png = png_create_read_struct(PNG_LIBPNG_VER_STRING, self, on_error, on_warning);
    state.info = png_create_info_struct(state.png);
    ge_status status = state.info ? decode_or_return(&state) : GE_NO_MEMORY;
    png_free(state.png, state.row);
    png_destroy_read_struct(&state.png, &state.info, NULL);
    return status;
}
