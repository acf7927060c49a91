/* --labels: a file with the name of one class on each line. */
#ifndef CLI_LABELS_H
#define CLI_LABELS_H

#include <gengine/gengine.h>

/* Starts zeroed. */
typedef struct label_list {
    char *text;
    char **names; /* in the text */
    size_t count;
    size_t blank_line; /* the number of one among the names, or 0 */
} label_list;

bool labels_read(label_list *labels, const char *path, ge_error *error);
/* The names of that many classes, or NULL if the list does not fit them. With one line too many,
 * the first is taken for a background class that the model lacks, unless another is blank. */
char *const *labels_for(const label_list *labels, int64_t classes);
void labels_clear(label_list *labels);

#endif
