/* Reads elements of any type. */
#ifndef GENGINE_KIT_ELEMENT_H
#define GENGINE_KIT_ELEMENT_H

#include "narrow.h"

/* The bits of an element, which need not be aligned, on a little-endian CPU. Each copy has a
 * constant size, so that it compiles to one load. */
static inline uint64_t ge_load_bits(ge_type type, const void *element) {
    size_t size = ge_type_size(type);
    uint64_t bits = 0;
    if (size == 8) {
        memcpy(&bits, element, 8);
    } else if (size == 4) {
        memcpy(&bits, element, 4);
    } else if (size == 2) {
        memcpy(&bits, element, 2);
    } else if (size == 1) {
        memcpy(&bits, element, 1);
    }
    return bits;
}

/* An integer or a bool. A uint64 keeps its bits. */
static inline int64_t ge_load_integer(ge_type type, const void *element) {
    uint64_t sign = ge_type_is_signed(type) ? UINT64_C(1) << (8 * ge_type_size(type) - 1) : 0;
    return (int64_t)((ge_load_bits(type, element) ^ sign) - sign);
}

/* An element of a float type. */
static inline double ge_load_float(ge_type type, const void *element) {
    union {
        uint64_t bits;
        float narrow;
        double wide;
    } value = {ge_load_bits(type, element)};
    if (type == GE_FLOAT16) {
        return ge_float16_to_float((uint16_t)value.bits);
    }
    if (ge_type_is_narrow(type)) {
        return ge_narrow_to_float(type, (uint16_t)value.bits);
    }
    return type == GE_FLOAT32 ? value.narrow : value.wide;
}

#endif
