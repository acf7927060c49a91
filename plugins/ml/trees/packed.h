/* A forest packed for walks without branches.
 *
 * A column is a feature together with a place for NaN, below all keys or above them. Every test is
 * then one or more steps of a single kind: go to the first child, or to the second if the column's
 * key is above a bound.
 *
 * A word has 32 bits, or 64 for float64. Siblings share six words, two for each field, and a node
 * is the index of its first word. A leaf is its own child, and tests column 0, whose key is 0. Its
 * bound is thus free to hold its weight, or the place of its weights. */
#ifndef ML_TREES_PACKED_H
#define ML_TREES_PACKED_H

#include "trees/forest.h"

enum { PACKED_BOUND = 0, PACKED_COLUMN = 2, PACKED_CHILD = 4, PACKED_PAIR = 6 };

/* Rows of weights are a multiple of this long, and the columns are followed by as many zeros. */
enum { PACKED_VECTOR = 4 };

typedef struct packed_tree {
    uint32_t root;
    int32_t depth;
    int32_t target; /* of all its leaves, unless the forest has `weights` */
} packed_tree;

typedef struct packed_column {
    int32_t feature;
    int32_t missing; /* NaN's key: 0, or -1 for the highest */
} packed_column;

typedef struct packed_forest {
    tree_ending ending;
    void *words; /* a node names its column by the column's index times a word's size */
    packed_tree *trees;
    packed_column *columns;
    int32_t column_count;
    int32_t stride; /* of rows of totals, and of weights */
    void *weights;  /* if the leaves of a tree vote for several targets: each distinct leaf's row */
    int64_t steps;  /* for one row, at most */
    bool is_sparse; /* a row meets few of the columns, as in one deep tree */
} packed_forest;

/* Create: GE_UNSUPPORTED for a forest that is left to the reference kernel. */
ge_status packed_forest_create(ge_call *call, const forest *from, packed_forest *to);

#endif
