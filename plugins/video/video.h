/* What the parts of the `video` plugin share. */
#ifndef GE_VIDEO_VIDEO_H
#define GE_VIDEO_VIDEO_H

#include <gengine/kit/shape.h>

#define VIDEO_FRAME_LINE "FRAME\n"

enum {
    VIDEO_FRAME_LINE_BYTES = sizeof VIDEO_FRAME_LINE - 1,
    VIDEO_MAX_SIDE = 1000000,
    VIDEO_MAX_PIXELS = 1 << 27
};

/* A frame of 8-bit planes of BT.601, one after the other: Y, and unless it is grey U and V. */
typedef struct video_picture {
    int width, height;
    int shift_x, shift_y; /* a chroma sample covers 1 << shift pixels each way */
    bool is_grey, has_full_range;
} video_picture;

static inline size_t video_chroma_width(const video_picture *picture) {
    return picture->is_grey ? 0 : (size_t)ge_ceil_div(picture->width, 1 << picture->shift_x);
}
static inline size_t video_chroma_samples(const video_picture *picture) {
    return video_chroma_width(picture) *
           (size_t)ge_ceil_div(picture->height, 1 << picture->shift_y);
}

/* Whether what is known of a tensor allows it to be uint8 [height, width, 3], after any dimensions
 * of 1. A negative height and width stand for any. */
static inline bool video_fits(const ge_tensor *tensor, int64_t height, int64_t width) {
    const int64_t last[] = {3, width, height};
    bool fits =
        (!tensor->type || tensor->type == GE_UINT8) && (tensor->rank < 0 || tensor->rank >= 3);
    for (int32_t i = 0; i < tensor->rank; i++) {
        int64_t size = tensor->shape[tensor->rank - 1 - i];
        int64_t wanted = i < 3 ? last[i] : 1;
        fits = fits && (size < 0 || wanted < 0 || size == wanted);
    }
    return fits;
}

/* -- colours.c -- */

/* Returns why libyuv cannot be loaded, or NULL. Call it before video_to_rgb. */
const char *video_load_library(void);
/* The bytes of scratch that video_to_rgb needs for each pixel of a row. */
enum { VIDEO_SCRATCH_BYTES = 6 };
void video_to_rgb(const video_picture *picture, const uint8_t *planes, uint8_t *scratch,
                  uint8_t *rgb);
/* Makes three whole planes of limited range. */
void video_from_rgb(const uint8_t *rgb, size_t pixels, uint8_t *planes);

/* -- source.c and sink.c: the callbacks of a frame format -- */

ge_status video_open_source(ge_io *io, const ge_port *port, ge_source_info *info);
ge_status video_read_frame(ge_io *io, void *data, int64_t *padding, bool *ended);
ge_status video_open_sink(ge_io *io, const ge_port *port, const ge_source_info *source);
ge_status video_write_frame(ge_io *io, const ge_tensor *frame, int64_t padding);

#endif
