/* Turns a text into ids. */
#include "tokenizer/pipeline.h"

#include "base/characters.h"

/* ---- The stages ---- */

static void run_model(text_encoder *self, ge_string word) {
    const text_pipeline *pipeline = self->pipeline;
    if (pipeline->splitter.spells_bytes) {
        if (self->cache && text_bpe_encode_bytes(self->work, &pipeline->model, word, &self->ids)) {
            return;
        }
        self->spelled.length = 0;
        text_spell_bytes(self->work, word, &self->spelled);
        word = text_of(&self->spelled);
    }
    pipeline->model.encode(self->work, &pipeline->model, word, &self->scratch, &self->ids);
}

/* The cache is larger than the CPU's, so many entries are fetched before the first is read. */
static inline text_lookup start_lookup(const text_cache *cache, text_key key, ge_string text) {
    const text_cache_entry *entry = &cache->entries[text_cache_slot(key)];
    __builtin_prefetch(entry);
    return (text_lookup){key, entry, text};
}

/* Takes each text's ids from the cache, or has `encode` make them and offers them to it. */
static void finish_lookups(text_encoder *self, const text_lookup *next, size_t count,
                           void (*encode)(text_encoder *, ge_string)) {
    for (const text_lookup *end = next + count; next < end; next++) {
        uint32_t *to = text_reserve(self->work, &self->ids, count * TEXT_INLINE_IDS * sizeof *to);
        if (!to) {
            return;
        }
        while (next < end && text_cache_peek(next->entry, next->key, &to)) {
            next++;
        }
        size_t start = self->ids.length = (size_t)((char *)to - self->ids.data);
        if (next == end) {
            return;
        }
        if (!text_cache_find(self->work, self->cache, next->key, next->text, &self->ids)) {
            encode(self, next->text);
            if (self->work->status == GE_OK) {
                text_cache_add(self->cache, next->key, next->text, &self->ids, start);
            }
        }
    }
}

static void finish_words(text_encoder *self) {
    finish_lookups(self, self->words, self->word_count, run_model);
    self->word_count = 0;
}

static void encode_word(void *context, ge_string word) {
    text_encoder *self = context;
    if (text_should_stop(self->work, word.length)) {
        return;
    }
    /* A word of a chunk may recur in others, but only BPE takes long enough for that to matter.
     * One that is its whole chunk is cached as that. */
    bool is_worth_caching = !self->pipeline->has_chunks ||
                            (self->pipeline->model.bpe && word.length != self->chunk_length);
    if (!self->cache || !is_worth_caching) {
        finish_words(self);
        run_model(self, word);
        return;
    }
    text_lookup *lookup = &self->words[self->word_count++];
    *lookup = start_lookup(self->cache, text_key_of(word, TEXT_CACHE_WORD), word);
    /* The splitter may overwrite the word, so only one that its key holds can wait. */
    if (word.length <= TEXT_SHORT_KEY) {
        lookup->text.text = (const char *)&lookup->key;
    }
    if (word.length > TEXT_SHORT_KEY || self->word_count == GE_COUNT_OF(self->words)) {
        finish_words(self);
    }
}

static void encode_chunks(text_encoder *self, ge_string text);

static void encode_words(text_encoder *self, ge_string text, bool is_first) {
    text_split_words(&self->splitting, text, is_first);
    finish_words(self);
}

/* `text` has none of the added tokens that are not normalised. */
static void run_stages(text_encoder *self, ge_string text, bool is_first) {
    const text_pipeline *pipeline = self->pipeline;
    text = text_normalize(self->work, &pipeline->normalizer, text, self->normalized);
    for (size_t at = 0, span[2]; at < text.length; at = span[1]) {
        uint32_t id = text_find_added(&pipeline->added.normalized, text, at, span);
        if (self->cache && pipeline->cuts_words) {
            encode_chunks(self, text_slice(text, at, span[0]));
        } else {
            encode_words(self, text_slice(text, at, span[0]), is_first && at == 0);
        }
        if (id != TEXT_NO_ID) {
            text_append_number(self->work, &self->ids, id);
        }
    }
}

/* ---- Chunks ---- */

static void encode_chunk(text_encoder *self, ge_string chunk) {
    self->chunk_length = chunk.length;
    (self->pipeline->cuts_words ? encode_words : run_stages)(self, chunk, false);
}

/* The chunks of a window are looked up together. */
static void encode_chunks(text_encoder *self, ge_string text) {
    /* With zeros around it, blocks and keys can be read whole. */
    char *copy = text_reserve(self->work, &self->padded, 1 + text.length + TEXT_BLOCK);
    if (!copy) {
        return;
    }
    *copy++ = 0;
    memset(mempcpy(copy, text.text, text.length), 0, TEXT_BLOCK);
    text.text = copy;
    uint32_t ends[TEXT_MOST_CHUNKS];
    text_lookup lookups[TEXT_MOST_CHUNKS];
    for (size_t base = 0, start = 0; base < text.length && self->ids.length < self->enough &&
                                     !text_should_stop(self->work, TEXT_WINDOW);
         base += TEXT_WINDOW) {
        size_t count = text_find_cuts(self->pipeline, text, base, ends);
        for (size_t i = 0; i < count; start = ends[i++]) {
            ge_string chunk = text_slice(text, start, ends[i]);
            lookups[i] = start_lookup(self->cache, text_key_of_padded(chunk), chunk);
        }
        finish_lookups(self, lookups, count, encode_chunk);
    }
}

static void encode_segment(text_encoder *self, ge_string text, bool is_first) {
    const text_pipeline *pipeline = self->pipeline;
    /* The cache does not know where a chunk stands. One for which that matters goes around it. */
    size_t start = !self->cache || !pipeline->has_chunks || pipeline->cuts_words ? text.length
                   : is_first && pipeline->splitter.marks_first ? text_next_cut(pipeline, text, 0)
                                                                : 0;
    if (start > 0) {
        run_stages(self, text_slice(text, 0, start), is_first);
    }
    if (start < text.length) {
        encode_chunks(self, text_slice(text, start, text.length));
    }
}

void text_encode(text_encoder *encoder, ge_string text, bool is_first, size_t enough) {
    text_splitting *splitting = &encoder->splitting;
    splitting->work = encoder->work;
    splitting->splitter = &encoder->pipeline->splitter;
    splitting->take_word = encode_word;
    splitting->context = encoder;
    encoder->enough =
        enough < UINT32_MAX ? encoder->ids.length + enough * sizeof(uint32_t) : SIZE_MAX;
    for (size_t at = 0, span[2]; at < text.length && encoder->ids.length < encoder->enough;
         at = span[1]) {
        uint32_t id = text_find_added(&encoder->pipeline->added.raw, text, at, span);
        encode_segment(encoder, text_slice(text, at, span[0]), is_first && at == 0);
        if (id != TEXT_NO_ID) {
            text_append_number(encoder->work, &encoder->ids, id);
        }
    }
}

/* ---- Reading ---- */

void text_read_pipeline(text_reader *reader, text_pipeline *pipeline) {
    text_read_model(reader, text_field(reader->root, "model"), &pipeline->model);
    text_read_normalizer(reader, &pipeline->normalizer);
    text_read_splitter(reader, &pipeline->model, &pipeline->splitter);
    text_read_added(reader, &pipeline->model.vocabulary, &pipeline->normalizer, &pipeline->added);
    text_choose_cuts(&reader->work, pipeline);
    if (pipeline->splitter.spells_bytes && pipeline->model.bpe && text_reader_is_ok(reader)) {
        text_bpe_expect_bytes(&reader->work, &pipeline->model);
    }
}
