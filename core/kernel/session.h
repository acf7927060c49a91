/* The contexts that kernels and delegates have opened for one session. Any thread may use them. */
#ifndef GE_CORE_KERNEL_SESSION_H
#define GE_CORE_KERNEL_SESSION_H

#include "ir/node.h"

typedef struct ge_session_contexts {
    pthread_mutex_t lock;
    ge_arena arena;
    GE_LIST(struct ge_session_context *) by_owner;
} ge_session_contexts;

void ge_session_contexts_init(ge_session_contexts *contexts, ge_heap *heap);
/* Closes them. What was prepared with them must be gone. */
void ge_session_contexts_clear(ge_session_contexts *contexts);
/* The owner's context, which is opened at the first request. Without `contexts`, as outside a
 * session, each request opens one that lasts as long as `arena`. */
ge_status ge_session_context_find(ge_session_contexts *contexts, const ge_context_owner *owner,
                                  ge_arena *arena, void **session, ge_error *error);

#endif
