/* Checks the shapes and values of operands and attributes, and reads lists of axes and sizes.
 * Shapes may be partly unknown. A check that fails has recorded its message. */
#ifndef GE_OPS_PRIMITIVES_OPERANDS_H
#define GE_OPS_PRIMITIVES_OPERANDS_H

#include <gengine/kit/axis.h>
#include <gengine/kit/broadcast.h>
#include <gengine/kit/operand.h>

/* ---- Shapes and values ---- */

/* Fails unless the operand is absent or may have this shape. */
ge_status ops_check_shape(const ge_call *call, const ge_tensor *operand, const char *name,
                          int32_t rank, const int64_t *shape);
/* The same for any shape of this rank. */
ge_status ops_check_rank(const ge_call *call, const ge_tensor *operand, const char *name,
                         int32_t rank);
/* Fails if the operand is known to have fewer axes. */
ge_status ops_check_min_rank(const ge_call *call, const ge_tensor *operand, const char *name,
                             int32_t least);
/* ge_read_count for a `!` operand of one element. An absent one leaves `*size` as it is, and one
 * whose value is not known yet gives GE_UNKNOWN. */
ge_status ops_read_size(const ge_call *call, const ge_tensor *operand, const char *name,
                        int64_t least, int64_t *size);
/* Gives the first output the type in an attribute or, without that, the first input's. Fails unless
 * it is a number or a bool or, with `needs_float`, a float of 16 bits or more. */
ge_status ops_read_output_type(const ge_call *call, const char *name, bool needs_float);
/* The size of one attention head, where `x` is [batch, tokens, heads * size]. */
ge_status ops_head_size(const ge_call *call, const ge_tensor *x, int64_t heads, int64_t *size);
/* Unifies each dimension of `result` but that of `free_axis`, which may be -1, with `other`'s. */
ge_status ops_unify_shape(const ge_call *call, ge_tensor *result, const ge_tensor *other,
                          int32_t free_axis);

/* The first input and the node's axis or, without that attribute, the flattened input and 0. */
ge_status ops_view_along_axis(const ge_call *call, ge_tensor *view, int32_t *axis);
/* Gives one shape to each output from `first` on that the node has. */
void ops_set_output_shapes(const ge_call *call, int32_t first, int32_t rank, const int64_t *shape);
/* The shape of `x` with the axes of `mask` made 1, or else removed. */
void ops_reduced_shape(ge_tensor *y, const ge_tensor *x, uint32_t mask, bool keeps_dimensions);

/* ---- Lists of integers ---- */

/* A short list of integers: a shape, axes or pads. */
typedef struct ops_int_list {
    bool is_given;
    bool is_known; /* whether `items` are; true for a list that is not given */
    int32_t count; /* GE_UNKNOWN if not even that is known */
    int64_t items[2 * GE_MAX_RANK];
} ops_int_list;

/* Reads the attribute `name`, as an op's old versions have it, or else the `!` operand `input`.
 * `input` is -1 if no version has such an operand. */
ge_status ops_read_list(const ge_call *call, const char *name, int32_t input, ops_int_list *list);
/* Checks a known list of axes, turns them into positions, and sets a bit of `*mask` for each. */
ge_status ops_check_axes(const ge_call *call, ops_int_list *axes, int32_t rank, uint32_t *mask);
/* The rank that is left without a set of axes whose values are not known yet. */
int32_t ops_rank_without(int32_t rank, const ops_int_list *axes);
/* As ops_check_axes, but fails if an axis is named twice. */
ge_status ops_check_distinct_axes(const ge_call *call, ops_int_list *axes, int32_t rank,
                                  uint32_t *mask);

/* Gives `result` the shape that a `!` operand lists, as far as that is known. */
ge_status ops_read_shape(const ge_call *call, int32_t input, const char *name, ge_tensor *result);
/* Gives the first output the shape in the attribute `shape`. */
ge_status ops_read_stated_shape(const ge_call *call);

#endif
