/* Reads FlatBuffers in place, checking every offset and length. */
#include "flat.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "weights are used as they are stored");

static void report_damage(const flat_file *file) {
    ge_graph_fail(file->graph, GE_INVALID,
                  "the TFLite data is damaged or cut short; copy or convert the file again");
}

static const uint8_t *flat_range(flat_file *file, uint64_t at, uint64_t size) {
    if (at > file->size || size > file->size - at) {
        report_damage(file);
        return NULL;
    }
    return file->bytes + at;
}

static uint64_t load(flat_file *file, uint64_t at, size_t size) {
    const uint8_t *bytes = flat_range(file, at, size);
    uint64_t value = 0;
    if (bytes) {
        memcpy(&value, bytes, size);
    }
    return value;
}

static int64_t load_signed(flat_file *file, uint64_t at, size_t size) {
    uint64_t sign = UINT64_C(1) << (size * 8 - 1);
    return (int64_t)((load(file, at, size) ^ sign) - sign);
}

/* The position that the offset at `at` refers to, or 0. */
static size_t follow(flat_file *file, size_t at) {
    uint64_t target = at + load(file, at, 4);
    return flat_range(file, target, 4) ? (size_t)target : 0;
}

/* A table starts with the distance back to its list of field positions, which states its size. */
static size_t find_field(flat_table table, int field) {
    if (!table.at) {
        return 0;
    }
    uint64_t positions = table.at - (uint64_t)load_signed(table.file, table.at, 4);
    size_t entry = 4 + 2 * (size_t)field;
    if (entry + 2 > load(table.file, positions, 2)) {
        return 0;
    }
    size_t offset = (size_t)load(table.file, positions + entry, 2);
    return offset ? table.at + offset : 0;
}

flat_table flat_root(flat_file *file) {
    return (flat_table){file, follow(file, 0)};
}

int64_t flat_number(flat_table table, int field, size_t size, int64_t absent) {
    size_t at = find_field(table, field);
    return at ? load_signed(table.file, at, size) : absent;
}

float flat_float(flat_table table, int field) {
    int32_t bits = flat_int(table, field);
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

flat_table flat_child(flat_table table, int field) {
    size_t at = find_field(table, field);
    return (flat_table){table.file, at ? follow(table.file, at) : 0};
}

static const uint8_t *open_list(flat_table table, int field, size_t item_size, size_t *count) {
    size_t at = flat_child(table, field).at;
    uint64_t stated = at ? load(table.file, at, 4) : 0;
    const uint8_t *items = at ? flat_range(table.file, at + 4, stated * item_size) : NULL;
    *count = items ? (size_t)stated : 0;
    return items;
}

const uint8_t *flat_bytes(flat_table table, int field, int offset_field, size_t *size) {
    const uint8_t *bytes = open_list(table, field, 1, size);
    uint64_t offset = (uint64_t)flat_number(table, offset_field, 8, 0);
    if (*size == 0 && offset > 1) { /* 1 is a placeholder */
        uint64_t stated = (uint64_t)flat_number(table, offset_field + 1, 8, 0);
        bytes = flat_range(table.file, offset, stated);
        *size = bytes ? (size_t)stated : 0;
    }
    return bytes;
}

flat_list flat_spend(flat_file *file, const uint8_t *items, size_t item_size, size_t count) {
    if (count > file->budget || count > INT32_MAX / 2) {
        ge_graph_fail(file->graph, GE_LIMIT,
                      "the TFLite model lists far more items than its size can hold");
        count = 0;
    }
    file->budget -= count;
    return (flat_list){file, items, item_size, (int32_t)count};
}

flat_list flat_numbers(flat_table table, int field, size_t item_size) {
    size_t count;
    const uint8_t *items = open_list(table, field, item_size, &count);
    return flat_spend(table.file, items, item_size, count);
}

const char *flat_text(flat_table table, int field) {
    flat_list letters = flat_numbers(table, field, 1);
    if (letters.count == 0) {
        return "";
    }
    char *text = ge_graph_allocate(table.file->graph, (size_t)letters.count + 1, 1);
    return text ? memcpy(text, letters.items, (size_t)letters.count) : "";
}

static size_t find_item(flat_list list, int64_t index) {
    if (index < 0 || index >= list.count) {
        report_damage(list.file);
        return 0;
    }
    return (size_t)(list.items - list.file->bytes) + (size_t)index * list.item_size;
}

int64_t flat_number_at(flat_list list, int64_t index) {
    size_t at = find_item(list, index);
    if (!at) {
        return 0;
    }
    return list.item_size < 4 ? (int64_t)load(list.file, at, list.item_size)
                              : load_signed(list.file, at, list.item_size);
}

flat_table flat_table_at(flat_list list, int64_t index) {
    size_t at = find_item(list, index);
    return (flat_table){list.file, at ? follow(list.file, at) : 0};
}

/* FlexBuffers are read from their end. Offsets lead backwards, and each list states its width. */
enum { FLEX_NULL, FLEX_SIGNED, FLEX_FLOAT = 3, FLEX_FAR_SIGNED = 6, FLEX_FAR_FLOAT = 8, FLEX_MAP };

/* `packed` holds the type, and the width of a number that an offset leads to. */
static float flex_number(flat_file *file, uint64_t at, size_t width, uint64_t packed,
                         float absent) {
    uint64_t type = packed >> 2;
    if (type == FLEX_NULL) {
        return absent;
    }
    if (type >= FLEX_FAR_SIGNED && type <= FLEX_FAR_FLOAT) {
        at -= load(file, at, width);
        width = (size_t)1 << (packed & 3);
        type -= FLEX_FAR_SIGNED - FLEX_SIGNED;
    }
    uint64_t bits = load(file, at, width);
    float narrow;
    double wide;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    if (type == FLEX_FLOAT) {
        return width == sizeof wide ? (float)wide : narrow;
    }
    return type == FLEX_SIGNED ? (float)load_signed(file, at, width) : (float)bits;
}

/* A stated width, or 0 after damage. */
static size_t flex_width(flat_file *file, uint64_t at, size_t size) {
    uint64_t width = load(file, at, size);
    if (width < 1 || width > sizeof(uint64_t)) {
        report_damage(file);
        return 0;
    }
    return (size_t)width;
}

float flat_map_number(flat_list bytes, const char *key, float absent) {
    if (bytes.count == 0) {
        return absent;
    }
    flat_file map = {bytes.items, (size_t)bytes.count, bytes.file->graph, 0};
    uint64_t type = load(&map, map.size - 2, 1);
    size_t root_width = flex_width(&map, map.size - 1, 1);
    uint64_t root = map.size - 2 - root_width;
    uint64_t values = root - load(&map, root, root_width);
    size_t width = (size_t)1 << (type & 3);
    uint64_t keys = values - 3 * width - load(&map, values - 3 * width, width);
    size_t key_width = flex_width(&map, values - 2 * width, width);
    uint64_t count = type >> 2 == FLEX_MAP ? load(&map, values - width, width) : 0;
    size_t key_size = strlen(key) + 1;
    for (uint64_t i = 0; i < count && ge_graph_status(map.graph) == GE_OK; i++) {
        uint64_t name = keys + i * key_width - load(&map, keys + i * key_width, key_width);
        if (name < map.size && key_size <= map.size - name &&
            memcmp(map.bytes + name, key, key_size) == 0) {
            return flex_number(&map, values + i * width, width,
                               load(&map, values + count * width + i, 1), absent);
        }
    }
    return absent;
}
