/* DrawBoxes, DrawPoints and DrawLines, which paint the pixels whose centres lie in a shape. */
#include "canvas.h"
#include "image.h"

#include <math.h>

enum { MAX_THICKNESS = 1000000 };

/* Of a coordinate, from `low` up to but without `high`. */
typedef struct interval {
    double low, high;
} interval;

/* Anything far outside, and NaN, stays far outside, but fits an integer. */
static int64_t to_pixel(double whole_number) {
    return (int64_t)fmin(fmax(whole_number, -0x1p40), 0x1p40);
}

/* The first pixel whose centre is not before this coordinate. */
static int64_t pixel_from(double coordinate) {
    return to_pixel(ceil(coordinate - 0.5));
}

/* Paints the part inside the picture of the columns and rows up to, but without, x1 and y1. */
static void fill(canvas *self, int64_t x0, int64_t y0, int64_t x1, int64_t y1) {
    const picture_shape shape = self->shape;
    x0 = ge_max(x0, 0);
    int64_t length = ge_min(x1, shape.width) - x0;
    for (int64_t y = ge_max(y0, 0);
         length > 0 && y < ge_min(y1, shape.height) && !canvas_poll(self, length); y++) {
        uint8_t *pixel = self->pixels + (y * shape.width + x0) * shape.channels;
        for (int64_t x = 0; x < length; x++) {
            for (int64_t channel = 0; channel < shape.channels; channel++) {
                *pixel++ = self->color[channel];
            }
        }
    }
}

/* Checks an operand whose last `axes` describe one shape, with at least `columns` in the last. */
static ge_status infer_shapes(ge_call *call, const char *form, int32_t axes, int64_t columns) {
    const ge_tensor *shapes = call->in[1];
    int64_t last = ge_dimension(shapes, shapes->rank - 1);
    if ((shapes->rank >= 0 && shapes->rank < axes) || (last >= 0 && last < columns)) {
        return ge_call_fail(call, "%s, not %s", form, GE_SHAPE_TEXT(shapes));
    }
    return canvas_infer(call, shapes->rank - axes);
}

static ge_status check_size(const ge_call *call, const char *name, double size, int least) {
    return size >= least && size <= MAX_THICKNESS
               ? GE_OK
               : ge_call_fail(call, "'%s' is %g, and must be from %d to %d", name, size, least,
                              MAX_THICKNESS);
}

static int64_t column_count(const ge_tensor *shapes) {
    return shapes->shape[shapes->rank - 1];
}

/* ---- Boxes ---- */

static ge_status infer_boxes(ge_call *call) {
    GE_TRY(check_size(call, "thickness", (double)ge_node_int(call->node, "thickness"), 1));
    return infer_shapes(call, "boxes are [..., 4 or more], with x0, y0, x1 and y1 first", 1, 4);
}

static void draw_box(canvas *self, const float *box, int64_t thickness) {
    if (isnan(box[0]) || isnan(box[1]) || isnan(box[2]) || isnan(box[3])) {
        return;
    }
    int64_t x0 = pixel_from(fminf(box[0], box[2]));
    int64_t y0 = pixel_from(fminf(box[1], box[3]));
    int64_t x1 = ge_max(pixel_from(fmaxf(box[0], box[2])), x0 + 1);
    int64_t y1 = ge_max(pixel_from(fmaxf(box[1], box[3])), y0 + 1);
    int64_t top = ge_min(y0 + thickness, y1);
    int64_t bottom = ge_max(y1 - thickness, top);
    fill(self, x0, y0, x1, top);
    fill(self, x0, top, ge_min(x0 + thickness, x1), bottom);
    fill(self, ge_max(x1 - thickness, x0), top, x1, bottom);
    fill(self, x0, bottom, x1, y1);
}

static ge_status run_boxes(ge_call *call) {
    const ge_tensor *boxes = call->in[1];
    int64_t thickness =
        ge_node_int(call->node, "fill") ? INT64_MAX / 2 : ge_node_int(call->node, "thickness");
    canvas self = canvas_open(call, boxes->rank - 1);
    for (int64_t i = 0; i < self.count && !canvas_poll(&self, 16); i++) {
        if (canvas_use_shape(&self, i)) {
            draw_box(&self, (const float *)boxes->data + i * column_count(boxes), thickness);
        }
    }
    return GE_OK;
}

/* ---- Points ---- */

static ge_status infer_points(ge_call *call) {
    GE_TRY(check_size(call, "radius", (double)ge_node_int(call->node, "radius"), 0));
    return infer_shapes(call, "points are [..., 2 or more], with x and y first", 1, 2);
}

/* Around the centre of the point's pixel, so that all dots look the same. */
static void draw_point(canvas *self, const float *point, int64_t radius) {
    int64_t x = to_pixel(floorf(point[0]));
    int64_t y = to_pixel(floorf(point[1]));
    int64_t end = ge_min(y + radius + 1, self->shape.height);
    for (int64_t row = ge_max(y - radius, 0); row < end && !canvas_poll(self, 16); row++) {
        int64_t half = (int64_t)sqrt((double)(radius * radius - (row - y) * (row - y)));
        fill(self, x - half, row, x + half + 1, row + 1);
    }
}

static ge_status run_points(ge_call *call) {
    const ge_tensor *points = call->in[1];
    int64_t radius = ge_node_int(call->node, "radius");
    canvas self = canvas_open(call, points->rank - 1);
    for (int64_t i = 0; i < self.count && !canvas_poll(&self, 16); i++) {
        if (canvas_use_shape(&self, i)) {
            draw_point(&self, (const float *)points->data + i * column_count(points), radius);
        }
    }
    return GE_OK;
}

/* ---- Lines ---- */

static ge_status infer_lines(ge_call *call) {
    GE_TRY(check_size(call, "thickness", ge_node_float(call->node, "thickness"), 1));
    GE_TRY(infer_shapes(call, "points are [..., count, 2 or more], with x and y first", 2, 2));
    const ge_tensor *points = call->in[1];
    int64_t limit = ge_dimension(points, points->rank - 2);
    int32_t count = 0;
    const int64_t *pairs = ge_node_ints(call->node, "pairs", &count);
    if (count % 2 != 0) {
        return ge_call_fail(call, "'pairs' has %d values; give two for each line", count);
    }
    /* A Map without rows gives 0 for a dimension that it does not know. */
    for (int32_t i = 0; i < count; i++) {
        if (pairs[i] < 0 || (limit > 0 && pairs[i] >= limit)) {
            return ge_call_fail(call, "'pairs' has %" PRId64 ", which is no point of %s", pairs[i],
                                GE_SHAPE_TEXT(points));
        }
    }
    return GE_OK;
}

/* The part of `span` where low <= slope * x <= high. */
static interval intersect(interval span, double slope, double low, double high) {
    if (slope == 0) {
        return low <= 0 && high >= 0 ? span : (interval){INFINITY, -INFINITY};
    }
    return (interval){fmax(span.low, fmin(low / slope, high / slope)),
                      fmin(span.high, fmax(low / slope, high / slope))};
}

/* Widens `span` to hold what a disc around `centre` covers of the row at `y`. */
static interval add_disc(interval span, const float *centre, double radius, double y) {
    double square = radius * radius - (y - centre[1]) * (y - centre[1]);
    return square < 0 ? span
                      : (interval){fmin(span.low, centre[0] - sqrt(square)),
                                   fmax(span.high, centre[0] + sqrt(square))};
}

/* A rectangle with a disc at each end. That is convex, and so one span in each row. */
static void draw_line(canvas *self, const float *from, const float *to, double radius) {
    double dx = (double)to[0] - from[0];
    double dy = (double)to[1] - from[1];
    double length = hypot(dx, dy);
    if (!isfinite(length)) {
        return;
    }
    int64_t first = ge_max(pixel_from(fminf(from[1], to[1]) - radius), 0);
    int64_t end = ge_min(pixel_from(fmaxf(from[1], to[1]) + radius), self->shape.height);
    for (int64_t row = first; row < end && !canvas_poll(self, 64); row++) {
        double y = (double)row + 0.5;
        interval span = {INFINITY, -INFINITY};
        if (length > 0) {
            double across = (y - from[1]) * (dx / length);
            double along = (y - from[1]) * (dy / length);
            interval body = {-INFINITY, INFINITY};
            body = intersect(body, dy / length, across - radius, across + radius);
            body = intersect(body, dx / length, -along, length - along);
            span =
                body.low < body.high ? (interval){from[0] + body.low, from[0] + body.high} : span;
        }
        span = add_disc(add_disc(span, from, radius, y), to, radius, y);
        fill(self, pixel_from(span.low), row, pixel_from(span.high), row + 1);
    }
}

static ge_status run_lines(ge_call *call) {
    const ge_tensor *points = call->in[1];
    double radius = ge_node_float(call->node, "thickness") / 2;
    int32_t ends = 0;
    const int64_t *pairs = ge_node_ints(call->node, "pairs", &ends);
    int64_t columns = column_count(points);
    int64_t point_count = points->shape[points->rank - 2];
    int64_t line_count = ge_node_attribute(call->node, "pairs") ? ends / 2 : point_count - 1;
    canvas self = canvas_open(call, points->rank - 2);
    for (int64_t i = 0; i < self.count && !canvas_poll(&self, 16); i++) {
        const float *figure = (const float *)points->data + i * point_count * columns;
        bool is_shown = canvas_use_shape(&self, i);
        for (int64_t line = 0; is_shown && line < line_count && !canvas_poll(&self, 16); line++) {
            const float *a = figure + (ends ? pairs[2 * line] : line) * columns;
            const float *b = figure + (ends ? pairs[2 * line + 1] : line + 1) * columns;
            /* Measured from an end that is far away, a line would lose its place to rounding. */
            bool is_nearer = fabsf(a[0]) + fabsf(a[1]) <= fabsf(b[0]) + fabsf(b[1]);
            draw_line(&self, is_nearer ? a : b, is_nearer ? b : a, radius);
        }
    }
    return GE_OK;
}

ge_status image_register_shapes(ge_registry *registry) {
    static const ge_op ops[] = {
        {.name = "image.DrawBoxes",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "picture:uint8 boxes:float32" CANVAS_CLASSES,
         .outputs = "drawn:uint8",
         .attributes = "thickness:int=2 fill:int=0" CANVAS_COLOR,
         .summary = "Draws the outline of each box on a picture, or fills it.",
         .infer = infer_boxes,
         .kernel = {.run = run_boxes, .prepare = canvas_prepare}},
        {.name = "image.DrawPoints",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "picture:uint8 points:float32" CANVAS_CLASSES,
         .outputs = "drawn:uint8",
         .attributes = "radius:int=2" CANVAS_COLOR,
         .summary = "Draws a dot at each point on a picture.",
         .infer = infer_points,
         .kernel = {.run = run_points, .prepare = canvas_prepare}},
        {.name = "image.DrawLines",
         .flags = GE_OP_INFERS_UNRANKED,
         .inputs = "picture:uint8 points:float32" CANVAS_CLASSES,
         .outputs = "drawn:uint8",
         .attributes = "pairs?:ints thickness:float=2" CANVAS_COLOR,
         .summary = "Draws lines between pairs of points on a picture, or from each to the next.",
         .infer = infer_lines,
         .kernel = {.run = run_lines, .prepare = canvas_prepare}},
    };
    return ge_register_ops(registry, ops, GE_COUNT_OF(ops));
}
