/* Checks depthwise convolutions, pools and the other kernels that treat each channel alone. */
#include "check.h"

#include <math.h>
#include <string.h>

static int64_t random_dilation(void) {
    return CHECK_ONE_OF(1, 1, 1, 1, 2);
}

static cpu_axis random_axis(int64_t kernel, int64_t stride, int64_t dilation, int64_t outputs) {
    int64_t reach = (kernel - 1) * dilation, half = (reach + 1) / 2;
    cpu_axis axis = {.kernel = kernel,
                     .stride = stride,
                     .dilation = dilation,
                     .before = CHECK_ONE_OF(0, half, half, half, kernel / 2, reach),
                     .after = CHECK_ONE_OF(0, half, half, kernel / 2),
                     .output = outputs};
    axis.input = ge_max(cpu_axis_span(&axis, outputs) - axis.before - axis.after, 1);
    return axis;
}

static float plain_output(const cpu_channelwise *c, const float *image, int64_t row, int64_t pixel,
                          int64_t channel) {
    double sum = 0, largest = -INFINITY, counted = 0;
    for (int64_t tap = 0; tap < c->down.kernel * c->across.kernel; tap++) {
        int64_t y = cpu_axis_start(&c->down, row) + tap / c->across.kernel * c->down.dilation;
        int64_t x = cpu_axis_start(&c->across, pixel) + tap % c->across.kernel * c->across.dilation;
        bool inside = y >= 0 && y < c->down.input && x >= 0 && x < c->across.input;
        counted += inside || c->kind == CPU_AVERAGE_WITH_PADDING;
        if (inside) {
            double value = image[(y * c->across.input + x) * c->channels + channel];
            sum += c->weights ? value * c->weights[tap * c->channels + channel] : value;
            largest = value > largest || isnan(value) ? value : largest;
        }
    }
    double result = c->kind == CPU_DEPTHWISE ? sum
                    : c->kind == CPU_MAXIMUM ? largest
                                             : sum / fmax(counted, 1);
    return check_apply_epilogue(&(cpu_epilogue){.bias = c->bias, .activation = c->activation},
                                result, 0, channel);
}

/* Gives the kernel a ring that holds only the rows of one window. */
static void fill_ring(cpu_channelwise *c, const float *image, int64_t row) {
    int64_t floats = c->across.input * c->channels, start = cpu_axis_start(&c->down, row);
    c->held_rows = ge_min(cpu_axis_span(&c->down, 1), c->down.input);
    float *ring = check_bytes(c->held_rows * floats * sizeof *ring);
    int64_t end = ge_min(start + cpu_axis_span(&c->down, 1), c->down.input);
    for (int64_t y = ge_max(start, 0); y < end; y++) {
        memcpy(ring + y % c->held_rows * floats, image + y * floats, floats * sizeof *ring);
    }
    c->in = ring;
}

static void check_window(const cpu_kernels *table, cpu_layer_kind kind, int64_t kernel,
                         int64_t stride, int64_t dilation, int64_t width) {
    int64_t channels = CHECK_ONE_OF(3, 16, 21, 70);
    check_case("kind %d, kernel %d, stride %d, dilation %d, %d pixels of %d channels", kind,
               (int)kernel, (int)stride, (int)dilation, (int)width, (int)channels);
    cpu_channelwise c = {.kind = kind,
                         .down =
                             random_axis(CHECK_ONE_OF(1, 3, kernel), stride, random_dilation(), 3),
                         .across = random_axis(kernel, stride, dilation, width),
                         .channels = channels,
                         .in_stride = channels,
                         .out_stride = channels,
                         .weight_stride = channels};
    int64_t count = c.down.input * c.across.input * channels;
    float *image = check_floats(count, 1), *want = check_floats(width * channels, 0);
    image[check_between(0, count - 1)] = NAN;
    if (kind == CPU_DEPTHWISE) {
        cpu_epilogue epilogue = check_epilogue(0, channels);
        c.weights = check_floats(c.down.kernel * kernel * channels, 1);
        c.bias = epilogue.bias;
        c.activation = epilogue.activation;
    }
    for (int64_t row = 0; row < c.down.output; row++) {
        float *got = check_bytes(width * channels * sizeof *got);
        fill_ring(&c, image, row);
        table->channelwise->slide(&c, row, row + 1, got);
        for (int64_t i = 0; i < width * channels; i++) {
            want[i] = plain_output(&c, image, row, i / channels, i % channels);
        }
        check_close(got, want, width * channels, 2e-6);
    }
}

void check_windows(const cpu_kernels *table) {
    static const int64_t kernels[] = {2, 3, 5, 7}, widths[] = {1, 4, 7, 8, 13, 16};
    for (int64_t i = 0; i < CHECK_COUNT_OF(kernels) * CHECK_COUNT_OF(widths) * 2; i++) {
        int64_t kernel = kernels[i % CHECK_COUNT_OF(kernels)], stride = 1 + i / 4 % 2;
        int64_t width = widths[i / 8];
        check_window(table, CPU_DEPTHWISE, kernel, stride, random_dilation(), width);
        check_window(table, CPU_DEPTHWISE, kernel, stride, random_dilation(), width);
        check_window(table, CPU_MAXIMUM, kernel, stride, random_dilation(), width);
        check_window(table, (cpu_layer_kind)CHECK_ONE_OF(CPU_AVERAGE, CPU_AVERAGE_WITH_PADDING),
                     kernel, stride, random_dilation(), width);
    }
    for (int i = 0; i < 40; i++) { /* dilated rows that are wide enough for tiles */
        int64_t dilation = check_between(2, 6), kernel = CHECK_ONE_OF(2, 3, 3, 5, 7);
        check_window(table, CPU_DEPTHWISE, kernel, 1, dilation,
                     check_between(4 * dilation, 10 * dilation));
    }
}

static void check_reductions(const cpu_channelwise_kernels *kernels, int64_t rows, int64_t columns,
                             const float *x) {
    float *got = check_bytes(columns * sizeof *got);
    float *sums = check_floats(columns, 0), *maxima = check_floats(columns, 0);
    for (int64_t i = 0; i < rows * columns; i++) {
        float *largest = &maxima[i % columns];
        sums[i % columns] += x[i] / 2;
        *largest = i < columns || x[i] > *largest || isnan(x[i]) ? x[i] : *largest;
    }
    kernels->reduce(CPU_AVERAGE, rows, columns, x, columns, 0.5F, got);
    check_close(got, sums, columns, 1e-5);
    kernels->reduce(CPU_MAXIMUM, rows, columns, x, columns, 0.5F, got);
    check_close(got, maxima, columns, 0);
}

static void check_scaling(const cpu_channelwise_kernels *kernels, int64_t rows, int64_t columns,
                          const float *x) {
    float *got = check_bytes(rows * columns * sizeof *got), *want = check_floats(rows * columns, 0);
    for (int by_rows = 0; by_rows <= (columns % 16 == 0); by_rows++) {
        const float *factors = check_floats(by_rows ? rows : columns, 1);
        for (int64_t i = 0; i < rows * columns; i++) {
            want[i] = x[i] * factors[by_rows ? i / columns : i % columns];
        }
        (by_rows ? kernels->scale_rows : kernels->scale)(rows, columns, x, factors, got);
        check_close(got, want, rows * columns, 0);
    }
}

static void check_widening(const cpu_channelwise_kernels *kernels, int64_t rows, int64_t columns,
                           const float *x) {
    int64_t kept = check_between(1, columns), width = kept + check_between(0, 20);
    float *got = check_bytes(rows * width * sizeof *got), *want = check_floats(rows * width, 0);
    for (int64_t i = 0; i < rows * width; i++) {
        want[i] = i % width < kept ? x[i / width * columns + i % width] : 0;
    }
    kernels->widen(rows, kept, x, columns, width, got, width);
    check_close(got, want, rows * width, 0);
}

static void check_lerp(const cpu_channelwise_kernels *kernels, int64_t rows, int64_t columns,
                       const float *x) {
    const cpu_lerp places[] = {{(int32_t)rows - 1, 0}, {0, rows > 1 ? 0.25F : 0}};
    float *got = check_bytes(2 * columns * sizeof *got), *want = check_floats(2 * columns, 0);
    for (int64_t j = 0; j < columns; j++) {
        want[j] = x[(rows - 1) * columns + j];
        want[columns + j] = rows > 1 ? 0.75F * x[j] + 0.25F * x[columns + j] : x[j];
    }
    kernels->lerp(2, places, columns, x, got);
    check_close(got, want, 2 * columns, 1e-6);
}

void check_columns(const cpu_kernels *table) {
    for (int64_t columns = 1; columns < 100; columns += 3) {
        int64_t rows = CHECK_ONE_OF(1, 2, 7, 131);
        check_case("%d x %d", (int)rows, (int)columns);
        float *x = check_floats(rows * columns, 1);
        x[check_between(0, rows * columns - 1)] = NAN;
        check_reductions(table->channelwise, rows, columns, x);
        check_scaling(table->channelwise, rows, columns, x);
        check_widening(table->channelwise, rows, columns, x);
        check_lerp(table->channelwise, rows, columns, x);
    }
}
