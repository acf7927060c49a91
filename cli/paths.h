/* The paths that --each works through, in memory that does not grow with their number. */
#ifndef CLI_PATHS_H
#define CLI_PATHS_H

#include <gengine/gengine.h>

#include <dirent.h>

/* Starts zeroed. */
typedef struct path_source {
    const char *folder;
    DIR *listing; /* NULL for standard input */
    size_t total; /* 0 if it is not known */
    char **batch; /* the next names of the folder, sorted */
    size_t batch_count, next;
    bool is_last_batch;
    int failure; /* an errno, if the list could not be read to its end */
} path_source;

/* A folder gives its files sorted by name, without hidden ones. "-" gives the lines of standard
 * input. */
bool paths_open(path_source *source, const char *folder, ge_error *error);
/* A path to free, or NULL at the end. */
char *paths_next(path_source *source);
void paths_close(path_source *source);

#endif
