/* Registers the families of neural-network ops. */
#include "nn.h"
#include "primitives/common.h"

static ge_status (*const families[])(ge_registry *) = {
    ops_register_attention,      ops_register_convolution,   ops_register_einsum,
    ops_register_fourier,        ops_register_grid,          ops_register_loss,
    ops_register_matrix,         ops_register_normalization, ops_register_pool,
    ops_register_quantize,       ops_register_recurrent,     ops_register_region,
    ops_register_resize,         ops_register_softmax,       ops_register_spectral_weights,
    ops_register_stateful,       ops_register_suppression,   ops_register_unpool,
    ops_register_weight_folding, ops_register_ort_quantized,
};

ge_status ops_register_nn(ge_registry *registry) {
    for (size_t i = 0; i < GE_COUNT_OF(families); i++) {
        GE_TRY(families[i](registry));
    }
    return GE_OK;
}
