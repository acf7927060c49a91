/* Asks the CPU and the operating system what this machine has. */
#include "detect.h"

#include <gengine/kit/base.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>

/* __builtin_cpu_supports also checks that the operating system saves the registers. Older compilers
 * lack its names for F16C and AVX-VNNI, but those count only together with AVX2, and need no other
 * registers, so CPUID alone can tell. */
cpu_features cpu_detect_features(void) {
    unsigned a, b, c, d;
    cpu_features found = 0;
    found |= __builtin_cpu_supports("avx2") ? CPU_HAS_AVX2 : 0;
    found |= __builtin_cpu_supports("fma") ? CPU_HAS_FMA : 0;
    found |= __get_cpuid(1, &a, &b, &c, &d) && c & bit_F16C ? CPU_HAS_F16C : 0;
    found |= __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 4 & 1 ? CPU_HAS_AVX_VNNI : 0;
    found |= __builtin_cpu_supports("avx512f") ? CPU_HAS_AVX512F : 0;
    found |= __builtin_cpu_supports("avx512bw") ? CPU_HAS_AVX512BW : 0;
    found |= __builtin_cpu_supports("avx512dq") ? CPU_HAS_AVX512DQ : 0;
    found |= __builtin_cpu_supports("avx512vl") ? CPU_HAS_AVX512VL : 0;
    found |= __builtin_cpu_supports("avx512vnni") ? CPU_HAS_AVX512_VNNI : 0;
#ifdef CPU_EMULATE_AVX512
    found |= (CPU_X86_V4 & ~CPU_X86_V3) | CPU_HAS_AVX_VNNI | CPU_HAS_AVX512_VNNI;
#endif
    return found;
}

#elif defined(__aarch64__)
#include <sys/auxv.h>

cpu_features cpu_detect_features(void) {
    return CPU_HAS_NEON | (getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? CPU_HAS_DOTPROD : 0);
}

#else

cpu_features cpu_detect_features(void) {
    return 0;
}

#endif

int64_t cpu_cache_bytes(void) {
    long bytes = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    /* Arm systems often report nothing, and a larger figure is a cache that cores share. */
    return bytes <= 0 ? 512 << 10 : ge_clamp(bytes, 256 << 10, 2 << 20);
}
