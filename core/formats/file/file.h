/* The files that a module is read from, and files that are written whole or not at all. */
#ifndef GE_CORE_FORMATS_FILE_FILE_H
#define GE_CORE_FORMATS_FILE_FILE_H

#include "ir/node.h"

#include <gengine/kit/utf8.h>
#include <limits.h>

/* -- identify.c -- */

/* Fails if the file is a Git LFS pointer, a web page or a ZIP archive. */
ge_status ge_file_check_kind(ge_module *module, const ge_mapping *file);
/* Whether `path` is another way to a file that the module was read from. */
bool ge_file_is_source(const ge_module *module, const char *path);
/* The length of the folder in `path`, with its last slash. */
int ge_path_folder_length(const char *path);
/* Ignores letter case. */
bool ge_path_has_suffix(const char *path, const char *suffix);

/* -- access.c -- */

/* Keeps what the options say of files. They must last until the module is read. */
ge_status ge_module_set_file_options(ge_module *module, const ge_model_options *options);
/* Finds a path that the file at module->location names, and fails if that may not read it. */
ge_status ge_file_resolve(ge_module *module, const char *path, char resolved[PATH_MAX]);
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

/* -- output.c -- */

/* A file that replaces `path` only once all of it is on the disk. */
typedef struct ge_output {
    const char *path;
    char target[PATH_MAX];    /* where the path leads, so that a link stays a link */
    char temporary[PATH_MAX]; /* empty if there is none to rename or remove */
    int descriptor;
    int failure;    /* the first errno, after which nothing more is written */
    size_t used;    /* of the buffer */
    uint64_t total; /* bytes given, written or not */
    char buffer[8192];
} ge_output;

void ge_output_open(ge_output *output, const char *path);
void ge_output_write(ge_output *output, const void *bytes, size_t size);
void ge_output_text(ge_output *output, const char *text);
/* For short pieces such as numbers, of up to 127 bytes. */
GE_PRINTF(2, 3) void ge_output_format(ge_output *output, const char *format, ...);
/* In double quotes, with escapes that mean the same in JSON and in YAML. */
void ge_output_quoted(ge_output *output, const char *text, ge_escaping escaping);
/* Flushes and closes the temporary file, and reports any failure since ge_output_open. */
ge_status ge_output_close(ge_output *output, ge_error *error);
/* Renames the closed file if `status` is GE_OK, and else removes it. Returns the final status. */
ge_status ge_output_commit(ge_output *output, ge_status status, ge_error *error);

#endif
