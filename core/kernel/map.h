/* The shapes of a Map's rows and results, for the compiler, the interpreter and the executor.
 * `in` has the node's operands, whose shapes may be unknown. */
#ifndef GE_CORE_KERNEL_MAP_H
#define GE_CORE_KERNEL_MAP_H

#include "ir/call.h"

/* Whether the callee's input `index` gets a row of its operand. Those inputs come first. */
static inline bool ge_map_slices(const ge_node *node, int32_t index) {
    const ge_dispatch *dispatch = node->dispatch;
    return dispatch->over > 0 && dispatch->branches.items[0].arguments[index] < dispatch->over;
}

/* Fails unless the mapped operands have rows, and equally many. */
ge_status ge_map_count_rows(const ge_node *node, const ge_tensor *const *in, int64_t *rows,
                            ge_error *error);
/* The first row of an operand. For an input that is declared as a batch of one, or of any size, it
 * keeps axis 0. */
ge_tensor ge_map_row(const ge_tensor *operand, const ge_port *input);
/* The shape of `rows` results like `row`. */
ge_status ge_map_stack(const ge_node *node, const ge_tensor *row, int64_t rows, ge_tensor *stacked,
                       ge_error *error);
/* For a compiled Map: what is known of a result before any row has run. Without rows, that is all
 * of it. */
ge_status ge_map_infer(const ge_node *node, const ge_tensor *const *in, int32_t result,
                       ge_tensor *stacked, ge_error *error);
/* Fails unless a row's result fits. */
ge_status ge_map_check_row(int32_t result, const ge_tensor *row, const ge_tensor *stacked,
                           ge_error *error);

#endif
