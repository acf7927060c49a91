/* Gather, GatherElements and GatherND, which read the elements at given indices. */
#include "indices.h"
#include "primitives/strided_copy.h"

/* ---- Gather ---- */

static ge_status infer_gather(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const ge_tensor *indices = call->in[1];
    ge_tensor *y = call->out[0];
    int32_t axis;
    GE_TRY(ge_check_node_axis(call, &axis));
    GE_TRY(ge_set_rank(call, y, x->rank - 1 + indices->rank));
    for (int32_t i = 0; i < y->rank; i++) {
        y->shape[i] = i < axis                   ? x->shape[i]
                      : i < axis + indices->rank ? indices->shape[i - axis]
                                                 : x->shape[i + 1 - indices->rank];
    }
    return GE_OK;
}

typedef struct gather_plan {
    int32_t axis;
    int64_t length, index_count, slice_count, slice_bytes;
} gather_plan;

static void gather_slices(const ge_call *call, const void *context, int64_t first, int64_t end,
                          void *scratch) {
    (void)scratch;
    const gather_plan plan = *(const gather_plan *)context;
    const ge_tensor indices = *call->in[1];
    char *target = call->out[0]->data;
    int64_t block_bytes = plan.length * plan.slice_bytes;
    const char *block = (const char *)call->in[0]->data + first / plan.index_count * block_bytes;
    for (int64_t slice = first, i = first % plan.index_count; slice < end; slice++) {
        ops_copy(call, target + slice * plan.slice_bytes,
                 block + ops_load_index(&indices, i, plan.length) * plan.slice_bytes,
                 plan.slice_bytes);
        if (++i == plan.index_count) {
            i = 0;
            block += block_bytes;
        }
    }
}

static ge_status run_gather(ge_call *call) {
    const gather_plan *plan = call->prepared;
    GE_TRY(ops_check_indices(call, plan->axis, 1));
    ge_parallel_items(call, plan->slice_count, ops_copy_ns(plan->slice_bytes), false, gather_slices,
                      plan);
    return GE_OK;
}

static ge_status prepare_gather(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    const ge_tensor *indices = call->in[1];
    int32_t axis = ge_node_axis(call, x->rank);
    ge_axis_view along = ge_view_around_axis(x, axis);
    int64_t count = ge_tensor_count(indices);
    int64_t position = count == 1 && indices->data ? ops_load_index(indices, 0, along.length) : -1;
    if (position >= 0 && position < along.length &&
        ge_value_is_constant(ge_node_input(call->node, 1))) {
        ops_box box = {
            2,
            0,
            position * along.inner,
            {{along.outer, along.inner, along.length * along.inner}, {along.inner, 1, 1}}};
        setup->run = ops_run_copies;
        return ops_add_copy(call, setup, &box, 0, 0);
    }
    gather_plan plan = {axis, along.length, count, along.outer * count,
                        along.inner * (int64_t)ge_type_size(x->type)};
    setup->cost_ns = 10 + (double)plan.slice_count * ops_copy_ns(plan.slice_bytes);
    return ge_call_keep(call, &plan, sizeof plan);
}

/* ---- GatherElements ---- */

static ge_status infer_elements(ge_call *call) {
    ge_copy_shape(call->out[0], call->in[1]);
    return ops_check_elements_shape(call);
}

static inline __attribute__((always_inline)) ge_status
gather_sized(const ge_call *call, ops_row row, ge_axis_view along, ge_type type, int64_t size) {
    const ge_tensor indices = {.data = call->in[1]->data, .type = type};
    char *target = ops_at(call->out[0], row.start[0]);
    const char *source = ops_at(call->in[0], row.start[1]);
    for (int64_t i = 0; i < row.count; i++) {
        int64_t position = ops_load_index(&indices, row.start[0] + i, along.length);
        if ((uint64_t)position >= (uint64_t)along.length) {
            return ops_check_indices(call, ge_node_axis(call, call->in[0]->rank), 1);
        }
        ops_copy_bytes(target + i * size,
                       source + (i * row.step[1] + position * along.inner) * size, size);
    }
    return GE_OK;
}

static ge_status gather_row(const ge_call *call, const ops_row *row, const void *context) {
    const ge_axis_view *along = context;
    int64_t size = (int64_t)ge_type_size(call->in[0]->type);
    bool is_usual = size == 4 && call->in[1]->type == GE_INT64;
    if (is_usual && along->inner == 1 && row->step[1] == 0) {
        ops_row along_last = *row;
        along_last.step[1] = 0;
        return gather_sized(call, along_last, (ge_axis_view){1, along->length, 1}, GE_INT64, 4);
    }
    return is_usual ? gather_sized(call, *row, *along, GE_INT64, 4)
                    : gather_sized(call, *row, *along, call->in[1]->type, size);
}

static ge_status run_elements(ge_call *call) {
    int32_t axis = ge_node_axis(call, call->in[0]->rank);
    ge_axis_view along = ge_view_around_axis(call->in[0], axis);
    ops_iterator iterator;
    ops_elements_iterator(call, axis, &iterator);
    return ops_iterate(call, &iterator, gather_row, &along);
}

/* ---- GatherND ---- */

static ge_status infer_nd(ge_call *call) {
    return ops_nd_slices_shape(call, ge_node_int(call->node, "batch_dims"), call->out[0]);
}

static ge_status run_nd(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const ge_tensor *indices = call->in[1];
    int32_t batch_rank = (int32_t)ge_node_int(call->node, "batch_dims");
    int32_t depth = (int32_t)indices->shape[indices->rank - 1];
    GE_TRY(ops_check_indices(call, batch_rank, depth));
    int64_t inner = ge_count_axes(x, batch_rank + depth, x->rank);
    int64_t per_batch = ge_count_axes(indices, batch_rank, indices->rank - 1);
    GE_FOR_ROWS(call, i, ge_count_axes(indices, 0, indices->rank - 1), depth + inner) {
        int64_t position = ops_nd_slice_position(call, batch_rank, i / per_batch, i);
        ops_copy_elements(call, call->out[0], i * inner, x, position * inner, inner);
    }
    return GE_OK;
}

#define GATHER(NAME, SINCE, ATTRIBUTE_LIST, SUMMARY, ...)                                          \
    OP(NAME, SINCE, "data:T indices:I", "output:T", INDEXED_TYPES, ATTRIBUTE_LIST,                 \
       SUMMARY " An index out of range is an error.", .flags = GE_OP_SELECTS, __VA_ARGS__)

static const ge_op ops[] = {
    GATHER("Gather", 1, "axis:int=0", "The slices at the indices along an axis.",
           .infer = infer_gather, .kernel = {.run = run_gather, .prepare = prepare_gather}),
    GATHER("GatherElements", 11, "axis:int=0", "For each index, the element there along an axis.",
           .infer = infer_elements, COSTS(run_elements, 2)),
    GATHER("GatherND", 11, "batch_dims:int=0", "The slices that tuples of indices address.",
           .infer = infer_nd, COSTS(run_nd, 1)),
};

const ops_family ops_gather_family = {OPS(ops)};
