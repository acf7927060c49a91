/* Types and shapes: checks and comparison. */
#ifndef GE_CORE_BASE_TENSOR_H
#define GE_CORE_BASE_TENSOR_H

#include "error.h"

#include <gengine/kit/shape.h>

/* Bit t stands for the type of element t. One bit stands for all sequences, and one for all
 * optionals. */
typedef uint64_t ge_type_set;
enum { GE_SEQUENCE_BIT = GE_TYPE_LIMIT, GE_OPTIONAL_BIT };
_Static_assert(GE_OPTIONAL_BIT < 64, "each type has a bit");

/* False for a number that is no type. */
bool ge_types_have(ge_type_set types, int64_t type);

static inline bool ge_type_exists(int64_t type) {
    return ge_types_have(UINT64_MAX, type);
}
/* The lowest of a set that is not empty. A container comes without a type of element. */
ge_type ge_types_first(ge_type_set types);
/* The types that a plugin of this ABI knows. */
ge_type_set ge_types_of_abi(uint32_t abi_version);
/* GE_TYPE_UNKNOWN if `name` is nothing that ge_type_text gives. */
ge_type ge_type_from_name(const char *name);

/* Fails unless the type is known and the shape is known, in range and at most GE_MAX_ELEMENTS.
 * After that, ge_tensor_count and ge_tensor_bytes cannot overflow. */
ge_status ge_tensor_check(const ge_tensor *tensor, ge_error *error);
/* The same for what is known of a shape that may have negative dimensions or rank. */
ge_status ge_tensor_check_bounds(const ge_tensor *tensor, ge_error *error);

/* What the address of an element must be a multiple of. */
static inline size_t ge_type_alignment(ge_type type) {
    return type == GE_STRING ? _Alignof(ge_string) : ge_type_size(type);
}

/* The same type, rank and dimensions. */
bool ge_tensor_same_shape(const ge_tensor *a, const ge_tensor *b);
/* Whether what is known of the two shapes allows them to be equal. Types are not compared. */
bool ge_tensor_shapes_agree(const ge_tensor *a, const ge_tensor *b);

#endif
