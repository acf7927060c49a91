/* Lowers StableHLO's gather and scatter. Both move windows of an operand that start at given
 * indices, to or from one tensor of windows. Each of its elements gets its index in the flattened
 * operand, as the broadcast sum of a window's start and of the offsets within it. */
#include "stablehlo.h"

typedef struct windows {
    tflite_list offset_axes; /* of the tensor of windows: those that run within a window */
    tflite_list dropped;     /* of the operand: those that have none among these */
    tflite_list indexed;     /* of the operand: one for each item of an index */
    int64_t item_axis;       /* of the indices: along which those items lie */
    ge_value *indices;       /* with that axis, which a file may leave out if it is the last */
    ge_value *origin;        /* a zero for each window, with ones for sizes of the offset axes */
} windows;

static int32_t position_in(const tflite_list *list, int64_t item) {
    int32_t position = list->count - 1;
    while (position >= 0 && list->items[position] != item) {
        position--;
    }
    return position;
}

static ge_value *add_offset_axes(ge_graph *graph, const windows *self, ge_value *x) {
    return GE_EMIT(graph, "Unsqueeze", x,
                   ge_emit_ints(graph, self->offset_axes.count, self->offset_axes.items));
}

/* The four options from `field` on describe them. */
static windows read_windows(tflite_op *op, int field) {
    ge_graph *graph = op->graph;
    windows self = {.offset_axes = tflite_list_option(op, field),
                    .dropped = tflite_list_option(op, field + 1),
                    .indexed = tflite_list_option(op, field + 2),
                    .item_axis = ge_flatbuffer_scalar(op->options, field + 3, 8, 0)};
    int32_t rank = self.offset_axes.count + self.dropped.count;
    bool fits = rank <= GE_MAX_RANK && self.item_axis >= 0 && self.item_axis <= GE_MAX_RANK;
    for (int32_t i = 0; i < TFLITE_MAX_INTS; i++) {
        fits &= i >= self.offset_axes.count || self.offset_axes.items[i] >= 0;
        fits &= i >= self.indexed.count || (uint64_t)self.indexed.items[i] < (uint64_t)rank;
        fits &= i >= self.dropped.count || ((uint64_t)self.dropped.items[i] < (uint64_t)rank &&
                                            position_in(&self.dropped, self.dropped.items[i]) == i);
    }
    if (!fits) {
        tflite_fail(op, "its options name an axis twice, or one that it lacks");
        return (windows){0};
    }
    /* Appends a 1 to the shape if the rank is that axis. */
    ge_value *indices = ge_emit_cast(graph, tflite_raw(op, 1), GE_INT64);
    ge_value *item_axis = GE_EMIT_INTS(graph, self.item_axis);
    ge_value *added = GE_EMIT(graph, "Range", tflite_rank(graph, indices),
                              tflite_scalar(graph, GE_INT64, (double)self.item_axis + 1),
                              tflite_scalar(graph, GE_INT64, 1));
    self.indices = GE_EMIT(graph, "Unsqueeze", indices, added);
    ge_value *zeros = GE_EMIT(graph, "Mul", self.indices, tflite_scalar(graph, GE_INT64, 0));
    self.origin = add_offset_axes(graph, &self,
                                  ge_emit(graph, "ReduceSum", GE_INPUTS(zeros, item_axis),
                                          GE_ATTRIBUTES(GE_INT("keepdims", 0))));
    return self;
}

/* Where each window starts along an axis of the operand. */
static ge_value *starts(ge_graph *graph, const windows *self, int32_t axis) {
    int32_t item = position_in(&self->indexed, axis);
    return item < 0 ? self->origin
                    : add_offset_axes(graph, self,
                                      ge_emit_gather(graph, self->indices, item, self->item_axis));
}

/* `start` plus the numbers below `size`, along the offset axis of that `number`. */
static ge_value *add_offsets(ge_graph *graph, const windows *self, ge_value *start, int32_t number,
                             ge_value *size) {
    ge_value *later = tflite_axes(graph, start, 1, self->offset_axes.items[number]);
    return GE_EMIT(graph, "Add", start,
                   GE_EMIT(graph, "Unsqueeze", tflite_count_to(graph, size), later));
}

/* The operand's shape. Any other rank than that of the options is an error. */
static ge_value *shape_of(ge_graph *graph, ge_value *x, int32_t rank) {
    return ge_emit_reshape(graph, GE_EMIT(graph, "Shape", x), GE_EMIT_INTS(graph, rank));
}

static ge_value *flatten(ge_graph *graph, ge_value *x) {
    return GE_EMIT(graph, "Reshape", x, GE_EMIT_INTS(graph, -1));
}

/* A start is moved so that its window fits. */
static void lower_gather(tflite_op *op) {
    enum { OFFSET_AXES, SIZES = 4 };
    ge_graph *graph = op->graph;
    windows self = read_windows(op, OFFSET_AXES);
    tflite_list sizes = tflite_list_option(op, SIZES);
    int32_t rank = self.offset_axes.count + self.dropped.count;
    ge_value *shape = shape_of(graph, tflite_raw(op, 0), rank);
    ge_value *flat = self.origin;
    for (int32_t axis = 0, number = 0; axis < rank; axis++) {
        ge_value *length = ge_emit_gather(graph, shape, axis, 0);
        ge_value *size = ge_emit_scalar(graph, GE_INT64, &sizes.items[axis]);
        ge_value *room = GE_EMIT(graph, "litert.Indices", GE_EMIT(graph, "Sub", length, size));
        ge_value *start = GE_EMIT(graph, "Clip", starts(graph, &self, axis),
                                  tflite_scalar(graph, GE_INT64, 0), room);
        flat = GE_EMIT(graph, "Add", GE_EMIT(graph, "Mul", flat, length), start);
        if (position_in(&self.dropped, axis) < 0) {
            flat = add_offsets(graph, &self, flat, number++, size);
        }
    }
    FINISH(op, "Gather", flatten(graph, tflite_raw(op, 0)), flat);
}

/* An update that falls outside the operand goes to a spare last element, which is dropped. */
static ge_value *scatter_places(tflite_op *op, const windows *self) {
    ge_graph *graph = op->graph;
    int32_t rank = self->offset_axes.count + self->dropped.count;
    ge_value *shape = shape_of(graph, tflite_raw(op, 0), rank);
    ge_value *sizes = GE_EMIT(graph, "Shape", tflite_raw(op, 2));
    ge_value *flat = self->origin;
    ge_value *is_inside = tflite_scalar(graph, GE_BOOL, true);
    for (int32_t axis = 0, number = 0; axis < rank; axis++) {
        ge_value *length = ge_emit_gather(graph, shape, axis, 0);
        ge_value *at = starts(graph, self, axis);
        if (position_in(&self->dropped, axis) < 0) {
            ge_value *size = ge_emit_gather(graph, sizes, self->offset_axes.items[number], 0);
            at = add_offsets(graph, self, at, number++, size);
        }
        is_inside = GE_EMIT(graph, "And", is_inside, GE_EMIT(graph, "Less", at, length));
        is_inside =
            GE_EMIT(graph, "And", is_inside, GE_EMIT(graph, "GreaterOrEqual", at, self->origin));
        flat = GE_EMIT(graph, "Add", GE_EMIT(graph, "Mul", flat, length), at);
    }
    return GE_EMIT(graph, "Where", is_inside, flat, tflite_scalar(graph, GE_INT64, -1));
}

static void lower_scatter(tflite_op *op) {
    enum { OFFSET_AXES = 1, BODY = 6 };
    static const char reductions[][5] = {"", "add", "mul", "min", "max", "min", "max", "none"};
    tflite_function function = op->in_count == 3 ? tflite_body_function(op, BODY) : TFLITE_OTHER;
    if (function == TFLITE_OTHER) {
        tflite_note_missing(op, "a body other than one update, sum, product, minimum or maximum");
        return;
    }
    ge_graph *graph = op->graph;
    windows self = read_windows(op, OFFSET_AXES);
    ge_value *x = tflite_raw(op, 0);
    ge_value *y = GE_EMIT(graph, "Pad", flatten(graph, x), GE_EMIT_INTS(graph, 0, 1));
    ge_value *places =
        GE_EMIT(graph, "Unsqueeze", scatter_places(op, &self), GE_EMIT_INTS(graph, -1));
    y = ge_emit(graph, "ScatterND", GE_INPUTS(y, places, tflite_raw(op, 2)),
                GE_ATTRIBUTES(GE_TEXT("reduction", reductions[function])));
    y = GE_EMIT(graph, "Slice", y, GE_EMIT_INTS(graph, 0), GE_EMIT_INTS(graph, -1));
    FINISH(op, "Identity", ge_emit_reshape(graph, y, GE_EMIT(graph, "Shape", x)));
}

const tflite_converter tflite_gather_scatter[] = {
    {"STABLEHLO_GATHER", 2, 0, lower_gather, NULL},
    {"STABLEHLO_SCATTER", 3, 0, lower_scatter, NULL},
    {0},
};
