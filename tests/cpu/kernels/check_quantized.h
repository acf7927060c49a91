/* What the checks of the 8-bit kernels share. */
#ifndef CPU_TESTS_CHECK_QUANTIZED_H
#define CPU_TESTS_CHECK_QUANTIZED_H

#include "check.h"

#include <math.h>
#include <string.h>

static inline uint8_t *check_random_bytes(int64_t count) {
    uint8_t *bytes = check_bytes((size_t)count);
    for (int64_t i = 0; i < count; i++) {
        bytes[i] = (uint8_t)check_between(0, 255);
    }
    return bytes;
}

static inline cpu_byte_format check_format(void) {
    return (cpu_byte_format){(uint8_t)check_between(0, 255), (uint8_t)CHECK_ONE_OF(0, 0, 40),
                             (uint8_t)CHECK_ONE_OF(255, 255, 201), (uint8_t)CHECK_ONE_OF(0, 0x80)};
}

/* NaN gives the lowest value. */
static inline uint8_t check_byte_of(float value, cpu_byte_format format) {
    float level = fminf(fmaxf(rintf(value) + (float)format.zero, format.low), format.high);
    return (uint8_t)level ^ format.flip;
}

static inline void check_same(const void *got, const void *want, int64_t bytes) {
    check_that(memcmp(got, want, (size_t)bytes) == 0, "the results differ");
}

#endif
