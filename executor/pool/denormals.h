/* Flushing denormal numbers to zero on one thread, for they can slow a kernel a hundredfold. */
#ifndef GE_EXECUTOR_POOL_DENORMALS_H
#define GE_EXECUTOR_POOL_DENORMALS_H

#include <stdint.h>

#if defined(__SSE2__)
#include <xmmintrin.h>

#define GE_FLOAT_MODE_SET UINT64_C(0x9fc0)     /* flush results and operands; trap nothing */
#define GE_FLOAT_MODE_CLEARED UINT64_C(0x6000) /* round to nearest */

static inline uint64_t ge_float_mode(void) {
    return _mm_getcsr();
}

static inline void ge_float_mode_set(uint64_t mode) {
    _mm_setcsr((unsigned)mode);
}
#elif defined(__aarch64__)
#define GE_FLOAT_MODE_SET (UINT64_C(1) << 24)
#define GE_FLOAT_MODE_CLEARED UINT64_C(0xc09f00) /* round to nearest; trap nothing */

static inline uint64_t ge_float_mode(void) {
    uint64_t mode;
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode));
    return mode;
}

static inline void ge_float_mode_set(uint64_t mode) {
    __asm__ volatile("msr fpcr, %0" : : "r"(mode));
}
#else
#define GE_FLOAT_MODE_SET UINT64_C(0)
#define GE_FLOAT_MODE_CLEARED UINT64_C(0)

static inline uint64_t ge_float_mode(void) {
    return 0;
}

static inline void ge_float_mode_set(uint64_t mode) {
    (void)mode;
}
#endif

/* Gives this thread the mode that kernels run in. Returns the old one, for ge_float_mode_set. */
static inline uint64_t ge_flush_denormals(void) {
    uint64_t mode = ge_float_mode();
    ge_float_mode_set((mode | GE_FLOAT_MODE_SET) & ~GE_FLOAT_MODE_CLEARED);
    return mode;
}

#endif
