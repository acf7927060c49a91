/* What is known of a short list of integers that a graph computes from shapes. */
#ifndef GE_OPS_PRIMITIVES_SYMBOLIC_H
#define GE_OPS_PRIMITIVES_SYMBOLIC_H

#include "op.h"

/* A constant, a dimension of a value, or neither. */
typedef struct ops_term {
    bool is_constant;
    int32_t axis;
    int64_t number; /* unless it is constant, negative: the dimension's symbol, or GE_UNKNOWN */
    ge_value *value;
} ops_term;

typedef struct ops_terms {
    int32_t count; /* GE_UNKNOWN if the value is not known to be such a list */
    ops_term items[GE_MAX_RANK];
} ops_terms;

/* Follows a value back through the ops that pick from shapes and join them. */
ops_terms ops_trace(const ge_value *value);
/* Whether each of its terms is a constant or a dimension. */
bool ops_is_traced(const ge_value *value);
/* Infer: the terms of a `!` operand, which are all constant if its value is known. */
ge_status ops_read_terms(const ge_call *call, const char *name, int32_t input, ops_terms *terms);
/* The same as a tensor's shape. Negative dimensions are an error. */
ge_status ops_traced_shape(const ge_call *call, int32_t input, ge_tensor *shape);

/* The dimensions `*first` to `*last - 1` are those that a Shape node gives. */
void ops_shape_range(const ge_node *node, int32_t rank, int32_t *first, int32_t *last);
/* The number of elements that Slice takes from an axis, with `*start` made the first's position.
 * `step` is not 0. */
int64_t ops_slice_axis(int64_t length, int64_t *start, int64_t end, int64_t step);
/* Whether the node's output has the elements of its first input, in the same order. */
bool ops_is_reshaping(const ge_node *node);

#endif
