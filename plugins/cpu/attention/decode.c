/* Attention for one query in each head, as in flash-decoding: a task takes a range of the keys for
 * a group of heads, and the ranges are joined by their largest scores. The ranges follow from the
 * shape alone, so the bits do not depend on the threads. */
#include "head.h"

#include <float.h>

enum { FEWEST_KEYS = 16, FEWEST_CUT_KEYS = 64, MOST_KEYS_IN_A_RANGE = 512, MOST_HEADS = 16 };

/* What the ranges of one head leave in the call's scratch. */
typedef struct parts {
    float *largest, *sums, *results;
} parts;

static int64_t part_floats(const plan *p) {
    return p->ranges * (2 + p->values.columns);
}

static parts parts_of(const ge_call *call, int64_t index) {
    const plan *p = call->prepared;
    float *first = (float *)call->scratch + index * part_floats(p);
    return (parts){first, first + p->ranges, first + 2 * p->ranges};
}

/* The heads of an item have one window. */
static int64_t item_count(const plan *p) {
    return p->sdpa.has_window ? p->sdpa.result.shape[0] : 1;
}

/* The heads that should be read together: all, if their keys alternate in memory, and otherwise
 * those that share their keys. */
static int64_t neighbours(const plan *p) {
    const cpu_view *keys = &p->sdpa.operands[SDPA_KEYS];
    int64_t count = 1;
    for (int32_t axis = keys->rank - 3; axis >= 0 && keys->strides[axis] < p->keys.column_stride;
         axis--) {
        count *= p->sdpa.result.shape[axis];
    }
    return ge_min(count, MOST_HEADS);
}

bool cpu_decode_prepare(const ge_call *call, plan *p, ge_setup *setup) {
    const int64_t keys = p->keys.columns, lanes = cpu_kernels_of(call)->gemm->lanes;
    if (p->rows != 1 || keys < FEWEST_KEYS || p->keys.depth_stride != 1 || p->keys.depth == 0 ||
        p->values.column_stride != 1 || p->keys.depth % lanes || p->values.columns % lanes) {
        return false;
    }
    const int64_t items = item_count(p), heads = p->heads / items;
    setup->cost_ns = 200 + 0.04 * setup->flops;
    setup->variant = "decode";
    p->ranges = keys < FEWEST_CUT_KEYS ? 1 : 2 * ge_ceil_div(keys, 2 * MOST_KEYS_IN_A_RANGE);
    int64_t wanted = ge_min(cpu_task_count(call->threads, setup->cost_ns), call->threads);
    p->groups =
        ge_clamp(ge_ceil_div(wanted, items * p->ranges), ge_ceil_div(heads, neighbours(p)), heads);
    p->tasks = items * p->groups * p->ranges;
    p->score_stride = ge_round_up(ge_ceil_div(keys, p->ranges), CPU_LINE_FLOATS) | CPU_LINE_FLOATS;
    p->score_bytes = cpu_float_bytes((double)p->heads * (double)part_floats(p));
    setup->task_scratch_bytes = cpu_float_bytes((double)(MOST_HEADS * p->score_stride));
    setup->scratch_bytes =
        p->score_bytes + cpu_float_bytes(2 * ((double)keys + (double)p->values.columns));
    return true;
}

/* Leaves a NaN if a score has overflowed, and could pass for a masked one. */
static void weigh(const head *h, ge_range keys, float *scores, float *largest, float *sum) {
    const int64_t count = keys.end - keys.first;
    const bool is_finite = h->kernels->reduce->are_finite(1, count, scores, 0);
    cpu_mask_scores(h, 0, keys, scores);
    float total =
        h->kernels->softmax->exponentiate(count, scores, remaining_scale(h), largest, scores);
    *sum = is_finite ? total : NAN;
}

static void run_task(void *context, int64_t task, void *scratch) {
    const job *work = context;
    const plan *p = work->call->prepared;
    const int64_t range = task % p->ranges, group = task / p->ranges,
                  each = p->heads / item_count(p);
    const ge_range members = ge_split(each, 1, p->groups, group % p->groups);
    const int64_t first = group / p->groups * each + members.first,
                  count = members.end - members.first;
    head heads[MOST_HEADS];
    cpu_decode_head rows[MOST_HEADS];
    ge_range keys = {0, 0};
    for (int64_t i = 0; i < count; i++) {
        const head *h = &heads[i];
        heads[i] = cpu_sdpa_head(work, first + i);
        ge_range seen = keys_seen(h, 0);
        keys = ge_split(ge_max(seen.end - seen.first, 0), 1, p->ranges, range);
        keys = (ge_range){seen.first + keys.first, seen.first + keys.end};
        parts own = parts_of(work->call, first + i);
        rows[i] = (cpu_decode_head){
            h->operands[SDPA_QUERIES], h->operands[SDPA_KEYS] + keys.first * p->keys.column_stride,
            h->operands[SDPA_VALUES] + keys.first * p->values.depth_stride,
            (float *)scratch + i * p->score_stride, own.results + range * p->values.columns};
        own.largest[range] = -FLT_MAX;
        own.sums[range] = 0;
        memset(rows[i].result, 0, (size_t)p->values.columns * sizeof(float));
    }
    const cpu_decode product = {rows,
                                count,
                                keys.end - keys.first,
                                p->keys.depth,
                                p->keys.column_stride,
                                p->values.columns,
                                p->values.depth_stride};
    if (product.keys > 0) {
        heads->kernels->decode->score(&product);
        for (int64_t i = 0; i < count; i++) {
            parts own = parts_of(work->call, first + i);
            weigh(&heads[i], keys, rows[i].scores, own.largest + range, own.sums + range);
        }
        heads->kernels->decode->add_values(&product);
    }
}

static void join_ranges(head *h, parts own) {
    const cpu_reduce_kernels *reduce = h->kernels->reduce;
    const int64_t ranges = h->plan->ranges, columns = h->values.columns;
    float largest = -FLT_MAX, total = 0, *factors = own.largest;
    h->kernels->softmax->exponentiate(ranges, own.largest, remaining_scale(h), &largest, factors);
    for (int64_t i = 0; i < ranges; i++) {
        total += factors[i] * own.sums[i];
    }
    for (int64_t i = 0; i < ranges; i++) {
        factors[i] /= total;
    }
    reduce->dot_columns(ranges, columns, own.results, columns, factors, h->result);
    if (!reduce->are_finite(1, columns, h->result, 0)) {
        h->wide = (double *)((char *)h->call->scratch + h->plan->score_bytes);
        cpu_attend_in_float64(h, 0, h->operands[SDPA_QUERIES], h->result);
    }
}

void cpu_decode_run(const job *work) {
    const plan *p = work->call->prepared;
    ge_parallel_for(work->call, p->tasks, run_task, (void *)work);
    for (int64_t i = 0; i < p->heads && !ge_call_cancelled(work->call); i++) {
        head h = cpu_sdpa_head(work, i);
        join_ranges(&h, parts_of(work->call, i));
    }
}
