/* Ops that copy elements by a table of offsets for each axis: Transpose, padding and resizing. An
 * element of the output comes from the sum of its positions' offsets into the input. */
#include "litert.h"

#include <math.h>

/* The offset, in elements of the input, that a position along one of the output's axes adds. */
typedef int64_t (*offset_rule)(const ge_call *call, int32_t axis, int64_t position);

/* The last axes are copied as one block, as far as they stay the same. */
typedef struct remap {
    int32_t rank; /* of the axes before the block */
    int64_t block_bytes;
    int64_t *offsets[GE_MAX_RANK]; /* in bytes */
} remap;

static int64_t stride_of(const ge_tensor *x, int64_t axis) {
    return ge_count_axes(x, axis + 1, x->rank);
}

static ge_status plan_remap(ge_call *call, ge_setup *setup, offset_rule rule) {
    const ge_tensor *y = call->out[0];
    int64_t size = (int64_t)ge_type_size(y->type);
    remap plan = {.rank = y->rank, .block_bytes = size};
    for (int32_t axis = y->rank - 1; axis >= 0; axis--) {
        int64_t *offsets = ge_call_allocate(call, y->shape[axis] * sizeof *offsets);
        if (!offsets) {
            return GE_NO_MEMORY;
        }
        bool joins_block = axis == plan.rank - 1;
        for (int64_t i = 0; i < y->shape[axis]; i++) {
            offsets[i] = rule(call, axis, i) * size;
            joins_block = joins_block && offsets[i] == i * plan.block_bytes;
        }
        plan.offsets[axis] = offsets;
        plan.rank -= joins_block;
        plan.block_bytes *= joins_block ? y->shape[axis] : 1;
    }
    setup->cost_ns =
        50 + (double)ge_count_axes(y, 0, plan.rank) * (1 + (double)plan.block_bytes / 32);
    return ge_call_keep(call, &plan, sizeof plan);
}

static inline void copy_blocks(char *target, const char *source, const int64_t *offsets,
                               int64_t count, int64_t bytes) {
    for (int64_t i = 0; i < count; i++) {
        memcpy(target + i * bytes, source + offsets[i], bytes);
    }
}

/* A row is the blocks along axis `rank - 1` of the plan. */
static void remap_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)scratch;
    const remap *plan = context;
    const ge_tensor *y = call->out[0];
    const int64_t *offsets = plan->offsets[plan->rank - 1];
    int64_t count = y->shape[plan->rank - 1];
    int64_t row_bytes = count * plan->block_bytes;
    const char *previous = NULL;
    for (int64_t row = first; row < end; row++) {
        const char *source = call->in[0]->data;
        for (int64_t axis = plan->rank - 2, rest = row; axis >= 0; rest /= y->shape[axis--]) {
            source += plan->offsets[axis][rest % y->shape[axis]];
        }
        char *target = (char *)y->data + row * row_bytes;
        if (source == previous) {
            memcpy(target, target - row_bytes, row_bytes);
        } else if (plan->block_bytes == sizeof(float)) {
            copy_blocks(target, source, offsets, count, sizeof(float));
        } else {
            copy_blocks(target, source, offsets, count, plan->block_bytes);
        }
        previous = source;
    }
}

static ge_status run_remap(ge_call *call) {
    const remap *plan = call->prepared;
    const ge_tensor *y = call->out[0];
    if (plan->rank == 0) {
        memcpy(y->data, call->in[0]->data, plan->block_bytes);
        return GE_OK;
    }
    return litert_parallel(call, ge_count_axes(y, 0, plan->rank - 1),
                           ge_count_axes(y, plan->rank - 1, y->rank), remap_rows, plan);
}

/* ---- Transpose ---- */

static ge_status infer_transpose(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const int64_t *order = call->in[1]->data;
    GE_TRY(ge_check_count(call, call->in[1], "perm", x->rank));
    call->out[0]->rank = x->rank;
    for (int32_t i = 0, seen = 0; i < x->rank; i++) {
        int32_t axis;
        GE_TRY(ge_check_axis(call, order ? order[i] : i, x->rank, &axis));
        if (seen >> axis & 1) {
            return ge_call_fail(call, "axis %d is named twice", axis);
        }
        seen |= 1 << axis;
        call->out[0]->shape[i] = order ? x->shape[axis] : GE_UNKNOWN;
    }
    return GE_OK;
}

static int64_t transposed_offset(const ge_call *call, int32_t axis, int64_t position) {
    int64_t source = litert_load(call->in[1], axis);
    return position * stride_of(call->in[0], source < 0 ? source + call->in[0]->rank : source);
}

static ge_status prepare_transpose(ge_call *call, ge_setup *setup) {
    return plan_remap(call, setup, transposed_offset);
}

static ge_status expand_transpose(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    const ge_value *list = ge_node_input(node, 1);
    const int64_t *stated = ge_value_is_constant(list) ? ge_value_data(list) : NULL;
    int32_t rank = ge_value_tensor(ge_node_output(node, 0))->rank;
    if (!stated || rank < 0) {
        return GE_OK;
    }
    int64_t order[GE_MAX_RANK];
    for (int32_t i = 0; i < rank; i++) {
        order[i] = stated[i] < 0 ? stated[i] + rank : stated[i];
    }
    ge_graph_replace(graph, ge_node_output(node, 0),
                     ge_emit(graph, "Transpose", GE_INPUTS(ge_node_input(node, 0)),
                             GE_ATTRIBUTES(GE_INTS("perm", rank, order))));
    return GE_OK;
}

/* ---- SymmetricPad ---- */

static ge_status infer_pad(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const int64_t *pads = call->in[1]->data;
    GE_TRY(ge_check_count(call, call->in[1], "pads", 2 * x->rank));
    call->out[0]->rank = x->rank;
    for (int32_t i = 0; i < x->rank; i++) {
        int64_t size = x->shape[i];
        call->out[0]->shape[i] = GE_UNKNOWN;
        if (pads && pads[i] == 0 && pads[x->rank + i] == 0) {
            call->out[0]->shape[i] = size;
        } else if (pads && size >= 0) {
            if ((uint64_t)pads[i] > (uint64_t)size ||
                (uint64_t)pads[x->rank + i] > (uint64_t)size) {
                return ge_call_fail(call, "the pads of axis %d must be from 0 to %" PRId64, i,
                                    size);
            }
            call->out[0]->shape[i] = pads[i] + size + pads[x->rank + i];
        }
    }
    return GE_OK;
}

static int64_t mirrored_offset(const ge_call *call, int32_t axis, int64_t position) {
    int64_t at = position - litert_load(call->in[1], axis);
    at = at < 0 ? -1 - at : ge_min(at, 2 * call->in[0]->shape[axis] - 1 - at);
    return at * stride_of(call->in[0], axis);
}

static ge_status prepare_pad(ge_call *call, ge_setup *setup) {
    return plan_remap(call, setup, mirrored_offset);
}

/* ---- ResizeNearest ---- */

/* Where the exact position is a tie, the rounding of float32 decides. */
static int64_t nearest_offset(const ge_call *call, int32_t axis, int64_t position) {
    int64_t from = call->in[0]->shape[axis];
    int64_t to = call->out[0]->shape[axis];
    if (axis == 1 || axis == 2) {
        bool aligns = ge_node_int(call->node, "align_corners");
        int64_t less = aligns && to > 1;
        float scale = (float)(from - less) / (float)(to - less);
        float half = ge_node_int(call->node, "half_pixel_centers") ? 0.5F : 0;
        float at = ((float)position + half) * scale;
        position = ge_min((int64_t)(aligns ? roundf(at) : at), from - 1);
    }
    return position * stride_of(call->in[0], axis);
}

static ge_status prepare_nearest(ge_call *call, ge_setup *setup) {
    return plan_remap(call, setup, nearest_offset);
}

#define REMAP(PREPARE)                                                                             \
    .outputs = "y:T", .types = "T:all", .kernel = {.run = run_remap, .prepare = (PREPARE)}

const ge_op litert_remap[] = {
    {.name = "litert.Transpose",
     .inputs = "x:T perm!:int64",
     .summary = "Transpose by an operand, in which a negative axis counts from the end.",
     .infer = infer_transpose,
     .expand = expand_transpose,
     REMAP(prepare_transpose)},
    {.name = "litert.SymmetricPad",
     .inputs = "x:T pads!:int64",
     .summary = "Pad with a reflection that repeats the edge.",
     .infer = infer_pad,
     REMAP(prepare_pad)},
    {.name = "litert.ResizeNearest",
     .inputs = "x:T size!:int64",
     .attributes = LITERT_RESIZE_ATTRIBUTES,
     .summary = "Resizes a channels-last image, and finds the nearest pixel in float32.",
     .infer = litert_infer_resize,
     REMAP(prepare_nearest)},
    {0},
};
