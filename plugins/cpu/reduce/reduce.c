/* Kernels for reductions over adjacent axes. */
#include "reduce.h"

#include <math.h>

enum { BLOCK_COLUMNS = CPU_WIDE_COLUMNS };

typedef struct reduction {
    const char *op;
    cpu_reduction kind;
    bool averages, takes_root;
} reduction;

static const reduction reductions[] = {
    {"ReduceSum", CPU_REDUCE_SUM, false, false},
    {"ReduceMean", CPU_REDUCE_SUM, true, false},
    {"ReduceMax", CPU_REDUCE_MAX, false, false},
    {"ReduceMin", CPU_REDUCE_MIN, false, false},
    {"ReduceL2", CPU_REDUCE_SQUARES, false, true},
    {"ReduceSumSquare", CPU_REDUCE_SQUARES, false, false},
};

/* The input is [outer, length, inner]. */
typedef struct plan {
    const reduction *reduction;
    int64_t outer, length, inner;
    int64_t units, tasks;
} plan;

/* Some neighbouring results: of a block of columns, or of one row. */
typedef struct unit {
    const float *x;
    float *y;
    int64_t columns;
} unit;

static unit unit_at(const ge_call *call, int64_t index) {
    const plan *p = call->prepared;
    int64_t blocks = ge_ceil_div(p->inner, BLOCK_COLUMNS);
    int64_t column = index % blocks * BLOCK_COLUMNS, start = index / blocks * p->inner;
    return (unit){(const float *)call->in[0]->data + start * p->length + column,
                  (float *)call->out[0]->data + start + column,
                  ge_min(BLOCK_COLUMNS, p->inner - column)};
}

/* False if float32 may have been too narrow on the way to one of these results. */
static bool are_in_range(const ge_call *call, int64_t count, const float *y) {
    const reduction *how = ((const plan *)call->prepared)->reduction;
    const cpu_reduce_kernels *reduce = cpu_kernels_of(call)->reduce;
    float least = INFINITY;
    bool adds = how->kind == CPU_REDUCE_SUM || how->takes_root;
    if (how->takes_root) {
        reduce->reduce_rows(CPU_REDUCE_MIN, 1, count, y, &least);
    }
    return (!adds || reduce->are_finite(1, count, y, 0)) && least * least >= CPU_MIN_SQUARES;
}

/* False if some of the units need doing again. */
static bool reduce_in_float32(const ge_call *call, int64_t first, int64_t end) {
    const plan *p = call->prepared;
    const cpu_reduce_kernels *reduce = cpu_kernels_of(call)->reduce;
    unit start = unit_at(call, first);
    int64_t count = unit_at(call, end).y - start.y;
    if (p->inner == 1) {
        reduce->reduce_rows(p->reduction->kind, count, p->length, start.x, start.y);
    }
    for (int64_t i = first; p->inner > 1 && i < end; i++) {
        unit at = unit_at(call, i);
        reduce->reduce_columns(p->reduction->kind, p->length, at.columns, at.x, p->inner, at.y);
    }
    if (p->reduction->averages || p->reduction->takes_root) {
        cpu_kernels_of(call)->elementwise->apply[p->reduction->averages ? CPU_DIVIDE : CPU_SQRT](
            count, cpu_array(start.y), cpu_scalar(&(float){(float)p->length}), start.y);
    }
    return are_in_range(call, count, start.y);
}

static void reduce_in_float64(const ge_call *call, unit at) {
    const plan *p = call->prepared;
    double totals[BLOCK_COLUMNS];
    cpu_reduce_wide(call, p->reduction->kind, p->length, at.columns, at.x, p->inner, totals);
    for (int64_t j = 0; j < at.columns; j++) {
        double mean = p->reduction->averages ? totals[j] / (double)p->length : totals[j];
        at.y[j] = (float)(p->reduction->takes_root ? sqrt(mean) : mean);
    }
}

static void reduce_units(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    const plan *p = context;
    bool is_long = p->length * ge_min(p->inner, BLOCK_COLUMNS) > CPU_CHUNK_ELEMENTS;
    if (!is_long && reduce_in_float32(call, first, end)) {
        return;
    }
    for (int64_t i = first; i < end; i++) {
        unit at = unit_at(call, i);
        if (is_long || !are_in_range(call, at.columns, at.y)) {
            reduce_in_float64(call, at);
        }
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    ge_parallel_ranges(call, p->units, 1, p->tasks, reduce_units, p);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0], *stated = call->in_count > 1 ? call->in[1] : NULL;
    uint32_t axes = cpu_reduced_axes(call->node, x->rank, cpu_optional_data(stated));
    if (axes == 0 || ge_tensor_count(x) == 0) {
        return GE_UNSUPPORTED;
    }
    plan p = {.reduction = reductions, .outer = 1, .length = 1, .inner = 1};
    while (!ge_node_is(call->node, p.reduction->op)) {
        p.reduction++;
    }
    for (int32_t axis = 0; axis < x->rank; axis++) {
        bool is_reduced = axes >> axis & 1;
        if (is_reduced && p.inner > 1 && x->shape[axis] > 1) {
            return GE_UNSUPPORTED;
        }
        *(is_reduced ? &p.length : p.length > 1 ? &p.inner : &p.outer) *= x->shape[axis];
    }
    p.units = p.outer * ge_ceil_div(p.inner, BLOCK_COLUMNS);
    setup->flops = (double)ge_tensor_count(x);
    setup->cost_ns = 20 + 0.1 * setup->flops + 5.0 * (double)p.units;
    p.tasks = cpu_short_task_count(call, setup->cost_ns);
    return ge_call_keep(call, &p, sizeof p);
}

const ge_phases cpu_reduce_kernel = {.create = cpu_accept_floats, .prepare = prepare, .run = run};
