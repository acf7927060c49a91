/* All of the library's memory: the heap of an engine, which counts bytes against a limit. */
#ifndef GE_CORE_BASE_HEAP_H
#define GE_CORE_BASE_HEAP_H

#include "error.h"

#include <stdatomic.h>

#define GE_ALIGNMENT 64

/* Any thread may use it. */
typedef struct ge_heap {
    ge_allocator allocator;
    size_t limit;
    atomic_size_t used;
    atomic_bool limit_reached; /* whether the limit, not the allocator, made the last refusal */
} ge_heap;

/* A NULL or empty `allocator` means the system's, and a `limit` of 0 the machine's memory. */
void ge_heap_init(ge_heap *heap, const ge_allocator *allocator, size_t limit);
/* Aligned to GE_ALIGNMENT, not zeroed; NULL only on failure, even for 0 bytes. */
void *ge_heap_allocate(ge_heap *heap, size_t bytes);
/* The same for `count` zeroed items, with the product checked. */
void *ge_heap_zeroed(ge_heap *heap, size_t count, size_t item_size);
/* `bytes` is what was asked for. Accepts NULL. */
void ge_heap_free(ge_heap *heap, void *pointer, size_t bytes);
/* Lets the system have the pages of some allocated bytes until they are next written. */
void ge_heap_discard(const ge_heap *heap, void *pointer, size_t bytes);
/* Whether a new block of this size is sure to be zeroed already. */
bool ge_heap_gives_zeros(const ge_heap *heap, size_t bytes);
void ge_heap_explain(const ge_heap *heap, ge_error *error);

/* Says why an allocation failed. */
static inline ge_status ge_heap_fail(const ge_heap *heap, ge_error *error) {
    ge_heap_explain(heap, error);
    return GE_NO_MEMORY;
}

#endif
