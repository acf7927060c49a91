/* Products of float rows and blocked weights of 4 or 8 bits. */
#include "qgemm_epilogue.h"

enum {
    STEP_BYTES = PANEL_VECTORS * VEC_BYTES,
    GROUP = CPU_ROUNDED_GROUP,
    ROUNDED_ROWS = VEC_QUADS || VEC_SHORT_SUMS ? 4 : 2,
    /* How far ahead one row fetches the weights. */
    PREFETCH_BYTES = 1024
};

/* ---- The weights ---- */

VEC_INLINE vec scales_of(const uint8_t *block, int v) {
    return vec_load((const float *)block + v * VEC_LANES);
}

VEC_INLINE vec zeros_of(const cpu_blocked_weights *w, const uint8_t *block, int v) {
    return w->has_zeros ? scales_of(block + STEP_BYTES, v) : vec_set(w->zero);
}

VEC_INLINE const uint8_t *steps_of(const cpu_blocked_weights *w, const uint8_t *block) {
    return block + (w->has_zeros ? 2 : 1) * STEP_BYTES;
}

/* Element `i` of each word. */
VEC_INLINE vec stored_of(vec_word word, int i, int bits) {
    if (bits == 8) {
        return vec_from_int((vec_int)(word << (24 - 8 * i)) >> 24);
    }
    return vec_from_int((vec_int)(word >> (i % 4 * 8 + i / 4 * 4) & 0xf));
}

VEC_INLINE void widen_blocks(const cpu_blocked_weights *shared, const uint8_t *block,
                             int64_t blocks, int64_t width, float *packed, int bits) {
    const cpu_blocked_weights w = *shared;
    for (; blocks > 0; blocks--, block += w.block_bytes, packed += w.block_size * width) {
        for (int v = 0; v * VEC_LANES < width; v++) {
            const vec scale = scales_of(block, v), zero = zeros_of(&w, block, v);
            float *target = packed + v * VEC_LANES;
            for (const uint8_t *step = steps_of(&w, block); step < block + w.block_bytes;
                 step += STEP_BYTES) {
                vec_word word = vec_load_words(step + v * VEC_BYTES);
                __builtin_prefetch(step + 4 * PREFETCH_BYTES, 0, 2);
                UNROLL for (int i = 0; i < 32 / bits; i++, target += width) {
                    vec_store(target, (stored_of(word, i, bits) - zero) * scale);
                }
            }
        }
    }
}

static void widen(const cpu_blocked_weights *w, const uint8_t *first, int64_t blocks,
                  int64_t columns, float *packed) {
    if (w->bits == 8) {
        widen_blocks(w, first, blocks, ge_round_up(columns, VEC_LANES), packed, 8);
    } else {
        widen_blocks(w, first, blocks, ge_round_up(columns, VEC_LANES), packed, 4);
    }
}

/* ---- What both GEMMs share ---- */

static void store_panel_row(const cpu_blocked_gemm *job, int64_t row, int64_t column,
                            const vec *sums) {
    const cpu_epilogue epilogue = cpu_epilogue_at(&job->epilogue, row, column);
    float *output = job->output + row * job->output_stride + column;
    const int64_t count = ge_min(job->columns - column, PANEL_VECTORS * VEC_LANES);
    VEC_FOR_EACH(i, count, {
        vec y = *sums++;
        if (epilogue.bias) {
            y += vec_load_part(epilogue.bias + i, partial, tail);
        }
        if (epilogue.residual) {
            y += vec_load_part(epilogue.residual + i, partial, tail);
        }
        vec_store_part(output + i, y, partial, tail);
    });
}

/* Multiplies up to some rows, from `row` on, by a panel. It returns how many. */
typedef int tile_kernel(const cpu_blocked_weights *w, const uint8_t *block, const float *row,
                        int64_t rows, vec *sums);

static void multiply_tiles(const cpu_blocked_gemm *job, tile_kernel *multiply) {
    const cpu_blocked_weights *w = job->weights;
    const uint8_t *block = job->panel;
    for (int64_t column = 0; column < job->columns; column += PANEL_VECTORS * VEC_LANES) {
        for (int64_t row = 0; row < job->rows;) {
            vec sums[ROUNDED_ROWS * PANEL_VECTORS];
            int rows =
                multiply(w, block, job->input + row * cpu_staged_floats(w), job->rows - row, sums);
            for (int r = 0; r < rows; r++) {
                store_panel_row(job, row++, column, sums + r * PANEL_VECTORS);
            }
        }
        block += w->blocks * w->block_bytes;
    }
    if (job->epilogue.activation.kind != CPU_IDENTITY) {
        CPU_GROUP(activation)
            .activate(&job->epilogue.activation, job->rows, job->columns, job->output,
                      job->output_stride, job->output, job->output_stride);
    }
}

/* ---- In float32 ---- */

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
        __builtin_prefetch(step + PREFETCH_BYTES);
        bits == 4 ? add_nibbles(step, x + i, chains) : add_bytes(step, x + i, chains);
    }
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        vec sum = vec_fma(vec_fma(chains[v][3], lower, chains[v][2]), lower, chains[v][1]);
        sums[v] += vec_fma(sum, lower, chains[v][0]);
    }
}

VEC_INLINE void multiply_row(const cpu_blocked_weights *shared, const uint8_t *block,
                             const float *x, vec *totals, int bits, int group) {
    const cpu_blocked_weights w = *shared;
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        totals[v] = vec_zero();
    }
    for (int64_t left = w.blocks; left > 0; left--, x++, block += w.block_bytes) {
        vec sums[PANEL_VECTORS];
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            sums[v] = zeros_of(&w, block, v) * x[w.block_size];
        }
        __builtin_prefetch(block + PREFETCH_BYTES);
        const uint8_t *step = steps_of(&w, block);
        do {
            add_group(step, x, sums, bits, group);
            x += group;
            OPAQUE(x);
        } while ((step += group * bits / 32 * STEP_BYTES) < block + w.block_bytes);
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            totals[v] = vec_fma(sums[v], scales_of(block, v), totals[v]);
        }
    }
}

static int exact_tile(const cpu_blocked_weights *w, const uint8_t *block, const float *row,
                      int64_t rows, vec *sums) {
    (void)rows;
    UNROLL for (int bits = 4; bits <= 8; bits += 4) {
        if (w->bits == bits && w->block_size >= GROUP) {
            multiply_row(w, block, row, sums, bits, GROUP);
        } else if (w->bits == bits) {
            multiply_row(w, block, row, sums, bits, CPU_SMALLEST_BLOCK);
        }
    }
    return 1;
}

static void multiply_exact(const cpu_blocked_gemm *job) {
    multiply_tiles(job, exact_tile);
}

/* ---- With the input rounded to 8 bits ---- */

/* Each group has its scale and the sum of its integers, as floats, and then those integers. */
enum { GROUP_SCALE, GROUP_SUM, GROUP_INTEGERS, GROUP_FLOATS = GROUP_INTEGERS + GROUP / 4 };

/* A NaN or an infinity spoils the scale, and so the results. */
static void stage_rounded(const cpu_blocked_weights *w, const float *row, float *staged) {
    typedef int8_t vec_narrow __attribute__((vector_size(VEC_LANES)));
    for (int64_t first = 0; first < w->depth; first += w->block_size) {
        const int64_t count = ge_min(w->block_size, w->depth - first);
        vec largest = vec_zero();
        VEC_FOR_EACH(i, count,
                     largest =
                         vec_max(largest, vec_abs(vec_load_part(row + first + i, partial, tail))););
        const float size = vec_largest(largest), factor = size > 0 ? INT8_MAX / size : 0;
        for (int64_t at = 0; at < w->block_size; at += GROUP) {
            vec sum = vec_zero();
            for (int64_t i = at; i < at + GROUP; i += VEC_LANES) {
                vec x = vec_load_tail(row + first + ge_min(i, count), vec_tail_within(count - i));
                x = vec_round(x * factor);
                x = vec_select(vec_less(vec_abs(x), vec_set(-INT8_MIN)), x, vec_zero());
                vec_narrow bytes = __builtin_convertvector(vec_to_int(x), vec_narrow);
                memcpy(staged + GROUP_INTEGERS + (i - at) / 4, &bytes, sizeof bytes);
                sum += x;
            }
            staged[GROUP_SCALE] = size / INT8_MAX;
            staged[GROUP_SUM] = vec_sum(sum);
            staged += GROUP_FLOATS;
        }
    }
}

/* The sums are of 16 bits where the CPU has those and no dot product. */
VEC_INLINE vec_word add_quads(bool has_dot, bool is_first, vec_word sum, vec_word nibbles,
                              vec_word input) {
#if VEC_QUADS
    if (has_dot) {
        return vec_dot_quads(sum, nibbles, input);
    }
#endif
    (void)has_dot;
    (void)is_first;
#if VEC_SHORT_SUMS
    return (vec_word)(is_first ? vec_multiply_short(nibbles, input)
                               : vec_dot_short((vec_short)sum, nibbles, input));
#else
    sum = vec_dot_pairs(sum, nibbles & 0x00ff00ff, (vec_word)((vec_short)(input << 8) >> 8));
    return vec_dot_pairs(sum, nibbles >> 8 & 0x00ff00ff, (vec_word)((vec_short)input >> 8));
#endif
}

VEC_INLINE vec total_of(bool has_dot, vec_word sum) {
#if VEC_SHORT_SUMS
    sum = has_dot ? sum : vec_multiply_pairs((vec_short)sum, (vec_short){0} + 1);
#endif
    (void)has_dot;
    return vec_from_int((vec_int)sum);
}

VEC_INLINE void add_rounded_group(const cpu_blocked_weights *w, const uint8_t *block,
                                  const uint8_t *step, const float *x, vec *sums, int rows,
                                  bool has_dot) {
    const int64_t stride = cpu_staged_floats(w);
    vec_word partial[ROUNDED_ROWS * PANEL_VECTORS] = {0};
    UNROLL for (int quad = 0; quad < GROUP / 4; quad++) {
        const uint8_t *words = step + quad / 2 * STEP_BYTES;
        if (quad % 2) {
            __builtin_prefetch(words + PREFETCH_BYTES);
        }
        UNROLL for (int i = 0; i < rows * PANEL_VECTORS; i++) {
            vec_word word = vec_load_words(words + i % PANEL_VECTORS * VEC_BYTES);
            vec_word input = broadcast_word(x + i / PANEL_VECTORS * stride + GROUP_INTEGERS + quad);
            partial[i] =
                add_quads(has_dot, quad == 0, partial[i], word >> quad % 2 * 4 & 0x0f0f0f0f, input);
        }
    }
    vec scales[PANEL_VECTORS], zeros[PANEL_VECTORS];
    UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
        scales[v] = scales_of(block, v);
        zeros[v] = zeros_of(w, block, v);
    }
    UNROLL for (int r = 0; r < rows; r++, x += stride) {
        const vec scale = vec_set(x[GROUP_SCALE]), input_sum = vec_set(x[GROUP_SUM]);
        UNROLL for (int v = 0, i = r * PANEL_VECTORS; v < PANEL_VECTORS; v++, i++) {
            vec sum = vec_fnma(zeros[v], input_sum, total_of(has_dot, partial[i]));
            sums[i] = vec_fma(sum, scales[v] * scale, sums[i]);
        }
    }
}

VEC_INLINE void multiply_rounded_rows(const cpu_blocked_weights *shared, const uint8_t *block,
                                      const float *x, vec *sums, int rows, bool has_dot) {
    const cpu_blocked_weights w = *shared;
    UNROLL for (int i = 0; i < rows * PANEL_VECTORS; i++) {
        sums[i] = vec_zero();
    }
    for (int64_t left = w.blocks; left > 0; left--, block += w.block_bytes) {
        const uint8_t *step = steps_of(&w, block);
        __builtin_prefetch(block + PREFETCH_BYTES);
        do {
            add_rounded_group(&w, block, step, x, sums, rows, has_dot);
            x += GROUP_FLOATS;
            OPAQUE(x);
        } while ((step += GROUP / 8 * STEP_BYTES) < block + w.block_bytes);
    }
}

/* Two variants: for a CPU without the dot product of four bytes, and for one with it. */
#define BLOCKED_KERNELS(name, has_dot)                                                             \
    static int name##_tile(const cpu_blocked_weights *w, const uint8_t *block, const float *row,   \
                           int64_t rows, vec *sums) {                                              \
        if (rows >= ROUNDED_ROWS) {                                                                \
            multiply_rounded_rows(w, block, row, sums, ROUNDED_ROWS, has_dot);                     \
            return ROUNDED_ROWS;                                                                   \
        }                                                                                          \
        multiply_rounded_rows(w, block, row, sums, 1, has_dot);                                    \
        return 1;                                                                                  \
    }                                                                                              \
    static void name##_multiply(const cpu_blocked_gemm *job) {                                     \
        multiply_tiles(job, name##_tile);                                                          \
    }                                                                                              \
    const cpu_blocked_kernels CPU_GROUP(name) = {                                                  \
        {stage_exact, multiply_exact}, {stage_rounded, name##_multiply}, widen}

BLOCKED_KERNELS(blocked, false);
BLOCKED_KERNELS(blocked_dot, true);
