/* Checks each microkernel against plain code, in each table that this machine can run.
 *
 * It needs only libc, so that it can be cross-compiled and run under an emulator. Each buffer
 * touches an unmapped page: every suite runs once with that page behind it, and once in front. */
#ifndef CPU_TESTS_CHECK_H
#define CPU_TESTS_CHECK_H

#include "kernels/table.h"

#define CHECK_COUNT_OF(array) ((int64_t)GE_COUNT_OF(array))
/* One of its arguments, at random. */
#define CHECK_ONE_OF(...)                                                                          \
    (((const int64_t[]){                                                                           \
        __VA_ARGS__})[check_between(0, CHECK_COUNT_OF(((const int64_t[]){__VA_ARGS__})) - 1)])

/* Frees the buffers of the last case, and names the next one for messages. */
__attribute__((format(printf, 1, 2))) void check_case(const char *format, ...);
/* Fails the case unless the condition holds. */
__attribute__((format(printf, 2, 3))) void check_that(bool condition, const char *format, ...);

/* A seeded number; both ends are included. */
int64_t check_between(int64_t least, int64_t most);
/* Guarded buffers that last until the next case: of 0xff bytes, which as floats are NaNs, and of
 * seeded floats from -spread to spread. */
void *check_bytes(size_t size);
float *check_floats(int64_t count, float spread);

/* No difference above `tolerance` times the largest finite wanted value. A NaN or an infinity
 * passes only where it is wanted. */
void check_close(const float *got, const float *want, int64_t count, double tolerance);

/* Any epilogue for an output of this size, and what it makes of one sum. */
cpu_epilogue check_epilogue(int64_t rows, int64_t columns);
float check_apply_epilogue(const cpu_epilogue *epilogue, double sum, int64_t row, int64_t column);

/* Checks which groups the table gets for some features, and under each value of GENGINE_ISA. */
void check_selection(void);

/* The suites, which main.c lists. */
void check_vector_activations(const cpu_kernels *table);
void check_gemm(const cpu_kernels *table);
void check_sparse(const cpu_kernels *table);
void check_halved(const cpu_kernels *table);
void check_rounded(const cpu_kernels *table);
void check_narrow(const cpu_kernels *table);
void check_planar(const cpu_kernels *table);
void check_typed(const cpu_kernels *table);
void check_windows(const cpu_kernels *table);
void check_columns(const cpu_kernels *table);
void check_winograd(const cpu_kernels *table);
void check_transpose(const cpu_kernels *table);
void check_qelementwise(const cpu_kernels *table);
void check_blocked(const cpu_kernels *table);
void check_decode(const cpu_kernels *table);
void check_qgemm(const cpu_kernels *table);
void check_elementwise(const cpu_kernels *table);
void check_functions(const cpu_kernels *table);
void check_reduce(const cpu_kernels *table);

#endif
