/* A TIFF file in memory, opened with libtiff.
 *
 * libtiff brings many more libraries, whose loading would slow the start of every program. So it
 * is loaded for the first TIFF image, and called through a table. */
#ifndef GE_IMAGE_TIFF_FILE_H
#define GE_IMAGE_TIFF_FILE_H

#include "decoder.h"

#include <tiffio.h>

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

#endif
