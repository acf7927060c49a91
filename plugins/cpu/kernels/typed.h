/* The microkernels for types other than float32 and quantised bytes. */
#ifndef CPU_KERNELS_TYPED_H
#define CPU_KERNELS_TYPED_H

#include "elementwise.h"

/* Converts a dense array as Cast does. */
typedef void (*cpu_conversion)(int64_t count, const void *in, void *out);

typedef struct cpu_convert_kernels {
    /* NULL unless one type is float32, and the other a common one. */
    cpu_conversion (*find)(ge_type from, ge_type to);
    /* round(x / scale) + zero, clamped to the range. NaN gives the lowest value. */
    void (*quantize)(int64_t count, const float *x, cpu_operand scale, cpu_operand zero,
                     const float range[2], float *out);
    /* Adds each row to `totals`, and writes those to the same row of `out`. */
    void (*sum_columns)(int64_t rows, int64_t columns, int64_t stride, const float *x,
                        double *totals, float *out);
} cpu_convert_kernels;

/* A transpose. `rows` and `columns` are those of `in`, and strides count elements. */
typedef struct cpu_shuffle {
    int64_t size; /* of an element, which is aligned: 1, 2 or 4 bytes */
    int64_t rows, columns, in_stride, out_stride;
    const void *in;
    void *out;
} cpu_shuffle;

typedef struct cpu_shuffle_kernels {
    /* False, with nothing written, if it has no quick way. */
    bool (*transpose)(const cpu_shuffle *job);
} cpu_shuffle_kernels;

/* C = A B, on one thread. None is empty or packed, and strides count elements. */
typedef struct cpu_typed_gemm {
    int64_t rows, columns, depth;
    const void *a, *b; /* the rows of A are dense */
    void *c;
    int64_t b_stride, c_stride;
} cpu_typed_gemm;

/* A sum's bits depend on the function, but not on the rows or the columns of the call. */
typedef struct cpu_typed_products {
    void (*multiply)(const cpu_typed_gemm *gemm);
    void (*multiply_row)(const cpu_typed_gemm *gemm);    /* for few rows */
    void (*multiply_column)(const cpu_typed_gemm *gemm); /* for a B that is one dense column */
} cpu_typed_products;

typedef struct cpu_wide_kernels {
    cpu_typed_products float64, int32; /* integers wrap round */
} cpu_wide_kernels;

#endif
