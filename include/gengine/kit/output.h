/* Writes a file atomically, through a temporary one, so that a failure or a kill leaves the old
 * one whole. Unlike the rest of the kit it needs POSIX: with -std=c11, define _XOPEN_SOURCE=700. */
#ifndef GENGINE_KIT_OUTPUT_H
#define GENGINE_KIT_OUTPUT_H

#include "utf8.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/stat.h>
#include <unistd.h>

/* A file that replaces `path` only once all of it is on the disk. */
typedef struct ge_output {
    const char *path;
    char target[PATH_MAX];    /* where the path leads, so that a link stays a link */
    char temporary[PATH_MAX]; /* empty if there is none to rename or remove */
    int descriptor;
    int failure;    /* the first errno, after which nothing more is written */
    size_t used;    /* of the buffer */
    uint64_t total; /* bytes given, written or not */
    char buffer[8192];
} ge_output;

/* The length of the folder in `path`, with its last slash. */
static inline int ge_path_folder_length(const char *path) {
    const char *slash = strrchr(path, '/');
    return slash ? (int)(slash - path) + 1 : 0;
}

/* Whether the path ends in `suffix`, in any letter case. */
static inline bool ge_path_has_suffix(const char *path, const char *suffix) {
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

/* Whether two paths, of which the second may be NULL, lead to one file that exists. */
static inline bool ge_is_same_file(const char *path, const char *other) {
    struct stat a;
    struct stat b;
    return other && stat(path, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* Makes the folders above `path`, which is changed meanwhile. A failure shows when it is used. */
static inline void ge_path_make_parents(char *path) {
    for (char *slash = path; *path && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0777);
    }
}

/* Not mkstemp, whose files ignore the umask. */
static inline int ge_output_open_temporary(ge_output *output) {
    int descriptor = -1;
    errno = EEXIST;
    for (int attempt = 0; descriptor < 0 && errno == EEXIST && attempt < 10000; attempt++) {
        if (snprintf(output->temporary, sizeof output->temporary, "%.*s.gengine-%ld-%d.tmp",
                     ge_path_folder_length(output->target), output->target, (long)getpid(),
                     attempt) >= PATH_MAX) {
            errno = ENAMETOOLONG;
            break;
        }
        descriptor = open(output->temporary, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
    }
    if (descriptor < 0) {
        output->temporary[0] = '\0';
    }
    return descriptor;
}

/* A failure, here or in a write, shows in ge_output_close. `path` must outlive the output. */
GE_OUT_OF_LINE void ge_output_open(ge_output *output, const char *path) {
    output->path = path;
    output->temporary[0] = '\0';
    output->used = output->total = 0;
    struct stat old;
    bool exists = stat(path, &old) == 0;
    if (!realpath(path, output->target) &&
        snprintf(output->target, sizeof output->target, "%s", path) >= PATH_MAX) {
        output->descriptor = -1;
        output->failure = ENAMETOOLONG;
        return;
    }
    /* A rename would put a plain file in the place of a device or a pipe. */
    output->descriptor = exists && !S_ISREG(old.st_mode) ? open(path, O_WRONLY | O_CLOEXEC)
                                                         : ge_output_open_temporary(output);
    output->failure = output->descriptor < 0 ? errno : 0;
    if (exists && output->temporary[0]) {
        fchmod(output->descriptor, old.st_mode & 0777);
    }
}

static inline void ge_output_write_unbuffered(ge_output *output, const char *bytes, size_t size) {
    while (size > 0 && !output->failure) {
        ssize_t written = write(output->descriptor, bytes, size);
        if (written > 0) {
            bytes += written;
            size -= (size_t)written;
        } else if (written == 0 || errno != EINTR) {
            output->failure = written == 0 ? EIO : errno;
        }
    }
}

GE_OUT_OF_LINE void ge_output_write(ge_output *output, const void *bytes, size_t size) {
    output->total += size;
    if (size > sizeof output->buffer - output->used) {
        ge_output_write_unbuffered(output, output->buffer, output->used);
        output->used = 0;
    }
    if (size > sizeof output->buffer) {
        ge_output_write_unbuffered(output, bytes, size);
    } else if (size > 0) {
        memcpy(output->buffer + output->used, bytes, size);
        output->used += size;
    }
}

GE_OUT_OF_LINE void ge_output_text(ge_output *output, const char *text) {
    ge_output_write(output, text, strlen(text));
}

/* For short pieces such as numbers, of up to 255 bytes. */
GE_PRINTF(2, 3) static inline void ge_output_format(ge_output *output, const char *format, ...) {
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ge_output_text(output, text);
}

static inline void ge_output_quoted(ge_output *output, const char *text, ge_escaping escaping) {
    ge_output_text(output, "\"");
    for (char piece[8]; *text;) {
        ge_output_write(output, piece, ge_utf8_escape(&text, escaping, piece));
    }
    ge_output_text(output, "\"");
}

/* Flushes and closes the temporary file. False if anything has failed since ge_output_open. */
GE_OUT_OF_LINE bool ge_output_close(ge_output *output) {
    ge_output_write_unbuffered(output, output->buffer, output->used);
    if (!output->failure && output->temporary[0] && fsync(output->descriptor) != 0 &&
        errno != EINVAL) {
        output->failure = errno;
    }
    if (output->descriptor >= 0 && close(output->descriptor) != 0 && !output->failure) {
        output->failure = errno;
    }
    return !output->failure;
}

/* Renames the closed file if it is `wanted`, and else removes it. True if it is now in place. */
static inline bool ge_output_commit(ge_output *output, bool wanted) {
    wanted = wanted && !output->failure;
    if (wanted && output->temporary[0] && rename(output->temporary, output->target) != 0) {
        output->failure = errno;
    }
    if ((!wanted || output->failure) && output->temporary[0]) {
        unlink(output->temporary);
    }
    return wanted && !output->failure;
}

#endif
