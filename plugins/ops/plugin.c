/* The `ops` plugin: ONNX's ops with their shape rules and plain kernels. */
#include "nn/nn.h"
#include "primitives/families.h"

#define LIST_FAMILY(NAME) ops_register_##NAME,

static ge_status (*const families[])(ge_registry *) = {OPS_FAMILIES(LIST_FAMILY) ops_register_nn};

static ge_status init(ge_registry *registry) {
    for (size_t i = 0; i < GE_COUNT_OF(families); i++) {
        GE_TRY(families[i](registry));
    }
    return GE_OK;
}

GE_PLUGIN(ops, "ONNX's ops, with shape rules and plain kernels", init);
