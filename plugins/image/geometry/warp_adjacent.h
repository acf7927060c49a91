/* A part of warp_tiles.h: upright tiles whose pixels are adjacent, and so need no gather. */
#include "warp_results.h"

/* For each vector of a row, the first of LANES + 1 adjacent pixels, and each lane's among them. */
typedef struct windows {
    uint32_t firsts[WARP_TILE_WIDTH / LANES];
    vec_bits indexes[WARP_TILE_WIDTH / LANES];
} windows;

/* Whether each vector finds its pixels in one window, as when a mask of floats is enlarged. Two
 * loads then do the work of a gather. The places must lie in the picture's first row. */
INLINE bool find_windows(const tile *self, const places *at, windows *to) {
    const warp_plan *plan = self->plan;
    if (!plan->reads_floats || plan->channels != 1 || plan->width <= LANES || !PICKS_QUICKLY) {
        return false;
    }
    vec_bits all = {0};
    for (int v = 0; v < self->vectors; v++) {
        vec_bits pixels = at->offsets.vectors[v] / (uint32_t)sizeof(float);
        to->firsts[v] =
            (uint32_t)ge_min(ge_min(pixels[0], pixels[LANES - 1]), plan->width - LANES - 1);
        to->indexes[v] = pixels - to->firsts[v];
        all |= to->indexes[v];
    }
    bool fits = true;
    UNROLL for (int i = 0; i < LANES; i++) {
        fits &= all[i] < LANES;
    }
    return fits;
}

INLINE void sample_near(const uint8_t *row, const windows *near, const places *at, span part,
                        planes *restrict to) {
    for (int v = part.first; v < part.end; v++) {
        const float *window = (const float *)row + near->firsts[v];
        to->at[0][v] = vec_mix(vec_pick(window, near->indexes[v]),
                               vec_pick(window + 1, near->indexes[v]), at->shares[0][v]);
    }
}

/* The elements that a crop converts at a time, which are whole pixels of 1 to 4 channels. */
enum { CROP_VECTORS = 3, CROP_BLOCK = CROP_VECTORS * LANES };

/* Whether a tile shows the picture's own pixels from `left` and `top` on, as floats in their
 * layout. */
INLINE bool is_crop(const tile *self, double left, double top) {
    const warp_plan *plan = self->plan;
    return self->map[0] == 1 && self->map[4] == 1 && left >= 0 && top >= 0 &&
           left + self->width - 1 <= self->last[0] && top + self->height - 1 <= self->last[1] &&
           left == (int32_t)left && top == (int32_t)top && plan->writes_floats &&
           plan->pixel_step == self->channels && self->width * self->channels >= CROP_BLOCK;
}

INLINE void crop_as(const tile *self, const uint8_t *row, bool are_floats) {
    const warp_plan *plan = self->plan;
    vec scale[CROP_VECTORS], bias[CROP_VECTORS];
    for (int i = 0, c = 0; i < CROP_BLOCK; i++, c = c + 1 < self->channels ? c + 1 : 0) {
        scale[i / LANES][i % LANES] = plan->scale[c];
        bias[i / LANES][i % LANES] = plan->bias[c];
    }
    const int count = self->width * self->channels;
    float *out = (float *)self->out;
    for (int y = 0; y < self->height; y++) {
        const uint8_t *in = row + (size_t)y * self->row_bytes;
        float *to = out + y * plan->out_width * self->channels;
        for (int first = 0; first < count; first += CROP_BLOCK) {
            int at = first + CROP_BLOCK <= count ? first : count - CROP_BLOCK; /* may overlap */
            UNROLL for (int v = 0; v < CROP_VECTORS; v++, at += LANES) {
                vec values;
                if (are_floats) {
                    memcpy(&values, in + at * sizeof(float), sizeof values);
                } else {
                    values = vec_load_bytes(in + at);
                }
                values = vec_fma(values, scale[v], bias[v]);
                memcpy(to + at, &values, sizeof values);
            }
        }
    }
}

TARGET static void warp_crop(const tile *restrict self, uint32_t left, uint32_t top) {
    const uint8_t *corner = self->picture + top * self->row_bytes + left * self->pixel_bytes;
    if (self->plan->reads_floats) {
        crop_as(self, corner, true);
    } else {
        crop_as(self, corner, false);
    }
}
