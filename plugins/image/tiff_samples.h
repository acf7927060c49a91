/* What the samples of a TIFF page mean: grey, palette, RGB or CMYK, with or without alpha. */
#ifndef GE_IMAGE_TIFF_SAMPLES_H
#define GE_IMAGE_TIFF_SAMPLES_H

#include "tiff_file.h"

typedef struct tiff_samples {
    uint16_t photometric;
    int bits;
    int count, colours; /* samples of a pixel, and how many of them come before the extra ones */
    int planes;         /* 1, or `count` if each sample has a plane of its own */
    int alpha;          /* which sample it is, or 0 */
    bool is_premultiplied;
    uint16_t *palette[3]; /* libtiff's */
    int palette_scale;    /* to 16 bits */
} tiff_samples;

/* `colours` stays 0 for YCbCr, which is left to libtiff to convert. */
ge_status tiff_samples_read(tiff_samples *self, tiff_file *file);
/* Stores a row of a strip or a tile, whose planes are `plane_bytes` apart. */
ge_status tiff_samples_store(const tiff_samples *self, image_decoder *target, const uint8_t *row,
                             size_t plane_bytes, pixel_span span);

#endif
