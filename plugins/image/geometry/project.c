/* image.ProjectPoints and image.ProjectBoxes, which take what a model found in a crop back to the
 * picture, through the map that made the crop. */
#include "affine.h"
#include "image.h"

#include <gengine/kit/parallel.h>
#include <math.h>

typedef struct projection {
    int64_t maps, rows, width; /* `rows` for each map */
    image_point unit;          /* the crop's pixels in one unit of the operand */
    double z_scale;
    int x, y; /* their places in a point */
    bool half_pixel, has_z;
} projection;

static ge_status infer_projection(ge_call *call) {
    const ge_tensor *rows = call->in[0], *maps = call->in[1];
    if (!image_is_maps(maps)) {
        return ge_call_fail(call, "the maps must be [n, 2, 3] or [2, 3], but are %s",
                            GE_SHAPE_TEXT(maps));
    }
    int64_t count = image_count_maps(maps);
    if (count >= 0 && count != 1 &&
        (rows->rank == 1 || !ge_unify_dimension(&count, ge_dimension(rows, 0)))) {
        return ge_call_fail(call, "%s needs one map, or one for each row, but the maps are %s",
                            GE_SHAPE_TEXT(rows), GE_SHAPE_TEXT(maps));
    }
    ge_copy_shape(call->out[0], rows);
    return image_check_map_size(call);
}

static ge_status infer_points(ge_call *call) {
    const ge_tensor *points = call->in[0];
    int64_t width = ge_dimension(points, points->rank - 1);
    if (points->rank == 0 || width == 0 || width == 1) {
        return ge_call_fail(call, "the points must be [..., 2 or more], but are %s",
                            GE_SHAPE_TEXT(points));
    }
    return infer_projection(call);
}

static ge_status infer_boxes(ge_call *call) {
    const ge_tensor *boxes = call->in[0];
    if (boxes->rank == 0 || !image_is_box_width(ge_dimension(boxes, boxes->rank - 1))) {
        return ge_call_fail(call, "the boxes must be [..., 4 + 2 * keypoints], but are %s",
                            GE_SHAPE_TEXT(boxes));
    }
    return infer_projection(call);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *rows = call->in[0];
    int32_t count = 0;
    const int64_t *size = ge_node_ints(call->node, "size", &count);
    int order = (int)ge_node_int(call->node, "order");
    projection self = {.maps = image_count_maps(call->in[1]),
                       .width = rows->shape[rows->rank - 1],
                       .unit = {size ? (double)size[1] : 1, size ? (double)size[0] : 1},
                       .z_scale = ge_node_float(call->node, "z_scale"),
                       .x = order,
                       .y = !order,
                       .half_pixel = ge_node_int(call->node, "half_pixel") != 0};
    self.rows = ge_count_axes(rows, 0, rows->rank - 1) / ge_max(self.maps, 1);
    self.has_z = self.width > 2 && ge_node_int(call->node, "has_z") != 0;
    setup->cost_ns = 30 + (double)ge_tensor_count(rows);
    return ge_call_keep(call, &self, sizeof self);
}

/* The map from the operand's units. */
static image_affine load_map(const ge_call *call, int64_t index) {
    const projection *self = call->prepared;
    const float *stored = (const float *)call->in[1]->data + 6 * index;
    image_affine map = image_affine_load(stored, self->half_pixel);
    map.across = (image_point){map.across.x * self->unit.x, map.across.y * self->unit.x};
    map.down = (image_point){map.down.x * self->unit.y, map.down.y * self->unit.y};
    return map;
}

static inline void project_point(const projection *self, const image_affine *map, const float *from,
                                 float *to) {
    image_point point = image_affine_apply(map, from[self->x], from[self->y]);
    to[0] = (float)point.x;
    to[1] = (float)point.y;
}

static ge_status run_points(ge_call *call) {
    const projection *self = call->prepared;
    const float *from = call->in[0]->data;
    float *to = call->out[0]->data;
    GE_FOR_ROWS(call, index, self->maps, 16 + self->rows * self->width) {
        image_affine map = load_map(call, index);
        double depth = self->z_scale * hypot(map.across.x, map.across.y);
        GE_FOR_ROWS(call, row, self->rows, self->width) {
            int64_t at = (index * self->rows + row) * self->width;
            project_point(self, &map, from + at, to + at);
            if (self->has_z) {
                to[at + 2] = (float)(from[at + 2] * depth);
            }
            for (int64_t column = 2 + self->has_z; column < self->width; column++) {
                to[at + column] = from[at + column];
            }
        }
    }
    return GE_OK;
}

/* The upright box around the four corners. */
static void project_box(const projection *self, const image_affine *map, const float *from,
                        float *to) {
    double left = from[self->x], top = from[self->y];
    double width = from[2 + self->x] - left, height = from[2 + self->y] - top;
    image_point centre = image_affine_apply(map, left + width / 2, top + height / 2);
    double reach_x = (fabs(width * map->across.x) + fabs(height * map->down.x)) / 2;
    double reach_y = (fabs(width * map->across.y) + fabs(height * map->down.y)) / 2;
    to[0] = (float)(centre.x - reach_x);
    to[1] = (float)(centre.y - reach_y);
    to[2] = (float)(centre.x + reach_x);
    to[3] = (float)(centre.y + reach_y);
}

static ge_status run_boxes(ge_call *call) {
    const projection *self = call->prepared;
    const float *from = call->in[0]->data;
    float *to = call->out[0]->data;
    GE_FOR_ROWS(call, index, self->maps, 16 + self->rows * self->width) {
        image_affine map = load_map(call, index);
        GE_FOR_ROWS(call, row, self->rows, self->width) {
            int64_t at = (index * self->rows + row) * self->width;
            project_box(self, &map, from + at, to + at);
            for (int64_t column = 4; column < self->width; column += 2) {
                project_point(self, &map, from + at + column, to + at + column);
            }
        }
    }
    return GE_OK;
}

#define UNITS "size?:ints order:xy|yx=xy half_pixel:int=1"

ge_status image_register_projections(ge_registry *registry) {
    const ge_op ops[] = {
        {.name = "image.ProjectPoints",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "points:float32 maps:float32",
         .outputs = "projected:float32",
         .attributes = UNITS " has_z:int=1 z_scale:float=1",
         .summary = "Takes points from the crops of image.Warp back to the picture.",
         .infer = infer_points,
         .kernel = {.prepare = prepare, .run = run_points}},
        {.name = "image.ProjectBoxes",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "boxes:float32 maps:float32",
         .outputs = "projected:float32",
         .attributes = UNITS,
         .summary = "Takes boxes and their keypoints from the crops of image.Warp back to the "
                    "picture.",
         .infer = infer_boxes,
         .kernel = {.prepare = prepare, .run = run_boxes}},
    };
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}
