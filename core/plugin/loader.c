/* Finds plugins' shared objects and opens them. */
#include "registry.h"

#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <unistd.h>

static bool is_loaded(const ge_registry *registry, const void *library) {
    for (int32_t i = 0; i < registry->plugins.count; i++) {
        if (registry->plugins.items[i]->library == library) {
            return true;
        }
    }
    return false;
}

/* Under OMP_PROC_BIND, an OpenMP runtime that a plugin's library brings along pins the thread that
 * loads it, which would leave the caller and the engine one CPU. */
static void *open_library(const char *path) {
    cpu_set_t before[8]; /* Linux has at most 8,192 CPUs */
    cpu_set_t after[8];
    bool is_known = sched_getaffinity(0, sizeof before, before) == 0;
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (is_known && sched_getaffinity(0, sizeof after, after) == 0 &&
        !CPU_EQUAL_S(sizeof before, before, after)) {
        sched_setaffinity(0, sizeof before, before);
    }
    return library;
}

static ge_status load_file(ge_registry *registry, const char *path, ge_error *error) {
    void *library = open_library(path);
    if (!library) {
        ge_error why;
        const char *reason = dlerror();
        size_t length = strlen(path);
        if (reason && strncmp(reason, path, length) == 0 && reason[length] == ':') {
            reason += length + 2;
        }
        ge_error_write(&why, GE_INVALID, NULL, "it is not a plugin that this system can open: %s",
                       reason ? reason : "unknown cause");
        return ge_registry_add_failure(registry, path, why.message, error);
    }
    if (is_loaded(registry, library)) {
        dlclose(library);
        return GE_OK;
    }
    const ge_plugin *const *entry = dlsym(library, "ge_plugin_entry");
    if (!entry || !*entry) {
        dlclose(library);
        return ge_registry_add_failure(
            registry, path, "it lacks the symbol ge_plugin_entry, which GE_PLUGIN defines", error);
    }
    return ge_registry_add_plugin(registry, *entry, path, library, error);
}

static int compare_paths(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

ge_status ge_registry_load_folder(ge_registry *registry, const char *folder, ge_error *error) {
    DIR *listing = opendir(folder);
    if (!listing) {
        ge_error why;
        ge_error_write(&why, GE_IO, NULL, "the folder cannot be read: %s", strerror(errno));
        return ge_registry_add_failure(registry, folder, why.message, error);
    }
    GE_LIST(const char *) paths = {0};
    bool ok = true;
    for (const struct dirent *entry = readdir(listing); ok && entry; entry = readdir(listing)) {
        const char *suffix = strrchr(entry->d_name, '.');
        if (entry->d_name[0] != '.' && suffix && strcmp(suffix, ".so") == 0) {
            const char *path = ge_arena_format(&registry->arena, "%s/%s", folder, entry->d_name);
            ok = path && GE_PUSH(&registry->arena, &paths, path);
        }
    }
    closedir(listing);
    if (!ok) {
        return ge_heap_fail(registry->arena.heap, error);
    }
    if (paths.count > 0) {
        qsort(paths.items, (size_t)paths.count, sizeof paths.items[0], compare_paths);
    }
    for (int32_t i = 0; i < paths.count; i++) {
        GE_TRY(load_file(registry, paths.items[i], error));
    }
    return GE_OK;
}

/* The folder gengine/ beside the shared library. A program that has the library linked in has no
 * such place, and uses the one that `configure` chose. */
static bool find_beside_library(char *folder, size_t size) {
    Dl_info library;
    Dl_info program;
    char path[PATH_MAX];
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the program's headers lie in its own image. */
    const void *in_program = (const void *)getauxval(AT_PHDR);
    if (!dladdr((const void *)find_beside_library, &library) || !dladdr(in_program, &program) ||
        library.dli_fbase == program.dli_fbase || !realpath(library.dli_fname, path)) {
        return false;
    }
    *strrchr(path, '/') = '\0';
    return snprintf(folder, size, "%s/gengine", path) < (int)size && access(folder, F_OK) == 0;
}

ge_status ge_registry_load_bundled(ge_registry *registry, ge_error *error) {
    char beside[PATH_MAX];
    if (find_beside_library(beside, sizeof beside)) {
        GE_TRY(ge_registry_load_folder(registry, beside, error));
    } else if (access(GE_PLUGIN_DIR, F_OK) == 0) {
        GE_TRY(ge_registry_load_folder(registry, GE_PLUGIN_DIR, error));
    }
    const char *variable = secure_getenv("GENGINE_PLUGIN_PATH");
    char *folders = ge_arena_string(&registry->arena, variable);
    if (variable && !folders) {
        return ge_heap_fail(registry->arena.heap, error);
    }
    /* An empty entry would mean the working directory to a shell. Here it means nothing. */
    for (const char *folder = strsep(&folders, ":"); folder; folder = strsep(&folders, ":")) {
        if (*folder) {
            GE_TRY(ge_registry_load_folder(registry, folder, error));
        }
    }
    return GE_OK;
}
