/* Picks an instruction set: what this machine's CPU can run, as far as GENGINE_ISA allows.
 *
 *   GE_TARGET_AVX2 static void scale_avx2(...) { ... }     inside #ifdef __x86_64__
 *
 *   ge_cpu_features features;                              in the plugin's init
 *   GE_TRY(ge_cpu_select(registry, &features));
 *   kernel.data = ge_cpu_has(features, GE_CPU_X86_V3) ? &avx2_table : &plain_table;
 *
 * The engines of one process may differ in their choice, so keep it in `data`, not in a global. */
#ifndef GENGINE_KIT_CPU_H
#define GENGINE_KIT_CPU_H

#include "base.h"

#include <stdlib.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

/* A set of the bits below. */
typedef uint32_t ge_cpu_features;

enum {
    GE_CPU_AVX2 = 1 << 0,
    GE_CPU_FMA = 1 << 1,
    GE_CPU_F16C = 1 << 2,
    GE_CPU_AVX_VNNI = 1 << 3,
    GE_CPU_AVX512F = 1 << 4,
    GE_CPU_AVX512BW = 1 << 5,
    GE_CPU_AVX512DQ = 1 << 6,
    GE_CPU_AVX512VL = 1 << 7,
    GE_CPU_AVX512_VNNI = 1 << 8,
    GE_CPU_NEON = 1 << 9,
    GE_CPU_DOTPROD = 1 << 10,
    GE_CPU_I8MM = 1 << 11,
    GE_CPU_BF16 = 1 << 12, /* Arm's */
    GE_CPU_AVX512_BF16 = 1 << 13,
    /* Tiles, for bytes and bfloat16. A process must ask Linux for them before their first use. */
    GE_CPU_AMX = 1 << 14,

    /* What code for AVX2 and for AVX-512 may assume. */
    GE_CPU_X86_V3 = GE_CPU_AVX2 | GE_CPU_FMA | GE_CPU_F16C,
    GE_CPU_X86_V4 =
        GE_CPU_X86_V3 | GE_CPU_AVX512F | GE_CPU_AVX512BW | GE_CPU_AVX512DQ | GE_CPU_AVX512VL
};

/* Compiles one function for GE_CPU_X86_V3, so that its file needs no flags of its own. */
#define GE_TARGET_AVX2 __attribute__((target("avx2,fma,f16c")))

static inline bool ge_cpu_has(ge_cpu_features features, ge_cpu_features required) {
    return (features & required) == required;
}

/* All that the CPU and the operating system support. Any thread may call this. */
static inline ge_cpu_features ge_cpu_detect(void) {
    ge_cpu_features found = 0;
#if defined(__x86_64__)
    /* __builtin_cpu_supports also checks that the operating system saves the registers. Older
     * compilers lack its names for the rest, but those count only together with AVX2 or AVX-512, so
     * CPUID alone can tell. */
    unsigned a, b, c, d;
    found |= __builtin_cpu_supports("avx2") ? GE_CPU_AVX2 : 0;
    found |= __builtin_cpu_supports("fma") ? GE_CPU_FMA : 0;
    found |= __get_cpuid(1, &a, &b, &c, &d) && c & bit_F16C ? GE_CPU_F16C : 0;
    found |= __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 4 & 1 ? GE_CPU_AVX_VNNI : 0;
    found |= __builtin_cpu_supports("avx512f") ? GE_CPU_AVX512F : 0;
    found |= __builtin_cpu_supports("avx512bw") ? GE_CPU_AVX512BW : 0;
    found |= __builtin_cpu_supports("avx512dq") ? GE_CPU_AVX512DQ : 0;
    found |= __builtin_cpu_supports("avx512vl") ? GE_CPU_AVX512VL : 0;
    found |= __builtin_cpu_supports("avx512vnni") ? GE_CPU_AVX512_VNNI : 0;
    found |= __get_cpuid_count(7, 1, &a, &b, &c, &d) && a >> 5 & 1 ? GE_CPU_AVX512_BF16 : 0;
    found |= __get_cpuid_count(7, 0, &a, &b, &c, &d) && (d >> 22 & 0xd) == 0xd ? GE_CPU_AMX : 0;
#elif defined(__aarch64__)
    found |= GE_CPU_NEON | (getauxval(AT_HWCAP) & HWCAP_ASIMDDP ? GE_CPU_DOTPROD : 0);
    found |= getauxval(AT_HWCAP2) >> 13 & 1 ? GE_CPU_I8MM : 0;
    found |= getauxval(AT_HWCAP2) >> 14 & 1 ? GE_CPU_BF16 : 0;
#endif
    return found;
}

/* The values of GENGINE_ISA. Each is a cap, so one for x86 still lets Arm use NEON. A cap at AVX2
 * asks for what every such machine runs, and so leaves out AVX-VNNI and Arm's extensions. */
static const struct {
    const char *name;
    ge_cpu_features mask;
} ge_cpu_caps[] = {
    {"", UINT32_MAX},
    {"avx512", UINT32_MAX},
    {"avx2", GE_CPU_X86_V3 | GE_CPU_NEON},
    {"neon", GE_CPU_NEON | GE_CPU_DOTPROD | GE_CPU_I8MM | GE_CPU_BF16},
    {"generic", 0},
};
#define GE_CPU_CAP_ERROR "GENGINE_ISA must be avx512, avx2, neon or generic"

/* The index in ge_cpu_caps of a name, which may be NULL, or -1. */
static inline int ge_cpu_find_cap(const char *name) {
    for (int i = 0; i < (int)GE_COUNT_OF(ge_cpu_caps); i++) {
        if (strcmp(name ? name : "", ge_cpu_caps[i].name) == 0) {
            return i;
        }
    }
    return -1;
}

/* Init: the features that the plugin may use. Fails if GENGINE_ISA is not valid. */
static inline ge_status ge_cpu_select(ge_registry *registry, ge_cpu_features *features) {
    int cap = ge_cpu_find_cap(getenv("GENGINE_ISA"));
    *features = cap < 0 ? 0 : ge_cpu_detect() & ge_cpu_caps[cap].mask;
    return cap < 0 ? ge_registry_fail(registry, GE_CPU_CAP_ERROR) : GE_OK;
}

#endif
