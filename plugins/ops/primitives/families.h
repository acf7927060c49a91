/* The families of ops and rewrites, one a file, and the little that they take from one another. */
#ifndef GE_OPS_PRIMITIVES_FAMILIES_H
#define GE_OPS_PRIMITIVES_FAMILIES_H

#include "op.h"

/* clang-format off */
#define OPS_FAMILIES(EACH)                                                                         \
    EACH(activation) EACH(arithmetic) EACH(cast) EACH(cumulative) EACH(function) EACH(gather)      \
    EACH(generate) EACH(logic) EACH(order) EACH(pack) EACH(pad) EACH(rearrange) EACH(reduce)       \
    EACH(reshape) EACH(scatter) EACH(select) EACH(slice) EACH(widen) EACH(simplify) EACH(resolve)
/* clang-format on */

#define OPS_DECLARE_FAMILY(NAME) ge_status ops_register_##NAME(ge_registry *registry);
OPS_FAMILIES(OPS_DECLARE_FAMILY)

/* Defines the function that registers a family's table of ops. */
#define OPS_FAMILY(NAME, TABLE)                                                                    \
    ge_status ops_register_##NAME(ge_registry *registry) {                                         \
        return ge_register_ops(registry, TABLE, GE_COUNT_OF(TABLE));                               \
    }                                                                                              \
    _Static_assert(true, "takes the semicolon")

/* The kernel of Cast, from the input's type to the output's. */
ge_status ops_prepare_cast(ge_call *call, ge_setup *setup);
ge_status ops_run_cast(ge_call *call);
/* log(exp(a) + exp(b)), without overflow. */
double ops_log_add(double a, double b);
/* Finds the constant with which Reshape provably turns one shape into another, if there is one. */
bool ops_spell_reshape(const ge_tensor *from, const ge_tensor *to, int64_t *shape);
/* A Transpose's order of axes. False if it does not fit the rank. */
bool ops_permutation(const ge_node *node, int32_t rank, int64_t *perm);

#endif
