/* Kernels for reductions over adjacent axes. */
#include "arithmetic.h"
#include "folds.h"
#include "parts.h"

#include <math.h>

enum { BLOCK_COLUMNS = CPU_FOLDED_COLUMNS, BLOCK_FLOATS = 8192 };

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
    int64_t block_rows, units, tasks;
} plan;

static bool is_long(const plan *p) {
    return p->length * cpu_min(p->inner, BLOCK_COLUMNS) > CPU_STRETCH;
}

/* Turns the microkernel's folds into results. False if float32 may have been too narrow for one. */
static bool finish(const ge_call *call, int64_t count, float *y) {
    const plan *p = call->prepared;
    const cpu_lines_kernels *lines = CPU_PICK_TABLE(cpu_lines, cpu_call_isa(call));
    float sum = 0, least = INFINITY;
    if (p->reduction->fold == CPU_SUM || p->reduction->takes_root) {
        lines->fold_rows(CPU_SUM, 1, count, y, &sum);
    }
    if (p->reduction->takes_root) {
        lines->fold_rows(CPU_SMALLEST, 1, count, y, &least);
    }
    if (p->reduction->averages || p->reduction->takes_root) {
        CPU_PICK_TABLE(cpu_arithmetic, cpu_call_isa(call))
            ->apply[p->reduction->averages ? CPU_DIVIDE : CPU_ROOT](
                count, cpu_array(y), cpu_number(&(float){(float)p->length}), y);
    }
    return isfinite(sum) && least >= CPU_LEAST_SQUARES;
}

static void reduce_widely(const ge_call *call, int64_t columns, const float *x, float *y) {
    const plan *p = call->prepared;
    double totals[BLOCK_COLUMNS];
    cpu_fold_widely(call, p->reduction->fold, p->length, columns, x, p->inner, totals);
    for (int64_t j = 0; j < columns; j++) {
        double mean = p->reduction->averages ? totals[j] / (double)p->length : totals[j];
        y[j] = (float)(p->reduction->takes_root ? sqrt(mean) : mean);
    }
}

/* A unit is a block of rows, so which rows are done again does not depend on the threads. */
static void reduce_rows(const ge_call *call, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const plan *p = call->prepared;
    for (int64_t row = first * p->block_rows; first++ < end; row += p->block_rows) {
        int64_t rows = cpu_min(p->block_rows, p->outer - row);
        const float *x = (const float *)call->in[0]->data + row * p->length;
        float *y = (float *)call->out[0]->data + row;
        if (!is_long(p)) {
            CPU_PICK_TABLE(cpu_lines, cpu_call_isa(call))
                ->fold_rows(p->reduction->fold, rows, p->length, x, y);
        }
        bool is_done = !is_long(p) && finish(call, rows, y);
        for (int64_t i = 0; !is_done && i < rows; i++) {
            reduce_widely(call, 1, x + i * p->length, y + i);
        }
    }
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
        if (!is_long(p)) {
            CPU_PICK_TABLE(cpu_lines, cpu_call_isa(call))
                ->fold_columns(p->reduction->fold, p->length, columns, x, p->inner, y);
        }
        if (is_long(p) || !finish(call, columns, y)) {
            reduce_widely(call, columns, x, y);
        }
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
    int64_t lines = p.outer * cpu_divide_up(p.inner, BLOCK_COLUMNS);
    p.block_rows = p.inner > 1 ? 1 : cpu_min(cpu_divide_up(BLOCK_FLOATS, p.length), BLOCK_COLUMNS);
    p.units = cpu_divide_up(lines, p.block_rows);
    setup->flops = (double)ge_tensor_count(x);
    setup->cost_ns = 20 + 0.1 * setup->flops + 5.0 * (double)lines;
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
