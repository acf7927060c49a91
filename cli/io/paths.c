/* Lists a folder in sorted batches, or reads paths from standard input. */
#include "io.h"

#include <errno.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>

#define BATCH_SIZE 8192

static int compare_names(const void *a, const void *b) {
    return strcmp(*(char *const *)a, *(char *const *)b);
}

static void keep_first(path_source *source, size_t count) {
    qsort(source->batch, source->batch_count, sizeof *source->batch, compare_names);
    while (source->batch_count > count) {
        free(source->batch[--source->batch_count]);
    }
}

/* A broken link counts as a file, so that it is reported. */
static bool is_file(DIR *listing, const struct dirent *entry) {
    struct stat info;
    return entry->d_name[0] != '.' &&
           (entry->d_type == DT_REG || fstatat(dirfd(listing), entry->d_name, &info, 0) != 0 ||
            S_ISREG(info.st_mode));
}

/* Reads the whole folder for the first names that sort after the last batch. */
static void read_batch(path_source *source) {
    char *last = source->batch_count ? source->batch[--source->batch_count] : NULL;
    const char *limit = NULL; /* names from here on have no place in this batch */
    keep_first(source, 0);
    rewinddir(source->listing);
    size_t later = 0;
    const struct dirent *entry = NULL;
    for (errno = 0; (entry = readdir(source->listing)); errno = 0) {
        if ((last && strcmp(entry->d_name, last) <= 0) || !is_file(source->listing, entry)) {
            continue;
        }
        later++;
        if (!limit || strcmp(entry->d_name, limit) < 0) {
            source->batch[source->batch_count++] = format_text("%s", entry->d_name);
        }
        if (source->batch_count == 2 * BATCH_SIZE) {
            keep_first(source, BATCH_SIZE);
            limit = source->batch[BATCH_SIZE - 1];
        }
    }
    source->failure = errno;
    keep_first(source, BATCH_SIZE);
    source->total = last ? source->total : later;
    source->is_last_batch = later <= BATCH_SIZE || source->failure;
    source->next = 0;
    free(last);
}

static ssize_t read_unless_cancelled(void *user, char *bytes, size_t size) {
    const path_source *source = user;
    struct pollfd waits[] = {{.fd = source->cancel, .events = POLLIN},
                             {.fd = STDIN_FILENO, .events = POLLIN}};
    if (TEMP_FAILURE_RETRY(poll(waits, GE_COUNT_OF(waits), -1)) < 0) {
        return -1;
    }
    return waits[0].revents ? 0 : read(STDIN_FILENO, bytes, size);
}

static bool open_lines(path_source *source, ge_error *error) {
    source->cancel = eventfd(0, EFD_CLOEXEC);
    if (source->cancel < 0) {
        return fail(error, "cannot list the files: %s", strerror(errno));
    }
    cookie_io_functions_t functions = {.read = read_unless_cancelled};
    source->lines = check_allocation(fopencookie(source, "r", functions));
    return true;
}

void paths_cancel(const path_source *source) {
    eventfd_write(source->cancel, 1);
}

bool paths_open(path_source *source, const char *folder, ge_error *error) {
    if (strcmp(folder, "-") == 0) {
        return open_lines(source, error);
    }
    source->folder = folder;
    source->listing = opendir(folder);
    if (!source->listing) {
        return fail(error, "%s: %s", folder, strerror(errno));
    }
    source->batch = allocate_zeroed(2 * BATCH_SIZE, sizeof *source->batch);
    read_batch(source);
    if (!source->total) {
        print_note("warning", "%s holds no files", folder);
    }
    return true;
}

static char *read_line(path_source *source) {
    char *line = NULL;
    size_t capacity = 0;
    while (getline(&line, &capacity, source->lines) >= 0) {
        line[strcspn(line, "\r\n")] = '\0';
        if (*line) {
            return line;
        }
    }
    source->failure = ferror(source->lines) ? errno : 0;
    free(line);
    return NULL;
}

char *paths_next(path_source *source) {
    if (!source->listing) {
        return read_line(source);
    }
    if (source->next == source->batch_count && !source->is_last_batch) {
        read_batch(source);
    }
    if (source->next == source->batch_count) {
        return NULL;
    }
    bool has_slash = source->folder[strlen(source->folder) - 1] == '/';
    return format_text("%s%s%s", source->folder, has_slash ? "" : "/",
                       source->batch[source->next++]);
}

void paths_close(path_source *source) {
    if (source->listing) {
        keep_first(source, 0);
        free(source->batch);
        closedir(source->listing);
    } else if (source->lines) {
        fclose(source->lines);
        close(source->cancel);
    }
}
