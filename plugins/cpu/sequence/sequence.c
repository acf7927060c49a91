/* Registers the ops, kernels and rewrites for transformers, recurrent networks and dense layers. */
#include "sequence.h"
#include "parts.h"

ge_status cpu_register_sequence(ge_registry *registry, const cpu_isa *isa) {
    GE_TRY(cpu_register_attention(registry, isa));
    GE_TRY(cpu_register_attention_op(registry, isa));
    GE_TRY(cpu_register_chains(registry, isa));
    GE_TRY(cpu_register_dense(registry, isa));
    GE_TRY(cpu_register_matmul(registry, isa));
    GE_TRY(cpu_register_normalizations(registry, isa));
    GE_TRY(cpu_register_recurrent(registry, isa));
    GE_TRY(cpu_register_reductions(registry, isa));
    GE_TRY(cpu_register_softmax(registry, isa));
    GE_TRY(cpu_register_normalization_fusions(registry));
    GE_TRY(cpu_register_attention_fusions(registry));
    GE_TRY(cpu_register_dense_fusions(registry));
    GE_TRY(cpu_register_one_hot(registry));
    GE_TRY(cpu_register_picking(registry));
    return cpu_register_chain_fusions(registry);
}
