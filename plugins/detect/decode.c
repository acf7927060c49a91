/* detect.Decode: boxes and keypoints from a detector's offsets against its anchors. */
#include "detect.h"
#include "vector.h"

#include <gengine/kit/parallel.h>
#include <math.h>

typedef enum box_coding { CODING_LINEAR, CODING_EXPONENTIAL, CODING_DISTANCES } box_coding;

typedef struct decoder {
    vector box_factors, point_factors; /* the reciprocals of `scale` */
    int64_t rows, width;
    double row_ns;
    box_coding coding;
    bool is_y_first;
} decoder;

static ge_status check_scale(const ge_call *call) {
    const ge_attribute *scale = ge_node_attribute(call->node, "scale");
    if (scale->count != 1 && scale->count != 4) {
        return ge_call_fail(call, "'scale' must be one number, or [x, y, width, height]");
    }
    for (int32_t i = 0; i < scale->count; i++) {
        float value = ((const float *)scale->pointer)[i];
        if (!(value > 0)) {
            return ge_call_fail(call, "'scale' has %g, and must be above 0", value);
        }
    }
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *offsets = call->in[0], *anchors = call->in[1];
    int64_t rows = ge_dimension(offsets, offsets->rank - 2), sides = ge_dimension(anchors, 1);
    if (!detect_has_rows(offsets) || ge_dimension(offsets, offsets->rank - 1) % 2 == 1) {
        return ge_call_fail(call, "the offsets must be [n, 4 + 2 * keypoints], but are %s",
                            GE_SHAPE_TEXT(offsets));
    }
    if (anchors->rank >= 0 && (anchors->rank != 2 || !ge_unify_dimension(&sides, 4) ||
                               !ge_unify_dimension(&rows, anchors->shape[0]))) {
        return ge_call_fail(call,
                            "the offsets are %s and need an anchor of 4 numbers for each "
                            "row, but the anchors are %s",
                            GE_SHAPE_TEXT(offsets), GE_SHAPE_TEXT(anchors));
    }
    ge_copy_shape(call->out[0], offsets);
    return check_scale(call);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *offsets = call->in[0];
    const ge_attribute *scale = ge_node_attribute(call->node, "scale");
    decoder self = {.rows = offsets->shape[offsets->rank - 2],
                    .width = offsets->shape[offsets->rank - 1],
                    .coding = (box_coding)ge_node_int(call->node, "coding"),
                    .is_y_first = ge_node_int(call->node, "order") != 0};
    for (int i = 0; i < LANES; i++) {
        self.box_factors[i] = 1 / ((const float *)scale->pointer)[i % scale->count];
        self.point_factors[i] = self.box_factors[i % 2];
    }
    self.row_ns = (self.coding == CODING_EXPONENTIAL ? 8 : 1) + 0.15 * (double)self.width;
    setup->cost_ns = (double)self.rows * self.row_ns;
    ge_call_alias(call, GE_ALIAS_IN_PLACE, 0, 0, 0);
    return ge_call_keep(call, &self, sizeof self);
}

static inline vector x_first(const decoder *self, vector pairs) {
    return self->is_y_first ? (vector){pairs[1], pairs[0], pairs[3], pairs[2]} : pairs;
}

/* The corners, in the anchor's sides from its centre. */
static inline vector corners(const decoder *self, vector offsets) {
    vector box = x_first(self, offsets) * self->box_factors;
    const vector signs = {-1, -1, 1, 1};
    if (self->coding == CODING_DISTANCES) {
        return box * signs;
    }
    vector sides = {box[2], box[3], box[2], box[3]};
    if (self->coding == CODING_EXPONENTIAL) {
        float width = expf(box[2]), height = expf(box[3]);
        sides = (vector){width, height, width, height};
    }
    return (vector){box[0], box[1], box[0], box[1]} + sides * (signs / 2);
}

static void decode_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    const decoder self = *(const decoder *)context;
    const float *from = (const float *)call->in[0]->data + first * self.width;
    const float *anchor = (const float *)call->in[1]->data + first * 4;
    float *to = (float *)call->out[0]->data + first * self.width;
    for (int64_t row = first; row < end; row++, anchor += 4, from += self.width, to += self.width) {
        vector centre = {anchor[0], anchor[1], anchor[0], anchor[1]};
        vector sides = {anchor[2], anchor[3], anchor[2], anchor[3]};
        vector_store(to, centre + corners(&self, vector_load(from)) * sides);
        vector steps = sides * self.point_factors;
        int64_t at = 4;
        for (; at + LANES <= self.width; at += LANES) {
            vector_store(to + at, centre + x_first(&self, vector_load(from + at)) * steps);
        }
        if (at < self.width) {
            vector last = centre + x_first(&self, (vector){from[at], from[at + 1]}) * steps;
            to[at] = last[0];
            to[at + 1] = last[1];
        }
    }
}

static ge_status run(ge_call *call) {
    const decoder *self = call->prepared;
    ge_parallel_items(call, self->rows, self->row_ns, false, decode_rows, self);
    return GE_OK;
}

const ge_op detect_decode = {
    .name = "detect.Decode",
    .flags = GE_OP_INFERS_UNRANKED,
    .inputs = "offsets:float32 anchors:float32",
    .outputs = "boxes:float32",
    .attributes = "scale:floats order:xy|yx=xy coding:linear|exponential|distances=linear",
    .summary = "Boxes and their keypoints, from a detector's offsets against its anchors.",
    .infer = infer,
    .kernel = {.prepare = prepare, .run = run}};
