/* The entry of the `cpu` plugin: chooses the ISA, and registers each area's ops for it. */
#include "emit.h"
#include "isa.h"

static ge_status init(ge_registry *registry) {
    cpu_isa isa;
    if (!cpu_isa_choose(&isa)) {
        return GE_INVALID;
    }
    (void)registry;
    return GE_OK;
}

GE_PLUGIN(cpu, "Tuned kernels and fusions for AVX-512, AVX2, NEON and plain C", init);
