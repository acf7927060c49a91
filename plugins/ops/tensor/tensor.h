/* What the rewrites use of the tensor ops. */
#ifndef GE_OPS_TENSOR_TENSOR_H
#define GE_OPS_TENSOR_TENSOR_H

#include <gengine/plugin.h>

/* The shape rule and the kernel of Cast, to the type in the attribute `to`. */
ge_status ops_infer_cast(ge_call *call);
ge_status ops_prepare_cast(ge_call *call, ge_setup *setup);
ge_status ops_run_cast(ge_call *call);
/* Finds the constant with which Reshape provably turns one shape into another, if there is one. */
bool ops_find_reshape_operand(const ge_tensor *from, const ge_tensor *to, int64_t *shape);
/* A Transpose's order of axes. False if it does not fit the rank. */
bool ops_permutation(const ge_node *node, int32_t rank, int64_t *perm);

#endif
