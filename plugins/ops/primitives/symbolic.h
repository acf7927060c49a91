/* Symbolic values of the short integer lists that a graph computes from shapes, as in
 * Reshape(x, Concat(Gather(Shape(x), 0), -1)). ONNX calls this data propagation. */
#ifndef GE_OPS_PRIMITIVES_SYMBOLIC_H
#define GE_OPS_PRIMITIVES_SYMBOLIC_H

#include "op.h"

/* A constant, dimension `axis` of `value`, or neither. */
typedef struct ops_symbolic_int {
    bool is_constant;
    int32_t axis;
    int64_t number; /* unless it is constant, negative: the dimension's symbol, or GE_UNKNOWN */
    ge_value *value;
} ops_symbolic_int;

typedef struct ops_symbolic_list {
    int32_t count; /* GE_UNKNOWN if the value is not known to be such a list */
    ops_symbolic_int items[GE_MAX_RANK];
} ops_symbolic_list;

/* Follows a value back through the ops that pick from shapes and join them. */
ops_symbolic_list ops_evaluate_symbolic(const ge_value *value);
/* Whether it is such a list, and each item is a constant or a dimension. */
bool ops_is_symbolic(const ge_value *value);
/* Infer: a `!` operand as a list, whose items are all constant if its value is known. */
ge_status ops_read_symbolic(const ge_call *call, const char *name, int32_t input,
                            ops_symbolic_list *list);
/* The same as a tensor's shape. Negative dimensions are an error. */
ge_status ops_read_symbolic_shape(const ge_call *call, int32_t input, ge_tensor *shape);

/* The axes whose dimensions a Shape node gives. */
ge_range ops_shape_range(const ge_node *node, int32_t rank);
/* The number of elements that Slice takes from an axis, with `*start` made the first's position.
 * `step` is not 0. */
int64_t ops_slice_length(int64_t length, int64_t *start, int64_t end, int64_t step);

#endif
