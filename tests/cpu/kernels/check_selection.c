/* Checks which groups of microkernels the table gets. No kernel runs, so any features will do. */
#include "check.h"

extern const cpu_gemm_kernels cpu_gemm_generic, cpu_gemm_avx2, cpu_gemm_avx512, cpu_gemm_neon;
extern const cpu_qgemm_kernels cpu_qgemm_generic, cpu_qgemm_avx2, cpu_qgemm_dot_avx2,
    cpu_qgemm_avx512, cpu_qgemm_dot_avx512, cpu_qgemm_neon, cpu_qgemm_dot_neon,
    cpu_qgemm_matrix_avx512, cpu_qgemm_matrix_neon;

static const struct {
    ge_cpu_features features;
    const cpu_gemm_kernels *gemm;
    const cpu_qgemm_kernels *qgemm;
} choices[] = {
    {0, &cpu_gemm_generic, &cpu_qgemm_generic},
#if defined(__x86_64__)
    {UINT32_MAX & ~GE_CPU_FMA, &cpu_gemm_generic, &cpu_qgemm_generic},
    {GE_CPU_X86_V3, &cpu_gemm_avx2, &cpu_qgemm_avx2},
    {GE_CPU_X86_V3 | GE_CPU_AVX_VNNI, &cpu_gemm_avx2, &cpu_qgemm_dot_avx2},
    {GE_CPU_X86_V3 | GE_CPU_AVX512F | GE_CPU_AVX512_VNNI, &cpu_gemm_avx2, &cpu_qgemm_avx2},
    {GE_CPU_X86_V4, &cpu_gemm_avx512, &cpu_qgemm_avx512},
    {GE_CPU_X86_V4 | GE_CPU_AVX_VNNI, &cpu_gemm_avx512, &cpu_qgemm_avx512},
    {GE_CPU_X86_V4 | GE_CPU_AVX512_VNNI, &cpu_gemm_avx512, &cpu_qgemm_dot_avx512},
    {GE_CPU_X86_V4 | GE_CPU_AVX512_VNNI | GE_CPU_AMX, &cpu_gemm_avx512, &cpu_qgemm_matrix_avx512},
#elif defined(__aarch64__)
    {GE_CPU_NEON, &cpu_gemm_neon, &cpu_qgemm_neon},
    {GE_CPU_NEON | GE_CPU_DOTPROD, &cpu_gemm_neon, &cpu_qgemm_dot_neon},
    {GE_CPU_NEON | GE_CPU_DOTPROD | GE_CPU_I8MM, &cpu_gemm_neon, &cpu_qgemm_matrix_neon},
#endif
};

static void check_cap(const char *isa, ge_cpu_features allowed) {
    check_case("GENGINE_ISA=%s", isa ? isa : "(unset)");
    const cpu_kernels *got = cpu_select_kernels(isa);
    cpu_kernels want = cpu_kernels_for(cpu_detect_features() & allowed);
    check_that(got && memcmp(got, &want, sizeof want) == 0, "the table differs");
}

void check_selection(void) {
    for (int64_t i = 0; i < CHECK_COUNT_OF(choices); i++) {
        check_case("features 0x%x", (unsigned)choices[i].features);
        cpu_kernels table = cpu_kernels_for(choices[i].features);
        check_that(table.gemm == choices[i].gemm, "gemm is another variant");
        check_that(table.qgemm == choices[i].qgemm, "qgemm is another variant");
    }
    check_cap(NULL, UINT32_MAX);
    check_cap("", UINT32_MAX);
    check_cap("avx512", UINT32_MAX);
    check_cap("avx2", GE_CPU_X86_V3 | GE_CPU_NEON);
    check_cap("neon", GE_CPU_NEON | GE_CPU_DOTPROD | GE_CPU_I8MM | GE_CPU_BF16);
    check_cap("generic", 0);
    check_case("GENGINE_ISA=sse");
    check_that(!cpu_select_kernels("sse"), "it is accepted");
}
