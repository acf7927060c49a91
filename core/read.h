/* Reading and writing whole models. Failures go to module->error. */
#ifndef GE_CORE_READ_H
#define GE_CORE_READ_H

#include "graph.h"

/* Fill the module's main graph from a graph file or through an importer, by content. `weights` may
 * be NULL. The caller verifies the module afterwards. */
ge_status ge_module_read_file(ge_module *module, const char *path, const char *weights);
ge_status ge_module_read_memory(ge_module *module, const void *bytes, size_t size,
                                const char *weights);
/* Writes a verified module as YAML, and its large constants as safetensors beside that. */
ge_status ge_module_write(ge_module *module, const char *yaml_path);

/* For an importer: maps a file inside the folder of module->location.file. */
const void *ge_module_map_beside(ge_module *module, const char *path, size_t *size);
/* Lets go of the pages of a mapped range that will not be read soon. Other ranges are ignored. */
void ge_module_drop_pages(const ge_module *module, const void *bytes, size_t size);
void ge_module_unmap_files(ge_module *module);

#endif
