/* Constants. A new one has one reference, the caller's. */
#ifndef GE_CORE_IR_CONSTANT_H
#define GE_CORE_IR_CONSTANT_H

#include "base/tensor.h"
#include "module.h"

/* Constant data, shared by the values that refer to it and freed with the last of them. */
typedef struct ge_constant {
    ge_tensor tensor; /* `data` may be misaligned until ge_constant_align */
    int32_t references;
    bool owned; /* on the heap, rather than borrowed from a file or the caller */
    struct ge_constant *next;
    /* NULL, or for a literal its elements as they were written, from which each op that reads it
     * gets a constant of the type that it needs. */
    const char *const *numbers;
    /* NULL, or the same numbers as float16 or bfloat16. Then this has no data until
     * ge_constant_align widens those. */
    struct ge_constant *halves;
} ge_constant;

/* Checks the shape. Copies tensor->data, borrows it, or if it is NULL leaves memory to fill. */
ge_constant *ge_constant_create(ge_module *module, const ge_tensor *tensor, bool borrow);
/* Takes over heap data, even on failure. With NULL data it is a shape alone. */
ge_constant *ge_constant_adopt(ge_module *module, const ge_tensor *tensor);
/* A float32 constant with the numbers of a 16-bit one. A large matrix is widened only once it is
 * read, since a kernel may pack it as it is. */
ge_constant *ge_constant_widen(ge_module *module, ge_constant *halves);
/* The constant that has the data of this one. */
static inline ge_constant *ge_constant_stored(ge_constant *constant) {
    return constant->halves ? constant->halves : constant;
}
void ge_constant_release(ge_module *module, ge_constant *constant);
bool ge_constant_is_aligned(const ge_constant *constant);
/* The same type, shape and bytes, and if they are literals the same text. Either may be NULL. */
bool ge_constant_equals(const ge_constant *a, const ge_constant *b);
/* Returns its tensor with aligned data, or NULL if memory ran out. */
const ge_tensor *ge_constant_align(ge_module *module, ge_constant *constant);
/* The same, with data that stays where it is for the model's lifetime. */
const ge_tensor *ge_constant_pin(ge_module *module, ge_constant *constant);
/* Copies what constants still borrow from mapped files, and unmaps those, unless they are kept. */
ge_status ge_module_detach_files(ge_module *module);

/* -- literal.c -- */

static inline bool ge_constant_is_literal(const ge_constant *constant) {
    return constant && constant->numbers;
}
/* The first of a literal's numbers that the type cannot hold, or NULL. */
const char *ge_literal_misfit(const ge_constant *literal, ge_type type);
/* A plain constant of a literal's shape and numbers, in a type that holds them. */
ge_constant *ge_literal_as(ge_module *module, const ge_constant *literal, ge_type type);
bool ge_literal_same_text(const ge_constant *a, const ge_constant *b);

#endif
