/* Cuts a kernel's work into tasks for the pool, and estimates its cost. */
#include "ops.h"

/* Long enough to hide the cost of handing a task, and its data, to another core. */
#define TASK_NS 10000.0
#define LEAST_TASKS 3

typedef struct shares {
    const ge_call *call;
    ops_worker work;
    const void *context;
    int64_t count, each;
} shares;

static void run_share(void *context, int64_t index, void *scratch) {
    const shares *job = context;
    int64_t first = index * job->each;
    job->work(job->call, job->context, first, ops_smaller(first + job->each, job->count), scratch);
}

void ops_share(const ge_call *call, int64_t count, double item_ns, bool needs_scratch,
               ops_worker work, const void *context) {
    bool is_brief = (double)count * item_ns < LEAST_TASKS * TASK_NS;
    if (count == 0) {
        return;
    }
    if (is_brief && !needs_scratch) {
        work(call, context, 0, count, NULL);
        return;
    }
    shares job = {call, work, context, count, is_brief ? count : 1 + (int64_t)(TASK_NS / item_ns)};
    /* Ranges of whole cache lines, where the items are elements. */
    job.each = job.each > 256 && !is_brief ? job.each & ~63 : job.each;
    ge_parallel_for(call, ops_blocks(count, job.each), run_share, &job);
}

ge_status ops_prepare_cost(ge_call *call, ge_setup *setup) {
    int64_t count = ops_larger(ge_tensor_count(call->in[0]), ge_tensor_count(call->out[0]));
    setup->cost_ns = 10 + (double)count * ops_variant(call);
    return GE_OK;
}
