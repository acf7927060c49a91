/* The microkernels that reduce a matrix's rows or columns: sums, extremes, moments and softmax. */
#ifndef CPU_KERNELS_REDUCE_H
#define CPU_KERNELS_REDUCE_H

#include <gengine/kit/base.h>

typedef enum cpu_reduction {
    CPU_REDUCE_SUM,
    CPU_REDUCE_SQUARES,
    CPU_REDUCE_MAX,
    CPU_REDUCE_MIN
} cpu_reduction;

/* No matrix is empty. Strides count floats. */
typedef struct cpu_reduce_kernels {
    /* One result for each row of a dense matrix, or for each column of any. NaNs are kept. */
    void (*reduce_rows)(cpu_reduction op, int64_t rows, int64_t columns, const float *x,
                        float *out);
    void (*reduce_columns)(cpu_reduction op, int64_t rows, int64_t columns, const float *x,
                           int64_t stride, float *out);
    /* A matrix times a vector, and a vector times a matrix. */
    void (*dot_rows)(int64_t rows, int64_t columns, const float *x, int64_t stride,
                     const float *weights, float *out);
    void (*dot_columns)(int64_t rows, int64_t columns, const float *x, int64_t stride,
                        const float *weights, float *out);
    bool (*are_finite)(int64_t rows, int64_t columns, const float *x, int64_t stride);
    /* Returns the variance. The mean comes as two terms, since one float may be too coarse. */
    float (*moments)(int64_t count, const float *x, float mean[2]);
    /* Adds up each column's differences from its centre, and their squares. */
    void (*deviate_columns)(int64_t rows, int64_t columns, const float *x, int64_t stride,
                            const float *centres, float *sums, float *squares);
} cpu_reduce_kernels;

/* Callers cut rows at multiples of this, so that a row's bits do not depend on the threads. */
enum { CPU_SOFTMAX_ROWS = 4 };

/* These may work in place. */
typedef struct cpu_softmax_kernels {
    /* Raises *largest to the largest x, writes e^(scale (x - *largest)) for a positive scale, and
     * returns the sum of that. The relative error of e^t is below 3e-7 + 2e-7 |t|. */
    float (*exponentiate)(int64_t count, const float *x, float scale, float *largest, float *out);
    /* The same for each row, which sets its own `largest`. `out` has the stride too. */
    void (*exponentiate_rows)(int64_t rows, int64_t count, const float *x, int64_t stride,
                              float scale, float *largest, float *sums, float *out);
    /* The softmax of each column, or its logarithm. */
    void (*softmax_columns)(int64_t rows, int64_t columns, const float *x, int64_t stride,
                            bool logarithm, float *out);
} cpu_softmax_kernels;

/* ArgMax and ArgMin: the first NaN wins, or else the first of the best. Columns have at most 2^24
 * rows. */
typedef struct cpu_search_kernels {
    void (*rows)(bool takes_least, int64_t rows, int64_t columns, const float *x, int64_t *out);
    void (*columns)(bool takes_least, int64_t rows, int64_t columns, const float *x, int64_t stride,
                    int64_t *out);
} cpu_search_kernels;

#endif
