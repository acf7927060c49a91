/* Affine maps, and the half pixel between the coordinates of points and those of image.Warp.
 *
 * Points and boxes are measured from a picture's outer corner, and Warp's maps from the centre of
 * its first pixel. docs/geometry.md has the conventions. */
#ifndef GE_IMAGE_AFFINE_H
#define GE_IMAGE_AFFINE_H

#include <gengine/kit/shape.h>

typedef struct image_point {
    double x, y;
} image_point;

/* Takes (x, y) to x * across + y * down + origin. */
typedef struct image_affine {
    image_point across, down, origin;
} image_affine;

static inline image_point image_affine_apply(const image_affine *map, double x, double y) {
    return (image_point){x * map->across.x + y * map->down.x + map->origin.x,
                         x * map->across.y + y * map->down.y + map->origin.y};
}

/* The same map where both pictures are measured from the point (shift, shift). */
static inline image_affine image_affine_rebase(image_affine map, double shift) {
    image_point moved = image_affine_apply(&map, shift, shift);
    map.origin = (image_point){moved.x - shift, moved.y - shift};
    return map;
}

/* Writes a map between points as one of Warp's. */
static inline void image_affine_store(image_affine map, bool half_pixel, float to[6]) {
    map = half_pixel ? image_affine_rebase(map, 0.5) : map;
    const double rows[] = {map.across.x, map.down.x, map.origin.x,
                           map.across.y, map.down.y, map.origin.y};
    for (int i = 0; i < 6; i++) {
        to[i] = (float)rows[i];
    }
}

/* The reverse of that. */
static inline image_affine image_affine_load(const float from[6], bool half_pixel) {
    image_affine map = {{from[0], from[3]}, {from[1], from[4]}, {from[2], from[5]}};
    return half_pixel ? image_affine_rebase(map, -0.5) : map;
}

/* Whether its shape can be that of maps: [n, 2, 3], or [2, 3] for one. */
static inline bool image_is_maps(const ge_tensor *maps) {
    int64_t rows = ge_dimension(maps, maps->rank - 2), columns = ge_dimension(maps, maps->rank - 1);
    return maps->rank < 0 || ((maps->rank == 2 || maps->rank == 3) &&
                              ge_unify_dimension(&rows, 2) && ge_unify_dimension(&columns, 3));
}

static inline int64_t image_count_maps(const ge_tensor *maps) {
    return maps->rank == 2 ? 1 : ge_dimension(maps, 0);
}

/* Infer: checks the attribute `size`, if the node has it. */
static inline ge_status image_check_map_size(const ge_call *call) {
    int32_t count = 0;
    const int64_t *size = ge_node_ints(call->node, "size", &count);
    if (ge_node_attribute(call->node, "size") && (count != 2 || size[0] < 1 || size[1] < 1)) {
        return ge_call_fail(call, "'size' must be [height, width], each at least 1");
    }
    return GE_OK;
}

/* Whether a row of that many numbers can be a box and its keypoints. */
static inline bool image_is_box_width(int64_t width) {
    return width < 0 || (width >= 4 && width % 2 == 0);
}

#endif
