/* A specialisation is a graph as read, compiled for what its callers know of their arguments. */
#ifndef GE_CORE_COMPILER_PASSES_SPECIALIZATION_H
#define GE_CORE_COMPILER_PASSES_SPECIALIZATION_H

#include "passes.h"

/* What is known of an argument. Dimensions are sizes or GE_UNKNOWN, never symbols. */
typedef struct ge_fact {
    ge_tensor tensor;
    ge_constant *constant;
} ge_fact;

/* The specialisations that one call from outside needs of graphs that call each other. */
typedef struct ge_call_group {
    int32_t component;
    GE_LIST(ge_specialization *) members;
    GE_LIST(ge_specialization *) stale; /* compiled on facts that have since been widened */
} ge_call_group;

struct ge_specialization {
    ge_graph *source, *graph;
    ge_call_group *group;
    ge_fact *key;       /* of the call from outside, if this is where it enters the group */
    ge_fact *arguments; /* true for every call so far */
    ge_tensor *results; /* likewise; NULL while no way to return is known */
    int32_t argument_count;
    GE_LIST(ge_specialization *) callers; /* within the group */
    ge_specialization *awaited;           /* a member without results, which keeps a call untyped */
    int32_t passes;
    bool gives_reals; /* its quantised outputs are dequantised */
    bool has_literal; /* among its outputs, which may yet get another type: so no call shares it */
    bool is_stale, is_taken;
};

/* Makes `known` hold for `other` too, and says whether that changed it. */
bool ge_widen_shape(ge_tensor *known, const ge_tensor *other);
/* Fails if this input of a lowered graph is a state, and `next` is not its type. */
ge_status ge_check_state_type(const ge_graph *source, int32_t input, ge_type next);
/* A specialisation that is not compiled yet, in a group of its own. NULL on failure. */
ge_specialization *ge_specialization_create(ge_compiler *compiler, ge_graph *source,
                                            const ge_fact *facts);
/* Gives it a fresh copy of its source, whose inputs are as its arguments say. */
ge_status ge_specialization_copy(ge_compiler *compiler, ge_specialization *specialization);
/* Finds or compiles the specialisation for a call that `caller` makes with these facts. Within a
 * group the specialisation may not have been compiled yet. */
ge_status ge_specialization_find(ge_compiler *compiler, ge_specialization *caller, ge_graph *source,
                                 ge_fact *facts, bool gives_reals,
                                 ge_specialization **specialization);

#endif
