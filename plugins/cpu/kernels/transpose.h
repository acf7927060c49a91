/* The kernel that transposes a matrix of 4-byte elements. Strides count elements. */
#ifndef CPU_KERNELS_TRANSPOSE_H
#define CPU_KERNELS_TRANSPOSE_H

#include "isa.h"

typedef struct cpu_transpose_kernels {
    /* `rows` and `columns` are those of `in`. Every bit is kept. */
    void (*transpose)(int64_t rows, int64_t columns, const float *in, int64_t in_stride, float *out,
                      int64_t out_stride);
} cpu_transpose_kernels;

CPU_DECLARE_TABLES(cpu_transpose_kernels, cpu_transpose);

#endif
