/* Decides which files a model may read: those under its own folder or an allowed one. */
#include "file.h"

#include "kernel/cache.h"

static ge_status add_setting(ge_module *module, const char *setting) {
    if (!strchr(setting, '=')) {
        return GE_FAIL(&module->error, GE_INVALID, "the setting '%s' is not KEY=VALUE", setting);
    }
    ge_setting copy = {.text = ge_module_copy_string(module, setting)};
    return copy.text && GE_PUSH(&module->arena, &module->settings, copy)
               ? GE_OK
               : ge_module_fail_memory(module);
}

ge_status ge_module_set_read_options(ge_module *module, const ge_model_options *options) {
    module->keeps_files_mapped = options->flags & GE_MODEL_MAP_WEIGHTS;
    module->access = (ge_file_access){.forbids_all = options->flags & GE_MODEL_NO_FILES,
                                      .allow_dirs = options->allow_dirs};
    for (const char *const *at = options->settings; at && *at; at++) {
        GE_TRY(add_setting(module, *at));
    }
    for (const char *const *folder = options->allow_dirs; folder && *folder; folder++) {
        struct stat info;
        int cause = stat(*folder, &info) != 0 ? errno : S_ISDIR(info.st_mode) ? 0 : ENOTDIR;
        if (cause) {
            return ge_module_fail(module, GE_IO, "cannot allow the folder '%s': %s", *folder,
                                  strerror(cause));
        }
    }
    return options->cache_dir ? ge_cache_open(module, options->cache_dir) : GE_OK;
}

/* Resolves the links of `path`. For a file that is not there it gives the nearest folder that is,
 * so that the error does not tell a model what exists outside its folder. */
static bool resolve_links(const char *path, char real[PATH_MAX]) {
    char existing[PATH_MAX];
    snprintf(existing, sizeof existing, "%s", path);
    for (struct stat info; *existing && stat(existing, &info) != 0;) {
        existing[strlen(existing) - 1] = '\0';
        existing[ge_path_folder_length(existing)] = '\0';
    }
    return realpath(*existing ? existing : ".", real);
}

/* Neither path has links in it. */
static bool is_under(const char *target, const char *folder) {
    size_t length = strlen(folder);
    return length == 1 || (strncmp(target, folder, length) == 0 &&
                           (target[length] == '/' || target[length] == '\0'));
}

/* A model that is read from /dev/stdin does not own /dev, where /dev/shm holds others' files. */
static bool is_beside(const char *target, const char *file) {
    char folder[PATH_MAX];
    char real[PATH_MAX];
    snprintf(folder, sizeof folder, "%.*s.", ge_path_folder_length(file), file);
    return realpath(folder, real) && strcmp(real, "/dev") != 0 && is_under(target, real);
}

static bool may_read(const ge_module *module, const char *model, const char *path) {
    char target[PATH_MAX];
    char real[PATH_MAX];
    if (!resolve_links(path, target)) {
        return false;
    }
    for (const char *const *folder = module->access.allow_dirs; folder && *folder; folder++) {
        if (realpath(*folder, real) && is_under(target, real)) {
            return true;
        }
    }
    /* Download caches link both a model and its data into one other folder. */
    return is_beside(target, model) || (realpath(model, real) && is_beside(target, real));
}

ge_status ge_file_check_access(ge_module *module, const char *path, const char *resolved) {
    const char *model = module->location.file;
    bool is_from_caller = module->access.is_built_by_caller && !model;
    if (!is_from_caller && !may_read(module, model ? model : "", resolved)) {
        return ge_module_fail(module, GE_INVALID,
                              "the file '%s' leads outside the model's folder; put it beside the "
                              "model, or allow the folder that it lies in by --allow-dir",
                              path);
    }
    return GE_OK;
}

ge_status ge_file_resolve(ge_module *module, const char *path, char resolved[PATH_MAX]) {
    GE_TRY(module->error.status);
    if (module->access.forbids_all) {
        return ge_module_fail(module, GE_INVALID,
                              "the model names the file '%s', but file access is off", path);
    }
    const char *model = module->location.file ? module->location.file : "";
    int folder_length = path[0] == '/' ? 0 : ge_path_folder_length(model);
    if (snprintf(resolved, PATH_MAX, "%.*s%s", folder_length, model, path) >= PATH_MAX) {
        return ge_module_fail(module, GE_IO, "cannot read '%s': %s", path, strerror(ENAMETOOLONG));
    }
    return ge_file_check_access(module, path, resolved);
}

const void *ge_module_map_beside(ge_module *module, const char *path, size_t *size) {
    *size = 0;
    char resolved[PATH_MAX];
    ge_mapping file = {0};
    if (ge_file_resolve(module, path, resolved) != GE_OK ||
        ge_module_open_file(module, resolved, false, &file) != GE_OK ||
        (file.size < 1024 && ge_file_check_kind(module, &file) != GE_OK)) {
        return NULL;
    }
    *size = file.size;
    return file.bytes;
}
