/* Writes a file through a temporary one, so that a failure or a kill leaves the old one whole. */
#include "file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum { MAX_ATTEMPTS = 10000 };

/* Not mkstemp, whose files ignore the umask. */
static int open_temporary(ge_output *output) {
    int descriptor = -1;
    errno = EEXIST;
    for (int attempt = 0; descriptor < 0 && errno == EEXIST && attempt < MAX_ATTEMPTS; attempt++) {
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

void ge_output_open(ge_output *output, const char *path) {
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
    output->descriptor =
        exists && !S_ISREG(old.st_mode) ? open(path, O_WRONLY | O_CLOEXEC) : open_temporary(output);
    output->failure = output->descriptor < 0 ? errno : 0;
    if (exists && output->temporary[0]) {
        fchmod(output->descriptor, old.st_mode & 0777);
    }
}

static void write_all(ge_output *output, const char *bytes, size_t size) {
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

void ge_output_write(ge_output *output, const void *bytes, size_t size) {
    output->total += size;
    if (size > sizeof output->buffer - output->used) {
        write_all(output, output->buffer, output->used);
        output->used = 0;
    }
    if (size > sizeof output->buffer) {
        write_all(output, bytes, size);
    } else if (size > 0) {
        memcpy(output->buffer + output->used, bytes, size);
        output->used += size;
    }
}

void ge_output_text(ge_output *output, const char *text) {
    ge_output_write(output, text, strlen(text));
}

void ge_output_format(ge_output *output, const char *format, ...) {
    char text[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    ge_output_text(output, text);
}

void ge_output_quoted(ge_output *output, const char *text, ge_escaping escaping) {
    ge_output_text(output, "\"");
    for (char piece[8]; *text;) {
        ge_output_write(output, piece, ge_utf8_escape(&text, escaping, piece));
    }
    ge_output_text(output, "\"");
}

static ge_status fail_writing(const ge_output *output, int number, ge_error *error) {
    return GE_FAIL(error, GE_IO, "cannot write '%s': %s", output->path, strerror(number));
}

ge_status ge_output_close(ge_output *output, ge_error *error) {
    write_all(output, output->buffer, output->used);
    if (!output->failure && output->temporary[0] && fsync(output->descriptor) != 0 &&
        errno != EINVAL) {
        output->failure = errno;
    }
    if (output->descriptor >= 0 && close(output->descriptor) != 0 && !output->failure) {
        output->failure = errno;
    }
    return output->failure ? fail_writing(output, output->failure, error) : GE_OK;
}

ge_status ge_output_commit(ge_output *output, ge_status status, ge_error *error) {
    if (!output->temporary[0]) {
        return status;
    }
    if (status == GE_OK && rename(output->temporary, output->target) != 0) {
        status = fail_writing(output, errno, error);
    }
    if (status != GE_OK) {
        unlink(output->temporary);
    }
    return status;
}
