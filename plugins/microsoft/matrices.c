/* CDist and Inverse, which the converters of scikit-learn and PyTorch emit. */
#include "microsoft.h"

#include <math.h>

/* ---- CDist ---- */

static ge_status infer_distances(ge_call *call) {
    const ge_tensor *a = call->in[0], *b = call->in[1];
    GE_TRY(ge_check_shape(call, a, "A", GE_COUNTED(GE_UNKNOWN, GE_UNKNOWN)));
    GE_TRY(ge_check_shape(call, b, "B", GE_COUNTED(GE_UNKNOWN, a->shape[1])));
    ge_set_shape(call->out[0], GE_COUNTED(a->shape[0], b->shape[0]));
    return GE_OK;
}

/* |a|^2 + |b|^2 - 2 a b, which is one matrix product. Rounding can take it below 0. */
static ge_status expand_distances(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *a = ge_node_input(node, 0), *b = GE_EMIT(graph, "Transpose", ge_node_input(node, 1));
    ge_value *y = GE_EMIT(graph, "MatMul", a, ms_scale(graph, b, -2));
    y = ms_add(graph, y, GE_EMIT(graph, "ReduceSumSquare", b, GE_EMIT_INTS(graph, 0)));
    y = ms_add(graph, y, GE_EMIT(graph, "ReduceSumSquare", a, GE_EMIT_INTS(graph, 1)));
    y = GE_EMIT(graph, "Relu", y);
    return ms_replace(graph, node, 0, ge_node_int(node, "metric") ? GE_EMIT(graph, "Sqrt", y) : y);
}

/* ---- Inverse ---- */

static ge_status infer_inverse(ge_call *call) {
    ge_tensor *y = call->out[0];
    ge_copy_shape(y, call->in[0]);
    if (y->rank < 2 || !ge_unify_dimension(&y->shape[y->rank - 1], y->shape[y->rank - 2])) {
        return ge_call_fail(call, "the shape %s is not that of square matrices", GE_SHAPE_TEXT(y));
    }
    return GE_OK;
}

/* The kernel sees only float64. */
static ge_status expand_inverse(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    ge_value *x = ge_node_input(node, 0);
    if (ms_type(x) == GE_FLOAT64) {
        return GE_OK;
    }
    x = ge_emit_cast(graph, x, GE_FLOAT64);
    return ms_replace(graph, node, 0, GE_EMIT(graph, MS_DOMAIN "Inverse", x));
}

static ge_status prepare_inverse(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    int64_t size = x->shape[x->rank - 1];
    setup->task_scratch_bytes = ge_tensor_count(x) ? 2 * sizeof(double) * size * size : 0;
    setup->flops = 4 * (double)size * (double)ge_tensor_count(x);
    setup->cost_ns = 50 + setup->flops / 2;
    return GE_OK;
}

/* One step of Gauss-Jordan elimination with partial pivoting, on rows of `2 * size`. */
static void eliminate(const ge_call *call, double *rows, int64_t size, int64_t column) {
    int64_t width = 2 * size;
    double *own = rows + column * width, *best = own;
    for (double *row = own; row < rows + size * width; row += width) {
        best = fabs(row[column]) > fabs(best[column]) ? row : best;
    }
    double pivot = best[column];
    for (int64_t j = column; j < width; j++) {
        double scaled = best[j] / pivot;
        best[j] = own[j];
        own[j] = scaled;
    }
    GE_FOR_ROWS(call, i, size, width) {
        double *row = rows + i * width, factor = row[column];
        for (int64_t j = column; row != own && j < width; j++) {
            row[j] -= factor * own[j];
        }
    }
}

static void invert(void *context, int64_t index, void *scratch) {
    const ge_call *call = context;
    int64_t size = call->in[0]->shape[call->in[0]->rank - 1];
    const double *x = (const double *)call->in[0]->data + index * size * size;
    double *y = (double *)call->out[0]->data + index * size * size, *rows = scratch;
    GE_FOR_ROWS(call, i, size, size) {
        for (int64_t j = 0; j < 2 * size; j++) {
            rows[2 * i * size + j] = j < size ? x[i * size + j] : j == size + i;
        }
    }
    for (int64_t column = 0; column < size && !ge_call_cancelled(call); column++) {
        eliminate(call, rows, size, column);
    }
    GE_FOR_ROWS(call, i, size, size) {
        memcpy(y + i * size, rows + (2 * i + 1) * size, (size_t)size * sizeof *y);
    }
}

static ge_status run_inverse(ge_call *call) {
    ge_parallel_for(call, ge_count_axes(call->in[0], 0, call->in[0]->rank - 2), invert, call);
    return GE_OK;
}

static const ge_op ops[] = {
    MS_OP("CDist", "A:T B:T", "C:T", "T:float32|float64",
          "metric:sqeuclidean|euclidean=sqeuclidean",
          "The distance of each row of A from each row of B.", .infer = infer_distances,
          .expand = expand_distances),
    MS_OP("Inverse", "X:T", "Y:T", "T:float", "",
          "The inverse of each square matrix. That of a singular one is not finite.",
          .infer = infer_inverse, .expand = expand_inverse,
          .kernel = {.prepare = prepare_inverse, .run = run_inverse}),
};

const ms_family ms_matrices_family = {ops, GE_COUNT_OF(ops)};
