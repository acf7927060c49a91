/* A hash map from C strings to pointers, in memory that the caller provides. */
#ifndef GENGINE_KIT_MAP_H
#define GENGINE_KIT_MAP_H

#include "base.h"

typedef struct ge_map_entry {
    const char *key; /* NULL in an empty slot */
    void *value;
} ge_map_entry;

/* Starts zeroed. Keys are not copied. To visit every entry, walk `capacity` slots: their order
 * differs from run to run. Any number of threads may read a map that none is changing. */
typedef struct ge_map {
    ge_map_entry *entries;
    size_t count, capacity;
} ge_map;

/* Mixes bytes into a running hash, which may start as any number. */
static inline uint64_t ge_hash(uint64_t hash, const void *bytes, size_t size) {
    const unsigned char *at = bytes;
    for (size_t done = 0; done < size; done += 8) {
        uint64_t word = 0;
        if (size - done >= 8) {
            memcpy(&word, at + done, 8);
        } else {
            for (size_t i = done; i < size; i++) {
                word = word << 8 | at[i];
            }
        }
        /* After a single round, the next word could cancel a flipped top bit whatever the seed. */
        hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
        hash = (hash ^ hash >> 32) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

/* The slot that holds `key`, or the empty one where it belongs, by linear probing. The address of
 * the slots seeds the hash, so that a file cannot be written to collide. */
static inline ge_map_entry *ge_map_slot(const ge_map *map, const char *key) {
    size_t length = strlen(key);
    for (uint64_t i = ge_hash((uintptr_t)map->entries + length, key, length);; i++) {
        ge_map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key || strcmp(entry->key, key) == 0) {
            return entry;
        }
    }
}

/* NULL if the map has no such key. */
static inline void *ge_map_get(const ge_map *map, const char *key) {
    return map->count ? ge_map_slot(map, key)->value : NULL;
}

/* How many new slots ge_map_set needs now: 0 unless the map has to grow. */
static inline size_t ge_map_slots_needed(const ge_map *map) {
    return map->count * 2 < map->capacity ? 0 : map->capacity ? map->capacity * 2 : 8;
}

/* Adds or replaces. If ge_map_slots_needed is not 0, `slots` is that many zeroed entries. The map
 * moves into them, and the caller may free the old ones. False if they are needed but NULL. */
static inline bool ge_map_set(ge_map *map, ge_map_entry *slots, const char *key, void *value) {
    ge_map grown = {slots, map->count, ge_map_slots_needed(map)};
    if (grown.capacity) {
        if (!slots) {
            return false;
        }
        for (size_t i = 0; i < map->capacity; i++) {
            if (map->entries[i].key) {
                *ge_map_slot(&grown, map->entries[i].key) = map->entries[i];
            }
        }
        *map = grown;
    }
    ge_map_entry *entry = ge_map_slot(map, key);
    map->count += !entry->key;
    *entry = (ge_map_entry){key, value};
    return true;
}

/* Adds or replaces, with slots from ge_graph_allocate. False if memory ran out. */
static inline bool ge_graph_map_put(ge_graph *graph, ge_map *map, const char *key, void *value) {
    size_t needed = ge_map_slots_needed(map);
    ge_map_entry *slots = needed ? ge_graph_allocate(graph, needed, sizeof *slots) : NULL;
    return ge_map_set(map, slots, key, value);
}

#endif
