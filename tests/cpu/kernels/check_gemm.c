/* Checks the GEMM and its packing. */
#include "check.h"

#include <gengine/kit/element.h>

#include <math.h>
#include <string.h>

/* Makes each row of A `runs` scattered pieces, as a convolution does. */
static void scatter_rows(cpu_gemm *g, int64_t runs) {
    int64_t *rows = check_bytes(g->rows * sizeof *rows);
    int64_t *pieces = check_bytes(runs * sizeof *pieces);
    for (int64_t i = 0; i < g->rows; i++) {
        rows[i] = (g->rows - 1 - i) * g->a_stride;
    }
    for (int64_t i = 0; i < runs; i++) {
        pieces[i] = (runs - 1 - i) * (g->depth / runs);
    }
    g->row_offsets = rows;
    g->run_offsets = pieces;
    g->runs = runs;
}

static float element_of_a(const cpu_gemm *g, int64_t row, int64_t k) {
    if (!g->runs) {
        return g->a[row * g->a_stride + k];
    }
    int64_t length = g->depth / g->runs;
    return g->a[g->row_offsets[row] + g->run_offsets[k / length] + k % length];
}

static float *wanted_product(const cpu_gemm *g, const float *b, int64_t depth_stride,
                             int64_t column_stride) {
    float *want = check_floats(g->rows * g->columns, 0);
    for (int64_t i = 0; i < g->rows * g->columns; i++) {
        double sum = 0;
        for (int64_t k = 0; k < g->depth; k++) {
            sum += (double)element_of_a(g, i / g->columns, k) *
                   b[k * depth_stride + i % g->columns * column_stride];
        }
        want[i] = check_apply_epilogue(&g->epilogue, sum, i / g->columns, i % g->columns);
    }
    return want;
}

static void check_multiply(const cpu_kernels *table, int64_t rows, int64_t columns, int64_t length,
                           int64_t runs) {
    const cpu_gemm_kernels *kernels = table->gemm;
    int64_t depth = length * runs, layout = check_between(0, 2);
    check_case("%d x %d x %d in %d runs, layout %d", (int)rows, (int)columns, (int)depth, (int)runs,
               (int)layout);
    int64_t depth_stride = (int64_t[]){columns, 1, 2 * columns}[layout];
    int64_t column_stride = (int64_t[]){1, depth, 2}[layout];
    float *b = check_floats(depth * columns * (layout == 2 ? 2 : 1), 1);
    float *packed = check_bytes(cpu_packed_count(kernels, depth, columns) * sizeof(float));
    kernels->pack(depth, columns, b, depth_stride, column_stride, packed);
    cpu_gemm g = {.rows = rows,
                  .columns = columns,
                  .depth = depth,
                  .a_stride = depth,
                  .b = packed,
                  .c_stride = columns,
                  .streams = check_between(0, 1)};
    g.a = check_floats(rows * depth, 1);
    g.c = check_bytes(rows * columns * sizeof(float));
    g.epilogue = check_epilogue(rows, columns);
    if (runs > 1 && depth > 0) {
        scatter_rows(&g, runs);
    }
    float *want = wanted_product(&g, b, depth_stride, column_stride);
    if (g.epilogue.residual && check_between(0, 1)) {
        g.epilogue.residual = memcpy(g.c, g.epilogue.residual, rows * columns * sizeof(float));
    }
    kernels->multiply(&g);
    check_close(g.c, want, rows * columns, 1e-5);
}

/* One call with repeats gives the bits of a call for each GEMM. */
static void check_repeats(const cpu_kernels *table, int64_t depth) {
    const cpu_gemm_kernels *kernels = table->gemm;
    int64_t rows = 7, columns = kernels->nr, count = 3 * rows * columns;
    check_case("3 GEMMs of depth %d", (int)depth);
    cpu_gemm g = {.rows = rows,
                  .columns = columns,
                  .depth = depth,
                  .a_stride = depth,
                  .c_stride = columns,
                  .repeats = 2,
                  .a_step = rows * depth,
                  .c_step = rows * columns};
    g.a = check_floats(3 * g.a_step, 1);
    g.b = check_floats(3 * depth * columns, 1);
    float *got = check_bytes(count * sizeof *got), *want = check_floats(count, 0);
    g.c = got;
    kernels->multiply(&g);
    g.repeats = 0;
    for (g.c = want; g.c < want + count; g.c += g.c_step, g.a += g.a_step, g.b += depth * columns) {
        kernels->multiply(&g);
    }
    check_close(got, want, count, 0);
}

/* Skipping zeros changes no number. */
static void check_skipping(const cpu_kernels *table, int64_t rows, int64_t columns, int64_t length,
                           int64_t runs) {
    const cpu_gemm_kernels *dense = table->gemm;
    const cpu_sparse_kernels *sparse = table->sparse;
    int64_t depth = length * runs, packed_count = cpu_packed_count(dense, depth, columns);
    check_case("%d x %d x %d in %d runs", (int)rows, (int)columns, (int)depth, (int)runs);
    float *a = check_floats(rows * depth, 1), *b = check_floats(packed_count, 1);
    for (int64_t i = 0; i < rows * depth; i++) {
        a[i] = i / depth % 7 == 1 || check_between(0, 3) > 0 ? 0 : a[i];
    }
    a[check_between(0, rows * depth - 1)] = NAN;
    float *want = check_bytes(rows * columns * sizeof *want);
    cpu_gemm g = {.rows = rows,
                  .columns = columns,
                  .depth = depth,
                  .a = a,
                  .a_stride = depth,
                  .b = b,
                  .c = want,
                  .c_stride = columns,
                  .epilogue = check_epilogue(rows, columns)};
    if (runs > 1) {
        scatter_rows(&g, runs);
    }
    dense->multiply(&g);
    g.c = check_bytes(rows * columns * sizeof(float));
    if (g.epilogue.residual && check_between(0, 1)) {
        g.epilogue.residual = memcpy(g.c, g.epilogue.residual, rows * columns * sizeof(float));
    }
    sparse->multiply(&g, check_bytes(sparse->scratch_floats(&g) * sizeof(float)));
    check_close(g.c, want, rows * columns, 0);
}

void check_sparse(const cpu_kernels *table) {
    int64_t lanes = table->gemm->lanes;
    for (int64_t vectors = 7; vectors <= 27; vectors++) {
        check_skipping(table, check_between(15, 23), vectors * lanes - CHECK_ONE_OF(0, 0, 3),
                       CHECK_ONE_OF(48, 64, 65, 131), CHECK_ONE_OF(1, 1, 3));
    }
    check_skipping(table, 300, 8 * lanes, 70, 1);
    check_skipping(table, 17, 12 * lanes, 2101, 1);
    check_skipping(table, 17, 8 * lanes, 401, 5);
    check_skipping(table, 17, 8 * lanes, 1100, 2);
}

/* Weights with no more than `bits` of fraction, and sometimes one at an end of float16's range. */
static float *short_weights(int64_t count, int bits) {
    float *weights = check_floats(count, 4);
    for (int64_t i = 0; i < count; i++) {
        weights[i] = ldexpf(roundf(ldexpf(weights[i], bits - 2)), 2 - bits);
    }
    weights[check_between(0, count - 1)] = check_between(0, 1) ? -0x1p-24F : 127;
    return weights;
}

/* Halving changes no number. */
static void check_halving(const cpu_kernels *table, cpu_halving format, int64_t rows,
                          int64_t columns, int64_t depth) {
    const cpu_halved_kernels *halved = table->halved;
    int64_t panel = table->gemm->nr, count = cpu_packed_count(table->gemm, depth, columns);
    check_case("%d x %d x %d in format %d", (int)rows, (int)columns, (int)depth, format);
    float *b = short_weights(depth * columns, format == CPU_AS_FLOAT16 ? 10 : 7);
    float *packed = check_floats(count, 0), *restored = check_bytes(count * sizeof(float));
    float *halves = check_bytes(depth * ge_round_up(columns, panel) / 2 * sizeof(float));
    table->gemm->pack(depth, columns, b, columns, 1, packed);
    for (int64_t j = 0; j < columns; j += panel) {
        int64_t width = ge_min(panel, columns - j);
        halved->halve(format, depth, width, packed + j * depth, halves + j * depth / 2);
        halved->restore(format, depth, width, halves + j * depth / 2, restored + j * depth);
    }
    check_close(restored, packed, count, 0);
    float *want = check_bytes(rows * columns * sizeof *want);
    cpu_gemm g = {rows,
                  columns,
                  depth,
                  check_floats(rows * depth, 1),
                  depth,
                  packed,
                  want,
                  columns,
                  .epilogue = check_epilogue(rows, columns)};
    table->gemm->multiply(&g);
    g.b = halves;
    g.c = check_bytes(rows * columns * sizeof(float));
    halved->multiply(format, &g);
    check_close(g.c, want, rows * columns, 0);
    check_that(halved->fits(format, depth * columns, b), "the weights fit");
    const float misfits[] = {1 + 0x1p-11F, NAN, 0x1p-25F, 128, INFINITY};
    b[check_between(0, depth * columns - 1)] =
        misfits[check_between(0, format == CPU_AS_FLOAT16 ? 4 : 1)];
    check_that(!halved->fits(format, depth * columns, b), "one does not");
}

/* Of any bits, at an odd address. */
static void check_widening(const cpu_kernels *table, bool is_bfloat16, int64_t count) {
    check_case("%d halves", (int)count);
    uint8_t *bytes = check_bytes(2 * count + 1);
    float *got = check_floats(count, 0);
    for (int64_t i = 0; i <= 2 * count; i++) {
        bytes[i] = (uint8_t)check_between(0, 255);
    }
    table->halved->widen(is_bfloat16, count, bytes + 1, got);
    for (int64_t i = 0; i < count; i++) {
        const uint16_t half = (uint16_t)(bytes[2 * i + 1] | bytes[2 * i + 2] << 8);
        const float want = is_bfloat16 ? ge_bfloat16_to_float(half) : ge_float16_to_float(half);
        check_close(got + i, &want, 1, 0);
    }
}

void check_halved(const cpu_kernels *table) {
    for (int64_t count = 1; count < 600; count += count < 40 ? 1 : 111) {
        check_widening(table, false, count);
        check_widening(table, true, count);
    }
    for (int64_t rows = 1; rows <= 9; rows++) {
        for (int64_t vectors = 1; vectors <= 19; vectors += 3) {
            check_halving(table, (cpu_halving)CHECK_ONE_OF(CPU_AS_FLOAT16, CPU_AS_BFLOAT16), rows,
                          vectors * table->gemm->lanes - check_between(0, 2),
                          CHECK_ONE_OF(1, 7, 90));
        }
    }
}

static float *rounded_copy(const float *numbers, int64_t count) {
    float *copy = check_floats(count, 0);
    for (int64_t i = 0; i < count; i++) {
        int exponent;
        float fraction = frexpf(numbers[i], &exponent);
        copy[i] = ldexpf(rintf(fraction * 256), exponent - 8);
    }
    return copy;
}

/* It is as exact as the dense GEMM would be on the rounded operands, and a row alone has the bits
 * that it has among others. */
static void check_rounding(const cpu_kernels *table, int64_t rows, int64_t columns, int64_t length,
                           int64_t runs) {
    int64_t depth = length * runs;
    check_case("%d x %d x %d in %d runs", (int)rows, (int)columns, (int)depth, (int)runs);
    float *a = check_floats(rows * depth, 1), *b = check_floats(depth * columns, 1);
    a[check_between(0, rows * depth - 1)] = rows > 1 ? NAN : 0;
    float *packed = check_bytes(cpu_packed_count(table->gemm, depth, columns) * sizeof(float));
    table->gemm->pack(depth, columns, b, columns, 1, packed);
    table->rounded->round_weights(depth, columns, packed);
    float *got = check_bytes(rows * columns * sizeof *got);
    cpu_gemm g = {rows,
                  columns,
                  depth,
                  rounded_copy(a, rows * depth),
                  depth,
                  packed,
                  got,
                  columns,
                  .epilogue = check_epilogue(rows, columns)};
    if (runs > 1) {
        scatter_rows(&g, runs);
    }
    float *want = wanted_product(&g, rounded_copy(b, depth * columns), columns, 1);
    g.a = a;
    cpu_gemm first = g;
    first.rows = 1;
    first.c = check_bytes(columns * sizeof(float));
    if (g.epilogue.residual && check_between(0, 1)) {
        g.epilogue.residual = memcpy(got, g.epilogue.residual, rows * columns * sizeof(float));
    }
    table->rounded->multiply(&g);
    table->rounded->multiply(&first);
    check_close(got, want, rows * columns, 1e-5);
    check_close(first.c, got, columns, 0);
}

void check_rounded(const cpu_kernels *table) {
    int64_t lanes = table->gemm->lanes;
    for (int64_t rows = 1; rows <= 37; rows += 3) {
        for (int64_t vectors = 1; vectors <= 6; vectors++) {
            check_rounding(table, rows, vectors * lanes - check_between(0, 2),
                           CHECK_ONE_OF(CPU_LEAST_ROUNDED_DEPTH, 19, 32, 33),
                           CHECK_ONE_OF(1, 1, 3));
        }
    }
    check_rounding(table, 7, 67, 1031, 1);
    check_rounding(table, 7, 21, 121, 9);
    check_rounding(table, 2, cpu_cache_bytes() / 2048 + 70, 512, 1);
}

void check_narrow(const cpu_kernels *table) {
    for (int64_t rows = 1; rows <= 19; rows++) {
        int64_t columns = check_between(1, 4), runs = CHECK_ONE_OF(1, 3);
        int64_t depth = runs * CHECK_ONE_OF(3, 8, 16, 41);
        check_case("%d x %d x %d in %d runs", (int)rows, (int)columns, (int)depth, (int)runs);
        cpu_gemm g = {rows,
                      columns,
                      depth,
                      check_floats(rows * depth, 1),
                      depth,
                      check_floats(depth * columns, 1),
                      check_bytes(rows * columns * sizeof(float)),
                      columns,
                      .epilogue = check_epilogue(rows, columns)};
        if (runs > 1) {
            scatter_rows(&g, runs);
        }
        float *want = wanted_product(&g, g.b, 1, depth);
        table->narrow->multiply(&g);
        check_close(g.c, want, rows * columns, 1e-5);
    }
}

void check_gemm(const cpu_kernels *table) {
    int64_t lanes = table->gemm->lanes;
    for (int64_t rows = 1; rows <= 17; rows++) {
        for (int64_t vectors = 1; vectors <= 6; vectors++) {
            int64_t columns = vectors * lanes - check_between(0, 2);
            check_multiply(table, rows, columns, CHECK_ONE_OF(0, 1, 2, 7, 19),
                           CHECK_ONE_OF(1, 1, 3));
        }
    }
    for (int64_t rows = 1; rows <= 2; rows++) {
        check_multiply(table, rows, 17 * lanes - 1, 19, 1);
        check_multiply(table, rows, 8 * lanes, 401, 3);
    }
    /* A last panel of one vector, in blocks of depth. */
    for (int64_t rows = 5; rows <= 13; rows++) {
        check_multiply(table, rows, 3 * lanes - rows % 3, 1031, 1);
        check_multiply(table, rows, 5 * lanes - rows % 3, 350, 3);
    }
    check_repeats(table, 5);
    check_repeats(table, 1100);
    check_multiply(table, 7, 67, 2101, 1);
    check_multiply(table, 7, 21, 301, 9);
    check_multiply(table, 3, 5, 1500, 2);
    check_multiply(table, 401, 3, 601, 1);
}
