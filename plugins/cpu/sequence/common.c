/* The helpers that common.h declares. */
#include "common.h"

#include <math.h>

ge_status cpu_accept_floats(ge_call *call) {
    return call->in[0]->type == GE_FLOAT32 ? GE_OK : GE_UNSUPPORTED;
}

bool cpu_read_number(const ge_value *value, int32_t rank, float *number) {
    if (!ge_value_is_constant(value) || !cpu_is_float(value) ||
        ge_tensor_count(ge_value_tensor(value)) != 1 || cpu_rank(value) > ge_max(rank, 0)) {
        return false;
    }
    const float *data = ge_value_data(value);
    *number = data ? *data : 0;
    return data;
}

ge_value *cpu_match_scaling(const ge_node *node, float *factor) {
    bool divides = ge_node_is(node, "Div");
    for (int side = 0; side < (divides ? 1 : ge_node_is(node, "Mul") ? 2 : 0); side++) {
        ge_value *x = ge_node_input(node, side);
        if (cpu_read_number(ge_node_input(node, !side), cpu_rank(x), factor)) {
            *factor = divides ? 1 / *factor : *factor;
            return x;
        }
    }
    return NULL;
}

uint32_t cpu_reduced_axes(const ge_node *node, int32_t rank, const int64_t *axes) {
    int32_t stated = 0;
    const int64_t *attribute = ge_node_ints(node, "axes", &stated);
    const ge_value *operand = ge_node_input(node, 1);
    int64_t count = operand ? ge_tensor_count(ge_value_tensor(operand)) : stated;
    axes = operand ? axes : attribute;
    if (rank < 1 || (count != 0 && !axes)) {
        return 0;
    }
    uint32_t bits = count == 0 && !ge_node_int(node, "noop_with_empty_axes") ? (1U << rank) - 1 : 0;
    for (int64_t i = 0; i < count; i++) {
        if (axes[i] < -rank || axes[i] >= rank) {
            return 0;
        }
        bits |= 1U << (axes[i] < 0 ? axes[i] + rank : axes[i]);
    }
    return bits;
}

int64_t cpu_count_axes(const ge_tensor *tensor, int32_t first, int32_t end) {
    uint64_t count = 1;
    for (int32_t axis = first; axis < end; axis++) {
        count *= (uint64_t)tensor->shape[axis];
    }
    return (int64_t)count;
}

ge_status cpu_broadcast(const ge_call *call, int64_t *dimension, int64_t other) {
    int64_t own = *dimension;
    if (other == 1 || other == own) {
        return GE_OK;
    }
    if (own != 1 && own >= 0 && other >= 0) {
        return ge_call_fail(call, "dimensions of %lld and %lld cannot be broadcast together",
                            (long long)own, (long long)other);
    }
    *dimension = own == 1 || other >= 0 ? other : own >= 0 ? own : GE_UNKNOWN;
    return GE_OK;
}

ge_status cpu_check_depth(const ge_call *call, int64_t length, int64_t depth) {
    if (length >= 0 && depth >= 0 && length != depth) {
        return ge_call_fail(call, "rows of %lld elements cannot multiply a matrix of %lld rows",
                            (long long)length, (long long)depth);
    }
    return GE_OK;
}

cpu_view cpu_view_of(const ge_tensor *tensor, const int64_t *order, int32_t rank) {
    cpu_view view = {.rank = rank};
    int32_t own_rank = tensor ? tensor->rank : 0, padding = rank - own_rank;
    for (int32_t axis = 0; axis < rank; axis++) {
        view.shape[axis] = 1;
    }
    for (int32_t axis = 0; axis < own_rank; axis++) {
        int32_t from = order ? (int32_t)order[axis] : axis;
        view.shape[padding + axis] = tensor->shape[from];
        view.strides[padding + axis] =
            tensor->shape[from] == 1 ? 0 : cpu_count_axes(tensor, from + 1, own_rank);
    }
    return view;
}

int64_t cpu_view_offset(const cpu_view *view, const int64_t *shape, int32_t axes, int64_t index) {
    int64_t offset = 0;
    for (int32_t axis = axes - 1; axis >= 0 && index > 0; axis--) {
        offset += index % shape[axis] * view->strides[axis];
        index /= shape[axis];
    }
    return offset;
}

int64_t cpu_tasks_for(const ge_call *call, double cost_ns) {
    const double longest_ns = 4e6;
    int64_t rounds = (int64_t)fmin(cost_ns / call->threads / longest_ns, 1e6);
    return ge_max(cpu_task_count(call->threads, cost_ns), rounds * call->threads);
}

typedef struct ranges {
    const ge_call *call;
    int64_t count, parts;
    cpu_range_work work;
} ranges;

static void run_range(void *context, int64_t index, void *scratch) {
    const ranges *job = context;
    ge_range range = ge_split(job->count, 1, job->parts, index);
    job->work(job->call, range.first, range.end, scratch);
}

void cpu_parallel_ranges(const ge_call *call, int64_t count, int64_t tasks, cpu_range_work work) {
    ranges job = {call, count, ge_min(count, tasks), work};
    ge_parallel_for(call, job.parts, run_range, &job);
}

size_t cpu_float_bytes(double count) {
    return (size_t)fmin(ceil(count / 16) * 64, (double)(SIZE_MAX / 16 + 1));
}
