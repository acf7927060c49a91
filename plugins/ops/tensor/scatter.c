/* The Scatter ops, which write elements at given indices into a copy of a tensor. */
#include "indices.h"
#include "primitives/strided_copy.h"

enum { REPLACE, ADD, MULTIPLY, MAXIMUM, MINIMUM, MEAN };

/* The mean of an element's old value and its updates so far. For MEAN, scratch holds these. */
typedef struct running_mean {
    int64_t count;
    double sum;
    uint64_t remainder; /* what rounding the mean of integers down has left over */
} running_mean;

static void average(const ge_tensor *y, int64_t to, running_mean *seen, const ge_tensor *updates,
                    int64_t from) {
    int64_t count = ++seen->count + 1;
    if (ge_type_is_float(y->type)) {
        seen->sum += ops_load(updates, from) + (count == 2 ? ops_load(y, to) : 0);
        ops_store(y, to, seen->sum / (double)count);
        return;
    }
    /* Moves the mean by a share of the difference, since the sum may not fit 64 bits. */
    uint64_t bias = ge_type_is_signed(y->type) ? UINT64_C(1) << 63 : 0;
    uint64_t mean = (uint64_t)ops_load_int(y, to) + bias;
    uint64_t value = (uint64_t)ops_load_int(updates, from) + bias;
    uint64_t rest = seen->remainder + count + value % count - mean % count;
    mean += value / count - mean / count + rest / count - 1;
    seen->remainder = rest % count;
    ops_store_int(y, to, (int64_t)(mean - bias));
}

static double combine_reals(int64_t reduction, double old, double update) {
    if (reduction == ADD || reduction == MULTIPLY) {
        return reduction == ADD ? old + update : old * update;
    }
    return isnan(update) || (reduction == MAXIMUM ? update > old : update < old) ? update : old;
}

static uint64_t combine_integers(int64_t reduction, uint64_t old, uint64_t update, bool is_signed) {
    if (reduction == ADD || reduction == MULTIPLY) {
        return reduction == ADD ? old + update : old * update;
    }
    bool is_greater = is_signed ? (int64_t)update > (int64_t)old : update > old;
    return is_greater == (reduction == MAXIMUM) ? update : old;
}

static void combine(const ge_call *call, int64_t reduction, int64_t to, int64_t from) {
    const ge_tensor *y = call->out[0];
    const ge_tensor *updates = call->in[2];
    if (reduction == MEAN) {
        average(y, to, (running_mean *)call->scratch + to, updates, from);
    } else if (ge_type_is_float(y->type)) {
        ops_store(y, to, combine_reals(reduction, ops_load(y, to), ops_load(updates, from)));
    } else {
        ops_store_int(y, to,
                      (int64_t)combine_integers(reduction, ops_load_int(y, to),
                                                ops_load_int(updates, from),
                                                ge_type_is_signed(y->type)));
    }
}

static bool adds_floats(const ge_call *call, int64_t reduction) {
    return reduction == ADD && call->out[0]->type == GE_FLOAT32;
}

static void add_floats(const ge_call *call, const float *updates, int64_t count, float *y) {
    enum { LANES = 8 };
    GE_FOR_ROWS(call, group, count / LANES, LANES) {
        INDEPENDENT_ITERATIONS for (int i = 0; i < LANES; i++) {
            (y + group * LANES)[i] += (updates + group * LANES)[i];
        }
    }
    for (int64_t i = count - count % LANES; i < count; i++) {
        y[i] += updates[i];
    }
}

/* Applies `count` updates from `from` on to the output from `to` on. */
static void update(const ge_call *call, int64_t reduction, int64_t to, int64_t from,
                   int64_t count) {
    if (reduction == REPLACE) {
        ops_copy_elements(call, call->out[0], to, call->in[2], from, count);
        return;
    }
    if (adds_floats(call, reduction)) {
        add_floats(call, (const float *)call->in[2]->data + from, count,
                   (float *)call->out[0]->data + to);
        return;
    }
    GE_FOR_ELEMENTS(call, i, count) {
        combine(call, reduction, to + i, from + i);
    }
}

static size_t mean_bytes(const ge_call *call) {
    bool averages = ge_node_int(call->node, "reduction") == MEAN;
    return averages ? ge_tensor_count(call->in[0]) * sizeof(running_mean) : 0;
}

static ge_status start_output(ge_call *call) {
    ops_clear(call, call->scratch, (int64_t)mean_bytes(call));
    GE_TRY(ops_run_view(call));
    return ops_check_cancelled(call);
}

static ge_status prepare_scatter(ge_call *call, ge_setup *setup) {
    setup->scratch_bytes = mean_bytes(call);
    const ge_value *data = ge_node_input(call->node, 0);
    if (data != ge_node_input(call->node, 1) && data != ge_node_input(call->node, 2)) {
        ge_call_alias(call, GE_ALIAS_IN_PLACE, 0, 0, 0);
    }
    setup->cost_ns = 50 + ops_copy_ns((int64_t)ge_tensor_bytes(call->in[0])) +
                     3 * (double)ge_tensor_count(call->in[1]);
    return GE_OK;
}

static ge_status check_reduction(const ge_call *call) {
    return call->in[0]->type == GE_STRING && ge_node_int(call->node, "reduction") != REPLACE
               ? ge_call_fail(call, "strings can only be replaced, so reduction must be none")
               : GE_OK;
}

static ge_status infer_elements(ge_call *call) {
    GE_TRY(check_reduction(call));
    ge_tensor indices = *call->in[1];
    ge_copy_shape(call->out[0], call->in[0]);
    GE_TRY(ops_check_elements_shape(call));
    return ops_unify_shape(call, &indices, call->in[2], -1);
}

typedef struct element_job {
    ge_axis_view along;
    int64_t reduction;
} element_job;

static ge_status scatter_row(const ge_call *call, const ops_row *shared, const void *context) {
    const element_job job = *(const element_job *)context;
    const ops_row row = *shared;
    const ge_tensor indices = *call->in[1];
    int64_t size = (int64_t)ge_type_size(call->out[0]->type);
    char *y = call->out[0]->data;
    const char *updates = call->in[2]->data;
    bool is_float_sum = adds_floats(call, job.reduction);
    for (int64_t i = 0, from = row.start[0]; i < row.count; i++, from++) {
        int64_t position = ops_load_index(&indices, from, job.along.length);
        int64_t to = row.start[1] + i * row.step[1] + position * job.along.inner;
        if (is_float_sum) {
            ((float *)y)[to] += ((const float *)updates)[from];
        } else if (job.reduction == REPLACE) {
            ops_copy_bytes(y + to * size, updates + from * size, size);
        } else {
            combine(call, job.reduction, to, from);
        }
    }
    return GE_OK;
}

static ge_status run_elements(ge_call *call) {
    int32_t axis = ge_node_axis(call, call->in[0]->rank);
    GE_TRY(ops_check_indices(call, axis, 1));
    GE_TRY(start_output(call));
    element_job job = {ge_view_around_axis(call->in[0], axis),
                       ge_node_int(call->node, "reduction")};
    ops_iterator iterator;
    ops_elements_iterator(call, axis, &iterator);
    return ops_iterate(call, &iterator, scatter_row, &job);
}

static ge_status infer_nd(ge_call *call) {
    ge_tensor slices;
    GE_TRY(check_reduction(call));
    ge_copy_shape(call->out[0], call->in[0]);
    GE_TRY(ops_nd_slices_shape(call, 0, &slices));
    return slices.rank < 0 ? GE_OK : ops_unify_shape(call, &slices, call->in[2], -1);
}

static ge_status run_nd(ge_call *call) {
    const ge_tensor *indices = call->in[1];
    int32_t depth = (int32_t)indices->shape[indices->rank - 1];
    GE_TRY(ops_check_indices(call, 0, depth));
    GE_TRY(start_output(call));
    int64_t reduction = ge_node_int(call->node, "reduction");
    int64_t inner = ge_count_axes(call->in[0], depth, call->in[0]->rank);
    bool adds_elements = inner == 1 && adds_floats(call, reduction);
    GE_FOR_ROWS(call, i, ge_count_axes(indices, 0, indices->rank - 1), depth + inner) {
        int64_t position = ops_nd_slice_position(call, 0, 0, i);
        if (adds_elements) {
            ((float *)call->out[0]->data)[position] += ((const float *)call->in[2]->data)[i];
        } else {
            update(call, reduction, position * inner, i * inner, inner);
        }
    }
    return GE_OK;
}

static ge_status infer_tensor_scatter(ge_call *call) {
    ge_tensor *y = call->out[0];
    const ge_tensor *rows = call->in[1];
    int32_t axis;
    GE_TRY(ge_check_node_axis(call, &axis));
    ge_copy_shape(y, call->in[0]);
    GE_TRY(ops_unify_shape(call, y, rows, axis));
    if (axis == 0 || (y->shape[axis] >= 0 && rows->shape[axis] > y->shape[axis])) {
        return ge_call_fail(call, "the update %s does not fit along axis %d of the cache %s",
                            GE_SHAPE_TEXT(rows), axis, GE_SHAPE_TEXT(y));
    }
    ge_tensor batch = {.rank = 1, .shape = {y->shape[0]}};
    return call->in[2] ? ops_unify_shape(call, &batch, call->in[2], -1) : GE_OK;
}

static ge_status run_tensor_scatter(ge_call *call) {
    const ge_tensor *y = call->out[0];
    int32_t axis = ge_node_axis(call, y->rank);
    ge_axis_view along = ge_view_around_axis(y, axis);
    int64_t rows = call->in[1]->shape[axis];
    bool is_circular = ge_node_int(call->node, "mode");
    GE_TRY(ops_run_view(call));
    GE_FOR_ROWS(call, i, along.outer, rows * along.inner) {
        int64_t start =
            call->in[2] ? ops_load_int(call->in[2], i / (along.outer / y->shape[0])) : 0;
        if (!is_circular && (start < 0 || start > along.length - rows)) {
            return ge_call_fail(
                call, "%" PRId64 " rows from index %" PRId64 " on do not fit a cache of %" PRId64,
                rows, start, along.length);
        }
        GE_FOR_ROWS(call, row, rows, along.inner) {
            int64_t slot = (start % along.length + along.length + row) % along.length;
            ops_copy_elements(call, y, (i * along.length + slot) * along.inner, call->in[1],
                              (i * rows + row) * along.inner, along.inner);
        }
    }
    return GE_OK;
}

#define SCATTER(NAME, SINCE, ATTRIBUTE_LIST, SUMMARY, SUFFIX)                                      \
    OP(NAME, SINCE, "data:T indices:I updates:T", "output:T", INDEXED_TYPES, ATTRIBUTE_LIST,       \
       SUMMARY " An index out of range is an error.", .infer = infer_##SUFFIX,                     \
       .kernel = {.run = run_##SUFFIX, .prepare = prepare_scatter})
#define REDUCTION "reduction:none|add|mul|max|min|mean=none"

static const ge_op ops[] = {
    SCATTER("Scatter", 9, "axis:int=0", "The older name of ScatterElements.", elements),
    SCATTER("ScatterElements", 11, "axis:int=0 " REDUCTION,
            "For each index in turn, updates the element there along an axis.", elements),
    SCATTER("ScatterND", 11, REDUCTION,
            "Updates in turn the slices that tuples of indices address.", nd),
    OP("TensorScatter", 24, "past_cache:T update:T write_indices?:int64", "present_cache:T",
       "T:all", "axis:int=-2 mode:linear|circular=linear",
       "Writes rows into a cache, from an index of its own for each item of the batch.",
       .infer = infer_tensor_scatter,
       .kernel = {.run = run_tensor_scatter, .prepare = prepare_scatter}),
};

const ops_family ops_scatter_family = {OPS(ops)};
