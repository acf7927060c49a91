/* What delegates took over in a program, and what they left. */
#ifndef GE_CORE_COMPILER_DELEGATE_DELEGATE_H
#define GE_CORE_COMPILER_DELEGATE_DELEGATE_H

#include "compiler/passes/passes.h"

/* A delegate as one model uses it, from its init to its finish. */
typedef struct ge_delegate_instance {
    const ge_delegate *delegate;
    void *self;
    pthread_mutex_t *lock;          /* NULL if the delegate is re-entrant */
    const char *decline_reason;     /* why it declined the whole model, or NULL */
    ge_context_owner context_owner; /* without phases if it has no open_session */
    int32_t region_count;
    bool takes_shapes; /* it has GE_DELEGATE_TAKES_SHAPES, and has not declined */
} ge_delegate_instance;

/* Nodes that a delegate took, outlined into a graph of their own. */
typedef struct ge_region {
    ge_graph *graph; /* its inputs and outputs are the region node's, in order */
    const ge_delegate_instance *instance;
    const ge_program *program;
    void *state;
    bool is_prepared;
    ge_program *fallback; /* compiled when it is first needed, under module->lock */
} ge_region;

/* A node as it was when the delegates refused it; rewrites may have fused it since. */
typedef struct ge_refused_node {
    const char *graph, *op, *node, *reason;
} ge_refused_node;

typedef struct ge_delegation {
    GE_LIST(ge_refused_node) refusals;
} ge_delegation;

/* Hands regions of the program's graphs to the delegates that the caller named. */
ge_status ge_delegate_program(ge_compiler *compiler);

/* Bracket each call into the delegate. */
void ge_delegate_lock(const ge_delegate_instance *instance);
void ge_delegate_unlock(const ge_delegate_instance *instance);

/* The shape rule and the kernel of gengine.Region. */
ge_status ge_region_infer(ge_call *call);
extern const ge_phases ge_region_phases;

/* Host functions, which plugin.h documents. */
ge_status ge_host_call_region_tensors(ge_call *call, const ge_tensor **tensors);
bool ge_host_value_follows_from_shapes(const ge_value *value);

/* In place of the delegate's resize, whose failure is in the call's error, and of its execute. */
ge_status ge_fallback_prepare(ge_call *call, ge_setup *setup);
ge_status ge_fallback_run(ge_call *call, ge_session_contexts *contexts);

#endif
