/* Arenas: memory handed out from growing chunks, and freed all at once. */
#include "arena.h"

#include <stdio.h>
#include <string.h>

#define SMALLEST_CHUNK ((size_t)2 << 10)
#define LARGEST_CHUNK ((size_t)16 << 20)

/* Lies in the first GE_ALIGNMENT bytes of the chunk. */
typedef struct ge_chunk {
    struct ge_chunk *next;
    size_t size;
} ge_chunk;

static ge_chunk *take_spare(ge_arena *arena, size_t size) {
    for (ge_chunk **link = &arena->spares; *link; link = &(*link)->next) {
        ge_chunk *chunk = *link;
        if (chunk->size >= size) {
            *link = chunk->next;
            return chunk;
        }
    }
    return NULL;
}

/* Chunks are powers of two that grow with the arena, so large arenas sit on whole huge pages. */
static ge_chunk *new_chunk(ge_arena *arena, size_t needed) {
    size_t size = SMALLEST_CHUNK;
    while (size < LARGEST_CHUNK && size <= arena->total / 2) {
        size *= 2;
    }
    size = needed > size ? needed : size;
    ge_chunk *chunk = ge_heap_allocate(arena->heap, size);
    if (chunk) {
        chunk->size = size;
        arena->total += size;
    }
    return chunk;
}

static void *take_from_next_chunk(ge_arena *arena, size_t bytes) {
    size_t needed = bytes < SIZE_MAX / 2 ? bytes + GE_ALIGNMENT : SIZE_MAX;
    ge_chunk *spare = take_spare(arena, needed);
    ge_chunk *chunk = spare ? spare : new_chunk(arena, needed);
    if (!chunk) {
        return NULL;
    }
    chunk->next = arena->chunks;
    arena->chunks = chunk;
    char *start = (char *)chunk + GE_ALIGNMENT;
    bool is_clean = !spare && ge_heap_gives_zeros(arena->heap, chunk->size);
    if (!arena->next || chunk->size - needed > (size_t)(arena->end - arena->next)) {
        if (arena->next &&
            (!arena->gap || arena->end - arena->next > arena->gap_end - arena->gap)) {
            arena->gap = arena->next;
            arena->gap_end = arena->end;
        }
        arena->next = start + bytes;
        arena->end = (char *)chunk + chunk->size;
        arena->is_clean = is_clean;
    }
    return is_clean ? start : memset(start, 0, bytes);
}

static void *take(ge_arena *arena, size_t bytes, size_t alignment) {
    size_t padding = -(uintptr_t)arena->next & (alignment - 1);
    size_t room = arena->next ? (size_t)(arena->end - arena->next) : 0;
    if (room <= padding || bytes > room - padding) {
        return take_from_next_chunk(arena, bytes);
    }
    char *start = arena->next + padding;
    arena->next = start + bytes;
    return arena->is_clean ? start : memset(start, 0, bytes);
}

void *ge_arena_allocate(ge_arena *arena, size_t count, size_t item_size) {
    size_t bytes = 0;
    return take(arena, __builtin_mul_overflow(count, item_size, &bytes) ? SIZE_MAX : bytes, 8);
}

/* Packed weights come this way, and are large enough for the gaps between them to count. */
void *ge_arena_aligned(ge_arena *arena, size_t bytes) {
    size_t padding = -(uintptr_t)arena->gap & (GE_ALIGNMENT - 1);
    size_t room = arena->gap ? (size_t)(arena->gap_end - arena->gap) : 0;
    if (room > padding && bytes <= room - padding) {
        char *start = arena->gap + padding;
        arena->gap = start + bytes;
        return memset(start, 0, bytes);
    }
    return take(arena, bytes, GE_ALIGNMENT);
}

void *ge_arena_copy(ge_arena *arena, const void *items, size_t count, size_t item_size) {
    void *copy = ge_arena_allocate(arena, count, item_size);
    return copy && count > 0 ? memcpy(copy, items, count * item_size) : copy;
}

char *ge_arena_string(ge_arena *arena, const char *text) {
    return text ? ge_arena_copy(arena, text, strlen(text) + 1, 1) : NULL;
}

char *ge_arena_format(ge_arena *arena, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    char *text = length < 0 ? NULL : ge_arena_allocate(arena, (size_t)length + 1, 1);
    if (text) {
        va_start(arguments, format);
        vsnprintf(text, (size_t)length + 1, format, arguments);
        va_end(arguments);
    }
    return text;
}

typedef struct ge_destructor {
    void (*destroy)(const void *);
    const void *object;
    struct ge_destructor *next;
} ge_destructor;

bool ge_arena_defer(ge_arena *arena, void (*destroy)(const void *), const void *object) {
    ge_destructor *entry = destroy ? ge_arena_allocate(arena, 1, sizeof *entry) : NULL;
    if (entry) {
        *entry = (ge_destructor){destroy, object, arena->destructors};
        arena->destructors = entry;
    } else if (destroy) {
        destroy(object);
    }
    return entry || !destroy;
}

void ge_arena_reset(ge_arena *arena) {
    for (; arena->destructors; arena->destructors = arena->destructors->next) {
        arena->destructors->destroy(arena->destructors->object);
    }
    /* Reversing the list puts the spares in the order in which they were first needed. */
    while (arena->chunks) {
        ge_chunk *chunk = arena->chunks;
        arena->chunks = chunk->next;
        chunk->next = arena->spares;
        arena->spares = chunk;
    }
    arena->next = arena->end = arena->gap = arena->gap_end = NULL;
}

void ge_arena_clear(ge_arena *arena) {
    ge_arena_reset(arena);
    ge_arena old = *arena; /* the arena may live in its own memory */
    *arena = (ge_arena){.heap = old.heap};
    while (old.spares) {
        ge_chunk *chunk = old.spares;
        old.spares = chunk->next;
        ge_heap_free(old.heap, chunk, chunk->size);
    }
}

bool ge_arena_grow(ge_arena *arena, void *items_pointer, int32_t *capacity, size_t item_size) {
    int32_t larger = *capacity > INT32_MAX / 2 ? -1 : *capacity > 0 ? *capacity * 2 : 2;
    void *items = ge_arena_allocate(arena, larger < 0 ? SIZE_MAX : (size_t)larger, item_size);
    if (!items) {
        return false;
    }
    void *old = NULL;
    memcpy(&old, items_pointer, sizeof old);
    if (old) {
        memcpy(items, old, (size_t)*capacity * item_size);
    }
    memcpy(items_pointer, &items, sizeof items);
    *capacity = larger;
    return true;
}

bool ge_map_put(ge_map *map, ge_arena *arena, const char *key, void *value) {
    size_t needed = ge_map_slots_needed(map);
    ge_map_entry *slots = needed ? ge_arena_allocate(arena, needed, sizeof *slots) : NULL;
    return ge_map_set(map, slots, key, value);
}
