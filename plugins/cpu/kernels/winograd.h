/* Winograd's transforms, which turn a convolution of a tile into one multiplication at each of a
 * few points. F(m, r) gives m outputs of a kernel of r taps from m + r - 1 points, along one axis
 * or both. Strides count floats. */
#ifndef CPU_KERNELS_WINOGRAD_H
#define CPU_KERNELS_WINOGRAD_H

#include "epilogue.h"

enum { CPU_TILE_SIDE = 8, CPU_MOST_VARIANTS = 8 };

/* Where a tile lies in an image. A tile along one axis is a single row. If a long kernel is cut
 * into segments, the tile's input has a row for each, which starts a segment's taps after the last.
 */
typedef struct cpu_winograd_tile {
    int64_t pixel; /* the index of its top left pixel, which may lie outside the image */
    /* Bit CPU_TILE_SIDE * row + column is set for each pixel that exists. */
    uint64_t inside;
} cpu_winograd_tile;

/* The energy of some pixels is the sum of their squares, each times its channel's gain. It tells
 * which tiles have outliers; see conv/winograd.h. */
typedef struct cpu_tile_energy {
    float whole;
    float least; /* a lower bound on the energy of each output's window */
} cpu_tile_energy;

/* Some tiles of a channels-last image, and their values at the points. */
typedef struct cpu_winograd_tiles {
    const cpu_winograd_tile *tiles;
    int64_t count, channels;
    int64_t row_step, column_step; /* in pixels */
    int64_t pixel_stride;
    float *points; /* with room for whole vectors of channels */
    int64_t tile_stride, point_stride;
    /* Of an input only. */
    int64_t segments;          /* whose channels follow each other at each point */
    const float *gains;        /* one for each channel, in whole vectors */
    cpu_tile_energy *energies; /* which transform_input writes */
} cpu_winograd_tiles;

typedef struct cpu_winograd_variant {
    const char *name;
    int64_t axes, taps, outputs; /* the last two along one axis */
    int64_t points;
    /* Reads a row of `width` filters, which is whole vectors, for each tap of each channel. Writes
     * such a row for each channel of each point, and in `smallest` one for each channel. */
    void (*transform_weights)(const float *taps, int64_t channels, int64_t width, float *points,
                              int64_t point_stride, float *smallest);
    /* The inverse, which gives a row for each channel of each tap. It is accurate to about 1e-6 of
     * a kernel's largest tap, so the smallest tap is kept apart in `smallest`. Zeros stay zeros. */
    void (*recover_weights)(const float *points, const float *smallest, int64_t channels,
                            int64_t width, float *taps);
    void (*transform_input)(const cpu_winograd_tiles *tiles, const float *image);
    /* Of the epilogue's activations it applies only a clamp. */
    void (*transform_output)(const cpu_winograd_tiles *tiles, const cpu_epilogue *epilogue,
                             float *image);
} cpu_winograd_variant;

typedef struct cpu_winograd_kernels {
    const cpu_winograd_variant *variants;
    int variant_count;
    /* Writes the energy of each pixel of an input's tile, at the number of its bit. */
    void (*measure_pixels)(const cpu_winograd_tiles *tiles, cpu_winograd_tile tile,
                           const float *image, float *energies);
} cpu_winograd_kernels;

/* The bits of cpu_winograd_tile.inside for a rectangle. */
static inline uint64_t cpu_tile_bits(int64_t first_row, int64_t end_row, int64_t first_column,
                                     int64_t end_column) {
    uint64_t bits = 0;
    for (int64_t row = first_row; row < end_row && first_column < end_column; row++) {
        bits |= (uint64_t)((1 << end_column) - (1 << first_column)) << CPU_TILE_SIDE * row;
    }
    return bits;
}

#endif
