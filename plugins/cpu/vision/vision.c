/* Registers the ops and rewrites for convolutional networks. */
#include "vision.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>

ge_status cpu_register_vision(ge_registry *registry, const cpu_kernels *table) {
    GE_TRY(cpu_register_blocks(registry, table));
    GE_TRY(cpu_register_global_pools(registry, table));
    GE_TRY(cpu_register_resize(registry, table));
    GE_TRY(cpu_register_conv_transpose(registry));
    GE_TRY(cpu_register_phases(registry, table));
    GE_TRY(cpu_register_volumes(registry));
    GE_TRY(cpu_register_lowerings(registry));
    return cpu_register_fusions(registry);
}
