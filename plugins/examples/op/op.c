/* A plugin with one op: the difference between elements `lag` apart, along the last axis.
 *
 *     cc -shared -fPIC -O2 $(pkg-config --cflags gengine) *.c -o example.so
 */
#include <gengine/kit/shape.h>

/* The shape rule. It also runs while a graph loads, when a dimension may be unknown (negative). */
static ge_status infer(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int64_t lag = ge_node_int(call->node, "lag");
    int64_t length = x->rank > 0 ? x->shape[x->rank - 1] : 0;
    if (lag < 1 || (length >= 0 && lag > length)) {
        return ge_call_fail(call, "lag must be from 1 to the length of the last axis, not %lld",
                            (long long)lag);
    }
    ge_tensor *y = call->out[0];
    ge_copy_shape(y, x);
    y->shape[x->rank - 1] = length < 0 ? GE_UNKNOWN : length - lag;
    return GE_OK;
}

/* The kernel. The host has checked the types, and has allocated an output that is not empty. */
static ge_status run(ge_call *call) {
    const ge_tensor *x = call->in[0];
    int64_t length = x->shape[x->rank - 1];
    int64_t lag = length - call->out[0]->shape[x->rank - 1];
    const float *row = x->data;
    float *result = call->out[0]->data;
    for (int64_t rows = ge_tensor_count(x) / length; rows > 0; rows--, row += length) {
        for (int64_t i = lag; i < length; i++) {
            *result++ = row[i] - row[i - lag];
        }
    }
    return GE_OK;
}

static ge_status init(ge_registry *registry) {
    static const ge_op difference = {
        .name = "example.Difference",
        .inputs = "x:float32",
        .outputs = "y:float32",
        .attributes = "lag:int=1",
        .summary = "Subtracts from each element the one `lag` before it, along the last axis.",
        .infer = infer,
        .kernel.run = run,
    };
    return ge_register_ops(registry, &difference, 1);
}

GE_PLUGIN(example, "the Difference op", init);
