/* What the plain and the tuned kernels of image.Warp share. */
#ifndef GE_IMAGE_WARP_H
#define GE_IMAGE_WARP_H

#include <gengine/kit/parallel.h>

/* In the order of the schema. */
typedef enum warp_border {
    WARP_CONSTANT,
    WARP_REPLICATE,
    WARP_REFLECT,
    WARP_REFLECT_101,
    WARP_WRAP
} warp_border;

/* A node at one set of shapes. */
typedef struct warp_plan {
    int64_t height, width, channels; /* of a picture */
    int64_t count, out_height, out_width;
    size_t picture_step;              /* the bytes from one map's picture to the next's, or 0 */
    int64_t pixel_step, channel_step; /* of the result, in elements */
    bool reads_floats, writes_floats; /* or else uint8 */
    warp_border border;
    const float *scale, *bias, *fill; /* one for each channel */
} warp_plan;

#endif
