/* Remembers the ids of short texts, for all threads and sessions of a model, without locks.
 *
 * An entry is written once and then only read. A full cache takes no more, until it has turned many
 * away and a run finds that it is the only user: that run empties it. */
#ifndef TEXT_CACHE_H
#define TEXT_CACHE_H

#include "base/work.h"

#include <stdalign.h>
#include <stdatomic.h>

enum {
    TEXT_CACHE_BITS = 17,
    TEXT_CACHE_OVERFLOW = 1 << 20, /* in uint32_t */
    TEXT_SHORT_KEY = 15,           /* bytes that a key holds itself */
    TEXT_LONGEST_KEY = 1024,
    TEXT_INLINE_IDS = 3
};

/* The stages of a tokenizer share the table, but not their entries. */
typedef enum text_cache_level { TEXT_CACHE_CHUNK = 0, TEXT_CACHE_WORD = 0x80 } text_cache_level;

/* A short text padded with zeros, or a long one's hash. The top byte has its length and level. */
typedef struct text_key {
    uint64_t low, high;
} text_key;

typedef struct text_cache_entry {
    text_key key;
    atomic_uint state; /* 0 if free, UINT32_MAX while written, and then 1 + the number of ids */
    /* Unless the text is short and the ids are few, the first says where both lie in `overflow`. */
    uint32_t ids[TEXT_INLINE_IDS];
} text_cache_entry;

typedef struct text_cache {
    text_cache_entry entries[1 << TEXT_CACHE_BITS];
    uint32_t overflow[TEXT_CACHE_OVERFLOW];
    alignas(64) atomic_size_t offers, overflow_used;
    alignas(64) atomic_int users; /* negative while it is emptied */
} text_cache;

/* Once for each run. Returns the cache, or NULL if it cannot be used now. */
text_cache *text_cache_enter(text_cache *cache);
/* This and the next two take NULL. */
void text_cache_leave(text_cache *cache);
/* Appends the text's ids if they are known. Otherwise it sets `*key` for text_cache_add. */
bool text_cache_find(text_work *work, const text_cache *cache, text_cache_level level,
                     ge_string text, text_key *key, text_buffer *ids);
/* Offers the ids from byte `start` of the buffer on. */
void text_cache_add(text_cache *cache, text_key key, ge_string text, const text_buffer *ids,
                    size_t start);

static inline uint64_t text_mix(uint64_t a, uint64_t b) {
    unsigned __int128 product =
        (unsigned __int128)(a ^ 0x9e3779b97f4a7c15) * (b ^ 0xd6e8feb86659fd93);
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline size_t text_cache_slot(text_key key) {
    return text_mix(key.low, key.high) & ((1U << TEXT_CACHE_BITS) - 1);
}

/* The quick way for a short chunk that has few ids and lies in its first slot. 16 bytes can be read
 * at `text`, and TEXT_INLINE_IDS ids written at `*to`, which moves past those that count. */
static inline bool text_cache_peek(const text_cache *cache, const char *text, size_t length,
                                   uint32_t **to) {
    static const uint64_t masks[4] = {UINT64_MAX, UINT64_MAX, 0, 0};
    text_key key, mask;
    memcpy(&key, text, sizeof key);
    memcpy(&mask, (const char *)masks + sizeof mask - length, sizeof mask);
    key = (text_key){key.low & mask.low, (key.high & mask.high) | (uint64_t)length << 56};
    const text_cache_entry *entry = &cache->entries[text_cache_slot(key)];
    /* Acquire: the writer fills the entry before it sets the state. */
    uint32_t count = atomic_load_explicit(&entry->state, memory_order_acquire) - 1;
    if (count > TEXT_INLINE_IDS || ((entry->key.low ^ key.low) | (entry->key.high ^ key.high))) {
        return false;
    }
    memcpy(*to, entry->ids, sizeof entry->ids);
    *to += count;
    return true;
}

#endif
