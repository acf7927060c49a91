/* The shape checks that several `litert` ops share. */
#include "litert.h"

ge_status litert_infer_resize(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const int64_t *size = call->in[1]->data;
    GE_TRY(ge_check_count(call, call->in[1], "size", 2));
    if (x->rank != 4) {
        return ge_call_fail(call, "the image must have rank 4, but has rank %d", x->rank);
    }
    ge_copy_shape(call->out[0], x);
    for (int i = 0; i < 2; i++) {
        if (size && (size[i] <= 0 || size[i] > INT32_MAX || x->shape[i + 1] == 0)) {
            return ge_call_fail(call, "axis %d cannot get the size %" PRId64, i + 1, size[i]);
        }
        call->out[0]->shape[i + 1] = size ? size[i] : GE_UNKNOWN;
    }
    return GE_OK;
}
