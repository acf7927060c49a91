/* Kernels for Softmax and LogSoftmax along any axis. */
#include "normalize.h"
#include "reduce/reduce.h"

#include <gengine/kit/axis.h>

enum {
    ONE_AXIS_OPSET = 13,
    /* Rows up to this length would leave most lanes idle, so they are transposed. */
    MAX_TRANSPOSED = 12,
    BLOCK_COLUMNS = 64,
    MAX_COLUMN = CPU_CHUNK_ELEMENTS / 8,
    MAX_ROWS = 4 * CPU_SOFTMAX_ROWS,
    CHUNK = 4096
};

/* The input is [outer, length, inner]. */
typedef struct plan {
    int64_t outer, length, inner;
    bool logarithm;
    int64_t units, tasks;
    ge_range_task work;
} plan;

/* The sum of the exponentials without the largest, which is 1. If that dwarfs the others, they are
 * added up again without it, for the precision of log1p. */
static float sum_less_one(const cpu_reduce_kernels *reduce, int64_t count, float *powers,
                          float sum) {
    for (int64_t i = 0; i < count && sum < 2; i++) {
        if (powers[i] == 1) {
            powers[i] = 0;
            reduce->reduce_rows(CPU_REDUCE_SUM, 1, count, powers, &sum);
            return sum;
        }
    }
    return sum - 1;
}

/* Normalises a part of a row. For a logarithm, `sum` lacks the largest element's 1. */
static void normalize_row(const ge_call *call, int64_t count, const float *x, float largest,
                          float sum, float *y) {
    const cpu_elementwise_kernels *elementwise = cpu_kernels_of(call)->elementwise;
    if (((const plan *)call->prepared)->logarithm) {
        float logarithm = sum < 1 ? log1pf(sum) : logf(sum + 1); /* which is quicker */
        elementwise->standardize(count, x, (float[]){largest, logarithm}, 1,
                                 cpu_scalar(&(float){1}), cpu_scalar(&(float){0}), y);
    } else {
        elementwise->apply[CPU_MULTIPLY](count, cpu_array(y), cpu_scalar(&(float){1 / sum}), y);
    }
}

/* As many as stay in the first-level cache. */
static int64_t rows_together(int64_t length) {
    return length <= 128 ? MAX_ROWS : length <= 1024 ? CPU_SOFTMAX_ROWS : 1;
}

static void softmax_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    const plan *p = context;
    const cpu_kernels *kernels = cpu_kernels_of(call);
    int64_t length = p->length, step = rows_together(length);
    for (int64_t row = first * step; row < ge_min(end * step, p->outer); row += step) {
        const float *x = (const float *)call->in[0]->data + row * length;
        float *y = (float *)call->out[0]->data + row * length, *powers = p->logarithm ? scratch : y;
        float largest[MAX_ROWS], sums[MAX_ROWS];
        int64_t rows = ge_min(step, p->outer - row);
        kernels->softmax->exponentiate_rows(rows, length, x, length, 1, largest, sums, powers);
        for (int64_t i = 0; p->logarithm && i < rows; i++) {
            sums[i] = sum_less_one(kernels->reduce, length, powers + i * length, sums[i]);
        }
        for (int64_t i = 0; i < rows; i++) {
            normalize_row(call, length, x + i * length, largest[i], sums[i], y + i * length);
        }
    }
}

static const float *gather(const plan *p, int64_t count, const float *x, float *scratch) {
    for (int64_t i = 0; i < count; i++) {
        scratch[i] = x[i * p->inner];
    }
    return scratch;
}

/* The sum for normalize_row. */
static float sum_long_slice(const ge_call *call, const float *x, float largest, float *scratch) {
    const plan *p = call->prepared;
    const cpu_reduce_kernels *reduce = cpu_kernels_of(call)->reduce;
    bool owes_one = p->logarithm;
    double sum = 0;
    for (int64_t i = 0; i < p->length && !ge_call_cancelled(call); i += CHUNK) {
        int64_t count = ge_min(p->length - i, CHUNK);
        float part = cpu_kernels_of(call)->softmax->exponentiate(
            count, gather(p, count, x + i * p->inner, scratch), 1, &largest, scratch);
        sum += owes_one && part >= 1 ? sum_less_one(reduce, count, scratch, part) : part;
        owes_one = owes_one && part < 1;
    }
    return (float)sum;
}

/* For a long axis: each slice along it goes in chunks, with a poll for cancellation before each. */
static void softmax_long_slices(const ge_call *call, const void *context, int64_t first,
                                int64_t end, void *scratch) {
    const plan *p = context;
    float *chunk = scratch;
    for (int64_t slice = first; slice < end; slice++) {
        int64_t start = slice / p->inner * p->length * p->inner + slice % p->inner;
        const float *x = (const float *)call->in[0]->data + start;
        float *y = (float *)call->out[0]->data + start;
        double top;
        cpu_reduce_wide(call, CPU_REDUCE_MAX, p->length, 1, x, p->inner, &top);
        float largest = (float)top, sum = sum_long_slice(call, x, largest, chunk);
        for (int64_t i = 0; i < p->length && !ge_call_cancelled(call); i += CHUNK) {
            int64_t count = ge_min(p->length - i, CHUNK);
            gather(p, count, x + i * p->inner, chunk);
            if (!p->logarithm) {
                cpu_kernels_of(call)->softmax->exponentiate(count, chunk, 1, &largest, chunk);
            }
            normalize_row(call, count, chunk, largest, sum, chunk);
            for (int64_t j = 0; j < count; j++) {
                y[(i + j) * p->inner] = chunk[j];
            }
        }
    }
}

static void softmax_short_rows(const ge_call *call, const void *context, int64_t first, int64_t end,
                               void *scratch) {
    (void)scratch;
    const plan *p = context;
    float transposed[MAX_TRANSPOSED][BLOCK_COLUMNS];
    for (int64_t row = first * BLOCK_COLUMNS; first++ < end; row += BLOCK_COLUMNS) {
        int64_t rows = ge_min(BLOCK_COLUMNS, p->outer - row), length = p->length;
        const float *x = (const float *)call->in[0]->data + row * length;
        float *y = (float *)call->out[0]->data + row * length;
        for (int64_t j = 0; j < length; j++) {
            for (int64_t i = 0; i < rows; i++) {
                transposed[j][i] = x[i * length + j];
            }
        }
        cpu_kernels_of(call)->softmax->softmax_columns(
            length, rows, (float *)transposed, BLOCK_COLUMNS, p->logarithm, (float *)transposed);
        for (int64_t j = 0; j < length; j++) {
            for (int64_t i = 0; i < rows; i++) {
                y[i * length + j] = transposed[j][i];
            }
        }
    }
}

static void softmax_columns(const ge_call *call, const void *context, int64_t first, int64_t end,
                            void *scratch) {
    (void)scratch;
    const plan *p = context;
    int64_t blocks = ge_ceil_div(p->inner, BLOCK_COLUMNS);
    for (int64_t unit = first; unit < end; unit++) {
        int64_t column = unit % blocks * BLOCK_COLUMNS;
        int64_t at = unit / blocks * p->length * p->inner + column;
        cpu_kernels_of(call)->softmax->softmax_columns(
            p->length, ge_min(BLOCK_COLUMNS, p->inner - column),
            (const float *)call->in[0]->data + at, p->inner, p->logarithm,
            (float *)call->out[0]->data + at);
    }
}

static ge_status run(ge_call *call) {
    const plan *p = call->prepared;
    ge_parallel_ranges(call, p->units, 1, p->tasks, p->work, p);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    int32_t axis = ge_node_axis(call, x->rank);
    int32_t end = ge_node_version(call->node) < ONE_AXIS_OPSET ? x->rank : axis + 1;
    plan p = {ge_count_axes(x, 0, axis), ge_count_axes(x, axis, end),
              ge_count_axes(x, end, x->rank), .logarithm = ge_node_is(call->node, "LogSoftmax")};
    if (p.length > (p.inner > 1 ? MAX_COLUMN : CPU_CHUNK_ELEMENTS)) {
        p.units = p.outer * p.inner;
        p.work = softmax_long_slices;
        setup->task_scratch_bytes = cpu_float_bytes(CHUNK);
    } else if (p.inner > 1) {
        p.units = p.outer * ge_ceil_div(p.inner, BLOCK_COLUMNS);
        p.work = softmax_columns;
    } else if (p.length <= MAX_TRANSPOSED && p.outer > 2) {
        p.units = ge_ceil_div(p.outer, BLOCK_COLUMNS);
        p.work = softmax_short_rows;
    } else {
        p.units = ge_ceil_div(p.outer, rows_together(p.length));
        p.work = softmax_rows;
        setup->task_scratch_bytes =
            p.logarithm ? cpu_float_bytes((double)(rows_together(p.length) * p.length)) : 0;
    }
    setup->flops = 5.0 * (double)ge_tensor_count(x);
    setup->cost_ns = 0.6 * (double)ge_tensor_count(x) + 30.0 * (double)p.units;
    p.tasks = cpu_short_task_count(call, setup->cost_ns);
    ge_call_alias(call, GE_ALIAS_IN_PLACE, 0, 0, 0);
    return ge_call_keep(call, &p, sizeof p);
}

const ge_phases cpu_softmax_kernel = {.create = cpu_accept_floats, .prepare = prepare, .run = run};
