/* Decodes PNG files with libpng, of every colour type and depth. */
#include "decoder.h"

#include <png.h>

static void on_error(png_structp png, const char *message) {
    image_fail(png_get_error_ptr(png), "%s", message);
    png_longjmp(png, 1);
}

/* libpng only warns of these two, and each means wrong pixels. */
static void on_warning(png_structp png, const char *message) {
    if (strcmp(message, "tRNS: CRC error") == 0 ||
        strcmp(message, "IDAT: incorrect data check") == 0) {
        on_error(png, message);
    }
}

static void on_read(png_structp png, uint8_t *bytes, size_t size) {
    if (image_read(png_get_io_ptr(png), bytes, size) != size) {
        png_error(png, IMAGE_TRUNCATED);
    }
}

/* The chunk may follow the pixels, where libpng would come to it too late. */
static ge_status read_exif(image_decoder *self) {
    enum { SIGNATURE = 8, HEADER = 8, CHECKSUM = 4 };
    for (size_t at = SIGNATURE; at + HEADER <= self->size;) {
        size_t length = png_get_uint_32(self->bytes + at);
        if (length > self->size - at - HEADER || image_has_magic(self, at + 4, "IEND")) {
            break;
        }
        if (image_has_magic(self, at + 4, "eXIf")) {
            return image_read_exif(self, self->bytes + at + HEADER, length);
        }
        at += HEADER + length + CHECKSUM;
    }
    return GE_OK;
}

/* libpng's own expansion would paint an index beyond the palette black. */
static void read_palette(image_decoder *self, png_structp png, png_infop info) {
    png_colorp colours = NULL;
    png_bytep alphas = NULL;
    int alpha_count = 0;
    png_get_PLTE(png, info, &colours, &self->palette_size);
    png_get_tRNS(png, info, &alphas, &alpha_count, NULL);
    for (int i = 0; i < self->palette_size; i++) {
        uint8_t alpha = i < alpha_count ? alphas[i] : UINT8_MAX;
        memcpy(self->palette[i],
               (uint8_t[]){colours[i].red, colours[i].green, colours[i].blue, alpha}, 4);
    }
}

static sample_layout choose_layout(image_decoder *self, png_structp png, png_infop info) {
    bool has_palette = png_get_color_type(png, info) == PNG_COLOR_TYPE_PALETTE;
    if (has_palette) {
        read_palette(self, png, info);
        png_set_packing(png);
    } else {
        png_set_expand(png);
    }
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    png_set_swap(png);
#endif
    png_read_update_info(png, info);
    return has_palette ? INDEX_8
                       : layout_of(png_get_channels(png, info), png_get_bit_depth(png, info) == 16);
}

static ge_status read_rows(image_decoder *self, png_structp png, sample_layout layout,
                           pixel_span span, int64_t y_step) {
    for (; span.count > 0 && span.y < self->height; span.y += y_step) {
        png_read_row(png, self->row, NULL);
        GE_TRY(image_store(self, layout, self->row, span));
    }
    return GE_OK;
}

static ge_status decode(image_decoder *self, png_structp png, png_infop info) {
    png_set_read_fn(png, self, on_read);
    /* image_allocate has the limits, and names them. */
    png_set_user_limits(png, PNG_UINT_31_MAX, PNG_UINT_31_MAX);
    /* Skips text and colour profiles, which may expand to any size. */
    png_set_keep_unknown_chunks(png, PNG_HANDLE_CHUNK_NEVER, NULL, -1);
    png_read_info(png, info);
    GE_TRY(image_allocate(self, png_get_image_width(png, info), png_get_image_height(png, info)));
    sample_layout layout = choose_layout(self, png, info);
    if (png_get_interlace_type(png, info) == PNG_INTERLACE_NONE) {
        return read_rows(self, png, layout, whole_row(self, 0), 1);
    }
    for (int pass = 0; pass < PNG_INTERLACE_ADAM7_PASSES; pass++) {
        pixel_span span = {.x = PNG_PASS_START_COL(pass),
                           .y = PNG_PASS_START_ROW(pass),
                           .count = PNG_PASS_COLS(self->width, pass),
                           .step = PNG_PASS_COL_OFFSET(pass)};
        GE_TRY(read_rows(self, png, layout, span, PNG_PASS_ROW_OFFSET(pass)));
    }
    return GE_OK;
}

static ge_status decode_with_setjmp(image_decoder *self, png_structp png, png_infop info) {
    if (setjmp(png_jmpbuf(png)) != 0) {
        return self->status;
    }
    return decode(self, png, info);
}

ge_status image_decode_png(image_decoder *self) {
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, self, on_error, on_warning);
    png_infop info = png_create_info_struct(png);
    ge_status status = info ? read_exif(self) : GE_NO_MEMORY;
    status = status == GE_OK ? decode_with_setjmp(self, png, info) : status;
    png_destroy_read_struct(&png, &info, NULL);
    return status;
}
