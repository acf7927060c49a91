/* SplitToSequence and ConcatFromSequence, which cut a tensor into items and join them again. */
#include "container.h"

#include "primitives/copy.h"

#include <gengine/kit/element.h>

/* Copies between a part and its place in the whole, where its rows are `stride` bytes apart. */
static void copy_rows(const ge_call *call, char *part, char *whole, int64_t rows, int64_t bytes,
                      int64_t stride, bool into_whole) {
    for (int64_t row = 0; bytes > 0 && row < rows; row++, part += bytes, whole += stride) {
        if (row % 4096 == 4095 && ge_call_cancelled(call)) {
            return;
        }
        ops_copy(call, into_whole ? whole : part, into_whole ? part : whole, bytes);
    }
}

ge_status ops_infer_split_to_sequence(ge_call *call) {
    int32_t axis = 0;
    GE_TRY(call->in[0]->rank < 0 ? GE_OK : ge_check_node_axis(call, &axis));
    if (call->in[1] && call->in[1]->rank > 1) {
        return ge_call_fail(call, "split must be a scalar or a list, but has the shape %s",
                            GE_SHAPE_TEXT(call->in[1]));
    }
    return ops_set_container(call, GE_SEQUENCE | call->in[0]->type, GE_UNKNOWN);
}

static int64_t split_at(const ge_tensor *split, int64_t index) {
    return !split
               ? 1
               : ge_load_integer(split->type, (const char *)split->data +
                                                  split->rank * index * ge_type_size(split->type));
}

/* Counts the parts, and checks that they make up the axis. */
static ge_status count_parts(const ge_call *call, int64_t length, int64_t *count) {
    const ge_tensor *split = call->in[1];
    if (!split || split->rank == 0) {
        *count = ge_ceil_div(length, ge_max(split_at(split, 0), 1));
        return split_at(split, 0) > 0 ? GE_OK : ge_call_fail(call, "split must be positive");
    }
    *count = split->shape[0];
    int64_t left = length;
    for (int64_t i = 0; i < *count && left >= 0; i++) {
        left = split_at(split, i) < 0 ? -1 : left - split_at(split, i);
    }
    return left == 0 ? GE_OK
                     : ge_call_fail(call, "the sizes in split must add up to %" PRId64, length);
}

/* The shape of the part `index`, which starts at `start` and has `*size` rows of the axis. */
static ge_tensor part_at(const ge_call *call, int32_t axis, int64_t index, int64_t start,
                         int64_t *size) {
    ge_tensor part = *call->in[0];
    part.data = NULL;
    *size = ge_min(split_at(call->in[1], index), part.shape[axis] - start);
    part.shape[axis] = *size;
    if (!call->in[1] && !ge_node_int(call->node, "keepdims")) {
        ops_reduced_shape(&part, call->in[0], 1U << axis, false);
    }
    return part;
}

ge_status ops_run_split_to_sequence(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int32_t axis = ge_node_axis(call, x->rank);
    ge_axis_view view = ge_view_around_axis(x, axis);
    int64_t count = 0, words = 0, size = 0;
    GE_TRY(count_parts(call, view.length, &count));
    for (int64_t i = 0, start = 0; i < count; i++, start += size) {
        GE_TRY(i % 4096 ? GE_OK : ops_check_cancelled(call));
        ge_tensor part = part_at(call, axis, i, start, &size);
        words += ge_item_words(&part);
    }
    GE_TRY(ge_call_allocate_output(call, 0, 1, &words));
    int64_t inner = view.inner * (int64_t)ge_type_size(x->type);
    int64_t *next = call->out[0]->data;
    for (int64_t i = 0, start = 0; i < count; i++, start += size) {
        GE_TRY(i % 4096 ? GE_OK : ops_check_cancelled(call));
        ge_tensor part = part_at(call, axis, i, start, &size);
        char *elements = (char *)(next + 1 + part.rank);
        next = ge_item_write(next, &part);
        copy_rows(call, elements, (char *)x->data + start * inner, view.outer, size * inner,
                  view.length * inner, false);
    }
    return GE_OK;
}

ge_status ops_infer_concat_from_sequence(ge_call *call) {
    call->out[0]->type = ge_type_item(call->in[0]->type);
    return GE_OK;
}

/* The next item, with the new axis if there is one. Its rank is GE_UNKNOWN after the last. */
static ge_status next_part(const ge_call *call, int64_t *offset, ge_tensor *part, int32_t *axis) {
    ge_tensor item;
    if (!ge_container_next(call->in[0], offset, &item)) {
        part->rank = GE_UNKNOWN;
        return GE_OK;
    }
    *part = item;
    bool is_new = ge_node_int(call->node, "new_axis") != 0;
    GE_TRY(ge_set_rank(call, part, item.rank + is_new));
    GE_TRY(ge_check_axis(call, ge_node_int(call->node, "axis"), part->rank, axis));
    for (int32_t i = 0, from = 0; i < part->rank; i++) {
        part->shape[i] = is_new && i == *axis ? 1 : item.shape[from++];
    }
    return ops_check_cancelled(call);
}

ge_status ops_run_concat_from_sequence(ge_call *call) {
    int64_t offset = 0;
    int32_t axis = 0;
    ge_tensor whole, part;
    GE_TRY(next_part(call, &offset, &whole, &axis));
    if (whole.rank < 0) {
        return ge_call_fail(call, "the sequence is empty");
    }
    while (offset < call->in[0]->shape[0]) {
        GE_TRY(next_part(call, &offset, &part, &axis));
        if (part.rank != whole.rank) {
            return ge_call_fail(call, "the items differ in rank");
        }
        GE_TRY(ops_unify_shape(call, &whole, &part, axis));
        if (__builtin_add_overflow(whole.shape[axis], part.shape[axis], &whole.shape[axis])) {
            return ge_call_fail(call, "the result is too large");
        }
    }
    GE_TRY(ge_call_allocate_output(call, 0, whole.rank, whole.shape));
    ge_axis_view view = ge_view_around_axis(&whole, axis);
    int64_t inner = view.inner * (int64_t)ge_type_size(whole.type);
    char *next = call->out[0]->data;
    for (offset = 0; offset < call->in[0]->shape[0] && view.outer > 0;
         next += part.shape[axis] * inner) {
        GE_TRY(next_part(call, &offset, &part, &axis));
        copy_rows(call, part.data, next, view.outer, part.shape[axis] * inner, view.length * inner,
                  true);
    }
    return GE_OK;
}
