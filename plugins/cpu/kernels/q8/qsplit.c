/* The 8-bit GEMM on x86 without VNNI, for inputs split into low bits and top bits. */
#include "qgemm_epilogue.h"

#define TILE_ROWS 6
#define MAX_BURST 4
#define TOP_BITS 0x80808080U
/* The low bits of an input, less this, are at most this in size. */
#define CENTER 64
/* A step of a wide panel is long enough to hide the loop around it. */
#define UNROLLS_BURSTS (PANEL_VECTORS == 2)

static bool bursts_fit(const uint8_t *weights, int64_t steps, int64_t vectors, int64_t burst) {
    for (int64_t first = 0; first < steps; first += burst) {
        for (int64_t v = 0; v < vectors; v++) {
            vec_short sizes = {0};
            for (int64_t step = first; step < ge_min(first + burst, steps); step++) {
                vec_word quads = vec_load_words(weights + (step * vectors + v) * VEC_BYTES);
                sizes = vec_dot_short(sizes, vec_bytes_abs(quads), vec_set_word(0x01010101));
            }
            if (vec_nonzero_words((vec_word)(sizes > INT16_MAX / CENTER))) {
                return false;
            }
        }
    }
    return true;
}

static int64_t longest_burst(const void *weights, int64_t steps, int64_t columns) {
    int64_t burst = MAX_BURST;
    while (!bursts_fit(weights, steps, ge_ceil_div(columns, VEC_LANES), burst)) {
        burst--;
    }
    return burst;
}

static void keep_low_bits(const uint8_t *packed, int64_t bytes, uint8_t *target) {
    for (int64_t i = 0; i < bytes; i += VEC_BYTES) {
        vec_store_words(target + i, vec_load_words(packed + i) & ~TOP_BITS);
    }
}

static void unzip(const uint8_t *quads, int64_t bytes, bool is_signed, uint8_t *target) {
    const int16_t mask = is_signed ? -1 : UINT8_MAX;
    for (int64_t i = 0; i < bytes; i += VEC_BYTES) {
        vec_word both = vec_load_words(quads + i);
        vec_store_words(target + i, (vec_word)((vec_short)(both << 8) >> 8 & mask));
        vec_store_words(target + bytes + i, (vec_word)((vec_short)both >> 8 & mask));
    }
}

/* A bit for each of up to 64 words that has a top bit. */
VEC_INLINE uint64_t find_top_bits(const uint8_t *words, int64_t count) {
    uint64_t found = 0;
    for (int64_t i = 0; i < count; i += VEC_LANES) {
        found |= vec_nonzero_words(vec_load_words(words + 4 * i) & TOP_BITS) << i;
    }
    return found & UINT64_MAX >> (64 - count);
}

static int64_t list_top_bits(const cpu_qgemm *shared, int64_t run_words, int64_t most,
                             cpu_top_bits *list) {
    const cpu_qgemm job = *shared;
    cpu_top_bits *next = list;
    for (int64_t row = 0; row < job.rows; row++) {
        for (int64_t run = 0; run < job.steps; run += run_words) {
            for (int64_t step = run; step < run + run_words; step += 64) {
                const uint8_t *words = job.input + job.row_offsets[row] + job.step_offsets[step];
                uint64_t found = find_top_bits(words, ge_min(run + run_words - step, 64));
                for (; found; found &= found - 1) {
                    int i = __builtin_ctzll(found);
                    uint32_t word;
                    memcpy(&word, words + 4 * i, sizeof word);
                    *next++ = (cpu_top_bits){word & TOP_BITS, (uint16_t)(step + i), (uint16_t)row};
                }
                if (next - list > most) {
                    return next - list;
                }
            }
        }
    }
    return next - list;
}

/* Each burst starts from -CENTER times its weights, as if the input were centred. The steps that
 * fill no whole burst go singly. */
VEC_INLINE void center_bursts(const cpu_qgemm *job, int64_t burst, vec_short *starts, int vectors) {
    const uint8_t *weights = job->weights;
    for (int64_t first = 0; first < job->steps; first += burst) {
        vec_short sums[PANEL_VECTORS] = {0};
        burst = first + burst <= job->steps ? burst : 1;
        for (int64_t step = 0; step < burst; step++) {
            UNROLL for (int v = 0; v < vectors; v++, weights += VEC_BYTES) {
                sums[v] = vec_dot_short(sums[v], vec_set_word(CENTER * 0x01010101),
                                        vec_load_words(weights));
            }
        }
        UNROLL for (int v = 0; v < vectors; v++) {
            *starts++ = -sums[v];
        }
    }
}

VEC_INLINE void add_top_bits(const uint8_t *weights, const cpu_top_bits *top, vec_word *sums,
                             int vectors) {
    vec_word word = broadcast_word(&top->word);
    weights += (size_t)top->step * vectors * VEC_BYTES;
    sums += (size_t)top->row * vectors;
    UNROLL for (int v = 0; v < vectors; v++) {
        vec_short products = vec_multiply_short(word, vec_load_words(weights + v * VEC_BYTES));
        sums[v] += vec_multiply_pairs(products, (vec_short){0} + 1);
    }
}

/* Starts each row's sums from the bias and the top bits. Neighbours in the list add to the same
 * row, and would stall each other, so the list's four quarters are interleaved. */
VEC_INLINE void start_sums(const panel *work, const cpu_qsplit *split, vec_word *sums,
                           int vectors) {
    const cpu_top_bits *list = split->top_bits;
    const int64_t count = split->top_count, quarter = count / 4;
    for (int64_t row = 0; row < work->job.rows; row++) {
        UNROLL for (int v = 0; v < vectors; v++) {
            sums[row * vectors + v] = work->start[v];
        }
    }
    for (int64_t i = 0; i < quarter; i++) {
        UNROLL for (int k = 0; k < 4; k++) {
            add_top_bits(work->job.weights, list + k * quarter + i, sums, vectors);
        }
    }
    for (int64_t i = 4 * quarter; i < count; i++) {
        add_top_bits(work->job.weights, list + i, sums, vectors);
    }
}

/* A tile's position along the depth. */
typedef struct tile {
    const uint8_t *inputs[TILE_ROWS];
    const uint8_t *weights;
    const int32_t *step;
    const vec_short *starts;
    vec_word *sums;
} tile;

VEC_INLINE void add_step(tile *at, bool is_first, vec_short *partial, int rows, int vectors) {
    vec_word loaded[PANEL_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++, at->weights += VEC_BYTES) {
        loaded[v] = vec_load_words(at->weights);
    }
    UNROLL for (int i = 0; i < rows * vectors; i++) {
        vec_word input = broadcast_word(at->inputs[i / vectors] + *at->step);
        int v = i % vectors;
        partial[i] = is_first ? vec_start_short(&at->starts[v], input, loaded[v])
                              : vec_dot_short(partial[i], input, loaded[v]);
    }
    at->step++;
}

VEC_INLINE void multiply_burst(tile *at, int burst, int rows, int vectors) {
    vec_short partial[TILE_ROWS * PANEL_VECTORS];
    add_step(at, true, partial, rows, vectors);
#if UNROLLS_BURSTS
    UNROLL
#endif
    for (int done = 1; done < burst; done++) {
        add_step(at, false, partial, rows, vectors);
    }
    at->starts += vectors;
    vec_short ones = vec_short_ones();
    /* Hidden from the compiler, which would keep each sum's address, or the sum, on the stack. */
    __asm__ volatile("" : "+r"(at->sums));
    UNROLL for (int i = 0; i < rows * vectors; i++) {
        at->sums[i] += vec_multiply_pairs(partial[i], ones);
    }
}

VEC_INLINE void multiply_tile(panel *work, const cpu_qsplit *split, int64_t row, int rows,
                              int vectors) {
    vec_word *sums = split->scratch;
    tile at = {.weights = work->job.weights,
               .step = work->job.step_offsets,
               .starts = (vec_short *)(sums + CPU_SPLIT_ROWS * vectors),
               .sums = sums + row * vectors};
    UNROLL for (int r = 0; r < rows; r++) {
        at.inputs[r] = work->job.input + work->job.row_offsets[row + r];
    }
    const int32_t *end = at.step + work->job.steps;
    UNROLL for (int burst = MAX_BURST; burst > 1; burst--) {
        while (UNROLLS_BURSTS && burst == split->burst && end - at.step >= burst) {
            multiply_burst(&at, burst, rows, vectors);
            prefetch_next(work);
        }
    }
    while (at.step < end) {
        bool is_whole = !UNROLLS_BURSTS && end - at.step >= split->burst;
        multiply_burst(&at, is_whole ? (int)split->burst : 1, rows, vectors);
        prefetch_next(work);
    }
}

VEC_INLINE void multiply_rows(const cpu_qgemm *job, const cpu_qsplit *shared, int vectors) {
    const cpu_qsplit split = *shared;
    vec_word *sums = split.scratch;
    panel work;
    start_panel(&work, job, job->input_zero - CENTER, vectors);
    plan_prefetch(&work, ge_ceil_div(job->steps, split.burst) * ge_ceil_div(job->rows, TILE_ROWS));
    center_bursts(&work.job, split.burst, (vec_short *)(sums + CPU_SPLIT_ROWS * vectors), vectors);
    start_sums(&work, &split, sums, vectors);
    int64_t row = 0;
    for (; row + TILE_ROWS <= work.job.rows; row += TILE_ROWS) {
        multiply_tile(&work, &split, row, TILE_ROWS, vectors);
        store_tile(&work, row, TILE_ROWS, vectors, sums + row * vectors);
    }
    for (int64_t last = row; last < work.job.rows; last++) {
        multiply_tile(&work, &split, last, 1, vectors);
    }
    store_rows(job, row, (int)(work.job.rows - row), sums + row * vectors);
}

static void multiply(const cpu_qgemm *job, const cpu_qsplit *split) {
    WITH_VECTORS(job->columns, multiply_rows, job, split);
}

const cpu_qsplit_kernels CPU_GROUP(qsplit) = {longest_burst, keep_low_bits, list_top_bits, unzip,
                                              multiply};
