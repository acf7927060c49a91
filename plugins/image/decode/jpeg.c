/* Decodes JPEG files with libjpeg: grey, colour and CMYK, baseline and progressive. */
#include "decoder.h"

#include <setjmp.h>
#include <stdio.h>

#include <jpeglib.h>

#include <jerror.h>

/* Each scan of a progressive file walks the whole image, and real files have about ten. */
enum { MAX_SCANS = 500 };
/* Cameras leave up to about this many stray bytes after a scan. */
enum { MAX_STRAY_BYTES = 16 };

typedef struct jpeg_state {
    struct jpeg_decompress_struct jpeg;
    struct jpeg_error_mgr errors;
    struct jpeg_progress_mgr progress;
    image_decoder *image;
    bool is_in_scan;
    jmp_buf exit;
} jpeg_state;

static _Noreturn void jump_out(jpeg_state *self, ge_status status) {
    self->image->status = status;
    longjmp(self->exit, 1);
}

static void on_error(j_common_ptr jpeg) {
    jpeg_state *self = jpeg->client_data;
    char message[JMSG_LENGTH_MAX];
    jpeg->err->format_message(jpeg, message);
    ge_status status = image_fail(self->image, "%s", message);
    jump_out(self, jpeg->err->msg_code == JERR_OUT_OF_MEMORY ? GE_NO_MEMORY : status);
}

/* Whether the `count` bytes that a scan left unread before the marker just met are an encoder's
 * padding. Otherwise damage has made the scan end too soon. A run of one value that starts well
 * inside the scan is a hole in the file. */
static bool is_padding(const jpeg_state *self, size_t count) {
    const uint8_t *start = self->image->bytes;
    const uint8_t *end = self->jpeg.src->next_input_byte - 1;
    while (end > start && end[-1] == 0xFF) {
        end--;
    }
    size_t run = 0;
    while (end - run > start && *(end - run - 1) == end[-1]) {
        run++;
    }
    return count <= MAX_STRAY_BYTES || (run >= count && run <= count + MAX_STRAY_BYTES);
}

static bool is_harmless(const jpeg_state *self) {
    switch (self->errors.msg_code) {
    case JWRN_ADOBE_XFORM:
    case JWRN_JFIF_MAJOR:
    case JWRN_NOT_SEQUENTIAL:
        return true;
    case JWRN_EXTRANEOUS_DATA:
        return !self->is_in_scan || is_padding(self, (unsigned)self->errors.msg_parm.i[0]);
    default:
        return false;
    }
}

/* libjpeg only warns of damaged or missing data, and fills in grey. Levels from 0 up are its trace
 * of the markers. */
static void on_message(j_common_ptr jpeg, int level) {
    jpeg_state *self = jpeg->client_data;
    if (level >= 0) {
        self->is_in_scan =
            jpeg->err->msg_code == JTRC_SOS_PARAMS || jpeg->err->msg_code == JTRC_RST;
    } else if (!is_harmless(self)) {
        on_error(jpeg);
    }
}

static void on_progress(j_common_ptr jpeg) {
    jpeg_state *self = jpeg->client_data;
    if (image_cancelled(self->image)) {
        jump_out(self, GE_CANCELLED);
    }
    if (self->jpeg.input_scan_number > MAX_SCANS) {
        jump_out(self, image_refuse(self->image, GE_LIMIT,
                                    "the JPEG has more scans than the limit of %d", MAX_SCANS));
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

static ge_status read_header(jpeg_state *self) {
    struct jpeg_decompress_struct *jpeg = &self->jpeg;
    jpeg_create_decompress(jpeg);
    jpeg->progress = &self->progress;
    jpeg_mem_src(jpeg, self->image->bytes, self->image->size);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0xFFFF);
    jpeg_read_header(jpeg, TRUE);
    jpeg_save_markers(jpeg, JPEG_APP0 + 1, 0);
    for (jpeg_saved_marker_ptr marker = jpeg->marker_list; marker; marker = marker->next) {
        if (marker->data_length > 5 && memcmp(marker->data, "Exif", 5) == 0) {
            return image_read_exif(self->image, marker->data, marker->data_length);
        }
    }
    return GE_OK;
}

/* A file that is cut between two scans and given an end marker draws no warning. */
static bool has_every_scan(const struct jpeg_decompress_struct *jpeg) {
    bool is_whole = true;
    for (int component = 0; component < jpeg->num_components; component++) {
        is_whole &= jpeg->comp_info[component].quant_table != NULL;
        for (int i = 0; jpeg->coef_bits && i < DCTSIZE2; i++) {
            is_whole &= jpeg->coef_bits[component][i] == 0;
        }
    }
    return is_whole;
}

static ge_status read_rows(jpeg_state *self) {
    struct jpeg_decompress_struct *jpeg = &self->jpeg;
    image_decoder *target = self->image;
    bool is_cmyk = jpeg->out_color_space == JCS_CMYK;
    bool is_grey = jpeg->out_color_space == JCS_GRAYSCALE && target->options.format == PIXELS_GREY;
    jpeg->out_color_space = is_cmyk || is_grey ? jpeg->out_color_space : JCS_RGB;
    jpeg_start_decompress(jpeg);
    if (!has_every_scan(jpeg)) {
        return image_fail(target, IMAGE_TRUNCATED ": it lacks its last scans");
    }
    JSAMPARRAY row =
        jpeg->mem->alloc_sarray((j_common_ptr)jpeg, JPOOL_IMAGE, 4 * jpeg->output_width, 1);
    for (int64_t y = 0; y < target->height; y++) {
        jpeg_read_scanlines(jpeg, row, 1);
        if (is_cmyk) {
            cmyk_to_rgb(*row, jpeg->output_width);
        }
        GE_TRY(image_store(target, is_grey ? GREY_8 : RGB_8, *row, whole_row(target, y)));
    }
    return GE_OK;
}

static ge_status decode(jpeg_state *self) {
    GE_TRY(read_header(self));
    GE_TRY(image_allocate(self->image, self->jpeg.image_width, self->jpeg.image_height));
    GE_TRY(read_rows(self));
    jpeg_finish_decompress(&self->jpeg);
    return GE_OK;
}

/* A function of its own, since longjmp leaves the changed locals of setjmp's caller undefined. */
static ge_status decode_with_setjmp(jpeg_state *self) {
    if (setjmp(self->exit) != 0) {
        return self->image->status;
    }
    return decode(self);
}

ge_status image_decode_jpeg(image_decoder *self) {
    jpeg_state state = {.image = self, .progress.progress_monitor = on_progress};
    state.jpeg.client_data = &state;
    state.jpeg.err = jpeg_std_error(&state.errors);
    state.errors.error_exit = on_error;
    state.errors.emit_message = on_message;
    ge_status status = decode_with_setjmp(&state);
    jpeg_destroy_decompress(&state.jpeg);
    return status;
}
