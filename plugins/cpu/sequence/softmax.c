/* Kernels for Softmax and LogSoftmax along any axis. */
#include "arithmetic.h"
#include "lines.h"
#include "parts.h"

#include <math.h>

enum {
    ONE_AXIS_OPSET = 13,
    /* Rows up to this length would leave most lanes idle, so they are turned into columns. */
    LONGEST_TURNED = 12,
    BLOCK_COLUMNS = 64
};

/* The input is [outer, length, inner]. */
typedef struct plan {
    int64_t outer, length, inner;
    bool logarithm;
    int64_t units, tasks;
    cpu_range_work work;
} plan;

/* The largest power is 1. If it dwarfs the others, they are added up again without it. */
static float log_of_sum(const cpu_lines_kernels *lines, int64_t count, float *powers, float sum) {
    for (int64_t i = 0; i < count && sum < 2; i++) {
        if (powers[i] == 1) {
            powers[i] = 0;
            lines->fold_rows(CPU_SUM, 1, count, powers, &sum);
            return log1pf(sum);
        }
    }
    return logf(sum);
}

static void map_rows(const ge_call *call, int64_t first, int64_t end, void *scratch) {
    const plan *p = call->prepared;
    const cpu_lines_kernels *lines = CPU_PICK_TABLE(cpu_lines, cpu_call_isa(call));
    const cpu_arithmetic_kernels *arithmetic = CPU_PICK_TABLE(cpu_arithmetic, cpu_call_isa(call));
    for (int64_t row = first; row < end; row++) {
        const float *x = (const float *)call->in[0]->data + row * p->length;
        float *y = (float *)call->out[0]->data + row * p->length, largest = 0;
        float sum = lines->exponentiate(p->length, x, 1, &largest, p->logarithm ? scratch : y);
        if (p->logarithm) {
            arithmetic->standardize(p->length, x,
                                    (float[]){largest, log_of_sum(lines, p->length, scratch, sum)},
                                    1, cpu_number(&(float){1}), cpu_number(&(float){0}), y);
        } else {
            arithmetic->apply[CPU_MULTIPLY](p->length, cpu_array(y), cpu_number(&(float){1 / sum}),
                                            y);
        }
    }
}

static void map_short_rows(const ge_call *call, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const plan *p = call->prepared;
    float turned[LONGEST_TURNED][BLOCK_COLUMNS];
    for (int64_t row = first * BLOCK_COLUMNS; first++ < end; row += BLOCK_COLUMNS) {
        int64_t rows = cpu_min(BLOCK_COLUMNS, p->outer - row), length = p->length;
        const float *x = (const float *)call->in[0]->data + row * length;
        float *y = (float *)call->out[0]->data + row * length;
        for (int64_t j = 0; j < length; j++) {
            for (int64_t i = 0; i < rows; i++) {
                turned[j][i] = x[i * length + j];
            }
        }
        CPU_PICK_TABLE(cpu_lines, cpu_call_isa(call))
            ->softmax_columns(length, rows, (float *)turned, BLOCK_COLUMNS, p->logarithm,
                              (float *)turned);
        for (int64_t j = 0; j < length; j++) {
            for (int64_t i = 0; i < rows; i++) {
                y[i * length + j] = turned[j][i];
            }
        }
    }
}

static void map_columns(const ge_call *call, int64_t first, int64_t end, void *scratch) {
    (void)scratch;
    const plan *p = call->prepared;
    int64_t blocks = cpu_divide_up(p->inner, BLOCK_COLUMNS);
    for (int64_t unit = first; unit < end; unit++) {
        int64_t column = unit % blocks * BLOCK_COLUMNS;
        int64_t at = unit / blocks * p->length * p->inner + column;
        CPU_PICK_TABLE(cpu_lines, cpu_call_isa(call))
            ->softmax_columns(p->length, cpu_min(BLOCK_COLUMNS, p->inner - column),
                              (const float *)call->in[0]->data + at, p->inner, p->logarithm,
                              (float *)call->out[0]->data + at);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    cpu_parallel_ranges(call, p->units, p->tasks, p->work);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    int32_t axis = (int32_t)ge_node_int(call->node, "axis");
    axis += axis < 0 ? x->rank : 0;
    int32_t end = ge_node_version(call->node) < ONE_AXIS_OPSET ? x->rank : axis + 1;
    plan p = {cpu_count_axes(x, 0, axis), cpu_count_axes(x, axis, end),
              cpu_count_axes(x, end, x->rank), .logarithm = node_is(call->node, "LogSoftmax")};
    if (p.inner > 1) {
        p.units = p.outer * cpu_divide_up(p.inner, BLOCK_COLUMNS);
        p.work = map_columns;
    } else if (p.length <= LONGEST_TURNED && p.outer > 2) {
        p.units = cpu_divide_up(p.outer, BLOCK_COLUMNS);
        p.work = map_short_rows;
    } else {
        p.units = p.outer;
        p.work = map_rows;
        setup->task_scratch_bytes = p.logarithm ? cpu_float_bytes((double)p.length) : 0;
    }
    setup->flops = 5.0 * (double)ge_tensor_count(x);
    setup->cost_ns = 0.6 * (double)ge_tensor_count(x) + 30.0 * (double)p.units;
    p.tasks = cpu_tasks_for(call, setup->cost_ns);
    ge_call_alias(call, GE_ALIAS_IN_PLACE, 0, 0, 0);
    return cpu_keep_plan(call, &p, sizeof p);
}

ge_status cpu_register_softmax(ge_registry *registry, const cpu_isa *isa) {
    static const char *const ops[] = {"Softmax", "LogSoftmax", NULL};
    ge_phases phases = {.run = run, .prepare = prepare, .create = cpu_accept_floats};
    return cpu_offer_kernels(registry, "cpu.softmax", ops, phases, isa);
}
