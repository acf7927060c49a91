/* The plain epilogue that other suites compare with, and the checks of the activation kernel. */
#include "check.h"

#include <math.h>

/* Unlike fmin and fmax, it keeps a NaN. */
static double clamp(double x, double low, double high) {
    return x < low ? low : x > high ? high : x;
}

static double activate(const cpu_activation *a, double x, int64_t column) {
    switch (a->kind) {
    case CPU_CLAMP:
        return clamp(x, a->alpha, a->beta);
    case CPU_LEAKY:
        return x < 0 ? a->alpha * x : x;
    case CPU_PRELU:
        return x < 0 ? a->slopes[column] * x : x;
    case CPU_HARD_SIGMOID:
        return clamp(a->alpha * x + a->beta, 0, 1);
    case CPU_HARD_SWISH:
        return x * clamp(a->alpha * x + a->beta, 0, 1);
    case CPU_SIGMOID:
        return 1 / (1 + exp(-x));
    case CPU_SILU:
        return x / (1 + exp(-a->alpha * x));
    case CPU_TANH:
        return tanh(x);
    case CPU_GELU:
        return x / 2 * (1 + erf(x * M_SQRT1_2));
    case CPU_GELU_TANH:
        return x / 2 * (1 + tanh(sqrt(M_2_PI) * (x + 0.044715 * x * x * x)));
    default:
        return x;
    }
}

static cpu_activation activation_of(cpu_activation_kind kind, int64_t columns) {
    cpu_activation a = {.kind = kind, .alpha = 0.25F, .beta = 0.5F};
    if (kind == CPU_CLAMP) {
        a.alpha = -0.5F;
        a.beta = check_between(0, 1) ? 6 : INFINITY;
    }
    a.slopes = kind == CPU_PRELU ? check_floats(columns, 1) : NULL;
    return a;
}

cpu_epilogue check_epilogue(int64_t rows, int64_t columns) {
    /* None of these squeezes its input, which would make a relative tolerance meaningless. */
    int64_t kind = CHECK_ONE_OF(CPU_IDENTITY, CPU_CLAMP, CPU_PRELU, CPU_HARD_SWISH, CPU_SILU);
    cpu_epilogue e = {.activation = activation_of((cpu_activation_kind)kind, columns),
                      .residual_stride = columns};
    e.bias = check_between(0, 3) ? check_floats(columns, 1) : NULL;
    e.residual = check_between(0, 1) ? check_floats(rows * columns, 1) : NULL;
    return e;
}

float check_apply_epilogue(const cpu_epilogue *epilogue, double sum, int64_t row, int64_t column) {
    cpu_epilogue e = cpu_epilogue_at(epilogue, row, column);
    sum += (e.bias ? *e.bias : 0.0) + (e.residual ? *e.residual : 0.0);
    return (float)activate(&e.activation, sum, 0);
}

void check_vector_activations(const cpu_kernels *table) {
    for (cpu_activation_kind kind = CPU_IDENTITY; kind <= CPU_GELU_TANH; kind++) {
        for (int64_t columns = 1; columns < 40; columns += 3) {
            int64_t rows = CHECK_ONE_OF(3, 4, 9), count = rows * columns;
            check_case("activation %d on %d columns", kind, (int)columns);
            cpu_activation a = activation_of(kind, columns);
            float *x = check_floats(count, 8), *want = check_floats(count, 0);
            x[check_between(1, count - 1)] = NAN;
            x[0] = 2;
            for (int64_t i = 0; i < count; i++) {
                want[i] = (float)activate(&a, x[i], i % columns);
            }
            table->activation->activate(&a, rows, columns, x, columns, x, columns);
            check_close(x, want, count, 1e-6);
        }
    }
}
