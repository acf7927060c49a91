/* A module's lifetime, its files and its one remembered failure. */
#include "graph.h"

enum { MOST_MISSING_LISTED = 200 };

ge_status ge_module_create(ge_heap *heap, const ge_registry *registry, ge_module **module,
                           ge_error *error) {
    *module = ge_heap_zeroed(heap, 1, sizeof **module);
    if (!*module) {
        return ge_heap_fail(heap, error);
    }
    (*module)->heap = heap;
    (*module)->registry = registry;
    (*module)->arena.heap = heap;
    pthread_mutex_init(&(*module)->lock, NULL);
    (*module)->next_symbol = GE_UNKNOWN - 1;
    if (!ge_ir_add_graph(*module, "main")) {
        ge_module_destroy(*module);
        *module = NULL;
        return ge_heap_fail(heap, error);
    }
    return GE_OK;
}

void ge_module_close_files(ge_module *module, bool only_mapped) {
    for (int32_t i = 0; i < module->files.count; i++) {
        if (module->files.items[i].is_mapped || !only_mapped) {
            ge_mapping_close(&module->files.items[i], module->heap);
        }
    }
}

void ge_module_destroy(ge_module *module) {
    if (!module) {
        return;
    }
    for (ge_constant *constant = module->constants; constant; constant = constant->next) {
        if (constant->owned) {
            ge_heap_free(module->heap, constant->tensor.data, ge_tensor_bytes(&constant->tensor));
        }
        constant->owned = false;
        constant->tensor.data = NULL;
    }
    for (int32_t i = 0; i < module->graphs.count; i++) {
        ge_graph_destroy(module->graphs.items[i]);
    }
    ge_module_close_files(module, false);
    pthread_mutex_destroy(&module->lock);
    ge_arena_clear(&module->arena);
    ge_heap_free(module->heap, module, sizeof *module);
}

ge_status ge_module_fail_missing(ge_module *module) {
    ge_location file = {.file = module->files.count > 0 ? module->files.items[0].path : NULL};
    ge_error_write(&module->error, GE_UNSUPPORTED, &file,
                   "no loaded plugin has what this model needs, though a plugin can add an op: ");
    for (int32_t i = 0; i < module->missing.count; i++) {
        ge_error_append(&module->error, "%s%s", i > 0 ? ", " : "", module->missing.items[i]);
    }
    return GE_UNSUPPORTED;
}

ge_status ge_module_fail_with(ge_module *module, ge_status status, const char *format,
                              va_list arguments) {
    if (module->error.status != GE_OK) {
        return module->error.status;
    }
    /* What goes wrong after a missing op is most likely its consequence. */
    if (module->missing.count > 0 && (status == GE_INVALID || status == GE_UNSUPPORTED)) {
        return ge_module_fail_missing(module);
    }
    status = status == GE_OK ? GE_FAILED : status;
    ge_error_format(&module->error, status, &module->location, format, arguments);
    return status;
}

ge_status ge_module_fail(ge_module *module, ge_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    status = ge_module_fail_with(module, status, format, arguments);
    va_end(arguments);
    return status;
}

ge_status ge_module_fail_memory(ge_module *module) {
    return module->error.status == GE_OK ? ge_heap_fail(module->heap, &module->error)
                                         : module->error.status;
}

ge_status ge_module_status(const ge_module *module, ge_error *error) {
    if (module->error.status != GE_OK && error) {
        *error = module->error;
    }
    return module->error.status;
}

void ge_module_note_missing(ge_module *module, const char *what) {
    for (int32_t i = 0; i < module->missing.count; i++) {
        if (strcmp(module->missing.items[i], what) == 0) {
            return;
        }
    }
    if (module->missing.count < MOST_MISSING_LISTED) {
        const char *copy = ge_arena_string(&module->arena, what);
        if (!copy || !GE_PUSH(&module->arena, &module->missing, copy)) {
            ge_module_fail_memory(module);
        }
    }
}

const char *ge_module_copy_string(ge_module *module, const char *text) {
    const char *copy = ge_arena_string(&module->arena, text);
    if (text && !copy) {
        ge_module_fail_memory(module);
    }
    return copy;
}

ge_status ge_module_open_file(ge_module *module, const char *path, bool is_from_user,
                              ge_mapping *file) {
    for (int32_t i = module->files.count - 1; path && i >= 0; i--) {
        if (strcmp(module->files.items[i].path, path) == 0) {
            *file = module->files.items[i];
            return GE_OK;
        }
    }
    ge_error why = {0};
    *file = (ge_mapping){.path = path ? ge_arena_string(&module->arena, path) : "standard input",
                         .is_standard_input = !path};
    if (file->path && ge_mapping_open(file, module->heap, is_from_user, &why) == GE_OK &&
        GE_PUSH(&module->arena, &module->files, *file)) {
        return GE_OK;
    }
    ge_mapping_close(file, module->heap);
    return why.status != GE_OK ? ge_module_fail(module, why.status, "%s", why.message)
                               : ge_module_fail_memory(module);
}

const ge_mapping *ge_module_file_at(const ge_module *module, const void *address) {
    for (int32_t i = 0; i < module->files.count; i++) {
        if (ge_mapping_holds(&module->files.items[i], address)) {
            return &module->files.items[i];
        }
    }
    return NULL;
}

void ge_module_drop_pages(const ge_module *module, const void *bytes, size_t size) {
    const size_t smallest_page = 4096; /* spares most constants the search */
    const ge_mapping *file = size >= smallest_page ? ge_module_file_at(module, bytes) : NULL;
    if (file) {
        ge_mapping_drop_pages(file, bytes, size);
    }
}
