/* Hands a file to a plugin's importer or tensor reader. */
#include "file.h"

ge_status ge_read_with_plugin(ge_graph *graph, const ge_mapping *file, ge_plugin_reader reader) {
    ge_module *module = graph->module;
    ge_arena scratch = {.heap = module->heap};
    module->location = (ge_location){.file = file->path};
    module->scratch = &scratch;
    module->is_importing = true;
    ge_status status = reader.import ? reader.import(graph, file->bytes, file->size)
                                     : reader.read(graph, file->bytes, file->size, reader.port);
    module->is_importing = false;
    module->scratch = NULL;
    ge_arena_clear(&scratch);
    if (status == GE_NO_MEMORY) {
        return ge_module_fail_memory(module);
    }
    if (status != GE_OK) {
        return ge_module_fail(module, status, "the %s %s could not read this", reader.name,
                              reader.import ? "importer" : "reader");
    }
    return module->error.status;
}
