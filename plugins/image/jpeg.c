/* Decodes JPEG files with libjpeg: grey, colour and CMYK, baseline and progressive. */
#include "picture.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

/* Each scan of a progressive file walks the whole picture, and real files have about ten. */
enum { MAX_SCANS = 500 };

typedef struct decoder {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    picture *picture;
    jmp_buf exit;
} decoder;

static _Noreturn void give_up(decoder *self, ge_status status) {
    self->picture->status = status;
    longjmp(self->exit, 1);
}

static void on_error(j_common_ptr jpeg) {
    decoder *self = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    ge_status status = ge_call_fail(self->picture->call, "cannot decode the JPEG: %s", message);
    give_up(self, jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? GE_NO_MEMORY : status);
}

/* libjpeg only warns of a truncated file, and fills the rest with grey. */
static void on_message(j_common_ptr jpeg, int level) {
    if (level < 0 && jpeg->err->msg_code == JWRN_JPEG_EOF) {
        on_error(jpeg);
    }
}

static void on_progress(j_common_ptr jpeg) {
    decoder *self = jpeg->client_data;
    ge_call *call = self->picture->call;
    if (ge_call_cancelled(call)) {
        give_up(self, GE_CANCELLED);
    }
    if (self->jpeg.input_scan_number > MAX_SCANS) {
        ge_call_fail(call, "the JPEG has more scans than the limit of %d", MAX_SCANS);
        give_up(self, GE_LIMIT);
    }
}

/* In place. Files store inks inverted, as Adobe's programs do. */
static void cmyk_to_rgb(uint8_t *row, size_t width) {
    for (size_t x = 0; x < width; x++) {
        int black = row[4 * x + 3];
        for (size_t channel = 0; channel < 3; channel++) {
            row[3 * x + channel] = (uint8_t)((row[4 * x + channel] * black + 127) / 255);
        }
    }
}

static ge_status decode(decoder *self) {
    struct jpeg_decompress_struct *jpeg = &self->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &self->progress;
    jpeg_mem_src(jpeg, self->picture->bytes, self->picture->size);
    jpeg_read_header(jpeg, TRUE);
    bool is_cmyk = jpeg->out_color_space == JCS_CMYK;
    jpeg->out_color_space = is_cmyk ? JCS_CMYK : JCS_RGB;
    ge_status status = picture_allocate(self->picture, jpeg->image_width, jpeg->image_height);
    if (status != GE_OK) {
        return status;
    }
    jpeg_start_decompress(jpeg);
    JSAMPARRAY row =
        jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * jpeg->output_width, 1);
    for (int64_t y = 0; y < jpeg->output_height; y++) {
        jpeg_read_scanlines(jpeg, row, 1);
        if (is_cmyk) {
            cmyk_to_rgb(*row, jpeg->output_width);
        }
        picture_store(self->picture, y, *row, 0, 1);
    }
    return GE_OK;
}

/* Apart from the decoder's owner, whose changed variables a jump would leave undefined. */
static ge_status decode_or_return(decoder *self) {
    if (setjmp(self->exit) != 0) {
        return self->picture->status;
    }
    return decode(self);
}

ge_status picture_decode_jpeg(picture *self) {
    decoder state = {.picture = self, .progress.progress_monitor = on_progress};
    state.jpeg.client_data = &state;
    state.jpeg.err = jpeg_std_error(&state.errors);
    state.errors.error_exit = on_error;
    state.errors.emit_message = on_message;
    ge_status status = decode_or_return(&state);
    jpeg_destroy_decompress(&state.jpeg);
    return status;
}
