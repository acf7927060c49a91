/* Elementwise arithmetic on arrays and broadcast scalars. */
#include "kernels/simd/vector_math.h"

/* Reads an operand vector by vector. A scalar is read again and again from `repeated`, so one
 * loop serves every mix of arrays and scalars. */
typedef struct reader {
    const float *next;
    int64_t step;
} reader;

VEC_INLINE reader reader_of(cpu_operand operand, float repeated[VEC_LANES]) {
    if (!operand.is_scalar) {
        return (reader){operand.data, VEC_LANES};
    }
    vec_store(repeated, vec_set(*operand.data));
    return (reader){repeated, 0};
}

VEC_INLINE vec read_next(reader *from, bool partial, vec_tail tail) {
    vec value = vec_load_part(from->next, partial, tail);
    from->next += partial ? 0 : from->step;
    return value;
}

VEC_INLINE vec operate(cpu_operation operation, vec a, vec b) {
    switch (operation) {
    case CPU_ADD:
        return a + b;
    case CPU_SUBTRACT:
        return a - b;
    case CPU_MULTIPLY:
        return a * b;
    case CPU_DIVIDE:
        return a / b;
    case CPU_MIN:
        return vec_min(a, b);
    case CPU_MAX:
        return vec_max(a, b);
    case CPU_SLOPE:
        return vec_select(vec_less(a, vec_zero()), a * b, a);
    case CPU_ELU:
        return vec_select(vec_less(a, vec_zero()), vec_expm1_negative(a) * b, a);
    case CPU_NEGATE:
        return -a;
    case CPU_ABSOLUTE:
        return vec_abs(a);
    case CPU_SQRT:
        return vec_sqrt(a);
    case CPU_POW_HALF:
        return vec_abs(vec_select(vec_equal(a, vec_set(-INFINITY)), a, vec_sqrt(a)));
    case CPU_RECIPROCAL:
        return 1 / a;
    case CPU_FLOOR:
        return vec_floor(a);
    case CPU_CEIL:
        return -vec_floor(-a);
    case CPU_ROUND:
        return vec_round(a);
    case CPU_SIN:
        return vec_sine(a, false);
    case CPU_COS:
        return vec_sine(a, true);
    case CPU_EXP:
        return vec_exp(a);
    case CPU_LOG:
        return vec_log(a);
    case CPU_ERF:
        return vec_erf(a);
    case CPU_ASIN:
        return vec_asin(a);
    case CPU_ACOS:
        return vec_acos(a);
    case CPU_ATAN:
        return vec_atan(a);
    default:
        return vec_softplus(a);
    }
}

VEC_INLINE void apply(cpu_operation operation, int64_t count, cpu_operand a, cpu_operand b,
                      float *out) {
    float repeated[2][VEC_LANES];
    reader first = reader_of(a, repeated[0]);
    reader second = operation < CPU_NEGATE ? reader_of(b, repeated[1]) : first;
    VEC_FOR_EACH(i, count, {
        vec x = read_next(&first, partial, tail), y = read_next(&second, partial, tail);
        vec_store_part(out + i, operate(operation, x, y), partial, tail);
    });
}

static void mask(int64_t count, float *x, float scale, cpu_operand keep, float fill,
                 cpu_operand addend) {
    float repeated[2][VEC_LANES];
    reader keeps = reader_of(keep, repeated[0]), addends = reader_of(addend, repeated[1]);
    VEC_FOR_EACH(i, count, {
        vec_mask hidden = vec_equal(read_next(&keeps, partial, tail), vec_zero());
        vec score = vec_select(hidden, vec_set(fill), vec_load_part(x + i, partial, tail) * scale);
        vec_store_part(x + i, score + read_next(&addends, partial, tail), partial, tail);
    });
}

static void standardize(int64_t count, const float *x, const float centre[2], float factor,
                        cpu_operand scale, cpu_operand bias, float *out) {
    float repeated[2][VEC_LANES], coarse = centre[0], fine = centre[1];
    reader scales = reader_of(scale, repeated[0]), biases = reader_of(bias, repeated[1]);
    VEC_FOR_EACH(i, count, {
        vec standard = (vec_load_part(x + i, partial, tail) - coarse - fine) * factor;
        vec by = read_next(&scales, partial, tail), plus = read_next(&biases, partial, tail);
        vec_store_part(out + i, vec_fma(standard, by, plus), partial, tail);
    });
}

/* clang-format off */
#define OPERATIONS(X)                                                                              \
    X(CPU_ADD) X(CPU_SUBTRACT) X(CPU_MULTIPLY) X(CPU_DIVIDE) X(CPU_MIN) X(CPU_MAX)                 \
    X(CPU_SLOPE) X(CPU_ELU) X(CPU_NEGATE) X(CPU_ABSOLUTE) X(CPU_SQRT) X(CPU_RECIPROCAL) X(CPU_EXP) \
    X(CPU_LOG) X(CPU_ERF) X(CPU_SOFTPLUS) X(CPU_FLOOR) X(CPU_CEIL) X(CPU_ROUND) X(CPU_SIN)         \
    X(CPU_COS) X(CPU_POW_HALF) X(CPU_ASIN) X(CPU_ACOS) X(CPU_ATAN)
/* clang-format on */

#define DEFINE_OPERATION(name)                                                                     \
    static void apply_##name(int64_t count, cpu_operand a, cpu_operand b, float *out) {            \
        apply(name, count, a, b, out);                                                             \
    }
OPERATIONS(DEFINE_OPERATION)

#define LIST_OPERATION(name) [name] = apply_##name,
const cpu_elementwise_kernels CPU_GROUP(elementwise) = {
    .apply = {OPERATIONS(LIST_OPERATION)}, .mask = mask, .standardize = standardize};
