/* Finds the tiles that have an outlier, and convolves them directly. */
#include "winograd.h"

#include <math.h>

/* How many times the energy of a field's average pixel that of the tile's may be. Errors grow with
 * the root of this, and the activations of trained networks hardly ever reach it. */
enum { MOST_CONTRAST = 32 };
/* A larger field counts as this many pixels, so that a single one can still vouch for it. */
enum { MOST_COUNTED = 9 };

/* The taps of a tile's first output, as bits of cpu_tile.inside. */
typedef struct field {
    uint64_t window;
    uint64_t used; /* by every filter */
} field;

/* A tile along one axis is a single row, whichever way it runs. */
static const cpu_axis *tile_axis(const cpu_layer *layer, bool of_rows) {
    return of_rows == (layer->across.kernel > 1) ? &layer->down : &layer->across;
}

static field field_of(const cpu_layer *layer) {
    const cpu_axis *rows = tile_axis(layer, true), *columns = tile_axis(layer, false);
    return (field){cpu_tile_bits(0, rows->kernel, 0, columns->kernel),
                   cpu_tile_bits(rows->kernel > 1 ? rows->idle : 0, rows->kernel, columns->idle,
                                 columns->kernel)};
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

void cpu_find_outliers(const cpu_winograd *plan, const cpu_tiles *input, const cpu_tiles *output,
                       const float *image, bool *outliers) {
    field first = field_of(&plan->layer);
    float share = (float)ge_min(__builtin_popcountll(first.used), MOST_COUNTED) /
                  (float)(MOST_CONTRAST * plan->form->points);
    for (int64_t i = 0; i < input->count; i++) {
        float least = input->energies[i].whole * share, energies[CPU_TILE_SIDE * CPU_TILE_SIDE];
        /* A finite energy also rules out an overflow in the transforms and the products. */
        outliers[i] = !isfinite(least);
        if (!outliers[i] && (input->energies[i].least < least || first.used != first.window)) {
            plan->kernels->winograd->measure_pixels(input, input->tiles[i], image, energies);
            outliers[i] = !fields_reach(first, input->tiles[i].inside, output->tiles[i].inside,
                                        energies, least);
        }
    }
}

/* Copies a tile's input with its padding, in rows of `width` pixels. */
static void copy_patch(const cpu_tiles *input, cpu_tile tile, int64_t height, int64_t width,
                       const float *image, float *patch) {
    size_t bytes = (size_t)input->channels * sizeof *patch;
    for (int64_t i = 0; i < height; i++) {
        for (int64_t j = 0; j < width; j++, patch += input->channels) {
            int64_t pixel = tile.pixel + i * input->row_step + j * input->column_step;
            if (tile.inside >> (CPU_TILE_SIDE * i + j) & 1) {
                memcpy(patch, image + pixel * input->pixel_stride, bytes);
            } else {
                memset(patch, 0, bytes);
            }
        }
    }
}

void cpu_convolve_tile(const cpu_winograd *plan, const cpu_tiles *input, const cpu_tiles *output,
                       int64_t index, const cpu_operands *operands, float *patch) {
    int last = 63 - __builtin_clzll(output->tiles[index].inside);
    int64_t rows = last / CPU_TILE_SIDE + 1, columns = last % CPU_TILE_SIDE + 1;
    int64_t tap_rows = tile_axis(&plan->layer, true)->kernel;
    int64_t width = columns + plan->form->taps - 1, row_offsets[CPU_TILE_SIDE];
    copy_patch(input, input->tiles[index], rows + tap_rows - 1, width, operands->in, patch);
    for (int64_t i = 0; i < CPU_TILE_SIDE; i++) {
        row_offsets[i] = i * width * input->channels;
    }
    for (int64_t i = 0; i < rows; i++) {
        int64_t pixel = output->tiles[index].pixel + i * output->row_step;
        cpu_gemm row = {.rows = columns,
                        .columns = output->channels,
                        .depth = cpu_layer_depth(&plan->layer),
                        .a = patch + row_offsets[i],
                        .a_stride = input->channels,
                        .b = operands->weights,
                        .c = operands->out + pixel * operands->out_stride,
                        .c_stride = output->column_step * operands->out_stride,
                        .epilogue = cpu_epilogue_at(&operands->epilogue, pixel, 0),
                        .run_offsets = row_offsets,
                        .runs = tap_rows};
        row.epilogue.residual_stride *= output->column_step;
        plan->kernels->gemm->multiply(&row);
    }
}
