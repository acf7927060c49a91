/* A hash table of fixed capacity from texts or numbers to indices, for a kernel's vocabulary. */
#ifndef GENGINE_KIT_LOOKUP_H
#define GENGINE_KIT_LOOKUP_H

#include "map.h"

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
