/* The tuned kernel of image.Warp, written once over a few vector operations.
 *
 * A row of a tile goes through three loops: one locates each pixel's place in the picture,
 * `sample` gives a plane of floats for each of up to four channels, and `write_row` lays them out.
 * Every border is a way to move a position into the picture, so all load the same 2×2 pixels.
 *
 * The file that includes this one, after unroll.h and warp.h, defines TARGET, INLINE, LANES and
 * WARP_TILES, the types `vec` (floats), `vec_bits` (uint32_t) and `vec_double` (half as many
 * doubles), and:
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

INLINE void locate_inside(const tile *self, const line *path, span part, places *restrict to) {
    vec_double pixels[2] = {FIRST_PIXELS + part.first * LANES, SECOND_PIXELS + part.first * LANES};
    vec_double fixed[2][2];
    for (int v = part.first; v < part.end; v++) {
        UNROLL for (int half = 0; half < 2; half++) {
            UNROLL for (int axis = 0; axis < 2; axis++) {
                fixed[axis][half] = double_fma(pixels[half], double_set(path->step[axis]),
                                               double_set(path->start[axis] + BINARY_POINT));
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

INLINE void locate_as(const tile *self, const line *path, span part, warp_border border,
                      places *restrict to) {
    const vec_double zero = double_set(0), nearly_one = double_set(1 - LAST_BIT);
    vec_double pixels[2] = {FIRST_PIXELS + part.first * LANES, SECOND_PIXELS + part.first * LANES};
    vec_double fixed[2][2], cover[2];
    for (int v = part.first; v < part.end; v++) {
        UNROLL for (int half = 0; half < 2; half++) {
            vec_double near[2];
            UNROLL for (int axis = 0; axis < 2; axis++) {
                vec_double at = double_fma(pixels[half], double_set(path->step[axis]),
                                           double_set(path->start[axis]));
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

TARGET static void locate_anywhere(const tile *restrict self, const line *restrict path, span part,
                                   places *restrict to) {
    if (self->plan->border == WARP_CONSTANT) {
        locate_as(self, path, part, WARP_CONSTANT, to);
    } else if (self->plan->border == WARP_REPLICATE) {
        locate_as(self, path, part, WARP_REPLICATE, to);
    } else {
        locate_as(self, path, part, self->plan->border, to);
    }
}

/* The pixels of a row that lie at least `margin` within the picture's outermost ones. */
INLINE span clip(const tile *self, const line *path, double margin) {
    double width = self->vectors * LANES, first = 0, last = width - 1;
    UNROLL for (int axis = 0; axis < 2; axis++) {
        double low = margin - path->start[axis];
        double high = self->last[axis] - margin - path->start[axis];
        if (path->step[axis] == 0) {
            last = low <= 0 && high >= 0 ? last : -1;
            continue;
        }
        double from = (path->step[axis] > 0 ? low : high) * path->inverse_step[axis];
        double to = (path->step[axis] > 0 ? high : low) * path->inverse_step[axis];
        first = from > first ? from : first;
        last = to < last ? to : last;
    }
    return first <= last ? (span){(int)width - (int)(width - first), (int)last + 1} : (span){0, 0};
}

/* Finds the vectors that need no border, and around them those that show more than the fill. */
INLINE void split_row(const tile *self, const line *path, span *inside, span *seen) {
    /* Within these bounds, rounding moves a position by far less than the slack. */
    const double slack = 0x1p-20;
    bool is_precise = fabs(path->start[0]) + fabs(path->start[1]) < 0x1p22 &&
                      fabs(path->step[0]) + fabs(path->step[1]) < 0x1p12;
    span pixels = is_precise ? clip(self, path, slack) : (span){0, 0};
    *inside = (span){(pixels.first + LANES - 1) / LANES, pixels.end / LANES};
    *seen = (span){0, self->vectors};
    if (is_precise && self->plan->border == WARP_CONSTANT &&
        inside->end - inside->first < self->vectors) {
        pixels = clip(self, path, -1 - slack);
        *seen = (span){pixels.first / LANES, (pixels.end + LANES - 1) / LANES};
    }
    if (inside->first >= inside->end) {
        *inside = (span){seen->end, seen->end};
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

/* The rows that a pass over the picture reads. */
typedef enum reading { READ_TOP, READ_BOTTOM, READ_BOTH } reading;

/* `has_more` says that the picture has more than these channels. */
INLINE void sample_as(const tile *self, const uint8_t *top, const places *at, span part,
                      reading rows, bool are_floats, int channels, bool has_more,
                      planes *restrict to) {
    const int first_row = rows == READ_BOTTOM, last_row = rows != READ_TOP;
    const uintptr_t ahead = (uintptr_t)at->ahead;
    for (int v = part.first; v < part.end; v++) {
        const uint32_t *offsets = at->offsets.items + v * LANES;
        vec across[2][GROUP], pair[2 * GROUP];
        UNROLL for (int row = first_row; row <= last_row; row++) {
            const uint8_t *left = top + (row ? self->row_bytes : 0);
            UNROLL for (int i = 0; i < LANES; i += rows == READ_BOTH ? 1 : 2) {
                __builtin_prefetch((const void *)((uintptr_t)left + ahead + offsets[i]), 0, 2);
            }
            load_elements(left, offsets, has_more ? GROUP : 2 * channels, are_floats, row, pair);
            if (has_more) {
                load_elements(left + self->pixel_bytes, offsets, GROUP, are_floats, row,
                              pair + GROUP);
            }
            UNROLL for (int c = 0; c < channels; c++) {
                across[row][c] = vec_mix(pair[c], pair[channels + c], at->shares[0][v]);
            }
        }
        UNROLL for (int c = 0; c < channels; c++) {
            to->at[c][v] = rows == READ_BOTH ? vec_mix(across[0][c], across[1][c], at->shares[1][v])
                                             : across[first_row][c];
        }
    }
}

INLINE void sample_type(const tile *self, const uint8_t *top, const places *at, span part,
                        reading rows, bool are_floats, planes *to) {
    switch (self->plan->channels) {
    case 1:
        sample_as(self, top, at, part, rows, are_floats, 1, false, to);
        break;
    case 2:
        sample_as(self, top, at, part, rows, are_floats, 2, false, to);
        break;
    case 3:
        sample_as(self, top, at, part, rows, are_floats, 3, false, to);
        break;
    case 4:
        sample_as(self, top, at, part, rows, are_floats, 4, false, to);
        break;
    default:
        sample_as(self, top, at, part, rows, are_floats, GROUP, true, to);
    }
}

/* The offsets of `at` count from `top`. */
INLINE void sample(const tile *self, const uint8_t *top, const places *at, span part, reading rows,
                   planes *to) {
    if (self->plan->reads_floats) {
        sample_type(self, top, at, part, rows, true, to);
    } else {
        sample_type(self, top, at, part, rows, false, to);
    }
}

/* Puts the fill on both sides of `seen`. */
INLINE void fill_around(const tile *self, span seen, planes *restrict row) {
    for (int c = 0; seen.end - seen.first < self->vectors && c < self->channels; c++) {
        vec fill = vec_set(self->plan->fill[self->channel + c]);
        for (int v = 0; v < seen.first; v++) {
            row->at[c][v] = fill;
        }
        for (int v = seen.end; v < self->vectors; v++) {
            row->at[c][v] = fill;
        }
    }
}

/* Mixes the fill into one vector of each channel. `cover` is the picture's share. */
INLINE void fade(const tile *self, int v, vec cover, planes *restrict row) {
    for (int c = 0; c < self->channels; c++) {
        /* A NaN at the picture's edge must not reach out into the fill. */
        vec seen = (vec)((vec_int)row->at[c][v] & (cover > 0));
        row->at[c][v] = vec_fma(seen, cover, (1 - cover) * self->plan->fill[self->channel + c]);
    }
}

/* Completes a row that was sampled in `seen`. Only a constant border leaves anything to do. */
INLINE void add_border(const tile *self, const places *at, span inside, span seen, planes *row) {
    if (self->plan->border != WARP_CONSTANT) {
        return;
    }
    for (int v = seen.first; v < inside.first; v++) {
        fade(self, v, at->cover[v], row);
    }
    for (int v = inside.end; v < seen.end; v++) {
        fade(self, v, at->cover[v], row);
    }
    fill_around(self, seen, row);
}

/* ---- The result ---- */

/* A row of samples: `upper`, or with a `lower` a mix of the two, which is made as it is read. */
typedef struct blend {
    const planes *upper, *lower;
    float share;
} blend;

INLINE vec read_blend(blend row, int c, int v) {
    return row.lower ? vec_mix(row.upper->at[c][v], row.lower->at[c][v], vec_set(row.share))
                     : row.upper->at[c][v];
}

/* Writes whole vectors of `channels` planes from `first` on, with `step` floats to a pixel. */
INLINE void scale_as(const tile *self, blend row, int first, int channels, float *restrict out,
                     int64_t step) {
    vec scale[GROUP], bias[GROUP], values[GROUP];
    UNROLL for (int c = 0; c < channels; c++) {
        scale[c] = vec_set(self->plan->scale[self->channel + first + c]);
        bias[c] = vec_set(self->plan->bias[self->channel + first + c]);
    }
    const int vectors = self->vectors;
    _Pragma("GCC unroll 2") for (int v = 0; v < vectors; v++, out += LANES * step) {
        UNROLL for (int c = 0; c < channels; c++) {
            values[c] = vec_fma(read_blend(row, first + c, v), scale[c], bias[c]);
        }
        if (channels == 1) {
            memcpy(out, values, sizeof(vec));
        } else {
            vec_store_pixels(out, step, values, channels);
        }
    }
}

INLINE void scale(const tile *self, blend row, int first, int channels, float *out, int64_t step) {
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
TARGET static void write_buffered(const tile *self, blend row, int first, int channels, char *out) {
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

INLINE void write_row(const tile *self, blend row, int y) {
    const warp_plan *plan = self->plan;
    int64_t size = plan->writes_floats ? sizeof(float) : 1;
    int together = plan->pixel_step == 1 ? 1 : self->channels;
    for (int c = 0; c < self->channels; c += together) {
        char *out =
            self->out + (y * plan->out_width * plan->pixel_step + c * plan->channel_step) * size;
        if (plan->writes_floats && self->width % LANES == 0) {
            scale(self, row, c, together, (float *)out, plan->pixel_step);
        } else {
            write_buffered(self, row, c, together, out);
        }
    }
}

/* ---- Tiles ---- */

/* One coordinate of the position of a row's first pixel. */
INLINE double row_start(const tile *self, int y, int axis) {
    const float *map = self->map + 3 * axis;
    return map[0] * (double)self->left + (map[1] * (double)(self->top + y) + map[2]);
}

INLINE line make_line(double x, double y, double x_step, double y_step) {
    return (line){{x, y}, {x_step, y_step}, {x_step ? 1 / x_step : 0, y_step ? 1 / y_step : 0}};
}

/* The bytes from a pixel's place to that of the pixel a few rows below. The CPU's own prefetcher
 * cannot follow a slanted line through the picture. */
INLINE int64_t look_ahead(const tile *self) {
    const float rows = ROWS_AHEAD, x = rows * self->map[1], y = rows * self->map[4];
    bool is_near = fabsf(x) + fabsf(y) < WARP_MAX_SIDE;
    return is_near ? (int64_t)x * self->pixel_bytes + (int64_t)y * self->row_bytes : 0;
}

TARGET static void warp_turned(const tile *restrict self) {
    line path = make_line(0, 0, self->map[0], self->map[3]);
    int64_t ahead = look_ahead(self);
    for (int y = 0; y < self->height; y++) {
        path.start[0] = row_start(self, y, 0);
        path.start[1] = row_start(self, y, 1);
        span inside, seen;
        split_row(self, &path, &inside, &seen);
        const span edges[2] = {{seen.first, inside.first}, {inside.end, seen.end}};
        places at;
        planes row;
        for (int i = 0; i < 2; i++) {
            if (edges[i].first < edges[i].end) {
                locate_anywhere(self, &path, edges[i], &at);
            }
        }
        locate_inside(self, &path, inside, &at);
        at.ahead = ahead;
        sample(self, self->picture, &at, seen, READ_BOTH, &row);
        add_border(self, &at, inside, seen, &row);
        write_row(self, (blend){&row, NULL, 0}, y);
    }
}

/* The columns of an upright tile, and two rows of the picture that were sampled at them. */
typedef struct row_cache {
    places columns;
    span inside, seen;
    uint32_t offsets[2];
    planes rows[2];
} row_cache;

/* Has a slot hold the picture's row at the offset `top`, or the next. */
INLINE void fetch_row(const tile *self, row_cache *cache, int slot, uint32_t top, reading which) {
    uint32_t offset = top + (which == READ_BOTTOM ? self->row_bytes : 0);
    if (cache->offsets[slot] != offset) {
        cache->offsets[slot] = offset;
        sample(self, self->picture + top, &cache->columns, cache->seen, which, &cache->rows[slot]);
        add_border(self, &cache->columns, cache->inside, cache->seen, &cache->rows[slot]);
    }
}

/* Without a turn, all rows have the same columns, and neighbouring ones may share their samples. */
TARGET static void warp_upright(const tile *restrict self) {
    line across = make_line(row_start(self, 0, 0), 0, self->map[0], 0);
    line down = make_line(0, row_start(self, 0, 1), 0, self->map[4]);
    row_cache cache;
    places rows;
    locate_anywhere(self, &across, (span){0, self->vectors}, &cache.columns);
    locate_anywhere(self, &down, (span){0, (self->height + LANES - 1) / LANES}, &rows);
    across.start[1] = 0.5; /* within any picture, so that only x decides */
    split_row(self, &across, &cache.inside, &cache.seen);
    cache.offsets[0] = cache.offsets[1] = UINT32_MAX;
    for (int y = 0; y < self->height; y++) {
        float cover = self->plan->border == WARP_CONSTANT ? rows.cover[y / LANES][y % LANES] : 1;
        uint32_t top = rows.offsets.items[y];
        int slot = cache.offsets[1] == top || cache.offsets[0] == top + self->row_bytes;
        blend mix = {&cache.rows[slot], &cache.rows[!slot], rows.shares[1][y / LANES][y % LANES]};
        cache.columns.ahead =
            (int64_t)rows.offsets.items[ge_min(y + ROWS_AHEAD, self->height - 1)] - top;
        if (cover > 0) {
            fetch_row(self, &cache, slot, top, READ_TOP);
            fetch_row(self, &cache, !slot, top, READ_BOTTOM);
        }
        if (cover == 1) {
            write_row(self, mix, y);
            continue;
        }
        planes row;
        span seen = cover > 0 ? cache.seen : (span){0, 0};
        for (int v = seen.first; v < seen.end; v++) {
            for (int c = 0; c < self->channels; c++) {
                row.at[c][v] = read_blend(mix, c, v);
            }
            fade(self, v, vec_set(cover), &row);
        }
        fill_around(self, seen, &row);
        write_row(self, (blend){&row, NULL, 0}, y);
    }
}

INLINE void warp_tile(tile self) {
    /* A map that is not finite gives the fill, as one does that leads out of a constant border. */
    static const float nowhere[6] = {0, 0, -2, 0, 0, -2};
    warp_plan constant = *self.plan;
    const float *map = self.map;
    if (!isfinite((double)map[0] + map[1] + map[2] + map[3] + map[4] + map[5])) {
        constant.border = WARP_CONSTANT;
        self.plan = &constant;
        self.map = nowhere;
    }
    if (self.map[1] == 0 && self.map[3] == 0) {
        warp_upright(&self);
    } else {
        warp_turned(&self);
    }
}

TARGET void WARP_TILES(const ge_call *call, const void *context, int64_t first, int64_t end,
                       void *scratch) {
    (void)scratch;
    const warp_plan *plan = context;
    int64_t across = ge_ceil_div(plan->out_width, WARP_TILE_WIDTH);
    int64_t down = ge_ceil_div(plan->out_height, plan->tile_height);
    int64_t size = plan->reads_floats ? sizeof(float) : 1, done = 0;
    int64_t out_size = plan->writes_floats ? sizeof(float) : 1;
    tile self = {.plan = plan,
                 .pixel_bytes = (uint32_t)(plan->channels * size),
                 .row_bytes = (uint32_t)(plan->width * plan->channels * size),
                 .last = {(double)plan->width - 1, (double)plan->height - 1},
                 .channels = (int)ge_min(plan->channels, GROUP)};
    for (int64_t i = first; i < end; i++) {
        int64_t n = i / across / down;
        self.map = (const float *)call->in[1]->data + 6 * n;
        self.left = i % across * WARP_TILE_WIDTH;
        self.top = i / across % down * plan->tile_height;
        self.width = (int)ge_min(plan->out_width - self.left, WARP_TILE_WIDTH);
        self.height = (int)ge_min(plan->out_height - self.top, plan->tile_height);
        self.vectors = (self.width + LANES - 1) / LANES;
        int64_t corner = n * plan->out_height * plan->out_width * plan->channels +
                         (self.top * plan->out_width + self.left) * plan->pixel_step;
        for (int64_t c = 0; c < plan->channels; c += GROUP) {
            if (ge_poll(call, &done, self.width * self.height * self.channels)) {
                return;
            }
            self.channel = ge_min(c, plan->channels - self.channels); /* the last group overlaps */
            self.picture = warp_picture(call, plan, n) + self.channel * size;
            self.out = (char *)call->out[0]->data +
                       (corner + self.channel * plan->channel_step) * out_size;
            warp_tile(self);
        }
    }
}
