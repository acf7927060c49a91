/* What this machine's CPU can run, and how large its cache is. */
#ifndef CPU_KERNELS_DETECT_H
#define CPU_KERNELS_DETECT_H

#include <gengine/kit/cpu.h>

/* Those of ge_cpu_detect, and those that this build emulates. */
ge_cpu_features cpu_detect_features(void);

/* A cache line, to which buffers are rounded. */
enum { CPU_LINE_BYTES = 64, CPU_LINE_FLOATS = 16 };
/* The bytes of one core's second-level cache. */
int64_t cpu_cache_bytes(void);

#endif
