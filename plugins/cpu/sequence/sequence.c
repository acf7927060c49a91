/* Registers the ops, kernels and rewrites for transformers, recurrent networks and dense layers. */
#include "sequence.h"
#include "parts.h"

ge_status cpu_register_sequence(ge_registry *registry, const cpu_kernels *table) {
    GE_TRY(cpu_register_attention(registry, table));
    GE_TRY(cpu_register_attention_op(registry, table));
    GE_TRY(cpu_register_chains(registry, table));
    GE_TRY(cpu_register_dense(registry, table));
    GE_TRY(cpu_register_matmul(registry, table));
    GE_TRY(cpu_register_normalizations(registry, table));
    GE_TRY(cpu_register_recurrent(registry, table));
    GE_TRY(cpu_register_reductions(registry, table));
    GE_TRY(cpu_register_softmax(registry, table));
    GE_TRY(cpu_register_normalization_fusions(registry));
    GE_TRY(cpu_register_attention_fusions(registry));
    GE_TRY(cpu_register_dense_fusions(registry));
    GE_TRY(cpu_register_one_hot(registry));
    GE_TRY(cpu_register_picking(registry));
    return cpu_register_chain_fusions(registry);
}
