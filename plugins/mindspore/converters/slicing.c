/* Lowers the nodes that cut, join and reverse tensors. */
#include "converters.h"

#include <gengine/kit/import/subscripts.h>

static void lower_concat(mindspore_op *op) {
    mindspore_finish(op, "Concat", mindspore_inputs(op), op->in_count,
                     GE_ATTRIBUTES(GE_INT("axis", mindspore_long(op, 0, 0))));
}

static void lower_stack(mindspore_op *op) {
    int64_t axis = mindspore_long(op, 0, 0);
    ge_value *axes = GE_EMIT_INTS(op->graph, axis);
    ge_value **inputs = mindspore_inputs(op);
    for (int32_t i = 0; inputs && i < op->in_count; i++) {
        inputs[i] = GE_EMIT(op->graph, "Unsqueeze", inputs[i], axes);
    }
    mindspore_finish(op, "Concat", inputs, op->in_count, GE_ATTRIBUTES(GE_INT("axis", axis)));
}

static void lower_unstack(mindspore_op *op) {
    ge_value *x = mindspore_input(op, 0);
    for (int64_t i = 0; i < op->out_count; i++) {
        mindspore_finish(op, "Gather", GE_INPUTS(x, ge_emit_scalar(op->graph, GE_INT64, &i)),
                         GE_ATTRIBUTES(GE_INT("axis", mindspore_long(op, 0, 0))));
    }
}

/* The sizes of the parts, which may be many; NULL if they are equal. A -1 is left to the caller. */
static ge_value *stated_sizes(mindspore_op *op, int field, bool *has_rest) {
    if (op->in_count > 1) {
        mindspore_list sizes = mindspore_known_ints(op, 1);
        *has_rest = ge_mask_below(sizes.items, sizes.count, 0) != 0;
        return mindspore_ints(op, 1);
    }
    ge_flatbuffer_vector sizes = ge_flatbuffer_items(op->node->attributes, field, 8);
    bool is_stated = false;
    for (int32_t i = 0; i < sizes.count; i++) {
        is_stated = is_stated || ge_flatbuffer_int_at(sizes, i) > 0;
        *has_rest = *has_rest || ge_flatbuffer_int_at(sizes, i) < 0;
    }
    ge_tensor list = {(void *)sizes.items, GE_INT64, 1, {sizes.count}};
    return is_stated ? ge_graph_add_constant(op->graph, NULL, &list, true) : NULL;
}

static void lower_split(mindspore_op *op) {
    enum { SIZES = 1, AXIS };
    ge_graph *graph = op->graph;
    int64_t axis = mindspore_long(op, AXIS, 0);
    ge_value *x = mindspore_input(op, 0);
    bool has_rest = false;
    ge_value *sizes = stated_sizes(op, SIZES, &has_rest);
    if (sizes && has_rest) {
        ge_value *zero = GE_EMIT_INTS(graph, 0);
        ge_value *rest =
            GE_EMIT(graph, "Sub", ge_emit_gather(graph, GE_EMIT(graph, "Shape", x), axis, 0),
                    GE_EMIT(graph, "ReduceSum", GE_EMIT(graph, "Max", sizes, zero)));
        sizes = GE_EMIT(graph, "Where", GE_EMIT(graph, "Less", sizes, zero), rest, sizes);
    }
    const ge_attribute attributes[] = {GE_INT("axis", axis), GE_INT("num_outputs", op->out_count)};
    mindspore_write(op, op->out_count, "Split", GE_INPUTS(x, sizes), attributes, sizes ? 1 : 2);
}

/* A size of -1 reaches the end. */
static void lower_slice(mindspore_op *op) {
    ge_graph *graph = op->graph;
    mindspore_list axes = mindspore_ints_attribute(op, 0);
    ge_value *starts = mindspore_ints(op, 1);
    ge_value *sizes = mindspore_ints(op, 2);
    ge_value *ends = GE_EMIT(graph, "Where", GE_EMIT(graph, "Less", sizes, GE_EMIT_INTS(graph, 0)),
                             GE_EMIT_INTS(graph, INT64_MAX), GE_EMIT(graph, "Add", starts, sizes));
    FINISH(op, "Slice", mindspore_input(op, 0), starts, ends,
           axes.count ? mindspore_emit_list(op, axes) : NULL);
}

static uint32_t may_be_below(mindspore_op *op, int32_t index, int64_t bound) {
    mindspore_list list = mindspore_known_ints(op, index);
    return ge_mask_below(list.items, list.count, bound);
}

/* For axes or steps that ONNX leaves out, the converter may write one, however many starts. */
static ge_value *unless_default(mindspore_op *op, int32_t index, int64_t first) {
    mindspore_list list = mindspore_known_ints(op, index);
    return list.count == 1 && list.items[0] == first ? NULL : mindspore_ints(op, index);
}

/* With five inputs it is ONNX's Slice, and with four TensorFlow's StridedSlice. */
static void lower_strided_slice(mindspore_op *op) {
    enum { IN_BEGIN = 1, IN_END, IN_STEPS };
    enum { MASK_BEGIN, MASK_END, MASK_ELLIPSIS, MASK_NEW_AXIS, MASK_SHRINK };
    ge_value *x = mindspore_input(op, 0);
    if (op->in_count > IN_STEPS + 1) {
        FINISH(op, "Slice", x, mindspore_ints(op, 1), mindspore_ints(op, 2),
               unless_default(op, 3, 0), unless_default(op, 4, 1));
        return;
    }
    int64_t count = GE_UNKNOWN;
    for (int32_t i = IN_BEGIN; i <= IN_STEPS; i++) {
        count = ge_max(count, ge_tensor_count(&op->in[i]->stated));
    }
    if (count < 0 || count > GE_MAX_SUBSCRIPTS) {
        mindspore_note_missing(op, "an unknown or too large number of subscripts");
        return;
    }
    ge_subscripts subscripts = {.count = (int32_t)count,
                                .starts = mindspore_ints(op, IN_BEGIN),
                                .ends = mindspore_ints(op, IN_END),
                                .steps = mindspore_ints(op, IN_STEPS),
                                .open_starts = mindspore_long(op, MASK_BEGIN, 0),
                                .open_ends = mindspore_long(op, MASK_END, 0),
                                .ellipsis = mindspore_long(op, MASK_ELLIPSIS, 0),
                                .new_axes = mindspore_long(op, MASK_NEW_AXIS, 0),
                                .shrunk = mindspore_long(op, MASK_SHRINK, 0),
                                .may_underrun = may_be_below(op, IN_BEGIN, -1),
                                .may_reverse = may_be_below(op, IN_STEPS, 0)};
    FINISH(op, "Identity", ge_emit_subscripts(op->graph, x, subscripts));
}

static void lower_reverse(mindspore_op *op) {
    ge_graph *graph = op->graph;
    mindspore_list stated = mindspore_ints_attribute(op, 0);
    ge_value *axes = op->in_count > 1 ? mindspore_ints(op, 1) : mindspore_emit_list(op, stated);
    ge_value *count = GE_EMIT(graph, "Shape", axes);
    ge_value *back = GE_EMIT(graph, "Expand", GE_EMIT_INTS(graph, -1), count);
    FINISH(op, "Slice", mindspore_input(op, 0), back,
           GE_EMIT(graph, "Expand", GE_EMIT_INTS(graph, INT64_MIN), count), axes, back);
}

/* ONNX wants the batch and the steps on the first two axes. */
static void lower_reverse_sequence(mindspore_op *op) {
    enum { TIME_AXIS, BATCH_AXIS };
    ge_graph *graph = op->graph;
    int64_t time = mindspore_long(op, TIME_AXIS, 0);
    int64_t batch = mindspore_long(op, BATCH_AXIS, 0);
    if (time < 0 || batch < 0 || time == batch || ge_max(time, batch) >= GE_MAX_RANK) {
        mindspore_fail(op, "it needs two different axes");
        return;
    }
    char outer[] = "abcdefghij";
    char inner[sizeof outer] = {outer[time], outer[batch]};
    outer[ge_max(time, batch) + 1] = '\0';
    for (int32_t i = 0, count = 2; outer[i]; i++) {
        if (i != time && i != batch) {
            inner[count++] = outer[i];
        }
    }
    ge_value *x = ge_emit(
        graph, "Einsum", GE_INPUTS(mindspore_input(op, 0)),
        GE_ATTRIBUTES(GE_TEXT("equation", ge_graph_format(graph, "%s...->%s...", outer, inner))));
    x = GE_EMIT(graph, "ReverseSequence", x, mindspore_ints(op, 1));
    mindspore_finish(
        op, "Einsum", GE_INPUTS(x),
        GE_ATTRIBUTES(GE_TEXT("equation", ge_graph_format(graph, "%s...->%s...", inner, outer))));
}

const mindspore_converter mindspore_slicing[] = {
    {"Concat", 1, MINDSPORE_JOINS, lower_concat, NULL},
    {"ReverseSequence", 2, MINDSPORE_MOVES, lower_reverse_sequence, NULL},
    {"ReverseV2", 1, MINDSPORE_MOVES, lower_reverse, NULL},
    {"SliceFusion", 3, MINDSPORE_MOVES, lower_slice, NULL},
    {"Split", 1, MINDSPORE_MOVES, lower_split, NULL},
    {"Stack", 1, MINDSPORE_JOINS, lower_stack, NULL},
    {"StridedSlice", 4, MINDSPORE_MOVES, lower_strided_slice, NULL},
    {"Unstack", 1, MINDSPORE_MOVES, lower_unstack, NULL},
    {0},
};
