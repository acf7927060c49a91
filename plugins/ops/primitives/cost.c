/* Estimates the cost of a kernel. */
#include "op.h"

ge_status ops_prepare_cost(ge_call *call, ge_setup *setup) {
    int64_t count = ge_max(ge_tensor_count(call->in[0]), ge_tensor_count(call->out[0]));
    setup->cost_ns = 10 + (double)count * ops_variant(call);
    return GE_OK;
}
