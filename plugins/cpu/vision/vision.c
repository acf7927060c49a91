/* Registers the ops and rewrites for convolutional networks. */
#include "vision.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>

ge_status cpu_register_vision(ge_registry *registry, const cpu_isa *isa) {
    GE_TRY(cpu_register_blocks(registry, isa));
    GE_TRY(cpu_register_global_pools(registry, isa));
    GE_TRY(cpu_register_resize(registry, isa));
    GE_TRY(cpu_register_conv_transpose(registry));
    GE_TRY(cpu_register_phases(registry, isa));
    GE_TRY(cpu_register_volumes(registry));
    GE_TRY(cpu_register_lowerings(registry));
    return cpu_register_fusions(registry);
}
