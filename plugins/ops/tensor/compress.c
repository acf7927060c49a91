/* NonZero, Compress and Trilu, which keep the elements that meet a condition. */
#include "primitives/strided_copy.h"

static int64_t count_true(const ge_call *call, const uint8_t *flags, int64_t count) {
    int64_t found = 0;
    GE_FOR_ELEMENTS(call, i, count) {
        found += flags[i] != 0;
    }
    return found;
}

static ge_status infer_non_zero(ge_call *call) {
    ge_set_shape(call->out[0], GE_COUNTED(call->in[0]->rank, GE_UNKNOWN));
    return GE_OK;
}

static ge_status prepare_non_zero(ge_call *call, ge_setup *setup) {
    int64_t count = ge_tensor_count(call->in[0]);
    setup->scratch_bytes = call->in[0]->type == GE_BOOL ? 0 : count;
    setup->cost_ns = 50 + 2 * (double)count;
    return GE_OK;
}

static ge_status run_non_zero(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int64_t count = ge_tensor_count(x);
    uint8_t *flags = x->type == GE_BOOL ? x->data : call->scratch;
    if (x->type == GE_STRING) {
        GE_FOR_ELEMENTS(call, i, count) {
            flags[i] = ((const ge_string *)x->data)[i].length > 0;
        }
    } else if (x->type != GE_BOOL) {
        ops_convert_all(call, GE_BOOL, flags, 1, x->type, x->data, 1, count);
    }
    int64_t found = count_true(call, flags, count);
    GE_TRY(ops_check_cancelled(call));
    GE_TRY(ge_call_allocate_output(call, 0, 2, (int64_t[]){x->rank, found}));
    int64_t *coordinates = call->out[0]->data;
    int64_t next = 0, previous = 0;
    GE_FOR_ROWS(call, i, found > 0 ? count : 0, x->rank) {
        if (!flags[i]) {
            continue;
        }
        /* Carries the distance from the last one through the axes, which seldom divides. */
        for (int64_t axis = x->rank - 1, carry = i - previous; axis >= 0; axis--) {
            int64_t *at = &coordinates[axis * found + next], sum = (next ? at[-1] : 0) + carry;
            carry = sum < x->shape[axis] ? 0 : sum / x->shape[axis];
            *at = sum - carry * x->shape[axis];
        }
        previous = i;
        next++;
    }
    return GE_OK;
}

static ge_status infer_compress(ge_call *call) {
    int32_t axis;
    ge_tensor view;
    GE_TRY(ops_view_along_axis(call, &view, &axis));
    view.shape[axis] = GE_UNKNOWN;
    ge_copy_shape(call->out[0], &view);
    return GE_OK;
}

static ge_status run_compress(ge_call *call) {
    int32_t axis;
    ge_tensor view;
    GE_TRY(ops_view_along_axis(call, &view, &axis));
    ge_axis_view along = ge_view_around_axis(&view, axis);
    const uint8_t *flags = call->in[1]->data;
    int64_t count = ge_min(ge_tensor_count(call->in[1]), along.length);
    view.shape[axis] = count_true(call, flags, count);
    GE_TRY(ops_check_cancelled(call));
    GE_TRY(ge_call_allocate_output(call, 0, view.rank, view.shape));
    char *target = call->out[0]->data;
    int64_t bytes = along.inner * (int64_t)ge_type_size(view.type);
    GE_FOR_ROWS(call, k, ge_tensor_count(&view) > 0 ? along.outer : 0, count * along.inner) {
        GE_FOR_ROWS(call, i, count, along.inner) {
            if (flags[i]) {
                ops_copy(call, target, ops_at(&view, (k * along.length + i) * along.inner), bytes);
                target += bytes;
            }
        }
    }
    return GE_OK;
}

static ge_status infer_trilu(ge_call *call) {
    ge_copy_shape(call->out[0], call->in[0]);
    if (call->in[0]->rank < 2) {
        return ge_call_fail(call, "the input must hold matrices, but has the shape %s",
                            GE_SHAPE_TEXT(call->in[0]));
    }
    return ge_check_scalar(call, call->in[1], "k");
}

static ge_status run_trilu(ge_call *call) {
    const ge_tensor *y = call->out[0];
    int64_t height = y->shape[y->rank - 2];
    int64_t width = y->shape[y->rank - 1];
    int64_t diagonal = call->in[1] ? ge_min(ops_load_int(call->in[1], 0), width) : 0;
    bool is_upper = ge_node_int(call->node, "upper");
    GE_TRY(ops_run_view(call));
    GE_FOR_ROWS(call, row, ge_tensor_count(y) / width, width) {
        int64_t border = ge_clamp(row % height + diagonal + !is_upper, 0, width);
        ops_clear(call, ops_at(y, row * width + (is_upper ? 0 : border)),
                  (is_upper ? border : width - border) * (int64_t)ge_type_size(y->type));
    }
    return GE_OK;
}

static const ge_op ops[] = {
    OP("NonZero", 9, "X:all", "Y:int64", "", "",
       "The coordinates of the elements that are not zero or empty, with a row for each axis.",
       .flags = GE_OP_INFERS_UNRANKED, .infer = infer_non_zero,
       .kernel = {.run = run_non_zero, .prepare = prepare_non_zero}),
    OP("Compress", 9, "input:T condition:bool", "output:T", "T:all", "axis?:int",
       "The slices along an axis, or else the elements, for which the condition holds. It is read "
       "as a list, as far as the input reaches.",
       .infer = infer_compress, COSTS(run_compress, 1)),
    OP("Trilu", 14, "input:T k?:int64", "output:T", "T:all", "upper:int=1",
       "Keeps each matrix from diagonal k upwards, or downwards, and zeroes the rest.",
       .infer = infer_trilu, COSTS(run_trilu, 1)),
};

const ops_family ops_compress_family = {OPS(ops)};
