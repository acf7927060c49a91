/* Iterates over several strided arrays at once, a row at a time, as NumPy's nditer does. */
#ifndef GE_OPS_PRIMITIVES_ITERATOR_H
#define GE_OPS_PRIMITIVES_ITERATOR_H

#include <gengine/kit/broadcast.h>

#define OPS_ITERATOR_OPERANDS 4

/* Visits a shape in row-major order, with a position in each of several arrays. */
typedef struct ops_iterator {
    int32_t rank;
    int64_t shape[GE_MAX_RANK];
    int64_t strides[OPS_ITERATOR_OPERANDS][GE_MAX_RANK]; /* in elements; 0 for an unused operand */
} ops_iterator;

/* All or part of the innermost dimension: where it starts in each operand, and the steps there. */
typedef struct ops_row {
    int64_t count;
    int64_t start[OPS_ITERATOR_OPERANDS], step[OPS_ITERATOR_OPERANDS];
} ops_row;

typedef ge_status (*ops_row_visitor)(const ge_call *call, const ops_row *row, const void *context);

/* Takes the shape of `tensor`, and makes that operand 0. The caller sets the other strides. */
void ops_iterator_init(ops_iterator *iterator, const ge_tensor *tensor);
/* Merges dimensions that are contiguous in every operand, for longer rows. */
void ops_iterator_coalesce(ops_iterator *iterator);
/* Calls `visit` for each row among the positions `first` to `end - 1`, until it fails. */
ge_status ops_iterate_range(const ge_call *call, const ops_iterator *iterator, int64_t first,
                            int64_t end, ops_row_visitor visit, const void *context);
/* The same for all positions, and until the call is cancelled. */
ge_status ops_iterate(const ge_call *call, const ops_iterator *iterator, ops_row_visitor visit,
                      const void *context);

/* The product of the sizes; negative if it is unknown. */
int64_t ops_count_sizes(int32_t count, const int64_t *sizes);
/* The coordinates of a row-major position in a shape without zeros. */
void ops_unravel(int64_t position, int32_t rank, const int64_t *shape, int64_t *coordinates);
/* The position in `operand` that broadcasting pairs with a position in `shape`. */
int64_t ops_broadcast_position(const ge_tensor *operand, int32_t rank, const int64_t *shape,
                               int64_t position);

#endif
