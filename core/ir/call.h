/* A lowered call: one node with its possible callees, and a tree of choices that picks one. */
#ifndef GE_CORE_IR_CALL_H
#define GE_CORE_IR_CALL_H

#include "node.h"

/* One callee of a compiled call, and which of the node's inputs are its arguments. */
typedef struct ge_branch {
    ge_graph *graph;
    ge_graph *source;                         /* the callee as read; the compiler's own */
    struct ge_specialization *specialization; /* likewise */
    int32_t *arguments;
    int32_t argument_count; /* equals graph->inputs.count once compiled */
} ge_branch;

/* A Switch or Case of a compiled call. A target t is branches[t], or choices[~t] if negative. */
typedef struct ge_choice {
    int32_t selector; /* which of the node's inputs */
    bool is_switch;   /* then targets[0] is for true and targets[1] for false */
    int32_t *targets;
    int32_t target_count;
    ge_location location;
} ge_choice;

/* What Partial, Switch, Case, Call and Map lower to. Without choices there is one branch. */
typedef struct ge_dispatch {
    GE_LIST(ge_branch) branches;
    GE_LIST(ge_choice) choices; /* the first is where choosing starts */
    int32_t over;               /* of a Map, whose first inputs it takes row by row; otherwise 0 */
    bool dequantizes;           /* the results, even if no argument is quantised */
    bool is_tail;               /* the node's outputs are exactly its graph's, and unread */
    bool was_chosen;            /* its choices were constant, and are gone */
} ge_dispatch;

/* The target that a selector's data picks. */
ge_status ge_choice_pick(const ge_choice *choice, const ge_tensor *selector, int32_t *target,
                         ge_error *error);
/* Picks the branch of a compiled call from the data of its selectors. */
ge_status ge_node_choose(const ge_node *node, const ge_tensor *const *in, int32_t *branch,
                         ge_error *error);

/* Fails if a call of `callee`, by `node` at `depth`, cannot go ahead. */
ge_status ge_call_check(const ge_node *node, const ge_graph *callee, int32_t depth,
                        ge_error *error);

/* Such as "in graph 'body', called by 'loop' at file:3:5", with the inlined calls around it. */
ge_error ge_describe_call(const ge_node *call, const ge_graph *callee);

/* One call in progress, for the call stack that ends an error. */
typedef struct ge_call_site {
    const ge_graph *graph;
    const ge_node *caller;    /* NULL for the main graph */
    const ge_node *tail_call; /* the latest since then, or NULL */
    int32_t depth;
    int64_t row; /* if the caller is a Map */
} ge_call_site;

/* `position` is 0 for the innermost. Returns false once the stack shown is long enough. */
bool ge_error_add_call(ge_error *error, ge_call_site site, int32_t position);

#endif
