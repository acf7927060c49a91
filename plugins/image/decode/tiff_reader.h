/* What the parts of the TIFF decoder share.
 *
 * libtiff brings many more libraries, whose loading would slow the start of every program. So it
 * is loaded for the first TIFF image, and called through a table. */
#ifndef GE_IMAGE_TIFF_READER_H
#define GE_IMAGE_TIFF_READER_H

#include "decoder.h"

#include <tiffio.h>

/* -- tiff_file.c -- */

/* clang-format off */
#define TIFF_FUNCTIONS(X) \
    X(ClientOpenExt) X(Close) X(ComputeStrip) X(GetField) X(GetFieldDefaulted) \
    X(GetStrileByteCount) X(GetStrileOffset) X(IsTiled) X(NumberOfStrips) X(NumberOfTiles) \
    X(OpenOptionsAlloc) X(OpenOptionsFree) X(OpenOptionsSetErrorHandlerExtR) \
    X(OpenOptionsSetMaxSingleMemAlloc) X(OpenOptionsSetWarningHandlerExtR) X(ReadDirectory) \
    X(ReadEncodedStrip) X(ReadScanline) X(ReadTile) X(RGBAImageBegin) X(RGBAImageEnd) \
    X(RGBAImageGet) X(ScanlineSize) X(SetField) X(StripSize) X(TileRowSize) X(TileSize)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is being declared. */
#define TIFF_MEMBER(name) __typeof__(TIFF##name) *name;
typedef struct tiff_functions {
    TIFF_FUNCTIONS(TIFF_MEMBER)
} tiff_functions;

/* Any thread may use it once its tiff_open has succeeded. */
extern tiff_functions libtiff;

/* Of a strip or a tile, unpacked, and of any one allocation of libtiff's. */
enum { TIFF_MAX_BLOCK_BYTES = 1 << 30 };

/* A TIFF file in memory, opened with libtiff. */
typedef struct tiff_file {
    image_decoder *image;
    TIFF *tiff;
    bool is_decoding; /* before that, libtiff reports bad tags that it gets over as errors */
    bool has_undeclared_samples; /* more than its colours, and no tag that says what they are */
    char error[200];             /* the first, or empty */
} tiff_file;

/* Opens the first page. Close the file even on failure. */
ge_status tiff_open(tiff_file *self, image_decoder *source);
void tiff_close(tiff_file *self);
/* The status after a call of libtiff's: a failure if it did not succeed, or met damaged pixels. */
ge_status tiff_check(tiff_file *self, bool succeeded);
/* Call it before reading pixels. Fails if a deflated strip or tile does not match its checksum. */
ge_status tiff_start_decoding(tiff_file *self);
/* A tag of 16 or 32 bits, or its default, or 0. */
uint16_t tiff_short(const tiff_file *self, uint32_t tag);
uint32_t tiff_long(const tiff_file *self, uint32_t tag);

/* -- tiff_samples.c -- */

/* What the samples of a TIFF page mean: grey, palette, RGB or CMYK, with or without alpha. */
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
