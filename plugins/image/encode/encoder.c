/* Checks a picture against a format, and encodes it with libpng or libjpeg. */
#include "encoder.h"

#include <png.h>
#include <setjmp.h>
#include <stdlib.h>

#include <jpeglib.h>

/* Both libraries report a failure by a jump. After the checks here it can only be memory. */
typedef struct encoding {
    const image_encoder *encoder;
    const ge_tensor *picture;
    picture_shape shape;
    FILE *file;
    jmp_buf exit;
    png_structp png;
    png_infop png_info;
    struct jpeg_compress_struct jpeg;
    struct jpeg_error_mgr jpeg_errors;
} encoding;

ge_status image_check_encodable(image_encoder *self, const ge_tensor *picture) {
    bool is_png = self->format == FORMAT_PNG;
    picture_shape shape;
    if (!picture_shape_of(picture, &shape) ||
        !(!picture->type || picture->type == GE_UINT8 || (is_png && picture->type == GE_UINT16)) ||
        (!is_png && (shape.channels == 2 || shape.channels == 4))) {
        snprintf(self->message, sizeof self->message, "%s, not %s",
                 is_png ? "a PNG takes uint8 or uint16 [height, width, 1 to 4 channels]"
                        : "a JPEG takes uint8 [height, width, 1 or 3 channels]",
                 ge_tensor_text(picture).text);
        return GE_INVALID;
    }
    int64_t most = is_png ? ge_min(PNG_USER_WIDTH_MAX, PNG_USER_HEIGHT_MAX) : JPEG_MAX_DIMENSION;
    if (shape.height == 0 || shape.width == 0 || ge_max(shape.height, shape.width) > most) {
        snprintf(self->message, sizeof self->message,
                 "a %s has from 1 to %" PRId64 " pixels on a side, but this is %s",
                 is_png ? "PNG" : "JPEG", most, ge_tensor_text(picture).text);
        return GE_INVALID;
    }
    return GE_OK;
}

/* NULL once the run is cancelled. */
static uint8_t *row_of(const encoding *self, int64_t y) {
    const ge_call *call = self->encoder->call;
    size_t bytes = self->shape.width * self->shape.channels * ge_type_size(self->picture->type);
    return call && ge_call_cancelled(call) ? NULL : (uint8_t *)self->picture->data + y * bytes;
}

static void on_png_error(png_structp png, const char *message) {
    (void)message;
    longjmp(((encoding *)png_get_error_ptr(png))->exit, 1);
}

static void on_png_warning(png_structp png, const char *message) {
    (void)png;
    (void)message;
}

static ge_status write_png(encoding *self) {
    static const int types[] = {PNG_COLOR_TYPE_GRAY, PNG_COLOR_TYPE_GRAY_ALPHA, PNG_COLOR_TYPE_RGB,
                                PNG_COLOR_TYPE_RGB_ALPHA};
    self->png = png_create_write_struct(PNG_LIBPNG_VER_STRING, self, on_png_error, on_png_warning);
    self->png_info = png_create_info_struct(self->png);
    if (!self->png_info) {
        return GE_NO_MEMORY;
    }
    png_init_io(self->png, self->file);
    /* On photos, libpng's defaults take about twice as long to save a tenth. */
    png_set_compression_level(self->png, 2);
    png_set_filter(self->png, PNG_FILTER_TYPE_BASE, PNG_FILTER_PAETH);
    png_set_IHDR(self->png, self->png_info, self->shape.width, self->shape.height,
                 8 * (int)ge_type_size(self->picture->type), types[self->shape.channels - 1],
                 PNG_INTERLACE_NONE, PNG_COMPRESSION_TYPE_BASE, PNG_FILTER_TYPE_BASE);
    png_write_info(self->png, self->png_info);
#if __BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__
    png_set_swap(self->png);
#endif
    for (int64_t y = 0; y < self->shape.height; y++) {
        const uint8_t *row = row_of(self, y);
        if (!row) {
            return GE_CANCELLED;
        }
        png_write_row(self->png, row);
    }
    png_write_end(self->png, NULL);
    return GE_OK;
}

static void on_jpeg_error(j_common_ptr jpeg) {
    longjmp(((encoding *)jpeg->client_data)->exit, 1);
}

static ge_status write_jpeg(encoding *self) {
    struct jpeg_compress_struct *jpeg = &self->jpeg;
    jpeg->client_data = self;
    jpeg->err = jpeg_std_error(&self->jpeg_errors);
    jpeg->err->error_exit = on_jpeg_error;
    jpeg_create_compress(jpeg);
    jpeg_stdio_dest(jpeg, self->file);
    jpeg->image_height = (JDIMENSION)self->shape.height;
    jpeg->image_width = (JDIMENSION)self->shape.width;
    jpeg->input_components = (int)self->shape.channels;
    jpeg->in_color_space = self->shape.channels == 1 ? JCS_GRAYSCALE : JCS_RGB;
    jpeg_set_defaults(jpeg);
    jpeg_set_quality(jpeg, self->encoder->quality, TRUE);
    /* Colour at half the resolution would smear the thin lines of a drawing. */
    if (self->encoder->quality >= IMAGE_DEFAULT_QUALITY) {
        jpeg->comp_info[0].h_samp_factor = jpeg->comp_info[0].v_samp_factor = 1;
    }
    jpeg_start_compress(jpeg, TRUE);
    for (int64_t y = 0; y < self->shape.height; y++) {
        JSAMPROW row = row_of(self, y);
        if (!row) {
            return GE_CANCELLED;
        }
        jpeg_write_scanlines(jpeg, &row, 1);
    }
    jpeg_finish_compress(jpeg);
    return GE_OK;
}

/* A function of its own, since longjmp leaves the changed locals of setjmp's caller undefined. */
static ge_status write_with_setjmp(encoding *self) {
    if (setjmp(self->exit) != 0) {
        return GE_NO_MEMORY;
    }
    return self->encoder->format == FORMAT_PNG ? write_png(self) : write_jpeg(self);
}

ge_status image_encode(image_encoder *self, const ge_tensor *picture) {
    GE_TRY(image_check_encodable(self, picture));
    encoding state = {
        .encoder = self, .picture = picture, .file = open_memstream(&self->bytes, &self->size)};
    if (!state.file) {
        return GE_NO_MEMORY;
    }
    picture_shape_of(picture, &state.shape);
    ge_status status = write_with_setjmp(&state);
    png_destroy_write_struct(&state.png, &state.png_info);
    jpeg_destroy_compress(&state.jpeg);
    return fclose(state.file) == 0 && self->bytes ? status : GE_NO_MEMORY;
}
