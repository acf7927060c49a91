/* Reading and writing whole models. Failures go to module->error. */
#ifndef GE_CORE_FORMATS_READ_H
#define GE_CORE_FORMATS_READ_H

#include "ir/node.h"

/* Takes what the options say of files. They must last until the module is read. */
ge_status ge_module_set_file_options(ge_module *module, const ge_model_options *options);
/* Fill the module's main graph from a graph file or through an importer, by content. `weights` may
 * be NULL. The caller verifies the module afterwards. */
ge_status ge_module_read_file(ge_module *module, const char *path, const char *weights);
ge_status ge_module_read_memory(ge_module *module, const void *bytes, size_t size,
                                const char *weights);
/* Writes a verified module as YAML, and its large constants as safetensors beside that. */
ge_status ge_module_write(ge_module *module, const char *yaml_path);

/* For an importer: maps a file that module->location.file names. */
const void *ge_module_map_beside(ge_module *module, const char *path, size_t *size);

/* Gives each input without a sample rate that of the subgraph's input that it is passed to, and
 * then applies the caller's NULL-ended "[INPUT=]HZ". The module must be verified. */
ge_status ge_module_set_sample_rates(ge_module *module, const char *const *requests);

#endif
