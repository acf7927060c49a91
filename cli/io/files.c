/* Writes files and folders, and never over an input. */
#include "io.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

static bool is_same_file(const struct stat *target, const char *path) {
    struct stat other;
    return path && stat(path, &other) == 0 && other.st_dev == target->st_dev &&
           other.st_ino == target->st_ino;
}

bool check_not_an_input(const char *path, const options *arguments, const ge_model *model,
                        const input_set *inputs, ge_error *error) {
    struct stat target;
    if (stat(path, &target) != 0) {
        return true;
    }
    bool is_input =
        is_same_file(&target, arguments->labels) || is_same_file(&target, arguments->weights);
    for (size_t i = 0; ge_model_file(model, i); i++) {
        is_input |= is_same_file(&target, ge_model_file(model, i));
    }
    for (size_t i = 0; i < inputs->count; i++) {
        is_input |= is_same_file(&target, inputs->values[i]);
    }
    for (size_t i = 0; i < arguments->expected.count; i++) {
        const char *file = arguments->expected.items[i];
        for (; file; file = strchr(file, '=') ? strchr(file, '=') + 1 : NULL) {
            is_input |= is_same_file(&target, file);
        }
    }
    return !is_input ||
           fail(error, "%s: this command reads that file and will not overwrite it", path);
}

bool make_folder(const char *path, ge_error *error) {
    char *parent = format_text("%s", path);
    for (char *slash = strchr(parent + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
        *slash = '\0';
        mkdir(parent, 0777); /* a failure here makes the last one fail too */
        *slash = '/';
    }
    free(parent);
    struct stat info;
    int cause = mkdir(path, 0777) == 0 ? 0 : errno;
    return (stat(path, &info) == 0 && S_ISDIR(info.st_mode)) ||
           fail(error, "%s: cannot make the folder: %s", path, strerror(cause));
}

bool write_file(const char *path, void (*fill)(FILE *stream, const void *context),
                const void *context, ge_error *error) {
    /* A rename would replace a device or a pipe, where the user meant to write to it. */
    struct stat info;
    bool is_direct = stat(path, &info) == 0 && !S_ISREG(info.st_mode);
    char *target = is_direct ? NULL : realpath(path, NULL);
    const char *final = target ? target : path;
    char *temporary = format_text("%s.%ld.tmp", final, (long)getpid());
    FILE *stream = is_direct ? fopen(path, "w") : fopen(temporary, "wx");
    bool written = stream != NULL;
    if (stream) {
        fill(stream, context);
        written = fflush(stream) == 0 && !ferror(stream);
        written = written && (is_direct || fsync(fileno(stream)) == 0);
        written = fclose(stream) == 0 && written && (is_direct || rename(temporary, final) == 0);
    }
    if (!written) {
        fail(error, "%s: cannot write: %s", path, strerror(errno));
        if (stream && !is_direct) {
            unlink(temporary);
        }
    }
    free(temporary);
    free(target);
    return written;
}
