/* Reads FlatBuffers in place, for importers, with no generated code: a field is named by its number
 * in the schema. Every offset and length is checked. Damage fails the graph and reads as an absent
 * field, so callers need not check each step. */
#ifndef GENGINE_KIT_FLATBUFFER_H
#define GENGINE_KIT_FLATBUFFER_H

#include "base.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weights are used as they are stored");

/* A file in memory. The importer fills in every field, and tables and vectors point here. */
typedef struct ge_flatbuffer {
    const uint8_t *bytes;
    size_t size;
    ge_graph *graph;
    const char *format; /* its name, for messages */
    /* How many more vector items may be read. Tables can share vectors, so without this a small
     * file could ask for quadratic work. */
    size_t budget;
} ge_flatbuffer;

typedef struct ge_flatbuffer_table {
    ge_flatbuffer *file;
    size_t at; /* its offset; 0 for an absent table, whose fields all have their defaults */
} ge_flatbuffer_table;

typedef struct ge_flatbuffer_vector {
    ge_flatbuffer *file;
    const uint8_t *items; /* may be misaligned */
    size_t item_size;
    int32_t count;
} ge_flatbuffer_vector;

/* ---- Checked loads ---- */

/* Fails the graph with a message about a damaged file, unless `is_valid`. Returns `is_valid`. */
static inline bool ge_flatbuffer_check(const ge_flatbuffer *file, bool is_valid) {
    if (!is_valid) {
        ge_graph_fail(file->graph, GE_INVALID,
                      "the %s data is damaged or cut short; copy or convert the file again",
                      file->format);
    }
    return is_valid;
}

/* The `size` bytes at offset `at`, or NULL, as damage, unless they all lie in the file. */
static inline const uint8_t *ge_flatbuffer_range(ge_flatbuffer *file, uint64_t at, uint64_t size) {
    bool fits = at <= file->size && size <= file->size - at;
    return ge_flatbuffer_check(file, fits) ? file->bytes + at : NULL;
}

static inline uint64_t ge_flatbuffer_load(ge_flatbuffer *file, uint64_t at, size_t size) {
    const uint8_t *bytes = ge_flatbuffer_range(file, at, size);
    uint64_t value = 0;
    if (bytes) {
        memcpy(&value, bytes, size);
    }
    return value;
}

static inline int64_t ge_flatbuffer_load_signed(ge_flatbuffer *file, uint64_t at, size_t size) {
    uint64_t sign = UINT64_C(1) << (size * 8 - 1);
    return (int64_t)((ge_flatbuffer_load(file, at, size) ^ sign) - sign);
}

/* The position that the offset at `at` refers to, or 0. */
static inline size_t ge_flatbuffer_follow(ge_flatbuffer *file, size_t at) {
    uint64_t target = at + ge_flatbuffer_load(file, at, 4);
    return ge_flatbuffer_range(file, target, 4) ? (size_t)target : 0;
}

/* ---- Tables ---- */

static inline ge_flatbuffer_table ge_flatbuffer_root(ge_flatbuffer *file) {
    return (ge_flatbuffer_table){file, ge_flatbuffer_follow(file, 0)};
}

/* The position of a field, or 0 if it is absent. A table starts with the distance back to its
 * vtable, which states its own size and then the offset of each field. */
static inline size_t ge_flatbuffer_field(ge_flatbuffer_table table, int field) {
    if (!table.at) {
        return 0;
    }
    uint64_t vtable = table.at - (uint64_t)ge_flatbuffer_load_signed(table.file, table.at, 4);
    size_t entry = 4 + 2 * (size_t)field;
    bool is_listed = entry + 2 <= ge_flatbuffer_load(table.file, vtable, 2);
    size_t offset = is_listed ? (size_t)ge_flatbuffer_load(table.file, vtable + entry, 2) : 0;
    return offset ? table.at + offset : 0;
}

/* A signed field of `size` bytes, or `absent`. The next three give 0 for an absent field. */
static inline int64_t ge_flatbuffer_scalar(ge_flatbuffer_table table, int field, size_t size,
                                           int64_t absent) {
    size_t at = ge_flatbuffer_field(table, field);
    return at ? ge_flatbuffer_load_signed(table.file, at, size) : absent;
}
static inline int32_t ge_flatbuffer_byte(ge_flatbuffer_table table, int field) {
    return (int32_t)ge_flatbuffer_scalar(table, field, 1, 0);
}
static inline int32_t ge_flatbuffer_int(ge_flatbuffer_table table, int field) {
    return (int32_t)ge_flatbuffer_scalar(table, field, 4, 0);
}
static inline float ge_flatbuffer_float(ge_flatbuffer_table table, int field) {
    int32_t bits = ge_flatbuffer_int(table, field);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* A field that is a table, or the value of a union. */
static inline ge_flatbuffer_table ge_flatbuffer_child(ge_flatbuffer_table table, int field) {
    size_t at = ge_flatbuffer_field(table, field);
    return (ge_flatbuffer_table){table.file, at ? ge_flatbuffer_follow(table.file, at) : 0};
}

/* ---- Vectors ---- */

/* A vector's data, for weights that are used in place, and so take nothing from the budget. */
static inline const uint8_t *ge_flatbuffer_data(ge_flatbuffer_table table, int field,
                                                size_t item_size, size_t *count) {
    size_t at = ge_flatbuffer_child(table, field).at;
    uint64_t stated = at ? ge_flatbuffer_load(table.file, at, 4) : 0;
    const uint8_t *items = at ? ge_flatbuffer_range(table.file, at + 4, stated * item_size) : NULL;
    *count = items ? (size_t)stated : 0;
    return items;
}

/* Makes a vector of items in the file, and takes their number from the budget. */
static inline ge_flatbuffer_vector ge_flatbuffer_claim(ge_flatbuffer *file, const uint8_t *items,
                                                       size_t item_size, size_t count) {
    if (count > file->budget || count > INT32_MAX / 2) {
        ge_graph_fail(file->graph, GE_LIMIT,
                      "the %s model lists far more items than its size can hold", file->format);
        count = 0;
    }
    file->budget -= count;
    return (ge_flatbuffer_vector){file, items, item_size, (int32_t)count};
}

/* A field that is a vector of scalars, or with an `item_size` of 4 one of tables. */
static inline ge_flatbuffer_vector ge_flatbuffer_items(ge_flatbuffer_table table, int field,
                                                       size_t item_size) {
    size_t count;
    const uint8_t *items = ge_flatbuffer_data(table, field, item_size, &count);
    return ge_flatbuffer_claim(table.file, items, item_size, count);
}

/* A copy in the graph's working memory; "" if it is absent. */
static inline const char *ge_flatbuffer_string(ge_flatbuffer_table table, int field) {
    ge_flatbuffer_vector bytes = ge_flatbuffer_items(table, field, 1);
    size_t length = (size_t)bytes.count;
    char *text = length ? ge_graph_allocate(table.file->graph, length + 1, 1) : NULL;
    return text ? memcpy(text, bytes.items, length) : "";
}

/* The position of an item, or 0: an index out of range is damage. */
static inline size_t ge_flatbuffer_item(ge_flatbuffer_vector vector, int64_t index) {
    return ge_flatbuffer_check(vector.file, index >= 0 && index < vector.count)
               ? (size_t)(vector.items - vector.file->bytes) + (size_t)index * vector.item_size
               : 0;
}

/* Items of one and two bytes are read as unsigned. */
static inline int64_t ge_flatbuffer_int_at(ge_flatbuffer_vector vector, int64_t index) {
    size_t at = ge_flatbuffer_item(vector, index);
    if (!at) {
        return 0;
    }
    return vector.item_size < 4 ? (int64_t)ge_flatbuffer_load(vector.file, at, vector.item_size)
                                : ge_flatbuffer_load_signed(vector.file, at, vector.item_size);
}

static inline ge_flatbuffer_table ge_flatbuffer_table_at(ge_flatbuffer_vector vector,
                                                         int64_t index) {
    size_t at = ge_flatbuffer_item(vector, index);
    return (ge_flatbuffer_table){vector.file, at ? ge_flatbuffer_follow(vector.file, at) : 0};
}

#endif
