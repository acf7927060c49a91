/* Defines ops and their families. Each family's file includes this, and with it the helpers that
 * nearly every op needs. */
#ifndef GE_OPS_PRIMITIVES_OP_H
#define GE_OPS_PRIMITIVES_OP_H

#include "element.h"
#include "emit.h"
#include "operands.h"

/* What one file defines. It is `const ops_family ops_NAME_family`, and plugin.c lists each NAME. */
typedef struct ops_family {
    const ge_op *ops;
    size_t op_count;
    const ge_rewrite *rewrites;
    size_t rewrite_count;
} ops_family;

#define OPS(table) .ops = (table), .op_count = GE_COUNT_OF(table)
#define REWRITES(table) .rewrites = (table), .rewrite_count = GE_COUNT_OF(table)

/* An entry of a table of ops. The arguments are the fields of ge_op, which plugin.h describes. */
#define OP(NAME, SINCE, INPUTS, OUTPUTS, TYPES, ATTRIBUTE_LIST, SUMMARY, ...)                      \
    {                                                                                              \
        .name = (NAME), .since = (SINCE), .inputs = (INPUTS), .outputs = (OUTPUTS),                \
        .types = (TYPES), .attributes = (ATTRIBUTE_LIST), .summary = (SUMMARY), __VA_ARGS__        \
    }

/* An op's `data`: a number that tells ops with the same callbacks apart. ops_variant reads it. */
#define VARIANT(number) (&(const int){number})

static inline int ops_variant(const ge_call *call) {
    return *(const int *)call->state;
}

/* A prepare that only declares a cost. The variant is the nanoseconds for each element. */
static inline ge_status ops_prepare_cost(ge_call *call, ge_setup *setup) {
    int64_t count = ge_max(ge_tensor_count(call->in[0]), ge_tensor_count(call->out[0]));
    setup->cost_ns = 10 + (double)count * ops_variant(call);
    return GE_OK;
}

/* The fields of an op with that prepare. */
#define COSTS(RUN, NS) .kernel = {.run = (RUN), .prepare = ops_prepare_cost}, .data = VARIANT(NS)

#endif
