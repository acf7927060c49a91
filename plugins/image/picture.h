/* A picture on its way from a decoder to ImageDecoder's output. */
#ifndef GE_PLUGINS_IMAGE_PICTURE_H
#define GE_PLUGINS_IMAGE_PICTURE_H

#include <gengine/plugin.h>

/* In the order of the attribute's choices. */
typedef enum pixel_format { PIXELS_RGB, PIXELS_BGR, PIXELS_GREY } pixel_format;

typedef struct picture {
    ge_call *call;
    const uint8_t *bytes;
    size_t size;
    pixel_format format;
    int64_t width;
    ge_status status; /* why a decoder jumped back from its library */
} picture;

/* Checks the size and allocates the output. */
ge_status picture_allocate(picture *self, int64_t width, int64_t height);
/* Stores RGB pixels in row `y`, at the columns `first`, `first + step` and so on. */
void picture_store(const picture *self, int64_t y, const uint8_t *rgb, int64_t first, int64_t step);

ge_status picture_decode_jpeg(picture *self);
ge_status picture_decode_png(picture *self);

#endif
