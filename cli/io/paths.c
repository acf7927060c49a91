/* Lists a folder in sorted batches, or reads paths from standard input. */
#include "io.h"

#include <errno.h>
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

bool paths_open(path_source *source, const char *folder, ge_error *error) {
    if (strcmp(folder, "-") == 0) {
        return true;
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
    while (getline(&line, &capacity, stdin) >= 0) {
        line[strcspn(line, "\r\n")] = '\0';
        if (*line) {
            return line;
        }
    }
    source->failure = ferror(stdin) ? errno : 0;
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
    }
}
