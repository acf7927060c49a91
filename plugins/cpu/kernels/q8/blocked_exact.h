/* For blocked.c: the product of one row in float32, with the weights widened in registers. */
#ifndef CPU_KERNELS_Q8_BLOCKED_EXACT_H
#define CPU_KERNELS_Q8_BLOCKED_EXACT_H

#include "blocked_weights.h"

/* Each block is padded with zeros, and followed by its negated sum. */
static void stage_exact(const cpu_blocked_weights *w, const float *row, float *staged) {
    for (int64_t first = 0; first < w->depth; first += w->block_size) {
        const int64_t count = ge_min(w->block_size, w->depth - first);
        vec sum = vec_zero();
        VEC_FOR_EACH(i, count, {
            vec x = vec_load_part(row + first + i, partial, tail);
            vec_store(staged + i, x);
            sum += x;
        });
        for (int64_t i = count; i < w->block_size; i++) {
            staged[i] = 0;
        }
        staged += w->block_size;
        *staged++ = -vec_sum(sum);
    }
}

/* Each of the four chains of a vector takes one position within 16 bits, so a nibble needs no shift
 * of its own: chain `c` has 16^c times its sum. */
VEC_INLINE void add_nibbles(const uint8_t *step, const float *x, vec chains[][4]) {
    UNROLL for (int half = 0; half < 2; half++) {
        vec_word words[PANEL_VECTORS];
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            words[v] = vec_load_words(step + v * VEC_BYTES) >> 16 * half;
        }
        UNROLL for (int c = 0; c < 4; c++) {
            const vec input = vec_set(x[c % 2 * 4 + c / 2 + 2 * half]);
            UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
                vec raised = vec_from_int((vec_int)(words[v] & 0xfU << 4 * c));
                chains[v][c] = vec_accumulate(chains[v][c], input, raised);
            }
        }
    }
}

VEC_INLINE void add_bytes(const uint8_t *step, const float *x, vec chains[][4]) {
    UNROLL for (int i = 0; i < 4 * PANEL_VECTORS; i++) {
        const int v = i % PANEL_VECTORS, c = i / PANEL_VECTORS;
        vec stored = stored_of(vec_load_words(step + v * VEC_BYTES), c, 8);
        chains[v][c] = vec_accumulate(chains[v][c], vec_set(x[c]), stored);
    }
}

/* Adds `count` elements of the depth to `sums`. */
VEC_INLINE void add_group(const uint8_t *step, const float *x, vec *sums, int bits, int count) {
    const vec lower = vec_set(bits == 4 ? 0x1p-4F : 1);
    vec chains[PANEL_VECTORS][4] = {0};
    UNROLL for (int i = 0; i < count; i += 32 / bits, step += STEP_BYTES) {
        prefetch_step(step);
        bits == 4 ? add_nibbles(step, x + i, chains) : add_bytes(step, x + i, chains);
    }
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        vec sum = vec_fma(vec_fma(chains[v][3], lower, chains[v][2]), lower, chains[v][1]);
        sums[v] += vec_fma(sum, lower, chains[v][0]);
    }
}

VEC_INLINE void add_exact_block(const cpu_blocked_weights *w, const uint8_t *block, const float *x,
                                vec *totals, int bits, int group) {
    vec sums[PANEL_VECTORS];
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        sums[v] = zeros_of(w, block, v) * x[w->block_size];
    }
    const uint8_t *step = steps_of(w, block);
    do {
        add_group(step, x, sums, bits, group);
        x += group;
        OPAQUE(x);
    } while ((step += group * bits / 32 * STEP_BYTES) < block + w->block_bytes);
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        totals[v] = vec_fma(sums[v], scales_of(w, block, v), totals[v]);
    }
}

static void multiply_exact_row(const streams *job) {
    const cpu_blocked_weights w = *job->weights;
    UNROLL for (int bits = 4; bits <= 8; bits += 4) {
        if (IS_TUNED && w.bits == bits && w.block_size >= GROUP) {
            FOR_BLOCKS(&w, job, w.block_size + 1, add_exact_block, bits, GROUP);
        } else if (w.bits == bits) {
            FOR_BLOCKS(&w, job, w.block_size + 1, add_exact_block, bits, CPU_SMALLEST_BLOCK);
        }
    }
}

#endif
