/* For blocked.c: reads the packed weights that kernels/blocked.h describes. */
#ifndef CPU_KERNELS_Q8_BLOCKED_WEIGHTS_H
#define CPU_KERNELS_Q8_BLOCKED_WEIGHTS_H

#include "qgemm_epilogue.h"

enum {
    STEP_BYTES = PANEL_VECTORS * VEC_BYTES,
    GROUP = CPU_ROUNDED_GROUP,
    /* Plain C gains little by more variants of a loop. */
    IS_TUNED = VEC_QUADS || VEC_SHORT_SUMS,
    /* One row waits for memory, and a core gets most of that from several distant places at once.
     */
    STREAMS = 8,
    PREFETCH_BYTES = 512
};

VEC_INLINE vec scales_of(const cpu_blocked_weights *w, const uint8_t *block, int v) {
    if (!w->has_short_scales) {
        return vec_load((const float *)block + v * VEC_LANES);
    }
    vec_word pairs = vec_load_words(block + v / 2 * VEC_BYTES);
    return (vec)(v % 2 ? pairs << 16 : pairs & 0xffff0000U);
}

VEC_INLINE const uint8_t *after_scales(const cpu_blocked_weights *w, const uint8_t *block) {
    return block + (STEP_BYTES >> w->has_short_scales);
}

VEC_INLINE vec zeros_of(const cpu_blocked_weights *w, const uint8_t *block, int v) {
    return w->has_zeros ? vec_load((const float *)after_scales(w, block) + v * VEC_LANES)
                        : vec_set(w->zero);
}

VEC_INLINE const uint8_t *steps_of(const cpu_blocked_weights *w, const uint8_t *block) {
    return after_scales(w, block) + w->has_zeros * STEP_BYTES;
}

/* Element `i` of each word. */
VEC_INLINE vec stored_of(vec_word word, int i, int bits) {
    if (bits == 8) {
        return vec_from_int((vec_int)(word << (24 - 8 * i)) >> 24);
    }
    return vec_from_int((vec_int)(word >> (i % 4 * 8 + i / 4 * 4) & 0xf));
}

VEC_INLINE void prefetch_step(const uint8_t *step) {
    UNROLL for (int at = 0; at < STEP_BYTES; at += CPU_LINE_BYTES) {
        __builtin_prefetch(step + PREFETCH_BYTES + at);
    }
}

/* Adds the products of staged rows and `count` panels, which lie `stride` bytes apart, to `sums`.
 */
typedef struct streams {
    const cpu_blocked_weights *weights;
    const uint8_t *panel;
    int64_t count, stride;
    const float *input;
    vec *sums;
} streams;

/* Calls add(w, block, input, sums, ...) for each block of each panel, with the panels in step. */
#define FOR_BLOCKS(w, job, block_floats, add, ...)                                                 \
    do {                                                                                           \
        const streams own = *(job);                                                                \
        for (int64_t b = 0; b < (w)->blocks; b++) {                                                \
            const uint8_t *block = own.panel + b * (w)->block_bytes;                               \
            for (int64_t s = 0; s < own.count; s++, block += own.stride) {                         \
                __builtin_prefetch(block + PREFETCH_BYTES);                                        \
                add(w, block, own.input + b * (block_floats), own.sums + s * PANEL_VECTORS,        \
                    __VA_ARGS__);                                                                  \
            }                                                                                      \
        }                                                                                          \
    } while (0)

#endif
