/* Arenas on the heap, and growing arrays and maps in them. */
#ifndef GE_CORE_BASE_ARENA_H
#define GE_CORE_BASE_ARENA_H

#include "heap.h"

#include <gengine/kit/map.h>

/* Memory that is freed all at once. Start it as {.heap = heap}. One thread at a time. */
typedef struct ge_arena {
    ge_heap *heap;
    struct ge_chunk *chunks, *spares;
    struct ge_destructor *destructors;
    char *next, *end;
    char *gap, *gap_end; /* the largest rest of an earlier chunk */
    bool is_clean;       /* whether the bytes from `next` on are still zero */
    size_t total;        /* bytes held */
} ge_arena;

/* Zeroed and aligned to 8 bytes, with the product checked. NULL only on failure. */
void *ge_arena_allocate(ge_arena *arena, size_t count, size_t item_size);
/* Zeroed and aligned to GE_ALIGNMENT. */
void *ge_arena_aligned(ge_arena *arena, size_t bytes);
void *ge_arena_copy(ge_arena *arena, const void *items, size_t count, size_t item_size);
/* NULL for a NULL `text` too. */
char *ge_arena_string(ge_arena *arena, const char *text);
GE_PRINTF(2, 3) char *ge_arena_format(ge_arena *arena, const char *format, ...);
/* Has `destroy` called when the arena is next emptied, last to first and before its memory goes. If
 * memory runs out it is called at once, and the result is false. A NULL `destroy` does nothing. */
bool ge_arena_defer(ge_arena *arena, void (*destroy)(const void *), const void *object);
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

/* Adds or replaces. The key is not copied. False if memory ran out. */
bool ge_map_put(ge_map *map, ge_arena *arena, const char *key, void *value);

#endif
