/* The GEMM on weights of 16 bits, and their conversions.
 *
 * Both formats are the sign and some of the lowest exponent and highest fraction bits of a float32,
 * which a power of two brings into range. So a shift, a mask and a product restore either. */
#include "gemm_blocking.h"

#include <gengine/kit/float16.h>

extern const cpu_activation_kernels CPU_GROUP(activation);

enum { WORDS = PANEL / 2, WORD_VECTORS = PANEL_VECTORS / 2, MAX_ROWS = 4, SUMS = 8 };
enum { CHECKED_FLOATS = 4096, PREFETCH_FLOATS = 128 };

typedef uint32_t vec_bits __attribute__((vector_size(sizeof(vec))));

typedef struct codec {
    int shift;
    int32_t mask;
    float scale;
} codec;

VEC_INLINE codec codec_of(cpu_halving format) {
    /* The scale takes the smallest normal float32 to the smallest float16. */
    return format == CPU_AS_FLOAT16 ? (codec){3, (int32_t)0x8fffe000, 0x1p102F}
                                    : (codec){0, (int32_t)0xffff0000, 1};
}

/* In the upper half of each lane. */
VEC_INLINE vec_bits encode(codec c, vec x) {
    vec_bits bits = (vec_bits)(x * (1 / c.scale));
    return (bits & 0x80000000U) | (bits << c.shift & 0x7fff0000U);
}

VEC_INLINE vec decode(codec c, vec_bits words) {
    return (vec)((vec_int)words >> c.shift & c.mask) * c.scale;
}

/* Restores a panel's row. */
VEC_INLINE void decode_row(codec c, const float *words, vec weights[PANEL_VECTORS]) {
    UNROLL for (int v = 0; v < WORD_VECTORS; v++) {
        vec_bits pairs = (vec_bits)vec_load(words + v * VEC_LANES);
        weights[2 * v] = decode(c, pairs);
        weights[2 * v + 1] = decode(c, pairs << 16);
    }
}

static bool fits(cpu_halving format, int64_t count, const void *source) {
    codec c = codec_of(format);
    vec lost = vec_zero();
    for (int64_t first = 0; first < count && !vec_nonzero_bits(lost); first += CHECKED_FLOATS) {
        VEC_FOR_EACH(i, ge_min(count - first, CHECKED_FLOATS), {
            vec x = vec_load_part((const float *)source + first + i, partial, tail);
            /* What is scaled to a denormal would be flushed to zero in a run. */
            vec_mask is_tiny = vec_less(vec_abs(x), vec_set(c.scale * 0x1p-126F));
            vec kept = vec_select(is_tiny, vec_zero(), decode(c, encode(c, x)));
            lost = vec_select(vec_equal(kept, x), lost, vec_set(1));
        });
    }
    return !vec_nonzero_bits(lost);
}

static void widen(bool is_bfloat16, int64_t count, const void *halves, float *floats) {
    typedef uint16_t vec_halves __attribute__((vector_size(sizeof(vec) / 2)));
    int64_t i = 0;
    for (; i + VEC_LANES <= count; i += VEC_LANES) {
        vec_halves stored;
        memcpy(&stored, (const char *)halves + 2 * i, sizeof stored);
        vec_bits bits = __builtin_convertvector(stored, vec_bits);
        /* As ge_float16_to_float does it. */
        vec_int size = (vec_int)bits & 0x7fff, is_tiny = size < 0x400;
        vec_int normal = (size << 13) + 0x38000000 + ((size >= 0x7c00) & 0x38000000);
        vec_int tiny = (vec_int)(vec_from_int(size) * 0x1p-24F);
        vec_bits wide = (vec_bits)((tiny & is_tiny) | (normal & ~is_tiny)) | bits >> 15 << 31;
        vec_store(floats + i, (vec)(is_bfloat16 ? bits << 16 : wide));
    }
    ge_widen_halves(is_bfloat16, count - i, (const char *)halves + 2 * i, floats + i);
}

static void halve(cpu_halving format, int64_t depth, int64_t columns, const float *panel,
                  float *words) {
    codec c = codec_of(format);
    int64_t width = ge_round_up(columns, VEC_LANES);
    for (int64_t k = 0; k < depth; k++, panel += width, words += WORDS) {
        vec_bits halves[PANEL_VECTORS];
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            halves[v] =
                encode(c, v * VEC_LANES < width ? vec_load(panel + v * VEC_LANES) : vec_zero());
        }
        UNROLL for (int v = 0; v < WORD_VECTORS; v++) {
            vec_store(words + v * VEC_LANES, (vec)(halves[2 * v] | halves[2 * v + 1] >> 16));
        }
    }
}

static void restore(cpu_halving format, int64_t depth, int64_t columns, const float *words,
                    float *panel) {
    codec c = codec_of(format);
    int64_t width = ge_round_up(columns, VEC_LANES);
    for (int64_t k = 0; k < depth; k++, panel += width, words += WORDS) {
        vec weights[PANEL_VECTORS];
        decode_row(c, words, weights);
        UNROLL for (int v = 0; v < PANEL_VECTORS; v++) {
            if (v * VEC_LANES < width) {
                vec_store(panel + v * VEC_LANES, weights[v]);
            }
        }
    }
}

/* The column of a tile's vector, from that of its first. */
VEC_INLINE int64_t column_of(int v, int64_t gap) {
    return v / PANEL_VECTORS * gap + v % PANEL_VECTORS * VEC_LANES;
}

/* `rows` and `panels` are constants. The panels start `gap` columns apart. */
VEC_INLINE void multiply_tile(const cpu_gemm *g, codec c, int rows, int panels, int64_t row,
                              int64_t column, int64_t gap) {
    cpu_epilogue e = cpu_epilogue_at(&g->epilogue, row, column);
    vec sums[MAX_ROWS][SUMS];
    UNROLL for (int v = 0; v < panels * PANEL_VECTORS; v++) {
        vec_tail tail = vec_tail_within(g->columns - column - column_of(v, gap));
        UNROLL for (int r = 0; r < rows; r++) {
            sums[r][v] = e.bias ? vec_load_tail(e.bias + column_of(v, gap), tail) : vec_zero();
        }
    }
    const float *a = g->a + row * g->a_stride, *words = g->b + column / 2 * g->depth;
    int64_t depth = g->depth, stride = g->a_stride;
    for (int64_t k = 0; k < depth; k++, words += WORDS) {
        UNROLL for (int p = 0; p < panels; p++) {
            vec weights[PANEL_VECTORS];
            __builtin_prefetch(words + p * gap / 2 * depth + PREFETCH_FLOATS);
            decode_row(c, words + p * gap / 2 * depth, weights);
            UNROLL for (int i = 0; i < rows * PANEL_VECTORS; i++) {
                vec *sum = &sums[i / PANEL_VECTORS][p * PANEL_VECTORS + i % PANEL_VECTORS];
                *sum = vec_accumulate(*sum, vec_set(a[i / PANEL_VECTORS * stride + k]),
                                      weights[i % PANEL_VECTORS]);
            }
        }
    }
    UNROLL for (int v = 0; v < panels * PANEL_VECTORS; v++) {
        vec_tail tail = vec_tail_within(g->columns - column - column_of(v, gap));
        UNROLL for (int r = 0; r < rows; r++) {
            if (e.residual) {
                sums[r][v] +=
                    vec_load_tail(e.residual + r * e.residual_stride + column_of(v, gap), tail);
            }
            vec_store_tail(g->c + (row + r) * g->c_stride + column + column_of(v, gap), sums[r][v],
                           tail);
        }
    }
}

static void multiply(cpu_halving format, const cpu_gemm *g) {
    enum { WIDE = SUMS / PANEL_VECTORS };
    codec c = codec_of(format);
    /* One row waits for memory, which is quickest for long runs in several places at once. */
    const int64_t run = g->rows == 1 ? g->columns / (WIDE * PANEL) * PANEL : 0;
    for (int64_t column = 0; column < run; column += PANEL) {
        multiply_tile(g, c, 1, WIDE, 0, column, run);
    }
    for (int64_t column = WIDE * run; column < g->columns; column += PANEL) {
        for (int64_t row = 0; row < g->rows; row += MAX_ROWS) {
            switch (g->rows - row) {
            case 1:
                multiply_tile(g, c, 1, 1, row, column, PANEL);
                break;
            case 2:
                multiply_tile(g, c, 2, 1, row, column, PANEL);
                break;
            case 3:
                multiply_tile(g, c, 3, 1, row, column, PANEL);
                break;
            default:
                multiply_tile(g, c, MAX_ROWS, 1, row, column, PANEL);
            }
        }
    }
    CPU_GROUP(activation)
        .activate(&g->epilogue.activation, g->rows, g->columns, g->c, g->c_stride, g->c,
                  g->c_stride);
}

const cpu_halved_kernels CPU_GROUP(halved) = {fits, widen, halve, restore, multiply};
