/* Pools: the maximum, the mean or the p-norm of each window, or of each whole plane. */
#include "primitives/iterator.h"
#include "primitives/op.h"
#include "window.h"

enum { POOL_MAX, POOL_AVERAGE, POOL_NORM };

typedef struct pool_plan {
    ge_window window;
    double power;
    bool counts_padding, column_major;
} pool_plan;

/* The taps of one window that lie inside the input. */
typedef struct span {
    int64_t first[GE_WINDOW_MAX_RANK], count[GE_WINDOW_MAX_RANK];
    double divisor;
} span;

typedef struct accumulator {
    double value;
    int64_t position; /* of the maximum */
    int64_t work;     /* for ge_poll */
} accumulator;

static bool is_global(const ge_call *call) {
    return !ge_node_attribute(call->node, "kernel_shape");
}

static ge_status resolve_window(const ge_call *call, ge_window *window) {
    const ge_tensor *x = call->in[0];
    int32_t stated;
    ge_node_ints(call->node, "kernel_shape", &stated);
    const char *reason =
        x->rank < 0 ? ge_window_resolve(window, call->node, stated, NULL, NULL)
                    : ge_window_resolve(window, call->node, x->rank - 2, x->shape + 2, NULL);
    return ops_window_status(call, reason, NULL);
}

static ge_status check_power(const ge_call *call) {
    int64_t power;
    return ops_variant(call) == POOL_NORM ? ge_read_count(call, "p", 1, &power) : GE_OK;
}

static ge_status infer(ge_call *call) {
    ge_window window;
    int64_t shape[GE_MAX_RANK] = {ge_dimension(call->in[0], 0), ge_dimension(call->in[0], 1)};
    GE_TRY(resolve_window(call, &window));
    memcpy(shape + 2, window.output, sizeof window.output);
    ops_set_output_shapes(call, 0, window.rank + 2, shape);
    return check_power(call);
}

static ge_status infer_global(ge_call *call) {
    GE_TRY(ops_check_min_rank(call, call->in[0], "X", 2));
    ops_reduced_shape(call->out[0], call->in[0], UINT32_MAX << 2, true);
    return check_power(call);
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    pool_plan plan = {.power = (double)ge_node_int(call->node, "p"),
                      .counts_padding = ge_node_int(call->node, "count_include_pad"),
                      .column_major = ge_node_int(call->node, "storage_order")};
    if (is_global(call)) {
        int64_t plane = ge_count_axes(x, 2, x->rank);
        plan.window = (ge_window){.rank = 1,
                                  .input = {plane},
                                  .output = {1},
                                  .kernel = {plane},
                                  .stride = {1},
                                  .dilation = {1}};
    } else {
        GE_TRY(resolve_window(call, &plan.window));
    }
    setup->flops = (double)ge_tensor_count(call->out[0]);
    for (int32_t axis = 0; axis < plan.window.rank; axis++) {
        setup->flops *= (double)plan.window.kernel[axis];
    }
    setup->cost_ns = 50 + 4 * setup->flops;
    return ge_call_keep(call, &plan, sizeof plan);
}

static inline void clip_axis(const pool_plan *plan, int32_t axis, int64_t output, span *inside) {
    ge_window_span taps = ge_window_clip(&plan->window, axis, output);
    inside->first[axis] = taps.first;
    inside->count[axis] = taps.count;
    inside->divisor *= (double)(plan->counts_padding ? taps.padded_count : taps.count);
}

static inline void add_tap(const ge_call *call, int kind, double value, int64_t position,
                           accumulator *result) {
    double power = ((const pool_plan *)call->prepared)->power;
    if (kind == POOL_MAX && (isnan(value) || result->position < 0)) {
        result->value = value;
        result->position = position;
    } else if (kind == POOL_MAX) { /* without a branch, which real data would defeat */
        result->position += (position - result->position) & -(int64_t)(value > result->value);
        result->value = value > result->value ? value : result->value;
    } else if (kind == POOL_AVERAGE) {
        result->value += value;
    } else {
        result->value += power == 2   ? value * value
                         : power == 1 ? fabs(value)
                                      : pow(fabs(value), power);
    }
}

/* The usual case, of a small window on two axes of float32. */
static void accumulate_rectangle(const ge_call *call, const span *inside, int64_t plane,
                                 accumulator *shared) {
    const ge_window *window = &((const pool_plan *)call->prepared)->window;
    const float *x = call->in[0]->data;
    const int kind = ops_variant(call);
    accumulator result = *shared;
    for (int64_t i = 0; i < inside->count[0]; i++) {
        int64_t row = plane * window->input[0] + inside->first[0] + i * window->dilation[0];
        int64_t position = row * window->input[1] + inside->first[1];
        for (int64_t k = 0; k < inside->count[1]; k++, position += window->dilation[1]) {
            add_tap(call, kind, x[position], position, &result);
        }
    }
    result.work += inside->count[0] * inside->count[1];
    *shared = result;
}

/* Accumulates the taps from `axis` on, of the slice that has this row-major number. */
static void accumulate(const ge_call *call, const span *inside, int32_t axis, int64_t slice,
                       accumulator *result) {
    const ge_window *window = &((const pool_plan *)call->prepared)->window;
    int64_t position = slice * window->input[axis] + inside->first[axis];
    for (int64_t i = 0; i < inside->count[axis] && !ge_poll(call, &result->work, 1);
         i++, position += window->dilation[axis]) {
        if (axis + 1 < window->rank) {
            accumulate(call, inside, axis + 1, position, result);
        } else {
            add_tap(call, ops_variant(call), ops_load(call->in[0], position), position, result);
        }
    }
}

static int64_t to_column_major(const ge_tensor *x, int64_t position) {
    int64_t coordinates[GE_MAX_RANK];
    ops_unravel(position, x->rank, x->shape, coordinates);
    int64_t result = coordinates[0] * x->shape[1] + coordinates[1];
    for (int32_t axis = x->rank - 1; axis >= 2; axis--) {
        result = result * x->shape[axis] + coordinates[axis];
    }
    return result;
}

static double finish(const ge_call *call, const span *inside, const accumulator *result) {
    const pool_plan *plan = call->prepared;
    ge_type type = call->out[0]->type;
    if (ops_variant(call) == POOL_NORM) {
        return plan->power == 2 ? sqrt(result->value) : pow(result->value, 1 / plan->power);
    }
    if (ops_variant(call) == POOL_AVERAGE) {
        return inside->divisor > 0 ? result->value / inside->divisor : 0;
    }
    if (result->position >= 0) {
        return result->value;
    }
    return ge_type_is_float(type) ? -INFINITY : ops_round_saturate(type, -INFINITY, 0);
}

static void pool_row(void *context, int64_t row, void *scratch) {
    (void)scratch;
    const ge_call *call = context;
    const pool_plan *plan = call->prepared;
    const ge_tensor *y = call->out[0];
    const ge_tensor *indices = call->out_count > 1 ? call->out[1] : NULL;
    int32_t last = plan->window.rank - 1;
    int64_t width = plan->window.output[last];
    int64_t plane = row * width / ge_count_axes(y, 2, y->rank);
    int64_t output[GE_WINDOW_MAX_RANK];
    ops_unravel(row, last, plan->window.output, output);
    span inside = {.divisor = 1};
    for (int32_t axis = 0; axis < last; axis++) {
        clip_axis(plan, axis, output[axis], &inside);
    }
    double outer_divisor = inside.divisor;
    accumulator result = {0};
    bool is_rectangle = last == 1 && y->type == GE_FLOAT32 &&
                        plan->window.kernel[0] * plan->window.kernel[1] <= GE_POLL_INTERVAL;
    for (output[last] = 0; output[last] < width && !ge_poll(call, &result.work, 1);
         output[last]++) {
        inside.divisor = outer_divisor;
        clip_axis(plan, last, output[last], &inside);
        result.value = 0;
        result.position = -1;
        if (is_rectangle) {
            accumulate_rectangle(call, &inside, plane, &result);
        } else {
            accumulate(call, &inside, 0, plane, &result);
        }
        ops_store(y, row * width + output[last], finish(call, &inside, &result));
        if (indices) {
            bool reorder = plan->column_major && result.position >= 0;
            ops_store_int(indices, row * width + output[last],
                          reorder ? to_column_major(call->in[0], result.position)
                                  : result.position);
        }
    }
}

static ge_status run(ge_call *call) {
    const ge_window *window = &((const pool_plan *)call->prepared)->window;
    ge_parallel_for(call, ge_tensor_count(call->out[0]) / window->output[window->rank - 1],
                    pool_row, call);
    return GE_OK;
}

#define GEOMETRY                                                                                   \
    "auto_pad:NOTSET|SAME_UPPER|SAME_LOWER|VALID=NOTSET ceil_mode:int=0 dilations?:ints "          \
    "kernel_shape:ints pads?:ints strides?:ints"
#define POOL(KIND) .kernel = {.run = run, .prepare = prepare}, .data = VARIANT(KIND)
#define GLOBAL(NAME, SINCE, ATTRIBUTE_LIST, SUMMARY, KIND)                                         \
    OP(NAME, SINCE, "X:T", "Y:T", "T:float|bfloat16", ATTRIBUTE_LIST, SUMMARY,                     \
       .infer = infer_global, POOL(KIND))

static const ge_op ops[] = {
    OP("MaxPool", 1, "X:T", "Y:T Indices?:int64", "T:float|int8|uint8|bfloat16",
       GEOMETRY " storage_order:int=0",
       "The largest element of each window, and where it lies in the input.",
       .flags = GE_OP_INFERS_UNRANKED | GE_OP_SELECTS, .infer = infer, POOL(POOL_MAX)),
    OP("AveragePool", 1, "X:T", "Y:T", "T:float|bfloat16", GEOMETRY " count_include_pad:int=0",
       "The mean of each window.", .flags = GE_OP_INFERS_UNRANKED, .infer = infer,
       POOL(POOL_AVERAGE)),
    OP("LpPool", 2, "X:T", "Y:T", "T:float|bfloat16", GEOMETRY " p:int=2",
       "The p-norm of each window.", .flags = GE_OP_INFERS_UNRANKED, .infer = infer,
       POOL(POOL_NORM)),
    GLOBAL("GlobalMaxPool", 1, "", "The largest element of each channel.", POOL_MAX),
    GLOBAL("GlobalAveragePool", 1, "", "The mean of each channel.", POOL_AVERAGE),
    GLOBAL("GlobalLpPool", 2, "p:int=2", "The p-norm of each channel.", POOL_NORM),
};

const ops_family ops_pool_family = {OPS(ops)};
