/* Maps the lines of a tensor in parallel, each in a buffer of doubles. */
#include "lines.h"

typedef struct lines {
    int64_t length, step;
    ops_line_map map;
} lines;

ge_status ops_infer_along_axis(ge_call *call) {
    int32_t axis;
    ge_copy_shape(call->out[0], call->in[0]);
    return ge_check_node_axis(call, &axis);
}

ge_status ops_prepare_lines(ge_call *call, ge_setup *setup, int64_t length, int64_t step,
                            ops_line_map map) {
    int64_t count = ge_tensor_count(call->in[0]);
    setup->task_scratch_bytes = ops_double_bytes(count ? length : 0);
    setup->cost_ns = 30 + 5.0 * (double)count;
    return ge_call_keep(call, &(lines){length, step, map}, sizeof(lines));
}

static void map_line(void *context, int64_t line, void *scratch) {
    const ge_call *call = context;
    const lines *plan = call->prepared;
    int64_t first = line / plan->step * plan->length * plan->step + line % plan->step;
    ops_load_n(call, call->in[0], first, plan->step, plan->length, scratch);
    plan->map(call, line, scratch, plan->length);
    ops_store_n(call, call->out[0], first, plan->step, plan->length, scratch);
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

void ops_subtract_largest(const ge_call *call, double *values, int64_t length) {
    double largest = -INFINITY;
    GE_FOR_ELEMENTS(call, i, length) {
        largest = values[i] > largest ? values[i] : largest;
    }
    GE_FOR_ELEMENTS(call, i, length) {
        values[i] -= largest;
    }
}

double ops_shift_for_softmax(const ge_call *call, double *values, int64_t length) {
    double sum = 0;
    ops_subtract_largest(call, values, length);
    GE_FOR_ELEMENTS(call, i, length) {
        sum += exp(values[i]);
    }
    return sum;
}
