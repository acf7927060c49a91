/* Checks the elementwise kernels, and the error bounds that the vector functions state. */
#include "check.h"

#include <math.h>

static double operate(cpu_operation operation, double a, double b) {
    const double results[CPU_OPERATION_COUNT] = {[CPU_ADD] = a + b,
                                                 [CPU_SUBTRACT] = a - b,
                                                 [CPU_MULTIPLY] = a * b,
                                                 [CPU_DIVIDE] = a / b,
                                                 [CPU_MIN] = isnan(a) || a < b ? a : b,
                                                 [CPU_MAX] = isnan(a) || a > b ? a : b,
                                                 [CPU_SLOPE] = a < 0 ? a * b : a,
                                                 [CPU_ELU] = a < 0 ? expm1(a) * b : a,
                                                 [CPU_NEGATE] = -a,
                                                 [CPU_ABSOLUTE] = fabs(a),
                                                 [CPU_SQRT] = sqrt(a),
                                                 [CPU_POW_HALF] = pow(a, 0.5),
                                                 [CPU_RECIPROCAL] = 1 / a,
                                                 [CPU_FLOOR] = floor(a),
                                                 [CPU_CEIL] = ceil(a),
                                                 [CPU_ROUND] = rint(a),
                                                 [CPU_SIN] = sin(a),
                                                 [CPU_COS] = cos(a),
                                                 [CPU_EXP] = exp(a),
                                                 [CPU_LOG] = log(a),
                                                 [CPU_ERF] = erf(a),
                                                 [CPU_ASIN] = asin(a),
                                                 [CPU_ACOS] = acos(a),
                                                 [CPU_ATAN] = atan(a),
                                                 [CPU_SOFTPLUS] =
                                                     a > 0 ? a + log1p(exp(-a)) : log1p(exp(a))};
    return results[operation];
}

/* An array with a NaN somewhere, or a number. */
static cpu_operand any_operand(int64_t count) {
    if (check_between(0, 2) == 0) {
        return cpu_scalar(check_floats(1, 4));
    }
    float *items = check_floats(count, 4);
    items[check_between(0, count - 1)] = count > 2 ? NAN : 0;
    return cpu_array(items);
}

static double element(cpu_operand operand, int64_t index) {
    return operand.data[operand.is_scalar ? 0 : index];
}

static void check_operation(const cpu_kernels *table, cpu_operation operation, int64_t count) {
    check_case("operation %d on %d", operation, (int)count);
    cpu_operand a = any_operand(count), b = any_operand(count);
    float *got = check_floats(count, 1), *want = check_floats(count, 0);
    for (int64_t i = 0; i < count; i++) {
        want[i] = (float)operate(operation, element(a, i), element(b, i));
    }
    table->elementwise->apply[operation](count, a, b, got);
    check_close(got, want, count, 1e-6);
}

static void check_mask(const cpu_kernels *table, int64_t count) {
    check_case("mask on %d", (int)count);
    float *x = check_floats(count, 4), *want = check_floats(count, 0);
    float *keep = check_floats(count, 0);
    cpu_operand addend = any_operand(count);
    for (int64_t i = 0; i < count; i++) {
        keep[i] = (float)check_between(0, 1);
        want[i] = (float)((keep[i] != 0 ? x[i] * 0.5 : -7) + element(addend, i));
    }
    table->elementwise->mask(count, x, 0.5F, cpu_array(keep), -7, addend);
    check_close(x, want, count, 1e-6);
}

static void check_standardize(const cpu_kernels *table, int64_t count) {
    check_case("standardize on %d", (int)count);
    float *x = check_floats(count, 1), *want = check_floats(count, 0);
    cpu_operand scale = any_operand(count), bias = any_operand(count);
    for (int64_t i = 0; i < count; i++) {
        want[i] = (float)((x[i] + 20.0 - 0.25) * 3 * element(scale, i) + element(bias, i));
    }
    table->elementwise->standardize(count, x, (float[]){-20, 0.25F}, 3, scale, bias, x);
    check_close(x, want, count, 1e-6);
}

void check_elementwise(const cpu_kernels *table) {
    for (int64_t count = 1; count < 50; count += count < 18 ? 1 : 7) {
        for (cpu_operation operation = CPU_ADD; operation < CPU_OPERATION_COUNT; operation++) {
            check_operation(table, operation, count);
        }
        check_mask(table, count);
        check_standardize(table, count);
    }
}

typedef struct bound {
    const char *name;
    cpu_operation operation;
    cpu_activation_kind activation; /* in place of the operation, unless it is the identity */
    double error, growth;           /* the bound is error + growth |x| */
    bool is_relative_to_x;
    bool is_absolute_from_1;
} bound;

/* Of every size from 1e-30 to 1e38, densest where the functions bend, and the special values. */
static float *arguments(int64_t count) {
    static const float special[] = {0, NAN, INFINITY, 1, -1, 88.7F, 89, -87, -200, 3e38F, -3e38F};
    float *x = check_floats(count, 12);
    for (int64_t i = 0; i < count; i += 2) {
        x[i] = copysignf(powf(10, (float)check_between(-30000, i % 8 ? 4000 : 38000) / 1000), x[i]);
    }
    for (int64_t i = 0; i < CHECK_COUNT_OF(special); i++) {
        x[i] = special[i];
    }
    return x;
}

static void check_bound(const cpu_kernels *table, const bound *stated) {
    enum { COUNT = 8000 };
    check_case("%s", stated->name);
    cpu_epilogue plain = {.activation = {.kind = stated->activation, .alpha = 1}};
    float *x = arguments(COUNT), *y = check_floats(COUNT, 0);
    if (stated->activation != CPU_IDENTITY) {
        table->activation->activate(&plain.activation, 1, COUNT, x, 0, y, 0);
    } else {
        table->elementwise->apply[stated->operation](COUNT, cpu_array(x), cpu_scalar(&(float){1}),
                                                     y);
    }
    for (int64_t i = 0; i < COUNT; i++) {
        float want = stated->activation != CPU_IDENTITY
                         ? check_apply_epilogue(&plain, x[i], 0, 0)
                         : (float)operate(stated->operation, x[i], 1);
        /* The wanted value was rounded too. */
        double share = stated->error + stated->growth * fminf(fabsf(x[i]), 100) + 0x1p-24;
        double allowed = share * fabsf(stated->is_relative_to_x ? x[i] : want);
        allowed = stated->is_absolute_from_1 && fabsf(x[i]) >= 1 ? share : allowed;
        bool is_near = isfinite(want) && fabsf(y[i] - want) <= allowed + 1e-30;
        check_that(is_near || y[i] == want || (isnan(y[i]) && isnan(want)),
                   "%.9g gives %.9g, not %.9g", x[i], y[i], want);
    }
}

void check_functions(const cpu_kernels *table) {
    static const bound bounds[] = {
        {"floor", CPU_FLOOR, .error = 0},
        {"ceil", CPU_CEIL, .error = 0},
        {"round", CPU_ROUND, .error = 0},
        {"sin", CPU_SIN, .error = 3e-7, .is_absolute_from_1 = true},
        {"cos", CPU_COS, .error = 3e-7, .is_absolute_from_1 = true},
        {"exp", CPU_EXP, .error = 1.5e-7},
        {"expm1", CPU_ELU, .error = 4e-7},
        {"log", CPU_LOG, .error = 3e-7},
        {"erf", CPU_ERF, .error = 5e-7},
        {"asin", CPU_ASIN, .error = 4e-7},
        {"acos", CPU_ACOS, .error = 4e-7},
        {"atan", CPU_ATAN, .error = 4e-7},
        {"softplus", CPU_SOFTPLUS, .error = 4e-7},
        {"sigmoid", .activation = CPU_SIGMOID, .error = 2.5e-7},
        {"silu", .activation = CPU_SILU, .error = 3e-7, .growth = 1e-7},
        {"tanh", .activation = CPU_TANH, .error = 4e-7},
        {"gelu", .activation = CPU_GELU, .error = 2e-7, .is_relative_to_x = true},
        {"gelu by tanh", .activation = CPU_GELU_TANH, .error = 2e-7, .is_relative_to_x = true}};
    for (int64_t i = 0; i < CHECK_COUNT_OF(bounds); i++) {
        check_bound(table, &bounds[i]);
    }
}
