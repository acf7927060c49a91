/* Identifies a file by its path or its first bytes, before it is parsed. */
#include "file.h"

#include <strings.h>

/* MindSpore Lite's benchmark numbers several inputs: x.bin_1, x.bin_2. */
GE_ONCE bool ge_path_is_raw(const char *path) {
    const char *dot = strrchr(path, '.');
    return ge_path_has_suffix(path, ".bin") || ge_path_has_suffix(path, ".raw") ||
           (dot && strncmp(dot, ".bin_", 5) == 0 && dot[5] >= '0' && dot[5] <= '9');
}

GE_ONCE bool ge_signature_match(const char *signature, const void *bytes, size_t size,
                                ge_match *best) {
    size_t at = 0;
    while (signature[at] && at < size &&
           (signature[at] == '?' || signature[at] == ((const char *)bytes)[at])) {
        at++;
    }
    ge_match match = !signature[at] ? GE_MATCH_WHOLE : at == size ? GE_MATCH_START : GE_MATCH_NONE;
    *best = match > *best ? match : *best;
    return match == GE_MATCH_WHOLE;
}

GE_ONCE ge_file_kind ge_file_kind_of(const char *path, const void *bytes, size_t size,
                                     ge_match *best) {
    static const struct {
        char text[13]; /* a signature, or a suffix */
        unsigned char kind;
    } marks[] = {{"\x93NUMPY", GE_FILE_NPY},
                 {"RIF?????WAVE", GE_FILE_SOUND},
                 {"RF64????WAVE", GE_FILE_SOUND},
                 {"FORM????AIF", GE_FILE_SOUND},
                 {"fLaC", GE_FILE_SOUND},
                 {"OggS", GE_FILE_SOUND},
                 {"ID3", GE_FILE_SOUND},
                 {"YUV4MPEG2", GE_FILE_Y4M},
                 {"\x89PNG", GE_FILE_ENCODED},
                 {"\xff\xd8\xff\xe0", GE_FILE_ENCODED},
                 {"\xff\xd8\xff\xe1", GE_FILE_ENCODED},
                 {".npy", GE_FILE_NPY},
                 {".wav", GE_FILE_SOUND},
                 {".mp3", GE_FILE_SOUND},
                 {".flac", GE_FILE_SOUND},
                 {".y4m", GE_FILE_Y4M},
                 {".png", GE_FILE_ENCODED},
                 {".jpg", GE_FILE_ENCODED},
                 {".mp4", GE_FILE_ENCODED},
                 {".mkv", GE_FILE_ENCODED},
                 {".mov", GE_FILE_ENCODED},
                 {".webm", GE_FILE_ENCODED},
                 {".avi", GE_FILE_ENCODED},
                 {".m4a", GE_FILE_ENCODED}};
    for (size_t i = 0; i < GE_COUNT_OF(marks); i++) {
        if (marks[i].text[0] == '.' ? ge_path_has_suffix(path, marks[i].text)
                                    : ge_signature_match(marks[i].text, bytes, size, best)) {
            return (ge_file_kind)marks[i].kind;
        }
    }
    return GE_FILE_OTHER;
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
