/* A hash map from names to pointers, in an arena. */
#ifndef GE_CORE_BASE_MAP_H
#define GE_CORE_BASE_MAP_H

#include "arena.h"

typedef struct ge_map_entry {
    const char *key; /* NULL in an empty slot */
    void *value;
} ge_map_entry;

/* Starts zeroed. To visit every entry, walk `capacity` slots. */
typedef struct ge_map {
    ge_map_entry *entries;
    size_t count, capacity;
} ge_map;

void *ge_map_get(const ge_map *map, const char *key);
/* Adds or replaces. The key is not copied. False if memory ran out. */
bool ge_map_put(ge_map *map, ge_arena *arena, const char *key, void *value);

/* Mixes bytes into a running hash, which may start as any number. */
uint64_t ge_hash(uint64_t hash, const void *bytes, size_t size);

#endif
