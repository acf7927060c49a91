/* Lowers the operators that cut tensors into parts, or reverse them. */
#include "import.h"

static void lower_slice(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *starts = tflite_list(op, 1);
    ge_value *sizes = tflite_list(op, 2);
    ge_value *takes_rest = APPLY(graph, "Less", sizes, LIST(graph, 0));
    ge_value *ends = APPLY(graph, "Where", takes_rest, LIST(graph, INT64_MAX),
                           APPLY(graph, "Add", starts, sizes));
    FINISH(op, "Slice", tflite_stored(op, 0), starts, ends);
}

/* STRIDED_SLICE has an entry for each subscript of x[a:b:c, d, ..., None], and a mask of each
 * kind. Axes after the ellipsis count from the end, so the rank need not be known. */
enum { MASK_BEGIN, MASK_END, MASK_ELLIPSIS, MASK_NEW_AXIS, MASK_SHRINK, ENDS_ARE_OFFSETS };

typedef struct subscripts {
    int32_t count;
    int64_t steps[TFLITE_MAX_ITEMS];
    uint32_t ellipsis, new_axes, shrunk, ranges; /* one bit for each entry */
} subscripts;

static bool has_bit(uint32_t mask, int32_t bit) {
    return mask >> bit & 1;
}

/* The axis of an entry, where only the entries in `counted` have one. */
static int64_t axis_of(const subscripts *self, int32_t entry, uint32_t counted) {
    uint32_t before = (UINT32_C(1) << entry) - 1;
    return self->ellipsis & before ? -__builtin_popcount(counted & ~before)
                                   : __builtin_popcount(counted & before);
}

/* The bounds of the ranges. Those in `mask` are open: to the end if `is_end` and the step rises. */
static ge_value *bounds(tflite_op *op, const subscripts *self, ge_value *stated, uint32_t mask,
                        bool is_end) {
    int64_t picks[TFLITE_MAX_ITEMS];
    int32_t count = 0;
    for (int32_t i = 0; i < self->count; i++) {
        if (has_bit(self->ranges, i)) {
            picks[count++] = has_bit(mask, i) ? -1 - ((self->steps[i] > 0) != is_end) : i;
        }
    }
    ge_value *choices = tflite_join(op->graph, stated, LIST(op->graph, INT64_MIN, INT64_MAX));
    return APPLY(op->graph, "Gather", choices, emit_ints(op->graph, count, picks));
}

static ge_value *take_ranges(tflite_op *op, const subscripts *self, ge_value *x, ge_value *begin) {
    ge_graph *graph = op->graph;
    int64_t axes[TFLITE_MAX_ITEMS];
    int64_t steps[TFLITE_MAX_ITEMS];
    int32_t count = 0;
    for (int32_t i = 0; i < self->count; i++) {
        if (has_bit(self->ranges, i)) {
            axes[count] = axis_of(self, i, self->ranges | self->shrunk);
            steps[count++] = self->steps[i];
        }
    }
    ge_value *end = tflite_list(op, 2);
    end = flat_byte(op->options, ENDS_ARE_OFFSETS) ? APPLY(graph, "Add", begin, end) : end;
    return APPLY(graph, "Slice", x,
                 bounds(op, self, begin, flat_int(op->options, MASK_BEGIN), false),
                 bounds(op, self, end, flat_int(op->options, MASK_END), true),
                 emit_ints(graph, count, axes), emit_ints(graph, count, steps));
}

static void lower_strided_slice(tflite_op *op) {
    ge_graph *graph = op->graph;
    subscripts self;
    self.count = tflite_items(op, 3, self.steps);
    uint32_t all = (UINT32_C(1) << self.count) - 1;
    self.ellipsis = flat_int(op->options, MASK_ELLIPSIS) & all;
    self.new_axes = flat_int(op->options, MASK_NEW_AXIS) & all & ~self.ellipsis;
    uint32_t remaining = all & ~self.ellipsis & ~self.new_axes;
    self.shrunk = flat_int(op->options, MASK_SHRINK) & remaining;
    self.ranges = remaining & ~self.shrunk;
    ge_value *begin = tflite_list(op, 1);
    ge_value *x = tflite_stored(op, 0);
    x = self.ranges ? take_ranges(op, &self, x, begin) : x;
    int64_t added[TFLITE_MAX_ITEMS];
    int32_t added_count = 0;
    for (int32_t i = 0; i < self.count; i++) {
        if (has_bit(self.shrunk, i)) {
            ge_value *index = has_bit(flat_int(op->options, MASK_BEGIN), i)
                                  ? tflite_number(graph, GE_INT64, 0)
                                  : tflite_take(graph, begin, i, 0);
            x = emit(graph, "Gather", OPERANDS(x, index),
                     ATTRIBUTES(INT("axis", axis_of(&self, i, remaining))));
            remaining &= ~(UINT32_C(1) << i);
        } else if (has_bit(self.new_axes, i)) {
            added[added_count++] = axis_of(&self, i, self.ranges | self.new_axes);
        }
    }
    if (added_count > 0) {
        FINISH(op, "Unsqueeze", x, emit_ints(graph, added_count, added));
    } else {
        FINISH(op, "Identity", x);
    }
}

static void lower_split(tflite_op *op) {
    int64_t axis = tflite_item(op, 0);
    tflite_write(op, 0, op->out_count, "Split", OPERANDS(tflite_stored(op, 1)),
                 ATTRIBUTES(INT("axis", axis), INT("num_outputs", op->out_count)));
}

/* A size of -1 takes what the others leave. */
static void lower_split_by_sizes(tflite_op *op) {
    ge_graph *graph = op->graph;
    int64_t axis = tflite_item(op, 2);
    ge_value *x = tflite_stored(op, 0);
    ge_value *sizes = tflite_list(op, 1);
    ge_value *zero = LIST(graph, 0);
    ge_value *taken = APPLY(graph, "ReduceSum", APPLY(graph, "Max", sizes, zero));
    ge_value *rest =
        APPLY(graph, "Sub", tflite_take(graph, APPLY(graph, "Shape", x), axis, 0), taken);
    sizes = APPLY(graph, "Where", APPLY(graph, "Less", sizes, zero), rest, sizes);
    tflite_write(op, 0, op->out_count, "Split", OPERANDS(x, sizes), ATTRIBUTES(INT("axis", axis)));
}

static void lower_unpack(tflite_op *op) {
    enum { AXIS = 1 };
    ge_value *x = tflite_stored(op, 0);
    for (int64_t i = 0; i < op->out_count; i++) {
        tflite_write(op, (int32_t)i, 1, "Gather", OPERANDS(x, emit_scalar(op->graph, GE_INT64, &i)),
                     ATTRIBUTES(INT("axis", flat_int(op->options, AXIS))));
    }
}

static void lower_reverse(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *axes = tflite_list(op, 1);
    ge_value *count = APPLY(graph, "Shape", axes);
    ge_value *back = APPLY(graph, "Expand", LIST(graph, -1), count);
    FINISH(op, "Slice", tflite_stored(op, 0), back,
           APPLY(graph, "Expand", LIST(graph, INT64_MIN), count), axes, back);
}

static void lower_reverse_sequence(tflite_op *op) {
    enum { TIME_AXIS, BATCH_AXIS };
    int32_t time = flat_int(op->options, TIME_AXIS);
    int32_t batch = flat_int(op->options, BATCH_AXIS);
    if (time > 1 || batch > 1) {
        tflite_lacks(op, "other axes than the first two");
        return;
    }
    tflite_finish(op, "ReverseSequence", OPERANDS(tflite_stored(op, 0), tflite_list(op, 1)),
                  ATTRIBUTES(INT("time_axis", time), INT("batch_axis", batch)));
}

const tflite_builtin tflite_slicing[] = {
    {"REVERSE_SEQUENCE", 2, 0, lower_reverse_sequence, NULL},
    {"REVERSE_V2", 2, 0, lower_reverse, NULL},
    {"SLICE", 3, 0, lower_slice, NULL},
    {"SPLIT", 2, 0, lower_split, NULL},
    {"SPLIT_V", 3, 0, lower_split_by_sizes, NULL},
    {"STRIDED_SLICE", 4, 0, lower_strided_slice, NULL},
    {"UNPACK", 1, 0, lower_unpack, NULL},
    {0},
};
