/* Decodes the first page of TIFF files with libtiff, a strip or a tile at a time. */
#include "tiff_reader.h"

#include <stdlib.h>

/* A larger strip is read by rows, so that it can be cancelled. */
enum { MAX_WHOLE_STRIP_BYTES = 1 << 22 };

/* A strip, a tile or a row, with all its planes. */
typedef struct block {
    bool is_tile, is_read_by_rows;
    int64_t width, height;
    size_t row_bytes, plane_bytes;
    uint8_t *bytes;
} block;

static block block_of(const tiff_file *file) {
    if (libtiff.IsTiled(file->tiff)) {
        return (block){.is_tile = true,
                       .width = tiff_long(file, TIFFTAG_TILEWIDTH),
                       .height = tiff_long(file, TIFFTAG_TILELENGTH),
                       .row_bytes = libtiff.TileRowSize(file->tiff)};
    }
    return (block){.width = file->image->width,
                   .height = ge_min(tiff_long(file, TIFFTAG_ROWSPERSTRIP), file->image->height),
                   .row_bytes = libtiff.ScanlineSize(file->tiff)};
}

static ge_status allocate_block(tiff_file *file, block *chunk, int planes) {
    if (chunk->width == 0 || chunk->height == 0 || chunk->row_bytes == 0) {
        return tiff_check(file, false);
    }
    if (chunk->row_bytes > (size_t)(TIFF_MAX_BLOCK_BYTES / chunk->height / planes)) {
        image_fail(file->image, "a strip or tile is larger than the limit of %d bytes",
                   TIFF_MAX_BLOCK_BYTES);
        return GE_LIMIT;
    }
    chunk->plane_bytes = chunk->row_bytes * chunk->height;
    chunk->bytes = calloc(planes, chunk->plane_bytes);
    return chunk->bytes ? GE_OK : GE_NO_MEMORY;
}

static ge_status read_plane(tiff_file *file, const block *chunk, int64_t x, int64_t y, int plane) {
    TIFF *tiff = file->tiff;
    uint8_t *bytes = chunk->bytes + plane * chunk->plane_bytes;
    int64_t rows = ge_min(chunk->height, file->image->height - y);
    if (chunk->is_tile) {
        return tiff_check(file, libtiff.ReadTile(tiff, bytes, x, y, 0, plane) > 0);
    }
    if (!chunk->is_read_by_rows) {
        tmsize_t size = rows * (tmsize_t)chunk->row_bytes;
        uint32_t strip = libtiff.ComputeStrip(tiff, y, plane);
        return tiff_check(file, libtiff.ReadEncodedStrip(tiff, strip, bytes, size) == size);
    }
    for (int64_t i = 0; i < rows; i++, bytes += chunk->row_bytes) {
        GE_TRY(tiff_check(file, libtiff.ReadScanline(tiff, bytes, y + i, plane) > 0));
    }
    return GE_OK;
}

static ge_status read_block(tiff_file *file, const tiff_samples *samples, const block *chunk,
                            int64_t x, int64_t y) {
    image_decoder *target = file->image;
    for (int plane = 0; plane < samples->planes; plane++) {
        GE_TRY(read_plane(file, chunk, x, y, plane));
    }
    for (int64_t i = 0; i < ge_min(chunk->height, target->height - y); i++) {
        pixel_span span = {x, y + i, ge_min(chunk->width, target->width - x), 1};
        GE_TRY(tiff_samples_store(samples, target, chunk->bytes + i * chunk->row_bytes,
                                  chunk->plane_bytes, span));
    }
    return GE_OK;
}

static ge_status read_blocks(tiff_file *file, const tiff_samples *samples) {
    block chunk = block_of(file);
    /* JBIG has no rows to read. */
    chunk.is_read_by_rows = !chunk.is_tile &&
                            chunk.row_bytes * chunk.height > MAX_WHOLE_STRIP_BYTES &&
                            tiff_short(file, TIFFTAG_COMPRESSION) != COMPRESSION_JBIG;
    /* A strip can only be read forwards, so planes are gathered a whole strip at a time. */
    chunk.height = chunk.is_read_by_rows && samples->planes == 1 ? 1 : chunk.height;
    ge_status status = allocate_block(file, &chunk, samples->planes);
    for (int64_t y = 0; status == GE_OK && y < file->image->height; y += chunk.height) {
        for (int64_t x = 0; status == GE_OK && x < file->image->width; x += chunk.width) {
            status = read_block(file, samples, &chunk, x, y);
        }
    }
    free(chunk.bytes);
    return status;
}

static ge_status convert_band(tiff_file *file, TIFFRGBAImage *rgba, const block *band, int64_t y) {
    image_decoder *target = file->image;
    uint32_t *pixels = (uint32_t *)band->bytes;
    int64_t rows = ge_min(band->height, target->height - y);
    rgba->row_offset = (int)y;
    ge_status status = tiff_check(file, libtiff.RGBAImageGet(rgba, pixels, target->width, rows));
    for (int64_t i = 0; status == GE_OK && i < rows; i++) {
        uint8_t *rgb = target->row;
        for (int64_t x = 0; x < target->width; x++, pixels++) {
            *rgb++ = TIFFGetR(*pixels);
            *rgb++ = TIFFGetG(*pixels);
            *rgb++ = TIFFGetB(*pixels);
        }
        status = image_store(target, RGB_8, target->row, whole_row(target, y + i));
    }
    return status;
}

/* YCbCr, whose subsampled blocks libtiff converts to RGB. */
static ge_status convert_bands(tiff_file *file) {
    char reason[1024] = "";
    TIFFRGBAImage rgba;
    if (!libtiff.RGBAImageBegin(&rgba, file->tiff, true, reason)) {
        return image_fail(file->image, "%s", reason);
    }
    rgba.req_orientation = rgba.orientation; /* leaves the rows as they are stored */
    block band = block_of(file);
    band.height = ge_min(band.height, file->image->height);
    band.row_bytes = file->image->width * sizeof(uint32_t);
    ge_status status = allocate_block(file, &band, 1);
    for (int64_t y = 0; status == GE_OK && y < file->image->height; y += band.height) {
        status = convert_band(file, &rgba, &band, y);
    }
    free(band.bytes);
    libtiff.RGBAImageEnd(&rgba);
    return status;
}

static ge_status read_page(tiff_file *file) {
    tiff_samples samples;
    file->image->orientation = tiff_short(file, TIFFTAG_ORIENTATION);
    GE_TRY(tiff_samples_read(&samples, file));
    GE_TRY(image_allocate(file->image, tiff_long(file, TIFFTAG_IMAGEWIDTH),
                          tiff_long(file, TIFFTAG_IMAGELENGTH)));
    GE_TRY(tiff_start_decoding(file));
    return samples.colours ? read_blocks(file, &samples) : convert_bands(file);
}

ge_status image_decode_tiff(image_decoder *self) {
    tiff_file file;
    ge_status status = tiff_open(&file, self);
    status = status == GE_OK ? read_page(&file) : status;
    tiff_close(&file);
    return status;
}
