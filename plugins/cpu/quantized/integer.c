/* Registers the 8-bit ops and rewrites, with the dot products that this machine has. */
#include "quantized.h"

ge_status cpu_register_integer(ge_registry *registry, const cpu_kernels *target) {
    GE_TRY(cpu_register_integer_products(registry, target));
    GE_TRY(cpu_register_integer_elementwise(registry, target));
    GE_TRY(cpu_register_integer_conversions(registry, target));
    GE_TRY(cpu_register_integer_pools(registry, target));
    GE_TRY(cpu_register_integer_moves(registry));
    GE_TRY(cpu_register_product_fusions(registry));
    return cpu_register_map_fusions(registry);
}
