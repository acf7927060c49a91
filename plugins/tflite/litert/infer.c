/* The shape checks that several `litert` ops share. */
#include "litert.h"

ge_status litert_check_count(const ge_call *call, int32_t input, const char *name, int64_t count) {
    int64_t has = call->in[input] ? ge_tensor_count(call->in[input]) : GE_UNKNOWN;
    if (has >= 0 && count >= 0 && has != count) {
        return ge_call_fail(call, "the size of %s must be %" PRId64 ", but is %" PRId64, name,
                            count, has);
    }
    return GE_OK;
}

ge_status litert_infer_resize(ge_call *call) {
    const ge_tensor *x = call->in[0];
    const int64_t *size = call->in[1]->data;
    GE_TRY(litert_check_count(call, 1, "size", 2));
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
