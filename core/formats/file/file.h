/* The files that a module is read from: which it may read, and what they hold. */
#ifndef GE_CORE_FORMATS_FILE_FILE_H
#define GE_CORE_FORMATS_FILE_FILE_H

#include "ir/node.h"

#include <gengine/kit/output.h>

/* For what runs once for each file, and so is compiled for size. */
#define GE_ONCE __attribute__((cold))

/* For an output that has failed. */
static inline ge_status ge_output_fail(const ge_output *output, ge_error *error) {
    return GE_FAIL(error, GE_IO, "cannot write '%s': %s", output->path, strerror(output->failure));
}

/* -- identify.c -- */

/* Fails if the file is a Git LFS pointer, a web page or a ZIP archive. */
ge_status ge_file_check_kind(ge_module *module, const ge_mapping *file);
/* Whether its name says that it holds raw elements, whatever they look like. */
bool ge_path_is_raw(const char *path);

typedef enum ge_match { GE_MATCH_NONE, GE_MATCH_START, GE_MATCH_WHOLE } ge_match;

/* Whether the bytes start with the signature, in which '?' is any byte. It raises `*best` to say
 * so, or to say that they are too few to tell. */
bool ge_signature_match(const char *signature, const void *bytes, size_t size, ge_match *best);

/* What must never be taken for raw elements, whether or not a plugin that reads it is loaded. */
typedef enum ge_file_kind {
    GE_FILE_OTHER,
    GE_FILE_NPY,
    GE_FILE_SOUND,
    GE_FILE_Y4M,
    GE_FILE_ENCODED /* a picture, or compressed video */
} ge_file_kind;

/* By the first bytes, and else by the name. `*best` is as for ge_signature_match. */
ge_file_kind ge_file_kind_of(const char *path, const void *bytes, size_t size, ge_match *best);

/* -- access.c -- */

/* Keeps the settings, and what the options say of files. Those must last until the module is read.
 */
ge_status ge_module_set_read_options(ge_module *module, const ge_model_options *options);
/* Finds a path that the file at module->location names, and fails if that may not read it. */
ge_status ge_file_resolve(ge_module *module, const char *path, char resolved[PATH_MAX]);
/* That check alone, for a path that has been found. */
ge_status ge_file_check_access(ge_module *module, const char *path, const char *resolved);
/* For an importer: maps a file that module->location.file names. */
const void *ge_module_map_beside(ge_module *module, const char *path, size_t *size);

/* -- plugin_reader.c -- */

/* One of an importer's two functions, or else a tensor reader's with its port. */
typedef struct ge_plugin_reader {
    const char *name;
    ge_status (*import)(ge_graph *, const void *, size_t);
    ge_status (*read)(ge_graph *, const void *, size_t, const ge_port *);
    const ge_port *port;
} ge_plugin_reader;

ge_status ge_read_with_plugin(ge_graph *graph, const ge_mapping *file, ge_plugin_reader reader);

#endif
