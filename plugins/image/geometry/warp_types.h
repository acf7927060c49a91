/* A part of warp_tiles.h: a tile, and the rows of vectors that its loops hand on. */
#include <math.h>

enum { GROUP = 4 }; /* the channels that are sampled together */
/* A model's run leaves little of the picture in the cache, so it is fetched this far ahead. */
enum { ROWS_AHEAD = 3 };

typedef int32_t vec_int __attribute__((vector_size(sizeof(vec))));
typedef int64_t vec_long __attribute__((vector_size(sizeof(vec))));

/* Some of the vectors of a tile's row. */
typedef struct span {
    int first, end;
} span;

/* A tile, and the channels that are being worked on. Pairs are of x and y. */
typedef struct tile {
    const warp_plan *plan;
    const float *map;
    const uint8_t *picture; /* from the first of the channels */
    uint32_t pixel_bytes, row_bytes;
    double last[2];    /* the picture's last pixel */
    int64_t left, top; /* in the result */
    int width, height, vectors;
    int64_t channel;
    int channels;
    char *out; /* the first channel of its first pixel */
} tile;

/* The positions in the picture of a row of pixels. */
typedef struct line {
    double start[2], step[2], inverse_step[2];
} line;

/* For each pixel of a row: the offset of the top left of its 2×2, the shares of the right and the
 * bottom ones, and the share of the picture against the fill. */
typedef struct places {
    union {
        vec_bits vectors[WARP_TILE_WIDTH / LANES];
        uint32_t items[WARP_TILE_WIDTH];
    } offsets;
    vec shares[2][WARP_TILE_WIDTH / LANES], cover[WARP_TILE_WIDTH / LANES];
    int64_t ahead; /* the bytes from a place to one that a later row reads; that need not exist */
} places;

typedef struct planes {
    vec at[GROUP][WARP_TILE_WIDTH / LANES];
} planes;

/* x - 0 is x for either zero, so the compiler drops the subtraction. */
INLINE vec vec_set(float x) {
    return x - (vec){0};
}
INLINE vec_double double_set(double x) {
    return x - (vec_double){0};
}
INLINE vec_double double_abs(vec_double x) {
    return (vec_double)((vec_long)x & INT64_MAX);
}
INLINE vec vec_mix(vec a, vec b, vec share) {
    return vec_fma(b - a, share, a);
}
