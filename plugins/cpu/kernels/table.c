/* Fills the table of microkernels from the CPU's features, as far as GENGINE_ISA allows. */
#include "table.h"

#include <pthread.h>

/* Puts cpu_<group>_<variant> in the table if the CPU has all the `required` features. */
#define USE(required, group, variant)                                                              \
    do {                                                                                           \
        extern const cpu_##group##_kernels cpu_##group##_##variant;                                \
        if ((features & (required)) == (required)) {                                               \
            table.group = &cpu_##group##_##variant;                                                \
        }                                                                                          \
    } while (0)

/* The groups that are written over simd/vector.h, and so exist for every instruction set. */
#define USE_PORTABLE_GROUPS(required, isa)                                                         \
    USE(required, activation, isa);                                                                \
    USE(required, elementwise, isa);                                                               \
    USE(required, reduce, isa);                                                                    \
    USE(required, transpose, isa);                                                                 \
    USE(required, gemm, isa);                                                                      \
    USE(required, sparse, isa);                                                                    \
    USE(required, winograd, isa);                                                                  \
    USE(required, channelwise, isa);                                                               \
    USE(required, qgemm, isa);                                                                     \
    USE(required, qwinograd, isa);                                                                 \
    USE(required, qelementwise, isa)

/* A later line overrides an earlier one. */
cpu_kernels cpu_kernels_for(cpu_features features) {
    cpu_kernels table = {0};
    USE_PORTABLE_GROUPS(0, generic);
#if defined(__x86_64__)
    USE_PORTABLE_GROUPS(CPU_X86_V3, avx2);
    USE(CPU_X86_V3, qsplit, avx2);
    USE(CPU_X86_V3 | CPU_HAS_AVX_VNNI, qgemm, dot_avx2);
    USE_PORTABLE_GROUPS(CPU_X86_V4, avx512);
    USE(CPU_X86_V4, qsplit, avx512);
    USE(CPU_X86_V4 | CPU_HAS_AVX512_VNNI, qgemm, dot_avx512);
#elif defined(__aarch64__)
    USE_PORTABLE_GROUPS(CPU_HAS_NEON, neon);
    USE(CPU_HAS_NEON | CPU_HAS_DOTPROD, qgemm, dot_neon);
#endif
    return table;
}

/* The values of GENGINE_ISA. Each is a cap, so one for x86 still lets Arm use NEON. A cap at AVX2
 * asks for what every such machine runs, and so leaves out AVX-VNNI and Arm's dot product. */
static const struct {
    const char *name;
    cpu_features mask;
} caps[] = {
    {"", UINT32_MAX},
    {"avx512", UINT32_MAX},
    {"avx2", CPU_X86_V3 | CPU_HAS_NEON},
    {"neon", CPU_HAS_NEON | CPU_HAS_DOTPROD},
    {"generic", 0},
};

/* One for each cap, since the engines of one process may differ in theirs. */
static cpu_kernels tables[GE_COUNT_OF(caps)];

static void fill_tables(void) {
    cpu_features features = cpu_detect_features();
    for (size_t i = 0; i < GE_COUNT_OF(caps); i++) {
        tables[i] = cpu_kernels_for(features & caps[i].mask);
    }
}

const cpu_kernels *cpu_select_kernels(const char *isa) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    for (size_t i = 0; i < GE_COUNT_OF(caps); i++) {
        if (strcmp(isa ? isa : "", caps[i].name) == 0) {
            return &tables[i];
        }
    }
    return NULL;
}
