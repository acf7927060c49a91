/* The state of decoding one file, which the decoders of all formats share.
 *
 * A format's decoder hands over pixels as its file stores them. Orientation, alpha blending, and
 * the output's channels and depth are the same for every format, and are handled here. */
#ifndef GE_IMAGE_DECODER_H
#define GE_IMAGE_DECODER_H

#include <gengine/kit/base.h>

/* Both in the order of their attribute's choices. */
typedef enum pixel_format { PIXELS_RGB, PIXELS_BGR, PIXELS_GREY } pixel_format;
typedef enum alpha_mode { ALPHA_BLEND, ALPHA_KEEP, ALPHA_DROP } alpha_mode;

/* What the node or the input asks for. */
typedef struct output_options {
    pixel_format format;
    alpha_mode alpha;
    bool is_16_bit;
    uint32_t background[3]; /* red, green and blue, at the output's depth */
} output_options;

/* The samples of a decoder's pixel. Alpha is not premultiplied, and 16 bits are in host order. */
typedef enum sample_layout {
    GREY_8,
    GREY_ALPHA_8,
    RGB_8,
    RGBA_8,
    GREY_16,
    GREY_ALPHA_16,
    RGB_16,
    RGBA_16,
    INDEX_8 /* into the palette */
} sample_layout;

/* `count` pixels of the file's row `y`, in the columns `x`, `x + step` and so on. */
typedef struct pixel_span {
    int64_t x, y, count, step;
} pixel_span;

typedef struct image_decoder {
    /* The caller's to set. */
    const uint8_t *bytes;
    size_t size;
    output_options options;
    ge_call *call; /* the run that can be cancelled, or NULL */
    /* Sets `pixels` to room for the upright [height, width, channels]. */
    ge_status (*allocate)(struct image_decoder *self, const int64_t shape[3]);
    void *pixels;

    const char *format_name;
    char message[384]; /* of the first failure; it may be empty */

    /* The decoder's to set. */
    int orientation; /* EXIF's 1 to 8, before image_allocate; anything else counts as 1 */
    uint8_t palette[256][4];
    int palette_size;
    size_t offset;    /* of image_read */
    ge_status status; /* a failure inside a library's callback */

    /* Set by image_allocate. */
    int64_t width, height;      /* as stored */
    void *row;                  /* for the decoder: room for a row of any layout */
    int64_t origin;             /* the output's sample at which the file's first pixel goes */
    int64_t x_stride, y_stride; /* in samples */
} image_decoder;

static inline int output_channels(const output_options *options) {
    return (options->format == PIXELS_GREY ? 1 : 3) + (options->alpha == ALPHA_KEEP);
}

static inline sample_layout layout_of(int channels, bool is_16_bit) {
    return (sample_layout)((is_16_bit ? GREY_16 : GREY_8) + channels - 1);
}

static inline pixel_span whole_row(const image_decoder *self, int64_t y) {
    return (pixel_span){.y = y, .count = self->width, .step = 1};
}

static inline bool image_cancelled(const image_decoder *self) {
    return self->call && ge_call_cancelled(self->call);
}

/* -- formats.c -- */

#define IMAGE_FORMATS "JPEG, PNG, WebP, TIFF, BMP, GIF, PNM or JPEG 2000"
#define IMAGE_CODESTREAM "\xff\x4f\xff\x51" /* how that of JPEG 2000 starts */

/* Decodes a file of any format. */
ge_status image_decode(image_decoder *self);
/* Whether the file starts as a picture does, and as raw elements hardly ever do. */
bool image_is_picture(const image_decoder *self);

/* -- decoder.c -- */

#define IMAGE_TRUNCATED "the file is truncated"

/* Sets `status` and `message`, unless `status` already holds a failure. Returns it. */
GE_PRINTF(3, 4)
ge_status image_refuse(image_decoder *self, ge_status status, const char *format, ...);
/* The same for a file that is damaged, or of a kind that its decoder cannot read. */
GE_PRINTF(2, 3) ge_status image_fail(image_decoder *self, const char *format, ...);
bool image_has_magic(const image_decoder *self, size_t offset, const char *magic);
/* Copies the file's next bytes, and returns how many there were. */
size_t image_read(image_decoder *self, void *bytes, size_t size);
/* Checks the size against the limits, and allocates the output and `row`. */
ge_status image_allocate(image_decoder *self, int64_t width, int64_t height);

/* -- store.c. Both return GE_CANCELLED once the run is. -- */

ge_status image_store(image_decoder *self, sample_layout layout, const void *samples,
                      pixel_span span);
/* Makes every pixel transparent, for a frame that covers only a part of its canvas. */
ge_status image_clear(image_decoder *self);

/* -- exif.c -- */

/* Sets `orientation` from an EXIF block, with or without its "Exif" prefix, if it can be read. */
ge_status image_read_exif(image_decoder *self, const uint8_t *block, size_t size);

/* -- One file for each format -- */

ge_status image_decode_bmp(image_decoder *self);
ge_status image_decode_gif(image_decoder *self);
ge_status image_decode_jpeg(image_decoder *self);
ge_status image_decode_jpeg2000(image_decoder *self);
ge_status image_decode_png(image_decoder *self);
ge_status image_decode_pnm(image_decoder *self);
ge_status image_decode_tiff(image_decoder *self);
ge_status image_decode_webp(image_decoder *self);

#endif
