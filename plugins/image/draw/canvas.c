/* Checks the operands that the drawing ops share, and chooses colours. */
#include "canvas.h"

enum { PICTURE, SHAPES, CLASSES };

static ge_status check_color(const ge_call *call) {
    int32_t count = 0;
    const int64_t *values = ge_node_ints(call->node, "color", &count);
    if (count % 3 != 0) {
        return ge_call_fail(call, "'color' has %d values; give red, green and blue of each colour",
                            count);
    }
    for (int32_t i = 0; i < count; i++) {
        if (values[i] < 0 || values[i] > UINT8_MAX) {
            return ge_call_fail(call, "'color' has %" PRId64 ", outside 0 to 255", values[i]);
        }
    }
    return GE_OK;
}

/* There is one for each shape, or one for each group that the first few axes count. */
static ge_status check_classes(const ge_call *call, int32_t leading_axes) {
    const ge_tensor *shapes = call->in[SHAPES];
    int64_t count = call->in[CLASSES] ? ge_tensor_count(call->in[CLASSES]) : GE_UNKNOWN;
    for (int32_t axes = 0; count >= 0 && axes <= leading_axes; axes++) {
        int64_t groups = ge_count_axes(shapes, 0, axes);
        if (groups < 0 || groups == count) {
            return GE_OK;
        }
    }
    return count < 0 ? GE_OK
                     : ge_call_fail(call, "there are %" PRId64 " classes for shapes of %s", count,
                                    GE_SHAPE_TEXT(shapes));
}

ge_status canvas_infer(ge_call *call, int32_t leading_axes) {
    ge_copy_shape(call->out[0], call->in[PICTURE]);
    GE_TRY(picture_check_operand(call, &(picture_shape){0}));
    GE_TRY(check_color(call));
    return call->in[SHAPES]->rank < 0 ? GE_OK : check_classes(call, leading_axes);
}

ge_status canvas_prepare(ge_call *call, ge_setup *setup) {
    (void)setup;
    const ge_value *picture = ge_node_input(call->node, PICTURE);
    if (picture != ge_node_input(call->node, SHAPES) &&
        picture != ge_node_input(call->node, CLASSES)) {
        ge_call_alias(call, GE_ALIAS_IN_PLACE, PICTURE, 0, 0);
    }
    return GE_OK;
}

canvas canvas_open(const ge_call *call, int32_t leading_axes) {
    const ge_tensor *picture = call->in[PICTURE];
    const ge_tensor *shapes = call->in[SHAPES];
    canvas self = {.call = call, .pixels = call->out[0]->data};
    picture_shape_of(picture, &self.shape);
    int32_t values = 0;
    self.palette = ge_node_ints(call->node, "color", &values);
    self.palette_size = values / 3;
    self.count = ge_tensor_count(shapes) ? ge_count_axes(shapes, 0, leading_axes) : 0;
    int64_t groups = call->in[CLASSES]                   ? ge_tensor_count(call->in[CLASSES])
                     : leading_axes && self.palette_size ? shapes->shape[0]
                                                         : 1;
    self.group_size = self.count ? self.count / groups : 1;
    if (self.pixels != picture->data) {
        GE_FOR_CHUNKS(call, first, end, ge_tensor_count(picture), 64 * GE_POLL_INTERVAL) {
            memcpy(self.pixels + first, (const uint8_t *)picture->data + first, end - first);
        }
    }
    return self;
}

/* Pure hues, from green on. Each is the golden angle from the last, so neighbours differ most. */
static void default_color(int64_t number, int64_t rgb[3]) {
    enum { SIXTH = 255, TURN = 6 * SIXTH, GOLDEN_ANGLE = 583 };
    int64_t hue = 2 * SIXTH + number % TURN * GOLDEN_ANGLE;
    for (int64_t channel = 0; channel < 3; channel++) {
        int64_t angle = (hue + TURN - channel * 2 * SIXTH) % TURN;
        rgb[channel] = ge_clamp(2 * SIXTH - ge_min(angle, TURN - angle), 0, SIXTH);
    }
}

void canvas_use_class(canvas *self, int64_t number) {
    int64_t rgb[3];
    if (self->palette_size) {
        memcpy(rgb, self->palette + 3 * (number % self->palette_size), sizeof rgb);
    } else {
        default_color(number, rgb);
    }
    memcpy(self->color, (uint8_t[]){rgb[0], rgb[1], rgb[2], UINT8_MAX}, sizeof self->color);
    if (self->shape.channels < 3) {
        self->color[0] = (uint8_t)picture_luma(rgb[0], rgb[1], rgb[2]);
        self->color[1] = UINT8_MAX;
    }
}

static int64_t load_class(const ge_tensor *classes, int64_t index) {
    const char *element = (const char *)classes->data + index * ge_type_size(classes->type);
    if (!ge_type_is_float(classes->type)) {
        return ge_load_integer(classes->type, element);
    }
    double number = ge_load_float(classes->type, element);
    return number >= 0 && number < 0x1p63 ? (int64_t)number : -1;
}

bool canvas_use_shape(canvas *self, int64_t index) {
    const ge_tensor *classes = self->call->in[CLASSES];
    int64_t group = index / self->group_size;
    int64_t number = classes ? load_class(classes, group) : group;
    if (number >= 0) {
        canvas_use_class(self, number);
    }
    return number >= 0;
}
