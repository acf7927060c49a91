/* Lowers the operators that cut tensors into parts, or reverse them. */
#include "converters.h"

static void lower_slice(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *starts = tflite_ints(op, 1);
    ge_value *sizes = tflite_ints(op, 2);
    ge_value *takes_rest = GE_EMIT(graph, "Less", sizes, GE_EMIT_INTS(graph, 0));
    ge_value *ends = GE_EMIT(graph, "Where", takes_rest, GE_EMIT_INTS(graph, INT64_MAX),
                             GE_EMIT(graph, "Add", starts, sizes));
    FINISH(op, "Slice", tflite_raw(op, 0), starts, ends);
}

/* Split needs a constant axis. For any other, each part is a Slice. */
static void split(tflite_op *op, int32_t input, int32_t axis_input, ge_value *sizes) {
    ge_graph *graph = op->graph;
    ge_value *x = tflite_raw(op, input);
    int64_t axes[TFLITE_MAX_INTS];
    if (tflite_known_ints(op, axis_input, axes) == 1) {
        const ge_attribute attributes[] = {GE_INT("axis", axes[0]),
                                           GE_INT("num_outputs", op->out_count)};
        tflite_write(op, 0, op->out_count, "Split", GE_INPUTS(x, sizes), attributes, sizes ? 1 : 2);
        return;
    }
    ge_value *axis = tflite_ints(op, axis_input);
    ge_value *length = GE_EMIT(graph, "Gather", GE_EMIT(graph, "Shape", x), axis);
    ge_value *even = GE_EMIT(graph, "Div", length, GE_EMIT_INTS(graph, op->out_count));
    ge_value *start = GE_EMIT_INTS(graph, 0);
    for (int32_t i = 0; i < op->out_count; i++) {
        ge_value *end =
            GE_EMIT(graph, "Add", start, sizes ? ge_emit_gather(graph, sizes, i, 0) : even);
        tflite_write(op, i, 1, "Slice", GE_INPUTS(x, start, end, axis), GE_NO_ATTRIBUTES);
        start = end;
    }
}

static void lower_split(tflite_op *op) {
    split(op, 1, 0, NULL);
}

/* A size of -1 takes what the others leave. */
static void lower_split_v(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *sizes = tflite_ints(op, 1);
    ge_value *zero = GE_EMIT_INTS(graph, 0);
    ge_value *length =
        GE_EMIT(graph, "Gather", GE_EMIT(graph, "Shape", tflite_raw(op, 0)), tflite_ints(op, 2));
    ge_value *taken = GE_EMIT(graph, "ReduceSum", GE_EMIT(graph, "Max", sizes, zero));
    ge_value *rest = GE_EMIT(graph, "Sub", length, taken);
    split(op, 0, 2, GE_EMIT(graph, "Where", GE_EMIT(graph, "Less", sizes, zero), rest, sizes));
}

static void lower_unpack(tflite_op *op) {
    enum { AXIS = 1 };
    ge_value *x = tflite_raw(op, 0);
    for (int64_t i = 0; i < op->out_count; i++) {
        tflite_write(op, (int32_t)i, 1, "Gather",
                     GE_INPUTS(x, ge_emit_scalar(op->graph, GE_INT64, &i)),
                     GE_ATTRIBUTES(GE_INT("axis", tflite_int_option(op, AXIS))));
    }
}

static void lower_reverse(tflite_op *op) {
    ge_graph *graph = op->graph;
    ge_value *axes = tflite_ints(op, 1);
    ge_value *count = GE_EMIT(graph, "Shape", axes);
    ge_value *back = GE_EMIT(graph, "Expand", GE_EMIT_INTS(graph, -1), count);
    FINISH(op, "Slice", tflite_raw(op, 0), back,
           GE_EMIT(graph, "Expand", GE_EMIT_INTS(graph, INT64_MIN), count), axes, back);
}

static ge_value *swap_axes(ge_graph *graph, ge_value *x, int32_t low, int32_t high) {
    if (low == high) {
        return x;
    }
    int64_t order[GE_MAX_RANK];
    for (int32_t i = 0; i <= high; i++) {
        order[i] = i == low ? high : i == high ? low : i;
    }
    ge_value *rest = tflite_axes(graph, x, high + 1, 0);
    return GE_EMIT(graph, "litert.Transpose", x,
                   ge_emit_concat(graph, ge_emit_ints(graph, high + 1, order), rest));
}

/* ReverseSequence works on the first two axes. */
static void lower_reverse_sequence(tflite_op *op) {
    enum { TIME_AXIS, BATCH_AXIS };
    ge_graph *graph = op->graph;
    int32_t time = tflite_int_option(op, TIME_AXIS);
    int32_t batch = tflite_int_option(op, BATCH_AXIS);
    int32_t low = time < batch ? time : batch;
    int32_t high = time < batch ? batch : time;
    if (low < 0 || low == high || high >= GE_MAX_RANK) {
        tflite_fail(op, "it needs two different axes");
        return;
    }
    ge_value *x = swap_axes(graph, swap_axes(graph, tflite_raw(op, 0), 0, low), 1, high);
    x = ge_emit(
        graph, "ReverseSequence", GE_INPUTS(x, tflite_ints(op, 1)),
        GE_ATTRIBUTES(GE_INT("time_axis", time == high), GE_INT("batch_axis", batch == high)));
    FINISH(op, "Identity", swap_axes(graph, swap_axes(graph, x, 1, high), 0, low));
}

const tflite_converter tflite_slicing[] = {
    {"REVERSE_SEQUENCE", 2, 0, lower_reverse_sequence, NULL},
    {"REVERSE_V2", 2, 0, lower_reverse, NULL},
    {"SLICE", 3, 0, lower_slice, NULL},
    {"SPLIT", 2, 0, lower_split, NULL},
    {"SPLIT_V", 3, 0, lower_split_v, NULL},
    {"UNPACK", 1, 0, lower_unpack, NULL},
    {0},
};
