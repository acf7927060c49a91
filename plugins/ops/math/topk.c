/* Ops that compare elements to rank them: ArgMax, ArgMin, TopK and Unique. */
#include "primitives/op.h"
#include "primitives/sort.h"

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

#define TOP(SINCE, INPUTS, ATTRIBUTE_LIST)                                                         \
    OP("TopK", SINCE, INPUTS, "Values:T Indices:int64", "T:number", "axis:int=-1 " ATTRIBUTE_LIST, \
       "The k greatest elements along an axis, in order. Ties keep theirs, and NaN is greatest.",  \
       .flags = GE_OP_SELECTS, .infer = infer_top,                                                 \
       .kernel = {.run = run_top, .prepare = prepare_top})

static const ge_op ops[] = {
    TOP(1, "X:T", "k:int"),
    TOP(10, "X:T K!:int64", "largest:int=1 sorted:int=1"),
};

const ops_family ops_topk_family = {OPS(ops)};
