/* Walks a packed forest: a template, for which the includer defines `real`, `word` and NAME.
 *
 * A step is a chain of loads, and which way it goes is a toss-up. So LANES walks go side by side,
 * without branches: as many rows through one tree or, for the last rows, one through as many trees.
 * Either way a row's votes add up in the order of the trees, so the bits are always the same. */

typedef real NAME(vector) __attribute__((vector_size(PACKED_VECTOR * sizeof(real))));
typedef word NAME(words) __attribute__((vector_size(PACKED_VECTOR * sizeof(word))));

/* As tree_key, for four numbers. `keys` starts as their keys for NaN. */
INLINE void NAME(to_keys)(const NAME(vector) * x, NAME(words) * keys) {
    const int top = 8 * sizeof(word) - 1;
    NAME(words) bits = (NAME(words)) * x, is_negative = -(bits >> top);
    NAME(words) is_number = (NAME(words))(*x <= (real)INFINITY);
    *keys ^= (*keys ^ ((bits ^ (is_negative | (word)1 << top)) - is_negative)) & is_number;
}

/* The keys of LANES rows, with those of one column side by side. */
static void NAME(key_rows)(packed_forest forest, const real *x, int64_t width, word *to) {
    memset(to, 0, LANES * sizeof *to);
    for (int64_t i = 1; i < forest.column_count; i++) {
        packed_column column = forest.columns[i];
#pragma GCC unroll 2
        for (int lane = 0; lane < LANES; lane += PACKED_VECTOR) {
            const real *at = x + lane * width + column.feature;
            NAME(words) keys = (NAME(words)){0} + (word)column.missing;
            NAME(to_keys)(&(NAME(vector)){at[0], at[width], at[2 * width], at[3 * width]}, &keys);
            memcpy(to + i * LANES + lane, &keys, sizeof keys);
        }
    }
}

static void NAME(key_row)(packed_forest forest, const real *x, word *to) {
    to[0] = 0;
    for (int64_t i = 1; i < forest.column_count; i += PACKED_VECTOR) {
        const packed_column *at = forest.columns + i;
        NAME(vector)
        values = {x[at[0].feature], x[at[1].feature], x[at[2].feature], x[at[3].feature]};
        NAME(words) keys = {at[0].missing, at[1].missing, at[2].missing, at[3].missing};
        NAME(to_keys)(&values, &keys);
        memcpy(to + i, &keys, sizeof keys);
    }
}

/* Moves each lane down to its leaf. The keys are those of LANES rows, or of one for all lanes. */
INLINE void NAME(descend)(const word *words, const word *keys, int rows, int32_t depth,
                          word at[LANES]) {
    for (word columns = 1; depth > 0 && columns; depth--) {
        columns = 0;
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++) {
            const word *node = words + at[lane];
            size_t column = node[PACKED_COLUMN];
            word key = *(const word *)((const char *)(keys + lane % rows) + column * rows);
            columns |= column;
            at[lane] = node[PACKED_CHILD] + (key > node[PACKED_BOUND]);
        }
    }
}

INLINE void NAME(add_leaf)(const packed_forest *self, bool has_weights, int32_t target, word leaf,
                           real *totals) {
    word bound = ((const word *)self->words)[leaf + PACKED_BOUND];
    if (has_weights) {
        const NAME(vector) *weights = (const NAME(vector) *)((const real *)self->weights + bound);
        for (int32_t i = 0; i < self->stride / PACKED_VECTOR; i++) {
            ((NAME(vector) *)totals)[i] += weights[i];
        }
    } else {
        real weight;
        memcpy(&weight, &bound, sizeof weight);
        totals[target] += weight;
    }
}

INLINE void NAME(walk_tree)(packed_forest forest, bool has_weights, packed_tree tree,
                            const word *keys, int64_t rows, real *totals) {
    for (int64_t row = 0; row < rows; row += LANES) {
        word at[LANES];
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++) {
            at[lane] = tree.root;
        }
        NAME(descend)(forest.words, keys + row * forest.column_count, LANES, tree.depth, at);
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++) {
            NAME(add_leaf)(&forest, has_weights, tree.target, at[lane], totals);
            totals += forest.stride;
        }
    }
}

/* A multiple of LANES rows. Each tree stays in the cache while they all pass through it. */
static void NAME(walk_rows)(const ge_call *call, const packed_forest *self, const real *x,
                            int64_t rows, word *keys, real *totals) {
    int64_t width = ml_feature_count(call->in[0]), done = 0;
    for (int64_t row = 0; row < rows; row += LANES) {
        NAME(key_rows)(*self, x + row * width, width, keys + row * self->column_count);
    }
    for (int32_t i = 0; i < self->ending.trees; i++) {
        if (self->weights) {
            NAME(walk_tree)(*self, true, self->trees[i], keys, rows, totals);
        } else {
            NAME(walk_tree)(*self, false, self->trees[i], keys, rows, totals);
        }
        if (ge_poll(call, &done, rows * (self->trees[i].depth + 1) / 8)) {
            return;
        }
    }
}

static void NAME(walk_row)(const ge_call *call, const packed_forest *self, const real *x,
                           word *keys, real *totals) {
    NAME(key_row)(*self, x, keys);
    int64_t done = 0;
    for (int32_t first = 0; first < self->ending.trees; first += LANES) {
        const packed_tree *trees = self->trees + first;
        int32_t count = (int32_t)ge_min(self->ending.trees - first, LANES), depth = 0;
        word at[LANES], leaves[LANES];
#pragma GCC unroll 8
        for (int lane = 0; lane < LANES; lane++) {
            const packed_tree *tree = &trees[lane < count ? lane : 0];
            at[lane] = tree->root;
            depth = (int32_t)ge_max(depth, tree->depth);
        }
        NAME(descend)(self->words, keys, 1, depth, at);
        memcpy(leaves, at, sizeof leaves);
        for (int lane = 0; lane < count; lane++) {
            NAME(add_leaf)(self, self->weights, trees[lane].target, leaves[lane], totals);
        }
        if (ge_poll(call, &done, depth + 1)) {
            return;
        }
    }
}

/* Makes only the keys that the row meets. */
static void NAME(walk_sparsely)(const packed_forest *self, const real *x, real *totals) {
    for (int32_t i = 0; i < self->ending.trees; i++) {
        const word *words = self->words;
        word at = self->trees[i].root;
        while (words[at + PACKED_COLUMN]) {
            packed_column column = self->columns[words[at + PACKED_COLUMN] / sizeof(word)];
            NAME(words) keys = {column.missing};
            NAME(to_keys)(&(NAME(vector)){x[column.feature]}, &keys);
            at = words[at + PACKED_CHILD] + (keys[0] > words[at + PACKED_BOUND]);
        }
        NAME(add_leaf)(self, self->weights, self->trees[i].target, at, totals);
    }
}

static void NAME(run_block)(const ge_call *call, const void *context, int64_t first, int64_t end,
                            void *scratch) {
    const packed_forest *self = call->state;
    const block_plan *plan = context;
    int64_t width = ml_feature_count(call->in[0]), rows = end - first;
    int64_t whole = self->is_sparse ? 0 : rows / LANES * LANES;
    const real *x = (const real *)call->in[0]->data + first * width;
    real *totals = scratch;
    word *keys = (word *)((char *)scratch + plan->keys_offset);
    double *scores = (double *)((char *)scratch + plan->scores_offset);
    for (int64_t i = 0; i < rows * self->stride; i++) {
        totals[i] = (real)TREE_NO_VOTE;
    }
    if (whole > 0) {
        NAME(walk_rows)(call, self, x, whole, keys, totals);
    }
    for (int64_t row = whole; row < rows; row++) {
        if (self->is_sparse) {
            NAME(walk_sparsely)(self, x + row * width, totals + row * self->stride);
        } else {
            NAME(walk_row)(call, self, x + row * width, keys, totals + row * self->stride);
        }
    }
    for (int64_t row = 0; row < rows; row++) {
        for (int32_t i = 0; i < self->ending.targets; i++) {
            scores[i] = totals[row * self->stride + i];
        }
        forest_end_row(call, &self->ending, first + row, scores);
    }
}

#undef real
#undef word
#undef NAME
