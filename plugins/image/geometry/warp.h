/* What the plain and the tuned kernels of image.Warp share. */
#ifndef GE_IMAGE_WARP_H
#define GE_IMAGE_WARP_H

#include <gengine/kit/parallel.h>

/* In the order of the schema. */
typedef enum warp_border {
    WARP_CONSTANT,
    WARP_REPLICATE,
    WARP_REFLECT,
    WARP_REFLECT_101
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
    int64_t tile_height;              /* at most WARP_TILE_WIDTH */
} warp_plan;

static inline const uint8_t *warp_picture(const ge_call *call, const warp_plan *plan, int64_t map) {
    const uint8_t *first = call->in[0]->data; /* NULL if it is empty */
    return plan->picture_step ? first + map * plan->picture_step : first;
}

/* The tuned kernels work on tiles of the result, numbered by map, then row, then column. They hold
 * a position in 20 bits and a fraction, and an offset in 31, and load 8 bytes at a time. */
enum { WARP_TILE_WIDTH = 320, WARP_MAX_SIDE = 1 << 20, WARP_LOAD_BYTES = 8 };

/* Each is a ge_range_task over tiles, with the plan as its context. */
void warp_tiles_portable(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch);
void warp_tiles_avx2(const ge_call *call, const void *context, int64_t first, int64_t end,
                     void *scratch);

#endif
