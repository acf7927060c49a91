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
    /* 0 if it is free, and UINT32_MAX while it is written. Then it is 1 + the number of ids, with a
     * high bit set if they lie in `overflow`, from ids[0] on. A long text follows them there. */
    atomic_uint state;
    uint32_t ids[TEXT_INLINE_IDS];
} text_cache_entry;

typedef struct text_cache {
    text_cache_entry entries[1 << TEXT_CACHE_BITS];
    uint32_t overflow[TEXT_CACHE_OVERFLOW];
    /* Each has a line of the CPU's cache to itself. */
    alignas(64) atomic_size_t offers;
    alignas(64) atomic_size_t overflow_used;
    alignas(64) atomic_int users; /* negative while it is emptied */
} text_cache;

/* Once for each run. Returns the cache, or NULL if it cannot be used now. */
text_cache *text_cache_enter(text_cache *cache);
/* Takes NULL too. */
void text_cache_leave(text_cache *cache);

text_key text_key_of(ge_string text, text_cache_level level);
/* Appends the text's ids, if they are known. */
bool text_cache_find(text_work *work, const text_cache *cache, text_key key, ge_string text,
                     text_buffer *ids);
/* Offers the ids from byte `start` of the buffer on. */
void text_cache_add(text_cache *cache, text_key key, ge_string text, const text_buffer *ids,
                    size_t start);

static inline size_t text_cache_slot(text_key key) {
    return text_mix(key.low, key.high) & ((1U << TEXT_CACHE_BITS) - 1);
}

/* As text_key_of, but quicker, for a chunk after which 16 bytes can be read. */
static inline text_key text_key_of_padded(ge_string chunk) {
    static const uint64_t masks[4] = {UINT64_MAX, UINT64_MAX, 0, 0};
    if (chunk.length > TEXT_SHORT_KEY) {
        return text_key_of(chunk, TEXT_CACHE_CHUNK);
    }
    text_key key, mask;
    memcpy(&key, chunk.text, sizeof key);
    memcpy(&mask, (const char *)masks + sizeof mask - chunk.length, sizeof mask);
    return (text_key){key.low & mask.low, (key.high & mask.high) | (uint64_t)chunk.length << 56};
}

/* The quick way for a short text with few ids, in its first slot. It writes TEXT_INLINE_IDS ids,
 * and moves `*to` past those that count. */
static inline bool text_cache_peek(const text_cache_entry *entry, text_key key, uint32_t **to) {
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
