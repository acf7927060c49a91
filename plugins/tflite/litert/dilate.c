/* Spreads a tensor's elements apart, with a filler between them. */
#include "litert.h"

enum { IN_X, IN_FACTORS, IN_FILLER };

static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[IN_X];
    const int64_t *factors = call->in[IN_FACTORS]->data;
    GE_TRY(ge_check_count(call, call->in[IN_FACTORS], "factors", x->rank));
    GE_TRY(ge_check_count(call, call->in[IN_FILLER], "the filler", 1));
    GE_TRY(ge_set_rank(call, call->out[0], x->rank));
    for (int32_t i = 0; factors && i < x->rank; i++) {
        if (factors[i] < 1) {
            return ge_call_fail(call, "the factor of axis %d is not positive", i);
        }
        if (x->shape[i] > 1 && factors[i] > 1) {
            int64_t span = ge_multiply_dimensions(x->shape[i] - 1, factors[i]);
            call->out[0]->shape[i] = span + (span < INT64_MAX);
        } else if (x->shape[i] >= 0 || factors[i] == 1) {
            call->out[0]->shape[i] = x->shape[i];
        }
    }
    return GE_OK;
}

/* The last axes whose factor is 1 are copied as one block. */
static ge_status run(ge_call *call) {
    const ge_tensor *x = call->in[IN_X];
    const ge_tensor *y = call->out[0];
    const int64_t *factors = call->in[IN_FACTORS]->data;
    int64_t size = (int64_t)ge_type_size(x->type);
    int64_t total = ge_tensor_count(y);
    GE_FOR_ELEMENTS(call, i, total) {
        memcpy((char *)y->data + i * size, call->in[IN_FILLER]->data, size);
    }
    int32_t rank = x->rank;
    for (; rank > 0 && factors[rank - 1] == 1; rank--) {
        size *= x->shape[rank - 1];
    }
    int64_t count = ge_count_axes(x, 0, rank);
    GE_FOR_ROWS(call, i, count, size) {
        int64_t place = 0;
        for (int64_t axis = rank - 1, rest = i, stride = 1; axis >= 0; axis--) {
            place += rest % x->shape[axis] * factors[axis] * stride;
            rest /= x->shape[axis];
            stride *= y->shape[axis];
        }
        memcpy((char *)y->data + place * size, (const char *)x->data + i * size, size);
    }
    return GE_OK;
}

static ge_status expand(ge_graph *graph, const ge_node *node, const void *data) {
    (void)data;
    if (ge_same_shape(ge_value_tensor(ge_node_input(node, IN_X)),
                      ge_value_tensor(ge_node_output(node, 0)))) {
        ge_graph_replace(graph, ge_node_output(node, 0), ge_node_input(node, IN_X));
    }
    return GE_OK;
}

const ge_op litert_dilate[] = {
    {.name = "litert.Dilate",
     .inputs = "x:T factors!:int64 filler:T",
     .outputs = "y:T",
     .types = "T:all",
     .summary = "Puts one filler fewer than an axis's factor between its elements.",
     .infer = infer,
     .kernel = {.run = run},
     .expand = expand},
    {0},
};
