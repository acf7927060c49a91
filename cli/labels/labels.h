/* --labels: a file with the names of a model's classes. */
#ifndef CLI_LABELS_LABELS_H
#define CLI_LABELS_LABELS_H

#include "support/support.h"

typedef struct label {
    int64_t index;
    char *name;
} label;

/* Starts zeroed. */
typedef struct label_table {
    label *items;
    size_t count;
} label_table;

/* -- table.c -- */

/* Takes over `name`. */
void label_table_add(label_table *table, int64_t index, char *name);
/* Sorts by index. Returns the second of two labels with one index, or NULL. */
const label *label_table_sort(label_table *table);
/* In a sorted table. NULL if it has no such index. */
const char *label_table_find(const label_table *table, int64_t index);
void label_table_clear(label_table *table);
/* Reads the digits that `text` starts with, and returns how many there are, or 0 if too many. */
size_t label_read_index(const char *text, int64_t *index);

/* -- lines.c and json.c. The tables end up sorted. -- */

/* A table stays empty if the lines cannot be meant that way. */
bool label_lines_read(const char *text, const char *path, label_table *by_number,
                      label_table *by_position, ge_error *error);
/* Whether the file is meant as JSON, valid or not. Labels such as [UNK] start as JSON does. */
bool label_json_recognize(const char *text, const char *path);
bool label_json_read(const char *text, const char *path, label_table *table, ge_error *error);

/* -- labels.c -- */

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
