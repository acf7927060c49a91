/* Registers the 8-bit ops and rewrites, with the dot products that this machine has. */
#include "quantized.h"

#include <stdlib.h>

static bool may_use_quads(cpu_isa isa) {
    const cpu_integer_product_kernels *kernels = CPU_PICK_TABLE(cpu_integer_product, isa);
    /* A cap at AVX2 asks for what every such machine runs, so it leaves AVX-VNNI out. */
    const char *cap = getenv("GENGINE_ISA");
    bool is_capped = cap && strcmp(cap, cpu_isa_name(CPU_AVX2)) == 0;
    return !is_capped && kernels->has_quads && kernels->has_quads();
}

ge_status cpu_register_integer(ge_registry *registry, cpu_isa isa) {
    static const cpu_integer_target targets[CPU_ISA_COUNT][2] = {
        {{CPU_GENERIC, false}, {CPU_GENERIC, true}},
        {{CPU_NEON, false}, {CPU_NEON, true}},
        {{CPU_AVX2, false}, {CPU_AVX2, true}},
        {{CPU_AVX512, false}, {CPU_AVX512, true}},
    };
    const cpu_integer_target *target = &targets[isa][may_use_quads(isa)];
    GE_TRY(cpu_register_integer_products(registry, target));
    GE_TRY(cpu_register_integer_elementwise(registry, target));
    GE_TRY(cpu_register_integer_conversions(registry, target));
    GE_TRY(cpu_register_integer_pools(registry, target));
    GE_TRY(cpu_register_integer_moves(registry));
    GE_TRY(cpu_register_product_fusions(registry));
    return cpu_register_map_fusions(registry);
}
