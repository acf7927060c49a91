/* Lowers STRIDED_SLICE. It has an entry for each subscript of x[a:b:c, d, ..., None], and a mask of
 * each kind. Axes after the ellipsis count from the end, so the rank need not be known. */
#include "converters.h"

enum { IN_DATA, IN_BEGIN, IN_END, IN_STEPS };
enum { MASK_BEGIN, MASK_END, MASK_ELLIPSIS, MASK_NEW_AXIS, MASK_SHRINK, ENDS_ARE_OFFSETS };

typedef struct subscripts {
    int32_t count;
    uint32_t ellipsis, new_axes, shrunk, ranges; /* one bit for each entry */
    uint32_t open_starts, open_ends;
    uint32_t may_underrun; /* the start may lie before the first element */
    uint32_t may_reverse;  /* the step may be negative */
    ge_value *starts, *ends, *steps;
} subscripts;

static bool has_bit(uint32_t mask, int32_t bit) {
    return mask >> bit & 1;
}

/* The entries of an operand that are, or may be, below `bound`. */
static uint32_t may_be_below(const tflite_op *op, int32_t index, int64_t bound) {
    int64_t items[TFLITE_MAX_INTS];
    int32_t count = tflite_known_ints(op, index, items);
    uint32_t mask = count < 0 ? UINT32_MAX : 0;
    for (int32_t i = 0; i < count; i++) {
        mask |= (uint32_t)(items[i] < bound) << i;
    }
    return mask;
}

/* The length of begin, end and strides. A `known` shape is preferred to a `hint`. */
static int64_t count_entries(const tflite_op *op) {
    int64_t count = GE_UNKNOWN;
    for (int32_t i = 0; i < 6 && count < 0; i++) {
        const tflite_tensor *list = op->in[IN_BEGIN + i % 3];
        count = ge_tensor_count(i < 3 ? &list->known : &list->hint);
    }
    return count;
}

static ge_value *entries_of(tflite_op *op, int32_t index, int32_t count) {
    ge_value *list = tflite_ints(op, index);
    return ge_tensor_count(&op->in[index]->known) == count
               ? list
               : tflite_reshape(op->graph, list, GE_EMIT_INTS(op->graph, count));
}

static subscripts read_subscripts(tflite_op *op, int32_t count) {
    uint32_t all = (UINT32_C(1) << count) - 1;
    subscripts self = {.count = count,
                       .ellipsis = tflite_int_option(op, MASK_ELLIPSIS) & all,
                       .open_starts = tflite_int_option(op, MASK_BEGIN),
                       .open_ends = tflite_int_option(op, MASK_END),
                       .may_reverse = may_be_below(op, IN_STEPS, 0),
                       .starts = entries_of(op, IN_BEGIN, count),
                       .ends = entries_of(op, IN_END, count),
                       .steps = entries_of(op, IN_STEPS, count)};
    self.may_underrun = may_be_below(op, IN_BEGIN, -1) & ~self.open_starts;
    self.new_axes = tflite_int_option(op, MASK_NEW_AXIS) & all & ~self.ellipsis;
    uint32_t remaining = all & ~self.ellipsis & ~self.new_axes;
    self.shrunk = tflite_int_option(op, MASK_SHRINK) & remaining;
    self.ranges = remaining & ~self.shrunk;
    return self;
}

/* The axis of an entry, where only the entries in `counted` have one. */
static int64_t axis_of(const subscripts *self, int32_t entry, uint32_t counted) {
    uint32_t before = (UINT32_C(1) << entry) - 1;
    return self->ellipsis & before ? -__builtin_popcount(counted & ~before)
                                   : __builtin_popcount(counted & before);
}

/* `stated`, with the entries in `mask` taken from `open` instead. */
static ge_value *apply_mask(ge_graph *graph, const subscripts *self, uint32_t mask, ge_value *open,
                            ge_value *stated) {
    uint8_t is_open[TFLITE_MAX_INTS];
    int32_t count = 0;
    for (int32_t i = 0; i < self->count; i++) {
        if (has_bit(self->ranges, i)) {
            is_open[count++] = has_bit(mask, i);
        }
    }
    ge_tensor flags = {is_open, GE_BOOL, 1, {count}};
    return mask & self->ranges
               ? GE_EMIT(graph, "Where", ge_graph_add_constant(graph, NULL, &flags, false), open,
                         stated)
               : stated;
}

/* The position of the first element: from -1 if the step is negative, else up to the size. */
static ge_value *clamp_starts(ge_graph *graph, ge_value *starts, ge_value *sizes,
                              ge_value *reverses) {
    ge_value *back = GE_EMIT(graph, "Neg", ge_emit_cast(graph, reverses, GE_INT64));
    ge_value *wraps = GE_EMIT(graph, "Less", starts, GE_EMIT_INTS(graph, 0));
    starts = GE_EMIT(graph, "Where", wraps, GE_EMIT(graph, "Add", starts, sizes), starts);
    return GE_EMIT(graph, "Min", GE_EMIT(graph, "Max", starts, back),
                   GE_EMIT(graph, "Add", sizes, back));
}

static ge_value *take_ranges(tflite_op *op, const subscripts *self, ge_value *x) {
    ge_graph *graph = op->graph;
    int64_t entries[TFLITE_MAX_INTS];
    int64_t positions[TFLITE_MAX_INTS];
    int32_t count = 0;
    for (int32_t i = 0; i < self->count; i++) {
        if (has_bit(self->ranges, i)) {
            positions[count] = axis_of(self, i, self->ranges | self->shrunk);
            entries[count++] = i;
        }
    }
    ge_value *axes = ge_emit_ints(graph, count, positions);
    ge_value *picks = ge_emit_ints(graph, count, entries);
    ge_value *zero = GE_EMIT_INTS(graph, 0);
    ge_value *before = GE_EMIT_INTS(graph, INT64_MIN);
    ge_value *beyond = GE_EMIT_INTS(graph, INT64_MAX);
    ge_value *steps = GE_EMIT(graph, "Gather", self->steps, picks);
    ge_value *reverses = GE_EMIT(graph, "Less", steps, zero);
    ge_value *starts =
        apply_mask(graph, self, self->open_starts, GE_EMIT(graph, "Where", reverses, beyond, zero),
                   GE_EMIT(graph, "Gather", self->starts, picks));
    ge_value *ends = GE_EMIT(graph, "Gather", self->ends, picks);
    ge_value *first = clamp_starts(
        graph, starts, GE_EMIT(graph, "Gather", GE_EMIT(graph, "Shape", x), axes), reverses);
    if (tflite_byte_option(op, ENDS_ARE_OFFSETS)) {
        ends = GE_EMIT(graph, "Add", first, ends);
        ends = GE_EMIT(graph, "Where", GE_EMIT(graph, "Less", ends, zero), before, ends);
    }
    ends = apply_mask(graph, self, self->open_ends,
                      GE_EMIT(graph, "Where", reverses, before, beyond), ends);
    /* Slice would move a start of -1 up to the first element, and take that. */
    if (self->ranges & self->may_reverse & self->may_underrun) {
        ends = GE_EMIT(graph, "Where", GE_EMIT(graph, "Less", first, zero), zero, ends);
    }
    return GE_EMIT(graph, "Slice", x, starts, ends, axes, steps);
}

/* An index before the first element is moved up to it. */
static ge_value *take_one(ge_graph *graph, const subscripts *self, ge_value *x, int32_t entry,
                          int64_t axis) {
    ge_value *index = has_bit(self->open_starts, entry)
                          ? tflite_scalar(graph, GE_INT64, 0)
                          : tflite_gather(graph, self->starts, entry, 0);
    if (has_bit(self->may_underrun, entry)) {
        ge_value *size = tflite_gather(graph, GE_EMIT(graph, "Shape", x), axis, 0);
        index = GE_EMIT(graph, "Max", index, GE_EMIT(graph, "Neg", size));
    }
    return ge_emit(graph, "Gather", GE_INPUTS(x, index), GE_ATTRIBUTES(GE_INT("axis", axis)));
}

static void lower_strided_slice(tflite_op *op) {
    ge_graph *graph = op->graph;
    int64_t count = count_entries(op);
    if (count < 0 || count > TFLITE_MAX_INTS) {
        tflite_note_missing(op, "an unknown or too large number of subscripts");
        return;
    }
    subscripts self = read_subscripts(op, (int32_t)count);
    ge_value *x = tflite_raw(op, IN_DATA);
    x = self.ranges ? take_ranges(op, &self, x) : x;
    uint32_t remaining = self.ranges | self.shrunk;
    int64_t added[TFLITE_MAX_INTS];
    int32_t added_count = 0;
    for (int32_t i = 0; i < self.count; i++) {
        if (has_bit(self.shrunk, i)) {
            x = take_one(graph, &self, x, i, axis_of(&self, i, remaining));
            remaining &= ~(UINT32_C(1) << i);
        } else if (has_bit(self.new_axes, i)) {
            added[added_count++] = axis_of(&self, i, self.ranges | self.new_axes);
        }
    }
    if (added_count > 0) {
        FINISH(op, "Unsqueeze", x, ge_emit_ints(graph, added_count, added));
    } else {
        FINISH(op, "Identity", x);
    }
}

const tflite_converter tflite_strided_slice[] = {
    {"STRIDED_SLICE", 4, 0, lower_strided_slice, NULL},
    {0},
};
