/* The tuned CumSum, for float32 down columns. It accumulates in float64, as the reference does. */
#include "reduce.h"

#include <gengine/kit/axis.h>

enum { BLOCK = 1024, FEWEST_COLUMNS = 8 };

static ge_status create(ge_call *call) {
    bool suits = cpu_kernels_of(call)->convert && !ge_node_int(call->node, "exclusive") &&
                 !ge_node_int(call->node, "reverse") && call->in[1]->data;
    return suits ? cpu_accept_floats(call) : GE_UNSUPPORTED;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0], *stated = call->in[1];
    int32_t axis;
    GE_TRY(ge_check_axis(
        call, stated->type == GE_INT32 ? *(int32_t *)stated->data : *(int64_t *)stated->data,
        x->rank, &axis));
    ge_axis_view along = ge_view_around_axis(x, axis);
    setup->cost_ns = 30 + (double)ge_tensor_count(x) / 6;
    return along.inner < FEWEST_COLUMNS ? GE_UNSUPPORTED : ge_call_keep(call, &along, sizeof along);
}

static void sum_blocks(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)scratch;
    const ge_axis_view *along = context;
    const int64_t blocks = ge_ceil_div(along->inner, BLOCK), step = CPU_CHUNK_ELEMENTS / BLOCK;
    for (int64_t i = first; i < end; i++) {
        int64_t column = i % blocks * BLOCK, count = ge_min(BLOCK, along->inner - column);
        double totals[BLOCK];
        memset(totals, 0, count * sizeof *totals);
        for (int64_t row = 0; row < along->length && !(row && ge_call_cancelled(call));
             row += step) {
            int64_t at = (i / blocks * along->length + row) * along->inner + column;
            cpu_kernels_of(call)->convert->sum_columns(
                ge_min(step, along->length - row), count, along->inner,
                (const float *)call->in[0]->data + at, totals, (float *)call->out[0]->data + at);
        }
    }
}

static ge_status run(ge_call *call) {
    const ge_axis_view *along = call->prepared;
    cpu_parallel_ranges(call, along->outer * ge_ceil_div(along->inner, BLOCK), 1,
                        cpu_short_task_count(call, (double)ge_tensor_count(call->in[0]) / 6),
                        sum_blocks, along);
    return GE_OK;
}

const ge_phases cpu_scan_kernel = {.create = create, .prepare = prepare, .run = run};
