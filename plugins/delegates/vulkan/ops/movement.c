/* The ops that move elements. Most only change a view. */
#include "ops.h"

static void lower_reshape(const gpu_call *call) {
    call->out[0] = gpu_reshape(call->builder, call->in[0], call->out[0]);
}

static void lower_transpose(const gpu_call *call) {
    gpu_view x = call->in[0];
    gpu_list stated = gpu_read_list(call, "perm", 1);
    gpu_order order;
    for (int32_t i = 0; i < x.rank; i++) {
        order.axes[i] = stated.count ? gpu_axis(stated.items[i], x.rank) : x.rank - 1 - i;
    }
    call->out[0] = gpu_permute(x, order);
}

static void lower_expand(const gpu_call *call) {
    call->out[0] = gpu_broadcast(call->in[0], call->out[0]);
}

static void lower_tile(const gpu_call *call) {
    gpu_view x = call->in[0];
    for (int32_t axis = x.rank - 1; axis >= 0; axis--) {
        gpu_view shape = x;
        shape.shape[axis] = call->out[0].shape[axis];
        x = gpu_insert_axis(x, axis, shape.shape[axis] / x.shape[axis]);
        x = gpu_reshape(call->builder, x, shape);
    }
    call->out[0] = x;
}

static void lower_slice(const gpu_call *call) {
    gpu_view x = call->in[0];
    gpu_list starts = gpu_read_list(call, "starts", 1), axes = gpu_read_list(call, "axes", 3);
    gpu_list steps = gpu_read_list(call, NULL, 4);
    if (gpu_is_constant(x)) {
        /* Its bounds follow from shapes, so the region must not keep each part that is asked for.
         */
        gpu_source source = x.buffer->source;
        source.value = NULL;
        x.buffer = gpu_add_constant(call->builder, source, x).buffer;
    }
    for (int32_t i = 0; i < starts.count; i++) {
        int32_t axis = axes.count ? gpu_axis(axes.items[i], x.rank) : i;
        int64_t size = x.shape[axis], start = starts.items[i];
        x = gpu_slice(x, axis, ge_clamp(start < 0 ? start + size : start, 0, size - 1),
                      call->out[0].shape[axis], steps.count ? steps.items[i] : 1);
    }
    call->out[0] = x;
}

static void lower_split(const gpu_call *call) {
    int32_t axis = gpu_node_axis(call);
    for (int64_t i = 0, start = 0; i < call->out_count; start += call->out[i++].shape[axis]) {
        call->out[i] = gpu_slice(call->in[0], axis, start, call->out[i].shape[axis], 1);
    }
}

static const char *refuse_split(const ge_node *node) {
    for (int32_t i = 0; i < ge_node_output_count(node); i++) {
        if (!ge_node_output(node, i)) {
            return "it leaves an output out";
        }
    }
    return NULL;
}

/* A buffer for parts, in the layout of the largest. */
static gpu_view add_whole(gpu_builder *builder, gpu_view shape, const gpu_view *parts,
                          int32_t count) {
    const gpu_view *largest = parts;
    bool has_half = false, all_suit = builder->limits->float16;
    for (int32_t i = 0; i < count; i++) {
        bool leads = !gpu_is_constant(parts[i]) &&
                     (gpu_is_constant(*largest) || gpu_count(parts[i]) > gpu_count(*largest));
        largest = leads ? &parts[i] : largest;
        has_half = has_half || parts[i].buffer->is_half;
        all_suit = all_suit && gpu_suits_half(parts[i]);
    }
    return gpu_add_tensor(builder, shape, gpu_order_for(*largest, shape), has_half && all_suit);
}

gpu_view gpu_concatenate(gpu_builder *builder, const gpu_view *parts, int32_t count, int32_t axis) {
    gpu_view shape = parts[0];
    for (int32_t i = 1; i < count; i++) {
        shape.shape[axis] += parts[i].shape[axis];
    }
    gpu_view whole = add_whole(builder, shape, parts, count);
    for (int64_t i = 0, start = 0; i < count; start += parts[i++].shape[axis]) {
        gpu_copy(builder, gpu_slice(whole, axis, start, parts[i].shape[axis], 1), parts[i]);
    }
    return whole;
}

gpu_view gpu_extend(gpu_builder *builder, gpu_view x, int32_t axis, int64_t size, double filler) {
    gpu_view rest = x;
    rest.shape[axis] = size - x.shape[axis];
    gpu_view parts[] = {x, gpu_broadcast(gpu_number(builder, filler), rest)};
    return gpu_concatenate(builder, parts, 2, axis);
}

static void lower_concat(const gpu_call *call) {
    call->out[0] = gpu_concatenate(call->builder, call->in, call->in_count, gpu_node_axis(call));
}

/* ---- Pad ---- */

enum { PAD_CONSTANT, PAD_REFLECT, PAD_EDGE, PAD_WRAP, PAD_SYMMETRIC };

static void pad_with_value(const gpu_call *call, gpu_view x, const int64_t *before) {
    gpu_builder *builder = call->builder;
    gpu_view value = call->in[2].buffer && gpu_count(call->in[2]) == 1 ? gpu_coalesce(call->in[2])
                                                                       : gpu_number(builder, 0);
    gpu_view parts[] = {x, gpu_broadcast(value, x)};
    gpu_view inside = call->out[0] = add_whole(builder, call->out[0], parts, 2);
    for (int32_t axis = 0; axis < x.rank; axis++) {
        int64_t start = ge_min(before[axis], inside.shape[axis]), end = start + x.shape[axis];
        gpu_copy(builder, gpu_slice(inside, axis, 0, start, 1), value);
        gpu_copy(builder, gpu_slice(inside, axis, end, inside.shape[axis] - end, 1), value);
        inside = gpu_slice(inside, axis, start, x.shape[axis], 1);
    }
    gpu_copy(builder, inside, x);
}

static int64_t padded_position(int64_t mode, int64_t at, int64_t size) {
    if (mode == PAD_EDGE || size == 1) {
        return ge_clamp(at, 0, size - 1);
    }
    int64_t period = mode == PAD_WRAP ? size : mode == PAD_REFLECT ? 2 * size - 2 : 2 * size;
    at = (at % period + period) % period;
    return at < size ? at : period - at - (mode == PAD_SYMMETRIC);
}

static void pad_with_copies(const gpu_call *call, gpu_view x, const int64_t *before, int64_t mode) {
    if (gpu_count(x) == 0) {
        gpu_decline(call->builder, "an operand is empty");
    }
    for (int32_t axis = 0; axis < x.rank; axis++) {
        int64_t size = call->out[0].shape[axis];
        if (size != x.shape[axis]) {
            float *positions;
            gpu_view table = gpu_add_table(call->builder, gpu_shaped(1, &size), &positions);
            for (int64_t i = 0; positions && i < size; i++) {
                positions[i] = (float)padded_position(mode, i - before[axis], x.shape[axis]);
            }
            x = gpu_resample(call->builder, x, axis, table, NULL);
        }
    }
    call->out[0] = x;
}

static void lower_pad(const gpu_call *call) {
    gpu_view x = call->in[0];
    gpu_list pads = gpu_read_list(call, NULL, 1), axes = gpu_read_list(call, NULL, 3);
    int64_t before[GPU_MAX_RANK] = {0};
    for (int32_t i = 0; i < pads.count / 2; i++) {
        int32_t axis = axes.count ? gpu_axis(axes.items[i], x.rank) : i;
        int64_t cut = ge_max(-pads.items[i], 0);
        int64_t kept = x.shape[axis] - cut + ge_min(pads.items[pads.count / 2 + i], 0);
        x = gpu_slice(x, axis, cut, ge_max(kept, 0), 1);
        before[axis] = ge_max(pads.items[i], 0);
    }
    int64_t mode = call->variant ? call->variant : ge_node_int(call->node, "mode");
    if (mode == PAD_CONSTANT) {
        pad_with_value(call, x, before);
    } else {
        pad_with_copies(call, x, before, mode);
    }
}

/* ---- DepthToSpace and SpaceToDepth ---- */

/* Copies between images with the channels last, as convolutions like them. */
static void lower_blocks(const gpu_call *call) {
    bool to_space = call->variant, channels_lead = ge_node_int(call->node, "mode");
    int64_t block = ge_node_int(call->node, "blocksize");
    gpu_view x = call->in[0];
    gpu_view y =
        gpu_add_tensor(call->builder, call->out[0], (gpu_order){{0, 2, 3, 1}}, x.buffer->is_half);
    gpu_view deep = to_space ? x : y, wide = to_space ? y : x;
    /* Both become [images, channels, height, block, width, block]. */
    wide = gpu_split_axis(gpu_split_axis(wide, 3, deep.shape[3]), 2, deep.shape[2]);
    deep = gpu_split_axis(deep, 1, channels_lead ? wide.shape[1] : block);
    deep = gpu_permute(gpu_split_axis(deep, 2, block), channels_lead
                                                           ? (gpu_order){{0, 1, 4, 2, 5, 3}}
                                                           : (gpu_order){{0, 3, 4, 1, 5, 2}});
    gpu_copy(call->builder, to_space ? wide : deep, to_space ? deep : wide);
    call->out[0] = y;
}

const gpu_op gpu_movement_ops[] = {
    {"Identity", .lower = lower_reshape},
    {"Reshape", .lower = lower_reshape},
    {"Flatten", .lower = lower_reshape},
    {"Squeeze", .lower = lower_reshape},
    {"Unsqueeze", .lower = lower_reshape},
    {"Transpose", .lower = lower_transpose},
    {"Expand", .lower = lower_expand},
    {"Tile", .lower = lower_tile},
    {"Slice", .lower = lower_slice},
    {"Split", lower_split, .refuse = refuse_split, .extra_outputs = INT32_MAX},
    {"Concat", .lower = lower_concat},
    {"Pad", .lower = lower_pad},
    {"litert.SymmetricPad", lower_pad, .variant = PAD_SYMMETRIC},
    {"DepthToSpace", lower_blocks, .variant = true},
    {"SpaceToDepth", lower_blocks, .variant = false},
    {0},
};
