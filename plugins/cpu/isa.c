/* Finds what this machine's CPU can run, and how large its cache is. */
#include "isa.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *cpu_isa_name(cpu_isa isa) {
    static const char names[CPU_ISA_COUNT][8] = {"generic", "neon", "avx2", "avx512"};
    return names[isa];
}

bool cpu_isa_available(cpu_isa isa) {
    switch (isa) {
#if defined(__x86_64__)
    case CPU_AVX512:
#ifndef CPU_EMULATE_AVX512
        return __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
#endif
    case CPU_AVX2:
        return __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
#elif defined(__aarch64__)
    case CPU_NEON:
#endif
    case CPU_GENERIC:
        return true;
    default:
        return false;
    }
}

bool cpu_isa_choose(cpu_isa *isa) {
    const char *cap = getenv("GENGINE_ISA");
    bool allowed = !cap || !*cap;
    for (int level = CPU_ISA_COUNT - 1; level >= 0; level--) {
        *isa = (cpu_isa)level;
        allowed = allowed || strcmp(cap, cpu_isa_name(*isa)) == 0;
        if (allowed && cpu_isa_available(*isa)) {
            return true;
        }
    }
    return false;
}

int64_t cpu_cache_bytes(void) {
    long bytes = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    /* Arm systems often report nothing, and a larger figure is a cache that cores share. */
    return bytes <= 0 ? 512 << 10 : ge_min(ge_max(bytes, 256 << 10), 2 << 20);
}
