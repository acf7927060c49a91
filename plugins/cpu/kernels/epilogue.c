/* Applies an activation to a matrix. */
#include "epilogue.h"
#include "vector_math.h"

VEC_INLINE vec activate_vector(cpu_activation_kind kind, vec x, vec alpha, vec beta) {
    switch (kind) {
    case CPU_CLAMP:
        return vec_clamp(x, alpha, beta);
    case CPU_LEAKY:
    case CPU_PRELU:
        return vec_select(vec_less(x, vec_zero()), x * alpha, x);
    case CPU_HARD_SIGMOID:
        return vec_clamp(vec_fma(x, alpha, beta), vec_zero(), vec_set(1));
    case CPU_HARD_SWISH:
        return x * vec_clamp(vec_fma(x, alpha, beta), vec_zero(), vec_set(1));
    case CPU_SIGMOID:
        return vec_sigmoid(x);
    case CPU_SILU:
        return vec_over_logistic(x, x * alpha);
    case CPU_TANH:
        return vec_tanh(x);
    case CPU_GELU:
        return vec_gelu(x);
    case CPU_GELU_TANH:
        return vec_gelu_tanh(x);
    default:
        return x;
    }
}

VEC_INLINE void activate_as(cpu_activation_kind kind, const cpu_activation *activation,
                            int64_t rows, int64_t columns, const float *in, int64_t in_stride,
                            float *out, int64_t out_stride) {
    vec alpha = vec_set(activation->alpha), beta = vec_set(activation->beta);
    const float *slopes = activation->slopes;
    int64_t whole = columns - columns % VEC_LANES;
    vec_tail tail = vec_tail_within(columns - whole);
    for (int64_t row = 0; row < rows; row++) {
        const float *from = in + row * in_stride;
        float *to = out + row * out_stride;
        for (int64_t j = 0; j < whole; j += VEC_LANES) {
            alpha = kind == CPU_PRELU ? vec_load(slopes + j) : alpha;
            vec_store(to + j, activate_vector(kind, vec_load(from + j), alpha, beta));
        }
        if (whole < columns) {
            alpha = kind == CPU_PRELU ? vec_load_tail(slopes + whole, tail) : alpha;
            vec x = vec_load_tail(from + whole, tail);
            vec_store_tail(to + whole, activate_vector(kind, x, alpha, beta), tail);
        }
    }
}

static void activate(const cpu_activation *activation, int64_t rows, int64_t columns,
                     const float *in, int64_t in_stride, float *out, int64_t out_stride) {
    if (in_stride == columns && out_stride == columns && activation->kind != CPU_PRELU) {
        columns *= rows;
        rows = 1;
    }
#define ACTIVATE_AS(kind)                                                                          \
    case kind:                                                                                     \
        activate_as(kind, activation, rows, columns, in, in_stride, out, out_stride);              \
        break
    switch (activation->kind) {
        ACTIVATE_AS(CPU_IDENTITY);
        ACTIVATE_AS(CPU_CLAMP);
        ACTIVATE_AS(CPU_LEAKY);
        ACTIVATE_AS(CPU_PRELU);
        ACTIVATE_AS(CPU_HARD_SIGMOID);
        ACTIVATE_AS(CPU_HARD_SWISH);
        ACTIVATE_AS(CPU_SIGMOID);
        ACTIVATE_AS(CPU_SILU);
        ACTIVATE_AS(CPU_TANH);
        ACTIVATE_AS(CPU_GELU);
        ACTIVATE_AS(CPU_GELU_TANH);
    }
}

const cpu_epilogue_kernels CPU_TABLE(cpu_epilogue) = {.activate = activate};
