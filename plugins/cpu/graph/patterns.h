/* Matches and emits the small patterns that several rewrites share. NULL matches nothing. */
#ifndef CPU_GRAPH_PATTERNS_H
#define CPU_GRAPH_PATTERNS_H

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>
#include <gengine/kit/shape.h>

/* Declares a ge_rewriter. passes.c lists them all, in their order. */
typedef ge_status cpu_rewriter(ge_graph *graph, const ge_node *node, const void *data);

/* A rewrite looks through this many readers of a value, so that many cost no quadratic time. */
enum { CPU_MAX_READERS = 16 };

static inline bool cpu_is_float(const ge_value *value) {
    return value && ge_value_tensor(value)->type == GE_FLOAT32;
}
static inline int32_t cpu_rank(const ge_value *value) {
    return value ? ge_value_tensor(value)->rank : GE_UNKNOWN;
}

/* Reads a float32 constant of one element and at most `rank` dimensions, so that it does not widen
 * an operand of that rank. */
bool cpu_match_scalar(const ge_value *value, int32_t rank, float *number);
/* If the node multiplies or divides a value by a scalar, returns the value and sets the factor. */
ge_value *cpu_match_scaling(const ge_node *node, float *factor);

/* Reads the attribute `axes`, or else that constant operand, as positions in a tensor of `rank`.
 * Returns their number: 0 if there are none, and -1 if they are not known or not valid. */
int32_t cpu_read_axes(const ge_node *node, int32_t operand, int32_t rank, int64_t *axes);
/* The axes of a reduction as bits; 0 if they are not known. `axes` is the data of its operand. */
uint32_t cpu_reduced_axes(const ge_node *node, int32_t rank, const int64_t *axes);

/* Emits an op whose second operand is a constant list, such as Reshape or Squeeze. */
static inline ge_value *cpu_emit_with_list(ge_graph *graph, const char *op, ge_value *x,
                                           int32_t count, const int64_t *items) {
    return GE_EMIT(graph, op, x, ge_emit_ints(graph, count, items));
}

#endif
