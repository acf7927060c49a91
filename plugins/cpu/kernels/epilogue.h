/* What a kernel does to its sums before it stores them: bias, residual and activation. */
#ifndef CPU_KERNELS_EPILOGUE_H
#define CPU_KERNELS_EPILOGUE_H

#include <gengine/kit/base.h>

typedef enum cpu_activation_kind {
    CPU_IDENTITY,
    CPU_CLAMP,        /* to [alpha, beta]; Relu too */
    CPU_LEAKY,        /* x < 0 ? alpha * x : x */
    CPU_PRELU,        /* the same with one of `slopes` for each column */
    CPU_HARD_SIGMOID, /* clamp(alpha * x + beta, 0, 1) */
    CPU_HARD_SWISH,   /* x times that */
    CPU_SIGMOID,
    CPU_SILU, /* x * sigmoid(alpha * x) */
    CPU_TANH,
    CPU_GELU,
    CPU_GELU_TANH
} cpu_activation_kind;

typedef struct cpu_activation {
    cpu_activation_kind kind;
    float alpha, beta;
    const float *slopes;
} cpu_activation;

/* activation(sum + bias + residual). All zeros do nothing. Strides count floats. */
typedef struct cpu_epilogue {
    const float *bias;     /* one for each column, or NULL */
    const float *residual; /* may be NULL, or the output itself */
    int64_t residual_stride;
    cpu_activation activation;
} cpu_epilogue;

/* The epilogue of the part of the output that starts at this row and column. */
static inline cpu_epilogue cpu_epilogue_at(const cpu_epilogue *whole, int64_t row, int64_t column) {
    cpu_epilogue part = *whole;
    if (part.bias) {
        part.bias += column;
    }
    if (part.residual) {
        part.residual += row * part.residual_stride + column;
    }
    if (part.activation.slopes) {
        part.activation.slopes += column;
    }
    return part;
}

typedef struct cpu_activation_kernels {
    /* Applies the activation to a matrix; `out` may be `in`. */
    void (*activate)(const cpu_activation *activation, int64_t rows, int64_t columns,
                     const float *in, int64_t in_stride, float *out, int64_t out_stride);
} cpu_activation_kernels;

#endif
