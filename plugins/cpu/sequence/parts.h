/* The entry of each file in this folder, for sequence.c to call. */
#ifndef CPU_SEQUENCE_PARTS_H
#define CPU_SEQUENCE_PARTS_H

#include "common.h"

ge_status cpu_register_attention(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_attention_op(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_chains(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_dense(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_matmul(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_normalizations(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_recurrent(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_reductions(ge_registry *registry, const cpu_kernels *table);
ge_status cpu_register_softmax(ge_registry *registry, const cpu_kernels *table);

ge_status cpu_register_attention_fusions(ge_registry *registry);
ge_status cpu_register_chain_fusions(ge_registry *registry);
ge_status cpu_register_dense_fusions(ge_registry *registry);
ge_status cpu_register_normalization_fusions(ge_registry *registry);
ge_status cpu_register_one_hot(ge_registry *registry);
ge_status cpu_register_picking(ge_registry *registry);

#endif
