/* The sparse GEMM: one row of A at a time, times a few panels of B.
 *
 * Each multiply-add then loads its own weights, so these must lie in the first-level cache. All
 * rows therefore pass over one short range of the depth, a slab, before the next, and their sums
 * wait in scratch meanwhile. A mask of each row's slab has a bit for each element of A that is not
 * zero. */
#include "fused_activation.h"
#include "gemm_blocking.h"

#include <gengine/kit/parallel.h>

enum {
    /* The vectors in a strip of B. Fewer accumulators would not hide the latency of an FMA. */
    MIN_VECTORS = 8,
    MAX_VECTORS = VEC_LANES == 16 ? 8 : 12,
    SLAB = 64, /* the bits of a mask */
    /* Shorter runs, or fewer rows, do not repay the masks and the filling of the cache. */
    MIN_RUN = 48,
    MIN_ROWS = 16,
    MAX_ROWS = 256,
    SAMPLED_ROWS = 6,
    ROWS_AHEAD = 2
};

#if VEC_LANES == 16
#define WIDTHS(X) X(8)
#elif VEC_REGISTERS == 16
#define WIDTHS(X) X(8) X(10) X(12)
#else
#define WIDTHS(X) X(8) X(12)
#endif

/* The share of A, in percent, that may be other than zero. It takes a core that can load as many
 * vectors as it can multiply, which many Arm cores cannot. */
#if defined(CPU_ISA_AVX2) || defined(CPU_ISA_AVX512)
#define MAX_DENSITY 55
#else
#define MAX_DENSITY 0
#endif

/* Some rows of A times a strip of B, over one slab. */
typedef struct slab {
    int64_t rows;
    const float *a, *b;
    const int64_t *row_offsets;
    const uint64_t *masks;
    int64_t panel_floats; /* from one panel to the next */
    /* Each row starts from these sums, and leaves its own in `kept`, or in C if that is NULL. */
    const float *start, *residual;
    float *kept, *c;
    int64_t start_stride, residual_stride, c_stride;
    bounds limits;
    uintptr_t prefetch; /* the weights of the next slab; the address need not be valid */
} slab;

VEC_INLINE void fetch_floats(const float *first, int count) {
    UNROLL for (int at = 0; at < count * (int)sizeof(float); at += CPU_LINE_BYTES) {
        __builtin_prefetch((const char *)first + at, 0, 3);
    }
}

VEC_INLINE void row_accumulate(const slab *s, const float *a, uint64_t mask, vec *sums,
                               int vectors) {
    const char *b = (const char *)s->b;
    int64_t step = s->panel_floats * (int64_t)sizeof(float);
    OPAQUE(a);
    OPAQUE(b);
    OPAQUE(step);
    for (; mask; mask &= mask - 1) {
        uint64_t k = (unsigned)__builtin_ctzll(mask);
        const char *panel = b + k * PANEL * sizeof(float);
        vec x = vec_set(a[k]);
        UNROLL for (int v = 0; v < vectors; v += PANEL_VECTORS, panel += step) {
            OPAQUE(panel);
            UNROLL for (int i = 0; i < PANEL_VECTORS; i++) {
                sums[v + i] =
                    vec_fma(x, vec_load((const float *)panel + i * VEC_LANES), sums[v + i]);
            }
        }
    }
}

VEC_INLINE void row_store(const slab *s, int64_t row, vec *sums, int vectors) {
    if (s->residual) {
        UNROLL for (int v = 0; v < vectors; v++) {
            sums[v] += vec_load(s->residual + row * s->residual_stride + v * VEC_LANES);
        }
    }
    bounds_apply(s->limits, sums, vectors);
    UNROLL for (int v = 0; v < vectors; v++) {
        vec_store(s->c + row * s->c_stride + v * VEC_LANES, sums[v]);
    }
}

VEC_INLINE void multiply_slab(const slab *s, int vectors) {
    const int width = vectors * VEC_LANES, lines = SLAB * PANEL * sizeof(float) / CPU_LINE_BYTES;
    int64_t lines_a_row = ge_ceil_div(lines, s->rows), line = 0;
    for (int64_t row = 0; row < s->rows; row++) {
        for (int64_t end = ge_min(line + lines_a_row, lines); line < end; line++) {
            UNROLL for (int i = 0; i < vectors / PANEL_VECTORS; i++) {
                uintptr_t at =
                    s->prefetch + i * s->panel_floats * sizeof(float) + line * CPU_LINE_BYTES;
                __builtin_prefetch((const void *)at, 0, 2);
            }
        }
        int64_t ahead = ge_min(row + ROWS_AHEAD, s->rows - 1);
        fetch_floats(s->a + s->row_offsets[ahead], SLAB);
        if (!s->kept) {
            fetch_floats(s->c + ahead * s->c_stride, width);
            if (s->residual && s->residual != s->c) {
                fetch_floats(s->residual + ahead * s->residual_stride, width);
            }
        }
        vec sums[MAX_VECTORS];
        UNROLL for (int v = 0; v < vectors; v++) {
            sums[v] = vec_load(s->start + row * s->start_stride + v * VEC_LANES);
        }
        row_accumulate(s, s->a + s->row_offsets[row], s->masks[row], sums, vectors);
        if (s->kept) {
            UNROLL for (int v = 0; v < vectors; v++) {
                vec_store(s->kept + row * width + v * VEC_LANES, sums[v]);
            }
        } else {
            row_store(s, row, sums, vectors);
        }
    }
}

#define DEFINE_SLAB(vectors)                                                                       \
    static void slab_of_##vectors(const slab *s) {                                                 \
        multiply_slab(s, vectors);                                                                 \
    }
#define LIST_SLAB(vectors) [vectors] = slab_of_##vectors,
WIDTHS(DEFINE_SLAB)
static void (*const slab_functions[])(const slab *) = {WIDTHS(LIST_SLAB)};

static uint64_t mask_of(const float *a, int64_t count) {
    uint64_t mask = 0;
    if (count == SLAB) {
        UNROLL for (int at = 0; at < SLAB; at += VEC_LANES) {
            mask |= (uint64_t)vec_nonzero_bits(vec_load(a + at)) << at;
        }
        return mask;
    }
    for (int at = 0; at < count; at += VEC_LANES) {
        mask |= (uint64_t)vec_nonzero_bits(vec_load_tail(a + at, vec_tail_within(count - at)))
                << at;
    }
    return mask;
}

/* Some rows, and one block of the depth, as runs of one length. */
typedef struct block {
    const cpu_gemm *g;
    int64_t first_row, rows, first_step, runs, run_length;
    const int64_t *run_offsets;
    bool is_last;
    float *kept;
    int64_t *row_offsets;
    uint64_t *masks; /* for each slab, for each row */
} block;

static void build_masks(const block *b) {
    for (int64_t row = 0; row < b->rows; row++) {
        uint64_t *mask = b->masks + row;
        for (int64_t run = 0; run < b->runs; run++) {
            const float *a = b->g->a + b->row_offsets[row] + b->run_offsets[run];
            for (int64_t k = 0; k < b->run_length; k += SLAB, mask += b->rows) {
                *mask = mask_of(a + k, ge_min(SLAB, b->run_length - k));
            }
        }
    }
}

static void multiply_strip(const block *b, int64_t column, int64_t width) {
    static const float zeros[MAX_VECTORS * VEC_LANES];
    const cpu_gemm *g = b->g;
    cpu_epilogue epilogue = cpu_epilogue_at(&g->epilogue, b->first_row, column);
    bool is_first = b->first_step == 0;
    const float *weights = g->b + column * g->depth + b->first_step * PANEL;
    slab s = {.rows = b->rows,
              .b = weights,
              .row_offsets = b->row_offsets,
              .masks = b->masks,
              .panel_floats = g->depth * PANEL,
              .start = is_first && epilogue.bias ? epilogue.bias : zeros,
              .c = g->c + b->first_row * g->c_stride + column,
              .c_stride = g->c_stride,
              .limits = b->is_last ? bounds_of(&epilogue.activation) : (bounds){0}};
    s.residual = is_first ? epilogue.residual : s.c;
    s.residual_stride = is_first ? epilogue.residual_stride : s.c_stride;
    for (int64_t run = 0; run < b->runs; run++) {
        for (int64_t k = 0; k < b->run_length; k += SLAB, s.masks += b->rows) {
            bool is_final = run == b->runs - 1 && k + SLAB >= b->run_length;
            const float *next = s.b + ge_min(SLAB, b->run_length - k) * PANEL;
            s.a = g->a + b->run_offsets[run] + k;
            s.kept = is_final ? NULL : b->kept;
            s.prefetch =
                is_final ? (uintptr_t)weights + width * g->depth * sizeof(float) : (uintptr_t)next;
            slab_functions[width / VEC_LANES](&s);
            s.b = next;
            s.start = b->kept;
            s.start_stride = width;
        }
    }
    if (b->is_last) {
        activate_stored(&epilogue.activation, b->rows, width, s.c, s.c_stride);
    }
}

/* Does the first `columns`, which make `strips` of allowed widths. */
static void multiply_rows(const cpu_gemm *g, ge_range rows, int64_t columns, int64_t strips,
                          float *scratch) {
    block b = {.g = g, .first_row = rows.first, .rows = rows.end - rows.first, .kept = scratch};
    b.row_offsets = (int64_t *)(scratch + b.rows * MAX_VECTORS * VEC_LANES);
    b.masks = (uint64_t *)(b.row_offsets + b.rows);
    for (int64_t row = 0; row < b.rows; row++) {
        b.row_offsets[row] = cpu_gemm_row_offset(g, rows.first + row);
    }
    int64_t units = depth_units(g), most = block_units(g);
    for (int64_t offset = 0; offset < units; offset += most) {
        int64_t count = ge_min(most, units - offset);
        b.runs = g->runs ? count : 1;
        b.run_length = g->runs ? cpu_gemm_run_length(g) : count;
        b.run_offsets = g->runs ? g->run_offsets + offset : &offset;
        b.is_last = offset + count == units;
        build_masks(&b);
        for (int64_t i = 0; i < strips; i++) {
            ge_range strip = ge_split(columns, PANEL, strips, i);
            multiply_strip(&b, strip.first, strip.end - strip.first);
        }
        b.first_step += b.runs * b.run_length;
    }
}

static bool may_pay(const cpu_gemm *g) {
    return MAX_DENSITY > 0 && g->rows >= MIN_ROWS && g->columns >= MIN_VECTORS * VEC_LANES &&
           cpu_gemm_run_length(g) >= MIN_RUN;
}

static bool is_sparse(const cpu_gemm *g) {
    int64_t length = cpu_gemm_run_length(g), nonzeros = 0;
    for (int64_t i = 0; i < SAMPLED_ROWS; i++) {
        const float *row =
            g->a + cpu_gemm_row_offset(g, (2 * i + 1) * g->rows / (2 * SAMPLED_ROWS));
        for (int64_t run = 0; run < g->depth / length; run++) {
            const float *a = row + (g->runs ? g->run_offsets[run] : 0);
            for (int64_t k = 0; k < length; k += SLAB) {
                nonzeros += __builtin_popcountll(mask_of(a + k, ge_min(SLAB, length - k)));
            }
        }
    }
    return nonzeros * 100 <= MAX_DENSITY * SAMPLED_ROWS * g->depth;
}

static void multiply(const cpu_gemm *g, float *scratch) {
    int64_t columns = 0;
    if (may_pay(g) && is_sparse(g)) {
        int64_t vectors = g->columns / PANEL * PANEL_VECTORS;
        int64_t strips = ge_min(ge_ceil_div(vectors, MAX_VECTORS), vectors / MIN_VECTORS);
        int64_t parts = ge_ceil_div(g->rows, MAX_ROWS);
        columns = ge_min(vectors, strips * MAX_VECTORS) * VEC_LANES;
        for (int64_t i = 0; i < parts; i++) {
            multiply_rows(g, ge_split(g->rows, 1, parts, i), columns, strips, scratch);
        }
    }
    if (columns < g->columns) {
        cpu_gemm rest = *g;
        rest.columns -= columns;
        rest.b += columns * g->depth;
        rest.c += columns;
        rest.epilogue = cpu_epilogue_at(&g->epilogue, 0, columns);
        CPU_GROUP(gemm).multiply(&rest);
    }
}

static int64_t scratch_floats(const cpu_gemm *g) {
    if (!may_pay(g)) {
        return 0;
    }
    int64_t slabs = g->runs ? block_units(g) * ge_ceil_div(cpu_gemm_run_length(g), SLAB)
                            : ge_ceil_div(ge_min(g->depth, DEPTH_BLOCK), SLAB);
    int64_t row_floats = MAX_VECTORS * VEC_LANES + (slabs + 1) * sizeof(int64_t) / sizeof(float);
    return ge_round_up(ge_min(g->rows, MAX_ROWS) * row_floats, CPU_LINE_FLOATS);
}

const cpu_sparse_kernels CPU_GROUP(sparse) = {scratch_floats, multiply};
