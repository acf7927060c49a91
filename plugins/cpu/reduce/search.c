/* Kernels for ArgMax, ArgMin and Hardmax in float32. */
#include "reduce.h"

#include <gengine/kit/axis.h>

enum { BLOCK = 256, ONE_AXIS_OPSET = 13 };

/* A unit is up to `step` neighbouring results. */
typedef struct plan {
    ge_axis_view along;
    int64_t step, units, tasks;
    bool takes_least, marks;
} plan;

static void search_units(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    const plan *p = context;
    const cpu_search_kernels *search = cpu_kernels_of(call)->search;
    const int64_t length = p->along.length, inner = p->along.inner;
    int64_t blocks = ge_ceil_div(inner, p->step), places[BLOCK];
    for (int64_t unit = first; unit < end; unit++) {
        int64_t column = unit % blocks * p->step, row = inner > 1 ? unit / blocks : unit * p->step;
        int64_t count = ge_min(p->step, inner > 1 ? inner - column : p->along.outer - row);
        int64_t start = row * length * inner + column;
        const float *x = (const float *)call->in[0]->data + start;
        int64_t *found = p->marks ? places : (int64_t *)call->out[0]->data + row * inner + column;
        if (inner > 1) {
            search->columns(p->takes_least, length, count, x, inner, found);
        } else {
            search->rows(p->takes_least, count, length, x, found);
        }
        float *y = p->marks ? (float *)call->out[0]->data + start : NULL;
        for (int64_t i = 0; y && i < (inner > 1 ? length : 1); i++) {
            memset(y + i * inner, 0, (size_t)(inner > 1 ? count : count * length) * sizeof *y);
        }
        for (int64_t i = 0; y && i < count; i++) {
            y[found[i] * inner + i * (inner > 1 ? 1 : length)] = 1;
        }
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    cpu_parallel_ranges(call, p->units, 1, p->tasks, search_units, p);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    plan p = {.along = ge_view_around_axis(x, ge_node_axis(call, x->rank)),
              .takes_least = ge_node_is(call->node, "ArgMin"),
              .marks = ge_node_is(call->node, "Hardmax")};
    if (ge_node_int(call->node, "select_last_index") || p.along.length == 0 ||
        p.along.length * ge_min(p.along.inner, BLOCK) > CPU_CHUNK_ELEMENTS ||
        (p.marks && p.along.inner > 1 && ge_node_version(call->node) < ONE_AXIS_OPSET)) {
        return GE_UNSUPPORTED;
    }
    p.step = p.along.inner > 1 ? BLOCK : ge_clamp(4096 / p.along.length, 1, BLOCK);
    p.units = p.along.inner > 1 ? p.along.outer * ge_ceil_div(p.along.inner, p.step)
                                : ge_ceil_div(p.along.outer, p.step);
    setup->cost_ns = 20 + 0.25 * (double)ge_tensor_count(x);
    p.tasks = cpu_short_task_count(call, setup->cost_ns);
    return ge_call_keep(call, &p, sizeof p);
}

const ge_phases cpu_search_kernel = {.create = cpu_accept_floats, .prepare = prepare, .run = run};
