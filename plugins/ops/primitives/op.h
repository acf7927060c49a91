/* What the families of the `ops` plugin share: elements of any type, shapes and strided walks. */
#ifndef GE_OPS_PRIMITIVES_OP_H
#define GE_OPS_PRIMITIVES_OP_H

#include "copy.h"

#include <gengine/kit/axis.h>
#include <gengine/kit/broadcast.h>
#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>

/* Before a loop: no turn reads what an earlier one wrote. Clang checks that for itself. */
#ifdef __clang__
#define INDEPENDENT_TURNS
#else
#define INDEPENDENT_TURNS _Pragma("GCC ivdep")
#endif

/* `a` if the test holds or `a` is NaN, and else `b`. It has no branch, so that it vectorises. */
#define NAN_OR(a, test, b) (((test) | (isnan(a) != 0)) ? (a) : (b))

/* An entry of a table of ops. The rest are further fields of ge_op. */
#define OP(NAME, SINCE, INPUTS, OUTPUTS, TYPES, ATTRIBUTE_LIST, SUMMARY, ...)                      \
    {                                                                                              \
        .name = (NAME), .since = (SINCE), .inputs = (INPUTS), .outputs = (OUTPUTS),                \
        .types = (TYPES), .attributes = (ATTRIBUTE_LIST), .summary = (SUMMARY), __VA_ARGS__        \
    }

/* An op's `data`, where one number tells it from the others that share its code. */
#define VARIANT(number) (&(const int){number})

static inline int ops_variant(const ge_call *call) {
    return *(const int *)call->state;
}

/* ---- Elements (element.c) ---- */

/* The address of the element at a row-major position. */
static inline void *ops_at(const ge_tensor *tensor, int64_t index) {
    return (char *)tensor->data + index * (int64_t)ge_type_size(tensor->type);
}

/* Converts as Cast does, between arrays whose steps count elements. A float becomes an integer by
 * truncation, saturated to 64 bits and with NaN as 0; an integer that does not fit wraps round. */
void ops_convert(ge_type to, void *target, int64_t target_step, ge_type from, const void *source,
                 int64_t source_step, int64_t count);
/* The same for any count: it ends early if the call is cancelled. */
void ops_convert_all(const ge_call *call, ge_type to, void *target, int64_t target_step,
                     ge_type from, const void *source, int64_t source_step, int64_t count);
/* One element, converted in the same way. */
double ops_load(const ge_tensor *tensor, int64_t index);
int64_t ops_load_int(const ge_tensor *tensor, int64_t index);
void ops_store(const ge_tensor *tensor, int64_t index, double value);
void ops_store_int(const ge_tensor *tensor, int64_t index, int64_t value);
/* Writes the highest or the lowest value of a type, which for a float is infinite. */
void ops_extreme(ge_type type, bool highest, void *element);
/* A constant of rank 0 and any type. */
ge_value *ops_emit_number(ge_graph *graph, ge_type type, double value);

/* ---- Shapes (dimensions.c) ---- */

/* Unifies each dimension of `result` but that of `free_axis`, which may be -1, with `other`'s. */
ge_status ops_match_shape(const ge_call *call, ge_tensor *result, const ge_tensor *other,
                          int32_t free_axis);

/* The first input and the node's axis, or without that attribute the input made flat and 0. */
ge_status ops_view_along_axis(const ge_call *call, ge_tensor *view, int32_t *axis);
/* The shape of `x` with the axes of `mask` made 1, or else removed. */
void ops_reduced_shape(ge_tensor *y, const ge_tensor *x, uint32_t mask, bool keeps_dimensions);

/* A short list of integers: a shape, axes or pads. */
typedef struct ops_list {
    bool is_given;
    bool is_known; /* whether `items` are; true for a list that is not given */
    int32_t count; /* GE_UNKNOWN if not even that is known */
    int64_t items[2 * GE_MAX_RANK];
} ops_list;

/* Reads the attribute `name` of an op's old versions, or else the `!` operand `input`, which is
 * -1 if no version has one. */
ge_status ops_read_list(const ge_call *call, const char *name, int32_t input, ops_list *list);
/* Checks a known list of axes, turns them into positions, and sets a bit of `*mask` for each. */
ge_status ops_axis_set(const ge_call *call, ops_list *axes, int32_t rank, uint32_t *mask);
/* The rank that is left without a set of axes whose values are not known yet. */
int32_t ops_rank_without(int32_t rank, const ops_list *axes);
/* As ops_axis_set, where each axis has a meaning of its own and so must be named only once. */
ge_status ops_axes(const ge_call *call, ops_list *axes, int32_t rank, uint32_t *mask);

/* ---- Shares of work (share.c) ---- */

/* A prepare that only declares a cost: the op's variant in nanoseconds for each element. */
ge_status ops_prepare_cost(ge_call *call, ge_setup *setup);

#define COSTS(RUN, NS) .kernel = {.run = (RUN), .prepare = ops_prepare_cost}, .data = VARIANT(NS)

/* ---- Strided walks (walk.c) ---- */

#define OPS_WALK_OPERANDS 4

/* Visits a shape in row-major order, with a position in each of several arrays. */
typedef struct ops_walk {
    int32_t rank;
    int64_t shape[GE_MAX_RANK];
    int64_t strides[OPS_WALK_OPERANDS][GE_MAX_RANK]; /* in elements; 0 for an unused operand */
} ops_walk;

/* A stretch of a walk's last dimension. */
typedef struct ops_run {
    int64_t count;
    int64_t start[OPS_WALK_OPERANDS], step[OPS_WALK_OPERANDS];
} ops_run;

typedef ge_status (*ops_visitor)(const ge_call *call, const ops_run *run, const void *context);

/* Starts a walk over the shape of `tensor`, which is its operand 0. */
void ops_walk_start(ops_walk *walk, const ge_tensor *tensor);
/* Merges dimensions that are contiguous in every operand, for longer runs. */
void ops_walk_collapse(ops_walk *walk);
/* Calls `visit` for each run among the positions `first` to `last - 1`, until it fails. */
ge_status ops_walk_range(const ge_call *call, const ops_walk *walk, int64_t first, int64_t last,
                         ops_visitor visit, const void *context);
/* The same for all positions, and until the call is cancelled. */
ge_status ops_walk_visit(const ge_call *call, const ops_walk *walk, ops_visitor visit,
                         const void *context);

#endif
