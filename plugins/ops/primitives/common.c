/* Operand checks, element access and the line-by-line kernel that the neural-network ops share. */
#include "common.h"

ge_status ops_expect(const ge_call *call, const ge_tensor *operand, const char *name, int32_t rank,
                     const int64_t *shape) {
    if (!operand || operand->rank < 0) {
        return GE_OK;
    }
    bool fits = operand->rank == rank;
    for (int32_t axis = 0; fits && axis < rank; axis++) {
        int64_t size = shape[axis];
        fits = ge_unify_dimension(&size, operand->shape[axis]);
    }
    if (fits) {
        return GE_OK;
    }
    if (operand == call->in[0]) {
        return ge_call_fail(call, "%s has the shape %s, but needs %s", name, GE_SHAPE_TEXT(operand),
                            ge_shape_text(rank, shape).text);
    }
    return ge_call_fail(call, "%s has the shape %s, but needs %s for an input of shape %s", name,
                        GE_SHAPE_TEXT(operand), ge_shape_text(rank, shape).text,
                        GE_SHAPE_TEXT(call->in[0]));
}

ge_status ops_expect_rank(const ge_call *call, const ge_tensor *operand, const char *name,
                          int32_t least) {
    if (operand->rank >= 0 && operand->rank < least) {
        return ge_call_fail(call, "%s needs a rank of at least %d, but has the shape %s", name,
                            least, GE_SHAPE_TEXT(operand));
    }
    return GE_OK;
}

ge_status ops_read_count(const ge_call *call, const char *name, int64_t least, int64_t *count) {
    *count = ge_node_int(call->node, name);
    if (*count < least || *count > INT32_MAX) {
        return ge_call_fail(call, "%s must be from %" PRId64 " to 2^31 - 1, but is %" PRId64, name,
                            least, *count);
    }
    return GE_OK;
}

ge_status ops_read_size(const ge_call *call, const ge_tensor *operand, const char *name,
                        int64_t least, int64_t *size) {
    *size = operand ? GE_UNKNOWN : *size;
    GE_TRY(ge_check_scalar(call, operand, name));
    if (operand && operand->data) {
        GE_TRY(ops_check_range(call, operand, name, least, INT32_MAX));
        *size = ops_load_int(operand, 0);
    }
    return GE_OK;
}

ge_status ops_read_shape(const ge_call *call, int32_t input, const char *name, ge_tensor *result) {
    ops_list sizes;
    GE_TRY(ops_read_list(call, name, input, &sizes));
    GE_TRY(ge_set_rank(call, result, sizes.count));
    if (sizes.is_known) {
        GE_TRY(ops_check_range(call, call->in[input], name, 0, INT64_MAX));
        ge_set_shape(result, sizes.count, sizes.items);
    }
    return GE_OK;
}

ge_status ops_head_size(const ge_call *call, const ge_tensor *x, int64_t heads, int64_t *size) {
    int64_t width = ge_dimension(x, 2);
    *size = width < 0 ? GE_UNKNOWN : width / heads;
    if (width > 0 && width % heads) {
        return ge_call_fail(call, "the shape %s does not divide into %" PRId64 " heads",
                            GE_SHAPE_TEXT(x), heads);
    }
    return GE_OK;
}

ge_status ops_check_range(const ge_call *call, const ge_tensor *operand, const char *name,
                          int64_t least, int64_t most) {
    int64_t count = operand ? ge_tensor_count(operand) : 0;
    GE_FOR_ELEMENTS(call, i, count) {
        int64_t value = ops_load_int(operand, i);
        if (value < least || value > most) {
            return ge_call_fail(call,
                                "%s holds %" PRId64 ", which is not from %" PRId64 " to %" PRId64,
                                name, value, least, most);
        }
    }
    return count > GE_POLL_INTERVAL ? ops_status(call) : GE_OK;
}

ge_status ops_window_status(const ge_call *call, const char *fault, const ge_tensor *weights) {
    if (!fault) {
        return GE_OK;
    }
    return ge_call_fail(call, "%s (the input has the shape %s%s%s)", fault,
                        GE_SHAPE_TEXT(call->in[0]), weights ? " and the weights " : "",
                        weights ? GE_SHAPE_TEXT(weights) : "");
}

size_t ops_doubles(int64_t count) {
    const uint64_t most = SIZE_MAX >> 12;
    return (size_t)((uint64_t)count < most ? (uint64_t)count : most) * sizeof(double);
}

void ops_read(const ge_call *call, const ge_tensor *tensor, int64_t first, int64_t step,
              int64_t count, double *values) {
    if (count > 0 && tensor) {
        ops_convert_all(call, GE_FLOAT64, values, 1, tensor->type, ops_at(tensor, first), step,
                        count);
    } else {
        ops_clear(call, values, count * (int64_t)sizeof *values);
    }
}

void ops_write(const ge_call *call, const ge_tensor *tensor, int64_t first, int64_t step,
               int64_t count, const double *values) {
    if (count > 0 && tensor) {
        ops_convert_all(call, tensor->type, ops_at(tensor, first), step, GE_FLOAT64, values, 1,
                        count);
    }
}

double ops_load_or(const ge_tensor *tensor, int64_t index, double absent) {
    return tensor ? ops_load(tensor, ge_tensor_count(tensor) == 1 ? 0 : index) : absent;
}

double ops_round_to(ge_type type, double value, double zero_point) {
    double half = (double)(UINT64_C(1) << (8 * ge_type_size(type) - 1));
    double lowest = ge_type_is_signed(type) ? -half : 0;
    double highest = type == GE_BOOL ? 1 : lowest + 2 * half - 1;
    double rounded = rint(value) + zero_point;
    return rounded > highest ? highest : rounded > lowest ? rounded : lowest;
}

void ops_unravel(int64_t position, int32_t rank, const int64_t *shape, int64_t *coordinates) {
    for (int32_t axis = rank - 1; axis >= 0; axis--) {
        coordinates[axis] = position % shape[axis];
        position /= shape[axis];
    }
}

int64_t ops_broadcast_position(const ge_tensor *operand, int32_t rank, const int64_t *shape,
                               int64_t position) {
    int64_t result = 0;
    int64_t stride = 1;
    for (int32_t back = 1; operand && back <= operand->rank; back++) {
        int64_t size = operand->shape[operand->rank - back];
        result += size == 1 ? 0 : position % shape[rank - back] * stride;
        position /= shape[rank - back];
        stride *= size;
    }
    return result;
}

int64_t ops_find_source(const ge_window *window, bool transposed, const int64_t *output,
                        const int64_t *tap) {
    int64_t position = 0;
    for (int32_t axis = 0; axis < window->rank; axis++) {
        int64_t stride = window->stride[axis];
        int64_t shift = tap[axis] * window->dilation[axis] - window->before[axis];
        int64_t at = output[axis] * stride + shift;
        if (transposed) {
            at = (output[axis] - shift) % stride ? -1 : (output[axis] - shift) / stride;
        }
        if (at < 0 || at >= window->input[axis]) {
            return -1;
        }
        position = position * window->input[axis] + at;
    }
    return position;
}

typedef struct lines {
    int64_t length, step;
    ops_line_map map;
} lines;

ge_status ops_infer_along_axis(ge_call *call) {
    int32_t axis;
    ge_copy_shape(call->out[0], call->in[0]);
    return ge_check_axis(call, ge_node_int(call->node, "axis"), call->in[0]->rank, &axis);
}

ge_status ops_prepare_lines(ge_call *call, ge_setup *setup, int64_t length, int64_t step,
                            ops_line_map map) {
    int64_t count = ge_tensor_count(call->in[0]);
    setup->task_scratch_bytes = ops_doubles(count ? length : 0);
    setup->cost_ns = 30 + 5.0 * (double)count;
    return ge_call_keep(call, &(lines){length, step, map}, sizeof(lines));
}

static void map_line(void *context, int64_t line, void *scratch) {
    const ge_call *call = context;
    const lines *plan = call->prepared;
    int64_t first = line / plan->step * plan->length * plan->step + line % plan->step;
    ops_read(call, call->in[0], first, plan->step, plan->length, scratch);
    plan->map(call, line, scratch, plan->length);
    ops_write(call, call->out[0], first, plan->step, plan->length, scratch);
}

ge_status ops_run_lines(ge_call *call) {
    const lines *plan = call->prepared;
    if (plan->length == 0) {
        return ge_call_fail(call, "the shape %s has no elements to take statistics of",
                            GE_SHAPE_TEXT(call->in[0]));
    }
    ge_parallel_for(call, ge_tensor_count(call->in[0]) / plan->length, map_line, call);
    return GE_OK;
}

double ops_shift_for_softmax(const ge_call *call, double *values, int64_t length) {
    double largest = -INFINITY;
    GE_FOR_ELEMENTS(call, i, length) {
        largest = values[i] > largest ? values[i] : largest;
    }
    double sum = 0;
    GE_FOR_ELEMENTS(call, i, length) {
        values[i] -= largest;
        sum += exp(values[i]);
    }
    return sum;
}
