/* All of the library's memory: the counted heap of an engine, and arenas on top of it. */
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
/* Whether a new block of this size is sure to be zeroed already. */
bool ge_heap_gives_zeros(const ge_heap *heap, size_t bytes);
void ge_heap_explain(const ge_heap *heap, ge_error *error);

/* Says why an allocation failed. */
static inline ge_status ge_heap_fail(const ge_heap *heap, ge_error *error) {
    ge_heap_explain(heap, error);
    return GE_NO_MEMORY;
}

/* Memory that is freed all at once. Start it as {.heap = heap}. One thread at a time. */
typedef struct ge_arena {
    ge_heap *heap;
    struct ge_chunk *chunks, *spares;
    char *next, *end;
    bool is_clean; /* whether the bytes from `next` on are still zero */
    size_t total;  /* bytes held */
} ge_arena;

/* Zeroed and aligned to 8 bytes, with the product checked. NULL only on failure. */
void *ge_arena_allocate(ge_arena *arena, size_t count, size_t item_size);
/* Zeroed and aligned to GE_ALIGNMENT. */
void *ge_arena_aligned(ge_arena *arena, size_t bytes);
void *ge_arena_copy(ge_arena *arena, const void *items, size_t count, size_t item_size);
/* NULL for a NULL `text` too. */
char *ge_arena_string(ge_arena *arena, const char *text);
GE_PRINTF(2, 3) char *ge_arena_format(ge_arena *arena, const char *format, ...);
/* Empties the arena but keeps its memory, so that the same requests again need no allocation. */
void ge_arena_reset(ge_arena *arena);
/* Frees everything. The arena can be used again. */
void ge_arena_clear(ge_arena *arena);

/* A growing array in an arena: GE_LIST(ge_node *) nodes = {0}. Growing moves the items. */
#define GE_LIST(type)                                                                              \
    struct {                                                                                       \
        type *items; /* NOLINT(bugprone-macro-parentheses): a type */                              \
        int32_t count, capacity;                                                                   \
    }

bool ge_arena_grow(ge_arena *arena, void *items_pointer, int32_t *capacity, size_t item_size);

/* Appends an item, and is false if memory ran out. */
#define GE_PUSH(arena, list, ...)                                                                  \
    (((list)->count < (list)->capacity ||                                                          \
      ge_arena_grow(arena, &(list)->items, &(list)->capacity, sizeof(__typeof__(*(list)->items)))) \
         ? ((list)->items[(list)->count++] = (__VA_ARGS__), true)                                  \
         : false)

#endif
