/* Kernels for reductions over adjacent axes. */
#include "arithmetic.h"
#include "lines.h"
#include "parts.h"

enum { BLOCK_COLUMNS = 64 };

typedef struct reduction {
    const char *op;
    cpu_fold fold;
    bool averages, takes_root;
} reduction;

static const reduction reductions[] = {
    {"ReduceSum", CPU_SUM, false, false},
    {"ReduceMean", CPU_SUM, true, false},
    {"ReduceMax", CPU_LARGEST, false, false},
    {"ReduceMin", CPU_SMALLEST, false, false},
    {"ReduceL2", CPU_SUM_OF_SQUARES, false, true},
    {"ReduceSumSquare", CPU_SUM_OF_SQUARES, false, false},
};

/* The input is [outer, length, inner]. */
typedef struct plan {
    const reduction *reduction;
    int64_t outer, length, inner;
    int64_t units, tasks;
} plan;

static void finish(const ge_call *call, int64_t count, float *y) {
    const plan *p = call->prepared;
    if (p->reduction->averages || p->reduction->takes_root) {
        CPU_PICK_TABLE(cpu_arithmetic, cpu_call_isa(call))
            ->apply[p->reduction->averages ? CPU_DIVIDE : CPU_ROOT](
                count, cpu_array(y), cpu_number(&(float){(float)p->length}), y);
    }
}

static void reduce_rows(const ge_call *call, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const plan *p = call->prepared;
    float *y = (float *)call->out[0]->data + first;
    CPU_PICK_TABLE(cpu_lines, cpu_call_isa(call))
        ->fold_rows(p->reduction->fold, end - first, p->length,
                    (const float *)call->in[0]->data + first * p->length, y);
    finish(call, end - first, y);
}

static void reduce_columns(const ge_call *call, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const plan *p = call->prepared;
    int64_t blocks = cpu_divide_up(p->inner, BLOCK_COLUMNS);
    for (int64_t unit = first; unit < end; unit++) {
        int64_t column = unit % blocks * BLOCK_COLUMNS, start = unit / blocks * p->inner;
        int64_t columns = cpu_min(BLOCK_COLUMNS, p->inner - column);
        const float *x = (const float *)call->in[0]->data + start * p->length + column;
        float *y = (float *)call->out[0]->data + start + column;
        CPU_PICK_TABLE(cpu_lines, cpu_call_isa(call))
            ->fold_columns(p->reduction->fold, p->length, columns, x, p->inner, y);
        finish(call, columns, y);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    cpu_parallel_ranges(call, p->units, p->tasks, p->inner > 1 ? reduce_columns : reduce_rows);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0], *stated = call->in_count > 1 ? call->in[1] : NULL;
    uint32_t axes = cpu_reduced_axes(call->node, x->rank, stated ? stated->data : NULL);
    if (axes == 0 || ge_tensor_count(x) == 0) {
        return GE_UNSUPPORTED;
    }
    plan p = {.reduction = reductions, .outer = 1, .length = 1, .inner = 1};
    while (!node_is(call->node, p.reduction->op)) {
        p.reduction++;
    }
    for (int32_t axis = 0; axis < x->rank; axis++) {
        bool is_reduced = axes >> axis & 1;
        if (is_reduced && p.inner > 1 && x->shape[axis] > 1) {
            return GE_UNSUPPORTED;
        }
        *(is_reduced ? &p.length : p.length > 1 ? &p.inner : &p.outer) *= x->shape[axis];
    }
    p.units = p.outer * cpu_divide_up(p.inner, BLOCK_COLUMNS);
    setup->flops = (double)ge_tensor_count(x);
    setup->cost_ns = 20 + 0.1 * setup->flops + 5.0 * (double)p.units;
    p.tasks = cpu_tasks_for(call, setup->cost_ns);
    return cpu_keep_plan(call, &p, sizeof p);
}

ge_status cpu_register_reductions(ge_registry *registry, const cpu_isa *isa) {
    ge_phases phases = {.run = run, .prepare = prepare, .create = cpu_accept_floats};
    for (size_t i = 0; i < COUNT_OF(reductions); i++) {
        const char *ops[] = {reductions[i].op, NULL};
        TRY(cpu_offer_kernels(registry, "cpu.reduce", ops, phases, isa));
    }
    return GE_OK;
}
