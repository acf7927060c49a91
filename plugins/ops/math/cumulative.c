/* CumSum, CumProd and LogCumSumExp: scans along an axis. They accumulate in 64 bits. */
#include "primitives/op.h"

#define BLOCK 1024
#define LANES 16
#define ELEMENT_NS 4

enum { SUM, PRODUCT, LOG_SUM };

typedef union number {
    double real;
    uint64_t integer;
} number;

typedef void (*line_sum)(const ge_call *call, ge_axis_view along, int64_t start, int64_t count);

typedef struct scan_job {
    ge_axis_view along;
    bool is_exclusive, is_reversed;
} scan_job;

static number combine(int kind, bool is_real, number a, number b) {
    if (!is_real) {
        return (number){.integer = kind == SUM ? a.integer + b.integer : a.integer * b.integer};
    }
    return (number){kind == SUM       ? a.real + b.real
                    : kind == PRODUCT ? a.real * b.real
                                      : ops_log_add(a.real, b.real)};
}

static void scan_lines(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)scratch;
    const scan_job *job = context;
    const ge_tensor *x = call->in[0];
    const ge_axis_view along = job->along;
    int kind = ops_variant(call);
    bool is_real = ge_type_is_float(x->type);
    ge_type wide = is_real ? GE_FLOAT64 : GE_INT64;
    int64_t step = job->is_reversed ? -along.inner : along.inner;
    int64_t work = 0;
    for (int64_t line = first; line < end; line++) {
        int64_t row = line / along.inner * along.length + (job->is_reversed ? along.length - 1 : 0);
        int64_t start = row * along.inner + line % along.inner;
        number total = is_real ? (number){kind == LOG_SUM ? -INFINITY : (double)(kind == PRODUCT)}
                               : (number){.integer = kind == PRODUCT};
        for (int64_t done = 0; done < along.length && !ge_poll(call, &work, BLOCK);
             done += BLOCK, start += BLOCK * step) {
            number block[BLOCK];
            int64_t count = ge_min(BLOCK, along.length - done);
            ops_convert(wide, block, 1, x->type, ops_at(x, start), step, count);
            for (int64_t i = 0; i < count; i++) {
                number before = total;
                total = combine(kind, is_real, total, block[i]);
                block[i] = job->is_exclusive ? before : total;
            }
            ops_convert(x->type, ops_at(call->out[0], start), step, wide, block, 1, count);
        }
    }
}

/* NOLINTBEGIN(bugprone-macro-parentheses) */
/* The usual case, a plain sum, of one line or of up to BLOCK that lie side by side. */
#define SUM_LINES(NAME, T, TOTAL)                                                                  \
    static void NAME(const ge_call *call, ge_axis_view along, int64_t start, int64_t count) {      \
        const T *x = ops_at(call->in[0], start);                                                   \
        T *y = ops_at(call->out[0], start);                                                        \
        TOTAL total = 0, totals[BLOCK];                                                            \
        memset(totals, 0, count * sizeof total);                                                   \
        GE_FOR_ELEMENTS(call, i, along.inner == 1 ? along.length : 0) {                            \
            y[i] = (T)(total += x[i]);                                                             \
        }                                                                                          \
        GE_FOR_ROWS(call, row, along.inner > 1 ? along.length : 0, count) {                        \
            int64_t i = 0, at = row * along.inner;                                                 \
            for (; i + LANES <= count; i += LANES) {                                               \
                INDEPENDENT_ITERATIONS _Pragma("GCC unroll 4") for (int k = 0; k < LANES; k++) {   \
                    (y + at + i)[k] = (T)((totals + i)[k] += (x + at + i)[k]);                     \
                }                                                                                  \
            }                                                                                      \
            for (; i < count; i++) {                                                               \
                y[at + i] = (T)(totals[i] += x[at + i]);                                           \
            }                                                                                      \
        }                                                                                          \
    }
/* NOLINTEND(bugprone-macro-parentheses) */
SUM_LINES(sum_float32, float, double)
SUM_LINES(sum_float64, double, double)
SUM_LINES(sum_int32, uint32_t, uint32_t)
SUM_LINES(sum_int64, uint64_t, uint64_t)

static line_sum find_sum(ge_type type) {
    return type == GE_FLOAT32   ? sum_float32
           : type == GE_FLOAT64 ? sum_float64
           : type == GE_INT32   ? sum_int32
           : type == GE_INT64   ? sum_int64
                                : NULL;
}

static void sum_blocks(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)scratch;
    const ge_axis_view along = ((const scan_job *)context)->along;
    int64_t blocks = ge_ceil_div(along.inner, BLOCK);
    for (int64_t i = first; i < end; i++) {
        int64_t column = i % blocks * BLOCK;
        find_sum(call->in[0]->type)(call, along, i / blocks * along.length * along.inner + column,
                                    ge_min(BLOCK, along.inner - column));
    }
}

static ge_status find_axis(const ge_call *call, int32_t *axis) {
    int64_t stated =
        call->in_count > 1 ? ops_load_int(call->in[1], 0) : ge_node_int(call->node, "axis");
    return ge_check_axis(call, stated, call->in[0]->rank, axis);
}

static ge_status infer_scan(ge_call *call) {
    int32_t axis;
    ge_copy_shape(call->out[0], call->in[0]);
    return call->in_count > 1 ? ge_check_scalar(call, call->in[1], "axis") : find_axis(call, &axis);
}

static ge_status prepare_scan(ge_call *call, ge_setup *setup) {
    setup->cost_ns = 50 + (double)ge_tensor_count(call->in[0]) * ELEMENT_NS;
    return GE_OK;
}

static ge_status run_scan(ge_call *call) {
    int32_t axis;
    GE_TRY(find_axis(call, &axis));
    scan_job job = {ge_view_around_axis(call->in[0], axis), ge_node_int(call->node, "exclusive"),
                    ge_node_int(call->node, "reverse")};
    if (ops_variant(call) == SUM && !job.is_exclusive && !job.is_reversed &&
        find_sum(call->in[0]->type)) {
        ge_parallel_items(call, job.along.outer * ge_ceil_div(job.along.inner, BLOCK),
                          (double)(job.along.length * ge_min(job.along.inner, BLOCK)), false,
                          sum_blocks, &job);
        return GE_OK;
    }
    ge_parallel_items(call, job.along.outer * job.along.inner,
                      (double)job.along.length * ELEMENT_NS, false, scan_lines, &job);
    return GE_OK;
}

#define SCAN(KIND)                                                                                 \
    .infer = infer_scan, .kernel = {.run = run_scan, .prepare = prepare_scan}, .data = VARIANT(KIND)

static const ge_op ops[] = {
    OP("CumSum", 11, "x:T axis:int32|int64", "y:T", "T:number|bfloat16",
       "exclusive:int=0 reverse:int=0", "The running sum along an axis.", SCAN(SUM)),
    OP("CumProd", 26, "x:T axis:int32|int64", "y:T", "T:number|bfloat16",
       "exclusive:int=0 reverse:int=0", "The running product along an axis.", SCAN(PRODUCT)),
    OP("LogCumSumExp", 29, "X:T", "Y:T", "T:float|bfloat16", "axis:int=0",
       "The logarithm of the running sum of exponentials along an axis.", SCAN(LOG_SUM)),
};

const ops_family ops_cumulative_family = {OPS(ops)};
