/* Products of float rows and blocked weights of 4 or 8 bits. */
#include "blocked_exact.h"
#include "blocked_rounded.h"

enum { PANEL_COLUMNS = PANEL_VECTORS * VEC_LANES };

VEC_INLINE void widen_blocks(const cpu_blocked_weights *shared, const uint8_t *block,
                             int64_t blocks, int64_t width, float *packed, int bits) {
    const cpu_blocked_weights w = *shared;
    for (; blocks > 0; blocks--, block += w.block_bytes, packed += w.block_size * width) {
        for (int v = 0; v * VEC_LANES < width; v++) {
            const vec scale = scales_of(&w, block, v), zero = zeros_of(&w, block, v);
            float *target = packed + v * VEC_LANES;
            for (const uint8_t *step = steps_of(&w, block); step < block + w.block_bytes;
                 step += STEP_BYTES) {
                vec_word word = vec_load_words(step + v * VEC_BYTES);
                __builtin_prefetch(step + 8 * PREFETCH_BYTES, 0, 2);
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

static void store_panel_row(const cpu_blocked_gemm *job, int64_t row, int64_t column,
                            const vec *sums) {
    const cpu_epilogue epilogue = cpu_epilogue_at(&job->epilogue, row, column);
    float *output = job->output + row * job->output_stride + column;
    const int64_t count = ge_min(job->columns - column, PANEL_COLUMNS);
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

typedef void streams_kernel(const streams *job);

/* The rows before `end`, ROUNDED_ROWS at a time. */
static void multiply_tiles(const cpu_blocked_gemm *job, int64_t end, streams_kernel *multiply) {
    const cpu_blocked_weights *w = job->weights;
    const uint8_t *panel = job->panel;
    for (int64_t column = 0; column < job->columns; column += PANEL_COLUMNS) {
        for (int64_t row = 0; row < end; row += ROUNDED_ROWS) {
            vec sums[ROUNDED_ROWS * PANEL_VECTORS];
            UNROLL for (int i = 0; i < ROUNDED_ROWS * PANEL_VECTORS; i++) {
                sums[i] = vec_zero();
            }
            multiply(&(streams){w, panel, 1, 0, job->input + row * cpu_staged_floats(w), sums});
            for (int r = 0; r < ROUNDED_ROWS; r++) {
                store_panel_row(job, row + r, column, sums + r * PANEL_VECTORS);
            }
        }
        panel += w->blocks * w->block_bytes;
    }
}

/* The rows from `first` on, one at a time, and then the activation of all. Each stream has a run of
 * the panels. */
static void multiply_rows(const cpu_blocked_gemm *job, int64_t first, streams_kernel *multiply) {
    const cpu_blocked_weights *w = job->weights;
    const int64_t panels = ge_ceil_div(job->columns, PANEL_COLUMNS);
    const int64_t run = ge_ceil_div(panels, STREAMS), bytes = w->blocks * w->block_bytes;
    for (int64_t panel = 0; panel < run; panel++) {
        for (int64_t row = first; row < job->rows; row++) {
            const int64_t count = ge_ceil_div(panels - panel, run);
            vec sums[STREAMS * PANEL_VECTORS];
            UNROLL for (int i = 0; i < STREAMS * PANEL_VECTORS; i++) {
                sums[i] = vec_zero();
            }
            multiply(&(streams){w, job->panel + panel * bytes, count, run * bytes,
                                job->input + row * cpu_staged_floats(w), sums});
            for (int64_t s = 0; s < count; s++) {
                store_panel_row(job, row, (panel + s * run) * PANEL_COLUMNS,
                                sums + s * PANEL_VECTORS);
            }
        }
    }
    if (job->epilogue.activation.kind != CPU_IDENTITY) {
        CPU_GROUP(activation)
            .activate(&job->epilogue.activation, job->rows, job->columns, job->output,
                      job->output_stride, job->output, job->output_stride);
    }
}

static void multiply_exact(const cpu_blocked_gemm *job) {
    multiply_rows(job, 0, multiply_exact_row);
}

/* Two variants: for a CPU without the dot product of four bytes, and for one with it. */
#define BLOCKED_KERNELS(name, has_dot)                                                             \
    static void name##_stage(const cpu_blocked_weights *w, const float *row, float *staged) {      \
        stage_rounded(w, row, takes_shorts(w->bits, has_dot), staged);                             \
    }                                                                                              \
    static void name##_tile(const streams *job) {                                                  \
        multiply_rounded(job, ROUNDED_ROWS, has_dot);                                              \
    }                                                                                              \
    static void name##_row(const streams *job) {                                                   \
        multiply_rounded(job, 1, has_dot);                                                         \
    }                                                                                              \
    static void name##_multiply(const cpu_blocked_gemm *job) {                                     \
        const int64_t tiled = IS_TUNED ? job->rows - job->rows % ROUNDED_ROWS : 0;                 \
        multiply_tiles(job, tiled, IS_TUNED ? name##_tile : name##_row);                           \
        multiply_rows(job, tiled, name##_row);                                                     \
    }                                                                                              \
    const cpu_blocked_kernels CPU_GROUP(name) = {{stage_exact, multiply_exact},                    \
                                                 {name##_stage, name##_multiply},                  \
                                                 (has_dot) ? INT8_MAX : LARGEST_SHORT,             \
                                                 widen}

BLOCKED_KERNELS(blocked, false);
#ifndef CPU_ISA_GENERIC
BLOCKED_KERNELS(blocked_dot, true);
#endif
