/* ArgMax and ArgMin. */
#include "primitives/op.h"
#include "primitives/sort.h"

#define BLOCK 256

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

#define EXTREMUM(NAME, SUMMARY, FLIPS)                                                             \
    OP(NAME, 1, "data:number", "reduced:int64", "",                                                \
       "axis:int=0 keepdims:int=1 select_last_index:int=0", SUMMARY, .infer = infer_extremum,      \
       .kernel = {.run = run_extremum, .prepare = prepare_extremum}, .data = VARIANT(FLIPS))

static const ge_op ops[] = {
    EXTREMUM("ArgMax", "The index of the greatest element along an axis, or of a NaN.", false),
    EXTREMUM("ArgMin", "The index of the least element along an axis, or of a NaN.", true),
};

const ops_family ops_argmax_family = {OPS(ops)};
