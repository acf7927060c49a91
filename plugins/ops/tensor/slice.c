/* Slice, Split and Concat, which cut tensors into parts and join them. */
#include "primitives/strided_copy.h"
#include "primitives/symbolic.h"

/* No dimension is this large, so an end from here on means the end of the axis. */
#define HUGE_DIMENSION (INT64_C(1) << 40)

typedef struct bounds {
    ops_int_list starts, ends, axes, steps;
    uint32_t mask; /* the axes that may be cut */
    bool is_known;
} bounds;

static ge_status read_bounds(const ge_call *call, bounds *slice) {
    int32_t rank = call->in[0]->rank;
    GE_TRY(ops_read_list(call, "starts", 1, &slice->starts));
    GE_TRY(ops_read_list(call, "ends", 2, &slice->ends));
    GE_TRY(ops_read_list(call, "axes", 3, &slice->axes));
    GE_TRY(ops_read_list(call, "steps", 4, &slice->steps));
    int64_t count = slice->starts.count;
    if (!ge_unify_dimension(&count, slice->ends.count) ||
        (slice->axes.is_given && !ge_unify_dimension(&count, slice->axes.count)) ||
        (slice->steps.is_given && !ge_unify_dimension(&count, slice->steps.count))) {
        return ge_call_fail(call, "starts, ends, axes and steps must have the same length");
    }
    slice->axes.count = (int32_t)count;
    for (int32_t i = 0; i < count; i++) {
        slice->axes.items[i] = slice->axes.is_given ? slice->axes.items[i] : i;
        slice->steps.items[i] = slice->steps.is_given ? slice->steps.items[i] : 1;
        if (slice->steps.is_known && slice->steps.items[i] == 0) {
            return ge_call_fail(call, "a step must not be 0");
        }
    }
    slice->is_known = slice->starts.is_known && slice->ends.is_known && slice->axes.is_known &&
                      slice->steps.is_known;
    slice->mask = UINT32_MAX;
    return slice->axes.is_known && count >= 0
               ? ops_check_distinct_axes(call, &slice->axes, rank, &slice->mask)
               : GE_OK;
}

static ge_status infer_slice(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor *y = call->out[0];
    bounds slice;
    GE_TRY(read_bounds(call, &slice));
    y->rank = x->rank;
    for (int32_t i = 0; i < x->rank; i++) {
        y->shape[i] = slice.mask >> i & 1 ? GE_UNKNOWN : x->shape[i];
    }
    for (int32_t i = 0; slice.is_known && i < slice.axes.count; i++) {
        int64_t axis = slice.axes.items[i];
        int64_t start = slice.starts.items[i];
        if (x->shape[axis] >= 0) {
            y->shape[axis] =
                ops_slice_length(x->shape[axis], &start, slice.ends.items[i], slice.steps.items[i]);
        } else if (start == 0 && slice.ends.items[i] >= HUGE_DIMENSION &&
                   slice.steps.items[i] == 1) {
            y->shape[axis] = x->shape[axis];
        }
    }
    return GE_OK;
}

/* The box that fills all of `part` from the start of `whole`. */
static ops_box part_box(const ge_tensor *part, const ge_tensor *whole) {
    ops_box box = ops_broadcast_box(whole, whole);
    for (int32_t i = 0; i < part->rank; i++) {
        box.axes[i].count = part->shape[i];
    }
    ops_make_target_dense(&box);
    return box;
}

static ge_status prepare_slice(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    bounds slice;
    GE_TRY(read_bounds(call, &slice));
    ops_box box = part_box(call->out[0], x);
    for (int32_t i = 0; i < slice.axes.count; i++) {
        ops_box_axis *axis = &box.axes[slice.axes.items[i]];
        int64_t start = slice.starts.items[i];
        ops_slice_length(x->shape[slice.axes.items[i]], &start, slice.ends.items[i],
                         slice.steps.items[i]);
        box.source += start * axis->source;
        axis->source *= axis->count > 1 ? slice.steps.items[i] : 1;
    }
    return ops_add_copy(call, setup, &box, 0, 0);
}

/* Split's sizes, from its attribute or operand. Their type is GE_TYPE_UNKNOWN if it has neither. */
static ge_tensor stated_sizes(const ge_call *call) {
    int32_t count;
    const int64_t *sizes = ge_node_ints(call->node, "split", &count);
    if (count > 0) {
        return (ge_tensor){(void *)sizes, GE_INT64, 1, {count}};
    }
    bool is_given = call->in_count > 1 && call->in[1] && ge_tensor_count(call->in[1]) != 0;
    return is_given ? *call->in[1] : (ge_tensor){0};
}

/* The size of the part that starts at `offset`; negative if it is unknown or wrongly stated. */
static int64_t part_size(const ge_call *call, const ge_tensor *sizes, int32_t part, int64_t length,
                         int64_t offset) {
    if (sizes->type != GE_TYPE_UNKNOWN) {
        return sizes->data ? ops_load_int(sizes, part) : GE_UNKNOWN;
    }
    return length < 0 ? GE_UNKNOWN : ge_min(ge_ceil_div(length, call->out_count), length - offset);
}

static ge_status check_part_count(const ge_call *call, const ge_tensor *sizes, int64_t length) {
    const ge_attribute *number = ge_node_attribute(call->node, "num_outputs");
    int64_t count = sizes->type ? ge_tensor_count(sizes) : GE_UNKNOWN;
    if (!ge_unify_dimension(&count, call->out_count) ||
        (number && number->integer != call->out_count)) {
        return ge_call_fail(call, "%" PRId64 " parts are asked for, but the node has %d outputs",
                            number ? number->integer : count, call->out_count);
    }
    if (!sizes->type && !number && length > 0 && length % call->out_count != 0) {
        return ge_call_fail(call, "%" PRId64 " cannot be split into %d equal parts", length,
                            call->out_count);
    }
    return GE_OK;
}

static ge_status infer_split(ge_call *call) {
    const ge_tensor *x = call->in[0];
    ge_tensor sizes = stated_sizes(call);
    int32_t axis;
    GE_TRY(ge_check_node_axis(call, &axis));
    int64_t length = x->shape[axis];
    int64_t offset = 0;
    GE_TRY(check_part_count(call, &sizes, length));
    for (int32_t i = 0; i < call->out_count; i++) {
        int64_t size = part_size(call, &sizes, i, length, offset);
        if (sizes.data && (size < 0 || size > HUGE_DIMENSION)) {
            return ge_call_fail(call, "a part cannot have the size %" PRId64, size);
        }
        offset += size;
        if (call->out[i]) {
            ge_copy_shape(call->out[i], x);
            call->out[i]->shape[axis] = size;
        }
    }
    if (sizes.data && !ge_unify_dimension(&offset, length)) {
        return ge_call_fail(call, "the parts add up to %" PRId64 ", but axis %d of %s has %" PRId64,
                            offset, axis, GE_SHAPE_TEXT(x), length);
    }
    return GE_OK;
}

static ge_status prepare_split(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    ge_tensor sizes = stated_sizes(call);
    int32_t axis = ge_node_axis(call, x->rank);
    int64_t offset = 0;
    for (int32_t i = 0; i < call->out_count; i++) {
        if (call->out[i]) {
            ops_box box = part_box(call->out[i], x);
            box.source = offset * box.axes[axis].source;
            GE_TRY(ops_add_copy(call, setup, &box, 0, i));
        }
        offset += part_size(call, &sizes, i, x->shape[axis], offset);
    }
    return GE_OK;
}

static ge_status infer_concat(ge_call *call) {
    ge_tensor *y = call->out[0];
    int32_t axis;
    GE_TRY(ge_check_node_axis(call, &axis));
    ge_copy_shape(y, call->in[0]);
    int64_t length = y->shape[axis];
    for (int32_t i = 1; i < call->in_count; i++) {
        GE_TRY(ops_unify_shape(call, y, call->in[i], axis));
        int64_t more = call->in[i]->shape[axis];
        bool is_sum_known = (length >= 0 && more >= 0) || length == 0 || more == 0;
        length = is_sum_known ? length + more : GE_UNKNOWN;
    }
    y->shape[axis] = length;
    return GE_OK;
}

static ge_status prepare_concat(ge_call *call, ge_setup *setup) {
    const ge_tensor *y = call->out[0];
    ge_axis_view along = ge_view_around_axis(y, ge_node_axis(call, y->rank));
    ops_box box = {.rank = 2};
    for (int32_t i = 0; i < call->in_count; i++) {
        int64_t width = ge_tensor_count(call->in[i]) / along.outer;
        box.axes[0] = (ops_box_axis){along.outer, along.length * along.inner, width};
        box.axes[1] = (ops_box_axis){width, 1, 1};
        GE_TRY(ops_add_copy(call, setup, &box, i, 0));
        box.target += width;
    }
    return GE_OK;
}

#define SLICE(SINCE, INPUTS, ATTRIBUTE_LIST)                                                       \
    OP("Slice", SINCE, INPUTS, "output:T", "T:all I:int32|int64", ATTRIBUTE_LIST,                  \
       "A range along each of some axes. Bounds beyond an axis are clamped to it.",                \
       .flags = GE_OP_SELECTS, COPIES(infer_slice, prepare_slice))
#define SPLIT(SINCE, INPUTS, ATTRIBUTE_LIST)                                                       \
    OP("Split", SINCE, INPUTS, "outputs*:T", "T:all", "axis:int=0 " ATTRIBUTE_LIST,                \
       "Cuts an axis into parts of the stated sizes, or else into equal ones.",                    \
       .flags = GE_OP_SELECTS, COPIES(infer_split, prepare_split))

static const ge_op ops[] = {
    SLICE(1, "data:T", "starts:ints ends:ints axes?:ints"),
    SLICE(10, "data:T starts!:I ends!:I axes?!:I steps?!:I", ""),
    SPLIT(1, "input:T", "split?:ints"),
    SPLIT(13, "input:T split?!:int64", "num_outputs?:int"),
    OP("Concat", 1, "inputs*:T", "result:T", "T:all", "axis:int", "Joins tensors along an axis.",
       COPIES(infer_concat, prepare_concat)),
};

const ops_family ops_slice_family = {OPS(ops)};
