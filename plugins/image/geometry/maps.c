/* image.PictureMap, image.BoxMaps and image.PointMaps, which make the maps of image.Warp. */
#include "affine.h"
#include "image.h"

#include <gengine/kit/parallel.h>
#include <math.h>

typedef enum fit_mode { FIT_CONTAIN, FIT_COVER, FIT_STRETCH } fit_mode;

/* A rectangle, turned clockwise about its centre. */
typedef struct region {
    image_point centre;
    double width, height, angle;
} region;

/* Positions in a row's points. */
typedef struct selection {
    const int64_t *indices;
    int32_t count;
} selection;

/* The attributes of all three ops; those that an op lacks do nothing. */
typedef struct options {
    double width, height, angle;
    image_point scale, shift;
    selection from, to, enclosed;
    fit_mode fit;
    bool half_pixel, is_upright;
} options;

/* One row's points: x and y, every `step` numbers. */
typedef struct point_list {
    const float *data;
    int64_t count, step;
} point_list;

/* ---- Regions ---- */

static image_point turn(image_point point, double angle) {
    double cosine = cos(angle), sine = sin(angle);
    return (image_point){point.x * cosine - point.y * sine, point.x * sine + point.y * cosine};
}

/* Gives the region the proportions of the result. */
static region fit_region(const options *self, region area) {
    if (self->fit != FIT_STRETCH) {
        double across = area.width / self->width, down = area.height / self->height;
        double step = (across > down) == (self->fit == FIT_CONTAIN) ? across : down;
        area.width = step * self->width;
        area.height = step * self->height;
    }
    return area;
}

/* In the order of MediaPipe's RectTransformationCalculator: shift, fit, scale. */
static void store_region(const options *self, region area, float map[6]) {
    image_point shift = {area.width * self->shift.x, area.height * self->shift.y};
    area = fit_region(self, area);
    double width = area.width * self->scale.x, height = area.height * self->scale.y;
    image_point corner = turn((image_point){shift.x - width / 2, shift.y - height / 2}, area.angle);
    image_affine affine = {turn((image_point){width / self->width, 0}, area.angle),
                           turn((image_point){0, height / self->height}, area.angle),
                           {area.centre.x + corner.x, area.centre.y + corner.y}};
    image_affine_store(affine, self->half_pixel, map);
}

static image_point mean_of(point_list points, selection chosen) {
    image_point sum = {0, 0};
    for (int32_t i = 0; i < chosen.count; i++) {
        sum.x += points.data[chosen.indices[i] * points.step];
        sum.y += points.data[chosen.indices[i] * points.step + 1];
    }
    return (image_point){sum.x / chosen.count, sum.y / chosen.count};
}

static double angle_of(const options *self, point_list points) {
    if (self->from.count == 0) {
        return self->angle;
    }
    image_point from = mean_of(points, self->from), to = mean_of(points, self->to);
    return self->angle + atan2(to.y - from.y, to.x - from.x);
}

/* The least rectangle at that angle around the chosen points, or else all. It passes over NaN. */
static region enclose(const ge_call *call, point_list points, selection chosen, double angle) {
    image_affine back = {
        turn((image_point){1, 0}, -angle), turn((image_point){0, 1}, -angle), {0, 0}};
    image_point low = {INFINITY, INFINITY}, high = {-INFINITY, -INFINITY};
    GE_FOR_ELEMENTS(call, i, chosen.count ? chosen.count : points.count) {
        const float *point = points.data + (chosen.count ? chosen.indices[i] : i) * points.step;
        image_point at = image_affine_apply(&back, point[0], point[1]);
        low = (image_point){at.x < low.x ? at.x : low.x, at.y < low.y ? at.y : low.y};
        high = (image_point){at.x > high.x ? at.x : high.x, at.y > high.y ? at.y : high.y};
    }
    image_point centre = turn((image_point){(low.x + high.x) / 2, (low.y + high.y) / 2}, angle);
    return (region){centre, high.x - low.x, high.y - low.y, angle};
}

/* ---- Attributes ---- */

static selection read_selection(const ge_node *node, const char *name) {
    selection chosen;
    chosen.indices = ge_node_ints(node, name, &chosen.count);
    return chosen;
}

static image_point read_pair(const ge_node *node, const char *name, double otherwise) {
    const ge_attribute *list = ge_node_attribute(node, name);
    const float *values = list ? list->pointer : NULL;
    return values ? (image_point){values[0], values[list->count - 1]}
                  : (image_point){otherwise, otherwise};
}

/* `points` is how many a row has, or negative if that is unknown. */
static ge_status check_selection(const ge_call *call, const char *name, int64_t points) {
    selection chosen = read_selection(call->node, name);
    for (int32_t i = 0; i < chosen.count; i++) {
        int64_t index = chosen.indices[i];
        if (index < 0) {
            return ge_call_fail(call, "'%s' has %" PRId64 ", but points count from 0", name, index);
        }
        if (points >= 0 && index >= points) {
            return ge_call_fail(call, "'%s' has %" PRId64 ", but a row has %" PRId64 " point%s",
                                name, index, points, points == 1 ? "" : "s");
        }
    }
    return GE_OK;
}

static ge_status infer_maps(ge_call *call, int64_t rows, int64_t points) {
    const ge_node *node = call->node;
    const ge_attribute *scale = ge_node_attribute(node, "scale");
    const ge_attribute *shift = ge_node_attribute(node, "shift");
    if (scale && scale->count != 1 && scale->count != 2) {
        return ge_call_fail(call, "'scale' must be one number, or [x, y]");
    }
    if (shift && shift->count != 2) {
        return ge_call_fail(call, "'shift' must be [x, y]");
    }
    if (!read_selection(node, "from").count != !read_selection(node, "to").count) {
        return ge_call_fail(call, "'from' and 'to' go together");
    }
    GE_TRY(check_selection(call, "from", points));
    GE_TRY(check_selection(call, "to", points));
    GE_TRY(check_selection(call, "points", points));
    ge_set_shape(call->out[0], GE_COUNTED(rows, 2, 3));
    return image_check_map_size(call);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_node *node = call->node;
    const int64_t *size = read_selection(node, "size").indices;
    const options self = {.height = (double)size[0],
                          .width = (double)size[1],
                          .angle = ge_node_float(node, "angle"),
                          .scale = read_pair(node, "scale", 1),
                          .shift = read_pair(node, "shift", 0),
                          .from = read_selection(node, "from"),
                          .to = read_selection(node, "to"),
                          .enclosed = read_selection(node, "points"),
                          .fit = (fit_mode)ge_node_int(node, "fit"),
                          .half_pixel = ge_node_int(node, "half_pixel") != 0,
                          .is_upright = ge_node_int(node, "bounds") != 0};
    setup->cost_ns = 200 * (double)call->out[0]->shape[0];
    return ge_call_keep(call, &self, sizeof self);
}

/* ---- The ops ---- */

static ge_status infer_picture(ge_call *call) {
    if (call->in[0]->rank >= 0 && call->in[0]->rank != 3) {
        return ge_call_fail(call, "the picture must be [height, width, channels], but is %s",
                            GE_SHAPE_TEXT(call->in[0]));
    }
    return infer_maps(call, 1, 0);
}

static ge_status run_picture(ge_call *call) {
    const options *self = call->prepared;
    double height = (double)call->in[0]->shape[0], width = (double)call->in[0]->shape[1];
    region area = {{width / 2, height / 2}, width, height, 0};
    if (ge_node_int(call->node, "align") != 0) {
        area = fit_region(self, area);
        area.centre = (image_point){area.width / 2, area.height / 2};
    }
    store_region(self, area, call->out[0]->data);
    return GE_OK;
}

static ge_status infer_boxes(ge_call *call) {
    const ge_tensor *boxes = call->in[0], *angles = call->in[1];
    int64_t rows = ge_dimension(boxes, 0), width = ge_dimension(boxes, 1);
    if (boxes->rank >= 0 && (boxes->rank != 2 || !image_is_box_width(width))) {
        return ge_call_fail(call, "the boxes must be [n, 4 + 2 * keypoints], but are %s",
                            GE_SHAPE_TEXT(boxes));
    }
    if (angles && angles->rank >= 0 &&
        (angles->rank != 1 || !ge_unify_dimension(&rows, angles->shape[0]))) {
        return ge_call_fail(call, "the boxes are %s and need one angle each, but the angles are %s",
                            GE_SHAPE_TEXT(boxes), GE_SHAPE_TEXT(angles));
    }
    return infer_maps(call, rows, width < 0 ? GE_UNKNOWN : width / 2 - 2);
}

static ge_status run_boxes(ge_call *call) {
    const options *self = call->prepared;
    const float *angles = call->in[1] ? call->in[1]->data : NULL;
    int64_t width = call->in[0]->shape[1];
    GE_FOR_ROWS(call, i, call->in[0]->shape[0], 64 + (int64_t)self->from.count + self->to.count) {
        const float *box = (const float *)call->in[0]->data + i * width;
        double left = box[0], top = box[1], right = box[2], bottom = box[3];
        double angle = angle_of(self, (point_list){box + 4, width / 2 - 2, 2});
        region area = {{(left + right) / 2, (top + bottom) / 2},
                       fabs(right - left),
                       fabs(bottom - top),
                       angles ? angle + angles[i] : angle};
        store_region(self, area, (float *)call->out[0]->data + 6 * i);
    }
    return GE_OK;
}

static ge_status infer_points(ge_call *call) {
    const ge_tensor *points = call->in[0];
    int64_t count = ge_dimension(points, 1), columns = ge_dimension(points, 2);
    if (points->rank >= 0 && (points->rank != 3 || count == 0 || columns == 0 || columns == 1)) {
        return ge_call_fail(call, "the points must be [n, 1 or more, 2 or more], but are %s",
                            GE_SHAPE_TEXT(points));
    }
    return infer_maps(call, ge_dimension(points, 0), count);
}

static ge_status run_points(ge_call *call) {
    const options *self = call->prepared;
    const int64_t *shape = call->in[0]->shape;
    int64_t work = 64 + shape[1] + self->enclosed.count + self->from.count + self->to.count;
    GE_FOR_ROWS(call, i, shape[0], work) {
        const float *row = (const float *)call->in[0]->data + i * shape[1] * shape[2];
        point_list points = {row, shape[1], shape[2]};
        double angle = angle_of(self, points);
        region area = enclose(call, points, self->enclosed, self->is_upright ? 0 : angle);
        area.angle = angle;
        store_region(self, area, (float *)call->out[0]->data + 6 * i);
    }
    return GE_OK;
}

#define FIT "size:ints fit:contain|cover|stretch=contain half_pixel:int=1"
#define REGION FIT " scale?:floats shift?:floats from?:ints to?:ints angle:float=0"

ge_status image_register_maps(ge_registry *registry) {
    const ge_op ops[] = {
        {.name = "image.PictureMap",
         .flags = GE_OP_INFERS_UNRANKED | GE_OP_READS_SHAPES_ONLY,
         .inputs = "picture:any",
         .outputs = "map:float32",
         .attributes = FIT " align:center|corner=center",
         .summary = "The map for image.Warp that letterboxes, crops or stretches a whole picture.",
         .infer = infer_picture,
         .kernel = {.prepare = prepare, .run = run_picture}},
        {.name = "image.BoxMaps",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "boxes:float32 angles?:float32",
         .outputs = "maps:float32",
         .attributes = REGION,
         .summary = "A map for image.Warp that crops each box, turned, shifted and enlarged.",
         .infer = infer_boxes,
         .kernel = {.prepare = prepare, .run = run_boxes}},
        {.name = "image.PointMaps",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "points:float32",
         .outputs = "maps:float32",
         .attributes = REGION " points?:ints bounds:turned|upright=turned",
         .summary = "As image.BoxMaps, for the box around each row of points.",
         .infer = infer_points,
         .kernel = {.prepare = prepare, .run = run_points}},
    };
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}
