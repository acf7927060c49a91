/* The instruction sets that kernels are compiled for, and the facts of the machine.
 *
 * Each file in kernels/ is compiled once for each ISA and exports one constant table:
 *
 *   header           CPU_DECLARE_TABLES(cpu_pool_kernels, cpu_pool);
 *   kernels/pool.c   const cpu_pool_kernels CPU_TABLE(cpu_pool) = {...};
 *   its users        CPU_PICK_TABLE(cpu_pool, isa)->maximum(...);
 */
#ifndef CPU_ISA_H
#define CPU_ISA_H

#include <gengine/kit/base.h>

typedef enum cpu_isa { CPU_GENERIC, CPU_NEON, CPU_AVX2, CPU_AVX512, CPU_ISA_COUNT } cpu_isa;

#if defined(__x86_64__)
#define CPU_DECLARE_TABLES(type, name) extern const type name##_generic, name##_avx2, name##_avx512
#define CPU_PICK_TABLE(name, isa)                                                                  \
    ((isa) == CPU_AVX512 ? &name##_avx512 : (isa) == CPU_AVX2 ? &name##_avx2 : &name##_generic)
#elif defined(__aarch64__)
#define CPU_DECLARE_TABLES(type, name) extern const type name##_generic, name##_neon
#define CPU_PICK_TABLE(name, isa) ((isa) == CPU_NEON ? &name##_neon : &name##_generic)
#else
#define CPU_DECLARE_TABLES(type, name) extern const type name##_generic
#define CPU_PICK_TABLE(name, isa) ((void)(isa), &name##_generic)
#endif

/* As GENGINE_ISA spells it. */
const char *cpu_isa_name(cpu_isa isa);
/* Whether this machine can run it. */
bool cpu_isa_available(cpu_isa isa);
/* The best available ISA that GENGINE_ISA allows; false if that variable names none. */
bool cpu_isa_choose(cpu_isa *isa);
/* The bytes of one core's second-level cache. */
int64_t cpu_cache_bytes(void);

#endif
