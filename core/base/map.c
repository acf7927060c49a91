/* An open-addressed hash map from names to pointers. */
#include "map.h"

#include <string.h>

uint64_t ge_hash(uint64_t hash, const void *bytes, size_t size) {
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
        hash = (hash ^ word ^ word >> 29) * UINT64_C(0x9e3779b97f4a7c15);
        hash ^= hash >> 32;
    }
    return hash;
}

static ge_map_entry *find_slot(const ge_map *map, const char *key) {
    size_t length = strlen(key);
    for (size_t i = ge_hash(length, key, length);; i++) {
        ge_map_entry *entry = &map->entries[i & (map->capacity - 1)];
        if (!entry->key || strcmp(entry->key, key) == 0) {
            return entry;
        }
    }
}

void *ge_map_get(const ge_map *map, const char *key) {
    return map->capacity ? find_slot(map, key)->value : NULL;
}

static bool grow(ge_map *map, ge_arena *arena) {
    ge_map larger = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    larger.entries = ge_arena_allocate(arena, larger.capacity, sizeof(ge_map_entry));
    if (!larger.entries) {
        return false;
    }
    for (size_t i = 0; i < map->capacity; i++) {
        if (map->entries[i].key) {
            *find_slot(&larger, map->entries[i].key) = map->entries[i];
        }
    }
    *map = larger;
    return true;
}

bool ge_map_put(ge_map *map, ge_arena *arena, const char *key, void *value) {
    if (map->count * 2 >= map->capacity && !grow(map, arena)) {
        return false;
    }
    ge_map_entry *entry = find_slot(map, key);
    map->count += !entry->key;
    *entry = (ge_map_entry){key, value};
    return true;
}
