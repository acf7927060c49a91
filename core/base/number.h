/* Numbers between text and tensor elements, the same in every locale. */
#ifndef GE_CORE_BASE_NUMBER_H
#define GE_CORE_BASE_NUMBER_H

#include <gengine/kit/element.h>

/* An element of any type. A double alone would round 64-bit integers. */
typedef struct ge_number {
    double real;
    bool is_integer; /* then `magnitude`, with the sign of `real`, is the exact value */
    uint64_t magnitude;
} ge_number;

/* The type that the text suggests: bool, int64 or float32, or GE_TYPE_UNKNOWN for no number. */
ge_type ge_number_type(const char *text);
/* Sets an element to the nearest float or the exact integer. False if the type has none. */
bool ge_number_parse(const char *text, ge_type type, void *element);

/* `element` need not be aligned. */
ge_number ge_number_load(ge_type type, const void *element);
/* Whether the element now has exactly that value. A float is rounded otherwise. */
bool ge_number_store(ge_number number, ge_type type, void *element);

/* The fewest digits that parse to the same element. `.text` lasts for the enclosing expression. */
typedef struct ge_number_text {
    char text[40];
} ge_number_text;
ge_number_text ge_number_format(ge_type type, const void *element);

#endif
