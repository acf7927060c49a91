/* Ops on indices: a check for negative ones, Gather with batch axes, and ArgMax. */
#include "litert.h"

#include <math.h>

/* ---- Indices ---- */

static ge_status run_indices(ge_call *call) {
    const ge_tensor x = *call->in[0];
    int64_t *indices = call->out[0]->data;
    int64_t count = ge_tensor_count(&x);
    GE_FOR_ELEMENTS(call, i, count) {
        indices[i] = litert_load(&x, i);
        if (indices[i] < 0) {
            return ge_call_fail(call, "index %" PRId64 " is negative", indices[i]);
        }
    }
    return GE_OK;
}

/* ---- Gather ---- */

typedef struct gather_axes {
    int32_t axis, batch_rank;
} gather_axes;

static ge_status read_axes(const ge_call *call, gather_axes *axes) {
    int32_t index_rank = call->in[1]->rank;
    GE_TRY(ge_check_node_axis(call, &axes->axis));
    int64_t batch_rank = ge_node_int(call->node, "batch_dims");
    batch_rank += batch_rank < 0 ? index_rank : 0;
    bool fits = batch_rank >= 0 && batch_rank <= ge_min(axes->axis, index_rank);
    for (int32_t i = 0; fits && i < batch_rank; i++) {
        fits = ge_unify_dimension(&(int64_t){call->in[0]->shape[i]}, call->in[1]->shape[i]);
    }
    axes->batch_rank = (int32_t)batch_rank;
    return fits ? GE_OK : ge_call_fail(call, "the data and the indices must share the batch axes");
}

static ge_status infer_gather(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const ge_tensor *indices = call->in[1];
    gather_axes axes;
    GE_TRY(read_axes(call, &axes));
    int64_t added = indices->rank - axes.batch_rank;
    if (x->rank - 1 + added > GE_MAX_RANK) {
        return ge_call_fail(call, "the result would have a rank above %d", GE_MAX_RANK);
    }
    call->out[0]->rank = (int32_t)(x->rank - 1 + added);
    for (int32_t i = 0; i < call->out[0]->rank; i++) {
        call->out[0]->shape[i] = i < axes.axis ? x->shape[i]
                                 : i < axes.axis + added
                                     ? indices->shape[axes.batch_rank + i - axes.axis]
                                     : x->shape[i + 1 - added];
    }
    return GE_OK;
}

static void gather_slices(const ge_call *call, const void *context, int64_t first, int64_t end,
                          void *scratch) {
    (void)scratch;
    const ge_tensor *x = call->in[0];
    const int64_t *indices = call->in[1]->data;
    gather_axes axes = *(const gather_axes *)context;
    int64_t index_count = ge_count_axes(call->in[1], axes.batch_rank, call->in[1]->rank);
    int64_t blocks = ge_count_axes(x, axes.batch_rank, axes.axis); /* in each item of the batch */
    int64_t bytes = ge_count_axes(x, axes.axis + 1, x->rank) * (int64_t)ge_type_size(x->type);
    for (int64_t i = first; i < end; i++) {
        int64_t block = i / index_count;
        int64_t slice =
            block * x->shape[axes.axis] + indices[block / blocks * index_count + i % index_count];
        memcpy((char *)call->out[0]->data + i * bytes, (const char *)x->data + slice * bytes,
               bytes);
    }
}

static ge_status run_gather(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const int64_t *indices = call->in[1]->data;
    gather_axes axes;
    GE_TRY(read_axes(call, &axes));
    int64_t length = x->shape[axes.axis];
    for (int64_t i = 0, count = ge_tensor_count(call->in[1]); i < count; i++) {
        if (indices[i] < 0 || indices[i] >= length) {
            return ge_call_fail(call, "index %" PRId64 " is out of range for an axis of %" PRId64,
                                indices[i], length);
        }
    }
    int64_t slice_size = ge_count_axes(x, axes.axis + 1, x->rank);
    return litert_parallel(call, ge_tensor_count(call->out[0]) / slice_size, slice_size,
                           gather_slices, &axes);
}

/* ---- ArgMax ---- */

static ge_status infer_argmax(ge_call *call) {
    const ge_tensor *x = call->in[0];
    bool is_known = call->in[1]->data;
    int32_t axis;
    GE_TRY(ge_check_count(call, call->in[1], "axis", 1));
    GE_TRY(ge_check_axis(call, is_known ? litert_load(call->in[1], 0) : 0, x->rank, &axis));
    if (is_known && x->shape[axis] == 0) {
        return ge_call_fail(call, "axis %d is empty", axis);
    }
    call->out[0]->rank = x->rank - 1;
    for (int32_t i = 0; i < x->rank - 1; i++) {
        call->out[0]->shape[i] = is_known ? x->shape[i + (i >= axis)] : GE_UNKNOWN;
    }
    return GE_OK;
}

/* Defines a search for the first of the best among `count` elements that lie `step` apart. */
#define SEARCH(NAME, T, is_missing, BEATS)                                                         \
    static int64_t NAME(const void *first, int64_t step, int64_t count) {                          \
        const T *x = first;                                                                        \
        int64_t i = 0;                                                                             \
        while (i < count && (is_missing)) {                                                        \
            i++;                                                                                   \
        }                                                                                          \
        int64_t winner = i < count ? i : 0;                                                        \
        for (T best = x[winner * step]; i < count; i++) {                                          \
            winner = x[i * step] BEATS best ? i : winner;                                          \
            best = x[i * step] BEATS best ? x[i * step] : best;                                    \
        }                                                                                          \
        return winner;                                                                             \
    }
SEARCH(find_greatest_float, float, isnan(x[i * step]), >)
SEARCH(find_least_float, float, isnan(x[i * step]), <)
SEARCH(find_greatest_integer, int32_t, false, >)
SEARCH(find_least_integer, int32_t, false, <)

static void search_lines(const ge_call *call, const void *context, int64_t first, int64_t end,
                         void *scratch) {
    (void)scratch;
    static int64_t (*const searches[2][2])(const void *, int64_t, int64_t) = {
        {find_least_integer, find_greatest_integer}, {find_least_float, find_greatest_float}};
    const ge_tensor *x = call->in[0];
    bool is_largest = ge_node_int(call->node, "largest");
    const ge_axis_view *view = context;
    int64_t length = view->length, inner = view->inner;
    for (int64_t i = first; i < end; i++) {
        int64_t start = inner == 1 ? i * length : i / inner * length * inner + i % inner;
        ((int64_t *)call->out[0]->data)[i] = searches[x->type == GE_FLOAT32][is_largest](
            (const int32_t *)x->data + start, inner, length);
    }
}

static ge_status run_argmax(ge_call *call) {
    int32_t axis;
    GE_TRY(ge_check_axis(call, litert_load(call->in[1], 0), call->in[0]->rank, &axis));
    ge_axis_view view = ge_view_around_axis(call->in[0], axis);
    return litert_parallel(call, view.outer * view.inner, view.length, search_lines, &view);
}

const ge_op litert_indices[] = {
    {.name = "litert.Indices",
     .inputs = "x:signed",
     .outputs = "y:int64",
     .summary = "Widens indices. A negative one is an error.",
     .kernel = {.run = run_indices}},
    {.name = "litert.Gather",
     .inputs = "data:T indices:int64",
     .outputs = "y:T",
     .types = "T:all",
     .attributes = "axis:int=0 batch_dims:int=0",
     .summary = "Gather with indices of its own for each position in the first `batch_dims` axes.",
     .infer = infer_gather,
     .kernel = {.run = run_gather}},
    {.name = "litert.ArgMax",
     .inputs = "x:float32|int32 axis!:int64",
     .outputs = "y:int64",
     .attributes = "largest:int=1",
     .summary = "The first index of the largest or smallest element along an axis. A NaN loses.",
     .infer = infer_argmax,
     .kernel = {.run = run_argmax}},
    {0},
};
