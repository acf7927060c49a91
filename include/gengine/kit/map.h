/* Hash tables, in memory that the caller provides. */
#ifndef GENGINE_KIT_MAP_H
#define GENGINE_KIT_MAP_H

#include "base.h"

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

/* ---- A map from C strings to pointers, which grows ---- */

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

/* ---- A table of fixed capacity from texts or numbers to indices, for a vocabulary ---- */

/* A number, or some bytes with their hash. The bytes are not copied, and may hold NUL. */
typedef struct ge_lookup_key {
    uint64_t code;
    ge_string bytes;
} ge_lookup_key;

typedef struct ge_lookup_slot {
    uint64_t code;
    const char *text;
    uint32_t length;
    int32_t position; /* the index plus 1; 0 in an empty slot */
} ge_lookup_slot;

/* Any number of threads may read a table that none is changing. */
typedef struct ge_lookup {
    ge_lookup_slot *slots;
    size_t mask;
} ge_lookup;

static inline size_t ge_lookup_slot_count(int64_t keys) {
    return (size_t)2 << (64 - __builtin_clzll((uint64_t)keys | 1));
}

/* The memory for up to `keys` keys, which are fewer than 2^31. */
static inline size_t ge_lookup_bytes(int64_t keys) {
    return ge_lookup_slot_count(keys) * sizeof(ge_lookup_slot);
}

/* An empty table in that much zeroed memory. False if `memory` is NULL. */
static inline bool ge_lookup_start(ge_lookup *table, int64_t keys, void *memory) {
    *table = (ge_lookup){memory, ge_lookup_slot_count(keys) - 1};
    return memory != NULL;
}

/* Create: the same, in memory that lasts as long as the model. */
static inline ge_status ge_call_lookup(ge_call *call, ge_lookup *table, int64_t keys) {
    void *memory = ge_call_allocate(call, ge_lookup_bytes(keys));
    return ge_lookup_start(table, keys, memory) ? GE_OK : GE_NO_MEMORY;
}

static inline ge_lookup_key ge_lookup_number(uint64_t number) {
    return (ge_lookup_key){.code = number};
}

/* A key for this table alone, whose address seeds the hash so that a file cannot be written to
 * collide. Only a text of less than 4 GiB can be added. */
static inline ge_lookup_key ge_lookup_text(const ge_lookup *table, ge_string text) {
    return (ge_lookup_key){ge_hash((uintptr_t)table->slots + text.length, text.text, text.length),
                           text};
}

/* The slot that holds the key, or the empty one where it belongs, by linear probing. */
static inline ge_lookup_slot *ge_lookup_probe(const ge_lookup *table, ge_lookup_key key) {
    for (uint64_t i = ge_hash((uintptr_t)table->slots, &key.code, sizeof key.code);; i++) {
        ge_lookup_slot *slot = &table->slots[i & table->mask];
        if (!slot->position ||
            (slot->code == key.code && slot->length == key.bytes.length &&
             (!key.bytes.length || memcmp(slot->text, key.bytes.text, key.bytes.length) == 0))) {
            return slot;
        }
    }
}

/* The key's index, or -1. */
static inline int32_t ge_lookup_find(const ge_lookup *table, ge_lookup_key key) {
    return ge_lookup_probe(table, key)->position - 1;
}

/* Gives the key this index unless it has one, and returns the one that it has then. */
static inline int32_t ge_lookup_add(ge_lookup *table, ge_lookup_key key, int32_t index) {
    ge_lookup_slot *slot = ge_lookup_probe(table, key);
    if (!slot->position) {
        *slot = (ge_lookup_slot){key.code, key.bytes.text, (uint32_t)key.bytes.length, index + 1};
    }
    return slot->position - 1;
}

#endif
