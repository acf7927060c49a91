/* Reductions, ArgMax, ArgMin and CumSum. */
#include "ops.h"

#include <math.h>

static int64_t count_along(gpu_view x, uint32_t axes) {
    int64_t count = 1;
    for (int32_t axis = 0; axis < x.rank; axis++) {
        count *= axes >> axis & 1 ? x.shape[axis] : 1;
    }
    return count;
}

gpu_view gpu_mean(gpu_builder *builder, gpu_view x, uint32_t axes) {
    gpu_view sum = gpu_reduce(builder, GPU_REDUCE_SUM, x, axes, 0);
    gpu_view mean = gpu_apply_number(builder, GPU_DIVIDE, sum, (double)count_along(x, axes));
    mean.buffer->is_half = x.buffer->is_half;
    return mean;
}

/* Integers that are small enough for every partial sum to be exact. */
static gpu_view check_terms(const gpu_call *call, gpu_view x, uint32_t axes) {
    double most = floor(GPU_INTEGER_LIMIT / fmax((double)count_along(x, axes), 1));
    return ge_type_is_float(gpu_input_type(call->node, 0))
               ? x
               : gpu_apply_numbers(call->builder, GPU_CHECK, x, -most, most);
}

/* The variants beyond the kinds of the shader. */
enum { MEAN = 100, L1, L2, SUM_SQUARE, LOG_SUM };

static gpu_view reduce(const gpu_call *call, gpu_view x, uint32_t axes) {
    gpu_builder *builder = call->builder;
    uint32_t variant = call->variant;
    if (variant == MEAN) {
        return gpu_mean(builder, x, axes);
    }
    x = variant == L1                            ? GPU_APPLY(builder, GPU_ABSOLUTE, x)
        : variant == L2 || variant == SUM_SQUARE ? gpu_apply_number(builder, GPU_POWER, x, 2)
                                                 : x;
    uint32_t kind = variant > MEAN ? GPU_REDUCE_SUM : variant;
    gpu_view y =
        gpu_reduce(builder, kind, kind == GPU_REDUCE_SUM ? check_terms(call, x, axes) : x, axes, 0);
    /* These may overflow on the way to a result that fits. */
    y = variant == L2 || variant == GPU_REDUCE_PRODUCT ? gpu_check_finite(builder, y) : y;
    return variant == L2        ? GPU_APPLY(builder, GPU_SQUARE_ROOT, y)
           : variant == LOG_SUM ? GPU_APPLY(builder, GPU_LOG, y)
                                : gpu_check_type(builder, y, gpu_output_type(call->node));
}

static void lower_reduction(const gpu_call *call) {
    gpu_view x = call->in[0];
    gpu_list list = gpu_read_list(call, "axes", 1);
    bool takes_all = list.count == 0 && !ge_node_int(call->node, "noop_with_empty_axes");
    uint32_t axes = takes_all ? gpu_axes_from(0, x.rank) : 0;
    for (int32_t i = 0; i < list.count; i++) {
        axes |= UINT32_C(1) << gpu_axis(list.items[i], x.rank);
    }
    call->out[0] = gpu_reshape(call->builder, reduce(call, x, axes), call->out[0]);
}

/* The variant says whether it looks for the least. */
static void lower_argmax(const gpu_call *call) {
    gpu_builder *builder = call->builder;
    gpu_view x = call->in[0];
    int32_t axis = gpu_node_axis(call);
    bool finds_least = call->variant;
    if (ge_node_is(call->node, "litert.ArgMax")) {
        /* It ranks a NaN otherwise. */
        x = gpu_apply_numbers(builder, GPU_CHECK, x, -INFINITY, INFINITY);
        axis = gpu_axis(gpu_read_list(call, NULL, 1).items[0], x.rank);
        finds_least = !ge_node_int(call->node, "largest");
    }
    x = finds_least ? gpu_apply_number(builder, GPU_MULTIPLY, x, -1) : x;
    uint32_t kind =
        ge_node_int(call->node, "select_last_index") ? GPU_REDUCE_LAST_ARGMAX : GPU_REDUCE_ARGMAX;
    call->out[0] =
        gpu_reshape(builder, gpu_reduce(builder, kind, x, UINT32_C(1) << axis, 0), call->out[0]);
}

static gpu_view reverse_if_asked(const gpu_call *call, gpu_view x, int32_t axis) {
    return ge_node_int(call->node, "reverse")
               ? gpu_slice(x, axis, x.shape[axis] - 1, x.shape[axis], -1)
               : x;
}

static void lower_cumsum(const gpu_call *call) {
    gpu_view x = call->in[0];
    int64_t stated = gpu_read_list(call, NULL, 1).items[0];
    if (stated < -x.rank || stated >= x.rank) {
        gpu_decline(call->builder, "its axis is out of range");
        return;
    }
    int32_t axis = gpu_axis(stated, x.rank);
    uint32_t axes = UINT32_C(1) << axis;
    uint32_t kind =
        ge_node_int(call->node, "exclusive") ? GPU_REDUCE_SUM_BEFORE : GPU_REDUCE_RUNNING_SUM;
    x = reverse_if_asked(call, check_terms(call, x, axes), axis);
    x = gpu_check_type(call->builder, gpu_reduce(call->builder, kind, x, axes, 0),
                       gpu_output_type(call->node));
    call->out[0] = reverse_if_asked(call, x, axis);
}

static const char *refuse_cumsum(const ge_node *node) {
    return gpu_is_known(ge_node_input(node, 1)) ? NULL : "its axis is not constant";
}

const gpu_op gpu_reduction_ops[] = {
    {"ReduceSum", lower_reduction, .variant = GPU_REDUCE_SUM},
    {"ReduceMax", lower_reduction, .variant = GPU_REDUCE_MAXIMUM},
    {"ReduceMin", lower_reduction, .variant = GPU_REDUCE_MINIMUM},
    {"ReduceL1", lower_reduction, .variant = L1},
    {"ReduceSumSquare", lower_reduction, .variant = SUM_SQUARE},
    {"ReduceMean", lower_reduction, MEAN, .refuse = gpu_refuse_integers},
    {"ReduceProd", lower_reduction, GPU_REDUCE_PRODUCT, .refuse = gpu_refuse_integers},
    {"ReduceL2", lower_reduction, L2, .refuse = gpu_refuse_integers},
    {"ReduceLogSum", lower_reduction, LOG_SUM, .refuse = gpu_refuse_integers},
    {"ReduceLogSumExp", lower_reduction, GPU_REDUCE_LOG_SUM_EXP, .refuse = gpu_refuse_integers},
    {"ArgMax", lower_argmax, .variant = false},
    {"ArgMin", lower_argmax, .variant = true},
    {"litert.ArgMax", .lower = lower_argmax},
    {"CumSum", lower_cumsum, .refuse = refuse_cumsum},
    {0},
};
