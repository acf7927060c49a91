/* The tuned kernel of image.Warp, written once over a few vector operations.
 *
 * A row of a tile goes through three loops: `locate` finds each pixel's place in the picture,
 * `sample` gives a plane of floats for each of up to four channels, and `write_row` lays them out.
 * Every border is a way to move a position into the picture, so all load the same 2×2 pixels.
 *
 * The file that includes this one defines TARGET, INLINE, LANES and WARP_TILES, the types `vec`
 * (floats), `vec_bits` (uint32_t) and `vec_double` (half as many doubles), and:
 *
 *   vec_fma(a, b, c), double_fma(a, b, c)    a * b + c
 *   vec_clamp(x, low, high), double_clamp    a NaN gives `low`
 *   vec_unzip(a, b, words)                   the low and the high words of 64-bit lanes
 *   FIRST_PIXELS, SECOND_PIXELS              the pixels whose lanes `a` and `b` must then hold
 *   vec_gather(base, offsets, words)         the two words at each offset
 *   vec_byte(words, index)                   one byte of each word, as a float
 *   vec_store_pixels(out, step, planes, n)   interleaves 2 to 4 channels; only 4 may leave gaps
 *   vec_store_bytes(out, words)              the low byte of each word
 */
#include <math.h>

#define UNROLL _Pragma("GCC unroll 8")

enum { GROUP = 4 }; /* the channels that are sampled together */

typedef int32_t vec_int __attribute__((vector_size(sizeof(vec))));
typedef int64_t vec_long __attribute__((vector_size(sizeof(vec))));

/* A tile, and the channels that are being worked on. */
typedef struct tile {
    const warp_plan *plan;
    const uint8_t *picture; /* from the first of the channels */
    uint32_t pixel_bytes, row_bytes;
    double step[2],
        last[2]; /* of x and y: from one pixel of the row to the next, and the largest */
    int64_t channel;
    int channels, width, vectors;
} tile;

/* For each pixel of a row: the offset of the top left of its 2×2, the shares of the right and the
 * bottom ones, and the share of the picture against the fill. */
typedef struct places {
    union {
        vec_bits vectors[WARP_TILE_WIDTH / LANES];
        uint32_t items[WARP_TILE_WIDTH];
    } offsets;
    vec shares[2][WARP_TILE_WIDTH / LANES], cover[WARP_TILE_WIDTH / LANES];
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

/* ---- Positions ----
 *
 * In float32 a position near 1000 is off by enough to change a sample by 0.01. So positions are
 * doubles. With BINARY_POINT added, the low word of one is its fraction, and the high its pixel. */

#define BINARY_POINT ((double)WARP_MAX_SIDE)
#define BINARY_POINT_HIGH_WORD 0x41300000U
#define LAST_BIT 0x1p-32

INLINE vec to_share(vec_bits fraction) {
    return __builtin_convertvector((vec_int)(fraction >> 1), vec) * 0x1p-31F;
}

/* `fixed` has two vectors of x and two of y, with BINARY_POINT added. */
INLINE void put_places(const tile *self, vec_double fixed[2][2], places *to, int v) {
    vec_bits x[2], y[2];
    vec_unzip(fixed[0][0], fixed[0][1], x);
    vec_unzip(fixed[1][0], fixed[1][1], y);
    to->offsets.vectors[v] = x[1] * self->pixel_bytes + y[1] * self->row_bytes -
                             BINARY_POINT_HIGH_WORD * (self->pixel_bytes + self->row_bytes);
    to->shares[0][v] = to_share(x[0]);
    to->shares[1][v] = to_share(y[0]);
}

INLINE void locate_inside(const tile *self, const double start[2], places *restrict to) {
    vec_double pixels[2] = {FIRST_PIXELS, SECOND_PIXELS}, fixed[2][2];
    for (int v = 0; v < self->vectors; v++) {
        UNROLL for (int half = 0; half < 2; half++) {
            UNROLL for (int axis = 0; axis < 2; axis++) {
                fixed[axis][half] = double_fma(pixels[half], double_set(self->step[axis]),
                                               double_set(start[axis] + BINARY_POINT));
            }
            pixels[half] += LANES;
        }
        put_places(self, fixed, to, v);
    }
}

/* Folds positions between two mirrors, which stand `margin` outside the first and last pixels. */
INLINE vec_double reflect(vec_double position, double last, double margin) {
    const double period = 2 * (last + 2 * margin), rounder = 0x1.8p52;
    vec_double turns = ((position + margin) * (1 / period) + rounder) - rounder;
    return double_abs(position + margin - turns * period) - margin;
}

INLINE void locate_anywhere(const tile *self, const double start[2], warp_border border,
                            places *restrict to) {
    const vec_double zero = double_set(0), nearly_one = double_set(1 - LAST_BIT);
    vec_double pixels[2] = {FIRST_PIXELS, SECOND_PIXELS}, fixed[2][2], cover[2];
    for (int v = 0; v < self->vectors; v++) {
        UNROLL for (int half = 0; half < 2; half++) {
            vec_double near[2];
            UNROLL for (int axis = 0; axis < 2; axis++) {
                vec_double at =
                    double_fma(pixels[half], double_set(self->step[axis]), double_set(start[axis]));
                if (border >= WARP_REFLECT) {
                    at = reflect(at, self->last[axis], border == WARP_REFLECT ? 0.5 : 0);
                }
                /* The last pixel is the second of a pair, with a share that rounds to 1. */
                vec_double inside = double_clamp(at, zero, double_set(self->last[axis] - LAST_BIT));
                near[axis] = double_clamp(1 - double_abs(at - inside), zero, nearly_one);
                fixed[axis][half] = inside + BINARY_POINT;
            }
            cover[half] = double_fma(near[0], near[1], double_set(BINARY_POINT));
            pixels[half] += LANES;
        }
        put_places(self, fixed, to, v);
        if (border == WARP_CONSTANT) {
            vec_bits words[2];
            vec_unzip(cover[0], cover[1], words);
            to->cover[v] = to_share(words[0]);
        }
    }
}

/* ---- Samples ---- */

/* Loads `count` elements at each offset. What a load of bytes has to spare lies after them in the
 * top row, and before them in the bottom row, and so always within the picture. */
INLINE void load_elements(const uint8_t *base, const uint32_t *offsets, int count, bool are_floats,
                          bool is_bottom, vec *elements) {
    vec_bits words[2];
    if (are_floats) {
        UNROLL for (int i = 0; i < count; i += 2) {
            vec_gather(base + i * sizeof(float), offsets, words);
            elements[i] = (vec)words[0];
            elements[i + 1] = (vec)words[1];
        }
        return;
    }
    int spare = is_bottom ? WARP_LOAD_BYTES - count : 0;
    vec_gather(base - spare, offsets, words);
    UNROLL for (int i = 0; i < count; i++) {
        elements[i] = vec_byte(words[(spare + i) / 4], (spare + i) % 4);
    }
}

/* `has_more` says that the picture has more than these channels. */
INLINE void sample_as(const tile *self, const places *at, int channels, bool has_more,
                      bool are_floats, planes *restrict to) {
    for (int v = 0; v < self->vectors; v++) {
        const uint32_t *offsets = at->offsets.items + v * LANES;
        vec rows[2][GROUP], pair[2 * GROUP];
        UNROLL for (int row = 0; row < 2; row++) {
            const uint8_t *left = self->picture + (row ? self->row_bytes : 0);
            load_elements(left, offsets, has_more ? GROUP : 2 * channels, are_floats, row, pair);
            if (has_more) {
                load_elements(left + self->pixel_bytes, offsets, GROUP, are_floats, row,
                              pair + GROUP);
            }
            UNROLL for (int c = 0; c < channels; c++) {
                rows[row][c] = vec_mix(pair[c], pair[channels + c], at->shares[0][v]);
            }
        }
        UNROLL for (int c = 0; c < channels; c++) {
            to->at[c][v] = vec_mix(rows[0][c], rows[1][c], at->shares[1][v]);
        }
    }
}

INLINE void sample(const tile *self, const places *at, bool are_floats, planes *to) {
    switch (self->plan->channels) {
    case 1:
        sample_as(self, at, 1, false, are_floats, to);
        break;
    case 2:
        sample_as(self, at, 2, false, are_floats, to);
        break;
    case 3:
        sample_as(self, at, 3, false, are_floats, to);
        break;
    case 4:
        sample_as(self, at, 4, false, are_floats, to);
        break;
    default:
        sample_as(self, at, GROUP, true, are_floats, to);
    }
}

/* Mixes the fill in, or with NULL for `at` puts it everywhere. */
INLINE void add_fill(const tile *self, const places *at, planes *restrict row) {
    for (int c = 0; c < self->channels; c++) {
        vec fill = vec_set(self->plan->fill[self->channel + c]);
        for (int v = 0; v < self->vectors; v++) {
            if (at) {
                /* A NaN at the picture's edge must not reach out into the fill. */
                vec seen = (vec)((vec_int)row->at[c][v] & (at->cover[v] > 0));
                row->at[c][v] = vec_fma(seen, at->cover[v], fill * (1 - at->cover[v]));
            } else {
                row->at[c][v] = fill;
            }
        }
    }
}

/* Samples the row of the tile that starts at (x, y). Its ends tell where all of it lies. */
TARGET static void sample_row(const tile *restrict self, double x, double y, planes *restrict row) {
    const double start[2] = {x, y}, slack = 4 * LAST_BIT;
    bool is_inside = true, is_outside = false;
    UNROLL for (int axis = 0; axis < 2; axis++) {
        double end = start[axis] + self->step[axis] * (self->vectors * LANES - 1);
        double low = end < start[axis] ? end : start[axis];
        double high = end > start[axis] ? end : start[axis];
        is_inside = is_inside && low > slack && high < self->last[axis] - slack;
        is_outside = is_outside || high <= -1 || low >= self->last[axis] + 1;
    }
    warp_border border = self->plan->border;
    places at;
    if (is_inside) {
        locate_inside(self, start, &at);
    } else if (border == WARP_CONSTANT && is_outside) {
        add_fill(self, NULL, row);
        return;
    } else if (border == WARP_CONSTANT) {
        locate_anywhere(self, start, WARP_CONSTANT, &at);
    } else if (border == WARP_REPLICATE) {
        locate_anywhere(self, start, WARP_REPLICATE, &at);
    } else {
        locate_anywhere(self, start, border, &at);
    }
    if (self->plan->reads_floats) {
        sample(self, &at, true, row);
    } else {
        sample(self, &at, false, row);
    }
    if (!is_inside && border == WARP_CONSTANT) {
        add_fill(self, &at, row);
    }
}

/* ---- The result ---- */

/* Writes whole vectors of `channels` planes from `first` on, with `step` floats to a pixel. */
INLINE void scale_as(const tile *self, const planes *row, int first, int channels,
                     float *restrict out, int64_t step) {
    vec scale[GROUP], bias[GROUP], values[GROUP];
    UNROLL for (int c = 0; c < channels; c++) {
        scale[c] = vec_set(self->plan->scale[self->channel + first + c]);
        bias[c] = vec_set(self->plan->bias[self->channel + first + c]);
    }
    for (int v = 0, vectors = self->vectors; v < vectors; v++, out += LANES * step) {
        UNROLL for (int c = 0; c < channels; c++) {
            values[c] = vec_fma(row->at[first + c][v], scale[c], bias[c]);
        }
        if (channels == 1) {
            memcpy(out, values, sizeof(vec));
        } else {
            vec_store_pixels(out, step, values, channels);
        }
    }
}

INLINE void scale(const tile *self, const planes *row, int first, int channels, float *out,
                  int64_t step) {
    switch (channels) {
    case 1:
        scale_as(self, row, first, 1, out, 1);
        break;
    case 2:
        scale_as(self, row, first, 2, out, 2);
        break;
    case 3:
        scale_as(self, row, first, 3, out, 3);
        break;
    default:
        scale_as(self, row, first, GROUP, out, step);
    }
}

/* For bytes, and for a row that ends within a vector. */
TARGET static void write_buffered(const tile *self, const planes *row, int first, int channels,
                                  char *out) {
    const warp_plan *plan = self->plan;
    vec floats[GROUP * WARP_TILE_WIDTH / LANES];
    uint8_t bytes[GROUP * WARP_TILE_WIDTH];
    scale(self, row, first, channels, (float *)floats, channels);
    for (int v = 0; !plan->writes_floats && v < self->vectors * channels; v++) {
        /* At 2^23 a float has no fraction, so the sum is rounded into its low bits. */
        vec rounded = vec_clamp(floats[v], vec_set(0), vec_set(255)) + 0x1p23F;
        vec_store_bytes(bytes + v * LANES, (vec_bits)rounded);
    }
    size_t size = plan->writes_floats ? sizeof(float) : 1;
    if (plan->pixel_step == channels) {
        memcpy(out, plan->writes_floats ? (void *)floats : bytes, self->width * channels * size);
        return;
    }
    for (int x = 0; x < self->width; x++, out += plan->pixel_step * size) {
        if (plan->writes_floats) {
            memcpy(out, (float *)floats + x * GROUP, GROUP * sizeof(float));
        } else {
            memcpy(out, bytes + x * GROUP, GROUP);
        }
    }
}

/* `at` is the element of `out` that holds the first channel of the row's first pixel. */
INLINE void write_row(const tile *self, const planes *row, void *out, int64_t at) {
    const warp_plan *plan = self->plan;
    int together = plan->pixel_step == 1 ? 1 : self->channels;
    for (int c = 0; c < self->channels; c += together, at += plan->channel_step) {
        if (plan->writes_floats && self->width % LANES == 0) {
            scale(self, row, c, together, (float *)out + at, plan->pixel_step);
        } else {
            write_buffered(self, row, c, together,
                           (char *)out + at * (plan->writes_floats ? sizeof(float) : 1));
        }
    }
}

/* ---- Tiles ---- */

/* Two rows of the picture, sampled across. An upright map that enlarges uses each several times. */
typedef struct row_cache {
    double y[2];
    planes rows[2];
} row_cache;

INLINE void mix_rows(const tile *self, row_cache *cache, double x, double y, planes *restrict to) {
    double top = floor(y);
    int slot = cache->y[1] == top || cache->y[0] == top + 1;
    for (int i = 0; i < 2; i++) {
        if (cache->y[slot ^ i] != top + i) {
            cache->y[slot ^ i] = top + i;
            sample_row(self, x, top + i, &cache->rows[slot ^ i]);
        }
    }
    vec share = vec_set((float)(y - top));
    for (int c = 0; c < self->channels; c++) {
        for (int v = 0; v < self->vectors; v++) {
            to->at[c][v] = vec_mix(cache->rows[slot].at[c][v], cache->rows[!slot].at[c][v], share);
        }
    }
}

/* `at` is the element of `out` that holds the first channel of the map's first pixel. */
TARGET static void warp_tile(const tile *restrict self, const float *map, int64_t left, int64_t top,
                             void *out, int64_t at) {
    const warp_plan *plan = self->plan;
    bool is_finite = isfinite((double)map[0] + map[1] + map[2] + map[3] + map[4] + map[5]);
    bool shares_rows = map[1] == 0 && map[3] == 0 && fabsf(map[4]) < 0.7F;
    row_cache cache;
    cache.y[0] = cache.y[1] = NAN;
    planes row;
    for (int64_t i = top; i < ge_min(top + WARP_TILE_HEIGHT, plan->out_height); i++) {
        double x = map[0] * (double)left + (map[1] * (double)i + map[2]);
        double y = map[3] * (double)left + (map[4] * (double)i + map[5]);
        if (!is_finite) {
            add_fill(self, NULL, &row);
        } else if (shares_rows) {
            mix_rows(self, &cache, x, y, &row);
        } else {
            sample_row(self, x, y, &row);
        }
        write_row(self, &row, out, at + (i * plan->out_width + left) * plan->pixel_step);
    }
}

TARGET void WARP_TILES(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)scratch;
    const warp_plan *plan = context;
    int64_t across = ge_ceil_div(plan->out_width, WARP_TILE_WIDTH);
    int64_t down = ge_ceil_div(plan->out_height, WARP_TILE_HEIGHT);
    int64_t size = plan->reads_floats ? sizeof(float) : 1, done = 0;
    tile self = {.plan = plan,
                 .pixel_bytes = (uint32_t)(plan->channels * size),
                 .row_bytes = (uint32_t)(plan->width * plan->channels * size),
                 .last = {(double)plan->width - 1, (double)plan->height - 1},
                 .channels = (int)ge_min(plan->channels, GROUP)};
    for (int64_t i = first; i < end; i++) {
        int64_t n = i / across / down, left = i % across * WARP_TILE_WIDTH;
        const float *map = (const float *)call->in[1]->data + 6 * n;
        self.step[0] = map[0];
        self.step[1] = map[3];
        self.width = (int)ge_min(plan->out_width - left, WARP_TILE_WIDTH);
        self.vectors = (self.width + LANES - 1) / LANES;
        for (int64_t c = 0; c < plan->channels; c += GROUP) {
            if (ge_poll(call, &done, WARP_TILE_WIDTH * WARP_TILE_HEIGHT)) {
                return;
            }
            self.channel = ge_min(c, plan->channels - self.channels); /* the last group overlaps */
            self.picture = warp_picture(call, plan, n) + self.channel * size;
            warp_tile(&self, map, left, i / across % down * WARP_TILE_HEIGHT, call->out[0]->data,
                      n * plan->out_height * plan->out_width * plan->channels +
                          self.channel * plan->channel_step);
        }
    }
}
