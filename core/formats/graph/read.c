/* Reads a model from any file: picks the reader by content, and follows imports. */
#include "reader.h"

#include <gengine/kit/output.h>

/* Text has no control characters but white space, and NULs only if it is UTF-16. */
static bool is_binary(const ge_mapping *file) {
    const unsigned char *bytes = file->bytes;
    if (file->size >= 4 &&
        (bytes[0] + bytes[1] == 0xff + 0xfe || (!bytes[0] && bytes[1] && !bytes[2] && bytes[3]) ||
         (bytes[0] && !bytes[1] && bytes[2] && !bytes[3] && (file->size < 5 || bytes[4])))) {
        return false;
    }
    for (size_t i = 0; i < file->size && i < 64; i++) {
        if (bytes[i] < '\t') {
            return true;
        }
    }
    return false;
}

static ge_status refuse_binary(ge_module *module, const ge_mapping *file) {
    if (file->size > 10 && memcmp((const char *)file->bytes + 6, "\0\0{", 3) == 0) {
        return ge_module_fail(module, GE_INVALID,
                              "a .safetensors file holds only weights; give it as the weights of "
                              "a graph file");
    }
    ge_status status = ge_module_fail(
        module, GE_INVALID, "this is neither a graph file nor a model that an importer knows");
    const ge_registry *registry = module->registry;
    const char *namesake = NULL;
    for (int32_t i = 0; i < registry->importers.count; i++) {
        const ge_importer *importer = registry->importers.items[i];
        ge_error_append(&module->error, "%s%s", i ? ", " : "; the importers are ", importer->name);
        if (file->path && importer->suffix && ge_path_has_suffix(file->path, importer->suffix)) {
            namesake = importer->name;
        }
    }
    if (namesake) {
        ge_error_append(&module->error, ". If it is for %s, it is cut short or has an old schema",
                        namesake);
    }
    if (registry->importers.count == 0) {
        ge_error_append(&module->error, "; no importer plugin is loaded");
    }
    return status;
}

/* Characters pasted from a web page, merge markers, and an expression that starts like YAML's own
 * syntax are hard to see, and mislead the parser. */
static void explain_misleading_text(ge_error *error, const ge_mapping *file) {
    static const struct {
        char bytes[8], what[28];
    } marks[] = {{"\xc2\xa0", "a no-break space"},
                 {"\xe2\x80\x8b", "a zero-width space"},
                 {"\xe2\x80\x98", "a curly quote"},
                 {"\xe2\x80\x9c", "a curly quote"},
                 {"\xe2\x88\x92", "a typeset minus"},
                 {"\xe2\x80\x93", "a typeset dash"},
                 {"```", "a Markdown fence"},
                 {"<<<<<<<", "a merge conflict marker"},
                 {"expr: !", "a '!' that needs quotes"},
                 {"expr: `", "a '`' that needs quotes"}};
    const char *text = file->bytes;
    int line = 1;
    bool in_comment = false;
    for (size_t at = 0; at < file->size && at < GE_MAX_TEXT_BYTES; at++) {
        line += text[at] == '\n';
        in_comment = text[at] == '#' || (in_comment && text[at] != '\n');
        for (size_t i = 0; !in_comment && i < GE_COUNT_OF(marks); i++) {
            const char *mark = marks[i].bytes;
            if (text[at] == mark[0] && strlen(mark) <= file->size - at &&
                memcmp(text + at, mark, strlen(mark)) == 0) {
                ge_error_append(error, "; line %d has %s, which may be the cause", line,
                                marks[i].what);
                return;
            }
        }
    }
}

static ge_status read_content(ge_loader *loader, ge_graph *graph, const ge_mapping *file,
                              ge_weights_override weights) {
    ge_module *module = loader->module;
    module->location = graph->location = (ge_location){.file = file->path};
    if (file->size == 0) {
        return ge_module_fail(module, GE_INVALID, "the file is empty");
    }
    GE_TRY(ge_file_check_kind(module, file));
    for (int32_t i = 0; i < module->registry->importers.count; i++) {
        const ge_importer *importer = module->registry->importers.items[i];
        if (!importer->recognize(file->bytes, file->size)) {
            continue;
        }
        if (weights.path) {
            return ge_module_fail(module, GE_INVALID,
                                  "this %s model has its own weights; only a graph file takes '%s'",
                                  importer->name, weights.path);
        }
        return ge_read_with_plugin(
            graph, file, (ge_plugin_reader){.name = importer->name, .import = importer->import});
    }
    if (is_binary(file)) {
        return refuse_binary(module, file);
    }
    ge_arena arena = {.heap = module->heap};
    ge_tree root;
    ge_status status = ge_tree_parse(module, &arena, file->bytes, file->size, true, &root);
    ge_module_drop_pages(module, file->bytes, file->size);
    if (status == GE_OK) {
        status = ge_read_document(loader, &arena, &root, graph, weights);
    }
    ge_arena_clear(&arena);
    if (status == GE_INVALID && module->location.file == file->path) {
        explain_misleading_text(&module->error, file);
    }
    return status;
}

/* Two imports with the same key give the same graph. */
static const char *import_key(ge_loader *loader, const char *path, const char *weights) {
    char real[PATH_MAX];
    return ge_arena_format(&loader->arena, "%s\n%s", realpath(path, real) ? real : path,
                           weights ? weights : "");
}

static ge_status read_file(ge_loader *loader, ge_graph *graph, const char *path, const char *key,
                           ge_weights_override weights) {
    ge_module *module = loader->module;
    if (!key || !ge_map_put(&loader->imports, &loader->arena, key, graph)) {
        return ge_module_fail_memory(module);
    }
    ge_mapping file = {0};
    GE_TRY(ge_module_open_file(module, path, graph == module->graphs.items[0], &file));
    ge_location before = module->location;
    loader->open[loader->depth++] = (struct ge_open_file){file.path, graph};
    GE_TRY(read_content(loader, graph, &file, weights));
    loader->depth--;
    module->location = before;
    return GE_OK;
}

static ge_status refuse_cycle(ge_loader *loader, const ge_graph *graph) {
    for (int32_t first = 0; first < loader->depth; first++) {
        if (loader->open[first].graph == graph) {
            ge_status status = ge_module_fail(loader->module, GE_INVALID, "an import cycle: ");
            for (int32_t i = first; i < loader->depth; i++) {
                ge_error_append(&loader->module->error, "%s imports ", loader->open[i].path);
            }
            ge_error_append(&loader->module->error, "%s", loader->open[first].path);
            return status;
        }
    }
    return GE_OK;
}

ge_status ge_read_import(ge_loader *loader, const char *name, const char *path, const char *weights,
                         ge_graph **graph) {
    ge_module *module = loader->module;
    const char *key = import_key(loader, path, weights);
    *graph = key ? ge_map_get(&loader->imports, key) : NULL;
    if (*graph) {
        return refuse_cycle(loader, *graph);
    }
    if (loader->depth > GE_MAX_IMPORT_DEPTH) {
        return ge_module_fail(module, GE_LIMIT, "imports nest deeper than the limit of %d",
                              GE_MAX_IMPORT_DEPTH);
    }
    *graph = ge_ir_add_graph(module, name);
    return *graph ? read_file(loader, *graph, path, key, (ge_weights_override){weights, false})
                  : module->error.status;
}

ge_status ge_module_read_file(ge_module *module, const char *path, const char *weights) {
    ge_loader loader = {.module = module, .arena = {.heap = module->heap}};
    const char *key = import_key(&loader, path, NULL);
    ge_status status = read_file(&loader, module->graphs.items[0], path, key,
                                 (ge_weights_override){weights, true});
    module->location = (ge_location){.file = module->graphs.items[0]->location.file};
    ge_arena_clear(&loader.arena);
    return status;
}

ge_status ge_module_read_memory(ge_module *module, const void *bytes, size_t size,
                                const char *weights) {
    ge_loader loader = {.module = module, .arena = {.heap = module->heap}, .depth = 1};
    ge_mapping file = {.bytes = bytes, .size = size};
    ge_status status =
        read_content(&loader, module->graphs.items[0], &file, (ge_weights_override){weights, true});
    module->location = (ge_location){0};
    ge_arena_clear(&loader.arena);
    return status;
}

ge_status ge_module_read_tree(ge_module *module, const ge_tree *root, const char *weights) {
    ge_loader loader = {.module = module, .arena = {.heap = module->heap}, .depth = 1};
    module->access.is_built_by_caller = true;
    ge_status status = ge_read_document(&loader, &loader.arena, root, module->graphs.items[0],
                                        (ge_weights_override){weights, true});
    ge_arena_clear(&loader.arena);
    return status;
}
