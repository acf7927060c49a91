/* Dropout, which is random only in training mode. */
#include "primitives/strided_copy.h"
#include "stream.h"

static ge_status infer_dropout(ge_call *call) {
    ops_set_output_shapes(call, 0, call->in[0]->rank, call->in[0]->shape);
    for (int32_t i = 1; i < call->in_count; i++) {
        GE_TRY(ge_check_scalar(call, call->in[i], i == 1 ? "ratio" : "training_mode"));
    }
    return GE_OK;
}

static ge_status run_inference(ge_call *call) {
    const ge_tensor *mask = call->out[1];
    if (mask) {
        ops_convert_all(call, mask->type, mask->data, 1, GE_BOOL, &(bool){true}, 0,
                        ge_tensor_count(mask));
    }
    return ops_run_view(call);
}

static ge_status run_dropout(ge_call *call) {
    if (!ops_load_or(call->in[2], 0, 0)) {
        return run_inference(call);
    }
    double ratio = ops_load_or(call->in[1], 0, 0.5);
    if (!(ratio >= 0 && ratio < 1)) {
        return ge_call_fail(call, "ratio must be at least 0 and below 1, but is %g", ratio);
    }
    uint64_t key = ops_random_key(call);
    GE_FOR_ELEMENTS(call, i, ge_tensor_count(call->in[0])) {
        bool keeps = ge_random_uniform(key, i) >= ratio;
        ops_store(call->out[0], i, keeps ? ops_load(call->in[0], i) / (1 - ratio) : 0);
        if (call->out[1]) {
            ((uint8_t *)call->out[1]->data)[i] = keeps;
        }
    }
    return GE_OK;
}

#define INFERENCE(SINCE, MASK, ATTRIBUTE_LIST)                                                     \
    OP("Dropout", SINCE, "data:T", "output:T mask?:" MASK, "T:float|bfloat16", ATTRIBUTE_LIST,     \
       "Passes its input on, as in inference, with a mask that keeps everything.",                 \
       .infer = infer_dropout, .kernel.run = run_inference)

static const ge_op ops[] = {
    INFERENCE(1, "T", "ratio:float=0.5 is_test:int=0"),
    INFERENCE(10, "bool", "ratio:float=0.5"),
    OP("Dropout", 12, "data:T ratio?:float|narrow training_mode?:bool", "output:T mask?:bool",
       "T:float|narrow", "seed?:int",
       "Passes its input on or, in training mode, zeroes random elements and scales the rest.",
       .flags = GE_OP_RANDOM, .infer = infer_dropout, .kernel.run = run_dropout),
};

const ops_family ops_dropout_family = {OPS(ops)};
