/* ReduceSum and the other Reduce ops. They accumulate in 64 bits, unless that changes nothing. */
#include "primitives/iterator.h"
#include "primitives/op.h"

#define BLOCK 256

/* With a `step` of 0, reduces `count` elements into one total. With 1, each has its own total. */
typedef void (*reduce_loop)(void *totals, int64_t step, const void *elements, int64_t count);

/* `term` is an expression of the element x, and `combine` one of the total a and the term b. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define REDUCE_LOOP(NAME, TOTAL, T, term, combine)                                                 \
    static inline TOTAL NAME##_term(TOTAL x) {                                                     \
        return term;                                                                               \
    }                                                                                              \
    static inline TOTAL NAME##_combine(TOTAL a, TOTAL b) {                                         \
        return combine;                                                                            \
    }                                                                                              \
    static void NAME(void *totals, int64_t step, const void *elements, int64_t count) {            \
        TOTAL *restrict y = totals;                                                                \
        const T *restrict x = elements;                                                            \
        enum { LANES = sizeof(TOTAL) == 1 ? 32 : 64 / sizeof(TOTAL) };                             \
        int64_t i = 0;                                                                             \
        if (step == 0 && count >= 2 * LANES) {                                                     \
            TOTAL lanes[LANES];                                                                    \
            for (; i < LANES; i++) {                                                               \
                lanes[i] = NAME##_term(x[i]);                                                      \
            }                                                                                      \
            for (; i + LANES <= count; i += LANES) {                                               \
                _Pragma("GCC unroll 4") for (int k = 0; k < LANES; k++) {                          \
                    lanes[k] = NAME##_combine(lanes[k], NAME##_term(x[i + k]));                    \
                }                                                                                  \
            }                                                                                      \
            for (int k = 0; k < LANES; k++) {                                                      \
                *y = NAME##_combine(*y, lanes[k]);                                                 \
            }                                                                                      \
        }                                                                                          \
        for (; step != 0 && i + LANES <= count; i += LANES) {                                      \
            INDEPENDENT_ITERATIONS for (int k = 0; k < LANES; k++) {                               \
                y[i + k] = NAME##_combine(y[i + k], NAME##_term(x[i + k]));                        \
            }                                                                                      \
        }                                                                                          \
        for (; i < count; i++) {                                                                   \
            y[i * step] = NAME##_combine(y[i * step], NAME##_term(x[i]));                          \
        }                                                                                          \
    }                                                                                              \
    _Static_assert(true, "takes the semicolon")
/* NOLINTEND(bugprone-macro-parentheses) */

#define REAL_LOOPS(NAME, term, combine)                                                            \
    REDUCE_LOOP(NAME##_float32, double, float, term, combine);                                     \
    REDUCE_LOOP(NAME##_float64, double, double, term, combine)

REAL_LOOPS(sum, x, a + b);
REAL_LOOPS(magnitudes, fabs(x), a + b);
REAL_LOOPS(squares, (x * x), a + b);
REAL_LOOPS(maximum, x, NAN_OR(b, b > a, a));
REAL_LOOPS(minimum, x, NAN_OR(b, b < a, a));
REDUCE_LOOP(product_float64, double, double, x, (a * b));
REDUCE_LOOP(exponentials_float64, double, double, x, ops_log_add(a, b));
REDUCE_LOOP(sum_integer, uint64_t, uint64_t, x, a + b);
REDUCE_LOOP(magnitudes_integer, uint64_t, uint64_t, (int64_t)x < 0 ? 0 - x : x, a + b);
REDUCE_LOOP(squares_integer, uint64_t, uint64_t, (x * x), a + b);
REDUCE_LOOP(product_integer, uint64_t, uint64_t, x, (a * b));
REDUCE_LOOP(maximum_integer, int64_t, int64_t, x, b > a ? b : a);
REDUCE_LOOP(minimum_integer, int64_t, int64_t, x, b < a ? b : a);
REDUCE_LOOP(maximum_uint64, uint64_t, uint64_t, x, b > a ? b : a);
REDUCE_LOOP(minimum_uint64, uint64_t, uint64_t, x, b < a ? b : a);
REDUCE_LOOP(sum_int32, uint32_t, uint32_t, x, a + b);
REDUCE_LOOP(maximum_int32, int32_t, int32_t, x, b > a ? b : a);
REDUCE_LOOP(minimum_int32, int32_t, int32_t, x, b < a ? b : a);
REDUCE_LOOP(maximum_uint8, uint8_t, uint8_t, x, b > a ? b : a);
REDUCE_LOOP(minimum_uint8, uint8_t, uint8_t, x, b < a ? b : a);

/* An op's `data`. A type without a loop of its own is converted for the `float64` one. */
typedef struct reduction {
    reduce_loop float32, float64, integer, uint64;
    reduce_loop int32, uint8; /* whose totals have their own type */
    double start;             /* infinity stands for the type's limit */
    double (*finish)(double);
    bool averages;
    float element_ns;
} reduction;

typedef struct reduce_plan {
    reduce_loop loop;
    ge_type element_type, total_type; /* of the loop */
    uint64_t start;
    int64_t reduced_count; /* elements for each total */
    int64_t parts;         /* chunks of the input that have no total in common */
    double part_ns;
    ops_iterator iterator; /* over the input, with the totals as operand 1 */
} reduce_plan;

static ge_status read_axes(const ge_call *call, ops_int_list *axes, uint32_t *mask) {
    GE_TRY(ops_read_list(call, "axes", 1, axes));
    *mask = UINT32_MAX;
    bool reduces_all = axes->count == 0 && !ge_node_int(call->node, "noop_with_empty_axes");
    return axes->is_known && !reduces_all ? ops_check_axes(call, axes, call->in[0]->rank, mask)
                                          : GE_OK;
}

static ge_status infer_reduce(ge_call *call) {
    const ge_tensor *x = call->in[0];
    bool keeps = ge_node_int(call->node, "keepdims");
    ops_int_list axes;
    uint32_t mask;
    GE_TRY(read_axes(call, &axes, &mask));
    if (!axes.is_known) {
        return ge_set_rank(call, call->out[0], keeps ? x->rank : ops_rank_without(x->rank, &axes));
    }
    ops_reduced_shape(call->out[0], x, mask, keeps);
    return GE_OK;
}

static void choose_loop(reduce_plan *plan, const reduction *op, ge_type type) {
    plan->loop = op->float64;
    plan->element_type = plan->total_type = GE_FLOAT64;
    if (type == GE_FLOAT32 && op->float32) {
        plan->loop = op->float32;
        plan->element_type = type;
    } else if ((type == GE_INT32 && op->int32) || (type == GE_UINT8 && op->uint8)) {
        plan->loop = type == GE_INT32 ? op->int32 : op->uint8;
        plan->element_type = plan->total_type = type;
    } else if (!ge_type_is_float(type) && op->integer) {
        plan->loop = type == GE_UINT64 && op->uint64 ? op->uint64 : op->integer;
        plan->element_type = plan->total_type = type == GE_UINT64 ? type : GE_INT64;
    }
    uint64_t limit = 0;
    if (isinf(op->start) && plan->total_type != GE_FLOAT64) {
        ops_type_limit(type, op->start > 0, &limit);
        ops_convert(plan->total_type, &plan->start, 1, type, &limit, 1, 1);
    } else {
        ops_convert(plan->total_type, &plan->start, 1, GE_FLOAT64, &op->start, 1, 1);
    }
}

static ge_status prepare_reduce(ge_call *call, ge_setup *setup) {
    const reduction *op = call->state;
    const ge_tensor *x = call->in[0];
    ops_int_list axes;
    uint32_t mask;
    GE_TRY(read_axes(call, &axes, &mask));
    ge_tensor totals;
    ops_reduced_shape(&totals, x, mask, true);
    int64_t count = ge_tensor_count(x);
    reduce_plan plan = {.reduced_count = count / ge_tensor_count(&totals), .parts = 1};
    choose_loop(&plan, op, x->type);
    ops_iterator_init(&plan.iterator, x);
    ge_broadcast_strides(&totals, x->rank, plan.iterator.strides[1]);
    ops_iterator_coalesce(&plan.iterator);
    if (count > 0 && plan.iterator.rank > 0 && plan.iterator.strides[1][0] != 0) {
        plan.parts = plan.iterator.shape[0];
    }
    setup->flops = (double)count;
    setup->cost_ns =
        50 + (double)count * (0.3 + op->element_ns) + 3.0 * (double)ge_tensor_count(&totals);
    setup->scratch_bytes = ge_tensor_count(&totals) * sizeof plan.start;
    plan.part_ns = setup->cost_ns / (double)plan.parts;
    return ge_call_keep(call, &plan, sizeof plan);
}

static void *total_at(const ge_call *call, const reduce_plan *plan, int64_t index) {
    return (char *)call->scratch + index * (int64_t)ge_type_size(plan->total_type);
}

static ge_status reduce_row(const ge_call *call, const ops_row *row, const void *context) {
    const reduce_plan *plan = context;
    const ge_tensor *x = call->in[0];
    if (x->type == plan->element_type) {
        plan->loop(total_at(call, plan, row->start[1]), row->step[1], ops_at(x, row->start[0]),
                   row->count);
        return GE_OK;
    }
    uint64_t block[BLOCK];
    for (int64_t done = 0; done < row->count; done += BLOCK) {
        int64_t count = ge_min(BLOCK, row->count - done);
        ops_convert(plan->element_type, block, 1, x->type, ops_at(x, row->start[0] + done), 1,
                    count);
        plan->loop(total_at(call, plan, row->start[1] + done * row->step[1]), row->step[1], block,
                   count);
    }
    return GE_OK;
}

static void finish_totals(const ge_call *call, const reduce_plan *plan, void *totals,
                          int64_t count) {
    const reduction *op = call->state;
    double *reals = totals;
    int64_t *integers = totals;
    GE_FOR_ELEMENTS(call, i, count) {
        if (op->finish) {
            reals[i] = op->finish(reals[i]);
        } else if (plan->total_type == GE_FLOAT64) {
            reals[i] /= (double)plan->reduced_count;
        } else if (plan->reduced_count > 0) {
            integers[i] = plan->total_type == GE_INT64
                              ? integers[i] / plan->reduced_count
                              : (int64_t)((uint64_t)integers[i] / (uint64_t)plan->reduced_count);
        }
    }
}

static void reduce_parts(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    const reduction *op = call->state;
    const reduce_plan *plan = context;
    const ge_tensor *y = call->out[0];
    int64_t each = ge_tensor_count(y) / plan->parts;
    int64_t count = (end - first) * each;
    char *totals = total_at(call, plan, first * each);
    int64_t size = (int64_t)ge_type_size(plan->total_type);
    GE_FOR_ELEMENTS(call, i, count) {
        ops_copy_bytes(totals + i * size, &plan->start, size);
    }
    int64_t start = first * each * plan->reduced_count;
    GE_FOR_CHUNKS(call, from, to, count * plan->reduced_count, GE_POLL_INTERVAL) {
        ops_iterate_range(call, &plan->iterator, start + from, start + to, reduce_row, plan);
    }
    if (op->finish || op->averages) {
        finish_totals(call, plan, totals, count);
    }
    ops_convert_all(call, y->type, ops_at(y, first * each), 1, plan->total_type, totals, 1, count);
}

static ge_status run_reduce(ge_call *call) {
    const reduce_plan *plan = call->prepared;
    ge_parallel_items(call, plan->parts, plan->part_ns, false, reduce_parts, plan);
    return GE_OK;
}

#define REALS(NAME) .float32 = NAME##_float32, .float64 = NAME##_float64
#define REDUCE_VERSION(NAME, SINCE, INPUTS, ATTRIBUTE_LIST, FLAGS, TYPES, SUMMARY, ...)            \
    OP(NAME, SINCE, INPUTS, "reduced:T", TYPES, "keepdims:int=1 " ATTRIBUTE_LIST,                  \
       SUMMARY " over the axes, or else over all.", .flags = (FLAGS), .infer = infer_reduce,       \
       .kernel = {.run = run_reduce, .prepare = prepare_reduce},                                   \
       .data = &(const reduction){__VA_ARGS__})
/* `axes` is an attribute before the opset `CHANGE`, and an operand from then on. */
#define REDUCE(NAME, CHANGE, ...)                                                                  \
    REDUCE_VERSION(NAME, 1, "data:T", "axes?:ints", __VA_ARGS__),                                  \
        REDUCE_VERSION(NAME, CHANGE, "data:T axes?!:int64", "noop_with_empty_axes:int=0",          \
                       __VA_ARGS__)

static const ge_op ops[] = {
    REDUCE("ReduceSum", 13, 0, "T:number|bfloat16", "The sum", REALS(sum), .integer = sum_integer,
           .int32 = sum_int32),
    REDUCE("ReduceMean", 18, 0, "T:number|bfloat16", "The mean", REALS(sum), .integer = sum_integer,
           .averages = true),
    REDUCE("ReduceProd", 18, 0, "T:number|bfloat16", "The product", .float64 = product_float64,
           .integer = product_integer, .start = 1),
    REDUCE("ReduceMax", 18, GE_OP_SELECTS, "T:any|bfloat16", "The greatest element", REALS(maximum),
           .integer = maximum_integer, .uint64 = maximum_uint64, .int32 = maximum_int32,
           .uint8 = maximum_uint8, .start = -INFINITY),
    REDUCE("ReduceMin", 18, GE_OP_SELECTS, "T:any|bfloat16", "The least element", REALS(minimum),
           .integer = minimum_integer, .uint64 = minimum_uint64, .int32 = minimum_int32,
           .uint8 = minimum_uint8, .start = INFINITY),
    REDUCE("ReduceL1", 18, 0, "T:number|bfloat16", "The sum of magnitudes", REALS(magnitudes),
           .integer = magnitudes_integer, .uint64 = sum_integer),
    REDUCE("ReduceL2", 18, 0, "T:number|bfloat16", "The Euclidean norm", REALS(squares),
           .finish = sqrt),
    REDUCE("ReduceSumSquare", 18, 0, "T:number|bfloat16", "The sum of squares", REALS(squares),
           .integer = squares_integer),
    REDUCE("ReduceLogSum", 18, 0, "T:number|bfloat16", "The logarithm of the sum", REALS(sum),
           .finish = log),
    REDUCE("ReduceLogSumExp", 18, 0, "T:number|bfloat16",
           "The logarithm of the sum of exponentials", .float64 = exponentials_float64,
           .start = -INFINITY, .element_ns = 20),
};

const ops_family ops_reduce_family = {OPS(ops)};
