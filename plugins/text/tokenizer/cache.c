/* The cache of ids: a hash table with linear probing, and an arena for larger entries. */
#include "tokenizer/cache.h"

#include <limits.h>

enum {
    SLOTS = 1 << TEXT_CACHE_BITS,
    MOST_ENTRIES = SLOTS / 8 * 5,
    MOST_PROBES = 16,
    SAMPLE = 32,
    LONG_KEY = 0x7f, /* in place of the length */
    OVERFLOWS = 1 << 30
};
#define BEING_WRITTEN UINT32_MAX

text_cache *text_cache_enter(text_cache *cache) {
    /* Relaxed: a stale count only puts the emptying off. */
    bool is_stale = atomic_load_explicit(&cache->offers, memory_order_relaxed) > (size_t)2 * SLOTS;
    if (is_stale && atomic_compare_exchange_strong(&cache->users, &(int){0}, INT_MIN)) {
        memset(cache->entries, 0, sizeof cache->entries);
        cache->offers = 0;
        cache->overflow_used = 0;
        atomic_fetch_xor(&cache->users, INT_MIN);
    }
    if (atomic_fetch_add(&cache->users, 1) < 0) {
        text_cache_leave(cache);
        return NULL;
    }
    return cache;
}

void text_cache_leave(text_cache *cache) {
    if (cache) {
        atomic_fetch_sub(&cache->users, 1);
    }
}

static inline uint64_t load(const char *bytes, size_t count) {
    uint64_t value = 0;
    memcpy(&value, bytes, count);
    return value;
}

/* Loads of fixed sizes that overlap read a text of any length, and nothing past it. */
text_key text_key_of(ge_string text, text_cache_level level) {
    const char *bytes = text.text;
    size_t length = text.length;
    text_key key = {0, 0};
    if (length > TEXT_SHORT_KEY) {
        for (size_t at = 0; at + 16 < length; at += 16) {
            key.low = text_mix(key.low ^ load(bytes + at, 8), load(bytes + at + 8, 8));
        }
        key.low = text_mix(key.low ^ load(bytes + length - 16, 8), load(bytes + length - 8, 8));
        key.high = length;
        length = LONG_KEY;
    } else if (length > 8) {
        key = (text_key){load(bytes, 8), load(bytes + length - 8, 8) >> 8 * (16 - length)};
    } else if (length >= 4) {
        key.low = load(bytes, 4) | load(bytes + length - 4, 4) << 8 * (length - 4);
    } else if (length > 0) {
        key.low = load(bytes, 1) | load(bytes + length / 2, 1) << 8 * (length / 2) |
                  load(bytes + length - 1, 1) << 8 * (length - 1);
    }
    key.high |= (uint64_t)(length | level) << 56;
    return key;
}

bool text_cache_find(text_work *work, const text_cache *cache, text_key key, ge_string text,
                     text_buffer *ids) {
    bool is_long = text.length > TEXT_SHORT_KEY;
    for (size_t slot = text_cache_slot(key), end = slot + MOST_PROBES; slot < end; slot++) {
        const text_cache_entry *entry = &cache->entries[slot % SLOTS];
        /* Acquire: the writer fills the entry before it sets the state. */
        uint32_t state = atomic_load_explicit(&entry->state, memory_order_acquire);
        if (state == 0) {
            break;
        }
        if (state == BEING_WRITTEN || entry->key.low != key.low || entry->key.high != key.high) {
            continue;
        }
        size_t count = (state & ~OVERFLOWS) - 1;
        const uint32_t *found = state & OVERFLOWS ? &cache->overflow[entry->ids[0]] : entry->ids;
        if (!is_long || memcmp(found + count, text.text, text.length) == 0) {
            text_append(work, ids, (ge_string){(const char *)found, count * sizeof *found});
            return true;
        }
    }
    return false;
}

/* The counters and the claim of a slot are relaxed: they only keep writers apart. */
void text_cache_add(text_cache *cache, text_key key, ge_string text, const text_buffer *ids,
                    size_t start) {
    /* Only a sample of the keys is counted, so that threads seldom write to the counter. */
    if (text_cache_slot(key) % SAMPLE == 0) {
        atomic_fetch_add_explicit(&cache->offers, SAMPLE, memory_order_relaxed);
    }
    if (text.length > TEXT_LONGEST_KEY ||
        atomic_load_explicit(&cache->offers, memory_order_relaxed) >= MOST_ENTRIES) {
        return;
    }
    ge_string found = text_slice(text_of(ids), start, ids->length);
    uint32_t count = (uint32_t)(found.length / sizeof count), contents[TEXT_INLINE_IDS] = {0};
    size_t kept = text.length > TEXT_SHORT_KEY ? text.length : 0;
    if (kept || count > TEXT_INLINE_IDS) {
        size_t size = count + (kept + 3) / sizeof count;
        size_t at = atomic_fetch_add_explicit(&cache->overflow_used, size, memory_order_relaxed);
        if (at + size > TEXT_CACHE_OVERFLOW) {
            return;
        }
        memcpy(mempcpy(&cache->overflow[at], found.text, found.length), text.text, kept);
        contents[0] = (uint32_t)at;
        count |= OVERFLOWS;
    } else {
        memcpy(contents, found.text, found.length);
    }
    for (size_t slot = text_cache_slot(key), end = slot + MOST_PROBES; slot < end; slot++) {
        text_cache_entry *entry = &cache->entries[slot % SLOTS];
        if (atomic_compare_exchange_strong_explicit(&entry->state, &(unsigned){0}, BEING_WRITTEN,
                                                    memory_order_relaxed, memory_order_relaxed)) {
            entry->key = key;
            memcpy(entry->ids, contents, sizeof contents);
            /* Release: pairs with the readers' acquire. */
            atomic_store_explicit(&entry->state, count + 1, memory_order_release);
            return;
        }
    }
}
