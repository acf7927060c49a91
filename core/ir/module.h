/* A module: the graphs of one model, with its files and its one remembered failure.
 *
 * The first failure of a function that changes the IR stays in module->error. After it, those
 * functions do nothing and return NULL, so a caller may check once, at the end. */
#ifndef GE_CORE_IR_MODULE_H
#define GE_CORE_IR_MODULE_H

#include "base/bounds.h"
#include "base/mapping.h"
#include "plugin/registry.h"

/* Which files a model may name, beside those under its own folder. */
typedef struct ge_file_access {
    bool forbids_all;
    bool is_built_by_caller;       /* then the main graph's paths are the caller's own */
    const char *const *allow_dirs; /* the caller's, while the module is read */
} ge_file_access;

typedef struct ge_setting {
    const char *text; /* KEY=VALUE */
    bool was_read;
} ge_setting;

/* A model as read. It owns the names, attributes, constants and files, for its programs too. */
typedef struct ge_module {
    ge_heap *heap;
    const ge_registry *registry;
    ge_arena arena;
    ge_arena *scratch;          /* behind ge_graph_allocate, while a plugin's callback runs */
    GE_LIST(ge_graph *) graphs; /* the first is the main one */
    GE_LIST(ge_mapping) files;
    GE_LIST(const char *) missing; /* ops and features that an importer met and nothing offers */
    GE_LIST(ge_setting) settings;
    struct ge_constant *constants;
    ge_location location; /* a reader sets it; new nodes, values and failures take it */
    ge_file_access access;
    const char *cache_dir; /* or NULL */
    bool keeps_files_mapped;
    bool is_importing;     /* unknown ops get placeholders instead of failing at once */
    bool is_converting;    /* a rewrite of GE_STAGE_CONVERT is running */
    bool is_lowered;       /* the compiler has turned its control flow into dispatches */
    bool calls_are_impure; /* some subgraph has an impure op, so no call is dead */
    bool has_dead_code;    /* the caller has dropped outputs */
    bool has_random_ops;
    bool has_state;
    int32_t node_count, context_owner_count;
    int64_t next_symbol;
    pthread_mutex_t lock; /* for whoever compiles more of it once sessions may be running */
    ge_error error;       /* status is GE_OK until something fails */
} ge_module;

/* Makes a module with an empty main graph. */
ge_status ge_module_create(ge_heap *heap, const ge_registry *registry, ge_module **module,
                           ge_error *error);
void ge_module_destroy(ge_module *module);
/* Record the first failure, at module->location, and return its status. */
GE_PRINTF(3, 4)
ge_status ge_module_fail(ge_module *module, ge_status status, const char *format, ...);
ge_status ge_module_fail_memory(ge_module *module);
ge_status ge_module_fail_with(ge_module *module, ge_status status, const char *format,
                              va_list arguments);
/* Fails with the one message that lists module->missing. */
ge_status ge_module_fail_missing(ge_module *module);
/* Returns the module's status, and on failure copies its error. */
ge_status ge_module_status(const ge_module *module, ge_error *error);

/* Adds to the list of what no plugin offers. */
void ge_module_note_missing(ge_module *module, const char *what);
/* A copy that lives as long as the module. */
const char *ge_module_copy_string(ge_module *module, const char *text);

/* Maps a file, once for each path. One from the user may be a pipe, or NULL for standard input. */
ge_status ge_module_open_file(ge_module *module, const char *path, bool is_from_user,
                              ge_mapping *file);
/* Frees the files' bytes, and keeps their paths. */
void ge_module_close_files(ge_module *module, bool only_mapped);
/* The file whose bytes hold this address, or NULL. */
const ge_mapping *ge_module_file_at(const ge_module *module, const void *address);
/* Gives back the pages of a mapped range that will not be read soon. Other ranges are ignored. */
void ge_module_drop_pages(const ge_module *module, const void *bytes, size_t size);

#endif
