/* --labels: a file with the names of a model's classes. */
#ifndef CLI_LABELS_H
#define CLI_LABELS_H

#include "label_table.h"

/* Starts zeroed. Lines that start with numbers can be read in two ways, and the model's number of
 * classes tells which was meant. So a file fills either table, or both. */
typedef struct label_list {
    const char *path; /* NULL without --labels */
    label_table by_number, by_position;
} label_list;

/* The names of an output's classes. */
typedef struct label_view {
    const label_table *table; /* NULL if the labels do not fit */
    int64_t first;            /* the index of class 0 */
    int64_t distance;         /* between the numbers of classes and of labels */
} label_view;

/* Clear the labels even on failure. */
bool labels_read(label_list *labels, const char *path, ge_error *error);
int64_t labels_count(const label_list *labels);
label_view labels_for(const label_list *labels, int64_t classes);
/* NULL for a class without a name. */
const char *label_of(label_view view, int64_t index);
/* Says why the labels do not fit the classes of `output`, and returns false. */
bool labels_fail(const label_list *labels, int64_t classes, const char *output, ge_error *error);
void labels_clear(label_list *labels);

#endif
