/* Unique, by sorting the elements or slices. */
#include "primitives/op.h"
#include "primitives/sort.h"

enum { VALUES, FIRSTS, INVERSE, COUNTS };

static ge_status infer_unique(ge_call *call) {
    int32_t axis;
    ge_tensor view;
    GE_TRY(ops_view_along_axis(call, &view, &axis));
    for (int i = FIRSTS; i <= COUNTS; i++) {
        if (call->out[i]) {
            call->out[i]->rank = 1;
            call->out[i]->shape[0] = i == INVERSE ? view.shape[axis] : GE_UNKNOWN;
        }
    }
    view.shape[axis] = GE_UNKNOWN;
    ge_copy_shape(call->out[VALUES], &view);
    return GE_OK;
}

static ge_status prepare_unique(ge_call *call, ge_setup *setup) {
    int32_t axis;
    ge_tensor view;
    GE_TRY(ops_view_along_axis(call, &view, &axis));
    setup->scratch_bytes = (ge_tensor_count(&view) + 3 * view.shape[axis] + 1) * sizeof(int64_t);
    setup->cost_ns = 100 * (1 + (double)view.shape[axis]);
    return GE_OK;
}

/* Gives each item its leader, the first that equals it. Leaves the leaders at the start of `order`,
 * as the output has them, and returns their number. */
static int64_t find_leaders(const ranking *items, int64_t count, bool is_sorted, int64_t *order,
                            int64_t *leaders) {
    int64_t distinct = 0;
    GE_FOR_ROWS(items->call, i, count, SCATTERED_COST + items->width) {
        int64_t item = order[i];
        if (distinct == 0 || !are_equal(items, order[distinct - 1], item)) {
            order[distinct++] = item;
        }
        leaders[item] = order[distinct - 1];
    }
    int64_t next = 0;
    GE_FOR_ELEMENTS(items->call, item, is_sorted ? 0 : count) {
        if (leaders[item] == item) {
            order[next++] = item;
        }
    }
    return distinct;
}

static ge_status write_unique(const ge_call *call, ge_axis_view around, int64_t distinct,
                              const int64_t *order, const int64_t *leaders, int64_t *places) {
    ge_tensor *const *out = call->out;
    int64_t bytes = around.inner * (int64_t)ge_type_size(out[VALUES]->type);
    GE_FOR_ROWS(call, i, distinct, SCATTERED_COST + around.outer * around.inner) {
        places[order[i]] = i;
        GE_FOR_ROWS(call, k, bytes > 0 ? around.outer : 0, around.inner) {
            ops_copy(call, ops_at(out[VALUES], (k * distinct + i) * around.inner),
                     ops_at(call->in[0], (k * around.length + order[i]) * around.inner), bytes);
        }
        if (out[FIRSTS]) {
            ops_store_int(out[FIRSTS], i, order[i]);
        }
        if (out[COUNTS]) {
            ops_store_int(out[COUNTS], i, 0);
        }
    }
    GE_TRY(ops_status(call));
    GE_FOR_ROWS(call, item, around.length, SCATTERED_COST) {
        if (out[INVERSE]) {
            ops_store_int(out[INVERSE], item, places[leaders[item]]);
        }
        if (out[COUNTS]) {
            ((int64_t *)out[COUNTS]->data)[places[leaders[item]]]++;
        }
    }
    return GE_OK;
}

static ge_status run_unique(ge_call *call) {
    int32_t axis;
    ge_tensor view;
    GE_TRY(ops_view_along_axis(call, &view, &axis));
    ge_axis_view around = ge_view_around_axis(&view, axis);
    int64_t count = around.length;
    int64_t *order = call->scratch;
    int64_t *leaders = order + count;
    uint64_t *keys = (uint64_t *)(order + 3 * count);
    ranking items = {call, keys, around.outer * around.inner};
    GE_FOR_ROWS(call, row, around.inner > 0 ? around.outer * count : 0, around.inner) {
        read_all_keys(call, &view, row * around.inner, 1, around.inner, 0,
                      keys + row % count * items.width + row / count * around.inner);
    }
    if (!sort_first(&items, count, count, order)) {
        return GE_CANCELLED;
    }
    /* Scattered writes would meet a new page each, and so take long between two polls. */
    ops_clear(call, leaders, 2 * count * (int64_t)sizeof *leaders);
    int64_t distinct =
        find_leaders(&items, count, ge_node_int(call->node, "sorted"), order, leaders);
    GE_TRY(ops_status(call));
    view.shape[axis] = distinct;
    GE_TRY(ge_call_allocate_output(call, VALUES, view.rank, view.shape));
    for (int i = FIRSTS; i <= COUNTS; i += COUNTS - FIRSTS) {
        GE_TRY(call->out[i] ? ge_call_allocate_output(call, i, 1, &distinct) : GE_OK);
    }
    return write_unique(call, around, distinct, order, leaders, order + 2 * count);
}

static const ge_op ops[] = {
    OP("Unique", 11, "X:T", "Y:T indices?:int64 inverse_indices?:int64 counts?:int64", "T:any",
       "axis?:int sorted:int=1", "The distinct elements, or the distinct slices along an axis.",
       .infer = infer_unique, .kernel = {.run = run_unique, .prepare = prepare_unique}),
};

const ops_family ops_unique_family = {OPS(ops)};
