/* The GEMM's register tiles, the blocking around them, and the packing of B. */
#include "fused_activation.h"
#include "gemm_blocking.h"

enum {
    PANEL_ROWS = 6,
    /* Each row needs a general register. */
    MAX_ROWS = 8,
    /* A tile of one or two rows spans several panels, so that it has this many independent
     * accumulators to hide the latency of an FMA. */
    WIDE_SUMS = 8,
    STEPS_AHEAD = 6,
    /* The hardware does not prefetch short rows that lie far apart, such as one head's keys. */
    PACKED_AHEAD = 16
};

/* Alone, a last panel of one vector takes a load for each FMA. On AVX2 it is joined to the panel
 * before it, in tiles of at most this many rows. */
#ifdef CPU_ISA_AVX2
#define JOINED_ROWS 4
#define JOINED_TILES(X) X(3, 3) X(4, 3)
#else
#define JOINED_ROWS 0
#define JOINED_TILES(X)
#endif

/* Some rows of A times one panel, over some of the depth. */
typedef struct strip {
    const float *a, *b, *bias, *residual;
    float *c;
    int64_t a_stride, c_stride, residual_stride;
    const int64_t *row_offsets, *run_offsets;
    int64_t runs, run_length;
    int64_t panel_floats; /* from one panel to the next */
    int64_t to_joined;    /* from `b` to the same step in a joined panel */
    int last_lanes;
    bounds limits;
    /* An address that need not be valid, and its advance for each step along the depth. */
    uintptr_t prefetch, prefetch_step;
} strip;

typedef struct shape {
    int rows, vectors;
} shape;

typedef struct tile {
    const float *a[MAX_ROWS], *b, *joined;
    uintptr_t prefetch;
    vec sums[MAX_ROWS][WIDE_SUMS];
} tile;

VEC_INLINE bool is_joined(shape size) {
    return size.vectors == PANEL_VECTORS + 1;
}

VEC_INLINE void tile_start(shape size, const strip *s, int64_t row, vec_tail tail, tile *t) {
    UNROLL for (int v = 0; v < size.vectors; v++) {
        vec start = s->bias ? vec_load_part(s->bias + v * VEC_LANES, v == size.vectors - 1, tail)
                            : vec_zero();
        UNROLL for (int r = 0; r < size.rows; r++) {
            t->sums[r][v] = start;
        }
    }
    if (s->row_offsets) {
        UNROLL for (int r = 0; r < size.rows; r++) {
            t->a[r] = s->a + s->row_offsets[row + r];
        }
    } else {
        const float *a = s->a + row * s->a_stride;
        UNROLL for (int r = 0; r < size.rows; r++, a += s->a_stride) {
            OPAQUE(a);
            t->a[r] = a;
        }
    }
    t->b = s->b;
    t->joined = is_joined(size) ? s->b + s->to_joined : NULL;
}

/* Prefetches the cache lines that the tile will read or write at its end. */
VEC_INLINE void tile_fetch(shape size, const float *first, int64_t stride) {
    UNROLL for (int r = 0; r < size.rows; r++, first += stride) {
        OPAQUE(first);
        UNROLL for (int at = 0; at < size.vectors * (int)sizeof(vec); at += CPU_LINE_BYTES) {
            __builtin_prefetch((const char *)first + at, 0, 3);
        }
    }
}

VEC_INLINE void tile_step(shape size, const strip *s, tile *t, int64_t k) {
    vec weights[WIDE_SUMS];
    UNROLL for (int v = 0; v < size.vectors - is_joined(size); v++) {
        weights[v] =
            vec_load(t->b + v / PANEL_VECTORS * s->panel_floats + v % PANEL_VECTORS * VEC_LANES);
    }
    if (is_joined(size)) {
        weights[PANEL_VECTORS] = vec_load(t->joined);
        t->joined += VEC_LANES;
    }
    /* A wide panel outgrows the first-level cache, and outruns the hardware prefetcher. */
    UNROLL for (int v = 0; v < size.vectors; v++) {
        if (sizeof(vec) == CPU_LINE_BYTES && size.vectors > 2 && size.rows > 2) {
            __builtin_prefetch(t->b + (STEPS_AHEAD * size.vectors + v) * VEC_LANES, 0, 3);
        }
    }
    t->b += ge_min(size.vectors, PANEL_VECTORS) * VEC_LANES;
    UNROLL for (int r = 0; r < size.rows; r++) {
        vec x = vec_set(t->a[r][k]);
        UNROLL for (int v = 0; v < size.vectors; v++) {
            t->sums[r][v] = vec_accumulate(t->sums[r][v], x, weights[v]);
        }
    }
}

/* How many prefetches of B go with that many steps. At this rate two tiles fetch a whole panel. */
VEC_INLINE int pieces_of(shape size, int steps) {
    return (int)ge_ceil_div(steps * size.vectors * sizeof(vec), 2 * CPU_LINE_BYTES);
}

VEC_INLINE void tile_prefetch(shape size, tile *t, int pieces, uintptr_t step) {
    UNROLL for (int i = 0; i < pieces; i++) {
        if (size.vectors <= PANEL_VECTORS) {
            __builtin_prefetch((const void *)t->prefetch, 0, 2);
            t->prefetch += step;
        }
    }
}

VEC_INLINE void tile_accumulate(shape size, const strip *s, tile *t) {
    /* Where a step is short, the loop's own instructions would be a large part of it. */
    int steps = size.rows >= 4 && size.vectors <= 2 ? 4 : 1;
    int pieces = pieces_of(size, steps);
    uintptr_t step = s->prefetch_step * steps / pieces;
    const int64_t *run = s->run_offsets, *last_run = run + s->runs;
    if (s->run_length == 1) {
        do {
            tile_step(size, s, t, *run);
        } while (++run != last_run);
        return;
    }
    do {
        int64_t k = *run, end = k + s->run_length;
        for (int64_t last = end - steps; k <= last; k += steps) {
            OPAQUE(k);
            OPAQUE(t->b);
            OPAQUE(t->prefetch);
            tile_prefetch(size, t, pieces, step);
            UNROLL for (int i = 0; i < steps; i++) {
                tile_step(size, s, t, k + i);
            }
        }
        for (; steps > 1 && k < end; k++) {
            OPAQUE(t->b);
            tile_step(size, s, t, k);
        }
    } while (++run != last_run);
}

VEC_INLINE void tile_store(shape size, const strip *s, int64_t row, vec_tail tail, tile *t) {
    if (s->residual) {
        const float *residual = s->residual + row * s->residual_stride;
        UNROLL for (int r = 0; r < size.rows; r++, residual += s->residual_stride) {
            UNROLL for (int v = 0; v < size.vectors; v++) {
                t->sums[r][v] +=
                    vec_load_part(residual + v * VEC_LANES, v == size.vectors - 1, tail);
            }
        }
    }
    UNROLL for (int r = 0; r < size.rows; r++) {
        bounds_apply(s->limits, t->sums[r], size.vectors);
    }
    int64_t stride = s->c_stride;
    float *c = s->c + row * stride;
    UNROLL for (int r = 0; r < size.rows; r++, c += stride) {
        UNROLL for (int v = 0; v < size.vectors; v++) {
            vec_store_part(c + v * VEC_LANES, t->sums[r][v], v == size.vectors - 1, tail);
        }
    }
}

/* Does the rows from `row` to `end`, which are a multiple of `rows`. */
VEC_INLINE void multiply_tiles(strip *s, int64_t row, int64_t end, shape size) {
    for (; row < end; row += size.rows) {
        tile t;
        t.prefetch = s->prefetch;
        tile_fetch(size, s->c + row * s->c_stride, s->c_stride);
        if (s->residual && s->residual != s->c) {
            tile_fetch(size, s->residual + row * s->residual_stride, s->residual_stride);
        }
        tile_start(size, s, row, vec_tail_of(s->last_lanes), &t);
        tile_accumulate(size, s, &t);
        s->prefetch = t.prefetch;
        /* The mask is made again, so that it takes no register meanwhile. */
        OPAQUE(s);
        tile_store(size, s, row, vec_tail_of(s->last_lanes), &t);
    }
}

#define SHORT_TILES(X, v) X(1, v) X(2, v) X(3, v) X(4, v) X(5, v) X(6, v)
#define TALL_TILES(X, v) SHORT_TILES(X, v) X(7, v) X(8, v)
#if VEC_REGISTERS == 32
#define TILES(X) TALL_TILES(X, 1) TALL_TILES(X, 2) TALL_TILES(X, 3) SHORT_TILES(X, 4) X(1, 8)
#else
#define TILES(X) TALL_TILES(X, 1) SHORT_TILES(X, 2) JOINED_TILES(X) X(2, 4) X(1, 8)
#endif

#define DEFINE_TILE(rows, vectors)                                                                 \
    static void tiles_##rows##x##vectors(strip *s, int64_t row, int64_t end) {                     \
        multiply_tiles(s, row, end, (shape){rows, vectors});                                       \
    }
TILES(DEFINE_TILE)

#define LIST_TILE(rows, vectors) [(vectors)-1][(rows)-1] = tiles_##rows##x##vectors,
static void (*const tile_functions[WIDE_SUMS][MAX_ROWS])(strip *, int64_t,
                                                         int64_t) = {TILES(LIST_TILE)};

/* Rows cut into tiles whose heights differ by at most one, since a short tile is slow. */
typedef struct tiling {
    int64_t first, middle, end;
    int64_t height, count; /* the tiles before `middle` are one row higher */
} tiling;

static tiling cut_rows(int64_t first, int64_t end, int64_t tiles) {
    int64_t height = (end - first) / tiles;
    return (tiling){first, first + (end - first) % tiles * (height + 1), end, height, tiles};
}

static void multiply_strip(const cpu_gemm *g, strip *s, const tiling *rows, int64_t vectors) {
    s->prefetch = (uintptr_t)s->b + g->streams * s->runs * s->run_length * vectors * sizeof(vec);
    s->prefetch = g->upcoming ? (uintptr_t)g->upcoming : s->prefetch;
    if (rows->middle > rows->first) {
        tile_functions[vectors - 1][rows->height](s, rows->first, rows->middle);
    }
    tile_functions[vectors - 1][rows->height - 1](s, rows->middle, rows->end);
}

static void multiply_columns(const cpu_gemm *g, strip *s, const tiling *rows, int64_t repeat,
                             int64_t column, int64_t columns) {
    int64_t vectors = ge_ceil_div(columns, VEC_LANES), width = ge_min(vectors * VEC_LANES, PANEL);
    int64_t units = depth_units(g), block = block_units(g), offset;
    cpu_epilogue epilogue = cpu_epilogue_at(&g->epilogue, 0, column);
    s->a = g->a + repeat * g->a_step;
    s->b = g->b + (column + repeat * width) * g->depth;
    s->to_joined = s->panel_floats;
    s->c = g->c + column + repeat * g->c_step;
    s->last_lanes = (int)(columns - (vectors - 1) * VEC_LANES);
    for (offset = 0; offset < units; offset += block) {
        int64_t count = ge_min(block, units - offset);
        s->runs = g->runs ? count : 1;
        s->run_length = g->runs ? s->run_length : count;
        s->run_offsets = g->runs ? g->run_offsets + offset : &offset;
        s->bias = offset == 0 ? epilogue.bias : NULL;
        s->residual = offset == 0 ? epilogue.residual : s->c;
        s->residual_stride = offset == 0 ? epilogue.residual_stride : s->c_stride;
        s->limits = offset + count == units ? bounds_of(&epilogue.activation) : (bounds){0};
        multiply_strip(g, s, rows, vectors);
        s->b += s->runs * s->run_length * width;
        s->to_joined -= s->runs * s->run_length * (PANEL - VEC_LANES);
    }
    activate_stored(&epilogue.activation, rows->end - rows->first, columns,
                    s->c + rows->first * s->c_stride, s->c_stride);
}

static void multiply_rows(const cpu_gemm *g, int64_t first, int64_t end) {
    strip s;
    s.a_stride = g->a_stride;
    s.c_stride = g->c_stride;
    s.row_offsets = g->row_offsets;
    s.run_length = g->runs ? g->depth / g->runs : 0;
    s.panel_floats = g->depth * PANEL;
    int64_t count = end - first, wide = count == 1   ? WIDE_SUMS * VEC_LANES
                                        : count == 2 ? WIDE_SUMS / 2 * VEC_LANES
                                                     : PANEL;

    /* Joined tiles prefetch nothing, and have at least three rows. */
    bool joins = JOINED_ROWS > 0 && !g->streams && count >= 6;
    tiling rows = cut_rows(first, end, ge_ceil_div(count, PANEL_ROWS));
    s.prefetch_step = g->streams ? ge_ceil_div(PANEL * sizeof(float), ge_max(rows.count, 2)) : 0;
    for (int64_t column = 0, columns; column < g->columns; column += columns) {
        int64_t left = g->columns - column;
        columns = left >= wide ? wide : ge_min(left, PANEL);
        if (joins && left > PANEL && left <= PANEL + VEC_LANES) {
            columns = left;
            rows = cut_rows(first, end, ge_ceil_div(count, JOINED_ROWS));
        } else if (columns <= PANEL - VEC_LANES) {
            rows = cut_rows(first, end, ge_ceil_div(count, MAX_ROWS));
        }
        for (int64_t repeat = 0; repeat <= g->repeats; repeat++) {
            multiply_columns(g, &s, &rows, repeat, column, columns);
        }
    }
}

/* With no depth, only the epilogue is left. */
static void multiply_empty(const cpu_gemm *g) {
    for (int64_t row = 0; row < g->rows; row++) {
        cpu_epilogue e = cpu_epilogue_at(&g->epilogue, row, 0);
        for (int64_t j = 0; j < g->columns; j++) {
            g->c[row * g->c_stride + j] =
                (e.bias ? e.bias[j] : 0) + (e.residual ? e.residual[j] : 0);
        }
    }
    CPU_GROUP(activation)
        .activate(&g->epilogue.activation, g->rows, g->columns, g->c, g->c_stride, g->c,
                  g->c_stride);
}

static void multiply(const cpu_gemm *g) {
    if (g->depth == 0) {
        multiply_empty(g);
        return;
    }
    /* The floats of A that pass over every panel before the next ones are touched. */
    int64_t block = g->rows, block_floats = cpu_cache_bytes() / (int64_t)sizeof(float) * 3 / 4;
    if (g->rows * g->depth > block_floats && !g->runs) {
        int64_t most = ge_max(block_floats / g->depth, 32 * PANEL_ROWS);
        block = ge_round_up(ge_ceil_div(g->rows, ge_ceil_div(g->rows, most)), PANEL_ROWS);
    }
    for (int64_t row = 0; row < g->rows; row += block) {
        multiply_rows(g, row, ge_min(row + block, g->rows));
    }
}

/* Each of the next three packs one vector's worth of columns, into rows of `width` floats. */

static void pack_rows(int64_t depth, int64_t columns, const float *source, int64_t stride,
                      float *packed, int64_t width) {
    vec_tail tail = vec_tail_within(columns);
    for (int64_t k = 0; k < depth; k++) {
        __builtin_prefetch(source + (k + PACKED_AHEAD) * stride);
        vec_store(packed + k * width, vec_load_tail(source + k * stride, tail));
    }
}

static void pack_columns(int64_t depth, int64_t columns, const float *source, int64_t stride,
                         float *packed, int64_t width) {
    for (int64_t k = 0; k < depth; k += VEC_LANES) {
        vec_tail tail = vec_tail_within(depth - k);
        vec square[VEC_LANES];
        UNROLL for (int j = 0; j < VEC_LANES; j++) {
            __builtin_prefetch(source + (j + PACKED_AHEAD) * stride + k);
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
        for (int64_t j = 0; j < ge_min(columns, VEC_LANES); j++) {
            memcpy(packed + j, source + (k * depth_stride + j * column_stride) * sizeof(float),
                   sizeof(float));
        }
    }
}

static void pack(int64_t depth, int64_t columns, const void *source, int64_t depth_stride,
                 int64_t column_stride, float *packed) {
    /* A few rows at a time, so that the source is read in the order in which it lies. */
    int64_t block = column_stride == 1 ? 16 : depth;
    for (int64_t k = 0; k < depth; k += block) {
        int64_t count = ge_min(block, depth - k);
        for (int64_t j = 0; j < columns; j += VEC_LANES) {
            int64_t panel = j - j % PANEL, offset = k * depth_stride + j * column_stride;
            int64_t width = ge_min(PANEL, ge_round_up(columns - panel, VEC_LANES));
            const void *from = (const char *)source + offset * sizeof(float);
            float *to = packed + panel * depth + k * width + j % PANEL;
            if (column_stride == 1) {
                pack_rows(count, columns - j, from, depth_stride, to, width);
            } else if (depth_stride == 1) {
                pack_columns(count, columns - j, from, column_stride, to, width);
            } else {
                pack_elements(count, columns - j, from, depth_stride, column_stride, to, width);
            }
        }
    }
}

const cpu_gemm_kernels CPU_GROUP(gemm) = {.lanes = VEC_LANES,
                                          .nr = PANEL,
                                          .mr = PANEL_ROWS,
                                          .flops_per_ns = 10.0 * VEC_LANES,
                                          .multiply = multiply,
                                          .pack = pack};
