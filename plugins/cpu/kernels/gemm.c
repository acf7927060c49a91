/* The matrix product's register tiles, the blocking around them, and the packing of B. */
#include "gemm.h"
#include "finish.h"

enum {
    PANEL_VECTORS = VEC_REGISTERS / 8,
    PANEL = PANEL_VECTORS * VEC_LANES,
    PANEL_ROWS = 6,
    /* Each row needs a general register. */
    MOST_ROWS = 8,
    /* A panel of this depth leaves most of a second-level cache to A. */
    DEPTH_BLOCK = 1024,
    /* The floats of A that pass over every panel before the next ones are touched. */
    ROW_BLOCK_FLOATS = 96 * 1024,
    LINE_BYTES = 64
};

/* Some rows of A times one panel, over some of the depth. */
typedef struct strip {
    cpu_gemm gemm; /* `depth` is that of one run */
    bounds limits;
    uintptr_t prefetch; /* an address that need not be valid */
    uintptr_t prefetch_step;
} strip;

typedef vec tile[MOST_ROWS][PANEL_VECTORS];

VEC_INLINE void tile_start(const cpu_gemm *g, int rows, int vectors, vec_tail tail, tile sums) {
    const float *bias = g->epilogue.bias;
    UNROLL for (int v = 0; v < vectors; v++) {
        vec start = bias ? load_part(bias + v * VEC_LANES, v == vectors - 1, tail) : vec_zero();
        UNROLL for (int r = 0; r < rows; r++) {
            sums[r][v] = start;
        }
    }
}

VEC_INLINE void tile_accumulate(strip *s, int64_t row, int rows, int vectors, tile sums) {
    const cpu_gemm *g = &s->gemm;
    const float *a[MOST_ROWS];
    UNROLL for (int r = 0; r < rows; r++) {
        a[r] = g->a + (g->row_offsets ? g->row_offsets[row + r] : (row + r) * g->a_stride);
    }
    const float *b = g->b;
    uintptr_t prefetch = s->prefetch, prefetch_step = s->prefetch_step;
    int64_t run = 0;
    do {
        int64_t k = g->run_offsets[run], end = k + g->depth;
        do {
            vec weights[PANEL_VECTORS];
            UNROLL for (int v = 0; v < vectors; v++) {
                weights[v] = vec_load(b + v * VEC_LANES);
            }
            b += vectors * VEC_LANES;
            __builtin_prefetch((const void *)prefetch, 0, 2);
            prefetch += prefetch_step;
            UNROLL for (int r = 0; r < rows; r++) {
                vec x = vec_set(a[r][k]);
                UNROLL for (int v = 0; v < vectors; v++) {
                    sums[r][v] = vec_fma(x, weights[v], sums[r][v]);
                }
            }
        } while (++k != end);
    } while (++run < g->runs);
    s->prefetch = prefetch;
}

VEC_INLINE void tile_finish(const strip *s, int64_t row, int rows, int vectors, vec_tail tail,
                            tile sums) {
    const cpu_gemm *g = &s->gemm;
    if (g->epilogue.residual) {
        const float *residual = g->epilogue.residual + row * g->epilogue.residual_stride;
        UNROLL for (int r = 0; r < rows; r++, residual += g->epilogue.residual_stride) {
            UNROLL for (int v = 0; v < vectors; v++) {
                sums[r][v] += load_part(residual + v * VEC_LANES, v == vectors - 1, tail);
            }
        }
    }
    UNROLL for (int r = 0; r < rows; r++) {
        bounds_apply(s->limits, sums[r], vectors);
    }
    int64_t stride = g->c_stride;
    float *c = g->c + row * stride;
    UNROLL for (int r = 0; r < rows; r++, c += stride) {
        UNROLL for (int v = 0; v < vectors; v++) {
            store_part(c + v * VEC_LANES, sums[r][v], v == vectors - 1, tail);
        }
    }
}

/* Does the rows from `row` to `end`, which are a multiple of `rows`. */
VEC_INLINE void multiply_tiles(strip *s, int64_t row, int64_t end, int rows, int vectors) {
    const cpu_gemm *g = &s->gemm;
    for (; row < end; row += rows) {
        tile sums;
        vec_tail tail = vec_tail_of((int)g->columns - (vectors - 1) * VEC_LANES);
        tile_start(g, rows, vectors, tail, sums);
        tile_accumulate(s, row, rows, vectors, sums);
        tile_finish(s, row, rows, vectors, tail, sums);
        activate_stored(&g->epilogue.activation, rows, g->columns, g->c + row * g->c_stride,
                        g->c_stride);
    }
}

#define SHORT_TILES(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v)
#define TALL_TILES(X, v) SHORT_TILES(X, v) X(7, v) X(8, v)
#if VEC_REGISTERS == 32
#define TILES(X) TALL_TILES(X, 1) TALL_TILES(X, 2) TALL_TILES(X, 3) SHORT_TILES(X, 4)
#else
#define TILES(X) TALL_TILES(X, 1) SHORT_TILES(X, 2)
#endif

#define DEFINE_TILE(rows, vectors)                                                                 \
    static void tiles_##rows##x##vectors(strip *s, int64_t row, int64_t end) {                     \
        multiply_tiles(s, row, end, rows, vectors);                                                \
    }
TILES(DEFINE_TILE)

#define LIST_TILE(rows, vectors) [(vectors)-1][(rows)-1] = tiles_##rows##x##vectors,
static void (*const tile_functions[PANEL_VECTORS][MOST_ROWS])(strip *, int64_t,
                                                              int64_t) = {TILES(LIST_TILE)};

/* Cuts the rows into tiles of two neighbouring heights, since a low tile is slow. */
static void multiply_strip(strip *s, int64_t first, int64_t end, int64_t whole_depth) {
    cpu_gemm *g = &s->gemm;
    int64_t vectors = cpu_divide_up(g->columns, VEC_LANES), rows = end - first;
    int64_t tiles =
        vectors == PANEL_VECTORS ? cpu_divide_up(rows, PANEL_ROWS) : cpu_divide_up(rows, MOST_ROWS);
    int64_t height = rows / tiles, middle = first + rows % tiles * (height + 1);
    cpu_gemm start = *g;
    s->prefetch_step =
        g->streams ? cpu_min(cpu_divide_up(vectors * sizeof(vec), tiles), LINE_BYTES) : 0;
    for (int64_t i = 0; i <= g->repeats; i++) {
        g->a = start.a + i * g->a_step;
        g->b = start.b + i * whole_depth * vectors * VEC_LANES;
        g->c = start.c + i * g->c_step;
        g->epilogue.residual = start.epilogue.residual == start.c ? g->c : start.epilogue.residual;
        s->prefetch = (uintptr_t)g->b + g->streams * g->depth * g->runs * vectors * sizeof(vec);
        if (middle > first) {
            tile_functions[vectors - 1][height](s, first, middle);
        }
        tile_functions[vectors - 1][height - 1](s, middle, end);
    }
    *g = start;
}

/* Long sums go in blocks: of whole runs if there are several, and else of the one run. */
static void multiply_panel(const cpu_gemm *g, int64_t first, int64_t end, int64_t column) {
    strip s = {.gemm = *g};
    cpu_gemm *part = &s.gemm;
    part->columns = cpu_min(PANEL, g->columns - column);
    part->b += column * g->depth;
    part->c += column;
    part->epilogue = cpu_epilogue_at(&g->epilogue, 0, column);
    cpu_activation activation = part->epilogue.activation;
    int64_t units = g->runs ? g->runs : g->depth, block = units;
    if (g->depth > DEPTH_BLOCK) {
        block = cpu_divide_up(units, cpu_divide_up(g->depth, DEPTH_BLOCK));
    }
    part->depth = g->runs ? g->depth / g->runs : 0;
    for (int64_t unit = 0; unit < units; unit += block) {
        int64_t count = cpu_min(block, units - unit), offset = unit;
        part->runs = g->runs ? count : 1;
        part->depth = g->runs ? part->depth : count;
        part->run_offsets = g->runs ? g->run_offsets + unit : &offset;
        part->epilogue.activation = unit + count == units ? activation : (cpu_activation){0};
        s.limits = bounds_of(&part->epilogue.activation);
        multiply_strip(&s, first, end, g->depth);
        part->b += part->runs * part->depth * cpu_round_up(part->columns, VEC_LANES);
        part->epilogue = (cpu_epilogue){.residual = part->c, .residual_stride = part->c_stride};
    }
}

/* With no depth, only the epilogue is left. */
static void multiply_nothing(const cpu_gemm *g) {
    for (int64_t row = 0; row < g->rows; row++) {
        cpu_epilogue e = cpu_epilogue_at(&g->epilogue, row, 0);
        for (int64_t j = 0; j < g->columns; j++) {
            g->c[row * g->c_stride + j] =
                (e.bias ? e.bias[j] : 0) + (e.residual ? e.residual[j] : 0);
        }
    }
    CPU_TABLE(cpu_epilogue)
        .activate(&g->epilogue.activation, g->rows, g->columns, g->c, g->c_stride, g->c,
                  g->c_stride);
}

static void multiply(const cpu_gemm *g) {
    if (g->depth == 0) {
        multiply_nothing(g);
        return;
    }
    int64_t block = g->rows;
    if (g->rows * g->depth > ROW_BLOCK_FLOATS && !g->runs) {
        int64_t most = cpu_max(ROW_BLOCK_FLOATS / g->depth, 32 * PANEL_ROWS);
        block = cpu_round_up(cpu_divide_up(g->rows, cpu_divide_up(g->rows, most)), PANEL_ROWS);
    }
    for (int64_t row = 0; row < g->rows; row += block) {
        for (int64_t column = 0; column < g->columns; column += PANEL) {
            multiply_panel(g, row, cpu_min(row + block, g->rows), column);
        }
    }
}

/* Each of the next three packs one vector's worth of columns, into rows of `width` floats. */

static void pack_rows(int64_t depth, int64_t columns, const float *source, int64_t stride,
                      float *packed, int64_t width) {
    vec_tail tail = vec_tail_within(columns);
    for (int64_t k = 0; k < depth; k++) {
        vec_store(packed + k * width, vec_load_tail(source + k * stride, tail));
    }
}

static void pack_columns(int64_t depth, int64_t columns, const float *source, int64_t stride,
                         float *packed, int64_t width) {
    for (int64_t k = 0; k < depth; k += VEC_LANES) {
        vec_tail tail = vec_tail_within(depth - k);
        vec square[VEC_LANES];
        UNROLL for (int j = 0; j < VEC_LANES; j++) {
            square[j] = j < columns ? vec_load_tail(source + j * stride + k, tail) : vec_zero();
        }
        vec_transpose(square);
        UNROLL for (int i = 0; i < VEC_LANES; i++) {
            if (k + i < depth) {
                vec_store(packed + (k + i) * width, square[i]);
            }
        }
    }
}

static void pack_elements(int64_t depth, int64_t columns, const char *source, int64_t depth_stride,
                          int64_t column_stride, float *packed, int64_t width) {
    for (int64_t k = 0; k < depth; k++, packed += width) {
        vec_store(packed, vec_zero());
        for (int64_t j = 0; j < cpu_min(columns, VEC_LANES); j++) {
            memcpy(packed + j, source + (k * depth_stride + j * column_stride) * sizeof(float),
                   sizeof(float));
        }
    }
}

static void pack(int64_t depth, int64_t columns, const void *source, int64_t depth_stride,
                 int64_t column_stride, float *packed) {
    for (int64_t j = 0; j < columns && depth > 0; j += VEC_LANES) {
        int64_t panel = j - j % PANEL;
        int64_t width = cpu_min(PANEL, cpu_round_up(columns - panel, VEC_LANES));
        const void *from = (const char *)source + j * column_stride * sizeof(float);
        float *to = packed + panel * depth + j % PANEL;
        if (column_stride == 1) {
            pack_rows(depth, columns - j, from, depth_stride, to, width);
        } else if (depth_stride == 1) {
            pack_columns(depth, columns - j, from, column_stride, to, width);
        } else {
            pack_elements(depth, columns - j, from, depth_stride, column_stride, to, width);
        }
    }
}

const cpu_gemm_kernels CPU_TABLE(cpu_gemm) = {.lanes = VEC_LANES,
                                              .panel = PANEL,
                                              .tile_rows = PANEL_ROWS,
                                              .flops_per_ns = 10.0 * VEC_LANES,
                                              .multiply = multiply,
                                              .pack = pack};
