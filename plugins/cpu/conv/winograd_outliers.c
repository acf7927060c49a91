/* Finds the tiles that have an outlier, and convolves them directly. */
#include "winograd.h"

#include <math.h>

/* A tile is an outlier if the mean energy of its pixels is over this many times that in one
 * output's receptive field. Errors grow with the root of the ratio, and the activations of trained
 * networks hardly ever reach it. */
enum { MAX_CONTRAST = 32 };
/* A receptive field counts as at most this many pixels, so that one large pixel still shows. */
enum { MAX_COUNTED = 9 };

/* The taps of a tile's first output, as bits of cpu_winograd_tile.inside. */
typedef struct field {
    uint64_t window;
    uint64_t used; /* without the taps that are zero in some filters */
} field;

static field field_of(const cpu_winograd *plan) {
    const cpu_axis *down = &plan->layer.down, *across = &plan->layer.across;
    int64_t taps = plan->variant->taps, last = plan->segments - 1;
    if (plan->variant->axes == 2) {
        return (field){cpu_tile_bits(0, taps, 0, taps),
                       cpu_tile_bits(down->zero_taps, taps, across->zero_taps, taps)};
    }
    const cpu_axis *axis = across->kernel > 1 ? across : down;
    uint64_t window = cpu_tile_bits(0, last, 0, taps) |
                      cpu_tile_bits(last, last + 1, 0, axis->kernel - last * taps);
    return (field){window, window & ~cpu_tile_bits(0, 1, 0, axis->zero_taps)};
}

static bool fields_reach(field first, uint64_t pixels, uint64_t outputs, const float *energies,
                         float least) {
    for (; outputs; outputs &= outputs - 1) {
        int shift = __builtin_ctzll(outputs);
        uint64_t bits = pixels & first.used << shift;
        float energy = 0;
        for (bits = bits ? bits : pixels & first.window << shift; bits && energy < least;
             bits &= bits - 1) {
            energy += energies[__builtin_ctzll(bits)];
        }
        if (energy < least) {
            return false;
        }
    }
    return true;
}

void cpu_find_outliers(const cpu_winograd *plan, const cpu_winograd_tiles *input,
                       const cpu_winograd_tiles *output, const float *image, bool *outliers) {
    field first = field_of(plan);
    float share = (float)ge_min(__builtin_popcountll(first.used), MAX_COUNTED) /
                  (float)(MAX_CONTRAST * plan->variant->points * plan->segments);
    for (int64_t i = 0; i < input->count; i++) {
        float least = input->energies[i].whole * share, energies[CPU_TILE_SIDE * CPU_TILE_SIDE];
        /* A finite energy also rules out an overflow in the transforms and the GEMMs. */
        outliers[i] = !isfinite(least);
        if (!outliers[i] && (input->energies[i].least < least || first.used != first.window)) {
            plan->kernels->winograd->measure_pixels(input, input->tiles[i], image, energies);
            outliers[i] = !fields_reach(first, input->tiles[i].inside, output->tiles[i].inside,
                                        energies, least);
        }
    }
}

/* Copies a tile's input with its padding, in rows of `width` pixels. */
static void copy_tile(const cpu_winograd_tiles *input, cpu_winograd_tile tile, int64_t height,
                      int64_t width, const float *image, float *padded) {
    size_t bytes = (size_t)input->channels * sizeof *padded;
    for (int64_t i = 0; i < height; i++) {
        for (int64_t j = 0; j < width; j++, padded += input->channels) {
            int64_t pixel = tile.pixel + i * input->row_step + j * input->column_step;
            if (tile.inside >> (CPU_TILE_SIDE * i + j) & 1) {
                memcpy(padded, image + pixel * input->pixel_stride, bytes);
            } else {
                memset(padded, 0, bytes);
            }
        }
    }
}

void cpu_convolve_tile(const cpu_winograd *plan, const cpu_winograd_tiles *input,
                       const cpu_winograd_tiles *output, int64_t index, const cpu_layer_args *args,
                       float *padded) {
    int last = 63 - __builtin_clzll(output->tiles[index].inside);
    int64_t rows = last / CPU_TILE_SIDE + 1, columns = last % CPU_TILE_SIDE + 1;
    int64_t taps = plan->variant->taps, segments = plan->segments, width = columns + taps - 1;
    bool is_square = plan->variant->axes == 2;
    copy_tile(input, input->tiles[index], is_square ? rows + taps - 1 : segments, width, args->in,
              padded);
    /* In the order of the weights, where the tap that a last segment lacks would come last. */
    int64_t tap_offsets[CPU_TILE_SIDE * CPU_TILE_SIDE];
    for (int64_t i = 0; i < cpu_layer_taps(&plan->layer); i++) {
        int64_t place =
            is_square ? i / taps * width + i % taps : i % segments * width + i / segments;
        tap_offsets[i] = place * input->channels;
    }
    for (int64_t i = 0; i < rows; i++) {
        int64_t pixel = output->tiles[index].pixel + i * output->row_step;
        cpu_gemm row = {.rows = columns,
                        .columns = output->channels,
                        .depth = cpu_layer_depth(&plan->layer),
                        .a = padded + i * width * input->channels,
                        .a_stride = input->channels,
                        .b = args->weights,
                        .c = args->out + pixel * args->out_stride,
                        .c_stride = output->column_step * args->out_stride,
                        .epilogue = cpu_epilogue_at(&args->epilogue, pixel, 0),
                        .run_offsets = tap_offsets,
                        .runs = cpu_layer_taps(&plan->layer)};
        row.epilogue.residual_stride *= output->column_step;
        plan->kernels->gemm->multiply(&row);
    }
}
