/* Reads FlexBuffers in place: the maps in which TFLite's custom operators usually keep their
 * options. Every offset is checked. Damage sets `is_damaged` and reads as an absent value, so
 * callers need only one check, at the end:
 *
 *     ge_flexbuffer file = {bytes, size, false};
 *     double gain = ge_flexbuffer_number(ge_flexbuffer_option(&file, "gain"), 1); */
#ifndef GENGINE_KIT_FLEXBUFFER_H
#define GENGINE_KIT_FLEXBUFFER_H

#include "base.h"

#include <math.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "numbers are copied as they are stored");

typedef struct ge_flexbuffer {
    const uint8_t *bytes;
    size_t size;
    bool is_damaged;
} ge_flexbuffer;

/* The format's type codes. Each vector of ints is followed by one of unsigned ints and of floats.
 */
enum {
    GE_FLEXBUFFER_NULL = 0,
    GE_FLEXBUFFER_INT = 1,
    GE_FLEXBUFFER_UINT = 2,
    GE_FLEXBUFFER_FLOAT = 3,
    GE_FLEXBUFFER_STRING = 5,
    GE_FLEXBUFFER_INDIRECT_INT = 6,
    GE_FLEXBUFFER_INDIRECT_FLOAT = 8,
    GE_FLEXBUFFER_MAP = 9,
    GE_FLEXBUFFER_VECTOR = 10,
    GE_FLEXBUFFER_VECTOR_INT = 11,
    GE_FLEXBUFFER_VECTOR_FLOAT = 13,
    GE_FLEXBUFFER_VECTOR_INT2 = 16,
    GE_FLEXBUFFER_VECTOR_FLOAT4 = 24,
    GE_FLEXBUFFER_BOOL = 26
};

typedef struct ge_flexbuffer_value {
    ge_flexbuffer *file;
    uint64_t at;   /* of a number itself, or of the first item of a vector, map or string */
    uint8_t width; /* of the number, or of each item */
    uint8_t type;  /* GE_FLEXBUFFER_NULL if it is absent. An indirect number has the plain type */
} ge_flexbuffer_value;

GE_OUT_OF_LINE uint64_t ge_flexbuffer_load(ge_flexbuffer *file, uint64_t at, uint64_t width) {
    uint64_t value = 0;
    if (width >= 1 && width <= sizeof value && at <= file->size && width <= file->size - at) {
        memcpy(&value, file->bytes + at, width);
    } else {
        file->is_damaged = true;
    }
    return value;
}

/* The value in the `width` bytes at `at`: a number, or an offset that leads backwards. The byte at
 * `type_at` has its type, and the width of what an offset leads to. */
GE_OUT_OF_LINE ge_flexbuffer_value ge_flexbuffer_slot(ge_flexbuffer *file, uint64_t at,
                                                      uint8_t width, uint64_t type_at) {
    uint64_t content = ge_flexbuffer_load(file, at, width);
    uint64_t packed = ge_flexbuffer_load(file, type_at, 1);
    uint8_t type = file->is_damaged ? GE_FLEXBUFFER_NULL : (uint8_t)(packed >> 2);
    if (type <= GE_FLEXBUFFER_FLOAT || type == GE_FLEXBUFFER_BOOL) {
        return (ge_flexbuffer_value){file, at, width, type};
    }
    if (type >= GE_FLEXBUFFER_INDIRECT_INT && type <= GE_FLEXBUFFER_INDIRECT_FLOAT) {
        type -= GE_FLEXBUFFER_INDIRECT_INT - GE_FLEXBUFFER_INT;
    }
    return (ge_flexbuffer_value){file, at - content, (uint8_t)(1 << (packed & 3)), type};
}

/* The items of a map, or of a vector of numbers or of any types; 0 for any other value. */
static inline int64_t ge_flexbuffer_count(ge_flexbuffer_value value) {
    if (value.type >= GE_FLEXBUFFER_VECTOR_INT2 && value.type <= GE_FLEXBUFFER_VECTOR_FLOAT4) {
        return 2 + (value.type - GE_FLEXBUFFER_VECTOR_INT2) / 3;
    }
    if (value.type < GE_FLEXBUFFER_MAP || value.type > GE_FLEXBUFFER_VECTOR_FLOAT) {
        return 0;
    }
    uint64_t count = ge_flexbuffer_load(value.file, value.at - value.width, value.width);
    value.file->is_damaged |= count > value.file->size;
    return value.file->is_damaged ? 0 : (int64_t)count;
}

/* An index out of range gives an absent value. */
static inline ge_flexbuffer_value ge_flexbuffer_item(ge_flexbuffer_value vector, int64_t index) {
    int64_t count = ge_flexbuffer_count(vector);
    if (index < 0 || index >= count) {
        return (ge_flexbuffer_value){.file = vector.file};
    }
    uint64_t at = vector.at + (uint64_t)(index * vector.width);
    if (vector.type <= GE_FLEXBUFFER_VECTOR) {
        uint64_t types = vector.at + (uint64_t)(count * vector.width);
        return ge_flexbuffer_slot(vector.file, at, vector.width, types + (uint64_t)index);
    }
    int first = vector.type < GE_FLEXBUFFER_VECTOR_INT2 ? GE_FLEXBUFFER_VECTOR_INT
                                                        : GE_FLEXBUFFER_VECTOR_INT2;
    return (ge_flexbuffer_value){vector.file, at, vector.width,
                                 (uint8_t)(GE_FLEXBUFFER_INT + (vector.type - first) % 3)};
}

static inline bool ge_flexbuffer_has_text(const ge_flexbuffer *file, uint64_t at,
                                          const char *text) {
    size_t size = strlen(text) + 1;
    return at < file->size && size <= file->size - at && memcmp(file->bytes + at, text, size) == 0;
}

/* Whether the value is this string. */
static inline bool ge_flexbuffer_is(ge_flexbuffer_value value, const char *text) {
    return value.type == GE_FLEXBUFFER_STRING && ge_flexbuffer_has_text(value.file, value.at, text);
}

/* The value of `key` in the map at the root, which is at the file's end. An empty file has none. */
GE_OUT_OF_LINE ge_flexbuffer_value ge_flexbuffer_option(ge_flexbuffer *file, const char *key) {
    const ge_flexbuffer_value absent = {.file = file};
    if (file->size == 0) {
        return absent;
    }
    uint8_t width = (uint8_t)ge_flexbuffer_load(file, file->size - 1, 1);
    ge_flexbuffer_value map =
        ge_flexbuffer_slot(file, file->size - 2 - width, width, file->size - 2);
    if (map.type != GE_FLEXBUFFER_MAP) {
        return absent;
    }
    /* Before a map's count come the offset and the width of its vector of keys. */
    uint64_t keys = map.at - UINT64_C(3) * map.width;
    uint64_t key_width = ge_flexbuffer_load(file, keys + map.width, map.width);
    keys -= ge_flexbuffer_load(file, keys, map.width);
    for (int64_t i = 0, count = ge_flexbuffer_count(map); i < count; i++, keys += key_width) {
        if (ge_flexbuffer_has_text(file, keys - ge_flexbuffer_load(file, keys, key_width), key)) {
            return ge_flexbuffer_item(map, i);
        }
    }
    return absent;
}

/* NaN if the value is there, but is neither a number nor a bool. */
GE_OUT_OF_LINE double ge_flexbuffer_number(ge_flexbuffer_value value, double absent) {
    if (value.type == GE_FLEXBUFFER_NULL) {
        return absent;
    }
    if (value.type > GE_FLEXBUFFER_FLOAT && value.type != GE_FLEXBUFFER_BOOL) {
        return NAN;
    }
    uint64_t bits = ge_flexbuffer_load(value.file, value.at, value.width);
    if (value.type == GE_FLEXBUFFER_FLOAT) {
        float narrow;
        double wide;
        memcpy(&narrow, &bits, sizeof narrow);
        memcpy(&wide, &bits, sizeof wide);
        return value.width == sizeof wide ? wide : narrow;
    }
    uint64_t sign = UINT64_C(1) << (value.width * 8 - 1);
    return value.type == GE_FLEXBUFFER_INT ? (double)(int64_t)((bits ^ sign) - sign) : (double)bits;
}

#endif
