/* Packs a forest, children before parents, as packed.h describes. */
#include "trees/packed.h"

#include <gengine/kit/map.h>
#include <stdlib.h>

enum { MOST_FEATURES = 1 << 24, NO_TARGET = -1, MANY_TARGETS = -2 };

/* A packed node, before its parents copy it. */
typedef struct step {
    uint64_t bound;
    uint32_t column, child;
    int32_t depth;
    int32_t target; /* of all votes below it */
} step;

typedef struct packer {
    const forest *from;
    packed_forest *to;
    size_t word_size;
    int64_t first_word; /* the words fill from their end, so that a walk reads forwards */
    step *steps;        /* of each node */
    bool *is_merged;    /* into its parent's set */
    int32_t *columns;   /* for each feature and place of NaN, or 0 */
    uint64_t *bounds;   /* of the test at hand */
    char *rows;         /* the distinct rows of weights so far, and room for one more */
    int32_t row_count;
    ge_lookup row_indices;
} packer;

static uint64_t bits_of(const packer *self, double value) {
    float narrow = (float)value;
    uint64_t bits = 0;
    memcpy(&bits, self->word_size == sizeof value ? (void *)&value : &narrow, self->word_size);
    return bits;
}

static void put_word(const packer *self, void *words, int64_t index, uint64_t value) {
    memcpy((char *)words + index * self->word_size, &value, self->word_size);
}

/* Writes two siblings, and returns the first. */
static uint32_t put_pair(packer *self, const step *first, const step *second) {
    self->first_word -= PACKED_PAIR;
    for (int i = 0; i < 2; i++) {
        const step *each = i ? second : first;
        int64_t at = self->first_word + i;
        put_word(self, self->to->words, at + PACKED_BOUND, each->bound);
        put_word(self, self->to->words, at + PACKED_COLUMN, each->column * self->word_size);
        put_word(self, self->to->words, at + PACKED_CHILD, each->column ? each->child : at);
    }
    return (uint32_t)self->first_word;
}

/* ---- Leaves ---- */

static int32_t join_targets(int32_t a, int32_t b) {
    return a == NO_TARGET || a == b ? b : b == NO_TARGET ? a : MANY_TARGETS;
}

/* Sets each step's target, and returns whether some tree has many. */
static bool find_targets(packer *self) {
    const forest *from = self->from;
    bool has_many = false;
    for (int32_t i = from->node_count - 1; i >= 0; i--) {
        const tree_node *node = &from->nodes[from->order[i]];
        int32_t *target = &self->steps[from->order[i]].target;
        if (node->mode != TREE_LEAF) {
            *target =
                join_targets(self->steps[node->next[0]].target, self->steps[node->next[1]].target);
        } else {
            *target = node->count == 0   ? NO_TARGET
                      : node->count == 1 ? from->votes[node->first].target
                                         : MANY_TARGETS;
        }
        has_many |= *target == MANY_TARGETS;
    }
    return has_many;
}

/* The place of a leaf's row of weights, or -1 if it votes twice for a target: added beforehand,
 * those votes would round differently. */
static int64_t pack_weights(packer *self, const tree_node *leaf) {
    size_t size = self->to->stride * self->word_size;
    char *row = self->rows + self->row_count * size;
    uint64_t none = bits_of(self, TREE_NO_VOTE);
    for (int32_t i = 0; i < self->to->stride; i++) {
        put_word(self, row, i, none);
    }
    for (int32_t i = 0; i < leaf->count; i++) {
        const tree_vote *vote = &self->from->votes[leaf->first + i];
        if (memcmp(row + vote->target * self->word_size, &none, self->word_size) != 0) {
            return -1;
        }
        put_word(self, row, vote->target, bits_of(self, vote->weight));
    }
    ge_lookup_key key = ge_lookup_text(&self->row_indices, (ge_string){row, size});
    int32_t index = ge_lookup_add(&self->row_indices, key, self->row_count);
    self->row_count += index == self->row_count;
    return (int64_t)index * self->to->stride;
}

static ge_status pack_leaf(packer *self, const tree_node *leaf, step *to) {
    if (!self->rows) {
        to->bound =
            bits_of(self, leaf->count ? self->from->votes[leaf->first].weight : TREE_NO_VOTE);
        return GE_OK;
    }
    int64_t place = pack_weights(self, leaf);
    to->bound = place;
    return place < 0 ? GE_UNSUPPORTED : GE_OK;
}

/* ---- Tests ---- */

static bool tests_set(const tree_node *node) {
    return node->mode >= TREE_EQ && node->mode <= TREE_MEMBER;
}

/* LightGBM's exporter writes a set of categories as a chain of tests for equality. */
static bool continues_set(const forest *from, const tree_node *node) {
    const tree_node *next = &from->nodes[node->next[0]];
    return node->mode == TREE_EQ && next->mode == TREE_EQ && next->parents == 1 &&
           next->feature == node->feature && next->next[1] == node->next[1];
}

/* Whether a comparison holds up to its bound. No number is below a threshold of NaN. */
static bool holds_below(const tree_node *node) {
    return node->mode == TREE_LEQ || node->mode == TREE_LT || node->threshold == TREE_NAN;
}

static int32_t *column_of(const packer *self, const tree_node *node) {
    bool is_missing_high = !tests_set(node) && node->takes_missing != holds_below(node);
    return &self->columns[2 * node->feature + is_missing_high];
}

/* In the order of their features, so that a row is read from its start to its end. */
static void number_columns(const packer *self) {
    for (int32_t i = 0; i < self->from->node_count; i++) {
        if (self->from->nodes[i].mode != TREE_LEAF) {
            *column_of(self, &self->from->nodes[i]) = 1;
        }
    }
    for (int32_t i = 0; i < 2 * self->from->ending.features; i++) {
        if (self->columns[i]) {
            self->columns[i] = self->to->column_count;
            self->to->columns[self->to->column_count++] = (packed_column){i / 2, -(i % 2)};
        }
    }
}

/* A binary search among sorted bounds, at each of which the outcome changes sides. */
static step pack_search(packer *self, uint32_t column, int64_t first, int64_t end,
                        const step *const sides[2]) {
    if (first == end) {
        return *sides[first & 1];
    }
    int64_t middle = first + (end - first) / 2;
    step above = pack_search(self, column, middle + 1, end, sides);
    step below = pack_search(self, column, first, middle, sides);
    return (step){self->bounds[middle], column, put_pair(self, &below, &above),
                  1 + (int32_t)ge_max(below.depth, above.depth), 0};
}

static int compare_keys(const void *a, const void *b) {
    return (*(const uint64_t *)a > *(const uint64_t *)b) -
           (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* Each member gives two bounds. NaN, whose key is 0 here, gives one. */
static step pack_set(packer *self, const tree_node *node) {
    int64_t count = 0;
    bool has_missing = false;
    for (;; node = &self->from->nodes[node->next[0]]) {
        bool is_set = node->mode == TREE_MEMBER;
        const uint64_t *members = is_set ? self->from->members + node->first : &node->threshold;
        for (int32_t i = 0; i < (is_set ? node->count : 1); i++) {
            self->bounds[count] = members[i];
            count += members[i] != TREE_NAN;
        }
        has_missing |= node->takes_missing && node->mode != TREE_NEQ;
        if (!continues_set(self->from, node)) {
            break;
        }
    }
    qsort(self->bounds, count, sizeof *self->bounds, compare_keys);
    int64_t distinct = 0;
    for (int64_t i = 0; i < count; i++) {
        self->bounds[distinct] = self->bounds[i];
        distinct += i + 1 == count || self->bounds[i] != self->bounds[i + 1];
    }
    for (int64_t i = distinct - 1; i >= 0; i--) {
        uint64_t key = self->bounds[i];
        self->bounds[has_missing + 2 * i] = key - 1;
        self->bounds[has_missing + 2 * i + 1] = key;
    }
    self->bounds[0] = has_missing ? TREE_NAN : self->bounds[0];
    bool lowest = has_missing || node->mode == TREE_NEQ;
    const step *sides[] = {&self->steps[node->next[lowest]], &self->steps[node->next[!lowest]]};
    return pack_search(self, *column_of(self, node), 0, has_missing + 2 * distinct, sides);
}

static step pack_comparison(packer *self, const tree_node *node) {
    bool lowest = holds_below(node);
    bool is_below = node->mode == TREE_LT || node->mode == TREE_GTE;
    self->bounds[0] = node->threshold == TREE_NAN ? TREE_NAN : node->threshold - is_below;
    const step *sides[] = {&self->steps[node->next[lowest]], &self->steps[node->next[!lowest]]};
    return pack_search(self, *column_of(self, node), 0, 1, sides);
}

/* ---- The whole ---- */

static ge_status pack_nodes(packer *self) {
    const forest *from = self->from;
    number_columns(self);
    for (int32_t i = from->node_count - 1; i >= 0; i--) {
        const tree_node *node = &from->nodes[from->order[i]];
        step *to = &self->steps[from->order[i]];
        int32_t target = to->target;
        if (node->mode == TREE_LEAF) {
            GE_TRY(pack_leaf(self, node, to));
        } else if (!self->is_merged[from->order[i]]) {
            *to = tests_set(node) ? pack_set(self, node) : pack_comparison(self, node);
            to->target = target;
        }
    }
    for (int32_t i = from->ending.trees - 1; i >= 0; i--) {
        const step *root = &self->steps[from->roots[i]];
        self->to->trees[i] = (packed_tree){put_pair(self, root, root), root->depth,
                                           (int32_t)ge_max(root->target, 0)};
        self->to->steps += root->depth;
    }
    self->to->is_sparse = self->to->column_count > 8 * self->to->steps;
    return GE_OK;
}

/* Marks the merged nodes, and returns how many bounds all tests have at most. */
static int64_t count_bounds(packer *self) {
    int64_t count = 0;
    for (int32_t i = 0; i < self->from->node_count; i++) {
        const tree_node *node = &self->from->nodes[i];
        if (tests_set(node)) {
            self->is_merged[node->next[0]] |= continues_set(self->from, node);
            count += 2 * (node->mode == TREE_MEMBER ? node->count : 1) + node->takes_missing;
        } else {
            count += node->mode != TREE_LEAF;
        }
    }
    return count;
}

/* Rows for every leaf would be too large for few votes among very many targets. */
static ge_status start_rows(packer *self) {
    int64_t leaves = 0;
    for (int32_t i = 0; i < self->from->node_count; i++) {
        leaves += self->from->nodes[i].mode == TREE_LEAF;
    }
    int64_t count = (leaves + 1) * self->to->stride;
    if (count > ge_min(32 * (int64_t)self->from->vote_count + 4096, INT32_MAX)) {
        return GE_UNSUPPORTED;
    }
    self->rows = malloc(count * self->word_size);
    void *slots = calloc(1, ge_lookup_bytes(leaves));
    return ge_lookup_start(&self->row_indices, leaves, slots) && self->rows ? GE_OK : GE_NO_MEMORY;
}

static ge_status pack(ge_call *call, packer *self) {
    const tree_ending *ending = &self->from->ending;
    packed_forest *to = self->to;
    int64_t bounds = count_bounds(self), columns = 1 + ge_min(bounds, 2 * ending->features);
    self->first_word = (bounds + ending->trees) * PACKED_PAIR;
    if (self->first_word > UINT32_MAX) {
        return GE_UNSUPPORTED;
    }
    if (find_targets(self)) {
        to->stride = (int32_t)ge_round_up(ending->targets, PACKED_VECTOR);
        GE_TRY(start_rows(self));
    }
    self->bounds = calloc(bounds + 1, sizeof *self->bounds);
    to->words = ge_call_allocate(call, (self->first_word + 1) * self->word_size);
    to->trees = ge_call_allocate(call, (ending->trees + 1) * sizeof *to->trees);
    to->columns = ge_call_allocate(call, (columns + PACKED_VECTOR) * sizeof *to->columns);
    GE_TRY(self->bounds && to->words && to->trees && to->columns ? pack_nodes(self) : GE_NO_MEMORY);
    if (self->rows) {
        size_t size = (size_t)self->row_count * to->stride * self->word_size;
        to->weights = ge_call_allocate(call, size);
        GE_TRY(to->weights ? GE_OK : GE_NO_MEMORY);
        memcpy(to->weights, self->rows, size);
    }
    return GE_OK;
}

ge_status packed_forest_create(ge_call *call, const forest *from, packed_forest *to) {
    const tree_ending *ending = &from->ending;
    if (ending->aggregate == TREE_MIN || ending->aggregate == TREE_MAX ||
        ending->features > MOST_FEATURES) {
        return GE_UNSUPPORTED;
    }
    *to = (packed_forest){.ending = *ending, .column_count = 1, .stride = ending->targets};
    packer self = {.from = from,
                   .to = to,
                   .word_size = ending->is_double ? sizeof(double) : sizeof(float),
                   .steps = calloc(from->node_count + 1, sizeof *self.steps),
                   .is_merged = calloc(from->node_count + 1, sizeof *self.is_merged),
                   .columns = calloc(2 * ending->features + 1, sizeof *self.columns)};
    ge_status status =
        self.steps && self.is_merged && self.columns ? pack(call, &self) : GE_NO_MEMORY;
    free(self.steps);
    free(self.is_merged);
    free(self.columns);
    free(self.bounds);
    free(self.rows);
    free(self.row_indices.slots);
    return status;
}
