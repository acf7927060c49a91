/* The 8-bit GEMM on x86 without VNNI, in bursts whose sums are known to fit 16 bits. */
#include "qgemm_epilogue.h"

enum { CHUNK = CPU_CHUNK_STEPS, TILE_ROWS = CPU_BURST_ROWS };
/* A step of a wide panel is long enough to hide the loop around it. */
enum { UNROLLED_STEPS = PANEL_VECTORS > 2 ? 4 : CHUNK };
/* A last tile is computed at a multiple of this height. Wide panels take much code for each. */
enum { HEIGHT_STEP = PANEL_VECTORS > 2 ? TILE_ROWS : 2 };

/* Never less than the true root, since these squares are exact as floats. */
static int32_t root_above(uint32_t square) {
    return (int32_t)sqrtf((float)square) + 1;
}

/* The squares of two bytes in each lane. Even lanes have the lower half of a word of them, and odd
 * lanes the upper. */
VEC_INLINE vec_word add_squares(vec_word sum, vec_word pairs, int16_t zero) {
    vec_short centered = (vec_short)pairs - zero;
    return sum + vec_multiply_pairs(centered, centered);
}

static void measure_weights(const cpu_qpanel *panel) {
    const int64_t step_bytes = 4 * ge_round_up(panel->columns, VEC_LANES);
    for (int64_t chunk = 0; chunk < panel->chunks.count; chunk++) {
        uint32_t largest = 0;
        for (int64_t at = 0; at < step_bytes; at += VEC_BYTES / 2) {
            const uint8_t *weights = panel->weights + chunk * CHUNK * step_bytes + at;
            vec_word squares = {0}, sums = {0};
            for (int step = 0; step < CHUNK; step++) {
                vec_word pairs = vec_load_signed_pairs(weights + step * step_bytes);
                squares = add_squares(squares, pairs, 0);
                sums += vec_multiply_pairs((vec_short)pairs, (vec_short){0} + 1);
            }
            for (int i = 0; i < VEC_LANES; i++) {
                uint16_t *before = panel->chunks.sums + (chunk * step_bytes + at) / 2 + i;
                before[step_bytes / 2] = (uint16_t)(*before + sums[i]);
                largest = squares[i] > largest ? squares[i] : largest;
            }
        }
        panel->chunks.norms[chunk] = root_above(largest);
    }
}

/* The larger of the squared norms of the lower and the upper halves of a chunk's words. */
VEC_INLINE uint32_t square_of_chunk(const uint8_t *words, int16_t zero) {
    typedef uint64_t vec_halves __attribute__((vector_size(VEC_BYTES)));
    vec_word squares = {0};
    UNROLL for (int at = 0; at < 4 * CHUNK; at += VEC_BYTES / 2) {
        squares = add_squares(squares, vec_load_pairs(words + at), zero);
    }
    uint64_t both = 0;
    UNROLL for (int i = 0; i < VEC_LANES / 2; i++) {
        both += ((vec_halves)squares)[i];
    }
    return (uint32_t)ge_max((uint32_t)both, (int64_t)(both >> 32));
}

static void measure_input(const cpu_qgemm *shared, int64_t chunks, int32_t *norms) {
    const cpu_qgemm job = *shared;
    for (int64_t first = 0; first < job.rows; first += TILE_ROWS) {
        for (int64_t chunk = 0; chunk < chunks; chunk++) {
            const uint8_t *words = job.input + job.step_offsets[chunk * CHUNK];
            int64_t largest = 0;
            for (int64_t row = first; row < ge_min(first + TILE_ROWS, job.rows); row++) {
                largest = ge_max(largest, square_of_chunk(words + job.row_offsets[row],
                                                          (int16_t)job.input_zero));
            }
            *norms++ = root_above((uint32_t)largest);
        }
    }
}

/* The operands of a tile. Its sums are of inputs less their zero point. */
typedef struct tile {
    vec_word sums[TILE_ROWS * PANEL_VECTORS];
    vec_short zero;
    panel *work;
    cpu_qchunks chunks;
    const uint8_t *inputs[TILE_ROWS];
    const int32_t *norms;
} tile;

/* The sums of vector `v` of the weights over some chunks, modulo 2^16. */
VEC_INLINE vec_ushort sum_weights(const tile *t, int64_t first, int64_t end, int v, int vectors) {
    const vec_ushort *before = (const vec_ushort *)t->chunks.sums;
    return before[end * vectors + v] - before[first * vectors + v];
}

VEC_INLINE vec_word zero_times_chunk(const tile *t, int64_t chunk, int v, int vectors) {
    return vec_multiply_pairs((vec_short)sum_weights(t, chunk, chunk + 1, v, vectors), t->zero);
}

VEC_INLINE void add_short_step(const uint8_t *const *inputs, int64_t offset, const uint8_t *weights,
                               vec_short *partial, int rows, int vectors) {
    vec_word loaded[PANEL_VECTORS];
    UNROLL for (int v = 0; v < vectors; v++) {
        loaded[v] = vec_load_words(weights + v * VEC_BYTES);
    }
    UNROLL for (int r = 0; r < rows; r++) {
        vec_word input = broadcast_word(inputs[r] + offset);
        vec_short *own = partial + r * vectors;
        UNROLL for (int v = 0; v + 1 < vectors; v += 2) {
            vec_dot_short_twice(own + v, input, loaded + v);
        }
        if (vectors % 2) {
            own[vectors - 1] = vec_dot_short(own[vectors - 1], input, loaded[vectors - 1]);
        }
    }
}

VEC_INLINE int32_t bound_of(const tile *t, int64_t chunk) {
    return t->norms[chunk] * t->chunks.norms[chunk];
}

/* Adds the chunks from `first` on, up to one that is too large, and sets `*end` to that. */
VEC_INLINE void add_bursts_of(tile *t, int64_t first, int64_t *end, int rows, int vectors) {
    const uint8_t *inputs[TILE_ROWS], *weights = t->work->job.weights;
    const char *prefetch = t->work->prefetch;
    const int64_t prefetch_step = t->work->prefetch_step;
    vec_short partial[TILE_ROWS * PANEL_VECTORS];
    UNROLL for (int i = 0; i < rows * vectors; i++) {
        inputs[i / vectors] = t->inputs[i / vectors];
        partial[i] = (vec_short){0};
    }
    weights += first * CHUNK * vectors * VEC_BYTES;
    int32_t room = INT16_MAX - bound_of(t, first);
    int64_t chunk = first;
    while (room >= 0) {
        int64_t offset = t->work->job.step_offsets[chunk * CHUNK];
        for (int left = CHUNK; left > 0; left -= UNROLLED_STEPS, offset += 4 * UNROLLED_STEPS) {
            UNROLL for (int i = 0; i < UNROLLED_STEPS; i++, weights += vectors * VEC_BYTES) {
                add_short_step(inputs, offset + 4 * i, weights, partial, rows, vectors);
                if (i % 2) {
                    __builtin_prefetch(prefetch, 0, 2);
                    prefetch += prefetch_step;
                    OPAQUE(prefetch);
                }
            }
        }
        const int32_t bound = ++chunk < t->chunks.count ? bound_of(t, chunk) : INT32_MAX;
        room -= bound;
        if (room < 0) {
            OPAQUE(t);
            const vec_short ones = vec_short_ones();
            UNROLL for (int v = 0; v < vectors; v++) {
                vec_ushort excess = sum_weights(t, first, chunk, v, vectors) * (vec_ushort)t->zero;
                UNROLL for (int i = v; i < rows * vectors; i += vectors) {
                    t->sums[i] += vec_multiply_pairs(vec_short_less(partial[i], excess), ones);
                    partial[i] = (vec_short){0};
                }
            }
            first = chunk;
            room = INT16_MAX - bound;
        }
    }
    t->work->prefetch = prefetch;
    *end = chunk;
}

/* Out of line, since it needs every register. */
static __attribute__((noinline)) int64_t add_bursts(tile *t, int64_t chunk, int rows) {
    int64_t end = chunk;
    UNROLL for (int height = TILE_ROWS; height > 0; height -= HEIGHT_STEP) {
        if (ge_round_up(rows, HEIGHT_STEP) == height) {
            WITH_VECTORS(t->work->job.columns, add_bursts_of, t, chunk, &end, height);
        }
    }
    return end;
}

/* Widens the products of each step, and leaves the zero point in them. */
VEC_INLINE void add_steps(tile *t, int64_t first, int64_t end, int vectors) {
    const cpu_qgemm *job = &t->work->job;
    for (int v = 0; v < vectors; v++) {
        const uint8_t *weights = (const uint8_t *)job->weights + v * VEC_BYTES;
        vec_word sums[TILE_ROWS] = {0};
        for (int64_t step = first; step < end; step++) {
            vec_word loaded = vec_load_words(weights + step * vectors * VEC_BYTES);
            UNROLL for (int r = 0; r < TILE_ROWS; r++) {
                vec_word input = broadcast_word(t->inputs[r] + job->step_offsets[step]);
                sums[r] = vec_dot_modest_quads(sums[r], input, loaded);
            }
        }
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            t->sums[r * vectors + v] += sums[r];
        }
    }
}

VEC_INLINE void add_depth(tile *t, int rows, int vectors) {
    for (int64_t chunk = 0; chunk < t->chunks.count;) {
        if (bound_of(t, chunk) <= INT16_MAX) {
            chunk = add_bursts(t, chunk, rows);
            continue;
        }
        add_steps(t, chunk * CHUNK, (chunk + 1) * CHUNK, vectors);
        UNROLL for (int i = 0; i < TILE_ROWS * vectors; i++) {
            t->sums[i] -= zero_times_chunk(t, chunk, i % vectors, vectors);
        }
        chunk++;
    }
    if (t->work->job.steps > t->chunks.count * CHUNK) {
        add_steps(t, t->chunks.count * CHUNK, t->work->job.steps, vectors);
    }
}

/* A last tile with fewer rows repeats its last one. */
VEC_INLINE void multiply_tile(tile *t, int64_t row, int vectors) {
    const cpu_qgemm *job = &t->work->job;
    const int rows = (int)ge_min(job->rows - row, TILE_ROWS);
    UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        t->inputs[r] = job->input + job->row_offsets[row + ge_min(r, rows - 1)];
        UNROLL for (int v = 0; v < vectors; v++) {
            t->sums[r * vectors + v] = t->work->start[v];
        }
    }
    prefetch_floats(job, row, rows);
    add_depth(t, rows, vectors);
    if (job->floats) {
        store_floats(job, row, rows, t->sums);
    } else if (rows == TILE_ROWS) {
        store_tile(t->work, row, TILE_ROWS, vectors, t->sums);
    } else {
        store_rows(job, row, rows, t->sums);
    }
}

VEC_INLINE void multiply_rows(const cpu_qgemm *job, const cpu_qchunks *chunks, const int32_t *norms,
                              int vectors) {
    panel work;
    tile t;
    t.work = &work;
    t.chunks = *chunks;
    t.zero = (vec_short){0} + (int16_t)job->input_zero;
    t.norms = norms;
    start_panel(&work, job, job->input_zero, vectors);
    /* The chunks take care of the zero point themselves. */
    for (int64_t chunk = 0; chunk < chunks->count; chunk++) {
        UNROLL for (int v = 0; v < vectors; v++) {
            work.start[v] += zero_times_chunk(&t, chunk, v, vectors);
        }
    }
    plan_prefetch(&work, chunks->count * CHUNK / 2 * ge_ceil_div(job->rows, TILE_ROWS));
    for (int64_t row = 0; row < job->rows; row += TILE_ROWS, t.norms += chunks->count) {
        multiply_tile(&t, row, vectors);
    }
}

static void multiply(const cpu_qgemm *job, const cpu_qchunks *chunks, const int32_t *norms) {
    WITH_VECTORS(job->columns, multiply_rows, job, chunks, norms);
}

const cpu_qburst_kernels CPU_GROUP(qburst) = {measure_weights, measure_input, multiply};
