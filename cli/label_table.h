/* Names by index, and the two forms of label file that give them: lines and JSON. */
#ifndef CLI_LABEL_TABLE_H
#define CLI_LABEL_TABLE_H

#include <gengine/gengine.h>

typedef struct label {
    int64_t index;
    char *name;
} label;

/* Starts zeroed. */
typedef struct label_table {
    label *items;
    size_t count;
} label_table;

/* -- label_table.c -- */

/* Takes over `name`. */
void label_table_add(label_table *table, int64_t index, char *name);
/* Sorts by index. Returns the second of two labels with one index, or NULL. */
const label *label_table_sort(label_table *table);
/* In a sorted table. NULL if it has no such index. */
const char *label_table_find(const label_table *table, int64_t index);
void label_table_clear(label_table *table);
/* Reads the digits that `text` starts with, and returns how many there are, or 0 if too many. */
size_t label_read_index(const char *text, int64_t *index);

/* -- label_lines.c and label_json.c. The tables end up sorted. -- */

/* A table stays empty if the lines cannot be meant that way. */
bool label_lines_read(const char *text, const char *path, label_table *by_number,
                      label_table *by_position, ge_error *error);
/* Whether the file is meant as JSON, valid or not. Labels such as [UNK] start as JSON does. */
bool label_json_recognize(const char *text, const char *path);
bool label_json_read(const char *text, const char *path, label_table *table, ge_error *error);

#endif
