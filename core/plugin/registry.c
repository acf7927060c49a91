/* Adds plugins to a registry, all or nothing, and looks ops up in it. */
#include "registry.h"

#include <dlfcn.h>
#include <strings.h>

static ge_op_entry *entry_for(ge_registry *registry, const char *op) {
    ge_op_entry *entry = ge_map_get(&registry->ops, op);
    if (entry) {
        return entry;
    }
    entry = ge_arena_allocate(&registry->arena, 1, sizeof *entry);
    bool ok = entry && ge_map_put(&registry->ops, &registry->arena, op, entry);
    for (int32_t i = 0; ok && i < registry->rewrites.count; i++) {
        ok = GE_PUSH(&registry->arena, &entry->rewrites, registry->rewrites.items[i]);
    }
    return ok ? entry : NULL;
}

static bool commit_op(ge_registry *registry, ge_schema *schema) {
    schema->entry = entry_for(registry, schema->op.name);
    if (!schema->entry) {
        return false;
    }
    ge_schema **link = &schema->entry->newest;
    while (*link && (*link)->op.since > schema->op.since) {
        link = &(*link)->older;
    }
    schema->older = *link;
    *link = schema;
    return true;
}

static bool commit_kernel(ge_registry *registry, const ge_kernel *kernel) {
    ge_op_entry *entry = entry_for(registry, kernel->op);
    if (!entry || !GE_PUSH(&registry->arena, &entry->kernels, kernel)) {
        return false;
    }
    const ge_kernel **kernels = entry->kernels.items;
    for (int32_t i = entry->kernels.count - 1; i > 0 && kernels[i - 1]->priority < kernel->priority;
         i--) {
        kernels[i] = kernels[i - 1];
        kernels[i - 1] = kernel;
    }
    return true;
}

static bool commit_stage(ge_registry *registry, int32_t stage) {
    for (int32_t i = 0; i < registry->stages.count; i++) {
        int32_t held = registry->stages.items[i];
        if (held == stage) {
            return true;
        }
        if (held > stage) {
            registry->stages.items[i] = stage;
            stage = held;
        }
    }
    return GE_PUSH(&registry->arena, &registry->stages, stage);
}

static bool commit_rewrite(ge_registry *registry, const ge_rewrite *rewrite) {
    if (rewrite->stage >= GE_STAGE_QUANTIZED && !commit_stage(registry, rewrite->stage)) {
        return false;
    }
    if (rewrite->op) {
        ge_op_entry *entry = entry_for(registry, rewrite->op);
        return entry && GE_PUSH(&registry->arena, &entry->rewrites, rewrite);
    }
    bool ok = GE_PUSH(&registry->arena, &registry->rewrites, rewrite);
    for (size_t i = 0; ok && i < registry->ops.capacity; i++) {
        ge_op_entry *entry = registry->ops.entries[i].value;
        ok = !entry || GE_PUSH(&registry->arena, &entry->rewrites, rewrite);
    }
    return ok;
}

static bool commit(ge_registry *registry, const ge_plugin_record *record) {
    bool ok = true;
    for (int32_t i = 0; ok && i < record->ops.count; i++) {
        ok = commit_op(registry, record->ops.items[i]);
    }
    for (int32_t i = 0; ok && i < record->kernels.count; i++) {
        ok = commit_kernel(registry, record->kernels.items[i]);
    }
    for (int32_t i = 0; ok && i < record->rewrites.count; i++) {
        ok = commit_rewrite(registry, record->rewrites.items[i]);
    }
    for (int32_t i = 0; ok && i < record->importers.count; i++) {
        ok = GE_PUSH(&registry->arena, &registry->importers, record->importers.items[i]);
    }
    for (int32_t i = 0; ok && i < record->tensor_readers.count; i++) {
        ok = GE_PUSH(&registry->arena, &registry->tensor_readers, record->tensor_readers.items[i]);
    }
    for (int32_t i = 0; ok && i < record->frame_formats.count; i++) {
        ok = GE_PUSH(&registry->arena, &registry->frame_formats, record->frame_formats.items[i]);
    }
    for (int32_t i = 0; ok && i < record->delegates.count; i++) {
        pthread_mutex_t *lock = ge_arena_allocate(&registry->arena, 1, sizeof(pthread_mutex_t));
        ok = lock && pthread_mutex_init(lock, NULL) == 0 &&
             GE_PUSH(&registry->arena, &registry->delegate_locks, lock) &&
             GE_PUSH(&registry->arena, &registry->delegates, record->delegates.items[i]);
    }
    return ok;
}

static ge_plugin_record *add_record(ge_registry *registry, const char *path) {
    ge_plugin_record *record = ge_arena_allocate(&registry->arena, 1, sizeof *record);
    const char *copy = ge_arena_string(&registry->arena, path);
    if (!record || (path && !copy) || !GE_PUSH(&registry->arena, &registry->plugins, record)) {
        return NULL;
    }
    record->path = copy;
    return record;
}

static bool record_failure(ge_registry *registry, ge_plugin_record *record, const char *why) {
    *record = (ge_plugin_record){.name = record->name,
                                 .summary = record->summary,
                                 .path = record->path,
                                 .library = record->library,
                                 .failure = ge_arena_string(&registry->arena, why)};
    const char *label = record->name ? record->name : "a linked-in plugin";
    ge_log(&registry->logger, GE_LOG_WARNING, "%s: plugin not loaded: %s",
           record->path ? record->path : label, why);
    return record->failure != NULL;
}

ge_status ge_registry_add_failure(ge_registry *registry, const char *path, const char *why,
                                  ge_error *error) {
    ge_plugin_record *record = add_record(registry, path);
    bool ok = record && record_failure(registry, record, why);
    return ok ? GE_OK : ge_heap_fail(registry->arena.heap, error);
}

ge_status ge_registry_fail_with(ge_registry *registry, const char *format, va_list arguments) {
    ge_error *why = registry->loading ? registry->loading_error : NULL;
    if (why && why->status == GE_OK) {
        ge_error_format(why, GE_FAILED, NULL, format, arguments);
    }
    return GE_FAILED;
}

static ge_status run_init(ge_registry *registry, const ge_plugin *plugin, ge_plugin_record *record,
                          ge_error *why) {
    if (plugin->abi_version > GE_ABI_VERSION) {
        return GE_FAIL(why, GE_UNSUPPORTED,
                       "it was built for plugin ABI %u, newer than this gengine's %d; upgrade "
                       "gengine or rebuild the plugin",
                       plugin->abi_version, GE_ABI_VERSION);
    }
    if (plugin->abi_version == 0 || !plugin->name || !plugin->init) {
        return GE_FAIL(why, GE_INVALID, "its ge_plugin lacks an ABI version, a name or an init");
    }
    record->name = plugin->name;
    record->newer_types = ge_types_of_abi(GE_ABI_VERSION) & ~ge_types_of_abi(plugin->abi_version);
    record->summary = plugin->summary ? plugin->summary : "";
    for (int32_t i = 0; i + 1 < registry->plugins.count; i++) {
        const ge_plugin_record *other = registry->plugins.items[i];
        if (!other->failure && strcmp(other->name, plugin->name) == 0) {
            return GE_FAIL(why, GE_INVALID, "its name '%s' clashes with that of %s", plugin->name,
                           other->path ? other->path : "a linked-in plugin");
        }
    }
    registry->loading = record;
    registry->loading_error = why;
    ge_status status = plugin->init(registry);
    registry->loading = NULL;
    if (status != GE_OK && why->status == GE_OK) {
        return GE_FAIL(why, GE_FAILED, "its init failed with status %d", (int)status);
    }
    return why->status;
}

ge_status ge_registry_add_plugin(ge_registry *registry, const ge_plugin *plugin, const char *path,
                                 void *library, ge_error *error) {
    ge_plugin_record *record = add_record(registry, path);
    if (!record) {
        if (library) {
            dlclose(library);
        }
        return ge_heap_fail(registry->arena.heap, error);
    }
    record->library = library;
    ge_error why = {0};
    ge_status status = run_init(registry, plugin, record, &why);
    bool ok = status == GE_OK
                  ? commit(registry, record)
                  : status != GE_NO_MEMORY && record_failure(registry, record, why.message);
    return ok ? GE_OK : ge_heap_fail(registry->arena.heap, error);
}

ge_status ge_registry_init(ge_registry *registry, const ge_host *host, const ge_plugin *builtins,
                           ge_heap *heap, ge_logger logger, ge_error *error) {
    *registry = (ge_registry){.host = host, .arena.heap = heap, .logger = logger};
    if (!commit_stage(registry, GE_STAGE_FUSE)) {
        return ge_heap_fail(heap, error);
    }
    return ge_registry_add_plugin(registry, builtins, NULL, NULL, error);
}

void ge_registry_clear(ge_registry *registry) {
    for (int32_t i = registry->plugins.count; i-- > 0;) {
        if (registry->plugins.items[i]->library) {
            dlclose(registry->plugins.items[i]->library);
        }
    }
    ge_arena_clear(&registry->arena);
}

const ge_schema *ge_registry_find_op(const ge_registry *registry, const char *name, int32_t opset) {
    const ge_op_entry *entry = ge_map_get(&registry->ops, name);
    const ge_schema *schema = entry ? entry->newest : NULL;
    while (schema && schema->op.since > opset) {
        schema = schema->older;
    }
    return schema;
}

static bool is_public(const ge_schema *schema) {
    return schema && !(schema->op.flags & GE_OP_PRIVATE);
}

ge_status ge_registry_resolve_op(const ge_registry *registry, const char *name, int32_t opset,
                                 const ge_schema **schema, ge_error *error) {
    *schema = ge_registry_find_op(registry, name, opset);
    if (is_public(*schema)) {
        return GE_OK;
    }
    const ge_schema *oldest = ge_registry_find_op(registry, name, INT32_MAX);
    while (oldest && oldest->older) {
        oldest = oldest->older;
    }
    if (oldest && is_public(oldest)) {
        return GE_FAIL(error, GE_UNSUPPORTED,
                       "op '%s' needs opset %d or later, and this is opset %d", name,
                       oldest->op.since, opset);
    }
    bool is_loop = strcasecmp(name, "Loop") == 0;
    if (is_loop || strcasecmp(name, "Scan") == 0) {
        return GE_FAIL(error, GE_UNSUPPORTED, "unknown op '%s'; %s", name,
                       is_loop ? "a loop is written with 'While'"
                               : "'Map' runs a graph on each row, and 'While' carries values "
                                 "from one to the next");
    }
    ge_suggestion suggestion = {.word = name};
    for (size_t i = 0; i < registry->ops.capacity; i++) {
        const ge_op_entry *entry = registry->ops.entries[i].value;
        if (entry && is_public(entry->newest)) {
            ge_suggest(&suggestion, entry->newest->op.name);
        }
    }
    ge_error_write(error, GE_UNSUPPORTED, NULL, "unknown op '%s'%s", name,
                   suggestion.best ? "" : "; a plugin can add it");
    ge_error_suggest(error, &suggestion);
    return GE_UNSUPPORTED;
}
