/* What the files of this folder share: matching graphs, strided views, and cutting up work. */
#ifndef CPU_SEQUENCE_COMMON_H
#define CPU_SEQUENCE_COMMON_H

#include "loops/tasks.h"

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>
#include <gengine/kit/shape.h>

/* Declares a ge_rewriter. passes.c has them all, in their order. */
typedef ge_status cpu_rewriter(ge_graph *graph, const ge_node *node, const void *data);

/* A create that takes the node if its first input is float32. */
ge_status cpu_accept_floats(ge_call *call);

/* ---- Graphs ---- */

static inline bool cpu_is_float(const ge_value *value) {
    return value && ge_value_tensor(value)->type == GE_FLOAT32;
}
static inline int32_t cpu_rank(const ge_value *value) {
    return value ? ge_value_tensor(value)->rank : GE_UNKNOWN;
}
/* Reads a float32 constant of one element and at most `rank` dimensions. */
bool cpu_read_number(const ge_value *value, int32_t rank, float *number);
/* If the node multiplies or divides a value by a number, returns the value and sets the factor. */
ge_value *cpu_match_scaling(const ge_node *node, float *factor);
/* The axes of a reduction as bits; 0 if they are not known. `axes` is the data of its operand. */
uint32_t cpu_reduced_axes(const ge_node *node, int32_t rank, const int64_t *axes);

/* ---- Shapes ---- */

/* The product of the known dimensions `first` to `end - 1`. */
int64_t cpu_count_axes(const ge_tensor *tensor, int32_t first, int32_t end);
/* Widens `*dimension` by NumPy's broadcasting. */
ge_status cpu_broadcast(const ge_call *call, int64_t *dimension, int64_t other);
/* Fails if rows of this length cannot multiply a matrix of this depth. */
ge_status cpu_check_depth(const ge_call *call, int64_t length, int64_t depth);

/* A tensor's axes in another order. Strides count elements, and are 0 where the size is 1. */
typedef struct cpu_view {
    int32_t rank;
    int64_t shape[GE_MAX_RANK], strides[GE_MAX_RANK];
} cpu_view;

/* Leading axes of size 1 bring it up to `rank`. `order` is Transpose's `perm`, or NULL. A NULL
 * tensor is one number. */
cpu_view cpu_view_of(const ge_tensor *tensor, const int64_t *order, int32_t rank);
/* Where item `index` of the first `axes` axes of `shape` starts in the view. */
int64_t cpu_view_offset(const cpu_view *view, const int64_t *shape, int32_t axes, int64_t index);

/* ---- Work ---- */

/* How many tasks are worth making of this much work: enough to balance the threads and to be
 * cancelled in time. No result may depend on it. */
int64_t cpu_tasks_for(const ge_call *call, double cost_ns);
/* Calls `work` on up to `tasks` ranges that cover 0 to `count`, in parallel. */
typedef void (*cpu_range_work)(const ge_call *call, int64_t first, int64_t end, void *scratch);
void cpu_parallel_ranges(const ge_call *call, int64_t count, int64_t tasks, cpu_range_work work);
/* The size of that many floats in whole cache lines, or one that no allocation can have. */
size_t cpu_float_bytes(double count);

#endif
