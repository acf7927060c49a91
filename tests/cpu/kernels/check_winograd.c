/* Checks Winograd's transforms: with a product between them, they must be a convolution. */
#include "check.h"

#include <math.h>

/* A depthwise convolution of one tile. `border` pixels of its input are padding on every side, and
 * as many of its last outputs are cut off. */
typedef struct example {
    const cpu_winograd_kernels *kernels;
    const cpu_winograd_variant *variant;
    int64_t channels, width, border;
    int64_t input_side, output_side;
    const float *image, *taps;
} example;

static int64_t rows_of(const example *e, int64_t side) {
    return e->variant->axes == 2 ? side : 1;
}

static double plain_sum(const example *e, int64_t pixel, int64_t channel) {
    int64_t taps = e->variant->taps;
    double sum = 0;
    for (int64_t tap = 0; tap < rows_of(e, taps) * taps; tap++) {
        int64_t y = e->variant->axes == 2 ? pixel / e->output_side + tap / taps - e->border : 0;
        int64_t x = pixel % e->output_side + tap % taps - e->border;
        if (y >= 0 && y < e->input_side && x >= 0 && x < e->input_side) {
            sum += (double)e->image[(y * e->input_side + x) * e->channels + channel] *
                   e->taps[tap * e->width + channel];
        }
    }
    return sum;
}

static void check_energies(const example *e, const cpu_winograd_tiles *tiles) {
    float got[CPU_TILE_SIDE * CPU_TILE_SIDE], want[CPU_TILE_SIDE * CPU_TILE_SIDE] = {0}, whole = 0;
    const float *x = e->image;
    e->kernels->measure_pixels(tiles, tiles->tiles[0], e->image, got);
    for (uint64_t bits = tiles->tiles[0].inside; bits; bits &= bits - 1, x += e->channels) {
        int at = __builtin_ctzll(bits);
        for (int64_t c = 0; c < e->channels; c++) {
            want[at] += x[c] * x[c] * tiles->gains[c];
        }
        check_close(got + at, want + at, 1, 1e-5);
        whole += want[at];
    }
    check_close(&tiles->energies->whole, &whole, 1, 1e-5);
    int64_t taps = e->variant->taps, outputs = e->variant->outputs;
    for (int64_t i = 0; i < rows_of(e, outputs) * outputs; i++) {
        float window = 0;
        for (int64_t tap = 0; tap < rows_of(e, taps) * taps; tap++) {
            window += want[(i / outputs + tap / taps) * CPU_TILE_SIDE + i % outputs + tap % taps];
        }
        check_that(tiles->energies->least <= window * 1.0001F, "a window has less than the least");
    }
    check_that(e->border > 0 || tiles->energies->least > 0, "the least says nothing");
}

static void convolve(const example *e, const cpu_epilogue *epilogue, float *out) {
    int64_t side = e->input_side + 2 * e->border, count = rows_of(e, side) * side * e->width;
    int64_t top = e->variant->axes == 2 ? e->border : 0, end = e->border + e->input_side;
    cpu_winograd_tile tile = {-top * e->input_side - e->border,
                              cpu_tile_bits(top, rows_of(e, end), e->border, end)};
    float *gains = check_floats(e->width, 1);
    for (int64_t i = 0; i < e->width; i++) {
        gains[i] += 1;
    }
    cpu_winograd_tiles tiles = {.tiles = &tile,
                                .count = 1,
                                .channels = e->channels,
                                .row_step = e->input_side,
                                .column_step = 1,
                                .pixel_stride = e->channels,
                                .points = check_floats(count, 0),
                                .point_stride = e->width,
                                .segments = 1,
                                .gains = gains,
                                .energies = &(cpu_tile_energy){0}};
    float *weights = check_bytes(count * sizeof *weights);
    e->variant->transform_weights(e->taps, 1, e->width, weights, e->width,
                                  check_floats(e->width, 0));
    e->variant->transform_input(&tiles, e->image);
    check_energies(e, &tiles);
    for (int64_t i = 0; i < count; i++) {
        tiles.points[i] *= weights[i];
    }
    tile = (cpu_winograd_tile){0, cpu_tile_bits(0, rows_of(e, e->output_side), 0, e->output_side)};
    tiles.row_step = e->output_side;
    e->variant->transform_output(&tiles, epilogue, out);
}

static void check_tile(const cpu_winograd_kernels *kernels, const cpu_winograd_variant *variant,
                       int64_t channels, int64_t border) {
    check_case("%s on %d channels with a border of %d", variant->name, (int)channels, (int)border);
    example e = {.kernels = kernels,
                 .variant = variant,
                 .channels = channels,
                 .width = ge_round_up(channels, 16),
                 .border = border,
                 .input_side = variant->taps + variant->outputs - 1 - 2 * border,
                 .output_side = variant->outputs - border};
    e.image = check_floats(rows_of(&e, e.input_side) * e.input_side * channels, 1);
    e.taps = check_floats(rows_of(&e, variant->taps) * variant->taps * e.width, 1);
    int64_t pixels = rows_of(&e, e.output_side) * e.output_side;
    cpu_epilogue epilogue = check_epilogue(pixels, channels);
    if (epilogue.activation.kind > CPU_CLAMP) {
        epilogue.activation.kind = CPU_IDENTITY;
    }
    float *got = check_bytes(pixels * channels * sizeof *got);
    float *want = check_floats(pixels * channels, 0);
    for (int64_t i = 0; i < pixels * channels; i++) {
        want[i] = check_apply_epilogue(&epilogue, plain_sum(&e, i / channels, i % channels),
                                       i / channels, i % channels);
    }
    convolve(&e, &epilogue, got);
    check_close(got, want, pixels * channels, 1e-5);
}

static void check_recovery(const cpu_winograd_variant *variant, int64_t channels, int64_t width) {
    check_case("%s gives its taps back", variant->name);
    int64_t taps = variant->axes == 2 ? variant->taps * variant->taps : variant->taps,
            size = channels * width;
    float *given = check_floats(taps * size, 1), *got = check_bytes(taps * size * sizeof *got);
    float *points = check_bytes(variant->points * size * sizeof *points);
    for (int64_t i = 0; i < taps * size; i++) {
        /* Each kernel has some zeros, and one tap that its points cannot tell from zero. */
        bool is_tiny = i / width % taps == i % width % taps;
        given[i] = is_tiny ? given[i] * 1e-12F : check_between(0, 3) ? given[i] : 0;
    }
    float *smallest = check_bytes(size * sizeof *smallest);
    variant->transform_weights(given, channels, width, points, size, smallest);
    variant->recover_weights(points, smallest, channels, width, got);
    for (int64_t i = 0; i < taps * size; i++) {
        float want = given[(i % size / width * taps + i / size) * width + i % width];
        check_that(fabsf(got[i] - want) <= (fabsf(want) < 1e-11F ? fabsf(want) : 1) * 1e-5F,
                   "%g became %g", want, got[i]);
    }
}

void check_winograd(const cpu_kernels *table) {
    const cpu_winograd_kernels *kernels = table->winograd;
    for (int i = 0; i < kernels->variant_count; i++) {
        for (int64_t channels = 7; channels < 40; channels += 3) {
            check_tile(kernels, &kernels->variants[i], channels, 0);
            check_tile(kernels, &kernels->variants[i], channels, 1);
        }
        check_recovery(&kernels->variants[i], 50, 48);
    }
}
