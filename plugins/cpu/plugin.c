/* The entry of the `cpu` plugin: chooses the ISA, and registers each area's ops for it. */
#include "kernels/table.h"
#include "layout/layout.h"
#include "quantized/quantized.h"
#include "sequence/sequence.h"
#include "vision/vision.h"

#include <stdlib.h>

static ge_status init(ge_registry *registry) {
    const cpu_kernels *table = cpu_select_kernels(getenv("GENGINE_ISA"));
    if (!table) {
        return ge_registry_fail(registry, "GENGINE_ISA must be avx512, avx2, neon or generic");
    }

    GE_TRY(cpu_register_transpose(registry, table));
    GE_TRY(cpu_register_sinking(registry));
    GE_TRY(cpu_register_vision(registry, table));
    GE_TRY(cpu_register_integer(registry, table));
    return cpu_register_sequence(registry, table);
}

GE_PLUGIN(cpu, "Tuned kernels and fusions for AVX-512, AVX2, NEON and plain C", init);
