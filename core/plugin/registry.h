/* What an engine's plugins offer. It does not change once the engine exists. */
#ifndef GE_CORE_PLUGIN_REGISTRY_H
#define GE_CORE_PLUGIN_REGISTRY_H

#include "base/log.h"
#include "schema.h"

#include <pthread.h>

/* The definitions and kernels of one op name. */
typedef struct ge_op_entry {
    ge_schema *newest;                    /* NULL if there are only kernels or rewrites */
    GE_LIST(const ge_kernel *) kernels;   /* highest priority first */
    GE_LIST(const ge_rewrite *) rewrites; /* with those for every op */
} ge_op_entry;

/* A plugin that was found, whether it loaded or not. */
typedef struct ge_plugin_record {
    const char *name, *summary; /* NULL if it did not get that far */
    const char *path;           /* NULL if it is linked in */
    const char *failure;        /* why it did not load, or NULL; then its lists are empty */
    void *library;
    ge_type_set newer_types; /* those that came after its ABI, and so must never reach it */
    GE_LIST(ge_schema *) ops;
    GE_LIST(const ge_kernel *) kernels;
    GE_LIST(const ge_rewrite *) rewrites;
    GE_LIST(const ge_importer *) importers;
    GE_LIST(const ge_tensor_reader *) tensor_readers;
    GE_LIST(const ge_frame_format *) frame_formats;
    GE_LIST(const ge_delegate *) delegates;
} ge_plugin_record;

struct ge_registry {
    const ge_host *host;
    ge_arena arena;
    ge_logger logger;
    ge_map ops;
    GE_LIST(ge_plugin_record *) plugins;  /* the first is "core", with the control-flow ops */
    GE_LIST(const ge_rewrite *) rewrites; /* those for every op */
    GE_LIST(int32_t) stages;              /* ascending, from GE_STAGE_QUANTIZED on */
    GE_LIST(const ge_importer *) importers;
    GE_LIST(const ge_tensor_reader *) tensor_readers;
    GE_LIST(const ge_frame_format *) frame_formats;
    GE_LIST(const ge_delegate *) delegates;
    GE_LIST(pthread_mutex_t *) delegate_locks; /* one for each of those */
    ge_plugin_record *loading;                 /* whose init is running */
    ge_error *loading_error;
};

/* `builtins` registers the ops of ge_builtin, in that order. */
ge_status ge_registry_init(ge_registry *registry, const ge_host *host, const ge_plugin *builtins,
                           ge_heap *heap, ge_logger logger, ge_error *error);
void ge_registry_clear(ge_registry *registry);

/* These fail only for want of memory. A plugin that does not load is recorded and logged. */
ge_status ge_registry_add_plugin(ge_registry *registry, const ge_plugin *plugin, const char *path,
                                 void *library, ge_error *error);
ge_status ge_registry_add_failure(ge_registry *registry, const char *path, const char *why,
                                  ge_error *error);
/* Every .so in `folder`, by name. */
ge_status ge_registry_load_folder(ge_registry *registry, const char *folder, ge_error *error);
/* The folder beside the library, then those of GENGINE_PLUGIN_PATH. */
ge_status ge_registry_load_bundled(ge_registry *registry, ge_error *error);

/* The definition that holds in `opset`, or NULL. */
const ge_schema *ge_registry_find_op(const ge_registry *registry, const char *name, int32_t opset);
/* The same for a name that a person wrote: it refuses private ops, and suggests the nearest. */
ge_status ge_registry_resolve_op(const ge_registry *registry, const char *name, int32_t opset,
                                 const ge_schema **schema, ge_error *error);

/* The plugin that registered an item of any of those lists. */
const ge_plugin_record *ge_plugin_of(const void *item);

/* The `offer` of the host table. */
ge_status ge_registry_offer(ge_registry *registry, ge_offer offer, const void *items, size_t count,
                            size_t item_size);
ge_status ge_registry_fail_with(ge_registry *registry, const char *format, va_list arguments);

#endif
