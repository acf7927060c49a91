/* Shape and Size. Their results are known once the shapes are, so prepare computes them. */
#include "primitives/symbolic.h"

static ge_status infer_shape(ge_call *call) {
    call->out[0]->rank = 1;
    if (call->in[0]->rank >= 0) {
        ge_range axes = ops_shape_range(call->node, call->in[0]->rank);
        call->out[0]->shape[0] = axes.end - axes.first;
    }
    return GE_OK;
}

static ge_status prepare_shape(ge_call *call, ge_setup *setup) {
    ge_range axes = ops_shape_range(call->node, call->in[0]->rank);
    setup->cost_ns = 5;
    return ge_call_keep(call, call->in[0]->shape + axes.first, ge_tensor_bytes(call->out[0]));
}

static ge_status run_shape(ge_call *call) {
    memcpy(call->out[0]->data, call->prepared, ge_tensor_bytes(call->out[0]));
    return GE_OK;
}

static ge_status infer_size(ge_call *call) {
    call->out[0]->rank = 0;
    return GE_OK;
}

static ge_status prepare_size(ge_call *call, ge_setup *setup) {
    setup->cost_ns = 5;
    return ge_call_keep(call, &(int64_t){ge_tensor_count(call->in[0])}, sizeof(int64_t));
}

#define OF_SHAPES (GE_OP_INFERS_UNRANKED | GE_OP_READS_SHAPES_ONLY)

static const ge_op ops[] = {
    OP("Shape", 1, "data:all", "shape:int64", "", "start:int=0 end?:int",
       "The input's dimensions, from `start` up to `end`.", .flags = OF_SHAPES,
       .infer = infer_shape, .kernel = {.run = run_shape, .prepare = prepare_shape}),
    OP("Size", 1, "data:all", "size:int64", "", "", "The number of elements.", .flags = OF_SHAPES,
       .infer = infer_size, .kernel = {.run = run_shape, .prepare = prepare_size}),
};

const ops_family ops_shape_family = {OPS(ops)};
