/* Decodes JPEG 2000 files and bare codestreams with OpenJPEG. A call of the library cannot be
 * cancelled and keeps 4 bytes for each sample, so each band of rows is decoded on its own. */
#include "decoder.h"

#include <openjpeg.h>

enum { BAND_PIXELS = 1 << 20, LEAST_BAND_ROWS = 64, MAX_CHANNELS = 4 };
/* Where the SIZ marker has its fields, from the start of the codestream. */
enum { SIZ_SIZE = 8, SIZ_TILE_SIZE = 24, SIZ_TILE_ORIGIN = 32, SIZ_CHANNELS = 40, SIZ_END = 42 };
/* The SOT marker, which starts each part of a tile, and where it has that part's number. */
#define SOT "\xff\x90\x00\x0a"
enum { SOT_PART = 10 };

static int64_t big_endian(const uint8_t *bytes) {
    return (int64_t)bytes[0] << 24 | bytes[1] << 16 | bytes[2] << 8 | bytes[3];
}

/* Walks the boxes, if there are any. A length of 1 is followed by one of 64 bits. */
static size_t find_codestream(const image_decoder *self) {
    if (image_has_magic(self, 0, IMAGE_CODESTREAM)) {
        return 0;
    }
    for (size_t at = 0, length = 1; length > 0 && at + 16 <= self->size; at += length) {
        bool is_long = big_endian(self->bytes + at) == 1;
        if (image_has_magic(self, at + 4, "jp2c")) {
            return at + (is_long ? 16 : 8);
        }
        length = (size_t)big_endian(self->bytes + at + (is_long ? 12 : 0));
    }
    return self->size;
}

/* OpenJPEG allocates for each channel of each tile as it reads the header, and fills in the tiles
 * that are missing. Coded data never holds a marker. */
static ge_status check_tiles(image_decoder *self) {
    const uint8_t *start = self->bytes + find_codestream(self), *end = self->bytes + self->size;
    if (end - start < SIZ_END || memcmp(start, IMAGE_CODESTREAM, 4) != 0) {
        return image_fail(self, IMAGE_TRUNCATED " or corrupt");
    }
    if (start[SIZ_CHANNELS] || start[SIZ_CHANNELS + 1] > MAX_CHANNELS) {
        return image_fail(self, "it has more than %d channels", MAX_CHANNELS);
    }
    double missing = 1;
    for (const uint8_t *axis = start; axis < start + 8; axis += 4) {
        int64_t span = ge_max(big_endian(axis + SIZ_SIZE) - big_endian(axis + SIZ_TILE_ORIGIN), 0);
        missing *= (double)ge_ceil_div(span, ge_max(big_endian(axis + SIZ_TILE_SIZE), 1));
    }
    for (const uint8_t *at = start; (at = memmem(at, end - at, SOT, 4)); at++) {
        missing -= end - at > SOT_PART && at[SOT_PART] == 0;
    }
    return missing > 0 ? image_fail(self, "some of its tiles are missing") : GE_OK;
}

static OPJ_SIZE_T read_bytes(void *bytes, OPJ_SIZE_T size, void *self) {
    size_t count = image_read(self, bytes, size);
    return count ? count : (OPJ_SIZE_T)-1;
}

static OPJ_BOOL seek(OPJ_OFF_T offset, void *context) {
    image_decoder *self = context;
    self->offset = (size_t)offset;
    return self->offset <= self->size;
}

static OPJ_OFF_T skip(OPJ_OFF_T count, void *context) {
    const image_decoder *self = context;
    return seek((OPJ_OFF_T)self->offset + count, context) ? count : -1;
}

static void record_error(const char *message, void *self) {
    image_fail(self, "%.*s", (int)strcspn(message, "\n"), message);
}

static ge_status check(image_decoder *self, bool succeeded) {
    return succeeded ? self->status : image_fail(self, IMAGE_TRUNCATED " or corrupt");
}

static ge_status check_channels(image_decoder *self, const opj_image_t *band, int64_t rows) {
    bool fits = band->numcomps >= 1 && band->numcomps <= MAX_CHANNELS &&
                band->color_space <= OPJ_CLRSPC_GRAY;
    for (uint32_t i = 0; fits && i < band->numcomps; i++) {
        const opj_image_comp_t *channel = &band->comps[i];
        fits = channel->data && channel->w == self->width && channel->h == rows &&
               channel->prec >= 1 && channel->prec <= 16;
    }
    return fits
               ? GE_OK
               : image_fail(self, "it is subsampled, has over 16 bits, or is neither grey nor RGB");
}

/* Every depth is stretched to 16 bits, whose high byte is then the sample of 8. */
static ge_status store_band(image_decoder *self, const opj_image_t *band, int64_t top,
                            int64_t rows) {
    GE_TRY(check_channels(self, band, rows));
    uint16_t *samples = self->row;
    for (int64_t y = 0; y < rows; y++) {
        for (uint32_t i = 0; i < band->numcomps; i++) {
            const opj_image_comp_t *channel = &band->comps[i];
            int64_t most = (1 << channel->prec) - 1, offset = channel->sgnd ? most / 2 + 1 : 0;
            for (int64_t x = 0; x < self->width; x++) {
                uint32_t level = ge_clamp(channel->data[y * self->width + x] + offset, 0, most);
                samples[x * band->numcomps + i] = (uint16_t)(level * UINT16_MAX / (uint32_t)most);
            }
        }
        GE_TRY(image_store(self, layout_of((int)band->numcomps, true), samples,
                           whole_row(self, top + y)));
    }
    return GE_OK;
}

/* Decodes the band that starts at row `*top`, and moves that on. */
static ge_status read_band(image_decoder *self, opj_codec_t *codec, opj_stream_t *stream,
                           opj_image_t **band, int64_t *top) {
    opj_dparameters_t parameters;
    opj_set_default_decoder_parameters(&parameters);
    opj_set_error_handler(codec, record_error, self);
    opj_stream_set_user_data(stream, self, NULL);
    opj_stream_set_user_data_length(stream, self->size);
    opj_stream_set_read_function(stream, read_bytes);
    opj_stream_set_seek_function(stream, seek);
    opj_stream_set_skip_function(stream, skip);
    self->offset = 0;
    GE_TRY(
        check(self, opj_setup_decoder(codec, &parameters) && opj_read_header(stream, codec, band)));
    opj_image_t whole = **band;
    if (*top == 0) {
        GE_TRY(image_allocate(self, (int64_t)whole.x1 - whole.x0, (int64_t)whole.y1 - whole.y0));
    }
    int64_t first = *top;
    *top = ge_min(first + ge_max(BAND_PIXELS / self->width, LEAST_BAND_ROWS), self->height);
    GE_TRY(check(self,
                 opj_set_decode_area(codec, *band, (int32_t)whole.x0, (int32_t)(whole.y0 + first),
                                     (int32_t)whole.x1, (int32_t)(whole.y0 + *top)) &&
                     opj_decode(codec, stream, *band)));
    return store_band(self, *band, first, *top - first);
}

ge_status image_decode_jpeg2000(image_decoder *self) {
    ge_status status = check_tiles(self);
    for (int64_t top = 0; status == GE_OK && (top == 0 || top < self->height);) {
        opj_codec_t *codec = opj_create_decompress(
            image_has_magic(self, 0, IMAGE_CODESTREAM) ? OPJ_CODEC_J2K : OPJ_CODEC_JP2);
        opj_stream_t *stream = opj_stream_default_create(OPJ_TRUE);
        opj_image_t *band = NULL;
        status = codec && stream ? read_band(self, codec, stream, &band, &top) : GE_NO_MEMORY;
        opj_image_destroy(band);
        opj_stream_destroy(stream);
        opj_destroy_codec(codec);
    }
    return status;
}
