/* Asks the CPU and the operating system what this machine has. */
#include "detect.h"

#include <stdatomic.h>
#include <sys/syscall.h>
#include <unistd.h>

ge_cpu_features cpu_detect_features(void) {
    ge_cpu_features found = ge_cpu_detect();
#if defined(CPU_EMULATE_AVX512)
    found |= (GE_CPU_X86_V4 & ~GE_CPU_X86_V3) | GE_CPU_AVX_VNNI | GE_CPU_AVX512_VNNI |
             GE_CPU_AVX512_BF16 | GE_CPU_AMX;
#elif defined(__x86_64__)
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    if (found & GE_CPU_AMX && syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) != 0) {
        found &= ~GE_CPU_AMX;
    }
#endif
    return found;
}

int64_t cpu_cache_bytes(void) {
    static _Atomic int64_t known;
    int64_t result = atomic_load_explicit(&known, memory_order_relaxed);
    if (result) {
        return result;
    }
    long bytes = 0;
#ifdef _SC_LEVEL2_CACHE_SIZE
    bytes = sysconf(_SC_LEVEL2_CACHE_SIZE);
#endif
    /* Arm systems often report nothing, and a larger figure is a cache that cores share. */
    result = bytes <= 0 ? 512 << 10 : ge_clamp(bytes, 256 << 10, 2 << 20);
    atomic_store_explicit(&known, result, memory_order_relaxed);
    return result;
}
