/* The kernel of a region's node, which calls its delegate. */
#include "delegate.h"

/* What the delegate made for one set of shapes. */
typedef struct resized {
    const ge_delegate_instance *instance;
    ge_session_contexts *contexts; /* for the kernels of the fallback */
    void *session;
    const void *prepared;
    ge_callback execute; /* NULL if the delegate declined the shapes */
    void (*destroy)(const void *prepared);
} resized;

static void destroy_resized(const void *pointer) {
    const resized *self = pointer;
    ge_delegate_lock(self->instance);
    self->destroy(self->prepared);
    ge_delegate_unlock(self->instance);
}

static ge_status resize(ge_call *call, ge_setup *setup, resized *self) {
    const ge_delegate_instance *instance = self->instance;
    const ge_delegate *delegate = instance->delegate;
    ge_call_context *host = ge_call_context_of(call);
    if (delegate->open_session) {
        GE_TRY(ge_session_context_find(host->contexts, &instance->context_owner, host->arena,
                                       &call->session, host->error));
    }
    ge_arena arena = {.heap = host->arena->heap};
    host->resize_arena = &arena;
    ge_delegate_lock(instance);
    ge_status status = delegate->resize ? delegate->resize(call, setup) : GE_OK;
    ge_delegate_unlock(instance);
    host->resize_arena = NULL;
    ge_arena_clear(&arena);
    GE_TRY(status);
    self->session = call->session;
    self->prepared = call->prepared;
    self->execute = setup->run ? setup->run : delegate->execute;
    self->destroy = setup->destroy;
    setup->run = NULL;
    setup->destroy = setup->destroy ? destroy_resized : NULL;
    return GE_OK;
}

static ge_status prepare(ge_call *call, ge_setup *setup) {
    ge_call_context *host = ge_call_context_of(call);
    ge_error unwanted;
    ge_error *wanted = host->error;
    resized *self = ge_call_allocate(call, sizeof *self);
    if (!self) {
        return GE_NO_MEMORY;
    }
    *self = (resized){.instance = call->node->region->instance, .contexts = host->contexts};
    host->error = wanted ? wanted : &unwanted;
    host->error->message[0] = '\0';
    ge_status status = resize(call, setup, self);
    if (status != GE_OK && !host->lacks_memory) {
        status = ge_fallback_prepare(call, setup);
    }
    host->error = wanted;
    call->prepared = self;
    return status;
}

static ge_status run(ge_call *call) {
    const resized *self = call->prepared;
    if (self->execute) {
        ge_call own = *call;
        own.prepared = self->prepared;
        own.session = self->session;
        ge_delegate_lock(self->instance);
        ge_status status = self->execute(&own);
        ge_delegate_unlock(self->instance);
        /* It may decline these values. Only nodes and shapes are held to strictness. */
        if (status != GE_UNSUPPORTED) {
            return status;
        }
    }
    return ge_call_cancelled(call) ? GE_OK : ge_fallback_run(call, self->contexts);
}

const ge_phases ge_region_phases = {.run = run, .prepare = prepare};
