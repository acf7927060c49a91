/* Pad and CenterCropPad, which add a border to a tensor or crop one. */
#include "primitives/strided_copy.h"

#define MAX_PADDING (INT64_C(1) << 40)

enum { MODE_CONSTANT, MODE_REFLECT, MODE_EDGE, MODE_WRAP };
enum { BY_PADS, BY_SHAPE };

/* What is added before and after each axis. A negative amount crops. */
typedef struct padding {
    int64_t before[GE_MAX_RANK], after[GE_MAX_RANK];
    uint32_t unknown; /* the axes for which that cannot be told yet */
} padding;

/* Reads the node's list of `per_axis` amounts for each of its axes. */
static ge_status read_amounts(const ge_call *call, const char *name, int32_t per_axis,
                              ops_int_list *amounts, ops_int_list *axes, uint32_t *mask) {
    int32_t rank = call->in[0]->rank;
    GE_TRY(ops_read_list(call, name, 1, amounts));
    GE_TRY(ops_read_list(call, "axes", 3, axes));
    for (; !axes->is_given && axes->count < rank; axes->count++) {
        axes->items[axes->count] = axes->count;
    }
    if (amounts->count >= 0 && axes->count >= 0 && amounts->count != per_axis * axes->count) {
        return ge_call_fail(call, "%s must have %d values for %d axes, but has %d", name,
                            per_axis * axes->count, axes->count, amounts->count);
    }
    for (int32_t i = 0; amounts->is_known && i < amounts->count; i++) {
        int64_t amount = amounts->items[i];
        if (amount > MAX_PADDING || amount < (per_axis == 2 ? -MAX_PADDING : 0)) {
            return ge_call_fail(call, "%s cannot hold %" PRId64, name, amount);
        }
    }
    *mask = UINT32_MAX;
    return axes->is_known ? ops_check_distinct_axes(call, axes, rank, mask) : GE_OK;
}

/* Also gives the result's shape. */
static ge_status read_padding(const ge_call *call, padding *pads, ge_tensor *result) {
    const ge_tensor *x = call->in[0];
    bool by_shape = ops_variant(call) == BY_SHAPE;
    ops_int_list amounts;
    ops_int_list axes;
    *pads = (padding){0};
    GE_TRY(read_amounts(call, by_shape ? "shape" : "pads", by_shape ? 1 : 2, &amounts, &axes,
                        &pads->unknown));
    result->rank = x->rank;
    for (int32_t i = 0; i < x->rank; i++) {
        result->shape[i] = pads->unknown >> i & 1 ? GE_UNKNOWN : x->shape[i];
    }
    for (int32_t i = 0; amounts.is_known && axes.is_known && i < axes.count; i++) {
        int64_t axis = axes.items[i];
        int64_t size = x->shape[axis];
        int64_t growth =
            by_shape ? amounts.items[i] - size : amounts.items[i] + amounts.items[axes.count + i];
        pads->before[axis] = by_shape ? growth / 2 : amounts.items[i];
        pads->after[axis] = growth - pads->before[axis];
        if (size >= 0 && size + growth < 0) {
            return ge_call_fail(call, "the pads crop more than axis %" PRId64 " of %s has", axis,
                                GE_SHAPE_TEXT(x));
        }
        result->shape[axis] = by_shape || size >= 0 || growth == 0 ? size + growth : GE_UNKNOWN;
    }
    return GE_OK;
}

static ge_status infer_pad(ge_call *call) {
    padding pads;
    if (call->in_count > 2 && call->in[2] && ge_tensor_count(call->in[2]) != 0) {
        GE_TRY(ge_check_scalar(call, call->in[2], "constant_value"));
    }
    return read_padding(call, &pads, call->out[0]);
}

/* Fills `count` slices beside the `kept` ones along an axis, towards `direction`. `box` spans the
 * other axes, and starts at the outermost kept slice. */
static ge_status add_border(ge_call *call, ge_setup *setup, ops_box box, int32_t axis, int64_t kept,
                            int64_t count, int64_t direction) {
    int64_t mode = ge_node_int(call->node, "mode");
    int64_t stride = box.axes[axis].target;
    int64_t edge = box.target;
    mode = mode != MODE_CONSTANT && kept == 1 ? MODE_EDGE : mode;
    for (int32_t i = 0; i < box.rank; i++) {
        box.axes[i].source = mode == MODE_CONSTANT ? 0 : box.axes[i].target;
    }
    box.axes[axis].source *= mode == MODE_REFLECT ? -1 : mode == MODE_WRAP;
    /* A border that is wider than the data grows in steps, each of which reads the earlier ones. */
    for (int64_t done = 0, step; done < count; done += step) {
        int64_t filled = kept + done;
        step = mode == MODE_REFLECT ? filled - 1 : mode == MODE_WRAP ? filled : count;
        step = box.axes[axis].count = ge_min(step, count - done);
        int64_t first = direction > 0 ? done + 1 : -done - step;
        int64_t from = mode == MODE_REFLECT ? 2 * direction * done - first
                       : mode == MODE_WRAP  ? first - direction * filled
                                            : 0;
        box.target = edge + first * stride;
        box.source = mode == MODE_CONSTANT ? 0 : edge + from * stride;
        bool has_value = call->in_count > 2 && call->in[2] && ge_tensor_count(call->in[2]) == 1;
        int32_t input = mode != MODE_CONSTANT ? OPS_FROM_OUTPUT : has_value ? 2 : OPS_FROM_ZERO;
        GE_TRY(ops_add_copy(call, setup, &box, input, 0));
    }
    return GE_OK;
}

/* The border of each axis spans all of the later axes, which are complete by then. */
static ge_status prepare_pad(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    padding pads;
    ge_tensor y;
    GE_TRY(read_padding(call, &pads, &y));
    ops_box box = ops_broadcast_box(&y, x);
    for (int32_t i = 0; i < y.rank; i++) {
        int64_t kept = x->shape[i] + ge_min(pads.before[i], 0) + ge_min(pads.after[i], 0);
        if (kept <= 0 && ge_node_int(call->node, "mode") != MODE_CONSTANT) {
            return ge_call_fail(call, "axis %d of %s has no element to repeat", i,
                                GE_SHAPE_TEXT(x));
        }
        box.axes[i].count = ge_max(kept, 0);
        box.source += kept > 0 ? ge_max(-pads.before[i], 0) * box.axes[i].source : 0;
        pads.before[i] = ge_clamp(pads.before[i], 0, y.shape[i]);
        box.target += pads.before[i] * box.axes[i].target;
    }
    GE_TRY(ops_add_copy(call, setup, &box, 0, 0));
    for (int32_t i = y.rank - 1; i >= 0; i--) {
        int64_t kept = box.axes[i].count;
        GE_TRY(add_border(call, setup, box, i, kept, pads.before[i], -1));
        ops_box end = box;
        end.target += (kept - 1) * box.axes[i].target;
        GE_TRY(add_border(call, setup, end, i, kept, y.shape[i] - pads.before[i] - kept, 1));
        box.target -= pads.before[i] * box.axes[i].target;
        box.axes[i].count = y.shape[i];
    }
    return GE_OK;
}

static ge_status expand_old_pad(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    int32_t count;
    const int64_t *pads = ge_node_ints(node, "pads", &count);
    ge_value *value =
        ops_emit_number(graph, ge_value_tensor(x)->type, ge_node_float(node, "value"));
    return ops_replace(graph, node,
                       ge_emit(graph, "Pad", GE_INPUTS(x, ge_emit_ints(graph, count, pads), value),
                               GE_ATTRIBUTES(GE_TEXT("mode", ge_node_string(node, "mode")))));
}

#define PAD "Adds a border before and after each axis. A negative pad crops."

static const ge_op ops[] = {
    OP("Pad", 2, "data:T", "output:T", "T:any|narrow",
       "pads:ints mode:constant|reflect|edge|wrap=constant value:float=0", PAD,
       .expand = expand_old_pad),
    OP("Pad", 11, "data:T pads!:int64 constant_value?:T axes?!:int32|int64", "output:T", "T:all",
       "mode:constant|reflect|edge|wrap=constant", PAD, COPIES(infer_pad, prepare_pad),
       .data = VARIANT(BY_PADS)),
    OP("CenterCropPad", 18, "input:T shape!:int32|int64", "output:T", "T:all", "axes?:ints",
       "Crops, or pads with zeros, to a shape around the centre.", COPIES(infer_pad, prepare_pad),
       .data = VARIANT(BY_SHAPE)),
};

const ops_family ops_pad_family = {OPS(ops)};
