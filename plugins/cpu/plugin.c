/* The entry of the `cpu` plugin: chooses the ISA, and registers each area's ops for it. */
#include "emit.h"
#include "isa.h"
#include "sequence/sequence.h"

static ge_status init(ge_registry *registry) {
    cpu_isa isa;
    if (!cpu_isa_choose(&isa)) {
        return GE_INVALID;
    }
    return cpu_register_sequence(registry, isa);
}

GE_PLUGIN(cpu, "Tuned kernels and fusions for AVX-512, AVX2, NEON and plain C", init);
