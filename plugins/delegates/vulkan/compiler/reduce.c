/* Steps that work along lines: reductions, Softmax, normalisations and running sums. */
#include "kernels.h"

#include <math.h>

/* `x` as [outer, length, inner], in an order that is as near to its layout as may be. */
typedef struct lines {
    gpu_order order;
    int64_t length, inner;
} lines;

static lines find_lines(gpu_view x, uint32_t axes) {
    gpu_order stored = gpu_order_like(x);
    lines found = {stored, 1, 1};
    int32_t end = x.rank, count = 0;
    while (end > 0 && !(axes >> stored.axes[end - 1] & 1 && x.shape[stored.axes[end - 1]] != 1)) {
        found.inner *= x.shape[stored.axes[--end]];
    }
    for (uint32_t along = 0; along < 2; along++) {
        for (int32_t i = 0; i < end; i++) {
            if ((axes >> stored.axes[i] & 1) == along) {
                found.order.axes[count++] = stored.axes[i];
                found.length *= along ? x.shape[stored.axes[i]] : 1;
            }
        }
    }
    return found;
}

/* Enough to keep a short loop for each, but lines that lie side by side share a workgroup first,
 * so that it reads whole cache lines. */
static int64_t count_lanes(int64_t turns, int64_t side_by_side, int64_t workgroup) {
    int64_t lanes = 1;
    while (lanes < workgroup && 4 * lanes < turns &&
           (lanes * ge_min(side_by_side, 8) < workgroup || turns > lanes * GPU_LOOP_LIMIT)) {
        lanes *= 2;
    }
    return lanes;
}

static gpu_step *add_lines(gpu_builder *builder, uint32_t kind, gpu_view x, lines found,
                           gpu_view result) {
    bool keeps_shape = kind >= GPU_REDUCE_SOFTMAX, is_serial = kind >= GPU_REDUCE_RUNNING_SUM;
    bool is_across = found.inner % 4 == 0;
    bool is_along = found.inner == 1 && found.length % 4 == 0 && !is_serial;
    gpu_step *step = gpu_add_step(builder, GPU_KERNEL_REDUCE, gpu_permute(result, found.order),
                                  is_across || (is_along && keeps_shape));
    gpu_add_input(builder, step, gpu_permute(x, found.order), is_across || is_along);

    int64_t count = gpu_count(x) / ge_max(found.length, 1), width = is_across ? 4 : 1;
    int64_t turns = found.length / (is_along ? 4 : 1), workgroup = gpu_workgroup_size(builder, 256);
    int64_t lanes = is_serial ? 1 : count_lanes(turns, found.inner / width, workgroup);
    if (turns > lanes * GPU_LOOP_LIMIT || found.length > GPU_INTEGER_LIMIT) {
        gpu_decline(builder, "a line of %" PRId64 " elements is too long for one workgroup",
                    found.length);
    }
    step->constants[GPU_ID_KIND] = kind;
    step->constants[GPU_ID_COUNT] = (uint32_t)count;
    step->constants[GPU_ID_LENGTH] = (uint32_t)found.length;
    step->constants[GPU_ID_INNER] = (uint32_t)found.inner;
    step->constants[GPU_ID_LANES] = (uint32_t)lanes;
    step->constants[GPU_ID_VECTORS] = is_across  ? GPU_VECTORS_ACROSS
                                      : is_along ? GPU_VECTORS_ALONG
                                                 : GPU_VECTORS_NONE;
    gpu_set_workgroups(builder, step, workgroup, ge_ceil_div(count / width, workgroup / lanes));
    return step;
}

gpu_view gpu_reduce(gpu_builder *builder, uint32_t kind, gpu_view x, uint32_t axes, float epsilon) {
    bool keeps_shape = kind >= GPU_REDUCE_SOFTMAX;
    lines found = find_lines(x, axes);
    gpu_view shape = x;
    for (int32_t axis = 0; !keeps_shape && axis < x.rank; axis++) {
        shape.shape[axis] = axes >> axis & 1 ? 1 : x.shape[axis];
    }
    if (found.length == 0 && kind <= GPU_REDUCE_LOG_SUM_EXP) {
        static const double of_nothing[] = {[GPU_REDUCE_PRODUCT] = 1,
                                            [GPU_REDUCE_MAXIMUM] = -INFINITY,
                                            [GPU_REDUCE_MINIMUM] = INFINITY,
                                            [GPU_REDUCE_LOG_SUM_EXP] = -INFINITY};
        return gpu_broadcast(gpu_number(builder, of_nothing[kind]), shape);
    }
    bool keeps_range = kind == GPU_REDUCE_MAXIMUM || kind == GPU_REDUCE_MINIMUM;
    gpu_view result = gpu_add_tensor(builder, shape, found.order,
                                     keeps_range ? x.buffer->is_half
                                                 : keeps_shape && kind < GPU_REDUCE_RUNNING_SUM);
    gpu_step *step = add_lines(builder, kind, x, found, result);
    memcpy(&step->constants[GPU_ID_EPSILON], &epsilon, sizeof epsilon);
    return result;
}

gpu_view gpu_find_greatest(gpu_builder *builder, gpu_view x, int64_t count) {
    int32_t last = x.rank - 1;
    gpu_view shape = x, pairs = gpu_insert_axis(x, last, x.shape[last]);
    shape.shape[last] = count;
    gpu_view result = gpu_add_tensor(builder, shape, gpu_row_major(), false);
    add_lines(builder, GPU_REDUCE_RANK, pairs, (lines){gpu_row_major(), x.shape[last], 1},
              gpu_insert_axis(result, x.rank, 1))
        ->constants[GPU_ID_RANKS] = (uint32_t)count;
    return result;
}
