/* A bounded reader of FlatBuffers. Damage fails the graph and reads as an absent field, so callers
 * need not check each step. */
#ifndef GE_TFLITE_FLAT_H
#define GE_TFLITE_FLAT_H

#include <gengine/kit/emit.h>
#include <gengine/kit/match.h>

typedef struct flat_file {
    const uint8_t *bytes;
    size_t size;
    ge_graph *graph;
    /* List items that may still be opened. Tables can share lists, so without this a small file
     * could ask for quadratic work. */
    size_t budget;
} flat_file;

typedef struct flat_table {
    flat_file *file;
    size_t at; /* 0 for one that is absent, whose fields all have their defaults */
} flat_table;

typedef struct flat_list {
    flat_file *file;
    const uint8_t *items; /* may be misaligned */
    size_t item_size;
    int32_t count;
} flat_list;

flat_table flat_root(flat_file *file);
/* A signed field of `size` bytes. */
int64_t flat_number(flat_table table, int field, size_t size, int64_t absent);
float flat_float(flat_table table, int field);
flat_table flat_child(flat_table table, int field);
flat_list flat_numbers(flat_table table, int field, size_t item_size);
/* Bytes that are used in place, and so take nothing from the budget. They are the list `field`, or
 * else lie after the FlatBuffer, where `offset_field` and the next field say. */
const uint8_t *flat_bytes(flat_table table, int field, int offset_field, size_t *size);
/* Takes items from the budget, and makes them a list. */
flat_list flat_spend(flat_file *file, const uint8_t *items, size_t item_size, size_t count);
/* A copy in working memory; "" if it is absent. */
const char *flat_text(flat_table table, int field);

/* An index out of range is damage. Items of one and two bytes are unsigned. */
int64_t flat_number_at(flat_list list, int64_t index);
flat_table flat_table_at(flat_list list, int64_t index);

/* A number in a FlexBuffers map, which is how custom operators usually keep their options. */
float flat_map_number(flat_list bytes, const char *key, float absent);

static inline flat_list flat_tables(flat_table table, int field) {
    return flat_numbers(table, field, 4);
}
static inline int32_t flat_byte(flat_table table, int field) {
    return (int32_t)flat_number(table, field, 1, 0);
}
static inline int32_t flat_int(flat_table table, int field) {
    return (int32_t)flat_number(table, field, 4, 0);
}

#endif
