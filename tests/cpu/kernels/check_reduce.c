/* Checks the kernels that reduce the rows or the columns of a matrix. */
#include "check.h"

#include <math.h>

/* Positive numbers, so that no sum cancels, and sometimes a NaN. */
static float *any_matrix(int64_t count) {
    float *x = check_floats(count, 3);
    for (int64_t i = 0; i < count; i++) {
        x[i] += 3.5F;
    }
    if (check_between(0, 3) == 0) {
        x[check_between(0, count - 1)] = NAN;
    }
    return x;
}

static double plain_reduction(cpu_reduction op, int64_t count, const float *x, int64_t step,
                              const float *weights) {
    double total = op == CPU_REDUCE_MAX || op == CPU_REDUCE_MIN ? x[0] : 0;
    for (int64_t i = 0; i < count; i++) {
        double item = x[i * step];
        if (op == CPU_REDUCE_SUM || op == CPU_REDUCE_SQUARES) {
            total += item * (weights ? weights[i] : op == CPU_REDUCE_SUM ? 1 : item);
        } else if (isnan(item) || (op == CPU_REDUCE_MAX ? item > total : item < total)) {
            total = item;
        }
    }
    return total;
}

static void check_reduction(const cpu_reduce_kernels *kernels, cpu_reduction op, bool is_dot,
                            int64_t rows, int64_t columns) {
    check_case("reduction %d, dot %d, of %d x %d", op, is_dot, (int)rows, (int)columns);
    float *x = any_matrix(rows * columns);
    for (int by_column = 0; by_column < 2; by_column++) {
        int64_t results = by_column ? columns : rows, length = by_column ? rows : columns;
        float *got = check_floats(results, 1), *want = check_floats(results, 0);
        const float *weights = is_dot ? any_matrix(length) : NULL;
        for (int64_t i = 0; i < results; i++) {
            want[i] = (float)plain_reduction(op, length, x + i * (by_column ? 1 : columns),
                                             by_column ? columns : 1, weights);
        }
        if (is_dot) {
            (by_column ? kernels->dot_columns : kernels->dot_rows)(rows, columns, x, columns,
                                                                   weights, got);
        } else if (by_column) {
            kernels->reduce_columns(op, rows, columns, x, columns, got);
        } else {
            kernels->reduce_rows(op, rows, columns, x, got);
        }
        check_close(got, want, results, 1e-6);
    }
}

static void check_finite(const cpu_reduce_kernels *kernels, int64_t rows, int64_t columns) {
    check_case("finiteness of %d x %d", (int)rows, (int)columns);
    float *x = check_floats(rows * columns, 1e30F);
    check_that(kernels->are_finite(rows, columns, x, columns), "large numbers are finite");
    x[check_between(0, rows * columns - 1)] = check_between(0, 1) ? NAN : -INFINITY;
    check_that(!kernels->are_finite(rows, columns, x, columns), "one is not");
}

static void check_moments(const cpu_reduce_kernels *kernels, int64_t count) {
    check_case("moments of %d around a large mean", (int)count);
    float *x = check_floats(count, 1), mean[2];
    for (int64_t i = 0; i < count; i++) {
        x[i] += 30000;
    }
    double true_mean = plain_reduction(CPU_REDUCE_SUM, count, x, 1, NULL) / (double)count,
           squares = 0;
    for (int64_t i = 0; i < count; i++) {
        squares += (x[i] - true_mean) * (x[i] - true_mean);
    }
    float variance = kernels->moments(count, x, mean);
    check_close(&variance, &(float){(float)(squares / (double)count)}, 1, 2e-6);
    check_that(fabs((double)mean[0] + mean[1] - true_mean) < 1e-6, "the mean is off");
}

static void check_deviations(const cpu_reduce_kernels *kernels, int64_t rows, int64_t columns) {
    check_case("deviations of %d x %d", (int)rows, (int)columns);
    float *x = any_matrix(rows * columns), *centres = check_floats(columns, 0.4F);
    float *got = check_bytes(2 * columns * sizeof *got), *want = check_floats(2 * columns, 0);
    for (int64_t i = 0; i < rows * columns; i++) {
        float deviation = x[i] - centres[i % columns];
        want[i % columns] += deviation;
        want[columns + i % columns] += deviation * deviation;
    }
    kernels->deviate_columns(rows, columns, x, columns, centres, got, got + columns);
    check_close(got, want, columns, 2e-6);
    check_close(got + columns, want + columns, columns, 2e-6);
}

/* Returns the logarithm of the sum of e^(scale x). */
static double log_sum_exp(int64_t count, const float *x, int64_t step, double scale) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) {
        sum += exp(scale * x[i * step]);
    }
    return log(sum);
}

static void check_exponentiate(const cpu_softmax_kernels *kernels, int64_t count) {
    check_case("exponentiate %d", (int)count);
    float *x = any_matrix(count), *want = check_floats(count, 0), largest = -INFINITY;
    x[count - 1] = count > 1 ? -INFINITY : x[0];
    double whole = log_sum_exp(count, x, 1, 0.5);
    for (int64_t i = 0; i < count; i++) {
        want[i] = (float)exp(0.5 * x[i] - whole);
    }
    float sum = kernels->exponentiate(count, x, 0.5F, &largest, x);
    check_that(count == 1 || isnan(sum) || x[count - 1] == 0, "a masked element has a weight");
    for (int64_t i = 0; i < count; i++) {
        x[i] /= sum;
    }
    check_close(x, want, count, 1e-6);
}

static void check_softmax(const cpu_softmax_kernels *kernels, int64_t rows, int64_t columns) {
    bool logarithm = check_between(0, 1);
    check_case("softmax of %d x %d, logarithm %d", (int)rows, (int)columns, logarithm);
    float *x = any_matrix(rows * columns), *want = check_floats(rows * columns, 0);
    for (int64_t j = 0; j < columns; j++) {
        double whole = rows == 1 ? x[j] : log_sum_exp(rows, x + j, columns, 1);
        for (int64_t i = j; i < rows * columns; i += columns) {
            want[i] = (float)(logarithm ? x[i] - whole : exp(x[i] - whole));
        }
    }
    kernels->softmax_columns(rows, columns, x, columns, logarithm, x);
    check_close(x, want, rows * columns, 2e-6);
}

static void check_exponentiate_rows(const cpu_softmax_kernels *kernels, int64_t rows,
                                    int64_t count) {
    check_case("exponentiate %d rows of %d", (int)rows, (int)count);
    float *x = any_matrix(rows * count), *want = check_floats(rows * count, 0);
    float *largest = check_floats(rows, 9), *sums = check_floats(rows, 0);
    for (int64_t first = 0; first < rows * count; first += count) {
        double whole = log_sum_exp(count, x + first, 1, 0.5);
        for (int64_t i = first; i < first + count; i++) {
            want[i] = (float)exp(0.5 * x[i] - whole);
        }
    }
    kernels->exponentiate_rows(rows, count, x, count, 0.5F, largest, sums, x);
    for (int64_t i = 0; i < rows * count; i++) {
        x[i] /= sums[i / count];
    }
    check_close(x, want, rows * count, 1e-6);
}

/* The numbers are few, so that ties are many. */
static void check_search(const cpu_search_kernels *kernels, int64_t rows, int64_t columns) {
    bool takes_least = check_between(0, 1);
    check_case("search of %d x %d, least %d", (int)rows, (int)columns, takes_least);
    float *x = any_matrix(rows * columns);
    for (int64_t i = 0; i < rows * columns; i++) {
        x[i] = x[i] < 1 ? -INFINITY : roundf(x[i] * 3);
    }
    for (int by_column = 0; by_column < 2; by_column++) {
        int64_t results = by_column ? columns : rows, step = by_column ? columns : 1;
        int64_t *got = check_bytes(results * sizeof *got);
        if (by_column) {
            kernels->columns(takes_least, rows, columns, x, columns, got);
        } else {
            kernels->rows(takes_least, rows, columns, x, got);
        }
        for (int64_t i = 0; i < results; i++) {
            const float *line = x + i * (by_column ? 1 : columns);
            int64_t want = 0;
            for (int64_t k = 0; k < (by_column ? rows : columns) && !isnan(line[want * step]);
                 k++) {
                float item = line[k * step], best = line[want * step];
                want = (takes_least ? item >= best : item <= best) ? want : k;
            }
            check_that(got[i] == want, "result %d is %d, not %d", (int)i, (int)got[i], (int)want);
        }
    }
}

void check_reduce(const cpu_kernels *table) {
    static const int64_t shapes[][2] = {{1, 1},    {3, 2},  {2, 7},    {5, 8},   {4, 15},
                                        {9, 16},   {2, 33}, {7, 64},   {3, 101}, {300, 18},
                                        {2, 4133}, {37, 3}, {267, 520}};
    const cpu_reduce_kernels *kernels = table->reduce;
    for (int64_t i = 0; i < CHECK_COUNT_OF(shapes); i++) {
        int64_t rows = shapes[i][0], columns = shapes[i][1];
        for (cpu_reduction op = CPU_REDUCE_SUM; op <= CPU_REDUCE_MIN; op++) {
            check_reduction(kernels, op, false, rows, columns);
        }
        check_reduction(kernels, CPU_REDUCE_SUM, true, rows, columns);
        check_finite(kernels, rows, columns);
        check_moments(kernels, columns);
        check_deviations(kernels, rows, columns);
        check_exponentiate(table->softmax, columns);
        check_exponentiate_rows(table->softmax, rows, columns);
        check_softmax(table->softmax, rows, columns);
        check_search(table->search, rows, columns);
    }
}
