/* Checks the elementwise kernels and pools on 8-bit tensors. Scales have few bits, so that all
 * arithmetic is exact and ties are common. */
#include "check_quantized.h"

static float centered(uint8_t byte, cpu_byte_format format) {
    return (float)((byte ^ format.flip) - format.zero);
}

static void check_binary(const cpu_qelementwise_kernels *kernels, int64_t count) {
    check_case("binary %d", (int)count);
    cpu_qbinary how = {
        check_format(),
        check_format(),
        check_format(),
        {(float)CHECK_ONE_OF(1, 3, 32, 1 << 20) / 64, (float)check_between(-9, 9) / 8},
        check_between(0, 1)};
    uint8_t *a = check_random_bytes(count), *b = check_random_bytes(count),
            *want = check_bytes(count);
    for (int64_t i = 0; i < count; i++) {
        float first = centered(a[i], how.a) * how.scales[0], second = centered(b[i], how.b);
        want[i] =
            check_byte_of(how.multiplies ? first * second : first + second * how.scales[1], how.y);
    }
    kernels->binary(&how, a, b, count, a);
    check_same(a, want, count);
}

static void check_conversions(const cpu_qelementwise_kernels *kernels, int64_t count) {
    check_case("convert %d", (int)count);
    const float odd[] = {NAN, INFINITY, -INFINITY, 3e30F, 0.375F, -1.125F}, scale = 0.75F;
    cpu_byte_format format = check_format();
    float *x = check_floats(count, 200), *want_x = check_floats(count, 0), range[2],
          want_range[2] = {0};
    uint8_t *y = check_bytes(count), *want_y = check_bytes(count);
    x[check_between(0, count - 1)] = odd[count % CHECK_COUNT_OF(odd)];
    for (int64_t i = 0; i < count; i++) {
        want_y[i] = check_byte_of(x[i] / scale, format);
        want_x[i] = centered(want_y[i], format) * scale;
        want_range[0] = fminf(want_range[0], x[i]);
        want_range[1] = fmaxf(want_range[1], x[i]);
    }
    kernels->min_max(x, count, range);
    check_close(range, want_range, 2, 0);
    kernels->quantize(x, count, scale, format, y);
    check_same(y, want_y, count);
    kernels->dequantize(y, count, scale, format, x);
    check_close(x, want_x, count, 0);
}

static void check_pools(const cpu_qelementwise_kernels *kernels, int64_t channels) {
    check_case("pool %d", (int)channels);
    cpu_qpool w = {.rows = check_between(0, 3),
                   .columns = check_between(1, 4),
                   .channels = channels,
                   .column_stride = channels,
                   .x = check_format(),
                   .y = check_format(),
                   .scale = 0.25F};
    w.row_stride = w.columns * channels;
    w.input = check_random_bytes(w.rows * w.row_stride);
    w.output = check_bytes(channels);
    uint8_t *largest = check_bytes(channels), *mean = check_bytes(channels);
    for (int64_t c = 0; c < channels; c++) {
        int64_t most = 0;
        float sum = 0;
        for (int64_t tap = 0; tap < w.rows * w.columns; tap++) {
            most = ge_max(most, w.input[tap * channels + c] ^ w.x.flip);
            sum += centered(w.input[tap * channels + c], w.x);
        }
        largest[c] = (uint8_t)most ^ w.x.flip;
        mean[c] = check_byte_of(sum * w.scale, w.y);
    }
    kernels->maximum(&w);
    check_same(w.output, largest, channels);
    kernels->average(&w);
    check_same(w.output, mean, channels);
}

void check_qelementwise(const cpu_kernels *table) {
    const cpu_qelementwise_kernels *kernels = table->qelementwise;
    for (int64_t count = 1; count <= 136; count += count < 20 ? 1 : 4) {
        check_binary(kernels, count);
        check_conversions(kernels, count);
        check_pools(kernels, count);
    }
}
