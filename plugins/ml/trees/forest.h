/* A tree ensemble as its attributes describe it, in one form for all three ops. */
#ifndef ML_TREES_FOREST_H
#define ML_TREES_FOREST_H

#include "scores.h"

#include <gengine/kit/element.h>
#include <math.h>

/* Tests compare keys: unsigned integers that sort as the floats do. Floats would not do, since runs
 * flush denormals, and x < 0 may be written as x <= the last denormal below 0. */
#define TREE_NAN 0

/* The key of a float32 or a float64. */
static inline uint64_t tree_key(ge_type type, const void *element) {
    uint64_t bits = ge_load_bits(type, element), sign = UINT64_C(1) << (8 * ge_type_size(type) - 1);
    uint64_t key = bits & sign ? 2 * sign - bits : sign + bits;
    return isnan(ge_load_float(type, element)) ? TREE_NAN : key;
}

/* In the order of TreeEnsemble's numbers, but for the leaf. */
typedef enum tree_mode {
    TREE_LEQ,
    TREE_LT,
    TREE_GTE,
    TREE_GT,
    TREE_EQ,
    TREE_NEQ,
    TREE_MEMBER,
    TREE_LEAF
} tree_mode;

typedef enum tree_aggregate { TREE_AVERAGE, TREE_SUM, TREE_MIN, TREE_MAX } tree_aggregate;

/* A node may have several parents, and lie in several trees. */
typedef struct tree_node {
    uint64_t threshold; /* a key */
    int32_t feature;
    int32_t next[2];      /* where the test fails, and where it holds */
    int32_t first, count; /* a leaf's votes, or a set's members */
    int32_t parents;      /* a root counts as one */
    uint8_t mode;
    bool takes_missing; /* the test holds for NaN */
} tree_node;

typedef struct tree_vote {
    double weight;
    int32_t target;
} tree_vote;

/* How the totals of a row become its outputs. */
typedef struct tree_ending {
    bool is_double; /* otherwise thresholds, weights and totals are rounded to float32 */
    tree_aggregate aggregate;
    ml_transform transform;
    int32_t trees, targets;
    int64_t features; /* the input needs at least so many */
    ml_list base, labels;
    int32_t only_class;  /* of a binary classifier whose votes all go to one class; otherwise -1 */
    bool is_probability; /* no weight is negative */
} tree_ending;

typedef struct forest {
    tree_ending ending;
    int32_t node_count, vote_count, member_count;
    tree_node *nodes;
    tree_vote *votes;
    uint64_t *members; /* keys */
    int32_t *roots;
    int32_t *order; /* all nodes, parents first, and depth first where that allows it */
} forest;

/* A total starts as this. No weight is -0, so the sign tells whether a target had a vote. */
#define TREE_NO_VOTE (-0.0)

static inline double tree_round(const tree_ending *ending, double value) {
    return ending->is_double ? value : (float)value;
}

/* The number of scores, as the attributes state it. */
int64_t forest_target_count(const ge_node *node);

/* The arrays of a forest lie in one zeroed block of this size, which the caller owns. */
size_t forest_bytes(const ge_node *node);

/* Create: reads the node's attributes, and fails if they are no forest. */
ge_status forest_read(const ge_call *call, void *block, forest *self);

/* Prepare: fails unless the input has each feature that the trees test. */
ge_status forest_check_input(const ge_call *call, const tree_ending *ending);

/* Writes one row of the outputs, and overwrites the totals. */
void forest_end_row(const ge_call *call, const tree_ending *ending, int64_t row, double *totals);

#endif
