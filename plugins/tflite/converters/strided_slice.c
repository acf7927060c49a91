/* Lowers STRIDED_SLICE. */
#include "converters.h"

#include <gengine/kit/import/subscripts.h>

enum { IN_DATA, IN_BEGIN, IN_END, IN_STEPS };
enum { MASK_BEGIN, MASK_END, MASK_ELLIPSIS, MASK_NEW_AXIS, MASK_SHRINK, ENDS_ARE_OFFSETS };

static uint32_t may_be_below(const tflite_op *op, int32_t index, int64_t bound) {
    int64_t items[TFLITE_MAX_INTS];
    return ge_mask_below(items, tflite_known_ints(op, index, items), bound);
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
               : ge_emit_reshape(op->graph, list, GE_EMIT_INTS(op->graph, count));
}

static void lower_strided_slice(tflite_op *op) {
    int64_t count = count_entries(op);
    if (count < 0 || count > GE_MAX_SUBSCRIPTS) {
        tflite_note_missing(op, "an unknown or too large number of subscripts");
        return;
    }
    ge_subscripts subscripts = {.count = (int32_t)count,
                                .starts = entries_of(op, IN_BEGIN, count),
                                .ends = entries_of(op, IN_END, count),
                                .steps = entries_of(op, IN_STEPS, count),
                                .open_starts = tflite_int_option(op, MASK_BEGIN),
                                .open_ends = tflite_int_option(op, MASK_END),
                                .ellipsis = tflite_int_option(op, MASK_ELLIPSIS),
                                .new_axes = tflite_int_option(op, MASK_NEW_AXIS),
                                .shrunk = tflite_int_option(op, MASK_SHRINK),
                                .may_underrun = may_be_below(op, IN_BEGIN, -1),
                                .may_reverse = may_be_below(op, IN_STEPS, 0),
                                .ends_are_offsets = tflite_byte_option(op, ENDS_ARE_OFFSETS)};
    FINISH(op, "Identity", ge_emit_subscripts(op->graph, tflite_raw(op, IN_DATA), subscripts));
}

const tflite_converter tflite_strided_slice[] = {
    {"STRIDED_SLICE", 4, 0, lower_strided_slice, NULL},
    {0},
};
