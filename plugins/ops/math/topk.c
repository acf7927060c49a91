/* TopK, by a partial heap sort of each line along the axis. */
#include "primitives/op.h"
#include "primitives/sort.h"

#include <float.h>

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int32_t axis;
    GE_TRY(ge_check_node_axis(call, &axis));
    int64_t k = ge_node_int(call->node, "k");
    bool is_known = call->in_count == 1 || call->in[1]->data;
    if (call->in_count > 1) {
        GE_TRY(ge_check_scalar(call, call->in[1], "K"));
        k = is_known ? ops_load_int(call->in[1], 0) : GE_UNKNOWN;
    }
    if (is_known && (k < 0 || (x->shape[axis] >= 0 && k > x->shape[axis]))) {
        return ge_call_fail(call, "cannot take %" PRId64 " elements from axis %d of %s", k, axis,
                            GE_SHAPE_TEXT(x));
    }
    ge_tensor y = *x;
    y.shape[axis] = k;
    ops_set_output_shapes(call, 0, y.rank, y.shape);
    return GE_OK;
}

typedef struct topk_plan {
    ge_axis_view along;
    int64_t k;
    uint64_t flip;
    double line_ns;
} topk_plan;

/* ---- A quicker way for float32: a key and its index make one word, and the least words win ----
 */

enum { BLOCK = 16, LONGEST_LINE = 1 << 18, FEW = 4, SHORT_LINE = 128 };

static void sift_word(uint64_t *heap, int64_t size, int64_t slot, uint64_t word) {
    for (int64_t child; (child = 2 * slot + 1) < size; slot = child) {
        child += heap[child + (child + 1 < size)] > heap[child];
        if (heap[child] < word) {
            break;
        }
        heap[slot] = heap[child];
    }
    heap[slot] = word;
}

static uint64_t word_at(const float *x, int64_t index, uint64_t flip) {
    return (key_of_float(x + index) ^ flip) << 32 | (uint64_t)index;
}

static bool may_hold_winner(const float *block, float worst, bool takes_largest) {
    int32_t beats = 0;
    float sign = takes_largest ? 1 : -1;
    for (int i = 0; i < BLOCK; i++) {
        beats |= !(block[i] * sign <= worst * sign);
    }
    return beats || fabsf(worst) < FLT_MIN; /* a run may take denormals for zeros */
}

/* For a short line, as of a router's experts, where a heap would mostly mispredict. */
static void select_few(const topk_plan *plan, const float *x, uint64_t *order) {
    uint64_t best[FEW] = {UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX};
    for (int64_t i = 0; i < plan->along.length; i++) {
        uint64_t word = word_at(x, i, plan->flip);
        _Pragma("GCC unroll 4") for (int k = 0; k < FEW; k++) {
            uint64_t lesser = word < best[k] ? word : best[k];
            word ^= lesser ^ best[k];
            best[k] = lesser;
        }
    }
    for (int64_t k = 0; k < plan->k; k++) {
        order[k] = (uint32_t)best[k];
    }
}

static void select_floats(const topk_plan *plan, const float *x, uint64_t *heap) {
    int64_t k = plan->k, length = plan->along.length;
    for (int64_t i = k - 1; i >= 0; i--) {
        sift_word(heap, k, i, word_at(x, i, plan->flip));
    }
    for (int64_t first = k; first < length; first += BLOCK) {
        if (first + BLOCK <= length &&
            !may_hold_winner(x + first, x[(uint32_t)heap[0]], plan->flip)) {
            continue;
        }
        for (int64_t i = first; i < ge_min(first + BLOCK, length); i++) {
            if (word_at(x, i, plan->flip) < heap[0]) {
                sift_word(heap, k, 0, word_at(x, i, plan->flip));
            }
        }
    }
    for (int64_t size = k - 1; size >= 0; size--) {
        uint64_t word = heap[size], index = (uint32_t)heap[0];
        sift_word(heap, size, 0, word);
        heap[size] = index;
    }
}

/* ---- Any type ---- */

/* Lists the winners of the line that starts at `source`. False if the call was cancelled. */
static bool select_line(const ge_call *call, const topk_plan *plan, int64_t source, uint64_t *keys,
                        int64_t *order) {
    const ge_tensor *x = call->in[0];
    const ge_axis_view along = plan->along;
    if (x->type == GE_FLOAT32 && along.inner == 1 && along.length <= LONGEST_LINE &&
        plan->k <= LONGEST_LINE / 16) {
        (plan->k <= FEW && along.length <= SHORT_LINE ? select_few : select_floats)(
            plan, ops_at(x, source), (uint64_t *)order);
        return true;
    }
    ops_read_all_keys(call, x, source, along.inner, along.length, plan->flip, keys);
    return ops_partial_sort(&(ops_sort_items){call, keys, 1, NULL}, along.length, plan->k, order);
}

static void select_in_lines(const ge_call *call, const void *context, int64_t first, int64_t end,
                            void *scratch) {
    const topk_plan *plan = context;
    const ge_tensor *x = call->in[0];
    const ge_axis_view along = plan->along;
    int64_t *order = (int64_t *)scratch + along.length;
    for (int64_t line = first; line < end; line++) {
        int64_t column = line % along.inner;
        int64_t source = (line - column) * along.length + column;
        if (!select_line(call, plan, source, scratch, order)) {
            return;
        }
        GE_FOR_ROWS(call, i, plan->k, CACHE_MISS_COST) {
            int64_t target = (line - column) * plan->k + column + i * along.inner;
            if (call->out[0]) {
                ops_copy_bytes(ops_at(call->out[0], target),
                               ops_at(x, source + order[i] * along.inner),
                               (int64_t)ge_type_size(x->type));
            }
            if (call->out[1]) {
                ops_store_int(call->out[1], target, order[i]);
            }
        }
    }
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    int32_t axis = ge_node_axis(call, x->rank);
    bool takes_largest = call->in_count == 1 || ge_node_int(call->node, "largest");
    topk_plan plan = {ge_view_around_axis(x, axis), call->out[call->out[0] ? 0 : 1]->shape[axis],
                      takes_largest ? UINT64_MAX : 0, 0};
    plan.line_ns = 2 * (double)plan.along.length + 100 * (double)plan.k;
    setup->cost_ns = (double)(plan.along.outer * plan.along.inner) * plan.line_ns;
    setup->task_scratch_bytes = (plan.along.length + plan.k) * sizeof(int64_t);
    return ge_call_keep(call, &plan, sizeof plan);
}

static ge_status run(ge_call *call) {
    const topk_plan *plan = call->prepared;
    ge_parallel_items(call, plan->along.outer * plan->along.inner, plan->line_ns, true,
                      select_in_lines, plan);
    return GE_OK;
}

#define TOPK(SINCE, INPUTS, ATTRIBUTE_LIST)                                                        \
    OP("TopK", SINCE, INPUTS, "Values:T Indices:int64", "T:number|bfloat16",                       \
       "axis:int=-1 " ATTRIBUTE_LIST,                                                              \
       "The k greatest elements along an axis, in order. Ties keep theirs, and NaN is greatest.",  \
       .flags = GE_OP_SELECTS, .infer = infer, .kernel = {.run = run, .prepare = prepare})

static const ge_op ops[] = {
    TOPK(1, "X:T", "k:int"),
    TOPK(10, "X:T K!:int64", "largest:int=1 sorted:int=1"),
};

const ops_family ops_topk_family = {OPS(ops)};
