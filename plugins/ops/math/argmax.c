/* ArgMax and ArgMin. Both search for the greatest sort key, and ArgMin inverts the keys. */
#include "primitives/op.h"
#include "primitives/sort.h"

#define BLOCK 256
#define LONGEST_SEARCH (1 << 20) /* that need not poll for cancellation */

static ge_status infer(ge_call *call) {
    int32_t axis;
    GE_TRY(ge_check_node_axis(call, &axis));
    ops_reduced_shape(call->out[0], call->in[0], 1U << axis, ge_node_int(call->node, "keepdims"));
    return GE_OK;
}

typedef int64_t (*row_search)(const void *row, int64_t count);

typedef struct search_plan {
    ge_axis_view along;
    uint64_t flip;
    bool takes_last;
    row_search search; /* quicker than keys; may be NULL */
} search_plan;

/* Reads keys of which the greatest wins. As in NumPy, a NaN wins for ArgMin too. */
static void read_scores(const ge_tensor *x, int64_t first, int64_t count, uint64_t flip,
                        uint64_t *keys) {
    ops_read_keys(x, first, 1, count, flip, flip & 1, keys);
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* The first element that is NaN, or else the first that no other beats. */
#define SEARCH(NAME, T, holds)                                                                     \
    static int64_t NAME(const void *row, int64_t count) {                                          \
        const T *x = row;                                                                          \
        T best = x[0];                                                                             \
        int64_t winner = 0;                                                                        \
        for (int64_t i = 1; i < count && !isnan((double)best); i++) {                              \
            for (; i + 4 < count && x[i] holds best && x[i + 1] holds best &&                      \
                   x[i + 2] holds best && x[i + 3] holds best;) {                                  \
                i += 4;                                                                            \
            }                                                                                      \
            winner = x[i] holds best ? winner : i;                                                 \
            best = x[winner];                                                                      \
        }                                                                                          \
        return winner;                                                                             \
    }
#define SEARCHES(NAME, T) SEARCH(greatest_##NAME, T, <=) SEARCH(least_##NAME, T, >=)
/* NOLINTEND(bugprone-macro-parentheses) */
SEARCHES(float64, double)
SEARCHES(int64, int64_t)
SEARCHES(int32, int32_t)
SEARCHES(uint8, uint8_t)
SEARCHES(int8, int8_t)

static row_search find_search(ge_type type, bool takes_least) {
    static const struct {
        ge_type type;
        row_search searches[2];
    } typed[] = {{GE_FLOAT64, {greatest_float64, least_float64}},
                 {GE_INT64, {greatest_int64, least_int64}},
                 {GE_INT32, {greatest_int32, least_int32}},
                 {GE_UINT8, {greatest_uint8, least_uint8}},
                 {GE_INT8, {greatest_int8, least_int8}}};
    for (size_t i = 0; i < GE_COUNT_OF(typed); i++) {
        if (typed[i].type == type) {
            return typed[i].searches[takes_least];
        }
    }
    return NULL;
}

/* For the innermost axis. */
static void search_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    const search_plan plan = *(const search_plan *)context;
    for (int64_t row = first; plan.search && row < end; row++) {
        ((int64_t *)call->out[0]->data)[row] =
            plan.search(ops_at(call->in[0], row * plan.along.length), plan.along.length);
    }
    for (int64_t row = first; !plan.search && row < end; row++) {
        uint64_t best = 0;
        int64_t winner = 0;
        for (int64_t done = 0; done < plan.along.length; done += BLOCK) {
            if (done > 0 && done % GE_POLL_INTERVAL == 0 && ge_call_cancelled(call)) {
                return;
            }
            uint64_t keys[BLOCK];
            int64_t count = ge_min(BLOCK, plan.along.length - done);
            read_scores(call->in[0], row * plan.along.length + done, count, plan.flip, keys);
            for (int64_t i = 0; i < count; i++) {
                if (__builtin_expect(keys[i] >= best, false) &&
                    (keys[i] > best || plan.takes_last)) {
                    winner = done + i;
                    best = keys[i];
                }
            }
        }
        ((int64_t *)call->out[0]->data)[row] = winner;
    }
}

/* Searches neighbouring columns together, so as to read the input in order. */
static void search_columns(const ge_call *call, const void *context, int64_t first, int64_t end,
                           void *scratch) {
    (void)scratch;
    const search_plan plan = *(const search_plan *)context;
    const ge_axis_view along = plan.along;
    for (int64_t count; first < end; first += count) {
        uint64_t best[BLOCK];
        int64_t *winners = (int64_t *)call->out[0]->data + first;
        int64_t column = first % along.inner;
        count = ge_min(ge_min(BLOCK, end - first), along.inner - column);
        memset(best, 0, count * sizeof *best);
        memset(winners, 0, count * sizeof *winners);
        GE_FOR_ROWS(call, row, along.length, count) {
            uint64_t keys[BLOCK];
            read_scores(call->in[0], (first - column) * along.length + row * along.inner + column,
                        count, plan.flip, keys);
            for (int64_t i = 0; i < count; i++) {
                int64_t wins = (keys[i] > best[i]) | (plan.takes_last & (keys[i] == best[i]));
                winners[i] += (row - winners[i]) & -wins;
                best[i] = keys[i] > best[i] ? keys[i] : best[i];
            }
        }
    }
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    search_plan plan = {ge_view_around_axis(x, ge_node_axis(call, x->rank)),
                        ops_variant(call) ? UINT64_MAX : 0,
                        ge_node_int(call->node, "select_last_index"), NULL};
    if (!plan.takes_last && plan.along.length <= LONGEST_SEARCH) {
        plan.search = find_search(x->type, ops_variant(call));
    }
    if (plan.along.length == 0) {
        return ge_call_fail(call, "the shape %s has no element along the axis", GE_SHAPE_TEXT(x));
    }
    setup->cost_ns = 20 + 2 * (double)ge_tensor_count(x);
    return ge_call_keep(call, &plan, sizeof plan);
}

static ge_status run(ge_call *call) {
    const search_plan *plan = call->prepared;
    ge_parallel_items(call, plan->along.outer * plan->along.inner, 2 * (double)plan->along.length,
                      false, plan->along.inner == 1 ? search_rows : search_columns, plan);
    return GE_OK;
}

#define ARG_REDUCE(NAME, SUMMARY, FLIPS)                                                           \
    OP(NAME, 1, "data:number|bfloat16", "reduced:int64", "",                                       \
       "axis:int=0 keepdims:int=1 select_last_index:int=0", SUMMARY, .infer = infer,               \
       .kernel = {.run = run, .prepare = prepare}, .data = VARIANT(FLIPS))

static const ge_op ops[] = {
    ARG_REDUCE("ArgMax", "The index of the greatest element along an axis, or of a NaN.", false),
    ARG_REDUCE("ArgMin", "The index of the least element along an axis, or of a NaN.", true),
};

const ops_family ops_argmax_family = {OPS(ops)};
