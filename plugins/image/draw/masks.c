/* DrawMasks, which blends colours into a picture by probabilities or by class numbers. */
#include "canvas.h"
#include "image.h"

/* Where a row or a column of the picture falls in a mask: `weight` of the way between two. */
typedef struct tap {
    int64_t first, second;
    float weight;
} tap;

typedef struct mask_plan {
    int64_t height, width; /* of a mask */
    float opacity;         /* from 0 to 255 */
    tap columns[];
} mask_plan;

/* The axis of a mask's height: of [h, w], [h, w, 1], [n, h, w], [n, h, w, 1] or [n, 1, h, w]. */
static int32_t height_axis(const ge_tensor *masks) {
    return masks->rank - (masks->rank > 2 && masks->shape[masks->rank - 1] == 1 ? 3 : 2);
}

static ge_status infer(ge_call *call) {
    const ge_tensor *masks = call->in[1];
    double opacity = ge_node_float(call->node, "opacity");
    if (!(opacity >= 0 && opacity <= 1)) {
        return ge_call_fail(call, "'opacity' is %g, and must be from 0 to 1", opacity);
    }
    if (masks->rank < 0) {
        return canvas_infer(call, 0);
    }
    if (masks->rank < 2 || masks->rank > 4 ||
        (masks->rank == 4 && masks->shape[1] > 1 && masks->shape[3] > 1)) {
        return ge_call_fail(call,
                            "masks are [height, width] or [count, height, width], not %s; ArgMax "
                            "makes one of the scores of several classes",
                            GE_SHAPE_TEXT(masks));
    }
    return canvas_infer(call, height_axis(masks));
}

/* A mask is stretched over the whole picture. Only probabilities are interpolated. */
static tap tap_of(int64_t index, int64_t size, int64_t mask_size, bool interpolates) {
    double centre = ((double)index + 0.5) * (double)mask_size / (double)size;
    double position = interpolates && centre > 0.5 ? centre - 0.5 : interpolates ? 0 : centre;
    int64_t first = ge_min((int64_t)position, mask_size - 1);
    return (tap){first, ge_min(first + 1, mask_size - 1), (float)(position - (double)first)};
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *masks = call->in[1];
    picture_shape shape;
    picture_shape_of(call->in[0], &shape);
    int64_t width = shape.height ? shape.width : 0;
    mask_plan *plan = ge_call_allocate(call, sizeof *plan + width * sizeof(tap));
    if (!plan) {
        return GE_NO_MEMORY;
    }
    plan->height = masks->shape[height_axis(masks)];
    plan->width = masks->shape[height_axis(masks) + 1];
    plan->opacity = (float)(UINT8_MAX * ge_node_float(call->node, "opacity"));
    for (int64_t x = 0; x < width; x++) {
        plan->columns[x] = tap_of(x, width, plan->width, masks->type == GE_FLOAT32);
    }
    call->prepared = plan;
    return canvas_prepare(call, setup);
}

/* `alpha` is from 0 to 255. */
static void blend(const canvas *self, uint8_t *pixel, uint32_t alpha) {
    for (int64_t channel = 0; alpha && channel < self->shape.channels; channel++) {
        uint32_t sum = pixel[channel] * (UINT8_MAX - alpha) + self->color[channel] * alpha;
        pixel[channel] = (uint8_t)((sum + UINT8_MAX / 2) / UINT8_MAX);
    }
}

/* NaN counts as 0. */
static float saturate(float value) {
    return value > 0 ? (value < 1 ? value : 1) : 0;
}

static float sample(const float *row, tap column) {
    float left = saturate(row[column.first]);
    return left + (saturate(row[column.second]) - left) * column.weight;
}

static void blend_probabilities(const canvas *self, uint8_t *pixels, const float *mask, tap row) {
    const mask_plan *plan = self->call->prepared;
    for (int64_t x = 0; x < self->shape.width; x++) {
        float above = sample(mask + row.first * plan->width, plan->columns[x]);
        float below = sample(mask + row.second * plan->width, plan->columns[x]);
        float alpha = (above + (below - above) * row.weight) * plan->opacity + 0.5F;
        blend(self, pixels + x * self->shape.channels, (uint32_t)alpha);
    }
}

static void blend_numbers(canvas *self, uint8_t *pixels, const char *row) {
    const mask_plan *plan = self->call->prepared;
    ge_type type = self->call->in[1]->type;
    size_t size = ge_type_size(type);
    bool has_classes = type != GE_BOOL && !self->call->in[2];
    float alpha = plan->opacity + 0.5F;
    for (int64_t x = 0, last = 0; x < self->shape.width; x++) {
        int64_t number = ge_load_integer(type, row + plan->columns[x].first * size);
        if (number > 0 && number != last && has_classes) {
            canvas_use_class(self, last = number);
        }
        blend(self, pixels + x * self->shape.channels, number > 0 ? (uint32_t)alpha : 0);
    }
}

static void draw_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                      void *scratch) {
    (void)scratch;
    canvas self = *(const canvas *)context;
    const mask_plan *plan = call->prepared;
    const ge_tensor *masks = call->in[1];
    int64_t row_bytes = plan->width * (int64_t)ge_type_size(masks->type);
    for (int64_t i = 0; i < self.count && !canvas_poll(&self, 16); i++) {
        const char *mask = (const char *)masks->data + i * plan->height * row_bytes;
        bool is_shown = canvas_use_shape(&self, i);
        for (int64_t y = first; is_shown && y < end && !canvas_poll(&self, self.shape.width); y++) {
            uint8_t *pixels = self.pixels + y * self.shape.width * self.shape.channels;
            tap row = tap_of(y, self.shape.height, plan->height, masks->type == GE_FLOAT32);
            if (masks->type == GE_FLOAT32) {
                blend_probabilities(&self, pixels, (const void *)mask, row);
            } else {
                blend_numbers(&self, pixels, mask + row.first * row_bytes);
            }
        }
    }
}

static ge_status run(ge_call *call) {
    const double pixel_ns = 5;
    canvas self = canvas_open(call, height_axis(call->in[1]));
    ge_parallel_items(call, self.count ? self.shape.height : 0,
                      pixel_ns * (double)self.count * (double)self.shape.width, false, draw_rows,
                      &self);
    return GE_OK;
}

ge_status image_register_masks(ge_registry *registry) {
    static const ge_op op = {
        .name = "image.DrawMasks",
        .flags = GE_OP_INFERS_UNRANKED,
        .inputs = "picture:uint8 masks:float32|integer|bool" CANVAS_CLASSES,
        .outputs = "drawn:uint8",
        .attributes = "opacity:float=0.5" CANVAS_COLOR,
        .summary = "Blends colours into a picture, by masks of probabilities or class numbers.",
        .infer = infer,
        .kernel = {.run = run, .prepare = prepare}};
    return ge_register_ops(registry, &op, 1);
}
