/* The text that a tensor's strings point to, inside containers too. */
#ifndef GE_CORE_BASE_STRINGS_H
#define GE_CORE_BASE_STRINGS_H

#include "arena.h"

#include <gengine/kit/container.h>

static inline bool ge_type_has_text(ge_type type) {
    return ge_type_element(type) == GE_STRING;
}

/* Whether any bytes of the right size are a value of this type. */
static inline bool ge_type_is_plain(ge_type type) {
    return type != GE_STRING && !ge_type_is_container(type);
}

/* What the text takes, with a NUL after each string. It is 0 for other types. */
size_t ge_strings_bytes(const ge_tensor *tensor);
/* Copies the text to that many bytes at `to`, and points the strings there. */
void ge_strings_move(const ge_tensor *tensor, char *to);
/* The same into an arena. False if memory ran out. */
bool ge_strings_keep(const ge_tensor *tensor, ge_arena *arena);
/* The bytes of ge_tensor_copy's copy. */
size_t ge_tensor_copy_bytes(const ge_tensor *tensor);
/* Copies the elements to `data`, with any text after them. */
ge_tensor ge_tensor_copy(const ge_tensor *tensor, void *data);
bool ge_string_is_utf8(ge_string string);
/* For data from outside: NULL, or what is wrong with its strings or items. */
const char *ge_tensor_flaw(const ge_tensor *tensor);

#endif
