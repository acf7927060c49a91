/* Registers the ops, kernels and rewrites for transformers, recurrent networks and dense layers. */
#include "sequence.h"
#include "parts.h"

ge_status cpu_register_sequence(ge_registry *registry, const cpu_isa *isa) {
    TRY(cpu_register_attention(registry, isa));
    TRY(cpu_register_attention_op(registry, isa));
    TRY(cpu_register_chains(registry, isa));
    TRY(cpu_register_dense(registry, isa));
    TRY(cpu_register_matmul(registry, isa));
    TRY(cpu_register_normalizations(registry, isa));
    TRY(cpu_register_recurrent(registry, isa));
    TRY(cpu_register_reductions(registry, isa));
    TRY(cpu_register_softmax(registry, isa));
    TRY(cpu_register_normalization_fusions(registry));
    TRY(cpu_register_attention_fusions(registry));
    TRY(cpu_register_dense_fusions(registry));
    TRY(cpu_register_one_hot(registry));
    TRY(cpu_register_picking(registry));
    return cpu_register_chain_fusions(registry);
}
