/* Kernels for Softmax and LogSoftmax along any axis. */
#include "normalize.h"
#include "reduce/reduce.h"

#include <gengine/kit/axis.h>

enum {
    ONE_AXIS_OPSET = 13,
    /* Rows up to this length would leave most lanes idle, so they are turned into columns. */
    LONGEST_TURNED = 12,
    BLOCK_COLUMNS = 64,
    LONGEST_COLUMN = CPU_STRETCH / 8,
    PIECE = 4096
};

/* The input is [outer, length, inner]. */
typedef struct plan {
    int64_t outer, length, inner;
    bool logarithm;
    int64_t units, tasks;
    ge_range_task work;
} plan;

/* The largest power is 1. If it dwarfs the others, they are added up again without it. */
static float sum_less_one(const cpu_reduce_kernels *lines, int64_t count, float *powers,
                          float sum) {
    for (int64_t i = 0; i < count && sum < 2; i++) {
        if (powers[i] == 1) {
            powers[i] = 0;
            lines->fold_rows(CPU_SUM, 1, count, powers, &sum);
            return sum;
        }
    }
    return sum - 1;
}

/* Finishes a part of a row. For a logarithm, `sum` lacks the largest element's 1. */
static void finish_row(const ge_call *call, int64_t count, const float *x, float largest, float sum,
                       float *y) {
    const cpu_elementwise_kernels *arithmetic = cpu_kernels_of(call)->elementwise;
    if (((const plan *)call->prepared)->logarithm) {
        arithmetic->standardize(count, x, (float[]){largest, log1pf(sum)}, 1,
                                cpu_number(&(float){1}), cpu_number(&(float){0}), y);
    } else {
        arithmetic->apply[CPU_MULTIPLY](count, cpu_array(y), cpu_number(&(float){1 / sum}), y);
    }
}

static void map_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                     void *scratch) {
    const plan *p = context;
    const cpu_reduce_kernels *lines = cpu_kernels_of(call)->reduce;
    for (int64_t row = first; row < end; row++) {
        const float *x = (const float *)call->in[0]->data + row * p->length;
        float *y = (float *)call->out[0]->data + row * p->length, largest = -INFINITY;
        float sum = lines->exponentiate(p->length, x, 1, &largest, p->logarithm ? scratch : y);
        sum = p->logarithm ? sum_less_one(lines, p->length, scratch, sum) : sum;
        finish_row(call, p->length, x, largest, sum, y);
    }
}

static const float *gather(const plan *p, int64_t count, const float *x, float *scratch) {
    for (int64_t i = 0; i < count; i++) {
        scratch[i] = x[i * p->inner];
    }
    return scratch;
}

/* The sum for finish_row. */
static float sum_long_line(const ge_call *call, const float *x, float largest, float *scratch) {
    const plan *p = call->prepared;
    const cpu_reduce_kernels *lines = cpu_kernels_of(call)->reduce;
    bool owes_one = p->logarithm;
    double sum = 0;
    for (int64_t i = 0; i < p->length && !ge_call_cancelled(call); i += PIECE) {
        int64_t count = ge_min(p->length - i, PIECE);
        float part = lines->exponentiate(count, gather(p, count, x + i * p->inner, scratch), 1,
                                         &largest, scratch);
        sum += owes_one && part >= 1 ? sum_less_one(lines, count, scratch, part) : part;
        owes_one = owes_one && part < 1;
    }
    return (float)sum;
}

/* A long row or column goes in pieces, with a look at cancellation before each. */
static void map_long_lines(const ge_call *call, const void *context, int64_t first, int64_t end,
                           void *scratch) {
    const plan *p = context;
    float *piece = scratch;
    for (int64_t line = first; line < end; line++) {
        int64_t start = line / p->inner * p->length * p->inner + line % p->inner;
        const float *x = (const float *)call->in[0]->data + start;
        float *y = (float *)call->out[0]->data + start;
        double top;
        cpu_fold_widely(call, CPU_LARGEST, p->length, 1, x, p->inner, &top);
        float largest = (float)top, sum = sum_long_line(call, x, largest, piece);
        for (int64_t i = 0; i < p->length && !ge_call_cancelled(call); i += PIECE) {
            int64_t count = ge_min(p->length - i, PIECE);
            gather(p, count, x + i * p->inner, piece);
            if (!p->logarithm) {
                cpu_kernels_of(call)->reduce->exponentiate(count, piece, 1, &largest, piece);
            }
            finish_row(call, count, piece, largest, sum, piece);
            for (int64_t j = 0; j < count; j++) {
                y[(i + j) * p->inner] = piece[j];
            }
        }
    }
}

static void map_short_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                           void *scratch) {
    (void)scratch;
    const plan *p = context;
    float turned[LONGEST_TURNED][BLOCK_COLUMNS];
    for (int64_t row = first * BLOCK_COLUMNS; first++ < end; row += BLOCK_COLUMNS) {
        int64_t rows = ge_min(BLOCK_COLUMNS, p->outer - row), length = p->length;
        const float *x = (const float *)call->in[0]->data + row * length;
        float *y = (float *)call->out[0]->data + row * length;
        for (int64_t j = 0; j < length; j++) {
            for (int64_t i = 0; i < rows; i++) {
                turned[j][i] = x[i * length + j];
            }
        }
        cpu_kernels_of(call)->reduce->softmax_columns(length, rows, (float *)turned, BLOCK_COLUMNS,
                                                      p->logarithm, (float *)turned);
        for (int64_t j = 0; j < length; j++) {
            for (int64_t i = 0; i < rows; i++) {
                y[i * length + j] = turned[j][i];
            }
        }
    }
}

static void map_columns(const ge_call *call, const void *context, int64_t first, int64_t end,
                        void *scratch) {
    (void)scratch;
    const plan *p = context;
    int64_t blocks = ge_ceil_div(p->inner, BLOCK_COLUMNS);
    for (int64_t unit = first; unit < end; unit++) {
        int64_t column = unit % blocks * BLOCK_COLUMNS;
        int64_t at = unit / blocks * p->length * p->inner + column;
        cpu_kernels_of(call)->reduce->softmax_columns(
            p->length, ge_min(BLOCK_COLUMNS, p->inner - column),
            (const float *)call->in[0]->data + at, p->inner, p->logarithm,
            (float *)call->out[0]->data + at);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    cpu_parallel_ranges(call, p->units, p->tasks, p->work, p);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    int32_t axis = ge_node_axis(call, x->rank);
    int32_t end = ge_node_version(call->node) < ONE_AXIS_OPSET ? x->rank : axis + 1;
    plan p = {ge_count_axes(x, 0, axis), ge_count_axes(x, axis, end),
              ge_count_axes(x, end, x->rank), .logarithm = ge_node_is(call->node, "LogSoftmax")};
    if (p.length > (p.inner > 1 ? LONGEST_COLUMN : CPU_STRETCH)) {
        p.units = p.outer * p.inner;
        p.work = map_long_lines;
        setup->task_scratch_bytes = cpu_float_bytes(PIECE);
    } else if (p.inner > 1) {
        p.units = p.outer * ge_ceil_div(p.inner, BLOCK_COLUMNS);
        p.work = map_columns;
    } else if (p.length <= LONGEST_TURNED && p.outer > 2) {
        p.units = ge_ceil_div(p.outer, BLOCK_COLUMNS);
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
    return ge_call_keep(call, &p, sizeof p);
}

const ge_phases cpu_softmax_kernel = {.create = cpu_accept_floats, .prepare = prepare, .run = run};
