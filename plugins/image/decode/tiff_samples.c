/* Turns TIFF's samples into pixels. libtiff's own conversion has only 8 bits, and premultiplies. */
#include "tiff_reader.h"

enum { MAX_SAMPLES = 16 };

static int colours_of(const tiff_file *file, uint16_t photometric) {
    switch (photometric) {
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_PALETTE:
        return 1;
    case PHOTOMETRIC_RGB:
        return 3;
    case PHOTOMETRIC_SEPARATED:
        return tiff_short(file, TIFFTAG_INKSET) == INKSET_CMYK ? 4 : 0;
    default:
        return 0;
    }
}

static void find_alpha(tiff_samples *self, const tiff_file *file) {
    uint16_t count = 0;
    uint16_t *kinds = NULL;
    libtiff.GetField(file->tiff, TIFFTAG_EXTRASAMPLES, &count, &kinds);
    for (int i = count; i-- > 0;) {
        if (kinds[i] != EXTRASAMPLE_UNSPECIFIED && self->count - count + i >= self->colours) {
            self->alpha = self->count - count + i;
            self->is_premultiplied = kinds[i] == EXTRASAMPLE_ASSOCALPHA;
        }
    }
    /* Some programs write alpha without saying so. */
    if (!self->alpha && file->has_undeclared_samples && self->count == self->colours + 1) {
        self->alpha = self->colours;
    }
}

/* Old programs fill the 16-bit entries with 8-bit values. */
static ge_status find_palette(tiff_samples *self, const tiff_file *file) {
    uint16_t **palette = self->palette;
    if (!libtiff.GetField(file->tiff, TIFFTAG_COLORMAP, &palette[0], &palette[1], &palette[2])) {
        return image_fail(file->image, "its palette is missing");
    }
    int all = 0;
    for (int i = 0; i < 1 << self->bits; i++) {
        all |= palette[0][i] | palette[1][i] | palette[2][i];
    }
    self->palette_scale = all > UINT8_MAX ? 1 : 257;
    return GE_OK;
}

ge_status tiff_samples_read(tiff_samples *self, tiff_file *file) {
    bool is_planar = tiff_short(file, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    *self = (tiff_samples){.photometric = tiff_short(file, TIFFTAG_PHOTOMETRIC),
                           .bits = tiff_short(file, TIFFTAG_BITSPERSAMPLE),
                           .count = tiff_short(file, TIFFTAG_SAMPLESPERPIXEL)};
    if (self->photometric == PHOTOMETRIC_YCBCR && !is_planar &&
        tiff_short(file, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG) {
        libtiff.SetField(file->tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
        self->photometric = PHOTOMETRIC_RGB;
    }
    self->planes = is_planar ? self->count : 1;
    self->colours = colours_of(file, self->photometric);
    if (self->colours == 0) {
        /* libtiff would convert Lab too, but with colours that are far from other programs'. */
        return self->photometric == PHOTOMETRIC_YCBCR
                   ? GE_OK
                   : image_fail(file->image,
                                "its colour space (%d) is not grey, RGB, CMYK or YCbCr; save "
                                "it as RGB",
                                self->photometric);
    }
    uint16_t format = tiff_short(file, TIFFTAG_SAMPLEFORMAT);
    if ((format != SAMPLEFORMAT_UINT && format != SAMPLEFORMAT_VOID) || self->bits > 16 ||
        self->bits == 0) {
        return image_fail(file->image,
                          "its %d-bit %s samples have no agreed black and white; give such "
                          "data as a .npy file",
                          self->bits,
                          format == SAMPLEFORMAT_IEEEFP ? "float"
                          : format == SAMPLEFORMAT_INT  ? "signed"
                                                        : "integer");
    }
    find_alpha(self, file);
    bool is_multiband = self->colours == 1 && self->count > 1 && !self->alpha;
    if (self->count < self->colours || self->count > MAX_SAMPLES || is_multiband) {
        return image_fail(file->image,
                          "its %d bands are not grey, RGB or CMYK; give such data as a .npy file",
                          self->count);
    }
    return self->photometric == PHOTOMETRIC_PALETTE ? find_palette(self, file) : GE_OK;
}

/* Sample `which` of pixel `x`. libtiff gives 16 bits in host order, and others from the top bit. */
static uint32_t raw_sample(const tiff_samples *self, const uint8_t *row, size_t plane_bytes,
                           int64_t x, int which) {
    int64_t index = self->planes > 1 ? x : x * self->count + which;
    row += self->planes > 1 ? which * plane_bytes : 0;
    if (self->bits == 16) {
        return ((const uint16_t *)row)[index];
    }
    int64_t end = (index + 1) * self->bits;
    uint32_t window = 0;
    for (int64_t byte = index * self->bits / 8; 8 * byte < end; byte++) {
        window = window << 8 | row[byte];
    }
    return window >> (-end & 7) & ((1U << self->bits) - 1);
}

/* round(value * factor / divisor), at most full scale. */
static uint16_t rescale(uint32_t value, uint32_t factor, uint32_t divisor) {
    uint32_t result = divisor ? (value * factor + divisor / 2) / divisor : 0;
    return result < UINT16_MAX ? result : UINT16_MAX;
}

static void unpack_pixel(const tiff_samples *self, const uint8_t *row, size_t plane_bytes,
                         int64_t x, uint16_t *rgba) {
    uint32_t most = (1U << self->bits) - 1;
    uint32_t alpha = self->alpha ? raw_sample(self, row, plane_bytes, x, self->alpha) : most;
    uint16_t values[4] = {0};
    for (int i = 0; i < self->colours; i++) {
        values[i] = rescale(raw_sample(self, row, plane_bytes, x, i), UINT16_MAX,
                            self->is_premultiplied ? alpha : most);
    }
    for (int i = 0; i < 3; i++) {
        if (self->photometric == PHOTOMETRIC_PALETTE) {
            rgba[i] =
                self->palette[i][raw_sample(self, row, plane_bytes, x, 0)] * self->palette_scale;
        } else if (self->photometric == PHOTOMETRIC_SEPARATED) {
            rgba[i] = rescale(UINT16_MAX - values[i], UINT16_MAX - values[3], UINT16_MAX);
        } else if (self->photometric == PHOTOMETRIC_MINISWHITE) {
            rgba[i] = UINT16_MAX - values[0];
        } else {
            rgba[i] = values[self->colours == 3 ? i : 0];
        }
    }
    rgba[3] = self->alpha ? rescale(alpha, UINT16_MAX, most) : UINT16_MAX;
}

/* Scanned pages are large and have one bit a pixel, so they get a loop of their own. */
static void unpack_bits(const tiff_samples *self, const uint8_t *row, int64_t count,
                        uint8_t *grey) {
    int white = self->photometric == PHOTOMETRIC_MINISBLACK;
    for (int64_t x = 0; x < count; x++) {
        grey[x] = (row[x >> 3] >> (~x & 7) & 1) == white ? UINT8_MAX : 0;
    }
}

ge_status tiff_samples_store(const tiff_samples *self, image_decoder *target, const uint8_t *row,
                             size_t plane_bytes, pixel_span span) {
    bool is_direct =
        self->photometric == PHOTOMETRIC_MINISBLACK || self->photometric == PHOTOMETRIC_RGB;
    if (is_direct && (self->bits == 8 || self->bits == 16) && self->planes == 1 &&
        self->count == self->colours + (self->alpha > 0) && !self->is_premultiplied) {
        return image_store(target, layout_of(self->count, self->bits == 16), row, span);
    }
    if (self->bits == 1 && self->count == 1 && self->photometric != PHOTOMETRIC_PALETTE) {
        unpack_bits(self, row, span.count, target->row);
        return image_store(target, GREY_8, target->row, span);
    }
    for (int64_t x = 0; x < span.count; x++) {
        unpack_pixel(self, row, plane_bytes, x, (uint16_t *)target->row + 4 * x);
    }
    return image_store(target, RGBA_16, target->row, span);
}
