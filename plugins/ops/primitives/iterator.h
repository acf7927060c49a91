/* Iterates over several strided arrays at once, a row at a time, as NumPy's nditer does. */
#ifndef GE_OPS_PRIMITIVES_ITERATOR_H
#define GE_OPS_PRIMITIVES_ITERATOR_H

#include <gengine/kit/broadcast.h>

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

/* The coordinates of a row-major position in a shape without zeros. */
void ops_unravel(int64_t position, int32_t rank, const int64_t *shape, int64_t *coordinates);
/* The position in `operand` that broadcasting pairs with a position in `shape`. */
int64_t ops_broadcast_position(const ge_tensor *operand, int32_t rank, const int64_t *shape,
                               int64_t position);

#endif
