/* Checks the kernels for other types: conversions, transposes and matrix products. */
#include "check.h"

#include <gengine/kit/element.h>
#include <math.h>

/* What Cast makes of a float, as the low bytes of a word. */
static int64_t cast_float(ge_type type, float x) {
    if (type == GE_FLOAT16 || type == GE_BOOL) {
        return type == GE_BOOL ? x != 0 : ge_float16_from_double(x);
    }
    return isnan(x) ? 0 : x >= 0x1p63F ? INT64_MAX : x <= -0x1p63F ? INT64_MIN : (int64_t)x;
}

static void check_conversion(const cpu_convert_kernels *kernels, ge_type type, int64_t count) {
    static const float rare[] = {NAN, INFINITY, -3e9F, 1e19F, 0x1p31F, 0, 65520, 3e-6F};
    check_case("%d elements of type %d", (int)count, type);
    size_t size = ge_type_size(type);
    float *x = check_floats(count, 70000), *back = check_floats(count, 0),
          *want = check_floats(count, 0);
    x[check_between(0, count - 1)] = rare[check_between(0, CHECK_COUNT_OF(rare) - 1)];
    char *got = check_bytes(count * size);
    kernels->find(GE_FLOAT32, type)(count, x, got);
    for (int64_t i = 0; i < count; i++) {
        check_that(memcmp(got + i * size, &(int64_t){cast_float(type, x[i])}, size) == 0,
                   "%g is cast wrongly", x[i]);
        want[i] = type == GE_FLOAT16 ? ge_float16_to_float((uint16_t)cast_float(type, x[i]))
                                     : (float)ge_load_integer(type, got + i * size);
    }
    kernels->find(type, GE_FLOAT32)(count, got, back);
    check_close(back, want, count, 0);
}

static void check_quantize(const cpu_convert_kernels *kernels, int64_t count) {
    check_case("quantize %d", (int)count);
    float *x = check_floats(count, 9), *want = check_floats(count, 0);
    cpu_operand scale = {check_floats(count, 1), check_between(0, 1)},
                zero = cpu_scalar(&(float){3});
    x[check_between(0, count - 1)] = NAN;
    for (int64_t i = 0; i < count; i++) {
        want[i] = fminf(fmaxf(rintf(x[i] / *cpu_operand_from(scale, i).data) + 3, -20), 20);
    }
    kernels->quantize(count, x, scale, zero, (float[]){-20, 20}, x);
    check_close(x, want, count, 0);
}

static void check_column_sums(const cpu_convert_kernels *kernels, int64_t columns) {
    check_case("sums of %d columns", (int)columns);
    float *x = check_floats(3 * columns, 9), *want = check_floats(3 * columns, 0);
    float *got = check_bytes(3 * columns * sizeof *got);
    double *totals = check_bytes(columns * sizeof *totals);
    for (int64_t j = 0; j < columns; j++) {
        double total = totals[j] = (double)j;
        for (int64_t i = j; i < 3 * columns; i += columns) {
            want[i] = (float)(total += x[i]);
        }
    }
    kernels->sum_columns(3, columns, columns, x, totals, got);
    check_close(got, want, 3 * columns, 0);
}

static void check_shuffle(const cpu_shuffle_kernels *kernels, int64_t size, int64_t rows,
                          int64_t columns) {
    check_case("%d x %d of %d bytes", (int)rows, (int)columns, (int)size);
    uint8_t *in = check_bytes(rows * columns * size), *out = check_bytes(rows * columns * size);
    for (int64_t i = 0; i < rows * columns * size; i++) {
        in[i] = (uint8_t)check_between(0, 254);
    }
    check_that(kernels->transpose(&(cpu_shuffle){size, rows, columns, columns, rows, in, out}),
               "it declines");
    for (int64_t i = 0; i < rows * columns; i++) {
        check_that(memcmp(in + i * size, out + (i % columns * rows + i / columns) * size, size) ==
                       0,
                   "element %d", (int)i);
    }
}

/* The numbers are whole, so that doubles are exact too. */
static void check_product(const cpu_typed_products *products, bool is_real, int64_t rows,
                          int64_t columns, int64_t depth) {
    check_case("%d x %d x %d, real %d", (int)rows, (int)columns, (int)depth, is_real);
    int64_t counts[] = {rows * depth, depth * columns, rows * columns}, *numbers[2];
    void *data[3];
    for (int i = 0; i < 3; i++) {
        data[i] = check_bytes(counts[i] * (is_real ? sizeof(double) : sizeof(int32_t)));
    }
    for (int i = 0; i < 2; i++) {
        numbers[i] = check_bytes(counts[i] * sizeof(int64_t));
        for (int64_t k = 0; k < counts[i]; k++) {
            numbers[i][k] = check_between(-99999, 99999);
            if (is_real) {
                ((double *)data[i])[k] = (double)numbers[i][k];
            } else {
                ((int32_t *)data[i])[k] = (int32_t)numbers[i][k];
            }
        }
    }
    cpu_typed_gemm g = {rows, columns, depth, data[0], data[1], data[2], columns, columns};
    (columns == 1 ? products->multiply_column
     : rows <= 2  ? products->multiply_row
                  : products->multiply)(&g);
    for (int64_t i = 0; i < counts[2]; i++) {
        int64_t sum = 0;
        for (int64_t k = 0; k < depth; k++) {
            sum += numbers[0][i / columns * depth + k] * numbers[1][k * columns + i % columns];
        }
        check_that(is_real ? ((double *)g.c)[i] == (double)sum
                           : ((uint32_t *)g.c)[i] == (uint32_t)sum,
                   "element %d", (int)i);
    }
}

void check_typed(const cpu_kernels *table) {
    static const ge_type types[] = {GE_FLOAT16, GE_BOOL,  GE_UINT8, GE_INT8,
                                    GE_UINT16,  GE_INT16, GE_INT32, GE_INT64};
    for (int64_t count = 1; table->convert && count < 140; count += 9) {
        for (int64_t i = 0; i < CHECK_COUNT_OF(types); i++) {
            check_conversion(table->convert, types[i], count);
        }
        check_quantize(table->convert, count);
        check_column_sums(table->convert, count);
    }
    for (int64_t size = 1; table->shuffle && size <= 4; size *= 2) {
        for (int64_t count = 32; count < 80; count += 15) {
            check_shuffle(table->shuffle, size, 3, count);
            check_shuffle(table->shuffle, size, count, 3);
            check_shuffle(table->shuffle, 4, 2, count - 24);
            check_shuffle(table->shuffle, ge_min(size, 2), count, count - 16);
        }
    }
    for (int64_t i = 0; i < 60; i++) {
        check_product(i % 2 ? &table->wide->float64 : &table->wide->int32, i % 2,
                      CHECK_ONE_OF(1, 2, 5, 6, 13), CHECK_ONE_OF(1, 3, 16, 67),
                      CHECK_ONE_OF(1, 6, 70, 530));
    }
}
