/* A kernel for LpNormalization, on a row or on a block of columns at a time. */
#include "normalize.h"
#include "reduce/reduce.h"

#include <float.h>
#include <gengine/kit/axis.h>

enum { BLOCK = CPU_WIDE_COLUMNS };

typedef struct plan {
    ge_axis_view along;
    bool is_euclidean;
    int64_t units, tasks;
} plan;

/* For a norm that float32 is too narrow for, or that is 0. */
static void normalize_in_float64(const plan *p, const float *x, float *y) {
    double sum = 0;
    for (int64_t i = 0, at = 0; i < p->along.length; i++, at += p->along.inner) {
        sum += p->is_euclidean ? (double)x[at] * x[at] : fabsf(x[at]);
    }
    double norm = sum == 0 ? 1 : p->is_euclidean ? sqrt(sum) : sum;
    for (int64_t i = 0, at = 0; i < p->along.length; i++, at += p->along.inner) {
        y[at] = (float)(x[at] / norm);
    }
}

static void normalize_block(const cpu_kernels *kernels, const plan *p, int64_t columns,
                            const float *x, float *y) {
    const cpu_elementwise_kernels *elementwise = kernels->elementwise;
    const int64_t inner = p->along.inner, length = p->along.length;
    const int64_t lines = inner > 1 ? length : 1, width = inner > 1 ? columns : length;
    for (int64_t i = 0; !p->is_euclidean && i < lines; i++) {
        elementwise->apply[CPU_ABSOLUTE](width, cpu_array(x + i * inner), cpu_array(x),
                                         y + i * inner);
    }
    float sums[BLOCK], norms[BLOCK];
    cpu_reduction kind = p->is_euclidean ? CPU_REDUCE_SQUARES : CPU_REDUCE_SUM;
    if (inner > 1) {
        kernels->reduce->reduce_columns(kind, length, columns, p->is_euclidean ? x : y, inner,
                                        sums);
    } else {
        kernels->reduce->reduce_rows(kind, 1, length, p->is_euclidean ? x : y, sums);
    }
    for (int64_t j = 0; j < columns; j++) {
        norms[j] = p->is_euclidean ? sqrtf(sums[j]) : sums[j];
    }
    for (int64_t i = 0; i < lines; i++) {
        elementwise->apply[CPU_DIVIDE](width, cpu_array(x + i * inner),
                                       (cpu_operand){norms, inner == 1}, y + i * inner);
    }
    for (int64_t j = 0; j < columns; j++) {
        if (!(sums[j] >= CPU_MIN_SQUARES && sums[j] <= FLT_MAX)) {
            normalize_in_float64(p, x + j, y + j);
        }
    }
}

static void normalize_units(const ge_call *call, const void *context, int64_t first, int64_t end,
                            void *scratch) {
    (void)scratch;
    const plan *p = context;
    int64_t inner = p->along.inner, blocks = ge_ceil_div(inner, BLOCK);
    for (int64_t unit = first; unit < end; unit++) {
        int64_t column = unit % blocks * BLOCK,
                at = unit / blocks * p->along.length * inner + column;
        normalize_block(cpu_kernels_of(call), p, ge_min(BLOCK, inner - column),
                        (const float *)call->in[0]->data + at, (float *)call->out[0]->data + at);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    cpu_parallel_ranges(call, p->units, 1, p->tasks, normalize_units, p);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    plan p = {.along = ge_view_around_axis(x, ge_node_axis(call, x->rank)),
              .is_euclidean = ge_node_int(call->node, "p") == 2};
    if (p.along.length * ge_min(p.along.inner, BLOCK) > CPU_CHUNK_ELEMENTS) {
        return GE_UNSUPPORTED;
    }
    p.units = p.along.outer * ge_ceil_div(p.along.inner, BLOCK);
    setup->cost_ns = 0.4 * (double)ge_tensor_count(x) + 30.0 * (double)p.units;
    p.tasks = cpu_short_task_count(call, setup->cost_ns);
    return ge_call_keep(call, &p, sizeof p);
}

const ge_phases cpu_unit_norm_kernel = {
    .create = cpu_accept_floats, .prepare = prepare, .run = run};
