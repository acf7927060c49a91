/* Ops that compare elements to rank them: ArgMax, ArgMin, TopK and Unique. */
#include "primitives/families.h"
#include "primitives/strided_copy.h"

#include <math.h>

#define BLOCK 256
#define LANES 8
/* In elements. A read at random misses the cache, as a large heap does at most levels. */
#define SCATTERED_COST 8
#define SIFT_COST 32
#define SIGN_BIT (UINT64_C(1) << 63)

static uint64_t key_of_double(double value) {
    uint64_t bits;
    value += 0.0; /* makes -0 equal to 0 */
    memcpy(&bits, &value, sizeof bits);
    return isnan(value) ? UINT64_MAX : bits ^ ((uint64_t)((int64_t)bits >> 63) | SIGN_BIT);
}

static inline uint64_t key_of_float(const float *value) {
    int32_t bits;
    memcpy(&bits, value, sizeof bits);
    int32_t magnitude = bits & INT32_MAX;
    int32_t sign = bits >> 31; /* no branches, which the signs of real data would defeat */
    uint32_t key = (uint32_t)((magnitude ^ sign) - sign) ^ 0x80000000U;
    key |= (uint32_t)((0x7f800000 - magnitude) >> 31);
    return (uint64_t)key << 32 | key;
}

/* Reads elements as unsigned keys of the same order, with NaN the greatest of all, and XORs them
 * with `flip`. Those of floats are then lowered by `drop`. */
static void read_keys(const ge_tensor *x, int64_t first, int64_t step, int64_t count, uint64_t flip,
                      uint64_t drop, uint64_t *keys) {
    const float *floats = x->type == GE_FLOAT32 ? ops_at(x, first) : NULL;
    int64_t done = 0;
    for (; floats && step == 1 && done + LANES <= count; done += LANES) {
        float lanes[LANES];
        memcpy(lanes, floats + done, sizeof lanes);
        for (int i = 0; i < LANES; i++) {
            (keys + done)[i] = (key_of_float(lanes + i) ^ flip) - drop;
        }
    }
    if (ge_type_is_float(x->type)) {
        for (int64_t i = done; i < count; i++) {
            uint64_t key = floats ? key_of_float(floats + i * step)
                                  : key_of_double(ops_load(x, first + i * step));
            keys[i] = (key ^ flip) - drop;
        }
        return;
    }
    ops_convert(GE_INT64, keys, 1, x->type, ops_at(x, first), step, count);
    flip ^= x->type == GE_UINT64 ? 0 : SIGN_BIT;
    for (int64_t i = 0; i < count; i++) {
        keys[i] ^= flip;
    }
}

static void read_all_keys(const ge_call *call, const ge_tensor *x, int64_t first, int64_t step,
                          int64_t count, uint64_t flip, uint64_t *keys) {
    GE_FOR_CHUNKS(call, from, end, count, GE_POLL_INTERVAL) {
        read_keys(x, first + from * step, step, end - from, flip, 0, keys + from);
    }
}

/* Items of `width` keys each, which sort by their keys and then by their number. */
typedef struct ranking {
    const ge_call *call;
    const uint64_t *keys;
    int64_t width;
} ranking;

static int compare_rows(const ranking *items, int64_t a, int64_t b) {
    GE_FOR_ELEMENTS(items->call, i, items->width) {
        uint64_t left = items->keys[a * items->width + i];
        uint64_t right = items->keys[b * items->width + i];
        if (left != right) {
            return left < right ? -1 : 1;
        }
    }
    return 0;
}

static inline bool are_equal(const ranking *items, int64_t a, int64_t b) {
    return items->width == 1 ? items->keys[a] == items->keys[b] : compare_rows(items, a, b) == 0;
}

static inline bool precedes(const ranking *items, int64_t a, int64_t b) {
    if (items->width == 1) {
        return (items->keys[a] < items->keys[b]) | ((items->keys[a] == items->keys[b]) & (a < b));
    }
    int order = compare_rows(items, a, b);
    return order < 0 || (order == 0 && a < b);
}

/* Puts `item` at or below `place` in a heap whose root sorts last. */
static void sift(const ranking *items, int64_t *restrict heap, int64_t size, int64_t place,
                 int64_t item) {
    for (int64_t child; (child = 2 * place + 1) < size; place = child) {
        child += child + 1 < size && precedes(items, heap[child], heap[child + 1]);
        if (precedes(items, heap[child], item)) {
            break;
        }
        heap[place] = heap[child];
    }
    heap[place] = item;
}

/* Lists the first `wanted` of `count` items in order. False if it gave up, as the call was
 * cancelled. */
static inline bool sort_first(const ranking *items, int64_t count, int64_t wanted, int64_t *order) {
    int64_t work = 0;
    int64_t sift_cost = SIFT_COST * (items->width + 1);
    for (int64_t i = wanted - 1; i >= 0; i--) {
        sift(items, order, wanted, i, i);
        if (ge_poll(items->call, &work, sift_cost)) {
            return false;
        }
    }
    GE_FOR_ROWS(items->call, i, count - wanted, items->width) {
        if (precedes(items, wanted + i, order[0])) {
            sift(items, order, wanted, 0, wanted + i);
            if (ge_poll(items->call, &work, sift_cost)) {
                return false;
            }
        }
    }
    for (int64_t size = wanted - 1; size > 0; size--) {
        int64_t item = order[size];
        order[size] = order[0];
        sift(items, order, size, 0, item);
        if (ge_poll(items->call, &work, sift_cost)) {
            return false;
        }
    }
    return true;
}

/* ---- ArgMax and ArgMin ---- */

static ge_status infer_extremum(ge_call *call) {
    int32_t axis;
    GE_TRY(ge_check_node_axis(call, &axis));
    ops_reduced_shape(call->out[0], call->in[0], 1U << axis, ge_node_int(call->node, "keepdims"));
    return GE_OK;
}

typedef struct extremum_plan {
    ge_axis_view around;
    uint64_t flip;
    bool takes_last;
} extremum_plan;

/* The greatest of these keys wins, and as in NumPy a NaN wins either way. */
static void read_scores(const ge_tensor *x, int64_t first, int64_t count, uint64_t flip,
                        uint64_t *keys) {
    read_keys(x, first, 1, count, flip, flip & 1, keys);
}

static void search_rows(const ge_call *call, const void *context, int64_t first, int64_t last,
                        void *scratch) {
    (void)scratch;
    const extremum_plan plan = *(const extremum_plan *)context;
    for (int64_t row = first; row < last; row++) {
        uint64_t best = 0;
        int64_t place = 0;
        for (int64_t done = 0; done < plan.around.length; done += BLOCK) {
            if (done > 0 && done % GE_POLL_INTERVAL == 0 && ge_call_cancelled(call)) {
                return;
            }
            uint64_t keys[BLOCK];
            int64_t count = ge_min(BLOCK, plan.around.length - done);
            read_scores(call->in[0], row * plan.around.length + done, count, plan.flip, keys);
            for (int64_t i = 0; i < count; i++) {
                if (__builtin_expect(keys[i] >= best, false) &&
                    (keys[i] > best || plan.takes_last)) {
                    place = done + i;
                    best = keys[i];
                }
            }
        }
        ((int64_t *)call->out[0]->data)[row] = place;
    }
}

/* Searches neighbouring columns together, so as to read the input in order. */
static void search_columns(const ge_call *call, const void *context, int64_t first, int64_t last,
                           void *scratch) {
    (void)scratch;
    const extremum_plan plan = *(const extremum_plan *)context;
    const ge_axis_view around = plan.around;
    for (int64_t count; first < last; first += count) {
        uint64_t best[BLOCK];
        int64_t *places = (int64_t *)call->out[0]->data + first;
        int64_t column = first % around.inner;
        count = ge_min(ge_min(BLOCK, last - first), around.inner - column);
        memset(best, 0, count * sizeof *best);
        memset(places, 0, count * sizeof *places);
        GE_FOR_ROWS(call, row, around.length, count) {
            uint64_t keys[BLOCK];
            read_scores(call->in[0], (first - column) * around.length + row * around.inner + column,
                        count, plan.flip, keys);
            for (int64_t i = 0; i < count; i++) {
                int64_t wins = (keys[i] > best[i]) | (plan.takes_last & (keys[i] == best[i]));
                places[i] += (row - places[i]) & -wins;
                best[i] = keys[i] > best[i] ? keys[i] : best[i];
            }
        }
    }
}

static ge_status prepare_extremum(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    extremum_plan plan = {ge_view_around_axis(x, ge_node_axis(call, x->rank)),
                          ops_variant(call) ? UINT64_MAX : 0,
                          ge_node_int(call->node, "select_last_index")};
    if (plan.around.length == 0) {
        return ge_call_fail(call, "the shape %s has no element along the axis", GE_SHAPE_TEXT(x));
    }
    setup->cost_ns = 20 + 2 * (double)ge_tensor_count(x);
    return ge_call_keep(call, &plan, sizeof plan);
}

static ge_status run_extremum(ge_call *call) {
    const extremum_plan *plan = call->prepared;
    ge_parallel_items(call, plan->around.outer * plan->around.inner,
                      2 * (double)plan->around.length, false,
                      plan->around.inner == 1 ? search_rows : search_columns, plan);
    return GE_OK;
}

/* ---- TopK ---- */

static ge_status infer_top(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int32_t axis;
    GE_TRY(ge_check_node_axis(call, &axis));
    int64_t wanted = ge_node_int(call->node, "k");
    bool is_known = call->in_count == 1 || call->in[1]->data;
    if (call->in_count > 1) {
        GE_TRY(ge_check_scalar(call, call->in[1], "K"));
        wanted = is_known ? ops_load_int(call->in[1], 0) : GE_UNKNOWN;
    }
    if (is_known && (wanted < 0 || (x->shape[axis] >= 0 && wanted > x->shape[axis]))) {
        return ge_call_fail(call, "cannot take %" PRId64 " elements from axis %d of %s", wanted,
                            axis, GE_SHAPE_TEXT(x));
    }
    for (int i = 0; i < 2; i++) {
        if (call->out[i]) {
            ge_copy_shape(call->out[i], x);
            call->out[i]->shape[axis] = wanted;
        }
    }
    return GE_OK;
}

typedef struct top_plan {
    ge_axis_view around;
    int64_t wanted;
    uint64_t flip;
    double line_ns;
} top_plan;

static void rank_lines(const ge_call *call, const void *context, int64_t first, int64_t last,
                       void *scratch) {
    const top_plan *plan = context;
    const ge_tensor *x = call->in[0];
    const ge_axis_view around = plan->around;
    int64_t *order = (int64_t *)scratch + around.length;
    for (int64_t line = first; line < last; line++) {
        int64_t column = line % around.inner;
        int64_t source = (line - column) * around.length + column;
        read_all_keys(call, x, source, around.inner, around.length, plan->flip, scratch);
        if (!sort_first(&(ranking){call, scratch, 1}, around.length, plan->wanted, order)) {
            return;
        }
        GE_FOR_ROWS(call, i, plan->wanted, SCATTERED_COST) {
            int64_t target = (line - column) * plan->wanted + column + i * around.inner;
            if (call->out[0]) {
                ops_copy_bytes(ops_at(call->out[0], target),
                               ops_at(x, source + order[i] * around.inner),
                               (int64_t)ge_type_size(x->type));
            }
            if (call->out[1]) {
                ops_store_int(call->out[1], target, order[i]);
            }
        }
    }
}

static ge_status prepare_top(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    int32_t axis = ge_node_axis(call, x->rank);
    bool takes_largest = call->in_count == 1 || ge_node_int(call->node, "largest");
    top_plan plan = {ge_view_around_axis(x, axis), call->out[call->out[0] ? 0 : 1]->shape[axis],
                     takes_largest ? UINT64_MAX : 0, 0};
    plan.line_ns = 2 * (double)plan.around.length + 100 * (double)plan.wanted;
    setup->cost_ns = (double)(plan.around.outer * plan.around.inner) * plan.line_ns;
    setup->task_scratch_bytes = (plan.around.length + plan.wanted) * sizeof(int64_t);
    return ge_call_keep(call, &plan, sizeof plan);
}

static ge_status run_top(ge_call *call) {
    const top_plan *plan = call->prepared;
    ge_parallel_items(call, plan->around.outer * plan->around.inner, plan->line_ns, true,
                      rank_lines, plan);
    return GE_OK;
}

/* ---- Unique ---- */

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

#define EXTREMUM(NAME, SUMMARY, FLIPS)                                                             \
    OP(NAME, 1, "data:number", "reduced:int64", "",                                                \
       "axis:int=0 keepdims:int=1 select_last_index:int=0", SUMMARY, .infer = infer_extremum,      \
       .kernel = {.run = run_extremum, .prepare = prepare_extremum}, .data = VARIANT(FLIPS))
#define TOP(SINCE, INPUTS, ATTRIBUTE_LIST)                                                         \
    OP("TopK", SINCE, INPUTS, "Values:T Indices:int64", "T:number", "axis:int=-1 " ATTRIBUTE_LIST, \
       "The k greatest elements along an axis, in order. Ties keep theirs, and NaN is greatest.",  \
       .flags = GE_OP_SELECTS, .infer = infer_top,                                                 \
       .kernel = {.run = run_top, .prepare = prepare_top})

static const ge_op ops[] = {
    EXTREMUM("ArgMax", "The index of the greatest element along an axis, or of a NaN.", false),
    EXTREMUM("ArgMin", "The index of the least element along an axis, or of a NaN.", true),
    TOP(1, "X:T", "k:int"),
    TOP(10, "X:T K!:int64", "largest:int=1 sorted:int=1"),
    OP("Unique", 11, "X:T", "Y:T indices?:int64 inverse_indices?:int64 counts?:int64", "T:any",
       "axis?:int sorted:int=1", "The distinct elements, or the distinct slices along an axis.",
       .infer = infer_unique, .kernel = {.run = run_unique, .prepare = prepare_unique}),
};

OPS_FAMILY(order, ops);
