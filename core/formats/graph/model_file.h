/* Reads and writes whole models. Failures go to module->error. */
#ifndef GE_CORE_FORMATS_GRAPH_MODEL_FILE_H
#define GE_CORE_FORMATS_GRAPH_MODEL_FILE_H

#include "formats/file/file.h"
#include "formats/tree/tree.h"

#define GE_FORMAT_VERSION 1

/* Fill the module's main graph from a graph file or through an importer, by content. `weights` may
 * be NULL. The caller verifies the module afterwards. */
ge_status ge_module_read_file(ge_module *module, const char *path, const char *weights);
ge_status ge_module_read_memory(ge_module *module, const void *bytes, size_t size,
                                const char *weights);
/* The same from a tree that no file holds. */
ge_status ge_module_read_tree(ge_module *module, const ge_tree *root, const char *weights);
/* Whether a key of a node is one of op, in, out and name, and so cannot be an attribute. */
bool ge_is_reserved_key(const char *key);
/* Writes a verified module as YAML, and its large constants as safetensors beside that. */
ge_status ge_module_write(ge_module *module, const char *yaml_path);

/* Gives each input without a sample rate that of the subgraph's input that it is passed to, and
 * then applies the caller's NULL-ended "[INPUT=]HZ". The module must be verified. */
ge_status ge_module_set_sample_rates(ge_module *module, const char *const *requests);

#endif
