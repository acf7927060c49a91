/* Registers the ops and rewrites for convolutional networks. */
#include "vision.h"
#include "emit.h"

ge_status cpu_register_vision(ge_registry *registry, const cpu_isa *isa) {
    TRY(cpu_register_blocks(registry, isa));
    TRY(cpu_register_global_pools(registry, isa));
    TRY(cpu_register_resize(registry, isa));
    TRY(cpu_register_conv_transpose(registry));
    TRY(cpu_register_phases(registry, isa));
    TRY(cpu_register_volumes(registry));
    TRY(cpu_register_lowerings(registry));
    return cpu_register_fusions(registry);
}
