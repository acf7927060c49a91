/* A table of names by index, which may have gaps of any size. */
#include "labels.h"

void label_table_add(label_table *table, int64_t index, char *name) {
    table->items = grow(table->items, table->count, sizeof *table->items);
    table->items[table->count++] = (label){index, name};
}

static int compare_indexes(const void *a, const void *b) {
    const label *first = a;
    const label *second = b;
    return (first->index > second->index) - (first->index < second->index);
}

const label *label_table_sort(label_table *table) {
    if (table->count > 1) {
        qsort(table->items, table->count, sizeof *table->items, compare_indexes);
    }
    for (size_t i = 1; i < table->count; i++) {
        if (table->items[i].index == table->items[i - 1].index) {
            return &table->items[i];
        }
    }
    return NULL;
}

const char *label_table_find(const label_table *table, int64_t index) {
    const label *found = bsearch(&(label){.index = index}, table->items, table->count,
                                 sizeof *table->items, compare_indexes);
    return found ? found->name : NULL;
}

void label_table_clear(label_table *table) {
    for (size_t i = 0; i < table->count; i++) {
        free(table->items[i].name);
    }
    free(table->items);
    *table = (label_table){0};
}

size_t label_read_index(const char *text, int64_t *index) {
    size_t digits = strspn(text, "0123456789");
    *index = strtoll(text, NULL, 10);
    return digits <= 18 ? digits : 0;
}
