/* Recognises patterns of nodes. NULL goes in and comes out everywhere, so matches can be chained:
 *
 *     const ge_node *conv = ge_fusable_producer(ge_node_input(relu, 0), "Conv"); */
#ifndef GENGINE_KIT_MATCH_H
#define GENGINE_KIT_MATCH_H

#include "base.h"

/* A NULL `op` matches every node. */
static inline bool ge_node_is(const ge_node *node, const char *op) {
    return node && (!op || strcmp(ge_node_op(node), op) == 0);
}

static inline bool ge_node_is_any(const ge_node *node, const char *const *ops, size_t count) {
    bool found = false;
    for (size_t i = 0; !found && i < count; i++) {
        found = ge_node_is(node, ops[i]);
    }
    return found;
}

/* Whether its output has the elements of its first input, in the same order. */
static inline bool ge_node_is_reshaping(const ge_node *node) {
    static const char *const ops[] = {"Reshape", "Flatten", "Squeeze", "Unsqueeze", "Identity"};
    return ge_node_is_any(node, ops, GE_COUNT_OF(ops));
}

/* The value's producer, if that is an `op`. */
static inline const ge_node *ge_produced_by(const ge_value *value, const char *op) {
    const ge_node *node = ge_value_producer(value);
    return ge_node_is(node, op) ? node : NULL;
}

/* The value's reader, if it has exactly one and is no output, so that a fusion can absorb it. */
static inline const ge_node *ge_sole_reader(const ge_value *value) {
    return ge_value_is_output(value) || ge_value_reader(value, 1) ? NULL
                                                                  : ge_value_reader(value, 0);
}

/* The same, if that reader is an `op`. */
static inline const ge_node *ge_fusable_reader(const ge_value *value, const char *op) {
    const ge_node *node = ge_sole_reader(value);
    return ge_node_is(node, op) ? node : NULL;
}

/* The `op` that produces a value with a sole reader, so that fusing it repeats no work. */
static inline const ge_node *ge_fusable_producer(const ge_value *value, const char *op) {
    return ge_sole_reader(value) ? ge_produced_by(value, op) : NULL;
}

/* The input of a binary node that is not `one`. */
static inline ge_value *ge_other_input(const ge_node *node, const ge_value *one) {
    return ge_node_input(node, ge_node_input(node, 0) == one);
}

/* The data of a constant that has this type and one element, whatever its rank. */
static inline const void *ge_match_scalar(const ge_value *value, ge_type type) {
    const ge_tensor *tensor = ge_value_tensor(value);
    bool fits = ge_value_is_constant(value) && tensor->type == type && ge_tensor_count(tensor) == 1;
    return fits ? ge_value_data(value) : NULL;
}

#endif
