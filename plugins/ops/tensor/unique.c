/* Unique, by sorting the elements or slices. */
#include "primitives/op.h"
#include "primitives/sort.h"

enum { VALUES, FIRSTS, INVERSE, COUNTS };
enum { MIN_RADIX_SORT = 128 };

static ge_status infer(ge_call *call) {
    int32_t axis;
    ge_tensor view;
    GE_TRY(ops_view_along_axis(call, &view, &axis));
    for (int i = FIRSTS; i <= COUNTS; i++) {
        ge_set_shape(call->out[i], GE_COUNTED(i == INVERSE ? view.shape[axis] : GE_UNKNOWN));
    }
    view.shape[axis] = GE_UNKNOWN;
    ge_copy_shape(call->out[VALUES], &view);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    int32_t axis;
    ge_tensor view;
    GE_TRY(ops_view_along_axis(call, &view, &axis));
    setup->scratch_bytes = (ge_tensor_count(&view) + 3 * view.shape[axis] + 1) * sizeof(int64_t);
    setup->cost_ns = 100 * (1 + (double)view.shape[axis]);
    return GE_OK;
}

/* Finds for each item the first that equals it. Leaves those distinct items at the start of
 * `order`, as the output has them, and returns their number. */
static int64_t find_firsts(const ops_sort_items *items, int64_t count, bool is_sorted,
                           int64_t *order, int64_t *firsts) {
    int64_t distinct = 0;
    GE_FOR_ROWS(items->call, i, count, CACHE_MISS_COST + items->width) {
        int64_t item = order[i];
        if (distinct == 0 || !ops_keys_equal(items, order[distinct - 1], item)) {
            order[distinct++] = item;
        }
        firsts[item] = order[distinct - 1];
    }
    int64_t next = 0;
    GE_FOR_ELEMENTS(items->call, item, is_sorted ? 0 : count) {
        if (firsts[item] == item) {
            order[next++] = item;
        }
    }
    return distinct;
}

static ge_status write_unique(const ge_call *call, ge_axis_view along, int64_t distinct,
                              const int64_t *order, const int64_t *firsts, int64_t *ranks) {
    ge_tensor *const *out = call->out;
    GE_FOR_ROWS(call, i, distinct, CACHE_MISS_COST + along.outer * along.inner) {
        ranks[order[i]] = i;
        GE_FOR_ROWS(call, k, along.inner > 0 ? along.outer : 0, along.inner) {
            ops_copy_elements(call, out[VALUES], (k * distinct + i) * along.inner, call->in[0],
                              (k * along.length + order[i]) * along.inner, along.inner);
        }
        if (out[FIRSTS]) {
            ops_store_int(out[FIRSTS], i, order[i]);
        }
        if (out[COUNTS]) {
            ops_store_int(out[COUNTS], i, 0);
        }
    }
    GE_TRY(ops_check_cancelled(call));
    GE_FOR_ROWS(call, item, along.length, CACHE_MISS_COST) {
        if (out[INVERSE]) {
            ops_store_int(out[INVERSE], item, ranks[firsts[item]]);
        }
        if (out[COUNTS]) {
            ((int64_t *)out[COUNTS]->data)[ranks[firsts[item]]]++;
        }
    }
    return GE_OK;
}

/* A stable radix sort of items that have one key each. False if the call was cancelled. */
static bool sort_keys(const ge_call *call, const uint64_t *keys, int64_t count, int64_t *order,
                      int64_t *spare) {
    uint64_t varying = 0;
    GE_FOR_ELEMENTS(call, i, count) {
        order[i] = i;
        varying |= keys[i] ^ keys[0];
    }
    for (int shift = 0; shift < 64 && !ge_call_cancelled(call); shift += 8) {
        int64_t starts[257] = {0}, sorted = varying >> shift & 0xff ? count : 0;
        GE_FOR_ELEMENTS(call, i, sorted) {
            starts[(keys[i] >> shift & 0xff) + 1]++;
            spare[i] = order[i];
        }
        for (int digit = 1; digit < 256; digit++) {
            starts[digit] += starts[digit - 1];
        }
        sorted = ge_call_cancelled(call) ? 0 : sorted;
        GE_FOR_ROWS(call, i, sorted, CACHE_MISS_COST) {
            order[starts[keys[spare[i]] >> shift & 0xff]++] = spare[i];
        }
    }
    return !ge_call_cancelled(call);
}

static ge_status run(ge_call *call) {
    int32_t axis;
    ge_tensor view;
    GE_TRY(ops_view_along_axis(call, &view, &axis));
    ge_axis_view along = ge_view_around_axis(&view, axis);
    int64_t count = along.length;
    int64_t *order = call->scratch;
    int64_t *firsts = order + count;
    uint64_t *keys = (uint64_t *)(order + 3 * count);
    ops_sort_items items = {call, keys, along.outer * along.inner,
                            view.type == GE_STRING ? view.data : NULL};
    GE_FOR_ROWS(call, row, along.inner > 0 ? along.outer * count : 0, along.inner) {
        ops_read_all_keys(call, &view, row * along.inner, 1, along.inner, 0,
                          keys + row % count * items.width + row / count * along.inner);
    }
    bool has_one_key = items.width == 1 && !items.strings && count >= MIN_RADIX_SORT;
    if (has_one_key ? !sort_keys(call, keys, count, order, firsts)
                    : !ops_partial_sort(&items, count, count, order)) {
        return GE_CANCELLED;
    }
    /* Touches the pages in order. Scattered writes would each fault, and delay the next poll. */
    ops_clear(call, firsts, 2 * count * (int64_t)sizeof *firsts);
    int64_t distinct = find_firsts(&items, count, ge_node_int(call->node, "sorted"), order, firsts);
    GE_TRY(ops_check_cancelled(call));
    view.shape[axis] = distinct;
    GE_TRY(ge_call_allocate_output(call, VALUES, view.rank, view.shape));
    for (int i = FIRSTS; i <= COUNTS; i += COUNTS - FIRSTS) {
        GE_TRY(call->out[i] ? ge_call_allocate_output(call, i, 1, &distinct) : GE_OK);
    }
    return write_unique(call, along, distinct, order, firsts, order + 2 * count);
}

static const ge_op ops[] = {
    OP("Unique", 11, "X:T", "Y:T indices?:int64 inverse_indices?:int64 counts?:int64", "T:all",
       "axis?:int sorted:int=1", "The distinct elements, or the distinct slices along an axis.",
       .infer = infer, .kernel = {.run = run, .prepare = prepare}),
};

const ops_family ops_unique_family = {OPS(ops)};
