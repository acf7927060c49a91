/* A part of warp_tiles.h: finds each pixel's place in the picture, under every border. */
#include "warp_types.h"

/* In float32 a position near 1000 is off by enough to change a sample by 0.01. So positions are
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
