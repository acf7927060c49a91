/* Running totals along an axis. They accumulate in 64 bits. */
#include "primitives/op.h"

#define BLOCK 256
#define ELEMENT_NS 4

enum { SUM, PRODUCT, LOG_SUM };

typedef union number {
    double real;
    uint64_t integer;
} number;

typedef struct running {
    ge_axis_view around;
    bool is_exclusive, is_reversed;
} running;

static number join(int kind, bool is_real, number a, number b) {
    if (!is_real) {
        return (number){.integer = kind == SUM ? a.integer + b.integer : a.integer * b.integer};
    }
    return (number){kind == SUM       ? a.real + b.real
                    : kind == PRODUCT ? a.real * b.real
                                      : ops_log_add(a.real, b.real)};
}

static void accumulate_lines(const ge_call *call, const void *context, int64_t first, int64_t last,
                             void *scratch) {
    (void)scratch;
    const running *job = context;
    const ge_tensor *x = call->in[0];
    const ge_axis_view around = job->around;
    int kind = ops_variant(call);
    bool is_real = ge_type_is_float(x->type);
    ge_type wide = is_real ? GE_FLOAT64 : GE_INT64;
    int64_t step = job->is_reversed ? -around.inner : around.inner;
    int64_t work = 0;
    for (int64_t line = first; line < last; line++) {
        int64_t row =
            line / around.inner * around.length + (job->is_reversed ? around.length - 1 : 0);
        int64_t start = row * around.inner + line % around.inner;
        number total = is_real ? (number){kind == LOG_SUM ? -INFINITY : (double)(kind == PRODUCT)}
                               : (number){.integer = kind == PRODUCT};
        for (int64_t done = 0; done < around.length && !ge_poll(call, &work, BLOCK);
             done += BLOCK, start += BLOCK * step) {
            number block[BLOCK];
            int64_t count = ge_min(BLOCK, around.length - done);
            ops_convert(wide, block, 1, x->type, ops_at(x, start), step, count);
            for (int64_t i = 0; i < count; i++) {
                number before = total;
                total = join(kind, is_real, total, block[i]);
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

static ge_status infer_running(ge_call *call) {
    int32_t axis;
    ge_copy_shape(call->out[0], call->in[0]);
    return call->in_count > 1 ? ge_check_scalar(call, call->in[1], "axis") : find_axis(call, &axis);
}

static ge_status prepare_running(ge_call *call, ge_setup *setup) {
    setup->cost_ns = 50 + (double)ge_tensor_count(call->in[0]) * ELEMENT_NS;
    return GE_OK;
}

static ge_status run_running(ge_call *call) {
    int32_t axis;
    GE_TRY(find_axis(call, &axis));
    running job = {ge_view_around_axis(call->in[0], axis), ge_node_int(call->node, "exclusive"),
                   ge_node_int(call->node, "reverse")};
    ge_parallel_items(call, job.around.outer * job.around.inner,
                      (double)job.around.length * ELEMENT_NS, false, accumulate_lines, &job);
    return GE_OK;
}

#define RUNNING(KIND)                                                                              \
    .infer = infer_running, .kernel = {.run = run_running, .prepare = prepare_running},            \
    .data = VARIANT(KIND)

static const ge_op ops[] = {
    OP("CumSum", 11, "x:T axis:int32|int64", "y:T", "T:number", "exclusive:int=0 reverse:int=0",
       "The running sum along an axis.", RUNNING(SUM)),
    OP("CumProd", 26, "x:T axis:int32|int64", "y:T", "T:number", "exclusive:int=0 reverse:int=0",
       "The running product along an axis.", RUNNING(PRODUCT)),
    OP("LogCumSumExp", 29, "X:T", "Y:T", "T:float", "axis:int=0",
       "The logarithm of the running sum of exponentials along an axis.", RUNNING(LOG_SUM)),
};

const ops_family ops_cumulative_family = {OPS(ops)};
