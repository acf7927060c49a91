/* The products of cpu_typed_products for one type. wide.c includes this once for each. */
#define LANES ((int64_t)(sizeof(VECTOR) / sizeof(ELEMENT)))
#define PANEL (TILE_VECTORS * LANES)

VEC_INLINE VECTOR NAME(load)(const ELEMENT *p) {
    VECTOR v;
    memcpy(&v, p, sizeof v);
    return v;
}

VEC_INLINE VECTOR NAME(repeat)(ELEMENT x) {
    return x - (VECTOR){0};
}

/* Adds some rows of A times a packed panel to C. A last tile with fewer rows repeats its last. */
static void NAME(multiply_tile)(const cpu_typed_gemm *g, const ELEMENT *a, const VECTOR *panel,
                                int64_t depth, int64_t rows, int64_t columns, ELEMENT *c) {
    VECTOR sums[TILE_ROWS][TILE_VECTORS] = {0};
    const ELEMENT *lines[TILE_ROWS];
    UNROLL for (int r = 0; r < TILE_ROWS; r++) {
        lines[r] = a + ge_min(r, rows - 1) * g->depth;
        __builtin_prefetch(c + ge_min(r, rows - 1) * g->c_stride);
    }
    _Pragma("GCC unroll 2") for (int64_t k = 0; k < depth; k++, panel += TILE_VECTORS) {
        UNROLL for (int i = 0; i < TILE_ROWS * TILE_VECTORS; i++) {
            VECTOR *sum = &sums[i / TILE_VECTORS][i % TILE_VECTORS];
            *sum = MULTIPLY_ADD(NAME(repeat)(lines[i / TILE_VECTORS][k]), panel[i % TILE_VECTORS],
                                *sum);
        }
    }
    if (rows == TILE_ROWS && columns == PANEL) {
        UNROLL for (int i = 0; i < TILE_ROWS * TILE_VECTORS; i++) {
            ELEMENT *to = c + i / TILE_VECTORS * g->c_stride + i % TILE_VECTORS * LANES;
            VECTOR total = NAME(load)(to) + sums[i / TILE_VECTORS][i % TILE_VECTORS];
            memcpy(to, &total, sizeof total);
        }
        return;
    }
    VECTOR kept[TILE_ROWS * TILE_VECTORS];
    UNROLL for (int i = 0; i < TILE_ROWS * TILE_VECTORS; i++) {
        kept[i] = sums[i / TILE_VECTORS][i % TILE_VECTORS];
    }
    for (int64_t r = 0; r < rows; r++) {
        for (int64_t j = 0; j < columns; j++) {
            c[r * g->c_stride + j] += kept[r * TILE_VECTORS + j / LANES][j % LANES];
        }
    }
}

static void NAME(clear)(const cpu_typed_gemm *g) {
    for (int64_t row = 0; row < g->rows; row++) {
        memset((ELEMENT *)g->c + row * g->c_stride, 0, (size_t)g->columns * sizeof(ELEMENT));
    }
}

static void NAME(pack)(const ELEMENT *b, int64_t stride, int64_t depth, int64_t columns,
                       VECTOR *panel) {
    for (int64_t k = 0; k < depth; k++, b += stride, panel += TILE_VECTORS) {
        __builtin_prefetch(b + PANEL, 0, 2);
        if (columns == PANEL) {
            UNROLL for (int v = 0; v < TILE_VECTORS; v++) {
                panel[v] = NAME(load)(b + v * LANES);
            }
        } else {
            memcpy(memset(panel, 0, TILE_VECTORS * sizeof *panel), b, (size_t)columns * sizeof *b);
        }
    }
}

static void NAME(multiply)(const cpu_typed_gemm *g) {
    VECTOR panel[DEPTH_BLOCK * TILE_VECTORS];
    NAME(clear)(g);
    for (int64_t k = 0; k < g->depth; k += DEPTH_BLOCK) {
        int64_t depth = ge_min(DEPTH_BLOCK, g->depth - k);
        for (int64_t j = 0; j < g->columns; j += PANEL) {
            int64_t columns = ge_min(PANEL, g->columns - j);
            NAME(pack)
            ((const ELEMENT *)g->b + k * g->b_stride + j, g->b_stride, depth, columns, panel);
            for (int64_t row = 0; row < g->rows; row += TILE_ROWS) {
                NAME(multiply_tile)
                (g, (const ELEMENT *)g->a + row * g->depth + k, panel, depth,
                 ge_min(TILE_ROWS, g->rows - row), columns,
                 (ELEMENT *)g->c + row * g->c_stride + j);
            }
        }
    }
}

/* Adds `steps` rows of B, which is a constant, each times its element of A. */
VEC_INLINE void NAME(add_rows)(const cpu_typed_gemm *g, const ELEMENT *a, const ELEMENT *b,
                               int steps, ELEMENT *c) {
    const int64_t columns = g->columns, stride = g->b_stride;
    int64_t j = 0;
    for (; j + LANES <= columns; j += LANES) {
        VECTOR sum = NAME(load)(c + j);
        UNROLL for (int i = 0; i < steps; i++) {
            sum += a[i] * NAME(load)(b + i * stride + j);
        }
        memcpy(c + j, &sum, sizeof sum);
    }
    for (; j < columns; j++) {
        for (int i = 0; i < steps; i++) {
            c[j] += a[i] * b[i * stride + j];
        }
    }
}

static void NAME(multiply_row)(const cpu_typed_gemm *g) {
    NAME(clear)(g);
    for (int64_t k = 0, steps; k < g->depth; k += steps) {
        steps = k + STEP <= g->depth ? STEP : 1;
        for (int64_t row = 0; row < g->rows; row++) {
            const ELEMENT *a = (const ELEMENT *)g->a + row * g->depth + k;
            const ELEMENT *b = (const ELEMENT *)g->b + k * g->b_stride;
            if (steps == STEP) {
                NAME(add_rows)(g, a, b, STEP, (ELEMENT *)g->c + row * g->c_stride);
            } else {
                NAME(add_rows)(g, a, b, 1, (ELEMENT *)g->c + row * g->c_stride);
            }
        }
    }
}

static void NAME(multiply_column)(const cpu_typed_gemm *g) {
    const ELEMENT *b = g->b;
    for (int64_t row = 0; row < g->rows; row++) {
        const ELEMENT *a = (const ELEMENT *)g->a + row * g->depth;
        VECTOR sums[STEP] = {0};
        int64_t k = 0;
        for (; k + STEP * LANES <= g->depth; k += STEP * LANES) {
            UNROLL for (int i = 0; i < STEP; i++) {
                sums[i] = MULTIPLY_ADD(NAME(load)(a + k + i * LANES), NAME(load)(b + k + i * LANES),
                                       sums[i]);
            }
        }
        VECTOR lanes = (sums[0] + sums[1]) + (sums[2] + sums[3]);
        ELEMENT total = 0;
        for (int i = 0; i < LANES; i++) {
            total += lanes[i];
        }
        for (; k < g->depth; k++) {
            total += a[k] * b[k];
        }
        ((ELEMENT *)g->c)[row * g->c_stride] = total;
    }
}

#undef ELEMENT
#undef VECTOR
#undef NAME
#undef MULTIPLY_ADD
#undef LANES
#undef PANEL
