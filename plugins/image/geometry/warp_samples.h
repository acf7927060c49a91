/* A part of warp_tiles.h: loads and mixes the pixels around those places. */
#include "warp_positions.h"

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
