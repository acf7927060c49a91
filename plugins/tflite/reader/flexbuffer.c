/* Reads numbers from a FlexBuffers map, in which custom operators usually keep their options.
 * FlexBuffers are read from their end. Offsets lead backwards, and each vector states its width. */
#include "reader.h"

enum { FLEX_NULL, FLEX_INT, FLEX_FLOAT = 3 };
enum { FLEX_INDIRECT_INT = 6, FLEX_INDIRECT_FLOAT = 8, FLEX_MAP };

static uint64_t follow(ge_flatbuffer *file, uint64_t at, size_t width) {
    return at - ge_flatbuffer_load(file, at, width);
}

/* `packed` holds the type, and the width of a number that an offset leads to. */
static float flex_number(ge_flatbuffer *file, uint64_t at, size_t width, uint64_t packed,
                         float absent) {
    uint64_t type = packed >> 2;
    if (type == FLEX_NULL) {
        return absent;
    }
    if (type >= FLEX_INDIRECT_INT && type <= FLEX_INDIRECT_FLOAT) {
        at = follow(file, at, width);
        width = (size_t)1 << (packed & 3);
        type -= FLEX_INDIRECT_INT - FLEX_INT;
    }
    uint64_t bits = ge_flatbuffer_load(file, at, width);
    float narrow;
    double wide;
    memcpy(&narrow, &bits, sizeof narrow);
    memcpy(&wide, &bits, sizeof wide);
    if (type == FLEX_FLOAT) {
        return width == sizeof wide ? (float)wide : narrow;
    }
    return type == FLEX_INT ? (float)ge_flatbuffer_load_signed(file, at, width) : (float)bits;
}

/* A stated width, or 0 after damage. */
static size_t flex_width(ge_flatbuffer *file, uint64_t at, size_t size) {
    uint64_t width = ge_flatbuffer_load(file, at, size);
    return ge_flatbuffer_check(file, width >= 1 && width <= sizeof width) ? (size_t)width : 0;
}

float tflite_custom_option(ge_flatbuffer_vector bytes, const char *key, float absent) {
    if (bytes.count == 0) {
        return absent;
    }
    ge_flatbuffer map = {bytes.items, (size_t)bytes.count, bytes.file->graph, "TFLite", 0};
    uint64_t type = ge_flatbuffer_load(&map, map.size - 2, 1);
    size_t root_width = flex_width(&map, map.size - 1, 1);
    uint64_t values = follow(&map, map.size - 2 - root_width, root_width);
    size_t width = (size_t)1 << (type & 3);
    uint64_t keys = follow(&map, values - 3 * width, width);
    size_t key_width = flex_width(&map, values - 2 * width, width);
    uint64_t count = type >> 2 == FLEX_MAP ? ge_flatbuffer_load(&map, values - width, width) : 0;
    size_t key_size = strlen(key) + 1;
    for (uint64_t i = 0; i < count && ge_graph_status(map.graph) == GE_OK; i++) {
        uint64_t name = follow(&map, keys + i * key_width, key_width);
        if (name < map.size && key_size <= map.size - name &&
            memcmp(map.bytes + name, key, key_size) == 0) {
            return flex_number(&map, values + i * width, width,
                               ge_flatbuffer_load(&map, values + count * width + i, 1), absent);
        }
    }
    return absent;
}
