/* Engines: a heap, the plugins and the pool. */
#include "compiler/delegate/delegate.h"
#include "host/host.h"
#include "objects.h"

const char *ge_version(void) {
    return GE_VERSION;
}

ge_status ge_options_read(void *full, size_t full_size, const void *given, ge_error *error) {
    memset(full, 0, full_size);
    if (!given) {
        return GE_OK;
    }
    size_t size = *(const size_t *)given;
    if (size < sizeof size || size > 4096) {
        return GE_FAIL(error, GE_INVALID, "set the options' `size` to the size of their struct");
    }
    for (size_t i = full_size; i < size; i++) {
        if (((const unsigned char *)given)[i] != 0) {
            return GE_FAIL(error, GE_UNSUPPORTED, "an option needs a newer gengine than %s",
                           GE_VERSION);
        }
    }
    memcpy(full, given, size < full_size ? size : full_size);
    return GE_OK;
}

/* Linked-in plugins come first, so that they win a clash of names. */
static ge_status start(ge_engine *engine, const ge_engine_options *options, ge_error *error) {
    ge_registry *registry = &engine->registry;
    GE_TRY(ge_registry_init(registry, &ge_host_table, &ge_builtin_plugin, &engine->heap,
                            (ge_logger){options->log, options->log_user}, error));
    for (const ge_plugin *const *plugin = options->plugins; plugin && *plugin; plugin++) {
        GE_TRY(ge_registry_add_plugin(registry, *plugin, NULL, NULL, error));
    }
    if (!options->skip_bundled) {
        GE_TRY(ge_registry_load_bundled(registry, error));
    }
    for (const char *const *folder = options->plugin_dirs; folder && *folder; folder++) {
        GE_TRY(ge_registry_load_folder(registry, *folder, error));
    }
    return ge_pool_create(&engine->heap, options, &engine->pool, error);
}

ge_status ge_engine_create(const ge_engine_options *options, ge_engine **engine, ge_error *error) {
    if (!engine) {
        return GE_FAIL(error, GE_INVALID, "ge_engine_create needs a result pointer");
    }
    *engine = NULL;
    ge_engine_options full;
    GE_TRY(ge_options_read(&full, sizeof full, options, error));
    if (!full.allocator.allocate != !full.allocator.free) {
        return GE_FAIL(error, GE_INVALID, "an allocator needs both of its functions");
    }
    ge_heap first;
    ge_heap_init(&first, &full.allocator, full.max_memory);
    ge_engine *self = ge_heap_zeroed(&first, 1, sizeof *self);
    if (!self) {
        return ge_heap_fail(&first, error);
    }
    memcpy(&self->heap, &first, sizeof first);
    ge_status status = start(self, &full, error);
    if (status != GE_OK) {
        ge_engine_destroy(self);
        return status;
    }
    *engine = self;
    return GE_OK;
}

void ge_engine_destroy(ge_engine *engine) {
    if (engine) {
        ge_pool_destroy(engine->pool);
        ge_registry_clear(&engine->registry);
        ge_heap last;
        memcpy(&last, &engine->heap, sizeof last);
        ge_heap_free(&last, engine, sizeof *engine);
    }
}

int32_t ge_engine_threads(const ge_engine *engine) {
    return engine ? ge_pool_threads(engine->pool) : 0;
}

const char *ge_engine_model_suffix(const ge_engine *engine, size_t index) {
    for (int32_t i = 0; engine && i < engine->registry.importers.count; i++) {
        const char *suffix = engine->registry.importers.items[i]->suffix;
        if (suffix && index-- == 0) {
            return suffix;
        }
    }
    return NULL;
}

static ge_status list_devices(const ge_registry *registry, int32_t index, ge_device_visitor visit,
                              void *context, ge_error *error) {
    const ge_delegate *delegate = registry->delegates.items[index];
    ge_delegate_instance instance = {.delegate = delegate};
    if (!(delegate->flags & GE_DELEGATE_REENTRANT)) {
        instance.lock = registry->delegate_locks.items[index];
    }
    ge_error why = {0};
    ge_delegate_lock(&instance);
    ge_status status = delegate->list_devices(delegate->data, visit, context, &why);
    ge_delegate_unlock(&instance);
    why.message[sizeof why.message - 1] = '\0';
    return status == GE_OK
               ? GE_OK
               : GE_FAIL(error, status, "%s", why.message[0] ? why.message : "it did not say why");
}

ge_status ge_engine_list_devices(ge_engine *engine, size_t index, const char **delegate,
                                 ge_device_visitor visit, void *context, ge_error *error) {
    if (delegate) {
        *delegate = NULL;
    }
    if (!engine || !delegate || !visit) {
        return GE_FAIL(error, GE_INVALID,
                       "ge_engine_list_devices needs an engine, a result pointer and a visitor");
    }
    const ge_registry *registry = &engine->registry;
    for (int32_t i = 0; i < registry->delegates.count; i++) {
        if (registry->delegates.items[i]->list_devices && index-- == 0) {
            *delegate = registry->delegates.items[i]->name;
            return list_devices(registry, i, visit, context, error);
        }
    }
    return GE_OK;
}
