/* detect.Anchors: the anchors of SSD and of EfficientDet, in the order of MediaPipe's
 * SsdAnchorsCalculator. */
#include "detect.h"

#include <gengine/kit/parallel.h>
#include <math.h>

#define MOST_LAYERS 64
#define MOST_SHAPES 256      /* at one cell */
#define MOST_CELLS (1 << 20) /* along one side */

typedef struct layout {
    const int64_t *size, *strides, *grids;
    const float *ratios;
    int32_t layers, ratio_count;
    int64_t scales_per_octave; /* 0 for SSD */
    double min_scale, max_scale, anchor_scale, interpolated_ratio, offset[2];
    bool is_fixed, reduces_lowest, has_offset;
} layout;

/* The anchors of one feature map. Pairs are height, then width. */
typedef struct level {
    int64_t cells[2];
    double step[2], start[2];
    int32_t shape_count;
    float shapes[MOST_SHAPES + 1][2]; /* the last takes those that are too many */
} level;

static bool are_within(const int64_t *values, int32_t count, int64_t most) {
    for (int32_t i = 0; i < count; i++) {
        if (values[i] < 1 || values[i] > most) {
            return false;
        }
    }
    return true;
}

static ge_status read_grids(const ge_call *call, layout *self) {
    int32_t sides = 0, grid_sides = 0;
    self->size = ge_node_ints(call->node, "size", &sides);
    self->strides = ge_node_ints(call->node, "strides", &self->layers);
    self->grids = ge_node_ints(call->node, "grids", &grid_sides);
    if (sides != 2 || !are_within(self->size, sides, MOST_CELLS)) {
        return ge_call_fail(call, "'size' must be [height, width], each from 1 to %d", MOST_CELLS);
    }
    if (self->layers < 1 || self->layers > MOST_LAYERS ||
        !are_within(self->strides, self->layers, MOST_CELLS)) {
        return ge_call_fail(call, "'strides' must have 1 to %d values, each from 1 to %d",
                            MOST_LAYERS, MOST_CELLS);
    }
    if (self->grids &&
        (grid_sides != 2 * self->layers || !are_within(self->grids, grid_sides, MOST_CELLS))) {
        return ge_call_fail(
            call, "'grids' must have a height and a width for each stride, each from 1 to %d",
            MOST_CELLS);
    }
    return GE_OK;
}

static ge_status read_layout(const ge_call *call, layout *self) {
    static const float square = 1, middle = 0.5F;
    const ge_node *node = call->node;
    const ge_attribute *ratios = ge_node_attribute(node, "aspect_ratios");
    const ge_attribute *offset = ge_node_attribute(node, "offset");
    *self = (layout){.ratios = ratios ? ratios->pointer : &square,
                     .ratio_count = ratios ? ratios->count : 1,
                     .scales_per_octave = ge_node_int(node, "scales_per_octave"),
                     .min_scale = ge_node_float(node, "min_scale"),
                     .max_scale = ge_node_float(node, "max_scale"),
                     .anchor_scale = ge_node_float(node, "anchor_scale"),
                     .interpolated_ratio = ge_node_float(node, "interpolated_aspect_ratio"),
                     .is_fixed = ge_node_int(node, "fixed_size") != 0,
                     .reduces_lowest = ge_node_int(node, "reduce_lowest_layer") != 0,
                     .has_offset = offset != NULL};
    GE_TRY(read_grids(call, self));
    if (offset && offset->count != 1 && offset->count != 2) {
        return ge_call_fail(call, "'offset' must be one number, or [x, y]");
    }
    const float *offsets = offset ? offset->pointer : &middle;
    self->offset[0] = offsets[offset ? offset->count - 1 : 0];
    self->offset[1] = offsets[0];
    if (self->scales_per_octave < 0 || self->scales_per_octave > MOST_SHAPES) {
        return ge_call_fail(call, "'scales_per_octave' must be from 0 to %d", MOST_SHAPES);
    }
    for (int32_t i = 0; i < self->ratio_count; i++) {
        if (!(self->ratios[i] > 0)) {
            return ge_call_fail(call, "'aspect_ratios' has %g; each must be above 0",
                                self->ratios[i]);
        }
    }
    return GE_OK;
}

/* `scale` is a share of the input's sides or, for EfficientDet, pixels. */
static void add_shape(const layout *self, level *to, double scale, double ratio) {
    float *shape = to->shapes[ge_min(to->shape_count, MOST_SHAPES)];
    to->shape_count += to->shape_count <= MOST_SHAPES;
    const double sides[] = {scale / sqrt(ratio), scale * sqrt(ratio)};
    for (int axis = 0; axis < 2; axis++) {
        double whole = (double)self->size[axis], unit = self->scales_per_octave ? 1 : whole;
        shape[axis] = (float)(self->is_fixed ? whole : sides[axis] * unit);
    }
}

static double layer_scale(const layout *self, int32_t layer) {
    double share = self->layers == 1 ? 0.5 : layer / (self->layers - 1.0);
    return layer == self->layers ? 1
                                 : self->min_scale + (self->max_scale - self->min_scale) * share;
}

static void add_ssd_shapes(const layout *self, int32_t layer, level *to) {
    double scale = layer_scale(self, layer);
    if (layer == 0 && self->reduces_lowest) {
        add_shape(self, to, 0.1, 1);
        add_shape(self, to, scale, 2);
        add_shape(self, to, scale, 0.5);
        return;
    }
    for (int32_t i = 0; i < self->ratio_count; i++) {
        add_shape(self, to, scale, self->ratios[i]);
    }
    if (self->interpolated_ratio > 0) {
        add_shape(self, to, sqrt(scale * layer_scale(self, layer + 1)), self->interpolated_ratio);
    }
}

static void add_octave_shapes(const layout *self, int32_t layer, level *to) {
    double base = self->anchor_scale * (double)self->strides[layer];
    for (int32_t i = 0; i < self->ratio_count && to->shape_count <= MOST_SHAPES; i++) {
        for (int64_t step = 0; step < self->scales_per_octave; step++) {
            double octaves = (double)step / (double)self->scales_per_octave;
            add_shape(self, to, base * exp2(octaves), self->ratios[i]);
        }
    }
}

/* Layers of one stride in a row share a feature map. Returns the layer after them. */
static int32_t read_level(const layout *self, int32_t layer, level *to) {
    int64_t stride = self->strides[layer];
    for (int axis = 0; axis < 2; axis++) {
        int64_t side = self->size[axis];
        to->cells[axis] = self->grids ? self->grids[2 * layer + axis] : ge_ceil_div(side, stride);
        /* SSD spreads its cells over the input, and EfficientDet follows the padding of SAME. */
        bool is_strided = self->scales_per_octave > 0;
        bool is_padded = is_strided && !self->has_offset && side % stride != 0 && side != 1;
        to->step[axis] = is_strided ? (double)stride : (double)side / (double)to->cells[axis];
        to->start[axis] = is_padded ? 0 : self->offset[axis] * to->step[axis];
    }
    to->shape_count = 0;
    for (; layer < self->layers && self->strides[layer] == stride; layer++) {
        (self->scales_per_octave ? add_octave_shapes : add_ssd_shapes)(self, layer, to);
    }
    return layer;
}

static ge_status infer(ge_call *call) {
    layout self;
    level map;
    GE_TRY(read_layout(call, &self));
    int64_t count = 0;
    for (int32_t layer = 0; layer < self.layers;) {
        layer = read_level(&self, layer, &map);
        if (map.shape_count > MOST_SHAPES) {
            return ge_call_fail(call, "a cell would have more than %d anchors", MOST_SHAPES);
        }
        count += map.cells[0] * map.cells[1] * map.shape_count;
    }
    ge_set_shape(call->out[0], GE_COUNTED(count, 4));
    return GE_OK;
}

static ge_status run(ge_call *call) {
    layout self;
    level map;
    GE_TRY(read_layout(call, &self));
    float *anchor = call->out[0]->data;
    for (int32_t layer = 0; layer < self.layers;) {
        layer = read_level(&self, layer, &map);
        int64_t cells = map.shape_count ? map.cells[0] * map.cells[1] : 0;
        GE_FOR_ROWS(call, cell, cells, 4 * map.shape_count) {
            int64_t row = cell / map.cells[1], column = cell % map.cells[1];
            for (int32_t i = 0; i < map.shape_count; i++, anchor += 4) {
                anchor[0] = (float)(map.start[1] + map.step[1] * (double)column);
                anchor[1] = (float)(map.start[0] + map.step[0] * (double)row);
                anchor[2] = map.shapes[i][1];
                anchor[3] = map.shapes[i][0];
            }
        }
    }
    return GE_OK;
}

const ge_op detect_anchors = {
    .name = "detect.Anchors",
    .outputs = "anchors:float32",
    .attributes = "size:ints strides:ints grids?:ints offset?:floats fixed_size:int=0 "
                  "min_scale:float=0.2 max_scale:float=0.95 aspect_ratios?:floats "
                  "interpolated_aspect_ratio:float=1 reduce_lowest_layer:int=0 "
                  "scales_per_octave:int=0 anchor_scale:float=4",
    .summary = "The anchors of a single-shot detector, as centre x, centre y, width and height.",
    .infer = infer,
    .kernel.run = run};
