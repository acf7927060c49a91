/* For blocked.c: products in integers, of rows that are rounded block by block.
 *
 * Rows are rounded to bytes. Without a dot product of four bytes, though, weights of 8 bits are
 * multiplied in 16 bits, each as 256 times itself, and rows keep as many bits as the sums allow. */
#ifndef CPU_KERNELS_Q8_BLOCKED_ROUNDED_H
#define CPU_KERNELS_Q8_BLOCKED_ROUNDED_H

#include "blocked_weights.h"

enum { ROUNDED_ROWS = IS_TUNED ? CPU_ROUNDED_ROWS : 1, LARGEST_SHORT = 2047 };

/* Each group has its scale and the sum of its integers, as floats, and then those integers. Of four
 * that have 16 bits, the first and the third come first. */
enum { GROUP_SCALE, GROUP_SUM, GROUP_INTEGERS };

VEC_INLINE bool takes_shorts(int bits, bool has_dot) {
    return bits == 8 && !has_dot;
}

VEC_INLINE int group_floats(bool has_shorts) {
    return GROUP_INTEGERS + GROUP / (has_shorts ? 2 : 4);
}

VEC_INLINE void stage_group(const float *x, float size, bool has_shorts, float *staged) {
    const float limit = has_shorts ? LARGEST_SHORT : INT8_MAX, factor = size > 0 ? limit / size : 0;
    int32_t whole[GROUP];
    vec sum = vec_zero();
    UNROLL for (int i = 0; i < GROUP; i += VEC_LANES) {
        vec rounded = vec_round(vec_load(x + i) * factor);
        rounded = vec_select(vec_less(vec_abs(rounded), vec_set(limit + 1)), rounded, vec_zero());
        vec_store_words(whole + i, (vec_word)vec_to_int(rounded));
        sum += rounded;
    }
    int16_t shorts[GROUP];
    int8_t bytes[GROUP];
    for (int i = 0; has_shorts && i < GROUP; i += 4) {
        UNROLL for (int j = 0; j < 4; j++) {
            shorts[i + j] = (int16_t)whole[i + j % 2 * 2 + j / 2];
        }
    }
    for (int i = 0; !has_shorts && i < GROUP; i++) {
        bytes[i] = (int8_t)whole[i];
    }
    memcpy(staged + GROUP_INTEGERS, has_shorts ? (const void *)shorts : bytes, GROUP << has_shorts);
    staged[GROUP_SCALE] = size / limit * (has_shorts ? 0x1p-8F : 1);
    staged[GROUP_SUM] = vec_sum(sum) * (has_shorts ? 0x1p8F : 1);
}

/* A NaN or an infinity spoils the scale, and so the results. */
static void stage_rounded(const cpu_blocked_weights *w, const float *row, bool has_shorts,
                          float *staged) {
    for (int64_t first = 0; first < w->depth; first += w->block_size) {
        const float *x = row + first;
        float padded[CPU_LARGEST_BLOCK];
        if (first + w->block_size > w->depth) {
            memset(padded, 0, sizeof padded);
            x = memcpy(padded, x, (size_t)(w->depth - first) * sizeof *x);
        }
        vec largest = vec_zero();
        for (int64_t i = 0; i < w->block_size; i += VEC_LANES) {
            largest = vec_max(largest, vec_abs(vec_load(x + i)));
        }
        const float size = vec_largest(largest);
        for (int64_t at = 0; at < w->block_size; at += GROUP, staged += group_floats(has_shorts)) {
            if (has_shorts) {
                stage_group(x + at, size, true, staged);
            } else {
                stage_group(x + at, size, false, staged);
            }
        }
    }
}

/* The sums are of 16 bits where the CPU has those and no dot product. */
VEC_INLINE vec_word add_quads(bool has_dot, bool is_first, vec_word sum, vec_word weights,
                              vec_word input) {
#if VEC_QUADS
    if (has_dot) {
        return vec_dot_quads(sum, weights, input);
    }
#endif
    (void)has_dot;
    (void)is_first;
#if VEC_SHORT_SUMS
    return (vec_word)(is_first ? vec_multiply_short(weights, input)
                               : vec_dot_short((vec_short)sum, weights, input));
#else
    sum = vec_dot_pairs(sum, weights & 0x00ff00ff, (vec_word)((vec_short)(input << 8) >> 8));
    return vec_dot_pairs(sum, weights >> 8 & 0x00ff00ff, (vec_word)((vec_short)input >> 8));
#endif
}

/* The constants of one variant of the kernel. */
typedef struct variant {
    int rows, bits;
    bool has_dot;
} variant;

/* x86's dot product takes unsigned weights. */
VEC_INLINE bool flips_bytes(variant kind) {
    return kind.bits == 8 && kind.has_dot && !VEC_QUADS_SIGNED;
}

/* Adds a step: two quads of nibbles, or one of bytes. Each row has its integers from `at` on. */
VEC_INLINE void add_step(variant kind, const uint8_t *step, const float *const *rows, int64_t at,
                         bool is_first, vec_word *partial) {
    const bool has_shorts = takes_shorts(kind.bits, kind.has_dot);
    const int halves = kind.bits == 4 || has_shorts ? 2 : 1;
    UNROLL for (int half = 0; half < halves; half++) {
        vec_word weights[PANEL_VECTORS];
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            vec_word word = vec_load_words(step + v * VEC_BYTES);
            weights[v] = kind.bits == 4 ? word >> 4 * half & 0x0f0f0f0f
                         : !has_shorts  ? word ^ (flips_bytes(kind) ? 0x80808080 : 0)
                         : half         ? word & 0xff00ff00
                                        : (vec_word)((vec_ushort)word << 8);
        }
        UNROLL for (int r = 0; r < kind.rows; r++) {
            const vec_word input = broadcast_word(rows[r] + at + half);
            UNROLL for (int v = 0, i = r * PANEL_VECTORS; v < PANEL_VECTORS; v++, i++) {
                partial[i] = has_shorts ? vec_dot_pairs(partial[i], weights[v], input)
                                        : add_quads(kind.has_dot, is_first && half == 0, partial[i],
                                                    weights[v], input);
            }
        }
    }
}

VEC_INLINE vec total_of(variant kind, vec_word sum) {
#if VEC_SHORT_SUMS
    if (kind.bits == 4 && !kind.has_dot) {
        sum = vec_multiply_pairs((vec_short)sum, (vec_short){0} + 1);
    }
#endif
    (void)kind;
    return vec_from_int((vec_int)sum);
}

VEC_INLINE void add_rounded_group(variant kind, const cpu_blocked_weights *w, const uint8_t *block,
                                  const uint8_t *step, const float *x, vec *sums) {
    const int64_t stride = cpu_staged_floats(w);
    const int words = kind.bits == 4 || !kind.has_dot ? 2 : 1, steps = GROUP * kind.bits / 32;
    vec_word partial[ROUNDED_ROWS * PANEL_VECTORS] = {0};
    const float *rows[ROUNDED_ROWS];
    UNROLL for (int r = 0; r < kind.rows; r++, x += stride) {
        OPAQUE(x);
        rows[r] = x;
    }
    /* Unrolled, a wider tile of bytes would be long for no gain. */
    const int unrolled = kind.bits == 4 || (IS_TUNED && PANEL_VECTORS == 2) ? steps : 1;
    for (int64_t first = 0; first < steps; first += unrolled) {
        UNROLL for (int i = 0; i < unrolled; i++, step += STEP_BYTES) {
            prefetch_step(step);
            add_step(kind, step, rows, GROUP_INTEGERS + words * (first + i), i == 0, partial);
        }
    }
    vec scales[PANEL_VECTORS], zeros[PANEL_VECTORS];
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        scales[v] = scales_of(w, block, v);
        zeros[v] = zeros_of(w, block, v);
        if (flips_bytes(kind)) {
            zeros[v] += 128;
        }
    }
    UNROLL for (int r = 0; r < kind.rows; r++) {
        const vec scale = vec_set(rows[r][GROUP_SCALE]), input_sum = vec_set(rows[r][GROUP_SUM]);
        UNROLL for (int v = 0, i = r * PANEL_VECTORS; v < PANEL_VECTORS; v++, i++) {
            vec sum = vec_fnma(zeros[v], input_sum, total_of(kind, partial[i]));
            sums[i] = vec_fma(sum, scales[v] * scale, sums[i]);
        }
    }
}

VEC_INLINE void add_rounded_block(const cpu_blocked_weights *w, const uint8_t *block,
                                  const float *x, vec *sums, variant kind) {
    const uint8_t *step = steps_of(w, block);
    do {
        add_rounded_group(kind, w, block, step, x, sums);
        x += group_floats(takes_shorts(kind.bits, kind.has_dot));
        OPAQUE(x);
    } while ((step += GROUP * kind.bits / 32 * STEP_BYTES) < block + w->block_bytes);
}

/* Several rows take one panel at a time. */
VEC_INLINE void multiply_rounded(const streams *job, int rows, bool has_dot) {
    const cpu_blocked_weights w = *job->weights;
    streams panels = *job;
    panels.count = rows > 1 ? 1 : panels.count;
    UNROLL for (int bits = 4; bits <= 8; bits += 4) {
        const int64_t floats = w.block_size / GROUP * group_floats(takes_shorts(bits, has_dot));
        if (w.bits == bits) {
            FOR_BLOCKS(&w, &panels, floats, add_rounded_block, (variant){rows, bits, has_dot});
        }
    }
}

#endif
