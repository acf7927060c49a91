/* Applies an activation to a matrix. */
#include "kernels/simd/vector_math.h"

enum { GROUP = VEC_GROUP };

/* x sigmoid(alpha x), which dominates some networks' early layers. With 2^z for the exponential, z
 * = n + r, and Pade's (even + odd) / (even - odd) for 2^r, one division serves both fractions. The
 * relative error is below 3e-7 + 1e-7 |alpha x|. The vectors are interleaved to hide latency. */
VEC_INLINE void silu_vectors(vec *x, int count, vec alpha) {
    const float whole = 0x1.8p23F, ln2 = (float)M_LN2;
    vec n[GROUP], r[GROUP], above[GROUP], below[GROUP];
    UNROLL for (int i = 0; i < count; i++) {
        r[i] = vec_keep(vec_clamp(x[i] * (alpha * (float)-M_LOG2E), vec_set(-64), vec_set(128)));
    }
    UNROLL for (int i = 0; i < count; i++) {
        n[i] = r[i] + whole - whole;
        r[i] = vec_keep(r[i] - n[i]);
    }
    UNROLL for (int i = 0; i < count; i++) {
        vec square = r[i] * r[i], odd = square + 60 / (ln2 * ln2);
        vec even = vec_fma(square, vec_set(12 / ln2), vec_set(120 / (ln2 * ln2 * ln2)));
        above[i] = vec_keep(vec_fma(r[i], odd, even));
        below[i] = vec_keep(vec_fnma(r[i], odd, even));
    }
    UNROLL for (int i = 0; i < count; i++) {
        x[i] *= below[i] / (vec_scale(above[i], n[i]) + below[i]);
    }
}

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
        vec_group_sigmoid(&x, 1);
        return x;
    case CPU_SILU:
        silu_vectors(&x, 1, alpha);
        return x;
    case CPU_TANH:
        return vec_tanh(x);
    case CPU_GELU:
        vec_group_gelu(&x, 1);
        return x;
    case CPU_GELU_TANH:
        return vec_gelu_tanh(x);
    default:
        return x;
    }
}

/* Does GROUP vectors that lie a step apart. */
VEC_INLINE void activate_group(cpu_activation_kind kind, vec alpha, vec beta, const float *in,
                               int64_t in_step, float *out, int64_t out_step) {
    vec x[GROUP];
    UNROLL for (int i = 0; i < GROUP; i++) {
        x[i] = vec_load(in + i * in_step);
    }
    if (kind == CPU_SILU) {
        silu_vectors(x, GROUP, alpha);
        kind = CPU_IDENTITY;
    } else if (kind == CPU_SIGMOID) {
        vec_group_sigmoid(x, GROUP);
        kind = CPU_IDENTITY;
    } else if (kind == CPU_GELU) {
        vec_group_gelu(x, GROUP);
        kind = CPU_IDENTITY;
    }
    UNROLL for (int i = 0; i < GROUP; i++) {
        vec_store(out + i * out_step, activate_vector(kind, x[i], alpha, beta));
    }
}

/* First come bands of GROUP rows, and then the other rows, in groups of neighbouring vectors. One
 * loop does both, which halves the code. */
VEC_INLINE void activate_as(cpu_activation_kind kind, const cpu_activation *activation,
                            int64_t rows, int64_t columns, const float *in, int64_t in_stride,
                            float *out, int64_t out_stride) {
    vec alpha = vec_set(activation->alpha), beta = vec_set(activation->beta);
    const float *slopes = activation->slopes;
    for (int64_t row = 0, height; row < rows; row += height) {
        const bool is_band = row + GROUP <= rows;
        const int64_t width = is_band ? VEC_LANES : GROUP * VEC_LANES;
        const int64_t whole = kind == CPU_PRELU && !is_band ? 0 : columns & -width;
        const float *from = in + row * in_stride;
        float *to = out + row * out_stride;
        height = is_band ? GROUP : 1;
        for (int64_t j = 0; j < whole; j += width) {
            alpha = kind == CPU_PRELU ? vec_load(slopes + j) : alpha;
            activate_group(kind, alpha, beta, from + j, is_band ? in_stride : VEC_LANES, to + j,
                           is_band ? out_stride : VEC_LANES);
        }
        for (int64_t j = whole; j < columns; j += VEC_LANES) {
            vec_tail tail = vec_tail_within(columns - j);
            alpha = kind == CPU_PRELU ? vec_load_tail(slopes + j, tail) : alpha;
            for (int64_t r = 0; r < height; r++) {
                vec x = vec_load_tail(from + r * in_stride + j, tail);
                vec_store_tail(to + r * out_stride + j, activate_vector(kind, x, alpha, beta),
                               tail);
            }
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

const cpu_activation_kernels CPU_GROUP(activation) = {.activate = activate};
