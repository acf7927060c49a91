/* Converts a decoder's pixels to the output's channels and depth, and blends their alpha. */
#include "decoder.h"
#include "picture.h"

/* So that each pair of an input's and an output's layout gets a loop of its own. */
#define SPECIALIZED static inline __attribute__((always_inline))

typedef struct rgba {
    uint32_t red, green, blue, alpha;
} rgba;

SPECIALIZED uint32_t load_sample(const void *samples, int64_t index, bool from_16, bool to_16) {
    if (from_16) {
        return ((const uint16_t *)samples)[index] >> (to_16 ? 0 : 8);
    }
    return ((const uint8_t *)samples)[index] * (to_16 ? 257 : 1);
}

SPECIALIZED rgba load_pixel(const image_decoder *self, sample_layout layout, const void *samples,
                            int64_t index, bool to_16) {
    if (layout == INDEX_8) {
        index = ((const uint8_t *)samples)[index];
        samples = self->palette;
        layout = RGBA_8;
    }
    bool from_16 = layout >= GREY_16;
    int channels = (int)layout % 4 + 1;
    int64_t first = index * channels;
    int64_t next = channels >= 3;
    uint32_t opaque = to_16 ? UINT16_MAX : UINT8_MAX;
    return (rgba){load_sample(samples, first, from_16, to_16),
                  load_sample(samples, first + next, from_16, to_16),
                  load_sample(samples, first + 2 * next, from_16, to_16),
                  channels % 2 ? opaque
                               : load_sample(samples, first + channels - 1, from_16, to_16)};
}

SPECIALIZED void store_sample(void *output, int64_t index, uint32_t value, bool to_16) {
    if (to_16) {
        ((uint16_t *)output)[index] = (uint16_t)value;
    } else {
        ((uint8_t *)output)[index] = (uint8_t)value;
    }
}

SPECIALIZED uint32_t blend(uint32_t sample, uint32_t background, uint32_t alpha, uint32_t opaque) {
    return (sample * alpha + background * (opaque - alpha) + opaque / 2) / opaque;
}

static int64_t start_of(const image_decoder *self, pixel_span span) {
    return self->origin + span.x * self->x_stride + span.y * self->y_stride;
}

SPECIALIZED void convert(const image_decoder *self, sample_layout layout, const void *samples,
                         pixel_span span, bool to_16, bool to_grey) {
    const output_options options = self->options;
    void *output = self->pixels;
    uint32_t opaque = to_16 ? UINT16_MAX : UINT8_MAX;
    int red = options.format == PIXELS_BGR ? 2 : 0;
    int64_t stride = span.step * self->x_stride;
    for (int64_t i = 0, at = start_of(self, span); i < span.count; i++, at += stride) {
        rgba pixel = load_pixel(self, layout, samples, i, to_16);
        if (pixel.alpha != opaque && options.alpha == ALPHA_BLEND) {
            pixel.red = blend(pixel.red, options.background[0], pixel.alpha, opaque);
            pixel.green = blend(pixel.green, options.background[1], pixel.alpha, opaque);
            pixel.blue = blend(pixel.blue, options.background[2], pixel.alpha, opaque);
        }
        if (to_grey) {
            store_sample(output, at, picture_luma(pixel.red, pixel.green, pixel.blue), to_16);
        } else {
            store_sample(output, at + red, pixel.red, to_16);
            store_sample(output, at + 1, pixel.green, to_16);
            store_sample(output, at + 2 - red, pixel.blue, to_16);
        }
        if (options.alpha == ALPHA_KEEP) {
            store_sample(output, at + (to_grey ? 1 : 3), pixel.alpha, to_16);
        }
    }
}

SPECIALIZED void convert_to_8_bits(const image_decoder *self, sample_layout layout,
                                   const void *samples, pixel_span span) {
    if (self->options.format == PIXELS_GREY) {
        convert(self, layout, samples, span, false, true);
    } else {
        convert(self, layout, samples, span, false, false);
    }
}

static void convert_any(const image_decoder *self, sample_layout layout, const void *samples,
                        pixel_span span) {
    if (self->options.is_16_bit) {
        convert(self, layout, samples, span, true, self->options.format == PIXELS_GREY);
    } else if (layout == GREY_8) {
        convert_to_8_bits(self, GREY_8, samples, span);
    } else if (layout == RGB_8) {
        convert_to_8_bits(self, RGB_8, samples, span);
    } else if (layout == RGBA_8) {
        convert_to_8_bits(self, RGBA_8, samples, span);
    } else if (layout == INDEX_8) {
        convert_to_8_bits(self, INDEX_8, samples, span);
    } else {
        convert_to_8_bits(self, layout, samples, span);
    }
}

static ge_status check_indexes(image_decoder *self, const uint8_t *indexes, int64_t count) {
    for (int64_t i = 0; self->palette_size < 256 && i < count; i++) {
        if (indexes[i] >= self->palette_size) {
            return image_fail(self, "a pixel has the colour %d, and the palette only %d",
                              indexes[i], self->palette_size);
        }
    }
    return GE_OK;
}

ge_status image_store(image_decoder *self, sample_layout layout, const void *samples,
                      pixel_span span) {
    const output_options *options = &self->options;
    int channels = output_channels(options);
    if (layout == layout_of(channels, options->is_16_bit) && options->format != PIXELS_BGR &&
        span.step * self->x_stride == channels) {
        size_t sample_size = options->is_16_bit ? 2 : 1;
        memcpy((uint8_t *)self->pixels + start_of(self, span) * sample_size, samples,
               span.count * channels * sample_size);
    } else if (layout != INDEX_8 || check_indexes(self, samples, span.count) == GE_OK) {
        convert_any(self, layout, samples, span);
    }
    return image_cancelled(self) ? GE_CANCELLED : self->status;
}

ge_status image_clear(image_decoder *self) {
    memset(self->row, 0, 4 * self->width);
    for (int64_t y = 0; y < self->height; y++) {
        GE_TRY(image_store(self, RGBA_8, self->row, whole_row(self, y)));
    }
    return GE_OK;
}
