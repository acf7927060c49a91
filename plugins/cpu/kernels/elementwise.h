/* The elementwise microkernels that are not activations of an epilogue. */
#ifndef CPU_KERNELS_ELEMENTWISE_H
#define CPU_KERNELS_ELEMENTWISE_H

#include <gengine/kit/base.h>

typedef enum cpu_operation {
    CPU_ADD,
    CPU_SUBTRACT,
    CPU_MULTIPLY,
    CPU_DIVIDE,
    CPU_MIN,
    CPU_MAX,
    CPU_SLOPE, /* a < 0 ? a * b : a */
    CPU_ELU,   /* a < 0 ? (e^a - 1) * b : a */
    /* From here on the second operand is not read. */
    CPU_NEGATE,
    CPU_ABSOLUTE,
    CPU_SQRT,
    CPU_POW_HALF, /* pow(a, 0.5), which differs from sqrt at -0 and -infinity */
    CPU_RECIPROCAL,
    CPU_FLOOR,
    CPU_CEIL,
    CPU_ROUND,
    CPU_SIN,
    CPU_COS,
    CPU_EXP,
    CPU_LOG,
    CPU_ERF,
    CPU_SOFTPLUS,
    CPU_ASIN,
    CPU_ACOS,
    CPU_ATAN,
    CPU_OPERATION_COUNT
} cpu_operation;

/* An array, or one scalar that stands for all of its elements. */
typedef struct cpu_operand {
    const float *data;
    bool is_scalar;
} cpu_operand;

static inline cpu_operand cpu_array(const float *data) {
    return (cpu_operand){data, false};
}
static inline cpu_operand cpu_scalar(const float *data) {
    return (cpu_operand){data, true};
}
static inline cpu_operand cpu_operand_from(cpu_operand whole, int64_t first) {
    return (cpu_operand){whole.data + (whole.is_scalar ? 0 : first), whole.is_scalar};
}

/* An output may be one of the arrays that are read. */
typedef struct cpu_elementwise_kernels {
    void (*apply[CPU_OPERATION_COUNT])(int64_t count, cpu_operand a, cpu_operand b, float *out);
    /* x * scale + addend, with `fill` in place of x * scale wherever `keep` is 0. */
    void (*mask)(int64_t count, float *x, float scale, cpu_operand keep, float fill,
                 cpu_operand addend);
    /* ((x - centre[0]) - centre[1]) * factor * scale + bias */
    void (*standardize)(int64_t count, const float *x, const float centre[2], float factor,
                        cpu_operand scale, cpu_operand bias, float *out);
} cpu_elementwise_kernels;

#endif
