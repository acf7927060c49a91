/* Maps the files that a module is read from. */
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <strings.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

int ge_path_folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

bool ge_path_has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

static ge_status fail_reading(ge_module *module, const char *path, int number) {
    return ge_module_fail(module, number == ENOMEM ? GE_NO_MEMORY : GE_IO, "cannot read '%s': %s",
                          path, strerror(number));
}

static void release(ge_module *module, const ge_mapping *file) {
    if (file->is_mapped) {
        munmap((void *)file->bytes, file->size);
    } else {
        ge_heap_free(module->heap, (void *)file->bytes, file->size);
    }
}

/* Moves the first `used` bytes to a heap block of another size. */
static ge_status resize(ge_module *module, ge_mapping *file, size_t used, size_t size) {
    void *bytes = ge_heap_allocate(module->heap, size);
    if (!bytes) {
        return ge_module_fail_memory(module);
    }
    if (used > 0) {
        memcpy(bytes, file->bytes, used);
    }
    release(module, file);
    file->bytes = bytes;
    file->size = size;
    return GE_OK;
}

static ge_status read_stream(ge_module *module, int descriptor, ge_mapping *file) {
    size_t used = 0;
    for (;;) {
        if (used == GE_MAX_PIPED_BYTES) {
            return ge_module_fail(module, GE_LIMIT,
                                  "'%s' reaches the limit of 1 GiB for a pipe; save it to a file",
                                  file->path);
        }
        if (used == file->size) {
            GE_TRY(resize(module, file, used, used ? 2 * used : 65536));
        }
        ssize_t got = read(descriptor, (char *)file->bytes + used, file->size - used);
        if (got == 0) {
            return resize(module, file, used, used);
        }
        if (got < 0 && errno != EINTR) {
            return fail_reading(module, file->path, errno);
        }
        used += got > 0 ? (size_t)got : 0;
    }
}

static ge_status load(ge_module *module, int descriptor, bool is_from_user, ge_mapping *file) {
    struct stat facts;
    if (fstat(descriptor, &facts) != 0) {
        return fail_reading(module, file->path, errno);
    }
    if (!S_ISREG(facts.st_mode) && !S_ISDIR(facts.st_mode) && !is_from_user) {
        return ge_module_fail(module, GE_IO, "cannot read '%s': it is not a regular file",
                              file->path);
    }
    if (!S_ISREG(facts.st_mode) || facts.st_size == 0) {
        return read_stream(module, descriptor, file);
    }
    if ((uintmax_t)facts.st_size > PTRDIFF_MAX) {
        return fail_reading(module, file->path, EFBIG);
    }
    void *bytes = mmap(NULL, (size_t)facts.st_size, PROT_READ, MAP_PRIVATE, descriptor, 0);
    if (bytes == MAP_FAILED) {
        return errno == ENODEV ? read_stream(module, descriptor, file)
                               : fail_reading(module, file->path, errno);
    }
    *file = (ge_mapping){file->path, bytes, (size_t)facts.st_size, true};
    return GE_OK;
}

ge_status ge_file_map(ge_module *module, const char *path, bool is_from_user, ge_mapping *file) {
    for (int32_t i = module->files.count - 1; i >= 0; i--) {
        if (strcmp(module->files.items[i].path, path) == 0) {
            *file = module->files.items[i];
            return GE_OK;
        }
    }
    *file = (ge_mapping){.path = ge_arena_string(&module->arena, path)};
    if (!file->path) {
        return ge_module_fail_memory(module);
    }
    /* Opening a named pipe would wait for a writer, which only the user can ask for. */
    int descriptor = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | (is_from_user ? 0 : O_NONBLOCK));
    if (descriptor < 0) {
        return fail_reading(module, path, errno);
    }
    ge_status status = load(module, descriptor, is_from_user, file);
    close(descriptor);
    if (status == GE_OK && !GE_PUSH(&module->arena, &module->files, *file)) {
        status = ge_module_fail_memory(module);
    }
    if (status != GE_OK) {
        release(module, file);
    }
    return status;
}

void ge_module_release_files(ge_module *module, bool only_mapped) {
    for (int32_t i = 0; i < module->files.count; i++) {
        ge_mapping *file = &module->files.items[i];
        if (file->is_mapped || !only_mapped) {
            release(module, file);
            *file = (ge_mapping){.path = file->path};
        }
    }
}

const ge_mapping *ge_module_file_at(const ge_module *module, const void *address) {
    for (int32_t i = 0; i < module->files.count; i++) {
        const ge_mapping *file = &module->files.items[i];
        if ((uintptr_t)address - (uintptr_t)file->bytes < file->size) {
            return file;
        }
    }
    return NULL;
}

void ge_module_drop_pages(const ge_module *module, const void *bytes, size_t size) {
    uintptr_t page = (uintptr_t)sysconf(_SC_PAGESIZE);
    size_t head = (page - (uintptr_t)bytes % page) % page;
    const ge_mapping *file = size >= head + page ? ge_module_file_at(module, bytes) : NULL;
    if (file && file->is_mapped &&
        size <= file->size - ((uintptr_t)bytes - (uintptr_t)file->bytes)) {
        madvise((char *)bytes + head, (size - head) / page * page, MADV_DONTNEED);
    }
}

bool ge_file_is_source(const ge_module *module, const char *path) {
    struct stat target;
    if (stat(path, &target) != 0) {
        return false;
    }
    for (int32_t i = 0; i < module->files.count; i++) {
        struct stat source;
        if (stat(module->files.items[i].path, &source) == 0 && source.st_dev == target.st_dev &&
            source.st_ino == target.st_ino) {
            return true;
        }
    }
    return false;
}

const void *ge_module_map_beside(ge_module *module, const char *path, size_t *size) {
    *size = 0;
    char resolved[PATH_MAX];
    ge_mapping file = {0};
    if (ge_file_resolve(module, path, resolved) != GE_OK ||
        ge_file_map(module, resolved, false, &file) != GE_OK ||
        (file.size < 1024 && ge_file_refuse_impostor(module, &file) != GE_OK)) {
        return NULL;
    }
    *size = file.size;
    return file.bytes;
}

static bool starts_with(const char *text, size_t size, const char *start) {
    return size >= strlen(start) && strncasecmp(text, start, strlen(start)) == 0;
}

static bool holds_early(const char *text, size_t size, const char *part) {
    for (size_t i = 0; i < size && i < 512; i++) {
        if (starts_with(text + i, size - i, part)) {
            return true;
        }
    }
    return false;
}

ge_status ge_file_refuse_impostor(ge_module *module, const ge_mapping *file) {
    const char *text = file->bytes;
    size_t size = file->size;
    for (; size > 0 && *text && strchr(" \t\r\n\xef\xbb\xbf", *text); size--) {
        text++;
    }
    const char *what = NULL;
    if (starts_with(text, size, "version https://git-lfs")) {
        what = "a Git LFS pointer, not the file that it stands for; run 'git lfs pull'";
    } else if (starts_with(text, size, "<") &&
               (holds_early(text, size, "<html") || holds_early(text, size, "<!doctype html"))) {
        what = "an HTML page, not the file that it shows; download that by its direct link";
    } else if (starts_with(text, size, "PK\3\4")) {
        what = "a ZIP archive, as .npz, .pt and .keras files are; unpack or export what it holds";
    }
    if (!what) {
        return GE_OK;
    }
    module->location = (ge_location){.file = file->path};
    return ge_module_fail(module, GE_INVALID, "this is %s", what);
}
