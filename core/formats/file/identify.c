/* Identifies a file by its path or its first bytes, before it is parsed. */
#include "file.h"

#include <strings.h>

bool ge_path_has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

static bool starts_with(const char *text, size_t size, const char *start) {
    return size >= strlen(start) && strncasecmp(text, start, strlen(start)) == 0;
}

static bool has_near_start(const char *text, size_t size, const char *part) {
    for (size_t i = 0; i < size && i < 512; i++) {
        if (starts_with(text + i, size - i, part)) {
            return true;
        }
    }
    return false;
}

ge_status ge_file_check_kind(ge_module *module, const ge_mapping *file) {
    const char *text = file->bytes;
    size_t size = file->size;
    for (; size > 0 && *text && strchr(" \t\r\n\xef\xbb\xbf", *text); size--) {
        text++;
    }
    const char *what = NULL;
    if (starts_with(text, size, "version https://git-lfs")) {
        what = "a Git LFS pointer, not the file that it stands for; run 'git lfs pull'";
    } else if (starts_with(text, size, "<") && (has_near_start(text, size, "<html") ||
                                                has_near_start(text, size, "<!doctype html"))) {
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
