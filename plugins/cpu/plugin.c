/* The entry of the `cpu` plugin: chooses the ISA, and registers each area's ops for it. */
#include "isa.h"
#include "layout/layout.h"
#include "quantized/quantized.h"
#include "sequence/sequence.h"
#include "vision/vision.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>

static ge_status init(ge_registry *registry) {
    cpu_isa isa;
    if (!cpu_isa_choose(&isa)) {
        return ge_registry_fail(registry, "GENGINE_ISA must be avx512, avx2, neon or generic");
    }
    /* Ops carry the choice as a pointer that lasts. */
    static const cpu_isa lasting[CPU_ISA_COUNT] = {CPU_GENERIC, CPU_NEON, CPU_AVX2, CPU_AVX512};
    GE_TRY(cpu_register_transpose(registry, &lasting[isa]));
    GE_TRY(cpu_register_sinking(registry));
    GE_TRY(cpu_register_vision(registry, &lasting[isa]));
    GE_TRY(cpu_register_integer(registry, isa));
    return cpu_register_sequence(registry, &lasting[isa]);
}

GE_PLUGIN(cpu, "Tuned kernels and fusions for AVX-512, AVX2, NEON and plain C", init);
