/* CumSum, CumProd and LogCumSumExp: scans along an axis. They accumulate in 64 bits. */
#include "primitives/op.h"

#define BLOCK 256
#define ELEMENT_NS 4

enum { SUM, PRODUCT, LOG_SUM };

typedef union number {
    double real;
    uint64_t integer;
} number;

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
