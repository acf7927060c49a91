/* The tuned kernel of image.Warp, written once over a few vector operations.
 *
 * A row of a tile goes through three loops: one locates each pixel's place in the picture,
 * `sample` gives a plane of floats for each of up to four channels, and `write_row` lays them out.
 * Every border is a way to move a position into the picture, so all load the same 2×2 pixels.
 * Only a crop at whole pixels skips the loops.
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
 *   vec_pick(window, indexes)                some of LANES adjacent floats
 *   PICKS_QUICKLY                            whether two of those beat a vec_gather
 *   vec_load_bytes(bytes)                    LANES adjacent bytes, as floats
 *   vec_byte(words, index)                   one byte of each word, as a float
 *   vec_store_pixels(out, step, planes, n)   interleaves 2 to 4 channels; only 4 may leave gaps
 *   vec_store_bytes(out, words)              the low byte of each word
 */
#include "warp_adjacent.h"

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
    windows near;
    bool is_near;
    span inside, seen;
    uint32_t offsets[2];
    planes rows[2];
} row_cache;

/* Has a slot hold the picture's row at the offset `top`, or the next. */
INLINE void fetch_row(const tile *self, row_cache *cache, int slot, uint32_t top, reading which) {
    uint32_t offset = top + (which == READ_BOTTOM ? self->row_bytes : 0);
    if (cache->offsets[slot] != offset) {
        cache->offsets[slot] = offset;
        if (cache->is_near) {
            sample_near(self->picture + offset, &cache->near, &cache->columns, cache->seen,
                        &cache->rows[slot]);
        } else {
            sample(self, self->picture + top, &cache->columns, cache->seen, which,
                   &cache->rows[slot]);
        }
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
    cache.is_near = find_windows(self, &cache.columns, &cache.near);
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
    double left = row_start(&self, 0, 0), top = row_start(&self, 0, 1);
    if (self.map[1] != 0 || self.map[3] != 0) {
        warp_turned(&self);
    } else if (is_crop(&self, left, top)) {
        warp_crop(&self, (uint32_t)left, (uint32_t)top);
    } else {
        warp_upright(&self);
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
