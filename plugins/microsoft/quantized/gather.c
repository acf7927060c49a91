/* GatherBlockQuantized: rows of a table with a scale for each block. Only the rows that it gathers
 * are dequantised. */
#include "packed.h"

#include <gengine/kit/axis.h>

enum { IN_DATA, IN_INDICES, IN_SCALES, IN_ZERO_POINTS };

/* The table after unpacking, seen around each of the two axes. */
typedef struct layout {
    ge_tensor table;
    int32_t gather_axis, block_axis;
    ge_axis_view gathered, blocked;
    int64_t block_size;
    int64_t bits; /* in memory: a type of 4 bits takes a byte there, and only uint8 is packed */
} layout;

static ge_status read_layout(const ge_call *call, layout *plan) {
    const ge_node *node = call->node;
    ge_tensor *table = &plan->table;
    *table = *call->in[IN_DATA];
    GE_TRY(ms_read_blocks(call, &plan->bits, &plan->block_size));
    GE_TRY(ge_check_axis(call, ge_node_int(node, "gather_axis"), table->rank, &plan->gather_axis));
    GE_TRY(ge_check_axis(call, ge_node_int(node, "quantize_axis"), table->rank, &plan->block_axis));
    plan->bits = table->type == GE_UINT8 ? plan->bits : 8;
    int64_t *last = &table->shape[table->rank - 1];
    *last = ge_multiply_dimensions(*last, 8 / plan->bits);
    plan->gathered = ge_view_around_axis(table, plan->gather_axis);
    plan->blocked = ge_view_around_axis(table, plan->block_axis);
    return GE_OK;
}

static ge_status infer(ge_call *call) {
    const ge_tensor *indices = call->in[IN_INDICES], *zeros = call->in[IN_ZERO_POINTS];
    layout plan;
    GE_TRY(read_layout(call, &plan));
    ge_tensor wanted = plan.table, *y = call->out[0];
    int64_t *blocks = &wanted.shape[plan.block_axis], *last = &wanted.shape[wanted.rank - 1];
    *blocks = *blocks < 0 ? GE_UNKNOWN : ge_ceil_div(*blocks, plan.block_size);
    GE_TRY(ge_check_shape(call, call->in[IN_SCALES], "scales", wanted.rank, wanted.shape));
    *last = ms_packed_bytes(*last, plan.bits);
    GE_TRY(ge_check_shape(call, zeros, "zero_points", wanted.rank, wanted.shape));
    if (zeros && ge_type_is_float(zeros->type)) {
        return ge_call_fail(call, "floats have no zero points");
    }
    GE_TRY(ge_set_rank(call, y, plan.table.rank - 1 + indices->rank));
    for (int32_t axis = 0; axis < y->rank; axis++) {
        int32_t inner = axis - plan.gather_axis;
        y->shape[axis] = inner < 0               ? plan.table.shape[axis]
                         : inner < indices->rank ? indices->shape[inner]
                                                 : plan.table.shape[axis + 1 - indices->rank];
    }
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    layout plan;
    GE_TRY(read_layout(call, &plan));
    setup->cost_ns = 30 + 2 * (double)ge_tensor_count(call->out[0]);
    return ge_call_keep(call, &plan, sizeof plan);
}

static inline float load(const layout *plan, const uint8_t *stored, int64_t index) {
    ge_type type = plan->table.type;
    if (type == GE_UINT8 || type == GE_UINT4) {
        return (float)ms_unpack(stored, index, plan->bits);
    }
    return type == GE_INT4 ? (float)(int8_t)stored[index] : ge_narrow_to_float(type, stored[index]);
}

static float zero_point(const ge_call *call, int64_t block) {
    const layout *plan = call->prepared;
    const ge_tensor *zeros = call->in[IN_ZERO_POINTS];
    if (!zeros) {
        return plan->table.type == GE_UINT8 ? (float)(1 << (plan->bits - 1)) : 0;
    }
    int32_t last = zeros->rank - 1;
    int64_t width = call->in[IN_SCALES]->shape[last];
    return load(plan, (const uint8_t *)zeros->data + block / width * zeros->shape[last],
                block % width);
}

/* Dequantises the table's elements from `at` up to `end`, in runs that share a scale. */
static void dequantize(const ge_call *call, int64_t at, int64_t end, float *y) {
    const layout *plan = call->prepared;
    const ge_axis_view *view = &plan->blocked;
    int64_t blocks = ge_ceil_div(view->length, plan->block_size), done = 0;
    while (at < end && !ge_poll(call, &done, plan->block_size)) {
        int64_t line = at / view->inner, place = line % view->length;
        int64_t block = (line / view->length * blocks + place / plan->block_size) * view->inner +
                        at % view->inner;
        int64_t run = ge_min(plan->block_size - place % plan->block_size, view->length - place);
        float scale = ((const float *)call->in[IN_SCALES]->data)[block];
        float zero = zero_point(call, block);
        for (int64_t stop = ge_min(at + (view->inner == 1 ? run : 1), end); at < stop; at++) {
            *y++ = (load(plan, call->in[IN_DATA]->data, at) - zero) * scale;
        }
    }
}

static void gather_slices(const ge_call *call, const void *context, int64_t first, int64_t end,
                          void *scratch) {
    (void)scratch;
    const ge_axis_view *view = context;
    const ge_tensor *indices = call->in[IN_INDICES];
    int64_t count = ge_tensor_count(indices);
    for (int64_t slice = first; slice < end; slice++) {
        float *y = (float *)call->out[0]->data + slice * view->inner;
        int64_t index =
            ge_load_integer(indices->type, (const char *)indices->data +
                                               slice % count * ge_type_size(indices->type));
        index += index < 0 ? view->length : 0;
        if (index >= 0 && index < view->length) {
            int64_t at = (slice / count * view->length + index) * view->inner;
            dequantize(call, at, at + view->inner, y);
        } else { /* as the op's definition asks */
            memset(y, 0, (size_t)view->inner * sizeof *y);
        }
    }
}

static ge_status run(ge_call *call) {
    const ge_axis_view *view = &((const layout *)call->prepared)->gathered;
    ge_parallel_items(call, view->outer * ge_tensor_count(call->in[IN_INDICES]),
                      2 * (double)view->inner, false, gather_slices, view);
    return GE_OK;
}

static const ge_op ops[] = {
    MS_OP("GatherBlockQuantized", "data:Q indices:int32|int64 scales:T zero_points?:Q", "output:T",
          MS_FLOATS " Q:uint8|int4|uint4|float8_e4m3fn|float8_e4m3fnuz|float8_e5m2|"
                    "float8_e5m2fnuz|float4_e2m1fn",
          "bits:int=4 block_size:int=128 gather_axis:int=0 quantize_axis:int=1",
          "Gather from a table with a scale and a zero point for each block.", .infer = infer,
          .expand = ms_expand_halves, .kernel = {.prepare = prepare, .run = run}),
};

const ms_family ms_gather_family = {ops, GE_COUNT_OF(ops)};
