/* What this machine's CPU can run, and how large its cache is. */
#ifndef CPU_KERNELS_DETECT_H
#define CPU_KERNELS_DETECT_H

#include <stdint.h>

/* A set of the bits below. */
typedef uint32_t cpu_features;

enum {
    CPU_HAS_AVX2 = 1 << 0,
    CPU_HAS_FMA = 1 << 1,
    CPU_HAS_F16C = 1 << 2,
    CPU_HAS_AVX_VNNI = 1 << 3,
    CPU_HAS_AVX512F = 1 << 4,
    CPU_HAS_AVX512BW = 1 << 5,
    CPU_HAS_AVX512DQ = 1 << 6,
    CPU_HAS_AVX512VL = 1 << 7,
    CPU_HAS_AVX512_VNNI = 1 << 8,
    CPU_HAS_NEON = 1 << 9,
    CPU_HAS_DOTPROD = 1 << 10,

    /* What the compiler flags of the AVX2 and the AVX-512 microkernels assume. */
    CPU_X86_V3 = CPU_HAS_AVX2 | CPU_HAS_FMA | CPU_HAS_F16C,
    CPU_X86_V4 =
        CPU_X86_V3 | CPU_HAS_AVX512F | CPU_HAS_AVX512BW | CPU_HAS_AVX512DQ | CPU_HAS_AVX512VL
};

cpu_features cpu_detect_features(void);

/* A cache line, to which buffers are rounded. */
enum { CPU_LINE_BYTES = 64, CPU_LINE_FLOATS = 16 };
/* The bytes of one core's second-level cache. */
int64_t cpu_cache_bytes(void);

#endif
