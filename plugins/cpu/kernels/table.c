/* Fills the table of microkernels from the CPU's features, as far as GENGINE_ISA allows. */
#include "table.h"

#include <pthread.h>

/* Puts cpu_<group>_<variant> in the table if the CPU has all the `required` features. */
#define USE(required, group, variant)                                                              \
    do {                                                                                           \
        extern const cpu_##group##_kernels cpu_##group##_##variant;                                \
        if (ge_cpu_has(features, required)) {                                                      \
            table.group = &cpu_##group##_##variant;                                                \
        }                                                                                          \
    } while (0)

/* The groups that are written over simd/vector.h, and so exist for every instruction set. */
#define USE_PORTABLE_GROUPS(required, isa)                                                         \
    USE(required, activation, isa);                                                                \
    USE(required, elementwise, isa);                                                               \
    USE(required, reduce, isa);                                                                    \
    USE(required, softmax, isa);                                                                   \
    USE(required, decode, isa);                                                                    \
    USE(required, search, isa);                                                                    \
    USE(required, wide, isa);                                                                      \
    USE(required, planar, isa);                                                                    \
    USE(required, sample, isa);                                                                    \
    USE(required, narrow, isa);                                                                    \
    USE(required, transpose, isa);                                                                 \
    USE(required, gemm, isa);                                                                      \
    USE(required, sparse, isa);                                                                    \
    USE(required, halved, isa);                                                                    \
    USE(required, winograd, isa);                                                                  \
    USE(required, channelwise, isa);                                                               \
    USE(required, blocked, isa);                                                                   \
    USE(required, qgemm, isa);                                                                     \
    USE(required, qwinograd, isa);                                                                 \
    USE(required, qelementwise, isa)

/* A later line overrides an earlier one. */
cpu_kernels cpu_kernels_for(ge_cpu_features features) {
    cpu_kernels table = {.features = features};
    USE_PORTABLE_GROUPS(0, generic);
#if defined(__x86_64__)
    USE_PORTABLE_GROUPS(GE_CPU_X86_V3, avx2);
    USE(GE_CPU_X86_V3, shuffle, avx2);
    USE(GE_CPU_X86_V3, convert, avx2);
    USE(GE_CPU_X86_V3, qsplit, avx2);
    USE(GE_CPU_X86_V3, qburst, avx2);
    USE(GE_CPU_X86_V3 | GE_CPU_AVX_VNNI, qgemm, dot_avx2);
    USE(GE_CPU_X86_V3 | GE_CPU_AVX_VNNI, blocked, dot_avx2);
    USE_PORTABLE_GROUPS(GE_CPU_X86_V4, avx512);
    USE(GE_CPU_X86_V4, qsplit, avx512);
    USE(GE_CPU_X86_V4, qburst, avx512);
    USE(GE_CPU_X86_V4 | GE_CPU_AVX512_VNNI, qgemm, dot_avx512);
    USE(GE_CPU_X86_V4 | GE_CPU_AVX512_VNNI, blocked, dot_avx512);
    USE(GE_CPU_X86_V4 | GE_CPU_AVX512_VNNI | GE_CPU_AMX, qgemm, matrix_avx512);
    USE(GE_CPU_X86_V4 | GE_CPU_AVX512_BF16, rounded, avx512);
    USE(GE_CPU_X86_V4 | GE_CPU_AVX512_BF16 | GE_CPU_AMX, rounded, matrix_avx512);
#elif defined(__aarch64__)
    USE_PORTABLE_GROUPS(GE_CPU_NEON, neon);
    USE(GE_CPU_NEON, shuffle, neon);
    USE(GE_CPU_NEON, convert, neon);
    USE(GE_CPU_NEON | GE_CPU_DOTPROD, qgemm, dot_neon);
    USE(GE_CPU_NEON | GE_CPU_DOTPROD, blocked, dot_neon);
    USE(GE_CPU_NEON | GE_CPU_DOTPROD | GE_CPU_I8MM, qgemm, matrix_neon);
    USE(GE_CPU_NEON | GE_CPU_BF16, rounded, neon);
#endif
    return table;
}

/* One for each cap, since the engines of one process may differ in theirs. */
static cpu_kernels tables[GE_COUNT_OF(ge_cpu_caps)];

static void fill_tables(void) {
    ge_cpu_features features = cpu_detect_features();
    for (size_t i = 0; i < GE_COUNT_OF(ge_cpu_caps); i++) {
        tables[i] = cpu_kernels_for(features & ge_cpu_caps[i].mask);
    }
}

const cpu_kernels *cpu_select_kernels(const char *isa) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, fill_tables);
    int cap = ge_cpu_find_cap(isa);
    return cap < 0 ? NULL : &tables[cap];
}
