/* Det: the determinant. */
#include "primitives/op.h"

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int64_t size = ge_dimension(x, x->rank - 1);
    if (x->rank < 2 || !ge_unify_dimension(&size, x->shape[x->rank - 2])) {
        return ge_call_fail(call, "the shape %s does not end in a square matrix", GE_SHAPE_TEXT(x));
    }
    ge_set_shape(call->out[0], x->rank - 2, x->shape);
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    const ge_tensor *x = call->in[0];
    setup->task_scratch_bytes = ops_double_bytes(ge_count_axes(x, x->rank - 2, x->rank));
    return GE_OK;
}

/* Gaussian elimination with partial pivoting. */
static void eliminate(void *context, int64_t matrix, void *scratch) {
    const ge_call *call = context;
    int64_t size = call->in[0]->shape[call->in[0]->rank - 1];
    double *m = scratch;
    double determinant = 1;
    ops_load_n(call, call->in[0], matrix * size * size, 1, size * size, m);
    int64_t work = 0;
    for (int64_t k = 0; k < size && !ge_poll(call, &work, size); k++) {
        int64_t pivot = k;
        for (int64_t row = k + 1; row < size; row++) {
            pivot = fabs(m[row * size + k]) <= fabs(m[pivot * size + k]) ? pivot : row;
        }
        for (int64_t column = k; column < size; column++) {
            double kept = m[k * size + column];
            m[k * size + column] = m[pivot * size + column];
            m[pivot * size + column] = kept;
        }
        determinant *= pivot == k ? m[k * size + k] : -m[k * size + k];
        for (int64_t row = k + 1; row < size && m[k * size + k] != 0 && !ge_poll(call, &work, size);
             row++) {
            double factor = m[row * size + k] / m[k * size + k];
            for (int64_t column = k + 1; column < size; column++) {
                m[row * size + column] -= factor * m[k * size + column];
            }
        }
    }
    ops_store(call->out[0], matrix, determinant);
}

static ge_status run(ge_call *call) {
    ge_parallel_for(call, ge_tensor_count(call->out[0]), eliminate, call);
    return GE_OK;
}

static const ge_op ops[] = {
    OP("Det", 11, "X:T", "Y:T", "T:float|bfloat16", "", "The determinant of each square matrix.",
       .infer = infer, .kernel = {.run = run, .prepare = prepare}),
};

const ops_family ops_det_family = {OPS(ops)};
