/* Opens and closes the contexts that plugins keep for a session. */
#include "session.h"

typedef struct ge_session_context {
    const ge_context_owner *owner;
    void *session;
} ge_session_context;

void ge_session_contexts_init(ge_session_contexts *contexts, ge_heap *heap) {
    *contexts = (ge_session_contexts){.lock = PTHREAD_MUTEX_INITIALIZER, .arena.heap = heap};
}

void ge_session_contexts_clear(ge_session_contexts *contexts) {
    ge_arena_clear(&contexts->arena);
    pthread_mutex_destroy(&contexts->lock);
}

static void close_context(const void *pointer) {
    const ge_session_context *context = pointer;
    if (context->owner->phases->close_session) {
        context->owner->phases->close_session(context->owner->state, context->session);
    }
}

static ge_status open_context(const ge_context_owner *owner, ge_arena *arena,
                              ge_session_context **result, ge_error *error) {
    ge_session_context opened = {.owner = owner};
    ge_error why = {0};
    ge_status status = owner->phases->open_session(owner->state, &opened.session, &why);
    if (status != GE_OK) {
        why.message[sizeof why.message - 1] = '\0';
        return GE_FAIL(error, status, "%s", why.message);
    }
    ge_session_context *context = ge_arena_copy(arena, &opened, 1, sizeof opened);
    if (!context) {
        close_context(&opened);
    }
    if (!context || !ge_arena_defer(arena, close_context, context)) {
        return ge_heap_fail(arena->heap, error);
    }
    *result = context;
    return GE_OK;
}

static ge_status find_or_open(ge_session_contexts *contexts, const ge_context_owner *owner,
                              ge_session_context **context, ge_error *error) {
    while (contexts->by_owner.count <= owner->index) {
        if (!GE_PUSH(&contexts->arena, &contexts->by_owner, NULL)) {
            return ge_heap_fail(contexts->arena.heap, error);
        }
    }
    ge_session_context **entry = &contexts->by_owner.items[owner->index];
    GE_TRY(*entry ? GE_OK : open_context(owner, &contexts->arena, entry, error));
    *context = *entry;
    return GE_OK;
}

ge_status ge_session_context_find(ge_session_contexts *contexts, const ge_context_owner *owner,
                                  ge_arena *arena, void **session, ge_error *error) {
    ge_session_context *context = NULL;
    ge_status status;
    if (contexts) {
        pthread_mutex_lock(&contexts->lock);
        status = find_or_open(contexts, owner, &context, error);
        pthread_mutex_unlock(&contexts->lock);
    } else {
        status = open_context(owner, arena, &context, error);
    }
    *session = context ? context->session : NULL;
    return status;
}
