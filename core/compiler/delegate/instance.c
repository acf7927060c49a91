/* Starts the delegates that the caller named, and offers them the program's graphs in turn. */
#include "partition.h"

void ge_delegate_lock(const ge_delegate_instance *instance) {
    if (instance->lock) {
        pthread_mutex_lock(instance->lock);
    }
}

void ge_delegate_unlock(const ge_delegate_instance *instance) {
    if (instance->lock) {
        pthread_mutex_unlock(instance->lock);
    }
}

static int32_t find_delegate(ge_module *module, const char *name) {
    const ge_registry *registry = module->registry;
    ge_suggestion suggestion = {.word = name};
    for (int32_t i = 0; i < registry->delegates.count; i++) {
        if (strcmp(registry->delegates.items[i]->name, name) == 0) {
            return i;
        }
        ge_suggest(&suggestion, registry->delegates.items[i]->name);
    }
    ge_error_write(&module->error, GE_UNSUPPORTED, NULL, "no loaded plugin has the delegate '%s'",
                   name);
    ge_error_suggest(&module->error, &suggestion);
    return -1;
}

/* Splits "key=value,..." in place. `text` may be NULL. */
static const char *const *split_options(ge_module *module, char *text) {
    GE_LIST(const char *) options = {0};
    const char *option = NULL;
    do {
        option = strsep(&text, ",");
        if (option && !strchr(option, '=')) {
            ge_error_write(&module->error, GE_INVALID, NULL,
                           "the delegate's option '%s' is not key=value", option);
            return NULL;
        }
        if (!GE_PUSH(&module->arena, &options, option)) {
            ge_module_fail_memory(module);
            return NULL;
        }
    } while (option);
    return options.items;
}

static void finish(const void *pointer) {
    const ge_delegate_instance *instance = pointer;
    ge_delegate_lock(instance);
    instance->delegate->finish(instance->self);
    ge_delegate_unlock(instance);
}

static ge_status open_session(const void *pointer, void **session, ge_error *error) {
    const ge_delegate_instance *instance = pointer;
    ge_delegate_lock(instance);
    ge_status status = instance->delegate->open_session(instance->self, session, error);
    ge_delegate_unlock(instance);
    return status;
}

static void close_session(const void *pointer, void *session) {
    const ge_delegate_instance *instance = pointer;
    if (instance->delegate->close_session) {
        ge_delegate_lock(instance);
        instance->delegate->close_session(instance->self, session);
        ge_delegate_unlock(instance);
    }
}

static ge_status start(ge_compiler *compiler, ge_delegate_instance *self,
                       const char *const *options) {
    ge_module *module = compiler->module;
    const ge_delegate *delegate = self->delegate;
    if (!delegate->init && !delegate->start && options[0]) {
        return GE_FAIL(&module->error, GE_INVALID, "delegate '%s' takes no options",
                       delegate->name);
    }
    ge_error why = {0};
    ge_delegate_lock(self);
    const ge_graph *model = compiler->program->graphs.items[0];
    ge_status status = delegate->start  ? delegate->start(model, options, &self->self, &why)
                       : delegate->init ? delegate->init(options, &self->self, &why)
                                        : GE_OK;
    ge_delegate_unlock(self);
    if (status == GE_OK) {
        return ge_arena_defer(&compiler->program->kernel_memory, delegate->finish ? finish : NULL,
                              self)
                   ? GE_OK
                   : ge_module_fail_memory(module);
    }
    why.message[sizeof why.message - 1] = '\0';
    ge_error_prepend(&why, "%s%s", status == GE_UNSUPPORTED ? "declined" : "failed to start",
                     why.message[0] ? ": " : "");
    if (status != GE_UNSUPPORTED) {
        return GE_FAIL(&module->error, status, "delegate '%s' %s", delegate->name, why.message);
    }
    ge_log(&module->registry->logger, GE_LOG_WARNING, "delegate '%s' %s", delegate->name,
           why.message);
    self->decline_reason = ge_module_copy_string(module, why.message);
    return module->error.status;
}

static ge_status apply_delegate(ge_compiler *compiler, const char *request) {
    ge_module *module = compiler->module;
    ge_delegate_instance *self = ge_arena_allocate(&compiler->program->arena, 1, sizeof *self);
    char *rest = ge_arena_string(&module->arena, request);
    if (!self || !rest) {
        return ge_module_fail_memory(module);
    }
    int32_t index = find_delegate(module, strsep(&rest, ":"));
    const char *const *options = index >= 0 ? split_options(module, rest) : NULL;
    if (!options) {
        return module->error.status;
    }
    self->delegate = module->registry->delegates.items[index];
    self->self = self->delegate->data;
    if (!(self->delegate->flags & GE_DELEGATE_REENTRANT)) {
        self->lock = module->registry->delegate_locks.items[index];
    }
    if (self->delegate->open_session) {
        static const ge_more_phases phases = {sizeof phases, open_session, close_session};
        self->context_owner = (ge_context_owner){&phases, self, module->context_owner_count++};
    }
    GE_TRY(start(compiler, self, options));
    self->takes_shapes =
        (self->delegate->flags & GE_DELEGATE_TAKES_SHAPES) && !self->decline_reason;
    for (int32_t i = 0; i < compiler->program->graphs.count; i++) {
        GE_TRY(ge_partition_graph(compiler, compiler->program->graphs.items[i], self));
    }
    return GE_OK;
}

static ge_status list_refusals(ge_compiler *compiler, const ge_graph *graph) {
    ge_program *program = compiler->program;
    for (int32_t i = 0; i < graph->nodes.count; i++) {
        ge_node *node = graph->nodes.items[i];
        if (ge_node_awaits_folding(node) || node->follows_from_shapes || !node->refusal) {
            continue;
        }
        if (program->flags & GE_MODEL_STRICT_DELEGATE) {
            return ge_node_fail(node, GE_UNSUPPORTED, "no delegate takes it (%s)", node->refusal);
        }
        ge_refused_node refusal = {graph->name, node->schema->op.name, ge_node_label(node),
                                   node->refusal};
        if (!GE_PUSH(&program->arena, &program->delegation->refusals, refusal)) {
            return ge_module_fail_memory(compiler->module);
        }
    }
    return GE_OK;
}

ge_status ge_delegate_program(ge_compiler *compiler) {
    ge_program *program = compiler->program;
    const char *const *requests = compiler->options->model.delegates;
    if (program->flags & GE_MODEL_REFERENCE) {
        return GE_OK;
    }
    if (!requests || !*requests) {
        return program->flags & GE_MODEL_STRICT_DELEGATE
                   ? GE_FAIL(&compiler->module->error, GE_INVALID,
                             "strict delegation needs a delegate, and none was named")
                   : GE_OK;
    }
    program->delegation = ge_arena_allocate(&program->arena, 1, sizeof *program->delegation);
    if (!program->delegation) {
        return ge_module_fail_memory(compiler->module);
    }
    for (; *requests; requests++) {
        GE_TRY(apply_delegate(compiler, *requests));
    }
    for (int32_t i = 0; i < program->graphs.count; i++) {
        GE_TRY(list_refusals(compiler, program->graphs.items[i]));
    }
    return GE_OK;
}
