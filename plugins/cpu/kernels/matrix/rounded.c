/* The GEMM that rounds its operands to bfloat16, on AVX-512 BF16, AMX or Arm's BFMMLA.
 *
 * A block of A is rounded onto the stack, and meets as many panels as the cache holds. A word of 32
 * bits has two neighbours along the depth. */
#include "kernels/f32/fused_activation.h"
#include "kernels/f32/gemm_blocking.h"

#include <gengine/kit/parallel.h>

#ifdef CPU_ISA_AVX512
#include "amx.h"
#else
#include "mmla.h"
#endif

enum {
    BLOCK_ROWS = 32,
    BLOCK_DEPTH = 512,
    /* The depth is padded with zeros to a multiple of this. */
    DEPTH_UNIT = 32,
    ROW_LENGTH = BLOCK_DEPTH + DEPTH_UNIT,
    TILE_ROWS = 6
};

typedef uint16_t vec_bfloat __attribute__((vector_size(sizeof(vec) / 2)));
typedef uint16_t rounded_row[ROW_LENGTH];
/* Writes sums[row * vectors + v] for some rows of A and one panel. */
typedef void (*tile_function)(rounded_row *a, const vec_word *b, int64_t words, int64_t vectors,
                              vec_word *sums);

VEC_INLINE vec_bfloat vec_to_bfloat(vec x) {
    vec_bfloat rounded;
#if defined(CPU_EMULATE_AVX512)
    emulated_vcvtneps2bf16(&rounded, &x);
#elif defined(CPU_ISA_AVX512)
    __asm__("vcvtneps2bf16 %1, %0" : "=v"(rounded) : "v"(x));
#else
    __asm__(".arch armv8.6-a\n\tbfcvtn %0.4h, %1.4s" : "=w"(rounded) : "w"(x));
#endif
    return rounded;
}

#ifdef CPU_ISA_AVX512

VEC_INLINE vec add_pairs(vec sum, vec_word a, vec_word b) {
#ifdef CPU_EMULATE_AVX512
    emulated_vdpbf16ps(&sum, &a, &b);
#else
    __asm__ volatile("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#endif
    return sum;
}

VEC_INLINE void multiply_in_registers(rounded_row *a, const vec_word *b, int64_t words, int vectors,
                                      vec_word *results) {
    vec sums[TILE_ROWS * PANEL_VECTORS] = {0};
    for (int64_t k = 0; k < words; k++, b += vectors) {
        UNROLL for (int r = 0; r < TILE_ROWS; r++) {
            uint32_t word;
            memcpy(&word, &a[r][2 * k], sizeof word);
            UNROLL for (int v = 0; v < vectors; v++) {
                sums[r * vectors + v] =
                    add_pairs(sums[r * vectors + v], (vec_word){0} + word, b[v]);
            }
        }
    }
    UNROLL for (int i = 0; i < TILE_ROWS * vectors; i++) {
        results[i] = (vec_word)sums[i];
    }
}

static void amx_tile(rounded_row *a, const vec_word *b, int64_t words, int64_t vectors,
                     vec_word *sums) {
    static const vec_word zeros[PANEL_VECTORS];
    amx_start(zeros);
    for (int64_t k = 0; k < words; k += AMX_STEPS) {
        amx_add(true, &a[0][2 * k], sizeof *a, b + k * vectors, vectors);
    }
    amx_finish(sums, vectors);
}

#else

VEC_INLINE void multiply_in_registers(rounded_row *a, const vec_word *b, int64_t words, int vectors,
                                      vec_word *results) {
    vec_word sums[MMLA_ROW_PAIRS][MMLA_COLUMN_PAIRS] = {0};
    for (int64_t k = 0; k < words; k += 2) {
        vec_word rows[MMLA_ROW_PAIRS];
        UNROLL for (int p = 0; p < MMLA_ROW_PAIRS; p++) {
            rows[p] = mmla_load_rows(&a[2 * p][2 * k], &a[2 * p + 1][2 * k]);
        }
        UNROLL for (int j = 0; j < 2 * vectors; j++, b++) {
            UNROLL for (int p = 0; p < MMLA_ROW_PAIRS; p++) {
                sums[p][j] = mmla_bfloat16(sums[p][j], rows[p], *b);
            }
        }
    }
    UNROLL for (int i = 0; i < TILE_ROWS * vectors; i++) {
        results[i] = mmla_row(&sums[i / vectors / 2][i % vectors * 2], i / vectors % 2);
    }
}

#endif

static void register_tile(rounded_row *a, const vec_word *b, int64_t words, int64_t vectors,
                          vec_word *sums) {
    UNROLL for (int count = 1; count <= PANEL_VECTORS; count++) {
        if (vectors == count) {
            multiply_in_registers(a, b, words, count, sums);
        }
    }
}

/* The word of rows `k` and `k + 1` of a panel, for one vector of columns. */
VEC_INLINE vec_word pair_of(const float *column, int64_t width, int64_t k, int64_t depth) {
    vec low = k < depth ? vec_load(column + k * width) : vec_zero();
    vec high = k + 1 < depth ? vec_load(column + (k + 1) * width) : vec_zero();
    return __builtin_convertvector(vec_to_bfloat(low), vec_word) |
           __builtin_convertvector(vec_to_bfloat(high), vec_word) << 16;
}

static void round_weights(int64_t depth, int64_t columns, float *packed) {
    for (int64_t j = 0; j < columns; j += PANEL) {
        int64_t vectors = ge_ceil_div(ge_min(columns - j, PANEL), VEC_LANES);
        int64_t width = vectors * VEC_LANES;
        float *panel = packed + j * depth;
        for (int64_t k = 0; k < ge_round_up(depth, DEPTH_UNIT); k += 4) {
            vec_word words[2 * PANEL_VECTORS];
            for (int64_t v = 0; v < vectors; v++) {
                vec_word step = pair_of(panel + v * VEC_LANES, width, k, depth);
                vec_word next = pair_of(panel + v * VEC_LANES, width, k + 2, depth);
#ifdef CPU_ISA_AVX512
                words[v] = step;
                words[vectors + v] = next;
#else
                words[2 * v] = mmla_columns(step, next, 0);
                words[2 * v + 1] = mmla_columns(step, next, 1);
#endif
            }
            memcpy(panel + k / 2 * width, words, 2 * vectors * sizeof *words);
        }
    }
}

static void round_row(const cpu_gemm *g, int64_t row, ge_range depth, uint16_t *to) {
    const float *a = g->a + cpu_gemm_row_offset(g, row);
    const int64_t length = cpu_gemm_run_length(g);
    for (int64_t run = depth.first / length, k = depth.first; k < depth.end; run++) {
        const float *from = a + (g->runs ? g->run_offsets[run] : 0) + k - run * length;
        const int64_t count = ge_min((run + 1) * length, depth.end) - k;
        VEC_FOR_EACH(i, count, {
            vec_bfloat rounded = vec_to_bfloat(vec_load_part(from + i, partial, tail));
            memcpy(to + i, &rounded, sizeof rounded);
        });
        to += count;
        k += count;
    }
    memset(to, 0, DEPTH_UNIT * sizeof *to);
}

/* Adds a tile's sums to the epilogue's bias and residual, and stores them. */
static void store_tile(const cpu_epilogue *epilogue, int64_t rows, int64_t columns,
                       const vec_word *sums, float *c, int64_t stride) {
    const cpu_epilogue e = *epilogue;
    const bounds limits = bounds_of(&e.activation);
    for (int64_t r = 0; r < rows; r++) {
        VEC_FOR_EACH(j, columns, {
            vec y = (vec)*sums++;
            y += e.bias ? vec_load_part(e.bias + j, partial, tail) : vec_zero();
            y += e.residual ? vec_load_part(e.residual + r * e.residual_stride + j, partial, tail)
                            : vec_zero();
            bounds_apply(limits, &y, 1);
            vec_store_part(c + r * stride + j, y, partial, tail);
        });
    }
    activate_stored(&e.activation, rows, columns, c, stride);
}

typedef struct block {
    ge_range rows, columns, depth;
} block;

static void multiply_block(const cpu_gemm *g, const block *part, tile_function multiply_tile,
                           int64_t tile_rows) {
    _Alignas(64) rounded_row a[BLOCK_ROWS];
    vec_word sums[BLOCK_ROWS / 2 * PANEL_VECTORS];
    const int64_t rows = part->rows.end - part->rows.first;
    const int64_t words = ge_round_up(part->depth.end - part->depth.first, DEPTH_UNIT) / 2;
    for (int64_t r = 0; r < ge_round_up(rows, tile_rows); r++) {
        if (r < rows) {
            round_row(g, part->rows.first + r, part->depth, a[r]);
        } else {
            memset(a[r], 0, words * sizeof(uint32_t));
        }
    }
    for (int64_t j = part->columns.first; j < part->columns.end; j += PANEL) {
        const int64_t columns = ge_min(part->columns.end - j, PANEL);
        const int64_t vectors = ge_ceil_div(columns, VEC_LANES);
        const vec_word *b =
            (const vec_word *)(g->b + j * g->depth) + part->depth.first / 2 * vectors;
        for (int64_t r = 0; r < rows; r += tile_rows) {
            float *c = g->c + (part->rows.first + r) * g->c_stride + j;
            cpu_epilogue e = cpu_epilogue_at(&g->epilogue, part->rows.first + r, j);
            if (part->depth.first > 0) {
                e = (cpu_epilogue){NULL, c, g->c_stride, e.activation};
            }
            e.activation.kind = part->depth.end == g->depth ? e.activation.kind : CPU_IDENTITY;
            multiply_tile(a + r, b, words, vectors, sums);
            store_tile(&e, ge_min(rows - r, tile_rows), columns, sums, c, g->c_stride);
        }
    }
}

static void multiply_by(const cpu_gemm *g, tile_function multiply_tile, int64_t tile_rows) {
    const int64_t depth =
        ge_round_up(ge_ceil_div(g->depth, ge_ceil_div(g->depth, BLOCK_DEPTH)), DEPTH_UNIT);
    const int64_t columns = ge_round_up(cpu_cache_bytes() / 2 / (2 * depth), PANEL);
    const int64_t rows = BLOCK_ROWS / tile_rows * tile_rows;
    for (int64_t j = 0; j < g->columns; j += columns) {
        for (int64_t k = 0; k < g->depth; k += depth) {
            for (int64_t i = 0; i < g->rows; i += rows) {
                block part = {{i, ge_min(i + rows, g->rows)},
                              {j, ge_min(j + columns, g->columns)},
                              {k, ge_min(k + depth, g->depth)}};
                multiply_block(g, &part, multiply_tile, tile_rows);
            }
        }
    }
}

static void multiply(const cpu_gemm *g) {
    multiply_by(g, register_tile, TILE_ROWS);
}

const cpu_rounded_kernels CPU_GROUP(rounded) = {false, round_weights, multiply};

#ifdef CPU_ISA_AVX512
static void multiply_on_amx(const cpu_gemm *g) {
    amx_begin();
    multiply_by(g, amx_tile, AMX_ROWS);
    AMX_RELEASE();
}

const cpu_rounded_kernels CPU_GROUP(rounded_matrix) = {true, round_weights, multiply_on_amx};
#endif
